"""Functions of one sparse tensor."""

from __future__ import annotations

import builtins

from .. import _C
from .._core.dtypes import DTypeLike
from .._core.tensor import Tensor
from .._core.types import Ints, Operand
from .._ops import manipulation
from .._ops.elementwise import (
    abs,
    asin,
    asinh,
    atan,
    atanh,
    deg2rad,
    expm1,
    isnan,
    log1p,
    neg,
    rad2deg,
    sin,
    sinh,
    sqrt,
    square,
    tan,
    tanh,
)
from .._ops.manipulation import reshape, transpose
from .._paddle.aliases import aliased

__all__ = [
    "abs",
    "asin",
    "asinh",
    "atan",
    "atanh",
    "cast",
    "coalesce",
    "deg2rad",
    "drop_zeros",
    "expm1",
    "full_like",
    "isnan",
    "log1p",
    "max",
    "mean",
    "min",
    "neg",
    "norm",
    "pca_lowrank",
    "pow",
    "rad2deg",
    "reshape",
    "sin",
    "sinh",
    "slice",
    "sqrt",
    "square",
    "sum",
    "tan",
    "tanh",
    "transpose",
]


@aliased
def sum(
    x: Tensor,
    axis: Ints | None = None,
    dtype: DTypeLike | None = None,
    keepdim: bool = False,
    name: str | None = None,
) -> Tensor:
    """Return the sum as a sparse tensor, in Paddle's shape.

    Where a COO result would have no sparse axis, or a CSR one fewer than two, the last reduced axes
    stay, at size 1. `wherry.sum` gives the shape of the dense sum instead.

    Args:
        x: A sparse tensor.
        axis: The axis or axes to sum over; by default all.
        dtype: The dtype that `x` is cast to first, and that of the result. Without it, integers and
            bool give int64.
        keepdim: Whether every reduced axis stays, at size 1.

    Returns:
        A sparse tensor, with an entry wherever one was summed.

    Examples:
        >>> a = wherry.to_tensor([[1.0, 0.0, 3.0], [0.0, 5.0, 0.0]]).to_sparse_coo()
        >>> wherry.sparse.sum(a, axis=1).to_dense().tolist()
        [4.0, 5.0]
        >>> wherry.sparse.sum(a).to_dense().tolist()
        [9.0]
    """
    if dtype is None:
        return _C.sparse_sum(x, axis, keepdim)
    return _C.sparse_sum(x.astype(dtype), axis, keepdim).astype(dtype)


@aliased
def mean(
    x: Tensor, axis: Ints | None = None, keepdim: bool = False, name: str | None = None
) -> Tensor:
    """Return the mean of the stored entries alone. `wherry.mean` counts the unstored zeros too.

    Args:
        x: A sparse tensor. Duplicates count as one entry.
        axis: The axis or axes to reduce; by default all.
        keepdim: Whether every reduced axis stays, at size 1.

    Returns:
        A sparse tensor in the shape that `sum` gives. It stores nothing for a slice with no entry.

    Examples:
        >>> a = wherry.to_tensor([[1.0, 0.0, 3.0], [0.0, 5.0, 0.0]]).to_sparse_coo()
        >>> wherry.sparse.mean(a, axis=1).to_dense().tolist()
        [2.0, 5.0]
    """
    return _C.sparse_mean(x, axis, keepdim)


@aliased
def max(
    x: Tensor, axis: Ints | None = None, keepdim: bool = False, name: str | None = None
) -> Tensor:
    """Return the largest of the stored entries alone. `wherry.max` counts the unstored zeros too.

    Args:
        x: A sparse tensor that is not complex. Duplicates are summed first.
        axis: The axis or axes to reduce; by default all.
        keepdim: Whether every reduced axis stays, at size 1.

    Returns:
        A sparse tensor in the shape that `sum` gives. It stores nothing for a slice with no entry.

    Examples:
        >>> a = wherry.to_tensor([[-1.0, 0.0, -3.0], [0.0, 5.0, 0.0]]).to_sparse_coo()
        >>> wherry.sparse.max(a, axis=1).to_dense().tolist()
        [-1.0, 5.0]
    """
    return _C.sparse_max(x, axis, keepdim)


