"""Matrix Market files, which lie in the system's cache."""

import tempfile
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import scipy.io
from scipy.io import _fast_matrix_market

import wherry

from .. import answers, inputs
from ..case import Case, Contender, Setup


@cache
def folder() -> tempfile.TemporaryDirectory:
    return tempfile.TemporaryDirectory()


def written_by_scipy(setup: Setup, field: str) -> tuple[Path]:
    path = Path(folder().name, "matrix.mtx")
    a = inputs.matrix(setup, setup.large_matrix).scipy_coo()
    scipy.io.mmwrite(path, a, field=field, symmetry="general")
    return (path,)


def read(setup: Setup) -> Iterator[Case]:
    def in_wherry(path: Path) -> Contender:
        return Contender(partial(wherry.io.read_matrix_market, path), answer=answers.entries)

    def in_scipy(path: Path) -> Contender:
        threads = partial(setattr, _fast_matrix_market, "PARALLELISM", setup.threads)
        run = partial(scipy.io.mmread, path, spmatrix=False)
        return Contender(run, answer=answers.entries, enter=threads)

    if setup.dtype == "float32":  # both give float64 whatever the pass, so one will do
        setup = replace(setup, dtype="float64")
        makers = {"Wherry": in_wherry, "SciPy": in_scipy}
        for field in "real", "pattern":
            file = partial(written_by_scipy, setup, field)
            yield Case(f"read {field} .mtx", setup.large_matrix, setup, file, makers, tolerance=0)
