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
    """Return `x`, with its negative elements times `negative_slope`.

    Args:
        x: Of any shape, dense or sparse.
        negative_slope: The slope below 0.

    Examples:
        >>> from wherry.nn import functional as F
        >>> F.leaky_relu(wherry.to_tensor([-2.0, 3.0]), 0.25).tolist()
        [-0.5, 3.0]
    """
    return _C.leaky_relu(x, negative_slope)


def sigmoid(x: Tensor, name: str | None = None) -> Tensor:
    """Return `1 / (1 + exp(-x))`."""
    return _C.sigmoid(x)


def elu(x: Tensor, alpha: float = 1.0, name: str | None = None) -> Tensor:
    """Return `x` where it is positive, and `alpha * (exp(x) - 1)` elsewhere.

    Args:
        x: Of any shape, dense or sparse.
        alpha: Far below 0 the result approaches `-alpha`.

    Examples:
        >>> from wherry.nn import functional as F
        >>> [round(value, 4) for value in F.elu(wherry.to_tensor([-20.0, -1.0, 3.0])).tolist()]
        [-1.0, -0.6321, 3.0]
    """
    return _C.elu(x, alpha)


def log_sigmoid(x: Tensor, name: str | None = None) -> Tensor:
    """Return the logarithm of the sigmoid."""
    return _C.log_sigmoid(x)


def softmax(
    x: Tensor, axis: int = -1, dtype: DTypeLike | None = None, name: str | None = None
) -> Tensor:
    """Return `exp(x) / sum(exp(x))`, with the sum along `axis`.

    Args:
        x: The scores. In a sparse tensor only the stored entries take part.
        axis: The axis along which the result sums to 1.
        dtype: If given, `x` is cast to it first.

    Returns:
        A tensor like `x`.

    Examples:
        >>> from wherry.nn import functional as F
        >>> [round(value, 4) for value in F.softmax(wherry.to_tensor([1.0, 3.0]).log()).tolist()]
        [0.25, 0.75]
    """
    return _C.softmax(x if dtype is None else x.astype(dtype), axis)


def log_softmax(
    x: Tensor, axis: int = -1, dtype: DTypeLike | None = None, name: str | None = None
) -> Tensor:
    """Return the logarithm of the softmax, `x - log(sum(exp(x)))`, without overflow.

    Args:
        x: Dense scores.
        axis: The axis of the sum.
        dtype: If given, `x` is cast to it first.

    Returns:
        A tensor like `x`.

    Examples:
        >>> from wherry.nn import functional as F
        >>> [round(value, 4) for value in F.log_softmax(wherry.to_tensor([0.0, 2.0])).tolist()]
        [-2.1269, -0.1269]
    """
    return _C.log_softmax(x if dtype is None else x.astype(dtype), axis)


def celu(x: Tensor, alpha: float = 1.0, name: str | None = None) -> Tensor:
    """Return `x` where it is positive, and `alpha * (exp(x / alpha) - 1)` elsewhere.

    Args:
        x: Of any shape, dense or sparse.
        alpha: Not 0. If it is positive, the result approaches `-alpha` far below 0.

    Examples:
        >>> from wherry.nn import functional as F
        >>> [round(value, 4) for value in F.celu(wherry.to_tensor([-2.0, 3.0]), 2.0).tolist()]
        [-1.2642, 3.0]
    """
    return _C.celu(x, alpha)


def selu(
    x: Tensor,
    scale: float = 1.0507009873554805,
    alpha: float = 1.6732632423543772,
    name: str | None = None,
) -> Tensor:
    """Return `scale * elu(x, alpha)`.

    Args:
        x: Of any shape, dense or sparse.
        scale, alpha: With the defaults, standard normal inputs keep mean 0 and variance 1.

    Examples:
        >>> from wherry.nn import functional as F
        >>> [round(value, 4) for value in F.selu(wherry.to_tensor([-20.0, 1.0])).tolist()]
        [-1.7581, 1.0507]
    """
    return _C.selu(x, scale, alpha)


@aliased
def gelu(x: Tensor, approximate: bool | str = False, name: str | None = None) -> Tensor:
    """Return `x` times the standard normal distribution function at `x`.

    Args:
        x: Of any shape, dense or sparse.
        approximate: With True or "tanh", that function is taken as
            `(1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x**3))) / 2`. False or "none" is exact.

    Examples:
        >>> from wherry.nn import functional as F
        >>> [round(value, 4) for value in F.gelu(wherry.to_tensor([-1.0, 0.0, 1.0])).tolist()]
        [-0.1587, 0.0, 0.8413]
    """
    if isinstance(approximate, str):
        approximate = bool(option_code("gelu", "approximate", approximate, {"none": 0, "tanh": 1}))
    return _C.gelu(x, approximate)


