"""Norms."""

from __future__ import annotations

from typing import TYPE_CHECKING

from . import _C
from ._shape import int_list
from ._spellings import aliased

if TYPE_CHECKING:
    from ._dtype import DTypeLike
    from ._tensor import Tensor
    from ._types import Ints

__all__ = ["norm"]


@aliased
def norm(
    x: Tensor,
    p: float | str | None = None,
    axis: Ints | None = None,
    keepdim: bool = False,
    *,
    dtype: DTypeLike | None = None,
    name: str | None = None,
) -> Tensor:
    """Return the vector p-norm along one axis or over all, or a matrix norm over two axes.

    The default is the 2-norm of the elements, also called "fro". A matrix norm's `p` is "fro", ±1
    or ±inf.
    """
    x = x if dtype is None else x.astype(dtype)
    axes = [] if axis is None else int_list(axis)
    if p is None or p == "fro":
        return _C.norm(x, 2, axes, keepdim)
    if isinstance(p, str) or (len(axes) > 1 and (len(axes) > 2 or abs(p) not in (1, float("inf")))):
        raise ValueError(f"norm: p cannot be {p!r} with axis {axis}")
    if len(axes) < 2:
        return _C.norm(x, p, axes, keepdim)
    summed, compared = axes if abs(p) == 1 else axes[::-1]
    return (_C.max if p > 0 else _C.min)(_C.norm(x, 1, summed, True), [summed, compared], keepdim)
