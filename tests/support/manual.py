"""The manual's pages, and running their blocks.

A page's examples run in one folder, and a `text` block is all that the block above it prints. A
second word on a fence, which Markdown does not show, says how that block runs:

    python           with the page's other such blocks, in order, as one script
    python paddle    before that, as a script of its own, for Paddle
    python pyg       likewise, for PyTorch Geometric
    c                as a program
    c NAME           it is only saved under that name
    sh run           after the script, in a home whose .local has the C library
    sh               never; test_docs.py names what runs each of its commands
    {members}        `make docs` fills it with docstrings
"""

import re
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from paths import ROOT

TUTORIALS = ROOT / "docs/tutorials"
PAGES = [ROOT / "README.md", ROOT / "examples/README.md", *sorted((ROOT / "docs").rglob("*.md"))]

FENCED = re.compile(r"^```(.*)\n((?:.*\n)*?)```$", re.MULTILINE)


class Block(NamedTuple):
    kind: str
    text: str
    prints: str


def blocks_of(page: Path, kind: str = ".*") -> list[Block]:
    """The blocks whose fence matches `kind`, with each output given to the example above it."""
    blocks: list[Block] = []
    for fence, text in FENCED.findall(page.read_text()):
        if fence == "text" and blocks and blocks[-1].kind != "sh" and not blocks[-1].prints:
            blocks[-1] = blocks[-1]._replace(prints=text)
        else:
            blocks.append(Block(fence, text, ""))
    return [block for block in blocks if re.fullmatch(kind, block.kind)]


def prose_of(page: Path) -> str:
    return FENCED.sub("", page.read_text())


def output_of(*command, cwd: Path, env: dict[str, str] | None = None) -> str:
    result = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True, timeout=120)
    assert result.returncode == 0, result.stderr
    return result.stdout


def check_script(page: Path, folder: Path) -> None:
    """Run the page's `python` blocks, and compare what each prints."""
    blocks = blocks_of(page, "python")
    (folder / "page.py").write_text("print(end='\\f')\n".join(block.text for block in blocks))
    printed = output_of(sys.executable, "page.py", cwd=folder).split("\f")
    assert printed == [block.prints for block in blocks], printed


def check_other_scripts(page: Path, library: str, *python, folder: Path) -> None:
    """Run each of the page's scripts for that library with the command `python`, likewise."""
    for block in blocks_of(page, f"python {library}"):
        (folder / "other.py").write_text(block.text)
        printed = output_of(*python, "other.py", cwd=folder)
        assert printed == block.prints, printed
