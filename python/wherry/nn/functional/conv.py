"""Dense convolution."""

from __future__ import annotations

from typing import Any

from ... import _C
from ..._core.tensor import Tensor
from ..._core.types import Ints
from ..._paddle.aliases import aliased
from ._windows import Padding, is_channels_last, per_axis, sides


def _options(
    operation: str,
    axes: int,
    x: Tensor,
    stride: Ints,
    padding: Padding,
    dilation: Ints,
    groups: int,
    data_format: str,
) -> tuple[Any, ...]:
    last = is_channels_last(operation, data_format, axes, x)
    return (
        per_axis(operation, "stride", stride, axes),
        sides(operation, padding, axes, last),
        per_axis(operation, "dilation", dilation, axes),
        groups,
        last,
    )


def _ends(
    operation: str, axes: int, output_padding: Ints, output_size: Ints | None
) -> tuple[list[int], list[int]]:
    sizes = [] if output_size is None else per_axis(operation, "output_size", output_size, axes)
    if min(sizes, default=1) < 1:
        raise ValueError(f"{operation}: output_size must be positive, not {output_size}")
    return per_axis(operation, "output_padding", output_padding, axes), sizes


@aliased
def conv1d(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Ints = 1,
    padding: Padding = 0,
    dilation: Ints = 1,
    groups: int = 1,
    data_format: str = "NCL",
    name: str | None = None,
) -> Tensor:
    """Slide each filter along a batch of sequences, and sum the products.

    `out[n, f, i] = bias[f] + sum(weight[f, c, k] * x[n, c, i * stride + k * dilation - padding])`,
    with the sum over c and k.

    Args:
        x: [batch, channels, length].
        weight: [filters, channels / groups, size].
        bias: [filters].
        stride: The step between windows.
        padding: The zeros at the ends. It is a number; one for each spatial axis; two for each,
            before and after; a pair for each axis of `x`; "VALID" for none; or "SAME" for as much
            as gives `ceil(length / stride)` windows.
        dilation: The step between the elements of a window.
        groups: The channels and the filters are cut into this many groups, and each group of
            filters reads its own channels.
        data_format: "NCL", or "NLC" for channels last in `x` and the result.

    Returns:
        [batch, filters, windows], with
        `(length + 2 * padding - dilation * (size - 1) - 1) // stride + 1` windows.

    Examples:
        >>> from wherry.nn import functional as F
        >>> x, weight = wherry.to_tensor([[[1.0, 2.0, 3.0]]]), wherry.to_tensor([[[10.0, 1.0]]])
        >>> F.conv1d(x, weight).tolist()
        [[[12.0, 23.0]]]
    """
    options = _options("conv1d", 1, x, stride, padding, dilation, groups, data_format)
    return _C.conv(x, weight, bias, *options)


