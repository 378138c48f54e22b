"""The sparse layers as functions.

Convolution and pooling take a point cloud, which is a COO tensor of [batch, spatial..., channels].
Its stored positions are its sites. They may come in any order, and repeated ones are summed. Each
result has its sites sorted.
"""

from __future__ import annotations

from typing import Literal, TypeAlias

from ... import _C
from ..._core.errors import FailedCheck
from ..._core.tensor import Tensor
from ..._core.types import Ints
from ...nn.functional import dropout, leaky_relu, relu, relu6
from ...nn.functional._windows import Padding, per_axis, sides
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

_Kind: TypeAlias = Literal["", "subm_", "inverse_"]
_FORMATS = {2: "NHWC", 3: "NDHWC"}


def softmax(x: Tensor, axis: int = -1, name: str | None = None) -> Tensor:
    """Return the softmax over the stored entries along `axis`.

    Unstored positions are masked, as if they held minus infinity. A stored zero takes part.

    Args:
        x: A COO or CSR tensor. Duplicates are summed first.
        axis: The axis along which the entries will sum to 1.

    Returns:
        A tensor with the shape, the layout and the positions of `x`.

    Examples:
        >>> a = wherry.to_tensor([[3.0, 0.0, 3.0], [0.0, 7.0, 0.0]]).to_sparse_csr()
        >>> wherry.sparse.nn.functional.softmax(a).to_dense().tolist()
        [[0.5, 0.0, 0.5], [0.0, 1.0, 0.0]]
    """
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
    """Normalise each channel, the last axis, with the stored sites as the batch.

    Each value becomes `(x - mean) / sqrt(variance + epsilon) * weight + bias`.

    Args:
        x: Sparse, [batch, spatial..., channels].
        running_mean, running_var: The statistics for inference, each [channels].
        weight, bias: A factor and a term, each [channels]; by default 1 and 0.
        training: Whether to use the sites' own mean and biased variance, and to move the running
            ones towards them in place.
        momentum: The share of a running statistic that such a move keeps.
        epsilon: Keeps the divisor above 0.
        data_format: Any with the channels last, such as "NHWC". Others are refused.
        use_global_stats: Unless it is None, it overrides `training`. True uses the running
            statistics, and False those of the sites.

    Returns:
        A tensor with the shape and the sites of `x`.

    Examples:
        >>> from wherry.sparse.nn.functional import batch_norm
        >>> x = wherry.sparse.sparse_coo_tensor([[0, 0], [1, 7]], [[2.0], [6.0]])
        >>> y = batch_norm(x, wherry.zeros([1]), wherry.ones([1]), training=True)
        >>> y.values().round().tolist()
        [[-1.0], [1.0]]
    """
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
    """Return `softmax(query @ key.mT / sqrt(width)) @ value`, over the entries of `sparse_mask`.

    Only those scores are computed. A query with no entry gives zeros.

    Args:
        query: Dense, [batch, heads, queries, width].
        key: Dense, [batch, heads, keys, width].
        value: Dense, [batch, heads, keys, value width].
        sparse_mask: COO or CSR, `[batch * heads, queries, keys]`, or one matrix for all. An entry
            (i, j) lets query i see key j, whatever its value.
        key_padding_mask: [batch, keys]. A zero leaves that key out.
        attn_mask: [queries, keys]. A zero leaves that pair out.

    Returns:
        A dense tensor of [batch, heads, queries, value width].

    Examples:
        >>> same = wherry.ones([1, 1, 2, 4])
        >>> value = wherry.to_tensor([[[[2.0], [6.0]]]])
        >>> causal = wherry.ones([2, 2]).tril().to_sparse_csr()
        >>> wherry.sparse.nn.functional.attention(same, same, value, causal).tolist()
        [[[[2.0], [4.0]]]]
    """
    return _C.attention(query, key, value, sparse_mask, key_padding_mask, attn_mask)


