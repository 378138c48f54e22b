"""cuSPARSE's generic API on PyTorch's float32 buffers, in the default stream.

Descriptors, workspace, preprocessing and the result are all made before the first call.
"""

import ctypes
import weakref
from ctypes import byref, c_char_p, c_float, c_int, c_int64, c_size_t, c_void_p
from functools import cache

import torch

from ..inputs import Matrix

# From cusparse.h and library_types.h.
PLAIN, TRANSPOSED, COLUMN_MAJOR, ROW_MAJOR, INDEX_32, BASE_ZERO, REAL_32 = 0, 1, 1, 2, 2, 0, 0
SPMV_ALGORITHMS = {"alg1": 2, "alg2": 3}
SPMM_ALGORITHMS = {"default": 0, "alg1": 4, "alg2": 6, "alg3": 12}
SDDMM_DEFAULT = 0

ONE, ZERO = c_float(1), c_float(0)
UNWRITTEN = 1e6  # finite, since a routine may multiply the old result by zero


@cache
def _library() -> ctypes.CDLL:
    """The copy that PyTorch has loaded, which the loader knows by this name."""
    library = ctypes.CDLL("libcusparse.so.12")
    library.cusparseGetErrorString.restype = c_char_p
    return library


def _check(status: int) -> None:
    if status:
        raise RuntimeError(_library().cusparseGetErrorString(status).decode())


def _call(name: str, *arguments) -> None:
    _check(getattr(_library(), f"cusparse{name}")(*arguments))


@cache
def _handle() -> c_void_p:
    handle = c_void_p()
    _call("Create", byref(handle))
    return handle


def version() -> str:
    number = c_int()
    _call("GetVersion", _handle(), byref(number))
    return f"{number.value // 1000}.{number.value // 100 % 10}.{number.value % 100}"


def _address(x: torch.Tensor) -> c_void_p:
    return c_void_p(x.data_ptr())


class Routine:
    """`out = left @ right` on each call."""

    def __init__(self, out: torch.Tensor, *borrowed: object) -> None:
        self.out, self.borrowed = out, borrowed

    def _describe(self, kind: str, destroyer: str, *arguments) -> c_void_p:
        descriptor = c_void_p()
        _call(f"Create{kind}", byref(descriptor), *arguments)
        weakref.finalize(self, _call, f"Destroy{destroyer}", descriptor)
        return descriptor

    def csr(self, a: Matrix, values: torch.Tensor) -> c_void_p:
        sizes = map(c_int64, (*a.shape, a.entries))
        arrays = map(_address, (a.crows, a.cols, values))
        types = INDEX_32, INDEX_32, BASE_ZERO, REAL_32
        return self._describe("Csr", "SpMat", *sizes, *arrays, *types)

    def dense(self, x: torch.Tensor, as_transpose: bool = False) -> c_void_p:
        """Contiguous `x`; or the same memory as its transpose, in column-major order."""
        if x.ndim == 1:
            return self._describe("DnVec", "DnVec", c_int64(len(x)), _address(x), REAL_32)
        shape, order = (x.shape[::-1], COLUMN_MAJOR) if as_transpose else (x.shape, ROW_MAJOR)
        sizes = map(c_int64, (*shape, x.shape[1]))
        return self._describe("DnMat", "DnMat", *sizes, _address(x), REAL_32, order)

    def plan(self, name: str, operations: tuple, operands: tuple, algorithm: int) -> "Routine":
        """Past their `operations`, SpMV, SpMM and SDDMM all take the same arguments."""
        left, right, out = operands
        common = _handle(), *operations, byref(ONE), left, right, byref(ZERO), out, REAL_32
        size = c_size_t()
        _call(f"{name}_bufferSize", *common, algorithm, byref(size))
        self.workspace = self.out.new_empty(max(size.value, 16), dtype=torch.uint8)
        self.arguments = (*common, algorithm, _address(self.workspace))
        self.function = getattr(_library(), f"cusparse{name}")
        if algorithm or name == "SDDMM":  # the default product stands for one without the step
            _call(f"{name}_preprocess", *self.arguments)
        return self

    def __call__(self) -> torch.Tensor:
        if status := self.function(*self.arguments):
            _check(status)
        return self.out


def result_for(a: Matrix, x: torch.Tensor) -> torch.Tensor:
    return x.new_full((a.shape[0], *x.shape[1:]), UNWRITTEN)


def product(a: Matrix, x: torch.Tensor, out: torch.Tensor, algorithm: int) -> Routine:
    """`a @ x`, for a vector or a matrix."""
    routine = Routine(out, a, x)
    operands = routine.csr(a, a.values), routine.dense(x), routine.dense(out)
    if x.ndim == 1:
        return routine.plan("SpMV", (PLAIN,), operands, algorithm)
    return routine.plan("SpMM", (PLAIN, PLAIN), operands, algorithm)


def sampled(mask: Matrix, q: torch.Tensor, k: torch.Tensor, as_transpose: bool) -> Routine:
    """The values of `q @ k.T` on `mask`. There are two ways to say that `k` is transposed."""
    routine = Routine(torch.full_like(mask.values, UNWRITTEN), mask, q, k)
    operands = routine.dense(q), routine.dense(k, as_transpose), routine.csr(mask, routine.out)
    operations = PLAIN, PLAIN if as_transpose else TRANSPOSED
    return routine.plan("SDDMM", operations, operands, SDDMM_DEFAULT)
