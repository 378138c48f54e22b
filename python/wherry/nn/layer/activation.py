"""Activations as layers."""

from __future__ import annotations

from ..._core.initializers import Constant
from ..._core.parameter import AttrLike
from ..._core.tensor import Tensor
from .. import functional
from .base import Layer


class ReLU(Layer):
    """`max(x, 0)`, for each element."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__()

    def forward(self, x: Tensor) -> Tensor:
        return functional.relu(x)


class ReLU6(Layer):
    """`min(max(x, 0), 6)`, for each element."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__()

    def forward(self, x: Tensor) -> Tensor:
        return functional.relu6(x)


class LeakyReLU(Layer):
    """`x` where it is positive and `negative_slope * x` elsewhere, for each element.

    Args:
        negative_slope: The slope below zero.

    Examples:
        >>> wherry.nn.LeakyReLU(0.25)(wherry.to_tensor([-2.0, 3.0])).tolist()
        [-0.5, 3.0]
    """

    def __init__(self, negative_slope: float = 0.01, name: str | None = None) -> None:
        super().__init__()
        self._negative_slope = negative_slope

    def forward(self, x: Tensor) -> Tensor:
        return functional.leaky_relu(x, self._negative_slope)


class Softmax(Layer):
    """`exp(x) / sum(exp(x))` along an axis, which turns scores into probabilities.

    The result has the shape of `x`. In a sparse `x`, only the stored entries take part.

    Args:
        axis: The axis along which the result sums to 1.

    Examples:
        >>> wherry.nn.Softmax()(wherry.to_tensor([[0.0, 0.0], [0.0, 1.0]])).numpy().round(2)
        array([[0.5 , 0.5 ],
               [0.27, 0.73]], dtype=float32)
    """

    def __init__(self, axis: int = -1, name: str | None = None) -> None:
        super().__init__()
        self._axis = axis

    def forward(self, x: Tensor) -> Tensor:
        return functional.softmax(x, self._axis)


class LogSoftmax(Layer):
    """`x - log(sum(exp(x)))` along an axis, which turns scores into log-probabilities.

    The result has the shape of `x`. It stays finite where the softmax itself would round to 0.

    Args:
        axis: The axis of the classes.

    Examples:
        >>> wherry.nn.LogSoftmax()(wherry.to_tensor([0.0, 0.0, -200.0])).numpy().round(2)
        array([  -0.69,   -0.69, -200.69], dtype=float32)
    """

    def __init__(self, axis: int = -1, name: str | None = None) -> None:
        super().__init__()
        self._axis = axis

    def forward(self, x: Tensor) -> Tensor:
        return functional.log_softmax(x, self._axis)


class Sigmoid(Layer):
    """`1 / (1 + exp(-x))`, for each element."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__()

    def forward(self, x: Tensor) -> Tensor:
        return functional.sigmoid(x)


class LogSigmoid(Layer):
    """`log(sigmoid(x))`, for each element."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__()

    def forward(self, x: Tensor) -> Tensor:
        return functional.log_sigmoid(x)


