"""Worked cases of what a sparse tensor means, in `wherry.sparse` and outside it."""

import numpy as np
import pytest
from fault_injection import check_in_turn
from numpy.testing import assert_allclose
from oracle import LAYOUTS, array, assert_close, assert_equal, nonzeros, sparse_tensor, tensor
from programs import building, run

import wherry
from wherry import jit, linalg, nn, sparse, static
from wherry.nn import functional as F

A = np.array([[1.0, 3, 0], [0, 0, 0], [-4, 0, -2]])


@pytest.fixture(params=LAYOUTS)
def a(request):
    return sparse_tensor(A, request.param)


def test_reductions_count_the_unstored_zeros(a):
    assert_close(a.mean(1), [4 / 3, 0, -2])
    assert_equal(a.max(1), [3, 0, 0])
    assert_equal(a.min(0), [-4, 0, -2])
    assert_equal(a.argmax(1), [1, 0, 1])
    assert (a.sum(1).shape, a.sum().shape) == ([3], [])
    assert a.sum(1).is_sparse() and a.sum().is_dense()


def test_reductions_combine_with_other_tensors(a):
    assert_equal(a.abs().sum(1) + wherry.ones([3], "float64"), [5, 1, 7])
    assert_equal(tensor(1.0) + a.abs().sum(), 11)
    assert_equal(a / a.sum(), A / -2)
    expected = [[0.25, 0.75, 0], [0, 0, 0], [2 / 3, 0, 1 / 3]]
    assert_close(a / a.sum(1)[:, None], expected)
    assert_close(a / a.sum(1).to_dense()[:, None], expected)


def test_a_comparison_works_where_it_is_false_at_zero(a):
    assert_equal(a > 0, A > 0)
    assert_equal(a < a.mean(), A.mean() > A)
    assert (a < a.mean()).is_sparse()
    with pytest.raises(ValueError, match=r"greater_than: .*to_dense\(\)"):
        _ = a > a.mean()


def test_what_would_fill_the_tensor_is_refused_with_its_remedy(a):
    with pytest.raises(ValueError, match=r"add: .*sparse\.add"):
        a + tensor([10.0, 20, 30])
    with pytest.raises(ValueError, match=r"sparse\.full_like"):
        wherry.ones_like(a)
    with pytest.raises(TypeError, match=r"sparse\.nn\.BatchNorm"):
        nn.BatchNorm1D(3)(a.astype("float32"))
    for fill in (lambda: a**0, lambda: a**-1, lambda: a.scale(2, 1), lambda: a.clip(1)):
        with pytest.raises(ValueError, match=r"to_dense\(\)"):
            fill()


def test_linear_adds_its_bias_everywhere(a):
    assert_equal(F.linear(a, a, wherry.ones([3], "float64")), A @ A + 1)


def test_the_meanings_over_stored_entries_are_in_sparse(a):
    def column(*values):
        return np.reshape(values, (3, 1) if a.is_sparse_csr() else 3)

    assert_equal(sparse.sum(a, 1), column(4, 0, -6))
    assert sparse.sum(a).shape == ([1, 1] if a.is_sparse_csr() else [1])
    assert_equal(sparse.mean(a, 1), column(2, 0, -3))
    assert_equal(sparse.max(a, 1), column(3, 0, -2))
    assert_equal(sparse.min(a, 1), column(1, 0, -4))
    assert_equal(sparse.norm(a, -np.inf, 1), column(1, 0, 2))
    bias = np.array([10.0, 20, 30])
    assert_equal(sparse.add(a, tensor(bias)), (A + bias) * (A != 0))
    assert_equal(sparse.subtract(a, tensor(bias)), (A - bias) * (A != 0))
    assert_equal(sparse.pow(a, 0), A != 0)
    assert_equal(sparse.full_like(a, 7), 7 * (A != 0))


