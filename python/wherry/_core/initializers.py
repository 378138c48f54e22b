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
    """The base of initializers, which give parameters their first values.

    Pass one to a layer as `weight_attr` or `bias_attr`, or call it with a tensor to fill that in
    place. A subclass defines `forward` or `__call__`, which take the parameter and a `block`.

    Examples:
        >>> class Identity(wherry.nn.initializer.Initializer):
        ...     def forward(self, param, block=None):
        ...         param.set_value(wherry.eye(*param.shape))
        >>> wherry.nn.Linear(2, 2, weight_attr=Identity()).weight.tolist()
        [[1.0, 0.0], [0.0, 1.0]]
    """

    def __call__(self, param: Tensor, block: object = None) -> None:
        self.forward(param, block)

    def forward(self, param: Tensor, block: object = None) -> None:
        """Fill `param` in place. `block` is ignored."""
        with no_grad(), device_guard(param):
            _C.assign(param, self._values(param))

    def _values(self, param: Tensor) -> Operand:
        raise NotImplementedError(f"{type(self).__name__} must define forward or __call__")


class Constant(Initializer):
    """Fills a parameter with one value.

    Args:
        value: What every element becomes.

    Examples:
        >>> wherry.nn.Linear(3, 2, bias_attr=wherry.nn.initializer.Constant(0.5)).bias.tolist()
        [0.5, 0.5]
    """

    def __init__(self, value: float = 0.0) -> None:
        self._value = value

    def _values(self, param: Tensor) -> Operand:
        return self._value


class Assign(Initializer):
    """Fills a parameter with given values.

    Args:
        value: A tensor, an array or a list, with as many elements as the parameter. It is cast and
            reshaped to fit.

    Examples:
        >>> wherry.nn.Linear(2, 2, wherry.nn.initializer.Assign([1, 2, 3, 4])).weight.tolist()
        [[1.0, 2.0], [3.0, 4.0]]
    """

    def __init__(self, value: TensorLike, name: str | None = None) -> None:
        self._value = value

    def _values(self, param: Tensor) -> Operand:
        return as_tensor_on_device_of(param, self._value, param.dtype).reshape(param.shape)


class Uniform(Initializer):
    """Fills a parameter with uniform random numbers.

    Args:
        low, high: The range, which includes `low` but not `high`.

    Examples:
        >>> w = wherry.nn.Linear(100, 100, wherry.nn.initializer.Uniform(2.0, 3.0)).weight
        >>> round(w.min().item(), 1), round(w.max().item(), 1)
        (2.0, 3.0)
    """

    def __init__(self, low: float = -1.0, high: float = 1.0, name: str | None = None) -> None:
        self._low, self._high = low, high

    def _values(self, param: Tensor) -> Operand:
        return _C.uniform(self._low, self._high, param.dtype, param.shape)


class Normal(Initializer):
    """Fills a parameter with normal random numbers.

    Args:
        mean, std: Their mean and standard deviation.

    Examples:
        >>> w = wherry.nn.Linear(100, 100, wherry.nn.initializer.Normal(2.0, 0.5)).weight
        >>> round(w.mean().item(), 1), round(w.std().item(), 1)
        (2.0, 0.5)
    """

    def __init__(self, mean: float = 0.0, std: float = 1.0, name: str | None = None) -> None:
        self._mean, self._std = mean, std

    def _values(self, param: Tensor) -> Operand:
        return _C.normal(self._mean, self._std, param.dtype, param.shape)


class TruncatedNormal(Initializer):
    """Fills a parameter with normal random numbers that lie between two bounds.

    Args:
        mean, std: Those of the distribution before it is cut.
        a, b: The bounds themselves, which do not scale with `std`.

    Examples:
        >>> w = wherry.nn.Linear(100, 100, wherry.nn.initializer.TruncatedNormal(a=-1, b=1)).weight
        >>> round(w.min().item(), 1), round(w.max().item(), 1)
        (-1.0, 1.0)
    """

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
    """Uniform numbers of variance `gain**2 * 2 / (fan_in + fan_out)` (Glorot and Bengio, 2010).

    They lie within `gain * sqrt(6 / (fan_in + fan_out))` of zero. This is the default for weights.

    Args:
        fan_in, fan_out: A unit's numbers of inputs and outputs. By default they come from the
            shape. A matrix is [in, out], and a filter is [out, in, ...], with both multiplied by
            the size of its window.
        gain: A factor, such as `calculate_gain` gives.

    Examples:
        >>> w = wherry.nn.Linear(500, 100, wherry.nn.initializer.XavierUniform()).weight
        >>> round(w.max().item(), 2)  # sqrt(6 / 600)
        0.1
    """

    def _values(self, param: Tensor) -> Operand:
        limit = math.sqrt(3) * self._std(param.shape)
        return _C.uniform(-limit, limit, param.dtype, param.shape)


class XavierNormal(_Xavier):
    """Normal numbers of mean 0 and variance `gain**2 * 2 / (fan_in + fan_out)`.

    Args:
        fan_in, fan_out, gain: As in `XavierUniform`.

    Examples:
        >>> w = wherry.nn.Linear(100, 100, wherry.nn.initializer.XavierNormal()).weight
        >>> round(w.std().item(), 2)  # sqrt(2 / 200)
        0.1
    """

    def _values(self, param: Tensor) -> Operand:
        return _C.normal(0, self._std(param.shape), param.dtype, param.shape)


