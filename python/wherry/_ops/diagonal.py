"""Diagonals and triangles."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING

from .. import _C
from .._core.conversion import as_tensor
from .._core.dtypes import DTypeLike
from .._core.errors import FailedCheck, composite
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
    """Return a diagonal, the elements at position i on `axis1` and `i + offset` on `axis2`.

    Args:
        x: Has at least two axes, in any layout.
        offset: 0 is the main diagonal, 1 the one above it, and -1 the one below.
        axis1, axis2: The axes that are taken as the rows and the columns.

    Returns:
        A dense tensor with the other axes of `x`, and then the diagonal. It is a view, or of a
        sparse tensor a copy.

    Examples:
        >>> wherry.diagonal(wherry.to_tensor([[1, 2, 3], [4, 5, 6]]), offset=1).tolist()
        [2, 6]
    """
    return _C.diagonal(x, offset, axis1, axis2)


def diagonal_scatter(
    x: Tensor, y: Tensor, offset: int = 0, axis1: int = 0, axis2: int = 1, name: str | None = None
) -> Tensor:
    """Return a copy of `x` with a diagonal replaced by `y`.

    Afterwards `diagonal(out, offset, axis1, axis2)` equals `y`. The gradient on that diagonal goes
    to `y`, and the rest to `x`.

    Args:
        x: Has at least two axes, in any layout.
        y: Has the dtype of `x` and exactly the diagonal's shape, which is the other axes of `x` and
            then the diagonal's length. It is not broadcast.
        offset: 0 is the main diagonal, 1 the one above it, and -1 the one below.
        axis1, axis2: The axes that are taken as the rows and the columns.

    Returns:
        A tensor like `x`. A sparse one also stores the whole diagonal.

    Examples:
        >>> x, y = wherry.zeros([2, 3]), wherry.to_tensor([7.0, 8.0])
        >>> wherry.diagonal_scatter(x, y, offset=1).tolist()
        [[0.0, 7.0, 0.0], [0.0, 0.0, 8.0]]
    """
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
    """`diagonal_scatter` under another name."""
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
    """Set a matrix's diagonal, or the elements whose indices are all equal, to `value`, in place.

    Args:
        x: A matrix, or a tensor with more axes that all have one size.
        value: A number.
        offset: 0 is the main diagonal, 1 the one above it, and -1 the one below. With more than two
            axes it must be 0.
        wrap: Whether a tall matrix's diagonal starts again one row after it ends.

    Returns:
        `x` itself.

    Examples:
        >>> wherry.zeros([4, 2], "int64").fill_diagonal_(7, wrap=True).tolist()
        [[7, 0], [0, 7], [0, 0], [7, 0]]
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
    """Return square matrices with the last axis of `input` on a diagonal, and zeros elsewhere.

    Args:
        input: Dense, [..., length].
        offset: 0 is the main diagonal, 1 the one above it, and -1 the one below.
        dim1, dim2: The axes of the result that are the rows and the columns.

    Returns:
        A tensor with one more axis, by default [..., n, n], where n is `length + abs(offset)`.

    Examples:
        >>> wherry.diag_embed(wherry.to_tensor([[1, 2], [3, 4]])).tolist()
        [[[1, 0], [0, 2]], [[3, 0], [0, 4]]]
    """
    return _C.diag_embed(as_tensor(input), offset, dim1, dim2, 0)


@composite
def diag(x: Tensor, offset: int = 0, padding_value: float = 0, name: str | None = None) -> Tensor:
    """Return a matrix with a vector on a diagonal, or a copy of a matrix's diagonal.

    Args:
        x: A dense vector, or a matrix of any layout.
        offset: 0 is the main diagonal, 1 the one above it, and -1 the one below.
        padding_value: The other elements of a new matrix. It is ignored if `x` is a matrix.

    Returns:
        For a vector, a dense square matrix of size `len(x) + abs(offset)`; `sparse.diags` makes a
        sparse one. For a matrix, a dense vector.

    Examples:
        >>> wherry.diag(wherry.to_tensor([1, 2])).tolist()
        [[1, 0], [0, 2]]
        >>> wherry.diag(wherry.to_tensor([[1, 2], [3, 4]])).tolist()
        [1, 4]
    """
    if _C.rank(x) > 2:
        raise ValueError(f"diag: x must be a vector or a matrix, but has shape {x.shape}")
    if x.ndim < 2:
        return _C.diag_embed(x, offset, 0, 1, padding_value)
    return _C.clone(_C.diagonal(x, offset, 0, 1))


