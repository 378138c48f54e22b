"""Searching, sorting and counting."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from .. import _C
from .._core.dtypes import DataType, DTypeLike
from .._core.errors import WrongType
from .._core.types import Operand
from .._paddle.aliases import aliased
from ._in_place import apply_in_place

if TYPE_CHECKING:
    from .._core.tensor import Tensor

NOT_EXPORTED = ("TopK",)


def _arg_extreme(
    find: Callable[[Tensor, int, bool], Tensor],
    x: Tensor,
    axis: int | None,
    keepdim: bool,
    dtype: DTypeLike,
) -> Tensor:
    if axis is not None:
        found = find(x, axis, keepdim).astype(dtype)
    else:
        found = find(_C.flatten(x, 0, -1), 0, False).reshape([1] * (x.ndim * keepdim)).astype(dtype)
    if found.dtype not in (DataType.INT32, DataType.INT64):
        raise WrongType(f"{find.__name__}: dtype must be int32 or int64, not {dtype!r}")
    return found


@aliased
def argmax(
    x: Tensor,
    axis: int | None = None,
    keepdim: bool = False,
    dtype: DTypeLike = "int64",
    name: str | None = None,
) -> Tensor:
    """Return the position of the first largest element, as a dense tensor."""
    return _arg_extreme(_C.argmax, x, axis, keepdim, dtype)


@aliased
def argmin(
    x: Tensor,
    axis: int | None = None,
    keepdim: bool = False,
    dtype: DTypeLike = "int64",
    name: str | None = None,
) -> Tensor:
    """Return the position of the first smallest element, as a dense tensor."""
    return _arg_extreme(_C.argmin, x, axis, keepdim, dtype)


@aliased
def nonzero(x: Tensor, as_tuple: bool = False) -> Tensor | tuple[Tensor, ...]:
    """Return the positions of the nonzero elements: [count, rank], or a vector for each axis."""
    points = _C.nonzero(x)
    return tuple(points[:, axis] for axis in range(x.ndim)) if as_tuple else points


@aliased
def where(
    condition: Tensor, x: Operand | None = None, y: Operand | None = None, name: str | None = None
) -> Any:
    """Return `x` where `condition` holds and `y` elsewhere; without them, `nonzero` as a tuple."""
    if x is None and y is None:
        return nonzero(condition, as_tuple=True)
    if x is None or y is None:
        raise ValueError("where: give both x and y, or neither")
    return _C.where(condition, x, y)


def where_(
    condition: Tensor, x: Tensor | None = None, y: Operand | None = None, name: str | None = None
) -> Tensor:
    """`where`, written into `x`."""
    if not isinstance(x, _C.Handle) or y is None:
        raise WrongType("where_: give both x, a Tensor, and y")
    return apply_in_place(x, lambda old: _C.where(condition, old, y))


class TopK(NamedTuple):
    values: Tensor
    indices: Tensor


def _take(x: Tensor, indices: Tensor, axis: int) -> Tensor:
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
    return _take(x, _C.argsort(x, axis, descending), axis)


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
    return TopK(_take(x, indices, axis), indices)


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
