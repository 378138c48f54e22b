"""Reading and writing by position."""

import numpy as np

import wherry

from . import NO_GRADIENT, NO_ORDER, SPARSE, Operand, Row, dense, given, varied

X = varied(3, 4)
OTHER = Operand((3, 4), "other")
NUMBER = dense()
LIST = given([2, 0, -1])
POINTS = given([[2, 1], [0, 3], [-1, 1], [1, 0]], known=[1])
ALONG = given([[3, 0, 3], [1, 2, -1], [0, 0, 0]])
MASK = np.array([[1, 0, 0, 1], [0, 1, 1, 0], [1, 1, 0, 0]], bool)
LINES = np.arange(3)[:, None]


def written(x, key, value):
    x[key] = value
    return x


def combined(ufunc, x, key, value):
    ufunc.at(x, key, value)
    return x


def assigned(x, key, value):
    return written(x.clone(), key, value)


def mean_along(x, index, values):
    counts = combined(np.add, np.ones(x.shape, int), (LINES, index), 1)
    sums = combined(np.add, x, (LINES, index), values)
    return sums // counts if x.dtype.kind == "i" else sums / counts


def with_diagonal(x, y):
    return written(x, ([0, 1, 2], [1, 2, 3]), y)


def put_along(reduce, reference, **options):
    return Row(
        f'`put_along_axis`, "{reduce}"',
        [X, ALONG, dense(3, 3, whole=(5, 9) if reduce[:2] == "am" else (1, 3))],
        lambda x, i, v: x.put_along_axis(i, v, 1, reduce),
        (lambda x, i, v: combined(reference, x, (LINES, i), v))
        if isinstance(reference, np.ufunc)
        else reference,
        **options,
    )


READING = [
    Row("`gather`", [X, LIST], wherry.gather, lambda x, i: x[i]),
    Row("`index_select`", [X, LIST], lambda x, i: x.index_select(i, 1), lambda x, i: x[:, i]),
    Row("`gather_nd`", [X, POINTS], wherry.gather_nd, lambda x, i: x[*i.T], result="dense"),
    Row(
        "`gather_nd` of rows",
        [X, given([[2], [0]], known=[1])],
        wherry.gather_nd,
        lambda x, i: x[*i.T],
    ),
    Row(
        "`index_sample`",
        [X, given([[3, 3], [0, 1], [2, 0]])],
        wherry.index_sample,
        lambda x, i: x[LINES, i],
        result="dense",
    ),
    Row(
        "`take_along_axis`",
        [X, ALONG],
        lambda x, i: x.take_along_axis(i, 1),
        lambda x, i: x[LINES, i],
        result="dense",
    ),
    Row(
        "`masked_select`",
        [X, given(MASK, "cell")],
        wherry.masked_select,
        lambda x, m: x[m],
        result="dense",
    ),
    Row(
        "`nonzero`",
        [varied(3, 4, zeros=True)],
        wherry.nonzero,
        np.argwhere,
        gaps=NO_GRADIENT,
        result="dense",
        dtype="int64",
    ),
    Row("`diagonal`", [X], lambda x: x.diagonal(1), lambda x: x.diagonal(1), result="dense"),
    Row("`x[1:, ::-2]`", [X], lambda x: x[1:, ::-2], lambda x: x[1:, ::-2]),
    Row("`x[rows, 1:]`", [X, LIST], lambda x, i: x[i, 1:], lambda x, i: x[i, 1:]),
    Row(
        "`x[rows, columns]`", [X, LIST], lambda x, i: x[i, i], lambda x, i: x[i, i], result="dense"
    ),
    Row("`x[rows[:, None], columns]`", [X, LIST], *[lambda x, i: x[i[:, None], i]] * 2),
    Row("`triu`", [X], lambda x: wherry.triu(x, 1), lambda x: np.triu(x, 1)),
    Row("`tril`", [varied(2, 3, 2)], wherry.tril, np.tril),
    Row(
        "`x[mask]`", [X, given(MASK, "other")], lambda x, m: x[m], lambda x, m: x[m], result="dense"
    ),
]

