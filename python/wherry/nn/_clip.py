"""Gradient clipping."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING

from .. import _C

if TYPE_CHECKING:
    from .._tensor import Tensor


def _stored(grad: Tensor) -> Tensor:
    return grad.coalesce().values() if grad.is_sparse() else grad


class ClipGradByGlobalNorm:
    """Scales all the gradients, sparse ones too, to a joint norm of at most `clip_norm`."""

    def __init__(
        self, clip_norm: float, group_name: str = "default_group", auto_skip_clip: bool = False
    ) -> None:
        if not clip_norm > 0:
            raise ValueError(f"ClipGradByGlobalNorm: clip_norm must be positive, not {clip_norm}")
        self.clip_norm = float(clip_norm)

    def __call__(self, params_grads: list[tuple[Tensor, Tensor]]) -> list[tuple[Tensor, Tensor]]:
        squares = [_stored(grad).abs().astype("float64").square().sum() for _, grad in params_grads]
        if not squares:
            return params_grads
        scale = self.clip_norm / functools.reduce(_C.add, squares).sqrt().maximum(self.clip_norm)
        return [(parameter, grad * scale) for parameter, grad in params_grads]