class Tanh(Layer):
    """The hyperbolic tangent of each element."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__()

    def forward(self, x: Tensor) -> Tensor:
        return functional.tanh(x)


class ELU(Layer):
    """`x` where it is positive and `alpha * (exp(x) - 1)` elsewhere, for each element.

    Args:
        alpha: Far below zero, the result nears `-alpha`.

    Examples:
        >>> wherry.nn.ELU()(wherry.to_tensor([-9.0, -1.0, 2.0])).numpy().round(2)
        array([-1.  , -0.63,  2.  ], dtype=float32)
    """

    def __init__(self, alpha: float = 1.0, name: str | None = None) -> None:
        super().__init__()
        self._alpha = alpha

    def forward(self, x: Tensor) -> Tensor:
        return functional.elu(x, self._alpha)


class CELU(Layer):
    """`x` where it is positive and `alpha * (exp(x / alpha) - 1)` elsewhere, for each element.

    Unlike that of `ELU`, its slope is continuous at zero for every `alpha`.

    Args:
        alpha: Not 0. If it is positive, the result nears `-alpha` far below zero.

    Examples:
        >>> wherry.nn.CELU(2.0)(wherry.to_tensor([-20.0, -1.0, 2.0])).numpy().round(2)
        array([-2.  , -0.79,  2.  ], dtype=float32)
    """

    def __init__(self, alpha: float = 1.0, name: str | None = None) -> None:
        super().__init__()
        self._alpha = alpha

    def forward(self, x: Tensor) -> Tensor:
        return functional.celu(x, self._alpha)


class SELU(Layer):
    """`scale * elu(x, alpha)`, for each element (Klambauer and others, 2017).

    With the default constants, a standard normal input gives a result of mean 0 and variance 1.

    Args:
        scale: The slope above zero.
        alpha: Far below zero, the result nears `-scale * alpha`.

    Examples:
        >>> wherry.nn.SELU()(wherry.to_tensor([-20.0, 1.0])).numpy().round(2)
        array([-1.76,  1.05], dtype=float32)
    """

    def __init__(
        self,
        scale: float = 1.0507009873554805,
        alpha: float = 1.6732632423543772,
        name: str | None = None,
    ) -> None:
        super().__init__()
        self._scale, self._alpha = scale, alpha

    def forward(self, x: Tensor) -> Tensor:
        return functional.selu(x, self._scale, self._alpha)


class GELU(Layer):
    """`x * Phi(x)` for each element, where Phi is the standard normal distribution function.

    Args:
        approximate: True or "tanh" takes Phi as
            `(1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x**3))) / 2`. False or "none" does not.

    Examples:
        >>> wherry.nn.GELU()(wherry.to_tensor([-1.0, 0.0, 1.0])).numpy().round(2)
        array([-0.16,  0.  ,  0.84], dtype=float32)
    """

    def __init__(self, approximate: bool | str = False, name: str | None = None) -> None:
        super().__init__()
        self._approximate = approximate

    def forward(self, x: Tensor) -> Tensor:
        return functional.gelu(x, self._approximate)


class Silu(Layer):
    """`x * sigmoid(x)`, for each element.

    Args:
        inplace: Whether to write the result into `x`.

    Examples:
        >>> wherry.nn.Silu()(wherry.to_tensor([-1.0, 0.0, 1.0])).numpy().round(2)
        array([-0.27,  0.  ,  0.73], dtype=float32)
    """

    def __init__(self, inplace: bool = False, name: str | None = None) -> None:
        super().__init__()
        self._inplace = inplace

    def forward(self, x: Tensor) -> Tensor:
        return functional.silu(x, self._inplace)


class Swish(Layer):
    """`x * sigmoid(x)`, for each element, as `Silu` is."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__()

    def forward(self, x: Tensor) -> Tensor:
        return functional.swish(x)


class Mish(Layer):
    """`x * tanh(softplus(x))`, for each element."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__()

    def forward(self, x: Tensor) -> Tensor:
        return functional.mish(x)


class Softplus(Layer):
    """`log(1 + exp(beta * x)) / beta` for each element: a smooth `ReLU`.

    Args:
        beta: The larger it is, the sharper the corner at zero.
        threshold: Where `beta * x` is above this, the result is `x` itself.

    Examples:
        >>> wherry.nn.Softplus()(wherry.to_tensor([-9.0, 0.0, 9.0])).numpy().round(2)
        array([0.  , 0.69, 9.  ], dtype=float32)
    """

    def __init__(self, beta: float = 1, threshold: float = 20, name: str | None = None) -> None:
        super().__init__()
        self._beta, self._threshold = beta, threshold

    def forward(self, x: Tensor) -> Tensor:
        return functional.softplus(x, self._beta, self._threshold)


class Softsign(Layer):
    """`x / (1 + |x|)`, for each element."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__()

    def forward(self, x: Tensor) -> Tensor:
        return functional.softsign(x)


class Softshrink(Layer):
    """Moves each element towards zero by `threshold`, but not past it.

    Args:
        threshold: At least 0.

    Examples:
        >>> wherry.nn.Softshrink(0.5)(wherry.to_tensor([-2.0, 0.25, 2.0])).tolist()
        [-1.5, 0.0, 1.5]
    """

    def __init__(self, threshold: float = 0.5, name: str | None = None) -> None:
        super().__init__()
        self._threshold = threshold

    def forward(self, x: Tensor) -> Tensor:
        return functional.softshrink(x, self._threshold)


class Hardshrink(Layer):
    """Zeroes the elements where `|x| < threshold`, and keeps the others.

    Args:
        threshold: The smallest magnitude that is kept.

    Examples:
        >>> wherry.nn.Hardshrink(0.5)(wherry.to_tensor([-2.0, 0.25, 0.5])).tolist()
        [-2.0, 0.0, 0.5]
    """

    def __init__(self, threshold: float = 0.5, name: str | None = None) -> None:
        super().__init__()
        self._threshold = threshold

    def forward(self, x: Tensor) -> Tensor:
        return functional.hardshrink(x, self._threshold)


class Tanhshrink(Layer):
    """`x - tanh(x)`, for each element."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__()

    def forward(self, x: Tensor) -> Tensor:
        return functional.tanhshrink(x)


class Hardtanh(Layer):
    """Limits each element to the range from `min` to `max`.

    Args:
        min, max: The bounds. `min` must not be above `max`.

    Examples:
        >>> wherry.nn.Hardtanh()(wherry.to_tensor([-2.0, 0.5, 3.0])).tolist()
        [-1.0, 0.5, 1.0]
    """

    def __init__(self, min: float = -1.0, max: float = 1.0, name: str | None = None) -> None:
        super().__init__()
        self._min, self._max = min, max

    def forward(self, x: Tensor) -> Tensor:
        return functional.hardtanh(x, self._min, self._max)


class Hardsigmoid(Layer):
    """`x / 6 + 1 / 2` limited to [0, 1], for each element."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__()

    def forward(self, x: Tensor) -> Tensor:
        return functional.hardsigmoid(x)


