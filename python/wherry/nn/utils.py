"""Functions on the parameters and gradients of a layer."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, TypeVar

from .. import _C
from .._core import modes
from .._core.conversion import widened
from .._core.parameter import ParamAttr, Parameter
from .._core.tensor import Tensor
from .._core.transfer import device_guard, device_of, to_device
from ..autograd import no_grad
from .clip import ClipGradByValue, _magnitudes, _write_grad
from .initializer import Assign
from .layer.base import Layer

__all__ = [
    "clip_grad_norm_",
    "clip_grad_value_",
    "parameters_to_vector",
    "remove_weight_norm",
    "spectral_norm",
    "vector_to_parameters",
    "weight_norm",
]

AnyLayer = TypeVar("AnyLayer", bound=Layer)


def _with_grads(operation: str, given: Tensor | Iterable[Tensor]) -> list[tuple[Tensor, Tensor]]:
    if not modes.in_dynamic_mode():
        raise RuntimeError(f"{operation}: inside a program, use the optimizer's grad_clip")
    distinct = {id(p): p for p in ([given] if isinstance(given, Tensor) else given)}
    return [(p, grad) for p in distinct.values() if (grad := p.grad) is not None]


def clip_grad_norm_(
    parameters: Tensor | Iterable[Tensor],
    max_norm: float,
    norm_type: float = 2.0,
    error_if_nonfinite: bool = False,
) -> Tensor:
    """Scale the gradients, in place, to a joint norm of at most `max_norm`.

    Call it between `backward` and the optimizer's step. Sparse gradients stay sparse. Inside a
    program it is an error; use the optimizer's `grad_clip` there.

    Args:
        parameters: One tensor or several. Those without a gradient are skipped.
        max_norm: Each gradient is multiplied by `min(1, max_norm / (norm + 1e-6))`.
        norm_type: The order of the norm, which is positive or `inf`; or 0 to count the gradients
            that are not zero.
        error_if_nonfinite: Whether a norm that is NaN or infinite raises `RuntimeError`.

    Returns:
        The norm that the gradients had, as a tensor with no axes.

    Examples:
        >>> w = wherry.nn.Parameter([0.0, 0.0])
        >>> w.grad = wherry.to_tensor([3.0, 4.0])
        >>> wherry.nn.utils.clip_grad_norm_([w], 1.0).item()
        5.0
        >>> w.grad.numpy().round(2)
        array([0.6, 0.8], dtype=float32)
    """
    pairs, p = _with_grads("clip_grad_norm_", parameters), float(norm_type)
    if not (max_norm >= 0 and p >= 0):
        raise ValueError(
            f"clip_grad_norm_: max_norm ({max_norm}) and norm_type ({p}) must not be negative"
        )
    if not pairs:
        return _C.full(0, "float32", ())
    with no_grad():
        first = pairs[0][1]
        sizes = (_magnitudes(grad).flatten() for _, grad in pairs)
        norms = [x.norm(p) if x.size else x.sum() for x in sizes]
        total = _C.stack([to_device(x, device_of(first)) for x in norms], 0).norm(p)
        if error_if_nonfinite and not math.isfinite(float(total)):
            raise RuntimeError(f"clip_grad_norm_: the gradients' norm is {float(total)}")
        scale = (float(max_norm) / (total + 1e-6)).minimum(1)
        for parameter, grad in pairs:
            _write_grad(parameter, grad, grad * to_device(scale, device_of(grad)))
        return total.astype("float64" if first.dtype.name == "FLOAT64" else "float32")


def clip_grad_value_(parameters: Tensor | Iterable[Tensor], clip_value: float) -> None:
    """Limit each element of the gradients, in place, to [-clip_value, clip_value].

    Sparse gradients stay sparse. Inside a program it is an error; use the optimizer's `grad_clip`.

    Args:
        parameters: One tensor or several. Those without a gradient are skipped.
        clip_value: The bound; at least 0.

    Examples:
        >>> w = wherry.nn.Parameter([0.0, 0.0])
        >>> w.grad = wherry.to_tensor([-8.0, 0.5])
        >>> wherry.nn.utils.clip_grad_value_([w], 1.0)
        >>> w.grad.tolist()
        [-1.0, 0.5]
    """
    if not clip_value >= 0:
        raise ValueError(f"clip_grad_value_: clip_value must not be negative, but is {clip_value}")
    clip = ClipGradByValue(clip_value)
    with no_grad():
        for parameter, grad in _with_grads("clip_grad_value_", parameters):
            _write_grad(parameter, grad, clip._limited(grad))


def parameters_to_vector(parameters: Iterable[Tensor], name: str | None = None) -> Tensor:
    """Join the parameters' elements into one vector.

    Args:
        parameters: Each is flattened in row-major order. A sparse one counts as its dense form.

    Returns:
        A new tensor of [all their elements].

    Examples:
        >>> a, b = wherry.nn.Parameter([[1.0, 2.0]]), wherry.nn.Parameter([3.0])
        >>> wherry.nn.utils.parameters_to_vector([a, b]).tolist()
        [1.0, 2.0, 3.0]
    """
    return _C.concat([p.to_dense().flatten() for p in parameters], 0)


def vector_to_parameters(
    vec: Tensor, parameters: Iterable[Tensor], name: str | None = None
) -> None:
    """Write the elements of a vector into parameters, in the order of `parameters_to_vector`.

    Args:
        vec: A vector with exactly as many elements as the parameters have.
        parameters: Dense tensors, which keep their shapes.

    Examples:
        >>> layer = wherry.nn.Linear(2, 1)
        >>> wherry.nn.utils.vector_to_parameters(wherry.arange(3.0), layer.parameters())
        >>> layer.weight.tolist(), layer.bias.tolist()
        ([[0.0], [1.0]], [2.0])
    """
    parameters = list(parameters)
    if any(p.is_sparse() for p in parameters):
        raise TypeError("vector_to_parameters: parameters must be dense; pass the values() of one")
    sizes = [math.prod(p.shape) for p in parameters]
    if vec.shape != [sum(sizes)]:
        raise ValueError(
            f"vector_to_parameters: vec must have shape {[sum(sizes)]}, not {vec.shape}"
        )
    with no_grad():
        for parameter, part in zip(parameters, vec.to_dense().split(sizes), strict=True):
            _C.assign(parameter, part.reshape(parameter.shape))


def _weight_of(operation: str, layer: Layer, name: str, dim: int) -> Parameter:
    weight = getattr(layer, name, None)
    if not isinstance(weight, Parameter) or weight.is_sparse():
        raise ValueError(f"{operation}: {type(layer).__name__} has no dense parameter {name!r}")
    if not -weight.ndim <= dim < weight.ndim:
        raise ValueError(f"{operation}: dim {dim} is not an axis of shape {weight.shape}")
    return weight


def _new_parameter(layer: Layer, like: Tensor, values: Callable[[], Tensor]) -> Parameter:
    """The values are computed with the other first values, which a program does at its startup."""

    def fill(parameter: Tensor, block: object) -> None:
        with no_grad():
            Assign(values())(parameter)

    with device_guard(like):
        return layer.create_parameter(like.shape, ParamAttr(None, fill), like.dtype)  # type: ignore[arg-type]


@dataclass
class _WeightNorm:
    name: str
    dim: int | None
    handle: Any = None

    def norms(self, v: Tensor) -> Tensor:
        """Return the norm of each slice along `dim`, in a shape that broadcasts with `v`."""
        squares = widened(v).square()
        axes = [axis for axis in range(v.ndim) if axis != self.dim]
        return ((squares.sum(axes, keepdim=True) if axes else squares) + 1e-12).sqrt()

    def weight(self, layer: Layer) -> Tensor:
        v, g = getattr(layer, f"{self.name}_v"), getattr(layer, f"{self.name}_g")
        norms = self.norms(v)
        return (widened(v) * (widened(g).reshape(norms.shape) / norms)).astype(v.dtype)

    def __call__(self, layer: Layer, inputs: object) -> None:
        vars(layer)[self.name] = self.weight(layer)


def weight_norm(layer: AnyLayer, name: str = "weight", dim: int | None = 0) -> AnyLayer:
    """Learn a weight's length and direction apart, as `g * v / |v|` (Salimans and Kingma, 2016).

    The parameters `weight_g` and `weight_v` replace `weight`, which keeps its value and is computed
    from them before each call. Make the optimizer afterwards.

    Args:
        layer: The layer to change.
        name: That of a dense parameter, which also begins the new names.
        dim: `weight_g` has one length for each index along this axis. With None, or -1 as in
            Paddle, the whole weight has one length.

    Returns:
        `layer` itself.

    Examples:
        >>> layer = wherry.nn.Linear(2, 1, wherry.nn.initializer.Assign([3.0, 4.0]))
        >>> list(wherry.nn.utils.weight_norm(layer, dim=1).state_dict())
        ['bias', 'weight_v', 'weight_g']
        >>> round(layer.weight_g.item(), 2)
        5.0
    """
    weight = _weight_of("weight_norm", layer, name, dim or 0)
    hook = _WeightNorm(name, None if dim is None or dim == -1 else dim % weight.ndim)
    lengths = hook.norms(weight.detach()).reshape([] if hook.dim is None else [-1])
    v = _new_parameter(layer, weight, lambda: weight)
    g = _new_parameter(layer, lengths.astype(weight.dtype), lambda: hook.norms(weight))
    delattr(layer, name)
    layer.add_parameter(f"{name}_v", v)
    layer.add_parameter(f"{name}_g", g)
    hook(layer, ())
    hook.handle = layer.register_forward_pre_hook(hook)
    return layer


def remove_weight_norm(layer: AnyLayer, name: str = "weight") -> AnyLayer:
    """Undo `weight_norm`, and keep the present weight as a new parameter.

    Args:
        layer: The layer to change.
        name: The one that `weight_norm` was given.

    Returns:
        `layer` itself.

    Examples:
        >>> layer = wherry.nn.utils.weight_norm(wherry.nn.Linear(2, 1))
        >>> list(wherry.nn.utils.remove_weight_norm(layer).state_dict())
        ['bias', 'weight']
    """
    for hook, _ in layer._own_hooks().before.values():
        if isinstance(hook, _WeightNorm) and hook.name == name:
            v = getattr(layer, f"{name}_v")
            weight = _new_parameter(layer, v, lambda: hook.weight(layer))  # noqa: B023
            for suffix in ("", "_v", "_g"):
                delattr(layer, name + suffix)
            layer.add_parameter(name, weight)
            hook.handle.remove()
            return layer
    raise ValueError(f"remove_weight_norm: {name!r} of {type(layer).__name__} has no weight_norm")


@dataclass
class _SpectralNorm:
    name: str
    dim: int
    rounds: int
    eps: float

    def __call__(self, layer: Layer, inputs: object) -> None:
        weight, u, v = (getattr(layer, f"{self.name}_{part}") for part in ("orig", "u", "v"))
        others = [axis for axis in range(weight.ndim) if axis != self.dim]
        matrix = weight.transpose([self.dim, *others]).reshape([*u.shape, *v.shape])
        with no_grad():
            for _ in range(self.rounds if layer.training else 0):
                _C.assign(v, _C.normalize(u @ matrix, 2, 0, self.eps))
                _C.assign(u, _C.normalize(matrix @ v, 2, 0, self.eps))
        vars(layer)[self.name] = weight / (u.clone() @ (matrix @ v.clone()))


def spectral_norm(
    layer: AnyLayer,
    name: str = "weight",
    n_power_iterations: int = 1,
    eps: float = 1e-12,
    dim: int | None = None,
) -> AnyLayer:
    """Divide a weight by its largest singular value, before each call (Miyato and others, 2018).

    The parameter becomes `weight_orig`. Each call in training mode refines the estimates of its
    singular vectors, the buffers `weight_u` and `weight_v`, which start at random.

    Args:
        layer: The layer to change.
        name: That of a dense parameter, which also begins the new names.
        n_power_iterations: The rounds of power iteration in each such call; positive.
        eps: The smallest divisor when those vectors are normalised.
        dim: The weight is read as a matrix whose rows are along this axis. By default that is the
            layer's outputs, which is 1 for `Linear` and transposed convolutions, and otherwise 0.

    Returns:
        `layer` itself.

    Examples:
        >>> layer = wherry.nn.Linear(2, 2, wherry.nn.initializer.Assign([[4.0, 0.0], [0.0, 1.0]]))
        >>> layer = wherry.nn.utils.spectral_norm(layer, n_power_iterations=20)
        >>> layer(wherry.ones([1, 2])).numpy().round(2)
        array([[1.  , 0.25]], dtype=float32)
    """
    if n_power_iterations < 1:
        raise ValueError(
            f"spectral_norm: n_power_iterations must be positive, not {n_power_iterations}"
        )
    if dim is None:
        kinds = [kind.__name__ for kind in type(layer).__mro__]
        dim = int(any(kind == "Linear" or kind.endswith("DTranspose") for kind in kinds))
    weight = _weight_of("spectral_norm", layer, name, dim)
    rows = weight.shape[dim]
    delattr(layer, name)
    layer.add_parameter(f"{name}_orig", weight)
    with modes.eager(), device_guard(weight):
        for part, size in ("u", rows), ("v", math.prod(weight.shape) // rows):
            direction = _C.normalize(_C.normal(0, 1, weight.dtype, [size]), 2, 0, eps)
            layer.register_buffer(f"{name}_{part}", direction)
        vars(layer)[name] = weight.detach().clone()
    layer.register_forward_pre_hook(_SpectralNorm(name, dim % weight.ndim, n_power_iterations, eps))
    return layer
