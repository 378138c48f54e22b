"""Paddle's collective operations, on dense and sparse tensors."""

from __future__ import annotations

import enum
import functools
import operator
from collections.abc import Callable
from itertools import pairwise

from .. import _C
from .._dtype import DataType
from .._tensor import Tensor
from ..autograd import no_grad
from ._exchange import agree, collective, described, exchange, gather, share, spans_of
from ._launch import Group, checked_group, init_parallel_env

_FEW_ELEMENTS = 1 << 16
_NARROW = (DataType.FLOAT16, DataType.BFLOAT16)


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


def _widened(x: Tensor) -> Tensor:
    return x.astype(DataType.FLOAT32) if x.dtype in _NARROW else x


def _fold(rows: Tensor, op: ReduceOp) -> Tensor:
    """In the order of the ranks, so that the result does not depend on the network."""
    total = functools.reduce(_COMBINE[op], _widened(rows))
    return (total / len(rows) if op == ReduceOp.AVG else total).astype(rows.dtype)


def reduce_dense(operation: str, terms: str, x: Tensor, op: ReduceOp) -> Tensor:
    """Each rank combines a slice of a large tensor, and all of a small one."""
    group = init_parallel_env()
    size, count = group.world_size, x.size
    if count * size <= _FEW_ELEMENTS:
        return _fold(gather(operation, terms, x.reshape([1, count])), op).reshape(x.shape)
    spans = list(pairwise(count * rank // size for rank in range(size + 1)))
    counts = [end - begin for begin, end in spans]
    own = counts[group.rank]
    parts = exchange(operation, terms, x.reshape([count]), spans, [own] * size)
    total = _fold(parts.reshape([size, own]), op)
    del parts
    return gather(operation, f"the result for {terms}", total, counts).reshape(x.shape)


def _gather_entries(
    operation: str, terms: str, x: Tensor, sends: bool = True
) -> tuple[Tensor, Tensor, list[int]]:
    """Return the indices and values of every rank's entries, and how many each has."""
    x = x.coalesce() if x.is_sparse_coo() else x.to_sparse_coo()
    count = x.nnz() if sends else 0
    counts = [n for (n,) in share(operation, terms, [count])]
    indices = gather(
        operation, f"the indices of {terms}", x.indices().T[:count].astype("int64"), counts
    )
    return (
        indices.T,
        gather(operation, f"the values of {terms}", x.values()[:count], counts),
        counts,
    )


def _assembled(indices: Tensor, values: Tensor, like: Tensor) -> Tensor:
    x = _C.sparse_coo_tensor(indices, values, like.shape).coalesce()
    return _C.sparse_cast(
        x.to_sparse_csr() if like.is_sparse_csr() else x, _index_dtype(like), None
    )


def _index_dtype(x: Tensor) -> DataType:
    return (x.cols() if x.is_sparse_csr() else x.indices()).dtype


def reduce_sparse(operation: str, terms: str, x: Tensor, op: ReduceOp) -> Tensor:
    indices, values, counts = _gather_entries(operation, terms, x)
    total = _assembled(indices, _widened(values), x)
    return (total / len(counts) if op == ReduceOp.AVG else total).astype(x.dtype)


def overwrite(operation: str, x: Tensor, value: Tensor) -> None:
    """A sparse tensor that is being trained keeps its positions, so those must be the same."""
    if x.stop_gradient or not x.is_sparse():
        x.copy_(value)
        return
    own, given = (y.to_sparse_coo().indices() for y in (x, value))
    if own.shape != given.shape or (own != given).any():
        raise ValueError(
            f"{operation}: {described(x)} needs a gradient, so it must store the same positions "
            "on every rank"
        )
    x.values().copy_(value.values())


def copy_from(operation: str, terms: str, x: Tensor, src: int) -> Tensor:
    """Return rank `src`'s `x`."""
    group = init_parallel_env()
    sends = group.rank == src
    if x.is_sparse():
        return _assembled(*_gather_entries(operation, terms, x, sends)[:2], x)
    counts = [int(rank == src and not sends) for rank in range(group.world_size)]
    spans = [(0, int(sends and rank != src)) for rank in range(group.world_size)]
    received = exchange(operation, terms, x.reshape([1, x.size]), spans, counts)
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
    if op not in tuple(ReduceOp):
        raise ValueError(f"all_reduce: op must be a ReduceOp, not {op!r}")
    op = ReduceOp(op)
    if op == ReduceOp.AVG and not (tensor.is_floating_point() or tensor.is_complex()):
        raise TypeError(f"all_reduce: op AVG cannot be stored in {described(tensor)}")
    if tensor.is_sparse() and op not in (ReduceOp.SUM, ReduceOp.AVG):
        raise ValueError(f"all_reduce: op must be SUM or AVG for a sparse tensor, not {op.name}")
    reduce = reduce_sparse if tensor.is_sparse() else reduce_dense
    total = reduce("all_reduce", f"{op.name} of {described(tensor)}", tensor, op)
    overwrite("all_reduce", tensor, total)
    return Task()


@collective
@no_grad
def all_gather(
    tensor_list: list[Tensor], tensor: Tensor, group: Group | None = None, sync_op: bool = True
) -> Task:
    """Fill `tensor_list` with every rank's `tensor`, in order. All have one shape."""
    checked_group("all_gather", group)
    _need_tensor("all_gather", tensor)
    if not isinstance(tensor_list, list):
        raise TypeError(f"all_gather: tensor_list must be a list, not {type(tensor_list).__name__}")
    if tensor.is_sparse():
        indices, values, counts = _gather_entries("all_gather", described(tensor), tensor)
        tensor_list[:] = [
            _assembled(indices[:, begin:end], values[begin:end], tensor)
            for begin, end in spans_of(counts)
        ]
    else:
        rows = gather("all_gather", described(tensor), tensor.reshape([1, tensor.size]))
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
    received = copy_from("broadcast", f"{described(tensor)} from rank {src}", tensor, src)
    if world.rank != src:
        overwrite("broadcast", tensor, received)
    return Task()


@collective
def barrier(group: Group | None = None) -> None:
    """Wait until every rank has come here."""
    checked_group("barrier", group)
    agree("barrier")