@aliased
def min(
    x: Tensor, axis: Ints | None = None, keepdim: bool = False, name: str | None = None
) -> Tensor:
    """Return the smallest of the stored entries alone. `wherry.min` counts the unstored zeros too.

    Args:
        x: A sparse tensor that is not complex. Duplicates are summed first.
        axis: The axis or axes to reduce; by default all.
        keepdim: Whether every reduced axis stays, at size 1.

    Returns:
        A sparse tensor in the shape that `sum` gives. It stores nothing for a slice with no entry.

    Examples:
        >>> a = wherry.to_tensor([[1.0, 0.0, 3.0], [0.0, 5.0, 0.0]]).to_sparse_coo()
        >>> wherry.sparse.min(a, axis=1).to_dense().tolist()
        [1.0, 5.0]
    """
    return _C.sparse_min(x, axis, keepdim)


@aliased
def norm(
    x: Tensor,
    p: float = 2,
    axis: Ints | None = None,
    keepdim: bool = False,
    name: str | None = None,
) -> Tensor:
    """Return the vector p-norm of the stored entries alone, `sum(abs(x) ** p) ** (1 / p)`.

    Args:
        x: A sparse tensor. Duplicates are summed first.
        p: The order. Infinity gives the largest magnitude, minus infinity the smallest, and 0 the
            number of nonzeros.
        axis: The axis or axes to reduce, which are taken as one vector; by default all.
        keepdim: Whether every reduced axis stays, at size 1.

    Returns:
        A sparse tensor in the shape that `sum` gives.

    Examples:
        >>> a = wherry.to_tensor([[3.0, 0.0, 4.0], [0.0, -2.0, 0.0]]).to_sparse_coo()
        >>> wherry.sparse.norm(a, axis=1).to_dense().tolist()
        [5.0, 2.0]
    """
    return _C.sparse_norm(x, p, axis, keepdim)


def full_like(
    x: Tensor, fill_value: Operand, dtype: DTypeLike | None = None, name: str | None = None
) -> Tensor:
    """Return `fill_value` at each position that `x` stores.

    Args:
        x: A sparse tensor. A position that it stores twice counts once.
        fill_value: A number or a 0-D tensor.
        dtype: By default that of `x`.

    Returns:
        A coalesced tensor with the shape and the layout of `x`.

    Examples:
        >>> a = wherry.to_tensor([[0.0, 5.0], [7.0, 0.0]]).to_sparse_coo()
        >>> wherry.sparse.full_like(a, 1).to_dense().tolist()
        [[0.0, 1.0], [1.0, 0.0]]
    """
    return _C.sparse_full_like(x, fill_value, dtype)


def pow(x: Tensor, factor: float, name: str | None = None) -> Tensor:
    """Raise the stored values to the power `factor`.

    Args:
        x: A sparse tensor. Duplicates are summed first.
        factor: Any exponent. The unstored zeros stay zero even if it is 0 or negative, which
            `x ** factor` refuses.

    Returns:
        A tensor with the shape, the layout and the positions of `x`.

    Examples:
        >>> degrees = wherry.to_tensor([4.0, 0.0, 16.0]).to_sparse_coo()
        >>> [round(v, 4) for v in wherry.sparse.pow(degrees, -0.5).to_dense().tolist()]
        [0.5, 0.0, 0.25]
    """
    return _C.sparse_pow(x, factor)


