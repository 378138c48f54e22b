"""Dense pooling."""

from __future__ import annotations

from typing import Any

from ..._core.tensor import Tensor
from ..._core.types import Ints
from .. import functional
from ..functional._windows import Padding
from ..functional.pooling import _Sizes
from .base import Layer

__all__ = [
    "AdaptiveAvgPool1d",
    "AdaptiveAvgPool2d",
    "AdaptiveAvgPool3d",
    "AdaptiveMaxPool1d",
    "AdaptiveMaxPool2d",
    "AdaptiveMaxPool3d",
]


class _Pool(Layer):
    """A function of `functional`, with its arguments kept under Paddle's names for them."""

    _FUNCTION = ""
    _KEPT: tuple[str, ...] = ()  # in the function's order

    def _keep(self, *arguments: Any) -> None:
        super().__init__()
        vars(self).update(zip(self._KEPT, arguments, strict=True))

    def forward(self, x: Tensor | None = None, *, input: Tensor | None = None) -> Any:
        arguments = [getattr(self, name) for name in self._KEPT]
        return getattr(functional, self._FUNCTION)(input if x is None else x, *arguments)

    def extra_repr(self) -> str:
        return ", ".join(f"{name.lstrip('_')}={getattr(self, name)}" for name in self._KEPT)


class MaxPool1D(_Pool):
    """Takes the maximum of each window of each channel.

    It takes [batch, channels, length] and returns [batch, channels, windows], with
    `(padded length - kernel_size) // stride + 1` windows. The first maximum of a window gets the
    gradient.

    Args:
        kernel_size: The number of elements in a window.
        stride: The step from one window to the next; by default, `kernel_size`.
        padding: One width for both ends, or a pair; "VALID" for none; or "SAME" for as much as
            gives `ceil(length / stride)` windows.
        return_mask: Whether a call also returns the int32 position of each first maximum.
        ceil_mode: Whether a last window may reach beyond the padding.

    Examples:
        >>> pool = wherry.nn.MaxPool1D(2, return_mask=True)
        >>> maxima, positions = pool(wherry.to_tensor([[[1.0, 5.0, 4.0, 2.0]]]))
        >>> maxima.tolist(), positions.tolist()
        ([[[5.0, 4.0]]], [[[1, 2]]])
    """

    _FUNCTION = "max_pool1d"
    _KEPT = ("kernel_size", "stride", "padding", "return_mask", "ceil_mode")

    def __init__(
        self,
        kernel_size: Ints,
        stride: Ints | None = None,
        padding: Padding = 0,
        return_mask: bool = False,
        ceil_mode: bool = False,
        name: str | None = None,
    ) -> None:
        self._keep(kernel_size, stride, padding, return_mask, ceil_mode)


