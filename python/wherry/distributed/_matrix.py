"""A sparse matrix whose rows are spread over the ranks.

A rank's entries fall in two blocks. The inner one meets the rows of the operand that the rank holds
itself. The outer one meets rows that are fetched from others, and is kept compact: it has only the
rows and columns that it uses.
"""

from __future__ import annotations

import copy
import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

from .. import _C
from .._core.errors import WrongType
from .._core.tensor import Tensor
from .._core.transfer import device_guard
from .._ops.creation import to_tensor
from ..autograd import no_grad
from ._exchange import collective, describe, exchange, gather_ints, spans_of
from ._launch import init_parallel_env

_OVERLAP_THRESHOLD = 1 << 23  # multiplications


@dataclass
class _Plan:
    """Which rows cross between ranks."""

    name: str  # tells this matrix from another, when the ranks agree
    wanted: Tensor  # this rank's rows of the operand that others need, rank by rank
    sent: list[int]
    received: list[int]
    border: Tensor  # this rank's rows that have outer entries

    def back(self) -> _Plan:
        """Return the plan of the latest exchange's transpose, for its gradient.

        Its name has the exchange's number, so the gradients of two products are never mixed up.
        """
        name = f"the transpose of {self.name} (exchange {init_parallel_env()._agreements})"
        return replace(self, name=name, sent=self.received, received=self.sent)

    def swap(self, x: Tensor, work: Callable[[], object], overlap: bool) -> Tensor:
        description = f"{self.name} and {x.dtype.name.lower()} rows of shape {x.shape[1:]}"
        spans = spans_of(self.sent)
        y = exchange("SplitMatrix.matmul", description, x, spans, self.received, work, overlap)
        return _linear(y, x, self, lambda g, back: back.swap(g, lambda: None, False))

    def swap_overlapped(self, rows: Tensor, inner: Tensor, x: Tensor) -> tuple[Tensor, Tensor]:
        """Return the rows that come in exchange for `rows`, and meanwhile `inner @ x`."""
        products: list[Tensor] = []
        large = inner.nnz() * (x.shape[1] if x.ndim == 2 else 1) > _OVERLAP_THRESHOLD
        received = self.swap(rows, lambda: products.append(inner @ x), large)
        return received, products[0]


def _linear(
    y: Tensor, x: Tensor, plan: _Plan, adjoint: Callable[[Tensor, _Plan], Tensor]
) -> Tensor:
    """Record `y`, which `plan` has just given, as a linear function of `x`."""
    if x.stop_gradient or not _C.is_grad_enabled():
        return y
    rule, back = collective(adjoint, "SplitMatrix.matmul"), plan.back()
    return _C.with_linear_gradient(y, [x], lambda arguments: [rule(arguments[0], back)])


def _forward(x: Tensor, plan: _Plan, inner: Tensor, outer: Tensor) -> Tensor:
    fetched, y = plan.swap_overlapped(_C.index_select(x, plan.wanted, 0), inner, x)
    _C.index_add_(y, plan.border, 0, outer @ fetched)
    return y


def _backward(g: Tensor, plan: _Plan, inner: Tensor, outer: Tensor) -> Tensor:
    returned, y = plan.swap_overlapped(outer @ _C.index_select(g, plan.border, 0), inner, g)
    _C.index_add_(y, plan.wanted, 0, returned)
    return y


def _values(x: Tensor) -> Tensor:
    """Return one number for each entry, given those or a sparse matrix."""
    if not x.is_sparse():
        return x
    return (x.to_sparse_coo(2) if x.is_sparse_coo() else x).values()


def _given(x: object) -> str:
    return describe(x) if isinstance(x, Tensor) else type(x).__name__


def _operand_rows(operand_rows: int | None, heights: list[int], columns: int) -> int:
    group = init_parallel_env()
    if operand_rows is not None:
        return operator.index(operand_rows)
    if sum(heights) == columns:
        return heights[group.rank]
    return columns * (group.rank + 1) // group.world_size - columns * group.rank // group.world_size


def _compact(indices: Tensor) -> tuple[Tensor, Tensor]:
    """Return the distinct indices, and where each of `indices` is among them."""
    distinct, _, places, _ = _C.unique(indices, 0)
    return distinct, places


