"""Jobs of several MPI ranks: their answers, and how they end when a rank fails."""

import os
import re
import subprocess
import sys

import numpy as np
import pytest
import ranks
import scipy.io
import scipy.sparse
from paths import ROOT, SUPPORT

from wherry.distributed._launch import fair_threads


@pytest.fixture(scope="module")
def launch(tool):
    """Runs Python on `size` ranks; on none, without mpiexec. A job that hangs times out."""

    def run(size, *arguments, **variables):
        launcher = [tool("mpiexec"), "-n", str(size)] if size else []
        path = os.pathsep.join(filter(None, [str(SUPPORT), os.environ.get("PYTHONPATH")]))
        return subprocess.run(
            [*launcher, sys.executable, *map(str, arguments)],
            env=os.environ | {"PYTHONPATH": path, "OPENBLAS_NUM_THREADS": "1"} | variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=300,
        )

    return run


@pytest.fixture
def folder(tmp_path):
    """A graph for the demo, whose adjacency file lists one triangle."""
    rng = np.random.default_rng(0)
    edges = scipy.sparse.tril(scipy.sparse.random_array((200, 200), density=0.05, rng=rng), -1)
    scipy.io.mmwrite(tmp_path / "adjacency.mtx", edges + edges.T, symmetry="symmetric")
    scipy.io.mmwrite(tmp_path / "features.mtx", rng.random((200, 9)))
    numbers = rng.integers(0, 3, 200), *np.split(rng.permutation(200), [30, 90])
    for name, column in zip(["labels", "train", "val", "test"], numbers, strict=True):
        np.savetxt(tmp_path / f"{name}.txt", column, "%d")
    return tmp_path


@pytest.mark.parametrize("size", [0, 1, 2, 3, pytest.param(4, marks=pytest.mark.slow)])
def test_every_rank_passes_every_check(launch, folder, size):
    job = launch(size, "-m", "ranks", folder)
    assert job.returncode == 0, job.stderr
    passed = [path.read_text().split() for path in folder.glob("passed-*")]
    assert passed == [list(ranks.CHECKS)] * max(size, 1)


@pytest.mark.parametrize("generated", [False, True])
@pytest.mark.process
def test_the_demo_prints_once_what_one_process_prints(launch, folder, generated):
    command = ["-m", "wherry", "demo", *([] if generated else [folder]), "--epochs", 3]
    alone, together = (launch(size, *command).stdout for size in (0, 2 if generated else 4))
    figures = [
        [float(n) for n in re.findall(r"\d+\.\d+", re.sub(r"(?m)^time.*", "", text))]
        for text in (alone, together)
    ]
    assert len(figures[0]) == 7 and figures[1] == pytest.approx(figures[0], abs=2e-4)
    assert re.search(r"classes, on \d ranks\n", together)


@pytest.mark.process
def test_the_manuals_example_runs(launch, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    [example] = re.findall(r"```python\n(.*?)```", (ROOT / "docs/distributed.md").read_text(), re.S)
    job = launch(3, "-c", example)
    assert job.returncode == 0, job.stderr


@pytest.mark.process
def test_the_demo_reports_a_bad_file_once(launch, folder):
    with (folder / "features.mtx").open("a") as file:
        file.write("7\n")
    job = launch(3, "-m", "wherry", "demo", folder)
    [line] = job.stderr.splitlines()
    assert job.returncode == 1 and re.search(r"features\.mtx', line \d+", line)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("raise KeyError('my own words')", r"my own words(.|\n)*rank 1 of 2"),
        ("sys.exit('my own words')", r"(?s)^(?=.*my own words).*rank 1 has ended"),  # any order
        ("sys.exit(0)", "rank 0 is in all_reduce .* rank 1 has ended"),
        ("os.kill(os.getpid(), 9)", "(?i)killed"),
    ],
)
@pytest.mark.process
def test_a_rank_that_stops_ends_the_job(launch, fault, message):
    program = f"""
import os, sys, wherry
if wherry.distributed.get_rank() == 1:
    {fault}
wherry.distributed.all_reduce(wherry.ones([2]))
print("went on")
"""
    job = launch(2, "-c", program)
    assert job.returncode != 0 and "went on" not in job.stdout
    assert re.search(message, job.stdout + job.stderr)


@pytest.mark.process
def test_an_exception_before_joining_ends_the_job(launch):
    program = """
import os, wherry
assert (os.environ.get("PMI_RANK") or os.environ["PMIX_RANK"]) == "0", "my own words"
wherry.distributed.barrier()
"""
    job = launch(2, "-c", program)
    assert job.returncode != 0 and "AssertionError: my own words" in job.stderr


@pytest.mark.process
def test_a_child_of_a_rank_is_told_that_it_is_not_one(launch):
    program = "import wherry; wherry.distributed.get_rank()"
    job = launch(0, "-c", program, PMI_RANK="0", PMI_FD="99")
    assert "a child process of a rank is not a rank" in job.stderr


@pytest.mark.process
def test_a_missing_mpi_says_how_to_install_it(launch, tmp_path):
    (tmp_path / "mpi4py.py").write_text("raise ImportError('there is none')")
    hidden = {"PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path])}
    command = "-m", "wherry", "demo", "--epochs", 1
    assert launch(0, *command, **hidden).returncode == 0
    job = launch(1, *command, **hidden)
    assert job.returncode == 1 and "pip install 'wherry[mpi]'" in job.stderr


@pytest.mark.process
def test_another_librarys_launcher_is_noticed(launch):
    program = "import wherry; wherry.distributed.init_parallel_env()"
    assert (
        "started 4 ranks, but MPI sees one"
        in launch(0, "-c", program, OMPI_COMM_WORLD_SIZE="4").stderr
    )


@pytest.mark.process
def test_ranks_share_the_cores_unless_told_otherwise(launch):
    program = """
import os, wherry
wherry.distributed.init_parallel_env()
os.write(1, b"%d " % wherry.get_num_threads())
"""
    share = max(len(os.sched_getaffinity(0)) // 2, 1)
    for asked, expected in ("", share), ("3", 3):
        job = launch(2, "-c", program, WHERRY_NUM_THREADS=asked, OMP_NUM_THREADS="")
        assert job.stdout.split() == [str(expected)] * 2


@pytest.mark.process
def test_a_share_of_the_cores_follows_each_ranks_binding():
    socket, other = set(range(12)), set(range(12, 24))
    assert fair_threads(socket, [socket] * 3 + [other]) == 4
    assert fair_threads(other, [socket] * 3 + [other]) == 12
    assert fair_threads(socket, [socket] * 5) == 2
    assert fair_threads({0}, [{0}] * 4) == 1


@pytest.mark.slow
@pytest.mark.process
def test_a_message_of_more_than_two_gibibytes(launch):
    program = """
import wherry
from wherry import distributed
count = 2**28 + 5
x = wherry.arange(count) if distributed.get_rank() else wherry.zeros([count], "int64")
distributed.broadcast(x, 1)
assert int(x.sum()) == count * (count - 1) // 2 and x[-3:].tolist() == list(range(count - 3, count))
"""
    job = launch(2, "-c", program)
    assert job.returncode == 0, job.stderr
