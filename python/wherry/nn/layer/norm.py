"""Normalisation layers."""

from __future__ import annotations

import math
from collections.abc import Container, Iterable, Sequence

from ... import _C
from ..._core.constants import DataType
from ..._core.dtypes import DTypeLike, as_dtype
from ..._core.initializers import Constant
from ..._core.parameter import AttrLike, ParamAttr, Parameter
from ..._core.tensor import Tensor
from ..._paddle.aliases import aliased
from .. import functional
from .base import Layer


def _affine(
    layer: Layer, shape: list[int], weight: AttrLike, bias: AttrLike
) -> tuple[Parameter | None, Parameter | None]:
    """Return a weight of ones and a bias of zeros, each unless its attribute is False."""
    return (
        layer.create_parameter(shape, weight, default_initializer=Constant(1)),
        layer.create_parameter(shape, bias, is_bias=True),
    )


class LayerNorm(Layer):
    """Normalises each sample over its last axes (Ba and others, 2016).

    The result is `(x - mean) / sqrt(variance + epsilon) * weight + bias`, in the shape of `x`. The
    mean and the biased variance are each sample's own, so eval mode changes nothing. `weight` and
    `bias` are flat, with an element for each of a sample's, and start as ones and zeros.

    Args:
        normalized_shape: The size of the last axis, or the sizes of the last few.
        epsilon: Keeps the divisor above 0.
        weight_attr, bias_attr: A `ParamAttr` or an initializer for each, or False to leave it out.
        elementwise_affine: False leaves out both the weight and the bias.
        bias: False leaves out the bias.
        device, dtype: Those of the parameters.

    Examples:
        >>> wherry.nn.LayerNorm(2)(wherry.to_tensor([[1.0, 3.0], [50.0, 10.0]])).numpy().round(2)
        array([[-1.,  1.],
               [ 1., -1.]], dtype=float32)
    """

    @aliased
    def __init__(
        self,
        normalized_shape: int | Sequence[int],
        epsilon: float = 1e-05,
        weight_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        name: str | None = None,
        *,
        elementwise_affine: bool = True,
        bias: bool = True,
        device: str | None = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        super().__init__(dtype=dtype)
        shape = (
            [*normalized_shape] if isinstance(normalized_shape, Iterable) else [normalized_shape]
        )
        if not shape or not all(hasattr(size, "__index__") and size >= 0 for size in shape):
            raise ValueError(
                f"LayerNorm: normalized_shape must be one or more sizes, not {normalized_shape!r}"
            )
        self._normalized_shape, self._epsilon = shape, epsilon
        weight_attr = weight_attr if elementwise_affine else False
        bias_attr = bias_attr if elementwise_affine and bias else False
        self.weight, self.bias = _affine(self, [math.prod(shape)], weight_attr, bias_attr)
        if device is not None:
            self.to(device)

    def forward(self, input: Tensor) -> Tensor:
        return functional.layer_norm(
            input, self._normalized_shape, self.weight, self.bias, self._epsilon
        )

    def extra_repr(self) -> str:
        return f"normalized_shape={self._normalized_shape}, epsilon={self._epsilon}"


class GroupNorm(Layer):
    """Normalises each group of channels in each sample (Wu and He, 2018).

    The result is `(x - mean) / sqrt(variance + epsilon) * weight + bias`, in the shape of `x`,
    [batch, channels, ...]. The mean and the biased variance are over a group's channels and all
    their positions. `weight` and `bias` are [num_channels], and start as ones and zeros.

    Args:
        num_groups: The number of runs of neighbouring channels, which must divide `num_channels`.
        num_channels: The channels of `x`.
        epsilon: Keeps the divisor above 0.
        affine: False leaves out both the weight and the bias.
        device, dtype: Those of the parameters.
        weight_attr, bias_attr: A `ParamAttr` or an initializer for each, or False to leave it out.
        data_format: "NC", "NCL", "NCHW" or "NCDHW" if the channels are on axis 1; "NLC", "NHWC" or
            "NDHWC" if they are last.

    Examples:
        >>> wherry.nn.GroupNorm(2, 4)(wherry.to_tensor([[1.0, 3.0, 50.0, 10.0]])).numpy().round(2)
        array([[-1.,  1.,  1., -1.]], dtype=float32)
    """

    @aliased
    def __init__(
        self,
        num_groups: int,
        num_channels: int,
        epsilon: float = 1e-05,
        *,
        affine: bool = True,
        device: str | None = None,
        dtype: DTypeLike | None = None,
        weight_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__(dtype=dtype)
        self._num_groups, self._num_channels = num_groups, num_channels
        self._epsilon, self._data_format = epsilon, data_format
        attrs = (weight_attr, bias_attr) if affine else (False, False)
        self.weight, self.bias = _affine(self, [num_channels], *attrs)
        if device is not None:
            self.to(device)

    def forward(self, input: Tensor) -> Tensor:
        return functional.group_norm(
            input, self._num_groups, self._epsilon, self.weight, self.bias, self._data_format
        )

    def extra_repr(self) -> str:
        return (
            f"num_groups={self._num_groups}, num_channels={self._num_channels}, "
            f"epsilon={self._epsilon}"
        )


class _InstanceNormBase(Layer):
    _RANKS: tuple[int, ...]
    _FORMAT: str  # what a `data_format` of None stands for

    def __init__(
        self,
        num_features: int,
        epsilon: float = 1e-05,
        momentum: float = 0.9,
        weight_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        data_format: str | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__()
        self._num_features, self._epsilon, self._momentum = num_features, epsilon, momentum
        self._data_format = data_format or self._FORMAT
        self.scale, self.bias = _affine(self, [num_features], weight_attr, bias_attr)

    def forward(self, input: Tensor) -> Tensor:
        if _C.rank(input) not in self._RANKS:
            raise ValueError(f"{type(self).__name__}: input cannot have shape {input.shape}")
        return functional.instance_norm(
            input,
            weight=self.scale,
            bias=self.bias,
            eps=self._epsilon,
            data_format=self._data_format,
        )

    def extra_repr(self) -> str:
        return f"num_features={self._num_features}, epsilon={self._epsilon}"


class InstanceNorm1D(_InstanceNormBase):
    """Normalises each channel of each sequence over its length.

    The result is `(x - mean) / sqrt(variance + epsilon) * scale + bias`, in the shape of `x`,
    [batch, channels, length]. The parameters `scale` and `bias` are [num_features], and start as
    ones and zeros. There are no running statistics, so eval mode changes nothing.

    Args:
        num_features: The channels of `x`.
        epsilon: Keeps the divisor above 0.
        momentum: Ignored.
        weight_attr, bias_attr: A `ParamAttr` or an initializer for each, or False to leave it out.
        data_format: "NCL", which is the default, or "NLC" for channels last.

    Examples:
        >>> x = wherry.to_tensor([[[1.0, 3.0], [50.0, 10.0]]])
        >>> wherry.nn.InstanceNorm1D(2)(x).numpy().round(2)
        array([[[-1.,  1.],
                [ 1., -1.]]], dtype=float32)
    """

    _RANKS, _FORMAT = (2, 3), "NCL"


class InstanceNorm2D(_InstanceNormBase):
    """Normalises each channel of each image of [batch, channels, height, width].

    Args:
        num_features, epsilon, momentum, weight_attr, bias_attr: As in `InstanceNorm1D`.
        data_format: "NCHW", which is the default, or "NHWC" for channels last.

    Examples:
        >>> wherry.nn.InstanceNorm2D(1)(wherry.to_tensor([[[[10.0, 30.0]]]])).numpy().round(2)
        array([[[[-1.,  1.]]]], dtype=float32)
    """

    _RANKS, _FORMAT = (4,), "NCHW"


class InstanceNorm3D(_InstanceNormBase):
    """Normalises each channel of each volume of [batch, channels, depth, height, width].

    Args:
        num_features, epsilon, momentum, weight_attr, bias_attr: As in `InstanceNorm1D`.
        data_format: "NCDHW", which is the default, or "NDHWC" for channels last.

    Examples:
        >>> wherry.nn.InstanceNorm3D(1)(wherry.to_tensor([[[[[10.0, 30.0]]]]])).numpy().round(2)
        array([[[[[-1.,  1.]]]]], dtype=float32)
    """

    _RANKS, _FORMAT = (5,), "NCDHW"


class _RunningNorm(Layer):
    """The parameters and running statistics of every batch norm."""

    _RANKS: Container[int] = range(2, 6)
    _PICKLED_OPTIONS = ("_momentum", "_epsilon", "_data_format", "_use_global_stats")
    _SYNCHRONIZED = False
    _normalize = staticmethod(functional.batch_norm)
    _momentum: float
    _epsilon: float
    _data_format: str
    _use_global_stats: bool | None

    def _create_state(
        self,
        channels: int,
        weight_attr: AttrLike,
        bias_attr: AttrLike,
        mean_name: str | None,
        variance_name: str | None,
    ) -> None:
        self.weight, self.bias = _affine(self, [channels], weight_attr, bias_attr)
        self._mean = self._statistic(mean_name, [channels], 0)
        self._variance = self._statistic(variance_name, [channels], 1)

    def _statistic(self, name: str | None, shape: list[int], value: float) -> Tensor:
        made = self.create_parameter(shape, ParamAttr(name, Constant(value), trainable=False))
        made._is_statistic = True
        return made

    @property
    def _num_features(self) -> int:
        return len(self._mean)

    def forward(self, input: Tensor) -> Tensor:
        if _C.rank(input) not in self._RANKS:
            raise ValueError(f"{type(self).__name__}: input cannot have shape {input.shape}")
        frozen = not self.training if self._use_global_stats is None else self._use_global_stats
        if self._SYNCHRONIZED and not frozen:
            from ...distributed import _batch_norm, get_world_size, is_initialized

            if is_initialized() and get_world_size() > 1:
                return _batch_norm.across_ranks(self, input)
        return self._normalize(
            input,
            self._mean,
            self._variance,
            self.weight,
            self.bias,
            self.training,
            self._momentum,
            self._epsilon,
            self._data_format,
            self._use_global_stats,
        )


class BatchNorm(_RunningNorm):
    """Paddle's older form of `BatchNorm1D`, for 2 to 5 axes, with an optional activation.

    Args:
        num_channels: The channels of `x`, [batch, channels, ...].
        act: The name of a function of `nn.functional`, such as "relu", to apply to the result.
        is_test: Whether the layer starts in eval mode.
        momentum, epsilon, bias_attr: As in `BatchNorm1D`.
        param_attr: Its `weight_attr`.
        dtype: That of the parameters, except that float16 gives float32.
        data_layout: "NCHW" if the channels are on axis 1, or "NHWC" if they are last.
        moving_mean_name, moving_variance_name: Names for the running statistics.
        use_global_stats: Whether to use the running statistics even while training.
        trainable_statistics: Whether to use the batch's even in eval mode. `use_global_stats` wins.
        in_place, do_model_average_for_mean_and_var: Ignored.

    Examples:
        >>> wherry.nn.BatchNorm(1, act="relu")(wherry.to_tensor([[10.0], [30.0]])).numpy().round(2)
        array([[0.],
               [1.]], dtype=float32)
    """

    def __init__(
        self,
        num_channels: int,
        act: str | None = None,
        is_test: bool = False,
        momentum: float = 0.9,
        epsilon: float = 1e-05,
        param_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        dtype: DTypeLike = "float32",
        data_layout: str = "NCHW",
        in_place: bool = False,
        moving_mean_name: str | None = None,
        moving_variance_name: str | None = None,
        do_model_average_for_mean_and_var: bool = True,
        use_global_stats: bool = False,
        trainable_statistics: bool = False,
    ) -> None:
        super().__init__(dtype="float32" if as_dtype(dtype) == DataType.FLOAT16 else dtype)
        if act is not None and act not in functional.__all__:
            raise ValueError(f"BatchNorm: act must name a function of nn.functional, not {act!r}")
        self._act, self._momentum, self._epsilon = act, momentum, epsilon
        self._data_format = data_layout
        self._use_global_stats = use_global_stats or (False if trainable_statistics else None)
        self._create_state(
            num_channels, param_attr, bias_attr, moving_mean_name, moving_variance_name
        )
        if is_test:
            self.eval()

    def forward(self, input: Tensor) -> Tensor:
        out = super().forward(input)
        return out if self._act is None else getattr(functional, self._act)(out)


class _BatchNormBase(_RunningNorm):
    _FORMAT = "NCHW"  # what a `data_format` of None stands for

    def __init__(
        self,
        num_features: int,
        momentum: float = 0.9,
        epsilon: float = 1e-05,
        weight_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        data_format: str | None = None,
        use_global_stats: bool | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__()
        self._momentum, self._epsilon = momentum, epsilon
        self._data_format, self._use_global_stats = data_format or self._FORMAT, use_global_stats
        names = name and f"{name}_mean", name and f"{name}_variance"
        self._create_state(num_features, weight_attr, bias_attr, *names)

    def extra_repr(self) -> str:
        layout = "" if self._data_format == "NCHW" else f", data_format={self._data_format}"
        return (
            f"num_features={self._num_features}, momentum={self._momentum}, "
            f"epsilon={self._epsilon}{layout}"
        )


class BatchNorm1D(_BatchNormBase):
    """Normalises each channel over the batch (Ioffe and Szegedy, 2015).

    The result is `(x - mean) / sqrt(variance + epsilon) * weight + bias`, in the shape of `x`,
    [batch, channels] or [batch, channels, length]. Training uses the batch's mean and biased
    variance, and moves the running statistics `_mean` and `_variance` towards them. Eval mode uses
    the running ones. `weight` and `bias` start as ones and zeros.

    Args:
        num_features: The channels of `x`.
        momentum: The share that is kept in `running = momentum * running + (1 - momentum) * batch`.
            PyTorch's is 1 minus this.
        epsilon: Keeps the divisor above 0.
        weight_attr, bias_attr: A `ParamAttr` or an initializer for each, or False to leave it out.
        data_format: "NCL", which is the default, or "NC"; or "NLC" for channels last.
        use_global_stats: True always uses the running statistics, and False always the batch's.
            None follows the mode.

    Examples:
        >>> norm = wherry.nn.BatchNorm1D(1, momentum=0.75)
        >>> norm(wherry.to_tensor([[10.0], [30.0]])).numpy().round(2)
        array([[-1.],
               [ 1.]], dtype=float32)
        >>> norm._mean.tolist()  # a quarter of the way from 0 to 20
        [5.0]
    """

    _RANKS: Container[int] = (2, 3)
    _FORMAT = "NCL"


class BatchNorm2D(_BatchNormBase):
    """Normalises each channel of [batch, channels, height, width] over all the other axes.

    Args:
        num_features, momentum, epsilon, weight_attr, bias_attr, use_global_stats: As in
            `BatchNorm1D`.
        data_format: "NCHW", which is the default, or "NHWC" for channels last.

    Examples:
        >>> x = wherry.to_tensor([10.0, 30.0]).reshape([2, 1, 1, 1])
        >>> wherry.nn.BatchNorm2D(1)(x).flatten().numpy().round(2)
        array([-1.,  1.], dtype=float32)
    """

    _RANKS = (4,)


class BatchNorm3D(_BatchNormBase):
    """Normalises each channel of [batch, channels, depth, height, width] over the other axes.

    Args:
        num_features, momentum, epsilon, weight_attr, bias_attr, use_global_stats: As in
            `BatchNorm1D`.
        data_format: "NCDHW", which is the default, or "NDHWC" for channels last.

    Examples:
        >>> x = wherry.to_tensor([10.0, 30.0]).reshape([2, 1, 1, 1, 1])
        >>> wherry.nn.BatchNorm3D(1)(x).flatten().numpy().round(2)
        array([-1.,  1.], dtype=float32)
    """

    _RANKS, _FORMAT = (5,), "NCDHW"


def _converted(layer: Layer, classes: dict[type[Layer], type[Layer]]) -> Layer:
    """Swap each layer of one of the `classes` for a twin of the new class; the first fit counts."""
    for old, new in classes.items():
        if isinstance(layer, old):
            twin = new.__new__(new)
            vars(twin).update(vars(layer))
            return twin
    for name, child in layer._sub_layers.items():
        layer.add_sublayer(name, _converted(child, classes))
    return layer


class SyncBatchNorm(_BatchNormBase):
    """A batch norm over the samples of all the ranks, each of which must call it while training.

    It takes [batch, channels, ...] with 2 to 5 axes. In eval mode, or in a single process, it is an
    ordinary batch norm.

    Args:
        num_features, momentum, epsilon, weight_attr, bias_attr: As in `BatchNorm1D`.
        data_format: "NCHW" if the channels are on axis 1, or "NHWC" if they are last.

    Examples:
        >>> model = wherry.nn.Sequential(wherry.nn.Linear(4, 8), wherry.nn.BatchNorm1D(8))
        >>> wherry.nn.SyncBatchNorm.convert_sync_batchnorm(model)[1]
        SyncBatchNorm(num_features=8, momentum=0.9, epsilon=1e-05, data_format=NCL)
    """

    _SYNCHRONIZED = True

    def __init__(
        self,
        num_features: int,
        momentum: float = 0.9,
        epsilon: float = 1e-05,
        weight_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__(
            num_features, momentum, epsilon, weight_attr, bias_attr, data_format, name=name
        )

    @classmethod
    def convert_sync_batchnorm(cls, layer: Layer) -> Layer:
        """Return `layer` with this class for each `BatchNorm1D`, 2D and 3D, sharing their tensors.

        A sparse batch norm becomes `sparse.nn.SyncBatchNorm`.
        """
        from ...sparse import nn as sparse_nn

        return _converted(
            layer, {sparse_nn.BatchNorm: sparse_nn.SyncBatchNorm, _BatchNormBase: cls}
        )
