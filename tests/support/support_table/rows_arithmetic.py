"""Elementwise arithmetic."""

import math

import numpy as np

import wherry
from wherry import sparse
from wherry.nn import functional as F

from . import (
    CSR_RANK,
    NO_GRADIENT,
    NO_ORDER,
    SPARSE,
    Operand,
    Row,
    dense,
    fractional,
    real_part,
    varied,
)

X = varied(3, 4)
HYBRID = varied(3, 2, 2, sparse_dim=2)
SMALL = varied(3, 4, between=(-0.8, 0.8), whole=(1, 1))
POSITIVE = varied(3, 4, between=(0.2, 2))
FILLS = dict.fromkeys(SPARSE, "It does not map 0 to 0, so the result would be dense.")


def kept(stores):
    """Return which stored values dropout keeps: as it does those of a dense vector."""
    wherry.seed(0)
    keep = np.zeros(stores.shape)
    keep[stores] = F.dropout(wherry.ones([stores.sum()]), 0.5).numpy() != 0
    assert 0 < keep.sum() < stores.sum()
    return keep


def unary(name, reference, operand=X, dtype=fractional, module=sparse, **options):
    return Row(f"`{name}`", [operand], getattr(module, name), reference, dtype=dtype, **options)


def binary(name, reference, module=sparse, **options):
    call = getattr(module, name)
    mixed = [X, Operand((3, 4), "other")]
    return [
        Row(f"`{name}`, differing patterns", [X, X], call, reference, **options),
        Row(f"`{name}`, COO with CSR", mixed, call, reference, SPARSE, **options),
    ]


ROWS = [
    unary("sin", np.sin),
    unary("tan", np.tan, SMALL),
    unary("asin", np.arcsin, SMALL),
    unary("atan", np.arctan),
    unary("sinh", np.sinh),
    unary("tanh", np.tanh, SMALL),
    unary("asinh", np.arcsinh),
    unary("atanh", np.arctanh, SMALL),
    unary("sqrt", np.sqrt, POSITIVE),
    unary("log1p", np.log1p, POSITIVE),
    unary("expm1", np.expm1),
    unary(
        "erf",
        np.vectorize(math.erf),
        module=wherry,
        gaps={"complex": "It is defined for real numbers."},
    ),
    unary("deg2rad", lambda x: x * np.pi / 180),
    unary("rad2deg", lambda x: x * 180 / np.pi),
    Row("`square`", [X], sparse.square, np.square),
    Row("`neg`, `-x`", [X], lambda x: -x, np.negative),
    Row("`conj`", [X], wherry.conj, np.conj),
    unary("abs", np.abs, dtype=real_part),
    unary("real", np.real, dtype=real_part, module=wherry),
    unary("isnan", np.isnan, dtype="bool", gaps=NO_GRADIENT),
    unary("exp", np.exp, module=wherry, gaps=FILLS),
    Row("`pow`", [X], lambda x: sparse.pow(x, 3), lambda x: x**3),
    Row("`relu`", [X], sparse.nn.functional.relu, lambda x: np.maximum(x, 0), gaps=NO_ORDER),
    Row(
        "`cast`",
        [X],
        lambda x: sparse.cast(x, "int32", "complex128"),
        lambda x: x.astype(complex),
        SPARSE,
        dtype="complex128",
    ),
    Row(
        "`dropout`",
        [X],
        lambda x: F.dropout(x, 0.5),
        lambda x: 2 * x * kept(x != 0),
        meaning="stored",
        dtype=fractional,
    ),
    *binary("add", np.add),
    *binary("subtract", np.subtract),
    *binary("multiply", np.multiply),
    *binary("maximum", np.maximum, wherry, gaps=NO_ORDER),
    *binary("minimum", np.minimum, wherry, gaps=NO_ORDER),
    Row(
        "`divide`, differing patterns",
        [X, varied(3, 4, density=1)],
        wherry.divide,
        np.divide,
        meaning="product",
        dtype=fractional,
    ),
    Row(
        "`sparse.divide`, COO with CSR",
        [X, Operand((3, 4), "other", density=1)],
        sparse.divide,
        np.divide,
        SPARSE,
        meaning="stored",
        dtype=fractional,
    ),
    Row("`x + y`, batched", [varied(2, 2, 3)] * 2, lambda x, y: x + y, np.add),
    Row(
        "`x - y`, 4 axes", [varied(2, 2, 1, 3)] * 2, lambda x, y: x - y, np.subtract, gaps=CSR_RANK
    ),
    Row("`x * y`, with a dense axis", [HYBRID, varied(3, 2, 2)], lambda x, y: x * y, np.multiply),
    Row("`x * number`", [X], lambda x: x * 3, lambda x: x * 3),
    Row("`x / number`", [X], lambda x: x / 4, lambda x: x / 4, dtype=fractional),
    Row("`x * dense`", [X, dense(3, 4)], sparse.multiply, np.multiply),
    Row("`x * d[:, None]`", [X, dense(3)], *[lambda x, d: x * d[:, None]] * 2),
    Row("`d * x`, scaling columns", [dense(4), X], *[lambda d, x: d * x] * 2),
    Row(
        "`x / d[:, None]`",
        [X, dense(3)],
        *[lambda x, d: x / d[:, None]] * 2,
        meaning="product",
        dtype=fractional,
    ),
    Row(
        "`x * dense`, broadcasting both", [varied(3, 1), dense(1, 4)], sparse.multiply, np.multiply
    ),
    Row("`x * dense`, adding an axis", [X, dense(2, 1, 4)], sparse.multiply, np.multiply),
    Row("`x + dense`", [X, dense(3, 4)], sparse.add, np.add, result="dense"),
    Row(
        "`x + vector`",
        [X, dense(4)],
        *[lambda x, vector: x + vector] * 2,
        gaps=dict.fromkeys(SPARSE, "The result would be dense. `sparse.add` adds a bias."),
    ),
    Row(
        "`sparse.add`, of a bias",
        [HYBRID, dense(2)],
        sparse.add,
        lambda x, bias: x + (x != 0) * bias,
        meaning="stored",
    ),
    Row("`x + y`, broadcasting both", [varied(3, 1), varied(1, 4)], wherry.add, np.add),
    Row("`x * y`, broadcasting both", [varied(3, 1), varied(1, 4)], wherry.multiply, np.multiply),
    Row(
        "`x / y`, by a sparse column",
        [X, varied(3, 1, density=1)],
        wherry.divide,
        np.divide,
        meaning="product",
        dtype=fractional,
    ),
    Row("`x > 1`", [X], *[lambda x: x > 1] * 2, gaps=NO_ORDER | NO_GRADIENT, dtype="bool"),
    Row(
        "`x > d[:, None]`, where `d` is not negative",
        [X, dense(3, between=(0.2, 1))],
        *[lambda x, d: x > d[:, None]] * 2,
        gaps=NO_ORDER | NO_GRADIENT,
        dtype="bool",
    ),
    Row("`x != y`", [X, X], *[lambda x, y: x != y] * 2, gaps=NO_GRADIENT, dtype="bool"),
    Row(
        "`x <= 1`", [X], *[lambda x: x <= 1] * 2, gaps=FILLS | NO_ORDER | NO_GRADIENT, dtype="bool"
    ),
    Row("`clip`", [varied(3, 4, whole=(1, 4))], *[lambda x: x.clip(-1, 5)] * 2, gaps=NO_ORDER),
    Row(
        "`allclose`",
        [X, X],
        wherry.allclose,
        np.allclose,
        gaps=NO_GRADIENT,
        result="dense",
        dtype="bool",
    ),
]
