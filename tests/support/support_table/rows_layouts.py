"""Making, converting and rearranging."""

import numpy as np

import wherry
from wherry import sparse

from . import CSR_RANK, NO_PATTERN, SPARSE, Operand, Row, dense, given, varied

X = varied(3, 4)
BATCH = varied(2, 3, 2)
HYBRID = varied(3, 2, 2, sparse_dim=2)
MASK = np.array([[1, 0, 0, 1], [0, 0, 0, 0], [1, 1, 0, 1]])
ROWS_OF, COLS_OF = [2, 0, 2, 0], [1, 3, 1, 0]


def summed_entries(values):
    matrix = np.zeros((3, 4), values.dtype)
    np.add.at(matrix, (ROWS_OF, COLS_OF), values)
    return matrix


def from_csr_parts(values):
    order = wherry.to_tensor([1, 3, 0, 2], place=values.place)
    return sparse.sparse_csr_tensor([0, 2, 2, 4], [3, 0, 1, 1], values[order], [3, 4])


def on_mask(values):
    matrix = np.zeros(MASK.shape, values.dtype)
    matrix[MASK != 0] = values
    return matrix


def never_csr(layout):
    return "coo" if layout == "csr" else layout


def identity(x):
    return x


def made(layout):
    return [
        Row(
            f'`eye(format="{layout}")`',
            [dense()],
            lambda a: sparse.eye(3, 4, a.dtype, layout, a.place) * a,
            lambda a: np.eye(3, 4, dtype=int) * a,
            [layout],
        ),
        Row(
            f'`diags(format="{layout}")`',
            [dense(3), dense(2), dense()],
            lambda *parts: sparse.diags(parts, [1, -1, 0], [3, 4], format=layout),
            lambda a, b, c: (np.diag(a, 1) + np.diag([*b, 0], -1) + np.diag([c] * 4))[:3],
            [layout],
        ),
    ]


ROWS = [
    Row(
        "`sparse_coo_tensor`, unsorted, with duplicates",
        [given([ROWS_OF, COLS_OF]), dense(4)],
        lambda indices, values: sparse.sparse_coo_tensor(indices, values, [3, 4]),
        lambda indices, values: summed_entries(values),
        ["coo"],
    ),
    Row("`sparse_csr_tensor`, likewise", [dense(4)], from_csr_parts, summed_entries, ["csr"]),
    *made("coo"),
    *made("csr"),
    Row("`to_dense`", [BATCH], lambda x: x.to_dense(), identity, result="dense"),
    Row("`to_sparse_coo`", [BATCH], lambda x: x.to_sparse_coo(3), identity, result="coo"),
    Row("`to_sparse_coo(1)`", [BATCH], lambda x: x.to_sparse_coo(1), identity, result="coo"),
    Row("`to_sparse_csr`", [BATCH], lambda x: x.to_sparse_csr(), identity, result="csr"),
    Row("`coalesce`", [X], sparse.coalesce, identity, gaps=NO_PATTERN),
    Row("`drop_zeros`", [X], sparse.drop_zeros, identity, gaps=NO_PATTERN),
    Row(
        "`values`",
        [X],
        lambda x: x.values(),
        lambda x: x[x != 0],
        SPARSE,
        result="dense",
        meaning="stored",
    ),
    Row(
        "`with_values`",
        [given(MASK, "cell"), dense(5)],
        lambda x, values: x.with_values(values),
        lambda x, values: on_mask(values),
        gaps=NO_PATTERN,
    ),
    Row(
        "`mask_as`",
        [dense(3, 4), given(MASK, "cell")],
        sparse.mask_as,
        np.multiply,
        gaps=NO_PATTERN,
    ),
    Row(
        "`mask_as`, of a sparse tensor",
        [X, given(MASK, "cell")],
        sparse.mask_as,
        np.multiply,
        SPARSE,
        meaning="stored",
    ),
    Row("`x.T`", [X], lambda x: x.T, np.transpose),
    Row("`transpose`", [BATCH], *[lambda x: x.transpose([2, 0, 1])] * 2),
    Row("`transpose`, with a dense axis", [HYBRID], *[lambda x: x.transpose([2, 1, 0])] * 2),
    Row(
        "`transpose`, 5 axes",
        [varied(2, 1, 2, 3, 1)],
        *[lambda x: x.transpose([3, 4, 0, 2, 1])] * 2,
        gaps=CSR_RANK,
    ),
    Row("`reshape`", [X], *[lambda x: x.reshape([2, -1, 3])] * 2),
    Row("`reshape`, with a dense axis", [HYBRID], *[lambda x: x.reshape([-1, 2])] * 2),
    Row("`flatten`", [X], wherry.flatten, np.ravel, result=never_csr),
    Row("`unsqueeze`", [X], lambda x: x.unsqueeze(1), lambda x: x[:, None]),
    Row("`squeeze`", [varied(3, 1, 4)], *[lambda x: x.squeeze(1)] * 2),
    Row(
        "`slice`",
        [varied(2, 3, 4)],
        lambda x: sparse.slice(x, [2, 1], [1, -2], [99, 3]),
        lambda x: x[:, -2:, 1:],
    ),
    Row(
        "`slice`, with a dense axis",
        [HYBRID],
        lambda x: sparse.slice(x, [0, 2], [1, 1], [3, 2]),
        lambda x: x[1:, :, 1:],
    ),
    Row(
        "`concat`, of rows", [X, varied(2, 4)], lambda *x: sparse.concat(x), lambda *x: np.vstack(x)
    ),
    Row(
        "`concat`, of columns, COO with CSR",
        [X, Operand((3, 2), "other")],
        lambda *x: sparse.concat(x, 1),
        lambda *x: np.hstack(x),
    ),
    Row(
        "`expand`",
        [varied(3, 1)],
        lambda x: x.expand([2, -1, 2]),
        lambda x: np.broadcast_to(x, (2, 3, 2)),
    ),
    Row("`stack`", [X, X], lambda *x: wherry.stack(x, 1), lambda *x: np.stack(x, 1)),
]
