"""Each folder of the C library includes only itself and the folders before it."""

import re
from pathlib import Path

import pytest
from paths import ROOT

LAYERS = [
    "include",
    "src/base",
    "src/tensor",
    "src/pattern",
    "src/cpu",
    "src/accel",
    "src/engine",
    "src/ops",
    "src/autograd",
    "src/compiler",
    "src/io",
]
INCLUDE = re.compile(r'^\s*#\s*include\s*["<]([^">]+)[">]', re.MULTILINE)


def layer_of(root: Path, file: Path) -> int:
    """The position of the file's folder; a file of no layer comes after them all."""
    inside = (n for n, layer in enumerate(LAYERS) if file.is_relative_to(root / layer))
    return next(inside, len(LAYERS))


def upward_includes(root: Path) -> list[str]:
    found = []
    for file in sorted(f for layer in LAYERS for f in (root / layer).rglob("*") if f.is_file()):
        for name in INCLUDE.findall(file.read_text(errors="replace")):
            candidates = (folder / name for folder in (file.parent, root / "include", root / "src"))
            header = next((path.resolve() for path in candidates if path.is_file()), None)
            if header and layer_of(root, header) > layer_of(root, file):
                found.append(f"{file.relative_to(root)} includes {name}")
    return found


def test_every_source_folder_is_a_layer():
    folders = {f"src/{path.name}" for path in (ROOT / "src").iterdir()}
    assert folders <= set(LAYERS)


def test_no_file_includes_a_later_layer():
    assert upward_includes(ROOT) == []


def test_operations_name_no_device_and_launch_no_kernel():
    forbidden = re.compile(r'wh_is_accelerator|wh_launch|->kernels|#include "(?:cpu|accel)/')
    files = [file for file in (ROOT / "src/ops").rglob("*") if file.is_file()]
    assert files
    assert [(f.name, found) for f in files for found in forbidden.findall(f.read_text())] == []


@pytest.mark.parametrize("spelling", ['"ops/late.h"', '"../ops/late.h"', "<ops/late.h>"])
def test_an_upward_include_is_found_however_it_is_spelled(tmp_path, spelling):
    (tmp_path / "src/base").mkdir(parents=True)
    (tmp_path / "src/ops").mkdir()
    (tmp_path / "src/base/early.h").write_text(f"#include <stdio.h>\n#include {spelling}\n")
    (tmp_path / "src/ops/late.h").write_text('#include "base/early.h"\n')

    assert upward_includes(tmp_path) == [f"src/base/early.h includes {spelling[1:-1]}"]
