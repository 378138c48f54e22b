"""Wherry beside itself: in half the precision, on one thread, and on a tenth of the entries."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import wherry

from .. import inputs
from ..case import Case, Contender, Setup
from ..inputs import Dense, Matrix
from . import messages, patterns, products, specified

BFLOAT16_TOLERANCE = 1e-2


def bfloat16(setup: Setup) -> Iterator[Case]:
    """On the matrices whose dense operand is far larger than the caches."""

    def product(dtype: str, a: Matrix, x: Dense) -> Contender:
        rounded = (operand.astype("bfloat16").astype(dtype) for operand in (a.wherry_csr, x.wherry))
        return Contender(partial(wherry.sparse.matmul, *rounded))

    makers = {"Wherry": partial(product, "bfloat16"), "float32": partial(product, "float32")}
    for width in 64, 256:
        operands = partial(products.product_operands, setup, setup.large_matrix, width)
        title = "SpMM in bfloat16", setup.large_matrix
        yield Case(*title, setup, operands, makers, width, tolerance=BFLOAT16_TOLERANCE)


def threads(setup: Setup) -> Iterator[Case]:
    """The answers must agree to the bit."""

    def on(count: int, make: Callable[..., Contender], *operands) -> Contender:
        return replace(make(*operands), enter=partial(wherry.set_num_threads, count))

    def single(setup: Setup, name: str, width: int) -> tuple[Matrix]:
        return (inputs.matrix(setup, name),)

    kinds = {
        "SpMM": (products.product_operands, products.wherry_product),
        "SDDMM": (products.sampled_operands, products.wherry_sampled),
        "asinh": (single, partial(specified.wherry_unary, "asinh", False)),
    }
    large = [(setup.large_matrix.replace("power-law", "mesh"), 64)]
    small = [(f"mesh-{size}", 16) for size in ("1e2", "1e3", "1e4")]
    for size, grid in ("large", large), ("small", small):
        for kind, (operands, make) in kinds.items():
            makers = {
                "Wherry": partial(on, setup.threads, make),
                "one thread": partial(on, 1, make),
            }
            for name, width in grid:
                title = f"threads on {size} work", f"{kind} {name}"
                yield Case(
                    *title, setup, partial(operands, setup, name, width), makers, tolerance=0
                )


def growth(setup: Setup) -> Iterator[Case]:
    """The smaller matrix's time is scaled up to the larger one's entries."""
    kinds = {
        "SpMM x16": (partial(products.product_operands, width=16), products.wherry_product),
        "SDDMM x16": (partial(products.sampled_operands, width=16), products.wherry_sampled),
        "softmax": (messages.scores, messages.wherry_softmax),
        "transpose": (messages.scores, patterns.wherry_transpose),
    }
    size = inputs.nominal_entries(setup.large_matrix)

    def both(operands: Callable, structure: str) -> tuple:
        names = (f"{structure}-{entries:.0e}".replace("+0", "") for entries in (10 * size, size))
        return tuple(operands(setup, name) for name in names)

    for kind, (operands, make) in kinds.items():
        makers = {
            "Wherry": lambda large, _, make=make: make(*large),
            "the smaller matrix": lambda large, small, make=make: replace(
                make(*small), weight=large[0].entries / small[0].entries
            ),
        }
        for structure in "power-law", "mesh":
            title = "time an entry at ten times the entries", f"{kind} {structure}"
            yield Case(*title, setup, partial(both, operands, structure), makers, tolerance=None)
