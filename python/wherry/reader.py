"""Paddle's older data pipeline. A reader is a function of no arguments that gives an iterable."""

from __future__ import annotations

import itertools
import queue
import random
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeAlias

from . import _pickling

__all__ = ["batch", "buffered", "cache", "chain", "firstn", "map_readers", "shuffle"]

Reader: TypeAlias = Callable[[], Iterable[Any]]


def batch(reader: Reader, batch_size: int, drop_last: bool = False) -> Reader:
    """Return a reader of lists of `batch_size` items."""
    if batch_size < 1:
        raise ValueError(f"batch: batch_size must be positive, not {batch_size}")

    def read() -> Iterator[list[Any]]:
        items = iter(reader())
        while part := list(itertools.islice(items, batch_size)):
            if len(part) == batch_size or not drop_last:
                yield part

    return read


def shuffle(reader: Reader, buf_size: int) -> Reader:
    """Return a reader that shuffles each run of `buf_size` items, by Python's `random`."""
    runs = batch(reader, max(buf_size, 1))
    return lambda: (item for run in runs() for item in random.sample(run, len(run)))


def buffered(reader: Reader, size: int) -> Reader:
    """Return a reader that a thread keeps up to `size` items ahead. Its errors are raised here."""

    def read() -> Iterator[Any]:
        items = reader()
        ready: queue.Queue[tuple[bool, Any]] = queue.Queue(size)
        stopped = threading.Event()

        def fill() -> None:
            try:
                for item in items:
                    ready.put((True, item))
                    if stopped.is_set():
                        return
                ready.put((False, None))
            except BaseException as error:
                ready.put((False, error))

        threading.Thread(target=fill, daemon=True).start()
        try:
            while (entry := ready.get())[0]:
                yield entry[1]
            if entry[1] is not None:
                raise entry[1]
        finally:
            stopped.set()
            while not ready.empty():  # so that a waiting thread can see it
                ready.get()

    return read


def cache(reader: Reader) -> Reader:
    """Read everything now, and return a reader of that."""
    return tuple(reader()).__iter__


def chain(*readers: Reader) -> Reader:
    """Return a reader of each one's items in turn."""
    return lambda: (item for reader in readers for item in reader())


def firstn(reader: Reader, n: int) -> Reader:
    """Return a reader of the first `n` items."""
    return lambda: itertools.islice(reader(), n)


def map_readers(func: Callable[..., Any], *readers: Reader) -> Reader:
    """Return a reader of `func` of one item from each."""
    return lambda: map(func, *(reader() for reader in readers))


_pickling.publish(__name__)
