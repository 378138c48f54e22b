"""Reductions and softmax."""

import numpy as np

import wherry
from wherry import sparse

from . import CSR_RANK, NO_GRADIENT, NO_ORDER, Row, fractional, real_part, summed, varied

X = varied(3, 4, density=0.6)
BATCH = varied(2, 2, 3)


def stored_mean(x, axis):
    return x.sum(axis, keepdims=True) / np.maximum((x != 0).sum(axis, keepdims=True), 1)


def stored_max(x, axis):
    largest = np.where(x != 0, x, -np.inf).max(axis, keepdims=True)
    return np.where(np.isinf(largest), 0, largest)


def stored_min(x, axis):
    return -stored_max(-x, axis)


def stored_softmax(x, axis):
    powers = np.exp(x) * (x != 0)
    return powers / np.maximum(powers.sum(axis, keepdims=True), 1e-300)


def without_csr(layout):
    return "coo" if layout == "csr" else layout


def reduction(name, **options):
    """Return the rows of a reduction in which the unstored zeros count."""
    call, reference = getattr(wherry, name), getattr(np, name)
    return [
        Row(f"`{name}`, of all", [X], call, reference, result="dense", **options),
        Row(
            f"`{name}`, of each row",
            [X],
            lambda x: call(x, 1),
            lambda x: reference(x, 1),
            result=without_csr,
            **options,
        ),
    ]


def of_stored(name, reference, **options):
    call = getattr(sparse, name)
    return [
        Row(
            f"`sparse.{name}`, {what}",
            [operand],
            lambda x, axis=axis: call(x, axis, keepdim=True),
            lambda x, axis=axis: reference(x, axis),
            meaning="stored",
            **options,
        )
        for what, operand, axis in [
            ("of all", X, None),
            ("of each row", X, -1),
            ("over two axes", BATCH, (0, 1)),
            ("with a dense axis", varied(3, 2, 2, sparse_dim=2), (0, 2)),
        ]
    ]


def softmax(what, operand, axis):
    return Row(
        f"`softmax`, {what}",
        [operand],
        lambda x: sparse.nn.functional.softmax(x, axis),
        lambda x: stored_softmax(x, axis),
        gaps={"complex": "Its results are probabilities, which are real."},
        meaning="stored",
        dtype=fractional,
    )


ROWS = [
    *reduction("sum", dtype=summed),
    *reduction("mean", dtype=fractional),
    *reduction("max", gaps=NO_ORDER),
    Row(
        "`min`, with a dense axis",
        [varied(3, 2, 2, sparse_dim=2, density=0.8)],
        *[lambda x: x.min((1, 2), keepdims=True)] * 2,
        gaps=NO_ORDER,
    ),
    Row(
        "`argmax`",
        [varied(3, 4, density=0.4)],
        *[lambda x: x.argmax(0)] * 2,
        gaps=NO_ORDER | NO_GRADIENT,
        result="dense",
        dtype="int64",
    ),
    Row(
        "`all`",
        [varied(3, 2, density=0.7, zeros=True)],
        *[lambda x: x.all(1, keepdims=True)] * 2,
        gaps=NO_GRADIENT,
        dtype="bool",
    ),
    *of_stored("sum", lambda x, axis: x.sum(axis, keepdims=True), dtype=summed),
    Row("`sum`, dropping an axis", [BATCH], *[lambda x: x.sum(1)] * 2, dtype=summed),
    Row(
        "`sum`, 4 axes",
        [varied(2, 2, 1, 3)],
        *[lambda x: x.sum(1)] * 2,
        gaps=CSR_RANK,
        dtype=summed,
    ),
    *of_stored("mean", stored_mean, dtype=fractional),
    *of_stored("max", stored_max, gaps=NO_ORDER),
    *of_stored("min", stored_min, gaps=NO_ORDER),
    Row(
        "`linalg.norm`",
        [X],
        lambda x: wherry.linalg.norm(x, axis=1, keepdim=True),
        lambda x: np.linalg.norm(x, axis=1, keepdims=True),
        dtype=lambda dtype: real_part(fractional(dtype)),
    ),
    softmax("of each row", X, -1),
    softmax("of each column", X, 0),
    softmax("batched", BATCH, -1),
    softmax("with heads", varied(2, 3, 2, sparse_dim=2), 1),
]
