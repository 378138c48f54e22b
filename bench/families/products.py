"""Sparse times dense, and a dense product sampled on a pattern.

MKL, GraphBLAS and cuSPARSE write into a result that exists already. The others allocate theirs.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from math import prod
from operator import matmul
from weakref import WeakValueDictionary

import torch

import wherry

from .. import inputs
from ..case import Case, Contender, Setup
from ..inputs import Dense, Matrix, to_wherry, trainable
from ..peers import cusparse, fbgemm, graphblas, mkl

NARROW = 16
USED: WeakValueDictionary = WeakValueDictionary()
ONE_WIDTH = 64  # for the rows that are not timed at every width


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


def in_steady_use(a: wherry.Tensor) -> wherry.Tensor:
    """`a` after enough products to have looked for an order of its rows, as MKL's inspection is
    not timed either. "SpMM on a new pattern" has the first call."""
    if a.place.is_cpu_place() and USED.get(id(a)) is not a:
        x = wherry.ones([a.shape[1], *a.shape[2:], 256 // prod(a.shape[2:])], a.dtype)
        for _ in range(2 * min(wherry.get_num_threads(), 8) + 1):
            wherry.sparse.spmm(a, x)
        USED[id(a)] = a
    return a


def wherry_product(a: Matrix, x: Dense) -> Contender:
    multiply = wherry.sparse.matmul if len(x.shape) > 1 else wherry.sparse.mv
    return Contender(partial(multiply, in_steady_use(a.wherry_csr), x.wherry))


def torch_product(a: Matrix, x: Dense) -> Contender:
    return Contender(partial(torch.matmul, a.torch_csr(), x.torch))


def cusparse_product(algorithm: int, a: Matrix, x: Dense) -> Contender:
    return Contender(cusparse.product(a, x.torch, cusparse.result_for(a, x.torch), algorithm))


def mkl_product(optimise: bool, a: Matrix, x: Dense) -> Contender:
    out = x.torch.new_empty(a.shape[0], *x.shape[1:])
    return Contender(mkl.product(a.scipy(), x.torch.numpy(), out.numpy(), optimise))


def fbgemm_product(a: Matrix, x: Dense) -> Contender:
    return Contender(partial(fbgemm.product, a, x.torch))


def product_makers(width: int) -> dict:
    algorithms = cusparse.SPMM_ALGORITHMS if width > 1 else cusparse.SPMV_ALGORITHMS
    return {
        "Wherry": wherry_product,
        **{f"cuSPARSE: {k}": partial(cusparse_product, code) for k, code in algorithms.items()},
        "MKL: optimised": partial(mkl_product, True),
        "MKL: plain": partial(mkl_product, False),
        "PyTorch": torch_product,
        **({"FBGEMM": fbgemm_product} if width > 1 else {}),
        "SciPy": lambda a, x: Contender(partial(matmul, a.scipy(), x.torch.numpy())),
        "GraphBLAS": lambda a, x: graphblas.product(a.scipy(), x.torch.numpy()),
    }


def spmm(setup: Setup) -> Iterator[Case]:
    narrow = set(range(2, NARROW)) if setup.threads else set()
    wide = set(setup.widths) - narrow - {1}
    for work, widths in ("SpMV", {1}), (f"SpMM, narrower than {NARROW}", narrow), ("SpMM", wide):
        for name, width in grid(setup, sorted(widths & set(setup.widths))):
            operands = partial(product_operands, setup, name, width)
            yield Case(work, name, setup, operands, product_makers(width), width, product_cost)


def spmm_coo(setup: Setup) -> Iterator[Case]:
    """The peers stay on CSR, where they are faster."""

    def ours(a: Matrix, x: Dense) -> Contender:
        return Contender(partial(wherry.sparse.matmul, in_steady_use(a.wherry_coo), x.wherry))

    for name, width in grid(setup, [ONE_WIDTH]):
        operands = partial(product_operands, setup, name, width)
        makers = product_makers(width) | {"Wherry": ours}
        yield Case("SpMM on COO", name, setup, operands, makers, width, product_cost)


def with_gradients(multiply, grad, a, x, seed) -> Contender:
    leaves = [trainable(a), trainable(x)]
    return Contender(lambda: (out := multiply(*leaves), grad(out, leaves, seed)))


def torch_gradients(reduce: tuple, a: Matrix, seed: Dense, x: Dense) -> Contender:
    def multiply(a: torch.Tensor, x: torch.Tensor) -> torch.Tensor:
        return torch.sparse.mm(a, x, *reduce)

    if reduce and a.shape[0] * a.shape[1] >= 2**31:  # its backward pass overflows 32 bits
        a = replace(a, crows=a.crows.long(), cols=a.cols.long())
    return with_gradients(multiply, torch.autograd.grad, a.torch_csr(), x.torch, seed.torch)


def by_hand(a: Matrix, seed: Dense, x: Dense) -> Contender:
    """No autograd, and the transpose's pattern kept. The values may change, so they are moved."""
    csr, (transpose, order), g, dense = a.torch_csr(), a.transposed, seed.torch, x.torch

    def run() -> tuple:
        dx = transpose.torch_csr(a.values.index_select(0, order)) @ g
        return csr @ dense, torch.sparse.sampled_addmm(csr, g, dense.T, beta=0.0), dx

    return Contender(run)


