"""What GIN and GINE share: a node's own share, and the network that follows the sum."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import wherry

from ... import nn as layers
from ..._core import modes
from ..._core.errors import WrongType
from ..._core.tensor import Tensor
from ...nn.layer.norm import _RunningNorm
from ._base import MessagePassing, fill, reset_linear


def _reset(layer: Any) -> None:
    """Wherry's dense layers cannot reset themselves, so they get PyTorch's first values here."""
    if hasattr(layer, "reset_parameters"):
        layer.reset_parameters()
    elif isinstance(layer, layers.Linear):
        reset_linear(layer)
    elif isinstance(layer, layers.LayerNorm | layers.GroupNorm | _RunningNorm):
        for name, value in {"weight": 1, "bias": 0, "_mean": 0, "_variance": 1}.items():
            fill(getattr(layer, name, None), value)
    elif isinstance(layer, layers.Layer):
        for child in layer.children():
            _reset(child)


class Isomorphism(MessagePassing):
    eps: Tensor

    def __init__(
        self, nn: Callable[[Tensor], Tensor], eps: float, train_eps: bool, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        if not callable(nn):
            raise WrongType(f"{self._name}: nn must be a Layer or a function, not {nn!r}")
        self.nn, self.initial_eps = nn, eps
        if train_eps:
            self.eps = self._parameter(1)
        else:
            with modes.eager():
                self.register_buffer("eps", wherry.full([1], float(eps)))

    def reset_parameters(self) -> None:
        """Reset `eps`, and the linear, normalising and graph layers in `nn`."""
        for child in self.children():
            _reset(child)
        fill(self.eps, self.initial_eps)

    def _own_share(self, x: Tensor | None, width: int) -> Tensor | None:
        if x is None:
            return None
        self._check_width("x[1]", x, width)
        eps = self.eps
        readable = eps.stop_gradient and modes.in_dynamic_mode() and eps.place.is_cpu_place()
        if readable and float(eps) == 0:
            return x
        return x.to_dense() * (1 + eps).astype(x.dtype)
