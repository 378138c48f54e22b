"""The edges and the data of graphs that are made from another."""

from __future__ import annotations

from typing import Any

import wherry

from .. import _C
from .._core import constants
from .._core.arguments import option_code
from .._core.conversion import as_tensor_on_device_of
from .._core.tensor import Tensor
from . import _data
from ._checks import chosen, is_known
from ._data import Data
from ._edges import Edges

REDUCTIONS = {
    "sum": constants.SCATTER_ADD,
    "add": constants.SCATTER_ADD,
    "mean": constants.SCATTER_MEAN,
    "max": constants.SCATTER_MAX,
    "min": constants.SCATTER_MIN,
}


def loop_rows(edges: Edges, name: str, rows: Tensor, fill: float | Tensor | str) -> Tensor:
    """Return the rows of the edges' data `name` for a new loop at each node."""
    count = edges.loops().shape[0]
    if name == "edge_type":
        fill = wherry.concat([rows, edges.filled(-1, 1, rows.dtype)]).max() + 1
    elif name == "e_id":
        fill = -1
    elif isinstance(fill, str):
        mode = option_code("add_self_loops", "fill_value", fill, REDUCTIONS)
        return _C.scatter_rows(rows, edges.targets, mode, edges.size[1])[:count]
    row = as_tensor_on_device_of(rows, fill, None if isinstance(fill, Tensor) else "float64")
    return row.astype(rows.dtype).expand([count, *rows.shape[1:]])


def undirected(edges: Edges, data: Data, reduce: str) -> tuple[Edges, Data]:
    mode = option_code("Graph.to_undirected", "reduce", reduce, REDUCTIONS)
    sources = wherry.concat([edges.sources, edges.targets])
    targets = wherry.concat([edges.targets, edges.sources])
    types = [wherry.concat([data["edge_type"]] * 2)] if "edge_type" in data else []
    columns = [sources, targets, *types]
    if len(columns) == 2 and is_known(edges.size[0]) and edges.size[0] < 2**31:
        keys = sources.astype("int64") * edges.size[0] + targets.astype("int64")
    else:
        keys = wherry.stack([column.astype("int64") for column in columns], 1)
    _, first, merged = wherry.unique(keys, return_index=True, return_inverse=True, axis=0)

    def reduced(name: str, rows: Tensor) -> Tensor:
        rows = wherry.concat([_data.in_memory(rows, sources)] * 2)
        if name == "edge_weight" and reduce == "mean" and rows.is_integer():
            rows = rows.astype(wherry.get_default_dtype())
        # Other integers are often categories, whose sum or mean would be none.
        ordered = name == "edge_weight" or reduce in ("max", "min")
        if rows.is_floating_point() or (rows.is_integer() and ordered):
            return _C.scatter_rows(rows, merged, mode, first.shape[0])
        return rows.index_select(first)

    return Edges(sources, targets, edges.size).picked(first), _data.on_edges(data, edges, reduced)


def induced(edges: Edges, data: Data, given: Any) -> tuple[Edges, Data]:
    total = edges.size[0]
    nodes = chosen("Graph.subgraph", "nodes", given, total, edges.sources)
    numbers = edges.numbers(nodes.shape[0])
    renamed = edges.filled(-1, total, numbers.dtype).scatter(nodes, numbers)
    if wherry.in_dynamic_mode() and (again := renamed.index_select(nodes) != numbers).any():
        raise ValueError(f"Graph.subgraph: nodes lists node {int(nodes[again][0])} twice")
    ends = renamed.index_select(edges.sources), renamed.index_select(edges.targets)
    inside = _C.nonzero(wherry.minimum(*ends) >= 0).flatten()
    own = _data.of_nodes(data, total, lambda value: _data.rows(value, nodes))
    own |= {name: _data.rows(data[name], inside) for name in _data.edge_names(data, edges)}
    return Edges(*ends, (nodes.shape[0],) * 2).picked(inside), own
