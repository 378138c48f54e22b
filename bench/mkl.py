"""MKL's sparse BLAS through its C API, where the environment has the library."""

import ctypes
import re
import sys
import weakref
from ctypes import byref, c_float, c_int, c_void_p
from pathlib import Path

import numpy as np
import scipy.sparse

NON_TRANSPOSE, GENERAL, ROW_MAJOR, COLUMN_MAJOR = 10, 20, 101, 102

_path = max(Path(sys.prefix, "lib").glob("libmkl_rt.so.*"), default=None)
_library = ctypes.CDLL(str(_path)) if _path else None
available = _library is not None


class Description(ctypes.Structure):
    _fields_ = (("type", c_int), ("mode", c_int), ("diag", c_int))


def version() -> str:
    if not available:
        return "absent"
    text = ctypes.create_string_buffer(256)
    _library.MKL_Get_Version_String(text, len(text))
    return re.search(r"Version ([\d.]+)", text.value.decode())[1]


def set_num_threads(count: int) -> None:
    if available:
        _library.MKL_Set_Num_Threads(count)


def _check(status: int) -> None:
    if status:
        raise RuntimeError(f"MKL's sparse BLAS returned status {status}")


def _address(array: np.ndarray) -> c_void_p:
    return c_void_p(array.ctypes.data)


class Product:
    """Writes `a @ x` into `out` on each call. `x` and `out` are both in C or in Fortran order."""

    def __init__(
        self, a: scipy.sparse.csr_array, x: np.ndarray, out: np.ndarray, optimise: bool
    ) -> None:
        self.a, self.x, self.out = a, x, out  # MKL borrows their memory
        rows, columns = a.shape
        width = x.shape[1]
        layout, x_stride, out_stride = (
            (ROW_MAJOR, width, width) if x.flags.c_contiguous else (COLUMN_MAJOR, columns, rows)
        )
        handle, general = c_void_p(), Description(GENERAL)
        arrays = map(_address, (a.indptr, a.indptr[1:], a.indices, a.data))
        _check(_library.mkl_sparse_s_create_csr(byref(handle), 0, rows, columns, *arrays))
        weakref.finalize(self, _library.mkl_sparse_destroy, handle)
        if optimise:
            calls = 1_000_000
            hint = (handle, NON_TRANSPOSE, general, layout, width, calls)
            _check(_library.mkl_sparse_set_mm_hint(*hint))
            _check(_library.mkl_sparse_optimize(handle))
        self._arguments = (
            *(NON_TRANSPOSE, c_float(1), handle, general, layout),
            *(_address(x), width, x_stride, c_float(0), _address(out), out_stride),
        )

    def __call__(self) -> np.ndarray:
        _check(_library.mkl_sparse_s_mm(*self._arguments))
        return self.out
