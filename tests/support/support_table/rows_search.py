"""Searching, spacing, and relations between vectors."""

import numpy as np

import wherry

from . import NO_GRADIENT, NO_ORDER, dense, dense_row, fractional, given

X = dense(3, 4, whole=(1, 99))
REAL = {"complex": "It is defined for real numbers."}
POSITIONS = {"gaps": NO_ORDER | NO_GRADIENT, "dtype": "int64"}


ROWS = [
    dense_row(
        "searchsorted",
        [X, dense(3, 2, whole=(1, 99))],
        lambda x, values: wherry.searchsorted(x.sort(), values),
        lambda x, values: (x[:, None] < values[..., None]).sum(-1),
        **POSITIONS,
    ),
    dense_row(
        "isin",
        [X],
        lambda x: x.isin(x[0]),
        lambda x: np.isin(x, x[0]),
        gaps=NO_ORDER | NO_GRADIENT,
        dtype="bool",
    ),
    dense_row(
        "mode",
        [dense(3, 2, whole=(1, 99))],
        lambda x: wherry.concat([x, x[:, :1]], 1).mode()[0],
        lambda x: x[:, 0],
        gaps=NO_ORDER,
    ),
    dense_row(
        "unique_consecutive",
        [dense(1)],
        lambda x: wherry.concat([x, x, x + 1, x]).unique_consecutive(),
        lambda x: np.concatenate([x, x + 1, x]),
    ),
    dense_row(
        "histogram",
        [X],
        lambda x: x.histogram(4, -1, 3),
        lambda x: np.histogram(x, 4, (-1, 3))[0],
        **POSITIONS,
    ),
    dense_row(
        "repeat_interleave",
        [dense(3, 2), given([2, 0, 1])],
        lambda x, repeats: x.repeat_interleave(repeats, 0),
        lambda x, repeats: x.repeat(repeats, 0),
    ),
    dense_row(
        "shard_index",
        [dense(3), given([0, 5, 3])],
        lambda x, index: x[wherry.shard_index(index, 6, 2, 1, 1)],
        lambda x, index: x[np.where(index >= 3, index - 3, 1)],
    ),
    dense_row(
        "multinomial",
        [dense(3), given([[0.0, 0.0, 2.0], [1.0, 0.0, 0.0]])],
        lambda x, weights: x[wherry.multinomial(weights.astype("float32"), 2, True)],
        lambda x, weights: x[weights.argmax(1)[:, None].repeat(2, 1)],
    ),
    dense_row(
        "bernoulli",
        [given([1, 0, 1]), dense(3)],
        lambda p, x: wherry.bernoulli(p).astype(x.dtype) * x,
        lambda p, x: p * x,
    ),
    dense_row(
        "isclose",
        [dense(3, 4), dense(4)],
        lambda x, y: x.isclose(y, 0, 1),
        lambda x, y: np.isclose(x, y, 0, 1),
        gaps=NO_GRADIENT,
        dtype="bool",
    ),
    dense_row(
        'divide(rounding_mode="trunc")',
        [dense(3, 4, whole=(1, 99))],
        lambda x: x.divide(2, rounding_mode="trunc"),
        lambda x: np.trunc(x / 2),
        gaps=NO_ORDER | {"integer backward": "A rounded quotient is flat."},
    ),
    dense_row(
        "linspace",
        [dense(2)],
        lambda x: wherry.linspace(x[0], x[1], 5, "float32"),
        lambda x: np.linspace(*x, 5),
        gaps=REAL,
        dtype="float32",
    ),
    dense_row(
        "logspace",
        [dense(2)],
        lambda x: wherry.logspace(x[0], x[1], 3, 2, "float32"),
        lambda x: np.logspace(*x, 3, base=2),
        gaps=REAL,
        dtype="float32",
    ),
    dense_row(
        "cross", [dense(2, 3), dense(2, 3, whole=(1, 1))], lambda x, y: x.cross(y, 1), np.cross
    ),
    dense_row(
        "cdist",
        [dense(2, 3), dense(4, 3)],
        wherry.cdist,
        lambda x, y: np.linalg.norm(x[:, None] - y, axis=-1),
        gaps=REAL,
        dtype=fractional,
    ),
    dense_row("linalg.cov", [dense(2, 4)], wherry.linalg.cov, np.cov, gaps=REAL, dtype=fractional),
    dense_row(
        "linalg.corrcoef",
        [dense(2, 6, whole=(1, 99))],
        lambda x: wherry.linalg.corrcoef(x)[0, 1],
        lambda x: np.corrcoef(x)[0, 1],
        gaps=REAL,
        dtype=fractional,
    ),
]
