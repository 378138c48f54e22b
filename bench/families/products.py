"""Sparse times dense, and a dense product sampled on a pattern.

MKL and cuSPARSE write into a result that is already allocated. The others allocate theirs.
"""

from collections.abc import Iterator
from functools import partial

import torch

import wherry

from .. import inputs
from ..case import Case, Contender, Setup
from ..inputs import Dense, Matrix, to_wherry
from ..peers import cusparse

FIRST_CALL_WIDTH = 64


def grid(setup: Setup, widths: list[int]) -> Iterator[tuple[str, int]]:
    for name in setup.matrices:
        for width in widths:
            if inputs.nominal_entries(name) * width <= setup.most_work:
                yield name, width


def product_operands(setup: Setup, name: str, width: int) -> tuple[Matrix, Dense]:
    a = inputs.matrix(setup, name)
    return a, Dense(setup, a.shape[1], *[width] * (width > 1))


def sampled_operands(setup: Setup, name: str, width: int) -> tuple[Matrix, Dense, Dense]:
    a = inputs.matrix(setup, name)
    return a, Dense(setup, a.shape[0], width, seed=1), Dense(setup, a.shape[1], width)


def product_cost(a: Matrix, x: Dense, *_: Dense) -> tuple[float, float]:
    width = x.shape[1] if len(x.shape) > 1 else 1
    return 2 * a.entries * width, a.nbytes + sum(a.shape) * width * a.values.itemsize


def wherry_product(a: Matrix, x: Dense) -> Contender:
    multiply = wherry.sparse.matmul if len(x.shape) > 1 else wherry.sparse.mv
    return Contender(partial(multiply, a.wherry_csr, x.wherry))


def torch_product(a: Matrix, x: Dense) -> Contender:
    return Contender(partial(torch.matmul, a.torch_csr(), x.torch))


def cusparse_product(algorithm: int, a: Matrix, x: Dense) -> Contender:
    return Contender(cusparse.product(a, x.torch, cusparse.result_for(a, x.torch), algorithm))


def product_makers(width: int) -> dict:
    algorithms = cusparse.SPMM_ALGORITHMS if width > 1 else cusparse.SPMV_ALGORITHMS
    return {
        "Wherry": wherry_product,
        **{f"cuSPARSE: {k}": partial(cusparse_product, code) for k, code in algorithms.items()},
        "PyTorch": torch_product,
    }


def spmm(setup: Setup) -> Iterator[Case]:
    for work, widths in ("SpMV", {1}), ("SpMM", set(setup.widths) - {1}):
        for name, width in grid(setup, sorted(widths & set(setup.widths))):
            operands = partial(product_operands, setup, name, width)
            yield Case(work, name, setup, operands, product_makers(width), width, product_cost)


def wherry_sampled(mask: Matrix, q: Dense, k: Dense) -> Contender:
    return Contender(partial(wherry.sparse.masked_matmul, q.wherry, k.wherry.T, mask.wherry_csr))


def torch_sampled(mask: Matrix, q: Dense, k: Dense) -> Contender:
    operands = mask.torch_csr(), q.torch, k.torch.T
    return Contender(partial(torch.sparse.sampled_addmm, *operands, beta=0.0))


def cusparse_sampled(as_transpose: bool, mask: Matrix, q: Dense, k: Dense) -> Contender:
    return Contender(cusparse.sampled(mask, q.torch, k.torch, as_transpose))


def sddmm(setup: Setup) -> Iterator[Case]:
    makers = {
        "Wherry": wherry_sampled,
        "cuSPARSE: row": partial(cusparse_sampled, False),
        "cuSPARSE: col": partial(cusparse_sampled, True),
        "PyTorch": torch_sampled,
    }
    for name, width in grid(setup, [width for width in setup.widths if width > 1]):
        operands = partial(sampled_operands, setup, name, width)
        yield Case("SDDMM", name, setup, operands, makers, width, product_cost)


def wherry_first(a: Matrix, x: Dense) -> Contender:
    parts, dense = [*map(to_wherry, (a.crows, a.cols, a.values)), a.shape], x.wherry
    return Contender(lambda: wherry.sparse.matmul(wherry.sparse.sparse_csr_tensor(*parts), dense))


def cusparse_first(algorithm: int, a: Matrix, x: Dense) -> Contender:
    out = cusparse.result_for(a, x.torch)
    return Contender(lambda: cusparse.product(a, x.torch, out, algorithm)())


def first_call(setup: Setup) -> Iterator[Case]:
    """From three arrays on the device to a result. Wherry copies and checks; the peers borrow."""
    makers = {
        "Wherry": wherry_first,
        "cuSPARSE": partial(cusparse_first, cusparse.SPMM_ALGORITHMS["default"]),
        "PyTorch": lambda a, x: Contender(lambda: a.torch_csr() @ x.torch),
    }
    for name, width in grid(setup, [FIRST_CALL_WIDTH]):
        operands = partial(product_operands, setup, name, width)
        yield Case("SpMM on a new pattern", name, setup, operands, makers, width, product_cost)