def by_hand_on_fbgemm(a: Matrix, seed: Dense, x: Dense) -> Contender:
    csr, (transpose, order), g, dense = a.torch_csr(), a.transposed, seed.torch, x.torch

    def run() -> tuple:
        dx = fbgemm.product(transpose, g, a.values.index_select(0, order))
        return fbgemm.product(a, dense), torch.sparse.sampled_addmm(csr, g, dense.T, beta=0.0), dx

    return Contender(run)


def gradients(setup: Setup) -> Iterator[Case]:
    makers = {
        "Wherry": lambda a, seed, x: with_gradients(
            wherry.sparse.matmul, wherry.grad, in_steady_use(a.wherry_csr), x.wherry, seed.wherry
        ),
        "PyTorch: mm": partial(torch_gradients, ()),
        "PyTorch: reduce": partial(torch_gradients, ("sum",)),
        "tuned PyTorch: MKL": by_hand,
        "tuned PyTorch: FBGEMM": by_hand_on_fbgemm,
    }

    def cost(a: Matrix, _: Dense, x: Dense) -> list[float]:
        return [3 * amount for amount in product_cost(a, x)]

    for name, width in grid(setup, [ONE_WIDTH]):
        operands = partial(sampled_operands, setup, name, width)
        yield Case("SpMM with both gradients", name, setup, operands, makers, width, cost)


def wherry_sampled(mask: Matrix, q: Dense, k: Dense) -> Contender:
    operands = q.wherry, k.wherry.T, in_steady_use(mask.wherry_csr)
    return Contender(partial(wherry.sparse.masked_matmul, *operands))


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
        "GraphBLAS": lambda a, q, k: graphblas.sampled(a.scipy(), q.torch.numpy(), k.torch.numpy()),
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


def mkl_first(a: Matrix, x: Dense) -> Contender:
    operands = a.scipy(), x.torch.numpy(), x.torch.new_empty(a.shape[0], x.shape[1]).numpy()
    return Contender(lambda: mkl.product(*operands, optimise=False)())


def first_call(setup: Setup) -> Iterator[Case]:
    """From three arrays on the device to a result. Wherry copies and checks; the peers borrow."""
    makers = {
        "Wherry": wherry_first,
        "cuSPARSE": partial(cusparse_first, cusparse.SPMM_ALGORITHMS["default"]),
        "MKL": mkl_first,
        "PyTorch": lambda a, x: Contender(lambda: a.torch_csr() @ x.torch),
        "SciPy": lambda a, x: Contender(lambda: a.scipy() @ x.torch.numpy()),
    }
    for name, width in grid(setup, [ONE_WIDTH]):
        operands = partial(product_operands, setup, name, width)
        yield Case("SpMM on a new pattern", name, setup, operands, makers, width, product_cost)
