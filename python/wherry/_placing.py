"""Making tensors on a chosen place, and bringing them there."""

from __future__ import annotations

import weakref
from collections.abc import Iterable
from typing import TYPE_CHECKING

from . import _C
from ._place import HOST, Site

if TYPE_CHECKING:
    from ._dtype import DTypeLike
    from ._tensor import Tensor

_kept_on_host: weakref.WeakValueDictionary[int, Tensor] = weakref.WeakValueDictionary()


class Placed(_C.Switch):
    """Inside a `with` block, this thread makes tensors and runs programs on `site`."""

    __slots__ = ()

    def __init__(self, site: Site) -> None:
        _C.Switch.__init__(self, _C.use_place, *site)


def keep_on_host(x: Tensor) -> Tensor:
    """Have executors leave this 0-D tensor on the CPU, where any device can read it."""
    _kept_on_host[_C.address(x)] = x
    return x


def may_move(x: Tensor) -> bool:
    return _C.address(x) not in _kept_on_host


# Where a tensor is. A variable is nowhere yet, and counts as being on the current place.
home = _C.place_of


def beside(x: Tensor) -> Placed:
    """Make a `with` block's tensors where `x` is."""
    return Placed(home(x))


def home_among(items: Iterable[object]) -> Site | None:
    """Return where the tensors among `items` are; a 0-D one on the CPU goes with any other."""
    found = None
    for item in items:
        if isinstance(item, _C.Handle):
            x: Tensor = item  # type: ignore[assignment]
            found = home(x)
            if found != HOST or _C.rank(x):
                break
    return found


def brought(x: Tensor, site: Site, dtype: DTypeLike | None = None) -> Tensor:
    """Return `x`, or a differentiable copy, on `site` and in `dtype`.

    The CPU does the cast if it is at either end, since a device may lack the other dtype.
    """
    if dtype is not None and (site != HOST or _C.is_symbolic(x)) and _C.place_of(x) == HOST:
        x = x.astype(dtype)
    if not _C.is_symbolic(x) and _C.place_of(x) != site:
        x = _C.to_place(x, *site)
    return x if dtype is None else x.astype(dtype)
