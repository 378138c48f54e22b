"""The sparse matrices whose products aggregate a graph's messages."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import wherry

from .. import _C
from .._core.constants import SCATTER_ADD, SCATTER_MAX
from .._core.tensor import Tensor
from ._edges import Edges

if TYPE_CHECKING:
    from .graph import Graph


def sum_dtype(x: Tensor) -> Any:
    return wherry.float64 if x.dtype == wherry.float64 else wherry.float32


def with_one_loop(edges: Edges) -> Edges:
    return edges.derived("one loop", edges.with_one_loop)


def with_remaining_loops(edges: Edges, rows: Tensor, fill: Tensor) -> Tensor:
    """Return edges' `rows` for `with_one_loop`. A node keeps its last loop's, or takes `fill`'s."""

    def positions() -> Tensor:
        loops, nodes = edges.positions(loops=True), edges.loops()
        owners = edges.targets.index_select(loops)
        last = _C.scatter_rows(loops + 1, owners, SCATTER_MAX, nodes.shape[0]) - 1
        own = wherry.where(last < 0, nodes.astype("int64") + edges.count, last)
        return wherry.concat([edges.positions(loops=False), own])

    return wherry.concat([rows, fill]).index_select(edges.derived("loops' rows", positions))


def _weighted(
    edges: Edges, weights: Tensor | None, loop: float, dtype: Any
) -> tuple[Edges, Tensor]:
    """Return the edges, with loops if `loop` is not 0, and a weight for each."""
    if weights is None and loop in (0, 1):
        edges = edges.with_one_loop() if loop else edges
        return edges, edges.filled(1, edges.count, dtype)
    weights = edges.filled(1, edges.count, dtype) if weights is None else weights.astype(dtype)
    if not loop:
        return edges, weights
    fill = edges.filled(loop, edges.loops().shape[0], dtype)
    return with_one_loop(edges), with_remaining_loops(edges, weights, fill)


def _inverse_roots(weights: Tensor, ends: Tensor, count: int) -> Tensor:
    degree = _C.scatter_rows(weights, ends, SCATTER_ADD, count)
    absent = degree == 0
    roots: Tensor = wherry.where(absent, 0, wherry.where(absent, 1, degree).rsqrt())
    return roots.astype(weights.dtype)


def _block_scale(
    operation: str, block: Graph, own: Tensor | None, loop: float, dtype: Any
) -> Tensor:
    """A block's sources have the degrees that they have in the graph that it was cut from."""
    if block._origin is None or (own is not None and own is not block.edge_weight):
        raise ValueError(
            f"{operation}: on a block, symmetric normalisation needs the weights of the whole "
            "graph; give edge_weight to that graph, and not to the call or the block"
        )
    parent, nodes = block._origin
    whole = None if own is None else parent.edge_weight

    def scale() -> Tensor:
        edges, weights = _weighted(parent._edges, whole, loop, dtype)
        return _inverse_roots(weights, edges.targets, edges.size[1])

    scales = parent._edges.derived(("scale", loop, dtype, whole is None), scale, whole)
    return scales if nodes is None else scales.index_select(nodes)


def matrix(
    operation: str, graph: Graph, reduce: str, weights: Tensor | None, loop: float, dtype: Any
) -> Tensor:
    """Return the adjacency for a "sum", a "mean" or a "symmetric" sum. No one may write to it."""

    def build() -> Tensor:
        edges, values = _weighted(graph._edges, weights, loop, dtype)
        if reduce == "mean":
            values = values / edges.degree().astype(dtype).index_select(edges.targets)
        elif reduce == "symmetric":
            if edges.kind == "block":
                of_sources = of_targets = _block_scale(operation, graph, weights, loop, dtype)
            else:
                of_sources = of_targets = _inverse_roots(values, edges.targets, edges.size[1])
            if edges.kind == "bipartite":
                of_sources = _inverse_roots(values, edges.sources, edges.size[0])
            values = (
                of_sources.index_select(edges.sources)
                * values
                * of_targets.index_select(edges.targets)
            )
        if weights is not None:
            return edges.structure().with_values(values)
        # No weight will have to find its edge, so the matrix takes its smallest form.
        result = edges.pattern(values)
        return result if edges.kind == "block" or graph._edges.sampled else result.coalesce()

    if graph._edges.kind == "block" and weights is not None:  # its parent's weights may change
        return build()
    return graph._edges.derived((reduce, loop, dtype, weights is None), build, weights)
