"""Gradient clipping."""

from __future__ import annotations

import functools

from .. import _C
from .._core import modes
from .._core.conversion import widened
from .._core.tensor import Tensor
from .._core.transfer import device_of, to_device
from ..autograd import no_grad


def _magnitudes(grad: Tensor) -> Tensor:
    """Return the sizes of the stored elements, in the widest dtype of their device."""
    stored = widened(grad).coalesce().values() if grad.is_sparse() else grad
    wide = "float64" if _C.has_float64(*device_of(grad)) else "float32"
    return stored.abs().astype(wide)


def _is_clipped(parameter: Tensor) -> bool:
    return getattr(parameter, "need_clip", True)


def _is_own_grad(parameter: Tensor, grad: Tensor) -> bool:
    own = _C.stored_grad(parameter)
    return (
        own is not None
        and own.shape == grad.shape
        and _C.storage_address(own) == _C.storage_address(grad)
    )


def _write_grad(parameter: Tensor, old: Tensor, new: Tensor) -> None:
    if old.is_dense():
        _C.assign(old, new)
    else:
        parameter.grad = new


class ClipGradByGlobalNorm:
    """Scales all the gradients, sparse ones too, to a joint norm of at most `clip_norm`.

    Each is multiplied by `clip_norm / max(norm, clip_norm)`, where the norm is the Euclidean one of
    all their elements. A parameter without `need_clip` is neither counted nor scaled.

    Give it to an optimizer as `grad_clip`. Called by hand, it takes and returns a list of pairs of
    a parameter and a gradient. If that is the parameter's own `grad`, it also writes the result
    there, as Paddle's does.

    Args:
        clip_norm: The largest joint norm; positive.
        group_name, auto_skip_clip: Ignored.

    Examples:
        >>> w, clip = wherry.nn.Parameter([0.0, 0.0]), wherry.nn.ClipGradByGlobalNorm(5.0)
        >>> w.grad = wherry.to_tensor([6.0, 8.0])
        >>> wherry.optimizer.SGD(1.0, [w], grad_clip=clip).step()
        >>> w.tolist()
        [-3.0, -4.0]
    """

    def __init__(
        self, clip_norm: float, group_name: str = "default_group", auto_skip_clip: bool = False
    ) -> None:
        if not clip_norm > 0:
            raise ValueError(f"ClipGradByGlobalNorm: clip_norm must be positive, not {clip_norm}")
        self.clip_norm = float(clip_norm)

    def __call__(self, params_grads: list[tuple[Tensor, Tensor]]) -> list[tuple[Tensor, Tensor]]:
        scaled = self._scaled(params_grads)
        if modes.in_dynamic_mode():
            with no_grad():
                for (parameter, old), (_, new) in zip(params_grads, scaled, strict=True):
                    if new is not old and _is_own_grad(parameter, old):
                        _write_grad(parameter, old, new)
        return scaled

    def _scaled(self, params_grads: list[tuple[Tensor, Tensor]]) -> list[tuple[Tensor, Tensor]]:
        squares = [_magnitudes(grad).square().sum() for p, grad in params_grads if _is_clipped(p)]
        if not squares:
            return params_grads
        total = functools.reduce(lambda x, y: x + to_device(y, device_of(x)), squares)
        scale = self.clip_norm / total.sqrt().maximum(self.clip_norm)
        return [
            (p, grad * to_device(scale, device_of(grad)) if _is_clipped(p) else grad)
            for p, grad in params_grads
        ]


class ClipGradByNorm:
    """Scales each gradient, sparse ones too, to a Euclidean norm of at most `clip_norm`.

    Give it to an optimizer as `grad_clip`. It skips a parameter without `need_clip`.

    Args:
        clip_norm: The largest norm of one gradient; positive.

    Examples:
        >>> a, b = wherry.nn.Parameter([0.0]), wherry.nn.Parameter([0.0])
        >>> a.grad, b.grad = wherry.to_tensor([8.0]), wherry.to_tensor([1.0])
        >>> wherry.optimizer.SGD(1.0, [a, b], grad_clip=wherry.nn.ClipGradByNorm(2.0)).step()
        >>> a.item(), b.item()
        (-2.0, -1.0)
    """

    def __init__(self, clip_norm: float) -> None:
        if not clip_norm > 0:
            raise ValueError(f"ClipGradByNorm: clip_norm must be positive, not {clip_norm}")
        self.clip_norm = float(clip_norm)

    def __call__(self, params_grads: list[tuple[Tensor, Tensor]]) -> list[tuple[Tensor, Tensor]]:
        clip = ClipGradByGlobalNorm(self.clip_norm)
        return [clip._scaled([pair])[0] for pair in params_grads]


class ClipGradByValue:
    """Limits each element of the gradients to the range from `min` to `max`.

    Give it to an optimizer as `grad_clip`. It skips a parameter without `need_clip`. A sparse
    gradient stays sparse if the range holds 0.

    Args:
        max: The upper bound.
        min: The lower bound; by default, `-max`.

    Examples:
        >>> w = wherry.nn.Parameter([0.0, 0.0])
        >>> w.grad = wherry.to_tensor([8.0, 0.5])
        >>> wherry.optimizer.SGD(1.0, [w], grad_clip=wherry.nn.ClipGradByValue(1.0)).step()
        >>> w.tolist()
        [-1.0, -0.5]
    """

    def __init__(self, max: float, min: float | None = None) -> None:
        self.max, self.min = float(max), float(-max if min is None else min)
        if not self.min <= self.max:
            raise ValueError(f"ClipGradByValue: min ({self.min}) must not exceed max ({self.max})")

    def _limited(self, grad: Tensor) -> Tensor:
        if grad.is_dense() or not self.min <= 0 <= self.max:
            return grad.to_dense().clip(self.min, self.max)
        grad = grad.coalesce()
        return grad.with_values(grad.values().clip(self.min, self.max))

    def __call__(self, params_grads: list[tuple[Tensor, Tensor]]) -> list[tuple[Tensor, Tensor]]:
        return [(p, self._limited(grad) if _is_clipped(p) else grad) for p, grad in params_grads]
