"""The parent's side of a loader's workers. This module is imported only when there are some."""

from __future__ import annotations

import multiprocessing
import os
import pickle
import signal
import time
import weakref
from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from ._worker import Exhausted, Failure, Fetch, Reader, Start, serve

_POLL_SECONDS = 0.2
_EXIT_SECONDS = 1.0


class _Worker:
    def __init__(self, process: Any, pipe: Any, number: int) -> None:
        self.process, self.pipe, self.number = process, pipe, number
        self.owed = 0  # requests whose replies have not been read

    def send(self, request: Start | Fetch | None) -> None:
        self.owed += isinstance(request, Fetch)
        message = pickle.dumps(request)
        with suppress(OSError):  # `receive` reports a death, in its turn
            self.pipe.send_bytes(message)

    def receive(self, timeout: float) -> bytes:
        deadline = time.monotonic() + (timeout or float("inf"))
        with suppress(EOFError, ConnectionError):
            while True:
                alive, left = self.process.is_alive(), deadline - time.monotonic()
                if self.pipe.poll(max(0, min(left, _POLL_SECONDS))):
                    try:
                        reply: bytes = self.pipe.recv_bytes()
                    except OSError:  # the message ends early
                        break
                    self.owed -= 1
                    return reply
                if not alive:
                    break
                if left <= 0:
                    raise RuntimeError(
                        f"DataLoader: worker {self.number} gave no batch within the timeout of "
                        f"{timeout} s"
                    )
        self.process.join(_EXIT_SECONDS)
        code = self.process.exitcode or 0
        how = (
            f"of signal {-code} ({signal.strsignal(-code)})" if code < 0 else f"with status {code}"
        )
        raise RuntimeError(f"DataLoader: worker {self.number} (pid {self.process.pid}) died {how}")


def _stop(workers: list[_Worker], owner: int) -> None:
    """Let idle workers return, and kill the rest."""
    if os.getpid() != owner:  # a forked process has copies of its parent's pools
        return
    started = [worker for worker in workers if worker.process.pid is not None]
    try:
        idle = [worker for worker in started if not worker.owed]
        for worker in idle:
            worker.send(None)
        deadline = time.monotonic() + _EXIT_SECONDS
        for worker in idle:
            worker.process.join(max(0, deadline - time.monotonic()))
    finally:
        for worker in started:
            worker.process.kill()
        for worker in started:
            worker.process.join()
            worker.pipe.close()


class Pool:
    """Worker processes, which end at `close` or when the pool is collected."""

    def __init__(
        self, reader: Reader, count: int, initialize: Callable[[int], None] | None
    ) -> None:
        method = multiprocessing.get_start_method(allow_none=True) or "fork"
        context: Any = multiprocessing.get_context(method)
        self.workers: list[_Worker] = []
        self.close = weakref.finalize(self, _stop, self.workers, os.getpid())
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            try:
                for number in range(count):
                    ours, theirs = context.Pipe()
                    arguments = theirs, ours, reader, number, count, initialize
                    process = context.Process(target=serve, args=arguments, daemon=True)
                    self.workers.append(_Worker(process, ours, number))
                    with theirs:
                        process.start()
            finally:
                signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        except BaseException:
            self.close()
            raise

    def epoch(
        self, tasks: Iterator[Any], seed: int, ahead: int, timeout: float
    ) -> Generator[Any, None, None]:
        """Yield None once the workers have `ahead` tasks each, and then the batches in order."""
        for worker in self.workers:
            while worker.owed:  # from an epoch that was left early
                worker.receive(timeout)
            worker.send(Start(seed + worker.number))
        turns: deque[_Worker] = deque()

        def assign(worker: _Worker) -> None:
            for indices in islice(tasks, 1):
                worker.send(Fetch(indices))
                turns.append(worker)

        for worker in self.workers * ahead:
            assign(worker)
        yield None
        while turns:
            worker = turns.popleft()
            reply = pickle.loads(worker.receive(timeout))
            if isinstance(reply, Failure):
                raise reply.exception()
            if reply is not Exhausted:
                assign(worker)
                yield reply
