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
    """Return a COO tensor, which lists each entry's position and its value.

    Entries may be in any order, and duplicates mean their sum. The indices are copied and checked.
    A tensor of values is shared, and gradients reach it.

    Args:
        indices: Integers of [sparse axes, entries]. Each column is one position.
        values: [entries], or [entries, dense axes...] if each position holds a block.
        shape: The sizes of the sparse axes, then of the dense ones. By default each sparse size is
            the largest index plus one.
        dtype: The dtype to cast `values` to.
        place: The device. By default it is that of `values` or `indices`, if one is a tensor.
        stop_gradient: False gives the result a gradient, and True cuts it off from `values`. By
            default it follows `values`.

    Returns:
        A COO tensor of `shape`, with its entries as they were given.

    Examples:
        >>> rows, columns = [0, 1, 1], [2, 0, 0]
        >>> a = wherry.sparse.sparse_coo_tensor([rows, columns], [1.0, 2.0, 3.0], [2, 3])
        >>> a.to_dense().tolist()
        [[0.0, 0.0, 1.0], [5.0, 0.0, 0.0]]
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
    """Return a CSR matrix, which lists its entries row by row, or a batch of such matrices.

    Row i has the entries from `crows[i]` up to `crows[i + 1]`. A batch joins its matrices' arrays
    end to end, and each one's `crows` start again at 0. The indices are copied and checked. A
    tensor of values is shared, and gradients reach it.

    Args:
        crows: Where each row starts, and then where the last ends; [rows + 1] for each matrix.
        cols: Each entry's column, [entries].
        values: Each entry's value, [entries]. Dense axes may follow, if `shape` ends in them.
        shape: [rows, columns] or [batch, rows, columns]. By default it is the least that holds the
            entries; give it for a batch that has an empty matrix.
        dtype, place, stop_gradient: As in `sparse_coo_tensor`; by default they follow `values`.

    Returns:
        A CSR tensor of `shape`.

    Examples:
        >>> a = wherry.sparse.sparse_csr_tensor([0, 2, 3], [0, 2, 1], [1.0, 2.0, 3.0], [2, 3])
        >>> a.to_dense().tolist()
        [[1.0, 0.0, 2.0], [0.0, 3.0, 0.0]]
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
    """Return a copy of a SciPy sparse array or matrix. `Tensor.to_scipy` goes the other way.

    Args:
        a: In any of SciPy's formats.
        dtype: By default that of `a`, which is often float64.
        place: By default the current device.
        stop_gradient: False gives the result a gradient.

    Returns:
        A tensor of the shape of `a`, which is CSR for a CSR matrix, and otherwise COO.

    Examples:
        >>> import scipy.sparse
        >>> a = wherry.sparse.from_scipy(scipy.sparse.csr_array([[0, 2], [3, 0]]), "float32")
        >>> a.is_sparse_csr(), a.cols().tolist(), a.values().tolist()
        (True, [1, 0], [2.0, 3.0])
    """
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
    """Return a sparse matrix with ones on its diagonal.

    Args:
        num_rows: The number of rows.
        num_columns: The number of columns; by default `num_rows`.
        dtype: By default that of `get_default_dtype`.
        format: "coo" or "csr".
        place: By default the current device.

    Returns:
        A sparse matrix of [num_rows, num_columns].

    Examples:
        >>> wherry.sparse.eye(2, 3).to_dense().tolist()
        [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0]]
    """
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

    Args:
        diagonals: Each is a vector as long as its diagonal, or one number to repeat along it.
        offsets: 0 is the main diagonal, 1 the one above it, and -1 the one below.
        shape: [rows, columns]. By default it is the square that fits the first diagonal, which must
            then be a vector.
        dtype: By default the diagonals' dtypes promote.
        format: "coo" or "csr".
        place: The device. By default it is that of the first diagonal that is a tensor.

    Returns:
        A sparse matrix of `shape`.

    Examples:
        >>> wherry.sparse.diags([[1, 2, 3], -1], [0, 1]).to_dense().tolist()
        [[1, -1, 0], [0, 2, -1], [0, 0, 3]]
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
