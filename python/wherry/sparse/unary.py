"""Functions of one sparse tensor."""

from __future__ import annotations

import builtins

from .. import _C
from .._core.dtypes import DTypeLike
from .._core.tensor import Tensor
from .._core.types import Ints, Operand
from .._ops import manipulation
from .._ops.elementwise import (
    abs,
    asin,
    asinh,
    atan,
    atanh,
    deg2rad,
    expm1,
    isnan,
    log1p,
    neg,
    rad2deg,
    sin,
    sinh,
    sqrt,
    square,
    tan,
    tanh,
)
from .._ops.manipulation import reshape, transpose
from .._paddle.aliases import aliased

__all__ = [
    "abs",
    "asin",
    "asinh",
    "atan",
    "atanh",
    "cast",
    "coalesce",
    "deg2rad",
    "drop_zeros",
    "expm1",
    "full_like",
    "isnan",
    "log1p",
    "max",
    "mean",
    "min",
    "neg",
    "norm",
    "pca_lowrank",
    "pow",
    "rad2deg",
    "reshape",
    "sin",
    "sinh",
    "slice",
    "sqrt",
    "square",
    "sum",
    "tan",
    "tanh",
    "transpose",
]


@aliased
def sum(
    x: Tensor,
    axis: Ints | None = None,
    dtype: DTypeLike | None = None,
    keepdim: bool = False,
    name: str | None = None,
) -> Tensor:
    """Return the sum as a sparse tensor, in Paddle's shape.

    The last reduced axes stay, at size 1, so that COO keeps one sparse axis and CSR two.
    """
    if dtype is None:
        return _C.sparse_sum(x, axis, keepdim)
    return _C.sparse_sum(x.astype(dtype), axis, keepdim).astype(dtype)


@aliased
def mean(
    x: Tensor, axis: Ints | None = None, keepdim: bool = False, name: str | None = None
) -> Tensor:
    """Return the mean of the stored entries alone, in the shape that `sum` gives."""
    return _C.sparse_mean(x, axis, keepdim)


@aliased
def max(
    x: Tensor, axis: Ints | None = None, keepdim: bool = False, name: str | None = None
) -> Tensor:
    """Return the largest of the stored entries alone, in the shape that `sum` gives."""
    return _C.sparse_max(x, axis, keepdim)


@aliased
def min(
    x: Tensor, axis: Ints | None = None, keepdim: bool = False, name: str | None = None
) -> Tensor:
    """Return the smallest of the stored entries alone, in the shape that `sum` gives."""
    return _C.sparse_min(x, axis, keepdim)


@aliased
def norm(
    x: Tensor,
    p: float = 2,
    axis: Ints | None = None,
    keepdim: bool = False,
    name: str | None = None,
) -> Tensor:
    """Return the vector p-norm of the stored entries alone, in the shape that `sum` gives."""
    return _C.sparse_norm(x, p, axis, keepdim)


def full_like(
    x: Tensor, fill_value: Operand, dtype: DTypeLike | None = None, name: str | None = None
) -> Tensor:
    """Return `fill_value` at each position that `x` stores."""
    return _C.sparse_full_like(x, fill_value, dtype)


def pow(x: Tensor, factor: float, name: str | None = None) -> Tensor:
    """Raise the stored values to the power `factor`."""
    return _C.sparse_pow(x, factor)


def cast(
    x: Tensor,
    index_dtype: DTypeLike | None = None,
    value_dtype: DTypeLike | None = None,
    name: str | None = None,
) -> Tensor:
    """Change the dtype of the indices, of the values, or both."""
    return _C.sparse_cast(x, index_dtype, value_dtype)


def coalesce(x: Tensor, name: str | None = None) -> Tensor:
    """Sort the entries and sum duplicates."""
    return _C.coalesce(x)


def slice(x: Tensor, axes: Ints, starts: Ints, ends: Ints, name: str | None = None) -> Tensor:
    """Return the part from `starts` to `ends` along `axes`."""
    return manipulation.slice(x, axes, starts, ends)


def drop_zeros(x: Tensor, name: str | None = None) -> Tensor:
    """Return `x` without the entries that are zero."""
    return _C.drop_zeros(x)


def pca_lowrank(
    x: Tensor, q: int | None = None, center: bool = True, niter: int = 2, name: str | None = None
) -> tuple[Tensor, ...]:
    """Return dense U, S and V of `q` columns, with `x`, less its column means, about U S V^H.

    `q` is at most 6 by default. It is randomised, and each of `niter` passes sharpens it.
    """
    if q is None:
        q = builtins.min([6, *(size for size in _C.shape(x)[-2:] if size >= 0)])
    return tuple(_C.pca_lowrank(x, q, center, niter))
