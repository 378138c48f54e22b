"""The tensors that a graph carries, and what their names say about them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _C
from .._core.conversion import as_tensor_on_device_of
from .._core.dtypes import NUMPY_DTYPES
from .._core.tensor import Tensor
from .._core.transfer import device_of, to_device
from ..sparse import from_scipy
from ._checks import differ, index_tensor, is_known
from ._edges import Edges

Data = dict[str, Any]

USUAL = frozenset(["x", "y", "edge_weight", "edge_attr", "edge_type", "batch"])


def is_per_edge(name: str) -> bool:
    return name == "e_id" or (name.startswith("edge_") and not name.startswith("edge_label"))


def names_nodes(name: str) -> bool:
    """Return whether the values are node numbers, along the last axis, as `edge_index` is."""
    return name.endswith("_index")


def has_rows(value: Any, count: int) -> bool:
    shape: Any = value.shape if isinstance(value, Tensor | np.ndarray) else ()
    return len(shape) > 0 and not differ(shape[0], count)


def with_rows(x: Tensor, count: int) -> Tensor:
    """Return `x`, by a step that fails in a program's run unless it has `count` rows."""
    if x.is_sparse() or (is_known(count) and is_known(x.shape[0])):
        return x
    return x.reshape([count, *x.shape[1:]])


def _follows_edges(data: Data, name: str, edges: Edges) -> bool:
    """Where the name does not tell, the rows do, if they can be nothing else's."""
    if is_per_edge(name):
        return True
    labels = name.startswith("edge_label")
    links = "edge_label_index" if labels else f"{name}_index"
    if name in ("y", "ptr", "input_id") or names_nodes(name) or links in data:
        return False
    count, value = edges.count, data[name]
    if not (has_rows(value, count) and is_known(count) and is_known(value.shape[0])):
        return False
    return labels or (count != 1 and all(differ(count, nodes) for nodes in edges.size))


def edge_names(data: Data, edges: Edges) -> list[str]:
    return [name for name in data if _follows_edges(data, name, edges)]


def converted(what: str, value: Any, like: Tensor) -> Any:
    """Return a list, or any library's array, as a tensor, whose rows can then follow the graph."""
    if isinstance(value, Tensor | np.memmap | np.generic):
        return value
    if hasattr(value, "tocoo"):
        return to_device(from_scipy(value), device_of(like))
    if isinstance(value, list | tuple | range) or hasattr(value, "__array__"):
        return as_tensor_on_device_of(like, value, None, what)
    return value


def in_memory(value: Any, like: Tensor) -> Any:
    """Read the whole of a mapped file."""
    return as_tensor_on_device_of(like, value) if isinstance(value, np.ndarray) else value


def checked(operation: str, edges: Edges, name: str, value: Any) -> Any:
    """Return a value as the graph keeps it. A mapped file stays one."""
    if name == "edge_type" or (names_nodes(name) and not isinstance(value, int)):
        value = index_tensor(operation, name, value, edges.sources)
    else:
        value = converted(f"{operation}: {name}", value, edges.sources)
    if name == "edge_weight":  # no larger than the edges, and a GCN reads it whole
        value = in_memory(value, edges.sources)
    count, things = (edges.count, "edges") if is_per_edge(name) else (edges.size[0], "nodes")
    if (is_per_edge(name) or name == "x") and not has_rows(value, count):
        found = f"shape {list(value.shape)}" if hasattr(value, "shape") else repr(value)
        raise ValueError(
            f"{operation}: {name} must have a row for each of {count} {things}, but has {found}"
        )
    if name in ("edge_type", "edge_weight") and value.ndim != 1:
        raise ValueError(f"{operation}: {name} must have shape [edges], not {list(value.shape)}")
    if is_per_edge(name) and not (is_known(count) and is_known(value.shape[0])):
        value = with_rows(in_memory(value, edges.sources), count)
    return value


def rows(value: Any, index: Tensor) -> Tensor:
    """Return some rows of a tensor or of a mapped file."""
    if isinstance(value, Tensor):
        return value.index_select(index)
    if value.dtype in NUMPY_DTYPES:
        return _C.mapped_rows(value, value.dtype, index)
    return as_tensor_on_device_of(index, value[index.numpy()])  # as of another byte order


def on_edges(data: Data, edges: Edges, change: Callable[[str, Any], Tensor]) -> Data:
    return {**data, **{name: change(name, data[name]) for name in edge_names(data, edges)}}


def of_edges(data: Data, edges: Edges, chosen: Tensor) -> Data:
    return on_edges(data, edges, lambda _, value: rows(value, chosen))


def of_nodes(data: Data, count: int, pick: Callable[[Any], Any]) -> Data:
    """Pick from what has a row for each of `count` nodes, and drop what holds nodes' numbers."""
    return {
        name: pick(value) if not is_per_edge(name) and has_rows(value, count) else value
        for name, value in data.items()
        if not (names_nodes(name) or name.startswith("edge_label") or name == "ptr")
    }
