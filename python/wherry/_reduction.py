"""Reductions and products. An `axis` of None means all of them.

A sparse tensor's unstored zeros count. Its reduction is sparse, or over all its axes dense.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from . import _C
from ._dtype import DataType, DTypeLike
from ._errors import WrongType
from ._spellings import aliased

if TYPE_CHECKING:
    from collections.abc import Callable

    from ._tensor import Tensor
    from ._types import Ints


@aliased
def sum(
    x: Tensor,
    axis: Ints | None = None,
    dtype: DTypeLike | None = None,
    keepdim: bool = False,
    name: str | None = None,
) -> Tensor:
    """Return the sum. That of bool or of integers is int64, unless `dtype` is given."""
    if dtype is None:
        return _C.sum(x, axis, keepdim)
    return _C.sum(x.astype(dtype), axis, keepdim).astype(dtype)


@aliased
def mean(
    x: Tensor,
    axis: Ints | None = None,
    keepdim: bool = False,
    name: str | None = None,
    *,
    dtype: DTypeLike | None = None,
) -> Tensor:
    """Return the mean. That of bool or of integers is float32, unless `dtype` is given."""
    if dtype is None:
        return _C.mean(x, axis, keepdim)
    return _C.mean(x.astype(dtype), axis, keepdim).astype(dtype)


@aliased
def max(
    x: Tensor, axis: Ints | None = None, keepdim: bool = False, name: str | None = None
) -> Tensor:
    """Return the maximum. Each tied element gets the whole gradient."""
    return _C.max(x, axis, keepdim)


@aliased
def min(
    x: Tensor, axis: Ints | None = None, keepdim: bool = False, name: str | None = None
) -> Tensor:
    """Return the minimum. Each tied element gets the whole gradient."""
    return _C.min(x, axis, keepdim)


@aliased
def any(
    x: Tensor, axis: Ints | None = None, keepdim: bool = False, name: str | None = None
) -> Tensor:
    """Return whether any element is nonzero."""
    return _C.any(x, axis, keepdim)


@aliased
def all(
    x: Tensor, axis: Ints | None = None, keepdim: bool = False, name: str | None = None
) -> Tensor:
    """Return whether every element is nonzero."""
    return _C.all(x, axis, keepdim)


def _position(
    find: Callable[[Tensor, int, bool], Tensor],
    x: Tensor,
    axis: int | None,
    keepdim: bool,
    dtype: DTypeLike,
) -> Tensor:
    if axis is not None:
        found = find(x, axis, keepdim).astype(dtype)
    else:
        found = find(_C.flatten(x, 0, -1), 0, False).reshape([1] * (x.ndim * keepdim)).astype(dtype)
    if found.dtype not in (DataType.INT32, DataType.INT64):
        raise WrongType(f"{find.__name__}: dtype must be int32 or int64, not {dtype!r}")
    return found


@aliased
def argmax(
    x: Tensor,
    axis: int | None = None,
    keepdim: bool = False,
    dtype: DTypeLike = "int64",
    name: str | None = None,
) -> Tensor:
    """Return the position of the first largest element, as a dense tensor."""
    return _position(_C.argmax, x, axis, keepdim, dtype)


@aliased
def argmin(
    x: Tensor,
    axis: int | None = None,
    keepdim: bool = False,
    dtype: DTypeLike = "int64",
    name: str | None = None,
) -> Tensor:
    """Return the position of the first smallest element, as a dense tensor."""
    return _position(_C.argmin, x, axis, keepdim, dtype)


def _swap_last(x: Tensor) -> Tensor:
    rank = _C.rank(x)
    return x if rank < 2 else _C.transpose(x, [*range(rank - 2), rank - 1, rank - 2])


@aliased
def matmul(
    x: Tensor,
    y: Tensor,
    transpose_x: bool = False,
    transpose_y: bool = False,
    name: str | None = None,
) -> Tensor:
    """Return the matrix product, with NumPy's rules for vectors and batches."""
    return _C.matmul(_swap_last(x) if transpose_x else x, _swap_last(y) if transpose_y else y)


def _product(operation: str, x: Tensor, y: Tensor, ranks: tuple[int, int]) -> Tensor:
    if (_C.rank(x), _C.rank(y)) != ranks:
        raise ValueError(
            f"{operation}: the operands must be {ranks[0]}-D and {ranks[1]}-D, not of shapes "
            f"{x.shape} and {y.shape}"
        )
    return _C.matmul(x, y)


@aliased
def bmm(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """Multiply two batches of matrices."""
    return _product("bmm", x, y, (3, 3))


def mv(x: Tensor, vec: Tensor, name: str | None = None) -> Tensor:
    """Multiply a matrix, of any layout, by a vector."""
    return _product("mv", x, vec, (2, 1))


@aliased
def dot(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """Return the dot product of two vectors, or of each pair of rows of two matrices."""
    if _C.rank(x) != 2:
        return _product("dot", x, y, (1, 1))
    return _product("dot", x.unsqueeze(1), y.unsqueeze(-1), (3, 3)).flatten()


def addmm(
    input: Tensor,
    x: Tensor,
    y: Tensor,
    beta: float = 1.0,
    alpha: float = 1.0,
    name: str | None = None,
) -> Tensor:
    """Return `beta * input + alpha * (x @ y)`, which is sparse if all three are."""
    return _C.addmm(input, x, y, beta, alpha)
