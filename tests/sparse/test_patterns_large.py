"""The steps that make patterns agree with SciPy at sizes that reach each of their paths."""

import operator
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from switches import threads

import wherry
from wherry import sparse

# The shape and the entries drawn.
MATRICES = {
    "empty": ((5, 7), 0),
    "tiny": ((6, 5), 20),
    "one row": ((1, 90_000), 40_000),
    "one column": ((50_000, 1), 40_000),
    "few columns": ((3000, 700), 60_000),
    "scattered": ((30_001, 20_011), 150_000),
    "banded": ((20_000, 20_000), 170_000),
    "hubs": ((9000, 9000), 150_000),
    "hypersparse": ((10**6, 10**6), 20_000),
}


@cache
def drawn(name, seed=0):
    """Return unsorted COO with duplicates. Its values are whole numbers, so sums are exact."""
    (height, width), count = MATRICES[name]
    rng = np.random.default_rng(seed)
    skew = 4 if name == "hubs" else 1
    rows, cols = (rng.random((2, count)) ** skew * [[height], [width]]).astype(np.int64)
    if name == "banded":
        cols = (rows + cols % 24) % width
    picks = rng.integers(0, max(count, 1), count + count // 4)
    picks[:count] = np.arange(count)
    values = rng.integers(1, 9, len(picks)).astype(np.float32)
    return scipy.sparse.coo_array((values, (rows[picks], cols[picks])), (height, width))


def coo_of(a, index_dtype="int64"):
    a = a.tocoo()
    return sparse.sparse_coo_tensor(np.array(a.coords, index_dtype), a.data, a.shape)


def csr_of(a, index_dtype="int32"):
    a = a.tocsr()
    parts = a.indptr.astype(index_dtype), a.indices.astype(index_dtype)
    return sparse.sparse_csr_tensor(*parts, a.data, a.shape)


def assert_is(x, expected):
    """`x` has the very entries of `expected`, in order, in both layouts."""
    expected = expected.tocsr().sorted_indices()
    assert x.is_coalesced() and tuple(x.shape) == expected.shape
    assert_array_equal(x.values().numpy(), expected.data)
    assert_array_equal(x.to_sparse_csr().crows().numpy(), expected.indptr)
    assert_array_equal(x.to_sparse_csr().cols().numpy(), expected.indices)
    assert_array_equal(x.to_sparse_coo(2).indices().numpy(), expected.tocoo().coords)


every_matrix = pytest.mark.parametrize("name", MATRICES)


@every_matrix
@pytest.mark.parametrize("index_dtype", ["int32", "int64"])
def test_the_constructors_keep_sorted_entries(name, index_dtype, thread_count):
    a = drawn(name).tocsr()
    assert_is(coo_of(a, index_dtype), a)
    assert_is(csr_of(a, index_dtype), a)


@every_matrix
def test_coalescing_sums_the_duplicates(name, thread_count):
    a = drawn(name)
    assert_is(coo_of(a).coalesce(), a)

    by_row = np.argsort(a.row, kind="stable")
    indices = np.array(a.coords)[:, by_row]
    x = sparse.sparse_coo_tensor(indices, a.data[by_row], a.shape)
    assert_array_equal(x.indices().numpy(), indices)
    assert_is(x.coalesce(), a)


@pytest.mark.parametrize("place", [0, 1023, 1024, 30_000, -2])
@pytest.mark.parametrize("change", ["swap", "repeat"])
def test_one_entry_out_of_order_is_noticed(place, change, thread_count):
    a = drawn("few columns").tocsr().tocoo()
    order = np.arange(a.nnz)
    order[[place, place + 1]] = order[[place + (change == "swap"), place]]
    b = scipy.sparse.coo_array((a.data, (a.row[order], a.col[order])), a.shape)
    x = coo_of(b)
    assert not x.is_coalesced()
    assert_is(x.coalesce(), b)


@pytest.mark.parametrize("place", [0, 1024, 30_001, -1])
@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("bad", [-1, 3000, 2**31, 2**32 + 5, -(2**32)])
def test_one_index_out_of_range_is_refused(place, axis, bad):
    a = drawn("few columns").tocsr()
    indices = np.array(a.tocoo().coords, np.int64)
    indices[axis, place] = bad
    with pytest.raises(IndexError, match=str(bad)):
        sparse.sparse_coo_tensor(indices, a.data, a.shape)
    if axis == 1:
        with pytest.raises(IndexError, match=str(bad)):
            sparse.sparse_csr_tensor(a.indptr, indices[1], a.data, a.shape)


@pytest.mark.parametrize(
    "shape",
    [(50_000,), (40, 50, 60), (3, 1, 9000, 2), (10**7, 10**7), (2**30, 2**28), (2**40, 3, 2**40)],
    ids=str,
)
def test_any_shape_is_coalesced_transposed_and_added(shape, thread_count):
    rng = np.random.default_rng(1)
    points = rng.integers(0, shape, (30_000, len(shape)))[rng.integers(0, 30_000, 50_000)].T
    values = rng.integers(1, 9, 50_000).astype(np.float64)

    def check(x, points):
        distinct, group = np.unique(points, axis=1, return_inverse=True)
        assert_array_equal(x.indices().numpy(), distinct)
        assert_array_equal(x.values().numpy(), np.bincount(group.ravel(), values))

    x = sparse.sparse_coo_tensor(points, values, shape)
    check(x.coalesce(), points)
    check(sparse.transpose(x, list(range(len(shape)))[::-1]), points[::-1])
    a, b = (sparse.sparse_coo_tensor(points[:, k::2], values[k::2], shape) for k in (0, 1))
    check(a + b, points)


@every_matrix
@pytest.mark.parametrize("build", [coo_of, csr_of])
def test_a_transpose_is_sorted_and_outlives_its_operand(name, build, thread_count):
    a = drawn(name)
    y = sparse.transpose(build(a), [1, 0])
    assert_is(y, a.T)
    assert_is(sparse.transpose(y, [1, 0]), a)


@pytest.mark.parametrize("shape", [(300_001, 270_007), (50, 2**20), (2**20, 50)])
def test_a_matrix_whose_lines_outgrow_the_cache(shape, thread_count):
    rng = np.random.default_rng(0)
    points = (rng.random((2, 300_000)) ** 2 * np.reshape(shape, (2, 1))).astype(np.int64)
    a = scipy.sparse.coo_array((rng.integers(1, 9, 300_000).astype(np.float32), points), shape)
    assert_is(sparse.transpose(csr_of(a), [1, 0]), a.T)
    right, left = ((np.arange(size, dtype=np.float32) % 5)[:, None] for size in shape[::-1])
    assert_array_equal((coo_of(a) @ wherry.to_tensor(right)).numpy(), a @ right)
    assert_array_equal((wherry.to_tensor(left.T) @ coo_of(a)).numpy(), left.T @ a)


@pytest.mark.parametrize("name", ["banded", "hubs"])
@pytest.mark.parametrize("flaw", [None, 1, 77_777, -2])
def test_a_pattern_that_is_symmetric_or_nearly(name, flaw, thread_count):
    a = (drawn(name) + 2 * drawn(name).T).tocsr()
    if flaw:
        off_diagonal = np.flatnonzero(np.subtract(*a.tocoo().coords))
        a.data[off_diagonal[flaw]] = 0
        a.eliminate_zeros()
    assert_is(sparse.transpose(csr_of(a), [1, 0]), a.T)
    assert_is(csr_of(a) + coo_of(a).T, a + a.T)


def test_a_cycle_in_a_symmetric_pattern_is_not_taken_for_a_pair(thread_count):
    """Each row still has as many entries as its column."""
    cycle = scipy.sparse.coo_array(([1, 2, 3], ([50, 7000, 14_000], [7000, 14_000, 50])))
    cycle.resize(20_000, 20_000)
    a = (drawn("banded") + 2 * drawn("banded").T + cycle).tocsr()
    assert_is(sparse.transpose(csr_of(a), [1, 0]), a.T)


def test_every_small_pattern_is_transposed():
    for bits in range(2**9):
        a = ((bits >> np.arange(9) & 1) * np.arange(1.0, 10)).reshape(3, 3)
        assert_array_equal(wherry.to_tensor(a).to_sparse_csr().T.to_dense().numpy(), a.T)


def test_a_matrix_with_more_columns_than_32_bits_count():
    x = sparse.sparse_coo_tensor([[2, 0, 2], [5, 2**33, 1]], [1.0, 2, 3], [3, 2**34])
    assert (x + x).indices().numpy().tolist() == [[0, 2, 2], [2**33, 1, 5]]
    assert x.T.indices().numpy().tolist() == [[1, 5, 2**33], [2, 2, 0]]


def test_a_transpose_that_moves_no_entry():
    a = scipy.sparse.diags_array(np.arange(1.0, 100), offsets=1).tocsr()
    assert_is(sparse.transpose(csr_of(a), [1, 0]), a.T)


@every_matrix
def test_unsorted_entries_multiply_from_both_sides(name, thread_count):
    a = drawn(name)
    right, left = ((np.arange(size, dtype=np.float32) % 5)[:, None] for size in a.shape[::-1])
    assert_array_equal((coo_of(a) @ wherry.to_tensor(right)).numpy(), a @ right)
    assert_array_equal((wherry.to_tensor(left.T) @ coo_of(a)).numpy(), left.T @ a)


@every_matrix
@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int64])
def test_sums_and_products_of_two_patterns(name, dtype, thread_count):
    a = drawn(name).tocsr().astype(dtype)
    b = (drawn(name, 1).tocsr() + (a > 4)).astype(dtype)
    assert_is(csr_of(a) + csr_of(b), a + b)
    assert_is(csr_of(a) - coo_of(-b), a + b)
    assert_is(csr_of(a) * csr_of(b), a * b)
    assert_is(csr_of(a) + csr_of(a), a + a)
    assert_is(csr_of(a * b) + csr_of(a), a * b + a)


