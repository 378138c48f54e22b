"""The arguments that layers share: a graph, its nodes' features and its edges' data."""

from __future__ import annotations

from typing import Any, TypeAlias

from .._core.errors import WrongType
from .._core.tensor import Tensor
from . import _data, _edges
from ._checks import differ
from ._edges import Edges, NodeCount
from .graph import Graph

# A Graph, an `edge_index`, or a sparse adjacency of targets by sources.
GraphLike: TypeAlias = Graph | Tensor
# The nodes' features, or those of the sources and of the targets.
Features: TypeAlias = Tensor | tuple[Tensor, Tensor | None]


def _type_name(value: object) -> str:
    """Another library's Tensor is named with its module."""
    kind = type(value)
    return f"{kind.__module__}.Tensor" if kind.__name__ == "Tensor" else kind.__name__


def as_graph(operation: str, graph: GraphLike, num_nodes: NodeCount | None = None) -> Graph:
    """An `edge_index` is read once for as long as it lives unchanged, and has `num_nodes` nodes."""
    if isinstance(graph, Graph):
        return graph
    if not isinstance(graph, Tensor):
        raise WrongType(
            f"{operation}: graph must be a Graph, an edge_index tensor or a sparse matrix, not a "
            f"{_type_name(graph)}"
        )
    if graph.is_sparse():
        return Graph.from_sparse(graph)
    if (edges := _edges.recall(graph, num_nodes)) is None:
        edges = Edges.checked(operation, graph, num_nodes)
        _edges.remember(graph, num_nodes, edges)
    return Graph._of(edges, {})


def check_rows(operation: str, name: str, x: Any, count: int, things: str) -> None:
    if not isinstance(x, Tensor):
        raise WrongType(f"{operation}: {name} must be a Tensor, not a {_type_name(x)}")
    if not _data.has_rows(x, count):
        raise ValueError(
            f"{operation}: {name} must have a row for each of {count} {things}, but has shape "
            f"{x.shape}"
        )


def check_features(operation: str, x: Any) -> None:
    if not isinstance(x, Tensor) or x.ndim == 0:
        found = "shape []" if isinstance(x, Tensor) else f"a {_type_name(x)}"
        raise WrongType(f"{operation}: x must be a Tensor with a row for each node, not {found}")


def _row_count(operation: str, x: Any) -> int:
    check_features(operation, x)
    count: int = x.shape[0]
    return count


def ends(
    operation: str, x: Features, graph: GraphLike, size: tuple[int, int] | None = None
) -> tuple[Tensor, Tensor | None, Graph]:
    """Return the sources' features, the targets' if there are any, and the graph.

    With one tensor, the targets' features are that tensor or, in a block, its first rows. A
    count that is None in `size` is taken from the features.
    """
    paired = isinstance(x, tuple | list)
    sources, targets = x if isinstance(x, tuple | list) else (x, x)
    count: NodeCount = _row_count(operation, sources)
    if size is not None and not (isinstance(size, tuple | list) and len(size) == 2):
        found = f"a Tensor of shape {size.shape}" if isinstance(size, Tensor) else repr(size)
        raise WrongType(f"{operation}: size must count the sources and the targets, not {found}")
    given = {side: n for side, n in enumerate(size or ()) if n is not None}
    if given or (paired and targets is not None):
        rows = _row_count(operation, sources if targets is None else targets)
        both = given.get(0, sources.shape[0]), given.get(1, rows)
        count = both if paired or differ(*both) else count
    is_matrix = isinstance(graph, Tensor) and graph.is_sparse() and graph.ndim == 2
    if is_matrix and differ(graph.shape[1], sources.shape[0]):
        raise ValueError(
            f"{operation}: graph is sparse, so it is an adjacency of targets by sources, but has "
            f"shape {graph.shape} for x of shape {sources.shape}; an edge_index needs to_dense()"
        )
    graph = as_graph(operation, graph, count)
    if any(differ(n, graph.size[side]) for side, n in given.items()):
        raise ValueError(f"{operation}: size is {size}, but the graph has size {graph.size}")
    bipartite = graph.is_bipartite
    check_rows(operation, "x", sources, graph.size[0], "sources" if bipartite else "nodes")
    if not paired and not bipartite:
        for n in given.values():
            sources = targets = _data.with_rows(sources, n)
    if not paired and bipartite:
        return sources, sources[: graph.size[1]] if graph._edges.kind == "block" else None, graph
    if paired and targets is not None:
        check_rows(operation, "x[1]", targets, graph.size[1], "targets")
    return sources, targets, graph


def edge_data(operation: str, graph: Graph, name: str, given: Tensor | None) -> Tensor | None:
    """Return the caller's `edge_weight`, `edge_attr` or `edge_type`, or else the graph's."""
    value = graph._data.get(name) if given is None else given
    if value is None:
        return None
    edges = graph._edges
    checked: Tensor = _data.in_memory(_data.checked(operation, edges, name, value), edges.sources)
    return checked
