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


def matrices(layout, *nested):
    return [sparse_tensor(np.array(rows, np.float32), layout, grad=True) for rows in nested]


def test_a_sum_that_cancels_stays_stored_and_each_gradient_keeps_its_pattern():
    x, y = matrices("coo", [3, 0, 0, 5], [-3, 2, 0, 0])
    out = sparse.add(x, y)
    out.backward(sparse_tensor(np.array([1, 2, 3, 4], np.float32), "coo"))
    assert (out.indices().tolist(), out.values().tolist()) == ([[0, 1, 3]], [0, 2, 5])
    assert (x.grad.indices().tolist(), y.grad.indices().tolist()) == ([[0, 3]], [[0, 1]])
    assert_equal(x.grad, [1, 0, 0, 4])
    assert_equal(y.grad, [1, 2, 0, 0])


def test_csr_times_csr_is_csr():
    out = sparse.matmul(*matrices("csr", [[0, 2], [3, 0]], [[1, 0], [4, 5]]))
    assert out.is_sparse_csr()
    assert_equal(out, [[8, 10], [3, 0]])


def test_scatter_gives_a_replaced_row_no_gradient():
    x, updates = tensor([[1.0], [2], [3]], grad=True), tensor([[9.0]], grad=True)
    wherry.scatter(x, tensor([1]), updates).backward(tensor([[4.0], [5], [6]]))
    assert_equal(x.grad, [[4], [0], [6]])
    assert_equal(updates.grad, [[5]])


def test_the_last_of_two_scattered_rows_wins_and_alone_gets_the_gradient():
    updates = tensor([[3.0], [4]], grad=True)
    out = wherry.scatter(wherry.zeros([2, 1]), tensor([0, 0]), updates)
    out.backward()
    assert_equal(out, [[4], [0]])
    assert_equal(updates.grad, [[0], [1]])


def test_traced_take_along_axis_sums_the_gradients_of_a_repeated_index():
    x = tensor([[1.0, 2, 3]], grad=True)
    wherry.jit.to_static(lambda x, i: wherry.take_along_axis(x, i, 1))(
        x, tensor([[2, 2, 0]])
    ).backward()
    assert_equal(x.grad, [[1, 0, 2]])


def test_traced_diagonal_scatter_gives_both_gradients():
    x, y = tensor(np.zeros((2, 3), np.float32), grad=True), tensor([7.0, 8], grad=True)
    out = wherry.jit.to_static(lambda x, y: wherry.diagonal_scatter(x, y, offset=1))(x, y)
    out.backward()
    assert_equal(out, [[0, 7, 0], [0, 0, 8]])
    assert_equal(x.grad, [[1, 0, 1], [1, 1, 0]])
    assert_equal(y.grad, [1, 1])


def test_a_sparse_column_broadcasts_with_a_dense_row():
    out = sparse.multiply(*matrices("coo", [[2], [3]]), tensor([[1.0, 10, 100]]))
    assert_equal(out, [[2, 20, 200], [3, 30, 300]])


def test_the_sum_of_a_sparse_product_has_sparse_gradients():
    x, y = matrices("coo", [[1, 0, 2], [0, 3, 0]], [[0, 4], [5, 0], [6, 0]])
    out = sparse.sum(sparse.matmul(x, y))
    out.backward()
    assert_equal(out, [31])
    assert x.grad.is_sparse() and y.grad.is_sparse()
    assert_equal(x.grad, [[4, 0, 6], [0, 5, 0]])
    assert_equal(y.grad, [[0, 1], [3, 0], [2, 0]])


def test_a_constructor_names_the_index_that_is_out_of_range():
    with pytest.raises(ValueError, match="index 3 .*axis 1.*size 3"):
        sparse.sparse_coo_tensor([[0], [3]], [8.0], [2, 3])


def test_a_sparse_product_has_sorted_columns_for_the_next_operation():
    x, y, ones = matrices("csr", [[1, 2]], [[0, 0, 3], [4, 5, 0]], [[1, 1, 1]])
    product = sparse.matmul(x, y)
    for out in (product, sparse.multiply(product, ones)):
        assert out.cols().tolist() == [0, 1, 2]
        assert_equal(out, [[8, 10, 3]])


@pytest.mark.parametrize("layout", ["coo", "csr"])
def test_a_sparse_product_with_empty_rows(layout):
    x, y = matrices(layout, [[0, 2], [0, 0]], [[0, 0], [3, 4]])
    out = sparse.matmul(x, y)
    out.backward()
    assert_equal(out, [[6, 8], [0, 0]])
    assert_equal(x.grad, [[0, 7], [0, 0]])
    assert_equal(y.grad, [[0, 0], [2, 2]])


def test_csr_columns_out_of_order_multiply_rightly():
    x = sparse.sparse_csr_tensor([0, 3], [2, 0, 1], [1.0, 2, 3], [1, 3])
    assert_equal(sparse.multiply(x, *matrices("csr", [[10, 0, 100]])), [[20, 0, 100]])


def test_a_mean_that_fits_its_dtype_does_not_overflow():
    stamps = wherry.full([6], 17 * 10**17, "int64")
    assert stamps.mean().item() == stamps.to_sparse_coo().mean().item() == np.float32(1.7e18)
    errors = wherry.to_tensor([300] + [0] * 99, "float16")
    assert wherry.nn.functional.mse_loss(errors, wherry.zeros_like(errors)).item() == 900


@pytest.mark.parametrize("sparse_rows", [False, True])
def test_a_frequent_16_bit_row_keeps_its_scaled_gradient(sparse_rows):
    w = wherry.nn.Parameter(wherry.ones([1, 1], "float16"))
    ids = wherry.zeros([100_000], "int64")
    rows = wherry.nn.functional.embedding(ids, w, sparse=sparse_rows, scale_grad_by_freq=True)
    rows.sum().backward()
    assert w.grad.item() == 1


def test_16_bit_duplicates_are_summed_before_they_are_scaled():
    x = wherry.sparse.sparse_coo_tensor([[0, 0]], [1000.0, -999], [1], "float16")
    assert (x * 100).item() == 100
