"""Paddle's older names for the functions of `geometric`."""

from __future__ import annotations

from . import geometric
from ._core.tensor import Tensor
from .geometric import segment_max, segment_mean, segment_min, segment_sum

__all__ = [
    "graph_reindex",
    "graph_sample_neighbors",
    "graph_send_recv",
    "segment_max",
    "segment_mean",
    "segment_min",
    "segment_sum",
]


def graph_send_recv(
    x: Tensor,
    src_index: Tensor,
    dst_index: Tensor,
    pool_type: str = "sum",
    out_size: int | Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """`geometric.send_u_recv`."""
    return geometric.send_u_recv(x, src_index, dst_index, pool_type, out_size)


def graph_sample_neighbors(
    row: Tensor,
    colptr: Tensor,
    input_nodes: Tensor,
    eids: Tensor | None = None,
    perm_buffer: Tensor | None = None,
    sample_size: int = -1,
    return_eids: bool = False,
    flag_perm_buffer: bool = False,
    name: str | None = None,
) -> tuple[Tensor, ...]:
    """`geometric.sample_neighbors`."""
    if flag_perm_buffer and perm_buffer is None:
        raise ValueError("graph_sample_neighbors: flag_perm_buffer=True needs perm_buffer")
    return geometric.sample_neighbors(row, colptr, input_nodes, sample_size, eids, return_eids)


def graph_reindex(
    x: Tensor,
    neighbors: Tensor,
    count: Tensor,
    value_buffer: Tensor | None = None,
    index_buffer: Tensor | None = None,
    flag_buffer_hashtable: bool = False,
    name: str | None = None,
) -> tuple[Tensor, ...]:
    """`geometric.reindex_graph`."""
    if flag_buffer_hashtable and (value_buffer is None or index_buffer is None):
        raise ValueError("graph_reindex: flag_buffer_hashtable=True needs both buffers")
    return geometric.reindex_graph(x, neighbors, count)
