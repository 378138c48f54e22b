"""The graph attention layer."""

from __future__ import annotations

from typing import Any

import wherry

from ..._core.tensor import Tensor
from ..._core.transfer import device_guard
from ...nn import Linear
from .._inputs import Features, GraphLike, edge_data
from ._attention import GraphAttention
from ._base import Channels, glorot


class GATConv(GraphAttention):
    """Graph attention, GAT (Velickovic and others, 2018).

    Each head gives `sum_j(a_ij h_j) + b`, where `h = x W`.

    `a_ij` is the softmax, over the sources j of node i, of
    `leaky_relu(att_src . h_j + att_dst . h_i + att_edge . (e_ji W_e))`.

    Called as `layer(x, graph, edge_attr=None, size=None, return_attention_weights=None)`, with `x`
    of [nodes, in_channels], dense or sparse, or a pair for the sources and the targets, and
    `edge_attr` of [edges, edge_dim]. It returns [targets, heads * out_channels]; with the weights,
    `(out, (edge_index, a))`, where the edges include the loops and `a` is [edges, heads].

    Args:
        in_channels: The width of `x`, or a pair; -1 takes it from the first call.
        out_channels: The width of a head.
        heads: Their number.
        concat: If False, the result is the heads' mean, [targets, out_channels].
        negative_slope: That of `leaky_relu`.
        dropout: The probability of dropping an `a_ij` in training.
        add_self_loops: Whether the graph's loops are replaced by one for each node.
        edge_dim: The width of `edge_attr`, which is not read without it.
        fill_value: The loops' features: a number, a row, or "mean", "sum", "max" or "min" of the
            edges that enter the node.
        bias: Whether there is a `b`.
        residual: Whether a projection of the target's features is added.
        **kwargs: `flow`.

    Examples:
        >>> layer = wherry.graph.nn.GATConv(4, 8, heads=2)
        >>> x, graph = wherry.ones([2, 4]), wherry.graph.Graph([[0], [1]])
        >>> out, (edges, a) = layer(x, graph, return_attention_weights=True)
        >>> out.shape, edges.tolist()
        ([2, 16], [[0, 0, 1], [1, 0, 1]])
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
        residual: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(in_channels, out_channels, heads, concat, dropout, edge_dim, **kwargs)
        sources, targets = self._pair(in_channels)
        paired = isinstance(in_channels, tuple | list)
        self.lin = None if paired else self._linear(sources, self._width)
        self.lin_src = self._linear(sources, self._width) if paired else None
        self.lin_dst = self._linear(targets, self._width) if paired else None
        self.att_src = self._parameter(1, heads, out_channels)
        self.att_dst = self._parameter(1, heads, out_channels)
        self.att_edge = None if edge_dim is None else self._parameter(1, heads, out_channels)
        self._set_options(negative_slope, add_self_loops, fill_value, bias, residual)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Give the parameters new first values, drawn as PyG draws them."""
        super().reset_parameters()
        for vectors in (self.att_src, self.att_dst, self.att_edge):
            glorot(vectors)

    def _scores(self, linear: Linear, x: Tensor, h: Tensor | None, *vectors: Tensor) -> Tensor:
        """Return [nodes, heads for each of `vectors`, 1], by one thin product with `h` or `x`."""
        weight = self._weight(linear, x)
        with device_guard(weight):
            own_head = wherry.eye(self.heads, dtype=weight.dtype).unsqueeze(1)
        blocks = wherry.concat([each.unsqueeze(3) * own_head for each in vectors], 3).flatten(0, 2)
        if h is None:
            return (x @ (weight @ blocks)).unsqueeze(2)
        return (h @ blocks).unsqueeze(2)

    def forward(
        self,
        x: Features,
        graph: GraphLike,
        edge_attr: Tensor | None = None,
        size: tuple[int, int] | None = None,
        return_attention_weights: bool | None = None,
    ) -> Any:
        sources, targets, graph = self._ends(x, graph, size)
        sender: Any = self.lin or self.lin_src
        receiver: Any = self.lin or self.lin_dst
        own, heads = self._weight(sender, sources), self.heads
        # Scores from h add a term to its gradient, so they come from x unless that is much wider.
        wide = own.shape[0] > self._width * (3 if sources.stop_gradient else 1)
        h = sender(sources) if wide else None
        if targets is not None and sender is receiver and isinstance(x, Tensor):
            both = self._scores(sender, sources, h, self.att_src, self.att_dst)
            key, query = both[:, :heads], both[:, heads:]
            query = query[: graph.size[1]] if graph.is_bipartite else query
        else:
            key = self._scores(sender, sources, h, self.att_src)
            if targets is None:
                query = key.new_zeros([graph.size[1], heads, 1])
            else:
                query = self._scores(receiver, targets, None, self.att_dst)
        features = weight = None
        if self.att_edge is None:  # PyG ignores the edges' features then
            edge_data(self._name, graph, "edge_attr", edge_attr)
        else:
            features, weight = self._edge_features(graph, edge_attr)
            weight = None if weight is None else (weight * self.att_edge).sum(2, keepdim=True)
        rest = targets, features, return_attention_weights
        value, value_weight = (
            (sources, self._by_head(own)) if h is None else (self._by_head(h), None)
        )
        weights: dict[str, Any] = {"attr_weight": weight, "value_weight": value_weight}
        return self._finish((query, key, value), graph, "additive", *rest, **weights)
