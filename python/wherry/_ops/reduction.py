"""Reductions. An `axis` of None means all of them.

A sparse tensor's unstored zeros count. Its reduction is sparse, or over all its axes dense.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from .. import _C
from .._core.dtypes import DTypeLike
from .._core.types import Ints
from .._paddle.aliases import aliased

if TYPE_CHECKING:
    from .._core.tensor import Tensor


@aliased
def sum(
    x: Tensor,
    axis: Ints | None = None,
    dtype: DTypeLike | None = None,
    keepdim: bool = False,
    name: str | None = None,
) -> Tensor:
    """Return the sum. That of bool or of integers is int64, unless `dtype` is given."""
    if isinstance(dtype, bool):  # PyTorch's order, with keepdim first
        dtype, keepdim = keepdim or None, dtype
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
    """Return the maximum. Tied elements share the gradient."""
    return _C.max(x, axis, keepdim)


@aliased
def min(
    x: Tensor, axis: Ints | None = None, keepdim: bool = False, name: str | None = None
) -> Tensor:
    """Return the minimum. Tied elements share the gradient."""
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
