"""What the attention layers share: heads, the edges' features, and what follows the sum."""

from __future__ import annotations

from typing import Any

from ..._core.tensor import Tensor
from ...nn import Linear
from .. import _matrices
from .._inputs import edge_data
from .._transforms import REDUCTIONS
from ..graph import Graph
from ..messages import attention
from ._base import Channels, MessagePassing


class Attention(MessagePassing):
    _AGGREGATIONS = ("sum", "add")
    _SHOWN = ("in_channels", "out_channels", "heads")

    def __init__(
        self,
        in_channels: Channels,
        out_channels: int,
        heads: int,
        concat: bool,
        dropout: float,
        edge_dim: int | None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.in_channels, self.out_channels = in_channels, self._count("out_channels", out_channels)
        self.heads, self.concat = self._count("heads", heads), concat
        self.dropout, self.edge_dim = self._probability(dropout), edge_dim
        self.lin_edge = None
        if edge_dim is not None:
            self.lin_edge = self._linear(self._count("edge_dim", edge_dim, -1), self._width)

    @property
    def _width(self) -> int:
        return self.heads * self.out_channels

    @property
    def _result_width(self) -> int:
        return self._width if self.concat else self.out_channels

    def _by_head(self, x: Tensor) -> Tensor:
        return x.reshape([x.shape[0], self.heads, self.out_channels])

    def _heads_of(self, linear: Linear, x: Tensor) -> Tensor:
        return self._by_head(self._project(linear, x))

    def _merged(self, out: Tensor) -> Tensor:
        return out.flatten(1) if self.concat or self.heads == 1 else out.mean(1)

    def _need_targets(self, targets: Tensor | None) -> Tensor:
        if targets is None:
            raise ValueError(
                f"{self._name}: the targets have no features; x must be a pair of Tensors"
            )
        return targets

    def _edge_features(
        self, graph: Graph, given: Tensor | None
    ) -> tuple[Tensor, Tensor] | tuple[None, None]:
        """Return the edges' features and their weight, [features, heads, out_channels]."""
        if self.lin_edge is None:
            if given is not None:
                raise ValueError(f"{self._name}: edge_attr is given, but edge_dim is None")
            return None, None
        if (features := edge_data(self._name, graph, "edge_attr", given)) is None:
            return None, None
        features = features.unsqueeze(1) if features.ndim == 1 else features
        return features, self._by_head(self._weight(self.lin_edge, features, "edge_attr"))

    def _attend(
        self, operands: tuple[Tensor, Tensor, Tensor], graph: Graph, score: str, **options: Any
    ) -> tuple[Tensor, Tensor | None]:
        """Return the result by head, and the edges' weights if they are asked for."""
        options.setdefault("dropout", self.dropout if self.training else 0.0)
        found = attention(*operands, self._along_flow(graph), score, **options)
        return found if options["return_weights"] else (found, None)


class GraphAttention(Attention):
    """GAT and GATv2."""

    _GLOROT = True

    def _set_options(
        self,
        negative_slope: float,
        add_self_loops: bool,
        fill_value: float | Tensor | str,
        bias: bool,
        residual: bool,
    ) -> None:
        if isinstance(fill_value, str):
            self._check_option("fill_value", fill_value, tuple(REDUCTIONS))
        self.negative_slope, self.add_self_loops = negative_slope, add_self_loops
        self.fill_value, self.residual = fill_value, residual
        targets = self._pair(self.in_channels)[1]
        self.res = self._linear(targets, self._result_width) if residual else None
        self.bias = self._parameter(self._result_width) if bias else None

    def _with_loops(
        self, graph: Graph, features: Tensor | None, in_order: bool
    ) -> tuple[Graph, Tensor | None]:
        """The graph's own loops go, with their features, and each node gets a new one."""
        edges, fill = graph._edges, self.fill_value
        if not self.add_self_loops:
            return graph, features
        if features is None and not in_order:
            looped = edges.derived("one loop, sorted", lambda: edges.with_one_loop().by_target())
            return graph._with(looped, {}), None

        def extended() -> Tensor:
            others = Graph._of(edges, {"edge_attr": features}).remove_self_loops()
            rows: Tensor = others.add_self_loops(fill).edge_attr
            return rows

        if features is not None and isinstance(fill, Tensor):
            features = extended()
        elif features is not None:
            features = edges.derived(("new loops' features", fill), extended, features)
        return graph._with(_matrices.with_one_loop(edges), {}), features

    def _finish(
        self,
        operands: tuple[Tensor, Tensor, Tensor],
        graph: Graph,
        score: str,
        targets: Tensor | None,
        features: Tensor | None,
        return_weights: bool | None,
        **options: Any,
    ) -> Any:
        graph, features = self._with_loops(graph, features, bool(return_weights))
        bias: Tensor | None = self.bias
        fused = None
        if bias is not None and (self.concat or self.heads == 1):
            fused, bias = bias.reshape([self.heads, self.out_channels]), None
        options |= {"edge_attr": features, "bias": fused, "negative_slope": self.negative_slope}
        out, weights = self._attend(
            operands, graph, score, return_weights=bool(return_weights), **options
        )
        out = self._merged(out)
        if self.res is not None and targets is not None:
            out = out + self._project(self.res, targets)
        out = out if bias is None else out + bias
        return out if weights is None else (out, (graph.edge_index, weights))
