"""Moving elements between files and tensors, a piece at a time, so that no second copy is made."""

import math
import os
import re
import reprlib
from collections.abc import Callable, Iterator, Sequence
from typing import IO, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .. import _C
from .._core import dtypes
from .._core.constants import MAX_RANK
from .._core.conversion import is_uint16, tensor_on
from .._core.places import HOST
from .._core.tensor import Tensor
from ..sparse._formats import numbers

Array: TypeAlias = Tensor | NDArray[Any]
Finish: TypeAlias = Callable[[Tensor], Any]  # from a loaded tensor to what the caller gets

FROM_PYTORCH = "it is PyTorch's own format; have PyTorch write safetensors instead"

_PIECE = 1 << 20

_brief = reprlib.Repr()
_brief.maxlevel, _brief.maxstring, _brief.maxtuple = 2, 100, 8
shown = _brief.repr  # for messages, of values that may be of any size


def dtype_of(array: Array) -> np.dtype[Any]:
    return dtypes.NUMPY_DTYPES[_C.dtype(array)] if isinstance(array, Tensor) else array.dtype


def size_of(array: Array) -> int:
    return math.prod(array.shape) * dtype_of(array).itemsize


def pieces(array: Array) -> Iterator[bytes]:
    """Yield the elements in row-major order."""
    if isinstance(array, Tensor):
        array = array.detach() if _C.place_of(array) == HOST else array.numpy()
    size = size_of(array)
    if size <= _PIECE:
        yield (array.numpy() if isinstance(array, Tensor) else array).tobytes()
        return
    rows = _PIECE // (size // len(array))
    for start in range(0, len(array), rows or 1):
        yield from pieces(array[start : start + rows] if rows else array[start])


class Source:
    """The rest of a file. Nothing is read or allocated on a claim that passes its end."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file = file
        self.position = file.tell()
        self.end = file.seek(0, os.SEEK_END)
        self.size = max(self.end - self.position, 0)
        file.seek(self.position)

    def seek(self, position: int) -> None:
        self.position = position
        self.file.seek(position)

    def need(self, size: int) -> None:
        if not 0 <= size <= self.end - self.position:
            raise ValueError(
                f"it is cut short or damaged: {size} bytes should follow byte {self.position}, "
                f"and it has {self.end}"
            )

    def read(self, size: int) -> bytes:
        self.need(size)
        data = self.file.read(size)
        while len(data) < size:
            if not (more := self.file.read(size - len(data))):
                raise ValueError("it was cut short while it was read")
            data += more
        self.position += size
        return data

    def peek(self, size: int) -> bytes:
        data = self.read(min(size, self.end - self.position)) if self.size else b""
        self.seek(self.position - len(data))
        return data


def checked_shape(shape: object) -> list[int]:
    if (
        not isinstance(shape, list | tuple)
        or len(shape) > MAX_RANK
        or not all(type(size) is int and 0 <= size < 2**63 for size in shape)
    ):
        raise ValueError(f"a shape must be at most {MAX_RANK} sizes, not {shown(shape)}")
    return list(shape)


def check_size(what: str, shape: Sequence[int], dtype: np.dtype[Any], size: int) -> None:
    if math.prod(shape) * dtype.itemsize != size:
        raise ValueError(f"{what} has {size} bytes, which is not {dtype} of shape {list(shape)}")


def number_type(code: str) -> np.dtype[Any]:
    """Return the dtype of a code such as '<f4'. NumPy parses only the codes listed here."""
    if not re.fullmatch("[<>|=]?(b1|[iu][1248]|f[248]|c8|c16)", code):
        raise ValueError(f"an array must hold numbers of at most 64 bits, not {shown(code)}")
    return np.dtype(code)


def _converted(data: bytes, dtype: np.dtype[Any], shape: list[int], bfloat16: bool) -> Tensor:
    if dtype.kind == "b":  # a file may hold any byte for true
        return _C.from_buffer(data, "uint8", shape).astype("bool")
    array = np.frombuffer(data, dtype).reshape(shape)
    return tensor_on(HOST, array, "bfloat16") if bfloat16 and is_uint16(array) else numbers(array)


def read_tensor(
    read: Callable[[int], bytes], dtype: np.dtype[Any], shape: list[int], bfloat16: bool
) -> Tensor:
    """Read a tensor whose size has been checked. With `bfloat16`, uint16 holds its bits."""
    count, step = math.prod(shape), _PIECE // dtype.itemsize
    if count <= step:
        return _converted(read(count * dtype.itemsize), dtype, shape, bfloat16)
    x = _C.full(0, _converted(b"", dtype, [0], bfloat16).dtype, shape)
    flat = _C.reshape(x, [count])
    for start in range(0, count, step):
        length = min(step, count - start)
        piece = _converted(read(length * dtype.itemsize), dtype, [length], bfloat16)
        _C.assign(flat[start : start + length], piece)
    return x


def reordered(x: Tensor, axes: Sequence[int]) -> Tensor:
    """Return a row-major tensor, from one that was stored with its axes in another order."""
    return x if list(axes) == sorted(axes) else _C.clone(_C.transpose(x, axes))
