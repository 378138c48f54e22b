"""A sparse matrix whose rows are spread over the ranks.

A rank's entries fall in two blocks. The inner one meets the rows of the operand that the rank holds
itself. The outer one meets rows that are fetched from others, and is kept compact: it has only the
rows and columns that it uses.
"""

from __future__ import annotations

import copy
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from .. import _C
from .._creation import to_tensor
from .._placing import beside
from .._tensor import Tensor
from ..autograd import no_grad
from ._exchange import collective, exchange, share, spans_of
from ._launch import init_parallel_env

_WORTH_A_THREAD = 1 << 23  # multiplications


@dataclass
class _Plan:
    """Which rows cross between ranks. The way back is the same, reversed."""

    name: str  # tells this matrix from another, when the ranks agree
    wanted: Tensor  # this rank's rows of the operand that others need, rank by rank
    sent: list[int]
    received: list[int]
    border: Tensor  # this rank's rows that have outer entries

    def swap(
        self, x: Tensor, back: bool, work: Callable[[], object] | None = None, overlap: bool = False
    ) -> Tensor:
        sent, received = (self.received, self.sent) if back else (self.sent, self.received)
        terms = (
            f"{'the transpose of ' * back}{self.name} and {x.dtype.name.lower()} rows of shape "
            f"{x.shape[1:]}"
        )
        y = exchange("SplitMatrix.matmul", terms, x, spans_of(sent), received, work, overlap)
        return _linear(y, x, lambda g: self.swap(g, not back))


def _linear(y: Tensor, x: Tensor, adjoint: Callable[[Tensor], Tensor]) -> Tensor:
    """Record `y` as a linear function of `x`."""
    if x.stop_gradient or not _C.is_grad_enabled():
        return y
    rule = collective(adjoint, "SplitMatrix.matmul")
    return _C.with_linear_gradient(y, [x], lambda arguments: [rule(arguments[0])])


def _operand_rows(operand_rows: int | None, heights: list[int], columns: int) -> int:
    group = init_parallel_env()
    if operand_rows is not None:
        return operand_rows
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

    __module__ = "wherry.distributed"
    _made = 0

    @collective
    def __init__(self, rows: Tensor, operand_rows: int | None = None) -> None:
        group = init_parallel_env()
        if not (isinstance(rows, Tensor) and rows.is_sparse() and rows.ndim == 2):
            raise TypeError(f"SplitMatrix: rows must be a sparse matrix, not {rows!r}")
        if operand_rows is not None and not (isinstance(operand_rows, int) and operand_rows >= 0):
            raise ValueError(f"SplitMatrix: operand_rows must be a count, not {operand_rows!r}")
        height, columns = rows.shape
        terms = f"{rows.dtype.name.lower()} rows of {columns} columns"
        heights = [n for (n,) in share("SplitMatrix", terms, [height])]
        own = _operand_rows(operand_rows, heights, columns)
        widths, entries = zip(*share("SplitMatrix", terms, [own, rows.nnz()]), strict=True)
        if sum(widths) != columns:
            raise ValueError(
                f"SplitMatrix: the ranks' operand_rows, {list(widths)}, must add up to the "
                f"{columns} columns"
            )
        self.shape = [sum(heights), columns]
        self.rows = range(*spans_of(heights)[group.rank])
        self.operand_rows = range(*spans_of(widths)[group.rank])
        self._entries: int = sum(entries)
        SplitMatrix._made += 1
        with beside(rows):
            self._make_plan(rows.to_sparse_coo(2), [end for _, end in spans_of(widths)])
        self._take(rows.values())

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

    def _take(self, values: Tensor) -> None:
        """Values that need a gradient are read at each product, since training changes them."""
        self._trained = None if values.stop_gradient else values
        with no_grad():
            self._inner, self._outer = self._blocks(values)
        vars(self).pop("_transposes", None)

    def _blocks(self, values: Tensor) -> tuple[Tensor, Tensor]:
        return (
            self._inner.with_values(_C.masked_select(values, self._is_inner)),
            self._outer.with_values(_C.index_select(values, self._outer_entries, 0)),
        )

    @cached_property
    def _transposes(self) -> tuple[Tensor, Tensor]:
        return self._inner.T, self._outer.T

    def nnz(self) -> int:
        """Return the entries of all ranks together."""
        return self._entries

    def with_values(self, values: Tensor) -> SplitMatrix:
        """Return the matrix with other values for this rank's entries, and the same plan."""
        if not isinstance(values, Tensor) or values.shape != self._is_inner.shape:
            raise ValueError(
                f"with_values: values must be a tensor of shape {self._is_inner.shape}, "
                f"not {values!r}"
            )
        other = copy.copy(self)
        other._take(values)
        return other

    @collective
    def matmul(self, x: Tensor) -> Tensor:
        """Return this rank's rows of the product, given its rows of the dense operand.

        A backward pass takes the gradient of the sum of all ranks' losses.
        """
        own = len(self.operand_rows)
        if not isinstance(x, Tensor) or x.is_sparse() or x.ndim not in (1, 2) or len(x) != own:
            given = f"shape {x.shape}" if isinstance(x, Tensor) else type(x).__name__
            raise ValueError(
                f"SplitMatrix.matmul: x must be a dense vector or matrix with this rank's {own} "
                f"rows, not {given}"
            )
        if self._trained is not None:
            return self._forward(x, *self._blocks(self._trained))
        return self._constant(x, False)

    __matmul__ = matmul

    def _swap_beside(
        self, rows: Tensor, back: bool, inner: Tensor, x: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return the rows that come in exchange for `rows`, and meanwhile `inner @ x`."""
        products: list[Tensor] = []
        large = inner.nnz() * (x.shape[1] if x.ndim == 2 else 1) > _WORTH_A_THREAD
        received = self._plan.swap(rows, back, lambda: products.append(inner @ x), large)
        return received, products[0]

    def _forward(self, x: Tensor, inner: Tensor, outer: Tensor) -> Tensor:
        plan = self._plan
        fetched, y = self._swap_beside(_C.index_select(x, plan.wanted, 0), False, inner, x)
        _C.index_add_(y, plan.border, 0, outer @ fetched)
        return y

    def _backward(self, g: Tensor) -> Tensor:
        plan, (inner, outer) = self._plan, self._transposes
        returned, y = self._swap_beside(outer @ _C.index_select(g, plan.border, 0), True, inner, g)
        _C.index_add_(y, plan.wanted, 0, returned)
        return y

    def _constant(self, x: Tensor, transposed: bool) -> Tensor:
        """One node of the tape, so that the backward pass also computes while it communicates."""
        with no_grad():
            y = self._backward(x) if transposed else self._forward(x, self._inner, self._outer)
        return _linear(y, x, lambda g: self._constant(g, not transposed))

    def __repr__(self) -> str:
        return f"SplitMatrix(shape={self.shape}, nnz={self._entries}, rows={self.rows})"


def _pattern(indices: Tensor, shape: list[int]) -> Tensor:
    return _C.sparse_coo_tensor(indices, _C.full(False, "bool", [indices.shape[1]]), shape)
