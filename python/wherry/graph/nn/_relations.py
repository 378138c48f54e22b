"""A graph's edges, grouped by their relation and their target."""

from __future__ import annotations

from typing import NamedTuple

import wherry

from ... import _C
from ..._core import modes
from ..._core.constants import SCATTER_ADD
from ..._core.tensor import Tensor
from .._checks import check_range
from .._edges import Edges
from ..graph import Graph


class Groups(NamedTuple):
    """The pairs of a relation and a target that have an edge, sorted by relation."""

    inward: Graph  # the edges, from their sources to their groups
    outward: Graph  # from each group to its target
    ptr: Tensor  # where each relation's groups start, and then their total


def bipartite(sources: Tensor, targets: Tensor, size: tuple[int, int]) -> Graph:
    if _C.is_symbolic(targets):  # Edges tells by its sources whether it is in a program
        sources = sources.clone()
    return Graph._of(Edges(sources, targets.astype(sources.dtype), size, "bipartite"), {})


def groups(operation: str, edges: Edges, types: Tensor, relations: int) -> Groups:
    def build() -> Groups:
        check_range(operation, "edge_type[{}]", types, relations, "relations")
        keys = types.astype("int64") * edges.size[1] + edges.targets.astype("int64")
        _, first, group = wherry.unique(keys, return_index=True, return_inverse=True)
        count = first.shape[0]
        ones = wherry.ones_like(first)
        sizes = _C.scatter_rows(ones, types.index_select(first), SCATTER_ADD, relations)
        return Groups(
            bipartite(edges.sources, group, (edges.size[0], count)),
            bipartite(
                edges.numbers(count), edges.targets.index_select(first), (count, edges.size[1])
            ),
            wherry.concat([edges.filled(0, 1, "int64"), sizes.cumsum()]),
        )

    with modes.changed(static=_C.is_symbolic(edges.sources) or _C.is_symbolic(types)):
        return edges.derived(("relations", relations), build, types)
