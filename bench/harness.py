"""Checks that the libraries agree, times them in turns, and prints the tables."""

import gc
import os
import statistics
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import cycle, groupby
from pathlib import Path

import numpy as np

TASKS = Path("/proc/self/task")

Work = Callable[[], object]


@dataclass
class Contender:
    """One library's way to do a case. `answer` gives what is compared; it is not timed."""

    run: Work
    answer: Callable[[], np.ndarray]


@dataclass
class Case:
    """One row. The first contender is Wherry; consecutive cases with one `table` share it."""

    table: str
    name: str
    contenders: dict[str, Contender]
    tolerance: float = 1e-4  # as a share of the answer's largest element
    turn: float = 0.015  # seconds that a library runs for in each round


def check_answers(case: Case) -> None:
    (first, ours), *peers = case.contenders.items()
    expected = ours.answer()
    bound = case.tolerance * np.abs(expected).max()
    for name, peer in peers:
        answer = peer.answer()
        if answer.shape != expected.shape or not np.abs(answer - expected).max() <= bound:
            raise SystemExit(
                f"{case.table}, {case.name}: the answers differ\n"
                f"{first}: {expected!r}\n{name}: {answer!r}"
            )


def workers() -> list[int]:
    """The process's other threads, oldest first."""
    return sorted({int(task.name) for task in TASKS.iterdir()} - {threading.get_native_id()})


def is_running(thread: int) -> bool:
    return (TASKS / f"{thread}/stat").read_text().rpartition(") ")[2].startswith("R")


def settle() -> None:
    """Waits until no worker is spinning, so that one library's threads cannot slow the next."""
    deadline = time.perf_counter() + 5
    while any(map(is_running, workers())):
        if time.perf_counter() > deadline:
            raise SystemExit("Some library's threads never sleep. Is OMP_WAIT_POLICY active?")
        time.sleep(0.001)


@contextmanager
def one_core_a_thread() -> Iterator[None]:
    """A scheduler may wake a worker on its caller's core, and leave it there for a whole turn."""
    cores = os.sched_getaffinity(0)
    own, *others = sorted(cores)
    for thread, core in zip(workers(), cycle(others)):
        os.sched_setaffinity(thread, {core})
    os.sched_setaffinity(0, {own})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


def time_turn(run: Work, seconds: float) -> float:
    """The median time of a call, after one that wakes the threads and fills the caches."""
    settle()
    times: list[float] = []
    with one_core_a_thread():
        run()
        deadline = time.perf_counter() + seconds
        while not times or time.perf_counter() < deadline:
            start = time.perf_counter()
            run()
            times.append(time.perf_counter() - start)
    return statistics.median(times)


def measure(case: Case, rounds: int) -> dict[str, float]:
    """Each library's best turn: noise from the machine only ever adds time."""
    best = dict.fromkeys(case.contenders, float("inf"))
    order = list(case.contenders.items())
    gc.disable()
    try:
        for _ in range(rounds):
            for name, contender in order:
                best[name] = min(best[name], time_turn(contender.run, case.turn))
            order.reverse()
    finally:
        gc.enable()
    return best


def print_line(name: str, ours: str, peers: Iterable[str]) -> None:
    print(f"{name:<32}{ours:>9}" + "".join(f"{cell:>20}" for cell in peers), flush=True)


def print_times(name: str, times: Iterable[float]) -> None:
    ours, *peers = times
    print_line(name, f"{ours * 1e3:.3f}", (f"{t * 1e3:.3f} ({t / ours:5.2f})" for t in peers))


def report(cases: Iterable[Case], threads: int, rounds: int) -> None:
    for table, group in groupby(cases, key=lambda case: case.table):
        print(f"\n{table}, {threads} thread{'s' if threads > 1 else ''}")
        rows = []
        for case in group:
            if not rows:
                ours, *peers = case.contenders
                print_line("", ours, peers)
            check_answers(case)
            rows.append(list(measure(case, rounds).values()))
            print_times(case.name, rows[-1])
        if len(rows) > 1:
            print_times("geometric mean", map(statistics.geometric_mean, zip(*rows, strict=True)))
