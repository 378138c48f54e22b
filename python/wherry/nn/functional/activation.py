"""Activations."""

from __future__ import annotations

from ... import _C
from ..._core.dtypes import DTypeLike
from ..._core.tensor import Tensor
from ..._ops.elementwise import tanh as tanh


def relu(x: Tensor, name: str | None = None) -> Tensor:
    """Return `max(x, 0)`."""
    return _C.relu(x)


def relu6(x: Tensor, name: str | None = None) -> Tensor:
    """Return `x` limited to [0, 6]."""
    return _C.relu6(x)


def leaky_relu(x: Tensor, negative_slope: float = 0.01, name: str | None = None) -> Tensor:
    """Return `x`, with its negative elements times `negative_slope`."""
    return _C.leaky_relu(x, negative_slope)


def sigmoid(x: Tensor, name: str | None = None) -> Tensor:
    """Return `1 / (1 + exp(-x))`."""
    return _C.sigmoid(x)


def elu(x: Tensor, alpha: float = 1.0, name: str | None = None) -> Tensor:
    """Return `x` where it is positive, and `alpha * (exp(x) - 1)` elsewhere."""
    return _C.elu(x, alpha)


def log_sigmoid(x: Tensor, name: str | None = None) -> Tensor:
    """Return the logarithm of the sigmoid."""
    return _C.log_sigmoid(x)


def softmax(
    x: Tensor, axis: int = -1, dtype: DTypeLike | None = None, name: str | None = None
) -> Tensor:
    """Return `exp(x)` scaled to sum to 1 along `axis`. Unstored places are masked."""
    return _C.softmax(x if dtype is None else x.astype(dtype), axis)


def log_softmax(
    x: Tensor, axis: int = -1, dtype: DTypeLike | None = None, name: str | None = None
) -> Tensor:
    """Return the logarithm of the softmax."""
    return _C.log_softmax(x if dtype is None else x.astype(dtype), axis)
