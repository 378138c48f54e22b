"""Dense pooling."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeAlias

from ... import _C
from ..._core.tensor import Tensor
from ..._core.types import Ints
from ..._paddle.aliases import aliased
from ._windows import Padding, is_channels_last, per_axis, sides

_Sizes: TypeAlias = Ints | Sequence[int | None]


def _sliding(
    operation: str,
    axes: int,
    x: Tensor,
    kernel_size: Ints,
    stride: Ints | None,
    padding: Padding,
    ceil_mode: bool,
    data_format: str,
) -> tuple[Any, ...]:
    last = is_channels_last(operation, data_format, axes, x)
    sizes = per_axis(operation, "kernel_size", kernel_size, axes)
    strides = sizes if stride is None else per_axis(operation, "stride", stride, axes)
    return x, sizes, strides, sides(operation, padding, axes, last), ceil_mode, False, last


def _adaptive(
    operation: str, axes: int, x: Tensor, output_size: Any, data_format: str
) -> tuple[Any, ...]:
    last = is_channels_last(operation, data_format, axes, x)
    given = output_size if isinstance(output_size, list | tuple) else [output_size]
    if any(size is not None and size < 1 for size in given):
        raise ValueError(f"{operation}: output_size must be positive or None, not {output_size}")
    sizes = per_axis(operation, "output_size", [size or 0 for size in given], axes)
    return x, sizes, None, None, False, True, last


def _maximum(options: tuple[Any, ...], return_mask: bool) -> Any:
    out, mask = _C.max_pool(*options)
    return (out, mask) if return_mask else out


def _mean(
    operation: str, options: tuple[Any, ...], exclusive: bool = True, divisor: float | None = None
) -> Tensor:
    if divisor is not None and not divisor > 0:
        raise ValueError(f"{operation}: divisor_override must be positive, not {divisor}")
    arguments: tuple[Any, ...] = (*options, exclusive, divisor or 0.0)
    return _C.avg_pool(*arguments)


def max_pool1d(
    x: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Padding = 0,
    return_mask: bool = False,
    ceil_mode: bool = False,
    name: str | None = None,
) -> Any:
    """Return the maximum of each window of a batch of sequences.

    Args:
        x: [batch, channels, length].
        kernel_size: The length of a window.
        stride: The step between windows; by default `kernel_size`.
        padding: Spelt as in `conv1d`. It takes no part in a maximum, and a window with no element
            of `x` gives the lowest finite number.
        return_mask: Whether to return `(maxima, positions)`, with the int32 position of each
            window's first maximum, which is the element that gets the gradient.
        ceil_mode: Whether a last window may reach beyond the padding.

    Returns:
        [batch, channels, windows]. There are `(length + 2 * padding - kernel_size) / stride + 1`
        windows, rounded down, or up with `ceil_mode`.

    Examples:
        >>> from wherry.nn import functional as F
        >>> x = wherry.to_tensor([[[1.0, 5.0, 4.0, 2.0]]])
        >>> [part.tolist() for part in F.max_pool1d(x, 2, return_mask=True)]
        [[[[5.0, 4.0]]], [[[1, 2]]]]
    """
    options = _sliding("max_pool1d", 1, x, kernel_size, stride, padding, ceil_mode, "NCL")
    return _maximum(options, return_mask)


def max_pool2d(
    x: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Padding = 0,
    return_mask: bool = False,
    ceil_mode: bool = False,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Any:
    """Return the maximum of each window of a batch of images.

    Args:
        x: [batch, channels, height, width].
        kernel_size, stride, padding: As in `max_pool1d`; one for both axes, or one for each.
        return_mask: Whether to return the maxima's positions too, counted in row-major order.
        ceil_mode: Whether a last window may reach beyond the padding.
        data_format: "NCHW", or "NHWC" for channels last.

    Returns:
        [batch, channels, new height, new width], each size as in `max_pool1d`.

    Examples:
        >>> from wherry.nn import functional as F
        >>> x = wherry.to_tensor([[[[1.0, 2.0, 8.0, 3.0], [5.0, 0.0, 4.0, 6.0]]]])
        >>> F.max_pool2d(x, 2).tolist()
        [[[[5.0, 8.0]]]]
    """
    options = _sliding("max_pool2d", 2, x, kernel_size, stride, padding, ceil_mode, data_format)
    return _maximum(options, return_mask)


def max_pool3d(
    x: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Padding = 0,
    return_mask: bool = False,
    ceil_mode: bool = False,
    data_format: str = "NCDHW",
    name: str | None = None,
) -> Any:
    """Return the maximum of each window of a batch of volumes.

    Args:
        x: [batch, channels, depth, height, width].
        kernel_size, stride, padding: As in `max_pool1d`; one for all three axes, or one for each.
        return_mask: Whether to return the maxima's positions too, counted in row-major order.
        ceil_mode: Whether a last window may reach beyond the padding.
        data_format: "NCDHW", or "NDHWC" for channels last.

    Returns:
        [batch, channels, new depth, new height, new width], each size as in `max_pool1d`.

    Examples:
        >>> from wherry.nn import functional as F
        >>> F.max_pool3d(wherry.arange(16.0).reshape([1, 1, 4, 2, 2]), 2).flatten().tolist()
        [7.0, 15.0]
    """
    options = _sliding("max_pool3d", 3, x, kernel_size, stride, padding, ceil_mode, data_format)
    return _maximum(options, return_mask)


@aliased
def avg_pool1d(
    x: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Padding = 0,
    exclusive: bool = True,
    ceil_mode: bool = False,
    name: str | None = None,
) -> Tensor:
    """Return the mean of each window of a batch of sequences.

    Args:
        x: [batch, channels, length].
        kernel_size: The length of a window.
        stride: The step between windows; by default `kernel_size`.
        padding: Spelt as in `conv1d`.
        exclusive: If False, the padding counts as zeros.
        ceil_mode: Whether a last window may reach beyond the padding.

    Returns:
        [batch, channels, windows], as many as in `max_pool1d`.

    Examples:
        >>> from wherry.nn import functional as F
        >>> x = wherry.to_tensor([[[2.0, 4.0, 6.0, 8.0]]])
        >>> F.avg_pool1d(x, 2, padding=1).tolist()
        [[[2.0, 5.0, 8.0]]]
        >>> F.avg_pool1d(x, 2, padding=1, exclusive=False).tolist()
        [[[1.0, 5.0, 4.0]]]
    """
    options = _sliding("avg_pool1d", 1, x, kernel_size, stride, padding, ceil_mode, "NCL")
    return _mean("avg_pool1d", options, exclusive)


@aliased
def avg_pool2d(
    x: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Padding = 0,
    ceil_mode: bool = False,
    exclusive: bool = True,
    divisor_override: float | None = None,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """Return the mean of each window of a batch of images.

    Args:
        x: [batch, channels, height, width].
        kernel_size, stride, padding: As in `avg_pool1d`; one for both axes, or one for each.
        ceil_mode: Whether a last window may reach beyond the padding.
        exclusive: If False, the padding counts as zeros.
        divisor_override: If given, each window's sum is divided by this.
        data_format: "NCHW", or "NHWC" for channels last.

    Returns:
        [batch, channels, new height, new width], each size as in `max_pool1d`.

    Examples:
        >>> from wherry.nn import functional as F
        >>> x = wherry.to_tensor([[[[1.0, 2.0, 8.0, 3.0], [5.0, 0.0, 4.0, 6.0]]]])
        >>> F.avg_pool2d(x, 2).tolist()
        [[[[2.0, 5.25]]]]
    """
    options = _sliding("avg_pool2d", 2, x, kernel_size, stride, padding, ceil_mode, data_format)
    return _mean("avg_pool2d", options, exclusive, divisor_override)


@aliased
def avg_pool3d(
    x: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Padding = 0,
    ceil_mode: bool = False,
    exclusive: bool = True,
    divisor_override: float | None = None,
    data_format: str = "NCDHW",
    name: str | None = None,
) -> Tensor:
    """Return the mean of each window of a batch of volumes.

    Args:
        x: [batch, channels, depth, height, width].
        kernel_size, stride, padding: As in `avg_pool1d`; one for all three axes, or one for each.
        ceil_mode: Whether a last window may reach beyond the padding.
        exclusive: If False, the padding counts as zeros.
        divisor_override: If given, each window's sum is divided by this.
        data_format: "NCDHW", or "NDHWC" for channels last.

    Returns:
        [batch, channels, new depth, new height, new width], each size as in `max_pool1d`.

    Examples:
        >>> from wherry.nn import functional as F
        >>> F.avg_pool3d(wherry.arange(16.0).reshape([1, 1, 4, 2, 2]), 2).flatten().tolist()
        [3.5, 11.5]
    """
    options = _sliding("avg_pool3d", 3, x, kernel_size, stride, padding, ceil_mode, data_format)
    return _mean("avg_pool3d", options, exclusive, divisor_override)


@aliased
def adaptive_avg_pool1d(x: Tensor, output_size: _Sizes, name: str | None = None) -> Tensor:
    """Return the means of `output_size` windows that cover each sequence.

    Window `i` spans `floor(i * length / output_size)` to `ceil((i + 1) * length / output_size)`, so
    windows may overlap.

    Args:
        x: [batch, channels, length].
        output_size: The number of windows.

    Returns:
        [batch, channels, output_size].

    Examples:
        >>> from wherry.nn import functional as F
        >>> F.adaptive_avg_pool1d(wherry.to_tensor([[[1.0, 3.0, 7.0]]]), 2).tolist()
        [[[2.0, 5.0]]]
    """
    options = _adaptive("adaptive_avg_pool1d", 1, x, output_size, "NCL")
    return _mean("adaptive_avg_pool1d", options)


@aliased
def adaptive_avg_pool2d(
    x: Tensor, output_size: _Sizes, data_format: str = "NCHW", name: str | None = None
) -> Tensor:
    """Return the means of a grid of windows that covers each image, as in `adaptive_avg_pool1d`.

    Args:
        x: [batch, channels, height, width].
        output_size: The number of windows along both axes, or along each. None keeps that size of
            `x`.
        data_format: "NCHW", or "NHWC" for channels last.

    Returns:
        [batch, channels, new height, new width].

    Examples:
        >>> from wherry.nn import functional as F
        >>> x = wherry.to_tensor([[[[1.0, 2.0], [5.0, 8.0]]]])
        >>> F.adaptive_avg_pool2d(x, [1, None]).tolist()
        [[[[3.0, 5.0]]]]
    """
    options = _adaptive("adaptive_avg_pool2d", 2, x, output_size, data_format)
    return _mean("adaptive_avg_pool2d", options)


@aliased
def adaptive_avg_pool3d(
    x: Tensor, output_size: _Sizes, data_format: str = "NCDHW", name: str | None = None
) -> Tensor:
    """Return the means of a grid of windows that covers each volume, as in `adaptive_avg_pool1d`.

    Args:
        x: [batch, channels, depth, height, width].
        output_size: The number of windows along all three axes, or along each. None keeps that size
            of `x`.
        data_format: "NCDHW", or "NDHWC" for channels last.

    Returns:
        [batch, channels, new depth, new height, new width].

    Examples:
        >>> from wherry.nn import functional as F
        >>> F.adaptive_avg_pool3d(wherry.arange(8.0).reshape([1, 1, 2, 2, 2]), 1).tolist()
        [[[[[3.5]]]]]
    """
    options = _adaptive("adaptive_avg_pool3d", 3, x, output_size, data_format)
    return _mean("adaptive_avg_pool3d", options)


@aliased
def adaptive_max_pool1d(
    x: Tensor,
    output_size: _Sizes,
    return_mask: bool = False,
    name: str | None = None,
    *,
    return_indices: bool = False,
) -> Any:
    """Return the maxima of the windows of `adaptive_avg_pool1d`.

    Args:
        x: [batch, channels, length].
        output_size: The number of windows.
        return_mask, return_indices: With either, the maxima's positions are returned too, as in
            `max_pool1d`.

    Returns:
        [batch, channels, output_size].

    Examples:
        >>> from wherry.nn import functional as F
        >>> F.adaptive_max_pool1d(wherry.to_tensor([[[1.0, 3.0, 7.0]]]), 2).tolist()
        [[[3.0, 7.0]]]
    """
    options = _adaptive("adaptive_max_pool1d", 1, x, output_size, "NCL")
    return _maximum(options, return_mask or return_indices)


@aliased
def adaptive_max_pool2d(
    x: Tensor,
    output_size: _Sizes,
    return_mask: bool = False,
    name: str | None = None,
    *,
    return_indices: bool = False,
) -> Any:
    """Return the maxima of the windows of `adaptive_avg_pool2d`.

    Args:
        x: [batch, channels, height, width].
        output_size: The number of windows along both axes, or along each. None keeps that size of
            `x`.
        return_mask, return_indices: With either, the maxima's positions are returned too, as in
            `max_pool2d`.

    Returns:
        [batch, channels, new height, new width].

    Examples:
        >>> from wherry.nn import functional as F
        >>> x = wherry.to_tensor([[[[1.0, 9.0], [5.0, 8.0]]]])
        >>> F.adaptive_max_pool2d(x, [1, None]).tolist()
        [[[[5.0, 9.0]]]]
    """
    options = _adaptive("adaptive_max_pool2d", 2, x, output_size, "NCHW")
    return _maximum(options, return_mask or return_indices)


@aliased
def adaptive_max_pool3d(
    x: Tensor,
    output_size: _Sizes,
    return_mask: bool = False,
    name: str | None = None,
    *,
    return_indices: bool = False,
) -> Any:
    """Return the maxima of the windows of `adaptive_avg_pool3d`.

    Args:
        x: [batch, channels, depth, height, width].
        output_size: The number of windows along all three axes, or along each. None keeps that size
            of `x`.
        return_mask, return_indices: With either, the maxima's positions are returned too, as in
            `max_pool3d`.

    Returns:
        [batch, channels, new depth, new height, new width].

    Examples:
        >>> from wherry.nn import functional as F
        >>> F.adaptive_max_pool3d(wherry.arange(8.0).reshape([1, 1, 2, 2, 2]), 1).tolist()
        [[[[[7.0]]]]]
    """
    options = _adaptive("adaptive_max_pool3d", 3, x, output_size, "NCDHW")
    return _maximum(options, return_mask or return_indices)
