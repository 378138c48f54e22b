"""MKL's sparse BLAS through its C API, where the environment has the library."""

import ctypes
import re
import sys
import weakref
from collections.abc import Callable
from ctypes import byref, c_int, c_void_p
from functools import cache
from pathlib import Path

import numpy as np
from numpy.ctypeslib import as_array, as_ctypes_type

PLAIN, TRANSPOSED, GENERAL, ROW_MAJOR, BASE_ZERO = 10, 11, 20, 101, 0
EXPECTED_CALLS = 1_000_000

PATH = max(Path(sys.prefix, "lib").glob("libmkl_rt.so.*"), default=None)


class Description(ctypes.Structure):
    _fields_ = (("type", c_int), ("mode", c_int), ("diag", c_int))


@cache
def _library() -> ctypes.CDLL:
    return ctypes.CDLL(str(PATH))


def version() -> str:
    text = ctypes.create_string_buffer(256)
    _library().MKL_Get_Version_String(text, len(text))
    return re.search(r"Version ([\d.]+)", text.value.decode())[1]


def set_num_threads(count: int) -> None:
    _library().MKL_Set_Num_Threads(count)


def _call(name: str, *arguments) -> None:
    if status := getattr(_library(), f"mkl_sparse_{name}")(*arguments):
        raise RuntimeError(f"mkl_sparse_{name} returned status {status}")


def _address(array: np.ndarray) -> c_void_p:
    return c_void_p(array.ctypes.data)


class Handle:
    """One of MKL's matrices. It borrows the memory of the SciPy matrix that it is made from."""

    def __init__(self, scalar: type, borrowed: object = None) -> None:
        self.pointer, self.scalar, self.borrowed = c_void_p(), scalar, borrowed
        self.letter = "s" if scalar is ctypes.c_float else "d"
        weakref.finalize(self, _library().mkl_sparse_destroy, self.pointer)

    @staticmethod
    def of(a) -> "Handle":
        handle = Handle(as_ctypes_type(a.dtype), a)
        if a.format == "csr":
            parts = map(_address, (a.indptr, a.indptr[1:], a.indices, a.data))
        else:
            parts = a.nnz, *map(_address, (a.row, a.col, a.data))
        name = f"{handle.letter}_create_{a.format}"
        _call(name, byref(handle.pointer), BASE_ZERO, *a.shape, *parts)
        return handle

    def _derive(self, name: str, *arguments) -> "Handle":
        result = Handle(self.scalar)
        _call(name, *arguments, byref(result.pointer))
        return result

    def csr(self, operation: int = PLAIN) -> "Handle":
        return self._derive("convert_csr", self.pointer, operation)

    def plus(self, other: "Handle") -> "Handle":
        operands = self.pointer, self.scalar(1), other.pointer
        return self._derive(f"{self.letter}_add", PLAIN, *operands)

    def times(self, other: "Handle") -> "Handle":
        return self._derive("spmm", PLAIN, self.pointer, other.pointer)

    def ordered(self) -> "Handle":
        _call("order", self.pointer)
        return self

    def scipy(self):
        from scipy.sparse import csr_array

        base, rows, columns = c_int(), c_int(), c_int()
        starts, ends, cols, values = (ctypes.POINTER(t)() for t in (*[c_int] * 3, self.scalar))
        outputs = map(byref, (base, rows, columns, starts, ends, cols, values))
        _call(f"{self.letter}_export_csr", self.pointer, *outputs)
        crows = np.append(as_array(starts, [rows.value]), ends[rows.value - 1])
        parts = as_array(values, [crows[-1]]), as_array(cols, [crows[-1]]), crows
        return csr_array(parts, (rows.value, columns.value), copy=True)


def product(a, x: np.ndarray, out: np.ndarray, optimise: bool) -> Callable[[], np.ndarray]:
    """Each call writes `a @ x` into `out`. Matrices are row-major, MKL's faster layout."""
    handle, general = Handle.of(a), Description(GENERAL)
    kind, layout, x_stride, out_stride = "mv", (), (), ()
    if x.ndim == 2:
        width = x.shape[1]
        kind, layout, x_stride, out_stride = "mm", (ROW_MAJOR,), (width, width), (width,)
    if optimise:
        hint = handle.pointer, PLAIN, general, *layout, *x.shape[1:], EXPECTED_CALLS
        _call(f"set_{kind}_hint", *hint)
        _call("optimize", handle.pointer)
    left = PLAIN, handle.scalar(1), handle.pointer, general, *layout
    arguments = *left, _address(x), *x_stride, handle.scalar(0), _address(out), *out_stride
    name = f"{handle.letter}_{kind}"

    def run(_borrowed: tuple = (handle, x)) -> np.ndarray:
        _call(name, *arguments)
        return out

    return run
