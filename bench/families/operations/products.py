"""Dense products, and relations between vectors."""

import operator
from collections.abc import Iterator

import torch

import wherry

from .table import Operation, alike, operation, real


def operations(n: int, d: int) -> Iterator[Operation]:
    def product(remark: str, left: tuple, right: tuple) -> Operation:
        return operation(f"matmul, {remark}", [real(*left), real(*right)], operator.matmul)

    x = real(n, d)
    yield product("tall", (n, d), (d, d))
    yield product("to 7 columns", (n, d), (d, 7))
    yield product("square", (4 * d, 4 * d), (4 * d, 4 * d))
    yield product("a vector by a matrix", (1, 8 * d), (8 * d, 32 * d))
    yield product("4 rows by a matrix", (4, 8 * d), (8 * d, 32 * d))
    yield product("a matrix by a vector", (n, d), (d,))
    yield operation(
        "linear",
        [x, real(d, d), real(d)],
        wherry.nn.functional.linear,
        lambda x, weight, bias: torch.addmm(bias, x, weight),
    )
    yield alike("bmm, 3 by 3", [real(n, 3, 3)] * 2)
    yield alike("bmm, 8 by 8", [real(n // 2, 8, 8)] * 2)
    yield alike("bmm, 32 by 32", [real(n // 32, 32, 32)] * 2)
    yield alike("bmm, vectors by matrices", [real(n // 4, 1, 16), real(n // 4, 16, 16)])
    yield alike("dot", [real(n * d, low=0)] * 2)
    yield alike("dot, in cache", [real(n, low=0)] * 2)
    yield operation(
        "dot, of rows",
        [x, x],
        wherry.dot,
        torch.linalg.vecdot,
        lambda x, y: torch.einsum("ij,ij->i", x, y),
    )
    yield alike("cross", [real(4 * n, 3)] * 2, 1)
    yield alike("cdist", [real(n // 25, d), real(n // 50, d)])
    yield alike("cdist, p = 1", [real(n // 100, d // 2)] * 2, 1.0)
    yield operation("linalg.cov", [real(d, n // 2)], wherry.linalg.cov, torch.cov)
    yield operation(
        "linalg.corrcoef, of columns",
        [real(n // 2, d)],
        lambda x: wherry.linalg.corrcoef(x, rowvar=False),
        lambda x: torch.corrcoef(x.T),
    )
