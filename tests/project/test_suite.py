"""CI selects every test, and no folder grows past what a reader can scan."""

import os
import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import pytest
from paths import ROOT

pytestmark = pytest.mark.process

MOST_FILES = 25


def output_of(*command, **variables):
    env = os.environ | {"MAKEFLAGS": ""} | variables
    done = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True, timeout=300)
    return done.stdout + done.stderr


def selections_of_ci():
    """Return the marker expressions that CI gives pytest. The programs are only printed."""
    lists = re.findall(r"(?m)^together (.*)", (ROOT / ".ci/run").read_text())
    targets = " ".join(lists).replace('"', "").split()
    commands = output_of("make", "--dry-run", *targets, "ARGS=")
    assert re.search(r"(?m)-m pytest -q tests/peers$", commands)
    selections = []
    for target in re.findall(r"(?m)tools/run_tests.sh (\S+) *$", commands):
        printed = output_of("tools/run_tests.sh", target, PYTHON="echo", CTEST="true")
        selections += re.findall(r"(?m)^-m pytest .* -m (.*)", printed)
    return selections


def test_ci_selects_every_test():
    selected = " or ".join(f"({markers})" for markers in selections_of_ci())

    left = output_of(sys.executable, "-m", "pytest", "--co", "-q", "-m", f"not ({selected})")

    assert re.fullmatch(r"\s*no tests collected \(\d+ deselected\) .*\s*", left), left


def crowded_folders(*roots):
    """A header counts with the source of the same name."""
    names = defaultdict(set)
    for file in (path for root in roots for path in root.rglob("*") if path.is_file()):
        if "__pycache__" not in file.parts and file.suffix != ".so":
            names[file.parent].add(re.sub(r"\.h$", ".c", file.name))
    return {folder: len(found) for folder, found in names.items() if len(found) > MOST_FILES}


def test_no_folder_is_crowded():
    folders = ["bench", "examples", "include", "python", "src", "tests", "tools"]
    assert crowded_folders(*(ROOT / folder for folder in folders)) == {}


def test_a_crowded_folder_is_found(tmp_path: Path):
    for number in range(MOST_FILES):
        (tmp_path / f"{number}.c").touch()
        (tmp_path / f"{number}.h").touch()
    assert crowded_folders(tmp_path) == {}
    (tmp_path / "alone.h").touch()
    assert crowded_folders(tmp_path) == {tmp_path: MOST_FILES + 1}