def _pads(
    operation: str,
    padding: Padding,
    x: Tensor,
    kernel: list[int],
    strides: list[int],
    dilations: list[int],
) -> list[int]:
    """`sides`, with "SAME" worked out here, since the sparse operations take only numbers."""
    sizes, strides = _C.shape(x)[1:-1], [max(s, 1) for s in strides]
    if not (isinstance(padding, str) and padding.upper() == "SAME"):
        return sides(operation, padding, len(sizes), channels_last=True)
    if -1 in sizes and max(strides) > 1:
        raise ValueError(f"{operation}: padding cannot be {padding!r} for sizes {sizes}")
    spans = [(k - 1) * d + 1 for k, d in zip(kernel, dilations, strict=True)]
    totals = [
        max(span - 1 - (n - 1) % s, 0) for span, n, s in zip(spans, sizes, strides, strict=True)
    ]
    return [side for total in totals for side in (total // 2, total - total // 2)]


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
    padding: Padding,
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
    strides = per_axis(operation, "stride", stride, rank)
    dilations = per_axis(operation, "dilation", dilation, rank)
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
    padding: Padding = 0,
    dilation: Ints = 1,
    groups: int = 1,
    data_format: str = "NHWC",
    name: str | None = None,
) -> Tensor:
    """Convolve a sparse image, storing each position whose window holds a site of `x`.

    At those positions the result is that of the dense convolution. The sites spread with each
    layer; `subm_conv2d` keeps them as they are.

    Args:
        x: Sparse, [batch, height, width, in].
        weight: Dense, [kernel height, kernel width, in, out].
        bias: [out]. It is added at the stored positions alone.
        stride: The step between windows, as one number or one for each spatial axis.
        padding: The zeros around the image. It is one number, one for each spatial axis, a pair
            (before, after) for each, flat or nested, or "SAME" or "VALID".
        dilation: The step between the kernel's elements, given like `stride`.
        groups: Must be 1.
        data_format: Must be "NHWC".

    Returns:
        A COO tensor of [batch, new height, new width, out]. Each new size is
        `(size + before + after - dilation * (kernel - 1) - 1) // stride + 1`.

    Examples:
        >>> x = wherry.to_tensor([0.0, 1.0, 0.0, 0.0]).reshape([1, 1, 4, 1]).to_sparse_coo(3)
        >>> weight = wherry.to_tensor([2.0, 3.0]).reshape([1, 2, 1, 1])
        >>> y = wherry.sparse.nn.functional.conv2d(x, weight)
        >>> y.to_dense().flatten().tolist(), y.nnz()
        ([3.0, 2.0, 0.0], 2)
    """
    return _conv(2, "", x, weight, bias, stride, padding, dilation, groups, data_format)


def conv3d(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Ints = 1,
    padding: Padding = 0,
    dilation: Ints = 1,
    groups: int = 1,
    data_format: str = "NDHWC",
    name: str | None = None,
) -> Tensor:
    """Convolve a sparse volume, storing each position whose window holds a site of `x`.

    Args:
        x: Sparse, [batch, depth, height, width, in].
        weight: Dense, [kernel depth, kernel height, kernel width, in, out].
        bias: [out]. It is added at the stored positions alone.
        stride, padding, dilation: As in `conv2d`, for three spatial axes.
        groups: Must be 1.
        data_format: Must be "NDHWC".

    Returns:
        A COO tensor of [batch, new depth, new height, new width, out], with the sizes that `conv2d`
        describes.

    Examples:
        >>> x = wherry.sparse.sparse_coo_tensor([[0], [2], [2], [2]], [[1.0]], [1, 5, 5, 5, 1])
        >>> y = wherry.sparse.nn.functional.conv3d(x, wherry.ones([3, 3, 3, 1, 8]), padding=1)
        >>> y.shape, y.nnz()  # one site has spread to all its neighbours
        ([1, 5, 5, 5, 8], 27)
    """
    return _conv(3, "", x, weight, bias, stride, padding, dilation, groups, data_format)


def subm_conv2d(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Ints = 1,
    padding: Padding = 0,
    dilation: Ints = 1,
    groups: int = 1,
    data_format: str = "NHWC",
    key: str | None = None,
    name: str | None = None,
) -> Tensor:
    """Convolve at the sites of `x` alone, which is called a submanifold convolution.

    The kernel is centred on each site, so the sites do not spread however deep the network is.

    Args:
        x: Sparse, [batch, height, width, in].
        weight: Dense, [kernel height, kernel width, in, out].
        bias: [out]. It is added at the sites alone.
        stride, padding: Have no effect.
        dilation: The step between the kernel's elements, as one number or one for each spatial
            axis.
        groups: Must be 1.
        data_format: Must be "NHWC".
        key: Has no effect, since layers that share sites and a window share one search for
            neighbours in any case.

    Returns:
        A COO tensor of [batch, height, width, out], with the sites of `x`.

    Examples:
        >>> x = wherry.to_tensor([1.0, 2.0, 0.0, 4.0]).reshape([1, 1, 4, 1]).to_sparse_coo(3)
        >>> y = wherry.sparse.nn.functional.subm_conv2d(x, wherry.ones([1, 3, 1, 1]))
        >>> y.to_dense().flatten().tolist()
        [3.0, 3.0, 0.0, 4.0]
    """
    return _conv(2, "subm_", x, weight, bias, stride, padding, dilation, groups, data_format)


def subm_conv3d(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Ints = 1,
    padding: Padding = 0,
    dilation: Ints = 1,
    groups: int = 1,
    data_format: str = "NDHWC",
    key: str | None = None,
    name: str | None = None,
) -> Tensor:
    """Convolve a sparse volume at its own sites alone, with the kernel centred on each.

    Args:
        x: Sparse, [batch, depth, height, width, in].
        weight: Dense, [kernel depth, kernel height, kernel width, in, out].
        bias: [out]. It is added at the sites alone.
        stride, padding, key: Have no effect, as in `subm_conv2d`.
        dilation: The step between the kernel's elements, as one number or three.
        groups: Must be 1.
        data_format: Must be "NDHWC".

    Returns:
        A COO tensor of [batch, depth, height, width, out], with the sites of `x`.

    Examples:
        >>> sites = [[0, 0, 0], [0, 1, 5], [0, 1, 5], [0, 1, 5]]  # the first two touch
        >>> x = wherry.sparse.sparse_coo_tensor(sites, [[1.0], [2.0], [4.0]])
        >>> y = wherry.sparse.nn.functional.subm_conv3d(x, wherry.ones([3, 3, 3, 1, 1]))
        >>> y.values().tolist()
        [[3.0], [3.0], [4.0]]
    """
    return _conv(3, "subm_", x, weight, bias, stride, padding, dilation, groups, data_format)


subm_conv2d_igemm = subm_conv2d
subm_conv3d_igemm = subm_conv3d


def inverse_conv2d(
    x: Tensor,
    weight: Tensor,
    like: Tensor,
    bias: Tensor | None = None,
    stride: Ints = 1,
    padding: Padding = 0,
    dilation: Ints = 1,
    name: str | None = None,
) -> Tensor:
    """Bring the result of a strided `conv2d` back to the sites of that convolution's input.

    This is the transposed convolution, computed at those sites alone.

    Args:
        x: Has the batch and spatial sizes that the convolution gives. It may store any sites.
        weight: [height, width, channels of `x`, out], with the convolution's height and width.
        like: The convolution's input, or any sparse tensor with its sites. Its values are not used.
        bias: [out]. A site that no window reaches gets only this.
        stride, padding, dilation: The convolution's.

    Returns:
        A tensor with the sites of `like`, coalesced, and `out` channels.

    Examples:
        >>> from wherry.sparse.nn.functional import conv2d, inverse_conv2d
        >>> fine = wherry.sparse.sparse_coo_tensor([[0, 0], [0, 1], [0, 1]], [[1.0], [2.0]])
        >>> weight = wherry.to_tensor([1.0, 2.0, 3.0, 4.0]).reshape([2, 2, 1, 1])
        >>> coarse = conv2d(fine, weight, stride=2)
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
    padding: Padding = 0,
    dilation: Ints = 1,
    name: str | None = None,
) -> Tensor:
    """Bring the result of a strided `conv3d` or `max_pool3d` back to the sites of its input.

    This is `inverse_conv2d` with three spatial axes.

    Args:
        x: Has the batch and spatial sizes that the convolution gives. It may store any sites.
        weight: [depth, height, width, channels of `x`, out], with the convolution's kernel sizes.
        like: The convolution's input, or any sparse tensor with its sites. Its values are not used.
        bias: [out]. A site that no window reaches gets only this.
        stride, padding, dilation: The convolution's.

    Returns:
        A tensor with the sites of `like`, coalesced, and `out` channels.

    Examples:
        >>> from wherry.sparse.nn.functional import inverse_conv3d, max_pool3d
        >>> sites = [[0, 0, 0], [0, 1, 5], [0, 1, 5], [0, 1, 5]]
        >>> fine = wherry.sparse.sparse_coo_tensor(sites, [[1.0], [2.0], [4.0]])
        >>> coarse, weight = max_pool3d(fine, 2), wherry.ones([2, 2, 2, 1, 1])
        >>> inverse_conv3d(coarse, weight, fine, stride=2).values().tolist()
        [[2.0], [2.0], [4.0]]
    """
    return _conv(3, "inverse_", x, weight, bias, stride, padding, dilation, 1, "NDHWC", like)


def max_pool3d(
    x: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Padding = 0,
    ceil_mode: bool = False,
    data_format: str = "NDHWC",
    name: str | None = None,
) -> Tensor:
    """Return the maximum of the stored sites in each window that has one, channel by channel.

    Unstored zeros take no part, so a maximum may be negative.

    Args:
        x: Sparse, [batch, depth, height, width, channels].
        kernel_size: The window's size, as one number or three.
        stride: The step between windows, likewise; by default `kernel_size`.
        padding: As in `conv2d`, for three spatial axes.
        ceil_mode: Whether the new sizes round up, which keeps a last window that overhangs.
        data_format: Must be "NDHWC".

    Returns:
        A COO tensor of [batch, new depth, new height, new width, channels]. Each new size is
        `(size + before + after - kernel_size) // stride + 1`, unless it rounds up.

    Examples:
        >>> sites = [[0, 0, 0], [0, 1, 5], [0, 1, 5], [0, 1, 5]]
        >>> x = wherry.sparse.sparse_coo_tensor(sites, [[1.0], [2.0], [-4.0]])
        >>> y = wherry.sparse.nn.functional.max_pool3d(x, 2)
        >>> y.shape, y.values().tolist()
        ([1, 3, 3, 3, 1], [[2.0], [-4.0]])
    """
    _check_layout("max_pool3d", x, 3, data_format)
    if not x.is_sparse():
        raise FailedCheck(f"max_pool3d: x must be sparse, but is dense of shape {x.shape}")
    kernel = per_axis("max_pool3d", "kernel_size", kernel_size, 3)
    strides = kernel if stride is None else per_axis("max_pool3d", "stride", stride, 3)
    pads = _pads("max_pool3d", padding, x, kernel, strides, [1] * 3)
    return _C.sparse_max_pool(x, kernel, strides, pads, ceil_mode)
