"""Rearranging tensors."""

from __future__ import annotations

import operator
from collections.abc import Iterable
from itertools import accumulate, pairwise
from numbers import Integral
from typing import TYPE_CHECKING

from . import _C
from ._errors import OutOfRange
from ._spellings import aliased, loose_sizes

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


def _split_at_run_time(x: Tensor, evenly: bool, sections: list[int], axis: int) -> list[Tensor]:
    """Cut the list of positions instead, in a way that fails if it has the wrong length."""
    if sections.count(-1) > 1 or min(sections, default=-2) < (1 if evenly else -1):
        raise ValueError(f"split: num_or_sections cannot be {sections}")
    positions = _C.arange(0, _C.count_of(x, axis), 1, None)
    if evenly:
        return [x.index_select(row, axis) for row in positions.reshape([sections[0], -1])]
    known = sum(sections) + sections.count(-1)
    head = positions.index_select(_C.arange(0, known, 1, None))
    positions = concat([head, positions[known:]]) if -1 in sections else positions.reshape([known])
    # The cuts after the open section count from the end.
    cuts = [
        sum(sections[:i]) if -1 not in sections[:i] else -sum(sections[i:]) or 2**62
        for i in range(len(sections) + 1)
    ]
    return [x.index_select(positions[a:b], axis) for a, b in pairwise(cuts)]


def split(x: Tensor, num_or_sections: Ints, axis: int = 0, name: str | None = None) -> list[Tensor]:
    """Cut `x` into that many equal views, or views of those sizes, of which one may be -1."""
    axis = wrap_axis("split", axis, _C.rank(x))
    size, sections = x.shape[axis], int_list(num_or_sections)
    if size < 0:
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
