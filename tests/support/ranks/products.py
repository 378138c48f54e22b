import copy
import pickle
from itertools import product
from unittest import mock

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal, assert_raises_regex

import wherry
from wherry import distributed, sparse
from wherry.distributed import SplitMatrix, _matrix


def splits(count, size):
    """Even shares, uneven ones, an empty first or last one, and everything on one rank."""
    even = np.linspace(0, count, size + 1)
    for bounds in even, even**3 / count**2, [0, *np.linspace(0, count, size)], [0] + [count] * size:
        yield [*(int(bound) for bound in bounds[:-1]), count]


def drawn(rows, columns):
    rng = np.random.default_rng(rows)
    return rng.normal(size=(rows, columns)) * (rng.random((rows, columns)) < 0.2)


def own(array, rows, **options):
    return wherry.to_tensor(array[rows.start : rows.stop], **options)


def near(x, array, rows):
    assert_allclose(x.to_dense().numpy(), array[rows.start : rows.stop], 1e-11, 1e-11)


def check_a_product_and_its_gradients(rank, size):
    for (height, width), trained, tail in product([(23, 23), (17, 29)], [False, True], [(5,), ()]):
        a, rng = drawn(height, width), np.random.default_rng(1)
        x, g = rng.normal(size=(width, *tail)), rng.normal(size=(height, *tail))
        for turn, bounds in enumerate(splits(height, size)):
            rows = own(a, range(*bounds[rank : rank + 2]))
            rows = rows.to_sparse_csr() if turn % 2 else rows.to_sparse_coo()
            rows.stop_gradient = not trained
            held = np.diff(list(splits(width, size))[-turn]).tolist()[rank] if turn else None
            matrix = SplitMatrix(rows, held)
            assert (matrix.shape, matrix.nnz()) == ([height, width], np.count_nonzero(a))
            operand = own(x, matrix.operand_rows, stop_gradient=False)

            for passes in 1, 2:
                with mock.patch.object(_matrix, "_OVERLAP_THRESHOLD", 10**9 * (passes - 1)):
                    y = matrix @ operand
                    y *= 1
                    y.backward(own(g, matrix.rows))

                near(y, a @ x, matrix.rows)
                near(operand.grad, passes * a.T @ g, matrix.operand_rows)
            if trained:
                outer = g.reshape(height, -1) @ x.reshape(width, -1).T
                near(rows.grad, 2 * outer * (a != 0), matrix.rows)


def check_second_derivatives_and_other_values(rank, size):
    a, x = drawn(12, 12), np.random.default_rng(2).normal(size=(12, 3))
    share = distributed.balanced_rows(wherry.to_tensor(a).to_sparse_csr())
    rows = own(a, share).to_sparse_coo()
    for trained in False, True:
        values = wherry.to_tensor(rows.values(), stop_gradient=not trained)
        matrix = SplitMatrix(rows * 7).with_values(values)
        operand = own(x, share, stop_gradient=False)

        (slope,) = wherry.grad(((matrix @ operand) ** 2).sum() / 2, operand, create_graph=True)
        slope.sum().backward()

        ones = np.ones_like(x)
        near(slope, a.T @ a @ x, share)
        near(operand.grad, a.T @ a @ ones, share)
        if trained:
            expected = (a @ x @ ones.T + a @ ones @ x.T) * (a != 0)
            near(rows.with_values(values.grad), expected, share)


def check_unsorted_and_repeated_entries_add_up(rank, size):
    indices = np.array([[1, 0, 1, 1], [2 * size - 1, 0, 0, 2 * size - 1]], "int32")
    rows = sparse.sparse_coo_tensor(indices, [1.0, 2, 4, 8], [2, 2 * size])
    y = SplitMatrix(rows) @ (wherry.arange(2, dtype="float32") + 2 * rank + 1)
    assert y.tolist() == [2, 4 + 9 * 2 * size]