@aliased
def conv2d(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Ints = 1,
    padding: Padding = 0,
    dilation: Ints = 1,
    groups: int = 1,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """Slide each filter over a batch of images, as `conv1d` does along one axis.

    Args:
        x: [batch, channels, height, width].
        weight: [filters, channels / groups, kernel height, kernel width].
        bias: [filters].
        stride, padding, dilation: As in `conv1d`; one for both axes, or one for each.
        groups: Each group of filters reads its own share of the channels.
        data_format: "NCHW", or "NHWC" for channels last in `x` and the result.

    Returns:
        [batch, filters, new height, new width], each size as in `conv1d`.

    Examples:
        >>> from wherry.nn import functional as F
        >>> x = wherry.to_tensor([[[[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]]])
        >>> F.conv2d(x, wherry.ones([1, 1, 2, 2])).tolist()
        [[[[12.0, 16.0]]]]
    """
    options = _options("conv2d", 2, x, stride, padding, dilation, groups, data_format)
    return _C.conv(x, weight, bias, *options)


@aliased
def conv3d(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Ints = 1,
    padding: Padding = 0,
    dilation: Ints = 1,
    groups: int = 1,
    data_format: str = "NCDHW",
    name: str | None = None,
) -> Tensor:
    """Slide each filter through a batch of volumes, as `conv1d` does along one axis.

    Args:
        x: [batch, channels, depth, height, width].
        weight: [filters, channels / groups, kernel depth, kernel height, kernel width].
        bias: [filters].
        stride, padding, dilation: As in `conv1d`; one for all three axes, or one for each.
        groups: Each group of filters reads its own share of the channels.
        data_format: "NCDHW", or "NDHWC" for channels last in `x` and the result.

    Returns:
        [batch, filters, new depth, new height, new width], each size as in `conv1d`.

    Examples:
        >>> from wherry.nn import functional as F
        >>> F.conv3d(wherry.ones([1, 1, 2, 2, 3]), wherry.ones([1, 1, 2, 2, 2])).tolist()
        [[[[[8.0, 8.0]]]]]
    """
    options = _options("conv3d", 3, x, stride, padding, dilation, groups, data_format)
    return _C.conv(x, weight, bias, *options)


@aliased
def conv1d_transpose(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Ints = 1,
    padding: Padding = 0,
    output_padding: Ints = 0,
    groups: int = 1,
    dilation: Ints = 1,
    output_size: Ints | None = None,
    data_format: str = "NCL",
    name: str | None = None,
) -> Tensor:
    """Add a copy of each filter to the result for each element of `x`, times that element.

    This is the gradient of `conv1d` in its input, and with a stride it lengthens a sequence.

    Args:
        x: [batch, channels, length].
        weight: [channels, filters / groups, size].
        bias: [filters].
        stride: The step between the copies.
        padding: What is cut from the ends of the result, spelt as in `conv1d`.
        output_padding: Adds to the result's length, at its end.
        groups: Each group of filters reads its own share of the channels.
        dilation: The step between the elements of a copy.
        output_size: In place of `output_padding`, sets the length, to less than a stride more.
        data_format: "NCL", or "NLC" for channels last in `x` and the result.

    Returns:
        [batch, filters, new length], where that is
        `(length - 1) * stride + (size - 1) * dilation + 1`, less the padding.

    Examples:
        >>> from wherry.nn import functional as F
        >>> x, weight = wherry.to_tensor([[[1.0, 10.0]]]), wherry.to_tensor([[[1.0, 2.0, 3.0]]])
        >>> F.conv1d_transpose(x, weight, stride=2).tolist()
        [[[1.0, 2.0, 13.0, 20.0, 30.0]]]
    """
    options = _options("conv1d_transpose", 1, x, stride, padding, dilation, groups, data_format)
    options += _ends("conv1d_transpose", 1, output_padding, output_size)
    return _C.conv_transpose(x, weight, bias, *options)


@aliased
def conv2d_transpose(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Ints = 1,
    padding: Padding = 0,
    output_padding: Ints = 0,
    dilation: Ints = 1,
    groups: int = 1,
    output_size: Ints | None = None,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """Return the gradient of `conv2d` in its input, as `conv1d_transpose` does for one axis.

    Args:
        x: [batch, channels, height, width].
        weight: [channels, filters / groups, kernel height, kernel width].
        bias: [filters].
        stride, padding, output_padding, dilation, output_size: As in `conv1d_transpose`; one for
            both axes, or one for each.
        groups: Each group of filters reads its own share of the channels.
        data_format: "NCHW", or "NHWC" for channels last in `x` and the result.

    Returns:
        [batch, filters, new height, new width], each size as in `conv1d_transpose`.

    Examples:
        >>> from wherry.nn import functional as F
        >>> x = wherry.to_tensor([[[[1.0, 2.0]]]])
        >>> F.conv2d_transpose(x, wherry.ones([1, 1, 2, 2]), stride=2).tolist()
        [[[[1.0, 1.0, 2.0, 2.0], [1.0, 1.0, 2.0, 2.0]]]]
    """
    options = _options("conv2d_transpose", 2, x, stride, padding, dilation, groups, data_format)
    options += _ends("conv2d_transpose", 2, output_padding, output_size)
    return _C.conv_transpose(x, weight, bias, *options)


@aliased
def conv3d_transpose(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Ints = 1,
    padding: Padding = 0,
    output_padding: Ints = 0,
    groups: int = 1,
    dilation: Ints = 1,
    output_size: Ints | None = None,
    data_format: str = "NCDHW",
    name: str | None = None,
) -> Tensor:
    """Return the gradient of `conv3d` in its input, as `conv1d_transpose` does for one axis.

    Args:
        x: [batch, channels, depth, height, width].
        weight: [channels, filters / groups, kernel depth, kernel height, kernel width].
        bias: [filters].
        stride, padding, output_padding, dilation, output_size: As in `conv1d_transpose`; one for
            all three axes, or one for each.
        groups: Each group of filters reads its own share of the channels.
        data_format: "NCDHW", or "NDHWC" for channels last in `x` and the result.

    Returns:
        [batch, filters, new depth, new height, new width], each size as in `conv1d_transpose`.

    Examples:
        >>> from wherry.nn import functional as F
        >>> x = wherry.to_tensor([[[[[1.0, 2.0]]]]])
        >>> F.conv3d_transpose(x, wherry.ones([1, 1, 2, 1, 2])).tolist()
        [[[[[1.0, 3.0, 2.0]], [[1.0, 3.0, 2.0]]]]]
    """
    options = _options("conv3d_transpose", 3, x, stride, padding, dilation, groups, data_format)
    options += _ends("conv3d_transpose", 3, output_padding, output_size)
    return _C.conv_transpose(x, weight, bias, *options)
