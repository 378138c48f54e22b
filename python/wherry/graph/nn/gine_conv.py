"""GIN's layer with features on the edges."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ... import _C
from ..._core.tensor import Tensor
from ...nn import Linear, Sequential
from .._inputs import Features, GraphLike, edge_data
from .._transforms import REDUCTIONS
from ._isomorphism import Isomorphism


def _input_width(nn: Any) -> int:
    first = nn[0] if isinstance(nn, Sequential) and len(nn) else nn
    if isinstance(first, Linear):
        return int(first.weight.shape[0])
    width: int | None = getattr(first, "in_features", getattr(first, "in_channels", None))
    if width is None:
        raise ValueError(
            "GINEConv: with edge_dim, nn must begin with a Linear, or have in_features or "
            f"in_channels, but it begins with a {type(first).__name__}"
        )
    return width


class GINEConv(Isomorphism):
    """GIN with features on the edges (Hu and others, 2020).

    The result is `nn((1 + eps) x_i + sum_j(relu(x_j + e_ji)))`, over the sources j of node i.

    Called as `layer(x, graph, edge_attr=None, size=None)`, with `x` of [nodes, features], or a pair
    for the sources and the targets, and `edge_attr` of [edges, features]. It returns what `nn`
    does, with a row for each target.

    Args:
        nn: Maps [targets, features] to the result. As in PyG, its parameters are drawn anew.
        eps: Its first value.
        train_eps: Whether `eps` is a parameter, and not a buffer.
        edge_dim: The width of `edge_attr`, if a `Linear` is to bring it to that of `x`.
        **kwargs: `aggr` and `flow`.

    Examples:
        >>> graph = wherry.graph.Graph([[0, 1], [1, 0]], edge_attr=[[1.0], [-9.0]])
        >>> layer = wherry.graph.nn.GINEConv(wherry.nn.Identity())
        >>> layer(wherry.to_tensor([[2.0], [4.0]]), graph).tolist()
        [[2.0], [7.0]]
    """

    def __init__(
        self,
        nn: Callable[[Tensor], Tensor],
        eps: float = 0.0,
        train_eps: bool = False,
        edge_dim: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(nn, eps, train_eps, **kwargs)
        self.lin = None
        if edge_dim is not None:
            self.lin = self._linear(self._count("edge_dim", edge_dim, -1), _input_width(nn), True)
        self.reset_parameters()

    def forward(
        self,
        x: Features,
        graph: GraphLike,
        edge_attr: Tensor | None = None,
        size: tuple[int, int] | None = None,
    ) -> Tensor:
        x, targets, graph = self._inputs(x, graph, size)
        if (features := edge_data(self._name, graph, "edge_attr", edge_attr)) is None:
            raise ValueError(f"{self._name}: edge_attr is not given, and the graph has none")
        if self.lin is None:
            self._check_width("edge_attr", features, x.shape[1])
        else:
            self._check_width("x", x, self.lin.weight.shape[1])
            features = self._project(self.lin, features, "edge_attr")
        edges = graph._edges
        messages = _C.relu(x.to_dense().index_select(edges.sources) + features)
        out = _C.scatter_rows(messages, edges.targets, REDUCTIONS[self.aggr], edges.size[1])
        root = self._own_share(targets, x.shape[1])
        return self.nn(out if root is None else out + root.to_dense())