def check_a_complex_gradient_is_conjugated(rank, size):
    a, share = drawn(8, 8) * 1j + 1, range(8 * rank // size, 8 * (rank + 1) // size)
    g = drawn(8, 2) + 2j
    for trained in False, True:
        rows = own(a, share).to_sparse_csr()
        rows.stop_gradient = not trained
        x = own(g, share, stop_gradient=False)
        (SplitMatrix(rows) @ x).backward(own(g, share))
        near(x.grad, a.conj().T @ g, share)


def check_rows_that_are_stored_whole(rank, size):
    values = np.arange(3.0 * size).reshape(3, size)
    rows = sparse.sparse_coo_tensor([[1, 0, 1]], values, [2, size], stop_gradient=False)
    matrix = SplitMatrix(rows, np.int64(1))
    y = matrix @ wherry.to_tensor([rank + 1], "float64")
    y.sum().backward()
    x = np.arange(size) + 1
    assert matrix.nnz() == 2 * size * size
    assert_array_equal(y.numpy(), rows.to_dense().numpy() @ x)
    assert_array_equal(rows.grad.to_dense().numpy(), [x, x])


def check_copies_of_a_matrix(rank, size):
    rows = wherry.nn.Parameter(wherry.ones([1, size]).to_sparse_csr())
    for duplicate in copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x)):
        twin, matrix = duplicate((rows, SplitMatrix(rows)))
        (matrix @ wherry.full([1], rank)).backward()
        assert twin.grad.values().tolist() == list(range(size)) and rows.grad is None
    if size > 1:
        from mpi4py import MPI

        first = MPI.COMM_WORLD.bcast(matrix)
        with assert_raises_regex(ValueError, f"share of rank 0 of {size}, not that of rank"):
            first @ wherry.ones([1])


def check_only_the_needed_rows_cross(rank, size):
    a = sum(np.eye(10 * size, k=offset) for offset in (-2, -1, 0, 1, 2))
    rows = range(10 * rank, 10 * rank + 10)
    matrix = SplitMatrix(own(a, rows).to_sparse_csr())
    group = distributed.init_parallel_env()
    before = group._sent_bytes

    (matrix @ wherry.ones([10, 3], "float64")).sum()

    neighbours = (rank > 0) + (rank < size - 1)
    assert group._sent_bytes - before == neighbours * 2 * 3 * 8


def check_shares_are_balanced_by_entries(rank, size):
    a = np.tri(200)
    share = distributed.balanced_rows(wherry.to_tensor(a).to_sparse_coo())
    assert abs(a[share.start : share.stop].sum() - a.sum() / size) <= 200
    assert SplitMatrix(own(a, share).to_sparse_coo()).rows == share
    assert distributed.balanced_rows(wherry.zeros([0, 3]).to_sparse_coo()) == range(0)


def check_a_product_that_ranks_disagree_on(rank, size):
    odd = rank == size - 1
    rows = wherry.ones([2, 2 * size]).to_sparse_coo()
    first, second = SplitMatrix(rows), SplitMatrix(rows)
    with assert_raises_regex(ValueError, r"this rank's 2 rows, not .* shape \[3, 4\]"):
        first @ wherry.ones([2 + odd, 4])
    with assert_raises_regex(ValueError, f"must add up to the {2 * size} columns"):
        SplitMatrix(rows, 1)
    other = first.with_values(rows.values().astype("float64" if odd else "float32"))
    with assert_raises_regex(TypeError, "the matrix is float64 but x is float32"):
        other @ wherry.ones([2])
    if size > 1:
        with assert_raises_regex(ValueError, r"shape \[4\].* shape \[5\]"):
            first @ wherry.ones([2, 4 + odd])
        with assert_raises_regex(ValueError, "the ranks disagree"):
            (second if odd else first) @ wherry.ones([2, 4])
        y = first @ (x := wherry.to_tensor([1.0, 2], stop_gradient=not odd))
        with assert_raises_regex(ValueError, "is in barrier.* the transpose of matrix"):
            y.backward() if odd else distributed.barrier()
        assert x.grad is None
        x.stop_gradient = False
        with assert_raises_regex(ValueError, r"the transpose .*\(exchange \d+\)"):
            [first @ x, first @ x][odd].backward()
        with assert_raises_regex(ValueError, "7 columns"):
            SplitMatrix(wherry.ones([1, 7 if odd else 9]).to_sparse_coo())
    assert_array_equal((first @ wherry.ones([2])).numpy(), 2 * size)