class Hardswish(Layer):
    """`x * relu6(x + 3) / 6`, for each element."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__()

    def forward(self, x: Tensor) -> Tensor:
        return functional.hardswish(x)


class ThresholdedReLU(Layer):
    """`x` where it is above `threshold` and `value` elsewhere, for each element.

    Args:
        threshold: An element must exceed this to be kept.
        value: What replaces the others.

    Examples:
        >>> wherry.nn.ThresholdedReLU(1.0)(wherry.to_tensor([0.5, 1.0, 1.5])).tolist()
        [0.0, 0.0, 1.5]
    """

    def __init__(self, threshold: float = 1.0, value: float = 0.0, name: str | None = None) -> None:
        super().__init__()
        self._threshold, self._value = threshold, value

    def forward(self, x: Tensor) -> Tensor:
        return functional.thresholded_relu(x, self._threshold, self._value)


class RReLU(Layer):
    """A `LeakyReLU` that draws a slope for each element while it trains.

    In eval mode every slope is `(lower + upper) / 2`.

    Args:
        lower, upper: The range of the uniform slopes, with `0 <= lower <= upper <= 1`.

    Examples:
        >>> wherry.nn.RReLU(0.25, 0.75).eval()(wherry.to_tensor([-2.0, 3.0])).tolist()
        [-1.0, 3.0]
    """

    def __init__(self, lower: float = 1 / 8, upper: float = 1 / 3, name: str | None = None) -> None:
        super().__init__()
        self._lower, self._upper = lower, upper

    def forward(self, x: Tensor) -> Tensor:
        return functional.rrelu(x, self._lower, self._upper, self.training)


class Maxout(Layer):
    """Keeps the largest of each run of `groups` neighbouring channels.

    The result has the shape of `x`, with the size of `axis` divided by `groups`.

    Args:
        groups: The length of a run, which must divide the number of channels.
        axis: The axis of the channels.

    Examples:
        >>> wherry.nn.Maxout(2)(wherry.to_tensor([[1.0, 5.0, 4.0, 2.0]])).tolist()
        [[5.0, 4.0]]
    """

    def __init__(self, groups: int, axis: int = 1, name: str | None = None) -> None:
        super().__init__()
        self._groups, self._axis = groups, axis

    def forward(self, x: Tensor) -> Tensor:
        return functional.maxout(x, self._groups, self._axis)


class GLU(Layer):
    """The gated linear unit `a * sigmoid(b)`, where a and b are the two halves of `x`.

    Args:
        axis: The axis to halve. Its size must be even, and the result's is half of it.

    Examples:
        >>> wherry.nn.GLU()(wherry.to_tensor([2.0, 6.0, 0.0, 0.0])).tolist()
        [1.0, 3.0]
    """

    def __init__(self, axis: int = -1, name: str | None = None) -> None:
        super().__init__()
        self._axis = axis

    def forward(self, x: Tensor) -> Tensor:
        return functional.glu(x, self._axis)


class SiLU(Silu):
    """`Silu` under another name."""


class Softmax2D(Layer):
    """The softmax over the channels of [channels, height, width], or of a batch of those."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__()

    def forward(self, x: Tensor) -> Tensor:
        if x.ndim not in (3, 4):
            raise ValueError(f"Softmax2D: x must be 3-D or 4-D, but has shape {x.shape}")
        return functional.softmax(x, -3)


class PReLU(Layer):
    """A `LeakyReLU` whose slope below zero is learnt (He and others, 2015).

    The result has the shape of `x`, which must be dense.

    Args:
        num_parameters: 1 for one slope, or the number of channels for one slope each.
        init: The first value of the slopes.
        weight_attr: A `ParamAttr` or an initializer for the slopes.
        data_format: "NC", "NCL", "NCHW" or "NCDHW" if the channels are on axis 1; "NLC", "NHWC" or
            "NDHWC" if they are last.

    Examples:
        >>> layer = wherry.nn.PReLU(init=0.25)
        >>> y = layer(wherry.to_tensor([-2.0, 3.0]))
        >>> y.sum().backward()
        >>> y.tolist(), layer.parameters()[0].grad.tolist()
        ([-0.5, 3.0], [-2.0])
    """

    def __init__(
        self,
        num_parameters: int = 1,
        init: float = 0.25,
        weight_attr: AttrLike = None,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__()
        self._data_format = data_format
        self._weight = self.create_parameter(
            [num_parameters], weight_attr, default_initializer=Constant(init)
        )

    def forward(self, x: Tensor) -> Tensor:
        return functional.prelu(x, self._weight, self._data_format)
