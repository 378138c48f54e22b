"""The graph convolution of Kipf and Welling."""

from __future__ import annotations

from typing import Any

from ... import _C
from ..._core.tensor import Tensor
from .._inputs import Features, GraphLike, edge_data
from ..messages import _aggregate
from . import _normalised
from ._base import MessagePassing


class GCNConv(MessagePassing):
    """Graph convolution, GCN (Kipf and Welling, 2017).

    The result is `D^-1/2 (A + I) D^-1/2 x W + b`, where A is the adjacency and D has the
    in-degrees of `A + I`.

    Called as `layer(x, graph, edge_weight=None)`, with `x` of [nodes, in_channels], dense or
    sparse, and `edge_weight` of [edges]. It returns [nodes, out_channels].

    Args:
        in_channels: The width of `x`, or -1 to take it from the first call.
        out_channels: The width of the result.
        improved: Whether new loops weigh 2. As in PyG, this holds only if the edges have weights.
        cached: Changes nothing, since every graph keeps its normalised matrix.
        add_self_loops: Whether each node gets a loop if it has none; by default, `normalize`.
        normalize: Whether to divide by the degrees.
        bias: Whether there is a `b`.
        activation: "relu" applies it in the same pass.
        **kwargs: `aggr` and `flow`.

    Examples:
        >>> path = wherry.graph.Graph([[0, 1], [1, 2]]).to_undirected()  # D is 2, 3, 2
        >>> layer = wherry.graph.nn.GCNConv(1, 1)
        >>> layer.lin.weight.set_value(wherry.ones([1, 1]))
        >>> out = layer(wherry.to_tensor([[1.0], [0.0], [0.0]]), path)
        >>> [round(value, 4) for value in out.flatten().tolist()]  # 1 / 2, 1 / sqrt(6), 0
        [0.5, 0.4082, 0.0]
    """

    _GLOROT = True
    _SHOWN = ("in_channels", "out_channels")

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        improved: bool = False,
        cached: bool = False,
        add_self_loops: bool | None = None,
        normalize: bool = True,
        bias: bool = True,
        *,
        activation: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if add_self_loops and not normalize:
            raise ValueError("GCNConv: add_self_loops=True needs normalize=True")
        self._check_option("activation", activation, (None, "relu"))
        self.in_channels = self._count("in_channels", in_channels, -1)
        self.out_channels = self._count("out_channels", out_channels)
        self.improved, self.cached, self.normalize = improved, cached, normalize
        self.add_self_loops = normalize if add_self_loops is None else add_self_loops
        self.activation = activation
        self.lin = self._linear(in_channels, out_channels)
        self.bias = self._parameter(out_channels) if bias else None
        self.reset_parameters()

    @property
    def _reads_targets(self) -> bool:
        return False

    def forward(self, x: Features, graph: GraphLike, edge_weight: Tensor | None = None) -> Tensor:
        name = self._name
        x, _, graph = self._inputs(x, graph)
        weight: Tensor | None = self._weight(self.lin, x)
        weights = edge_data(name, graph, "edge_weight", edge_weight)
        loop = (2 if self.improved and weights is not None else 1) if self.add_self_loops else 0
        how = _normalised.arguments(name, x, graph, weights, self.aggr, self.normalize, loop)
        if self.aggr in ("max", "min"):  # which do not commute with the weight
            x, weight = _C.matmul(x, self.lin.weight), None
        return _aggregate(name, x, *how, weight, bias=self.bias, activation=self.activation)
