"""Normal distributions and linear resampling."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import wherry
from wherry.distribution import Normal
from wherry.nn import functional as F


def test_draws_have_the_moments_and_pass_gradients():
    wherry.seed(0)
    loc, scale = (wherry.to_tensor(v, stop_gradient=False) for v in ([1.0, -3.0], [0.5, 2.0]))
    draws = Normal(loc, scale).rsample([20000])
    assert_allclose(draws.numpy().mean(0), [1, -3], atol=0.05)
    assert_allclose(draws.numpy().std(0), [0.5, 2], rtol=0.03)
    draws.var(0).sum().backward()
    assert_allclose(scale.grad.numpy(), [1, 4], rtol=0.05)
    assert_allclose(loc.grad.numpy(), 0, atol=1e-3)


def test_parameters_broadcast():
    normal = Normal(0, wherry.ones([2, 3]))
    assert normal.batch_shape == (2, 3)
    assert len(np.unique(normal.sample([4]).numpy())) == 24


def test_a_tiny_scale_does_not_underflow():
    found = Normal(0.0, 1e-30).log_prob(wherry.zeros([])).item()
    assert found == pytest.approx(-np.log(1e-30 * np.sqrt(2 * np.pi)))


@pytest.mark.parametrize("size", [1, 4, 7, 20])
def test_interpolate_reads_the_centres_of_cells(size):
    values = np.random.default_rng(0).normal(size=7)
    found = F.interpolate(wherry.to_tensor(values[None, None]), size, mode="linear")
    expected = np.interp((np.arange(size) + 0.5) * 7 / size - 0.5, np.arange(7), values)
    assert_allclose(found.numpy()[0, 0], expected)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"size": [2], "mode": "nearest"}, NotImplementedError, "mode='nearest'"),
        ({"size": [2], "antialias": True}, NotImplementedError, "antialias"),
        ({"size": [2], "scale_factor": 2}, ValueError, "one of size and scale_factor"),
        ({"size": [2, 2]}, ValueError, "size must hold one number"),
        ({"scale_factor": 0.1}, ValueError, "must be positive, not 0"),
        ({"size": [2], "data_format": "NCHW"}, ValueError, "'NCHW'"),
    ],
)
def test_interpolate_refuses(options, error, message):
    with pytest.raises(error, match=message):
        F.interpolate(wherry.ones([1, 1, 3]), **{"mode": "linear"} | options)


def test_a_saved_program_draws_for_a_batch_of_any_size(tmp_path):
    class Noisy(wherry.nn.Layer):
        def forward(self, x):
            return Normal(F.interpolate(x, [3], mode="linear"), 0.01).sample([2])

    path = str(tmp_path / "noisy")
    wherry.jit.save(Noisy(), path, [wherry.static.InputSpec([None, 1, None])])
    found = wherry.jit.load(path)(wherry.to_tensor([[[0.0, 2.0]]] * 5)).numpy()
    assert_allclose(found, np.broadcast_to([0, 1, 2], (2, 5, 1, 3)), atol=0.1)
    assert len(np.unique(found[..., 0])) == 10
