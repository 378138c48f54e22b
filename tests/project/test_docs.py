"""The manual's examples run, its links lead somewhere, and its lists are whole.

A page's examples run in order, in one empty folder. Its `python` blocks make one script, each `c`
block is a program, and a `text` block is all that the block above it prints. The commands of `sh`
blocks, and those quoted in the prose, must be in `COMMANDS`.
"""

import re
import subprocess
import sys
import tomllib
from pathlib import Path
from typing import NamedTuple

import api_reference
import pytest
from paths import ROOT

pytestmark = pytest.mark.process

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)

FENCED = re.compile(r"^```(.*)\n((?:.*\n)*?)```$", re.MULTILINE)
QUOTED_COMMAND = re.compile(
    r"`((?:\w+=\S+ )*(?:make|python|pip|mpiexec|cmake|pkg-config|build/\S+) [^`]+)`"
)

# How a command begins, and what runs it: a test, a target of .ci/run, or for a reason nothing.
COMMANDS = {
    "make (lint|test|test-(long|neon|oldest|peers|threads)|fuzz|sanitize|packaging)": ".ci/run",
    "make build": "make test",
    "make generate": "project/test_generated.py::test_a_new_function_needs_no_other_edit",
    # This is `make build`, and then the command that the test runs.
    "make demo": "cli/test_command_line.py::test_the_demo_reads_a_folder",
    "make format": None,  # It rewrites the sources; `make lint` runs the same tools.
    "make (test|bench)-gpu": None,  # These need a GPU.
    "make bench|python -m bench.publish": None,  # Timings need a quiet machine.
    "build/release/tests/test_accuracy": "make test",
    r"pip install \.": (
        "project/test_packaging.py::test_wheel_built_from_the_sdist_works_outside_the_checkout"
    ),
    r"pip install 'wherry\[cuda\]'": "device/test_cuda_libraries.py::test_the_extras_wheels_serve",
    r"pip install '\.\[mpi\]' mpich": "project/test_docs.py::test_the_tests_install_the_mpi_extra",
    "cmake|pkg-config": (
        "project/test_packaging.py::test_c_library_installs_without_python_for_cmake_and_pkg_config"
    ),
    "python -m wherry demo": "cli/test_command_line.py::test_the_demo_reads_a_folder",
    "python -m wherry info": "cli/test_command_line.py::test_info_shows_what_the_environment_chose",
    "python -m wherry run": "cli/test_command_line.py::test_run_resolves_paddle_to_wherry",
    "python -m wherry show": "cli/test_show.py::test_show_describes_and_draws",
    r"mpiexec -n \d+ python -m wherry demo": (
        "distributed/test_distributed.py::test_the_demo_prints_once_what_one_process_prints"
    ),
    "PYTHONPATH=tests/paddle_support python -m wherry run": (
        "project/test_specification.py::test_paddle_file_passes_whole"
    ),
    r"\.venv/bin/python examples/save_gcn.py|build/release/examples/score_gcn": (
        "project/test_deployment.py::test_c_gives_the_scores_of_python_on_graphs_of_two_sizes"
    ),
}


class Block(NamedTuple):
    language: str
    text: str
    prints: str


def blocks_of(page: Path) -> list[Block]:
    """Every fenced block, but with each output given to the example above it."""
    blocks: list[Block] = []
    for language, text in FENCED.findall(page.read_text()):
        if language == "text" and blocks and blocks[-1].language != "sh" and not blocks[-1].prints:
            blocks[-1] = blocks[-1]._replace(prints=text)
        else:
            blocks.append(Block(language, text, ""))
    return blocks


def prose_of(page: Path) -> str:
    return FENCED.sub("", page.read_text())


def commands_of(page: Path) -> list[str]:
    scripts = "".join(block.text for block in blocks_of(page) if block.language == "sh")
    listed = [line.split("#")[0] for line in scripts.replace("\\\n", " ").splitlines()]
    found = listed + QUOTED_COMMAND.findall(prose_of(page))
    return [" ".join(command.split()) for command in found if command.strip()]


