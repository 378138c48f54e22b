"""Work that makes a pattern. Every result is sorted, and is compared entry by entry.

Wherry's patterns remember such steps, so each of its calls gets operands that were built anew,
outside the timing. The peers remember nothing.
"""

import operator
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import torch

import wherry

from .. import answers, inputs
from ..case import Case, Contender, Setup
from ..inputs import Matrix, to_wherry
from ..peers import graphblas, mkl, paddle

MOST_ENTRIES = 2e6  # PyTorch takes seconds to sort more
# Not square, or with hubs that make the square of the matrix nearly dense.
NOT_SQUARED = ("coauthor", "movielens", "squeezenet", "github", "power-law-2e6")

Maker = Callable[..., Contender]


def anew(step: Callable, build: Callable = Matrix.new_wherry_csr) -> Maker:
    return lambda *matrices: Contender(lambda new: step(*new), lambda: list(map(build, matrices)))


def on(convert: Callable, step: Callable) -> Maker:
    return lambda *matrices: Contender(partial(step, *map(convert, matrices)))


def on_scipy(make: Maker, convert: Callable = Matrix.scipy) -> Maker:
    return lambda *matrices: make(*map(convert, matrices))


def in_mkl(step: Callable, convert: Callable = Matrix.scipy) -> Maker:
    make = on(lambda a: mkl.Handle.of(convert(a)), step)
    return lambda *matrices: replace(make(*matrices), answer=mkl.Handle.scipy)


def in_paddle(function: str, convert: Callable, limit: Callable = lambda a: True) -> Maker:
    def make(*matrices) -> Contender:
        if not limit(matrices[0]):
            raise ValueError("the matrix is too large for it")
        return paddle.contender(function, *map(convert, matrices))

    return make


def by_entries(make: Maker, *operands) -> Contender:
    contender = make(*operands)
    return replace(contender, answer=lambda result: answers.entries(contender.answer(result)))


def cases(work: str, setup: Setup, operands: Callable, makers: dict, passes: int) -> Iterator[Case]:
    """The work reads or writes at least `passes` matrices of the first one's size."""
    makers = {name: partial(by_entries, make) for name, make in makers.items()}

    def cost(a, *_) -> tuple[float, float]:
        return 0, passes * a.nbytes

    for name in setup.matrices:
        if inputs.nominal_entries(name) <= MOST_ENTRIES:
            load = partial(operands, setup, name)
            yield Case(work, name, setup, load, makers, cost=cost if passes else None)


def positive(a: Matrix) -> Matrix:
    """SciPy drops the entries that cancel, and these cannot."""
    return replace(a, values=a.values.sin() + 2)


def single(setup: Setup, name: str) -> tuple[Matrix]:
    return (positive(inputs.matrix(setup, name)),)


