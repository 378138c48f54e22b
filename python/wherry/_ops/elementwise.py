"""Elementwise operations. Operands broadcast."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .. import _C

if TYPE_CHECKING:
    from .._core.tensor import Tensor
    from .._core.types import Operand


def neg(x: Tensor, name: str | None = None) -> Tensor:
    """Return the negative of each element."""
    return _C.neg(x)


def abs(x: Tensor, name: str | None = None) -> Tensor:
    """Return the magnitude of each element."""
    return _C.abs(x)


def sign(x: Tensor, name: str | None = None) -> Tensor:
    """Return the sign of each element."""
    return _C.sign(x)


def square(x: Tensor, name: str | None = None) -> Tensor:
    """Return the square of each element."""
    return _C.square(x)


def sqrt(x: Tensor, name: str | None = None) -> Tensor:
    """Return the square root of each element."""
    return _C.sqrt(x)


def rsqrt(x: Tensor, name: str | None = None) -> Tensor:
    """Return 1 over the square root of each element."""
    return _C.rsqrt(x)


def reciprocal(x: Tensor, name: str | None = None) -> Tensor:
    """Return the reciprocal of each element."""
    return _C.reciprocal(x)


def exp(x: Tensor, name: str | None = None) -> Tensor:
    """Return the exponential of each element."""
    return _C.exp(x)


def expm1(x: Tensor, name: str | None = None) -> Tensor:
    """Return exp(x) - 1 of each element."""
    return _C.expm1(x)


def log(x: Tensor, name: str | None = None) -> Tensor:
    """Return the natural logarithm of each element."""
    return _C.log(x)


def log1p(x: Tensor, name: str | None = None) -> Tensor:
    """Return log(1 + x) of each element."""
    return _C.log1p(x)


def sin(x: Tensor, name: str | None = None) -> Tensor:
    """Return the sine of each element."""
    return _C.sin(x)


def cos(x: Tensor, name: str | None = None) -> Tensor:
    """Return the cosine of each element."""
    return _C.cos(x)


def tan(x: Tensor, name: str | None = None) -> Tensor:
    """Return the tangent of each element."""
    return _C.tan(x)


def asin(x: Tensor, name: str | None = None) -> Tensor:
    """Return the arcsine of each element."""
    return _C.asin(x)


def atan(x: Tensor, name: str | None = None) -> Tensor:
    """Return the arctangent of each element."""
    return _C.atan(x)


def sinh(x: Tensor, name: str | None = None) -> Tensor:
    """Return the hyperbolic sine of each element."""
    return _C.sinh(x)


def cosh(x: Tensor, name: str | None = None) -> Tensor:
    """Return the hyperbolic cosine of each element."""
    return _C.cosh(x)


def tanh(x: Tensor, name: str | None = None) -> Tensor:
    """Return the hyperbolic tangent of each element."""
    return _C.tanh(x)


def asinh(x: Tensor, name: str | None = None) -> Tensor:
    """Return the inverse hyperbolic sine of each element."""
    return _C.asinh(x)


def atanh(x: Tensor, name: str | None = None) -> Tensor:
    """Return the inverse hyperbolic tangent of each element."""
    return _C.atanh(x)


def floor(x: Tensor, name: str | None = None) -> Tensor:
    """Return the floor of each element."""
    return _C.floor(x)


def ceil(x: Tensor, name: str | None = None) -> Tensor:
    """Return the ceiling of each element."""
    return _C.ceil(x)


def conj(x: Tensor, name: str | None = None) -> Tensor:
    """Return the complex conjugate of each element."""
    return _C.conj(x)


def real(x: Tensor, name: str | None = None) -> Tensor:
    """Return the real part of each element."""
    return _C.real(x)


def imag(x: Tensor, name: str | None = None) -> Tensor:
    """Return the imaginary part of each element."""
    return _C.imag(x)


def deg2rad(x: Tensor, name: str | None = None) -> Tensor:
    """Convert degrees to radians."""
    return _C.deg2rad(x)


def rad2deg(x: Tensor, name: str | None = None) -> Tensor:
    """Convert radians to degrees."""
    return _C.rad2deg(x)


def isnan(x: Tensor, name: str | None = None) -> Tensor:
    """Return where `x` is NaN."""
    return _C.isnan(x)


def isinf(x: Tensor, name: str | None = None) -> Tensor:
    """Return where `x` is infinite."""
    return _C.isinf(x)


def isfinite(x: Tensor, name: str | None = None) -> Tensor:
    """Return where `x` is finite."""
    return _C.isfinite(x)


def logical_not(x: Tensor, name: str | None = None) -> Tensor:
    """Return where `x` is zero."""
    return _C.logical_not(x)


def bitwise_not(x: Tensor, name: str | None = None) -> Tensor:
    """Return `~x`."""
    return _C.bitwise_not(x)


def add(x: Tensor, y: Operand, name: str | None = None) -> Tensor:
    """Return `x + y`."""
    return _C.add(x, y)


def subtract(x: Tensor, y: Operand, name: str | None = None) -> Tensor:
    """Return `x - y`."""
    return _C.subtract(x, y)


def multiply(x: Tensor, y: Operand, name: str | None = None) -> Tensor:
    """Return `x * y`."""
    return _C.multiply(x, y)


def divide(x: Tensor, y: Operand, name: str | None = None) -> Tensor:
    """Return `x / y`; integers give float32."""
    return _C.divide(x, y)


def floor_divide(x: Tensor, y: Operand, name: str | None = None) -> Tensor:
    """Return `x // y`, rounded down."""
    return _C.floor_divide(x, y)


def remainder(x: Tensor, y: Operand, name: str | None = None) -> Tensor:
    """Return `x % y`, with the sign of `y`."""
    return _C.remainder(x, y)


def pow(x: Tensor, y: Operand, name: str | None = None) -> Tensor:
    """Return `x ** y`."""
    return _C.pow(x, y)


def maximum(x: Tensor, y: Operand, name: str | None = None) -> Tensor:
    """Return the larger of `x` and `y`; NaN wins."""
    return _C.maximum(x, y)


def minimum(x: Tensor, y: Operand, name: str | None = None) -> Tensor:
    """Return the smaller of `x` and `y`; NaN wins."""
    return _C.minimum(x, y)


def equal(x: Tensor, y: Operand, name: str | None = None) -> Tensor:
    """Return `x == y`."""
    return _C.equal(x, y)


def not_equal(x: Tensor, y: Operand, name: str | None = None) -> Tensor:
    """Return `x != y`."""
    return _C.not_equal(x, y)


def less_than(x: Tensor, y: Operand, name: str | None = None) -> Tensor:
    """Return `x < y`."""
    return _C.less_than(x, y)


def less_equal(x: Tensor, y: Operand, name: str | None = None) -> Tensor:
    """Return `x <= y`."""
    return _C.less_equal(x, y)


def greater_than(x: Tensor, y: Operand, name: str | None = None) -> Tensor:
    """Return `x > y`."""
    return _C.greater_than(x, y)


def greater_equal(x: Tensor, y: Operand, name: str | None = None) -> Tensor:
    """Return `x >= y`."""
    return _C.greater_equal(x, y)


def logical_and(x: Tensor, y: Operand, name: str | None = None) -> Tensor:
    """Return where both are nonzero."""
    return _C.logical_and(x, y)


def logical_or(x: Tensor, y: Operand, name: str | None = None) -> Tensor:
    """Return where either is nonzero."""
    return _C.logical_or(x, y)


def logical_xor(x: Tensor, y: Operand, name: str | None = None) -> Tensor:
    """Return where just one is nonzero."""
    return _C.logical_xor(x, y)


def bitwise_and(x: Tensor, y: Operand, name: str | None = None) -> Tensor:
    """Return `x & y`."""
    return _C.bitwise_and(x, y)


def bitwise_or(x: Tensor, y: Operand, name: str | None = None) -> Tensor:
    """Return `x | y`."""
    return _C.bitwise_or(x, y)


def bitwise_xor(x: Tensor, y: Operand, name: str | None = None) -> Tensor:
    """Return `x ^ y`."""
    return _C.bitwise_xor(x, y)
