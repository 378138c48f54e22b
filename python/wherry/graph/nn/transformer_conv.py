"""Dot-product attention on a graph."""

from __future__ import annotations

from typing import Any

import wherry

from ..._core.tensor import Tensor
from ...nn import functional
from .._inputs import Features, GraphLike
from ._attention import Attention
from ._base import Channels


class TransformerConv(Attention):
    """Dot-product attention over each node's neighbours (Shi and others, 2021).

    Each head gives `sum_j(a_ij (v_j + e_ji))`, and `lin_skip(x_i)` is added to their result.

    `a_ij` is the softmax, over the sources j of node i, of `q_i . (k_j + e_ji) / sqrt(width)`. The
    queries, keys and values are linear in `x`, and e in `edge_attr`.

    Called as `layer(x, graph, edge_attr=None, return_attention_weights=None)`, with the shapes of
    `GATConv`. No loops are added, and the weights that it returns are those before dropout.

    Args:
        in_channels: The width of `x`, or a pair; -1 takes it from the first call.
        out_channels: The width of a head.
        heads: Their number.
        concat: If False, the heads' mean is taken, [targets, out_channels].
        beta: Whether a learnt gate mixes the sum and the skip, in place of adding them.
        dropout: The probability of dropping an `a_ij` in training.
        edge_dim: The width of `edge_attr`, which must then be given.
        bias: Whether the queries, keys, values and skip have one.
        root_weight: Whether the skip is used.
        **kwargs: `flow`.

    Examples:
        >>> graph = wherry.graph.Graph([[0, 1, 2], [2, 2, 0]], edge_attr=wherry.ones([3, 5]))
        >>> layer = wherry.graph.nn.TransformerConv(4, 8, heads=2, edge_dim=5)
        >>> out, (_, a) = layer(wherry.ones([3, 4]), graph, return_attention_weights=True)
        >>> out.shape
        [3, 16]
        >>> [round(weight, 4) for weight in a[:, 0].tolist()]  # equal sources share equally
        [0.5, 0.5, 1.0]
    """

    def __init__(
        self,
        in_channels: Channels,
        out_channels: int,
        heads: int = 1,
        concat: bool = True,
        beta: bool = False,
        dropout: float = 0.0,
        edge_dim: int | None = None,
        bias: bool = True,
        root_weight: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(in_channels, out_channels, heads, concat, dropout, edge_dim, **kwargs)
        sources, targets = self._pair(in_channels)
        self.beta, self.root_weight = beta and root_weight, root_weight
        self.lin_key = self._linear(sources, self._width, bias)
        self.lin_query = self._linear(targets, self._width, bias)
        self.lin_value = self._linear(sources, self._width, bias)
        self.lin_skip = self._linear(targets, self._result_width, bias)  # in PyG even if unused
        self.lin_beta = self._linear(3 * self._result_width, 1) if self.beta else None
        self.reset_parameters()

    def _with_skip(self, out: Tensor, skip: Tensor) -> Tensor:
        if self.lin_beta is None:
            return out + skip
        # The gate reads [out, skip, out - skip], which need not be put together.
        of_out, of_skip, of_difference = wherry.split(self.lin_beta.weight, 3)
        gate = functional.sigmoid(out @ (of_out + of_difference) + skip @ (of_skip - of_difference))
        return out + gate * (skip - out)

    def forward(
        self,
        x: Features,
        graph: GraphLike,
        edge_attr: Tensor | None = None,
        return_attention_weights: bool | None = None,
    ) -> Any:
        sources, targets, graph = self._ends(x, graph)
        targets = self._need_targets(targets)
        features, weight = self._edge_features(graph, edge_attr)
        if features is None and self.lin_edge is not None:
            raise ValueError(f"{self._name}: edge_attr is not given, and the graph has none")
        operands = (
            self._heads_of(self.lin_query, targets),
            self._heads_of(self.lin_key, sources),
            self._heads_of(self.lin_value, sources),
        )
        options = {"edge_attr": features, "attr_weight": weight}
        out = self._merged(self._attend(operands, graph, "dot", return_weights=False, **options)[0])
        if self.root_weight:
            out = self._with_skip(out, self._project(self.lin_skip, targets))
        if not return_attention_weights:
            return out
        _, weights = self._attend(
            operands, graph, "dot", return_weights=True, dropout=0.0, **options
        )
        return out, (graph.edge_index, weights)
