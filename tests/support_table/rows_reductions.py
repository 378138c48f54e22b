"""Reductions and softmax."""

import numpy as np

import wherry
from wherry import sparse

from . import CSR_RANK, NO_ORDER, Row, fractional, real_part, summed, varied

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


def reduction(name, reference, **options):
    call = getattr(sparse, name)
    return [
        Row(
            f"`{name}`, {what}",
            [operand],
            lambda x, axis=axis: call(x, axis, keepdim=True),
            lambda x, axis=axis: reference(x, axis),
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
        dtype=fractional,
    )


ROWS = [
    *reduction("sum", lambda x, axis: x.sum(axis, keepdims=True), dtype=summed),
    Row("`sum`, dropping an axis", [BATCH], *[lambda x: x.sum(1)] * 2, dtype=summed),
    Row(
        "`sum`, 4 axes",
        [varied(2, 2, 1, 3)],
        *[lambda x: x.sum(1)] * 2,
        gaps=CSR_RANK,
        dtype=summed,
    ),
    *reduction("mean", stored_mean, dtype=fractional),
    *reduction("max", stored_max, gaps=NO_ORDER),
    *reduction("min", stored_min, gaps=NO_ORDER),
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
