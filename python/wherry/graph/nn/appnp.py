"""Propagation by personalised PageRank."""

from __future__ import annotations

from typing import Any

from ... import _C
from ..._core.tensor import Tensor
from ...nn import functional
from .. import _matrices
from .._inputs import GraphLike, edge_data
from ..graph import Graph
from ..messages import _aggregate
from . import _normalised
from ._base import MessagePassing


class APPNP(MessagePassing):
    """Propagation by personalised PageRank (Gasteiger and others, 2019).

    It takes K steps of `h = (1 - alpha) A h + alpha x`, from `h = x`.

    A is normalised as in `GCNConv`. Called as `layer(x, graph, edge_weight=None)`, with `x` of
    [nodes, features] and `edge_weight` of [edges]. It returns [nodes, features]. A block allows
    only one step.

    Args:
        K: The number of steps.
        alpha: The probability of going back to the start.
        dropout: The probability of dropping an edge before each step, for that step and the rest.
        cached: Changes nothing, since every graph keeps its normalised matrix.
        add_self_loops: Whether normalising gives each node a loop if it has none.
        normalize: Whether to divide by the degrees.
        **kwargs: `aggr` and `flow`.

    Examples:
        >>> graph = wherry.graph.Graph([[0, 1], [1, 0]])
        >>> layer = wherry.graph.nn.APPNP(K=1, alpha=0.25, normalize=False)
        >>> layer(wherry.to_tensor([[4.0], [0.0]]), graph).tolist()
        [[1.0], [3.0]]
    """

    _SHOWN = ("K", "alpha")

    def __init__(
        self,
        K: int,
        alpha: float,
        dropout: float = 0.0,
        cached: bool = False,
        add_self_loops: bool = True,
        normalize: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.K, self.alpha = self._count("K", K, 0), alpha
        self.dropout, self.cached = self._probability(dropout), cached
        self.add_self_loops, self.normalize = add_self_loops, normalize

    def forward(self, x: Tensor, graph: GraphLike, edge_weight: Tensor | None = None) -> Tensor:
        x, start, graph = self._inputs(x, graph)
        if start is None or (graph.is_bipartite and self.K != 1):
            raise ValueError(
                f"APPNP: a block or a bipartite graph, here of size {graph.size}, needs the "
                f"targets' features and K=1, and K is {self.K}"
            )
        weights = edge_data("APPNP", graph, "edge_weight", edge_weight)
        root = start.to_dense() * self.alpha
        loop = int(self.add_self_loops and self.normalize)
        if self.aggr not in ("add", "sum") or (self.training and self.dropout > 0):
            return self._by_edges(x, root, graph, weights, loop)
        reduce = "symmetric" if self.normalize else "sum"
        matrix = _matrices.matrix("APPNP", graph, reduce, weights, loop, _matrices.sum_dtype(x))
        matrix = matrix.with_values(matrix.values() * (1 - self.alpha))
        for _ in range(self.K):
            x = _C.aggregate(matrix, x, None, root, None, None, False)
        return x

    def _by_edges(
        self, x: Tensor, root: Tensor, graph: Graph, weights: Tensor | None, loop: int
    ) -> Tensor:
        if self.normalize:
            graph, weights = _normalised.each_edge("APPNP", x, graph, weights, loop)
        elif weights is None:
            weights = graph._edges.filled(1, graph.num_edges, x.dtype)
        weights = weights * (1 - self.alpha)
        for _ in range(self.K):
            weights = functional.dropout(weights, self.dropout, training=self.training)
            x = _aggregate("APPNP", x, graph, self.aggr, weights, root=root)
        return x
