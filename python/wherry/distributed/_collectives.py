"""Paddle's collective operations, on dense and sparse tensors."""

from __future__ import annotations

import enum
import functools
import operator
from collections.abc import Callable, Sequence
from itertools import pairwise

from .. import _C
from .._core.conversion import widened
from .._core.tensor import Tensor
from ..autograd import no_grad
from ._exchange import agree, collective, describe, exchange, gather, gather_ints, spans_of
from ._launch import Group, checked_group, init_parallel_env

_FEW_ELEMENTS = 1 << 16


class ReduceOp(enum.IntEnum):
    """How `all_reduce` combines: SUM, MAX, MIN, PROD or AVG."""

    SUM, MAX, MIN, PROD, AVG = range(5)


_COMBINE: dict[ReduceOp, Callable[[Tensor, Tensor], Tensor]] = {
    ReduceOp.SUM: _C.add,
    ReduceOp.MAX: _C.maximum,
    ReduceOp.MIN: _C.minimum,
    ReduceOp.PROD: _C.multiply,
    ReduceOp.AVG: _C.add,
}


class Task:
    """What a collective returns. It is complete by then, whatever `sync_op` says."""

    def wait(self) -> bool:
        return True

    def is_completed(self) -> bool:
        return True


def _need_tensor(operation: str, tensor: object) -> None:
    if not isinstance(tensor, Tensor):
        raise TypeError(f"{operation}: tensor must be a Tensor, not {type(tensor).__name__}")


def _need_writable(operation: str, tensor: Tensor) -> None:
    """Check before data moves, so that every rank raises from the same call."""
    if _C.is_read_only(tensor):
        raise ValueError(f"{operation}: tensor is read-only, so it cannot take the result")


def _fold(rows: Tensor, op: ReduceOp) -> Tensor:
    """In the order of the ranks, so that the result does not depend on the network."""
    total = functools.reduce(_COMBINE[op], widened(rows))
    return (total / len(rows) if op == ReduceOp.AVG else total).astype(rows.dtype)


