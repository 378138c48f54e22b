"""Sparse tensors from the arrays of SciPy's storage formats, which may hold anything."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from numpy.typing import NDArray

from .. import _C
from .._core import modes
from .._core.constants import MAX_RANK
from .._core.conversion import tensor_on
from .._core.places import HOST
from .._core.tensor import Tensor
from .._core.transfer import DeviceGuard

_Arrays: TypeAlias = Mapping[str, NDArray[Any] | Tensor]

# The arrays of each format, by SciPy's names.
PARTS = {
    "coo": ("data", "coords"),
    "csr": ("data", "indices", "indptr"),
    "csc": ("data", "indices", "indptr"),
    "bsr": ("data", "indices", "indptr"),
    "dia": ("data", "offsets"),
}


def numbers(array: NDArray[Any]) -> Tensor:
    """Return a copy of `array` on the CPU, taking uint16 for integers and not for bfloat16."""
    if array.dtype.kind == "u" and array.itemsize == 2:
        signed = tensor_on(HOST, array.view(array.dtype.str.replace("u", "i")), "int32")
        return _C.bitwise_and(signed, 0xFFFF)
    return tensor_on(HOST, array)


def _part(arrays: _Arrays, name: str, rank: int) -> Tensor:
    array = arrays[name]
    if array.ndim != rank:
        raise ValueError(f"{name} must have {rank} axes, but has shape {list(array.shape)}")
    if not isinstance(array, Tensor):
        if array.dtype.kind not in "biufc" or array.dtype.char in "gG":
            raise ValueError(f"{name} must hold numbers of at most 64 bits, not {array.dtype}")
        array = numbers(array)
    if name == "data" or array.dtype.name == "INT32":
        return array
    if "INT" not in array.dtype.name:
        raise ValueError(f"{name} must hold integers, not {array.dtype.name.lower()}")
    return array.astype("int64")


def _compressed(arrays: _Arrays, data: Tensor, lines: int, length: int) -> Tensor:
    """Return a CSR tensor. SciPy lets the arrays run on past the last pointer."""
    indptr, indices = _part(arrays, "indptr", 1), _part(arrays, "indices", 1)
    if len(indptr) != lines + 1:
        raise ValueError(f"indptr must have {lines + 1} elements, not {len(indptr)}")
    count = int(indptr[-1])
    if len(indices) != len(data) or not 0 <= count <= len(data):
        raise ValueError(
            f"indptr ends at {count}, but there are {len(indices)} indices and {len(data)} values"
        )
    if indptr.dtype != indices.dtype:
        indptr, indices = indptr.astype("int64"), indices.astype("int64")
    return _C.sparse_csr_tensor(indptr, indices[:count], data[:count], [lines, length])


def _from_coo(arrays: _Arrays, shape: list[int]) -> Tensor:
    coords = _part(arrays, "coords", 2)
    if len(coords) != len(shape):
        raise ValueError(f"coords has {len(coords)} axes, but the shape is {shape}")
    return _C.sparse_coo_tensor(coords, _part(arrays, "data", 1), shape)


def _from_csr(arrays: _Arrays, shape: list[int]) -> Tensor:
    if len(shape) == 2:
        return _compressed(arrays, _part(arrays, "data", 1), *shape)
    row = _compressed(arrays, _part(arrays, "data", 1), 1, shape[0])
    return _C.sparse_coo_tensor(row.cols()[None], row.values(), shape)


def _from_csc(arrays: _Arrays, shape: list[int]) -> Tensor:
    flipped = _compressed(arrays, _part(arrays, "data", 1), shape[1], shape[0]).to_sparse_coo()
    return _C.sparse_coo_tensor(flipped.indices()[::-1], flipped.values(), shape)


def _entries(rows: Tensor, columns: Tensor, sizes: list[int]) -> Tensor:
    return _C.stack([_C.expand(x, sizes).flatten() for x in (rows, columns)], 0)


def _nothing(data: Tensor, shape: list[int]) -> Tensor:
    """An array of no elements may claim any size along its other axes, so it is not walked."""
    return _C.sparse_coo_tensor(_C.full(0, "int64", [2, 0]), _C.full(0, data.dtype, [0]), shape)


def _from_bsr(arrays: _Arrays, shape: list[int]) -> Tensor:
    data = _part(arrays, "data", 3)
    count, height, width = data.shape
    if not height or not width or shape[0] % height or shape[1] % width:
        raise ValueError(f"blocks of shape {[height, width]} do not tile the shape {shape}")
    numbered = _C.arange(0, count, 1, "int64")
    blocks = _compressed(arrays, numbered, shape[0] // height, shape[1] // width).to_sparse_coo()
    if not blocks.nnz():
        return _nothing(data, shape)
    corners = blocks.indices().astype("int64")[:, :, None, None]
    rows = corners[0] * height + _C.arange(0, height, 1, "int64")[:, None]
    columns = corners[1] * width + _C.arange(0, width, 1, "int64")
    values = _C.index_select(data, blocks.values(), 0)
    return _C.sparse_coo_tensor(_entries(rows, columns, values.shape), values.flatten(), shape)


def _from_dia(arrays: _Arrays, shape: list[int]) -> Tensor:
    """Element j of a diagonal lies in column j. As in SciPy, its zeros are padding."""
    data, offsets = _part(arrays, "data", 2), _part(arrays, "offsets", 1).astype("int64")
    if len(data) != len(offsets):
        raise ValueError(f"data has {len(data)} diagonals, but there are {len(offsets)} offsets")
    data = data[:, : shape[1]]
    if not data.size:
        return _nothing(data, shape)
    columns = _C.arange(0, data.shape[1], 1, "int64")
    rows = columns - offsets[:, None]  # one that wraps is negative, so it is dropped
    kept = _C.nonzero(((rows >= 0) & (rows < shape[0]) & data.astype("bool")).flatten()).flatten()
    return _C.sparse_coo_tensor(
        _C.index_select(_entries(rows, columns, data.shape), kept, 1),
        _C.index_select(data.flatten(), kept, 0),
        shape,
    )


_READERS = {
    "coo": _from_coo,
    "csr": _from_csr,
    "csc": _from_csc,
    "bsr": _from_bsr,
    "dia": _from_dia,
}


def from_arrays(format: str, shape: Sequence[int], arrays: _Arrays) -> Tensor:
    """Return a tensor on the CPU: CSR for a CSR matrix, and otherwise COO.

    `arrays` has the names in `PARTS`, with `coords` as one array of [axes, entries]. NumPy's
    arrays are copied. Anything wrong is a `ValueError`, which does not name the operation.
    """
    if format not in PARTS:
        raise ValueError(f"the format must be one of {', '.join(PARTS)}, not {format!r}")
    sizes = [int(size) for size in shape]
    ranks = {"coo": range(1, MAX_RANK + 1), "csr": (1, 2)}.get(format, (2,))
    if len(sizes) not in ranks or not all(0 <= size < 2**63 for size in sizes):
        raise ValueError(f"the format {format} cannot have shape {sizes}")
    if missing := [name for name in PARTS[format] if name not in arrays]:
        raise ValueError(f"the format {format} needs an array {missing[0]!r}")
    with modes.eager(), DeviceGuard(HOST):
        return _READERS[format](arrays, sizes)
