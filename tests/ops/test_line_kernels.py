"""Sorts, reductions, scans and thin products, at sizes that reach each path of their kernels."""

import numpy as np
import pytest
from fault_injection import check_in_turn
from oracle import (
    array,
    assert_close,
    assert_equal,
    check_gradients,
    on_each_thread_count,
    sample,
    tensor,
)
from scipy.spatial.distance import cdist

import wherry

pytestmark = pytest.mark.kernel

REALS = ["float32", "float64"]


def keys(kind, shape):
    random = np.random.default_rng(0)
    if kind == "float32":
        awkward = random.choice([np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0], shape)
        normal = random.normal(size=shape)
        return np.where(random.random(shape) < 0.01, awkward, normal).astype(kind)
    if kind == "close":  # told apart only by their last bits
        return random.choice([-1e300, 1.0, 3.0], shape) * (
            1 + random.integers(99, size=shape) / 2**52
        )
    if kind == "extremes":
        return random.choice([-(2**63), -(2**63) + 1, 0, 2**63 - 2, 2**63 - 1], shape)
    if kind == "rising":
        return np.arange(np.prod(shape)).reshape(shape) // 3
    return np.full(shape, 7, "int32")


@pytest.mark.parametrize("kind", ["float32", "close", "extremes", "rising", "equal"])
@pytest.mark.parametrize(
    "shape", [(300, 9), (90, 25), (70, 128), (3, 2500), (1, 9000), (1, 66_001)], ids=str
)
def test_a_sort_and_its_first_places_are_stable(kind, shape):
    values = keys(kind, shape)
    x, n = tensor(values), shape[1]
    ranks = np.unique(values, return_inverse=True)[1].reshape(shape)
    for largest in False, True:
        order = np.argsort(-ranks if largest else ranks, kind="stable")
        assert_equal(x.argsort(1, largest), order)
        for k in 1, 8, n // 3, n // 2:
            assert_equal(x.topk(k, 1, largest).indices, order[:, :k])
    assert_equal(x.T.topk(3, 0).indices, order[:, :3].T)


def test_unique_rows_and_runs():
    rows = np.random.default_rng(0).integers(6, size=(20_000, 3))
    narrow = (rows @ [400, 20, 1] - 700).astype("int32")
    for values, axis in (rows, 0), (rows @ [2**40, 1, 0], None), (narrow, None):
        found = tensor(values).unique(True, True, True, axis)
        for x, expected in zip(found, np.unique(values, True, True, True, axis), strict=True):
            assert_equal(x, expected.reshape(x.shape))
    x = tensor(narrow, grad=True)
    distinct, firsts = x.unique(True)
    assert_equal(wherry.grad(distinct, x)[0], np.bincount(array(firsts), minlength=len(narrow)))
    counts = rows[:, 0] * (np.arange(20_000) % 5000 == 7) * 900 + rows[:, 1] % 3
    repeated = wherry.arange(20_000).repeat_interleave(tensor(counts))
    assert_equal(repeated, np.repeat(np.arange(20_000), counts))
    assert_equal(repeated.unique_consecutive(return_counts=True)[1], counts[counts > 0])


def test_nans_are_not_equal_enough_to_be_the_mode():
    found = tensor(np.array([np.nan, 2, np.nan, 1, 2, np.nan])).mode()
    assert [x.item() for x in found] == [2, 4]


@pytest.mark.parametrize("kind", ["float32", "close", "extremes"])
@pytest.mark.parametrize("side", ["left", "right"])
def test_binary_search(kind, side):
    values = keys(kind, (3, 3001))
    lines = np.sort(np.where(values == values, values, values.dtype.type(0))[:, :77])
    found = wherry.searchsorted(tensor(lines), tensor(values), side=side)
    assert_equal(
        found, np.stack([a.searchsorted(v, side) for a, v in zip(lines, values, strict=True)])
    )


# Short rows, rows with a tail, pieces of a row, narrow and wide columns, and pieces of those.
LAYOUTS = [(37, 1, 1), (37, 3, 1), (9, 7, 1), (9, 77, 1), (2, 40_003, 1), (5, 9, 2), (1, 13_001, 3)]
LAYOUTS += [(3, 16, 19), (2, 41, 17), (1, 150, 1030)]


