"""Dense attention."""

from __future__ import annotations

from ... import _C
from ..._core.tensor import Tensor

_HEADS_FIRST = [0, 2, 1, 3]


def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    training: bool = True,
    backend: str | None = None,
    scale: float | None = None,
    enable_gqa: bool = True,
    name: str | None = None,
) -> Tensor:
    """Return `softmax(scale * query @ key.T + attn_mask) @ value` for each head.

    Args:
        query: [batch, queries, heads, width]. All three operands may lack the batch.
        key: [batch, keys, heads, width].
        value: [batch, keys, heads, any width].
        attn_mask: Broadcasts to [batch, heads, queries, keys]. Floats are added to the scores, and
            False or 0 leaves a key out. A query with no key left gives NaN.
        dropout_p: The share of the weights that is dropped.
        is_causal: Query i sees the keys up to i. This takes the place of `attn_mask`.
        training: If False, nothing is dropped.
        backend: Must be None.
        scale: `1 / sqrt(width)` by default.
        enable_gqa: `key` and `value` may have fewer heads, each serving consecutive queries'.

    Returns:
        [batch, queries, heads, width of value], or without the batch.

    Examples:
        >>> from wherry.nn import functional as F
        >>> zeros, value = wherry.zeros([2, 1, 1]), wherry.to_tensor([[[2.0]], [[4.0]]])
        >>> F.scaled_dot_product_attention(zeros, zeros, value, is_causal=True).flatten().tolist()
        [2.0, 3.0]
    """
    operation = "scaled_dot_product_attention"
    if backend is not None:
        raise ValueError(f"{operation}: backend must be None, not {backend!r}")
    operands = [query, key, value]
    shapes = [list(x.shape) for x in operands]
    if {len(shape) for shape in shapes} not in ({3}, {4}):
        raise ValueError(
            f"{operation}: query, key and value must all be [batch, length, heads, width] or "
            f"[length, heads, width], not {shapes}"
        )
    if not enable_gqa and len({int(shape[-2]) for shape in shapes} - {-1}) > 1:
        raise ValueError(f"{operation}: without enable_gqa the heads of {shapes} must be equal")
    batched = query.ndim == 4
    q, k, v = (_C.transpose(x if batched else _C.unsqueeze(x, 0), _HEADS_FIRST) for x in operands)
    mask = None if is_causal else attn_mask
    dropout = dropout_p if training else 0.0
    out, _ = _C.dense_attention(
        q, k, v, mask, False, is_causal, scale is not None, scale or 0.0, dropout
    )
    out = _C.transpose(out, _HEADS_FIRST)
    return out if batched else _C.squeeze(out, [0])
