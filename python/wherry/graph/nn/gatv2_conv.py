"""The graph attention layer whose scores depend on both ends together."""

from __future__ import annotations

from typing import Any

from ..._core.tensor import Tensor
from .._inputs import Features, GraphLike
from ._attention import GraphAttention
from ._base import Channels, glorot


class GATv2Conv(GraphAttention):
    """Graph attention with the nonlinearity inside its score, GATv2 (Brody and others, 2022).

    Each head gives `sum_j(a_ij l_j) + b`, where `l = lin_l(x)`.

    `a_ij` is the softmax, over the sources j of node i, of
    `att . leaky_relu(l_j + lin_r(x_i) + lin_edge(e_ji))`.

    Called as `layer(x, graph, edge_attr=None, return_attention_weights=None)`, with the shapes of
    `GATConv`.

    Args:
        in_channels: The width of `x`, or a pair; -1 takes it from the first call.
        out_channels: The width of a head.
        heads: Their number.
        concat: If False, the result is the heads' mean, [targets, out_channels].
        negative_slope: That of `leaky_relu`.
        dropout: The probability of dropping an `a_ij` in training.
        add_self_loops: Whether the graph's loops are replaced by one for each node.
        edge_dim: The width of `edge_attr`.
        fill_value: The loops' features, as in `GATConv`.
        bias: Whether there is a `b`, and a bias in `lin_l` and `lin_r`.
        share_weights: Whether `lin_r` is `lin_l`.
        residual: Whether a projection of the target's features is added.
        **kwargs: `flow`.

    Examples:
        >>> layer = wherry.graph.nn.GATv2Conv(4, 8, heads=2, concat=False)
        >>> x, graph = wherry.ones([2, 4]), wherry.graph.Graph([[0], [1]])
        >>> out, (edges, a) = layer(x, graph, return_attention_weights=True)
        >>> out.shape, edges.tolist()
        ([2, 8], [[0, 0, 1], [1, 0, 1]])
        >>> [round(weight, 4) for weight in a[:, 0].tolist()]  # equal sources share equally
        [0.5, 1.0, 0.5]
    """

    def __init__(
        self,
        in_channels: Channels,
        out_channels: int,
        heads: int = 1,
        concat: bool = True,
        negative_slope: float = 0.2,
        dropout: float = 0.0,
        add_self_loops: bool = True,
        edge_dim: int | None = None,
        fill_value: float | Tensor | str = "mean",
        bias: bool = True,
        share_weights: bool = False,
        residual: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(in_channels, out_channels, heads, concat, dropout, edge_dim, **kwargs)
        sources, targets = self._pair(in_channels)
        self.share_weights = share_weights
        self.lin_l = self._linear(sources, self._width, bias)
        self.lin_r = self.lin_l if share_weights else self._linear(targets, self._width, bias)
        self.att = self._parameter(1, heads, out_channels)
        self._set_options(negative_slope, add_self_loops, fill_value, bias, residual)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Give the parameters new first values, drawn as PyG draws them."""
        super().reset_parameters()
        glorot(self.att)

    def forward(
        self,
        x: Features,
        graph: GraphLike,
        edge_attr: Tensor | None = None,
        return_attention_weights: bool | None = None,
    ) -> Any:
        sources, targets, graph = self._ends(x, graph)
        targets = self._need_targets(targets)
        key = self._heads_of(self.lin_l, sources)
        if self.lin_r is self.lin_l and isinstance(x, Tensor):
            query = key[: graph.size[1]] if graph.is_bipartite else key
        else:
            query = self._heads_of(self.lin_r, targets)
        features, weight = self._edge_features(graph, edge_attr)
        rest = targets, features, return_attention_weights
        return self._finish(
            (query, key, key), graph, "gatv2", *rest, weight=self.att[0], attr_weight=weight
        )
