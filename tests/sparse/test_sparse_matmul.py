"""SpMM and SDDMM with both gradients. The numbers are small and whole, so results are exact."""

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from oracle import (
    LAYOUTS,
    NUMBERS,
    assert_equal,
    check_gradients,
    layout_of,
    sample,
    sparse_tensor,
    tensor,
    thinned,
    whole,
)

from wherry import sparse

pytestmark = pytest.mark.kernel

WIDTHS = [*range(73), 95, 96, 97, 127, 128, 129, 130, 136, 191, 255, 256, 257, 272, 300, 513]


def check_products(matrix, width, layout, dtype):
    stored = matrix != 0
    right, left = whole((matrix.shape[1], width), dtype, 1), whole((len(matrix), width), dtype, 2)
    sampled = stored * (left @ right.conj().T)

    x, y = sparse_tensor(matrix, layout, dtype, grad=True), tensor(right, dtype, grad=True)
    out = sparse.matmul(x, y)
    out.backward(tensor(left, dtype))
    assert (layout_of(out), layout_of(x.grad), x.grad.nnz()) == ("dense", layout, stored.sum())
    assert_equal(out, matrix @ right, dtype)
    assert_equal(x.grad, sampled, dtype)
    assert_equal(y.grad, matrix.conj().T @ left, dtype)

    a, b = tensor(left, dtype, grad=True), tensor(right.conj().T, dtype, grad=True)
    out = sparse.masked_matmul(a, b, x.detach())
    out.backward(x.detach())
    assert (layout_of(out), out.nnz()) == (layout, stored.sum())
    assert_equal(out, sampled, dtype)
    assert_equal(a.grad, matrix @ right, dtype)
    assert_equal(b.grad, left.conj().T @ matrix, dtype)


def ragged(dtype):
    """A matrix with empty, short and full rows."""
    matrix = thinned(whole((37, 29), dtype), np.linspace(0, 1, 37)[:, None] ** 3)
    matrix[[20, -1]] = 0
    return matrix


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_every_width(dtype):
    for width in WIDTHS:
        check_products(ragged(dtype), width, "csr", dtype)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", NUMBERS)
def test_every_dtype(dtype, layout):
    for width in (1, 7, 16, 70):
        check_products(ragged(dtype), width, layout, dtype)


@given(
    st.integers(0, 40),
    st.integers(0, 40),
    st.integers(0, 300),
    st.floats(0, 1),
    st.sampled_from(LAYOUTS),
)
def test_any_shape_and_density(rows, columns, width, density, layout):
    check_products(thinned(whole((rows, columns), "float32"), density), width, layout, "float32")


@pytest.mark.parametrize("order", ["coalesced", "as drawn"])
@pytest.mark.parametrize(
    ("width", "dtype"),
    [(1, "float64"), (7, "float32"), (16, "float32"), (64, "float32"), (150, "float64")],
)
def test_operands_too_large_for_the_cache(width, dtype, order):
    nodes, entries = 300_000 // width, 30_000
    rows, cols = np.random.default_rng(0).integers(0, nodes, (2, entries))
    rows[:3000] = cols[-3000:] = nodes - 1
    values, dense, seed = (
        whole((entries,), dtype),
        whole((nodes, width), dtype, 1),
        whole((nodes, width), dtype, 2),
    )
    matrix = scipy.sparse.csr_array((values, (rows, cols)), (nodes, nodes))

    v, y = tensor(values, grad=True), tensor(dense, grad=True)
    x = sparse.sparse_coo_tensor(np.stack([rows, cols]), v, [nodes, nodes])
    out = sparse.matmul(x.to_sparse_csr() if order == "coalesced" else x, y)
    out.backward(tensor(seed))
    assert_equal(out, matrix @ dense)
    assert_equal(y.grad, matrix.T @ seed)
    assert_equal(v.grad, np.einsum("ew,ew->e", seed[rows], dense[cols]))


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((3, 4), (4,)),
        ((2, 3, 4), (4,)),
        ((2, 3, 4), (2, 4, 2)),
        ((2, 3, 4), (4, 2)),
        ((2, 3, 4), (1, 4, 2)),
        ((3, 4), (2, 4, 2)),
    ],
    ids=str,
)
def test_vectors_and_batches_on_either_side(left, right, layout):
    matrix, dense = thinned(whole(left), 0.6), whole(right, seed=1)
    assert_equal(sparse_tensor(matrix, layout) @ tensor(dense), matrix @ dense)
    check_gradients(sparse.matmul, sparse_tensor(matrix, layout), dense)
    matrix, dense = matrix.swapaxes(-1, -2), dense.swapaxes(-1, -2) if dense.ndim > 1 else dense
    assert_equal(tensor(dense) @ sparse_tensor(matrix, layout), dense @ matrix)
    check_gradients(sparse.matmul, dense, sparse_tensor(matrix, layout))


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("right", [(2, 2, 4), (2, 4)], ids=str)
def test_a_batched_mask(right, layout):
    keep, x, y = thinned(np.ones((2, 3, 4))), whole((2, 3, 2)), whole(right, seed=1)
    mask = sparse_tensor(keep, layout)
    assert_equal(sparse.masked_matmul(tensor(x), tensor(y), mask), keep * (x @ y))
    check_gradients(lambda x, y: sparse.masked_matmul(x, y, mask), x, y)


