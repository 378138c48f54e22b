"""The CPU kernels' paths that only long rows, many rows or large results take."""

import numpy as np
import pytest
import scipy.sparse
from oracle import array, on_each_thread_count, tensor

import wherry
from wherry import geometric, sparse
from wherry.nn import functional

pytestmark = pytest.mark.kernel

REALS = ["float32", "float64"]


def near(found, expected, dtype, slack=1):
    tolerance = slack * {"float32": 2e-5, "float64": 1e-12, "bfloat16": 2**-8}[dtype]
    np.testing.assert_allclose(array(found), expected, tolerance, tolerance)


@pytest.fixture(scope="module")
def graph():
    """Rows of every length up to 40, empty ones at both ends, and some longer than a block."""
    rng = np.random.default_rng(0)
    lengths = np.r_[0, 0, rng.integers(0, 41, 3000), 1024, 1025, 2048, 2049, 5000, 1, 0]
    cols = np.concatenate([np.sort(rng.choice(6000, n, replace=False)) for n in lengths])
    values = rng.integers(-64, 64, len(cols)) / 64
    return scipy.sparse.csr_array((values, cols, np.r_[0, lengths.cumsum()]), (len(lengths), 6000))


def ours(a, dtype, values=None):
    values = tensor(a.data if values is None else values, dtype)
    shape = [*a.shape, *values.shape[1:]]
    return sparse.sparse_coo_tensor(np.stack(a.tocoo().coords), values, shape)


def exact(*shape):
    """Numbers that bfloat16 holds."""
    return np.random.default_rng(shape).integers(-64, 64, shape) / 64


def softmax_of_rows(a, values):
    rows = a.tocoo().row
    largest = np.full((a.shape[0], *values.shape[1:]), -np.inf)
    np.maximum.at(largest, rows, values)
    powers, totals = np.exp(values - largest[rows]), np.zeros_like(largest)
    np.add.at(totals, rows, powers)
    return powers / totals[rows]


@pytest.mark.parametrize("dtype", REALS)
def test_a_vector_product_keeps_an_infinity_in_its_own_rows(graph, dtype):
    x = exact(6000)
    x[17] = np.inf
    a = abs(graph)
    a.data += 1

    near(on_each_thread_count(lambda: sparse.mv(ours(a, dtype), tensor(x, dtype))), a @ x, dtype)


@pytest.mark.parametrize("width", [31, 32, 33, 48, 64, 70, 100, 129, 256])
def test_bfloat16_products_round_once(graph, width):
    x, seed = tensor(exact(6000, width), "bfloat16"), exact(graph.shape[0], width)
    x.stop_gradient = False

    out = on_each_thread_count(lambda: sparse.matmul(ours(graph, "bfloat16"), x))
    (grad,) = wherry.grad(out, [x], tensor(seed, "bfloat16"))

    near(out, graph @ array(x), "bfloat16")
    near(grad, graph.T @ seed, "bfloat16")


@pytest.mark.parametrize("dtype", REALS)
@pytest.mark.parametrize(
    ("heads", "width"),
    [
        (19, 1),
        (19, 2),
        *((1, w) for w in (1, 2, 3, 4, 5, 7, 8, 9, 16, 33, 100)),
        (8, 1),
        (9, 2),
        (8, 8),
        (6, 16),
    ],
)
def test_products_with_heads(graph, heads, width, dtype):
    rows, cols = graph.tocoo().coords
    left, right = exact(graph.shape[0], heads, width), exact(6000, heads, width)
    weights = exact(graph.nnz, heads)
    sums = np.zeros_like(left)
    np.add.at(sums, rows, weights[..., None] * right[cols])
    x, y, a = tensor(left, dtype), tensor(right, dtype), ours(graph, dtype, weights)

    dots = on_each_thread_count(lambda: sparse.sddmm(x, y, ours(graph, dtype)).values())

    near(dots, (left[rows] * right[cols]).sum(-1), dtype)
    near(on_each_thread_count(lambda: sparse.spmm(a, y)), sums, dtype)


@pytest.mark.parametrize("dtype", REALS)
@pytest.mark.parametrize("heads", [(), (3,), (8,), (19,)])
def test_sparse_softmax_at_any_offset_of_a_row(graph, heads, dtype):
    rows = graph.tocoo().row
    offsets = np.random.default_rng(1).choice([0, 0, 0, 30, -30, 100, -200, 1000], graph.shape[0])
    values = (4 * exact(graph.nnz, *heads).T + offsets[rows]).T
    expected, seed = softmax_of_rows(graph, values), exact(graph.nnz, *heads)[::-1]
    totals = np.zeros((graph.shape[0], *heads))
    np.add.at(totals, rows, seed * expected)
    x = ours(graph, dtype, values)
    x.stop_gradient = False

    out = on_each_thread_count(lambda: functional.softmax(x, 1).values())
    (grad,) = wherry.grad(out, [x], tensor(seed, dtype))

    np.testing.assert_allclose(array(out), expected, 1e-5 if dtype == "float32" else 1e-12)
    near(grad.values(), expected * (seed - totals[rows]), dtype)


