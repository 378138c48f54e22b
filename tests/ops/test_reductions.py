"""Sums, means, extremes and their positions."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, valid_tuple_axes
from oracle import (
    DTYPES,
    FLOATS,
    INTEGERS,
    REALS,
    assert_close,
    assert_equal,
    check_gradients,
    sample,
    tensor,
    whole,
)

import wherry

pytestmark = pytest.mark.kernel


@given(array_shapes(min_dims=0, max_dims=4), st.booleans(), st.data())
def test_any_axes_of_a_view_reduce_as_in_numpy(shape, keepdim, data):
    axes = data.draw(valid_tuple_axes(len(shape))) or None
    values = whole(shape[::-1])
    for name in ("sum", "mean", "max", "min", "any", "all"):
        out = getattr(wherry, name)(tensor(values).T, axes, keepdim=keepdim)
        assert_close(out, getattr(np, name)(values.T, axes, keepdims=keepdim))


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_dtype(dtype):
    values = sample((5, 41), dtype, 0, 2)
    x, exact = tensor(values, dtype), dtype in ("bool", *INTEGERS)
    wide = values.astype(np.result_type(values, np.float64))
    for axis in (None, 0, -1):
        assert_close(x.sum(axis), wide.sum(axis), "int64" if exact else dtype)
        assert_close(x.mean(axis), wide.mean(axis), "float32" if exact else dtype)
        if dtype in REALS:
            assert_equal(x.max(axis), values.max(axis), dtype)
            assert_equal(x.min(axis), values.min(axis), dtype)
            assert_equal(x.argmax(axis), values.argmax(axis), "int64")
            assert_equal(x.argmin(axis, True), values.argmin(axis, keepdims=True), "int64")


@pytest.mark.parametrize("shape", [(200_003,), (30_001, 7), (7, 30_001), (61, 59, 67)], ids=str)
def test_large_reductions(shape):
    values = whole(shape, "float32")
    values.flat[-2] = 3
    for axis in (None, *range(len(shape))):
        for name in ("sum", "max", "argmax", "argmin"):
            assert_equal(getattr(tensor(values), name)(axis), getattr(values, name)(axis))


@pytest.mark.parametrize("dtype", FLOATS)
def test_a_long_mean_keeps_its_precision(dtype):
    for axis in (None, 0):
        out = wherry.full([500_000, 2], 0.7, dtype).mean(axis)
        assert_close(out, np.full(out.shape, 0.7), dtype)


def test_empty_reductions():
    x = wherry.zeros([0, 3])
    assert_equal(x.sum(0), [0, 0, 0])
    assert_equal(x.max(1), [])
    assert_equal(x.mean(), np.nan)
    assert (x.all().item(), x.any().item()) == (True, False)


@pytest.mark.parametrize("at", [0, 17, 99])
def test_nan_is_both_extremes(at):
    values = sample((100, 2), "float32")
    values[at, 0] = np.nan
    for name in ("max", "min", "argmax", "argmin"):
        for axis in (None, 0, 1):
            assert_equal(getattr(tensor(values), name)(axis), getattr(values, name)(axis))


@pytest.mark.parametrize("name", ["sum", "mean", "max", "min"])
def test_gradients(name):
    for axis, keepdim in [(None, False), (1, False), ([0, 2], False), ([-1, 0], True)]:
        check_gradients(
            lambda x, a=axis, k=keepdim: getattr(x, name)(a, keepdim=k), sample((2, 3, 2))
        )


def test_tied_maxima_share_the_gradient():
    x = tensor([3.0, 1.0, 3.0], grad=True)
    x.max().backward()
    assert_equal(x.grad, [0.5, 0, 0.5])
    y = tensor([[[3.0, 3.0]], [[3.0, 1.0]]], grad=True)
    (y.max([0, 2]) * 3).backward()
    assert_equal(y.grad, [[[1, 1]], [[1, 0]]])


def test_sum_in_a_given_dtype():
    assert_equal(tensor([60000, 60000], "float16").sum(dtype="float32"), 120000, "float32")


@pytest.mark.parametrize("dtype", FLOATS)
def test_a_position_is_not_rounded_to_the_dtype(dtype):
    x = wherry.zeros([5000], dtype)
    x[4097], x[4099] = 1, -1
    assert (x.argmax().item(), x.argmin(0).item()) == (4097, 4099)