@pytest.mark.parametrize("name", ["tiny", "hubs", "hypersparse"])
@pytest.mark.parametrize(("combine", "sign"), [(operator.add, 1), (operator.sub, -1)])
def test_the_gradient_of_a_sum_returns_to_each_operand(name, combine, sign):
    a, b = drawn(name), drawn(name, 1)
    x, y, weights = coo_of(a), csr_of(b), a.tocsr() + b.tocsr()
    x.stop_gradient = y.stop_gradient = False
    (combine(x, y) * csr_of(weights)).values().sum().backward()
    assert_is(x.grad, weights * (a.tocsr() != 0))
    assert_is(y.grad, weights * (b.tocsr() != 0) * sign)


@pytest.mark.parametrize("name", [name for name in MATRICES if name not in ("hubs", "one column")])
def test_a_product_is_sorted(name, thread_count):
    a = drawn(name).tocsr()[:4000].astype(np.float64)
    b = drawn(name, 1).T.tocsr()
    assert_is(csr_of(a) @ csr_of(b.astype(np.float64)), a @ b)


def test_a_product_with_short_and_long_rows_in_a_wide_matrix(thread_count):
    rng = np.random.default_rng(2)
    a = scipy.sparse.tril(scipy.sparse.random_array((300, 300), density=0.1, rng=rng)).tocsr()
    b = scipy.sparse.random_array((300, 3_000_000), density=4e-6, rng=rng).tocsr()
    a.data, b.data = np.ceil(a.data * 9), np.ceil(b.data * 9)
    assert_is(csr_of(a) @ csr_of(b), a @ b)


