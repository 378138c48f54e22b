"""All communication between ranks: they agree on what they are doing, then exchange rows.

Data moves only straight after an agreement, into memory that was taken before it. A rank that fails
or ends says so in its next agreement. So no rank waits for a message that will not come.
"""

from __future__ import annotations

import functools
import hashlib
import math
import os
import sys
import threading
import time
import traceback
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate, pairwise
from typing import Any, ParamSpec, TypeAlias, TypeVar

from .. import _C
from .._core import modes
from .._core.dtypes import NUMPY_DTYPES
from .._core.errors import OutOfRange, WrongType
from .._core.places import HOST
from .._core.tensor import Tensor
from .._core.transfer import device_of, to_device
from .._ops.creation import to_tensor
from ._launch import Group, abort, init_parallel_env

_P = ParamSpec("_P")
_R = TypeVar("_R")
_E = TypeVar("_E", bound=BaseException)
Span: TypeAlias = tuple[int, int]
# What a rank is doing, in words; and if that is failing, the number of its class.
Claim: TypeAlias = tuple[str, int | None]
# Yields while it waits, whether data is under way; returns every claim, if they differ.
Steps: TypeAlias = Generator[bool, None, list[Claim]]

PIECE_BYTES = 1 << 30  # MPI before version 4 counts in 32 bits
_ENDING: Claim = ("has ended", None)
# An exception is raised again on the other ranks as a class that the same handlers catch.
_CAUGHT_AS = (TypeError, IndexError, ValueError, MemoryError, OSError, BaseException)
_RAISED_AS = (WrongType, OutOfRange, ValueError, MemoryError, OSError, RuntimeError)
_SPIN, _SLEEP = 5e-3, 2e-4
_communicating = threading.Lock()


def spans_of(counts: Sequence[int]) -> list[Span]:
    """Return the bounds of runs of these lengths, laid end to end."""
    return list(pairwise(accumulate(counts, initial=0)))


def _steps(
    group: Group, claim: Claim, sends: Sequence[memoryview], receives: Sequence[memoryview]
) -> Steps:
    comm = group._comm
    group._agreements += 1
    digest = hashlib.blake2b(repr(claim).encode(), digest_size=8).digest()
    digests = bytearray(len(digest) * group.world_size)
    request = comm.Iallgather(digest, digests)
    while not request.Test():
        yield False
    if digests != digest * group.world_size:
        return list(comm.allgather(claim))
    requests = [
        post(view[at : at + PIECE_BYTES], rank)
        for post, views in ((comm.Irecv, receives), (comm.Isend, sends))
        for rank, view in enumerate(views)
        for at in range(0, len(view), PIECE_BYTES)
    ]
    group._sent_bytes += sum(len(view) for rank, view in enumerate(sends) if rank != group.rank)
    while not request.Testall(requests):
        yield True
    return []


class _Handshake:
    """One agreement and its messages. MPI makes progress only while it is polled."""

    def __init__(self, group: Group, steps: Steps) -> None:
        self.group, self.steps = group, steps
        self.claims: list[Claim] | None = None
        self.moving = False

    def advance(self) -> bool:
        """Return whether it is over."""
        try:
            if self.claims is None:
                self.moving = next(self.steps)
        except StopIteration as end:
            self.claims = end.value
        except BaseException:
            self.give_up()
        return self.claims is not None

    def give_up(self) -> None:
        """Abort the job: MPI may still write to the buffers, and no error can be sent."""
        traceback.print_exc()
        abort(self.group)

    def finish(self) -> list[Claim]:
        try:
            spin_until = time.monotonic() + _SPIN
            while not self.advance():
                if self.moving or time.monotonic() < spin_until:
                    os.sched_yield()
                else:
                    time.sleep(_SLEEP)
        except BaseException:
            self.give_up()
        return self.claims or []

    def during(self, work: Callable[[], object]) -> None:
        """Keep the messages moving from another thread while `work` runs."""
        done = threading.Event()

        def poll() -> None:
            while not (self.advance() or done.wait(_SLEEP)):
                pass

        helper = threading.Thread(target=poll, daemon=True)
        helper.start()
        try:
            work()
        finally:
            done.set()
            helper.join()


def _disagreement(operation: str, claims: list[Claim]) -> Exception:
    failures = [(rank, text, kind) for rank, (text, kind) in enumerate(claims) if kind is not None]
    if failures:
        rank, text, kind = failures[0]
        error: Exception = _RAISED_AS[kind](
            f"{operation}: rank {rank} failed: {text.removeprefix(f'{operation}: ')}"
        )
    else:
        other = next(rank for rank, claim in enumerate(claims) if claim != claims[0])
        error = (RuntimeError if _ENDING in claims else ValueError)(
            f"{operation}: the ranks disagree: rank 0 {claims[0][0]}, "
            f"but rank {other} {claims[other][0]}"
        )
    return _mark_broadcast(error)


def _mark_broadcast(error: _E) -> _E:
    vars(error)["_was_broadcast"] = True
    return error


