"""The edges' weights in the layers that normalise by degrees."""

from __future__ import annotations

from ..._core.tensor import Tensor
from .. import _matrices
from ..graph import Graph


def each_edge(
    operation: str, x: Tensor, graph: Graph, weights: Tensor | None, loop: float
) -> tuple[Graph, Tensor]:
    """Return the graph with its loops, and each of its edges' symmetric weight."""
    edges, dtype = graph._edges, _matrices.sum_dtype(x)
    if weights is None and edges.kind != "block":  # so that the matrix keeps the edges apart
        weights = edges.derived(("ones", dtype), lambda: edges.filled(1, edges.count, dtype))
    values = _matrices.matrix(operation, graph, "symmetric", weights, loop, dtype).values()
    return graph._with(_matrices.with_one_loop(edges) if loop else edges, {}), values


def arguments(
    operation: str,
    x: Tensor,
    graph: Graph,
    weights: Tensor | None,
    aggr: str,
    normalize: bool,
    loop: float,
) -> tuple[Graph, str, Tensor | None, float]:
    """Return the graph, reduction, weights and self loops that `_aggregate` is to get."""
    if not normalize:
        return graph, aggr, weights, 0
    if aggr in ("add", "sum"):
        return graph, "symmetric", weights, loop
    graph, weights = each_edge(operation, x, graph, weights, loop)
    return graph, aggr, weights, 0
