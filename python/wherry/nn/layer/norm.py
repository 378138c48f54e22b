"""Normalisation layers."""

from __future__ import annotations

import math
from collections.abc import Container, Iterable, Sequence

from ... import _C
from ..._core.initializers import Constant
from ..._core.parameter import AttrLike, ParamAttr, Parameter
from ..._core.tensor import Tensor
from .. import functional
from .base import Layer


def _affine(
    layer: Layer, shape: list[int], weight: AttrLike, bias: AttrLike
) -> tuple[Parameter | None, Parameter | None]:
    """Return a weight of ones and a bias of zeros, each unless its attribute is False."""
    return (
        None
        if weight is False
        else layer.create_parameter(shape, weight, default_initializer=Constant(1)),
        layer.create_parameter(shape, bias, is_bias=True),
    )


class LayerNorm(Layer):
    """Normalises each sample over its last axes, of sizes `normalized_shape`."""

    def __init__(
        self,
        normalized_shape: int | Sequence[int],
        epsilon: float = 1e-05,
        weight_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        name: str | None = None,
    ) -> None:
        super().__init__()
        shape = (
            [*normalized_shape] if isinstance(normalized_shape, Iterable) else [normalized_shape]
        )
        if not shape or not all(hasattr(size, "__index__") and size >= 0 for size in shape):
            raise ValueError(
                f"LayerNorm: normalized_shape must be one or more sizes, not {normalized_shape!r}"
            )
        self._normalized_shape, self._epsilon = shape, epsilon
        self.weight, self.bias = _affine(self, [math.prod(shape)], weight_attr, bias_attr)

    def forward(self, input: Tensor) -> Tensor:
        return functional.layer_norm(
            input, self._normalized_shape, self.weight, self.bias, self._epsilon
        )


class BatchNorm1D(Layer):
    """Normalises each channel over the batch, and keeps running statistics for eval mode."""

    _RANKS: Container[int] = (2, 3)
    _PICKLED_OPTIONS = ("_momentum", "_epsilon", "_data_format", "_use_global_stats")
    _normalize = staticmethod(functional.batch_norm)

    def __init__(
        self,
        num_features: int,
        momentum: float = 0.9,
        epsilon: float = 1e-05,
        weight_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        data_format: str = "NCL",
        use_global_stats: bool | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__()
        self._momentum, self._epsilon = momentum, epsilon
        self._data_format, self._use_global_stats = data_format, use_global_stats
        shape = [num_features]
        self.weight, self.bias = _affine(self, shape, weight_attr, bias_attr)
        self._mean = self._statistic(name and f"{name}_mean", shape, 0)
        self._variance = self._statistic(name and f"{name}_variance", shape, 1)

    def _statistic(self, name: str | None, shape: list[int], value: float) -> Tensor:
        made = self.create_parameter(shape, ParamAttr(name, Constant(value), trainable=False))
        made._is_statistic = True
        return made

    def forward(self, input: Tensor) -> Tensor:
        if _C.rank(input) not in self._RANKS:
            raise ValueError(f"{type(self).__name__}: input cannot have shape {input.shape}")
        return self._normalize(
            input,
            self._mean,
            self._variance,
            self.weight,
            self.bias,
            self.training,
            self._momentum,
            self._epsilon,
            self._data_format,
            self._use_global_stats,
        )


class BatchNorm2D(BatchNorm1D):
    """The same for two spatial axes."""

    _RANKS = (4,)


class BatchNorm3D(BatchNorm1D):
    """The same for three spatial axes."""

    _RANKS = (5,)
