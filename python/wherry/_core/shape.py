"""The type of a tensor's shape."""

from __future__ import annotations

import math
from typing import Any


class Shape(list[Any]):
    """A tensor's `shape`: a list of sizes, which `==` and `+` also accept beside a tuple."""

    __slots__ = ()

    def __eq__(self, other: object) -> bool:
        return list.__eq__(self, list(other) if isinstance(other, tuple) else other)

    def __ne__(self, other: object) -> bool:
        return list.__ne__(self, list(other) if isinstance(other, tuple) else other)

    def __getitem__(self, key: Any) -> Any:
        item = list.__getitem__(self, key)
        return Shape(item) if type(item) is list else item

    def __add__(self, other: Any) -> Shape:
        return Shape((*self, *other)) if isinstance(other, list | tuple) else NotImplemented

    def __radd__(self, other: Any) -> Shape:
        return Shape((*other, *self)) if isinstance(other, tuple) else NotImplemented

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)

    def numel(self) -> int:
        """Return the product of the sizes."""
        return int(math.prod(self))
