"""Averaging gradients over the ranks: at once, or by steps that a program takes at each run."""

import hashlib
from collections.abc import Callable, Sequence
from typing import TypeAlias

from .. import _C
from .._core import modes
from .._core.tensor import Tensor
from .._core.transfer import device_guard, device_of
from ._collectives import ReduceOp, copy_from, reduce_dense, reduce_sparse
from ._exchange import describe, gather_ints, spans_of

# Averages one dense tensor or one with sparse rows, given the words that name it.
Mean: TypeAlias = Callable[[str, Tensor], Tensor]

_NONE, _ROWS, _DENSE = range(3)
_BUCKET_ELEMENTS = 1 << 22
_MEAN, _COPY = range(2)  # the actions of a program's steps


def tracked(parameter: Tensor) -> Tensor:
    return parameter.values() if parameter.is_sparse() else parameter


def _dense_grad(x: Tensor, grad: Tensor | None) -> Tensor:
    return _C.full_like(x, 0, None) if grad is None else grad.to_dense()


def _no_rows(x: Tensor) -> Tensor:
    with device_guard(x):
        indices, values = _C.full(0, "int64", [1, 0]), _C.full(0, x.dtype, [0, *x.shape[1:]])
    return _C.sparse_coo_tensor(indices, values, x.shape)


def _buckets(tensors: dict[int, Tensor]) -> list[list[int]]:
    """Group neighbours that can travel as one message."""
    buckets: list[list[int]] = []
    kind, room = None, 0
    for i, x in tensors.items():
        if (x.dtype, device_of(x)) != kind or x.size > room:
            buckets.append([])
            kind, room = (x.dtype, device_of(x)), _BUCKET_ELEMENTS
        buckets[-1].append(i)
        room -= x.size
    return buckets


def averages(
    parameters: Sequence[Tensor], grads: Sequence[Tensor | None], mean: Mean
) -> dict[int, Tensor]:
    """Return, by position, the average for each parameter that has a gradient on some rank.

    A sparse parameter's gradient is that of its values.
    """
    with modes.eager():
        values = [tracked(p).detach() for p in parameters]
        digest = hashlib.blake2b(repr([describe(x) for x in values]).encode(), digest_size=4)
        description = f"the gradients of {len(values)} parameters (digest {digest.hexdigest()})"
        own = [_NONE if g is None else _ROWS if g.is_sparse() else _DENSE for g in grads]
        by_rank = gather_ints("DataParallel", description, own)
        kinds = [max(column) for column in zip(*by_rank, strict=True)]

    found: dict[int, Tensor] = {}
    for bucket in _buckets({i: x for i, x in enumerate(values) if kinds[i] == _DENSE}):
        flat = _C.concat([_dense_grad(values[i], grads[i]).flatten() for i in bucket], 0)
        flat = mean(f"{description}, at {bucket}", flat)
        spans = spans_of([values[i].size for i in bucket])
        for i, (begin, end) in zip(bucket, spans, strict=True):
            found[i] = flat[begin:end].reshape(values[i].shape).clone()
    for i in (i for i, kind in enumerate(kinds) if kind == _ROWS):
        rows = _no_rows(values[i]) if (grad := grads[i]) is None else grad
        found[i] = mean(f"{description}, at {i}", rows)
    return found


def mean_now(description: str, x: Tensor) -> Tensor:
    reduce = reduce_sparse if x.is_sparse() else reduce_dense
    return reduce("DataParallel", description, x, ReduceOp.AVG)


def _rows_of(x: Tensor) -> list[Tensor]:
    return [x.values(), x.indices()[0].astype("int64")]


def _of_rows(parts: Sequence[Tensor], height: int) -> Tensor:
    values, indices = parts
    return _C.sparse_coo_tensor(indices.unsqueeze(0), values, [height, *values.shape[1:]])


def mean_at_each_run(key: int, description: str, x: Tensor) -> Tensor:
    """Append a step, whose `key` says which layer it belongs to."""
    if not x.is_sparse():
        return _C.hook_step([x], key, _MEAN, 0)[0]
    height = x.shape[0]
    return _of_rows(_C.hook_step(_rows_of(x), key, _MEAN, height), height).coalesce()


def copy_at_each_run(key: int, x: Tensor) -> None:
    """Append steps that give dense `x` rank 0's value."""
    _C.assign(x, _C.hook_step([x], key, _COPY, 0)[0])


def take_step(action: int, height: int, operands: list[Tensor]) -> list[Tensor]:
    """Return the results of a program's step."""
    x = operands[0] if len(operands) == 1 else _of_rows(operands, height)
    if action == _COPY:
        return [copy_from("DataParallel", f"a startup program's {describe(x)}", x, 0).clone()]
    mean = mean_now(f"a program's gradients in {describe(x)}", x)
    return _rows_of(mean) if x.is_sparse() else [mean]
