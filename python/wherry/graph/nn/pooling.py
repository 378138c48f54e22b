"""Reductions of the nodes of each graph in a batch."""

from __future__ import annotations

import wherry

from ..._core.tensor import Tensor
from ..._core.transfer import device_guard
from .._checks import differ, index_tensor
from .._inputs import check_features
from ..graph import Graph
from ..messages import scatter


def _pool(
    operation: str, reduce: str, x: Tensor, batch: Tensor | Graph | None, size: int | None
) -> Tensor:
    check_features(operation, x)
    axis = max(x.ndim - 2, 0)
    nodes = x.shape[axis]
    if isinstance(batch, Graph):
        if differ(nodes, batch.size[0]):
            raise ValueError(
                f"{operation}: x must have a row for each of {batch.size[0]} nodes, but has shape "
                f"{x.shape}"
            )
        size = batch._data.get("num_graphs") if size is None else size
        batch = batch.batch
    if batch is None:
        with device_guard(x):
            out = scatter(x, wherry.zeros([nodes], "int32"), axis, 1, reduce)
        return out.squeeze(axis) if axis else out
    index = index_tensor(operation, "batch", batch, x)
    if index.ndim != 1 or differ(index.shape[0], nodes):
        raise ValueError(
            f"{operation}: batch must have an element for each of {nodes} nodes, but has shape "
            f"{index.shape}"
        )
    try:
        return scatter(x, index, axis, size, reduce)
    except (IndexError, ValueError) as error:
        raise type(error)(f"{operation}: batch does not fit size {size!r} ({error})") from None


def global_add_pool(x: Tensor, batch: Tensor | Graph | None, size: int | None = None) -> Tensor:
    """Return the sum of each graph's rows.

    Args:
        x: [nodes, features].
        batch: Each node's graph, in any order; a batched `Graph`; or None, for one graph.
        size: The number of graphs; by default the `Graph`'s, or the largest number plus one.

    Returns:
        [graphs, features], with zeros for a graph without nodes.

    Examples:
        >>> x = wherry.to_tensor([[1.0], [2.0], [4.0]])
        >>> wherry.graph.nn.global_add_pool(x, wherry.to_tensor([0, 0, 1])).tolist()
        [[3.0], [4.0]]
    """
    return _pool("global_add_pool", "sum", x, batch, size)


def global_mean_pool(x: Tensor, batch: Tensor | Graph | None, size: int | None = None) -> Tensor:
    """Return the mean of each graph's rows.

    Args:
        x: [nodes, features].
        batch: Each node's graph, in any order; a batched `Graph`; or None, for one graph.
        size: The number of graphs; by default the `Graph`'s, or the largest number plus one.

    Returns:
        [graphs, features], with zeros for a graph without nodes.

    Examples:
        >>> wherry.graph.nn.global_mean_pool(wherry.to_tensor([[1.0], [2.0]]), None).tolist()
        [[1.5]]
    """
    return _pool("global_mean_pool", "mean", x, batch, size)


def global_max_pool(x: Tensor, batch: Tensor | Graph | None, size: int | None = None) -> Tensor:
    """Return the maximum of each graph's rows.

    Args:
        x: [nodes, features].
        batch: Each node's graph, in any order; a batched `Graph`; or None, for one graph.
        size: The number of graphs; by default the `Graph`'s, or the largest number plus one.

    Returns:
        [graphs, features], with zeros for a graph without nodes.

    Examples:
        >>> x = wherry.to_tensor([[-1.0], [-2.0]])
        >>> wherry.graph.nn.global_max_pool(x, wherry.to_tensor([0, 0]), size=2).tolist()
        [[-1.0], [0.0]]
    """
    return _pool("global_max_pool", "max", x, batch, size)
