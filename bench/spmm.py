"""Sparse times dense. MKL alone is spared allocating its result; SciPy has one thread."""

from collections.abc import Callable, Iterator

import numpy as np
import scipy.sparse
import torch

import wherry

from . import inputs, mkl
from .harness import Case, Contender, time_turn

WIDTHS = (16, 64, 256)
FIRST_CALL_WIDTH = 64


def contenders(**runs: Callable[[], object] | None) -> dict[str, Contender]:
    return {
        name: Contender(run, lambda run=run: np.asarray(run())) for name, run in runs.items() if run
    }


def best_mkl_product(a: scipy.sparse.csr_array, x: np.ndarray) -> mkl.Product:
    """The fastest of both dense layouts, each with a plain and an optimised handle."""
    rows, width = a.shape[0], x.shape[1]
    x_by_columns = inputs.dense(width, len(x)).T
    x_by_columns[:] = x
    out = inputs.dense(rows, width)
    layouts = [(x, out), (x_by_columns, out.reshape(width, rows).T)]
    products = [mkl.Product(a, *pair, optimise) for pair in layouts for optimise in (True, False)]
    products[0]()  # starts MKL's threads while they may still use every core
    times = {product: time_turn(product, 0.01) for product in products}
    finalists = sorted(products, key=times.get)[:2]
    return min(finalists, key=lambda product: min(times[product], time_turn(product, 0.01)))


def later_calls(a: scipy.sparse.csr_array, width: int) -> dict[str, Contender]:
    x = inputs.dense(a.shape[1], width)
    wherry_a, wherry_x = inputs.wherry_csr(a), wherry.to_tensor(x)
    torch_a, torch_x = inputs.torch_csr(a), torch.from_numpy(x)
    return contenders(
        Wherry=lambda: wherry.sparse.matmul(wherry_a, wherry_x),
        MKL=best_mkl_product(a, x) if mkl.available else None,
        PyTorch=lambda: torch_a @ torch_x,
        SciPy=lambda: a @ x,
    )


def first_call(a: scipy.sparse.csr_array, width: int) -> dict[str, Contender]:
    """From three arrays to a result. Wherry copies and checks them; the peers borrow them."""
    x, out = inputs.dense(a.shape[1], width), inputs.dense(a.shape[0], width)
    wherry_x, torch_x = wherry.to_tensor(x), torch.from_numpy(x)
    return contenders(
        Wherry=lambda: wherry.sparse.matmul(inputs.wherry_csr(a), wherry_x),
        MKL=(lambda: mkl.Product(a, x, out, optimise=False)()) if mkl.available else None,
        PyTorch=lambda: inputs.torch_csr(a) @ torch_x,
        SciPy=lambda: scipy.sparse.csr_array((a.data, a.indices, a.indptr), a.shape) @ x,
    )


def cases() -> Iterator[Case]:
    for width in WIDTHS:
        for name, a in inputs.matrices().items():
            yield Case(f"SpMM, float32 CSR, width {width}", name, later_calls(a, width))
    table = f"SpMM on a new pattern, construction included, width {FIRST_CALL_WIDTH}"
    for name, a in inputs.matrices().items():
        yield Case(table, name, first_call(a, FIRST_CALL_WIDTH))
