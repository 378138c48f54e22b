"""Dense sorting, counting, diagonals and small products."""

import numpy as np

import wherry

from . import NO_GRADIENT, NO_ORDER, dense, dense_row, fractional, given, real_part, summed

X = dense(3, 4, whole=(1, 99))
SMALL = dense(3, 4)


ROWS = [
    dense_row(
        "argsort",
        [X],
        wherry.argsort,
        lambda x: x.argsort(kind="stable"),
        gaps=NO_ORDER | NO_GRADIENT,
        dtype="int64",
    ),
    dense_row("sort", [X], lambda x: x.sort(0), lambda x: np.sort(x, 0), gaps=NO_ORDER),
    dense_row(
        "topk", [X], lambda x: x.topk(2).values, lambda x: np.sort(x)[:, :-3:-1], gaps=NO_ORDER
    ),
    dense_row("unique", [dense(4, whole=(1, 99))], wherry.unique, np.unique, gaps=NO_ORDER),
    dense_row("cumsum", [SMALL], lambda x: x.cumsum(1), lambda x: x.cumsum(1), dtype=summed),
    dense_row(
        "bincount",
        [given([3, 0, 3, 1]), dense(4)],
        wherry.bincount,
        lambda x, weights: weights @ (x[:, None] == np.arange(4)),
        dtype=lambda dtype: dtype if fractional(dtype) == dtype else "float64",
    ),
    dense_row("diag", [dense(3)], lambda x: x.diag(-1), lambda x: np.diag(x, -1)),
    dense_row(
        "diag_embed", [SMALL], wherry.diag_embed, lambda x: x[..., None] * np.eye(4, dtype=int)
    ),
    dense_row("bmm", [dense(2, 2, 3), dense(2, 3, 2)], wherry.bmm, np.matmul),
    dense_row("dot", [SMALL, SMALL], wherry.dot, lambda x, y: (x * y).sum(1)),
    dense_row(
        "linalg.norm",
        [SMALL],
        lambda x: wherry.linalg.norm(x, 2, 1),
        lambda x: np.linalg.norm(x, 2, 1),
        dtype=lambda dtype: real_part(fractional(dtype)),
    ),
]
