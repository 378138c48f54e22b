"""Sorting, counting, running sums, diagonal matrices, small products and norms."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from oracle import assert_close, assert_equal, check_gradients, sample, tensor, whole
from programs import building, run
from scipy.stats import chisquare, rankdata

import wherry
from wherry import static

pytestmark = pytest.mark.kernel

AWKWARD = st.sampled_from([-np.inf, -1.5, -0.0, 0.0, 2.0**-100, 2.0, np.inf, np.nan])
EXTREME = st.sampled_from([-(2**63), -1, 0, 2**53, 2**53 + 1, 2**63 - 1])
SHAPES = array_shapes(max_dims=3, min_side=0, max_side=5)


@given(
    arrays("float32", SHAPES, elements=AWKWARD) | arrays("int64", SHAPES, elements=EXTREME),
    st.booleans(),
    st.data(),
)
def test_sorting_is_stable_and_nan_is_largest(values, descending, data):
    axis = data.draw(st.integers(-values.ndim, values.ndim - 1))
    ranks = np.unique(values, return_inverse=True)[1].reshape(values.shape)
    order = np.argsort(-ranks if descending else ranks, axis, kind="stable")
    x, k = tensor(values.T).T, data.draw(st.integers(0, values.shape[axis]))
    assert_equal(x.argsort(axis, descending), order, "int64")
    assert_equal(x.sort(axis, descending), np.take_along_axis(values, order, axis))
    best, first = x.topk(k, axis, descending), order.take(np.arange(k), axis)
    assert_equal(best.indices, first)
    assert_equal(best.values, np.take_along_axis(values, first, axis))


def test_a_long_sort():
    values = sample(50_000, "float32").round(2)
    assert_equal(tensor(values).argsort().argsort() + 1, rankdata(values, "ordinal"))


@given(array_shapes(max_dims=3, max_side=4), st.data())
def test_unique_and_cumsum(shape, data):
    axis = data.draw(st.none() | st.integers(-len(shape), len(shape) - 1))
    values = whole(shape, "int32", data.draw(st.integers(0, 9))) // 2
    found = tensor(values).unique(True, True, True, axis)
    distinct, first, inverse, counts = np.unique(values, True, True, True, axis)
    for part, expected in zip(found, (distinct, first, inverse.ravel(), counts), strict=True):
        assert_equal(part, expected)
    assert_equal(tensor(values).cumsum(axis), values.cumsum(axis), "int64")


def test_no_axes_and_no_elements():
    x, none = tensor(3.0), wherry.zeros([0], "int64")
    assert [part.tolist() for part in (*x.topk(1), x.sort(), x.cumsum(0), x.cumsum())] == [
        3,
        0,
        3,
        3,
        [3],
    ]
    assert [part.shape for part in none.unique(True, True, True)] == [[0]] * 4
    assert_equal(none.bincount(minlength=2), [0, 0], "int64")


def test_a_half_precision_running_sum_does_not_stall():
    assert wherry.ones([4096], "float16").cumsum()[-1].item() == 4096


def test_bincount():
    x, weights = np.array([4, 1, 1, 0], "int32"), sample(4)
    assert_equal(tensor(x).bincount(), np.bincount(x), "int64")
    assert_close(tensor(x).bincount(tensor(weights), 7), np.bincount(x, weights, 7))


def test_randperm_draws_every_order_equally_often():
    wherry.seed(0)
    orders, counts = np.unique(
        [wherry.randperm(3).numpy() for _ in range(600)], False, False, True, 0
    )
    assert (np.sort(orders) == [0, 1, 2]).all() and len(orders) == 6
    assert chisquare(counts).pvalue > 1e-3
    assert_equal(wherry.randperm(100, "float32").sort(), np.arange(100), "float32")


@pytest.mark.parametrize("offset", [-2, 0, 1])
def test_diagonal_matrices(offset):
    values = sample((2, 3))
    assert_equal(wherry.diag(tensor(values), offset), np.diag(values, offset))
    padded = np.where(np.eye(3 + abs(offset), k=offset), np.diag(values[0], offset), 8)
    assert_equal(wherry.diag(tensor(values[0]), offset, 8), padded)
    stacked = np.stack([np.diag(row, offset) for row in values])
    assert_equal(wherry.diag_embed(values, offset, 2, 0), stacked.transpose(2, 0, 1))


def test_slices_and_products():
    a, b = sample((2, 3, 4)), sample((2, 4, 3), seed=1)
    x, y = tensor(a), tensor(b)
    assert_equal(wherry.slice(x, [2, 0], [tensor([-3]), 1], tensor([99, 2])), a[1:, :, -3:])
    assert_equal(wherry.strided_slice(x, [1], [2], [-9], [-2]), a[:, ::-2])
    assert_close(x.bmm(y), a @ b)
    assert_close(x[0].mv(x[1, 0]), a[0] @ a[1, 0])
    assert_close(x[0, 0].dot(x[1, 0]), a[0, 0] @ a[1, 0])
    check_gradients(wherry.mv, a[0], a[1, 0])


VECTOR_NORMS = [(p, axis) for p in (0, 1, 2, 3.5, -1, np.inf, -np.inf) for axis in (0, -1)]
MATRIX_NORMS = [(p, (2, 0)) for p in ("fro", 1, -1, np.inf, -np.inf)]


@pytest.mark.parametrize(("p", "axis"), [(None, None), *VECTOR_NORMS, *MATRIX_NORMS])
def test_norm(p, axis):
    values = sample((2, 3, 2), "complex128")
    for keepdim in (False, True):
        assert_close(
            wherry.linalg.norm(tensor(values), p, axis, keepdim),
            np.linalg.norm(values, p, axis, keepdim),
        )
    if p != 0:
        check_gradients(lambda x: x.norm(p, axis), values)


def test_the_norm_of_zeros_has_a_finite_gradient():
    x = tensor([0.0, 0.0], grad=True)
    assert_equal(wherry.grad(x.norm(), x)[0], [0, 0])


@pytest.mark.parametrize("sections", [3, [2, 0, 4], [1, -1, 2], [-1, 6], [4, -1, 0]])
def test_splitting_an_unknown_size(sections):
    with building() as program:
        parts = wherry.split(static.data("x", [-1], "int64"), sections)
    for found, expected in zip(
        run(program, {"x": np.arange(6)}, parts), wherry.arange(6).split(sections), strict=True
    ):
        assert_equal(found, expected.numpy())
    with pytest.raises(ValueError):
        run(program, {"x": np.arange(2)}, parts[:1])


@pytest.mark.parametrize(
    ("call", "error", "text"),
    [
        (lambda x: x.topk(4), ValueError, "topk.*not 4"),
        (lambda x: x.argsort(2), ValueError, "argsort.*axis 2"),
        (lambda x: x.cumsum(-3), ValueError, "cumsum.*axis -3"),
        (lambda x: x.to_sparse_csr().sort(), TypeError, "to_dense"),
        (lambda x: x[0].bincount(), TypeError, "bincount.*float32"),
        (lambda x: tensor([1, -1]).bincount(), ValueError, "bincount.*-1"),
        (lambda x: tensor([1, 1]).bincount(x[0]), ValueError, r"bincount.*\[3\]"),
        (lambda x: wherry.randperm(-1), ValueError, "randperm.*-1"),
        (lambda x: x[None].diag(), ValueError, r"diag.*\[1, 2, 3\]"),
        (lambda x: x.diag_embed(0, 1, -2), ValueError, "must differ"),
        (lambda x: x.bmm(x), ValueError, "bmm.*3-D"),
        (lambda x: x.norm("nuc"), ValueError, "norm.*nuc"),
    ],
)
def test_bad_input(call, error, text):
    with pytest.raises(error, match=text):
        call(wherry.ones([2, 3]))
