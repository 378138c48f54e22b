"""Casting, reshaping, joining, splitting and slicing."""

from __future__ import annotations

import builtins
from collections.abc import Sequence
from itertools import accumulate, pairwise
from numbers import Integral
from typing import TYPE_CHECKING, Any

from .. import _C
from .._core.arguments import int_list, wrap_axis
from .._core.dtypes import DTypeLike
from .._core.sizes import Size, size_list
from .._core.symbolic import meta_tensor
from .._core.types import Ints, Operand
from .._paddle.aliases import aliased, variadic_shape
from ._in_place import apply_in_place

if TYPE_CHECKING:
    from .._core.tensor import Tensor


def cast(x: Tensor, dtype: DTypeLike) -> Tensor:
    """Return a differentiable copy in `dtype`."""
    return _C.cast(x, dtype)


@aliased
@variadic_shape
def reshape(x: Tensor, shape: Ints, name: str | None = None) -> Tensor:
    """Return the elements of `x` in another shape, in the same row-major order.

    Args:
        x: A tensor of any layout. Its dense axes stay dense if `shape` ends in their sizes.
        shape: The new sizes. One may be -1, which takes what is left; 0 copies the size of that
            axis of `x`, unless `x` is empty.

    Returns:
        A view of a dense tensor if its memory allows, and otherwise a copy. A sparse tensor gives a
        sparse one.

    Examples:
        >>> a = wherry.to_tensor([[1, 0, 2], [0, 3, 0]]).to_sparse_coo()
        >>> wherry.reshape(a, [3, -1]).to_dense().tolist()
        [[1, 0], [2, 0], [3, 0]]
    """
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
    """Reorder the axes, so that axis i of the result is axis `perm[i]` of `x`.

    Args:
        x: A tensor of any layout.
        perm: Lists each axis once.
        **pair: In place of `perm`, `dim0` and `dim1` are two axes to swap, as in PyTorch. They may
            be given by position too.

    Returns:
        A view of a dense tensor, or a sparse copy of a sparse one.

    Examples:
        >>> a = wherry.to_tensor([[1, 0, 2], [0, 3, 0]]).to_sparse_coo()
        >>> wherry.transpose(a, [1, 0]).to_dense().tolist()
        [[1, 0], [0, 3], [2, 0]]
    """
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
@variadic_shape
def expand(x: Tensor, shape: Ints, name: str | None = None) -> Tensor:
    """Return a copy broadcast to `shape`, in which -1 keeps a size."""
    return _C.expand(x, shape)


@aliased
def concat(x: Sequence[Tensor], axis: int = 0, name: str | None = None) -> Tensor:
    """Join tensors along an axis that they have.

    Args:
        x: Tensors of one dtype, all dense or all sparse, whose sizes agree on the other axes.
        axis: The axis that grows.

    Returns:
        A new tensor, which is sparse if they are.

    Examples:
        >>> a = wherry.sparse.eye(2, dtype="int64")
        >>> wherry.concat([a, a * 5], axis=1).to_dense().tolist()
        [[1, 0, 5, 0], [0, 1, 0, 5]]
    """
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
        return _C.reshape_like("split", part, meta_tensor("split", sizes))

    if evenly:
        sections = [shape[axis] // sections[0]] * sections[0]
    elif -1 in known:
        rest = shape[axis] - sum(sections) - 1
        sections = [rest if type(size) is int and size == -1 else size for size in sections]
    whole, lead = sized(x, sum(map(abs, sections))), (builtins.slice(None),) * axis
    cuts = pairwise(accumulate(sections, initial=0))
    return [
        sized(whole[*lead, a:b], size).clone() for size, (a, b) in zip(sections, cuts, strict=True)
    ]


@aliased
def split(x: Tensor, num_or_sections: Ints, axis: int = 0, name: str | None = None) -> list[Tensor]:
    """Cut `x` into that many equal parts, or parts of those sizes, of which one may be -1.

    The parts are copies; a slice gives a view.
    """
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
    lead = (builtins.slice(None),) * axis
    return [_C.clone(x[*lead, a:b]) for a, b in pairwise(accumulate(sections, initial=0))]


def _key(operation: str, x: Tensor, axes: Ints, *bounds: Ints) -> tuple[builtins.slice, ...]:
    named = [wrap_axis(operation, axis, _C.rank(x)) for axis in int_list(axes)]
    lists = [size_list(bound) for bound in bounds]
    if any(len(items) != len(set(named)) or len(items) != len(named) for items in lists):
        raise ValueError(
            f"{operation}: axes {named} must be distinct, and as many as each of {lists}"
        )
    given = dict(zip(named, zip(*lists, strict=True), strict=True))
    return tuple(builtins.slice(*given.get(axis, [None])) for axis in range(x.ndim))


def slice(input: Tensor, axes: Ints, starts: Ints, ends: Ints) -> Tensor:
    """Return the part from `starts` to `ends` along `axes`."""
    return input[_key("slice", input, axes, starts, ends)]


def strided_slice(
    x: Tensor, axes: Ints, starts: Ints, ends: Ints, strides: Ints, name: str | None = None
) -> Tensor:
    """Return every `strides`-th position from `starts` to `ends` along `axes`."""
    return x[_key("strided_slice", x, axes, starts, ends, strides)]


def slice_scatter(
    x: Tensor,
    value: Operand,
    axes: Ints,
    starts: Ints,
    ends: Ints,
    strides: Ints,
    name: str | None = None,
) -> Tensor:
    """Return a copy with that strided part replaced by `value`."""
    return _C.slice_scatter(x, _key("slice_scatter", x, axes, starts, ends, strides), value)


def slice_scatter_(
    x: Tensor,
    value: Operand,
    axes: Ints,
    starts: Ints,
    ends: Ints,
    strides: Ints,
    name: str | None = None,
) -> Tensor:
    """`slice_scatter` in place."""
    x[_key("slice_scatter_", x, axes, starts, ends, strides)] = value
    return x


def select_scatter(
    x: Tensor, values: Tensor, axis: int, index: int, name: str | None = None
) -> Tensor:
    """Return a copy with position `index` of `axis` replaced by `values`, of just that shape."""
    axis = wrap_axis("select_scatter", axis, _C.rank(x))
    shape = _C.shape(x)[:axis] + _C.shape(x)[axis + 1 :]
    if len(shape) != _C.rank(values) or any(
        a != b and -1 not in (a, b) for a, b in zip(shape, _C.shape(values), strict=True)
    ):
        raise RuntimeError(f"select_scatter: values must have shape {shape}, not {values.shape}")
    return _C.slice_scatter(x, (*[builtins.slice(None)] * axis, index), values)


def select_scatter_(
    x: Tensor, values: Tensor, axis: int, index: int, name: str | None = None
) -> Tensor:
    """`select_scatter` in place."""
    return apply_in_place(x, select_scatter, values, axis, index)