@aliased
def silu(x: Tensor, inplace: bool = False, name: str | None = None) -> Tensor:
    """Return `x * sigmoid(x)`.

    Args:
        x: Of any shape, dense or sparse.
        inplace: Whether to write the result to `x`.

    Examples:
        >>> from wherry.nn import functional as F
        >>> [round(value, 4) for value in F.silu(wherry.to_tensor([-1.0, 0.0, 1.0])).tolist()]
        [-0.2689, 0.0, 0.7311]
    """
    return apply_in_place(x, _C.silu) if inplace else _C.silu(x)


def swish(x: Tensor, name: str | None = None) -> Tensor:
    """`silu` under another name."""
    return _C.silu(x)


def mish(x: Tensor, name: str | None = None) -> Tensor:
    """Return `x * tanh(softplus(x))`."""
    return _C.mish(x)


@aliased
def softplus(x: Tensor, beta: float = 1, threshold: float = 20, name: str | None = None) -> Tensor:
    """Return `log(1 + exp(beta * x)) / beta`, a smooth `relu`.

    Args:
        x: Dense, of any shape.
        beta: A larger one makes the corner sharper.
        threshold: Where `beta * x` is above this, the result is `x`.

    Examples:
        >>> from wherry.nn import functional as F
        >>> [round(value, 4) for value in F.softplus(wherry.to_tensor([-20.0, 0.0, 30.0])).tolist()]
        [0.0, 0.6931, 30.0]
    """
    return _C.softplus(x, beta, threshold)


def softsign(x: Tensor, name: str | None = None) -> Tensor:
    """Return `x / (1 + |x|)`."""
    return _C.softsign(x)


def softshrink(x: Tensor, threshold: float = 0.5, name: str | None = None) -> Tensor:
    """Return `x` moved towards zero by `threshold`, but not past it.

    Args:
        x: Of any shape, dense or sparse.
        threshold: 0 or more.

    Examples:
        >>> from wherry.nn import functional as F
        >>> F.softshrink(wherry.to_tensor([-2.0, 0.25, 2.0]), 0.5).tolist()
        [-1.5, 0.0, 1.5]
    """
    return _C.softshrink(x, threshold)


def hardshrink(x: Tensor, threshold: float = 0.5, name: str | None = None) -> Tensor:
    """Return `x`, with zeros where `abs(x)` is below `threshold`.

    Args:
        x: Of any shape, dense or sparse.
        threshold: An element of exactly this size stays.

    Examples:
        >>> from wherry.nn import functional as F
        >>> F.hardshrink(wherry.to_tensor([-2.0, 0.25, 0.5]), 0.5).tolist()
        [-2.0, 0.0, 0.5]
    """
    return _C.hardshrink(x, threshold)


def tanhshrink(x: Tensor, name: str | None = None) -> Tensor:
    """Return `x - tanh(x)`."""
    return _C.tanhshrink(x)


def hardtanh(x: Tensor, min: float = -1.0, max: float = 1.0, name: str | None = None) -> Tensor:
    """Return `x` limited to [min, max].

    Args:
        x: Of any shape. It may be sparse if the range holds 0.
        min, max: The ends of the range.

    Examples:
        >>> from wherry.nn import functional as F
        >>> F.hardtanh(wherry.to_tensor([-2.0, 0.5, 2.0])).tolist()
        [-1.0, 0.5, 1.0]
    """
    return _C.hardtanh(x, min, max)


def hardsigmoid(
    x: Tensor, slope: float = 0.1666667, offset: float = 0.5, name: str | None = None
) -> Tensor:
    """Return `slope * x + offset`, limited to [0, 1].

    Args:
        x: Dense, of any shape.
        slope, offset: With the defaults, the line rises from 0 at -3 to 1 at 3.

    Examples:
        >>> from wherry.nn import functional as F
        >>> F.hardsigmoid(wherry.to_tensor([-4.0, 0.0, 4.0])).tolist()
        [0.0, 0.5, 1.0]
    """
    return _C.hardsigmoid(x, slope, offset)


def hardswish(x: Tensor, name: str | None = None) -> Tensor:
    """Return `x * relu6(x + 3) / 6`."""
    return _C.hardswish(x)


def thresholded_relu(
    x: Tensor, threshold: float = 1.0, value: float = 0.0, name: str | None = None
) -> Tensor:
    """Return `x` where it is above `threshold`, and `value` elsewhere.

    Args:
        x: Of any shape. It may be sparse if 0 stays 0.
        threshold: The largest element that is replaced.
        value: What replaces it.

    Examples:
        >>> from wherry.nn import functional as F
        >>> F.thresholded_relu(wherry.to_tensor([0.5, 1.0, 2.0])).tolist()
        [0.0, 0.0, 2.0]
    """
    return _C.thresholded_relu(x, threshold, value)


