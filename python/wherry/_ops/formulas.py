"""Elementwise functions that are formulas of others, and those with options."""

from __future__ import annotations

from math import inf
from math import nan as _NAN
from typing import TYPE_CHECKING, cast

from .. import _C
from .._core.dtypes import DataType
from .._core.errors import composite
from .._core.types import Operand
from .._paddle.aliases import _write_to_out, aliased

if TYPE_CHECKING:
    from .._core.tensor import Tensor

NOT_METHODS = ("complex", "positive")


@aliased
def round(x: Tensor, decimals: int = 0, name: str | None = None) -> Tensor:
    """Round to `decimals` places, with a tie going to the even digit. Integers stay as they are."""
    return _C.round(x, decimals)


@aliased
def frac(x: Tensor, name: str | None = None) -> Tensor:
    """Return `x - trunc(x)`."""
    return _C.frac(x)


@aliased
def logit(x: Tensor, eps: float | None = None, name: str | None = None) -> Tensor:
    """Return `log(x / (1 - x))`, after limiting `x` to [eps, 1 - eps] if `eps` is given."""
    return _C.logit(x, eps or 0.0)


@aliased
def sinc(x: Tensor, name: str | None = None) -> Tensor:
    """Return `sin(pi * x) / (pi * x)`, which is 1 at 0."""
    return _C.sinc(x)


@aliased
def stanh(
    x: Tensor, scale_a: float = 0.67, scale_b: float = 1.7159, name: str | None = None
) -> Tensor:
    """Return `scale_b * tanh(scale_a * x)`."""
    return _C.stanh(x, scale_a, scale_b)


@aliased
def erfinv(x: Tensor, name: str | None = None) -> Tensor:
    """Return the inverse of `erf`."""
    return _C.erfinv(x)


@aliased
def lgamma(x: Tensor, name: str | None = None) -> Tensor:
    """Return the logarithm of the magnitude of the gamma function."""
    return _C.lgamma(x)


@aliased
def gammaln(x: Tensor, name: str | None = None) -> Tensor:
    """`lgamma`."""
    return _C.lgamma(x)


@aliased
def digamma(x: Tensor, name: str | None = None) -> Tensor:
    """Return the derivative of `lgamma`."""
    return _C.digamma(x)


@aliased
def nan_to_num(
    x: Tensor,
    nan: float = 0.0,
    posinf: float | None = None,
    neginf: float | None = None,
    name: str | None = None,
) -> Tensor:
    """Replace NaN and the infinities; those by default with the dtype's last finite numbers."""
    return _C.nan_to_num(
        x, nan, _NAN if posinf is None else posinf, _NAN if neginf is None else neginf
    )


@aliased
def isposinf(x: Tensor, name: str | None = None) -> Tensor:
    """Return where `x` is positive infinity."""
    return _C.equal(x, inf)


@aliased
def isneginf(x: Tensor, name: str | None = None) -> Tensor:
    """Return where `x` is negative infinity."""
    return _C.equal(x, -inf)


@aliased
def isreal(x: Tensor, name: str | None = None) -> Tensor:
    """Return where the imaginary part is zero."""
    return _C.logical_not(_C.imag(x))


@aliased
def negative(x: Tensor, name: str | None = None) -> Tensor:
    """`neg`."""
    return _C.neg(x)


@aliased
def positive(x: Tensor, name: str | None = None) -> Tensor:
    """Return `x` itself, which may not be bool."""
    if _C.dtype(x) == DataType.BOOL.value:
        raise TypeError("positive: it has no meaning for bool operands")
    return x


@aliased
def sgn(x: Tensor, name: str | None = None) -> Tensor:
    """`sign`."""
    return _C.sign(x)


@composite
@aliased
def mod(x: Tensor, y: Operand, name: str | None = None) -> Tensor:
    """`remainder`."""
    return _C.remainder(x, y)


