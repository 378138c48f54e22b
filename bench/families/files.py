"""Matrix Market and LIBSVM files, which lie in the system's cache."""

import os
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np
import scipy.io
from scipy.io import _fast_matrix_market

import wherry

from .. import answers, inputs
from ..case import Case, Contender, Setup

ALL_CORES = os.sched_getaffinity(0)


@cache
def folder() -> tempfile.TemporaryDirectory:
    return tempfile.TemporaryDirectory()


def written_by_scipy(setup: Setup, field: str) -> tuple[Path]:
    path = Path(folder().name, "matrix.mtx")
    a = inputs.matrix(setup, setup.large_matrix).scipy_coo()
    scipy.io.mmwrite(path, a, field=field, symmetry="general")
    return (path,)


def written_by_sklearn(setup: Setup) -> tuple[Path]:
    from sklearn.datasets import dump_svmlight_file  # late: no other family needs it

    path = Path(folder().name, "samples.svm")
    a = inputs.matrix(setup, setup.large_matrix).scipy_coo().tocsr()
    a.indices, a.indptr = a.indices.astype("int32"), a.indptr.astype("int32")
    dump_svmlight_file(a, np.resize([1, -1], a.shape[0]), str(path), zero_based=False)
    return (path,)


def samples(result: tuple) -> tuple:
    features, labels = result
    return *answers.entries(features), labels


def libsvm_in_wherry(path: Path) -> Contender:
    return Contender(partial(wherry.io.read_libsvm, path), answer=samples)


def libsvm_in_sklearn(path: Path) -> Contender:
    from sklearn.datasets import load_svmlight_file

    return Contender(partial(load_svmlight_file, path), answer=samples)


def mmread(path: Path, threads: int) -> object:
    """SciPy starts its threads at each call, and they would inherit the caller's single core."""
    _fast_matrix_market.PARALLELISM = threads
    pinned = os.sched_getaffinity(0)
    os.sched_setaffinity(0, ALL_CORES if threads > 1 else pinned)
    try:
        return scipy.io.mmread(path, spmatrix=False)
    finally:
        os.sched_setaffinity(0, pinned)


def read(setup: Setup) -> Iterator[Case]:
    def in_wherry(path: Path) -> Contender:
        return Contender(partial(wherry.io.read_matrix_market, path), answer=answers.entries)

    def in_scipy(path: Path) -> Contender:
        return Contender(partial(mmread, path, setup.threads), answer=answers.entries)

    if setup.dtype == "float32":  # both give float64 whatever the pass, so one will do
        setup = replace(setup, dtype="float64")
        makers = {"Wherry": in_wherry, "SciPy": in_scipy}
        for field in "real", "pattern":
            file = partial(written_by_scipy, setup, field)
            yield Case(f"read {field} .mtx", setup.large_matrix, setup, file, makers, tolerance=0)
        makers = {"Wherry": libsvm_in_wherry, "scikit-learn": libsvm_in_sklearn}
        file = partial(written_by_sklearn, setup)
        yield Case("read LIBSVM", setup.large_matrix, setup, file, makers, tolerance=0)