def _handshake(
    group: Group,
    claim: Claim,
    sends: Sequence[memoryview] = (),
    receives: Sequence[memoryview] = (),
    work: Callable[[], object] | None = None,
    overlap: bool = False,
) -> list[Claim]:
    """Return every rank's claim if they differ, and else nothing."""
    with _communicating:
        handshake = _Handshake(group, _steps(group, claim, sends, receives))
        try:
            if work is not None and not handshake.advance() and overlap:
                from mpi4py import MPI

                handshake.during(work) if MPI.Query_thread() >= MPI.THREAD_SERIALIZED else work()
            elif work is not None:
                work()
        except Exception:
            # The others raise on a disagreement, and will not be there to hear of this failure.
            if not handshake.finish():
                raise
        finally:
            claims = handshake.finish()
        return claims


def was_broadcast(error: BaseException) -> bool:
    return "_was_broadcast" in vars(error)


def broadcast_error(error: BaseException) -> None:
    """Have the other ranks raise `error` too, from the call that they are in or make next."""
    group = init_parallel_env()
    if group.world_size > 1 and os.getpid() == group._pid and not was_broadcast(error):
        kind = next(i for i, base in enumerate(_CAUGHT_AS) if isinstance(error, base))
        _handshake(group, (str(error) or type(error).__name__, kind))
        _mark_broadcast(error)


@contextmanager
def shared_errors(name: str, caught: type[BaseException] = BaseException) -> Iterator[None]:
    """Have an exception of a `with` block on one rank raised on all of them."""
    group = init_parallel_env()
    if os.getpid() != group._pid and group.world_size > 1:
        raise RuntimeError(f"{name}: a child process of rank {group.rank} is not a rank")
    try:
        yield
    except caught as error:
        broadcast_error(error)
        raise


def collective(function: Callable[_P, _R], name: str = "") -> Callable[_P, _R]:
    """Like `shared_errors`, for an eager function."""
    name = name or function.__qualname__.removesuffix(".__init__")

    @functools.wraps(function)
    def wrapper(*args: _P.args, **kwargs: _P.kwargs) -> _R:
        with shared_errors(name, Exception):
            if not modes.in_dynamic_mode():
                raise RuntimeError(f"{name}: a program cannot hold it; call it eagerly")
            return function(*args, **kwargs)

    return wrapper


def finalize(group: Group) -> None:
    """At exit, answer each collective of the other ranks with "has ended", until they end too."""
    if os.getpid() == group._pid and not sys.modules["mpi4py.MPI"].Is_finalized():
        while _handshake(group, _ENDING):
            pass


def _claim(operation: str, description: str) -> Claim:
    return f"is in {operation}{f' with {description}' if description else ''}", None


def agree(operation: str, description: str = "") -> None:
    """Wait for all ranks, and raise on each unless all give this operation and description."""
    group = init_parallel_env()
    if group.world_size > 1 and (claims := _handshake(group, _claim(operation, description))):
        raise _disagreement(operation, claims)


def exchange(
    operation: str,
    description: str,
    x: Tensor,
    spans: Sequence[Span],
    counts: Sequence[int],
    work: Callable[[], object] | None = None,
    overlap: bool = False,
) -> Tensor:
    """Send rows `spans[r]` of dense `x` to rank r. Return the `counts[r]` rows from each, in order.

    `work` is called meanwhile; with `overlap`, a thread keeps the messages moving while it runs.
    """
    group = init_parallel_env()
    row = x.shape[1:]
    source = _C.packed(to_device(x.detach(), HOST))
    target = _C.unset(x.dtype, [sum(counts), *row])
    step = math.prod(row) * NUMPY_DTYPES[x.dtype.value].itemsize
    sends, receives = (
        [view[begin * step : end * step] for begin, end in bounds]
        for view, bounds in ((_C.memory(source), spans), (_C.memory(target), spans_of(counts)))
    )
    if group.world_size == 1:
        receives[0][:] = sends[0]
        if work is not None:
            work()
    elif claims := _handshake(
        group, _claim(operation, description), sends, receives, work, overlap
    ):
        raise _disagreement(operation, claims)
    return to_device(target, device_of(x))


def gather(
    operation: str, description: str, x: Tensor, counts: Sequence[int] | None = None
) -> Tensor:
    """Return the rows of every rank's `x`. Without `counts`, all have as many."""
    size, rows = init_parallel_env().world_size, x.shape[0]
    return exchange(operation, description, x, [(0, rows)] * size, counts or [rows] * size)


def gather_ints(operation: str, description: str, numbers: Sequence[int]) -> list[Any]:
    """Return each rank's `numbers`, of which all have as many."""
    own = to_tensor([list(numbers)], "int64", "cpu")
    return list(gather(operation, description, own).tolist())


def describe(x: Tensor) -> str:
    """Return what ranks must agree on to combine `x`."""
    layout = "CSR " if x.is_sparse_csr() else "COO " if x.is_sparse() else ""
    axes = f" and {x.sparse_dim()} sparse axes" if x.is_sparse_coo() else ""
    return f"a {x.dtype.name.lower()} {layout}tensor of shape {x.shape}{axes}"
