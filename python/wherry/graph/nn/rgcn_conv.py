"""The graph convolution with a matrix for each type of edge."""

from __future__ import annotations

from typing import Any

import wherry

from ... import _C
from ..._core import modes
from ..._core.errors import WrongType
from ..._core.tensor import Tensor
from ..._core.transfer import device_guard
from .._checks import check_range, index_tensor
from .._inputs import GraphLike, edge_data
from .._transforms import REDUCTIONS
from ..graph import Graph
from ..messages import _aggregate
from ..segments import segment_matmul
from . import _relations
from ._base import Channels, MessagePassing, glorot


class RGCNConv(MessagePassing):
    """Graph convolution with a weight for each relation, R-GCN (Schlichtkrull and others, 2018).

    The result is `sum_r(mean_j(x_j) W_r) + x_i root + b`.

    The mean is over the sources j of node i in relation r. Only the pairs of a relation and a
    target that have an edge cost anything.

    Called as `layer(x, graph, edge_type=None)`, where `edge_type` is [edges], from 0 to below
    `num_relations`. `x` is [nodes, in_channels], or a pair for the sources and the targets. Nodes
    without features are integers below `in_channels`, which stand for one-hot rows, and None is all
    of those in turn. It returns [targets, out_channels].

    Args:
        in_channels: The width of `x`, or a pair.
        out_channels: The width of the result.
        num_relations: The number of types of edge.
        num_bases: If given, each `W_r` is a learnt mixture of this many matrices.
        num_blocks: If given, each `W_r` is block-diagonal, with this many blocks.
        aggr: "mean", "sum", "max" or "min".
        root_weight: Whether there is a `root`.
        is_sorted: Changes nothing, since a graph sorts its edges once.
        bias: Whether there is a `b`.
        **kwargs: `flow`.

    Examples:
        >>> graph = wherry.graph.Graph([[0, 1], [2, 2]], edge_type=[0, 1])
        >>> layer = wherry.graph.nn.RGCNConv(1, 1, num_relations=2, root_weight=False)
        >>> layer.weight.set_value(wherry.to_tensor([[[1.0]], [[10.0]]]))
        >>> layer(wherry.to_tensor([[1.0], [2.0], [4.0]]), graph).tolist()
        [[0.0], [0.0], [21.0]]
    """

    _SHOWN = ("in_channels", "out_channels", "num_relations")

    def __init__(
        self,
        in_channels: Channels,
        out_channels: int,
        num_relations: int,
        num_bases: int | None = None,
        num_blocks: int | None = None,
        aggr: str = "mean",
        root_weight: bool = True,
        is_sorted: bool = False,
        bias: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(aggr, **kwargs)
        sources, targets = self._pair(in_channels, 1)
        self.in_channels, self.in_channels_l = in_channels, sources
        self.out_channels = self._count("out_channels", out_channels)
        self.num_relations = self._count("num_relations", num_relations)
        self.num_bases, self.num_blocks, self.is_sorted = num_bases, num_blocks, is_sorted
        shape = [num_relations, sources, out_channels]
        if num_bases is not None and num_blocks is not None:
            raise ValueError("RGCNConv: only one of num_bases and num_blocks may be given")
        if num_bases is not None:
            shape[0] = self._count("num_bases", num_bases)
        if num_blocks is not None:
            if sources % self._count("num_blocks", num_blocks) or out_channels % num_blocks:
                raise ValueError(
                    f"RGCNConv: num_blocks is {num_blocks}, which must divide in_channels "
                    f"({sources}) and out_channels ({out_channels})"
                )
            shape[1:] = num_blocks, sources // num_blocks, out_channels // num_blocks
        self.weight = self._parameter(*shape)
        self.comp = None if num_bases is None else self._parameter(num_relations, num_bases)
        self.root = self._parameter(targets, out_channels) if root_weight else None
        self.bias = self._parameter(out_channels) if bias else None
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Give the parameters new first values, drawn as PyG draws them."""
        super().reset_parameters()
        for matrices in (self.weight, self.comp, self.root):
            glorot(matrices)

    def _all_ids(self) -> Tensor:
        with device_guard(self.weight):
            return wherry.arange(self.in_channels_l)

    def _checked(self, x: Tensor, width: int) -> Tensor:
        """Return features of that width, or ids below it."""
        if x.is_floating_point():
            self._check_width("x", x, width)
            if x.dtype != self.weight.dtype:
                raise WrongType(
                    f"{self._name}: x is {x.dtype}, but the parameters are {self.weight.dtype}"
                )
            return x
        ids = index_tensor(self._name, "x", x)
        if ids.ndim != 1:
            raise ValueError(f"{self._name}: an x of integers must be a vector, not {x.shape}")
        check_range(self._name, "x[{}]", ids, width, "in_channels")
        return ids

    def _of_features(self, x: Tensor, groups: _relations.Groups) -> Tensor:
        rows, ptr = _aggregate(self._name, x, groups.inward, self.aggr), groups.ptr
        weight: Tensor = self.weight
        if self.comp is not None:
            weight = (self.comp @ weight.flatten(1)).reshape([-1, *weight.shape[1:]])
        if self.num_blocks is None:
            return segment_matmul(rows, ptr, weight)
        # Each block of each relation is a segment, and the first blocks of all come first.
        count, (_, blocks, features, width) = rows.shape[0], weight.shape
        rows = rows.reshape([count, blocks, features]).transpose([1, 0, 2]).flatten(0, 1)
        ptr = wherry.concat([ptr[:1], ptr.diff().tile([blocks]).cumsum()])
        out = segment_matmul(rows, ptr, weight.transpose([1, 0, 2, 3]).flatten(0, 1))
        return out.reshape([blocks, count, width]).transpose([1, 0, 2]).flatten(1)

    def _of_ids(self, ids: Tensor | None, types: Tensor, groups: _relations.Groups) -> Tensor:
        """Each edge reads its source's row of its relation's matrix, or of each basis."""
        if self.num_blocks is not None:
            raise ValueError(f"{self._name}: num_blocks needs an x of real features")
        edges, table, height = groups.inward._edges, self.weight.flatten(0, 1), self.in_channels_l
        if ids is not None and not modes.in_dynamic_mode():  # a program checks by reading
            ids = self._all_ids().index_select(ids)
        rows = edges.sources if ids is None else ids.index_select(edges.sources)

        def readings() -> Graph:
            bases = edges.numbers(self.weight.shape[0]).astype("int64")
            sources = rows.astype("int64").unsqueeze(1) + bases * height
            readers = edges.numbers(edges.count).unsqueeze(1).expand_as(sources)
            size = table.shape[0], edges.count
            return _relations.bipartite(sources.flatten(), readers.flatten(), size)

        if self.comp is None:
            messages = table.index_select(types.astype("int64") * height + rows.astype("int64"))
        else:
            key = "readings", self.num_bases, height
            graph = edges.derived(key, readings) if ids is None else readings()
            shares = self.comp.index_select(types).flatten()
            messages = _aggregate(self._name, table, graph, "sum", shares)
        return _C.scatter_rows(messages, edges.targets, REDUCTIONS[self.aggr], edges.size[1])

    @property
    def _reads_targets(self) -> bool:
        return self.root is not None

    def forward(
        self,
        x: Tensor | tuple[Tensor | None, Tensor] | None,
        graph: GraphLike,
        edge_type: Tensor | None = None,
    ) -> Tensor:
        name = self._name
        given: Any = x
        if x is None:
            given = self._all_ids()
        elif isinstance(x, tuple | list) and len(x) == 2 and x[0] is None:
            given = self._all_ids(), x[1]
        sources, targets, graph = self._ends(given, graph)
        if (types := edge_data(name, graph, "edge_type", edge_type)) is None:
            raise ValueError(f"{name}: edge_type is not given, and the graph has none")
        groups = _relations.groups(name, self._along_flow(graph)._edges, types, self.num_relations)
        sources = self._checked(sources, self.in_channels_l)
        if sources.is_floating_point():
            rows = self._of_features(sources, groups)
        else:
            rows = self._of_ids(sources if given is x else None, types, groups)
        root = root_weight = None
        if self.root is not None and targets is not None:
            root, root_weight = self._checked(targets, self.root.shape[0]), self.root
            if not root.is_floating_point():
                root, root_weight = self.root.index_select(root), None
        return _aggregate(
            name, rows, groups.outward, "sum", None, 0, None, root, root_weight, self.bias
        )
