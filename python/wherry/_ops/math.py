"""Arithmetic with options, and running sums."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .. import _C
from .._core.dtypes import DataType, DTypeLike
from .._core.types import Operand
from .._paddle.aliases import aliased

if TYPE_CHECKING:
    from .._core.tensor import Tensor


@aliased
def add(x: Tensor, y: Operand, name: str | None = None, *, alpha: float = 1) -> Tensor:
    """Return `x + alpha * y`."""
    return _C.add(x, y if alpha == 1 else y * alpha)


@aliased
def subtract(x: Tensor, y: Operand, name: str | None = None, *, alpha: float = 1) -> Tensor:
    """Return `x - alpha * y`."""
    return _C.subtract(x, y if alpha == 1 else y * alpha)


@aliased
def sigmoid(x: Tensor, name: str | None = None) -> Tensor:
    """Return `1 / (1 + exp(-x))`."""
    return _C.sigmoid(x)


def scale(
    x: Tensor,
    scale: Operand = 1.0,
    bias: float = 0.0,
    bias_after_scale: bool = True,
    *,
    name: str | None = None,
) -> Tensor:
    """Return `x * scale + bias`, or `(x + bias) * scale`, in the dtype of `x`."""
    if bias == 0:
        return (x * scale).astype(x.dtype)
    return (x * scale + bias if bias_after_scale else (x + bias) * scale).astype(x.dtype)


@aliased
def clip(
    x: Tensor, min: Operand | None = None, max: Operand | None = None, name: str | None = None
) -> Tensor:
    """Limit each element to [min, max]."""
    if isinstance(min, int | float) and isinstance(max, int | float) and min > max:
        raise ValueError(f"clip: min ({min}) is above max ({max})")
    integers = _C.dtype(x) <= DataType.INT64.value and not isinstance(min or max, float)
    limit = 2**63 - 1 if integers else float("inf")
    return _C.clip(x, -limit - 1 if min is None else min, limit if max is None else max)


def allclose(
    x: Tensor,
    y: Tensor,
    rtol: float = 1e-05,
    atol: float = 1e-08,
    equal_nan: bool = False,
    name: str | None = None,
) -> Tensor:
    """Return whether `|x - y| <= atol + rtol * |y|` everywhere, as a 0-D tensor."""
    return _C.allclose(x, y, rtol, atol, equal_nan)


@aliased
def cumsum(
    x: Tensor, axis: int | None = None, dtype: DTypeLike | None = None, name: str | None = None
) -> Tensor:
    """Return the running sums along `axis`, or of all the elements in turn."""
    x = x if dtype is None else x.astype(dtype)
    sums = _C.cumsum(_C.flatten(x, 0, -1), 0) if axis is None else _C.cumsum(x, axis)
    return sums if dtype is None else sums.astype(dtype)
