"""The layers that keep a table or statistics."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .. import _C, _mode
from .._creation import ones, zeros
from .._initializer import Constant
from ..autograd import no_grad
from . import functional
from ._layer import Layer

if TYPE_CHECKING:
    from collections.abc import Container

    from .._dtype import DTypeLike
    from .._parameter import AttrLike
    from .._tensor import Tensor


class Embedding(Layer):
    """A table of vectors. With `sparse`, its gradient holds only the rows that were read."""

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
        self._options = (padding_idx, max_norm, norm_type, sparse, scale_grad_by_freq)
        padding = functional._padding_row(padding_idx, num_embeddings)
        self.weight = self.create_parameter([num_embeddings, embedding_dim], weight_attr)
        if padding >= 0:
            with _mode.starting_up(), no_grad():
                self.weight[padding] = 0

    def forward(self, x: Tensor) -> Tensor:
        return functional.embedding(x, self.weight, *self._options)


class BatchNorm1D(Layer):
    """Normalises each channel over the batch, and keeps running statistics for eval mode."""

    _RANKS: Container[int] = (2, 3)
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
        self._options = (momentum, epsilon, data_format, use_global_stats)
        shape = [num_features]
        self.weight = (
            None
            if weight_attr is False
            else self.create_parameter(shape, weight_attr, default_initializer=Constant(1))
        )
        self.bias = (
            None if bias_attr is False else self.create_parameter(shape, bias_attr, is_bias=True)
        )
        with _mode.eager():
            self._mean, self._variance = zeros(shape), ones(shape)
        self.register_buffer("_mean", self._mean)
        self.register_buffer("_variance", self._variance)
        with _mode.starting_up():
            _C.assign(self._mean, 0)
            _C.assign(self._variance, 1)

    def forward(self, input: Tensor) -> Tensor:
        if _C.rank(input) not in self._RANKS:
            raise ValueError(f"{type(self).__name__}: input cannot have shape {input.shape}")
        return self._normalize(
            input, self._mean, self._variance, self.weight, self.bias, self.training, *self._options
        )


class BatchNorm2D(BatchNorm1D):
    """The same for two spatial axes."""

    _RANKS = (4,)


class BatchNorm3D(BatchNorm1D):
    """The same for three spatial axes."""

    _RANKS = (5,)
