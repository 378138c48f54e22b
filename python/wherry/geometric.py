"""Message passing on a graph given as lists of edges, and sampling from one."""

from __future__ import annotations

from collections.abc import Sequence

from . import _C
from ._core import constants
from ._core.arguments import option_code
from ._core.tensor import Tensor

__all__ = [
    "reindex_graph",
    "reindex_heter_graph",
    "sample_neighbors",
    "segment_max",
    "segment_mean",
    "segment_min",
    "segment_sum",
    "send_u_recv",
    "send_ue_recv",
    "send_uv",
    "weighted_sample_neighbors",
]

_MESSAGES = {
    "add": constants.MESSAGE_ADD,
    "sub": constants.MESSAGE_SUBTRACT,
    "mul": constants.MESSAGE_MULTIPLY,
    "div": constants.MESSAGE_DIVIDE,
}
_REDUCTIONS = {
    "sum": constants.SCATTER_ADD,
    "mean": constants.SCATTER_MEAN,
    "max": constants.SCATTER_MAX,
    "min": constants.SCATTER_MIN,
}


def send_u_recv(
    x: Tensor,
    src_index: Tensor,
    dst_index: Tensor,
    reduce_op: str = "sum",
    out_size: int | Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """Reduce rows `src_index` of `x` into rows `dst_index`, by "sum", "mean", "max" or "min".

    The result has `out_size` rows if that is positive, else as many as `x`. Unreached rows are 0.
    """
    reduction = option_code("send_u_recv", "reduce_op", reduce_op, _REDUCTIONS)
    return _C.send_u_recv(x, src_index, dst_index, reduction, 0 if out_size is None else out_size)


def send_ue_recv(
    x: Tensor,
    y: Tensor,
    src_index: Tensor,
    dst_index: Tensor,
    message_op: str = "add",
    reduce_op: str = "sum",
    out_size: int | Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """`send_u_recv` of messages combined with each edge's row of `y`, by "add", "mul", etc."""
    message = option_code("send_ue_recv", "message_op", message_op, _MESSAGES)
    reduction = option_code("send_ue_recv", "reduce_op", reduce_op, _REDUCTIONS)
    rows = 0 if out_size is None else out_size
    return _C.send_ue_recv(x, y, src_index, dst_index, message, reduction, rows)


def send_uv(
    x: Tensor,
    y: Tensor,
    src_index: Tensor,
    dst_index: Tensor,
    message_op: str = "add",
    name: str | None = None,
) -> Tensor:
    """Return, for each edge, its source's row of `x` combined with its destination's of `y`."""
    message = option_code("send_uv", "message_op", message_op, _MESSAGES)
    return _C.send_uv(x, y, src_index, dst_index, message)


def segment_sum(data: Tensor, segment_ids: Tensor, name: str | None = None) -> Tensor:
    """Sum the rows of `data` by their ids, which must not fall. A missing id gives zeros."""
    return _C.segment_reduce(data, segment_ids, _REDUCTIONS["sum"])


def segment_mean(data: Tensor, segment_ids: Tensor, name: str | None = None) -> Tensor:
    """Return the mean of the rows with each id."""
    return _C.segment_reduce(data, segment_ids, _REDUCTIONS["mean"])


def segment_max(data: Tensor, segment_ids: Tensor, name: str | None = None) -> Tensor:
    """Return the maximum of the rows with each id."""
    return _C.segment_reduce(data, segment_ids, _REDUCTIONS["max"])


def segment_min(data: Tensor, segment_ids: Tensor, name: str | None = None) -> Tensor:
    """Return the minimum of the rows with each id."""
    return _C.segment_reduce(data, segment_ids, _REDUCTIONS["min"])


def weighted_sample_neighbors(
    row: Tensor,
    colptr: Tensor,
    edge_weight: Tensor | None,
    input_nodes: Tensor,
    sample_size: int = -1,
    eids: Tensor | None = None,
    return_eids: bool = False,
    name: str | None = None,
) -> tuple[Tensor, ...]:
    """`sample_neighbors`, drawing each next edge in proportion to its weight.

    An edge of weight 0 is never drawn, whatever the `sample_size`.
    """
    if return_eids and eids is None:
        raise ValueError("sample_neighbors: eids must be given with return_eids=True")
    eids = eids if return_eids else None
    if eids is not None and -1 not in (eids.size, row.size) and eids.size != row.size:
        raise ValueError(
            f"sample_neighbors: eids of shape {eids.shape} must match row of shape {row.shape}"
        )
    neighbors, count, edges = _C.sample_neighbors(
        row, colptr, input_nodes, edge_weight, sample_size
    )
    if eids is None:
        return neighbors, count
    return neighbors, count, eids.flatten().index_select(edges)


def sample_neighbors(
    row: Tensor,
    colptr: Tensor,
    input_nodes: Tensor,
    sample_size: int = -1,
    eids: Tensor | None = None,
    return_eids: bool = False,
    perm_buffer: Tensor | None = None,
    name: str | None = None,
) -> tuple[Tensor, ...]:
    """Draw up to `sample_size` distinct edges of each input node of a CSC graph; -1 takes all.

    Returns the neighbours, their count for each node and, if asked, the edges' ids.
    """
    return weighted_sample_neighbors(row, colptr, None, input_nodes, sample_size, eids, return_eids)


def reindex_graph(
    x: Tensor,
    neighbors: Tensor,
    count: Tensor,
    value_buffer: Tensor | None = None,
    index_buffer: Tensor | None = None,
    name: str | None = None,
) -> tuple[Tensor, ...]:
    """Number `x` first, then the neighbours as they appear; return sources, destinations, nodes.

    A node that `x` holds twice is an error.
    """
    return tuple(_C.reindex_graph(x, neighbors, count))


def reindex_heter_graph(
    x: Tensor,
    neighbors: Sequence[Tensor],
    count: Sequence[Tensor],
    value_buffer: Tensor | None = None,
    index_buffer: Tensor | None = None,
    name: str | None = None,
) -> tuple[Tensor, ...]:
    """`reindex_graph` with one numbering for several kinds of edge."""
    return reindex_graph(x, _C.concat(neighbors, 0), _C.concat(count, 0))
