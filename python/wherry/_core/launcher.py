"""This process's place in an MPI job, read from the launcher's variables and the process tree.

Under a launcher it is imported with `wherry`, since a rank may start a child, choose a GPU or exit
before it joins the job.
"""

import atexit
import os
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path
from stat import S_ISSOCK

from .. import _C

# MPICH, Intel MPI and Slurm's PMI set the first, Open MPI the second, and PMIx only a rank.
SIZES = ("PMI_SIZE", "OMPI_COMM_WORLD_SIZE")
_RANKS = ("PMI_RANK", "PMI_ID", "PMIX_RANK")
_LOCAL_SIZES = ("MPI_LOCALNRANKS", "OMPI_COMM_WORLD_LOCAL_SIZE")
_LOCAL_RANKS = ("MPI_LOCALRANKID", "OMPI_COMM_WORLD_LOCAL_RANK", "SLURM_LOCALID")
_OTHER_SIZES = ("PADDLE_TRAINERS_NUM", "WORLD_SIZE")
# The programs whose children are one machine's ranks.
_PARENTS = ("hydra_pmi_proxy", "prterun", "prted", "orterun", "orted", "mpirun", "mpiexec")
_FIRST_SPECIAL_STEP = 0xFFFFFFF0  # from here on, Slurm's steps are batch scripts and shells
_OWNER = "WHERRY_RANK_PROCESS"
_ENDED = "wherry-ended"

joined = False


def number(*names: str) -> int | None:
    """Return the first of these variables that holds a whole number."""
    texts = (os.environ.get(name, "").strip() for name in names)
    return next((int(text) for text in texts if text.isdecimal()), None)


def is_launched() -> bool:
    """Return whether an MPI launcher started this process, or one that it descends from."""
    return any(name in os.environ for name in SIZES + _RANKS)


def _socket() -> int | None:
    """Return the inode of the socket to the launcher, if this process has one."""
    with suppress(OSError):
        if (descriptor := number("PMI_FD")) is not None:
            status = os.fstat(descriptor)
            return status.st_ino if S_ISSOCK(status.st_mode) else None
    return None


def _rank_identity() -> str:
    """Return a key for this rank of this job, which differs in a job that this rank launches."""
    return ":".join([*(os.environ.get(n, "") for n in (*_RANKS, "PMIX_NAMESPACE")), f"{_socket()}"])


def _process(pid: int | str) -> tuple[str, str, int]:
    """Return a process's name, state and parent, which are empty if it has exited."""
    try:
        head, _, tail = Path(f"/proc/{pid}/stat").read_text(errors="replace").rpartition(") ")
        state, parent, _ = tail.split(" ", 2)
    except (OSError, ValueError):
        return "", "", 0
    return head.partition("(")[2], state, int(parent)


def _ancestry() -> tuple[list[int], int]:
    """Return the processes between this one and the launcher, and the launcher or else 0."""
    between, pid = [], os.getppid()
    while pid and (above := _process(pid))[0] not in _PARENTS:
        between.append(pid)
        pid = above[2]
    return (between, pid) if pid else ([], 0)


def _could_join(pid: int) -> bool:
    """Return whether a process has loaded MPI or Wherry. A wrapper, such as a shell, has not."""
    with suppress(OSError):
        maps = Path(f"/proc/{pid}/maps").read_bytes()
        return b"/mpi4py/MPI." in maps or b"/wherry/_C." in maps
    return False


def is_child_of_a_rank() -> bool:
    """A child inherits the launcher's variables, and must not join as its parent's rank."""
    process, _, identity = os.environ.get(_OWNER, "").partition(" ")
    taken = identity == _rank_identity() and process != str(os.getpid())
    cut_off = "PMI_FD" in os.environ and _socket() is None
    return taken or cut_off or any(map(_could_join, _ancestry()[0]))


def copies_outside_mpi() -> str | None:
    """Return the variable, if any, by which another launcher tells of several copies."""
    names = list(_OTHER_SIZES)
    if number(*SIZES) is None:  # else it is mpiexec's own helpers that srun started
        step = number("SLURM_STEP_ID", "SLURM_STEPID")
        if "SLURM_STEP_NUM_TASKS" in os.environ:
            names.append("SLURM_STEP_NUM_TASKS")
        elif number("SLURM_PROCID") or (step is not None and step < _FIRST_SPECIAL_STEP):
            names.append("SLURM_NTASKS")  # which a batch script has too, and is one copy
    return next((name for name in names if (number(name) or 1) > 1), None)


def missing_neighbours() -> int:
    """Return how many of this machine's ranks are not running, or 0 if that cannot be told."""
    if not (launcher := _ancestry()[1]):
        return 0
    processes = map(_process, filter(str.isdecimal, os.listdir("/proc")))
    running = sum(
        parent == launcher and state != "Z" and name != _ENDED for name, state, parent in processes
    )
    return max((number(*_LOCAL_SIZES) or 0) - running, 0)


def flush() -> None:
    sys.stdout.flush()
    sys.stderr.flush()
    time.sleep(0.2)  # the launcher drops what it has not yet passed on


def _end_without_joining() -> None:
    """MPICH's launcher lets the others wait for such a rank, unless a signal ends it.

    Copies that never join are free to end one by one, so after a clean exit it is for the ranks
    that wait on this machine to end the job. Those on others cannot see it.
    """
    size = number(*SIZES) or 1
    if joined or size == 1 or is_child_of_a_rank():
        return
    is_whole_rank = _process(os.getppid())[0] in _PARENTS  # and not one command of a script
    is_unseen = number(*_LOCAL_SIZES) != size and "wherry.distributed" in sys.modules
    if hasattr(sys, "last_value") or (is_whole_rank and is_unseen and "PMI_SIZE" in os.environ):
        try:
            print(f"Rank {number(*_RANKS)} of {size} ended before it joined.", file=sys.stderr)
            flush()
        finally:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            signal.raise_signal(signal.SIGTERM)
    if is_whole_rank and "mpi4py.MPI" in sys.modules:
        with suppress(OSError):  # The process lives on in MPI_Finalize, so its name must tell.
            Path("/proc/self/comm").write_text(_ENDED)


if is_launched():
    _C.set_local_rank(number(*_LOCAL_RANKS) or 0)
    if not is_child_of_a_rank():
        os.environ[_OWNER] = f"{os.getpid()} {_rank_identity()}"
        atexit.register(_end_without_joining)
