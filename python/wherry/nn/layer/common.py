"""Linear maps, reshapes, dropout and embeddings."""

from __future__ import annotations

from ..._core import modes
from ..._core.arguments import int_list, wrap_axis
from ..._core.dtypes import DTypeLike
from ..._core.parameter import AttrLike, Parameter
from ..._core.tensor import Tensor
from ..._core.types import Ints
from ...autograd import no_grad
from .. import functional
from ..functional.common import _padding_row
from .base import Layer


class Identity(Layer):
    """Returns its input. It takes any arguments, so that it can stand in for another layer."""

    def __init__(self, *args: object, **kwargs: object) -> None:
        super().__init__()

    def forward(self, input: Tensor) -> Tensor:
        return input


class Flatten(Layer):
    """Merges the axes from `start_axis` to `stop_axis`, both included."""

    def __init__(self, start_axis: int = 1, stop_axis: int = -1) -> None:
        super().__init__()
        self.start_axis, self.stop_axis = start_axis, stop_axis

    def forward(self, input: Tensor) -> Tensor:
        return input.flatten(self.start_axis, self.stop_axis)


class Unflatten(Layer):
    """Splits `axis` into axes of the sizes `shape`, one of which may be -1."""

    def __init__(self, axis: int, shape: Ints, name: str | None = None) -> None:
        super().__init__()
        self.axis, self.shape = axis, shape

    def forward(self, input: Tensor) -> Tensor:
        sizes, axis = [*input.shape], wrap_axis("Unflatten", self.axis, input.ndim)
        return input.reshape([*sizes[:axis], *int_list(self.shape), *sizes[axis + 1 :]])

    def extra_repr(self) -> str:
        return f"axis={self.axis}, shape={self.shape}"


class Linear(Layer):
    """`x @ weight + bias`, with `weight` of shape [in_features, out_features]."""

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
        return functional.linear(input, self.weight, self.bias)

    def extra_repr(self) -> str:
        rows, columns = self.weight.shape
        dtype = str(self.weight.dtype).rpartition(".")[2]
        return f"in_features={rows}, out_features={columns}, dtype={dtype}"


class Dropout(Layer):
    """`functional.dropout`, while the layer is training."""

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
    """`functional.dropout2d`, while the layer is training."""

    def __init__(self, p: float = 0.5, data_format: str = "NCHW", name: str | None = None) -> None:
        super().__init__()
        self.p, self.data_format = p, data_format

    def forward(self, input: Tensor) -> Tensor:
        return functional.dropout2d(input, self.p, self.training, self.data_format)

    def extra_repr(self) -> str:
        return f"p={self.p}, data_format={self.data_format}"


class Dropout3D(Layer):
    """`functional.dropout3d`, while the layer is training."""

    def __init__(self, p: float = 0.5, data_format: str = "NCDHW", name: str | None = None) -> None:
        super().__init__()
        self.p, self.data_format = p, data_format

    def forward(self, input: Tensor) -> Tensor:
        return functional.dropout3d(input, self.p, self.training, self.data_format)

    def extra_repr(self) -> str:
        return f"p={self.p}, data_format={self.data_format}"


class AlphaDropout(Layer):
    """`functional.alpha_dropout`, while the layer is training."""

    def __init__(self, p: float = 0.5, name: str | None = None) -> None:
        super().__init__()
        self.p = p

    def forward(self, input: Tensor) -> Tensor:
        return functional.alpha_dropout(input, self.p, self.training)

    def extra_repr(self) -> str:
        return f"p={self.p}"


class FeatureAlphaDropout(Layer):
    """`functional.feature_alpha_dropout`, while the layer is training."""

    def __init__(self, p: float = 0.5, name: str | None = None) -> None:
        super().__init__()
        self.p = p

    def forward(self, input: Tensor) -> Tensor:
        return functional.feature_alpha_dropout(input, self.p, self.training)

    def extra_repr(self) -> str:
        return f"p={self.p}"


class Embedding(Layer):
    """A table of vectors. With `sparse`, its gradient holds only the rows that were read."""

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
        if num_embeddings < 1 or embedding_dim < 1:
            raise ValueError(
                f"Embedding: num_embeddings ({num_embeddings}) and embedding_dim "
                f"({embedding_dim}) must be positive"
            )
        self._padding_idx, self._max_norm, self._norm_type = padding_idx, max_norm, norm_type
        self._sparse, self._scale_grad_by_freq = sparse, scale_grad_by_freq
        padding = _padding_row(padding_idx, num_embeddings)
        shape = [num_embeddings, embedding_dim]
        if _weight is None:
            self.weight = self.create_parameter(shape, weight_attr)
        elif _weight.shape == shape:
            self.weight = _weight if isinstance(_weight, Parameter) else Parameter(_weight)
        else:
            raise ValueError(f"Embedding: _weight must have shape {shape}, not {_weight.shape}")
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
