"""The Graph class."""

from __future__ import annotations

from os import PathLike
from pathlib import Path
from typing import Any

import wherry

from .. import _C
from .._core.errors import WrongType
from .._core.places import PlaceLike, as_place
from .._core.tensor import Tensor
from .._core.types import TensorLike
from . import _data, _edges, _folder, _matrices, _transforms
from ._checks import chosen, differ
from ._data import Data
from ._edges import Edges, NodeCount

_WIDTHS = {"num_features": "x", "num_node_features": "x", "num_edge_features": "edge_attr"}


class Graph:
    """Directed edges between numbered nodes, and the tensors that go with them.

    The edges never change: they keep their order, and parallel edges stay separate. The graph
    keeps the sparse matrices that layers derive from it, so make it once and use it often.

    Args:
        edge_index: [2, edges], with the sources in row 0 and the targets in row 1. It is copied.
        num_nodes: By default the rows of `x`, or else the largest node plus one. A pair gives the
            sources and the targets of a bipartite graph, which are numbered apart.
        **data: Tensors that become attributes, and that follow the graph through its methods.
            `e_id` and names that begin with `edge_`, but not `edge_label`, have a row for each
            edge. Names that end in `_index` hold nodes' numbers. Other data follow the nodes if
            they have a row for each, or else, but for `y`, the edges. Layers read `edge_weight`,
            `edge_attr` and `edge_type` where they are not given their own.

    Examples:
        >>> graph = wherry.graph.Graph([[0, 1, 1], [1, 2, 2]], edge_weight=[0.5, 1.0, 2.0])
        >>> graph
        Graph(num_nodes=3, num_edges=3, edge_weight=[3])
        >>> graph.in_degree().tolist()
        [0, 1, 2]
    """

    __slots__ = ("__weakref__", "_data", "_edges", "_index", "_origin")
    _edges: Edges
    _data: Data
    _index: Tensor | None  # what `edge_index` last gave
    _origin: tuple[Graph, Tensor | None] | None  # a block's whole graph, and its nodes there

    def __init__(
        self, edge_index: TensorLike, num_nodes: NodeCount | None = None, **data: Any
    ) -> None:
        if isinstance(edge_index, str | PathLike):
            raise WrongType("Graph: edge_index is a path; Graph.from_folder reads a folder")
        if isinstance(edge_index, Tensor) and edge_index.is_sparse():
            raise WrongType(
                "Graph: edge_index is sparse; Graph.from_sparse takes an adjacency, and to_dense() "
                "gives a list of edges"
            )
        if num_nodes is None and isinstance(x := data.get("x"), list | tuple):
            num_nodes = len(x)
        elif num_nodes is None and getattr(data.get("x"), "ndim", 0) > 0:
            num_nodes = data["x"].shape[0]
        self._start(Edges.checked("Graph", edge_index, num_nodes), {})
        for name, value in data.items():
            setattr(self, name, value)

    def _start(
        self, edges: Edges, data: Data, origin: tuple[Graph, Tensor | None] | None = None
    ) -> None:
        self._edges, self._data, self._origin, self._index = edges, data, origin, None

    @classmethod
    def _of(
        cls, edges: Edges, data: Data, origin: tuple[Graph, Tensor | None] | None = None
    ) -> Graph:
        """Return a graph of parts that are known to fit."""
        graph = object.__new__(cls)
        graph._start(edges, data, origin)
        return graph

    def _with(self, edges: Edges, data: Data) -> Graph:
        return self._of(edges, data, self._origin)

    @classmethod
    def from_sparse(cls, adjacency: Tensor, **data: Any) -> Graph:
        """Return the graph with an edge from j to i for each stored entry (i, j).

        So `adjacency @ x` sums what each node receives, as with PyG's `adj_t`.

        Args:
            adjacency: Sparse, [targets, sources]. Its values become `edge_weight`. A matrix that is
                not square gives a bipartite graph.
            **data: As for `Graph`.

        Examples:
            >>> adjacency = wherry.sparse.sparse_coo_tensor([[1], [0]], [0.5], [2, 2])
            >>> graph = wherry.graph.Graph.from_sparse(adjacency)
            >>> graph.edge_index.tolist(), graph.edge_weight.tolist()
            ([[0], [1]], [0.5])
        """
        if not isinstance(adjacency, Tensor) or not adjacency.is_sparse() or adjacency.ndim != 2:
            found = adjacency.shape if isinstance(adjacency, Tensor) else type(adjacency).__name__
            raise WrongType(f"Graph.from_sparse: adjacency must be a sparse matrix, not {found}")
        entries = adjacency.to_sparse_coo(2)
        if (edges := _edges.recall(adjacency, None)) is None:
            rows, columns = adjacency.shape
            size = (columns, rows) if differ(rows, columns) else rows
            edges = Edges.checked("Graph.from_sparse", entries.indices().flip(0), size)
            _edges.remember(adjacency, None, edges)
        graph = cls._of(edges, {})
        for name, value in {"edge_weight": entries.values(), **data}.items():
            setattr(graph, name, value)
        return graph

    @classmethod
    def from_folder(cls, folder: str | PathLike[str]) -> Graph:
        """Read a graph with its features, labels and splits from a folder of text files.

        Args:
            folder: Holds the matrices adjacency.mtx and features.mtx, which may be gzipped;
                labels.txt, with each node's class; and train.txt, val.txt and test.txt, with nodes'
                numbers.

        Returns:
            A graph that has `x` as a float32 CSR matrix, `y`, `train_mask`, `val_mask` and
            `test_mask`; and `edge_weight`, unless every weight is 1.
        """
        adjacency, data = _folder.read(Path(folder))
        unweighted = bool((adjacency.values() == 1).all())
        return cls.from_sparse(adjacency, **data, **({"edge_weight": None} if unweighted else {}))

    # Data

    def __getattr__(self, name: str) -> Any:
        if not name.startswith("_") and (name in self._data or name in _data.USUAL):
            return self._data.get(name)
        if name in _WIDTHS:
            rows = self._data.get(_WIDTHS[name])
            return 0 if rows is None else 1 if rows.ndim == 1 else rows.shape[-1]
        if name == "num_nodes":  # the property has failed
            raise AttributeError("a bipartite Graph has `size`, and no `num_nodes`")
        raise AttributeError(f"the Graph has no attribute {name!r}")

    def __setattr__(self, name: str, value: Any) -> None:
        if name in Graph.__slots__:
            object.__setattr__(self, name, value)
        elif name.startswith("_") or hasattr(type(self), name):
            raise AttributeError(f"Graph: {name} cannot be set; make a new Graph")
        elif value is None:
            self._data.pop(name, None)
        else:
            self._data[name] = _data.checked("Graph", self._edges, name, value)
            if name == "edge_weight":  # a block's whole graph no longer has its degrees
                self._origin = None

    def __delattr__(self, name: str) -> None:
        if name not in self._data:
            raise AttributeError(f"the Graph has no data {name!r}")
        setattr(self, name, None)

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *self._data})

    def data(self) -> dict[str, Any]:
        """Return a new dict of the graph's data by name.

        Examples:
            >>> graph = wherry.graph.Graph([[0], [1]], y=[7, 8])
            >>> graph.edge_weight = [0.5]
            >>> {name: value.tolist() for name, value in graph.data().items()}
            {'y': [7, 8], 'edge_weight': [0.5]}
        """
        return dict(self._data)

    def __repr__(self) -> str:
        nodes = f"size={self.size}" if self.is_bipartite else f"num_nodes={self.num_nodes}"
        data = (
            f"{name}={list(value.shape) if hasattr(value, 'shape') else value!r}"
            for name, value in self._data.items()
        )
        return f"{type(self).__name__}({', '.join([nodes, f'num_edges={self.num_edges}', *data])})"

    def __getstate__(self) -> dict[str, Any]:
        """Pickles are stored data. This is version 1."""
        e = self._edges
        parts = {"sources": e.sources, "targets": e.targets, "size": e.size, "kind": e.kind}
        return {**parts, "data": dict(self._data), "origin": self._origin}

    def __setstate__(self, state: dict[str, Any]) -> None:
        edges = Edges(state["sources"], state["targets"], state["size"], state["kind"])
        self._start(edges, state["data"], state["origin"])

    def to(self, device: PlaceLike) -> Graph:
        """Return the graph with its edges and its tensors on `device`. This one stays where it is.

        Args:
            device: A place, or a name such as "cpu" or "gpu:0".
        """
        device = as_place(device, "Graph.to")

        def moved(value: Any) -> Any:
            return value.to(device) if isinstance(value, Tensor | Graph) else value

        e = self._edges
        if (sources := moved(e.sources)) is not e.sources:
            e = Edges(sources, moved(e.targets), e.size, e.kind)
        data = {name: moved(value) for name, value in self._data.items()}
        return self._of(e, data, self._origin and (moved(self._origin[0]), moved(self._origin[1])))

    # Structure

    @property
    def size(self) -> tuple[int, int]:
        """The numbers of sources and of targets."""
        return self._edges.size

    @property
    def is_bipartite(self) -> bool:
        """Whether the sources and the targets are different sets, as they are in a block too."""
        return self._edges.kind != "plain"

    @property
    def num_nodes(self) -> int:
        """The number of nodes. A bipartite graph has only `size`."""
        if self.is_bipartite:
            raise AttributeError
        return self.size[0]

    @property
    def num_edges(self) -> int:
        """The number of edges, with each parallel one."""
        return self._edges.count

    @property
    def edge_index(self) -> Tensor:
        """The edges as int64, [2, edges]. Writing to this tensor does not change the graph."""
        e, index = self._edges, self._index
        count = self.size if self.is_bipartite else self.size[0]
        if index is None or _edges.recall(index, count) is not e:
            index = wherry.stack([e.sources, e.targets]).astype("int64")
            if e.kind != "block":
                _edges.remember(index, count, e)
                self._index = index
        return index

    def in_degree(self) -> Tensor:
        """Return how many edges enter each node, as int64 [targets]. Weights do not count.

        Examples:
            >>> wherry.graph.Graph([[0, 0, 1], [1, 2, 2]]).in_degree().tolist()
            [0, 1, 2]
        """
        return self._edges.degree(incoming=True).clone()

    def out_degree(self) -> Tensor:
        """Return how many edges leave each node, as int64 [sources]. Weights do not count.

        Examples:
            >>> wherry.graph.Graph([[0, 0, 1], [1, 2, 2]]).out_degree().tolist()
            [2, 1, 0]
        """
        return self._edges.degree(incoming=False).clone()

    def adjacency(self, values: Tensor | None = None) -> Tensor:
        """Return the COO matrix of targets by sources, whose entries are the edges in their order.

        Args:
            values: [edges, ...]. By default `edge_weight`, or ones.

        Returns:
            [targets, sources, ...].

        Examples:
            >>> wherry.graph.Graph([[0], [1]], edge_weight=[0.5]).adjacency().to_dense().tolist()
            [[0.0, 0.0], [0.5, 0.0]]
        """
        if values is None and (values := self.edge_weight) is None:
            values = self._edges.filled(1, self.num_edges, wherry.get_default_dtype())
        values = _data.checked("Graph.adjacency", self._edges, "edge_values", values)
        return _C.sparse_cast(self._edges.structure().with_values(values), "int64", None)

    # Other graphs. Each has the data of this one, for its own nodes and edges.

    def add_self_loops(self, fill_value: float | Tensor | str = 1.0) -> Graph:
        """Return the graph with one more edge from each node to itself, after the others.

        Args:
            fill_value: The loops' rows of the edges' data: a number, one row, or "sum", "mean",
                "max" or "min" of the edges that enter the node. Loops get an `edge_type` of their
                own, one above the largest, and an `e_id` of -1.

        Examples:
            >>> graph = wherry.graph.Graph([[0], [1]], edge_weight=[0.5]).add_self_loops()
            >>> graph.edge_index.tolist(), graph.edge_weight.tolist()
            ([[0, 0, 1], [1, 0, 1]], [0.5, 1.0, 1.0])
        """
        edges = self._edges

        def extended(name: str, rows: Tensor) -> Tensor:
            rows = _data.in_memory(rows, edges.sources)
            return wherry.concat([rows, _transforms.loop_rows(edges, name, rows, fill_value)])

        return self._with(
            edges.derived("looped", edges.looped), _data.on_edges(self._data, edges, extended)
        )

    def add_remaining_self_loops(self, fill_value: float | Tensor | str = 1.0) -> Graph:
        """Return the graph with exactly one loop for each node, after the other edges.

        Args:
            fill_value: The new loops' data, as in `add_self_loops`. A node that had a loop keeps
                that loop's data.

        Examples:
            >>> graph = wherry.graph.Graph([[0, 0], [0, 1]], edge_weight=[7.0, 0.5])
            >>> looped = graph.add_remaining_self_loops()
            >>> looped.edge_index.tolist(), looped.edge_weight.tolist()
            ([[0, 0, 1], [1, 0, 1]], [0.5, 7.0, 1.0])
        """
        edges = self._edges

        def extended(name: str, rows: Tensor) -> Tensor:
            rows = _data.in_memory(rows, edges.sources)
            fill = _transforms.loop_rows(edges, name, rows, fill_value)
            return _matrices.with_remaining_loops(edges, rows, fill)

        return self._with(
            _matrices.with_one_loop(edges), _data.on_edges(self._data, edges, extended)
        )

    def remove_self_loops(self) -> Graph:
        """Return the graph without its edges from a node to itself.

        Examples:
            >>> wherry.graph.Graph([[0, 0, 1], [0, 1, 1]]).remove_self_loops().edge_index.tolist()
            [[0], [1]]
        """
        edges = self._edges

        def others() -> tuple[Edges, Tensor]:
            positions = edges.positions(loops=False)
            return edges.picked(positions), positions

        kept, positions = edges.derived("no loops", others)
        return self._with(kept, _data.of_edges(self._data, edges, positions))

    def reverse(self) -> Graph:
        """Return the graph with each edge turned round. A bipartite one keeps only edges' data.

        Examples:
            >>> wherry.graph.Graph([[0, 0], [1, 2]]).reverse().edge_index.tolist()
            [[1, 2], [0, 0]]
        """
        e = self._edges
        names = _data.edge_names(self._data, e) if self.is_bipartite else self._data
        return self._of(
            e.derived("reversed", e.reversed), {name: self._data[name] for name in names}
        )

    def to_undirected(self, reduce: str = "sum") -> Graph:
        """Return the graph with each edge once in each direction, sorted by source and target.

        A loop merges with its own reverse, so a sum doubles its data. A bipartite graph is refused.

        Args:
            reduce: How the data of merged edges combine: "sum", "mean", "max" or "min". Integers
                other than `edge_weight` are not summed or averaged: the first counts, as it does of
                booleans. Edges of different types do not merge.

        Examples:
            >>> graph = wherry.graph.Graph([[0, 1, 1], [1, 0, 2]], edge_weight=[1.0, 2.0, 5.0])
            >>> both = graph.to_undirected()
            >>> both.edge_index.tolist(), both.edge_weight.tolist()
            ([[0, 1, 1, 2], [1, 0, 2, 1]], [3.0, 3.0, 5.0, 5.0])
        """
        self._need_one_set("to_undirected")
        return self._of(*_transforms.undirected(self._edges, self._data, reduce))

    def subgraph(self, nodes: TensorLike) -> Graph:
        """Return the graph on some nodes, with the edges between them in their order.

        Data that hold nodes' numbers are dropped, as are `edge_label` and `ptr`. A bipartite graph
        is refused.

        Args:
            nodes: Distinct numbers, or a mask. Node `nodes[i]` becomes node i.

        Examples:
            >>> part = wherry.graph.Graph([[0, 1], [1, 2]], y=[7, 8, 9]).subgraph([2, 1])
            >>> part.edge_index.tolist(), part.y.tolist()
            ([[1], [0]], [9, 8])
        """
        self._need_one_set("subgraph")
        return self._of(*_transforms.induced(self._edges, self._data, nodes))

    def edge_subgraph(self, edges: TensorLike) -> Graph:
        """Return the graph with all its nodes and some of its edges.

        Args:
            edges: Their numbers, in the new order, or a mask of [edges].

        Examples:
            >>> graph = wherry.graph.Graph([[0, 1], [1, 2]], edge_weight=[4.0, 0.5])
            >>> heavy = graph.edge_subgraph(graph.edge_weight > 1)
            >>> heavy.num_nodes, heavy.edge_index.tolist()
            (3, [[0], [1]])
        """
        own = self._edges
        kept = chosen("Graph.edge_subgraph", "edges", edges, own.count, own.sources)
        return self._with(own.picked(kept), _data.of_edges(self._data, own, kept))

    def _need_one_set(self, method: str) -> None:
        if self.is_bipartite:
            raise ValueError(f"Graph.{method}: the graph is bipartite, of size {self.size}")
