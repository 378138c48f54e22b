"""Rearranging tensors."""

from __future__ import annotations

import operator
from collections.abc import Iterable
from itertools import accumulate, pairwise
from numbers import Integral
from typing import TYPE_CHECKING, Any

from . import _C
from ._errors import OutOfRange
from ._size import Size, size_list
from ._spellings import aliased, loose_sizes
from ._with_symbols import outline

if TYPE_CHECKING:
    from collections.abc import Sequence

    from ._tensor import Tensor
    from ._types import Ints


def int_list(value: Ints) -> list[int]:
    """Return an integer, a sequence of them or an integer tensor as a list."""
    if type(value) is int:
        return [value]
    if hasattr(value, "tolist"):
        value = value.tolist()
    return (
        [operator.index(item) for item in value]
        if isinstance(value, Iterable)
        else [operator.index(value)]
    )


def wrap_axis(operation: str, axis: int, rank: int) -> int:
    """Return `axis` counted from the front."""
    if not -rank <= axis < rank:
        raise OutOfRange(f"{operation}: axis {axis} is out of the range [{-rank}, {rank})")
    return operator.index(axis) % rank


@aliased
@loose_sizes
def reshape(x: Tensor, shape: Ints, name: str | None = None) -> Tensor:
    """Return `x` in `shape`, as a view if possible. -1 takes what is left; 0 copies a size."""
    return _C.reshape(x, shape)


@aliased
def flatten(x: Tensor, start_axis: int = 0, stop_axis: int = -1, name: str | None = None) -> Tensor:
    """Merge the axes from `start_axis` to `stop_axis`, both included."""
    return _C.flatten(x, start_axis, stop_axis)


def _swap_axes(x: Tensor, dim0: int, dim1: int) -> Tensor:
    perm = list(range(_C.rank(x)))
    a, b = (wrap_axis("transpose", axis, len(perm)) for axis in (dim0, dim1))
    perm[a], perm[b] = b, a
    return _C.transpose(x, perm)


@aliased
def transpose(
    x: Tensor, perm: Ints | None = None, name: str | int | None = None, **pair: int
) -> Tensor:
    """Return a view whose axis i is axis `perm[i]` of `x`, or with `dim0` and `dim1` swapped."""
    if pair or isinstance(name, int):
        return _swap_axes(x, *(a for a in (perm, name) if isinstance(a, int)), **pair)
    return _C.transpose(x, perm)


def t(input: Tensor, name: str | None = None) -> Tensor:
    """Transpose a tensor of at most two axes."""
    if _C.rank(input) > 2:
        raise ValueError(f"t: input must have at most 2 axes, but has shape {input.shape}")
    return input.T


@aliased
def squeeze(x: Tensor, axis: Ints | None = None, name: str | None = None) -> Tensor:
    """Drop those of the given axes that have size 1, or all such axes."""
    return _C.squeeze(x, axis)


@aliased
def unsqueeze(x: Tensor, axis: Ints, name: str | None = None) -> Tensor:
    """Insert an axis of size 1 at each of `axis`, in turn."""
    for position in int_list(axis):
        x = _C.unsqueeze(x, position)
    return x


@aliased
@loose_sizes
def expand(x: Tensor, shape: Ints, name: str | None = None) -> Tensor:
    """Return a copy broadcast to `shape`, in which -1 keeps a size."""
    return _C.expand(x, shape)


@aliased
def concat(x: Sequence[Tensor], axis: int = 0, name: str | None = None) -> Tensor:
    """Join tensors along an axis that they have."""
    return _C.concat(x, axis)


@aliased
def stack(x: Sequence[Tensor], axis: int = 0, name: str | None = None) -> Tensor:
    """Join tensors of one shape along a new axis."""
    return _C.stack(x, axis)


def _split_at_run_time(x: Tensor, evenly: bool, sections: list[Any], axis: int) -> list[Tensor]:
    """Reshaping checks, when the program runs, that the sections add up to the axis."""
    known = [section for section in sections if not isinstance(section, Size)]
    if not sections or known.count(-1) > 1 or min(known, default=1) < (1 if evenly else -1):
        raise ValueError(f"split: num_or_sections cannot be {sections}")
    shape = x.shape

    def sized(part: Tensor, size: Any) -> Tensor:
        sizes = [*shape[:axis], size, *shape[axis + 1 :]]
        return _C.reshape_like("split", part, outline("split", sizes))

    if evenly:
        sections = [shape[axis] // sections[0]] * sections[0]
    elif -1 in known:
        rest = shape[axis] - sum(sections) - 1
        sections = [rest if type(size) is int and size == -1 else size for size in sections]
    whole, lead = sized(x, sum(map(abs, sections))), (slice(None),) * axis
    cuts = pairwise(accumulate(sections, initial=0))
    return [sized(whole[*lead, a:b], size) for size, (a, b) in zip(sections, cuts, strict=True)]


def split(x: Tensor, num_or_sections: Ints, axis: int = 0, name: str | None = None) -> list[Tensor]:
    """Cut `x` into that many equal views, or views of those sizes, of which one may be -1."""
    axis = wrap_axis("split", axis, _C.rank(x))
    listed = isinstance(num_or_sections, list | tuple) or getattr(num_or_sections, "ndim", 0) > 0
    size, sections = _C.shape(x)[axis], (size_list if listed else int_list)(num_or_sections)
    if size < 0 or any(isinstance(section, Size) for section in sections):
        return _split_at_run_time(x, isinstance(num_or_sections, Integral), sections, axis)
    if isinstance(num_or_sections, Integral):
        sections = [size // max(sections[0], 1)] * sections[0]
    elif sections.count(-1) == 1:
        sections[sections.index(-1)] = size - sum(sections) - 1
    if not sections or sum(sections) != size or min(sections) < 0:
        raise ValueError(
            f"split: num_or_sections {num_or_sections} does not divide the {size} of axis {axis}"
        )
    lead = (slice(None),) * axis
    return [x[(*lead, slice(a, b))] for a, b in pairwise(accumulate(sections, initial=0))]
