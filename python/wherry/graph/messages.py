"""What layers are made of: aggregation, attention and their parts."""

from __future__ import annotations

from typing import Any

import wherry

from .. import _C
from .._core import constants
from .._core.arguments import check_option, option_code, wrap_axis
from .._core.errors import WrongType
from .._core.tensor import Tensor
from . import _matrices
from ._checks import index_tensor
from ._data import with_rows
from ._inputs import GraphLike, as_graph, check_rows, edge_data, ends
from ._transforms import REDUCTIONS
from .graph import Graph

_SCORES = {
    "dot": constants.SCORE_DOT,
    "additive": constants.SCORE_ADDITIVE,
    "gatv2": constants.SCORE_GATV2,
}
_AGGREGATIONS = (*REDUCTIONS, "symmetric")


def _extremes(x: Tensor, graph: Graph, reduce: str, weights: Tensor | None, loop: float) -> Tensor:
    if weights is None and loop not in (0, 1):
        weights = graph._edges.filled(1, graph.num_edges, x.dtype)
    if loop:
        graph = graph._with(graph._edges, {} if weights is None else {"edge_weight": weights})
        graph = graph.add_remaining_self_loops(loop)
        weights = graph.edge_weight
    e, weights = graph._edges, None if weights is None else weights.astype(x.dtype)
    x = with_rows(x.to_dense(), e.size[0])
    return _C.send_rows(x, weights, e.sources, e.targets, REDUCTIONS[reduce], e.size[1])


def _aggregate(
    operation: str,
    x: Tensor,
    graph: Graph,
    reduce: str,
    weights: Tensor | None = None,
    self_loops: float = 0,
    weight: Tensor | None = None,
    root: Tensor | None = None,
    root_weight: Tensor | None = None,
    bias: Tensor | None = None,
    activation: str | None = None,
) -> Tensor:
    """`aggregate` for layers, which have checked the rows. `weights` of None are ones."""
    check_option(operation, "the aggregation", reduce, _AGGREGATIONS)
    if activation not in (None, "relu"):
        raise ValueError(f"{operation}: activation must be 'relu' or None, not {activation!r}")
    if reduce in ("max", "min"):
        out = _extremes(x, graph, reduce, weights, self_loops)
        out = out if weight is None else out @ weight
        if root is not None:
            out = out + (root if root_weight is None else root @ root_weight)
        out = out if bias is None else out + bias
        return _C.relu(out) if activation else out
    dtype = _matrices.sum_dtype(x)
    reduce = "sum" if reduce == "add" else reduce
    adjacency = _matrices.matrix(operation, graph, reduce, weights, self_loops, dtype)
    return _C.aggregate(adjacency, x, weight, root, root_weight, bias, bool(activation))


def aggregate(
    x: Tensor,
    graph: GraphLike,
    reduce: str = "sum",
    edge_weight: Tensor | None = None,
    *,
    self_loops: float = 0,
    weight: Tensor | None = None,
    root: Tensor | None = None,
    root_weight: Tensor | None = None,
    bias: Tensor | None = None,
    activation: str | None = None,
) -> Tensor:
    """Reduce the rows that each node receives, and apply the dense part of a layer.

    The result is `activation(reduced @ weight + root @ root_weight + bias)`, without the parts
    that are None. But for a maximum or a minimum, that is one pass over the rows.

    Args:
        x: [sources, features], dense or sparse.
        graph: Parallel edges count separately, and a node that no edge enters receives 0.
        reduce: "sum", "mean", "max", "min", or "symmetric": the sum with each edge divided by the
            square roots of its ends' weighted in-degrees, as in a GCN. In a bipartite graph the
            source's is its out-degree.
        edge_weight: [edges], factors of the rows; by default the graph's.
        self_loops: If not 0, each node has exactly one loop, and a new one has this weight.
        weight: [features, width].
        root: [targets, any features], which is often `x` itself.
        root_weight: [features of root, width].
        bias: [width].
        activation: "relu" or None.

    Returns:
        [targets, width].

    Examples:
        >>> from wherry.graph import Graph, aggregate
        >>> x = wherry.to_tensor([[1.0], [2.0], [6.0]])
        >>> aggregate(x, Graph([[0, 1, 2], [1, 0, 0]]), "mean").tolist()
        [[4.0], [1.0], [0.0]]
    """
    x, _, graph = ends("aggregate", x, graph)
    if root is not None:
        check_rows("aggregate", "root", root, graph.size[1], "targets")
    elif root_weight is not None:
        raise ValueError(
            f"aggregate: root_weight of shape {root_weight.shape} is given without a root"
        )
    weights = edge_data("aggregate", graph, "edge_weight", edge_weight)
    dense = weight, root, root_weight, bias
    return _aggregate("aggregate", x, graph, reduce, weights, self_loops, *dense, activation)


def attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    graph: GraphLike,
    score: str = "dot",
    *,
    weight: Tensor | None = None,
    edge_attr: Tensor | None = None,
    attr_weight: Tensor | None = None,
    value_weight: Tensor | None = None,
    bias: Tensor | None = None,
    negative_slope: float = 0.2,
    dropout: float = 0.0,
    return_weights: bool = False,
) -> Any:
    """Sum the values that each node receives, weighted by the softmax of its edges' scores.

    No tensor of edges by width is kept: the backward pass finds the scores again.

    Args:
        query: [targets, heads, width].
        key: [sources, heads, width].
        value: [sources, heads, any width]. It may be `key` itself.
        graph: Parallel edges count separately, and a node that no edge enters receives 0.
        score: Of an edge, from its target's query q and its source's key k. "dot" is
            `q . k / sqrt(width)`; "additive" is GAT's `leaky_relu(q + k)`, where the width is 1;
            "gatv2" is `weight . leaky_relu(q + k)`.
        weight: [heads, width], for "gatv2".
        edge_attr: [edges, features]; by default the graph's, if there is an `attr_weight`.
        attr_weight: [features, heads, width]. An edge's features times this are added to its key
            and, with "dot", to its value.
        value_weight: [features, heads, any width]. `value` is then [sources, features], dense or
            sparse, and is multiplied by this first. A large product is not kept for the backward
            pass, but made again.
        bias: [heads, width of value], added to the result.
        negative_slope: That of `leaky_relu`.
        dropout: The probability of dropping an edge in a head, after the softmax.
        return_weights: Whether to return the weights after dropout too, as [edges, heads]. That
            takes the unfused steps.

    Returns:
        [targets, heads, width of value].

    Examples:
        >>> from wherry.graph import Graph, attention
        >>> zeros, value = wherry.zeros([3, 1, 1]), wherry.arange(3.0).reshape([3, 1, 1])
        >>> attention(zeros, zeros, value, Graph([[0, 1, 2], [2, 2, 0]])).flatten().tolist()
        [2.0, 0.0, 0.5]
    """
    kind = option_code("attention", "score", score, _SCORES)
    if not isinstance(graph, Graph):
        _, _, graph = ends("attention", key if query is key else (key, query), graph)
    if attr_weight is not None:
        edge_attr = edge_data("attention", graph, "edge_attr", edge_attr)
    options = weight, edge_attr, attr_weight, bias, negative_slope, dropout, return_weights
    structure = graph._edges.structure()
    results = _C.graph_attention(structure, query, key, value, kind, *options, value_weight)
    return tuple(results) if return_weights else results[0]


def edge_softmax(scores: Tensor, graph: GraphLike) -> Tensor:
    """Turn the scores of the edges that enter each node into weights that sum to 1.

    Args:
        scores: [edges, ...], in the graph's order of edges. Each column is taken by itself.
        graph: Parallel edges count separately.

    Returns:
        A tensor like `scores`.

    Examples:
        >>> from wherry.graph import Graph, edge_softmax
        >>> edge_softmax(wherry.zeros([4]), Graph([[0, 0, 1, 1], [1, 1, 0, 2]])).tolist()
        [0.5, 0.5, 1.0, 1.0]
    """
    return _C.edge_softmax(as_graph("edge_softmax", graph)._edges.structure(), scores)


def scatter(
    src: Tensor, index: Tensor, dim: int = 0, dim_size: int | None = None, reduce: str = "sum"
) -> Tensor:
    """Reduce the slices of `src` that have the same index.

    Args:
        src: A slice along `dim` for each element of `index`.
        index: A vector, in any order.
        dim: The axis of the slices.
        dim_size: The result's size on that axis; by default the largest index plus one.
        reduce: "sum", "mean", "max" or "min". A slice that no index names is 0, and tied
            elements share the gradient.

    Returns:
        The shape of `src`, with `dim_size` on axis `dim`.

    Examples:
        >>> from wherry.graph import scatter
        >>> scatter(wherry.to_tensor([1.0, 2.0, 4.0]), wherry.to_tensor([2, 0, 2]), 0, 4).tolist()
        [2.0, 0.0, 5.0, 0.0]
    """
    mode = option_code("scatter", "reduce", reduce, REDUCTIONS)
    if not isinstance(src, Tensor):
        raise WrongType(f"scatter: src must be a Tensor, not a {type(src).__name__}")
    dim = wrap_axis("scatter", dim, src.ndim)
    index = index_tensor("scatter", "index", index, src)
    size: Any = dim_size
    if dim_size is None:
        size = wherry.concat([index.flatten(), index.new_full([1], -1)]).max() + 1
    elif not isinstance(dim_size, int | Tensor) and hasattr(dim_size, "__index__"):
        size = int(dim_size)
    elif not isinstance(dim_size, int | Tensor) or (type(dim_size) is int and dim_size < 0):
        raise ValueError(f"scatter: dim_size must be a whole number from 0, not {dim_size!r}")
    if dim == 0:
        return _C.scatter_rows(src, index, mode, size)
    return _C.scatter_rows(src.moveaxis(dim, 0), index, mode, size).moveaxis(0, dim)
