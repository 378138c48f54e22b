"""Arithmetic with options, arithmetic in place, and running sums.

The result of an operation in place must have the shape and the dtype of `x`.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from .. import _C
from .._core.dtypes import DataType, DTypeLike
from .._core.types import Operand
from .._paddle.aliases import aliased
from ._in_place import apply_in_place

if TYPE_CHECKING:
    from .._core.tensor import Tensor

NOT_EXPORTED = ("add_", "divide_", "multiply_", "scale_", "subtract_")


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


_scale = scale  # for `scale_`, whose parameter hides the name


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


def add_(x: Tensor, y: Operand, name: str | None = None) -> Tensor:
    """`add` in place."""
    return apply_in_place(x, _C.add, y)


def subtract_(x: Tensor, y: Operand, name: str | None = None) -> Tensor:
    """`subtract` in place."""
    return apply_in_place(x, _C.subtract, y)


def multiply_(x: Tensor, y: Operand, name: str | None = None) -> Tensor:
    """`multiply` in place."""
    return apply_in_place(x, _C.multiply, y)


def divide_(x: Tensor, y: Operand, name: str | None = None) -> Tensor:
    """`divide` in place."""
    return apply_in_place(x, _C.divide, y)


def scale_(
    x: Tensor, scale: Operand = 1.0, bias: float = 0.0, bias_after_scale: bool = True
) -> Tensor:
    """`scale` in place."""
    return apply_in_place(x, _scale, scale, bias, bias_after_scale)
