"""Initializers, against their distributions and definitions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from programs import building
from scipy import stats

import wherry
from wherry import nn, static
from wherry.nn import initializer as init


def drawn(initializer, shape, dtype="float32"):
    wherry.seed(0)
    return wherry.create_parameter(shape, dtype, attr=initializer).astype("float64").numpy()


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    ("mean", "std", "a", "b"),
    [
        (0, 1, -2, 2),
        (0, 0.01, -2, 2),
        (1, 3, -1, 9),
        (0, 1, 5, 6),
        (0, 1, -6, -5),
        (0, 1, -1e-4, 2e-4),
        (0, 1, 0, np.inf),
    ],
)
def test_truncated_normal_has_its_distribution(mean, std, a, b, dtype):
    x = drawn(init.TruncatedNormal(mean, std, a, b), [20_000], dtype)
    law = stats.truncnorm((a - mean) / std, (b - mean) / std, mean, std)
    assert np.array(a, dtype) <= x.min() < x.max() <= np.array(b, dtype)
    assert stats.kstest(x, law.cdf).pvalue > 1e-3


@pytest.mark.parametrize(
    ("initializer", "shape", "variance"),
    [
        (init.KaimingNormal(), [400, 50], 2 / 400),
        (init.KaimingNormal(mode="fan_out"), [400, 50], 2 / 50),
        (init.KaimingUniform(), [50, 100, 4], 2 / 400),
        (init.KaimingUniform(8, 3.0, "leaky_relu"), [400, 50], 0.2 / 8),
        (init.XavierUniform(gain=2), [50, 100, 4], 8 / 600),
    ],
)
def test_the_variance_follows_the_fans(initializer, shape, variance):
    assert drawn(initializer, shape).var() == pytest.approx(variance, 0.03)


@pytest.mark.parametrize("shape", [[1, 1], [65, 65], [9, 4], [3, 2, 5], [0, 3]])
def test_orthogonal_rows_or_columns(shape):
    w = drawn(init.Orthogonal(3.0), shape, "float64").reshape(shape[0], np.prod(shape[1:]))
    gram = w @ w.T if w.shape[0] < w.shape[1] else w.T @ w
    assert_allclose(gram, 9 * np.eye(min(w.shape)), atol=1e-11)


def test_orthogonal_matrices_prefer_no_direction():
    wherry.seed(0)
    w, seen = nn.Parameter(wherry.zeros([3, 3])), []
    for _ in range(500):
        init.Orthogonal()(w)
        seen.append(w.numpy())
    for element in np.reshape(seen, (-1, 9)).T:  # on the sphere, each coordinate is uniform
        assert stats.kstest(element, stats.uniform(-1, 2).cdf).pvalue > 1e-4


def test_dirac_copies_the_channels_of_each_group():
    wanted = np.zeros([4, 3, 5])
    wanted[[0, 1, 2, 3], [0, 1, 0, 1], 2] = 1
    assert_array_equal(drawn(init.Dirac(2), [4, 3, 5]), wanted)


NEW = [init.TruncatedNormal(), init.Orthogonal(), init.Dirac(), init.KaimingUniform()]


@pytest.mark.parametrize("initializer", NEW)
def test_a_startup_program_and_16_bits_give_the_same_values(initializer):
    with building():
        w = wherry.create_parameter([3, 2, 2], "float32", attr=initializer)
        startup = static.default_startup_program()
    wherry.seed(0)
    static.Executor().run(startup)
    assert_allclose(w.numpy(), drawn(initializer, [3, 2, 2]), atol=1e-6)
    assert_allclose(w.numpy(), drawn(initializer, [3, 2, 2], "float16"), atol=5e-3)


@pytest.mark.parametrize("initializer", NEW)
def test_a_device_gives_the_same_values(initializer, device):
    w = nn.Parameter(wherry.to_tensor(np.zeros([3, 2, 2]), "float32", device))
    wherry.seed(0)
    initializer(w, None)
    assert_allclose(w.numpy(), drawn(initializer, [3, 2, 2]), atol=1e-4)


def test_the_global_initializer_yields_to_an_attribute_alone():
    class Sevens(init.Initializer):
        def forward(self, param, block):
            param.set_value(np.full(param.shape, 7, "float32"))

    init.set_global_initializer(Sevens())
    try:
        layers = nn.Linear(1, 1), nn.Linear(1, 1, init.Constant(2)), nn.BatchNorm1D(1)
    finally:
        init.set_global_initializer(None)
    assert [p.item() for layer in layers for p in layer.parameters()] == [7, 0, 2, 0, 7, 0, 0, 1]
    assert nn.BatchNorm1D(1).weight.item() == 1


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: drawn(init.TruncatedNormal(a=3), [2]), r"a \(3\) must be below b \(2\)"),
        (lambda: drawn(init.Orthogonal(), [2]), r"Orthogonal: .* not shape \[2\]"),
        (lambda: drawn(init.Dirac(2), [3, 1, 1]), r"groups \(2\)"),
        (lambda: init.KaimingNormal(3, mode="fan_out"), r"without fan_in \(3\)"),
        (lambda: init.calculate_gain("gelu"), "not 'gelu'"),
    ],
)
def test_a_bad_argument_is_named(make, cause):
    with pytest.raises(ValueError, match=cause):
        make()
