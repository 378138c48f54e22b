"""Rows, columns and elements of sparse matrices: SciPy's answers, at the cost of what is picked."""

import numpy as np
import pytest
import scipy.sparse
from fault_injection import ALL, check_in_turn
from numpy.testing import assert_allclose, assert_array_equal
from oracle import array, positions, tensor

import wherry
from wherry import _C, sparse

pytestmark = pytest.mark.kernel


def graph(rows, columns, entries, seed=0):
    """Return a matrix with hubs and empty lines. Its values are distinct, and some negative."""
    random = np.random.default_rng(seed)
    places = [
        (random.random(entries) ** 4 * size).astype("int64") * 7 % size for size in (rows, columns)
    ]
    a = scipy.sparse.coo_array((np.ones(entries), places), (rows, columns)).tocsr()
    a.data = random.permutation(a.nnz) - a.nnz // 3 + 0.5
    return a


def ours(a, layout="csr"):
    """Return `a` as CSR, or as COO that is shuffled and holds some values in two halves."""
    if layout == "csr":
        return sparse.sparse_csr_tensor(a.indptr, a.indices, tensor(a.data), a.shape)
    a = a.tocoo()
    order = np.random.default_rng(0).permutation(a.nnz * 5 // 4) % a.nnz
    values = (a.data[order] / np.bincount(order)[order]).astype(a.dtype)
    return sparse.sparse_coo_tensor(np.stack([a.row, a.col])[:, order], tensor(values), a.shape)


def check(x, expected):
    """The entries must be equal in stored order, so `x` is sorted."""
    expected = scipy.sparse.coo_array(expected)
    order = np.lexsort([expected.col, expected.row])
    assert tuple(x.shape) == expected.shape
    assert_array_equal(positions(x), [expected.row[order], expected.col[order]])
    assert_array_equal(array(x.values()), expected.data[order])


def id_lists(size):
    random = np.random.default_rng(1)
    many = random.permutation(min(size, 3000))
    few = random.integers(-size, size, 9)
    return [
        many[:0],
        few,
        np.r_[few, 0, 7, 7],
        many,
        np.sort(many[::2]),
        many % 300,
        7 * (many[:90] % 90),
    ]


@pytest.mark.parametrize(
    ("shape", "layout"),
    [
        ((3000, 3000, 40_000), "csr"),
        ((3000, 3000, 9000), "shuffled"),
        ((700, 10**6, 9000), "csr"),
        ((10**5, 900, 6000), "csr"),
        ((700, 700, 5), "csr"),
    ],
)
def test_rows_columns_and_blocks_are_scipys(shape, layout, thread_count):
    a = graph(*shape).astype("float32" if thread_count > 1 else "float64")
    x = ours(a, layout)
    for rows, columns in zip(id_lists(shape[0]), id_lists(shape[1]), strict=True):
        i, j = wherry.to_tensor(rows), wherry.to_tensor(columns.astype("int32"))
        check(x[i], a[rows])
        check(x[:, j], a[:, columns])
        check(x[i[:, None], j], a[rows][:, columns])
        if count := min(len(rows), len(columns)):
            assert_array_equal(array(x[i[:count], j[:count]]), a[rows[:count], columns[:count]])
    for part in slice(5, 9), slice(1, None), slice(None, None, -3), slice(4, 4):
        check(x[part], a[part])
        check(x[:, part], a[:, part])


@pytest.mark.parametrize("shape", [(3000, 2000, 40_000), (50, 40, 3)])
def test_filters_joins_and_reshapes_are_scipys(shape, thread_count):
    a, b = graph(*shape), graph(*shape, seed=1)
    x, y = ours(a), ours(b)
    check(wherry.triu(x, 2), scipy.sparse.triu(a, 2))
    check(sparse.drop_zeros(x.clip(min=0)), a.multiply(a > 0))
    check(x * y, a.multiply(b))
    check(sparse.drop_zeros(wherry.maximum(x, y)), a.maximum(b))
    check(
        sparse.drop_zeros(sparse.mask_as(x, ours(b[:, :1].copy() @ b[:1]))),
        a.multiply((b[:, :1] @ b[:1]) != 0),
    )
    check(wherry.concat([x, y, x[:0], x]), scipy.sparse.vstack([a, b, a]))
    check(wherry.concat([x, y, x[:, :0], x], 1), scipy.sparse.hstack([a, b, a]))
    check(x.reshape([25, -1]), a.reshape(25, -1))
    check(wherry.stack([x, y, x]).flatten(0, 1), scipy.sparse.vstack([a, b, a]))
    check(x.expand([2, *a.shape]).flatten(0, 1), scipy.sparse.vstack([a, a]))
    check(wherry.stack([x, y])[1], b)
    for offset in -3, 0, 2:
        assert_array_equal(array(x.diagonal(offset)), a.diagonal(offset))
        assert_array_equal(array(x.diagonal(offset, 1, 0)), a.diagonal(-offset))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("axis", [0, 1])
def test_reductions_of_long_and_short_lines(axis, dtype, thread_count):
    a = graph(1500, 2000, 60_000).astype(dtype)
    a.data[[5, -1]] = np.nan
    x, dense = ours(a), a.toarray().astype("float64")
    assert np.diff(a.indptr).max() > 1024
    assert_allclose(array(x.sum(axis)), dense.sum(axis), 1e-5)
    assert_array_equal(array(x.max(axis)), dense.max(axis))
    assert_array_equal(array(x.min(axis)), dense.min(axis))
    counts = np.maximum((dense != 0).sum(axis), 1)
    assert_allclose(array(sparse.mean(x, axis)).ravel(), dense.sum(axis) / counts, 1e-5)


@pytest.mark.parametrize("shape", [(2100, 1500), (1500, 2100), (9, 9)])
def test_diagonals_in_any_order_are_scipys(shape):
    offsets = [3, -shape[0], 0, shape[1] - 1, -7, 3]
    lengths = [min(shape[0] + min(k, 0), shape[1] - max(k, 0)) for k in offsets]
    parts = [np.arange(length) + 1.0 + 10_000 * i for i, length in enumerate(lengths)]
    each = [
        scipy.sparse.coo_array((v, np.arange(len(v)) + np.maximum([[-k], [k]], 0)), shape).tocsr()
        for v, k in zip(parts, offsets, strict=True)
    ]
    for count in 1, 5, 6:
        check(sparse.diags(parts[:count], offsets[:count], shape), sum(each[:count]))


PICKS = {
    "elements": lambda x, i: x[i, i],
    "gather_nd": lambda x, i: wherry.gather_nd(x, wherry.stack([i, i], 1)),
    "one element": lambda x, i: x[700, 14],
    "rows": lambda x, i: x[i],
    "a slice of rows": lambda x, i: x[100:120],
    "columns": lambda x, i: x[:, i],
    "a slice of columns": lambda x, i: x[:, 100:120],
    "a block": lambda x, i: x[i[:, None], i],
}


@pytest.fixture(scope="module")
def large():
    return graph(50_000, 50_000, 500_000).astype("float32")


@pytest.mark.parametrize("kind", ["csr", "shuffled", "hypersparse", "traced"])
def test_a_few_picks_take_no_memory_for_the_rest(kind, large, resting_bytes):
    x = ours(large, "shuffled" if kind == "shuffled" else "csr")
    if kind == "hypersparse":
        x = sparse.sparse_coo_tensor(positions(x), x.values(), [10**9] * 2)
    for name, pick in PICKS.items():
        pick = wherry.jit.to_static(pick) if kind == "traced" else pick
        pick(x, wherry.arange(900, 932))
        resting = resting_bytes()
        pick(x, wherry.arange(1000, 1032))
        assert _C.take_peak_bytes() - resting < large.nnz // 2, name


@pytest.mark.parametrize("layout", ["csr", "shuffled"])
def test_the_gradient_of_many_picks_counts_them(layout):
    a = graph(3000, 3000, 40_000)
    x, ids = ours(a, layout), np.array([7, 14, 7, 2999, 700])
    x.stop_gradient = False
    i = wherry.to_tensor(ids)
    sum(part.sum() for part in (x[i], x[:, i], x[i, i], x[7:9])).backward()
    counts, (rows, columns) = np.bincount(ids, minlength=3000), positions(x.grad)
    expected = counts[rows] * (1 + (rows == columns)) + counts[columns] + np.isin(rows, [7, 8])
    assert_array_equal(array(x.grad.values()), expected)


@pytest.mark.parametrize("name", PICKS)
def test_many_picks_on_one_tape_share_one_gradient(name, large):
    x = ours(large)
    x.stop_gradient = False
    total = sum(PICKS[name](x, wherry.arange(k, k + 9)).sum() for k in range(900, 930))
    _C.begin_fault_injection(ALL, 0)
    total.backward()
    assert _C.end_fault_injection()[1] < 4 * large.data.nbytes


@pytest.mark.parametrize("layout", ["csr", "shuffled"])
def test_item_reads_a_stored_or_unstored_element(layout):
    a = graph(9, 8, 40)
    x = ours(a, layout)
    assert [[x.item(i, j) for j in range(8)] for i in range(-9, 0)] == a.toarray().tolist()
    assert [x.item(k) for k in range(72)] == a.toarray().ravel().tolist()
    with pytest.raises(IndexError):
        x.item(9, 0)
    far = sparse.sparse_coo_tensor([[5], [10**9 - 1]], [2.0], [2 * 10**9, 10**9])
    assert (far.item(5, -1), far.item(5, 0)) == (2, 0)


def test_each_allocation_may_fail():
    a = graph(60, 400, 900)
    ids = wherry.to_tensor([7, 3, 7])

    def work():
        x, y = ours(a), ours(a, "shuffled")
        far = sparse.sparse_coo_tensor(positions(x), x.values(), [10**9] * 2)
        picked = [
            x[ids],
            x[:, ids],
            x[:, ::-1],
            x[ids][:, ids],
            x[ids, ids],
            y[ids],
            far[:, ids][:60],
        ]
        joined = [wherry.concat([x, x], 1), wherry.stack([x, x]), x.expand([2, -1, -1]), x.triu()]
        return [picked, joined, x.sum(0), x.max(1), (far @ far).values(), sparse.eye(9)]

    assert check_in_turn(work) > 100


@pytest.mark.parametrize("layout", ["coo", "csr"])
@pytest.mark.parametrize("places", [[[0, 7, -1], [7, 31, 2]], 7])
def test_take_gives_dense_elements_and_a_sparse_gradient(layout, places):
    a = graph(5, 8, 60)
    x = ours(a, layout)
    x.stop_gradient = False

    out = x.take(tensor(np.array(places)))
    out.sum().backward()

    assert out.is_dense() and x.grad.is_sparse()
    assert_array_equal(out.numpy(), a.toarray().take(places), strict=True)
    readings = np.bincount(np.ravel(places) % 40, minlength=40).reshape(5, 8)
    assert_array_equal(array(x.grad), readings * (a.toarray() != 0))
