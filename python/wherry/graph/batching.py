"""Many small graphs as one."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate
from numbers import Number
from typing import Any

import wherry

from .._core.conversion import as_tensor_on_device_of
from .._core.errors import WrongType
from .._core.tensor import Tensor
from . import _data
from ._edges import Edges
from .graph import Graph


def _joined(name: str, values: list[Any], starts: Tensor) -> Any:
    values = [_data.in_memory(value, starts) for value in values]
    if not isinstance(values[0], Tensor | Number):
        return values
    try:
        if not getattr(values[0], "ndim", 0):
            stacked = isinstance(values[0], Tensor)
            each = wherry.stack(values) if stacked else as_tensor_on_device_of(starts, values)
            return each + starts.astype(each.dtype) if _data.names_nodes(name) else each
        if not _data.names_nodes(name):
            return wherry.concat(values)
        counts = as_tensor_on_device_of(starts, [value.shape[-1] for value in values])
        joined = wherry.concat(values, -1)
        return joined + starts.repeat_interleave(counts).astype(joined.dtype)
    except (ValueError, TypeError) as error:
        raise ValueError(f"batch: the graphs' {name} do not fit together ({error})") from None


def batch(graphs: Sequence[Graph]) -> Graph:
    """Return one graph with the nodes, edges and data of all, in turn. No edge joins two of them.

    `io.DataLoader` batches a dataset of graphs in this way.

    Args:
        graphs: None is bipartite, and all have data of the same names.

    Returns:
        A graph that also has `batch`, each node's graph; `ptr`, where each graph's nodes start,
        and then their total; and `num_graphs`.

    Examples:
        >>> from wherry.graph import Graph, batch
        >>> both = batch([Graph([[0], [1]], y=7), Graph([[2], [0]], y=8)])
        >>> both.edge_index.tolist(), both.batch.tolist(), both.y.tolist()
        ([[0, 4], [1, 2]], [0, 0, 1, 1, 1], [7, 8])
    """
    graphs = list(graphs)
    if not graphs:
        raise ValueError("batch: graphs is empty")
    for i, graph in enumerate(graphs):
        if not isinstance(graph, Graph) or graph.is_bipartite:
            found = "bipartite" if isinstance(graph, Graph) else f"a {type(graph).__name__}"
            raise WrongType(f"batch: graphs[{i}] must be a Graph of one set of nodes, not {found}")
        if graph._data.keys() != graphs[0]._data.keys():
            raise ValueError(
                f"batch: graphs[{i}] has the data {sorted(graph._data)}, but graphs[0] has "
                f"{sorted(graphs[0]._data)}"
            )
    parts = [graph._edges for graph in graphs]
    bounds = [0, *accumulate(part.size[0] for part in parts)]
    ptr = as_tensor_on_device_of(parts[0].sources, bounds)
    counts = as_tensor_on_device_of(ptr, [part.count for part in parts])
    shifts = ptr[:-1].astype("int32" if bounds[-1] < 2**31 else "int64").repeat_interleave(counts)
    edges = Edges(
        wherry.concat([part.sources for part in parts]) + shifts,
        wherry.concat([part.targets for part in parts]) + shifts,
        (bounds[-1],) * 2,
    )
    data = {
        name: _joined(name, [graph._data[name] for graph in graphs], ptr[:-1])
        for name in graphs[0]._data
        if name not in ("batch", "ptr", "num_graphs")
    }
    owners = edges.numbers(len(graphs)).astype("int64").repeat_interleave(ptr.diff())
    return Graph._of(edges, {**data, "batch": owners, "ptr": ptr, "num_graphs": len(graphs)})
