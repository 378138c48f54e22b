"""Activations as layers."""

from __future__ import annotations

from ..._core.initializers import Constant
from ..._core.parameter import AttrLike
from ..._core.tensor import Tensor
from .. import functional
from .base import Layer


class ReLU(Layer):
    """`functional.relu`."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__()

    def forward(self, x: Tensor) -> Tensor:
        return functional.relu(x)


class ReLU6(Layer):
    """`functional.relu6`."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__()

    def forward(self, x: Tensor) -> Tensor:
        return functional.relu6(x)


class LeakyReLU(Layer):
    """`functional.leaky_relu`."""

    def __init__(self, negative_slope: float = 0.01, name: str | None = None) -> None:
        super().__init__()
        self._negative_slope = negative_slope

    def forward(self, x: Tensor) -> Tensor:
        return functional.leaky_relu(x, self._negative_slope)


class Softmax(Layer):
    """`functional.softmax`."""

    def __init__(self, axis: int = -1, name: str | None = None) -> None:
        super().__init__()
        self._axis = axis

    def forward(self, x: Tensor) -> Tensor:
        return functional.softmax(x, self._axis)


class LogSoftmax(Layer):
    """`functional.log_softmax`."""

    def __init__(self, axis: int = -1, name: str | None = None) -> None:
        super().__init__()
        self._axis = axis

    def forward(self, x: Tensor) -> Tensor:
        return functional.log_softmax(x, self._axis)


class Sigmoid(Layer):
    """`functional.sigmoid`."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__()

    def forward(self, x: Tensor) -> Tensor:
        return functional.sigmoid(x)


class LogSigmoid(Layer):
    """`functional.log_sigmoid`."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__()

    def forward(self, x: Tensor) -> Tensor:
        return functional.log_sigmoid(x)


class Tanh(Layer):
    """`functional.tanh`."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__()

    def forward(self, x: Tensor) -> Tensor:
        return functional.tanh(x)


class ELU(Layer):
    """`functional.elu`."""

    def __init__(self, alpha: float = 1.0, name: str | None = None) -> None:
        super().__init__()
        self._alpha = alpha

    def forward(self, x: Tensor) -> Tensor:
        return functional.elu(x, self._alpha)


class CELU(Layer):
    """`functional.celu`."""

    def __init__(self, alpha: float = 1.0, name: str | None = None) -> None:
        super().__init__()
        self._alpha = alpha

    def forward(self, x: Tensor) -> Tensor:
        return functional.celu(x, self._alpha)


class SELU(Layer):
    """`functional.selu`."""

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
    """`functional.gelu`."""

    def __init__(self, approximate: bool | str = False, name: str | None = None) -> None:
        super().__init__()
        self._approximate = approximate

    def forward(self, x: Tensor) -> Tensor:
        return functional.gelu(x, self._approximate)


class Silu(Layer):
    """`functional.silu`."""

    def __init__(self, inplace: bool = False, name: str | None = None) -> None:
        super().__init__()
        self._inplace = inplace

    def forward(self, x: Tensor) -> Tensor:
        return functional.silu(x, self._inplace)


class Swish(Layer):
    """`functional.swish`."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__()

    def forward(self, x: Tensor) -> Tensor:
        return functional.swish(x)


class Mish(Layer):
    """`functional.mish`."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__()

    def forward(self, x: Tensor) -> Tensor:
        return functional.mish(x)


class Softplus(Layer):
    """`functional.softplus`."""

    def __init__(self, beta: float = 1, threshold: float = 20, name: str | None = None) -> None:
        super().__init__()
        self._beta, self._threshold = beta, threshold

    def forward(self, x: Tensor) -> Tensor:
        return functional.softplus(x, self._beta, self._threshold)


class Softsign(Layer):
    """`functional.softsign`."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__()

    def forward(self, x: Tensor) -> Tensor:
        return functional.softsign(x)


class Softshrink(Layer):
    """`functional.softshrink`."""

    def __init__(self, threshold: float = 0.5, name: str | None = None) -> None:
        super().__init__()
        self._threshold = threshold

    def forward(self, x: Tensor) -> Tensor:
        return functional.softshrink(x, self._threshold)


class Hardshrink(Layer):
    """`functional.hardshrink`."""

    def __init__(self, threshold: float = 0.5, name: str | None = None) -> None:
        super().__init__()
        self._threshold = threshold

    def forward(self, x: Tensor) -> Tensor:
        return functional.hardshrink(x, self._threshold)


class Tanhshrink(Layer):
    """`functional.tanhshrink`."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__()

    def forward(self, x: Tensor) -> Tensor:
        return functional.tanhshrink(x)


class Hardtanh(Layer):
    """`functional.hardtanh`."""

    def __init__(self, min: float = -1.0, max: float = 1.0, name: str | None = None) -> None:
        super().__init__()
        self._min, self._max = min, max

    def forward(self, x: Tensor) -> Tensor:
        return functional.hardtanh(x, self._min, self._max)


class Hardsigmoid(Layer):
    """`functional.hardsigmoid`."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__()

    def forward(self, x: Tensor) -> Tensor:
        return functional.hardsigmoid(x)


class Hardswish(Layer):
    """`functional.hardswish`."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__()

    def forward(self, x: Tensor) -> Tensor:
        return functional.hardswish(x)


class ThresholdedReLU(Layer):
    """`functional.thresholded_relu`."""

    def __init__(self, threshold: float = 1.0, value: float = 0.0, name: str | None = None) -> None:
        super().__init__()
        self._threshold, self._value = threshold, value

    def forward(self, x: Tensor) -> Tensor:
        return functional.thresholded_relu(x, self._threshold, self._value)


class RReLU(Layer):
    """`functional.rrelu`."""

    def __init__(self, lower: float = 1 / 8, upper: float = 1 / 3, name: str | None = None) -> None:
        super().__init__()
        self._lower, self._upper = lower, upper

    def forward(self, x: Tensor) -> Tensor:
        return functional.rrelu(x, self._lower, self._upper, self.training)


class Maxout(Layer):
    """`functional.maxout`."""

    def __init__(self, groups: int, axis: int = 1, name: str | None = None) -> None:
        super().__init__()
        self._groups, self._axis = groups, axis

    def forward(self, x: Tensor) -> Tensor:
        return functional.maxout(x, self._groups, self._axis)


class GLU(Layer):
    """`functional.glu`."""

    def __init__(self, axis: int = -1, name: str | None = None) -> None:
        super().__init__()
        self._axis = axis

    def forward(self, x: Tensor) -> Tensor:
        return functional.glu(x, self._axis)


class SiLU(Silu):
    """`Silu`."""


class Softmax2D(Layer):
    """`functional.softmax` over the channels of [C, H, W] or [N, C, H, W]."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__()

    def forward(self, x: Tensor) -> Tensor:
        if x.ndim not in (3, 4):
            raise ValueError(f"Softmax2D: x must be 3-D or 4-D, but has shape {x.shape}")
        return functional.softmax(x, -3)


class PReLU(Layer):
    """`functional.prelu`, with one learnt slope or one for each channel, which start at `init`."""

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
