"""The layers that keep a table or statistics."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .. import _mode
from .._creation import ones, zeros
from .._initializer import Constant
from ..autograd import no_grad
from . import functional
from ._layer import Layer

if TYPE_CHECKING:
    from .._parameter import AttrLike
    from .._tensor import Tensor


class Embedding(Layer):
    """A table of vectors. With `sparse`, its gradient holds only the rows that were read."""

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        padding_idx: int | None = None,
        *,
        sparse: bool = False,
        weight_attr: AttrLike = None,
        name: str | None = None,
    ) -> None:
        super().__init__()
        if num_embeddings < 1 or embedding_dim < 1:
            raise ValueError(
                f"Embedding: num_embeddings ({num_embeddings}) and embedding_dim "
                f"({embedding_dim}) must be positive"
            )
        self._padding_idx, self._sparse = padding_idx, sparse
        padding = functional._padding_row(padding_idx, num_embeddings)
        self.weight = self.create_parameter([num_embeddings, embedding_dim], weight_attr)
        if padding >= 0:
            with _mode.starting_up(), no_grad():
                self.weight[padding] = 0

    def forward(self, x: Tensor) -> Tensor:
        return functional.embedding(x, self.weight, self._padding_idx, sparse=self._sparse)


class BatchNorm1D(Layer):
    """Normalises each channel over the batch, and keeps running statistics for eval mode."""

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

    def forward(self, input: Tensor) -> Tensor:
        return functional.batch_norm(
            input, self._mean, self._variance, self.weight, self.bias, self.training, *self._options
        )
