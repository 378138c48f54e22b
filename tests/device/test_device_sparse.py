"""The sparse kernels of a device, on graphs large and uneven enough to take each of their paths.

Most operands are small whole numbers, whose sums are exact in any order.
"""

from functools import cache

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from oracle import array, sample, tensor, whole

import wherry
from wherry import geometric, sparse
from wherry.nn import functional

ROWS, COLUMNS = 700, 5000
WIDTHS = [1, 7, 16, 100, 260]


@cache
def power_law() -> scipy.sparse.csr_array:
    """Rows of thousands of entries and of none, a column in most rows, and columns in none."""
    rng = np.random.default_rng(0)
    degrees = np.minimum(rng.zipf(1.9, ROWS), 300) * (rng.random(ROWS) < 0.8)
    degrees[[0, 1, -2, -1]] = 0
    degrees[[2, 350, 351, 500, 600, 601, -3]] = 4100, 2049, 1024, 257, 32, 33, 3000
    columns = [np.union1d(rng.choice(COLUMNS - 9, n, replace=False), [7])[:n] for n in degrees]
    starts = np.concatenate([[0], np.cumsum(degrees)])
    values = rng.choice([-2.0, -1.0, 1.0, 2.0], starts[-1])
    return scipy.sparse.csr_array((values, np.concatenate(columns), starts), (ROWS, COLUMNS))


def entries():
    graph = power_law().tocoo()
    return graph.row.astype("int64"), graph.col.astype("int64")


def leaf(values, device, dtype="float32"):
    x = tensor(values, dtype).to(device)
    x.stop_gradient = False
    return x


def on_graph(values, layout="coo"):
    graph = power_law()
    if layout == "csr":
        return sparse.sparse_csr_tensor(graph.indptr, graph.indices, values, graph.shape)
    return sparse.sparse_coo_tensor(np.stack(entries()), values, [*graph.shape, *values.shape[1:]])


@pytest.mark.slow
def test_a_row_of_millions_is_summed_in_two_levels(device):
    lengths = [70_001, 8_400_000, 0, 5]
    rng, starts = np.random.default_rng(0), np.cumsum([0, *lengths])
    cols, dense = rng.integers(0, 9, starts[-1]), whole((9, 1), "float64")
    values = rng.integers(-2, 3, starts[-1]).astype("float64")
    a = sparse.sparse_csr_tensor(starts, cols, tensor(values).to(device), [4, 9])
    expected = scipy.sparse.csr_array((values, cols, starts), (4, 9)) @ dense
    assert_array_equal(array(a @ tensor(dense).to(device)), expected)


def check_product(device, width, dtype, layout="csr", transposed=False):
    graph, (rows, cols) = power_law(), entries()
    matrix, (outer, inner) = (graph.T, (cols, rows)) if transposed else (graph, (rows, cols))
    dense, weights = (
        whole((matrix.shape[1], width), dtype),
        whole((matrix.shape[0], width), dtype, 1),
    )
    values, x = leaf(graph.data, device, dtype), leaf(dense, device, dtype)
    a = on_graph(values, layout)

    out = (x.T @ a).T if transposed else a @ x
    out.backward(tensor(weights, dtype).to(device))

    wide = np.result_type(dense, float)
    dense, weights = dense.astype(wide), weights.astype(wide)
    assert out.place == x.grad.place == values.grad.place == device
    for found, expected in [
        (out, matrix @ dense),
        (x.grad, matrix.T @ weights),
        (values.grad, (weights[outer] * dense[inner].conj()).sum(1)),
    ]:
        assert_array_equal(array(found), array(tensor(expected, dtype)))


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("width", WIDTHS)
def test_a_product_and_both_gradients(device, width, transposed):
    check_product(device, width, "float32", "coo" if width % 2 else "csr", transposed)


@pytest.mark.quick
def test_a_product_of_width_4(device):
    check_product(device, 4, "float32")


@pytest.mark.parametrize("dtype", ["float64", "float16", "bfloat16", "int32", "complex64"])
def test_a_product_in_other_dtypes(device, dtype):
    check_product(device, 6, dtype)


@pytest.mark.parametrize("width", WIDTHS)
def test_a_sampled_product_and_both_gradients(device, width):
    graph, (rows, cols) = power_law(), entries()
    left, right = whole((ROWS, width)), whole((width, COLUMNS), seed=1)
    x, y = leaf(left, device), leaf(right, device)
    values = tensor(graph.data, "float32").to(device)

    out = sparse.masked_matmul(x, y, on_graph(values, "csr")).values()
    out.backward(values)

    assert_array_equal(out.numpy(), (left[rows] * right.T[cols]).sum(1))
    assert_array_equal(x.grad.numpy(), graph @ right.T)
    assert_array_equal(y.grad.numpy(), (graph.T @ left).T)


def test_operands_that_start_off_any_alignment(device):
    graph, dense = power_law(), whole((COLUMNS * 16 + 1,))
    x = tensor(dense, "float32").to(device)[1:].reshape([COLUMNS, 16])
    values = tensor(np.append(9, graph.data), "float32").to(device)[1:]
    assert_array_equal((on_graph(values) @ x).numpy(), graph @ dense[1:].reshape(COLUMNS, 16))


