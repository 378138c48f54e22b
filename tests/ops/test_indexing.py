"""index_select, index_sample, index_fill and diagonal_scatter."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes
from oracle import DTYPES, NUMBERS, assert_equal, check_gradients, sample, tensor, whole

import wherry

pytestmark = pytest.mark.numpy


@pytest.mark.parametrize("index_dtype", ["int32", "int64"])
@pytest.mark.parametrize("dtype", DTYPES)
def test_reading(dtype, index_dtype):
    values, index = sample((3, 5), dtype), np.array([[4, 0], [2, 2], [1, 3]], index_dtype)
    x = tensor(values, dtype)
    assert_equal(x.index_sample(tensor(index)), np.take_along_axis(values, index, 1), dtype)
    assert_equal(x.index_select(tensor(index[0]), 1), values[:, index[0]], dtype)


@pytest.mark.parametrize("dtype", DTYPES)
def test_writing_changes_a_copy(dtype):
    x = wherry.zeros([2, 3], dtype)
    assert_equal(x.index_fill(tensor([2, 0]), 1, 7), [[7, 0, 7], [7, 0, 7]], dtype)
    assert_equal(x.diagonal_scatter(tensor([7, 8], dtype), 1), [[0, 7, 0], [0, 0, 8]], dtype)
    assert_equal(x, np.zeros((2, 3)))
    assert x.index_fill_(tensor([-1], "int32"), 0, 7) is x
    assert_equal(x, [[0, 0, 0], [7, 7, 7]], dtype)


@pytest.mark.parametrize("dtype", NUMBERS)
def test_gradients_in_every_dtype(dtype):
    def gradient(function):
        x = tensor(np.ones((2, 2)), dtype, grad=True)
        function(x).backward(tensor([[1, 2], [3, 4]], dtype))
        return x.grad

    assert_equal(
        gradient(lambda x: x.index_sample(tensor([[1, 1], [1, 0]]))), [[0, 3], [4, 3]], dtype
    )
    assert_equal(gradient(lambda x: x.index_select(tensor([1, 1]))), [[0, 0], [4, 6]], dtype)
    assert_equal(gradient(lambda x: x.index_fill(tensor([0]), 1, 9)), [[0, 2], [0, 4]], dtype)
    assert_equal(
        gradient(lambda x: x.diagonal_scatter(tensor([9, 9], dtype))), [[0, 2], [3, 0]], dtype
    )


@given(array_shapes(max_dims=4), st.data())
def test_slices_along_any_axis(shape, data):
    axis = data.draw(st.integers(-len(shape), len(shape) - 1))
    index = np.array(
        data.draw(st.lists(st.integers(-shape[axis], shape[axis] - 1), max_size=6)), int
    )
    key = (slice(None),) * (axis % len(shape)) + (index,)
    values = sample(shape)
    x = tensor(values.T).T
    assert_equal(x.index_select(tensor(index), axis), values[key])
    values[key] = 9
    assert_equal(x.index_fill(tensor(index), axis, 9), values)
    assert_equal(x.index_fill_(tensor(index), axis, 9), values)


@given(array_shapes(min_dims=2, max_dims=4, min_side=0), st.integers(-4, 4), st.data())
def test_any_diagonal(shape, offset, data):
    axes = data.draw(st.permutations(range(len(shape))))[:2]
    values = sample(shape)
    places = np.arange(values.size).reshape(shape).diagonal(offset, *axes)
    new = sample(places.shape, low=5, high=6)
    out = wherry.diagonal_scatter(tensor(values), tensor(new), offset, *axes)
    values.put(places, new)
    assert_equal(out, values)


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
def test_written_values_get_gradients(dtype):
    x, index = sample((2, 3, 3), dtype), tensor([2, 0, -1])
    check_gradients(lambda x, y: x.diagonal_scatter(y, -1, 2, 1), x, sample((2, 2), dtype))
    check_gradients(lambda x, v: x.index_fill(index, 1, v), x, sample((), dtype))
    check_gradients(lambda x, v: (x * 2).index_fill_(index, 2, v), x, sample((), dtype))


@pytest.mark.parametrize("fill", [wherry.index_fill, wherry.index_fill_])
def test_index_fill_takes_pytorchs_order_and_keywords(fill):
    index = tensor([0])
    for call in (
        lambda x: fill(x, 1, index, 5),
        lambda x: fill(input=x, dim=1, index=index, value=5),
        lambda x: fill(x, index, dim=1, value=5),
        lambda x: fill(x, 1, index, value=5),
    ):
        assert_equal(call(wherry.zeros([2, 2])), [[5, 0], [5, 0]])


def test_index_fill_keeps_every_digit_of_the_value():
    for value, dtype in [(2**62 + 1, "int64"), (0.1, "float64"), (0.1 + 0.2j, "complex128")]:
        assert wherry.zeros([1], dtype).index_fill(tensor([0]), 0, value).item() == value


@pytest.mark.parametrize("width", [1, 33])
def test_a_large_selection_accumulates_repeats(width):
    index = np.random.default_rng(0).integers(0, 500, 20_000)
    values, seed = whole((500, width), "float32"), whole((20_000, width), "float32", 1)
    x = tensor(values, grad=True)
    out = x.index_select(tensor(index))
    out.backward(tensor(seed))
    expected = np.zeros_like(values)
    np.add.at(expected, index, seed)
    assert_equal(out, values[index])
    assert_equal(x.grad, expected)
