"""The layers that only sparse tensors have."""

from __future__ import annotations

import math

from ..._core.errors import FailedCheck
from ..._core.initializers import Normal
from ..._core.parameter import AttrLike
from ..._core.tensor import Tensor
from ..._core.types import Ints
from ...nn import BatchNorm1D, Layer
from ...nn.functional._windows import Padding, per_axis
from ...nn.layer._weights import filter_weight
from ...nn.layer.norm import _converted
from . import functional
from .functional import _Kind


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
        padding: Padding = 0,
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
        self._stride, self._updated_padding, self._dilation = stride, padding, dilation
        self._groups, self._data_format = groups, wanted
        kernel = per_axis(name, "kernel_size", kernel_size, self._RANK)
        std = math.sqrt(2 / max(math.prod(kernel) * in_channels, 1))
        shape = [*kernel, in_channels, out_channels]
        self.weight = filter_weight(self, shape, weight_attr, Normal(0, std))
        self.bias = self.create_parameter([out_channels], bias_attr, is_bias=True)

    @property
    def _padding(self) -> Padding:
        return self._updated_padding

    @_padding.setter
    def _padding(self, value: Padding) -> None:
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
        """Convolve sparse `x`, [batch, spatial..., in_channels]."""
        return self._convolve(x)


class _InverseConv(_ConvBase):
    _KIND = "inverse_"

    def forward(self, x: Tensor, like: Tensor) -> Tensor:
        """Convolve sparse `x` back to the sites of `like`."""
        return self._convolve(x, like)


class _SubmConv(_Conv):
    _KIND = "subm_"

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Ints,
        stride: Ints = 1,
        padding: Padding = 0,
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
    """A convolution of a sparse image, which stores each position whose window holds a site.

    Called as `layer(x)`, with `x` a COO tensor of [batch, height, width, in_channels]. It returns
    one of [batch, new height, new width, out_channels], as `functional.conv2d` does.

    Args:
        in_channels, out_channels: The number of channels of `x`, and of the result.
        kernel_size: The window's size, as one number or one for each spatial axis.
        stride, padding, dilation: As in `functional.conv2d`.
        groups, padding_mode, data_format: Must be 1, "zeros", and "NHWC" or None.
        weight_attr: A `ParamAttr` for `weight`, [kernel sizes..., in_channels, out_channels]. By
            default it is normal, with a variance of `2 / (kernel elements * in_channels)`.
        bias_attr: One for `bias`, [out_channels], which starts at 0. False leaves it out.

    Examples:
        >>> x = wherry.sparse.sparse_coo_tensor([[0], [4], [4]], [[1.0, 2.0]], [1, 8, 8, 2])
        >>> y = wherry.sparse.nn.Conv2D(2, 16, 3, padding=1)(x)
        >>> y.shape, y.nnz()  # one site has spread to all its neighbours
        ([1, 8, 8, 16], 9)
    """

    _RANK = 2


class Conv3D(_Conv):
    """A convolution of a sparse volume, which stores each position whose window holds a site.

    Called as `layer(x)`, with `x` a COO tensor of [batch, depth, height, width, in_channels]. It
    returns one with new spatial sizes and `out_channels`, as `functional.conv3d` does. With a
    stride, it takes a point cloud to a coarser grid.

    Args:
        in_channels, out_channels: The number of channels of `x`, and of the result.
        kernel_size: The window's size, as one number or three.
        stride, padding, dilation: As in `functional.conv2d`, for three spatial axes.
        groups, padding_mode, data_format: Must be 1, "zeros", and "NDHWC" or None.
        weight_attr, bias_attr: As in `Conv2D`.

    Examples:
        >>> sites = [[0, 0, 0], [0, 1, 5], [0, 1, 5], [0, 1, 5]]
        >>> x = wherry.sparse.sparse_coo_tensor(sites, wherry.ones([3, 4]), [1, 8, 8, 8, 4])
        >>> y = wherry.sparse.nn.Conv3D(4, 16, 2, stride=2)(x)
        >>> y.shape, y.indices().T.tolist()
        ([1, 4, 4, 4, 16], [[0, 0, 0, 0], [0, 2, 2, 2]])
    """

    _RANK = 3


