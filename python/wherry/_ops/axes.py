"""Moving, flipping, repeating and broadcasting along axes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _C
from .._core.arguments import int_list, wrap_axis
from .._core.conversion import as_tensor
from .._core.errors import WrongType, composite
from .._core.sizes import Size, size_list
from .._core.transfer import device_guard
from .._core.types import Ints, TensorLike
from .._paddle.aliases import aliased, variadic_shape

if TYPE_CHECKING:
    from .._core.tensor import Tensor

NOT_EXPORTED = ("repeat",)


def _distinct_axes(operation: str, x: Tensor, axes: Ints) -> list[int]:
    named = [wrap_axis(operation, axis, _C.rank(x)) for axis in int_list(axes)]
    if len(set(named)) != len(named):
        raise ValueError(f"{operation}: the axes must be distinct, not {int_list(axes)}")
    return named


def _part(x: Tensor, axis: int, start: Any, stop: Any, step: int | None = None) -> Tensor:
    return x[*[slice(None)] * axis, start:stop:step]


@aliased
@variadic_shape
def permute(input: Tensor, dims: Ints) -> Tensor:
    """Return a view whose axis i is axis `dims[i]` of `input`."""
    return _C.transpose(input, dims)


@aliased
def moveaxis(x: Tensor, source: Ints, destination: Ints, name: str | None = None) -> Tensor:
    """Return a view with the axes `source` at `destination`, and the others in their order."""
    old, new = (_distinct_axes("moveaxis", x, axes) for axes in (source, destination))
    if len(old) != len(new):
        raise ValueError(f"moveaxis: source {old} and destination {new} must be equally long")
    perm = [axis for axis in range(x.ndim) if axis not in old]
    for position, axis in sorted(zip(new, old, strict=True)):
        perm.insert(position, axis)
    return _C.transpose(x, perm)


@aliased
def swapaxes(x: Tensor, axis0: int, axis1: int, name: str | None = None) -> Tensor:
    """Return a view with two axes swapped."""
    perm = list(range(_C.rank(x)))
    a, b = (wrap_axis("swapaxes", axis, len(perm)) for axis in (axis0, axis1))
    perm[a], perm[b] = b, a
    return _C.transpose(x, perm)


def matrix_transpose(x: Tensor, name: str | None = None) -> Tensor:
    """Return a view with the last two axes swapped."""
    if _C.rank(x) < 2:
        raise ValueError(f"matrix_transpose: x must have at least 2 axes, but has shape {x.shape}")
    return swapaxes(x, -2, -1)


def ravel(input: Tensor) -> Tensor:
    """Return the elements as a vector, which is a view if possible."""
    return _C.flatten(input, 0, -1)


@aliased
def unflatten(x: Tensor, axis: int, shape: Ints, name: str | None = None) -> Tensor:
    """Split one axis into axes of the sizes `shape`, of which one may be -1."""
    axis = wrap_axis("unflatten", axis, _C.rank(x))
    return _C.reshape(x, [*x.shape[:axis], *size_list(shape), *x.shape[axis + 1 :]])


@aliased
@variadic_shape
def view(x: Tensor, shape_or_dtype: Ints, name: str | None = None) -> Tensor:
    """`reshape`, but an error where that would copy. The bits cannot be viewed in another dtype."""
    if isinstance(shape_or_dtype, str | type | np.dtype | type(x.dtype)):
        raise WrongType(f"view: the bits of x cannot be viewed as {shape_or_dtype}; use astype")
    result = _C.reshape(x, shape_or_dtype)
    if not _C.may_share(x, result):
        raise ValueError(
            f"view: the strides of x allow no view of shape {result.shape}; reshape it"
        )
    return result


@composite
def view_as(x: Tensor, other: Tensor, name: str | None = None) -> Tensor:
    """`view` in the shape of `other`."""
    return view(x, other.shape)


def narrow(input: Tensor, dim: int, start: int | Tensor, length: int) -> Tensor:
    """Return a view of `length` positions of an axis, from `start`."""
    dim = wrap_axis("narrow", dim, _C.rank(input))
    size, (first, count) = input.shape[dim], size_list([start, length])
    if not isinstance(first, Size) and first < 0:
        first += size
    known = not any(isinstance(number, Size) for number in (size, first, count))
    if known and not 0 <= first <= first + count <= size:
        raise ValueError(
            f"narrow: start {start} and length {length} do not fit the {size} of axis {dim}"
        )
    return _part(input, dim, first, first + count)


def crop(
    x: Tensor, shape: Ints | None = None, offsets: Ints | None = None, name: str | None = None
) -> Tensor:
    """Return a copy of the block of `shape` that starts at `offsets`; -1 reaches to the end."""
    sizes = [-1] * _C.rank(x) if shape is None else size_list(shape)
    starts = [0] * x.ndim if offsets is None else size_list(offsets)
    if not len(sizes) == len(starts) == x.ndim:
        raise ValueError(f"crop: shape {sizes} and offsets {starts} must have {x.ndim} items each")
    for axis, (start, size) in enumerate(zip(starts, sizes, strict=True)):
        to_end = not isinstance(size, Size) and size == -1
        x = narrow(x, axis, start, x.shape[axis] - start if to_end else size)
    return _C.clone(x)


@aliased
def flip(x: Tensor, axis: Ints, name: str | None = None) -> Tensor:
    """Return a copy with the order along each of `axis` reversed."""
    for each in _distinct_axes("flip", x, axis):
        x = _part(x, each, None, None, -1)
    return _C.clone(x)


@aliased
def roll(x: Tensor, shifts: Ints, axis: Ints | None = None, name: str | None = None) -> Tensor:
    """Shift the elements round along each of `axis`, or in row-major order."""
    steps, axes = size_list(shifts), [] if axis is None else int_list(axis)
    if len(steps) != (len(axes) or 1):
        raise ValueError(f"roll: shifts {steps} must have one item for each of axis {axis}")
    if not axes:
        return _C.reshape(roll(ravel(x), steps, 0), x.shape)
    for step, each in zip(steps, axes, strict=True):
        at = wrap_axis("roll", each, _C.rank(x))
        cut = -step % x.shape[at] if _C.shape(x)[at] else 0
        x = _C.concat([_part(x, at, cut, None), _part(x, at, None, cut)], at)
    return x


@aliased
def rot90(x: Tensor, k: int = 1, axes: Ints = (0, 1), name: str | None = None) -> Tensor:
    """Return a copy turned `k` times by 90 degrees, from the first of `axes` towards the second."""
    plane = _distinct_axes("rot90", x, axes)
    if len(plane) != 2:
        raise ValueError(f"rot90: axes must be two, not {plane}")
    turned = flip(x, [[], plane[1:], plane, plane[:1]][k % 4])
    return swapaxes(turned, plane[0], plane[1]) if k % 2 else turned


@aliased
def tile(x: Tensor, repeat_times: Ints, name: str | None = None) -> Tensor:
    """Repeat the whole of `x` along each axis. The counts line up with the last axes."""
    counts, result = size_list(repeat_times), x
    if any(not isinstance(count, Size) and count < 0 for count in counts):
        raise ValueError(f"tile: repeat_times must not be negative, but is {counts}")
    rank = max(len(counts), _C.rank(x))
    for _ in range(rank - x.ndim):
        result = _C.unsqueeze(result, 0)
    padded = result
    for axis, count in reversed(list(enumerate(counts, rank - len(counts)))):
        if isinstance(count, Size) or count != 1:
            copies = _C.expand(
                _C.unsqueeze(result, axis), [-1] * axis + [count] + [-1] * (rank - axis)
            )
            result = _C.flatten(copies, axis, axis + 1)
    return _C.clone(result) if result is padded else result


@aliased
@variadic_shape
def repeat(input: Tensor, repeats: Ints) -> Tensor:
    """`tile` under its other name."""
    return tile(input, repeats)


@aliased
def repeat_interleave(
    x: Tensor,
    repeats: int | Tensor,
    axis: int | None = None,
    name: str | None = None,
    *,
    output_size: int | None = None,
) -> Tensor:
    """Repeat each slice along `axis`, or each element, as often as a number or a vector says.

    `output_size`, if given, must be the size that results.
    """
    x, axis = (ravel(x), 0) if axis is None else (x, wrap_axis("repeat_interleave", axis, x.ndim))
    if isinstance(repeats, _C.Handle) and repeats.ndim:
        result = _C.repeat_interleave(x, repeats, axis)
    else:
        counts = [1] * (x.ndim + 1)
        (counts[axis + 1],) = size_list(repeats)
        result = _C.flatten(tile(_C.unsqueeze(x, axis + 1), counts), axis, axis + 1)
    if output_size is None:
        return result
    if _C.shape(result)[axis] not in (output_size, -1):
        raise ValueError(
            f"repeat_interleave: output_size is {output_size}, not {result.shape[axis]}"
        )
    return unflatten(result, axis, [output_size])


def unfold(x: Tensor, axis: int, size: int, step: int, name: str | None = None) -> Tensor:
    """Return a copy of the windows of `size` that start every `step`, spread on a new last axis."""
    axis = wrap_axis("unfold", axis, _C.rank(x))
    if step < 1 or size < 0 or 0 <= _C.shape(x)[axis] < size:
        raise ValueError(f"unfold: size {size} and step {step} do not fit axis {axis} of {x.shape}")
    with device_guard(x):
        starts = _C.arange(0, x.shape[axis] - size + 1, step, "int64")
        places = starts[:, None] + _C.arange(0, size, 1, "int64")
    return moveaxis(x[*[slice(None)] * axis, places], axis + 1, -1)


@composite
@aliased
def expand_as(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """Return a copy broadcast to the shape of `y`."""
    return _C.expand(x, y.shape)


def broadcast_shapes(*shapes: Sequence[int]) -> list[int]:
    """Return the shape that all of `shapes` broadcast to. A size of -1 is not known."""
    result = []
    for axis in range(-max(map(len, shapes), default=0), 0):
        sizes = [shape[axis] for shape in shapes if len(shape) >= -axis]
        unknown = [size for size in sizes if isinstance(size, Size) or size == -1]
        known = {size for size in sizes if not isinstance(size, Size)} - {-1, 1}
        if len(known) > 1:
            raise ValueError(f"broadcast: the shapes {[*map(list, shapes)]} do not fit together")
        result.append(next(iter([*known, *unknown, 1])))
    return result


def broadcast_shape(x_shape: Sequence[int], y_shape: Sequence[int]) -> list[int]:
    """Return the shape that two shapes broadcast to."""
    return broadcast_shapes(x_shape, y_shape)


def broadcast_tensors(input: Sequence[Tensor], name: str | None = None) -> list[Tensor]:
    """Return copies of the tensors in the shape that all broadcast to."""
    shape = broadcast_shapes(*(x.shape for x in input))
    return [_C.expand(x, shape) for x in input]


def meshgrid(*args: Any, indexing: str | None = "ij", name: str | None = None) -> list[Tensor]:
    """Return each vector spread over the grid that all span; "xy" swaps the first two axes."""
    vectors = list(args[0] if len(args) == 1 and isinstance(args[0], list | tuple) else args)
    if indexing not in ("ij", "xy", None):
        raise ValueError(f"meshgrid: indexing must be 'ij' or 'xy', not {indexing!r}")
    if any(_C.rank(x) > 1 for x in vectors):
        raise ValueError(f"meshgrid: the shapes {[x.shape for x in vectors]} must be of vectors")
    axes = list(range(len(vectors)))
    axes[:2] = reversed(axes[:2]) if indexing == "xy" else axes[:2]
    keys = [tuple(slice(None) if d == axis else None for d in range(len(axes))) for axis in axes]
    return broadcast_tensors([ravel(x)[key] for x, key in zip(vectors, keys, strict=True)])


def _at_least(rank: int, inputs: Sequence[TensorLike]) -> Any:
    results = []
    for x in map(as_tensor, inputs):
        while x.ndim < rank:
            x = _C.unsqueeze(x, 2 if x.ndim == 2 else 0)
        results.append(x)
    return results[0] if len(results) == 1 else results


def atleast_1d(*inputs: TensorLike, name: str | None = None) -> Any:
    """Return each input with at least one axis: a tensor for one input, and otherwise a list."""
    return _at_least(1, inputs)


def atleast_2d(*inputs: TensorLike, name: str | None = None) -> Any:
    """Return each input with at least two axes; a vector becomes a row."""
    return _at_least(2, inputs)


def atleast_3d(*inputs: TensorLike, name: str | None = None) -> Any:
    """Return each input with at least three axes; [n] becomes [1, n, 1], and [m, n] [m, n, 1]."""
    return _at_least(3, inputs)
