"""The common layers."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from . import functional
from ._layer import Layer

if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

    from .._parameter import AttrLike
    from .._tensor import Tensor
    from .._types import Ints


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
        self.weight = self.create_parameter([in_features, out_features], weight_attr)
        self.bias = (
            None
            if bias_attr is False
            else self.create_parameter([out_features], bias_attr, is_bias=True)
        )

    def forward(self, input: Tensor) -> Tensor:
        return functional.linear(input, self.weight, self.bias)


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

    def forward(self, input: Tensor) -> Tensor:
        return functional.dropout(input, self.p, self.axis, self.training, self.inplace, self.mode)


class ReLU(Layer):
    """`functional.relu`."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__()

    def forward(self, x: Tensor) -> Tensor:
        return functional.relu(x)


class ReLU6(Layer):
    """`functional.relu6`."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__()

    def forward(self, x: Tensor) -> Tensor:
        return functional.relu6(x)


class LeakyReLU(Layer):
    """`functional.leaky_relu`."""

    def __init__(self, negative_slope: float = 0.01, name: str | None = None) -> None:
        super().__init__()
        self._negative_slope = negative_slope

    def forward(self, x: Tensor) -> Tensor:
        return functional.leaky_relu(x, self._negative_slope)


class Softmax(Layer):
    """`functional.softmax`."""

    def __init__(self, axis: int = -1, name: str | None = None) -> None:
        super().__init__()
        self._axis = axis

    def forward(self, x: Tensor) -> Tensor:
        return functional.softmax(x, self._axis)


class CrossEntropyLoss(Layer):
    """`functional.cross_entropy`."""

    _PICKLED_OPTIONS = (
        "ignore_index",
        "reduction",
        "soft_label",
        "axis",
        "use_softmax",
        "label_smoothing",
    )

    def __init__(
        self,
        weight: Tensor | None = None,
        ignore_index: int = -100,
        reduction: str = "mean",
        soft_label: bool = False,
        axis: int = -1,
        use_softmax: bool = True,
        label_smoothing: float = 0.0,
        name: str | None = None,
    ) -> None:
        super().__init__()
        self.weight = weight
        self.ignore_index, self.reduction, self.soft_label = ignore_index, reduction, soft_label
        self.axis, self.use_softmax, self.label_smoothing = axis, use_softmax, label_smoothing

    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        return functional.cross_entropy(
            input,
            label,
            self.weight,
            self.ignore_index,
            self.reduction,
            self.soft_label,
            self.axis,
            self.use_softmax,
            self.label_smoothing,
        )


class LayerList(Layer):
    """Layers by position."""

    def __init__(self, sublayers: Iterable[Layer] | None = None) -> None:
        super().__init__()
        self.extend(sublayers or ())

    def append(self, sublayer: Layer) -> LayerList:
        self.add_sublayer(str(len(self)), sublayer)
        return self

    def extend(self, sublayers: Iterable[Layer]) -> LayerList:
        for position, sublayer in enumerate(list(sublayers), len(self)):
            self.add_sublayer(str(position), sublayer)
        return self

    def __iter__(self) -> Iterator[Layer]:
        return self.children()

    def __len__(self) -> int:
        return len(list(self.children()))

    def __getitem__(self, key: int | slice | str) -> Any:
        if isinstance(key, str):
            return dict(self.named_children())[key]
        layers = list(self.children())
        if not isinstance(key, slice):
            return layers[key]
        part = type(self)()
        return part.extend(layers[key])

    def __setitem__(self, key: int | str, sublayer: Layer) -> None:
        name = key if isinstance(key, str) else [name for name, _ in self.named_children()][key]
        self.add_sublayer(name, sublayer)


class Sequential(LayerList):
    """Layers applied in turn. Each argument is a layer, or a name and a layer."""

    def __init__(self, *layers: Layer | tuple[str, Layer]) -> None:
        super().__init__()
        for position, layer in enumerate(layers):
            if isinstance(layer, Layer):
                self.add_sublayer(str(position), layer)
            else:
                self.add_sublayer(*layer)

    def forward(self, input: Any) -> Any:
        for layer in self:
            input = layer(input)
        return input