@composite
@aliased
def floor_mod(x: Tensor, y: Operand, name: str | None = None) -> Tensor:
    """`remainder`."""
    return _C.remainder(x, y)


@aliased
def atan2(x: Tensor, y: Operand, name: str | None = None) -> Tensor:
    """Return the angle whose tangent is `x / y`, in the quadrant that their signs give."""
    return _C.atan2(x, y)


@aliased
def hypot(x: Tensor, y: Operand, name: str | None = None) -> Tensor:
    """Return `sqrt(x**2 + y**2)`, without overflow in the squares."""
    return _C.hypot(x, y)


@aliased
def copysign(x: Tensor, y: Operand, name: str | None = None) -> Tensor:
    """Return the magnitude of `x` with the sign of `y`."""
    return _C.copysign(x, y)


@aliased
def fmax(x: Tensor, y: Operand, name: str | None = None) -> Tensor:
    """Return the larger of `x` and `y`; NaN loses."""
    return _C.fmax(x, y)


@aliased
def fmin(x: Tensor, y: Operand, name: str | None = None) -> Tensor:
    """Return the smaller of `x` and `y`; NaN loses."""
    return _C.fmin(x, y)


@aliased
def logaddexp(x: Tensor, y: Operand, name: str | None = None) -> Tensor:
    """Return `log(exp(x) + exp(y))`, without overflow."""
    return _C.logaddexp(x, y)


@aliased
def heaviside(x: Tensor, y: Operand, name: str | None = None) -> Tensor:
    """Return 1 where `x` is positive, `y` where it is zero, and 0 elsewhere."""
    return _C.heaviside(x, y)


@aliased
def lerp(x: Tensor, y: Operand, weight: Operand, name: str | None = None) -> Tensor:
    """Return `x + weight * (y - x)`."""
    return _C.lerp(x, y, weight)


@aliased
def bitwise_left_shift(
    x: Tensor,
    y: Operand,
    is_arithmetic: bool = True,
    out: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """Return `x << y`, which is the same whether or not it `is_arithmetic`."""
    shifted = _C.bitwise_left_shift(x, y)
    return shifted if out is None else cast("Tensor", _write_to_out(out, shifted))


@aliased
def bitwise_right_shift(
    x: Tensor,
    y: Operand,
    is_arithmetic: bool = True,
    out: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """Return `x >> y`. It shifts in copies of the sign bit, or unless `is_arithmetic` zeros."""
    shifted = _C.bitwise_right_shift(x, y, is_arithmetic)
    return shifted if out is None else cast("Tensor", _write_to_out(out, shifted))


@aliased
def angle(x: Tensor, name: str | None = None) -> Tensor:
    """Return the angle of each element from the positive real axis, in radians."""
    return _C.angle(x)


@aliased
def complex(real: Tensor, imag: Tensor, name: str | None = None) -> Tensor:
    """Return the complex numbers with these parts."""
    return _C.complex(real, imag)


def _widened(x: Tensor) -> Tensor:
    return _C.cast(x, "float32") if _C.dtype(x) < DataType.FLOAT32.value else x


@composite
@aliased
def polar(abs: Tensor, angle: Tensor, name: str | None = None) -> Tensor:
    """Return the complex numbers with these magnitudes and angles."""
    size, turn = _widened(abs), _widened(angle)
    return _C.complex(*(_C.multiply(size, f(turn)) for f in (_C.cos, _C.sin)))


@aliased
def as_real(x: Tensor, name: str | None = None) -> Tensor:
    """Return a copy of complex `x` with the two parts along a new last axis."""
    return _C.as_real(x)


@aliased
def as_complex(x: Tensor, name: str | None = None) -> Tensor:
    """Return the complex numbers whose two parts lie along the last axis of `x`, as a copy."""
    if x.ndim == 0 or x.shape[-1] != 2:
        raise ValueError(f"as_complex: the last size of x must be 2, but its shape is {x.shape}")
    return _C.complex(x[..., 0], x[..., 1])