def test_a_row_of_sparse_softmax_ignores_its_neighbours(graph):
    values, rows = exact(graph.nnz), graph.tocoo().row
    spoilt = np.where(rows % 2, np.resize([np.nan, np.inf, -np.inf, 1e30], graph.nnz), values)

    plain, found = (
        array(functional.softmax(ours(graph, "float32", v), 1).values()) for v in (values, spoilt)
    )

    assert np.array_equal(found[rows % 2 == 0], plain[rows % 2 == 0])


@pytest.mark.parametrize("length", [1, 7, 8, 40, 257, 5000])
def test_dense_softmax_reductions_and_broadcasts_along_rows(length):
    x = 50 * exact(100_000 // length, length)
    shifted = x - x.max(1, keepdims=True)
    logs = shifted - np.log(np.exp(shifted).sum(1, keepdims=True))
    t = tensor(x, "float32")

    near(on_each_thread_count(lambda: functional.log_softmax(t, 1)), logs, "float32")
    near(functional.softmax(t, -1), np.exp(logs), "float32")
    assert np.array_equal(array(t - t.max(1, keepdim=True)), shifted)
    assert np.array_equal(array(t - t[0]), x - x[0])
    assert np.array_equal(array(t.sum(1)), x.sum(1))


@pytest.mark.parametrize("shape", [(2_300_001,), (33_001, 70), (70, 33_001), (601, 4001)])
@pytest.mark.parametrize("order", ["sorted", "shuffled"])
def test_scatters_and_gathers_past_the_cache(shape, order):
    rng = np.random.default_rng(2)
    x = np.resize(exact(1009), shape).astype("float32")
    for axis, size in enumerate(shape):
        index = rng.integers(0, size, size // 5)
        index = np.sort(index) if order == "sorted" else index - size // 2
        updates, at = x.take(index, axis) + 1, (slice(None),) * axis + (index,)
        added, filled = x.copy(), x.copy()
        np.add.at(added, at, updates)
        filled[at] = 3
        t, i, u = tensor(x), tensor(index), tensor(updates)

        assert np.array_equal(on_each_thread_count(lambda: t.index_add(i, axis, u)), added)  # noqa: B023
        assert np.array_equal(t.index_fill(i, axis, 3).numpy(), filled)
        assert np.array_equal(t.index_select(i, axis).numpy(), updates - 1)


@pytest.mark.parametrize("bad", [-100_001, 100_000])
def test_a_sorted_index_is_checked_at_both_ends(bad):
    index = np.sort(np.r_[np.arange(0, 100_000, 3), bad])

    with pytest.raises(IndexError, match=f"index_fill: index {bad} "):
        wherry.index_fill(wherry.zeros([100_000, 2]), tensor(index), 0, 1)


@pytest.mark.parametrize("width", [1, 7, 100])
@pytest.mark.parametrize(("name", "function"), [("sum", np.add), ("max", np.maximum)])
def test_messages_between_many_nodes(graph, width, name, function):
    order = np.random.default_rng(3).permutation(graph.nnz)
    target, source = (ends[order] for ends in graph.tocoo().coords)
    x, expected = exact(6000, width), np.zeros((6000, width))
    expected[target] = 0 if name == "sum" else -np.inf
    function.at(expected, target, x[source])
    operands = tensor(x, "float32"), tensor(source), tensor(target)

    near(on_each_thread_count(lambda: geometric.send_u_recv(*operands, name)), expected, "float32")

    operands[1][-1] = 6000
    with pytest.raises(IndexError, match="send_u_recv: index 6000 "):
        geometric.send_u_recv(*operands, name)


def test_a_long_row_of_heads_sums_to_one():
    count = 300_000
    values = tensor(np.random.default_rng(4).random((count, 16)) / 100, "float32")
    x = sparse.sparse_coo_tensor([[0] * count, list(range(count))], values, [1, count, 16])

    np.testing.assert_allclose(array(functional.softmax(x, 1).values()).sum(0, float), 1, 1e-6)


@pytest.mark.parametrize("dtype", REALS)
def test_many_repeats_of_wide_rows_are_summed(dtype):
    rng = np.random.default_rng(0)
    ids = np.r_[rng.integers(1, 3000, 4000), np.full(3000, 7), 0]
    values = rng.integers(-64, 64, (len(ids), 33)) / 64
    values[-1] = -0.0
    expected = np.zeros((3000, 33))
    np.add.at(expected, ids, values)
    x = sparse.sparse_coo_tensor(ids[None], tensor(values, dtype), expected.shape).coalesce()
    np.testing.assert_array_equal(array(x.values()), expected[np.unique(ids)])
    assert np.signbit(array(x.values())[0]).all()
