"""A pattern in steady use finds a better order of its rows, which changes no bit.

That it has found one shows in the memory that it keeps.
"""

from functools import cache

import numpy as np
import pytest
import scipy.sparse
from fault_injection import ALL, attempt, blocks, refusals
from numpy.testing import assert_allclose
from oracle import tensor
from switches import threads

import wherry
from wherry import _C, sparse

pytestmark = pytest.mark.kernel

NODES = 24_389  # 29 cubed
SEARCH_AFTER = 2  # products of 256 floats, on one thread


@pytest.fixture(autouse=True)
def _one_thread():
    with threads(1):
        yield


@cache
def edges(kind):
    """Directed and in no order, with repeats, empty rows, and a row too long for one sum."""
    rng = np.random.default_rng(0)
    rows = rng.integers(0, NODES - 20, 6 * NODES)
    if kind == "communities":
        cols = np.minimum(rows // 40 * 40 + rng.integers(0, 40, len(rows)), NODES - 1)
    elif kind == "random":
        cols = rng.integers(0, NODES, len(rows))
    else:
        cols = (rows + rng.choice([1, -1, 29, -29, 841, -841], len(rows))) % NODES
    stray = rng.random(len(rows)) < 0.1 * (kind == "communities")
    cols[stray] = rng.integers(0, NODES, stray.sum())
    rows[:1100], cols[1100:2200] = 7, 9
    ids = rng.permutation(NODES)
    return ids[[rows, cols]]


def matrix(kind="communities", heads=(), dtype="float32"):
    wherry.seed(0)
    values = (wherry.randn([6 * NODES, *heads]) * 4).astype(dtype)
    return sparse.sparse_coo_tensor(tensor(edges(kind)), values, [NODES, NODES, *heads])


@cache
def ones(width):
    return wherry.ones([NODES, width])


def blocks_kept_by_use(a, products=SEARCH_AFTER + 1):
    """Beyond those of a first product, which builds the CSR."""
    a = a.detach()
    a = a.with_values(wherry.ones([a.nnz()])) if a.ndim == 2 else a
    x = ones(256 if a.ndim == 2 else 288).reshape([NODES, *a.shape[2:], -1]).astype(a.dtype)
    sparse.spmm(a, x[..., :1])
    held = blocks()
    for _ in range(products):
        attempt(lambda: sparse.spmm(a, x), ALL, 0)
    return blocks() - held


@pytest.mark.parametrize("kind", ["communities", "mesh"])
def test_an_order_is_found_once_enough_work_has_been_done(kind):
    a = matrix(kind)
    assert blocks_kept_by_use(a, products=SEARCH_AFTER) == 0
    assert blocks_kept_by_use(a, products=1) > 0
    assert blocks_kept_by_use(a) == 0


def allocations(a, width, products):
    x = ones(width)
    return [
        _C.begin_fault_injection(ALL, 0) or (a @ x, _C.end_fault_injection()[0])[1]
        for _ in range(products)
    ]


def test_an_order_that_does_not_help_is_dropped_and_not_looked_for_again():
    assert blocks_kept_by_use(matrix("random")) == 0
    _, usual, search, *later = allocations(matrix("random"), 256, 6)
    assert search > usual
    assert later == [usual] * 3


@pytest.mark.parametrize(("kind", "width"), [("band", 256), ("communities", 64)])
def test_nothing_is_spent_on_a_pattern_that_is_local_or_fits_the_cache(kind, width):
    a = matrix()
    if kind == "band":
        a = sparse.diags([wherry.ones([NODES - k]) for k in range(6)], list(range(6)))
    counts = allocations(a, width, SEARCH_AFTER * 256 // width + 3)
    assert len({*counts[2:], counts[1]}) == 1


def products(a, x):
    """SpMM, its transpose and SDDMM."""
    values, x = a.values().detach(), x.detach()
    values.stop_gradient = x.stop_gradient = False
    out = sparse.spmm(a.with_values(values), x)
    return [out, *wherry.grad(out, [x, values], x.detach())]


def as_bits(results):
    return [
        part.astype("float32" if part.dtype == wherry.bfloat16 else part.dtype).numpy().tobytes()
        for part in results
    ]


@pytest.mark.parametrize(
    ("features", "dtype", "coalesced"),
    [
        ((96,), "float32", True),
        ((100,), "float32", False),
        ((8, 16), "float32", False),
        ((3, 30), "float32", True),
        ((48, 2), "float32", False),
        ((45,), "float64", False),
        ((180,), "bfloat16", True),
        ((44,), "complex64", False),
    ],
)
def test_the_order_changes_no_bit(features, dtype, coalesced):
    a = matrix(heads=features[:-1], dtype=dtype)
    a = a.coalesce() if coalesced else a
    x = wherry.randn([NODES, *features]).astype(dtype)
    before = as_bits(attempt(lambda: products(a, x), ALL, 0)[1])
    assert blocks_kept_by_use(a) > 0
    wherry.set_num_threads(3)
    held = blocks()
    assert as_bits(attempt(lambda: products(a, x), ALL, 0)[1]) == before
    assert blocks() > held  # the transpose has taken the order over


def test_products_in_the_order_are_right():
    a, x = matrix().coalesce(), wherry.randn([NODES, 90])
    assert blocks_kept_by_use(a) > 0
    (rows, cols), dense = a.indices().numpy(), x.numpy()
    theirs = scipy.sparse.csr_array((a.values().numpy(), (rows, cols)), a.shape)
    out, dx, dots = products(a, x)
    assert abs(out.numpy()[:, ::8] - theirs @ dense[:, ::8]).max() < 2e-3
    assert abs(dx.numpy()[:, ::8] - theirs.T @ dense[:, ::8]).max() < 2e-3
    assert_allclose(dots.numpy()[::29], (dense[rows[::29]] * dense[cols[::29]]).sum(1), atol=1e-3)


def test_messages_in_the_order_keep_their_bits():
    x, (dst, src) = wherry.randn([NODES, 128]), map(tensor, edges("mesh"))

    def received():
        return as_bits(wherry.geometric.send_u_recv(x, src, dst, how) for how in ("mean", "max"))

    before, held = received(), blocks()
    received()
    assert attempt(received, ALL, 0)[1] == before
    assert blocks() > held


def test_a_product_goes_on_without_an_order_that_there_is_no_memory_for():
    survived = 0
    x = wherry.randn([NODES, 96])
    indices = matrix().coalesce()
    parts = indices.indices(), indices.values(), indices.shape
    expected, _ = indices @ x, ones(256)  # which is kept from its first use
    for granted, refused in refusals():
        held = blocks()
        a = sparse.sparse_coo_tensor(*parts)
        allocations(a, 256, SEARCH_AFTER)
        struck, result = attempt(lambda a=a: a @ x, granted, refused)
        if result is not MemoryError:
            survived += struck
            assert (result == expected).all()
        del a, result
        assert blocks() == held
        if not struck:
            break
    assert survived >= 3
