"""Dense pooling. `padding` is spelt as for convolution, and `stride` defaults to `kernel_size`."""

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
    """Return the maximum of each window of `x`, [batch, channels, length].

    With `ceil_mode` a last window may reach beyond the padding. `return_mask` also gives the int32
    position of each window's first maximum, which is the element that gets the gradient.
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
    """`max_pool1d` over two axes. The mask counts positions in row-major order."""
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
    """`max_pool1d` over three axes. The mask counts positions in row-major order."""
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
    """Return the mean of each window. Unless `exclusive`, the padding counts as zeros."""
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
    """`avg_pool1d` over two axes. With `divisor_override`, each sum is divided by that."""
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
    """`avg_pool1d` over three axes. With `divisor_override`, each sum is divided by that."""
    options = _sliding("avg_pool3d", 3, x, kernel_size, stride, padding, ceil_mode, data_format)
    return _mean("avg_pool3d", options, exclusive, divisor_override)


@aliased
def adaptive_avg_pool1d(x: Tensor, output_size: _Sizes, name: str | None = None) -> Tensor:
    """Return the means of `output_size` windows that cover `x`, [batch, channels, length].

    Window `i` spans `floor(i * length / output_size)` to `ceil((i + 1) * length / output_size)`.
    """
    options = _adaptive("adaptive_avg_pool1d", 1, x, output_size, "NCL")
    return _mean("adaptive_avg_pool1d", options)


@aliased
def adaptive_avg_pool2d(
    x: Tensor, output_size: _Sizes, data_format: str = "NCHW", name: str | None = None
) -> Tensor:
    """`adaptive_avg_pool1d` over two axes. A size of None keeps that of `x`."""
    options = _adaptive("adaptive_avg_pool2d", 2, x, output_size, data_format)
    return _mean("adaptive_avg_pool2d", options)


@aliased
def adaptive_avg_pool3d(
    x: Tensor, output_size: _Sizes, data_format: str = "NCDHW", name: str | None = None
) -> Tensor:
    """`adaptive_avg_pool1d` over three axes. A size of None keeps that of `x`."""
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
    """`max_pool1d` in the windows of `adaptive_avg_pool1d`. `return_indices` is `return_mask`."""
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
    """`max_pool2d` in the windows of `adaptive_avg_pool2d`. `return_indices` is `return_mask`."""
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
    """`max_pool3d` in the windows of `adaptive_avg_pool3d`. `return_indices` is `return_mask`."""
    options = _adaptive("adaptive_max_pool3d", 3, x, output_size, "NCDHW")
    return _maximum(options, return_mask or return_indices)
