"""SuiteSparse:GraphBLAS. python-graphblas makes the operands; the timed calls go straight to C."""

from functools import cache

import numpy as np

from ..case import Contender


@cache
def _package():
    import graphblas

    graphblas.init("suitesparse", blocking=False)
    return graphblas


def version() -> str:
    return ".".join(map(str, _package().ss.about["library_version"]))


def set_num_threads(count: int) -> None:
    _package().ss.config["nthreads"] = count


def _matrix(x):
    """A copy of a SciPy CSR matrix, or of a dense one."""
    make = _package().Matrix.ss
    if isinstance(x, np.ndarray):
        return make.import_fullr(x)
    parts = {"indptr": x.indptr, "col_indices": x.indices, "values": x.data}
    return make.import_csr(nrows=x.shape[0], ncols=x.shape[1], sorted_cols=True, **parts)


def _empty(shape: tuple[int, int], dtype: np.dtype):
    return _package().Matrix(dtype, *shape)


def _scipy(x):
    return _package().io.to_scipy_sparse(x, "csr")


def _contender(name: str, out, arguments: list, answer, clear: bool = False) -> Contender:
    """Calls `name(out, ...)`, and waits until `out` is whole and sorted.

    A string names one of the library's objects, with {} for the type of `out`.
    """
    from suitesparse_graphblas import ffi, lib

    def to_c(argument):
        if isinstance(argument, str):
            return getattr(lib, argument.format(out.dtype.name))
        if isinstance(argument, np.ndarray):
            return ffi.cast("void *", ffi.from_buffer(argument))
        if isinstance(argument, int):
            return argument
        return ffi.NULL if argument is None else argument.gb_obj[0]

    function, target, rest = to_c(name), to_c(out), [to_c(argument) for argument in arguments]
    wait = lib.GrB_Matrix_wait if out.ndim == 2 else lib.GrB_Vector_wait

    def run(_borrowed: list = arguments):
        if clear:
            lib.GrB_Matrix_clear(target)
        if status := function(target, *rest) or wait(target, lib.GrB_MATERIALIZE):
            raise RuntimeError(f"{name} returned status {status}")
        return out

    return Contender(run, answer=answer)


PLUS, PLUS_TIMES = "GrB_PLUS_{}", "GrB_PLUS_TIMES_SEMIRING_{}"


def product(a, x: np.ndarray) -> Contender:
    """Adds `a @ x` to a full result, the fastest way. Only the first call starts from zeros."""
    zeros = np.zeros((a.shape[0], *x.shape[1:]), x.dtype)
    make = _matrix if x.ndim == 2 else _package().Vector.ss.import_full
    arguments = [None, PLUS, PLUS_TIMES, _matrix(a), make(x), None]
    name = "GrB_mxm" if x.ndim == 2 else "GrB_mxv"
    return _contender(name, make(zeros), arguments, lambda out: out.to_dense())


def sampled(mask, q: np.ndarray, k: np.ndarray) -> Contender:
    arguments = [_matrix(mask), None, PLUS_TIMES, _matrix(q), _matrix(k), "GrB_DESC_RST1"]
    return _contender("GrB_mxm", _empty(mask.shape, q.dtype), arguments, _scipy)


def times(a, b) -> Contender:
    arguments = [None, None, PLUS_TIMES, _matrix(a), _matrix(b), None]
    return _contender("GrB_mxm", _empty((a.shape[0], b.shape[1]), a.dtype), arguments, _scipy)


def plus(a, b) -> Contender:
    arguments = [None, None, PLUS, _matrix(a), _matrix(b), None]
    return _contender("GrB_Matrix_eWiseAdd_BinaryOp", _empty(a.shape, a.dtype), arguments, _scipy)


def transpose(a) -> Contender:
    arguments = [None, None, _matrix(a), None]
    return _contender("GrB_transpose", _empty(a.shape[::-1], a.dtype), arguments, _scipy)


def build(a) -> Contender:
    """Sorted rows, with duplicates summed, from a SciPy COO matrix."""
    arguments = [a.row.astype(np.uint64), a.col.astype(np.uint64), a.data, a.nnz, PLUS]
    out = _empty(a.shape, a.dtype)
    return _contender("GrB_Matrix_build_{}", out, arguments, _scipy, clear=True)
