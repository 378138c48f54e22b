"""Parameters' first values."""

from __future__ import annotations

import math

from .. import _C
from ..autograd import no_grad
from .conversion import as_tensor_on_device_of
from .tensor import Tensor
from .transfer import device_guard
from .types import Operand, TensorLike


class Initializer:
    """Fills the parameter that it is called with."""

    def __call__(self, param: Tensor, block: object = None) -> None:
        with no_grad(), device_guard(param):
            _C.assign(param, self._values(param))

    def _values(self, param: Tensor) -> Operand:
        raise NotImplementedError(f"{type(self).__name__} must define __call__")


class Constant(Initializer):
    """One value everywhere."""

    def __init__(self, value: float = 0.0) -> None:
        self._value = value

    def _values(self, param: Tensor) -> Operand:
        return self._value


class Assign(Initializer):
    """The given array."""

    def __init__(self, value: TensorLike, name: str | None = None) -> None:
        self._value = value

    def _values(self, param: Tensor) -> Operand:
        return as_tensor_on_device_of(param, self._value, param.dtype).reshape(param.shape)


class Uniform(Initializer):
    """Numbers uniform in [low, high)."""

    def __init__(self, low: float = -1.0, high: float = 1.0, name: str | None = None) -> None:
        self._low, self._high = low, high

    def _values(self, param: Tensor) -> Operand:
        return _C.uniform(self._low, self._high, param.dtype, param.shape)


class Normal(Initializer):
    """Normal numbers."""

    def __init__(self, mean: float = 0.0, std: float = 1.0, name: str | None = None) -> None:
        self._mean, self._std = mean, std

    def _values(self, param: Tensor) -> Operand:
        return _C.normal(self._mean, self._std, param.dtype, param.shape)


class _Xavier(Initializer):
    def __init__(
        self,
        fan_in: float | None = None,
        fan_out: float | None = None,
        gain: float = 1.0,
        name: str | None = None,
    ) -> None:
        self._fan_in, self._fan_out, self._gain = fan_in, fan_out, gain

    def _std(self, shape: list[int]) -> float:
        first, second = (shape * 2 or [1, 1])[:2]
        fan_in, fan_out = (first, second) if len(shape) <= 2 else (second, first)
        field = math.prod(shape[2:])
        fans = (self._fan_in or fan_in * field) + (self._fan_out or fan_out * field)
        return self._gain * math.sqrt(2 / (fans or 1))


class XavierUniform(_Xavier):
    """Uniform numbers of variance 2 / (fan_in + fan_out) (Glorot and Bengio, 2010)."""

    def _values(self, param: Tensor) -> Operand:
        limit = math.sqrt(3) * self._std(param.shape)
        return _C.uniform(-limit, limit, param.dtype, param.shape)


class XavierNormal(_Xavier):
    """Normal numbers of variance 2 / (fan_in + fan_out)."""

    def _values(self, param: Tensor) -> Operand:
        return _C.normal(0, self._std(param.shape), param.dtype, param.shape)
