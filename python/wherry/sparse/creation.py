"""The sparse constructors. They copy and check the indices, and share the values.

A pattern is built on the host, so indices are read where they are and never sent to a device.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _C
from .._core import modes
from .._core.arguments import int_list
from .._core.constants import COO, CSR
from .._core.conversion import as_tensor_on, index_on
from .._core.dtypes import DTypeLike, or_default
from .._core.places import HOST, Device, PlaceLike, resolve_device
from .._core.sizes import size_list
from .._core.tensor import Tensor
from .._core.transfer import DeviceGuard, common_device, to_device
from .._core.types import Ints, TensorLike

__all__ = ["diags", "eye", "from_scipy", "sparse_coo_tensor", "sparse_csr_tensor"]


def _device(operation: str, place: PlaceLike | None, *parts: object) -> Device:
    """Without `place`, it is where the first tensor among the parts is."""
    return (common_device(parts) if place is None else None) or resolve_device(place, operation)


def _index(data: TensorLike, device: Device, what: str) -> Tensor:
    """An empty list has no type of its own, and narrow integers are widened."""
    index = to_device(data, device) if isinstance(data, _C.Handle) else index_on(device, data, what)
    empty = not isinstance(data, _C.Handle | np.ndarray) and 0 in _C.shape(index)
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
    largest index plus one. `place` and `stop_gradient` follow `values` unless they are given.
    """
    device = _device("sparse_coo_tensor", place, values, indices)
    indices = _index(indices, common_device([indices]) or HOST, "sparse_coo_tensor: indices")
    values = as_tensor_on(device, values, dtype, "sparse_coo_tensor: values")
    return _finish(_C.sparse_coo_tensor(indices, values, shape), stop_gradient)


def sparse_csr_tensor(
    crows: TensorLike,
    cols: TensorLike,
    values: TensorLike,
    shape: Ints | None = None,
    dtype: DTypeLike | None = None,
    place: PlaceLike | None = None,
    stop_gradient: bool | None = None,
) -> Tensor:
    """Return a CSR matrix, or a batch of them, in which each one's `crows` start again at 0.

    Without `shape` it is the least that holds the entries.
    `place` and `stop_gradient` follow `values` unless they are given.
    """
    device = _device("sparse_csr_tensor", place, values, cols, crows)
    index_device = common_device([cols, crows]) or HOST
    starts = _index(crows, index_device, "sparse_csr_tensor: crows")
    columns = _index(cols, index_device, "sparse_csr_tensor: cols")
    stored = as_tensor_on(device, values, dtype, "sparse_csr_tensor: values")
    shape = _least_csr_shape(starts, columns) if shape is None else shape
    return _finish(_C.sparse_csr_tensor(starts, columns, stored, shape), stop_gradient)


def _least_csr_shape(crows: Tensor, cols: Tensor) -> list[int]:
    """Each matrix of a batch shows itself by a fall in `crows`, so an empty one needs a shape."""
    crows = crows.flatten()
    matrices = 1 + int((crows[1:] < crows[:-1]).sum())
    sizes = [max(len(crows) // matrices - 1, 0), int(cols.max()) + 1 if cols.size else 0]
    return sizes if matrices == 1 else [matrices, *sizes]


def from_scipy(
    a: Any,
    dtype: DTypeLike | None = None,
    place: PlaceLike | None = None,
    stop_gradient: bool = True,
) -> Tensor:
    """Return a copy of a SciPy sparse array or matrix: CSR for a CSR matrix, and otherwise COO."""
    from ._scipy import host_tensor

    device = resolve_device(place, "from_scipy")
    with modes.eager():
        return _finish(as_tensor_on(device, host_tensor(a), dtype, "from_scipy: a"), stop_gradient)


def _layout(operation: str, format: str) -> int:
    if format not in ("coo", "csr"):
        raise ValueError(f"{operation}: format must be 'coo' or 'csr', not {format!r}")
    return COO if format == "coo" else CSR


def eye(
    num_rows: int,
    num_columns: int | None = None,
    dtype: DTypeLike | None = None,
    format: str = "coo",
    place: PlaceLike | None = None,
) -> Tensor:
    """Return a sparse matrix with ones on its diagonal."""
    columns = num_rows if num_columns is None else num_columns
    with DeviceGuard(resolve_device(place, "eye")):
        return _C.sparse_eye(num_rows, columns, or_default(dtype), _layout("eye", format))


def diags(
    diagonals: TensorLike | Sequence[TensorLike],
    offsets: Ints = 0,
    shape: Ints | None = None,
    dtype: DTypeLike | None = None,
    format: str = "coo",
    place: PlaceLike | None = None,
) -> Tensor:
    """Return a sparse matrix from one diagonal and its offset, or from a list of each.

    Without `shape` it is the square that fits the first. A diagonal may be one number. Without
    `dtype`, the diagonals' dtypes promote.
    """
    listed: Any = diagonals if np.ndim(offsets) else [diagonals]  # type: ignore[arg-type]
    device = _device("diags", place, *listed)
    parts = [as_tensor_on(device, part, dtype) for part in listed]
    # Python's numbers take the precision of the other diagonals.
    widest = max((part.dtype for part in parts), key=lambda each: each.value, default=None)
    parts = [
        part
        if part.dtype == widest or isinstance(given, _C.Handle | np.ndarray | np.generic)
        else as_tensor_on(device, given, widest)
        for given, part in zip(listed, parts, strict=True)
    ]
    places = int_list(offsets)
    if shape is None and parts and places and parts[0].ndim == 1:
        shape = [parts[0].shape[0] + abs(places[0])] * 2
    sizes = [] if shape is None else size_list(shape)
    if len(sizes) != 2:
        raise ValueError(f"diags: shape must be two sizes, not {shape}")
    return _C.sparse_diags(parts, places, sizes[0], sizes[1], _layout("diags", format))
