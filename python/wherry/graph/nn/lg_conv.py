"""LightGCN's layer."""

from __future__ import annotations

from typing import Any

from ..._core.tensor import Tensor
from .._inputs import Features, GraphLike, edge_data
from ..messages import _aggregate
from . import _normalised
from ._base import MessagePassing


class LGConv(MessagePassing):
    """LightGCN's layer, which has no parameters (He and others, 2020).

    The result is `D^-1/2 A D^-1/2 x`, where D has the in-degrees. No loops are added.

    Called as `layer(x, graph, edge_weight=None)`, with `x` of [nodes, features] and `edge_weight`
    of [edges]. It returns [nodes, features].

    Args:
        normalize: Whether to divide by the degrees.
        **kwargs: `aggr` and `flow`.

    Examples:
        >>> graph = wherry.graph.Graph([[0, 1], [1, 0]])
        >>> wherry.graph.nn.LGConv()(wherry.to_tensor([[1.0], [2.0]]), graph).tolist()
        [[2.0], [1.0]]
    """

    def __init__(self, normalize: bool = True, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.normalize = normalize

    @property
    def _reads_targets(self) -> bool:
        return False

    def forward(self, x: Features, graph: GraphLike, edge_weight: Tensor | None = None) -> Tensor:
        name = self._name
        x, _, graph = self._inputs(x, graph)
        weights = edge_data(name, graph, "edge_weight", edge_weight)
        how = _normalised.arguments(name, x, graph, weights, self.aggr, self.normalize, 0)
        return _aggregate(name, x, *how)
