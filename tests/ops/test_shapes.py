"""Rearranging tensors, views, and basic subscripts."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, basic_indices
from numpy.testing import assert_array_equal
from oracle import DTYPES, assert_equal, check_gradients, sample, tensor

import wherry

SHAPES = array_shapes(min_dims=0, max_dims=4, min_side=0)
CASES = {
    "reshape": (lambda x: x.reshape([0, -1]), lambda a: a.reshape(2, -1)),
    "reshape a transpose": (lambda x: x.T.reshape([6, 2]), lambda a: a.T.reshape(6, 2)),
    "flatten": (lambda x: x.flatten(1, 2), lambda a: a.reshape(2, 3, 2)),
    "transpose": (lambda x: x.transpose([2, 0, -1, 1]), lambda a: a.transpose(2, 0, 3, 1)),
    "squeeze": (lambda x: x.squeeze(), np.squeeze),
    "squeeze some": (lambda x: x.squeeze([0, 1]), lambda a: a[:, 0]),
    "unsqueeze": (lambda x: x.unsqueeze([0, -1]), lambda a: a[None, ..., None]),
    "expand": (
        lambda x: x.expand([2, -1, 4, 3, -1]),
        lambda a: np.broadcast_to(a, (2, 2, 4, 3, 2)),
    ),
    "concat": (
        lambda x: wherry.concat([x, x[:, :, :0], x[:, :, ::-2]], -2),
        lambda a: np.concatenate([a, a[:, :, ::-2]], -2),
    ),
    "stack": (lambda x: wherry.stack([x, x[::-1]], -1), lambda a: np.stack([a, a[::-1]], -1)),
    "split": (lambda x: x.split([1, -1], 2)[1], lambda a: a[:, :, 1:]),
    "diagonal": (lambda x: x.diagonal(-1, 2, 0), lambda a: a.diagonal(-1, 2, 0)),
}


def numbered(shape):
    return np.arange(np.prod(shape), dtype=float).reshape(shape)


@pytest.mark.parametrize("name", CASES)
def test_values_and_gradients(name):
    function, reference = CASES[name]
    for dtype in DTYPES:
        values = sample((2, 1, 3, 2), dtype)
        assert_equal(function(tensor(values, dtype)), reference(values), dtype)
    check_gradients(function, sample((2, 1, 3, 2)))


@given(SHAPES, st.data())
def test_subscripts_read_write_and_differentiate_as_numpy_does(shape, data):
    key = data.draw(basic_indices(shape, allow_newaxis=True))
    values = numbered(shape)
    x = tensor(values, grad=True)
    assert_equal(x[key], values[key])

    new = -1 - numbered(values[key].shape)
    x[key].backward(tensor(np.asarray(new)))
    expected = np.zeros(shape)
    expected[key] = new
    assert_equal(x.grad, expected)

    y = tensor(values)
    y[key] = tensor(np.asarray(new))
    values[key] = new
    assert_equal(y, values)


@given(SHAPES, st.data())
def test_views_compose(shape, data):
    values = numbered(shape)
    x = tensor(values)
    for _ in range(2):
        perm = data.draw(st.permutations(range(values.ndim)))
        x, values = x.transpose(perm), values.transpose(perm)
        key = data.draw(basic_indices(values.shape))
        x, values = x[key], np.asarray(values[key])
        if values.size:
            sizes = data.draw(st.permutations(values.shape))
            x, values = x.reshape(sizes), values.reshape(sizes)
        assert_equal(x, values)


@pytest.mark.parametrize(
    "key",
    [
        slice(-(2**70), 2**70),
        slice(None, None, 2**63 - 1),
        slice(None, None, -(2**63)),
        slice(9, -9, -1),
    ],
    ids=str,
)
def test_slices_clamp(key):
    assert_equal(tensor(numbered((4, 3)))[key], numbered((4, 3))[key])


def test_writing_to_a_view_changes_its_base():
    x = wherry.zeros([2, 3])
    x[1][2] = 5
    x.T[0, 1] = 4
    x.reshape([6])[:2] = [1, 2]
    x.unsqueeze(0)[0, 0, 2] = 3
    assert_equal(x, [[1, 2, 3], [4, 0, 5]])


def test_a_large_transpose_is_packed_right():
    values = numbered((301, 517)).astype("float32")
    assert_equal(tensor(values).T.flatten(), values.T.ravel())


def test_iteration_goes_along_the_first_axis():
    assert [row.tolist() for row in tensor([[1, 2], [3, 4]])] == [[1, 2], [3, 4]]


@pytest.mark.parametrize("dtype", ["float32", "float64", "int16"])
@pytest.mark.parametrize(
    "shape", [(16, 16), (17, 47), (3, 33, 16), (2, 3, 300, 70), (5, 0, 20, 20)]
)
def test_a_transposed_view_is_copied_whole(shape, dtype):
    array = np.random.default_rng(0).integers(-999, 999, shape).astype(dtype)
    perm = [*range(array.ndim - 2), array.ndim - 1, array.ndim - 2]
    view = wherry.to_tensor(array).transpose(perm)

    assert_array_equal(view.numpy(), array.transpose(perm))
    assert_array_equal(view[..., 1:, ::-1].numpy(), array.transpose(perm)[..., 1:, ::-1])
