"""Drawing a batch's nodes and edges, and gathering their data."""

from __future__ import annotations

from collections import UserDict
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any, cast

import wherry

from .. import _C
from .._core import modes
from .._core.arguments import check_option
from .._core.errors import WrongType
from .._core.tensor import Tensor
from . import _data, _transforms
from ._checks import whole_number
from ._edges import Edges
from .graph import Graph

_KINDS = ("directional", "bidirectional", "induced")


def need_graph(operation: str, graph: Any, one_set: bool = True) -> None:
    if not isinstance(graph, Graph):
        raise WrongType(f"{operation}: the graph must be a Graph, not a {type(graph).__name__}")
    if one_set and graph.is_bipartite:
        raise ValueError(
            f"{operation}: the graph is bipartite, of size {graph.size}; number its sources and "
            "targets as one set of nodes"
        )


class Later:
    """A value of `LazyData` that is made when it is first read."""

    def __init__(self, make: Callable[[], Any]) -> None:
        self.make = make


class LazyData(UserDict[str, Any]):
    def __getitem__(self, name: str) -> Any:
        if isinstance(value := self.data[name], Later):
            value = self.data[name] = value.make()
        return value


class SampledEdges(Edges):
    """Edges that are sorted by target, whose lists of ends are made only if they are read."""

    sampled = True

    def __init__(self, adjacency: Tensor, whole: bool) -> None:
        """The `whole` batch also has the rows of the nodes that no edge enters."""
        targets, sources = adjacency.shape
        self.size = sources, sources if whole else targets
        self.kind = "plain" if whole else "block"
        self._adjacency, self._kept = adjacency, {}

    def __reduce__(self) -> Any:
        return Edges, (self.sources, self.targets, self.size, self.kind)

    @cached_property
    def _ends(self) -> Tensor:
        with modes.eager():
            return self._adjacency.indices()

    @cached_property
    def sources(self) -> Tensor:  # type: ignore[override]
        with modes.eager():
            return self._ends[1]

    @cached_property
    def targets(self) -> Tensor:  # type: ignore[override]
        with modes.eager():
            return self._ends[0]

    @property
    def count(self) -> int:
        return self._adjacency.nnz()

    def pattern(self, values: Tensor | None = None) -> Tensor:
        if self.kind != "block":
            return super().pattern(values)
        return self._adjacency.with_values(self._adjacency.values() if values is None else values)


