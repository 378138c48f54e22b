"""The layer of the graph isomorphism network."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..._core.tensor import Tensor
from .._inputs import Features, GraphLike
from ..messages import _aggregate
from ._isomorphism import Isomorphism


class GINConv(Isomorphism):
    """The layer of a graph isomorphism network, GIN (Xu and others, 2019).

    The result is `nn((1 + eps) x_i + sum_j(x_j))`, over the sources j of node i.

    Called as `layer(x, graph, size=None)`, with `x` of [nodes, features], or a pair for the
    sources and the targets. It returns what `nn` does, with a row for each target.

    Args:
        nn: Maps [targets, features] to the result. As in PyG, its parameters are drawn anew.
        eps: Its first value.
        train_eps: Whether `eps` is a parameter, and not a buffer.
        **kwargs: `aggr` and `flow`.

    Examples:
        >>> graph = wherry.graph.Graph([[0, 1], [1, 1]])
        >>> layer = wherry.graph.nn.GINConv(wherry.nn.Identity(), eps=0.5)
        >>> layer(wherry.to_tensor([[2.0], [4.0]]), graph).tolist()
        [[3.0], [12.0]]
    """

    def __init__(
        self,
        nn: Callable[[Tensor], Tensor],
        eps: float = 0.0,
        train_eps: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(nn, eps, train_eps, **kwargs)
        self.reset_parameters()

    def forward(self, x: Features, graph: GraphLike, size: tuple[int, int] | None = None) -> Tensor:
        x, targets, graph = self._inputs(x, graph, size)
        root = self._own_share(targets, x.shape[1])
        return self.nn(_aggregate(self._name, x, graph, self.aggr, root=root))