def test_a_batch_whose_columns_together_pass_32_bits():
    batch, width = 3000, 10**6
    x = sparse.sparse_coo_tensor([[0, 2999], [1, 0], [0, 1]], [2.0, 3], [batch, 2, 2])
    points = [[0, 2999, 2999], [0, 1, 1], [7, 5, width - 1]]
    y = sparse.sparse_coo_tensor(points, [5.0, 7, 11], [batch, 2, width])
    out = x @ y
    assert out.indices().numpy().tolist() == [points[0], [1, 0, 0], points[2]]
    assert out.values().numpy().tolist() == [10, 21, 33]


def test_a_batch_of_products_and_its_gradients(thread_count):
    rng = np.random.default_rng(3)
    a, b = (rng.random(s) * (rng.random(s) < 0.1) for s in [(2, 3, 150, 70), (2, 3, 70, 45)])
    x, y = (wherry.to_tensor(m).to_sparse_coo(4) for m in (a, b))
    x.stop_gradient = y.stop_gradient = False
    out = x @ y
    out.values().sum().backward()
    assert_array_equal(out.indices().numpy(), np.nonzero(a @ b))
    assert_allclose(out.to_dense().numpy(), a @ b)
    assert_allclose(x.grad.to_dense().numpy(), (a != 0) * b.sum(-1)[..., None, :])
    assert_allclose(y.grad.to_dense().numpy(), (b != 0) * a.sum(-2)[..., None])