@composite
def diagflat(x: Tensor, offset: int = 0, name: str | None = None) -> Tensor:
    """Return a matrix with all the elements of `x` on a diagonal, in row-major order.

    Args:
        x: A dense tensor of any shape.
        offset: 0 is the main diagonal, 1 the one above it, and -1 the one below.

    Returns:
        A square matrix of size `x.size + abs(offset)`.

    Examples:
        >>> wherry.diagflat(wherry.to_tensor([[1], [2]]), offset=1).tolist()
        [[0, 1, 0], [0, 0, 2], [0, 0, 0]]
    """
    return _C.diag_embed(_C.flatten(x, 0, -1), offset, 0, 1, 0)


@composite
def trace(
    x: Tensor, offset: int = 0, axis1: int = 0, axis2: int = 1, name: str | None = None
) -> Tensor:
    """Return the sum of a diagonal.

    Args:
        x: Has at least two axes, in any layout.
        offset, axis1, axis2: Choose the diagonal, as in `diagonal`.

    Returns:
        A dense tensor with the other axes of `x`, and its dtype. A matrix gives a 0-D one.

    Examples:
        >>> wherry.trace(wherry.to_tensor([[1, 2], [3, 4]])).item()
        5
    """
    return _C.sum(_C.diagonal(x, offset, axis1, axis2), -1, False).astype(x.dtype)


def tril_indices(
    row: int, col: int | None = None, offset: int = 0, dtype: DTypeLike = "int64"
) -> Tensor:
    """Return the positions that `tril` keeps in a matrix.

    Args:
        row, col: The numbers of rows and of columns; by default it is square.
        offset: The highest diagonal to keep. 0 is the main one, and -1 the one below it.
        dtype: The dtype of the result.

    Returns:
        The rows and the columns, [2, count], in row-major order.

    Examples:
        >>> wherry.tril_indices(3, offset=-1).tolist()
        [[1, 2, 2], [0, 0, 1]]
    """
    everywhere = _C.full(True, "bool", [row, row if col is None else col])
    return _C.cast(_C.nonzero(_C.tril(everywhere, offset)).T, dtype)


def triu_indices(
    row: int, col: int | None = None, offset: int = 0, dtype: DTypeLike = "int64"
) -> Tensor:
    """Return the positions that `triu` keeps in a matrix.

    Args:
        row, col: The numbers of rows and of columns; by default it is square.
        offset: The lowest diagonal to keep. 0 is the main one, and 1 the one above it.
        dtype: The dtype of the result.

    Returns:
        The rows and the columns, [2, count], in row-major order.

    Examples:
        >>> wherry.triu_indices(3, offset=1).tolist()
        [[0, 0, 1], [1, 2, 2]]
    """
    everywhere = _C.full(True, "bool", [row, row if col is None else col])
    return _C.cast(_C.nonzero(_C.triu(everywhere, offset)).T, dtype)


@aliased
def triu(x: Tensor, diagonal: int = 0, name: str | None = None) -> Tensor:
    """Return the upper triangle of each matrix, with zeros below it.

    Args:
        x: [..., rows, columns], in any layout.
        diagonal: The lowest diagonal to keep. 0 is the main one, and 1 the one above it.

    Returns:
        A copy with the shape and the layout of `x`.

    Examples:
        >>> wherry.triu(wherry.to_tensor([[1, 2, 3], [4, 5, 6]]), 1).tolist()
        [[0, 2, 3], [0, 0, 6]]
    """
    return _C.triu(x, diagonal)


@aliased
def tril(x: Tensor, diagonal: int = 0, name: str | None = None) -> Tensor:
    """Return the lower triangle of each matrix, with zeros above it.

    Args:
        x: [..., rows, columns], in any layout.
        diagonal: The highest diagonal to keep. 0 is the main one, and -1 the one below it.

    Returns:
        A copy with the shape and the layout of `x`.

    Examples:
        >>> wherry.tril(wherry.to_tensor([[1, 2, 3], [4, 5, 6]])).tolist()
        [[1, 0, 0], [4, 5, 0]]
    """
    return _C.tril(x, diagonal)