class Shuffled:
    """A matrix's entries in random order, a tenth of them twice."""

    def __init__(self, a: Matrix) -> None:
        order = torch.randperm(a.entries * 11 // 10, **inputs.generator("cpu")) % a.entries
        self.indices, self.values = torch.stack([a.rows[order], a.cols[order]]), a.values[order]
        self.shape, self.entries, self.nbytes = a.shape, len(order), a.nbytes

    def wherry(self) -> wherry.Tensor:
        parts = self.indices.numpy(), to_wherry(self.values)
        return wherry.sparse.sparse_coo_tensor(*parts, self.shape)

    def torch(self) -> torch.Tensor:
        return torch.sparse_coo_tensor(self.indices, self.values, self.shape)

    def scipy(self):
        from scipy.sparse import coo_array

        return coo_array((self.values.numpy(), self.indices.numpy()), self.shape)


def shuffled(setup: Setup, name: str) -> tuple[Shuffled]:
    return (Shuffled(*single(setup, name)),)


wherry_coalesce = anew(wherry.sparse.coalesce, Shuffled.wherry)
wherry_transpose = anew(lambda a: wherry.sparse.transpose(a, [1, 0]))


def coalesce(setup: Setup) -> Iterator[Case]:
    makers = {
        "Wherry": wherry_coalesce,
        "PyTorch": on(Shuffled.torch, torch.Tensor.coalesce),
        "SciPy": on(Shuffled.scipy, lambda a: a.tocsr()),
        "GraphBLAS": on_scipy(graphblas.build, Shuffled.scipy),
        # It takes ten seconds for two million entries, dozens of times the best peer's time.
        "Paddle": in_paddle("sparse.coalesce", Shuffled.scipy, lambda a: a.entries < 4e5),
    }
    return cases("coalesce", setup, shuffled, makers, 2)


def overlapping(setup: Setup, name: str) -> tuple[Matrix, Matrix]:
    """The second has about half of the first's entries moved on by one position."""
    (a,) = single(setup, name)
    moved = a.keys() + (torch.rand(a.entries, **inputs.generator("cpu")) < 0.5)
    b = Matrix.from_keys(a.shape, moved.clamp_(max=np.prod(a.shape) - 1).unique_consecutive())
    return a, positive(replace(b, values=b.values.to(a.values.dtype)))


def add(setup: Setup) -> Iterator[Case]:
    makers = {
        "Wherry": anew(wherry.sparse.add),
        "PyTorch: COO": on(Matrix.torch_coo, operator.add),
        "PyTorch: CSR": on(Matrix.torch_csr, operator.add),
        "MKL": in_mkl(mkl.Handle.plus),
        "SciPy": on(Matrix.scipy, operator.add),
        "GraphBLAS": on_scipy(graphblas.plus),
        # On larger shapes it stalls or runs out of memory, however few the entries.
        "Paddle": in_paddle("sparse.add", Matrix.scipy_coo, lambda a: np.prod(a.shape) < 1e8),
    }
    return cases("add", setup, overlapping, makers, 3)


def transpose(setup: Setup) -> Iterator[Case]:
    """Paddle is left out: it takes columns times entries steps on CSR, and does not sort COO."""
    makers = {
        "Wherry": wherry_transpose,
        "PyTorch": on(Matrix.torch_csr, lambda a: a.t().to_sparse_csr()),
        "MKL": in_mkl(lambda a: a.csr(mkl.TRANSPOSED)),
        "SciPy": on(Matrix.scipy, lambda a: a.tocsc().T),
        "GraphBLAS": on_scipy(graphblas.transpose),
    }
    return cases("transpose", setup, single, makers, 2)


def spgemm(setup: Setup) -> Iterator[Case]:
    """A matrix squared. PyTorch's CSR product is MKL's but unsorted, so it is timed on COO."""

    def scipy_product(a, b):
        product = a @ b
        product.sort_indices()
        return product

    makers = {
        "Wherry": anew(wherry.sparse.matmul),
        "PyTorch": on(Matrix.torch_coo, lambda a, b: (a @ b).coalesce()),
        "MKL": in_mkl(lambda a, b: a.times(b).ordered()),
        "SciPy": on(Matrix.scipy, scipy_product),
        "GraphBLAS": on_scipy(graphblas.times),
    }
    names = tuple(name for name in setup.matrices if not name.startswith(NOT_SQUARED))
    return cases("SpGEMM", replace(setup, matrices=names), lambda *x: single(*x) * 2, makers, 0)


def to_csr(setup: Setup) -> Iterator[Case]:
    """From sorted COO; `coalesce` has the sort. Libraries may share the columns and values.

    Wherry's constructor does most of this work, so a second row has it inside the timing.
    """

    def constructed(a: Matrix) -> Contender:
        parts = to_wherry(torch.stack([a.rows, a.cols])), to_wherry(a.values), a.shape
        return Contender(lambda: wherry.sparse.sparse_coo_tensor(*parts).to_sparse_csr())

    makers = {
        "Wherry": anew(wherry.Tensor.to_sparse_csr, Matrix.new_wherry_coo),
        "PyTorch": on(Matrix.torch_coo, torch.Tensor.to_sparse_csr),
        "MKL": in_mkl(mkl.Handle.csr, Matrix.scipy_coo),
        "SciPy": on(Matrix.scipy_coo, lambda a: a.tocsr()),
        "GraphBLAS": on_scipy(graphblas.build, Matrix.scipy_coo),
        "Paddle": in_paddle("Tensor.to_sparse_csr", Matrix.scipy_coo),
    }
    yield from cases("COO to CSR", setup, single, makers, 0)
    makers["Wherry"] = constructed
    yield from cases("COO to CSR with Wherry's constructor", setup, single, makers, 0)


def sparsify(setup: Setup) -> Iterator[Case]:
    def dense(density: float) -> tuple[torch.Tensor]:
        return (positive(inputs.scattered(setup, setup.side, density)).torch_csr().to_dense(),)

    for layout, density in ("csr", 0.01), ("coo", 0.01), ("csr", 0.1):
        method, axes = f"to_sparse_{layout}", [2] * (layout == "coo")
        makers = {
            "Wherry": on(to_wherry, operator.methodcaller(method, *axes)),
            "PyTorch": on(torch.detach, operator.methodcaller(method)),
            "Paddle": lambda x, m=method, a=axes: paddle.contender(f"Tensor.{m}", x.numpy(), *a),
        }
        makers = {name: partial(by_entries, make) for name, make in makers.items()}
        title = "dense to sparse", f"{layout.upper()} {setup.side}, {density:.0%}"
        yield Case(*title, setup, partial(dense, density), makers, cost=lambda x: (0, x.nbytes))
