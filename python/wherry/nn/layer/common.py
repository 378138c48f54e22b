"""Linear maps, reshapes, dropout and embeddings."""

from __future__ import annotations

from ..._core import modes
from ..._core.arguments import int_list, wrap_axis
from ..._core.dtypes import DTypeLike
from ..._core.parameter import AttrLike
from ..._core.tensor import Tensor
from ..._core.types import Ints
from ...autograd import no_grad
from .. import functional
from ..functional.common import _padding_row
from ._weights import embedding_table
from .base import Layer


class Identity(Layer):
    """Returns its input.

    Args:
        *args: Ignored, so that it can stand in for any other layer.
        **kwargs: Ignored too.

    Examples:
        >>> wherry.nn.Identity(8, bias_attr=False)(wherry.to_tensor([1.0, 2.0])).tolist()
        [1.0, 2.0]
    """

    def __init__(self, *args: object, **kwargs: object) -> None:
        super().__init__()

    def forward(self, input: Tensor) -> Tensor:
        return input


class Flatten(Layer):
    """Merges neighbouring axes into one; by default, all but the batch axis.

    Args:
        start_axis, stop_axis: The first and the last axis to merge, both included.

    Examples:
        >>> wherry.nn.Flatten()(wherry.to_tensor([[[1, 2], [3, 4]]])).tolist()
        [[1, 2, 3, 4]]
    """

    def __init__(self, start_axis: int = 1, stop_axis: int = -1) -> None:
        super().__init__()
        self.start_axis, self.stop_axis = start_axis, stop_axis

    def forward(self, input: Tensor) -> Tensor:
        return input.flatten(self.start_axis, self.stop_axis)


class Unflatten(Layer):
    """Splits one axis into several.

    Args:
        axis: The axis to split.
        shape: The sizes that replace it. One may be -1, for whatever is left.

    Examples:
        >>> wherry.nn.Unflatten(1, [2, -1])(wherry.to_tensor([[1, 2, 3, 4]])).tolist()
        [[[1, 2], [3, 4]]]
    """

    def __init__(self, axis: int, shape: Ints, name: str | None = None) -> None:
        super().__init__()
        self.axis, self.shape = axis, shape

    def forward(self, input: Tensor) -> Tensor:
        sizes, axis = [*input.shape], wrap_axis("Unflatten", self.axis, input.ndim)
        return input.reshape([*sizes[:axis], *int_list(self.shape), *sizes[axis + 1 :]])

    def extra_repr(self) -> str:
        return f"axis={self.axis}, shape={self.shape}"


class Linear(Layer):
    """The fully connected layer `x @ weight + bias`.

    It takes [..., in_features] and returns [..., out_features]. `x` may be sparse. `weight` is
    [in_features, out_features], the transpose of PyTorch's, and `bias` is [out_features].

    Args:
        in_features: The width of `x`.
        out_features: The width of the result.
        weight_attr: A `ParamAttr`, an initializer or a name for `weight`. By default it starts as
            `XavierUniform`.
        bias_attr: The same for `bias`, which starts as zeros; or False for no bias.

    Examples:
        >>> layer = wherry.nn.Linear(2, 1)
        >>> layer.weight.set_value(wherry.to_tensor([[10.0], [1.0]]))
        >>> layer(wherry.to_tensor([[1.0, 2.0], [3.0, 4.0]])).tolist()
        [[12.0], [34.0]]
    """

    def __init__(
        self,
        in_features: int,
        out_features: int,
        weight_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        name: str | None = None,
    ) -> None:
        super().__init__()
        self.name = name
        self.weight = self.create_parameter([in_features, out_features], weight_attr)
        self.bias = self.create_parameter([out_features], bias_attr, is_bias=True)

    def forward(self, input: Tensor) -> Tensor:
        if (weight := self.weight) is None:
            raise ValueError("Linear: weight_attr was False, so assign a weight before the call")
        return functional.linear(input, weight, self.bias)

    def extra_repr(self) -> str:
        rows, columns = self.weight.shape
        dtype = str(self.weight.dtype).rpartition(".")[2]
        return f"in_features={rows}, out_features={columns}, dtype={dtype}"


