"""Diagonals and triangles."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING

from .. import _C
from .._core.conversion import as_tensor
from .._core.dtypes import DTypeLike
from .._core.errors import FailedCheck
from .._core.modes import in_dynamic_mode
from .._core.transfer import device_guard
from .._core.types import TensorLike
from .._paddle.aliases import aliased
from ._in_place import apply_in_place

if TYPE_CHECKING:
    from .._core.tensor import Tensor


@aliased
def diagonal(
    x: Tensor, offset: int = 0, axis1: int = 0, axis2: int = 1, name: str | None = None
) -> Tensor:
    """Return a diagonal, which becomes the last axis: a view, or of a sparse tensor a copy."""
    return _C.diagonal(x, offset, axis1, axis2)


def diagonal_scatter(
    x: Tensor, y: Tensor, offset: int = 0, axis1: int = 0, axis2: int = 1, name: str | None = None
) -> Tensor:
    """Return a copy of `x` with a diagonal replaced by `y`."""
    try:
        return _C.diagonal_scatter(x, y, offset, axis1, axis2)
    except TypeError:
        raise
    except ValueError as error:
        raise FailedCheck(*error.args) from None


def _is_plain(x: Tensor) -> bool:
    """Whether `x` is dense, and a write with it is recorded in no program and on no tape."""
    if not (isinstance(x, _C.Handle) and x.is_dense() and in_dynamic_mode()):
        return False
    return not (_C.requires_grad(x) and _C.is_grad_enabled())


def diagonal_scatter_(
    x: Tensor, y: Tensor, offset: int = 0, axis1: int = 0, axis2: int = 1, name: str | None = None
) -> Tensor:
    """`diagonal_scatter` in place. With nothing to record, it touches only the diagonal."""
    if _is_plain(x) and _is_plain(y) and x.dtype == y.dtype:
        with suppress(ValueError, IndexError):  # the general way reports these
            _C.replace(_C.diagonal(x, offset, axis1, axis2), y)
            return x
    return apply_in_place(x, diagonal_scatter, y, offset, axis1, axis2)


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
    with device_guard(x):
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
    elif _is_plain(x) and not isinstance(value, _C.Handle):
        line = _C.diagonal(x, offset, 0, 1)
        _C.replace(line, _C.full_like(line, value, None))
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
    if x.ndim < 2:
        return _C.diag_embed(_C.flatten(x, 0, -1), offset, 0, 1, padding_value)
    return _C.clone(_C.diagonal(x, offset, 0, 1))


def diagflat(x: Tensor, offset: int = 0, name: str | None = None) -> Tensor:
    """Return a matrix with all the elements of `x` on a diagonal."""
    return diag(_C.flatten(x, 0, -1), offset)


def trace(
    x: Tensor, offset: int = 0, axis1: int = 0, axis2: int = 1, name: str | None = None
) -> Tensor:
    """Return the sum of a diagonal, in the dtype of `x`."""
    return _C.sum(_C.diagonal(x, offset, axis1, axis2), -1, False).astype(x.dtype)


def tril_indices(
    row: int, col: int | None = None, offset: int = 0, dtype: DTypeLike = "int64"
) -> Tensor:
    """Return the rows and the columns, [2, count], of the places that `tril` keeps."""
    everywhere = _C.full(True, "bool", [row, row if col is None else col])
    return _C.cast(_C.nonzero(_C.tril(everywhere, offset)).T, dtype)


def triu_indices(
    row: int, col: int | None = None, offset: int = 0, dtype: DTypeLike = "int64"
) -> Tensor:
    """Return the rows and the columns, [2, count], of the places that `triu` keeps."""
    everywhere = _C.full(True, "bool", [row, row if col is None else col])
    return _C.cast(_C.nonzero(_C.triu(everywhere, offset)).T, dtype)


@aliased
def triu(x: Tensor, diagonal: int = 0, name: str | None = None) -> Tensor:
    """Return matrices with zeros below the diagonal that lies `diagonal` columns to the right."""
    return _C.triu(x, diagonal)


@aliased
def tril(x: Tensor, diagonal: int = 0, name: str | None = None) -> Tensor:
    """Return matrices with zeros above the diagonal that lies `diagonal` columns to the right."""
    return _C.tril(x, diagonal)
