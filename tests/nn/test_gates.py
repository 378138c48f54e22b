"""ReLU and dropout of large tensors keep a bit for each element, and change no result."""

import numpy as np
import pytest
from graphs import with_gradients
from numpy.testing import assert_array_equal
from oracle import sample
from switches import composing, threads

import wherry
from wherry import _C
from wherry.nn import functional as F

pytestmark = pytest.mark.kernel

SHAPES = [(2048, 128), (1001, 263), (3, 700_001)]


def awkward(shape):
    x = sample(shape, "float32")
    x[-1, -6:] = [0.0, -0.0, np.nan, np.inf, -np.inf, 1e-42]
    return x


@pytest.mark.parametrize("shape", SHAPES)
def test_relu(shape):
    x = awkward(shape)
    found = with_gradients(lambda x: F.relu(x.T).T, {"x": x}, "float32")
    assert_array_equal(found["result"], np.maximum(x, 0))
    pull = with_gradients(lambda x: x * 1, {"x": x}, "float32")["x"]
    assert_array_equal(found["x"], np.where(x > 0, pull, 0))


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("p", [1e-9, 0.3])
def test_dropout_drops_what_the_plain_form_does(shape, p):
    def run():
        return with_gradients(lambda x: F.dropout(x, p), {"x": awkward(shape)}, "float32")

    with composing():
        expected = run()
    with threads(3):
        found = run()
    for name in expected:
        assert_array_equal(found[name], expected[name])
    assert abs((found["x"] == 0).mean() - p) < 0.01


def test_second_derivatives():
    x = wherry.to_tensor(sample(SHAPES[0], "float32"), stop_gradient=False)
    y = F.dropout(F.relu(x), 0.5)
    (slope,) = wherry.grad(y.square().sum(), x, create_graph=True)
    (curvature,) = wherry.grad(slope.sum(), x)
    assert_array_equal(slope.numpy(), 4 * y.numpy())
    assert_array_equal(curvature.numpy(), 8 * (y.numpy() > 0))


def test_the_tape_keeps_no_activation():
    x = wherry.randn([4096, 256])
    x.stop_gradient = False
    _C.take_peak_bytes()
    before = _C.take_peak_bytes()
    loss = F.dropout(F.relu(x), 0.5).sum()
    _C.take_peak_bytes()
    assert _C.take_peak_bytes() - before < x.size / 2
    loss.backward()
