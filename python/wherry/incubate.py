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
    """Send features along the edges and reduce them, as `geometric.send_u_recv` does.

    Args:
        x: The nodes' features, [nodes, ...].
        src_index, dst_index: Each edge's source and destination, [edges].
        pool_type: "sum", "mean", "max" or "min".
        out_size: The number of rows of the result, if it is positive; otherwise as many as `x` has.

    Returns:
        A tensor of [rows, ...]. Rows that no edge reaches are 0.

    Examples:
        >>> x = wherry.to_tensor([[1.0], [2.0], [4.0]])
        >>> src, dst = wherry.to_tensor([0, 1, 2]), wherry.to_tensor([2, 2, 0])
        >>> wherry.incubate.graph_send_recv(x, src, dst, "mean").tolist()
        [[4.0], [0.0], [1.5]]
    """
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
    """`geometric.sample_neighbors`, with its arguments in another order.

    Args:
        row, colptr, input_nodes, eids, sample_size, return_eids: As in that function.
        perm_buffer: Has no effect.
        flag_perm_buffer: If True, `perm_buffer` must be given. It has no other effect.

    Returns:
        The neighbours, their count for each input node and, if asked, the edges' ids.

    Examples:
        >>> row, colptr = wherry.to_tensor([1, 2, 0]), wherry.to_tensor([0, 2, 3, 3])
        >>> nodes = wherry.to_tensor([1, 0])
        >>> neighbors, count = wherry.incubate.graph_sample_neighbors(row, colptr, nodes)
        >>> neighbors.tolist(), count.tolist()
        ([0, 1, 2], [1, 2])
    """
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
    """Number the nodes of a sampled graph from 0, as `geometric.reindex_graph` does.

    Args:
        x, neighbors, count: As in that function.
        value_buffer, index_buffer: Have no effect.
        flag_buffer_hashtable: If True, both buffers must be given. It has no other effect.

    Returns:
        The edges' sources and destinations in the new numbers, and each new number's old one.

    Examples:
        >>> x, count = wherry.to_tensor([10, 20]), wherry.to_tensor([2, 1], "int32")
        >>> neighbors = wherry.to_tensor([70, 20, 70])
        >>> [part.tolist() for part in wherry.incubate.graph_reindex(x, neighbors, count)]
        [[2, 1, 2], [0, 0, 1], [10, 20, 70]]
    """
    if flag_buffer_hashtable and (value_buffer is None or index_buffer is None):
        raise ValueError("graph_reindex: flag_buffer_hashtable=True needs both buffers")
    return geometric.reindex_graph(x, neighbors, count)
