"""The sparse constructors. They copy and check the indices, and share the values."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from .. import _C
from .._creation import as_tensor
from .._place import PlaceLike, as_place

if TYPE_CHECKING:
    from .._dtype import DTypeLike
    from .._tensor import Tensor
    from .._types import Ints, TensorLike

__all__ = ["sparse_coo_tensor", "sparse_csr_tensor"]


def _index(data: TensorLike) -> Tensor:
    """An empty list has no type of its own, and narrow integers are widened."""
    index = as_tensor(data)
    empty = index.size == 0 and not isinstance(data, _C.Handle | np.ndarray)
    return (
        index.astype("int64") if empty or index.dtype.name in ("UINT8", "INT8", "INT16") else index
    )


def _finish(x: Tensor, stop_gradient: bool | None) -> Tensor:
    if stop_gradient is None:
        return x
    if stop_gradient:
        return x.detach()
    x.stop_gradient = False
    return x


def sparse_coo_tensor(
    indices: TensorLike,
    values: TensorLike,
    shape: Ints | None = None,
    dtype: DTypeLike | None = None,
    place: PlaceLike | None = None,
    stop_gradient: bool | None = None,
) -> Tensor:
    """Return a COO tensor of `indices`, [sparse axes, entries], and `values`, [entries, ...].

    Entries may be in any order, and duplicates mean their sum. Without `shape`, each size is the
    largest index plus one. `stop_gradient` follows `values` unless it is given.
    """
    as_place(place, "sparse_coo_tensor")
    return _finish(
        _C.sparse_coo_tensor(_index(indices), as_tensor(values, dtype), shape), stop_gradient
    )


def sparse_csr_tensor(
    crows: TensorLike,
    cols: TensorLike,
    values: TensorLike,
    shape: Ints,
    dtype: DTypeLike | None = None,
    place: PlaceLike | None = None,
    stop_gradient: bool | None = None,
) -> Tensor:
    """Return a CSR matrix, or a batch of them, in which each one's `crows` start again at 0.

    `stop_gradient` follows `values` unless it is given.
    """
    as_place(place, "sparse_csr_tensor")
    return _finish(
        _C.sparse_csr_tensor(_index(crows), _index(cols), as_tensor(values, dtype), shape),
        stop_gradient,
    )
