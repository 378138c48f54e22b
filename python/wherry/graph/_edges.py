"""A graph's structure without its data, and what is derived from it once."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Hashable
from typing import Any, TypeAlias, TypeVar

import wherry

from .. import _C
from .._core import modes
from .._core.sizes import Size
from .._core.tensor import Tensor
from .._core.transfer import device_guard
from ._checks import check_range, differ, index_tensor, is_known

T = TypeVar("T")

# A number of nodes, or the numbers of sources and targets of a bipartite graph.
NodeCount: TypeAlias = int | tuple[int, int]


def _counts(operation: str, num_nodes: Any) -> tuple[int, int]:
    pair = tuple(num_nodes) if isinstance(num_nodes, tuple | list) else (num_nodes, num_nodes)
    if len(pair) != 2 or not all(
        type(n) is Size or (hasattr(n, "__index__") and type(n) is not bool and n >= 0)
        for n in pair
    ):
        raise ValueError(
            f"{operation}: num_nodes must be a whole number from 0, or those of the sources and "
            f"the targets, not {num_nodes!r}"
        )
    sources, targets = (int(n) if is_known(n) else n for n in pair)
    return sources, targets


class Edges:
    """The two ends of each edge, which are checked and which no user can write to.

    In a block the targets are the first of the sources.
    """

    sampled = False  # a loader's batch is used once, and is not worth a sort

    def __init__(
        self, sources: Tensor, targets: Tensor, size: tuple[int, int], kind: str = "plain"
    ) -> None:
        self.sources, self.targets, self.size = sources, targets, size
        self.kind = kind  # or "bipartite", or "block"
        self._kept: dict[Hashable, tuple[object, Any]] = {}

    @classmethod
    def checked(cls, operation: str, edge_index: Any, num_nodes: NodeCount | None) -> Edges:
        index = index_tensor(operation, "edge_index", edge_index)
        index = index.reshape([2, 0]) if index.ndim == 1 and not differ(index.size, 0) else index
        if index.ndim != 2 or differ(index.shape[0], 2):
            raise ValueError(
                f"{operation}: edge_index must have shape [2, edges], not {index.shape}"
            )
        if num_nodes is None:
            if not modes.in_dynamic_mode():
                raise ValueError(f"{operation}: num_nodes must be given in a program")
            num_nodes = max(int(index.max()) + 1, 0) if index.size else 0
        size = _counts(operation, num_nodes)
        kind = "bipartite" if isinstance(num_nodes, tuple | list) else "plain"
        if not modes.in_dynamic_mode():  # only a pattern checks in a program
            ends = cls(index[0], index[1], size).pattern().indices()
            return cls(ends[1], ends[0], size, kind)
        names = ("sources", "targets") if kind == "bipartite" else ("nodes", "nodes")
        for row in range(2):
            check_range(operation, f"edge_index[{row}, {{}}]", index[row], size[row], names[row])
        dtype = "int32" if max(size) < 2**31 else "int64"
        return cls(_C.cast(index[0], dtype), _C.cast(index[1], dtype), size, kind)

    def __reduce__(self) -> Any:
        return type(self), (self.sources, self.targets, self.size, self.kind)

    @property
    def count(self) -> int:
        count: int = self.sources.shape[0]
        return count

    def derived(self, key: Hashable, build: Callable[[], T], source: Tensor | None = None) -> T:
        """Return `build()`, which is kept until `source`, a tensor that it reads, changes."""
        stamp: object = ()
        if source is not None:
            learned = not source.stop_gradient and wherry.is_grad_enabled()
            if learned or not modes.in_dynamic_mode() or (stamp := _C.stamp(source)) is None:
                return build()
        if (kept := self._kept.get(key)) is None or kept[0] != stamp:
            with modes.changed(static=_C.is_symbolic(self.sources)):
                kept = self._kept[key] = stamp, build()
        result: T = kept[1]
        return result

    def filled(self, value: float, count: int, dtype: Any) -> Tensor:
        """Return a vector at the edges' place."""
        with device_guard(self.sources):
            return wherry.full([count], value, dtype)

    def numbers(self, count: int) -> Tensor:
        with device_guard(self.sources):
            return wherry.arange(count, dtype=self.sources.dtype)

    def pattern(self, values: Tensor | None = None) -> Tensor:
        """Return a new sparse matrix of targets by sources, with the edges in order as entries."""
        if values is None:
            values = self.filled(True, self.count, "bool")
        ends = wherry.stack([self.targets, self.sources])
        return _C.sparse_coo_tensor(ends, values, self.size[::-1])

    def structure(self) -> Tensor:
        return self.derived("structure", self.pattern)

    def degree(self, incoming: bool = True) -> Tensor:
        def count() -> Tensor:
            return wherry.bincount(ends, minlength=self.size[incoming])

        ends = self.targets if incoming else self.sources
        return self.derived(("degree", incoming), count)

    def picked(self, edges: Tensor) -> Edges:
        ends = self.sources.index_select(edges), self.targets.index_select(edges)
        return Edges(*ends, self.size, self.kind)

    def reversed(self) -> Edges:
        """Return each edge turned round. A block's targets then no longer lead its sources."""
        kind = "plain" if self.kind == "plain" else "bipartite"
        return Edges(self.targets, self.sources, self.size[::-1], kind)

    def by_target(self) -> Edges:
        """Return the edges sorted, so that their pattern needs no permutation."""
        return self.picked(_C.argsort(self.targets, 0, False))

    def loops(self) -> Tensor:
        """Return the nodes that can have a loop."""
        if self.kind != "bipartite":
            return self.numbers(self.size[1])
        return self.numbers(_C.minimum(*map(_C.number, self.size)))  # type: ignore[arg-type]

    def looped(self) -> Edges:
        ends = (wherry.concat([own, self.loops()]) for own in (self.sources, self.targets))
        return Edges(next(ends), next(ends), self.size, self.kind)

    def positions(self, loops: bool) -> Tensor:
        """Return the numbers of the edges that are self loops, or of those that are not."""
        chosen = self.sources == self.targets if loops else self.sources != self.targets
        return _C.nonzero(chosen).flatten()

    def with_one_loop(self) -> Edges:
        """Return the other edges in their order, and then a loop for each node."""
        return self.picked(self.positions(loops=False)).looped()


# The edges that tensors stood for, for as long as each tensor lives and is not written to. Layers
# may read one tensor with different counts of nodes, so the last few readings are kept.
_READ: dict[int, tuple[weakref.ref[Tensor], Hashable, dict[str, Edges]]] = {}
_MOST_READINGS = 4


def _readings(x: Tensor) -> dict[str, Edges]:
    kept = _READ.get(id(x))
    return kept[2] if kept is not None and kept[1] == _C.stamp(x) else {}


def remember(x: Tensor, num_nodes: NodeCount | None, edges: Edges) -> None:
    if modes.in_dynamic_mode() and (stamp := _C.stamp(x)) is not None:
        address, table = id(x), _READ
        readings = [*_readings(x).items(), (repr(num_nodes), edges)][-_MOST_READINGS:]
        table[address] = weakref.ref(x, lambda _: table.pop(address)), stamp, dict(readings)


def recall(x: Tensor, num_nodes: NodeCount | None) -> Edges | None:
    return _readings(x).get(repr(num_nodes)) if modes.in_dynamic_mode() else None
