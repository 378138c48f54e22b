"""Layers that hold other layers, or parameters."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any, Self

from ._members import Members
from .base import Layer


class _Container(Layer):
    @property
    def _items(self) -> Members:
        return self._sub_layers

    def __len__(self) -> int:
        return len(self._items)


class _List(_Container):
    @cached_property
    def _item_names(self) -> list[str]:
        """Those of the items, in order. It is kept, so that appending and indexing are quick."""
        return list(self._items)

    def __setattr__(self, name: str, value: Any) -> None:
        is_new, was_item = name not in vars(self), name in self._items
        super().__setattr__(name, value)
        if was_item != (name in self._items) and "_item_names" in vars(self):
            if is_new:
                self._item_names.append(name)
            else:
                del vars(self)["_item_names"]

    def __delattr__(self, name: str) -> None:
        super().__delattr__(name)
        vars(self).pop("_item_names", None)

    def __getstate__(self) -> dict[str, Any]:
        return {
            name: item for name, item in super().__getstate__().items() if name != "_item_names"
        }

    def __len__(self) -> int:
        return len(self._item_names)

    def _all(self) -> list[Any]:
        return [item for _, item in self._items.items()]

    def _renumber(self, items: list[Any]) -> None:
        self._items.clear()
        self.extend(items)

    def _name(self, key: Any) -> str:
        if isinstance(key, str):
            return key
        names, position = self._item_names, operator.index(key)
        if not -len(names) <= position < len(names):
            raise IndexError(f"{type(self).__name__}: index {position} is not one of {len(names)}")
        return names[position]

    def append(self, sublayer: Any) -> Self:
        return self.extend([sublayer])

    def extend(self, sublayers: Iterable[Any]) -> Self:
        position = len(self)
        for item in list(sublayers):
            while str(position) in vars(self):
                position += 1
            self._items[str(position)] = item
        return self

    def insert(self, index: int, sublayer: Any) -> None:
        items = self._all()
        items.insert(index, sublayer)
        self._renumber(items)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._all())

    def __getitem__(self, key: int | slice | str) -> Any:
        if not isinstance(key, slice):
            return self._items[self._name(key)]
        return type(self)().extend(self._all()[key])

    def __setitem__(self, key: int | str, sublayer: Any) -> None:
        self._items[self._name(key)] = sublayer

    def __delitem__(self, key: int | slice | str) -> None:
        if isinstance(key, str):
            del self._items[key]
        else:
            items = self._all()
            del items[key]
            self._renumber(items)


class LayerList(_List):
    """Layers by position."""

    def __init__(self, sublayers: Iterable[Layer] | None = None) -> None:
        super().__init__()
        self.extend(sublayers or ())


class ParameterList(_List):
    """Parameters by position."""

    _items = Layer._parameters

    def __init__(self, parameters: Iterable[Any] | None = None) -> None:
        super().__init__()
        self.extend(parameters or ())


class Sequential(LayerList):
    """Layers applied in turn. Each argument is a layer, or a name and a layer; or one is a dict."""

    def __init__(self, *layers: Any) -> None:
        super().__init__()
        if len(layers) == 1 and isinstance(layers[0], Mapping):
            layers = tuple(layers[0].items())
        for position, layer in enumerate(layers):
            self.add_sublayer(
                *(layer if isinstance(layer, tuple | list) else (str(position), layer))
            )

    def forward(self, input: Any) -> Any:
        for layer in self:
            input = layer(input)
        return input


class _Dict(_Container):
    def __getattribute__(self, name: str) -> Any:
        """An item named like a method, such as "items" or "train", must not hide it."""
        method = getattr(type(self), name, None)
        return (
            method.__get__(self)
            if callable(method) and name[0] != "_"
            else super().__getattribute__(name)
        )

    def __getitem__(self, key: str) -> Any:
        return self._items[key]

    def __setitem__(self, key: str, item: Any) -> None:
        if not callable(getattr(Layer, key, len)):
            raise KeyError(f"{type(self).__name__}: the key {key!r} is an attribute of every layer")
        self._items[key] = item

    def __delitem__(self, key: str) -> None:
        del self._items[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._items)

    def __contains__(self, key: object) -> bool:
        return key in self._items

    def keys(self) -> list[str]:
        return list(self._items)

    def values(self) -> list[Any]:
        return list(self._items.values())

    def items(self) -> list[tuple[str, Any]]:
        return self._items.items()

    def pop(self, key: str) -> Any:
        return self._items.pop(key)

    def clear(self) -> None:
        self._items.clear()

    def update(self, sublayers: Any) -> None:
        for key, item in dict(sublayers).items():
            self[key] = item


class LayerDict(_Dict):
    """Layers by name, in the order of their adding."""

    def __init__(self, sublayers: Any = None) -> None:
        super().__init__()
        self.update(sublayers or ())


class ParameterDict(_Dict):
    """Parameters by name, in the order of their adding."""

    _items = Layer._parameters

    def __init__(self, parameters: Any = None) -> None:
        super().__init__()
        self.update(parameters or ())