@pytest.mark.parametrize("dtype", REALS)
@pytest.mark.parametrize("shape", LAYOUTS, ids=str)
def test_sums_and_products(shape, dtype):
    values = sample(shape, dtype)
    x, exact = tensor(values, dtype), values.astype("float64")
    assert_close(x.sum(1), exact.sum(1), slack=100)
    assert_close(wherry.linalg.norm(x, 2, 1), np.linalg.norm(exact, axis=1))
    assert_close((x + 1000).var(1, correction=0), array(x + 1000).astype("float64").var(1))
    holed = np.where(values > 1, np.nan, values)
    assert_close(tensor(holed, dtype).nansum(1), np.nansum(holed, 1, "float64"), slack=100)
    factors = (1 + values / 64).astype(dtype)
    assert_close(tensor(factors).prod(1), factors.prod(1, "float64"), slack=10)
    assert_equal((x > 0).sum(1), (values > 0).sum(1))
    assert_equal((x > -1.9).all(1), (values > -1.9).all(1))
    assert_close(wherry.complex(x, -x).sum(1), exact.sum(1) * (1 - 1j), slack=100)


@pytest.mark.parametrize("dtype", [*REALS, "int64"])
@pytest.mark.parametrize("shape", LAYOUTS, ids=str)
def test_extremes_take_the_first_tie_and_the_first_nan(shape, dtype):
    random = np.random.default_rng(0)
    n = shape[1]
    values = random.integers(-(n // 8) - 1, n // 8 + 1, shape).astype(dtype)
    if dtype != "int64":
        values[random.random(shape) < 1 / n] = np.nan
    for name in "max", "min", "argmax", "argmin":
        assert_equal(getattr(tensor(values), name)(1), getattr(values, name)(1))
    for name, running in ("cummax", np.maximum), ("cummin", np.minimum):
        best = running.accumulate(values, 1)
        records = ((values == best) | (values != values)) * np.arange(n)[:, None]
        assert_equal(getattr(tensor(values), name)(1)[1], np.maximum.accumulate(records, 1))


@pytest.mark.parametrize("n", [4, 8, 15, 16, 17, 32, 33, 49, 100])
def test_a_rows_extreme_is_found_at_each_place_and_among_infinities(n):
    for special in 9, -9, np.inf, -np.inf, np.nan:
        for others in sample((n, n), "float32"), np.full((n, n), -special, "float32"):
            np.fill_diagonal(others, special)
            assert_equal(tensor(others).max(1), others.max(1))
            assert_equal(tensor(others).min(1), others.min(1))


@pytest.mark.parametrize("dtype", REALS)
@pytest.mark.parametrize("shape", [(6, 9, 1), (1, 300, 3), (2, 41, 17), (1, 20, 1030)], ids=str)
def test_scans_and_their_gradients(shape, dtype):
    values = (1 + sample(shape, dtype) / 16).astype(dtype)
    values[0, 5, 0] = 0
    scans = {
        "cumsum": np.cumsum,
        "cumprod": np.cumprod,
        "prod": np.prod,
        "logcumsumexp": np.logaddexp.accumulate,
    }
    for name, oracle in scans.items():
        x = tensor(values, grad=True)
        y = getattr(x, name)(1)
        assert_close(y, oracle(values.astype("float64"), 1), slack=4)
        g = tensor(sample(y.shape, dtype, low=0), dtype)
        (composed,) = wherry.grad(y, x, g, create_graph=True)
        assert_close(wherry.grad(y, x, g)[0], array(composed), slack=16)


def test_logcumsumexp_keeps_small_terms_and_infinities():
    values = np.array([[-np.inf, -np.inf, 0, -50, 1e4], [1, np.inf, np.inf, np.nan, 2]])
    with np.errstate(invalid="ignore"):
        expected = np.logaddexp.accumulate(values, 1)
    np.testing.assert_allclose(array(tensor(values).logcumsumexp(1)), expected, rtol=1e-14)


@pytest.mark.parametrize("dtype", REALS)
@pytest.mark.parametrize(
    "sizes",
    [(1, 9001, 1), (1, 140, 4100), (4, 77, 1030), (700, 37, 1), (3, 70, 45), (45, 70, 3)]
    + [(300, k, 70) for k in (1, 2, 3, 4)]
    + [(3, 3, 3), (2, 7, 2), (50, 1, 1), (1, 9001, 5)],
    ids=str,
)
def test_thin_products_in_each_order_of_memory(sizes, dtype):
    m, k, n = sizes
    batch = (2, 3) if m * k * n < 20_000 else (1, 1)
    a, b = sample((*batch, m, k), dtype, low=0), sample((batch[1], k, n), dtype, low=0, seed=1)
    for x in tensor(a, dtype), tensor(a.mT.copy(), dtype).transpose([0, 1, 3, 2]):
        for y in tensor(b, dtype), tensor(b.mT.copy(), dtype).transpose([0, 2, 1]):
            assert_close(x @ y, a.astype("float64") @ b, slack=4)


@pytest.mark.parametrize("dtype", REALS)
def test_parallel_vectors_have_no_cross_product(dtype):
    a, b = sample((900, 3, 5), dtype), sample((900, 3, 5), dtype, seed=1)
    x = tensor(a, dtype)
    assert_close(x.cross(tensor(b, dtype), 1), np.cross(a, b, axis=1))
    assert not array(x.cross(x, 1)).any()


@pytest.mark.parametrize("p", [1, 2])
@pytest.mark.parametrize(("others", "width"), [(7, 3), (261, 19), (6, 300)])
def test_distances_without_a_product(p, others, width):
    def distances(x, y):
        return wherry.cdist(x, y, p, "donot_use_mm_for_euclid_dist")

    b = sample((others, width), "float32", seed=1)
    a = np.concatenate([sample((4, width), "float32"), b[:1]])
    for dtype in REALS:
        x, y = tensor(a, dtype, grad=True), tensor(b, dtype, grad=True)
        found = distances(x, y)
        assert_close(found, cdist(a, b, "minkowski", p=p))
        composed = wherry.grad(found, [x, y], found.cos(), create_graph=True)
        for g, expected in zip(wherry.grad(found, [x, y], found.cos()), composed, strict=True):
            assert_close(g, array(expected), slack=16)
    check_gradients(
        distances, tensor(a[:2, :3], "float64", True), tensor(b[:3, :3], "float64", True)
    )


@pytest.mark.parametrize(
    ("shape", "axis"),
    [((200_001,), 0), ((3000, 70), 0), ((3000, 70), 1), ((70_000, 3), 0)],
    ids=str,
)
def test_the_thread_count_changes_no_bit(shape, axis):
    x = tensor(sample(shape, "float64"))
    lines = x.moveaxis(axis, -1)
    on_each_thread_count(lambda: x.sum(axis))
    on_each_thread_count(lambda: x.var(axis))
    on_each_thread_count(lambda: x.cumsum(axis))
    on_each_thread_count(lambda: x.round().argsort(axis))
    on_each_thread_count(lambda: x.round().topk(2, axis).indices)
    on_each_thread_count(lambda: lines @ x.flatten()[: shape[axis]])


@pytest.mark.parametrize(
    "work",
    [
        lambda x: x.flatten().argsort(),
        lambda x: x.topk(3, 0),
        lambda x: x[:50].round().unique(axis=0),
        lambda x: x[:, 0].astype("int64").unique(True, True, True),
        lambda x: x[:900].median(0),
        lambda x: x.argmax(0),
        lambda x: wherry.grad(x.var(0), x),
        lambda x: wherry.grad(x.prod(1) + x.cumprod(1).sum(1), x),
        lambda x: x[:50].logcumsumexp(1),
        lambda x: x[:, 0] @ x,
        lambda x: wherry.grad(wherry.cdist(x[:9], x[:5], 1), x),
    ],
)
def test_any_allocation_may_fail(work):
    x = tensor(sample((22_000, 3), "float32"), grad=True)
    assert check_in_turn(lambda: work(x)) > 0
