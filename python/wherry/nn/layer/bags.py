"""Bags of embeddings."""

from __future__ import annotations

from typing import Any

from ..._core import modes
from ..._core.dtypes import DTypeLike
from ..._core.parameter import AttrLike
from ..._core.tensor import Tensor
from ...autograd import no_grad
from .. import functional, initializer
from ..functional.bags import _mode_number
from ..functional.common import _padding_row
from ._weights import embedding_table
from .base import Layer


class EmbeddingBag(Layer):
    """A table of vectors that gives the sum, mean or maximum of each bag of ids.

    Called as `layer(input, offsets=None, per_sample_weights=None)`. `input` holds the ids, as
    [bags, size], or as [ids] with `offsets` of [bags] that say where each bag starts. A sum also
    takes `per_sample_weights`, a factor for each id. The result is [bags, embedding_dim], with
    zeros for an empty bag. The arguments are PyTorch's.

    Args:
        num_embeddings, embedding_dim: The shape of `weight`, the table.
        max_norm, norm_type, scale_grad_by_freq, device, dtype: As in `Embedding`.
        mode: "sum", "mean" or "max".
        sparse: Whether the gradient of `weight` is a COO tensor of the rows that were read.
        _weight: The table. Without it, that starts standard normal, with zeros for `padding_idx`.
        include_last_offset: Whether `offsets` has one more element, the number of ids.
        padding_idx: An id that is left out of every bag, and that a mean does not count.
        weight_attr: A `ParamAttr` or an initializer for the table. It is ignored with `_weight`.

    Examples:
        >>> table = wherry.to_tensor([[1.0], [10.0], [100.0]])
        >>> bag = wherry.nn.EmbeddingBag(3, 1, mode="sum", sparse=True, _weight=table)
        >>> sums = bag(wherry.to_tensor([0, 2, 2]), wherry.to_tensor([0, 2]))
        >>> sums.tolist()
        [[101.0], [100.0]]
        >>> sums.sum().backward()
        >>> bag.weight.grad.indices().tolist()
        [[0, 2]]
    """

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        mode: str = "mean",
        sparse: bool = False,
        _weight: Tensor | None = None,
        include_last_offset: bool = False,
        padding_idx: int | None = None,
        device: str | None = None,
        dtype: DTypeLike | None = None,
        *,
        weight_attr: AttrLike = None,
    ) -> None:
        super().__init__(dtype=dtype)
        _mode_number("EmbeddingBag", mode)
        padding = _padding_row(padding_idx, num_embeddings, "EmbeddingBag")
        self.num_embeddings, self.embedding_dim = num_embeddings, embedding_dim
        self.max_norm, self.norm_type = max_norm, norm_type
        self.scale_grad_by_freq, self.mode, self.sparse = scale_grad_by_freq, mode, sparse
        self.include_last_offset = include_last_offset
        self.padding_idx = None if padding < 0 else padding
        self.weight = embedding_table(
            self, num_embeddings, embedding_dim, _weight, weight_attr, initializer.Normal()
        )
        if _weight is None and padding >= 0:
            with modes.starting_up(), no_grad():
                self.weight[padding] = 0
        if device is not None:
            self.to(device)

    @classmethod
    def from_pretrained(
        cls, embeddings: Tensor, freeze: bool = True, **options: Any
    ) -> EmbeddingBag:
        """Return a layer with a table that already exists.

        Args:
            embeddings: [num_embeddings, embedding_dim]. It is copied, unless it is a `Parameter`.
            freeze: Whether the table is kept from training.
            **options: The constructor's other arguments.
        """
        if embeddings.ndim != 2:
            raise ValueError(
                f"EmbeddingBag: embeddings must be 2-D, but has shape {embeddings.shape}"
            )
        layer = cls(embeddings.shape[0], embeddings.shape[1], _weight=embeddings, **options)
        layer.weight.stop_gradient = freeze
        return layer

    def forward(
        self, input: Tensor, offsets: Tensor | None = None, per_sample_weights: Tensor | None = None
    ) -> Tensor:
        return functional.embedding_bag(
            input,
            self.weight,
            offsets,
            self.max_norm,
            self.norm_type,
            self.scale_grad_by_freq,
            self.mode,
            self.sparse,
            per_sample_weights,
            self.include_last_offset,
            self.padding_idx,
        )

    def extra_repr(self) -> str:
        padding = "" if self.padding_idx is None else f", padding_idx={self.padding_idx}"
        return (
            f"{self.num_embeddings}, {self.embedding_dim}, mode={self.mode!r}{padding}, "
            f"sparse={self.sparse}"
        )