def test_a_product_with_unsorted_and_repeated_entries(device):
    rng = np.random.default_rng(1)
    order = rng.integers(0, power_law().nnz, 20_000)
    indices, values, dense = np.stack(entries())[:, order], whole((20_000,)), whole((COLUMNS, 5))
    a = sparse.sparse_coo_tensor(indices, values, [ROWS, COLUMNS], "float32", device)
    expected = scipy.sparse.coo_array((values, indices), (ROWS, COLUMNS)).tocsr()

    assert_array_equal((a @ leaf(dense, device)).numpy(), expected @ dense)
    assert_array_equal(a.coalesce().values().numpy(), expected.data)


@pytest.mark.parametrize(("heads", "width"), [(8, 8), (3, 5), (2, 70)])
def test_products_with_heads(device, heads, width):
    rows, cols = entries()
    scores = whole((len(rows), heads))
    dense, weights = whole((COLUMNS, heads, width), seed=1), whole((ROWS, heads, width), seed=2)
    values, x, g = leaf(scores, device), leaf(dense, device), leaf(weights, device)
    a = on_graph(values)

    out = sparse.spmm(a, x)
    out.backward(g)

    sampled = (weights[rows] * dense[cols]).sum(-1)
    assert_array_equal(values.grad.numpy(), sampled)
    assert_array_equal(sparse.sddmm(g, x, on_graph(values[:, 0])).values().numpy(), sampled)
    for head in range(heads):
        matrix = scipy.sparse.csr_array((scores[:, head], (rows, cols)), (ROWS, COLUMNS))
        assert_array_equal(out.numpy()[:, head], matrix @ dense[:, head])
        assert_array_equal(x.grad.numpy()[:, head], matrix.T @ weights[:, head])


def by_segment(ufunc, values, ids, count, start):
    totals = np.full((count, *values.shape[1:]), start, float)
    ufunc.at(totals, ids, values)
    return totals


@pytest.mark.parametrize("axis", [1, 0])
@pytest.mark.parametrize("heads", [(), (3,), (8,)])
def test_softmax_and_its_gradient(device, heads, axis):
    ids = entries()[1 - axis]
    scores = sample((len(ids), *heads), "float32", 80, 100).astype(float)  # exp would overflow
    weights = whole(scores.shape)
    values = leaf(scores, device)

    out = functional.softmax(on_graph(values), axis).values()
    out.backward(leaf(weights, device))

    powers = np.exp(scores)
    expected = powers / by_segment(np.add, powers, ids, COLUMNS, 0)[ids]
    means = by_segment(np.add, expected * weights, ids, COLUMNS, 0)[ids]
    assert_allclose(out.numpy(), expected, rtol=3e-5)
    assert_allclose(values.grad.numpy(), expected * (weights - means), rtol=1e-4, atol=2e-6)


@pytest.mark.parametrize("width", [1, 7, 40])
@pytest.mark.parametrize("reduction", ["sum", "mean", "max", "min"])
def test_message_passing_and_segments(device, reduction, width):
    rows, cols = entries()
    order = np.random.default_rng(2).permutation(len(rows))
    dense = np.random.default_rng(3).integers(-999, 999, (COLUMNS, width)).astype(float)
    ufunc, start = {"max": (np.maximum, -np.inf), "min": (np.minimum, np.inf)}.get(
        reduction, (np.add, 0)
    )
    counts = np.bincount(rows, minlength=ROWS)[:, None]
    expected = np.where(counts, by_segment(ufunc, dense[cols], rows, ROWS, start), 0)
    expected /= counts.clip(1) if reduction == "mean" else 1
    sources, targets = (tensor(ids[order]).to(device) for ids in (cols, rows))

    sent = geometric.send_u_recv(leaf(dense, device), sources, targets, reduction, ROWS)
    segments = getattr(geometric, f"segment_{reduction}")(
        leaf(dense[cols], device), tensor(rows).to(device)
    )

    assert_allclose(sent.numpy(), expected, rtol=1e-6)
    assert_allclose(segments.numpy(), expected[: rows[-1] + 1], rtol=1e-6)


def test_sums_of_a_sparse_tensor_and_its_transpose(device):
    graph = power_law()
    a = on_graph(leaf(graph.data, device))
    for axis in (0, 1):
        assert_array_equal(array(a.sum(axis)), graph.sum(axis))
    assert_array_equal(a.transpose([1, 0]).coalesce().values().numpy(), graph.T.tocsr().data)


def test_every_bit_repeats(device):
    rows, cols = (tensor(ids).to(device) for ids in entries())
    scores, dense = sample((len(rows),)), sample((COLUMNS, 16), seed=1)

    def results():
        values, x = leaf(scores, device), leaf(dense, device)
        out = functional.softmax(on_graph(values), 1) @ x
        out = out + geometric.send_u_recv(x, cols, rows, out_size=ROWS)
        out = out.index_add(rows, 0, x.index_select(cols))
        loss = out.square().sum() + wherry.matmul(x.T, x).sum() + values.cumsum(0).sum()
        loss.backward()
        return tuple(y.numpy().tobytes() for y in (out, loss, values.grad, x.grad))

    assert len({results() for _ in range(4)}) == 1