def test_a_mask_counts_a_repeated_position_once():
    mask = sparse.sparse_coo_tensor([[1, 0, 1], [0, 0, 0]], [5.0, 5.0, 5.0])
    assert_equal(sparse.masked_matmul(tensor([[2.0], [3.0]]), tensor([[10.0]]), mask), [[20], [30]])


def test_hybrid_and_strided_operands():
    matrix, dense = thinned(whole((5, 4))), whole((6, 8), seed=1)
    assert_equal(tensor(matrix).to_sparse_coo(1) @ tensor(dense).T[::2], matrix @ dense.T[::2])


@pytest.mark.parametrize("width", [1, 3, 7, 9, 17])
def test_rows_that_no_entry_names_do_not_reach_the_result(width):
    dense = np.full((3, width), np.nan, "float32")
    dense[1] = 1
    x = sparse_tensor([[0, 2, 0], [0, 0, 0]], "csr", "float32", grad=True)
    out = x @ tensor(dense)
    out.backward()
    assert_equal(out, [[2] * width, [0] * width])
    assert_equal(x.grad.values(), [width])


def test_half_precision_accumulates_in_float32():
    for dtype in ("float16", "bfloat16"):
        x = sparse_tensor(np.ones((1, 4096)), "csr", dtype)
        assert_equal(x @ tensor(np.ones((4096, 1)), dtype), [[4096]], dtype)


def test_the_products_compose():
    def layer(x, y):
        return sparse.matmul(sparse.masked_matmul(x @ y, y.T, x).tanh(), y)

    check_gradients(layer, sparse_tensor(thinned(sample((4, 4))), "csr"), sample((4, 2)))


@pytest.mark.kernel
@pytest.mark.parametrize("width", [5, 16, 37])
def test_one_large_matrix_times_each_of_a_batch(width):
    rng = np.random.default_rng(0)
    matrix = rng.normal(size=(70, 60)) * (rng.random((70, 60)) < 0.4)
    batch, g = rng.normal(size=(2, 3, 60, width)), rng.normal(size=(2, 3, 70, width))
    a, x = tensor(matrix).to_sparse_csr(), tensor(batch)
    a.stop_gradient = x.stop_gradient = False
    out = a @ x
    out.backward(tensor(g))
    np.testing.assert_allclose(out.numpy(), matrix @ batch, atol=1e-12)
    np.testing.assert_allclose(x.grad.numpy(), matrix.T @ g, atol=1e-12)
    expected = np.einsum("abik,abjk->ij", g, batch) * (matrix != 0)
    np.testing.assert_allclose(a.grad.to_dense().numpy(), expected, atol=1e-12)
