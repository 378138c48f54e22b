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
    """`functional.max_pool1d`."""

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
    """`functional.max_pool2d`."""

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
    """`functional.max_pool3d`."""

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
    """`functional.avg_pool1d`."""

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
    """`functional.avg_pool2d`."""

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
    """`functional.avg_pool3d`."""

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
    """`functional.adaptive_avg_pool1d`."""

    _FUNCTION = "adaptive_avg_pool1d"
    _KEPT = ("output_size",)

    def __init__(self, output_size: _Sizes, name: str | None = None) -> None:
        self._keep(output_size)


class AdaptiveAvgPool2D(_Pool):
    """`functional.adaptive_avg_pool2d`."""

    _FUNCTION = "adaptive_avg_pool2d"
    _KEPT = ("_output_size", "_data_format")

    def __init__(
        self, output_size: _Sizes, data_format: str = "NCHW", name: str | None = None
    ) -> None:
        self._keep(output_size, data_format)


class AdaptiveAvgPool3D(_Pool):
    """`functional.adaptive_avg_pool3d`."""

    _FUNCTION = "adaptive_avg_pool3d"
    _KEPT = ("_output_size", "_data_format")

    def __init__(
        self, output_size: _Sizes, data_format: str = "NCDHW", name: str | None = None
    ) -> None:
        self._keep(output_size, data_format)


class AdaptiveMaxPool1D(_Pool):
    """`functional.adaptive_max_pool1d`."""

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
    """`functional.adaptive_max_pool2d`."""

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
    """`functional.adaptive_max_pool3d`."""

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
