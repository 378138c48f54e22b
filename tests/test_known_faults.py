"""Small inputs that broke other libraries."""

import numpy as np
import pytest
from oracle import assert_equal, sparse_tensor, tensor

import wherry
from wherry import sparse


def test_an_all_zero_matrix_converts_both_ways():
    x = wherry.zeros([2, 3]).to_sparse_coo(2).to_sparse_csr()
    assert_equal(x.crows(), [0, 0, 0])
    assert_equal(x.to_sparse_coo(2).to_dense(), np.zeros((2, 3)))


def test_numpy_of_a_sparse_tensor_points_to_to_dense():
    with pytest.raises(ValueError, match="to_dense"):
        sparse_tensor([0.0, 7.0], "coo").numpy()


def test_numpy_of_a_huge_sparse_tensor_points_there_too():
    with pytest.raises(ValueError, match="to_dense"):
        sparse.sparse_coo_tensor([[0], [0]], [1.0], [2**28, 2**28]).numpy()


def test_index_fill_in_place_on_an_inner_axis():
    x = tensor([[1, 2, 3], [4, 5, 6]])
    wherry.index_fill_(x, tensor([1]), 1, 9)
    assert_equal(x, [[1, 9, 3], [4, 9, 6]])


def test_index_sample_with_one_column():
    x = tensor([[1.0, 2, 3], [4, 5, 6]], grad=True)
    out = wherry.index_sample(x, tensor([[2], [0]]))
    out.backward(tensor([[10.0], [20.0]]))
    assert_equal(out, [[3], [4]])
    assert_equal(x.grad, [[0, 0, 10], [20, 0, 0]])


def test_index_select_checks_against_its_own_axis():
    with pytest.raises(IndexError, match="index 3 .* axis 0 .* size 2"):
        wherry.index_select(wherry.ones([2, 4]), tensor([3, 0]))


def test_diagonal_scatter_gives_both_gradients():
    x, y = tensor(np.zeros((2, 3)), grad=True), tensor([7, 8], "float64", grad=True)
    wherry.diagonal_scatter(x, y, offset=1).backward()
    assert_equal(x.grad, [[1, 0, 1], [1, 1, 0]])
    assert_equal(y.grad, [1, 1])


def test_a_slice_filled_twice_counts_once_for_the_value():
    value = tensor(5.0, grad=True)
    wherry.index_fill(wherry.zeros([3, 2]), tensor([1, 1]), 0, value).backward()
    assert_equal(value.grad, 2)


def test_the_gradient_of_a_huge_matrix_stays_sparse():
    x = sparse.sparse_coo_tensor(
        [[0, 199_999], [5, 7]], [3.0, 4.0], [200_000] * 2, stop_gradient=False
    )
    sparse.matmul(x, wherry.ones([200_000, 2])).backward()
    assert_equal(x.grad.values(), [2, 2])


def test_a_batched_product_offsets_each_matrix():
    x = sparse_tensor([[[1.0, 0], [0, 2]], [[0, 3], [0, 0]]], "coo", grad=True)
    out = sparse.matmul(x, tensor([[[1], [2]], [[3], [4]]], "float64"))
    out.backward()
    assert_equal(out, [[[1], [4]], [[12], [0]]])
    assert_equal(x.grad, [[[1, 0], [0, 2]], [[0, 4], [0, 0]]])


def test_unsorted_duplicates_convert_to_csr():
    x = sparse.sparse_coo_tensor([[1, 0, 1], [0, 1, 0]], [1.0, 2.0, 4.0], [2, 2]).to_sparse_csr()
    assert_equal(x.values(), [2, 5])


def test_a_csr_column_stored_twice_is_summed_before_sqrt():
    x = sparse.sparse_csr_tensor([0, 2], [0, 0], [9.0, 16.0], [1, 1])
    assert_equal(sparse.sqrt(x), [[5]])


def test_changing_the_values_before_backward_is_an_error():
    values = tensor([3.0])
    x = sparse.sparse_coo_tensor([[0]], values, stop_gradient=False)
    y = x.square()
    values[0] = 100
    with pytest.raises(RuntimeError, match="changed in place"):
        y.backward()
