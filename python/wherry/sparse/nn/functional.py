"""The sparse layers as functions. Convolution and pooling take [batch, spatial..., channels]."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal, TypeAlias

from ... import _C
from ..._core.arguments import int_list
from ..._core.errors import FailedCheck
from ..._core.tensor import Tensor
from ..._core.types import Ints
from ...nn.functional import dropout, leaky_relu, relu, relu6
from ...nn.functional.norm import _batch_mode

__all__ = [
    "attention",
    "batch_norm",
    "conv2d",
    "conv3d",
    "dropout",
    "inverse_conv2d",
    "inverse_conv3d",
    "leaky_relu",
    "max_pool3d",
    "relu",
    "relu6",
    "softmax",
    "subm_conv2d",
    "subm_conv2d_igemm",
    "subm_conv3d",
    "subm_conv3d_igemm",
]

_Padding: TypeAlias = int | str | Sequence[Any]
_Kind: TypeAlias = Literal["", "subm_", "inverse_"]
_FORMATS = {2: "NHWC", 3: "NDHWC"}


def softmax(x: Tensor, axis: int = -1, name: str | None = None) -> Tensor:
    """Return the softmax over the stored entries along `axis`."""
    return _C.softmax(x, axis)


def batch_norm(
    x: Tensor,
    running_mean: Tensor,
    running_var: Tensor,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float = 0.9,
    epsilon: float = 1e-05,
    data_format: str = "NDHWC",
    use_global_stats: bool | None = None,
    name: str | None = None,
) -> Tensor:
    """Normalise each channel, the last axis, with the stored sites as the batch."""
    mode = _batch_mode(training, data_format, use_global_stats)
    return _C.sparse_batch_norm(
        x, running_mean, running_var, weight, bias, *mode, momentum, epsilon
    )


def attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    sparse_mask: Tensor,
    key_padding_mask: Tensor | None = None,
    attn_mask: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """Return softmax(query key^T / sqrt(width)) value, over the entries of `sparse_mask`.

    The three are [batch, heads, length, width]. The mask is [batch * heads, length, length], or
    one matrix for all. Zeros in `key_padding_mask`, [batch, length], and in `attn_mask`,
    [length, length], leave entries out.
    """
    return _C.attention(query, key, value, sparse_mask, key_padding_mask, attn_mask)


def _per_axis(operation: str, name: str, value: Ints, rank: int) -> list[int]:
    items = int_list(value)
    if len(items) not in (1, rank):
        raise ValueError(f"{operation}: {name} must be one number or {rank}, not {value}")
    return items * (rank // len(items))


def _pads(
    operation: str,
    padding: _Padding,
    x: Tensor,
    kernel: list[int],
    strides: list[int],
    dilations: list[int],
) -> list[int]:
    """Return the padding before and after each spatial axis, from any of Paddle's spellings."""
    sizes, strides = _C.shape(x)[1:-1], [max(s, 1) for s in strides]
    rank = len(sizes)
    if isinstance(padding, str):
        if padding.upper() == "VALID":
            return [0] * 2 * rank
        if padding.upper() != "SAME" or (-1 in sizes and max(strides) > 1):
            raise ValueError(f"{operation}: padding cannot be {padding!r} for sizes {sizes}")
        spans = [(k - 1) * d + 1 for k, d in zip(kernel, dilations, strict=True)]
        totals = [
            max(span - 1 - (n - 1) % s, 0) for span, n, s in zip(spans, sizes, strides, strict=True)
        ]
        return [side for total in totals for side in (total // 2, total - total // 2)]
    given: Any = padding
    if isinstance(given, list | tuple) and given and isinstance(given[0], list | tuple):
        pairs = [int_list(pair) for pair in given]
        if len(pairs) == rank + 2 and pairs[0] == pairs[-1] == [0, 0]:
            pairs = pairs[1:-1]
        if [len(pair) for pair in pairs] != [2] * rank:
            raise ValueError(f"{operation}: padding {padding} must pad only the spatial axes")
        return [side for pair in pairs for side in pair]
    items = int_list(given)
    if len(items) == 2 * rank:
        return items
    return [side for side in _per_axis(operation, "padding", items, rank) for _ in range(2)]


def _check_layout(operation: str, x: Tensor, rank: int, data_format: str) -> None:
    if data_format != _FORMATS[rank] or _C.rank(x) != rank + 2:
        raise FailedCheck(
            f"{operation}: x must be {_FORMATS[rank]}, not {data_format!r} of shape {x.shape}"
        )


def _conv(
    rank: int,
    kind: _Kind,
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Ints,
    padding: _Padding,
    dilation: Ints,
    groups: int,
    data_format: str,
    like: Tensor | None = None,
) -> Tensor:
    operation = f"{kind}conv{rank}d"
    _check_layout(operation, x, rank, data_format)
    if groups != 1 or _C.rank(weight) != rank + 2:
        raise FailedCheck(
            f"{operation}: groups must be 1 and weight {rank + 2}-D, not {groups} and of shape "
            f"{weight.shape}"
        )
    strides = _per_axis(operation, "stride", stride, rank)
    dilations = _per_axis(operation, "dilation", dilation, rank)
    kernel = _C.shape(weight)[:rank]
    if kind == "inverse_":
        if not isinstance(like, Tensor) or _C.rank(like) != rank + 2:
            given = f"of shape {like.shape}" if isinstance(like, Tensor) else type(like).__name__
            raise FailedCheck(f"{operation}: like must be an {data_format} tensor, not {given}")
        pads = _pads(operation, padding, like, kernel, strides, dilations)
        out = _C.sparse_inverse_conv(x, weight, like, strides, pads, dilations)
    else:
        pads = _pads(operation, padding, x, kernel, strides, dilations)
        out = _C.sparse_conv(x, weight, strides, pads, dilations, kind == "subm_")
    if bias is None:
        return out
    if -1 not in (bias.size, out.shape[-1]) and bias.size != out.shape[-1]:
        raise ValueError(
            f"{operation}: bias of shape {bias.shape} must have an element for each of the "
            f"{out.shape[-1]} output channels"
        )
    return out.with_values(out.values() + bias.flatten())


def conv2d(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Ints = 1,
    padding: _Padding = 0,
    dilation: Ints = 1,
    groups: int = 1,
    data_format: str = "NHWC",
    name: str | None = None,
) -> Tensor:
    """Convolve with `weight`, [height, width, in, out], storing each site that one of x reaches."""
    return _conv(2, "", x, weight, bias, stride, padding, dilation, groups, data_format)


def conv3d(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Ints = 1,
    padding: _Padding = 0,
    dilation: Ints = 1,
    groups: int = 1,
    data_format: str = "NDHWC",
    name: str | None = None,
) -> Tensor:
    """`conv2d` with three spatial axes."""
    return _conv(3, "", x, weight, bias, stride, padding, dilation, groups, data_format)


def subm_conv2d(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Ints = 1,
    padding: _Padding = 0,
    dilation: Ints = 1,
    groups: int = 1,
    data_format: str = "NHWC",
    key: str | None = None,
    name: str | None = None,
) -> Tensor:
    """Convolve at the sites of `x` alone, with stride 1 and the kernel centred.

    Layers that share sites and a window share one search for neighbours, so `key` has no effect.
    """
    return _conv(2, "subm_", x, weight, bias, stride, padding, dilation, groups, data_format)


def subm_conv3d(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Ints = 1,
    padding: _Padding = 0,
    dilation: Ints = 1,
    groups: int = 1,
    data_format: str = "NDHWC",
    key: str | None = None,
    name: str | None = None,
) -> Tensor:
    """`subm_conv2d` with three spatial axes."""
    return _conv(3, "subm_", x, weight, bias, stride, padding, dilation, groups, data_format)


subm_conv2d_igemm = subm_conv2d
subm_conv3d_igemm = subm_conv3d


def inverse_conv2d(
    x: Tensor,
    weight: Tensor,
    like: Tensor,
    bias: Tensor | None = None,
    stride: Ints = 1,
    padding: _Padding = 0,
    dilation: Ints = 1,
    name: str | None = None,
) -> Tensor:
    """Bring the result of a strided `conv2d` back to the sites of that convolution's input.

    This is the transposed convolution, computed at those sites alone.

    Args:
        x: Has the batch and spatial sizes that the convolution gives. It may store any sites.
        weight: [height, width, channels of `x`, out], with the convolution's height and width.
        like: The convolution's input, or any sparse tensor with its sites. Its values are not used.
        stride: The convolution's, as are `padding` and `dilation`.

    Returns:
        A tensor with the sites of `like`, coalesced, and `out` channels.

    Examples:
        >>> fine = wherry.sparse.sparse_coo_tensor([[0, 0], [0, 1], [0, 1]], [[1.0], [2.0]])
        >>> weight = wherry.to_tensor([1.0, 2.0, 3.0, 4.0]).reshape([2, 2, 1, 1])
        >>> coarse = wherry.sparse.nn.functional.conv2d(fine, weight, stride=2)
        >>> inverse_conv2d(coarse, weight, fine, stride=2).values().tolist()
        [[9.0], [36.0]]
    """
    return _conv(2, "inverse_", x, weight, bias, stride, padding, dilation, 1, "NHWC", like)


def inverse_conv3d(
    x: Tensor,
    weight: Tensor,
    like: Tensor,
    bias: Tensor | None = None,
    stride: Ints = 1,
    padding: _Padding = 0,
    dilation: Ints = 1,
    name: str | None = None,
) -> Tensor:
    """`inverse_conv2d` with three spatial axes."""
    return _conv(3, "inverse_", x, weight, bias, stride, padding, dilation, 1, "NDHWC", like)


def max_pool3d(
    x: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: _Padding = 0,
    ceil_mode: bool = False,
    data_format: str = "NDHWC",
    name: str | None = None,
) -> Tensor:
    """Return the maximum of the stored sites in each window that has one."""
    _check_layout("max_pool3d", x, 3, data_format)
    if not x.is_sparse():
        raise FailedCheck(f"max_pool3d: x must be sparse, but is dense of shape {x.shape}")
    kernel = _per_axis("max_pool3d", "kernel_size", kernel_size, 3)
    strides = kernel if stride is None else _per_axis("max_pool3d", "stride", stride, 3)
    pads = _pads("max_pool3d", padding, x, kernel, strides, [1] * 3)
    return _C.sparse_max_pool(x, kernel, strides, pads, ceil_mode)
