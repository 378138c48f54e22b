"""The manual's examples run, its links lead somewhere, and its lists are whole."""

import re
import subprocess
import sys
from pathlib import Path

import api_reference
import pytest

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize(
    "name",
    ["README.md", "docs/tensors.md", "docs/exchange.md", "docs/static.md", "docs/devices.md"],
)
def test_the_examples_run(name, tmp_path):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / name).read_text(), re.DOTALL)
    assert blocks
    script = tmp_path / "page.py"
    script.write_text("\n".join(blocks))
    run = subprocess.run([sys.executable, script], cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text(), flags=re.DOTALL)
    targets = re.findall(r"\]\(([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_api_reference_is_current():
    assert api_reference.PAGE.read_text() == api_reference.page(), "run tests/api_reference.py"


def test_the_format_lists_the_primitives_that_a_file_can_hold():
    sources = "".join(path.read_text() for path in (ROOT / "src").glob("*/*.c"))
    defined = re.findall(r"^WH_PRIMITIVE\((\w+),(.*?)\);", sources, re.MULTILINE | re.DOTALL)
    saved = {name for name, fields in defined if ".writes" not in fields}
    listed = set(re.findall(r"`(\w+)`", (ROOT / "docs/program-format.md").read_text()))
    assert len(saved) > 50
    assert saved - listed == set()
