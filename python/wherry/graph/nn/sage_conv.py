"""GraphSAGE's layer."""

from __future__ import annotations

from typing import Any

import wherry

from ..._core.tensor import Tensor
from ...nn import functional
from .._inputs import Features, GraphLike
from ..messages import _aggregate
from ._base import Channels, MessagePassing, is_lazy


class SAGEConv(MessagePassing):
    """GraphSAGE: a node's own features beside its neighbours' mean (Hamilton and others, 2017).

    The result is `mean_j(x_j) W_l + b + x_i W_r`, over the sources j of node i.

    Called as `layer(x, graph, size=None)`, with `x` of [nodes, in_channels], dense or sparse, or a
    pair for the sources and the targets. It returns [targets, out_channels].

    Args:
        in_channels: The width of `x`, or a pair; -1 takes it from the first call.
        out_channels: The width of the result.
        aggr: "mean", "sum", "max" or "min"; or a list of them, whose results are concatenated.
        normalize: Whether the result's rows are scaled to length 1.
        root_weight: Whether there is a `W_r`.
        project: Whether the sources first pass through a square `Linear` and ReLU.
        bias: Whether there is a `b`.
        activation: "relu" applies it last, and in the same pass unless `normalize`.
        **kwargs: `flow`.

    Examples:
        >>> graph = wherry.graph.Graph([[0, 1, 2], [1, 0, 0]])
        >>> layer = wherry.graph.nn.SAGEConv(1, 1, bias=False)
        >>> layer.lin_l.weight.set_value(wherry.to_tensor([[1.0]]))
        >>> layer.lin_r.weight.set_value(wherry.to_tensor([[10.0]]))
        >>> layer(wherry.to_tensor([[1.0], [2.0], [6.0]]), graph).tolist()
        [[14.0], [21.0], [60.0]]
    """

    _SHOWN = ("in_channels", "out_channels", "aggr")

    def __init__(
        self,
        in_channels: Channels,
        out_channels: int,
        aggr: str | list[str] = "mean",
        normalize: bool = False,
        root_weight: bool = True,
        project: bool = False,
        bias: bool = True,
        *,
        activation: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(aggr, **kwargs)
        self._check_option("activation", activation, (None, "relu"))
        sources, targets = self._pair(in_channels)
        self.in_channels, self.out_channels = in_channels, self._count("out_channels", out_channels)
        self.normalize, self.root_weight, self.project = normalize, root_weight, project
        self.activation = activation
        if project:
            self._count("with project=True, in_channels", sources)
            self.lin = self._linear(sources, sources, True)
        parts = 1 if isinstance(aggr, str) else len(aggr)
        self.lin_l = self._linear(parts * sources, out_channels, bias)
        if root_weight:
            self.lin_r = self._linear(targets, out_channels)
        self.reset_parameters()

    def _check_aggregation(self, aggr: Any) -> None:
        for each in aggr if isinstance(aggr, list | tuple) and aggr else [aggr]:
            super()._check_aggregation(each)

    @property
    def _reads_targets(self) -> bool:
        return self.root_weight

    def forward(self, x: Features, graph: GraphLike, size: tuple[int, int] | None = None) -> Tensor:
        name = self._name
        x, root, graph = self._inputs(x, graph, size)
        if self.project:
            x = functional.relu(self._project(self.lin, x))
        root = root if self.root_weight else None
        root_weight = None if root is None else self._weight(self.lin_r, root)
        if isinstance(self.aggr, str):
            dense = self._weight(self.lin_l, x), root, root_weight, self.lin_l.bias
            activation = None if self.normalize else self.activation
            out = _aggregate(name, x, graph, self.aggr, None, 0, *dense, activation)
            if not self.normalize:
                return out
        else:
            if not is_lazy(self.lin_l):
                self._check_width("x", x, self.lin_l.weight.shape[0] // len(self.aggr))
            parts = [_aggregate(name, x, graph, each) for each in self.aggr]
            out = self._project(self.lin_l, wherry.concat(parts, 1))
            out = out if root is None else out + self.lin_r(root)
        out = functional.normalize(out) if self.normalize else out
        return functional.relu(out) if self.activation else out
