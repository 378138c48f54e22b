"""The dense product. The numbers are small and whole, so the results are exact."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracle import NUMBERS, assert_equal, check_gradients, sample, tensor, whole

import wherry

pytestmark = pytest.mark.kernel

SIZES = {
    "thin": (1500, 16, 7),
    "deep": (16, 5000, 7),
    "wide": (5, 9, 700),
    "panels": (150, 300, 33),
    "blas": (200, 193, 210),
    "dot": (1, 3000, 1),
}
RANKS = [
    ((3,), (3,)),
    ((3,), (3, 2)),
    ((2, 3), (3,)),
    ((2, 2, 3), (3,)),
    ((3,), (2, 3, 2)),
    ((2, 2, 3), (3, 2)),
    ((2, 3), (2, 3, 2)),
    ((2, 1, 2, 3), (3, 3, 1)),
    ((0, 2, 3), (3, 2)),
    ((2, 0), (0, 3)),
]


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64", "complex128"])
@pytest.mark.parametrize("name", SIZES)
def test_large_products_in_each_orientation(name, dtype):
    m, k, n = SIZES[name]
    x, y = whole((m, k), dtype), whole((k, n), dtype, 1)
    expected = x @ y
    for flip_x, flip_y in np.ndindex(2, 2):
        left, right = tensor(x.T if flip_x else x), tensor(y.T if flip_y else y)
        assert_equal(wherry.matmul(left, right, flip_x, flip_y), expected, dtype)


def test_large_strided_and_batched_operands():
    x, y = whole((2, 400, 200), "float32"), whole((200, 400), "float32", 1)
    assert_equal(tensor(x)[:, ::2] @ tensor(y)[:, 3:203], x[:, ::2] @ y[:, 3:203])
    assert_equal(tensor(x)[:, :199:-1] @ tensor(y)[:, ::2], x[:, :199:-1] @ y[:, ::2])


def test_a_batch_of_deep_products():
    x, y = whole((3, 4, 2000), "float32"), whole((3, 2000, 5), "float32", 1)
    assert_equal(tensor(x) @ tensor(y), x @ y)


@pytest.mark.parametrize("dtype", NUMBERS)
def test_every_dtype(dtype):
    x, y = whole((7, 40), dtype), whole((40, 19), dtype, 1)
    assert_equal(tensor(x, dtype) @ tensor(y, dtype), x @ y, dtype)


@given(
    st.integers(0, 14),
    st.integers(0, 20),
    st.integers(0, 40),
    st.sampled_from(["float32", "float64"]),
)
def test_every_edge_of_the_tile(m, k, n, dtype):
    x, y = whole((m, k), dtype), whole((k, n), dtype, 1)
    assert_equal(tensor(x) @ tensor(y), x @ y, dtype)


@pytest.mark.parametrize(("left", "right"), RANKS, ids=str)
def test_vectors_and_batches(left, right):
    x, y = whole(left), whole(right, seed=1)
    assert_equal(tensor(x) @ tensor(y), x @ y)
    for dtype in ("float64", "complex128"):
        check_gradients(wherry.matmul, sample(left, dtype), sample(right, dtype, seed=1))


def test_an_infinity_stays_in_its_row():
    x, y = np.ones((7, 5), "float32"), np.ones((5, 3), "float32")
    x[6, 4] = np.inf
    assert_equal(tensor(x) @ tensor(y), [[5] * 3] * 6 + [[np.inf] * 3])
