"""One of NumPy's arrays, alone in a file or as a member of an archive."""

import io
import math
import sys
import tokenize
from collections.abc import Callable
from typing import Any

import numpy as np

from .._core.tensor import Tensor
from ._arrays import Finish, Source, check_size, checked_shape, number_type, read_tensor, reordered

_MAX_HEADER = 10_000
_MAX_EMPTY_ITEMS = 1 << 20  # texts and lists that take no bytes of the file

# What NumPy's reader lets through from Python's parser, on a damaged header.
_DAMAGED = (SyntaxError, TypeError, LookupError, MemoryError, OverflowError, tokenize.TokenError)


class Npy:
    """An array whose header has been read. `read` gives at most `size` bytes in all."""

    def __init__(self, read: Callable[[int], bytes], size: int) -> None:
        magic = read(8) if size >= 8 else b""
        if magic[:6] != np.lib.format.MAGIC_PREFIX or magic[6] not in (1, 2, 3):
            raise ValueError("it is not a NumPy array")
        # Version 3 differs from 2 only in how it spells the names of fields, which are refused.
        width, parse = (
            (2, np.lib.format.read_array_header_1_0)
            if magic[6] == 1
            else (4, np.lib.format.read_array_header_2_0)
        )
        length = int.from_bytes(prefix := read(width), "little")
        if length > min(size - 8 - width, _MAX_HEADER):
            raise ValueError(f"it claims a header of {length} bytes")
        try:
            shape, self._fortran, self.dtype = parse(io.BytesIO(prefix + read(length)))
        except _DAMAGED as error:
            raise ValueError(f"its header is damaged: {error}") from None
        if self.dtype.kind == "V":
            raise ValueError(f"its header does not describe an array of numbers: {self.dtype}")
        self.shape = checked_shape(shape)
        self.size = size - 8 - width - length  # of what follows the header
        self.is_text = self.dtype.kind in "SU"
        self._read = read

    def tensor(self, bfloat16: bool = False) -> Tensor:
        dtype = number_type(self.dtype.str)
        check_size("it", self.shape, dtype, self.size)
        step = -1 if self._fortran else 1
        x = read_tensor(self._read, dtype, self.shape[::step], bfloat16)
        return reordered(x, range(x.ndim)[::step])

    def texts(self) -> Any:
        """Return nested lists of `str` or `bytes`, or for an array of no axes its one text."""
        check_size("it", self.shape, self.dtype, self.size)
        if math.prod(size or 1 for size in self.shape) > max(self.size, _MAX_EMPTY_ITEMS):
            raise ValueError(f"it claims empty texts of shape {self.shape}")
        data = self._read(self.size)
        if self.dtype.kind == "U":
            codes = np.frombuffer(data, f"{self.dtype.byteorder}u4")
            if codes.max(initial=0) > sys.maxunicode:
                raise ValueError("its text is not Unicode")
        return np.ndarray(
            self.shape, self.dtype, data, order="F" if self._fortran else "C"
        ).tolist()

    def contents(self, finish: Finish) -> Any:
        return self.texts() if self.is_text else finish(self.tensor())


def read(source: Source, finish: Finish) -> Any:
    """Read one array, and stop after it: `numpy.save` may write several to one open file."""
    array = Npy(source.read, source.size)
    array.size = min(array.size, math.prod(array.shape) * array.dtype.itemsize)
    return array.contents(finish)
