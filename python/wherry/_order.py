"""Sorting, counting and running sums."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

from . import _C
from ._spellings import aliased

if TYPE_CHECKING:
    from ._dtype import DTypeLike
    from ._tensor import Tensor


class TopK(NamedTuple):
    values: Tensor
    indices: Tensor


def _picked(x: Tensor, indices: Tensor, axis: int) -> Tensor:
    return _C.take_along_axis(x, indices, axis, False) if x.ndim else _C.clone(x)


@aliased
def argsort(
    x: Tensor,
    axis: int = -1,
    descending: bool = False,
    stable: bool = False,
    name: str | None = None,
) -> Tensor:
    """Return the order along `axis`. It is always stable, and NaN is the largest."""
    return _C.argsort(x, axis, descending)


def sort(
    x: Tensor,
    axis: int = -1,
    descending: bool = False,
    stable: bool = False,
    name: str | None = None,
) -> Tensor:
    """Return the elements in order along `axis`."""
    return _picked(x, _C.argsort(x, axis, descending), axis)


@aliased
def topk(
    x: Tensor,
    k: int | Tensor,
    axis: int | None = None,
    largest: bool = True,
    sorted: bool = True,
    name: str | None = None,
) -> TopK:
    """Return the `k` largest or smallest elements along `axis`, in order, and their positions."""
    axis = -1 if axis is None else axis
    indices = _C.argtopk(x, k, axis, largest)
    return TopK(_picked(x, indices, axis), indices)


@aliased
def cumsum(
    x: Tensor, axis: int | None = None, dtype: DTypeLike | None = None, name: str | None = None
) -> Tensor:
    """Return the running sums along `axis`, or of all the elements in turn."""
    x = x if dtype is None else x.astype(dtype)
    sums = _C.cumsum(_C.flatten(x, 0, -1), 0) if axis is None else _C.cumsum(x, axis)
    return sums if dtype is None else sums.astype(dtype)


def unique(
    x: Tensor,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    dtype: DTypeLike = "int64",
    sorted: bool = True,
    name: str | None = None,
) -> Any:
    """Return the distinct elements, or slices along `axis`, sorted; and the maps asked for."""
    distinct, *maps = _C.unique(_C.flatten(x, 0, -1), 0) if axis is None else _C.unique(x, axis)
    asked = [
        m.astype(dtype)
        for m, wanted in zip(maps, (return_index, return_inverse, return_counts), strict=True)
        if wanted
    ]
    return (distinct, *asked) if asked else distinct


def bincount(
    x: Tensor, weights: Tensor | None = None, minlength: int = 0, name: str | None = None
) -> Tensor:
    """Return how often each number from 0 occurs, or the sums of its weights."""
    return _C.bincount(x, weights, minlength)