def begins(command: str, pattern: str) -> bool:
    return bool(re.match(f"({pattern})( |$)", command))


def output_of(*command, cwd: Path) -> str:
    result = subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=120)
    assert result.returncode == 0, result.stderr
    return result.stdout


@each_page
def test_every_block_is_of_a_kind_that_is_checked(page):
    assert {block.language for block in blocks_of(page)} <= {"python", "c", "sh"}
    assert not re.search("```|~~~|\n\n    ", prose_of(page)), "a block is indented or left open"


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if any(block.language == "python" for block in blocks_of(page))],
    ids=lambda page: page.name,
)
def test_the_python_examples_run(page, tmp_path):
    blocks = [block for block in blocks_of(page) if block.language == "python"]
    (tmp_path / "page.py").write_text("print(end='\\f')\n".join(block.text for block in blocks))
    printed = output_of(sys.executable, "page.py", cwd=tmp_path)
    assert printed.split("\f") == [block.prints for block in blocks]


@pytest.mark.parametrize(
    "block", [block for page in PAGES for block in blocks_of(page) if block.language == "c"]
)
def test_the_c_examples_run(block, built, tool, tmp_path):
    library = built("libwherry.so")
    (tmp_path / "example.c").write_text(block.text)
    strict = "-std=c11", "-pedantic", "-Wall", "-Wextra", "-Werror"
    linked = f"-I{ROOT / 'include'}", library, f"-Wl,-rpath,{library.parent}"
    output_of(tool("cc"), *strict, "example.c", *linked, "-o", "example", cwd=tmp_path)
    assert output_of("./example", cwd=tmp_path) == block.prints


@each_page
def test_every_command_is_accounted_for(page):
    targets = re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE)
    for command in commands_of(page):
        assert any(begins(command, pattern) for pattern in COMMANDS), command
        assert not command.startswith("make ") or command.split()[1] in targets, command


@pytest.mark.parametrize("pattern", COMMANDS)
def test_what_runs_a_command_exists(pattern):
    shown = [command for page in PAGES for command in commands_of(page) if begins(command, pattern)]
    assert shown, "the manual no longer has this command"
    runner = COMMANDS[pattern] or ""
    file, _, test = runner.partition("::")
    if test:
        assert f"\ndef {test}(" in (ROOT / "tests" / file).read_text()
    elif runner:
        in_ci = re.findall(r"[\w./-]+", re.sub("#.*", "", (ROOT / ".ci/run").read_text()))
        for command in shown if runner == ".ci/run" else [runner]:
            assert command.split()[1] in in_ci, command


def test_the_tests_install_the_mpi_extra():
    toml = tomllib.loads((ROOT / "pyproject.toml").read_text())
    extra, tested = (
        {re.match(r"[\w-]+", requirement)[0] for requirement in listed}
        for listed in (
            toml["project"]["optional-dependencies"]["mpi"],
            toml["dependency-groups"]["test"],
        )
    )
    assert extra and extra | {"mpich"} <= tested


@each_page
def test_the_links_lead_somewhere(page):
    links = re.findall(r"\]\(([^)#]*)#?([^)]*)\)", re.sub("`[^`]*`", "", prose_of(page)))
    for name, anchor in links:
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            titles = re.findall("^#+ (.*)", prose_of(target).lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]


@each_page
def test_the_paths_exist(page):
    paths = re.findall(
        r"`((?:bench|cmake|examples|include|python|src|tests)/[\w./-]*)`", prose_of(page)
    )
    assert [path for path in paths if not (ROOT / path).exists()] == []


def test_the_readme_lists_every_page():
    readme, *others = PAGES
    assert [
        page for page in others if f"({page.relative_to(ROOT)})" not in readme.read_text()
    ] == []


def test_the_api_reference_is_current():
    assert api_reference.PAGE.read_text() == api_reference.page(), "run `make generate`"


def test_the_api_reference_says_what_each_name_means():
    assert re.findall(r"(?m)^\| (.*) \|  \|$", api_reference.PAGE.read_text()) == []
