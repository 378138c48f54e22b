"""Dense convolution.

`padding` is a number; one for each spatial axis; two for each, before and after; a pair for each
axis of `x`; "VALID" for none; or "SAME" for as much as gives `ceil(size / stride)` windows.
"""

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
    """Slide each filter along `x`, [batch, channels, length], and sum the products.

    `weight` is [filters, channels / groups, size]. Each group of filters reads its own channels.
    `out[n, f, i] = bias[f] + sum(weight[f, c, k] * x[n, c, i * stride + k * dilation - padding])`.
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
    """`conv1d` over two axes. `weight` is [filters, channels / groups, height, width]."""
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
    """`conv1d` over three axes. `weight` is [filters, channels / groups, depth, height, width]."""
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
    """Return the gradient of `conv1d` in its input. `weight` is [channels, filters / groups, size].

    The result's length is `(length - 1) * stride + (size - 1) * dilation + 1`, less the padding.
    `output_padding` adds to that; or `output_size` sets it, to less than a stride more.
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
    """`conv1d_transpose` over two axes."""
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
    """`conv1d_transpose` over three axes."""
    options = _options("conv3d_transpose", 3, x, stride, padding, dilation, groups, data_format)
    options += _ends("conv3d_transpose", 3, output_padding, output_size)
    return _C.conv_transpose(x, weight, bias, *options)
