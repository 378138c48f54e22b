"""The layers that keep a table or statistics."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .. import _C, _mode, _sharing
from .._creation import full
from .._dtype import or_default
from .._initializer import Constant
from .._tensor import Tensor
from ..autograd import no_grad
from . import functional
from ._layer import Layer

if TYPE_CHECKING:
    from collections.abc import Container

    from .._dtype import DTypeLike
    from .._parameter import AttrLike


class Embedding(Layer):
    """A table of vectors. With `sparse`, its gradient holds only the rows that were read."""

    _PICKLED_OPTIONS = ("_padding_idx", "_max_norm", "_norm_type", "_sparse", "_scale_grad_by_freq")

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        padding_idx: int | None = None,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        *,
        scale_grad_by_freq: bool = False,
        sparse: bool = False,
        dtype: DTypeLike | None = None,
        weight_attr: AttrLike = None,
        name: str | None = None,
    ) -> None:
        super().__init__(dtype=dtype)
        if num_embeddings < 1 or embedding_dim < 1:
            raise ValueError(
                f"Embedding: num_embeddings ({num_embeddings}) and embedding_dim "
                f"({embedding_dim}) must be positive"
            )
        self._padding_idx, self._max_norm, self._norm_type = padding_idx, max_norm, norm_type
        self._sparse, self._scale_grad_by_freq = sparse, scale_grad_by_freq
        padding = functional._padding_row(padding_idx, num_embeddings)
        self.weight = self.create_parameter([num_embeddings, embedding_dim], weight_attr)
        if padding >= 0:
            with _mode.starting_up(), no_grad():
                self.weight[padding] = 0

    @property
    def padding_idx(self) -> int | None:
        """The row that reads as zeros and gets no gradient."""
        return self._padding_idx

    @padding_idx.setter
    def padding_idx(self, value: int | None) -> None:
        self._padding_idx = value

    def forward(self, x: Tensor) -> Tensor:
        return functional.embedding(
            x,
            self.weight,
            self._padding_idx,
            self._max_norm,
            self._norm_type,
            self._sparse,
            self._scale_grad_by_freq,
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
        self.weight = (
            None
            if weight_attr is False
            else self.create_parameter(shape, weight_attr, default_initializer=Constant(1))
        )
        self.bias = (
            None if bias_attr is False else self.create_parameter(shape, bias_attr, is_bias=True)
        )
        self._mean = self._statistic(name and f"{name}_mean", shape, 0)
        self._variance = self._statistic(name and f"{name}_variance", shape, 1)
        self.register_buffer("_mean", self._mean)
        self.register_buffer("_variance", self._variance)

    def _statistic(self, name: str | None, shape: list[int], value: float) -> Tensor:
        """Return a running statistic, which is named, and shared, as a parameter is."""
        assert self._paddle_scope is not None
        name = name or self._paddle_scope.next_name(is_bias=False)
        x, initialized = _sharing.find(name, Tensor, shape, or_default(None))
        if x is None:
            with _mode.eager():
                x = full(shape, value)
                x.name = name
        if not initialized:
            with _mode.starting_up():
                _C.assign(x, value)
            _sharing.remember(x)
        return x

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