class SubmConv2D(_SubmConv):
    """A submanifold convolution of a sparse image, which keeps the sites as they are.

    Called as `layer(x)`, with `x` a COO tensor of [batch, height, width, in_channels]. It returns
    one with the same sites and `out_channels`, as `functional.subm_conv2d` does.

    Args:
        in_channels, out_channels: The number of channels of `x`, and of the result.
        kernel_size: The size of the window that is centred on each site, as one number or two.
        stride, padding, key: Have no effect.
        dilation: The step between the kernel's elements, given like `kernel_size`.
        groups, padding_mode, data_format: Must be 1, "zeros", and "NHWC" or None.
        weight_attr, bias_attr: As in `Conv2D`.
        backend: None or "igemm", which are the same.

    Examples:
        >>> x = wherry.sparse.sparse_coo_tensor([[0], [4], [4]], [[1.0, 2.0]], [1, 8, 8, 2])
        >>> y = wherry.sparse.nn.SubmConv2D(2, 16, 3)(x)
        >>> y.shape, y.indices().tolist()
        ([1, 8, 8, 16], [[0], [4], [4]])
    """

    _RANK = 2


class SubmConv3D(_SubmConv):
    """A submanifold convolution of a sparse volume, which keeps the sites as they are.

    Called as `layer(x)`, with `x` a COO tensor of [batch, depth, height, width, in_channels]. It
    returns one with the same sites and `out_channels`, as `functional.subm_conv3d` does.

    Args:
        in_channels, out_channels: The number of channels of `x`, and of the result.
        kernel_size: The size of the window that is centred on each site, as one number or three.
        stride, padding, key: Have no effect.
        dilation: The step between the kernel's elements, given like `kernel_size`.
        groups, padding_mode, data_format: Must be 1, "zeros", and "NDHWC" or None.
        weight_attr, bias_attr: As in `Conv2D`.
        backend: None or "igemm", which are the same.

    Examples:
        >>> sites = [[0, 0, 0], [0, 1, 5], [0, 1, 5], [0, 1, 5]]
        >>> x = wherry.sparse.sparse_coo_tensor(sites, wherry.ones([3, 4]), [1, 8, 8, 8, 4])
        >>> y = wherry.sparse.nn.SubmConv3D(4, 16, 3)(x)
        >>> y.shape, y.indices().tolist() == sites
        ([1, 8, 8, 8, 16], True)
    """

    _RANK = 3


class InverseConv2D(_InverseConv):
    """Brings the result of a strided `Conv2D` back to the sites of that layer's input.

    Called as `layer(x, like)`, with `x` of [batch, new height, new width, in_channels] and that
    input as `like`. It returns the sites of `like` with `out_channels`, as
    `functional.inverse_conv2d` does.

    Args:
        in_channels, out_channels: The number of channels of `x`, and of the result.
        kernel_size, stride, padding, dilation: Those of the `Conv2D`.
        groups, padding_mode, data_format: Must be 1, "zeros", and "NHWC" or None.
        weight_attr, bias_attr: As in `Conv2D`.

    Examples:
        >>> fine = wherry.sparse.sparse_coo_tensor([[0], [5], [3]], [[1.0, 2.0]], [1, 8, 8, 2])
        >>> coarse = wherry.sparse.nn.Conv2D(2, 16, 2, stride=2)(fine)
        >>> back = wherry.sparse.nn.InverseConv2D(16, 2, 2, stride=2)(coarse, fine)
        >>> coarse.indices().tolist(), back.indices().tolist()
        ([[0], [2], [1]], [[0], [5], [3]])
    """

    _RANK = 2


