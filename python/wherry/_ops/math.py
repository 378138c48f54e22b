"""Arithmetic with options, and running sums."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from .. import _C
from .._core.dtypes import DataType, DTypeLike
from .._core.transfer import device_guard
from .._core.types import Operand
from .._paddle.aliases import aliased
from ._in_place import apply_in_place
from .attribute import shape

if TYPE_CHECKING:
    from .._core.tensor import Tensor

NOT_EXPORTED = ("relu", "relu_")


@aliased
def add(x: Tensor, y: Operand, name: str | None = None, *, alpha: float = 1) -> Tensor:
    """Return `x + alpha * y`."""
    return _C.add(x, y if alpha == 1 else y * alpha)  # type: ignore[operator]


@aliased
def subtract(x: Tensor, y: Operand, name: str | None = None, *, alpha: float = 1) -> Tensor:
    """Return `x - alpha * y`."""
    return _C.subtract(x, y if alpha == 1 else y * alpha)  # type: ignore[operator]


@aliased
def divide(
    x: Tensor, y: Operand, name: str | None = None, *, rounding_mode: str | None = None
) -> Tensor:
    """Return `x / y`; with `rounding_mode` "floor" or "trunc", rounded down or towards zero."""
    if rounding_mode is None:
        return _C.divide(x, y)
    if rounding_mode not in ("floor", "trunc"):
        raise ValueError(
            f"divide: rounding_mode must be None, 'floor' or 'trunc', not {rounding_mode!r}"
        )
    return (_C.floor_divide if rounding_mode == "floor" else _C.trunc_divide)(x, y)


def increment(x: Tensor, value: float = 1.0, name: str | None = None) -> Tensor:
    """Add `value` in place to a tensor of one element."""
    if x.size != 1:
        raise ValueError(f"increment: x must hold one element, but has shape {x.shape}")
    return apply_in_place(x, _C.add, int(value) if x.is_integer() else value)


@aliased
def softmax(input: Tensor, dim: int | None = None, dtype: DTypeLike | None = None) -> Tensor:
    """Return the softmax along `dim`: by default 0 for 0, 1 or 3 axes, and otherwise 1."""
    axis = int(_C.rank(input) not in (0, 1, 3)) if dim is None else dim
    return _C.softmax(input if dtype is None else input.astype(dtype), axis)


@aliased
def sigmoid(x: Tensor, name: str | None = None) -> Tensor:
    """Return `1 / (1 + exp(-x))`."""
    return _C.sigmoid(x)


def relu(x: Tensor) -> Tensor:
    """Return `max(x, 0)`."""
    return _C.relu(x)


def relu_(x: Tensor) -> Tensor:
    """`relu` in place."""
    return apply_in_place(x, relu)


def scale(
    x: Tensor,
    scale: Operand = 1.0,
    bias: float = 0.0,
    bias_after_scale: bool = True,
    act: str | None = None,
    name: str | None = None,
) -> Tensor:
    """Return `x * scale + bias`, or `(x + bias) * scale`, in the dtype of `x`.

    `act` names a function to apply to that: "relu", "sigmoid" or "tanh".
    """
    if act is not None:
        if act not in ("relu", "sigmoid", "tanh"):
            raise ValueError(f"scale: act must be 'relu', 'sigmoid' or 'tanh', not {act!r}")
        activation: Callable[[Tensor], Tensor] = getattr(_C, act)
        return activation(x.scale(scale, bias, bias_after_scale))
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
def isclose(
    x: Tensor,
    y: Tensor,
    rtol: float = 1e-05,
    atol: float = 1e-08,
    equal_nan: bool = False,
    name: str | None = None,
) -> Tensor:
    """Return whether `|x - y| <= atol + rtol * |y|`, for each element."""
    return _C.isclose(x, y, rtol, atol, equal_nan)


def equal_all(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """Return whether the shapes and all the elements are equal, as a 0-D tensor."""
    sizes = list(zip(_C.shape(x), _C.shape(y), strict=False))
    if x.ndim != y.ndim or any(a != b and -1 not in (a, b) for a, b in sizes):
        with device_guard(x):
            return _C.full(False, "bool", ())
    if all(-1 not in pair for pair in sizes):
        return _C.allclose(x, y, 0, 0, False)
    common = tuple(
        slice(_C.minimum(*map(_C.number, pair))) for pair in zip(x.shape, y.shape, strict=True)
    )
    return _C.allclose(x[common], y[common], 0, 0, False) & (shape(x) == shape(y)).all()


@aliased
def cumsum(
    x: Tensor, axis: int | None = None, dtype: DTypeLike | None = None, name: str | None = None
) -> Tensor:
    """Return the running sums along `axis`, or of all the elements in turn."""
    x = x if dtype is None else x.astype(dtype)
    sums = _C.cumsum(_C.flatten(x, 0, -1), 0) if axis is None else _C.cumsum(x, axis)
    return sums if dtype is None else sums.astype(dtype)
