"""The elementwise loop: steps that run in registers, rows that lie apart, and float32's exp."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from oracle import array, tensor

import wherry
from wherry import jit
from wherry.nn import functional as F

pytestmark = pytest.mark.kernel

EDGES = [0.0, -0.0, 1, -1, 0.5, np.inf, -np.inf, np.nan, 88.5, -90, -200, 1e-40]
STEPS = [
    lambda a, b, c: -a,
    lambda a, b, c: a.square(),
    lambda a, b, c: a**3,
    lambda a, b, c: a.abs(),
    lambda a, b, c: F.relu(a),
    lambda a, b, c: a.exp(),
    lambda a, b, c: a.sin(),
    lambda a, b, c: F.gelu(a),
    lambda a, b, c: F.hardtanh(a),
    lambda a, b, c: F.elu(a),
    lambda a, b, c: a + b,
    lambda a, b, c: a - b,
    lambda a, b, c: a * b,
    lambda a, b, c: a / b,
    lambda a, b, c: 0.5 - a,
    lambda a, b, c: a.clip(0, 0.5),
    lambda a, b, c: wherry.where(a.isnan(), b, c),
    lambda a, b, c: wherry.where(a < b, a, c),
    lambda a, b, c: wherry.where(a <= b, c, b),
    lambda a, b, c: wherry.where(a > b, b, c),
    lambda a, b, c: wherry.where(a >= b, c, 2.0),
    lambda a, b, c: wherry.where(a == b, c, a),
    lambda a, b, c: wherry.where(wherry.logical_or(a, b), c, a),
]


@pytest.mark.parametrize("size", [1 << 15, (1 << 15) + 333])
def test_random_chains_give_the_bits_of_their_steps(size):
    random = np.random.default_rng(size)
    drawn = np.where(
        random.random((3, size)) < 0.4,
        random.choice(EDGES, (3, size)),
        random.normal(size=(3, size)),
    )
    inputs = [tensor(row.astype("float32")) for row in drawn]

    def chain(program, *values):
        for step, operands in program:
            values = (STEPS[step](*(values[i] for i in operands)), *values)
        return values[0]

    for i in range(6 * len(STEPS)):
        steps = [*random.integers(len(STEPS), size=i % 3 + 1), i // 6]
        program = [(int(step), random.integers(3, size=3).tolist()) for step in steps]
        fused, plain = array(jit.to_static(chain)(program, *inputs)), array(chain(program, *inputs))
        assert_array_equal(fused, plain, str(program))
        assert_array_equal(np.signbit(fused)[plain == 0], np.signbit(plain)[plain == 0])


@pytest.mark.parametrize("dtype", ["uint8", "float16", "float32", "float64"])
@pytest.mark.parametrize("width", [2, 7, 16, 100, 5000])
def test_an_operand_may_be_some_of_the_columns(dtype, width):
    x = np.random.default_rng(width).integers(100, size=(40_000 // width, width + 3)).astype(dtype)
    y = tensor(x)
    assert_array_equal(array(y[:, 3:] + y[::-1, :width]), x[:, 3:] + x[::-1, :width])


def test_exp_of_float32_is_within_two_units_wherever_it_stands():
    x = np.linspace(-110, 88.72, 400_001, dtype="float32")
    exact = np.exp(x.astype("float64"))
    found = array(tensor(x).exp())
    assert (abs(found - exact) / np.spacing(exact.astype("float32"))).max() < 2
    for count in 1, 7, 16, 37, 100:
        assert_array_equal(array(tensor(x[-count:]).exp()), found[-count:])
    edges = tensor(np.array([0, 88.73, 1e30, np.inf, -1e30, -np.inf, np.nan], "float32"))
    assert_array_equal(array(edges.exp()), [1, np.inf, np.inf, np.inf, 0, 0, np.nan])