def calculate_gain(nonlinearity: str, param: float | None = None) -> float:
    """Return the factor for a weight's standard deviation that makes up for an activation.

    Args:
        nonlinearity: "relu" gives `sqrt(2)`, "leaky_relu" `sqrt(2 / (1 + param**2))`, "tanh" 5/3
            and "selu" 3/4. "linear", "sigmoid" and convolutions, such as "conv2d" and
            "conv2d_transpose", give 1.
        param: The slope of "leaky_relu", by default 0.01. The others ignore it.

    Examples:
        >>> round(wherry.nn.initializer.calculate_gain("relu"), 3)
        1.414
    """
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
    """Uniform numbers of variance `gain**2 / fan`, for ReLU networks (He and others, 2015).

    They lie within `gain * sqrt(3 / fan)` of zero.

    Args:
        fan_in: The fan. By default it comes from the shape, as in `XavierUniform`.
        negative_slope: That of "leaky_relu". Other nonlinearities ignore it.
        nonlinearity: The activation, from which `calculate_gain` finds the gain.
        mode: "fan_in" takes a unit's inputs as the fan. "fan_out" takes its outputs, and is an
            error if `fan_in` is given.

    Examples:
        >>> w = wherry.nn.Linear(600, 100, wherry.nn.initializer.KaimingUniform()).weight
        >>> round(w.max().item(), 2)  # sqrt(2) * sqrt(3 / 600)
        0.1
    """

    def _values(self, param: Tensor) -> Operand:
        limit = math.sqrt(3) * self._std(param.shape)
        return _C.uniform(-limit, limit, param.dtype, param.shape)


class KaimingNormal(_Kaiming):
    """Normal numbers of mean 0 and variance `gain**2 / fan`, for ReLU networks.

    Args:
        fan_in, negative_slope, nonlinearity, mode: As in `KaimingUniform`.

    Examples:
        >>> w = wherry.nn.Linear(200, 100, wherry.nn.initializer.KaimingNormal()).weight
        >>> round(w.std().item(), 2)  # sqrt(2 / 200)
        0.1
    """

    def _values(self, param: Tensor) -> Operand:
        return _C.normal(0, self._std(param.shape), param.dtype, param.shape)


class Orthogonal(Initializer):
    """A random matrix with orthonormal rows, or columns if there are fewer of those.

    The parameter has two axes or more, and all after the first count as its columns.

    Args:
        gain: A factor for the matrix.

    Examples:
        >>> w = wherry.nn.Linear(2, 5, wherry.nn.initializer.Orthogonal()).weight
        >>> (w @ w.T).abs().numpy().round(2)
        array([[1., 0.],
               [0., 1.]], dtype=float32)
    """

    def __init__(self, gain: float = 1.0, name: str | None = None) -> None:
        self._gain = gain

    def _values(self, param: Tensor) -> Operand:
        if len(shape := param.shape) < 2:
            raise ValueError(f"Orthogonal: param must have 2 axes or more, not shape {shape}")
        columns = math.prod(shape[1:])
        return _C.random_orthogonal(shape[0], columns, self._gain, param.dtype).reshape(shape)


class Dirac(Initializer):
    """The filter of a convolution that copies its input channels.

    The parameter is [out, in, ...], with 3 to 5 axes. Filter `i` of each group gets a 1 at the
    centre of input channel `i`, if there is one, and all else is 0.

    Args:
        groups: Those of the convolution, which must divide the number of filters.

    Examples:
        >>> conv = wherry.nn.Conv1D(1, 1, 3, padding=1, weight_attr=wherry.nn.initializer.Dirac())
        >>> conv.weight.tolist(), conv(wherry.to_tensor([[[4.0, 5.0]]])).tolist()
        ([[[0.0, 1.0, 0.0]]], [[[4.0, 5.0]]])
    """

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
    """Override the layers' own default initializers, for the parameters that are made from now on.

    An initializer that is given to a layer, by itself or in a `ParamAttr`, still wins.

    Args:
        weight_init: For every parameter that is not a bias, the weights of norms included. None
            restores the defaults.
        bias_init: The same for biases.

    Examples:
        >>> from wherry.nn import initializer
        >>> initializer.set_global_initializer(initializer.Constant(3.0))
        >>> layer = wherry.nn.Linear(1, 2)
        >>> initializer.set_global_initializer(None)
        >>> layer.weight.tolist()
        [[3.0, 3.0]]
    """
    for name, given in ("weight_init", weight_init), ("bias_init", bias_init):
        if given is not None and not isinstance(given, Initializer):
            raise TypeError(f"set_global_initializer: {name} must be an initializer, not {given!r}")
    _global[:] = weight_init, bias_init


def default_for(is_bias: bool, own: Initializer | None) -> Initializer:
    """Choose an initializer where the `ParamAttr` has none, and the layer has `own`."""
    return _global[bool(is_bias)] or own or (Constant() if is_bias else XavierUniform())