class InverseConv3D(_InverseConv):
    """Brings the result of a strided `Conv3D` back to the sites of that layer's input.

    Called as `layer(x, like)`, with `x` of [batch, new spatial sizes..., in_channels] and that
    input as `like`. It returns the sites of `like` with `out_channels`, as
    `functional.inverse_conv3d` does, so a U-Net can add the two.

    Args:
        in_channels, out_channels: The number of channels of `x`, and of the result.
        kernel_size, stride, padding, dilation: Those of the `Conv3D`, or of a `MaxPool3D`.
        groups, padding_mode, data_format: Must be 1, "zeros", and "NDHWC" or None.
        weight_attr, bias_attr: As in `Conv2D`.

    Examples:
        >>> sites = [[0, 0, 0], [0, 1, 5], [0, 1, 5], [0, 1, 5]]
        >>> fine = wherry.sparse.sparse_coo_tensor(sites, wherry.ones([3, 4]), [1, 8, 8, 8, 4])
        >>> coarse = wherry.sparse.nn.Conv3D(4, 16, 2, stride=2)(fine)
        >>> back = wherry.sparse.nn.InverseConv3D(16, 4, 2, stride=2)(coarse, fine)
        >>> coarse.nnz(), back.shape, back.indices().tolist() == sites
        (2, [1, 8, 8, 8, 4], True)
    """

    _RANK = 3


class MaxPool3D(Layer):
    """The maximum of the stored sites in each window that has one, channel by channel.

    Called as `layer(x)`, with `x` a COO tensor of [batch, depth, height, width, channels]. It
    returns one with new spatial sizes, as `functional.max_pool3d` does.

    Args:
        kernel_size: The window's size, as one number or three.
        stride: The step between windows, likewise; by default `kernel_size`.
        padding: As in `functional.conv2d`, for three spatial axes.
        return_mask: Must be False.
        ceil_mode: Whether the new sizes round up, which keeps a last window that overhangs.
        data_format: Must be "NDHWC".

    Examples:
        >>> sites = [[0, 0, 0], [0, 1, 5], [0, 1, 5], [0, 1, 5]]
        >>> x = wherry.sparse.sparse_coo_tensor(sites, [[1.0], [2.0], [-4.0]])
        >>> wherry.sparse.nn.MaxPool3D(2)(x).values().tolist()
        [[2.0], [-4.0]]
    """

    _PICKLED_OPTIONS = ("ksize", "stride", "padding", "ceil_mode", "data_format")

    def __init__(
        self,
        kernel_size: Ints,
        stride: Ints | None = None,
        padding: Padding = 0,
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
        """Pool sparse `x`, [batch, depth, height, width, channels]."""
        return functional.max_pool3d(
            x, self.ksize, self.stride, self.padding, self.ceil_mode, self.data_format
        )


class BatchNorm(BatchNorm1D):
    """Normalises each channel, the last axis, over the stored sites.

    Each value becomes `(x - mean) / sqrt(variance + epsilon) * weight + bias`. Training uses the
    sites' own statistics and keeps running averages of them, which eval mode uses.

    Called as `layer(x)`, with sparse `x` of [batch, spatial..., num_features] and 2 to 5 axes. It
    returns a tensor with the same shape and sites.

    Args:
        num_features: The number of channels.
        momentum: The share of a running average that each training call keeps.
        epsilon: Keeps the divisor above 0.
        weight_attr, bias_attr: A `ParamAttr` for `weight`, which starts at 1, and one for `bias`,
            which starts at 0. False leaves that one out.
        data_format: Any with the channels last, such as "NHWC". Others are refused.
        use_global_stats: True always uses the running averages, and False never does.

    Examples:
        >>> x = wherry.sparse.sparse_coo_tensor([[0, 0], [1, 7]], [[2.0], [6.0]])
        >>> wherry.sparse.nn.BatchNorm(1)(x).values().round().tolist()
        [[-1.0], [1.0]]
    """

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
    """`BatchNorm` over the sites of all the ranks, each of which must call it while training.

    Called as `layer(x)`, with this rank's sparse `x` of [batch, spatial..., num_features]. It
    returns a tensor with the same shape and sites. In a single process it is `BatchNorm`.

    Args:
        num_features: The number of channels.
        momentum, epsilon, weight_attr, bias_attr, data_format: As in `BatchNorm`.

    Examples:
        >>> x = wherry.sparse.sparse_coo_tensor([[0, 0], [1, 7]], [[2.0], [6.0]])
        >>> wherry.sparse.nn.SyncBatchNorm(1)(x).values().round().tolist()
        [[-1.0], [1.0]]
    """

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
        return _converted(layer, {BatchNorm: cls})