WRITING = [
    Row("`scatter`", [X, LIST, dense(3, 4)], wherry.scatter, written),
    Row("`scatter`, sparse updates", [X, LIST, OTHER], wherry.scatter, written, SPARSE),
    Row(
        "`scatter`, `overwrite=False`",
        [X, LIST, X],
        lambda x, i, u: x.scatter(i, u, False),
        lambda x, i, u: combined(np.add, written(x, i, 0), i, u),
    ),
    Row(
        "`scatter_nd_add`",
        [X, POINTS, dense(4)],
        wherry.scatter_nd_add,
        lambda x, i, u: combined(np.add, x, tuple(i.T), u),
    ),
    Row(
        "`index_add`",
        [X, LIST, varied(3, 3)],
        lambda x, i, u: x.index_add(i, 1, u),
        lambda x, i, u: combined(np.add, x, np.s_[:, i], u),
    ),
    Row("`index_fill`", [X, LIST, NUMBER], lambda x, i, v: x.index_fill(i, 0, v), written),
    Row(
        "`index_fill` with 0",
        [X, LIST],
        lambda x, i: x.index_fill(i, 1, 0),
        lambda x, i: written(x, np.s_[:, i], 0),
    ),
    Row(
        "`index_put`",
        [X, LIST, dense(3)],
        lambda x, i, v: x.index_put([i, i], v),
        lambda x, i, v: written(x, (i, i), v),
    ),
    Row(
        "`index_put`, `accumulate=True`",
        [X, LIST, dense(3)],
        lambda x, i, v: x.index_put([i, i], v, True),
        lambda x, i, v: combined(np.add, x, (i, i), v),
    ),
    put_along("assign", lambda x, i, v: written(x, (LINES, i), v)),
    put_along("add", np.add),
    put_along("mul", np.multiply, slack=2),
    put_along(
        "mean",
        mean_along,
        gaps={"integer backward": "An integer mean is rounded down, so it moves only in steps."},
    ),
    put_along("amax", np.maximum, gaps=NO_ORDER),
    put_along("amin", np.minimum, gaps=NO_ORDER),
    Row("`masked_fill`", [X, given(MASK, "cell"), NUMBER], wherry.masked_fill, written),
    Row("`where`", [given(MASK), X, OTHER], wherry.where, np.where),
    Row("`diagonal_scatter`", [X, dense(3)], lambda x, y: x.diagonal_scatter(y, 1), with_diagonal),
    Row(
        "`fill_diagonal_tensor`",
        [X, dense(3)],
        lambda x, y: x.fill_diagonal_tensor(y, 1),
        with_diagonal,
    ),
    Row(
        "`fill_diagonal_`",
        [X],
        lambda x: x.clone().fill_diagonal_(5, 1),
        lambda x: with_diagonal(x, 5),
    ),
    Row(
        "`select_scatter`",
        [X, dense(3)],
        lambda x, v: x.select_scatter(v, 1, -2),
        lambda x, v: written(x, np.s_[:, -2], v),
    ),
    Row(
        "`slice_scatter`",
        [X, varied(3, 2)],
        lambda x, v: x.slice_scatter(v, [1], [0], [4], [2]),
        lambda x, v: written(x, np.s_[:, ::2], v),
    ),
    Row(
        "`x[1:, ::-2] = v`",
        [X, dense(2)],
        lambda x, v: assigned(x, np.s_[1:, ::-2], v),
        lambda x, v: written(x, np.s_[1:, ::-2], v),
    ),
    Row("`x[rows] = v`", [X, LIST, OTHER], assigned, written),
    Row("`x[mask] = v`", [X, given(MASK, "cell"), dense(6)], assigned, written),
]

ROWS = READING + WRITING
