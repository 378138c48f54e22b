"""What a layer holds besides plain attributes: views of its members, and its hooks."""

from __future__ import annotations

from collections.abc import Callable, Iterator, MutableMapping
from typing import Any


class Members(MutableMapping[str, Any]):
    """A layer's attributes of one kind, as the dict that Paddle keeps of them."""

    def __init__(
        self, layer: object, belongs: Callable[[Any], bool], add: Callable[[str, Any], object]
    ) -> None:
        self._layer, self._belongs, self._add = layer, belongs, add

    def items(self) -> list[tuple[str, Any]]:  # type: ignore[override]
        return [pair for pair in vars(self._layer).items() if self._belongs(pair[1])]

    def __getitem__(self, name: str) -> Any:
        if not self._belongs(item := vars(self._layer).get(name)):
            raise KeyError(name)
        return item

    def __setitem__(self, name: str, item: Any) -> None:
        self._add(name, item)

    def __delitem__(self, name: str) -> None:
        if name not in self:
            raise KeyError(name)
        delattr(self._layer, name)

    def clear(self) -> None:
        for name, _ in self.items():
            delattr(self._layer, name)

    def __iter__(self) -> Iterator[str]:
        return (name for name, _ in self.items())

    def __len__(self) -> int:
        return len(self.items())


class ForwardHooks:
    """The functions around a layer's `forward`, each with whether it takes the keywords too."""

    def __init__(self) -> None:
        self.before: dict[Any, tuple[Callable[..., Any], bool]] = {}
        self.after: dict[Any, tuple[Callable[..., Any], bool]] = {}

    def call(self, layer: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        for hook, with_kwargs in list(self.before.values()):
            new = hook(layer, args, kwargs) if with_kwargs else hook(layer, args)
            if new is not None and with_kwargs:
                args, kwargs = new
            elif new is not None:
                args = new if isinstance(new, tuple) else (new,)
        output = layer.forward(*args, **kwargs)
        for hook, with_kwargs in list(self.after.values()):
            new = hook(layer, args, kwargs, output) if with_kwargs else hook(layer, args, output)
            output = output if new is None else new
        return output
