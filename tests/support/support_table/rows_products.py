"""Products."""

import numpy as np

from wherry import einsum, sparse

from . import CSR_RANK, NO_PATTERN, SPARSE, Operand, Row, dense, fractional, given, varied

X = varied(3, 4)
BATCH = varied(2, 2, 3)
MASK = np.array([[1, 0, 0, 1], [0, 0, 0, 0], [1, 1, 0, 1]])


def product(what, x, y, **options):
    if "dense" in (x.layout, y.layout):
        options["result"] = "dense"
    return Row(f"`matmul`, {what}", [x, y], lambda x, y: x @ y, np.matmul, **options)


def with_heads(mask, values, y):
    matrix = np.zeros((*mask.shape, values.shape[1]), values.dtype)
    matrix[mask != 0] = values
    return np.einsum("ijh,jhw->ihw", matrix, y)


def low_rank(x):
    """The factors have free signs; their product does not."""
    u, s, v = sparse.pca_lowrank(x, q=3, niter=1)
    return (u * s) @ v.conj().T


ROWS = [
    product("sparse by dense", X, dense(4, 2)),
    product("dense by sparse", dense(2, 3), X),
    product("sparse by sparse", X, varied(4, 3)),
    product("COO by CSR", X, Operand((4, 3), "other"), layouts=SPARSE),
    product("batched, sparse by dense", BATCH, dense(2, 3, 2)),
    product("batched, dense by sparse", dense(2, 2, 2), BATCH),
    product("batched, sparse by sparse", BATCH, varied(2, 3, 2)),
    product("4 axes", varied(2, 2, 2, 2), dense(2, 2, 2, 1), gaps=CSR_RANK),
    product("one sparse matrix by a dense batch", X, dense(2, 4, 2)),
    product("a sparse batch by one dense matrix", BATCH, dense(3, 2)),
    product("a sparse batch by one sparse matrix", BATCH, X),
    product("one sparse matrix by a sparse batch", varied(3, 2), BATCH),
    product("a sparse batch of 1 by a dense batch", varied(1, 2, 3), dense(2, 3, 2)),
    product("a sparse batch by a dense batch of 1", BATCH, dense(1, 3, 2)),
    product("a sparse batch of 1 by a sparse batch", varied(1, 3, 2), BATCH),
    product("a vector by sparse", dense(3), X),
    Row(
        "`einsum`",
        [X, dense(2, 4, 2)],
        lambda x, y: einsum("ij,hjk->khi", x, y),
        lambda x, y: np.einsum("ij,hjk->khi", x, y),
        result="dense",
    ),
    Row("`mv`", [X, dense(4)], sparse.mv, np.matmul, result="dense"),
    Row(
        "`addmm`",
        [dense(3, 2), X, dense(4, 2)],
        lambda a, x, y: sparse.addmm(a, x, y, 2.0, 3.0),
        lambda a, x, y: 2 * a + 3 * x @ y,
        result="dense",
    ),
    Row(
        "`addmm`, all sparse",
        [varied(3, 2), X, varied(4, 2)],
        lambda a, x, y: sparse.addmm(a, x, y, 0.5, 2.0),
        lambda a, x, y: a / 2 + 2 * x @ y,
        dtype=fractional,
        slack=2,
    ),
    Row(
        "`masked_matmul`",
        [dense(3, 2), dense(2, 4), given(MASK, "cell")],
        sparse.masked_matmul,
        lambda x, y, mask: x @ y * mask,
        gaps=NO_PATTERN,
    ),
    Row(
        "`masked_matmul`, batched",
        [dense(2, 3, 2), dense(2, 4), given([MASK, 1 - MASK], "cell")],
        sparse.masked_matmul,
        lambda x, y, mask: x @ y * mask,
        gaps=NO_PATTERN,
    ),
    Row(
        "`spmm`, with heads",
        [given(MASK, "cell"), dense(5, 2), dense(4, 2, 2)],
        lambda mask, values, y: sparse.spmm(mask.with_values(values), y),
        with_heads,
        gaps=NO_PATTERN,
        result="dense",
    ),
    Row(
        "`sddmm`, with heads",
        [dense(3, 2, 2), dense(4, 2, 2), given(MASK, "cell")],
        sparse.sddmm,
        lambda x, y, mask: np.einsum("ihw,jhw,ij->ijh", x, y, mask),
        gaps=NO_PATTERN,
    ),
    Row(
        "`pca_lowrank`",
        [varied(5, 3, density=0.7)],
        low_rank,
        lambda x: x - x.mean(0),
        result="dense",
        dtype=fractional,
        slack=4,
    ),
]
