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
    """Fills the parameter that it is called with. A subclass defines `forward` or `__call__`."""

    def __call__(self, param: Tensor, block: object = None) -> None:
        self.forward(param, block)

    def forward(self, param: Tensor, block: object = None) -> None:
        with no_grad(), device_guard(param):
            _C.assign(param, self._values(param))

    def _values(self, param: Tensor) -> Operand:
        raise NotImplementedError(f"{type(self).__name__} must define forward or __call__")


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


class TruncatedNormal(Initializer):
    """Normal numbers, given that they lie in [a, b]. The bounds do not scale with `std`."""

    def __init__(
        self,
        mean: float = 0.0,
        std: float = 1.0,
        a: float = -2.0,
        b: float = 2.0,
        name: str | None = None,
    ) -> None:
        self._mean, self._std, self._a, self._b = mean, std, a, b

    def _values(self, param: Tensor) -> Operand:
        return _C.truncated_normal(
            self._mean, self._std, self._a, self._b, param.dtype, param.shape
        )


def _fans(shape: list[int]) -> tuple[int, int]:
    """Count a unit's inputs and outputs. A matrix is [in, out], and a filter [out, in, ...]."""
    first, second = (shape * 2 or [1, 1])[:2]
    field = math.prod(shape[2:])
    return (first, second) if len(shape) <= 2 else (second * field, first * field)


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
        fan_in, fan_out = _fans(shape)
        fans = (self._fan_in or fan_in) + (self._fan_out or fan_out)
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


def calculate_gain(nonlinearity: str, param: float | None = None) -> float:
    """Return the factor that makes up for an activation. `param` is leaky_relu's slope."""
    slope = 0.01 if param is None else param
    gains = {"linear": 1.0, "sigmoid": 1.0, "tanh": 5 / 3, "selu": 0.75, "relu": math.sqrt(2)}
    gains["leaky_relu"] = math.sqrt(2 / (1 + slope**2))
    for n in "123":
        gains |= dict.fromkeys([f"conv{n}d", f"conv{n}d_transpose", f"conv_transpose{n}d"], 1.0)
    if nonlinearity not in gains:
        raise ValueError(
            f"calculate_gain: nonlinearity must be one of {list(gains)}, not {nonlinearity!r}"
        )
    return gains[nonlinearity]


class _Kaiming(Initializer):
    def __init__(
        self,
        fan_in: float | None = None,
        negative_slope: float = 0.0,
        nonlinearity: str = "relu",
        mode: str = "fan_in",
    ) -> None:
        if mode != "fan_in" and (mode != "fan_out" or fan_in is not None):
            raise ValueError(
                f"{type(self).__name__}: mode must be 'fan_in', or 'fan_out' without fan_in "
                f"({fan_in}), not {mode!r}"
            )
        self._fan_in, self._mode = fan_in, mode
        self._gain = calculate_gain(nonlinearity, negative_slope)

    def _std(self, shape: list[int]) -> float:
        return self._gain / math.sqrt(self._fan_in or _fans(shape)[self._mode == "fan_out"] or 1)


class KaimingUniform(_Kaiming):
    """Uniform numbers of variance gain^2 / fan_in, or over fan_out (He and others, 2015)."""

    def _values(self, param: Tensor) -> Operand:
        limit = math.sqrt(3) * self._std(param.shape)
        return _C.uniform(-limit, limit, param.dtype, param.shape)


class KaimingNormal(_Kaiming):
    """Normal numbers of variance gain^2 / fan_in, or over fan_out."""

    def _values(self, param: Tensor) -> Operand:
        return _C.normal(0, self._std(param.shape), param.dtype, param.shape)


class Orthogonal(Initializer):
    """`gain` times a random matrix with orthonormal rows or columns. Later axes are columns too."""

    def __init__(self, gain: float = 1.0, name: str | None = None) -> None:
        self._gain = gain

    def _values(self, param: Tensor) -> Operand:
        if len(shape := param.shape) < 2:
            raise ValueError(f"Orthogonal: param must have 2 axes or more, not shape {shape}")
        columns = math.prod(shape[1:])
        return _C.random_orthogonal(shape[0], columns, self._gain, param.dtype).reshape(shape)


class Dirac(Initializer):
    """The filter of a convolution that copies its input channels, in each of `groups`."""

    def __init__(self, groups: int = 1, name: str | None = None) -> None:
        if groups < 1:
            raise ValueError(f"Dirac: groups must be positive, not {groups}")
        self._groups = groups

    def _values(self, param: Tensor) -> Operand:
        if not 3 <= len(shape := param.shape) <= 5 or shape[0] % self._groups:
            raise ValueError(
                f"Dirac: param must have 3 to 5 axes, the first a multiple of groups "
                f"({self._groups}), not shape {shape}"
            )
        values, width = _C.full(0, param.dtype, shape), shape[0] // self._groups
        inputs = list(range(min(width, shape[1])))
        outputs = [group * width + i for group in range(self._groups) for i in inputs]
        values[(outputs, inputs * self._groups, *(size // 2 for size in shape[2:]))] = 1
        return values


_global: list[Initializer | None] = [None, None]  # for weights, and for biases


def set_global_initializer(
    weight_init: Initializer | None, bias_init: Initializer | None = None
) -> None:
    """Override the layers' own defaults from now on, but no `ParamAttr`. None undoes it."""
    for name, given in ("weight_init", weight_init), ("bias_init", bias_init):
        if given is not None and not isinstance(given, Initializer):
            raise TypeError(f"set_global_initializer: {name} must be an initializer, not {given!r}")
    _global[:] = weight_init, bias_init


def default_for(is_bias: bool, own: Initializer | None) -> Initializer:
    """Choose an initializer where the `ParamAttr` has none, and the layer has `own`."""
    return _global[bool(is_bias)] or own or (Constant() if is_bias else XavierUniform())
