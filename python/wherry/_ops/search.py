"""Searching, sorting and counting."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from .. import _C
from .._core.arguments import option_code, wrap_axis
from .._core.dtypes import DataType, DTypeLike
from .._core.errors import WrongType, composite
from .._core.types import Operand
from .._paddle.aliases import aliased
from ._in_place import apply_in_place

if TYPE_CHECKING:
    from .._core.tensor import Tensor

NOT_EXPORTED = ("TopK",)
NOT_METHODS = ("searchsorted",)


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


def argwhere(input: Tensor) -> Tensor:
    """Return the positions of the nonzero elements, [count, rank]."""
    return _C.nonzero(input)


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


@composite
@aliased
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
def msort(input: Tensor) -> Tensor:
    """`sort` along axis 0."""
    return sort(input, 0)


@aliased
def topk(
    x: Tensor,
    k: int | Tensor,
    axis: int | None = None,
    largest: bool = True,
    sorted: bool = True,
    name: str | None = None,
) -> TopK:
    """Return the `k` largest or smallest elements along `axis`, in order, and their positions.

    Of equal elements the first comes first, and NaN counts as the largest.

    Args:
        x: A dense tensor.
        k: How many to take, from 0 to the size of `axis`.
        axis: By default the last.
        largest: False takes the smallest, in rising order.
        sorted: Has no effect, since the result is always sorted.

    Returns:
        The named pair `(values, indices)`, each like `x` with size `k` on `axis`. The indices are
        int64, and the values have a gradient.

    Examples:
        >>> values, indices = wherry.topk(wherry.to_tensor([3, 9, 1, 7]), 2)
        >>> values.tolist(), indices.tolist()
        ([9, 7], [1, 3])
    """
    axis = -1 if axis is None else axis
    indices = _C.argtopk(x, k, axis, largest)
    return TopK(_take(x, indices, axis), indices)


def _picked(x: Tensor, indices: Tensor, axis: int, keepdim: bool) -> tuple[Tensor, Tensor]:
    values = _take(x, indices, axis)
    return (values, indices) if keepdim else (values.squeeze(axis), indices.squeeze(axis))


@aliased
def kthvalue(
    x: Tensor, k: int, axis: int | None = None, keepdim: bool = False, name: str | None = None
) -> tuple[Tensor, Tensor]:
    """Return the `k`-th smallest element along `axis`, counted from 1, and its position."""
    axis = wrap_axis("kthvalue", -1 if axis is None else axis, x.ndim or 1)
    if k < 1 or 0 <= (_C.shape(x) or [1])[axis] < k:
        raise ValueError(
            f"kthvalue: k must be from 1 to the size of axis {axis} of {x.shape}, not {k}"
        )
    order = _C.argtopk(x, k, axis, False)
    return (
        _picked(x, order.narrow(axis, k - 1, 1).clone(), axis, keepdim)
        if x.ndim
        else (x.clone(), order)
    )


@aliased
def mode(
    x: Tensor, axis: int = -1, keepdim: bool = False, name: str | None = None
) -> tuple[Tensor, Tensor]:
    """Return the smallest of the commonest elements along `axis`, and its last position."""
    return _picked(x, _C.argmode(x, axis), axis, keepdim) if x.ndim else kthvalue(x, 1, axis)


@aliased
def searchsorted(
    sorted_sequence: Tensor,
    values: Tensor,
    out_int32: bool = False,
    right: bool = False,
    name: str | None = None,
    *,
    side: str | None = None,
    sorter: Tensor | None = None,
) -> Tensor:
    """Return where each value goes in the last axis: before its equals, or with `right` after.

    `sorted_sequence` is a vector, or has the other axes of `values`. `sorter` puts it in order.
    """
    if side is not None:
        sides = {"right": True} if right else {"left": False, "right": True}
        right = bool(option_code("searchsorted", "side", side, sides))
    ordered = sorted_sequence if sorter is None else _take(sorted_sequence, sorter, -1)
    return _C.searchsorted(ordered, values, right).astype("int32" if out_int32 else "int64")


@aliased
def bucketize(
    x: Tensor,
    sorted_sequence: Tensor,
    out_int32: bool = False,
    right: bool = False,
    name: str | None = None,
) -> Tensor:
    """`searchsorted` for each element of `x`, in a vector."""
    if _C.rank(sorted_sequence) != 1:
        raise ValueError(
            f"bucketize: sorted_sequence must be a vector, but has shape {sorted_sequence.shape}"
        )
    return searchsorted(sorted_sequence, x, out_int32, right)


def isin(
    x: Tensor,
    test_x: Tensor,
    assume_unique: bool = False,
    invert: bool = False,
    name: str | None = None,
) -> Tensor:
    """Return whether each element equals one of `test_x`, or with `invert` none."""
    found = _C.isin(x, test_x)
    return ~found if invert else found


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


@aliased
def unique_consecutive(
    x: Tensor,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    dtype: DTypeLike = "int64",
    name: str | None = None,
) -> Any:
    """Return one of each run of equal elements, or slices along `axis`; and the maps asked for."""
    firsts, _, inverse, counts = _C.unique_consecutive(
        x.flatten() if axis is None else x, axis or 0
    )
    asked = [m.astype(dtype) for m in [inverse] * return_inverse + [counts] * return_counts]
    return (firsts, *asked) if asked else firsts


def histogram(
    input: Tensor,
    bins: int = 100,
    min: float = 0.0,
    max: float = 0.0,
    weight: Tensor | None = None,
    density: bool = False,
    name: str | None = None,
) -> Tensor:
    """Return the counts in equal bins over [min, max] or, if both are 0, over the elements' range.

    With `weight` they are sums of weights, and with `density` they integrate to 1; both in float32.
    """
    return _C.histogram(input, weight, bins, min, max, density)


def shard_index(
    input: Tensor, index_num: int, nshards: int, shard_id: int, ignore_value: int = -1
) -> Tensor:
    """Return each index's offset in one of the equal shards of `index_num`, or `ignore_value`."""
    return _C.shard_index(input, index_num, nshards, shard_id, ignore_value)


def bincount(
    x: Tensor, weights: Tensor | None = None, minlength: int = 0, name: str | None = None
) -> Tensor:
    """Return how often each number from 0 occurs, or the sums of its weights."""
    return _C.bincount(x, weights, minlength)