class Sampler:
    """The checked settings of a loader's draws."""

    def __init__(
        self,
        operation: str,
        graph: Graph,
        num_neighbors: Sequence[int],
        replace: bool = False,
        weight_attr: str | None = None,
        disjoint: bool = False,
        subgraph_type: str = "directional",
        stream: int = 0,
    ) -> None:
        need_graph(operation, graph)
        if isinstance(num_neighbors, str | dict) or not hasattr(num_neighbors, "__iter__"):
            raise WrongType(
                f"{operation}: num_neighbors must list a fan-out for each hop, not "
                f"{num_neighbors!r}"
            )
        self.fanouts = [
            whole_number(operation, f"num_neighbors[{hop}]", fanout, -1)
            for hop, fanout in enumerate(num_neighbors)
        ]
        self.operation, self.graph, self.replace, self.stream = operation, graph, replace, stream
        check_option(operation, "subgraph_type", subgraph_type, _KINDS)
        if disjoint and subgraph_type == "induced":
            raise ValueError(f"{operation}: with subgraph_type 'induced', disjoint must be False")
        self.disjoint, self.kind = disjoint, subgraph_type
        self.adjacency = graph._edges.structure()
        self.weights = None if weight_attr is None else self._weights(weight_attr)

    def _weights(self, name: str) -> Tensor:
        """Return a copy of the weights, on which their sums are kept."""
        edges = self.graph._edges
        given: Any = self.graph._data.get(name)
        if not _data.has_rows(given, edges.count) or given.ndim != 1:
            found = "nothing" if given is None else f"shape {list(getattr(given, 'shape', ()))}"
            raise ValueError(
                f"{self.operation}: weight_attr must name data of shape [{edges.count}], but the "
                f"graph has {found} under {name!r}"
            )
        weights = _data.rows(given, edges.numbers(edges.count)).detach()
        weights = weights.astype("float64" if weights.dtype == wherry.float64 else "float32")
        if (bad := _C.nonzero(~((weights >= 0) & weights.isfinite()))).size:
            at = int(bad[0, 0])
            raise ValueError(
                f"{self.operation}: {name}[{at}] is {float(weights[at])}, but a weight must be "
                "finite and not negative"
            )
        return weights

    def draw(
        self, seeds: Tensor, excluded: Tensor | None = None
    ) -> tuple[Tensor, Later, list[Tensor]]:
        """Return the nodes, the edges' numbers, and the adjacency after each hop."""
        adjacency, options = self.adjacency, (self.replace, self.disjoint, self.weights, excluded)
        nodes, codes, *hops = _C.sample_hops(
            self.operation, adjacency, seeds, self.fanouts, *options, self.stream
        )
        return nodes, Later(lambda: _C.sampled_edges(adjacency, codes)), hops

    def edge_data(self, numbers: Later) -> LazyData:
        data = LazyData(e_id=numbers)
        own = self.graph._data
        names = _data.edge_names(own, self.graph._edges)
        data.update({name: _data.rows(own[name], data["e_id"]) for name in names})
        return data

    def sample(
        self, seeds: Tensor, excluded: Tensor | None = None
    ) -> tuple[Edges, _data.Data, list[Edges] | None]:
        """Return a batch's edges and data, and any blocks' edges with the innermost first."""
        nodes, numbers, hops = self.draw(seeds, excluded)
        graph = self.graph
        own = {name: v for name, v in graph._data.items() if not _data.is_per_edge(name)}
        own = _data.of_nodes(own, graph.num_nodes, lambda value: _data.rows(value, nodes))
        data = LazyData({"n_id": nodes, **own})
        known = [0, seeds.shape[0], *(hop.shape[1] for hop in hops)]
        data["num_sampled_nodes"] = [b - a for a, b in pairwise(known)]
        data["num_sampled_edges"] = [b - a for a, b in pairwise([0, *(h.nnz() for h in hops)])]
        blocks: list[Edges] = [SampledEdges(hop, whole=False) for hop in hops]
        if hops:
            edges: Edges = SampledEdges(hops[-1], whole=True)
        else:
            edges = Edges(graph._edges.numbers(0), graph._edges.numbers(0), (known[1], known[1]))
        if self.disjoint:
            data["batch"] = _seed_of_each(edges.numbers(known[-1]).astype("int64"), blocks)
        if self.kind != "directional":
            del data["num_sampled_edges"]
            edges, ids = self._widened(edges, nodes, numbers, excluded)
            numbers = Later(lambda: ids)
        data.update(self.edge_data(numbers).data)
        return edges, cast(_data.Data, data), blocks if self.kind == "directional" else None

    def _widened(
        self, edges: Edges, nodes: Tensor, numbers: Later, excluded: Tensor | None
    ) -> tuple[Edges, Tensor]:
        """Return the edges of a bidirectional or induced batch, and their numbers."""
        if self.kind == "bidirectional":
            edges, data = _transforms.undirected(edges, {"e_id": numbers.make()}, "sum")
            return edges, data["e_id"]
        _, numbers, (hop,) = Sampler(self.operation, self.graph, [-1]).draw(nodes, excluded)
        entering = SampledEdges(hop, whole=False)
        inside = _C.nonzero(entering.sources < edges.size[0]).flatten()
        ends = Edges(entering.sources, entering.targets, edges.size)
        return ends.picked(inside), numbers.make().index_select(inside)


def _seed_of_each(numbers: Tensor, blocks: list[Edges]) -> Tensor:
    """In a disjoint sample a source has its target's seed."""
    for block in blocks:
        numbers = numbers.scatter(block.sources, numbers.index_select(block.targets))
    return numbers
