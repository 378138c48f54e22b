"""Eager mode for a block."""

from contextlib import AbstractContextManager

from .. import _mode
from .._place import PlaceLike, as_place

__all__ = ["guard"]


def guard(place: PlaceLike | None = None) -> AbstractContextManager[None]:
    """Run a `with` block eagerly, and then restore the mode."""
    as_place(place, "guard")
    return _mode.eager()
