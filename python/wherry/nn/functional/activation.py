"""Activations."""

from __future__ import annotations

from ... import _C
from ..._core.arguments import option_code
from ..._core.dtypes import DTypeLike
from ..._core.tensor import Tensor
from ..._ops._in_place import apply_in_place
from ..._ops.elementwise import tanh as tanh
from ..._paddle.aliases import aliased

_CHANNEL_AXES = {"NC": 1, "NCL": 1, "NCHW": 1, "NCDHW": 1, "NLC": -1, "NHWC": -1, "NDHWC": -1}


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


def celu(x: Tensor, alpha: float = 1.0, name: str | None = None) -> Tensor:
    """Return `x` where it is positive, and `alpha * (exp(x / alpha) - 1)` elsewhere."""
    return _C.celu(x, alpha)


def selu(
    x: Tensor,
    scale: float = 1.0507009873554805,
    alpha: float = 1.6732632423543772,
    name: str | None = None,
) -> Tensor:
    """Return `scale * elu(x, alpha)`."""
    return _C.selu(x, scale, alpha)


@aliased
def gelu(x: Tensor, approximate: bool | str = False, name: str | None = None) -> Tensor:
    """Return `x` times the standard normal distribution function at `x`.

    With `approximate` True or "tanh", that function is taken as
    `(1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x**3))) / 2`.
    """
    if isinstance(approximate, str):
        approximate = bool(option_code("gelu", "approximate", approximate, {"none": 0, "tanh": 1}))
    return _C.gelu(x, approximate)


@aliased
def silu(x: Tensor, inplace: bool = False, name: str | None = None) -> Tensor:
    """Return `x * sigmoid(x)`."""
    return apply_in_place(x, _C.silu) if inplace else _C.silu(x)


def swish(x: Tensor, name: str | None = None) -> Tensor:
    """`silu`."""
    return _C.silu(x)


def mish(x: Tensor, name: str | None = None) -> Tensor:
    """Return `x * tanh(softplus(x))`."""
    return _C.mish(x)


@aliased
def softplus(x: Tensor, beta: float = 1, threshold: float = 20, name: str | None = None) -> Tensor:
    """Return `log(1 + exp(beta * x)) / beta`, or `x` where `beta * x` is above `threshold`."""
    return _C.softplus(x, beta, threshold)


def softsign(x: Tensor, name: str | None = None) -> Tensor:
    """Return `x / (1 + |x|)`."""
    return _C.softsign(x)


def softshrink(x: Tensor, threshold: float = 0.5, name: str | None = None) -> Tensor:
    """Return `x` moved towards zero by `threshold`, but not past it."""
    return _C.softshrink(x, threshold)


def hardshrink(x: Tensor, threshold: float = 0.5, name: str | None = None) -> Tensor:
    """Return `x`, with zeros where `|x|` is below `threshold`."""
    return _C.hardshrink(x, threshold)


def tanhshrink(x: Tensor, name: str | None = None) -> Tensor:
    """Return `x - tanh(x)`."""
    return _C.tanhshrink(x)


def hardtanh(x: Tensor, min: float = -1.0, max: float = 1.0, name: str | None = None) -> Tensor:
    """Return `x` limited to [min, max]."""
    return _C.hardtanh(x, min, max)


def hardsigmoid(
    x: Tensor, slope: float = 0.1666667, offset: float = 0.5, name: str | None = None
) -> Tensor:
    """Return `slope * x + offset`, limited to [0, 1]."""
    return _C.hardsigmoid(x, slope, offset)


def hardswish(x: Tensor, name: str | None = None) -> Tensor:
    """Return `x * relu6(x + 3) / 6`."""
    return _C.hardswish(x)


def thresholded_relu(
    x: Tensor, threshold: float = 1.0, value: float = 0.0, name: str | None = None
) -> Tensor:
    """Return `x` where it is above `threshold`, and `value` elsewhere."""
    return _C.thresholded_relu(x, threshold, value)


def prelu(x: Tensor, weight: Tensor, data_format: str = "NCHW", name: str | None = None) -> Tensor:
    """Return `x`, with its negative elements times `weight`: one number, or one a channel."""
    return _C.prelu(x, weight, option_code("prelu", "data_format", data_format, _CHANNEL_AXES))


def rrelu(
    x: Tensor,
    lower: float = 1 / 8,
    upper: float = 1 / 3,
    training: bool = True,
    name: str | None = None,
) -> Tensor:
    """`leaky_relu` with each slope drawn from [lower, upper), or unless `training` their mean."""
    return _C.rrelu(x, lower, upper, training)


def maxout(x: Tensor, groups: int, axis: int = 1, name: str | None = None) -> Tensor:
    """Return the largest of each run of `groups` elements along `axis`."""
    return _C.maxout(x, groups, axis)


@aliased
def glu(x: Tensor, axis: int = -1, name: str | None = None) -> Tensor:
    """Return `a * sigmoid(b)`, for the two halves of `x` along `axis`."""
    return _C.glu(x, axis)


def swiglu(x: Tensor, y: Tensor | None = None, name: str | None = None) -> Tensor:
    """Return `silu(x) * y`. Without `y`, they are the two halves of the last axis."""
    return _C.swiglu(x, -1) if y is None else _C.multiply(_C.silu(x), y)


def gumbel_softmax(
    x: Tensor, temperature: float = 1.0, hard: bool = False, axis: int = -1, name: str | None = None
) -> Tensor:
    """Return the softmax of `(x + noise) / temperature`, with noise from Gumbel's distribution.

    With `hard` the result is one-hot, a draw from `softmax(x)`, and has the soft one's gradient.
    """
    return _C.gumbel_softmax(x, temperature, hard, axis)


def relu_(x: Tensor, name: str | None = None) -> Tensor:
    """`relu` in place."""
    return apply_in_place(x, relu)


def elu_(x: Tensor, alpha: float = 1.0, name: str | None = None) -> Tensor:
    """`elu` in place."""
    return apply_in_place(x, elu, alpha)


def leaky_relu_(x: Tensor, negative_slope: float = 0.01, name: str | None = None) -> Tensor:
    """`leaky_relu` in place."""
    return apply_in_place(x, leaky_relu, negative_slope)


def hardtanh_(x: Tensor, min: float = -1.0, max: float = 1.0, name: str | None = None) -> Tensor:
    """`hardtanh` in place."""
    return apply_in_place(x, hardtanh, min, max)


def thresholded_relu_(
    x: Tensor, threshold: float = 1.0, value: float = 0.0, name: str | None = None
) -> Tensor:
    """`thresholded_relu` in place."""
    return apply_in_place(x, thresholded_relu, threshold, value)


def tanh_(x: Tensor, name: str | None = None) -> Tensor:
    """`tanh` in place."""
    return apply_in_place(x, tanh)


def softmax_(
    x: Tensor, axis: int = -1, dtype: DTypeLike | None = None, name: str | None = None
) -> Tensor:
    """`softmax` in place."""
    return apply_in_place(x, softmax, axis, dtype)


@aliased
def logsigmoid(x: Tensor, name: str | None = None) -> Tensor:
    """`log_sigmoid`."""
    return _C.log_sigmoid(x)
