"""The transformer of Vaswani et al. (2017), and its parts. Sequences are [batch, length, width]."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeAlias

from ... import _C
from ..._core.parameter import AttrLike
from ..._core.tensor import Tensor
from ..._ops.creation import full
from .. import functional
from .attention import MultiHeadAttention
from .base import Layer
from .common import Dropout, Linear
from .container import LayerList
from .norm import LayerNorm

_Attrs: TypeAlias = AttrLike | Sequence[AttrLike]


def _one_each(attrs: _Attrs, count: int, name: str) -> list[AttrLike]:
    if not isinstance(attrs, list | tuple):
        return [attrs] * count  # type: ignore[list-item]
    if len(attrs) != count:
        raise ValueError(f"{name} must list {count} attributes, not {len(attrs)}")
    return list(attrs)


class _Block(Layer):
    """Attentions and then a feed-forward network, each with a residual connection and a norm."""

    _ATTENTIONS: tuple[str, ...]
    self_attn: MultiHeadAttention
    norm1: LayerNorm
    norm2: LayerNorm
    dropout1: Dropout
    dropout2: Dropout

    def __init__(
        self,
        d_model: int,
        nhead: int,
        dim_feedforward: int,
        dropout: float = 0.1,
        activation: str = "relu",
        attn_dropout: float | None = None,
        act_dropout: float | None = None,
        normalize_before: bool = False,
        weight_attr: _Attrs = None,
        bias_attr: _Attrs = None,
        layer_norm_eps: float = 1e-05,
    ) -> None:
        super().__init__()
        # The arguments from which a stack makes further layers.
        self._config = {
            "d_model": d_model,
            "nhead": nhead,
            "dim_feedforward": dim_feedforward,
            "dropout": dropout,
            "activation": activation,
            "attn_dropout": attn_dropout,
            "act_dropout": act_dropout,
            "normalize_before": normalize_before,
            "weight_attr": weight_attr,
            "bias_attr": bias_attr,
            "layer_norm_eps": layer_norm_eps,
        }
        name, parts = type(self).__name__, len(self._ATTENTIONS) + 1
        if dim_feedforward < 1:
            raise ValueError(f"{name}: dim_feedforward must be positive, not {dim_feedforward}")
        if activation not in functional.__all__:
            raise ValueError(
                f"{name}: activation must name a function of nn.functional, not {activation!r}"
            )
        self.activation, self.normalize_before = getattr(functional, activation), normalize_before
        weights = _one_each(weight_attr, parts, f"{name}: weight_attr")
        biases = _one_each(bias_attr, parts, f"{name}: bias_attr")
        rate = dropout if attn_dropout is None else attn_dropout
        for part, weight, bias in zip(self._ATTENTIONS, weights, biases, strict=False):
            attention = MultiHeadAttention(d_model, nhead, rate, weight_attr=weight, bias_attr=bias)
            self.add_sublayer(part, attention)
        self.linear1 = Linear(d_model, dim_feedforward, weights[-1], biases[-1])
        self.dropout = Dropout(dropout if act_dropout is None else act_dropout)
        self.linear2 = Linear(dim_feedforward, d_model, weights[-1], biases[-1])
        for number in range(1, parts + 1):
            self.add_sublayer(f"norm{number}", LayerNorm(d_model, layer_norm_eps))
        for number in range(1, parts + 1):
            self.add_sublayer(f"dropout{number}", Dropout(dropout))

    def _before(self, x: Tensor, norm: Layer) -> Any:
        return norm(x) if self.normalize_before else x

    def _after(self, x: Tensor, change: Tensor, norm: Layer, dropout: Layer) -> Any:
        x = x + dropout(change)
        return x if self.normalize_before else norm(x)

    def _attend_to_self(self, x: Tensor, mask: Tensor | None, cache: Any) -> tuple[Any, Any]:
        query = self._before(x, self.norm1)
        out = self.self_attn(query, query, query, mask, cache)
        change, cache = (out, None) if cache is None else out
        return self._after(x, change, self.norm1, self.dropout1), cache

    def _feed_forward(self, x: Tensor, norm: Layer, dropout: Layer) -> Any:
        hidden = self.dropout(self.activation(self.linear1(self._before(x, norm))))
        return self._after(x, self.linear2(hidden), norm, dropout)


class TransformerEncoderLayer(_Block):
    """One block of a transformer's encoder: self-attention, then a feed-forward network.

    By default, and leaving out dropout, it computes::

        x = norm1(x + self_attn(x))
        x = norm2(x + linear2(activation(linear1(x))))

    Called as `layer(src, src_mask=None)`, it takes and returns [batch, length, d_model]. The mask
    is the `attn_mask` of `MultiHeadAttention`.

    Args:
        d_model: The width of the input and of the result; a multiple of `nhead`.
        nhead: The number of attention heads.
        dim_feedforward: The width between `linear1` and `linear2`.
        dropout: The rate for each part's result, before it is added.
        activation: The name of a function of `nn.functional`.
        attn_dropout, act_dropout: The rates for the attention weights and for the activation; by
            default, `dropout`.
        normalize_before: Whether each layer norm precedes its part, instead of following the sum.
        weight_attr, bias_attr: As in `Linear`; or a list of two, for the attention and the network.
        layer_norm_eps: The `epsilon` of the layer norms.

    Examples:
        >>> wherry.nn.TransformerEncoderLayer(8, 2, 16)(wherry.ones([3, 5, 8])).shape
        [3, 5, 8]
    """

    _ATTENTIONS = ("self_attn",)

    def forward(self, src: Tensor, src_mask: Tensor | None = None, cache: Any = None) -> Any:
        """Return the output, and with a `cache` also the new one."""
        x, cache = self._attend_to_self(src, src_mask, cache)
        x = self._feed_forward(x, self.norm2, self.dropout2)
        return x if cache is None else (x, cache)

    def gen_cache(self, src: Tensor) -> Any:
        """Return an empty cache for the batch of `src`."""
        return self.self_attn.gen_cache(src)


class TransformerDecoderLayer(_Block):
    """`TransformerEncoderLayer`, with attention to the encoder's `memory` between its two parts.

    Called as `layer(tgt, memory, tgt_mask=None, memory_mask=None)`, with `tgt` of
    [batch, length, d_model] and `memory` of [batch, source length, d_model]. It returns a tensor
    like `tgt`. A position sees the later ones unless `tgt_mask` hides them.

    Args:
        d_model, nhead, dim_feedforward, activation: As in `TransformerEncoderLayer`.
        dropout, attn_dropout, act_dropout, normalize_before, layer_norm_eps: Likewise.
        weight_attr, bias_attr: As in `Linear`; or a list of three, for the self-attention, the
            attention to `memory` and the feed-forward network.

    Examples:
        >>> layer = wherry.nn.TransformerDecoderLayer(8, 2, 16)
        >>> layer(wherry.ones([3, 4, 8]), memory=wherry.ones([3, 7, 8])).shape
        [3, 4, 8]
    """

    _ATTENTIONS = ("self_attn", "cross_attn")
    cross_attn: MultiHeadAttention
    norm3: LayerNorm
    dropout3: Dropout

    def forward(
        self,
        tgt: Tensor,
        memory: Tensor,
        tgt_mask: Tensor | None = None,
        memory_mask: Tensor | None = None,
        cache: Any = None,
    ) -> Any:
        """Return the output, and with a `cache` also the new one."""
        own, static = (None, None) if cache is None else cache
        x, own = self._attend_to_self(tgt, tgt_mask, own)
        out = self.cross_attn(self._before(x, self.norm2), memory, memory, memory_mask, static)
        change, static = (out, None) if static is None else out
        x = self._after(x, change, self.norm2, self.dropout2)
        x = self._feed_forward(x, self.norm3, self.dropout3)
        return x if cache is None else (x, (own, static))

    def gen_cache(self, memory: Tensor) -> tuple[Any, Any]:
        """Return an empty cache for the self-attention, and the keys and values of `memory`."""
        static = self.cross_attn.gen_cache(memory, memory, MultiHeadAttention.StaticCache)
        return self.self_attn.gen_cache(memory), static


class _Blocks(Layer):
    def __init__(self, first: Any, num_layers: int, norm: Layer | None) -> None:
        super().__init__()
        self.layers = LayerList(
            [type(first)(**first._config) if depth else first for depth in range(num_layers)]
        )
        self.num_layers, self.norm = num_layers, norm

    def _through(self, x: Tensor, arguments: dict[str, Any], cache: Any) -> Any:
        caches = []
        for depth, layer in enumerate(self.layers):
            if cache is None:
                x = layer(x, **arguments)
            else:
                x, new = layer(x, **arguments, cache=cache[depth])
                caches.append(new)
        x = x if self.norm is None else self.norm(x)
        return x if cache is None else (x, caches)


class TransformerEncoder(_Blocks):
    """A stack of encoder layers, applied in turn.

    Called as `encoder(src, src_mask=None)`, it takes and returns [batch, length, d_model].

    Args:
        encoder_layer: The first layer. The others are made from its arguments, with new weights.
        num_layers: The number of layers, the first included.
        norm: A layer to apply at the end, such as a `LayerNorm`.

    Examples:
        >>> encoder = wherry.nn.TransformerEncoder(wherry.nn.TransformerEncoderLayer(8, 2, 16), 2)
        >>> len(encoder.layers), encoder(wherry.ones([3, 5, 8])).shape
        (2, [3, 5, 8])
    """

    def __init__(self, encoder_layer: Layer, num_layers: int, norm: Layer | None = None) -> None:
        super().__init__(encoder_layer, num_layers, norm)

    def forward(self, src: Tensor, src_mask: Tensor | None = None, cache: Any = None) -> Any:
        """Return the output, and with a `cache` for each layer also the new ones."""
        return self._through(src, {"src_mask": src_mask}, cache)

    def gen_cache(self, src: Tensor) -> list[Any]:
        """Return each layer's cache."""
        return [layer.gen_cache(src) for layer in self.layers]


