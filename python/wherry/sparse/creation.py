"""The sparse constructors. They copy and check the indices, and share the values."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from .. import _C
from .._creation import as_tensor
from .._dtype import or_default
from .._place import PlaceLike, as_place
from .._shape import int_list

if TYPE_CHECKING:
    from collections.abc import Sequence

    from .._dtype import DTypeLike
    from .._tensor import Tensor
    from .._types import Ints, TensorLike

__all__ = ["diags", "eye", "sparse_coo_tensor", "sparse_csr_tensor"]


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


def _layout(operation: str, format: str) -> int:
    if format not in ("coo", "csr"):
        raise ValueError(f"{operation}: format must be 'coo' or 'csr', not {format!r}")
    return 1 if format == "coo" else 2


def eye(
    num_rows: int,
    num_columns: int | None = None,
    dtype: DTypeLike | None = None,
    format: str = "coo",
) -> Tensor:
    """Return a sparse matrix with ones on its diagonal."""
    columns = num_rows if num_columns is None else num_columns
    return _C.sparse_eye(num_rows, columns, or_default(dtype), _layout("eye", format))


def diags(
    diagonals: TensorLike | Sequence[TensorLike],
    offsets: Ints = 0,
    shape: Ints | None = None,
    dtype: DTypeLike | None = None,
    format: str = "coo",
) -> Tensor:
    """Return a sparse matrix from one diagonal and its offset, or from a list of each.

    Without `shape` it is the square that fits the first. A diagonal may be one number.
    """
    listed = diagonals if np.ndim(offsets) else [diagonals]  # type: ignore[arg-type]
    parts = [as_tensor(part, dtype) for part in listed]  # type: ignore[union-attr]
    places = int_list(offsets)
    if shape is None and parts and places and parts[0].ndim == 1 and parts[0].shape[0] >= 0:
        shape = [parts[0].shape[0] + abs(places[0])] * 2
    sizes = [] if shape is None else int_list(shape)
    if len(sizes) != 2:
        raise ValueError(f"diags: shape must be two sizes, not {shape}")
    return _C.sparse_diags(parts, places, sizes[0], sizes[1], _layout("diags", format))
