"""Reading and replacing slices and diagonals."""

from __future__ import annotations

import builtins
from typing import TYPE_CHECKING

from . import _C
from ._creation import as_tensor
from ._indexing import diagonal_scatter, replaced
from ._placing import beside
from ._shape import int_list, wrap_axis
from ._size import size_list
from ._spellings import aliased

if TYPE_CHECKING:
    from ._tensor import Tensor
    from ._types import Ints, Operand, TensorLike


def _key(operation: str, x: Tensor, axes: Ints, *bounds: Ints) -> tuple[builtins.slice, ...]:
    named = [wrap_axis(operation, axis, _C.rank(x)) for axis in int_list(axes)]
    lists = [size_list(bound) for bound in bounds]
    if any(len(items) != len(set(named)) or len(items) != len(named) for items in lists):
        raise ValueError(
            f"{operation}: axes {named} must be distinct, and as many as each of {lists}"
        )
    given = dict(zip(named, zip(*lists, strict=True), strict=True))
    return tuple(builtins.slice(*given.get(axis, [None])) for axis in range(x.ndim))


def slice(input: Tensor, axes: Ints, starts: Ints, ends: Ints) -> Tensor:
    """Return the part from `starts` to `ends` along `axes`."""
    return input[_key("slice", input, axes, starts, ends)]


def strided_slice(
    x: Tensor, axes: Ints, starts: Ints, ends: Ints, strides: Ints, name: str | None = None
) -> Tensor:
    """Return every `strides`-th position from `starts` to `ends` along `axes`."""
    return x[_key("strided_slice", x, axes, starts, ends, strides)]


def slice_scatter(
    x: Tensor,
    value: Operand,
    axes: Ints,
    starts: Ints,
    ends: Ints,
    strides: Ints,
    name: str | None = None,
) -> Tensor:
    """Return a copy with that strided part replaced by `value`."""
    return _C.slice_scatter(x, _key("slice_scatter", x, axes, starts, ends, strides), value)


def slice_scatter_(
    x: Tensor,
    value: Operand,
    axes: Ints,
    starts: Ints,
    ends: Ints,
    strides: Ints,
    name: str | None = None,
) -> Tensor:
    """`slice_scatter` in place."""
    x[_key("slice_scatter_", x, axes, starts, ends, strides)] = value
    return x


def select_scatter(
    x: Tensor, values: Tensor, axis: int, index: int, name: str | None = None
) -> Tensor:
    """Return a copy with position `index` of `axis` replaced by `values`, of just that shape."""
    axis = wrap_axis("select_scatter", axis, _C.rank(x))
    shape = _C.shape(x)[:axis] + _C.shape(x)[axis + 1 :]
    if len(shape) != _C.rank(values) or any(
        a != b and -1 not in (a, b) for a, b in zip(shape, _C.shape(values), strict=True)
    ):
        raise RuntimeError(f"select_scatter: values must have shape {shape}, not {values.shape}")
    return _C.slice_scatter(x, (*[builtins.slice(None)] * axis, index), values)


def select_scatter_(
    x: Tensor, values: Tensor, axis: int, index: int, name: str | None = None
) -> Tensor:
    """`select_scatter` in place."""
    return replaced(x, select_scatter, values, axis, index)


def diagonal_scatter_(
    x: Tensor, y: Tensor, offset: int = 0, axis1: int = 0, axis2: int = 1, name: str | None = None
) -> Tensor:
    """`diagonal_scatter` in place."""
    return replaced(x, diagonal_scatter, y, offset, axis1, axis2)


def fill_diagonal_tensor(
    x: Tensor, y: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1, name: str | None = None
) -> Tensor:
    """`diagonal_scatter` under its other name."""
    return diagonal_scatter(x, y, offset, dim1, dim2)


def fill_diagonal_tensor_(
    x: Tensor, y: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1, name: str | None = None
) -> Tensor:
    """`fill_diagonal_tensor` in place."""
    return diagonal_scatter_(x, y, offset, dim1, dim2)


def _row_numbers(x: Tensor) -> Tensor:
    with beside(x):
        return _C.arange(0, _C.count_of(x, 0), 1, None)


def fill_diagonal_(
    x: Tensor, value: float, offset: int = 0, wrap: bool = False, name: str | None = None
) -> Tensor:
    """Set a matrix's diagonal, or the elements whose indices are all equal, to `value`.

    With `wrap`, a tall matrix's diagonal starts again one row after it ends.
    """
    shape = _C.shape(x)
    if len(shape) < 2 or (len(shape) > 2 and (len(set(shape)) > 1 or offset)):
        raise ValueError(
            "fill_diagonal_: x must be a matrix, or with offset 0 have equal sizes, but has "
            f"shape {shape}"
        )
    if len(shape) > 2:
        x[(_row_numbers(x),) * len(shape)] = value
    elif wrap:
        rows = _row_numbers(x)
        width = _C.count_of(x, 1)
        steps = rows % (width + 1)
        inside = (steps < width) & (steps + offset >= 0) & (steps + offset < width)
        x[rows[inside], steps[inside] + offset] = value
    else:
        diagonal_scatter_(x, _C.full_like(_C.diagonal(x, offset, 0, 1), value, None), offset)
    return x


def diag_embed(input: TensorLike, offset: int = 0, dim1: int = -2, dim2: int = -1) -> Tensor:
    """Return matrices with the last axis of `input` on a diagonal."""
    return _C.diag_embed(as_tensor(input), offset, dim1, dim2, 0)


def diag(x: Tensor, offset: int = 0, padding_value: float = 0, name: str | None = None) -> Tensor:
    """Return a matrix with a vector on a diagonal, or a copy of a matrix's diagonal."""
    if _C.rank(x) > 2:
        raise ValueError(f"diag: x must be a vector or a matrix, but has shape {x.shape}")
    return (
        _C.diag_embed(_C.flatten(x, 0, -1), offset, 0, 1, padding_value)
        if x.ndim < 2
        else _C.clone(_C.diagonal(x, offset, 0, 1))
    )


@aliased
def triu(x: Tensor, diagonal: int = 0, name: str | None = None) -> Tensor:
    """Return matrices with zeros below the diagonal that lies `diagonal` columns to the right."""
    return _C.triu(x, diagonal)


@aliased
def tril(x: Tensor, diagonal: int = 0, name: str | None = None) -> Tensor:
    """Return matrices with zeros above the diagonal that lies `diagonal` columns to the right."""
    return _C.tril(x, diagonal)
