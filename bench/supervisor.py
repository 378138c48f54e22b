"""Runs the cases in a child process, so that a crash, a hang or a spoilt device costs only one.

The parent must compute nothing: neither OpenMP's threads nor a CUDA context survive a fork.
"""

import faulthandler
import multiprocessing
from collections import Counter, deque
from collections.abc import Iterator
from multiprocessing.connection import Connection

from . import harness
from .case import Case, Result

MOST_RESTARTS = 2  # for one kind of work; the rest of it is then given up


def serve(cases: deque[Case], machine: harness.Machine, pipe: Connection) -> None:
    """Sends the machine's description, then for each case its result and whether it can go on."""
    faulthandler.enable(all_threads=False)
    pipe.send(machine.start(cases[0].setup))
    for case in cases:
        result = harness.run(case, machine)
        try:
            machine.synchronize()
        except Exception as error:
            result.error = result.error or harness.describe(error)
            pipe.send((result, False))
            return
        pipe.send((result, True))


def receive(pipe: Connection, case: Case, patience: float) -> tuple[Result, bool]:
    if not pipe.poll(patience):
        return case.result(error=f"no result in {patience:g} s"), False
    try:
        return pipe.recv()
    except EOFError:
        return case.result(error="the process died"), False


def run(cases: list[Case], machine: harness.Machine, patience: float) -> Iterator[str | Result]:
    """Yields the machine's description, and then a result for each case."""
    context, pending, restarts = multiprocessing.get_context("fork"), deque(cases), Counter()
    while pending:
        pipe, child_end = context.Pipe(duplex=False)
        child = context.Process(target=serve, args=(pending, machine, child_end))
        child.start()
        child_end.close()
        try:
            try:
                description = pipe.recv()
            except EOFError:
                raise SystemExit("The libraries could not be started.") from None
            if not restarts:
                yield description
            alive = True
            while pending and alive:
                case = pending.popleft()
                result, alive = receive(pipe, case, patience)
                yield result
                if pending and pending[0].new_process:
                    break
        finally:
            child.kill()
            child.join()
        restarts[case.work] += not alive
        if restarts[case.work] >= MOST_RESTARTS:
            yield from (c.result(error="given up") for c in pending if c.work == case.work)
            pending = deque(c for c in pending if c.work != case.work)