def test_a_stored_zero_that_ties_with_unstored_ones_shares_the_gradient():
    x = sparse.sparse_coo_tensor([[0, 0, 1], [0, 1, 0]], [0.0, -1, -2], [2, 3], stop_gradient=False)
    (x.max(1).sum() + x.max()).backward()
    assert x.grad.values().tolist() == [1 / 2 + 1 / 4, 0, 0]


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_sixteen_bit_reductions_round_once(dtype):
    x = wherry.ones([2, 4096], dtype).to_sparse_coo()
    assert_equal(x.sum(1), [4096, 4096], dtype)
    assert_equal(x.mean(), 1, dtype)
    assert_equal(sparse.mean(x, 1), [1, 1], dtype)
    assert_equal(x.norm(axis=1), [64, 64], dtype)
    ones = wherry.ones([4096], dtype)
    repeated = sparse.sparse_coo_tensor(np.zeros((1, 4096), int), ones, [1])
    assert_equal(repeated.coalesce().values(), [4096], dtype)
    assert_equal(wherry.bincount(wherry.zeros([4096], "int64"), ones), [4096], dtype)
    assert_equal(ones.cumsum()[-1], 4096, dtype)


@pytest.mark.parametrize("use", ["whole", "slice", "lookup"])
@pytest.mark.parametrize(
    ("dtype", "count", "term"), [("bfloat16", 1024, 1), ("float32", 20_000, 0.1)]
)
def test_the_gradient_of_many_uses_is_their_sum(use, dtype, count, term):
    x, first = wherry.ones([2, 1], dtype, requires_grad=True), tensor([0])
    read = {
        "whole": lambda: x.clone(),
        "slice": lambda: x[:1],
        "lookup": lambda: F.embedding(first, x, sparse=True),
    }[use]
    (wherry.concat([read() for _ in range(count)]) * term).backward()
    assert_allclose(array(x.grad)[0, 0], count * term, 1e-5)


def spread(size, values=(1.0, -2, 3, 4)):
    """Return a matrix whose entries keep their order at any size from 4."""
    last = size - 1
    indices = [[last, 0, 1, last], [1, last, last, 0]]
    return sparse.sparse_coo_tensor(indices, values, [size] * 2, stop_gradient=False)


ANY_SIZE = {
    "sum": lambda x: x.sum(0),
    "max": lambda x: x.max(1),
    "min of all": lambda x: x.min(),
    "any": lambda x: x.any(1),
    "all": lambda x: x.all(),
    "norm": lambda x: linalg.norm(x, axis=0),
    "matrix norm": lambda x: linalg.norm(x, 1, [0, 1]),
    "comparison": lambda x: x > 1,
    "comparison with a tensor": lambda x: x >= x.max(),
    "allclose": lambda x: wherry.allclose(x, x * (1 + 1e-7)),
    "allclose with a number": lambda x: wherry.allclose(x, x.sum() * 0, atol=4),
    "triu": lambda x: wherry.triu(x, 1),
    "tril": lambda x: wherry.tril(x),
    "quotient": lambda x: x / x.sum(1)[:, None],
    "outer product": lambda x: x.sum(1, keepdim=True) * x.sum(0),
    "normalize": lambda x: F.normalize(x),
    "mse_loss": lambda x: F.mse_loss(x, x.T, "sum"),
}


@pytest.mark.parametrize("name", ANY_SIZE)
def test_the_cost_is_in_entries_eagerly_and_with_unknown_sizes(name):
    with np.errstate(all="ignore"):
        expected = np.nan_to_num(array(ANY_SIZE[name](spread(5).to_dense())))
    x = spread(2**40)
    assert_allclose(nonzeros(ANY_SIZE[name](x)), expected[expected != 0], 1e-6)
    with building() as program:
        indices, values = static.data("indices", [2, -1], "int64"), static.data("values", [-1])
        out = ANY_SIZE[name](sparse.sparse_coo_tensor(indices, values))
    (found,) = run(program, {"indices": x.indices(), "values": x.values().detach()}, [out])
    assert_allclose(nonzeros(found), expected[expected != 0], 1e-6)


