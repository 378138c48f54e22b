"""One library's turn on the processor, undisturbed by the threads of the others."""

import ctypes
import os
import statistics
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import cycle
from pathlib import Path

from .case import Contender

TASKS = Path("/proc/self/task")
M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4
TURN, SHORTEST_BATCH = 0.006, 50e-6  # seconds


def keep_freed_memory() -> None:
    """Spares the peers a page fault for each page of each result."""
    ctypes.CDLL(None).mallopt(M_MMAP_MAX, 0)
    ctypes.CDLL(None).mallopt(M_TRIM_THRESHOLD, -1)


def workers() -> list[int]:
    """The process's other threads, oldest first."""
    return sorted({int(task.name) for task in TASKS.iterdir()} - {threading.get_native_id()})


def is_running(thread: int) -> bool:
    with suppress(FileNotFoundError, ProcessLookupError):
        return (TASKS / f"{thread}/stat").read_text().rpartition(") ")[2].startswith("R")
    return False


def settle() -> None:
    """Waits until no worker is spinning, so that one library's threads cannot slow the next."""
    deadline = time.perf_counter() + 5
    while any(map(is_running, workers())):
        if time.perf_counter() > deadline:
            raise RuntimeError("some library's threads never sleep; is OMP_WAIT_POLICY active?")
        time.sleep(0.001)


@contextmanager
def one_core_a_thread() -> Iterator[None]:
    """A scheduler may wake a worker on its caller's core, and leave it there for a whole turn."""
    cores = os.sched_getaffinity(0)
    own, *others = sorted(cores)
    for thread, core in zip(workers(), cycle(others)):
        with suppress(ProcessLookupError):
            os.sched_setaffinity(thread, {core})
    os.sched_setaffinity(0, {own})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


def take(contender: Contender) -> float:
    """The median time of a call. Unless it is long, the first only warms threads and caches."""
    if contender.measure:
        return contender.measure()
    with one_core_a_thread():
        if (first := contender.batch(1)) > 2 * TURN:
            times = [first]
        else:
            deadline, times = time.perf_counter() + TURN, [contender.batch(1)]
            calls = max(1, round(SHORTEST_BATCH / times[0]))
            while time.perf_counter() < deadline:
                times.append(contender.batch(calls))
    settle()
    return statistics.median(times)
