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
        """Add an item at the end, and return the container."""
        return self.extend([sublayer])

    def extend(self, sublayers: Iterable[Any]) -> Self:
        """Add several items at the end, and return the container."""
        position = len(self)
        for item in list(sublayers):
            while str(position) in vars(self):
                position += 1
            self._items[str(position)] = item
        return self

    def insert(self, index: int, sublayer: Any) -> None:
        """Add an item before position `index`. All the items are then named by their positions."""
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
    """A list of layers, whose parameters belong to the layer that holds it.

    Layers in a plain Python list would be neither trained nor saved. This one is indexed, sliced
    and iterated in the same way, and cannot be called.

    Args:
        sublayers: The first layers.

    Examples:
        >>> layers = wherry.nn.LayerList([wherry.nn.Linear(2, 2)])
        >>> list(layers.append(wherry.nn.Linear(2, 1)).state_dict())
        ['0.weight', '0.bias', '1.weight', '1.bias']
        >>> layers[-1].weight.shape
        [2, 1]
    """

    def __init__(self, sublayers: Iterable[Layer] | None = None) -> None:
        super().__init__()
        self.extend(sublayers or ())


class ParameterList(_List):
    """A list of parameters, which belong to the layer that holds it.

    Args:
        parameters: The first parameters. Each must be a `Parameter`.

    Examples:
        >>> scales = wherry.nn.ParameterList(wherry.nn.Parameter([x]) for x in (1.0, 2.0))
        >>> scales[1].tolist(), list(scales.state_dict())
        ([2.0], ['0', '1'])
    """

    _items = Layer._parameters

    def __init__(self, parameters: Iterable[Any] | None = None) -> None:
        super().__init__()
        self.extend(parameters or ())


class Sequential(LayerList):
    """Layers applied in turn, each to the result of the one before.

    It is also a `LayerList`, and a layer that has a name can be found by it.

    Args:
        *layers: Layers, or pairs of a name and a layer; or one dict of layers by name.

    Examples:
        >>> model = wherry.nn.Sequential(("flat", wherry.nn.Flatten()), ("relu", wherry.nn.ReLU()))
        >>> model(wherry.to_tensor([[[1.0], [-2.0]]])).tolist()
        [[1.0, 0.0]]
        >>> model["relu"] is model[1]
        True
    """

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
        """Return the names, in the order in which they were added."""
        return list(self._items)

    def values(self) -> list[Any]:
        """Return the items, in that order."""
        return list(self._items.values())

    def items(self) -> list[tuple[str, Any]]:
        """Return each name with its item."""
        return self._items.items()

    def pop(self, key: str) -> Any:
        """Remove the item named `key`, and return it."""
        return self._items.pop(key)

    def clear(self) -> None:
        """Remove all the items."""
        self._items.clear()

    def update(self, sublayers: Any) -> None:
        """Add or replace items, from a dict or from pairs of a name and an item."""
        for key, item in dict(sublayers).items():
            self[key] = item


class LayerDict(_Dict):
    """A dict of layers, whose parameters belong to the layer that holds it.

    It keeps the order in which they were added, and cannot be called.

    Args:
        sublayers: A dict of layers, or pairs of a name and a layer.

    Examples:
        >>> heads = wherry.nn.LayerDict({"click": wherry.nn.Linear(4, 1)})
        >>> heads["buy"] = wherry.nn.Linear(4, 1)
        >>> list(heads.state_dict())
        ['click.weight', 'click.bias', 'buy.weight', 'buy.bias']
    """

    def __init__(self, sublayers: Any = None) -> None:
        super().__init__()
        self.update(sublayers or ())


class ParameterDict(_Dict):
    """A dict of parameters, which belong to the layer that holds it.

    It keeps the order in which they were added.

    Args:
        parameters: A dict of parameters, or pairs of a name and a `Parameter`.

    Examples:
        >>> scales = wherry.nn.ParameterDict({"user": wherry.nn.Parameter([2.0])})
        >>> scales["user"].tolist(), list(scales.state_dict())
        ([2.0], ['user'])
    """

    _items = Layer._parameters

    def __init__(self, parameters: Any = None) -> None:
        super().__init__()
        self.update(parameters or ())