class SplitMatrix:
    """A sparse matrix of which this rank holds `rows`: COO or CSR, with all the columns.

    The ranks' rows follow one another. This rank holds `operand_rows` rows of each dense operand:
    by default its own rows if the matrix is square, and else an equal share. `.shape` is that of
    the whole matrix, and `.rows` and `.operand_rows` are ranges.
    """

    _made = 0

    @collective
    def __init__(self, rows: Tensor, operand_rows: int | None = None) -> None:
        group = init_parallel_env()
        if not (isinstance(rows, Tensor) and rows.is_sparse() and rows.ndim == 2):
            raise TypeError(f"SplitMatrix: rows must be a sparse matrix, not {rows!r}")
        if operand_rows is not None and not (
            hasattr(operand_rows, "__index__") and operand_rows >= 0
        ):
            raise ValueError(f"SplitMatrix: operand_rows must be a count, not {operand_rows!r}")
        height, columns = rows.shape
        description = f"{rows.dtype.name.lower()} rows of {columns} columns"
        heights = [n for (n,) in gather_ints("SplitMatrix", description, [height])]
        own = _operand_rows(operand_rows, heights, columns)
        widths, entries = zip(
            *gather_ints("SplitMatrix", description, [own, len(_values(rows))]), strict=True
        )
        if sum(widths) != columns:
            raise ValueError(
                f"SplitMatrix: the ranks' operand_rows, {list(widths)}, must add up to the "
                f"{columns} columns"
            )
        self.shape = [sum(heights), columns]
        self.rows = range(*spans_of(heights)[group.rank])
        self.operand_rows = range(*spans_of(widths)[group.rank])
        self._entries: int = sum(entries)
        self._holder = group.rank, group.world_size
        SplitMatrix._made += 1
        with device_guard(rows):
            self._make_plan(rows.to_sparse_coo(2), [end for _, end in spans_of(widths)])
        self._take(rows)

    def _make_plan(self, rows: Tensor, ends: list[int]) -> None:
        first, stop = self.operand_rows.start, self.operand_rows.stop
        indices = rows.indices()
        self._is_inner = (indices[1] >= first) & (indices[1] < stop)
        self._outer_entries = _C.nonzero(~self._is_inner).flatten()
        outer = _C.index_select(indices, self._outer_entries, 1).astype("int64")
        (border, outer_rows), (fetched, outer_cols) = _compact(outer[0]), _compact(outer[1])
        inner = _C.stack([_C.masked_select(axis, self._is_inner) for axis in indices], 0)
        del indices
        inner[1] -= first
        self._inner = _pattern(inner, [len(self.rows), stop - first])
        self._outer = _pattern(_C.stack([outer_rows, outer_cols], 0), [len(border), len(fetched)])

        below = [0, *(int((fetched < end).sum()) for end in ends)]
        received = [end - begin for begin, end in pairwise(below)]
        ones = [1] * len(ends)
        sent = exchange("SplitMatrix", "counts", to_tensor(received), spans_of(ones), ones).tolist()
        wanted = exchange("SplitMatrix", "requests", fetched, spans_of(received), sent) - first
        name = f"matrix {SplitMatrix._made} of shape {self.shape}"
        self._plan = _Plan(name, wanted, sent, received, border)

    def _take(self, source: Tensor) -> None:
        """Values that need a gradient are read at each product, since training changes them."""
        self._trained = None if source.stop_gradient else source
        with no_grad():
            self._inner, self._outer = self._blocks(source)
        vars(self).pop("_adjoints", None)

    def _blocks(self, source: Tensor) -> tuple[Tensor, Tensor]:
        values = _values(source)
        return (
            self._inner.with_values(_C.masked_select(values, self._is_inner)),
            self._outer.with_values(_C.index_select(values, self._outer_entries, 0)),
        )

    @cached_property
    def _adjoints(self) -> tuple[Tensor, Tensor]:
        inner, outer = self._inner.T, self._outer.T
        return (inner.conj(), outer.conj()) if inner.is_complex() else (inner, outer)

    def nnz(self) -> int:
        """Return the entries of all ranks together."""
        return self._entries

    def with_values(self, values: Tensor) -> SplitMatrix:
        """Return the matrix with other values for this rank's entries, and the same plan."""
        shape = self._is_inner.shape
        if not isinstance(values, Tensor) or values.is_sparse() or values.shape != shape:
            raise ValueError(
                f"with_values: values must be a dense tensor of shape {shape}, not {_given(values)}"
            )
        other = copy.copy(self)
        other._take(values)
        return other

    @collective
    def matmul(self, x: Tensor) -> Tensor:
        """Return this rank's rows of the product, given its rows of the dense operand.

        A backward pass takes the gradient of the sum of all ranks' losses.
        """
        group, own = init_parallel_env(), len(self.operand_rows)
        if self._holder != (group.rank, group.world_size):
            raise ValueError(
                f"SplitMatrix.matmul: this is the share of rank {self._holder[0]} of "
                f"{self._holder[1]}, not that of rank {group.rank} of {group.world_size}"
            )
        if not isinstance(x, Tensor) or x.is_sparse() or x.ndim not in (1, 2) or len(x) != own:
            raise ValueError(
                f"SplitMatrix.matmul: x must be a dense vector or matrix with this rank's {own} "
                f"rows, not {_given(x)}"
            )
        if x.dtype != self._inner.dtype:
            raise WrongType(
                f"SplitMatrix.matmul: the matrix is {self._inner.dtype.name.lower()} but x is "
                f"{x.dtype.name.lower()}; cast one of them"
            )
        if self._trained is not None:
            return _forward(x, self._plan, *self._blocks(self._trained))
        return self._constant(x, self._plan, False)

    __matmul__ = matmul

    def _constant(self, x: Tensor, plan: _Plan, transposed: bool) -> Tensor:
        """One node of the tape, so that the backward pass also computes while it communicates."""
        with no_grad():
            if transposed:
                y = _backward(x, plan, *self._adjoints)
            else:
                y = _forward(x, plan, self._inner, self._outer)
        return _linear(y, x, plan, lambda g, back: self._constant(g, back, not transposed))

    def __repr__(self) -> str:
        return f"SplitMatrix(shape={self.shape}, nnz={self._entries}, rows={self.rows})"


def _pattern(indices: Tensor, shape: list[int]) -> Tensor:
    return _C.sparse_coo_tensor(indices, _C.full(False, "bool", [indices.shape[1]]), shape)