class TransformerDecoder(_Blocks):
    """A stack of decoder layers, applied in turn with the same `memory`.

    It is called as `TransformerDecoderLayer` is, and returns a tensor like `tgt`. With a `cache`
    from `gen_cache` it decodes a step at a time, and also returns the cache for the next step.

    Args:
        decoder_layer: The first layer. The others are made from its arguments, with new weights.
        num_layers: The number of layers, the first included.
        norm: A layer to apply at the end, such as a `LayerNorm`.

    Examples:
        >>> decoder = wherry.nn.TransformerDecoder(wherry.nn.TransformerDecoderLayer(8, 2, 16), 2)
        >>> memory, step = wherry.ones([1, 7, 8]), wherry.ones([1, 1, 8])
        >>> cache = decoder.gen_cache(memory)
        >>> for _ in range(3):
        ...     step, cache = decoder(step, memory, cache=cache)
        >>> step.shape, cache[0][0].k.shape  # the first layer has the keys of three steps
        ([1, 1, 8], [1, 2, 3, 4])
    """

    def __init__(self, decoder_layer: Layer, num_layers: int, norm: Layer | None = None) -> None:
        super().__init__(decoder_layer, num_layers, norm)

    def forward(
        self,
        tgt: Tensor,
        memory: Tensor,
        tgt_mask: Tensor | None = None,
        memory_mask: Tensor | None = None,
        cache: Any = None,
    ) -> Any:
        """Return the output, and with a `cache` for each layer also the new ones."""
        arguments = {"memory": memory, "tgt_mask": tgt_mask, "memory_mask": memory_mask}
        return self._through(tgt, arguments, cache)

    def gen_cache(self, memory: Tensor, do_zip: bool = False) -> list[Any]:
        """Return each layer's pair of caches; with `do_zip`, all the first and all the second."""
        caches = [layer.gen_cache(memory) for layer in self.layers]
        return list(zip(*caches, strict=True)) if do_zip else caches


