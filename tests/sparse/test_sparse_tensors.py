"""COO and CSR tensors: construction, conversion and coalescing."""

import copy

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes
from numpy.testing import assert_array_equal
from oracle import (
    DTYPES,
    LAYOUTS,
    assert_equal,
    check_gradients,
    layout_of,
    positions,
    sample,
    sparse_tensor,
    tensor,
    thinned,
    whole,
)

import wherry
from wherry.sparse import sparse_coo_tensor, sparse_csr_tensor


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_conversion(dtype):
    for shape in [(4, 5), (3, 4, 5), (0, 3), (2, 0, 3), (2, 3, 0)]:
        values = thinned(sample(shape, dtype))
        for x in (
            tensor(values, dtype),
            *(sparse_tensor(values, layout, dtype) for layout in LAYOUTS),
        ):
            assert_equal(x.to_dense(), values, dtype)
            for layout, out in (("coo", x.to_sparse_coo(len(shape))), ("csr", x.to_sparse_csr())):
                assert (layout_of(out), out.nnz()) == (layout, np.count_nonzero(values))
                assert_array_equal(positions(out), np.nonzero(values))
                assert_equal(out, values, dtype)


@given(array_shapes(max_dims=4, max_side=4), st.integers(0, 30), st.data())
def test_unsorted_duplicated_and_hybrid_entries(shape, entries, data):
    rank = data.draw(st.integers(1, len(shape)))
    indices = np.random.default_rng(entries).integers(0, shape[:rank], (entries, rank)).T
    values = whole((entries, *shape[rank:]))
    expected = np.zeros(shape)
    np.add.at(expected, tuple(indices), values)

    stored = tensor(values, grad=True)
    x = sparse_coo_tensor(indices, stored, shape)
    assert (x.nnz(), x.sparse_dim(), x.dense_dim()) == (entries, rank, len(shape) - rank)
    assert_equal(x.indices(), indices)
    assert_equal(x.values(), values)
    assert_equal(x.to_dense(), expected)
    assert_equal(x.to_sparse_coo(data.draw(st.integers(1, len(shape)))), expected)
    if len(shape) in (2, 3):
        assert_equal(x.to_sparse_csr(), expected)

    merged = x.coalesce()
    assert merged.is_coalesced()
    assert_equal(merged.indices(), np.unique(indices, axis=1))
    assert_equal(merged, expected)
    seed = sample(shape)
    merged.to_dense().backward(tensor(seed))
    assert_equal(stored.grad, seed[tuple(indices)])


def test_a_hybrid_tensor_keeps_the_blocks_with_a_nonzero():
    x = tensor([[0.0, 0.0], [0.0, 3.0], [np.nan, 0.0], [-0.0, 0.0]]).to_sparse_coo(1)
    assert_equal(x.indices(), [[1, 2]], "int64")
    assert_equal(x.values(), [[0, 3], [np.nan, 0]])


def test_each_matrix_of_a_batch_restarts_its_row_pointers():
    x = tensor([[[1, 0], [2, 3]], [[0, 0], [0, 0]], [[0, 0], [0, 4]]]).to_sparse_csr()
    assert_equal(x.crows(), [0, 1, 3, 0, 0, 0, 0, 0, 1])
    assert_equal(x.cols(), [0, 0, 1, 1])


def test_csr_keeps_its_order_until_coalesced():
    x = sparse_csr_tensor([0, 3, 3], [2, 0, 2], [1.0, 2.0, 4.0], [2, 3])
    assert_equal(x.cols(), [2, 0, 2])
    assert_equal(x.to_dense(), [[2, 0, 5], [0, 0, 0]])
    assert_equal(x.coalesce().cols(), [0, 2])
    assert_equal(x.coalesce().crows(), [0, 2, 2])


def test_the_default_shape_just_holds_the_indices():
    assert sparse_coo_tensor([[0, 4], [2, 1]], np.ones((2, 7))).shape == [5, 3, 7]


@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_the_index_dtype_is_kept(dtype):
    x = sparse_coo_tensor(np.array([[1, 0], [0, 1]], dtype), [1.0, 2.0])
    assert_equal(x.coalesce().indices(), [[0, 1], [1, 0]], dtype)
    assert_equal(x.to_sparse_csr().crows(), [0, 1, 2], dtype)
    assert_equal(x.to_sparse_csr().sin().cols(), [1, 0], dtype)


def test_indices_are_copied_in_and_out():
    indices = tensor([[0, 1]])
    x = sparse_coo_tensor(indices, [5.0, 6.0], [2])
    indices[:] = 99
    x.indices()[:] = 99
    copy.deepcopy(x).values()[:] = 99
    assert_equal(x.to_dense(), [5, 6])


@pytest.mark.parametrize(
    "shape", [(2**40, 2**40), (2**62, 3, 2**62), (3, 2**33), (300, 300)], ids=str
)
@pytest.mark.parametrize("entries", [5, 20_000])
def test_coalescing_costs_nothing_for_the_shape(shape, entries):
    rng = np.random.default_rng(0)
    indices = rng.integers(0, shape, (entries, len(shape)))[rng.integers(0, entries, entries)].T
    unique, counts = np.unique(indices, axis=1, return_counts=True)
    x = sparse_coo_tensor(indices, np.ones(entries), shape).coalesce()
    assert x.shape == list(shape)
    assert_equal(x.indices(), unique)
    assert_equal(x.values(), counts)


def test_csr_columns_may_pass_32_bits():
    x = sparse_coo_tensor([[1, 1], [2**40 - 1, 5]], [1.0, 2.0], [2, 2**40]).to_sparse_csr()
    assert_equal(x.cols(), [5, 2**40 - 1])


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
def test_construction_and_conversion_are_differentiable(dtype):
    values = sample((3,), dtype)
    check_gradients(lambda v: sparse_coo_tensor([[1, 0, 1], [0, 1, 0]], v).to_sparse_csr(), values)
    check_gradients(lambda v: sparse_csr_tensor([0, 2, 3], [1, 1, 0], v, [2, 2]), values)
    dense = sample((2, 2, 3), dtype)
    for convert in (
        wherry.Tensor.to_dense,
        wherry.Tensor.to_sparse_csr,
        lambda x: x.to_sparse_coo(2),
    ):
        check_gradients(convert, dense)
        for layout in LAYOUTS:
            check_gradients(convert, sparse_tensor(thinned(dense), layout))


def test_stop_gradient_follows_the_values_unless_given():
    trainable, fixed = tensor([1.0], grad=True), tensor([1.0])
    assert not sparse_coo_tensor([[0]], trainable).stop_gradient
    assert sparse_coo_tensor([[0]], fixed).stop_gradient
    assert sparse_coo_tensor([[0]], trainable, stop_gradient=True).stop_gradient
    assert not sparse_coo_tensor([[0]], fixed, stop_gradient=False).stop_gradient
    assert fixed.stop_gradient and not trainable.stop_gradient


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_converted_tensor_keeps_its_gradient_and_passes_it_back(layout):
    dense = tensor([[0.0, 3.0]], grad=True)
    x = dense.to_sparse_coo(2) if layout == "coo" else dense.to_sparse_csr()
    x.square().backward()
    assert layout_of(x.grad) == layout
    assert_equal(x.grad, [[0, 6]])
    assert_equal(dense.grad, [[0, 6]])
