"""Layers that hold other layers."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from .base import Layer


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