def prelu(x: Tensor, weight: Tensor, data_format: str = "NCHW", name: str | None = None) -> Tensor:
    """Return `x`, with its negative elements times `weight`, which can be learnt.

    Args:
        x: Dense, [batch, channels, ...]; or of any shape, for one weight.
        weight: One number, or [channels].
        data_format: "NC", "NCL", "NCHW" or "NCDHW" for channels on axis 1; "NLC", "NHWC" or "NDHWC"
            for channels last.

    Examples:
        >>> from wherry.nn import functional as F
        >>> x = wherry.to_tensor([[-4.0, -4.0], [4.0, 4.0]])
        >>> F.prelu(x, wherry.to_tensor([0.5, 0.25])).tolist()
        [[-2.0, -1.0], [4.0, 4.0]]
    """
    return _C.prelu(x, weight, option_code("prelu", "data_format", data_format, _CHANNEL_AXES))


def rrelu(
    x: Tensor,
    lower: float = 1 / 8,
    upper: float = 1 / 3,
    training: bool = True,
    name: str | None = None,
) -> Tensor:
    """Return `leaky_relu` with a random slope for each element.

    Args:
        x: Of any shape; dense if the slopes are drawn.
        lower, upper: The slopes are drawn uniformly from [lower, upper), within [0, 1].
        training: If False, every slope is `(lower + upper) / 2`.

    Examples:
        >>> from wherry.nn import functional as F
        >>> F.rrelu(wherry.to_tensor([-8.0, 3.0]), 0.25, 0.75, training=False).tolist()
        [-4.0, 3.0]
    """
    return _C.rrelu(x, lower, upper, training)


def maxout(x: Tensor, groups: int, axis: int = 1, name: str | None = None) -> Tensor:
    """Return the largest of each run of `groups` elements along `axis`.

    Args:
        x: A dense tensor.
        groups: The length of a run, which divides the size of the axis.
        axis: That of the channels.

    Returns:
        The shape of `x`, with that size divided by `groups`.

    Examples:
        >>> from wherry.nn import functional as F
        >>> F.maxout(wherry.to_tensor([[1.0, 5.0, 4.0, 2.0]]), 2).tolist()
        [[5.0, 4.0]]
    """
    return _C.maxout(x, groups, axis)


@aliased
def glu(x: Tensor, axis: int = -1, name: str | None = None) -> Tensor:
    """Return `a * sigmoid(b)`, for the two halves `a` and `b` of `x` along `axis`.

    Args:
        x: A dense tensor.
        axis: An axis of even size.

    Returns:
        The shape of `x`, with that size halved.

    Examples:
        >>> from wherry.nn import functional as F
        >>> F.glu(wherry.to_tensor([2.0, 6.0, 0.0, 0.0])).tolist()
        [1.0, 3.0]
    """
    return _C.glu(x, axis)


def swiglu(x: Tensor, y: Tensor | None = None, name: str | None = None) -> Tensor:
    """Return `silu(x) * y`.

    Args:
        x: The gate. Without `y`, the two halves of its last axis stand for `x` and `y`.
        y: Broadcasts with `x`.

    Examples:
        >>> from wherry.nn import functional as F
        >>> x = wherry.to_tensor([0.0, 1.0, 10.0, 10.0])
        >>> [round(value, 4) for value in F.swiglu(x).tolist()]
        [0.0, 7.3106]
    """
    return _C.swiglu(x, -1) if y is None else _C.multiply(_C.silu(x), y)


def gumbel_softmax(
    x: Tensor, temperature: float = 1.0, hard: bool = False, axis: int = -1, name: str | None = None
) -> Tensor:
    """Return the softmax of `(x + noise) / temperature`, with noise from Gumbel's distribution.

    This is a draw of a class that has a gradient.

    Args:
        x: Dense scores, such as the logarithms of probabilities.
        temperature: Positive. A lower one brings the result nearer to one-hot.
        hard: Whether the result is one-hot, a draw from `softmax(x)`, with the soft one's gradient.
        axis: That of the classes.

    Returns:
        A tensor like `x`.

    Examples:
        >>> from wherry.nn import functional as F
        >>> F.gumbel_softmax(wherry.to_tensor([0.0, 100.0, 0.0]), hard=True).tolist()
        [0.0, 1.0, 0.0]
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
    """`log_sigmoid` under another name."""
    return _C.log_sigmoid(x)