@pytest.mark.parametrize("shape", [(301, 997), (100_003, 3), (2, 150_001), (7, 211, 199)], ids=str)
@pytest.mark.parametrize("density", [0, 0.001, 0.3, 1])
def test_the_nonzeros_of_a_dense_tensor(shape, density, thread_count):
    rng = np.random.default_rng(4)
    a = (rng.random(shape, np.float32) + 1) * (rng.random(shape) < density)
    x = wherry.to_tensor(a).to_sparse_coo(len(shape))
    assert_array_equal(x.indices().numpy(), np.nonzero(a))
    assert_array_equal(x.values().numpy(), a[a != 0])
    assert_array_equal(x.to_sparse_csr().to_dense().numpy(), a)


@pytest.mark.parametrize(
    "dtype", ["int8", "int16", "int32", "int64", "float16", "float32", "float64", "F", "D"]
)
def test_only_zero_and_minus_zero_are_left_out(dtype):
    if np.dtype(dtype).kind == "i":
        numbers = [0, np.iinfo(dtype).min, 1, 0, -1]
    else:
        numbers = [0.0, -0.0, np.nan, -np.inf, np.finfo(dtype).smallest_subnormal, 2]
    if np.dtype(dtype).kind == "c":
        numbers += [1j, complex(-0.0, -0.0)]
    a = np.tile(np.array(numbers, dtype), (3, 50))
    assert_array_equal(wherry.to_tensor(a).to_sparse_coo(2).indices().numpy(), np.nonzero(a))


@pytest.mark.parametrize("name", ["scattered", "banded"])
def test_rounding_does_not_depend_on_the_threads(name):
    a = drawn(name).copy()
    a.data = np.random.default_rng(5).standard_normal(a.nnz, np.float32)

    def results(count):
        with threads(count):
            x = coo_of(a)
            x.stop_gradient = False
            product = x @ x.T
            out = product + product.T[::-1]
            (out * out).values().sum().backward()
            return [z.values().numpy().tobytes() for z in (x.coalesce(), out, x.grad)]

    assert results(1) == results(2) == results(5)


def test_threads_may_race_to_derive_the_coordinates():
    a = drawn("scattered").tocsr()
    with ThreadPoolExecutor(4) as pool:
        for _ in range(3):
            x = csr_of(a)
            for part in pool.map(sparse.slice, [x] * 4, [[1]] * 4, [[5]] * 4, [[900]] * 4):
                assert_is(part, a[:, 5:900])
