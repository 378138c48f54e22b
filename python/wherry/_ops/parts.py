"""Taking tensors apart and putting them together, in terms of `split` and `concat`."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from itertools import pairwise
from numbers import Integral
from typing import TYPE_CHECKING, Any

from .. import _C
from .._core.arguments import int_list, wrap_axis
from .._core.sizes import size_list
from .._core.transfer import device_guard
from .._core.types import Ints
from .._paddle.aliases import aliased
from .axes import atleast_1d, atleast_2d, atleast_3d, meshgrid
from .manipulation import split

if TYPE_CHECKING:
    from .._core.tensor import Tensor

NOT_EXPORTED = ("split_with_sizes",)


@aliased
def chunk(x: Tensor, chunks: int, axis: int = 0, name: str | None = None) -> list[Tensor]:
    """Cut `x` into copies of `chunks` equal parts; `tensor_split` allows unequal ones."""
    return split(x, operator.index(chunks), axis)


@aliased
def unbind(input: Tensor, axis: int = 0) -> list[Tensor]:
    """Return a view of each slice along `axis`, without that axis."""
    axis = wrap_axis("unbind", axis, _C.rank(input))
    if (size := _C.shape(input)[axis]) < 0:
        raise ValueError(f"unbind: the size of axis {axis} of shape {input.shape} must be known")
    return [input[*[slice(None)] * axis, i] for i in range(size)]


def unstack(x: Tensor, axis: int = 0, num: int | None = None) -> list[Tensor]:
    """Return a copy of each slice along `axis`, whose size `num` gives if a program lacks it."""
    axis = wrap_axis("unstack", axis, _C.rank(x))
    size = _C.shape(x)[axis]
    if num is not None and size not in (num, -1):
        raise ValueError(f"unstack: num is {num}, but axis {axis} has size {size}")
    if num is not None and size < 0:
        x = _C.reshape(x, [*x.shape[:axis], num, *x.shape[axis + 1 :]])
    return [_C.clone(part) for part in unbind(x, axis)]


def _between(x: Tensor, axis: int, cuts: Sequence[Any]) -> list[Tensor]:
    return [x[*[slice(None)] * axis, a:b] for a, b in pairwise([0, *cuts, None])]


@aliased
def tensor_split(
    x: Tensor, num_or_indices: Ints, axis: int = 0, name: str | None = None
) -> list[Tensor]:
    """Cut `x` into copies of that many nearly equal parts, or into views at those positions."""
    axis = wrap_axis("tensor_split", axis, _C.rank(x))
    if not isinstance(num_or_indices, Integral) and getattr(num_or_indices, "ndim", 1) > 0:
        return _between(x, axis, size_list(num_or_indices))
    (count,), size = int_list(num_or_indices), x.shape[axis]
    if count < 1:
        raise ValueError(f"tensor_split: num_or_indices must be positive, not {count}")
    cuts = [0]
    for i in range(count - 1):
        cuts.append(cuts[-1] + (size + count - 1 - i) // count)
    return [_C.clone(part) for part in _between(x, axis, cuts[1:])]


def split_with_sizes(x: Tensor, split_sizes: Ints, dim: int = 0) -> list[Tensor]:
    """Cut `x` into views of those sizes."""
    dim, sizes = wrap_axis("split_with_sizes", dim, _C.rank(x)), int_list(split_sizes)
    if min(sizes, default=-1) < 0 or sum(sizes) != _C.shape(x)[dim]:
        raise ValueError(
            f"split_with_sizes: split_sizes {sizes} do not make up axis {dim} of shape {x.shape}"
        )
    return _between(x, dim, [sum(sizes[:i]) for i in range(1, len(sizes))])


def hsplit(x: Tensor, num_or_indices: Ints, name: str | None = None) -> list[Tensor]:
    """`tensor_split` along axis 1, or along a vector."""
    return tensor_split(x, num_or_indices, int(_C.rank(x) > 1))


def vsplit(x: Tensor, num_or_indices: Ints, name: str | None = None) -> list[Tensor]:
    """`tensor_split` along axis 0, of at least two."""
    if _C.rank(x) < 2:
        raise ValueError(f"vsplit: x must have at least 2 axes, but has shape {x.shape}")
    return tensor_split(x, num_or_indices, 0)


def dsplit(x: Tensor, num_or_indices: Ints, name: str | None = None) -> list[Tensor]:
    """`tensor_split` along axis 2."""
    return tensor_split(x, num_or_indices, 2)


def hstack(x: Sequence[Tensor], name: str | None = None) -> Tensor:
    """Join along axis 1, or join vectors end to end."""
    parts = [atleast_1d(part) for part in x]
    return _C.concat(parts, int(any(part.ndim > 1 for part in parts)))


def vstack(x: Sequence[Tensor], name: str | None = None) -> Tensor:
    """Join along axis 0, with vectors as rows."""
    return _C.concat([atleast_2d(part) for part in x], 0)


def dstack(x: Sequence[Tensor], name: str | None = None) -> Tensor:
    """Join along axis 2, after `atleast_3d`."""
    return _C.concat([atleast_3d(part) for part in x], 2)


def column_stack(x: Sequence[Tensor], name: str | None = None) -> Tensor:
    """Join along axis 1, with vectors as columns."""
    return _C.concat([part if part.ndim > 1 else atleast_2d(part).T for part in x], 1)


def block_diag(inputs: Sequence[Tensor], name: str | None = None) -> Tensor:
    """Return the dense matrix with these dense blocks down its diagonal; a vector is a row."""
    blocks = [atleast_2d(block) for block in inputs]
    if not blocks or any(block.ndim > 2 or block.is_sparse() for block in blocks):
        raise ValueError(
            "block_diag: inputs must be dense, as to_dense() gives, with at most 2 axes, but "
            f"have shapes {[block.shape for block in blocks]}"
        )
    rows, before, total = [], 0, sum(block.shape[1] for block in blocks)
    with device_guard(blocks[0]):
        for block in blocks:
            height, width = block.shape
            margins = (before, total - before - width)
            left, right = (_C.full(0, block.dtype, [height, margin]) for margin in margins)
            rows.append(_C.concat([left, block, right], 1))
            before += width
    return _C.concat(rows, 0)


def cartesian_prod(x: Sequence[Tensor], name: str | None = None) -> Tensor:
    """Return a row for each choice of one element from every vector; of one vector, a copy."""
    columns = [grid.flatten() for grid in meshgrid(x)]
    return columns[0] if len(columns) == 1 else _C.stack(columns, 1)


def add_n(inputs: Tensor | Sequence[Tensor], name: str | None = None) -> Tensor:
    """Return the sum of tensors of one shape."""
    terms = list(inputs) if isinstance(inputs, Sequence) else [inputs]
    shapes = [_C.shape(term) for term in terms]
    if len({*map(len, shapes)}) != 1 or any(
        len({*sizes} - {-1}) > 1 for sizes in zip(*shapes, strict=True)
    ):
        raise ValueError(f"add_n: inputs must be tensors of one shape, but have shapes {shapes}")
    return _C.clone(terms[0]) if len(terms) == 1 else sum(terms[1:], terms[0])
