"""What a loader's worker process does.

The parent sends a `Start` for each epoch, a `Fetch` for each batch, and None to end the process.
Each `Fetch` gets one reply, in order: a batch, `Exhausted` or a `Failure`. One thread reads the
pipe and another writes it, so neither side ever waits for room in it while it has work to do.
"""

from __future__ import annotations

import os
import pickle
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from .. import _C
from .._core import modes
from .._core.places import HOST
from .._core.runtime import set_num_threads
from .._ops.random import seed as seed_wherry
from ._collate import default_collate_fn
from ._datasets import IterableDataset
from ._samplers import in_batches


class WorkerInfo(NamedTuple):
    """What `get_worker_info` tells a `DataLoader`'s worker about itself.

    Args:
        id: The worker's number, from 0.
        num_workers: How many there are.
        dataset: The worker's copy of the dataset.
        seed: The seed of its random generators in this epoch.

    Examples:
        >>> info = wherry.io.WorkerInfo(id=1, num_workers=2, dataset=range(6), seed=0)
        >>> list(info.dataset[info.id :: info.num_workers])  # this worker's share
        [1, 3, 5]
    """

    id: int
    num_workers: int
    dataset: Any
    seed: int


_info: WorkerInfo | None = None


def get_worker_info() -> WorkerInfo | None:
    """Describe the `DataLoader` worker that calls it, so that a stream can take its share.

    Returns:
        A `WorkerInfo`, or None in any other process.

    Examples:
        >>> class Numbers(wherry.io.IterableDataset):
        ...     def __iter__(self):
        ...         info = wherry.io.get_worker_info()
        ...         return iter(range(4) if info is None else range(info.id, 4, info.num_workers))
        >>> list(Numbers())
        [0, 1, 2, 3]
    """
    return _info


class Start(NamedTuple):
    seed: int


class Fetch(NamedTuple):
    indices: Any


class Exhausted:
    """The reply, as a class, of a stream that has ended."""


class Failure:
    """An exception in a form that always crosses a pipe."""

    def __init__(self, error: Exception, worker: int) -> None:
        import traceback  # costly to import

        self.note = f"In DataLoader worker {worker}:\n{''.join(traceback.format_exception(error))}"
        self.message, self.whole = str(error), b""
        self.classes = []
        with suppress(Exception):
            self.whole = pickle.dumps(error)
        for cls in type(error).__mro__:
            with suppress(Exception):
                self.classes.append(pickle.dumps(cls))

    def exception(self) -> BaseException:
        """Return a copy, or else the message in the nearest class that this process can name."""
        for stored in (self.whole, *self.classes):
            with suppress(Exception):
                error = pickle.loads(stored)
                if isinstance(error, type):
                    error = error.__new__(error)  # type: ignore[call-overload]
                    error.args = (self.message,)
                if str(error) == self.message:
                    break
        else:
            error = RuntimeError(self.message)
        error.add_note(self.note.rstrip())
        return error  # type: ignore[no-any-return]


class Reader:
    """Makes a dataset's batches, in a worker or in the loader's own process."""

    def __init__(
        self, dataset: Any, collate: Callable[[Any], Any] | None, size: int | None, drop_last: bool
    ) -> None:
        """A `size` of None means single samples. Only a stream is cut by `size`."""
        self.dataset, self.size, self.drop_last = dataset, size, drop_last
        self.collate = default_collate_fn if collate is None and size else collate
        self.stream: Iterator[Any] | None = None

    def fetch(self, indices: Any) -> Any:
        data: Any
        if isinstance(self.dataset, IterableDataset):
            if self.stream is None:
                samples = iter(self.dataset)
                self.stream = (
                    in_batches(samples, self.size, self.drop_last) if self.size else samples
                )
            if (data := next(self.stream, Exhausted)) is Exhausted:
                return data
        else:
            data = [self.dataset[i] for i in indices] if self.size else self.dataset[indices]
        return data if self.collate is None else self.collate(data)


def _seed_all(seed: int) -> None:
    import random  # costly to import

    # Python and NumPy share an algorithm, so equal keys would give them equal numbers.
    random.seed(f"worker {seed}")
    np.random.seed(divmod(seed, 2**32))
    seed_wherry(seed)


def _flush() -> None:
    for stream in sys.stdout, sys.stderr:
        with suppress(Exception):
            stream.flush()


def _pump(take: Callable[[], Any], put: Callable[[Any], None]) -> None:
    """Pass messages on. The pipe breaks only if the parent has gone, so the worker goes too."""
    try:
        while True:
            put(take())
    finally:
        os._exit(1)


def serve(
    pipe: Any,
    parents_end: Any,
    reader: Reader,
    number: int,
    count: int,
    initialize: Callable[[int], None] | None,
) -> None:
    """The body of worker `number` of `count`."""
    import signal
    from queue import SimpleQueue

    global _info
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent, which ends the workers
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
    parents_end.close()
    requests: SimpleQueue[bytes] = SimpleQueue()
    replies: SimpleQueue[bytes] = SimpleQueue()
    for ends in (pipe.recv_bytes, requests.put), (replies.get, pipe.send_bytes):
        threading.Thread(target=_pump, args=ends, daemon=True).start()
    modes.disable_static()
    _C.set_place(*HOST)
    set_num_threads(1)
    while (request := pickle.loads(requests.get())) is not None:
        if isinstance(request, Start):
            _info, reader.stream = WorkerInfo(number, count, reader.dataset, request.seed), None
            _seed_all(request.seed)
            continue
        try:
            if initialize is not None:
                initialize(number)
                initialize = None
            reply = pickle.dumps(reader.fetch(request.indices), pickle.HIGHEST_PROTOCOL)
        except Exception as error:
            reply = pickle.dumps(Failure(error, number))
        _flush()  # the parent may kill this process as soon as it has the reply
        replies.put(reply)