def test_means_and_positions_of_more_than_2_to_the_63_elements():
    x = spread(2**40)
    assert_allclose(x.mean().item(), 6 / 2**80, 1e-6)
    assert_allclose(nonzeros(x.mean(1)), np.array([-2, 3, 5]) / 2**40, 1e-6)
    assert x[:3].argmax(1).tolist() == [0, 2**40 - 1, 0]
    assert x.T[:2].argmin(1).tolist() == [0, 0]
    assert spread(10**7).argmax().item() == (10**7 - 1) * 10**7


def test_a_block_of_a_large_matrix_is_sparse():
    ids = tensor(np.arange(8000) * 100)
    block = sparse.eye(10**6, format="csr")[ids[:, None], ids[None, ::-1]]
    assert (block.shape, block.nnz()) == ([8000, 8000], 8000)
    assert block.cols().tolist() == list(range(7999, -1, -1))


def test_a_program_refuses_when_it_runs_what_it_could_not_know(tmp_path):
    def above(x, least):
        x = x.to_sparse_coo()
        return (x > least).to_dense(), x.mean(1).to_dense()

    specs = [static.InputSpec([None, None], "float64"), static.InputSpec([], "float64")]
    jit.save(jit.to_static(above, input_spec=specs), tmp_path / "above")
    loaded = jit.load(tmp_path / "above")
    assert_equal(loaded(tensor(A), tensor(np.float64(2)))[0], A > 2)
    with pytest.raises(ValueError, match=r"to_dense\(\)"):
        loaded(tensor(A), tensor(np.float64(-1)))
    with pytest.raises(ValueError, match="empty along the reduced axes"):
        loaded(tensor(A[:, :0]), tensor(np.float64(2)))


@pytest.mark.parametrize("name", ["max", "quotient", "outer product", "allclose", "triu"])
def test_a_refused_allocation_only_fails(name):
    def work():
        out = ANY_SIZE[name](spread(5))
        return out if out.stop_gradient else out.backward()

    assert check_in_turn(work) > 0


@pytest.mark.parametrize(
    ("x", "y", "options"),
    [
        ([1], [1], {}),
        ([1], [2], {}),
        ([100_001], [100_000], {}),
        ([100_002], [100_000], {}),
        (np.uint8([3]), np.uint8([5]), {"atol": 2}),
        (np.int8([127]), np.int8([-128]), {"atol": 2}),
        ([2**63 - 1], [-(2**63)], {"atol": 2}),
        ([True], [False], {}),
        ([1], [1.0], {}),
        (np.float16([0]), np.float16([6e-8]), {"atol": 4e-8}),
        ([np.nan, np.inf], [np.nan, np.inf], {"equal_nan": True}),
    ],
)
def test_allclose_takes_every_dtype(x, y, options):
    expected = np.allclose(np.array(x, float), np.array(y, float), **options)
    assert wherry.allclose(tensor(x), tensor(y), **options).item() == expected


def test_allclose_tells_large_integers_apart():
    assert not wherry.allclose(tensor([2**62 + 1]), tensor([2**62]), 0, 0.5)


@pytest.mark.parametrize("name", ["sum", "mean", "max", "min", "any", "all", "argmax", "argmin"])
@pytest.mark.parametrize("options", [{}, {"axis": 1}, {"axis": 0, "keepdims": True}])
def test_numpy_reduces_a_tensor(a, name, options):
    function = getattr(np, name)
    for x in (a, tensor(A)):
        assert_close(function(x, **options), function(A, **options))


def test_numpy_passes_a_dtype():
    assert_equal(np.mean(tensor([1, 2]), dtype=np.float64), 1.5, "float64")
    assert_equal(np.cumsum(tensor([1, 2])), [1, 3])


def test_diagonals_of_mixed_dtypes_promote():
    expected = np.eye(3, k=-1) - 2 * np.eye(3) + np.eye(3, k=1)
    assert_equal(sparse.diags([1.0, -2, 1], [-1, 0, 1], (3, 3)), expected, "float32")
    assert_equal(sparse.diags([np.ones(2), 0.1], [0, 1]), [[1, 0.1], [0, 1]], "float64")
