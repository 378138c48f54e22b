"""Joining the job that started this process, and ending it when this rank fails."""

from __future__ import annotations

import atexit
import os
import signal
import sys
import threading
import time
from collections import Counter
from dataclasses import dataclass, field
from stat import S_ISSOCK
from typing import TYPE_CHECKING, Any, NoReturn

from .. import _C

if TYPE_CHECKING:
    from types import TracebackType

# MPICH, Intel MPI and Slurm's PMI set the first, Open MPI the second, and PMIx only a rank.
_SIZES = ("PMI_SIZE", "OMPI_COMM_WORLD_SIZE")
_RANKS = ("PMI_RANK", "PMI_ID", "PMIX_RANK")
_THREADS = ("WHERRY_NUM_THREADS", "OMP_NUM_THREADS")


@dataclass(eq=False)
class Group:
    """All the ranks of the job."""

    rank: int = 0
    world_size: int = 1
    _comm: Any = field(default=None, repr=False)
    _pid: int = field(default_factory=os.getpid, repr=False)
    _sent_bytes: int = field(default=0, repr=False)
    _agreements: int = field(default=0, repr=False)  # so far; the same on every rank

    @property
    def nranks(self) -> int:
        return self.world_size


_world: Group | None = None
_joining = threading.Lock()


def is_launched() -> bool:
    """Return whether an MPI launcher started this process."""
    return any(name in os.environ for name in _SIZES + _RANKS)


def _lacks_the_launchers_socket() -> bool:
    """A rank's child inherits the variable that names it, but not the socket. MPI would abort."""
    try:
        return "PMI_FD" in os.environ and not S_ISSOCK(os.fstat(int(os.environ["PMI_FD"])).st_mode)
    except OSError:
        return True


def _import_mpi() -> Any:
    try:
        from mpi4py import MPI
    except (ImportError, RuntimeError) as error:
        raise ImportError(
            "init_parallel_env: this process was started by mpiexec, but MPI cannot be loaded "
            f"({str(error).splitlines()[0]}). Install the binding with `pip install "
            "'wherry[mpi]'`, and an MPI library with `pip install mpich` or from your system."
        ) from error
    return MPI


def fair_threads(own: set[int], neighbours: list[set[int]]) -> int:
    """Return a rank's share of its cores, given those of each rank on the machine."""
    claims = Counter(core for cores in neighbours for core in cores)
    return max(1, int(sum(1 / claims[core] for core in own) + 1e-9))


def _share_cores(mpi: Any, comm: Any) -> None:
    machine = comm.Split_type(mpi.COMM_TYPE_SHARED)
    own = os.sched_getaffinity(0)
    threads = fair_threads(own, machine.allgather(own))
    machine.Free()
    if not any(os.environ.get(name) for name in _THREADS):
        _C.set_num_threads(min(threads, _C.get_num_threads()))


def _flush() -> None:
    sys.stdout.flush()
    sys.stderr.flush()
    time.sleep(0.2)  # the launcher drops what it has not yet passed on


def abort(group: Group) -> NoReturn:
    """End every rank, since the others may be waiting for this one."""
    try:
        _flush()
    finally:
        group._comm.Abort(1)
        os._exit(1)


@atexit.register
def _end_job_if_failed_before_joining() -> None:
    """MPICH's launcher lets the others wait for ever for such a rank, unless a signal ends it."""
    is_rank = os.environ.get("PMI_SIZE", "1") != "1" and not _lacks_the_launchers_socket()
    if is_rank and _world is None and hasattr(sys, "last_value"):
        try:
            _flush()
        finally:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            signal.raise_signal(signal.SIGTERM)


def _end_job_on_exceptions(group: Group) -> None:
    report = sys.excepthook

    def hook(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        if os.getpid() != group._pid:
            report(kind, error, trace)
            return
        try:
            error.add_note(f"This was rank {group.rank} of {group.world_size}, and ends the job.")
            report(kind, error, trace)
        finally:
            abort(group)

    sys.excepthook = hook


def _join() -> Group:
    if not is_launched() and "mpi4py.MPI" not in sys.modules:
        return Group()
    if "mpi4py.MPI" not in sys.modules and _lacks_the_launchers_socket():
        raise RuntimeError("init_parallel_env: a child process of a rank is not a rank")
    mpi = _import_mpi()
    if not mpi.Is_initialized():
        mpi.Init_thread(mpi.THREAD_SERIALIZED)
    size = mpi.COMM_WORLD.size
    for name in _SIZES:
        if size == 1 and os.environ.get(name, "1") != "1":
            raise RuntimeError(
                f"init_parallel_env: mpiexec started {os.environ[name]} ranks, but MPI sees one. "
                f"Use the mpiexec of the library that mpi4py loads, {mpi.get_vendor()[0]}."
            )
    if size == 1:
        return Group()
    from ._exchange import take_leave

    group = Group(mpi.COMM_WORLD.rank, size, mpi.COMM_WORLD.Dup())
    _end_job_on_exceptions(group)
    atexit.register(take_leave, group)
    _share_cores(mpi, group._comm)
    return group


def init_parallel_env() -> Group:
    """Join the other ranks, and take a fair share of the machine's cores.

    From then on, an exception that nothing catches ends the whole job.
    """
    global _world
    if _world is None:
        with _joining:
            _world = _world or _join()
    return _world


def is_initialized() -> bool:
    """Return whether this process has joined the job."""
    return _world is not None


def checked_group(operation: str, group: Group | None) -> Group:
    world = init_parallel_env()
    if group is not None and group is not world:
        raise ValueError(f"{operation}: group must be None or that of all ranks, not {group!r}")
    return world


def get_rank(group: Group | None = None) -> int:
    """Return this process's number, from 0."""
    return checked_group("get_rank", group).rank


def get_world_size(group: Group | None = None) -> int:
    """Return the number of ranks."""
    return checked_group("get_world_size", group).world_size
