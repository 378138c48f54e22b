"""The pairs of a user and an item that scoring leaves out, or that a metric holds out."""

from __future__ import annotations

from typing import TypeAlias

from .._core.errors import WrongType
from .._core.tensor import Tensor
from .._core.types import TensorLike
from ._checks import check_range, differ, index_tensor
from ._data import converted
from ._inputs import as_graph
from .graph import Graph

# A sparse matrix of users by items, or a Graph or an `edge_index` with edges from users to items.
Pairs: TypeAlias = "Graph | TensorLike"


def _index(operation: str, name: str, pairs: TensorLike, like: Tensor) -> Tensor:
    index = index_tensor(operation, name, pairs, like)
    index = index.reshape([2, 0]) if index.ndim == 1 and not differ(index.size, 0) else index
    if index.ndim != 2 or differ(index.shape[0], 2):
        raise WrongType(
            f"{operation}: {name} must be a sparse matrix, a Graph or an edge_index of shape "
            f"[2, pairs], but has shape {index.shape}"
        )
    return index


def _from_scipy(operation: str, pairs: Pairs, like: Tensor) -> Pairs:
    own: Pairs = converted(operation, pairs, like) if hasattr(pairs, "tocoo") else pairs
    return own


def as_matrix(operation: str, name: str, pairs: Pairs, users: Tensor, items: Tensor) -> Tensor:
    """Return a sparse matrix of users by items, which is kept with a graph or an `edge_index`."""
    pairs = _from_scipy(operation, pairs, users)
    if isinstance(pairs, Tensor) and pairs.is_sparse():
        return pairs
    size = users.shape[0], items.shape[0]
    if not isinstance(pairs, Graph):
        pairs = as_graph(f"{operation}: {name}", _index(operation, name, pairs, users), size)
    if any(map(differ, pairs.size, size)):
        raise ValueError(
            f"{operation}: {name} must be a Graph of size {size}, from users to items, not "
            f"{pairs.size}"
        )
    edges = pairs._edges
    return edges.derived("by source", edges.reversed().pattern)


def as_index(operation: str, name: str, pairs: Pairs, lists: Tensor) -> Tensor:
    """Return [2, pairs], for the users that have a row each in `lists`."""
    pairs = _from_scipy(operation, pairs, lists)
    if isinstance(pairs, Graph):
        users, index = pairs.size[0], pairs.edge_index
    elif isinstance(pairs, Tensor) and pairs.is_sparse():
        if pairs.ndim != 2:
            raise ValueError(f"{operation}: {name} must be a matrix, but has shape {pairs.shape}")
        users, index = pairs.shape[0], pairs.to_sparse_coo(2).indices()
    else:
        users, index = len(lists), _index(operation, name, pairs, lists)
        check_range(operation, f"{name}[0, {{}}]", index[0], users, "users")
        if index.size and (least := int(index[1].min())) < 0:
            raise ValueError(f"{operation}: {name} holds the negative item {least}")
    if users != len(lists):
        raise ValueError(f"{operation}: {name} has {users} users, but there are {len(lists)} lists")
    return index.to(lists.place).astype("int64")