def reduce_dense(operation: str, description: str, x: Tensor, op: ReduceOp) -> Tensor:
    """Each rank combines a slice of a large tensor, and all of a small one."""
    group = init_parallel_env()
    size, count = group.world_size, x.size
    if count * size <= _FEW_ELEMENTS:
        return _fold(gather(operation, description, x.reshape([1, count])), op).reshape(x.shape)
    spans = list(pairwise(count * rank // size for rank in range(size + 1)))
    counts = [end - begin for begin, end in spans]
    own = counts[group.rank]
    parts = exchange(operation, description, x.reshape([count]), spans, [own] * size)
    total = _fold(parts.reshape([size, own]), op)
    del parts
    return gather(operation, f"the result for {description}", total, counts).reshape(x.shape)


def _parts(x: Tensor) -> list[Tensor]:
    """Return the arrays of a sparse tensor, as they travel. The last has the values."""
    indices = [x.crows(), x.cols()] if x.is_sparse_csr() else [x.indices().T]
    return [*(part.astype("int64") for part in indices), x.values()]


def _assembled(parts: Sequence[Tensor], like: Tensor) -> Tensor:
    if like.is_sparse_csr():
        x, own = _C.sparse_csr_tensor(parts[0], parts[1], parts[2], like.shape), like.cols()
    else:
        x, own = _C.sparse_coo_tensor(parts[0].T, parts[1], like.shape), like.indices()
    return _C.sparse_cast(x, own.dtype, None)


def _gather_parts(
    operation: str, description: str, parts: Sequence[Tensor]
) -> tuple[list[Tensor], list[Sequence[int]]]:
    """Return each part with the rows of all ranks, and how many of those each rank gave."""
    lengths = gather_ints(operation, description, [len(part) for part in parts])
    counts = list(zip(*lengths, strict=True))
    joined = [
        gather(operation, f"array {i} of {description}", part, counts[i])
        for i, part in enumerate(parts)
    ]
    return joined, list(counts)


def reduce_sparse(operation: str, description: str, x: Tensor, op: ReduceOp) -> Tensor:
    own = x.coalesce() if x.is_sparse_coo() else x.to_sparse_coo()
    (indices, values), (counts, _) = _gather_parts(operation, description, _parts(own))
    total = _assembled([indices, widened(values)], own).coalesce()
    total = (total / len(counts) if op == ReduceOp.AVG else total).astype(x.dtype)
    return total.to_sparse_csr() if x.is_sparse_csr() else total


def overwrite(operation: str, x: Tensor, value: Tensor) -> None:
    """Give `x` the `value`, which may be `x` itself. Every rank must call this.

    A sparse tensor that is being trained keeps its positions, so those must be the same.
    """
    trained = x.is_sparse() and not x.stop_gradient
    if trained and not all(
        own.shape == given.shape and (own == given).all()
        for own, given in zip(_parts(x)[:-1], _parts(value)[:-1], strict=True)
    ):
        raise ValueError(
            f"{operation}: {describe(x)} needs a gradient, so it must store the same positions "
            "on every rank"
        )
    if x.is_sparse():
        agree(operation)
    if value is not x:
        x.values().copy_(value.values()) if trained else x.copy_(value)


def copy_from(operation: str, description: str, x: Tensor, src: int) -> Tensor:
    """Return rank `src`'s `x`; on that rank, `x` itself."""
    group = init_parallel_env()
    sends = group.rank == src
    if x.is_sparse():
        parts, _ = _gather_parts(operation, description, [p if sends else p[:0] for p in _parts(x)])
        return x if sends else _assembled(parts, x)
    counts = [int(rank == src and not sends) for rank in range(group.world_size)]
    spans = [(0, int(sends and rank != src)) for rank in range(group.world_size)]
    received = exchange(operation, description, x.reshape([1, x.size]), spans, counts)
    return x if sends else received.reshape(x.shape)


@collective
@no_grad
def all_reduce(
    tensor: Tensor, op: int = ReduceOp.SUM, group: Group | None = None, sync_op: bool = True
) -> Task:
    """Combine every rank's `tensor`, in place. All ranks get the same bits.

    A sparse tensor stays sparse, and takes SUM or AVG.
    """
    checked_group("all_reduce", group)
    _need_tensor("all_reduce", tensor)
    _need_writable("all_reduce", tensor)
    if op not in tuple(ReduceOp):
        raise ValueError(f"all_reduce: op must be a ReduceOp, not {op!r}")
    op = ReduceOp(op)
    if op == ReduceOp.AVG and not (tensor.is_floating_point() or tensor.is_complex()):
        raise TypeError(f"all_reduce: op AVG cannot be stored in {describe(tensor)}")
    if tensor.is_sparse() and op not in (ReduceOp.SUM, ReduceOp.AVG):
        raise ValueError(f"all_reduce: op must be SUM or AVG for a sparse tensor, not {op.name}")
    reduce = reduce_sparse if tensor.is_sparse() else reduce_dense
    total = reduce("all_reduce", f"{op.name} of {describe(tensor)}", tensor, op)
    overwrite("all_reduce", tensor, total)
    return Task()


def _can_take(targets: list[Tensor], like: Tensor) -> bool:
    """Return whether each of `targets` is a tensor of its own that can hold one such as `like`."""
    return len(set(map(id, targets))) == len(targets) and all(
        isinstance(x, Tensor) and describe(x) == describe(like) and not _C.is_read_only(x)
        for x in targets
    )


@collective
@no_grad
def all_gather(
    tensor_list: list[Tensor], tensor: Tensor, group: Group | None = None, sync_op: bool = True
) -> Task:
    """Fill `tensor_list` with every rank's `tensor`, in order. All have one shape.

    A list that already has a tensor of that shape and dtype for each rank is written in place.
    """
    checked_group("all_gather", group)
    _need_tensor("all_gather", tensor)
    if not isinstance(tensor_list, list):
        raise TypeError(f"all_gather: tensor_list must be a list, not {type(tensor_list).__name__}")
    if tensor.is_sparse():
        parts, counts = _gather_parts("all_gather", describe(tensor), _parts(tensor))
        tensor_list[:] = [
            _assembled([p[slice(*span)] for p, span in zip(parts, spans, strict=True)], tensor)
            for spans in zip(*map(spans_of, counts), strict=True)
        ]
        return Task()
    rows = gather("all_gather", describe(tensor), tensor.reshape([1, tensor.size]))
    if len(tensor_list) == len(rows) and _can_take(tensor_list, tensor):
        for x, row in zip(tensor_list, rows, strict=True):
            x.copy_(row.reshape(tensor.shape))
    else:
        tensor_list[:] = [row.reshape(tensor.shape).clone() for row in rows]
    return Task()


@collective
@no_grad
def broadcast(tensor: Tensor, src: int, group: Group | None = None, sync_op: bool = True) -> Task:
    """Overwrite `tensor` with that of rank `src`."""
    world = checked_group("broadcast", group)
    _need_tensor("broadcast", tensor)
    if not hasattr(src, "__index__") or not 0 <= operator.index(src) < world.world_size:
        raise ValueError(
            f"broadcast: src must be a rank from 0 to {world.world_size - 1}, not {src!r}"
        )
    src = operator.index(src)
    if world.rank != src:
        _need_writable("broadcast", tensor)
    received = copy_from("broadcast", f"{describe(tensor)} from rank {src}", tensor, src)
    overwrite("broadcast", tensor, received)
    return Task()


@collective
def barrier(group: Group | None = None) -> None:
    """Wait until every rank has come here."""
    checked_group("barrier", group)
    agree("barrier")