class MaxPool2D(_Pool):
    """Takes the maximum of each window of [batch, channels, height, width].

    Args:
        kernel_size, stride, padding, ceil_mode: As in `MaxPool1D`, with one size or one for each
            axis.
        return_mask: Whether a call also returns each first maximum's position, in row-major order.
        data_format: "NCHW", or "NHWC" for channels last.

    Examples:
        >>> x = wherry.to_tensor([[[[1.0, 2.0, 7.0, 0.0], [3.0, 4.0, 5.0, 6.0]]]])
        >>> wherry.nn.MaxPool2D(2)(x).tolist()
        [[[[4.0, 7.0]]]]
    """

    _FUNCTION = "max_pool2d"
    _KEPT = ("ksize", "stride", "padding", "return_mask", "ceil_mode", "data_format")

    def __init__(
        self,
        kernel_size: Ints,
        stride: Ints | None = None,
        padding: Padding = 0,
        return_mask: bool = False,
        ceil_mode: bool = False,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        self._keep(kernel_size, stride, padding, return_mask, ceil_mode, data_format)


class MaxPool3D(_Pool):
    """Takes the maximum of each window of [batch, channels, depth, height, width].

    Args:
        kernel_size, stride, padding, ceil_mode: As in `MaxPool1D`, with one size or one for each
            axis.
        return_mask: Whether a call also returns each first maximum's position, in row-major order.
        data_format: "NCDHW", or "NDHWC" for channels last.

    Examples:
        >>> wherry.nn.MaxPool3D(2)(wherry.arange(8.0).reshape([1, 1, 2, 2, 2])).tolist()
        [[[[[7.0]]]]]
    """

    _FUNCTION = "max_pool3d"
    _KEPT = ("ksize", "stride", "padding", "return_mask", "ceil_mode", "data_format")

    def __init__(
        self,
        kernel_size: Ints,
        stride: Ints | None = None,
        padding: Padding = 0,
        return_mask: bool = False,
        ceil_mode: bool = False,
        data_format: str = "NCDHW",
        name: str | None = None,
    ) -> None:
        self._keep(kernel_size, stride, padding, return_mask, ceil_mode, data_format)


class AvgPool1D(_Pool):
    """Takes the mean of each window of each channel.

    It takes [batch, channels, length] and returns [batch, channels, windows], with
    `(padded length - kernel_size) // stride + 1` windows.

    Args:
        kernel_size: The number of elements in a window.
        stride: The step from one window to the next; by default, `kernel_size`.
        padding: One width for both ends, or a pair; "VALID" for none; or "SAME" for as much as
            gives `ceil(length / stride)` windows.
        exclusive: Whether a mean leaves out the padding. Otherwise that counts as zeros.
        ceil_mode: Whether a last window may reach beyond the padding.

    Examples:
        >>> x = wherry.to_tensor([[[2.0, 4.0, 6.0, 8.0]]])
        >>> wherry.nn.AvgPool1D(2, padding=1)(x).tolist()
        [[[2.0, 5.0, 8.0]]]
        >>> wherry.nn.AvgPool1D(2, padding=1, exclusive=False)(x).tolist()
        [[[1.0, 5.0, 4.0]]]
    """

    _FUNCTION = "avg_pool1d"
    _KEPT = ("kernel_size", "stride", "padding", "exclusive", "ceil_mode")

    def __init__(
        self,
        kernel_size: Ints,
        stride: Ints | None = None,
        padding: Padding = 0,
        exclusive: bool = True,
        ceil_mode: bool = False,
        name: str | None = None,
    ) -> None:
        self._keep(kernel_size, stride, padding, exclusive, ceil_mode)


class AvgPool2D(_Pool):
    """Takes the mean of each window of [batch, channels, height, width].

    Args:
        kernel_size, stride, padding: As in `AvgPool1D`, with one size or one for each axis.
        ceil_mode, exclusive: As in `AvgPool1D`.
        divisor_override: A positive number that divides each sum, in place of the window's size.
        data_format: "NCHW", or "NHWC" for channels last.

    Examples:
        >>> wherry.nn.AvgPool2D(2)(wherry.to_tensor([[[[1.0, 2.0], [3.0, 4.0]]]])).tolist()
        [[[[2.5]]]]
    """

    _FUNCTION = "avg_pool2d"
    _KEPT = ("ksize", "stride", "padding", "ceil_mode", "exclusive", "divisor", "data_format")

    def __init__(
        self,
        kernel_size: Ints,
        stride: Ints | None = None,
        padding: Padding = 0,
        ceil_mode: bool = False,
        exclusive: bool = True,
        divisor_override: float | None = None,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        self._keep(
            kernel_size, stride, padding, ceil_mode, exclusive, divisor_override, data_format
        )


class AvgPool3D(_Pool):
    """Takes the mean of each window of [batch, channels, depth, height, width].

    Args:
        kernel_size, stride, padding: As in `AvgPool1D`, with one size or one for each axis.
        ceil_mode, exclusive: As in `AvgPool1D`.
        divisor_override: A positive number that divides each sum, in place of the window's size.
        data_format: "NCDHW", or "NDHWC" for channels last.

    Examples:
        >>> wherry.nn.AvgPool3D(2)(wherry.arange(8.0).reshape([1, 1, 2, 2, 2])).tolist()
        [[[[[3.5]]]]]
    """

    _FUNCTION = "avg_pool3d"
    _KEPT = ("ksize", "stride", "padding", "ceil_mode", "exclusive", "divisor", "data_format")

    def __init__(
        self,
        kernel_size: Ints,
        stride: Ints | None = None,
        padding: Padding = 0,
        ceil_mode: bool = False,
        exclusive: bool = True,
        divisor_override: float | None = None,
        data_format: str = "NCDHW",
        name: str | None = None,
    ) -> None:
        self._keep(
            kernel_size, stride, padding, ceil_mode, exclusive, divisor_override, data_format
        )


class AdaptiveAvgPool1D(_Pool):
    """Takes the means of a fixed number of windows, whatever the length of the input.

    It takes [batch, channels, length] and returns [batch, channels, output_size]. Window `i` spans
    `floor(i * length / output_size)` up to `ceil((i + 1) * length / output_size)`, so neighbours
    may overlap.

    Args:
        output_size: The number of windows; 1 gives each channel's mean.

    Examples:
        >>> wherry.nn.AdaptiveAvgPool1D(2)(wherry.to_tensor([[[1.0, 3.0, 7.0]]])).tolist()
        [[[2.0, 5.0]]]
    """

    _FUNCTION = "adaptive_avg_pool1d"
    _KEPT = ("output_size",)

    def __init__(self, output_size: _Sizes, name: str | None = None) -> None:
        self._keep(output_size)


class AdaptiveAvgPool2D(_Pool):
    """`AdaptiveAvgPool1D` on the last two axes of [batch, channels, height, width].

    Args:
        output_size: The result's height and width, or one number for both. None keeps a size.
        data_format: "NCHW", or "NHWC" for channels last.

    Examples:
        >>> x = wherry.to_tensor([[[[1.0, 3.0], [5.0, 7.0]]]])
        >>> wherry.nn.AdaptiveAvgPool2D([1, None])(x).tolist()
        [[[[3.0, 5.0]]]]
    """

    _FUNCTION = "adaptive_avg_pool2d"
    _KEPT = ("_output_size", "_data_format")

    def __init__(
        self, output_size: _Sizes, data_format: str = "NCHW", name: str | None = None
    ) -> None:
        self._keep(output_size, data_format)


class AdaptiveAvgPool3D(_Pool):
    """`AdaptiveAvgPool1D` on the last three axes of [batch, channels, depth, height, width].

    Args:
        output_size: The result's three sizes, or one number for all. None keeps a size.
        data_format: "NCDHW", or "NDHWC" for channels last.

    Examples:
        >>> wherry.nn.AdaptiveAvgPool3D(1)(wherry.arange(8.0).reshape([1, 1, 2, 2, 2])).tolist()
        [[[[[3.5]]]]]
    """

    _FUNCTION = "adaptive_avg_pool3d"
    _KEPT = ("_output_size", "_data_format")

    def __init__(
        self, output_size: _Sizes, data_format: str = "NCDHW", name: str | None = None
    ) -> None:
        self._keep(output_size, data_format)


class AdaptiveMaxPool1D(_Pool):
    """Takes the maxima of a fixed number of windows, whatever the length of the input.

    It takes [batch, channels, length] and returns [batch, channels, output_size]. The windows are
    those of `AdaptiveAvgPool1D`.

    Args:
        output_size: The number of windows; 1 gives each channel's maximum.
        return_mask, return_indices: With either, a call also returns the int32 position of each
            first maximum.

    Examples:
        >>> wherry.nn.AdaptiveMaxPool1D(2)(wherry.to_tensor([[[1.0, 3.0, 7.0]]])).tolist()
        [[[3.0, 7.0]]]
    """

    _FUNCTION = "adaptive_max_pool1d"
    _KEPT = ("output_size", "return_mask")

    def __init__(
        self,
        output_size: _Sizes,
        return_mask: bool = False,
        name: str | None = None,
        *,
        return_indices: bool = False,
    ) -> None:
        self._keep(output_size, return_mask or return_indices)


class AdaptiveMaxPool2D(_Pool):
    """`AdaptiveMaxPool1D` on the last two axes of [batch, channels, height, width].

    Args:
        output_size: The result's height and width, or one number for both. None keeps a size.
        return_mask, return_indices: With either, a call also returns the row-major positions.

    Examples:
        >>> x = wherry.to_tensor([[[[1.0, 7.0], [5.0, 3.0]]]])
        >>> wherry.nn.AdaptiveMaxPool2D([1, None])(x).tolist()
        [[[[5.0, 7.0]]]]
    """

    _FUNCTION = "adaptive_max_pool2d"
    _KEPT = ("_output_size", "_return_mask")

    def __init__(
        self,
        output_size: _Sizes,
        return_mask: bool = False,
        name: str | None = None,
        *,
        return_indices: bool = False,
    ) -> None:
        self._keep(output_size, return_mask or return_indices)


class AdaptiveMaxPool3D(_Pool):
    """`AdaptiveMaxPool1D` on the last three axes of [batch, channels, depth, height, width].

    Args:
        output_size: The result's three sizes, or one number for all. None keeps a size.
        return_mask, return_indices: With either, a call also returns the row-major positions.

    Examples:
        >>> wherry.nn.AdaptiveMaxPool3D(1)(wherry.arange(8.0).reshape([1, 1, 2, 2, 2])).tolist()
        [[[[[7.0]]]]]
    """

    _FUNCTION = "adaptive_max_pool3d"
    _KEPT = ("_output_size", "_return_mask")

    def __init__(
        self,
        output_size: _Sizes,
        return_mask: bool = False,
        name: str | None = None,
        *,
        return_indices: bool = False,
    ) -> None:
        self._keep(output_size, return_mask or return_indices)


AdaptiveAvgPool1d = AdaptiveAvgPool1D
AdaptiveAvgPool2d = AdaptiveAvgPool2D
AdaptiveAvgPool3d = AdaptiveAvgPool3D
AdaptiveMaxPool1d = AdaptiveMaxPool1D
AdaptiveMaxPool2d = AdaptiveMaxPool2D
AdaptiveMaxPool3d = AdaptiveMaxPool3D
