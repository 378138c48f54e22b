"""Random numbers. Every test is seeded."""

import math

import numpy as np
import pytest
from oracle import FLOATS, array, assert_equal, dtype_of

import wherry

pytestmark = pytest.mark.kernel

COUNT = 100_000


@pytest.fixture(autouse=True)
def _seed():
    wherry.seed(7)


def distance(draws, cdf):
    """The Kolmogorov-Smirnov statistic, scaled so that chance passes 2 once in 1500 times."""
    return math.sqrt(draws.size) * abs(cdf(np.sort(draws)) - np.linspace(0, 1, draws.size)).max()


@pytest.mark.parametrize(
    "draw", [wherry.rand, wherry.randn, lambda shape: wherry.randint(0, 2**40, shape)]
)
def test_a_seed_restarts_a_sequence_that_does_not_repeat(draw):
    first, second = draw([33]).numpy(), draw([33]).numpy()
    wherry.seed(8)
    other = draw([33]).numpy()
    assert len({*first, *second, *other}) == 99
    wherry.seed(7)
    assert_equal(draw([33]), first)
    assert_equal(draw([33]), second)


@pytest.mark.parametrize("dtype", FLOATS)
def test_uniform_numbers_stay_below_the_upper_end(dtype):
    for x, low, high in (
        (wherry.rand([COUNT], dtype), 0, 1),
        (wherry.uniform([COUNT], dtype, 2, 3), 2, 3),
    ):
        assert dtype_of(x) == dtype
        assert low <= array(x).min() < low + 0.02 and high - 0.02 < array(x).max() < high


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_distributions(dtype):
    assert distance(wherry.uniform([COUNT], dtype, -1, 3).numpy(), lambda x: (x + 1) / 4) < 2
    normal = np.vectorize(lambda x: (1 + math.erf(x / math.sqrt(2))) / 2)
    assert distance(wherry.randn([COUNT], dtype).numpy(), normal) < 2
    assert distance(wherry.normal(5, 3, [COUNT]).numpy(), lambda x: normal((x - 5) / 3)) < 2


@pytest.mark.parametrize("draw", [wherry.rand, wherry.randn])
def test_neighbours_and_successive_draws_are_uncorrelated(draw):
    x, y = draw([COUNT]).numpy(), draw([COUNT]).numpy()
    for a, b in [(x, y), *((x[:-lag], x[lag:]) for lag in (1, 2, 4, 8, 256))]:
        assert abs(np.corrcoef(a, b)[0, 1]) < 4 / math.sqrt(COUNT)


@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_integers_are_even_over_their_range(dtype):
    x = wherry.randint(-3, 4, [70_000], dtype)
    values, counts = np.unique(x.numpy(), return_counts=True)
    assert (dtype_of(x), values.tolist()) == (dtype, list(range(-3, 4)))
    assert abs(counts - 10_000).max() < 400


def test_a_range_of_integers_may_pass_63_bits():
    x = wherry.randint(-(2**63), 2**62, [COUNT]).numpy()
    assert distance(x / 2.0**62, lambda x: (x + 2) / 3) < 2
    assert abs((x % 3 == 0).mean() - 1 / 3) < 0.01
