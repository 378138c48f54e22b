"""Eager mode for a block."""

from collections.abc import Iterator
from contextlib import contextmanager

from .. import _C
from .._core import modes
from .._core.places import PlaceLike, resolve_device

__all__ = ["guard"]


@contextmanager
def guard(place: PlaceLike | None = None) -> Iterator[None]:
    """Run a `with` block eagerly, with new tensors on `place`, and then restore both."""
    outer = _C.get_place()
    if place is not None:
        _C.set_place(*resolve_device(place, "guard"))
    try:
        with modes.eager():
            yield
    finally:
        if place is not None:
            _C.set_place(*outer)
