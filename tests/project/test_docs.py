"""The manual's examples run, and its lists are whole. `make docs` checks its links.

tests/support/manual.py says how each kind of block runs. The commands of `sh` blocks, and
those quoted in the prose, must be in `COMMANDS`.
"""

import os
import re
import shutil
import sys
import tomllib
from pathlib import Path

import pytest
from manual import (
    PAGES,
    TUTORIALS,
    blocks_of,
    check_other_scripts,
    check_script,
    output_of,
    prose_of,
)
from paths import ROOT

pytestmark = pytest.mark.process

KINDS = r"python( paddle| pyg)?|c( \w+\.c)?|sh( run)?|\{members\} [\w.]+"
STRICT = "-std=c11", "-pedantic", "-Wall", "-Wextra", "-Werror", f"-I{ROOT / 'include'}"
QUOTED_COMMAND = re.compile(
    r"`((?:\w+=\S+ )*(?:make|python|pip|mpiexec|cc|cmake|pkg-config|build/[^\s`]+) [^`]+)`"
)

# How a command begins, and what runs it: a test, a target of .ci/run, or for a reason nothing.
COMMANDS = {
    "make (lint|test|test-(long|neon|oldest|peers|threads)|fuzz|sanitize|packaging)": ".ci/run",
    "make docs": ".ci/run",
    "make wheel": ("project/test_packaging.py::test_the_wheel_needs_no_compiler"),
    "make build": "make test",
    "make generate": "project/test_generated.py::test_a_new_function_needs_no_other_edit",
    # This is `make build`, and then the command that the test runs.
    "make demo": "cli/test_command_line.py::test_the_demo_reads_a_folder",
    "make format": None,  # It rewrites the sources; `make lint` runs the same tools.
    "make (test|bench)-gpu": None,  # These need a GPU.
    "make bench|python -m bench.publish": None,  # Timings need a quiet machine.
    "build/release/tests/test_accuracy": "make test",
    r"pip install \.": "project/test_packaging.py::test_git_url_works_outside_the_checkout",
    r"pip install nvidia-\S+": "device/test_cuda_libraries.py::test_the_extras_wheels_serve",
    r"pip install '\.\[mpi\]' mpich": "project/test_docs.py::test_the_tests_install_the_mpi_extra",
    "cmake|pkg-config": (
        "project/test_packaging.py::test_c_library_installs_without_python_for_cmake_and_pkg_config"
    ),
    r"cc|export PKG_CONFIG_PATH=\S+|\./serve": "project/test_docs.py::test_the_shell_examples_run",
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
    r"(\.venv/bin/)?python examples/save_gcn.py|build/release/examples/score_gcn": (
        "project/test_deployment.py::test_c_gives_the_scores_of_python_on_graphs_of_two_sizes"
    ),
    "build/release/examples/gcn": "graph/test_gcn.py::test_the_c_example_learns_cora",
    **{
        f"python examples/{name}.py": f"project/test_examples.py::test_{test}"
        for name, test in {
            "gat": "gat_is_within_a_point_of_its_paper_over_five_seeds",
            "gcn": "gcn_learns_cora",
            "gin": "gin_is_within_its_papers_error_bar_on_mutag",
            "lightgcn": "lightgcn_beats_the_most_popular",
            "link_prediction": "link_prediction_finds_coras_missing_links",
            "pagerank": "pagerank_solves_the_linear_system_that_scipy_does",
            "(pruned_layer|sparse_attention)": "the_examples_without_data_run_as_scripts",
            "sampled_sage": "sampled_graphsage_learns_pubmed",
            "unet": "the_unet_learns_to_tell_balls_from_boxes",
        }.items()
    },
}


def each_page(kind: str | None = None):
    """Parametrize by the pages, or by those with such a block. A tutorial's printed figures come
    from training, so its blocks run on every instruction set."""
    pages = [
        pytest.param(
            page,
            id=str(page.relative_to(ROOT)),
            marks=[pytest.mark.kernel] if kind and page.parent == TUTORIALS else [],
        )
        for page in PAGES
        if kind is None or blocks_of(page, kind)
    ]
    return pytest.mark.parametrize("page", pages)


def commands_of(page: Path) -> list[str]:
    scripts = "".join(block.text for block in blocks_of(page, "sh.*"))
    listed = [line.split("#")[0] for line in scripts.replace("\\\n", " ").splitlines()]
    found = listed + QUOTED_COMMAND.findall(prose_of(page))
    return [" ".join(command.split()) for command in found if command.strip()]


def begins(command: str, pattern: str) -> bool:
    return bool(re.match(f"({pattern})( |$)", command))


@each_page()
def test_every_block_is_of_a_kind_that_is_checked(page):
    assert blocks_of(page, KINDS) == blocks_of(page)
    assert not re.search("```|~~~|\n\n    ", prose_of(page)), "a block is indented or left open"
    shell = "".join(block.text for block in blocks_of(page, "sh run"))
    assert [c.kind for c in blocks_of(page, "c .+") if c.kind.split()[1] not in shell] == []


@each_page("python")
def test_the_python_examples_run(page, tmp_path):
    # As a reader does who has neither Paddle nor PyG. tests/peers/ runs the real ones.
    check_other_scripts(page, "paddle", sys.executable, "-m", "wherry", "run", folder=tmp_path)
    for name in re.findall(r"\]\((\w+\.npz)\)", prose_of(page)):
        shutil.copy(page.parent / name, tmp_path)
    check_script(page, tmp_path)


@pytest.mark.parametrize("block", [block for page in PAGES for block in blocks_of(page, "c")])
def test_the_c_examples_run(block, built, tool, tmp_path):
    library = built("libwherry.so")
    (tmp_path / "example.c").write_text(block.text)
    linked = library, f"-Wl,-rpath,{library.parent}"
    output_of(tool("cc"), *STRICT, "example.c", *linked, "-o", "example", cwd=tmp_path)
    assert output_of("./example", cwd=tmp_path) == block.prints


@each_page("sh run")
def test_the_shell_examples_run(page, built, tool, tmp_path):
    build = built("libwherry.so").parent
    output_of(tool("cmake"), "--install", build, "--prefix", tmp_path / ".local", cwd=tmp_path)
    check_script(page, tmp_path)
    for block in blocks_of(page, "c .+"):
        name = block.kind.split()[1]
        (tmp_path / name).write_text(block.text)
        output_of(tool("cc"), *STRICT, "-fsyntax-only", name, cwd=tmp_path)

    path = os.pathsep.join([os.path.dirname(tool("pkg-config")), *os.get_exec_path()])
    env = os.environ | {"HOME": str(tmp_path), "PATH": path}
    for block in blocks_of(page, "sh run"):
        assert output_of("sh", "-ec", block.text, cwd=tmp_path, env=env) == block.prints


@each_page()
def test_every_command_is_accounted_for(page):
    targets = " ".join(re.findall(r"(?m)^([\w -]+):", (ROOT / "Makefile").read_text())).split()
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


@each_page()
def test_the_paths_exist(page):
    paths = re.findall(
        r"`((?:bench|cmake|examples|include|python|src|tests)/[\w./-]*)`", prose_of(page)
    )
    assert [path for path in paths if not (ROOT / path).exists()] == []


def test_the_index_lists_every_example():
    listed = re.findall(r"(?m)^\| \[(\S+)\]\(\1\) \|", (ROOT / "examples/README.md").read_text())
    files = [path.name for path in (ROOT / "examples").iterdir() if path.suffix in (".c", ".py")]
    assert sorted(listed) == sorted(files)