def cast(
    x: Tensor,
    index_dtype: DTypeLike | None = None,
    value_dtype: DTypeLike | None = None,
    name: str | None = None,
) -> Tensor:
    """Change the dtype of the indices, of the values, or both.

    Args:
        x: A sparse tensor.
        index_dtype: "int32" or "int64"; None keeps the present one.
        value_dtype: Any dtype; None keeps the present one.

    Returns:
        A tensor with the shape, the layout and the positions of `x`.

    Examples:
        >>> a = wherry.sparse.cast(wherry.to_tensor([1.5, 0.0]).to_sparse_coo(), "int32", "int64")
        >>> a.indices().dtype == wherry.int32, a.values().tolist()
        (True, [1])
    """
    return _C.sparse_cast(x, index_dtype, value_dtype)


def coalesce(x: Tensor, name: str | None = None) -> Tensor:
    """Sort the entries in row-major order, and sum those at the same position.

    The pattern remembers the sort, so other values on it are not sorted again. Sums that are zero
    stay stored.

    Args:
        x: A COO or CSR tensor.

    Returns:
        A tensor with the same layout and the same dense form, which stores each position once.

    Examples:
        >>> a = wherry.sparse.sparse_coo_tensor([[2, 0, 2]], [1.0, 2.0, 3.0])
        >>> a = wherry.sparse.coalesce(a)
        >>> a.indices().tolist(), a.values().tolist()
        ([[0, 2]], [2.0, 4.0])
    """
    return _C.coalesce(x)


def slice(x: Tensor, axes: Ints, starts: Ints, ends: Ints, name: str | None = None) -> Tensor:
    """Return the part from `starts` to `ends` along `axes`, as `x[start:end]` does on axis 0.

    Args:
        x: A sparse tensor.
        axes: The axes to cut, each at most once. The others stay whole.
        starts: The first position on each of them. A negative one counts from the end.
        ends: The position after the last, likewise. One beyond the axis stands for its end.

    Returns:
        A sparse copy of that part, with as many axes as `x`.

    Examples:
        >>> a = wherry.to_tensor([[1, 0, 2], [0, 3, 0]]).to_sparse_coo()
        >>> wherry.sparse.slice(a, axes=[1], starts=[1], ends=[3]).to_dense().tolist()
        [[0, 2], [3, 0]]
    """
    return manipulation.slice(x, axes, starts, ends)


def drop_zeros(x: Tensor, name: str | None = None) -> Tensor:
    """Return `x` without the entries that are zero, which other operations leave stored.

    Args:
        x: A sparse tensor. Duplicates are summed first. With dense axes, an entry goes only if its
            whole block is zero.

    Returns:
        A coalesced tensor with the same layout and the same dense form.

    Examples:
        >>> a = wherry.sparse.sparse_coo_tensor([[0, 1, 2]], [5.0, 0.0, 7.0])
        >>> wherry.sparse.drop_zeros(a).indices().tolist()
        [[0, 2]]
    """
    return _C.drop_zeros(x)


def pca_lowrank(
    x: Tensor, q: int | None = None, center: bool = True, niter: int = 2, name: str | None = None
) -> tuple[Tensor, ...]:
    """Return the `q` leading principal components, by a randomised singular value decomposition.

    `x`, less its column means, is about `U @ diag(S) @ V.conj().T`. The centred matrix is never
    made, so `x` stays sparse. Components below about 1e-7 of the largest come out as zeros.

    Args:
        x: [..., rows, columns], with a sample in each row.
        q: The number of components, at most the smaller of those sizes. By default it is 6, or that
            size if it is less.
        center: Whether to subtract the column means.
        niter: The number of further passes over `x`, each of which sharpens the result.

    Returns:
        Dense U of [..., rows, q], S of [..., q] in falling order, and V of [..., columns, q], whose
        columns are the principal directions.

    Examples:
        >>> x = wherry.sparse.diags([3.0, 5.0, 0.0])
        >>> u, s, v = wherry.sparse.pca_lowrank(x, q=2, center=False)
        >>> [round(value, 4) for value in s.tolist()], v.shape
        ([5.0, 3.0], [3, 2])
    """
    if q is None:
        q = builtins.min([6, *(size for size in _C.shape(x)[-2:] if size >= 0)])
    return tuple(_C.pca_lowrank(x, q, center, niter))
