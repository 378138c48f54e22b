"""Dense convolution."""

from __future__ import annotations

import math
from typing import Any, cast

from ..._core.dtypes import DTypeLike
from ..._core.initializers import Normal
from ..._core.parameter import AttrLike
from ..._core.places import PlaceLike
from ..._core.tensor import Tensor
from ..._core.types import Ints
from .. import functional
from ..functional._windows import FORMATS, Padding, is_channels_last, per_axis, sides
from ._weights import filter_weight
from .base import Layer

__all__ = ["Conv1d", "Conv2d", "Conv3d"]

_PADDING_MODES = ("zeros", "reflect", "replicate", "circular")


class _Filters(Layer):
    """The settings and parameters of a convolution or of its transpose."""

    _AXES = 0

    def _configure(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Ints,
        stride: Ints,
        padding: Padding,
        dilation: Ints,
        groups: int,
        data_format: str | None,
    ) -> None:
        name, axes = type(self).__name__, self._AXES
        if groups < 1 or in_channels % groups or out_channels % groups:
            raise ValueError(
                f"{name}: groups must divide in_channels ({in_channels}) and out_channels "
                f"({out_channels}), but is {groups}"
            )
        self._in_channels, self._out_channels, self._groups = in_channels, out_channels, groups
        self._kernel_size = per_axis(name, "kernel_size", kernel_size, axes)
        self._stride = per_axis(name, "stride", stride, axes)
        self._dilation = per_axis(name, "dilation", dilation, axes)
        self._padding, self._data_format = padding, data_format or FORMATS[axes][0]
        self._sides()

    def _sides(self) -> list[int]:
        name = type(self).__name__
        last = is_channels_last(name, self._data_format, self._AXES)
        return sides(name, self._padding, self._AXES, last)

    def _create(
        self,
        channels: list[int],
        weight_attr: AttrLike,
        bias_attr: AttrLike,
        initializer: Normal | None = None,
    ) -> None:
        self.weight = filter_weight(self, channels + self._kernel_size, weight_attr, initializer)
        self.bias = self.create_parameter([self._out_channels], bias_attr, is_bias=True)

    def _options(self) -> dict[str, Any]:
        names = ("stride", "padding", "dilation", "groups", "data_format")
        return {name: getattr(self, f"_{name}") for name in names}

    def extra_repr(self) -> str:
        usual = {
            "stride": [1] * self._AXES,
            "padding": 0,
            "dilation": [1] * self._AXES,
            "groups": 1,
        }
        options = {"kernel_size": self._kernel_size, **self._options()}
        shown = [f"{name}={value}" for name, value in options.items() if value != usual.get(name)]
        return ", ".join([str(self._in_channels), str(self._out_channels), *shown])