class Dropout(Layer):
    """Zeroes each element with probability `p` while the layer trains.

    The result has the shape of the input. A sparse tensor draws for its stored entries alone.

    Args:
        p: The probability, from 0 to 1.
        inplace: Whether to write the result into the input.
        axis: An axis or several. There is then one draw for each position along them, which the
            other axes share.
        mode: "upscale_in_train" divides the kept elements by `1 - p`, and changes nothing in eval
            mode. "downscale_in_infer" keeps their size, and multiplies by `1 - p` in eval mode.

    Examples:
        >>> dropout, x = wherry.nn.Dropout(0.5), wherry.ones([1000])
        >>> dropout(x).unique().tolist()
        [0.0, 2.0]
        >>> dropout.eval()(x).unique().tolist()
        [1.0]
    """

    def __init__(
        self,
        p: float = 0.5,
        inplace: bool = False,
        axis: Ints | None = None,
        mode: str = "upscale_in_train",
        name: str | None = None,
    ) -> None:
        super().__init__()
        self.p, self.inplace, self.axis, self.mode = p, inplace, axis, mode
        self.name = name

    def forward(self, input: Tensor) -> Tensor:
        return functional.dropout(input, self.p, self.axis, self.training, self.inplace, self.mode)

    def extra_repr(self) -> str:
        return f"p={self.p}, axis={self.axis}, mode={self.mode}, inplace={self.inplace}"


class Dropout2D(Layer):
    """Zeroes whole channels of a batch of images while the layer trains.

    The other channels are divided by `1 - p`. In eval mode it changes nothing.

    Args:
        p: The probability for each channel of each image.
        data_format: "NCHW" for [batch, channels, height, width], or "NHWC" for channels last.

    Examples:
        >>> y = wherry.nn.Dropout2D(0.5)(wherry.ones([1, 100, 2, 2]))
        >>> y.sum([2, 3]).unique().tolist()  # of each channel
        [0.0, 8.0]
    """

    def __init__(self, p: float = 0.5, data_format: str = "NCHW", name: str | None = None) -> None:
        super().__init__()
        self.p, self.data_format = p, data_format

    def forward(self, input: Tensor) -> Tensor:
        return functional.dropout2d(input, self.p, self.training, self.data_format)

    def extra_repr(self) -> str:
        return f"p={self.p}, data_format={self.data_format}"


class Dropout3D(Layer):
    """`Dropout2D` for volumes, [batch, channels, depth, height, width].

    Args:
        p: The probability of zeroing each channel of each volume.
        data_format: "NCDHW", or "NDHWC" for channels last.

    Examples:
        >>> y = wherry.nn.Dropout3D(0.5)(wherry.ones([1, 100, 2, 2, 2]))
        >>> y.sum([2, 3, 4]).unique().tolist()  # of each channel
        [0.0, 16.0]
    """

    def __init__(self, p: float = 0.5, data_format: str = "NCDHW", name: str | None = None) -> None:
        super().__init__()
        self.p, self.data_format = p, data_format

    def forward(self, input: Tensor) -> Tensor:
        return functional.dropout3d(input, self.p, self.training, self.data_format)

    def extra_repr(self) -> str:
        return f"p={self.p}, data_format={self.data_format}"


class AlphaDropout(Layer):
    """The dropout for `SELU` networks, which keeps a mean of 0 and a variance of 1.

    While the layer trains, it sets elements to the lower limit of SELU, and then scales and shifts
    them all. In eval mode it changes nothing.

    Args:
        p: The probability of dropping each element.

    Examples:
        >>> wherry.nn.AlphaDropout(0.5)(wherry.zeros([1000])).unique().numpy().round(2)
        array([-0.78,  0.78], dtype=float32)
    """

    def __init__(self, p: float = 0.5, name: str | None = None) -> None:
        super().__init__()
        self.p = p

    def forward(self, input: Tensor) -> Tensor:
        return functional.alpha_dropout(input, self.p, self.training)

    def extra_repr(self) -> str:
        return f"p={self.p}"


