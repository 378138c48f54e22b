"""The layers that only sparse tensors have."""

from __future__ import annotations

import math

from ..._core.errors import FailedCheck
from ..._core.initializers import Normal
from ..._core.parameter import AttrLike
from ..._core.tensor import Tensor
from ..._core.types import Ints
from ...nn import BatchNorm1D, Layer
from . import functional
from .functional import _Kind, _Padding


class _ConvBase(Layer):
    _RANK = 0
    _PICKLED_OPTIONS = ("_stride", "_updated_padding", "_dilation", "_groups", "_data_format")
    _KIND: _Kind = ""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Ints,
        stride: Ints = 1,
        padding: _Padding = 0,
        dilation: Ints = 1,
        groups: int = 1,
        padding_mode: str = "zeros",
        weight_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        data_format: str | None = None,
    ) -> None:
        super().__init__()
        name, wanted = type(self).__name__, functional._FORMATS[self._RANK]
        if groups != 1 or padding_mode != "zeros" or data_format not in (None, wanted):
            raise FailedCheck(
                f"{name}: groups, padding_mode and data_format must be 1, 'zeros' and {wanted!r}, "
                f"not {groups}, {padding_mode!r} and {data_format!r}"
            )
        if weight_attr is False:
            raise FailedCheck(f"{name}: weight_attr cannot be False")
        self._stride, self._updated_padding, self._dilation = stride, padding, dilation
        self._groups, self._data_format = groups, wanted
        kernel = functional._per_axis(name, "kernel_size", kernel_size, self._RANK)
        std = math.sqrt(2 / max(math.prod(kernel) * in_channels, 1))
        self.weight = self.create_parameter(
            [*kernel, in_channels, out_channels], weight_attr, default_initializer=Normal(0, std)
        )
        self.bias = self.create_parameter([out_channels], bias_attr, is_bias=True)

    @property
    def _padding(self) -> _Padding:
        return self._updated_padding

    @_padding.setter
    def _padding(self, value: _Padding) -> None:
        self._updated_padding = value

    def _convolve(self, x: Tensor, like: Tensor | None = None) -> Tensor:
        return functional._conv(
            self._RANK,
            self._KIND,
            x,
            self.weight,
            self.bias,
            self._stride,
            self._updated_padding,
            self._dilation,
            self._groups,
            self._data_format,
            like,
        )


class _Conv(_ConvBase):
    def forward(self, x: Tensor) -> Tensor:
        return self._convolve(x)


class _InverseConv(_ConvBase):
    _KIND = "inverse_"

    def forward(self, x: Tensor, like: Tensor) -> Tensor:
        return self._convolve(x, like)


class _SubmConv(_Conv):
    _KIND = "subm_"

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Ints,
        stride: Ints = 1,
        padding: _Padding = 0,
        dilation: Ints = 1,
        groups: int = 1,
        padding_mode: str = "zeros",
        key: str | None = None,
        weight_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        data_format: str | None = None,
        backend: str | None = None,
    ) -> None:
        if backend not in (None, "igemm"):
            raise FailedCheck(f"{type(self).__name__}: backend cannot be {backend!r}")
        super().__init__(
            in_channels,
            out_channels,
            kernel_size,
            stride,
            padding,
            dilation,
            groups,
            padding_mode,
            weight_attr,
            bias_attr,
            data_format,
        )


class Conv2D(_Conv):
    """`functional.conv2d`."""

    _RANK = 2


class Conv3D(_Conv):
    """`functional.conv3d`."""

    _RANK = 3


class SubmConv2D(_SubmConv):
    """`functional.subm_conv2d`."""

    _RANK = 2


class SubmConv3D(_SubmConv):
    """`functional.subm_conv3d`."""

    _RANK = 3


class InverseConv2D(_InverseConv):
    """`functional.inverse_conv2d`, called as `layer(x, like)`. Give it the window of a `Conv2D`."""

    _RANK = 2


class InverseConv3D(_InverseConv):
    """`functional.inverse_conv3d`, called as `layer(x, like)`. Give it the window of a `Conv3D`."""

    _RANK = 3


class MaxPool3D(Layer):
    """`functional.max_pool3d`."""

    _PICKLED_OPTIONS = ("ksize", "stride", "padding", "ceil_mode", "data_format")

    def __init__(
        self,
        kernel_size: Ints,
        stride: Ints | None = None,
        padding: _Padding = 0,
        return_mask: bool = False,
        ceil_mode: bool = False,
        data_format: str = "NDHWC",
        name: str | None = None,
    ) -> None:
        super().__init__()
        if return_mask:
            raise NotImplementedError("MaxPool3D: return_mask must be False")
        self.ksize, self.stride, self.padding = kernel_size, stride, padding
        self.ceil_mode, self.data_format = ceil_mode, data_format

    def forward(self, x: Tensor) -> Tensor:
        return functional.max_pool3d(
            x, self.ksize, self.stride, self.padding, self.ceil_mode, self.data_format
        )


class BatchNorm(BatchNorm1D):
    """Normalises each channel, the last axis, over the stored sites."""

    _RANKS = range(2, 6)
    _normalize = staticmethod(functional.batch_norm)

    def __init__(
        self,
        num_features: int,
        momentum: float = 0.9,
        epsilon: float = 1e-05,
        weight_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        data_format: str = "NDHWC",
        use_global_stats: bool | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(
            num_features, momentum, epsilon, weight_attr, bias_attr, data_format, use_global_stats
        )


class SyncBatchNorm(BatchNorm):
    """`BatchNorm` over the sites of all the ranks, each of which must call it while training."""

    _SYNCHRONIZED = True

    def __init__(
        self,
        num_features: int,
        momentum: float = 0.9,
        epsilon: float = 1e-05,
        weight_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        data_format: str = "NDHWC",
        name: str | None = None,
    ) -> None:
        super().__init__(num_features, momentum, epsilon, weight_attr, bias_attr, data_format)

    @classmethod
    def convert_sync_batchnorm(cls, layer: Layer) -> Layer:
        """Return `layer` with this class for each sparse `BatchNorm`, sharing their tensors."""
        if isinstance(layer, BatchNorm):
            duplicate = cls.__new__(cls)
            vars(duplicate).update(vars(layer))
            return duplicate
        for name, child in list(layer.named_children()):
            layer.add_sublayer(name, cls.convert_sync_batchnorm(child))
        return layer
