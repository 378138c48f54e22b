"""Joining the job that started this process, and ending it when this rank fails."""

from __future__ import annotations

import atexit
import ctypes
import os
import sys
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from types import TracebackType
from typing import Any, NoReturn

from .. import _C
from .._core import launcher

_THREADS = ("WHERRY_NUM_THREADS", "OMP_NUM_THREADS")
_JOIN_SECONDS = 300
_POLL = 0.25
_GRACE = 1.0  # a launcher that is still starting ranks starts another within this time


@dataclass(eq=False)
class Group:
    """All the ranks of the job."""

    rank: int = 0
    world_size: int = 1
    local_rank: int = 0  # among those of this machine
    _comm: Any = field(default=None, repr=False)
    _pid: int = field(default_factory=os.getpid, repr=False)
    _sent_bytes: int = field(default=0, repr=False)
    _agreements: int = field(default=0, repr=False)  # so far; the same on every rank

    @property
    def nranks(self) -> int:
        return self.world_size


_world: Group | None = None
_joining = threading.Lock()


def _import_mpi() -> Any:
    """Load MPI, but leave it to `_start_mpi` to wait for the other ranks."""
    try:
        import mpi4py

        if "mpi4py.MPI" not in sys.modules:
            mpi4py.rc(initialize=False, finalize=True)
        from mpi4py import MPI
    except (ImportError, RuntimeError) as error:
        raise ImportError(
            "init_parallel_env: this process was started by mpiexec, but MPI cannot be loaded "
            f"({str(error).splitlines()[0]}). Install the binding with `pip install "
            "'wherry[mpi]'`, and an MPI library with `pip install mpich` or from your system."
        ) from error
    return MPI


def _start_mpi(mpi: Any) -> None:
    """mpi4py would hold the interpreter's lock, and so stop the watchdog thread."""
    start = ctypes.CDLL(mpi.__file__).MPI_Init_thread
    if code := start(None, None, mpi.THREAD_MULTIPLE, ctypes.byref(ctypes.c_int())):
        raise RuntimeError(f"init_parallel_env: MPI could not start, and gave error {code}")
    for comm in mpi.COMM_SELF, mpi.COMM_WORLD:
        comm.Set_errhandler(mpi.ERRORS_RETURN)


def _join_seconds() -> float:
    text = os.environ.get("WHERRY_JOIN_TIMEOUT") or _JOIN_SECONDS
    try:
        if float(text) > 0:
            return float(text)
    except ValueError:
        pass
    raise ValueError(
        f"init_parallel_env: WHERRY_JOIN_TIMEOUT must be a number of seconds above 0, not {text!r}"
    )


def _reason_to_give_up(seconds: float, done: threading.Event) -> str | None:
    """Wait until `done`, or return why the other ranks will never join."""
    start = changed = time.monotonic()
    missing = 0
    while not done.wait(_POLL):
        before, missing, now = missing, launcher.missing_neighbours(), time.monotonic()
        changed = changed if missing == before else now
        if missing and now - changed >= _GRACE:
            return f"{missing} of this machine's ranks ended before joining"
        if now - start >= seconds:
            return (
                f"not every rank has joined after {seconds:g} s. One has ended, is stuck or cannot "
                "be reached; if it is only slow, set WHERRY_JOIN_TIMEOUT to more seconds"
            )
    return None


@contextmanager
def _watched(seconds: float) -> Iterator[None]:
    """End the job if a `with` block waits in vain. MPI cannot be made to return."""
    done = threading.Event()

    def watch() -> None:
        if (reason := _reason_to_give_up(seconds, done)) and not done.is_set():
            try:
                sys.stderr.write(f"init_parallel_env: {reason}. This ends the job.\n")
                launcher.flush()
            finally:
                os._exit(1)

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        done.set()
        watcher.join()


def fair_threads(own: set[int], neighbours: list[set[int]]) -> int:
    """Return a rank's share of its cores, given those of each rank on the machine."""
    claims = Counter(core for cores in neighbours for core in cores)
    return max(1, int(sum(1 / claims[core] for core in own) + 1e-9))


def _share_machine(mpi: Any, group: Group) -> None:
    machine = group._comm.Split_type(mpi.COMM_TYPE_SHARED)
    own = os.sched_getaffinity(0)
    threads = fair_threads(own, machine.allgather(own))
    group.local_rank = machine.rank
    machine.Free()
    _C.set_local_rank(group.local_rank)
    if not any(os.environ.get(name) for name in _THREADS):
        _C.set_num_threads(min(threads, _C.get_num_threads()))


def abort(group: Group) -> NoReturn:
    """End every rank, since the others may be waiting for this one."""
    try:
        launcher.flush()
    finally:
        group._comm.Abort(1)
        os._exit(1)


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


def _alone() -> Group:
    if name := launcher.copies_outside_mpi():
        raise RuntimeError(
            f"init_parallel_env: {name}={os.environ[name]} says that this is one of several "
            "copies, but their launcher gives MPI no way to join them. Start them with mpiexec, or "
            f"with srun --mpi=pmix or --mpi=pmi2; to let each run alone, set {name}=1."
        )
    return Group()


def _join() -> Group:
    if not launcher.is_launched() and "mpi4py.MPI" not in sys.modules:
        return _alone()
    if launcher.is_child_of_a_rank():
        raise RuntimeError("init_parallel_env: a child process of a rank is not a rank")
    seconds, mpi = _join_seconds(), _import_mpi()
    with _watched(seconds):
        if not mpi.Is_initialized():
            _start_mpi(mpi)
        if (size := mpi.COMM_WORLD.size) > 1:
            group = Group(mpi.COMM_WORLD.rank, size, _comm=mpi.COMM_WORLD.Dup())
            _share_machine(mpi, group)
    if size == 1:
        if (started := launcher.number(*launcher.SIZES) or 1) > 1:
            raise RuntimeError(
                f"init_parallel_env: mpiexec started {started} ranks, but MPI sees one. "
                f"Use the mpiexec of the library that mpi4py loads, {mpi.get_vendor()[0]}."
            )
        return _alone()
    from ._exchange import finalize
    from ._hook import install

    launcher.joined = True
    _end_job_on_exceptions(group)
    atexit.register(finalize, group)
    install()
    return group


def init_parallel_env() -> Group:
    """Join the other ranks, and take a fair share of the machine's cores.

    The job ends if they have not all joined within `WHERRY_JOIN_TIMEOUT` seconds (300), and later
    at an exception that nothing catches. This raises in a rank's child process, and in one of
    several copies whose launcher MPI cannot join.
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


def get_local_rank() -> int:
    """Return this process's number among the ranks of its machine, from 0."""
    return init_parallel_env().local_rank


def get_world_size(group: Group | None = None) -> int:
    """Return the number of ranks."""
    return checked_group("get_world_size", group).world_size


class ParallelEnv:
    """This process's place in the job, under Paddle's older names."""

    rank = local_rank = property(lambda self: get_rank())
    world_size = nranks = property(lambda self: get_world_size())
    device_id = dev_id = property(lambda self: get_local_rank())