def _for_encoder_and_decoder(attrs: _Attrs, name: str) -> tuple[_Attrs, _Attrs]:
    if not isinstance(attrs, list | tuple):
        return attrs, attrs
    if not 1 <= len(attrs) <= 3:
        raise ValueError(f"Transformer: {name} must list 1 to 3 attributes, not {len(attrs)}")
    return [attrs[0], attrs[-1]], [attrs[0], attrs[len(attrs) == 3], attrs[-1]]


class Transformer(Layer):
    """An encoder and a decoder, each ending in a layer norm (Vaswani et al., 2017).

    Called as `model(src, tgt, src_mask=None, tgt_mask=None, memory_mask=None)`, with `src` of
    [batch, source length, d_model] and `tgt` of [batch, length, d_model]. It returns a tensor like
    `tgt`. It has no embeddings, of tokens or of positions.

    Args:
        d_model, nhead, dim_feedforward, activation: As in `TransformerEncoderLayer`.
        dropout, attn_dropout, act_dropout, normalize_before: Likewise.
        num_encoder_layers, num_decoder_layers: The depths of the two stacks.
        weight_attr, bias_attr: As in `Linear`, or a list. One item is for everything; two are for
            attention and the feed-forward networks; three are for self-attention, attention to the
            memory and those networks.
        custom_encoder, custom_decoder: Layers to use in place of the two stacks.

    Examples:
        >>> model = wherry.nn.Transformer(8, 2, 1, 1, dim_feedforward=16)
        >>> causal = model.generate_square_subsequent_mask(2)
        >>> causal.tolist()
        [[0.0, -inf], [0.0, 0.0]]
        >>> model(wherry.ones([3, 7, 8]), wherry.ones([3, 2, 8]), tgt_mask=causal).shape
        [3, 2, 8]
    """

    def __init__(
        self,
        d_model: int = 512,
        nhead: int = 8,
        num_encoder_layers: int = 6,
        num_decoder_layers: int = 6,
        dim_feedforward: int = 2048,
        dropout: float = 0.1,
        activation: str = "relu",
        attn_dropout: float | None = None,
        act_dropout: float | None = None,
        normalize_before: bool = False,
        weight_attr: _Attrs = None,
        bias_attr: _Attrs = None,
        custom_encoder: Layer | None = None,
        custom_decoder: Layer | None = None,
    ) -> None:
        super().__init__()
        weights = _for_encoder_and_decoder(weight_attr, "weight_attr")
        biases = _for_encoder_and_decoder(bias_attr, "bias_attr")
        attrs: list[Any] = list(zip(weights, biases, strict=True))
        options: list[Any] = [d_model, nhead, dim_feedforward, dropout, activation]
        options += [attn_dropout, act_dropout, normalize_before]
        if custom_encoder is None:
            first: Layer = TransformerEncoderLayer(*options, *attrs[0])
            custom_encoder = TransformerEncoder(first, num_encoder_layers, LayerNorm(d_model))
        if custom_decoder is None:
            first = TransformerDecoderLayer(*options, *attrs[1])
            custom_decoder = TransformerDecoder(first, num_decoder_layers, LayerNorm(d_model))
        self.encoder, self.decoder = custom_encoder, custom_decoder
        self.d_model, self.nhead = d_model, nhead

    def forward(
        self,
        src: Tensor,
        tgt: Tensor,
        src_mask: Tensor | None = None,
        tgt_mask: Tensor | None = None,
        memory_mask: Tensor | None = None,
    ) -> Any:
        """Return the decoder's output for `tgt`, with the encoded `src` as its memory."""
        memory = self.encoder(src, src_mask=src_mask)
        return self.decoder(tgt, memory, tgt_mask=tgt_mask, memory_mask=memory_mask)

    def generate_square_subsequent_mask(self, length: int) -> Tensor:
        """Return the mask that hides later positions: -inf above the diagonal, and else 0."""
        return _C.triu(full([length, length], float("-inf")), 1)
