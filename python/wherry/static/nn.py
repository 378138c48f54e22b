"""Layers as functions, which make their parameters where they are called."""

from __future__ import annotations

import math
from collections.abc import Callable

from .. import _C
from .._core.parameter import AttrLike, create_in
from .._core.tensor import Tensor
from .._ops.elementwise import tanh
from .._paddle.names import Scope
from ..nn import functional

__all__ = ["fc"]

_ACTIVATIONS: dict[str | None, Callable[[Tensor], Tensor]] = {
    None: lambda x: x,
    "leaky_relu": functional.leaky_relu,
    "log_softmax": functional.log_softmax,
    "relu": functional.relu,
    "relu6": functional.relu6,
    "sigmoid": functional.sigmoid,
    "softmax": functional.softmax,
    "tanh": tanh,
}


def fc(
    x: Tensor,
    size: int,
    num_flatten_dims: int = 1,
    weight_attr: AttrLike = None,
    bias_attr: AttrLike = None,
    activation: str | None = None,
    name: str | None = None,
) -> Tensor:
    """Apply a new linear layer to the axes of `x` from `num_flatten_dims` on, taken as one."""
    features = _C.shape(x)[num_flatten_dims:]
    if not features or -1 in features:
        raise ValueError(
            f"fc: x of shape {x.shape} must have axes of known size from {num_flatten_dims} on"
        )
    if activation not in _ACTIVATIONS:
        raise ValueError(f"fc: activation must be one of {list(_ACTIVATIONS)}, not {activation!r}")
    scope = Scope.named(name) if name else Scope("fc")
    weight = create_in(scope, [math.prod(features), size], x.dtype, weight_attr)
    bias = None if bias_attr is False else create_in(scope, [size], x.dtype, bias_attr, True)
    return _ACTIVATIONS[activation](functional.linear(x.flatten(num_flatten_dims), weight, bias))