class FeatureAlphaDropout(Layer):
    """`AlphaDropout` with one draw for each channel of [batch, channels, ...].

    Args:
        p: The probability of dropping each channel of each sample.

    Examples:
        >>> y = wherry.nn.FeatureAlphaDropout(0.5)(wherry.zeros([1, 100, 8]))
        >>> sorted({round(mean, 2) for mean in y[0].mean(1).tolist()})  # of each channel
        [-0.78, 0.78]
    """

    def __init__(self, p: float = 0.5, name: str | None = None) -> None:
        super().__init__()
        self.p = p

    def forward(self, input: Tensor) -> Tensor:
        return functional.feature_alpha_dropout(input, self.p, self.training)

    def extra_repr(self) -> str:
        return f"p={self.p}"


class Embedding(Layer):
    """A table of vectors, whose rows are looked up by id.

    Called with integer ids of any shape [...], it returns [..., embedding_dim]. An id outside the
    table is an error.

    Args:
        num_embeddings, embedding_dim: The shape of `weight`, the table.
        padding_idx: A row that is set to zeros, reads as zeros and gets no gradient. A negative one
            counts from the end.
        max_norm: If given, a call first shrinks the rows that it reads, in place, to at most this
            norm.
        norm_type: The order of that norm.
        scale_grad_by_freq: Whether to divide a row's gradient by the times that the call names it.
        sparse: Whether the gradient of `weight` is a COO tensor of the rows that were read.
        _weight: The table, which is copied unless it is a `Parameter`. Without it, the table starts
            as `XavierUniform`.
        _freeze: Whether the table is kept from training.
        device: Where to put the table.
        dtype: That of a new table. It is ignored with `_weight`.
        weight_attr: A `ParamAttr` or an initializer for the table. It is ignored with `_weight`.

    Examples:
        >>> table = wherry.to_tensor([[0.0, 1.0], [2.0, 3.0], [4.0, 5.0]])
        >>> embedding = wherry.nn.Embedding(3, 2, sparse=True, _weight=table)
        >>> rows = embedding(wherry.to_tensor([2, 0]))
        >>> rows.tolist()
        [[4.0, 5.0], [0.0, 1.0]]
        >>> rows.sum().backward()
        >>> embedding.weight.grad.indices().tolist()
        [[0, 2]]
    """

    _PICKLED_OPTIONS = ("_padding_idx", "_max_norm", "_norm_type", "_sparse", "_scale_grad_by_freq")

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        padding_idx: int | None = None,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        *,
        scale_grad_by_freq: bool = False,
        sparse: bool = False,
        _weight: Tensor | None = None,
        _freeze: bool = False,
        device: str | None = None,
        dtype: DTypeLike | None = None,
        weight_attr: AttrLike = None,
        name: str | None = None,
    ) -> None:
        super().__init__(dtype=dtype)
        self._padding_idx, self._max_norm, self._norm_type = padding_idx, max_norm, norm_type
        self._sparse, self._scale_grad_by_freq = sparse, scale_grad_by_freq
        padding = _padding_row(padding_idx, num_embeddings)
        self.weight = embedding_table(self, num_embeddings, embedding_dim, _weight, weight_attr)
        if _freeze:
            self.weight.stop_gradient = True
        if device is not None:
            self.to(device)
        if padding >= 0:
            with modes.starting_up(), no_grad():
                self.weight[padding] = 0

    @property
    def _size(self) -> list[int]:
        return [*self.weight.shape]

    @property
    def _num_embeddings(self) -> int:
        return self._size[0]

    @property
    def _embedding_dim(self) -> int:
        return self._size[1]

    @property
    def padding_idx(self) -> int | None:
        """The row that reads as zeros and gets no gradient."""
        return self._padding_idx

    @padding_idx.setter
    def padding_idx(self, value: int | None) -> None:
        self._padding_idx = value

    def forward(self, x: Tensor) -> Tensor:
        return functional.embedding(
            x,
            self.weight,
            self._padding_idx,
            self._max_norm,
            self._norm_type,
            self._sparse,
            self._scale_grad_by_freq,
        )

    def extra_repr(self) -> str:
        padding = "" if self._padding_idx is None else f", padding_idx={self._padding_idx}"
        return (
            f"{self._num_embeddings}, {self._embedding_dim}{padding}, sparse={self._sparse}, "
            f"scale_grad_by_freq={self._scale_grad_by_freq}"
        )
