"""Restoring layers after a function has been traced."""

import contextlib
from typing import Any

from .._core.parameter import Parameter
from .._core.sizes import is_unknown
from ..nn import Layer
from . import _trees


def _holds_variable(item: object) -> bool:
    leaves: list[Any] = []
    with contextlib.suppress(ValueError):  # it holds itself
        _trees.flatten(item, leaves, is_unknown)
    return bool(leaves)


class LayerSnapshot:
    """Records the attributes of each layer that is added, and puts it in eval mode."""

    def __init__(self) -> None:
        # By the layer's id: the layer, each attribute, and the content of each list and dict.
        self._before: dict[int, tuple[Layer, dict[str, Any], dict[str, Any]]] = {}
        self._new: dict[int, Layer] = {}

    def add(self, root: Layer) -> None:
        if not vars(root):  # it is being constructed
            self._new[id(root)] = root
        if id(root) in self._before or id(root) in self._new:
            return
        for layer in root.sublayers(True):
            attributes = dict(vars(layer))
            contents = {
                name: item.copy()
                for name, item in attributes.items()
                if isinstance(item, list | dict)
            }
            self._before.setdefault(id(layer), (layer, attributes, contents))
        root.eval()

    def refuse_replaced_buffers(self) -> None:
        for layer, attributes, _ in self._before.values():
            for name in layer._persistent:
                if attributes.get(name) is not None and is_unknown(vars(layer).get(name)):
                    raise ValueError(
                        f"save: the layer replaces its buffer {name!r}, and a saved program keeps "
                        "no state; take the state as an input and return its new value"
                    )

    def restore(self) -> None:
        """Undo each change. A layer that built parts lazily keeps those that hold no variable."""
        for layer, attributes, contents in self._before.values():
            now = vars(layer)
            changed = [name for name in now if now[name] is not attributes.get(name, self)]
            built = any(isinstance(now[name], Layer | Parameter) for name in changed)
            for name in {*changed, *contents.keys() & now.keys()}:
                if built and name != "training" and not _holds_variable(now[name]):
                    continue
                if name not in attributes:
                    del now[name]
                    continue
                old = now[name] = attributes[name]
                if name in contents:
                    old.clear()
                    (old.extend if isinstance(old, list) else old.update)(contents[name])
