"""Linear maps, dropout and embeddings."""

from __future__ import annotations

from ..._core import modes
from ..._core.dtypes import DTypeLike
from ..._core.parameter import AttrLike
from ..._core.tensor import Tensor
from ..._core.types import Ints
from ...autograd import no_grad
from .. import functional
from ..functional.common import _padding_row
from .base import Layer


class Linear(Layer):
    """`x @ weight + bias`, with `weight` of shape [in_features, out_features]."""

    def __init__(
        self,
        in_features: int,
        out_features: int,
        weight_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        name: str | None = None,
    ) -> None:
        super().__init__()
        self.weight = self.create_parameter([in_features, out_features], weight_attr)
        self.bias = self.create_parameter([out_features], bias_attr, is_bias=True)

    def forward(self, input: Tensor) -> Tensor:
        return functional.linear(input, self.weight, self.bias)


class Dropout(Layer):
    """`functional.dropout`, while the layer is training."""

    def __init__(
        self,
        p: float = 0.5,
        inplace: bool = False,
        axis: Ints | None = None,
        mode: str = "upscale_in_train",
        name: str | None = None,
    ) -> None:
        super().__init__()
        self.p, self.inplace, self.axis, self.mode = p, inplace, axis, mode

    def forward(self, input: Tensor) -> Tensor:
        return functional.dropout(input, self.p, self.axis, self.training, self.inplace, self.mode)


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
        padding = _padding_row(padding_idx, num_embeddings)
        self.weight = self.create_parameter([num_embeddings, embedding_dim], weight_attr)
        if padding >= 0:
            with modes.starting_up(), no_grad():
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