class _Conv(_Filters):
    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Ints,
        stride: Ints = 1,
        padding: Padding = 0,
        dilation: Ints = 1,
        groups: int = 1,
        *,
        bias: bool = True,
        padding_mode: str = "zeros",
        device: PlaceLike | None = None,
        dtype: DTypeLike | None = None,
        weight_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        data_format: str | None = None,
    ) -> None:
        super().__init__(dtype=dtype)
        self._configure(
            in_channels, out_channels, kernel_size, stride, padding, dilation, groups, data_format
        )
        if padding_mode not in _PADDING_MODES or (
            padding_mode != "zeros" and isinstance(padding, str)
        ):
            raise ValueError(
                f"{type(self).__name__}: padding_mode must be 'zeros' or, if padding is given in "
                f"numbers, one of {_PADDING_MODES[1:]}, not {padding_mode!r}"
            )
        self._padding_mode = padding_mode
        std = math.sqrt(2 / max(math.prod(self._kernel_size) * in_channels, 1))
        self._create(
            [out_channels, in_channels // groups],
            weight_attr,
            bias_attr if bias else False,
            Normal(0, std),
        )
        if device is not None:
            self.to(device)

    def forward(self, x: Tensor | None = None, *, input: Tensor | None = None) -> Tensor:
        """Return the convolution of `x`, for which `input` is another name."""
        x, options = cast("Tensor", input if x is None else x), self._options()
        if self._padding_mode != "zeros":
            pads = self._sides()
            last_first = [pads[i + j] for i in range(len(pads) - 2, -1, -2) for j in (0, 1)]
            x = functional.pad(x, last_first, self._padding_mode, data_format=self._data_format)
            options["padding"] = 0
        convolve = (functional.conv1d, functional.conv2d, functional.conv3d)[self._AXES - 1]
        return convolve(x, self.weight, self.bias, **options)


class Conv1D(_Conv):
    """Slides learnt filters along sequences, and sums the products.

    With one group, and `x` padded, the result is::

        out[n, f, i] = bias[f] + sum(weight[f, c, k] * x[n, c, i * stride + k * dilation])

    It takes [batch, in_channels, length] and returns [batch, out_channels, windows], with
    `(padded length - dilation * (kernel_size - 1) - 1) // stride + 1` windows. `weight` is
    [out_channels, in_channels / groups, kernel_size]. It starts normal, with variance
    `2 / (in_channels * kernel_size)`.

    Args:
        in_channels, out_channels: The channels of `x` and of the result.
        kernel_size: The number of elements in a window.
        stride: The step from one window to the next.
        padding: One width for both ends, or a pair; "VALID" for none; or "SAME" for as much as
            gives `ceil(length / stride)` windows.
        dilation: The step between the elements of a window.
        groups: Splits both sets of channels, so that each group of filters reads only its own.
        bias: Whether there is a bias.
        padding_mode: "zeros"; or, if `padding` is in numbers, "reflect", "replicate" or "circular".
        device, dtype: Those of the parameters.
        weight_attr, bias_attr: A `ParamAttr` or an initializer for each. `bias_attr` may be False.
        data_format: "NCL", which is the default, or "NLC" for channels last.

    Examples:
        >>> difference = wherry.nn.initializer.Assign([-1.0, 1.0])
        >>> conv = wherry.nn.Conv1D(1, 1, 2, weight_attr=difference)
        >>> conv(wherry.to_tensor([[[1.0, 4.0, 9.0, 16.0]]])).tolist()
        [[[3.0, 5.0, 7.0]]]
    """

    _AXES = 1


class Conv2D(_Conv):
    """Slides learnt filters over images: `Conv1D` on two axes.

    It takes [batch, in_channels, height, width], and returns `out_channels` for each window.
    `weight` is [out_channels, in_channels / groups, kernel height, kernel width].

    Args:
        in_channels, out_channels: The channels of `x` and of the result.
        kernel_size, stride, dilation: One number, or one each for the height and the width.
        padding: The same; [top, bottom, left, right]; "SAME" or "VALID".
        groups, bias, padding_mode, device, dtype, weight_attr, bias_attr: As in `Conv1D`.
        data_format: "NCHW", which is the default, or "NHWC" for channels last.

    Examples:
        >>> conv = wherry.nn.Conv2D(1, 1, 2, weight_attr=wherry.nn.initializer.Constant(1.0))
        >>> conv(wherry.to_tensor([[[[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]]])).tolist()
        [[[[12.0, 16.0]]]]
    """

    _AXES = 2


class Conv3D(_Conv):
    """Slides learnt filters through volumes: `Conv1D` on three axes.

    It takes [batch, in_channels, depth, height, width], and returns `out_channels` for each window.
    `weight` is [out_channels, in_channels / groups], followed by the kernel's three sizes.

    Args:
        in_channels, out_channels: The channels of `x` and of the result.
        kernel_size, stride, dilation: One number, or one for each of the three axes.
        padding: The same; six widths, before and after each axis; "SAME" or "VALID".
        groups, bias, padding_mode, device, dtype, weight_attr, bias_attr: As in `Conv1D`.
        data_format: "NCDHW", which is the default, or "NDHWC" for channels last.

    Examples:
        >>> conv = wherry.nn.Conv3D(1, 1, 2, weight_attr=wherry.nn.initializer.Constant(1.0))
        >>> conv(wherry.ones([1, 1, 2, 2, 3])).tolist()
        [[[[[8.0, 8.0]]]]]
    """

    _AXES = 3


Conv1d, Conv2d, Conv3d = Conv1D, Conv2D, Conv3D


class _ConvTranspose(_Filters):
    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Ints,
        stride: Ints = 1,
        padding: Padding = 0,
        output_padding: Ints = 0,
        dilation: Ints = 1,
        groups: int = 1,
        weight_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        data_format: str | None = None,
    ) -> None:
        super().__init__()
        self._configure(
            in_channels, out_channels, kernel_size, stride, padding, dilation, groups, data_format
        )
        self.output_padding = output_padding
        self._create([in_channels, out_channels // groups], weight_attr, bias_attr)

    def forward(self, x: Tensor, output_size: Ints | None = None) -> Tensor:
        """Return the transposed convolution of `x`.

        `output_size` sets the result's spatial sizes, in place of the layer's `output_padding`.
        """
        convolve = (
            functional.conv1d_transpose,
            functional.conv2d_transpose,
            functional.conv3d_transpose,
        )[self._AXES - 1]
        extra = self.output_padding if output_size is None else 0
        return convolve(
            x,
            self.weight,
            self.bias,
            output_padding=extra,
            output_size=output_size,
            **self._options(),
        )


class Conv1DTranspose(_ConvTranspose):
    """Upsamples sequences: each element adds its multiple of a filter to the result.

    That is the gradient of `Conv1D` in its input. It takes [batch, in_channels, length] and returns
    [batch, out_channels, new length]. Before either kind of padding, the new length is
    `(length - 1) * stride + (kernel_size - 1) * dilation + 1`. `weight` is
    [in_channels, out_channels / groups, kernel_size], and starts as `XavierUniform`.

    Args:
        in_channels, out_channels: The channels of `x` and of the result.
        kernel_size: The number of elements in a filter.
        stride: The step in the result from one element of `x` to the next.
        padding: What to cut from the ends of the result, spelt as in `Conv1D`.
        output_padding: What to add to its length, at the end.
        groups, dilation: As in `Conv1D`. As in Paddle, this layer alone takes `groups` first.
        weight_attr, bias_attr: A `ParamAttr` or an initializer for each. `bias_attr` may be False.
        data_format: "NCL", or "NLC" for channels last.

    Examples:
        >>> taps = wherry.nn.initializer.Assign([1.0, 10.0])
        >>> up = wherry.nn.Conv1DTranspose(1, 1, 2, stride=2, weight_attr=taps)
        >>> up(wherry.to_tensor([[[1.0, 2.0]]])).tolist()
        [[[1.0, 10.0, 2.0, 20.0]]]
    """

    _AXES = 1

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Ints,
        stride: Ints = 1,
        padding: Padding = 0,
        output_padding: Ints = 0,
        groups: int = 1,
        dilation: Ints = 1,
        weight_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        data_format: str = "NCL",
    ) -> None:
        window = kernel_size, stride, padding, output_padding, dilation
        super().__init__(
            in_channels, out_channels, *window, groups, weight_attr, bias_attr, data_format
        )


class Conv2DTranspose(_ConvTranspose):
    """Upsamples images, [batch, in_channels, height, width]: `Conv1DTranspose` on two axes.

    `weight` is [in_channels, out_channels / groups, kernel height, kernel width].

    Args:
        in_channels, out_channels: The channels of `x` and of the result.
        kernel_size, stride, output_padding, dilation: One number, or one for each of the two axes.
        padding: What to cut from the sides of the result, spelt as in `Conv2D`.
        groups, weight_attr, bias_attr: As in `Conv1DTranspose`.
        data_format: "NCHW", which is the default, or "NHWC" for channels last.

    Examples:
        >>> ones = wherry.nn.initializer.Constant(1.0)
        >>> up = wherry.nn.Conv2DTranspose(1, 1, 2, stride=2, weight_attr=ones)
        >>> up(wherry.to_tensor([[[[1.0, 2.0]]]])).tolist()
        [[[[1.0, 1.0, 2.0, 2.0], [1.0, 1.0, 2.0, 2.0]]]]
    """

    _AXES = 2


class Conv3DTranspose(_ConvTranspose):
    """Upsamples [batch, in_channels, depth, height, width]: `Conv1DTranspose` on three axes.

    `weight` is [in_channels, out_channels / groups], followed by the kernel's three sizes.

    Args:
        in_channels, out_channels: The channels of `x` and of the result.
        kernel_size, stride, output_padding, dilation: One number, or one for each of the three
            axes.
        padding: What to cut from the sides of the result, spelt as in `Conv3D`.
        groups, weight_attr, bias_attr: As in `Conv1DTranspose`.
        data_format: "NCDHW", which is the default, or "NDHWC" for channels last.

    Examples:
        >>> wherry.nn.Conv3DTranspose(4, 1, 2, stride=2)(wherry.ones([1, 4, 2, 3, 4])).shape
        [1, 1, 4, 6, 8]
    """

    _AXES = 3
