"""Multi-head attention."""

from __future__ import annotations

from typing import Any, NamedTuple

from ... import _C
from ..._core.parameter import AttrLike
from ..._core.tensor import Tensor
from ..functional.attention import _HEADS_FIRST
from .base import Layer
from .common import Linear


class MultiHeadAttention(Layer):
    """The attention of Vaswani et al. (2017), over [batch, length, width].

    Each head gives `softmax(q k^T / sqrt(head_dim) + attn_mask) v` for its part of the projected
    query, key and value, and `out_proj` mixes the heads. Called as `layer(query, key, value)`, or
    as `layer(x)` for self-attention, it returns [batch, queries, embed_dim].

    Args:
        embed_dim: The width of the query and of the result; a multiple of `num_heads`.
        num_heads: The number of heads, each of width `head_dim = embed_dim / num_heads`.
        dropout: The probability of dropping an attention weight while training.
        kdim, vdim: The widths of the key and of the value; by default, `embed_dim`.
        need_weights: Whether a call also returns the weights, [batch, heads, queries, keys].
        weight_attr, bias_attr: As in `Linear`, for each of the four projections.

    Examples:
        >>> attention = wherry.nn.MultiHeadAttention(4, 2, need_weights=True)
        >>> causal = wherry.to_tensor([[True, False], [True, True]])
        >>> out, weights = attention(wherry.ones([1, 2, 4]), attn_mask=causal)
        >>> out.shape
        [1, 2, 4]
        >>> weights[0, 0].numpy().round(2)
        array([[1. , 0. ],
               [0.5, 0.5]], dtype=float32)
    """

    class Cache(NamedTuple):
        """Earlier keys and values, [batch, heads, length, head_dim], which a call extends."""

        k: Tensor
        v: Tensor

    class StaticCache(NamedTuple):
        """Keys and values of that shape, which take the place of a call's own."""

        k: Tensor
        v: Tensor

    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        dropout: float = 0.0,
        kdim: int | None = None,
        vdim: int | None = None,
        need_weights: bool = False,
        weight_attr: AttrLike = None,
        bias_attr: AttrLike = None,
    ) -> None:
        super().__init__()
        if embed_dim < 1 or num_heads < 1 or embed_dim % num_heads:
            raise ValueError(
                f"MultiHeadAttention: embed_dim ({embed_dim}) must be a positive multiple of "
                f"num_heads ({num_heads})"
            )
        self.embed_dim, self.num_heads, self.head_dim = embed_dim, num_heads, embed_dim // num_heads
        self.kdim = embed_dim if kdim is None else kdim
        self.vdim = embed_dim if vdim is None else vdim
        self.dropout, self.need_weights = dropout, need_weights
        self.q_proj = Linear(embed_dim, embed_dim, weight_attr, bias_attr)
        self.k_proj = Linear(self.kdim, embed_dim, weight_attr, bias_attr)
        self.v_proj = Linear(self.vdim, embed_dim, weight_attr, bias_attr)
        self.out_proj = Linear(embed_dim, embed_dim, weight_attr, bias_attr)

    def _heads(self, projection: Layer, x: Tensor, name: str) -> Tensor:
        if x.ndim != 3:
            raise ValueError(
                f"MultiHeadAttention: {name} must be [batch, length, width], not {list(x.shape)}"
            )
        split = projection(x).reshape([*x.shape[:2], self.num_heads, self.head_dim])
        return _C.transpose(split, _HEADS_FIRST)

    def compute_kv(self, key: Tensor, value: Tensor) -> tuple[Tensor, Tensor]:
        """Return the projected key and value, each [batch, heads, length, head_dim]."""
        return self._heads(self.k_proj, key, "key"), self._heads(self.v_proj, value, "value")

    def gen_cache(self, key: Tensor, value: Tensor | None = None, type: Any = Cache) -> Any:
        """Return a cache to pass to the layer, so that it projects no position twice.

        Args:
            key, value: A `StaticCache` holds their projections, and `value` defaults to `key`. A
                `Cache` holds the two as they are; without `value` it is empty, for the batch of
                `key`.
            type: `Cache`, which each call extends, or `StaticCache`, which stays the same.
        """
        if type is self.StaticCache:
            return self.StaticCache(*self.compute_kv(key, key if value is None else value))
        if value is not None:
            return self.Cache(key, value)
        nothing = key.detach()[:, :0, :1].unsqueeze(1)
        empty = _C.expand(nothing, [-1, self.num_heads, -1, self.head_dim])
        return self.Cache(empty, empty)

    def forward(
        self,
        query: Tensor,
        key: Tensor | None = None,
        value: Tensor | None = None,
        attn_mask: Tensor | None = None,
        cache: Any = None,
    ) -> Any:
        """Return the output; or a tuple of it, the weights if `need_weights`, and any new cache.

        Args:
            query: [batch, queries, embed_dim].
            key, value: [batch, keys, kdim] and [batch, keys, vdim]. Each defaults to `query`.
            attn_mask: It broadcasts to [batch, heads, queries, keys]. Floats are added to the
                scores; False or the integer 0 hides a key, by taking 1e9 from its score.
            cache: From `gen_cache` or an earlier call, to decode a step at a time.
        """
        if cache is not None and not isinstance(cache, self.Cache | self.StaticCache):
            raise TypeError(
                f"MultiHeadAttention: cache must be from gen_cache, not {type(cache).__name__}"
            )
        q = self._heads(self.q_proj, query, "query")
        if isinstance(cache, self.StaticCache):
            k, v = cache
        else:
            k, v = self.compute_kv(query if key is None else key, query if value is None else value)
        if isinstance(cache, self.Cache):
            k, v = cache = self.Cache(_C.concat([cache.k, k], 2), _C.concat([cache.v, v], 2))
        dropout = self.dropout if self.training else 0.0
        out, weights = _C.dense_attention(q, k, v, attn_mask, True, False, False, 0.0, dropout)
        out = self.out_proj(_C.flatten(_C.transpose(out, _HEADS_FIRST), 2, 3))
        extras = [weights] * bool(self.need_weights) + [cache] * (cache is not None)
        return (out, *extras) if extras else out


MultiHeadAttention.Cache.__module__ = MultiHeadAttention.StaticCache.__module__ = "wherry.nn"
