"""Sparse operations on awkward tensors: no entries, empty axes and rows, stored zeros, NaN,
duplicates, unsorted entries and dense axes. Each seed draws another mixture of these."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import (
    LAYOUTS,
    array,
    check_gradients,
    positions,
    sample,
    sparse_tensor,
    tensor,
    thinned,
)
from programs import building, run

import wherry
from wherry import sparse

pytestmark = pytest.mark.kernel

SEEDS = range(40)


class Drawn:
    """A sparse leaf `x`, its `dense` array, and where it `stores` an entry."""

    def __init__(self, rng, shape, nan=False):
        rank = int(rng.integers(1, len(shape) + 1)) if rng.random() < 0.3 else len(shape)
        count = int(rng.integers(0, 12)) if all(shape[:rank]) else 0
        where = np.array([rng.integers(0, max(size, 1), count) for size in shape[:rank]])
        values = rng.integers(-2, 3, (count, *shape[rank:])).astype(float)
        if nan:
            values[rng.random(values.shape) < 0.1] = np.nan
        self.dense, self.stores = np.zeros(shape), np.zeros(shape, bool)
        np.add.at(self.dense, tuple(where), values)
        self.stores[tuple(where)] = True
        index = rng.choice(["int32", "int64"])
        if rank == 2 and rng.random() < 0.5:
            order = np.argsort(where[0], kind="stable")
            crows = np.searchsorted(where[0][order], np.arange(shape[0] + 1)).astype(index)
            cols = where[1][order].astype(index)
            self.x = sparse.sparse_csr_tensor(crows, cols, values[order], shape)
        else:
            self.x = sparse.sparse_coo_tensor(where.astype(index), values, shape)
        self.x.stop_gradient = False


def sizes(rng, count):
    return rng.choice(5, count, p=[0.06, 0.2, 0.24, 0.25, 0.25]).tolist()


def start(seed, nan=False):
    rng = np.random.default_rng(seed)
    shape = sizes(rng, rng.integers(1, 5))
    return rng, shape, Drawn(rng, shape, nan)


def stores(x):
    found = np.zeros(x.shape, bool)
    found[tuple(positions(x))] = True
    return found


def check(out, expected, pattern=None):
    assert out.shape == list(expected.shape)
    assert_allclose(array(out), expected, 1e-12, 1e-12)
    if out.is_sparse():
        listed = [tuple(position) for position in positions(out).T]
        assert listed == sorted(set(listed))
    if pattern is not None:
        assert_array_equal(stores(out), pattern)


def check_pullback(out, weights, *pairs):
    """Compare the gradients of sum(out * weights) with dense ones, read where each is stored."""
    grads = wherry.grad(out.to_dense(), [drawn.x for drawn, _ in pairs], tensor(weights))
    for grad, (drawn, expected) in zip(grads, pairs, strict=True):
        check(grad, np.where(drawn.stores, expected, 0), drawn.stores)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_function_of_one_tensor_sees_duplicates_summed(seed):
    _, _, a = start(seed, nan=True)
    check(sparse.tanh(a.x), np.tanh(a.dense), a.stores)
    check(sparse.pow(a.x, 3), a.dense**3, a.stores)
    check(sparse.coalesce(a.x), a.dense, a.stores)
    assert_array_equal(array(sparse.isnan(a.x)), np.isnan(a.dense))
    kept = sparse.drop_zeros(a.x)
    check(kept, a.dense)
    assert all(block.any() for block in array(kept.values()))


@pytest.mark.parametrize("seed", SEEDS)
def test_sums_store_the_union_and_products_the_intersection(seed):
    rng, shape, a = start(seed, nan=True)
    b, g = Drawn(rng, shape, nan=True), sample(shape)
    either, both = a.stores | b.stores, a.stores & b.stores
    check(a.x + b.x, a.dense + b.dense, either)
    check(wherry.maximum(a.x, b.x), np.maximum(a.dense, b.dense), either)
    check(a.x * b.x, np.where(both, a.dense * b.dense, 0), both)
    with np.errstate(all="ignore"):
        check(a.x / b.x, np.where(a.stores, a.dense / b.dense, 0), a.stores)
        check(sparse.divide(a.x, b.x), np.where(either, a.dense / b.dense, 0), either)
    check_pullback(a.x - b.x, g, (a, g), (b, -g))
    check_pullback(
        a.x * b.x, g, (a, np.where(both, g * b.dense, 0)), (b, np.where(both, g * a.dense, 0))
    )


@pytest.mark.parametrize("seed", SEEDS)
def test_a_dense_factor_broadcasts(seed):
    rng, shape, a = start(seed, nan=True)
    other = [rng.choice([1, 3 if size == 1 else size]) for size in [1, *shape]]
    d = sample(other[rng.integers(len(other)) :])
    expected = a.dense * d
    check(a.x * tensor(d), expected, np.broadcast_to(a.stores, expected.shape))


@pytest.mark.parametrize("seed", SEEDS)
def test_reductions_count_stored_zeros_and_no_others(seed):
    rng, shape, a = start(seed, nan=True)
    axes = tuple(rng.permutation(len(shape))[: rng.integers(1, len(shape) + 1)].tolist())
    counts, sums = (x.sum(axes, keepdims=True) for x in (a.stores, a.dense))
    check(sparse.sum(a.x, axes, keepdim=True), sums)
    assert_array_equal(array(sparse.sum(a.x, axes)).ravel(), sums.ravel())
    g = sample(sums.shape)
    check_pullback(sparse.sum(a.x, axes, keepdim=True), g, (a, g))
    if all(shape):
        check(sparse.mean(a.x, axes, True), sums / np.maximum(counts, 1), counts > 0)
        largest = np.where(a.stores, a.dense, -np.inf).max(axes, keepdims=True)
        check(sparse.max(a.x, axes, True), np.where(counts, largest, 0), counts > 0)
    powers = np.where(a.stores, np.exp(a.dense), 0)
    expected = powers / np.maximum(powers.sum(axes[0], keepdims=True), 1e-300)
    check(sparse.nn.functional.softmax(a.x, axes[0]), np.where(a.stores, expected, 0), a.stores)


@pytest.mark.parametrize("seed", SEEDS)
def test_rearranging_moves_every_entry(seed):
    rng, shape, a = start(seed, nan=True)
    perm, axis = rng.permutation(len(shape)).tolist(), int(rng.integers(len(shape)))
    new, (first, last) = [shape[d] for d in perm], rng.integers(-5, 6, 2).tolist()
    window = (*[slice(None)] * axis, slice(first, last))
    check(sparse.transpose(a.x, perm), a.dense.transpose(perm), a.stores.transpose(perm))
    check(sparse.reshape(a.x, new), a.dense.reshape(new), a.stores.reshape(new))
    check(sparse.slice(a.x, [axis], [first], [last]), a.dense[window], a.stores[window])
    b = Drawn(rng, [*shape[:axis], *sizes(rng, 1), *shape[axis + 1 :]])
    joined = sparse.concat([a.x, b.x], axis)
    check(joined, np.concatenate([a.dense, b.dense], axis))
    g = sample(joined.shape)
    check_pullback(joined, g, *zip([a, b], np.split(g, [shape[axis]], axis), strict=True))
    g = sample(shape)
    check_pullback(sparse.transpose(a.x, perm), g.transpose(perm), (a, g))


@pytest.mark.parametrize("seed", SEEDS)
def test_products_in_any_layouts(seed):
    rng = np.random.default_rng(seed)
    *batch, m, k, n = sizes(rng, rng.integers(3, 5))
    a, b, mask = (Drawn(rng, [*batch, *shape]) for shape in [(m, k), (k, n), (m, n)])
    expected = a.dense @ b.dense
    g = sample(expected.shape)
    slopes = (a, g @ b.dense.swapaxes(-1, -2)), (b, a.dense.swapaxes(-1, -2) @ g)
    check(a.x @ b.x, expected, a.stores @ b.stores)
    check(a.x @ tensor(b.dense), expected)
    check(tensor(a.dense) @ b.x, expected)
    check_pullback(a.x @ b.x, g, *slopes)
    check_pullback(a.x @ tensor(b.dense), g, slopes[0])
    check_pullback(tensor(a.dense) @ b.x, g, slopes[1])
    sampled = sparse.masked_matmul(tensor(a.dense), tensor(b.dense), mask.x)
    check(sampled, expected * mask.stores, mask.stores)


def test_nan_reaches_only_the_products_of_stored_entries():
    x = sparse_tensor([[np.nan, 0], [0, 2.0]], "csr")
    assert_array_equal(array(x @ x), [[np.nan, 0], [0, 4]])
    assert_array_equal(array(x @ tensor([[1.0], [3.0]], "float64")), [[np.nan], [6]])


TWICE = {
    "add": lambda x, y, d: x + y,
    "multiply": lambda x, y, d: x * y,
    "scale": lambda x, y, d: (x + y) / (d[:, :1] + 3),
    "sum": lambda x, y, d: sparse.sum(x * y, 0),
    "mean": lambda x, y, d: sparse.mean(x - y, 1),
    "max": lambda x, y, d: sparse.max(x + y, 1),
    "softmax": lambda x, y, d: sparse.nn.functional.softmax(x + y),
    "rearranging": lambda x, y, d: sparse.concat([x.T, y[1:]]).reshape([3, 5]),
    "sparse by dense": lambda x, y, d: x @ d + d @ y,
    "sparse by sparse": lambda x, y, d: x @ y,
    "masked_matmul": lambda x, y, d: sparse.masked_matmul(x @ d, d, y),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("name", TWICE)
def test_second_derivatives(name, layout):
    def slopes(*inputs):
        for x in inputs:
            x.stop_gradient = False
        x, y, d = inputs
        loss = sum(z.sin().to_dense().sum() for z in (TWICE[name](x, y, d), x, y, d))
        return wherry.stack([g.to_dense() for g in wherry.grad(loss, inputs, create_graph=True)])

    x, y = (sparse_tensor(thinned(sample((3, 3), seed=s), 0.6, s), layout) for s in (1, 2))
    check_gradients(slopes, x, y, sample((3, 3)))


def test_pca_finds_the_singular_values_of_a_matrix_of_low_rank():
    matrix = thinned(sample((30, 3)), 0.5) @ thinned(sample((3, 20), seed=1), 0.5, 1)
    u, s, v = map(array, sparse.pca_lowrank(sparse_tensor(matrix, "coo"), center=False))
    assert (u.shape, s.shape, v.shape) == ((30, 6), (6,), (20, 6))
    assert_allclose(s, np.linalg.svd(matrix, compute_uv=False)[:6], atol=1e-6)
    assert_allclose(u * s @ v.T, matrix, atol=1e-6)
    assert_allclose(u[:, :3].T @ u[:, :3], np.eye(3), atol=1e-9)


def test_reshape_takes_input_for_x():
    x = sparse_tensor([[1.0, 0], [0, 2]], "coo")
    assert_array_equal(array(sparse.reshape(input=x, shape=[4])), [1, 0, 0, 2])


@pytest.mark.parametrize(
    ("rearrange", "sparse_dim"),
    [
        (lambda x: x.reshape([0, -1]), 2),
        (lambda x: x.reshape([-1, 0, 0]), 2),
        (lambda x: x.flatten(0, 1), 1),
        (lambda x: x.flatten(1, 2), 2),
        (lambda x: x.unsqueeze(0), 3),
        (lambda x: x.unsqueeze(-1), 4),
        (lambda x: x[0], 1),
        (lambda x: x[:, :, 0], 2),
    ],
)
def test_unknown_sizes_do_not_change_which_axes_stay_dense(rearrange, sparse_dim):
    with building() as program:
        out = rearrange(wherry.static.data("x", [-1] * 3, "float64").to_sparse_coo(2))
    for shape in [(1, 1, 1), (2, 1, 2), (2, 2, 2)]:
        x = tensor(sample(shape))
        (found,), expected = run(program, {"x": x}, out), rearrange(x.to_sparse_coo(2))
        assert found.sparse_dim() == expected.sparse_dim() == sparse_dim
        assert_array_equal(array(found), array(rearrange(x)))
