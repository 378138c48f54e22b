"""Dense convolution."""

from __future__ import annotations

import math
from typing import Any, cast

from ..._core.dtypes import DTypeLike
from ..._core.errors import FailedCheck
from ..._core.initializers import Normal
from ..._core.parameter import AttrLike
from ..._core.places import PlaceLike
from ..._core.tensor import Tensor
from ..._core.types import Ints
from .. import functional
from ..functional._windows import FORMATS, Padding, is_channels_last, per_axis, sides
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
        if weight_attr is False:
            raise FailedCheck(f"{type(self).__name__}: weight_attr cannot be False")
        self.weight = self.create_parameter(
            channels + self._kernel_size, weight_attr, default_initializer=initializer
        )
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
        """`input` is another name for `x`."""
        x, options = cast("Tensor", input if x is None else x), self._options()
        if self._padding_mode != "zeros":
            pads = self._sides()
            last_first = [pads[i + j] for i in range(len(pads) - 2, -1, -2) for j in (0, 1)]
            x = functional.pad(x, last_first, self._padding_mode, data_format=self._data_format)
            options["padding"] = 0
        convolve = (functional.conv1d, functional.conv2d, functional.conv3d)[self._AXES - 1]
        return convolve(x, self.weight, self.bias, **options)


class Conv1D(_Conv):
    """`functional.conv1d`, of [batch, channels, length] unless `data_format` is "NLC".

    The weight starts normal, with variance `2 / (in_channels * kernel_size)`. `padding_mode` is
    "zeros", or a mode of `functional.pad`.
    """

    _AXES = 1


class Conv2D(_Conv):
    """`Conv1D` over two axes, in format "NCHW" or "NHWC"."""

    _AXES = 2


class Conv3D(_Conv):
    """`Conv1D` over three axes, in format "NCDHW" or "NDHWC"."""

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
        """`output_size` takes the place of the layer's `output_padding`."""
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
    """`functional.conv1d_transpose`. The weight starts as `XavierUniform`.

    As in Paddle, it alone takes `groups` before `dilation`.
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
    """`functional.conv2d_transpose`."""

    _AXES = 2


class Conv3DTranspose(_ConvTranspose):
    """`functional.conv3d_transpose`."""

    _AXES = 3
