"""Message passing on a graph given as lists of edges, and sampling from one.

Edge e goes from node `src_index[e]` to node `dst_index[e]`. Features are dense, and indices are
int32 or int64.
"""

from __future__ import annotations

from collections.abc import Sequence

from . import _C
from ._core import constants
from ._core.arguments import option_code
from ._core.errors import composite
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
    """Send each edge's source features to its destination, and reduce what each node receives.

    `out[i]` reduces `x[src_index[e]]` over the edges e with `dst_index[e] == i`. No tensor of edges
    by features is made. Messages that tie for a maximum or a minimum each get its whole gradient.

    Args:
        x: The nodes' features, [nodes, ...].
        src_index, dst_index: Each edge's source and destination, [edges].
        reduce_op: "sum", "mean", "max" or "min". The mean of integers is rounded towards zero.
        out_size: The number of rows of the result, if it is positive; otherwise as many as `x` has.

    Returns:
        A tensor of [rows, ...]. Rows that no edge reaches are 0.

    Examples:
        >>> x = wherry.to_tensor([[1.0], [2.0], [4.0]])
        >>> src, dst = wherry.to_tensor([0, 1, 2]), wherry.to_tensor([2, 2, 0])
        >>> wherry.geometric.send_u_recv(x, src, dst).tolist()
        [[4.0], [0.0], [3.0]]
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
    """Combine each edge's source features with its own, and reduce them at its destination.

    This is `send_u_recv` with `x[src_index[e]] + y[e]`, or another `message_op`, as the message.

    Args:
        x: The nodes' features, [nodes, ...].
        y: The edges' features, [edges, ...], in the dtype of `x`. The axes after the first
            broadcast with those of `x`, so [edges] is a weight for each edge.
        src_index, dst_index: Each edge's source and destination, [edges].
        message_op: "add", "sub", "mul" or "div", with `x` on the left.
        reduce_op: "sum", "mean", "max" or "min".
        out_size: The number of rows of the result, if it is positive; otherwise as many as `x` has.

    Returns:
        A tensor of [rows, broadcast features...], with at least two axes. Rows that no edge reaches
        are 0.

    Examples:
        >>> x, weights = wherry.to_tensor([[1.0], [2.0], [4.0]]), wherry.to_tensor([10.0, 1.0, 0.5])
        >>> src, dst = wherry.to_tensor([0, 1, 2]), wherry.to_tensor([2, 2, 0])
        >>> wherry.geometric.send_ue_recv(x, weights, src, dst, "mul").tolist()
        [[2.0], [0.0], [12.0]]
    """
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
    """Return, for each edge, its source's row of `x` combined with its destination's of `y`.

    `out[e] = x[src_index[e]] + y[dst_index[e]]`, or likewise with another `message_op`.

    Args:
        x: The sources' features, [nodes, ...].
        y: The destinations' features, [nodes, ...], in the dtype of `x`. The axes after the first
            broadcast with those of `x`.
        src_index, dst_index: Each edge's source and destination, [edges].
        message_op: "add", "sub", "mul" or "div", with `x` on the left.

    Returns:
        A tensor of [edges, broadcast features...], with at least two axes.

    Examples:
        >>> x = wherry.to_tensor([[1.0], [2.0], [4.0]])
        >>> src, dst = wherry.to_tensor([0, 1, 2]), wherry.to_tensor([2, 2, 0])
        >>> wherry.geometric.send_uv(x, x, src, dst, "sub").tolist()
        [[-3.0], [-2.0], [3.0]]
    """
    message = option_code("send_uv", "message_op", message_op, _MESSAGES)
    return _C.send_uv(x, y, src_index, dst_index, message)


def segment_sum(data: Tensor, segment_ids: Tensor, name: str | None = None) -> Tensor:
    """Return the sum of the rows of `data` that have each id.

    Args:
        data: [rows, ...].
        segment_ids: Each row's id, [rows]. They must be sorted, and not negative.

    Returns:
        A tensor of [last id + 1, ...]. An id that no row has gives zeros.

    Examples:
        >>> data = wherry.to_tensor([1.0, 2.0, 5.0])
        >>> wherry.geometric.segment_sum(data, wherry.to_tensor([0, 0, 2])).tolist()
        [3.0, 0.0, 5.0]
    """
    return _C.segment_reduce(data, segment_ids, _REDUCTIONS["sum"])


def segment_mean(data: Tensor, segment_ids: Tensor, name: str | None = None) -> Tensor:
    """Return the mean of the rows of `data` that have each id.

    Args:
        data: [rows, ...]. The mean of integers is rounded towards zero.
        segment_ids: Each row's id, [rows]. They must be sorted, and not negative.

    Returns:
        A tensor of [last id + 1, ...]. An id that no row has gives zeros.

    Examples:
        >>> data = wherry.to_tensor([1.0, 2.0, 5.0])
        >>> wherry.geometric.segment_mean(data, wherry.to_tensor([0, 0, 2])).tolist()
        [1.5, 0.0, 5.0]
    """
    return _C.segment_reduce(data, segment_ids, _REDUCTIONS["mean"])


def segment_max(data: Tensor, segment_ids: Tensor, name: str | None = None) -> Tensor:
    """Return the elementwise maximum of the rows of `data` that have each id.

    Args:
        data: [rows, ...]. Elements that tie each get the whole gradient.
        segment_ids: Each row's id, [rows]. They must be sorted, and not negative.

    Returns:
        A tensor of [last id + 1, ...]. An id that no row has gives zeros.

    Examples:
        >>> data = wherry.to_tensor([1.0, 2.0, -5.0])
        >>> wherry.geometric.segment_max(data, wherry.to_tensor([0, 0, 2])).tolist()
        [2.0, 0.0, -5.0]
    """
    return _C.segment_reduce(data, segment_ids, _REDUCTIONS["max"])


def segment_min(data: Tensor, segment_ids: Tensor, name: str | None = None) -> Tensor:
    """Return the elementwise minimum of the rows of `data` that have each id.

    Args:
        data: [rows, ...]. Elements that tie each get the whole gradient.
        segment_ids: Each row's id, [rows]. They must be sorted, and not negative.

    Returns:
        A tensor of [last id + 1, ...]. An id that no row has gives zeros.

    Examples:
        >>> data = wherry.to_tensor([1.0, 2.0, 5.0])
        >>> wherry.geometric.segment_min(data, wherry.to_tensor([0, 0, 2])).tolist()
        [1.0, 0.0, 5.0]
    """
    return _C.segment_reduce(data, segment_ids, _REDUCTIONS["min"])


@composite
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
    """Draw distinct edges of each input node, each next one in proportion to its weight.

    Args:
        row, colptr: The graph in CSC form, as in `sample_neighbors`.
        edge_weight: [edges], in the order of `row`; None draws uniformly. An edge of weight 0 is
            never drawn, whatever the `sample_size`.
        input_nodes: The nodes to draw for, [inputs].
        sample_size: The most edges to draw for a node; -1 takes all.
        eids: An id for each edge, [edges]. It is read only with `return_eids`.
        return_eids: Whether to return the drawn edges' `eids` too.

    Returns:
        The neighbours, their count for each input node and, if asked, the edges' ids, as
        `sample_neighbors` does.

    Examples:
        >>> from wherry.geometric import weighted_sample_neighbors
        >>> row, colptr = wherry.to_tensor([1, 2, 0]), wherry.to_tensor([0, 2, 3, 3])
        >>> weights, nodes = wherry.to_tensor([0.0, 1.0, 1.0]), wherry.to_tensor([0, 1])
        >>> neighbors, count = weighted_sample_neighbors(row, colptr, weights, nodes, 1)
        >>> neighbors.tolist(), count.tolist()
        ([2, 0], [1, 1])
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
    """Draw up to `sample_size` distinct edges of each input node, uniformly at random.

    The graph is in CSC form, so the neighbours of node n are `row[colptr[n]:colptr[n + 1]]`.

    Args:
        row: Each edge's source, [edges], grouped by destination.
        colptr: Where each node's group starts, and then where the last ends; [nodes + 1].
        input_nodes: The nodes to draw for, [inputs].
        sample_size: The most edges to draw for a node; -1 takes all.
        eids: An id for each edge, [edges]. It is read only with `return_eids`.
        return_eids: Whether to return the drawn edges' `eids` too.
        perm_buffer: Has no effect.

    Returns:
        The neighbours of one input node after another, [drawn]; their int32 count for each,
        [inputs]; and, if asked, the edges' ids, [drawn].

    Examples:
        >>> row, colptr = wherry.to_tensor([1, 2, 0]), wherry.to_tensor([0, 2, 3, 3])
        >>> nodes = wherry.to_tensor([1, 0])
        >>> neighbors, count = wherry.geometric.sample_neighbors(row, colptr, nodes)
        >>> neighbors.tolist(), count.tolist()
        ([0, 1, 2], [1, 2])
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
    """Number the nodes of a sampled graph from 0, so that its edges index a small tensor.

    The nodes `x` come first, and then the other neighbours in the order in which they appear.

    Args:
        x: The nodes that were drawn for, [inputs]. A node that it holds twice is an error.
        neighbors, count: What `sample_neighbors` returned for them, [edges] and [inputs].
        value_buffer, index_buffer: Have no effect.

    Returns:
        The edges' sources and their destinations in the new numbers, each [edges], and the old
        number of each new one, [nodes].

    Examples:
        >>> x, count = wherry.to_tensor([10, 20]), wherry.to_tensor([2, 1], "int32")
        >>> neighbors = wherry.to_tensor([70, 20, 70])
        >>> src, dst, nodes = wherry.geometric.reindex_graph(x, neighbors, count)
        >>> src.tolist(), dst.tolist(), nodes.tolist()
        ([2, 1, 2], [0, 0, 1], [10, 20, 70])
    """
    return tuple(_C.reindex_graph(x, neighbors, count))


@composite
def reindex_heter_graph(
    x: Tensor,
    neighbors: Sequence[Tensor],
    count: Sequence[Tensor],
    value_buffer: Tensor | None = None,
    index_buffer: Tensor | None = None,
    name: str | None = None,
) -> tuple[Tensor, ...]:
    """`reindex_graph` with one numbering for several kinds of edge.

    Args:
        x: The nodes that were drawn for, [inputs], each once.
        neighbors: For each kind of edge, the neighbours that were drawn.
        count: For each kind, their count for each node of `x`, [inputs].
        value_buffer, index_buffer: Have no effect.

    Returns:
        The sources and the destinations of one kind of edge after another, in the new numbers, and
        the old number of each new one.

    Examples:
        >>> x = wherry.to_tensor([10, 20])
        >>> neighbors = [wherry.to_tensor([70]), wherry.to_tensor([80, 70])]
        >>> count = [wherry.to_tensor([1, 0], "int32"), wherry.to_tensor([1, 1], "int32")]
        >>> src, dst, nodes = wherry.geometric.reindex_heter_graph(x, neighbors, count)
        >>> src.tolist(), dst.tolist(), nodes.tolist()
        ([2, 3, 2], [0, 0, 1], [10, 20, 70, 80])
    """
    return reindex_graph(x, _C.concat(neighbors, 0), _C.concat(count, 0))
