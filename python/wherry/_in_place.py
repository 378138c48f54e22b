"""Arithmetic in place. The result must have the shape and the dtype of `x`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from . import _C, _elementwise
from ._indexing import replaced

if TYPE_CHECKING:
    from ._tensor import Tensor
    from ._types import Operand


def add_(x: Tensor, y: Operand, name: str | None = None) -> Tensor:
    """`add` in place."""
    return replaced(x, _C.add, y)


def subtract_(x: Tensor, y: Operand, name: str | None = None) -> Tensor:
    """`subtract` in place."""
    return replaced(x, _C.subtract, y)


def multiply_(x: Tensor, y: Operand, name: str | None = None) -> Tensor:
    """`multiply` in place."""
    return replaced(x, _C.multiply, y)


def divide_(x: Tensor, y: Operand, name: str | None = None) -> Tensor:
    """`divide` in place."""
    return replaced(x, _C.divide, y)


def scale_(
    x: Tensor, scale: Operand = 1.0, bias: float = 0.0, bias_after_scale: bool = True
) -> Tensor:
    """`scale` in place."""
    return replaced(x, _elementwise.scale, scale, bias, bias_after_scale)


def fill_(x: Tensor, value: Operand) -> Tensor:
    """Set every element to `value`, which for a sparse tensor must be 0."""
    _C.replace(x, _C.full_like(x, value, None))
    return x


def zero_(x: Tensor) -> Tensor:
    """Set every element to 0."""
    return fill_(x, 0)
