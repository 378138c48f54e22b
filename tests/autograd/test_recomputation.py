"""A fused formula stores its operands alone, and its backward pass computes the rest again."""

import operator
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from fault_injection import check_in_turn
from oracle import array, assert_close, assert_equal, sample, tensor

import wherry
from wherry import _C, jit
from wherry.nn import functional as F

ROWS, WIDTH = 1024, 40  # large enough to be fused; a quarter of it is not
BYTES = 4 * ROWS * WIDTH

UNARY = [wherry.tanh, wherry.sin, F.sigmoid, F.gelu, F.elu, F.relu, F.softplus, wherry.neg]
UNARY += [lambda x: x**3 / 9, lambda x: x * 0.5 + 1, lambda x: x.astype("bfloat16").astype(x.dtype)]
BINARY = [operator.add, operator.sub, operator.mul, wherry.maximum]
BINARY += [lambda x, y: wherry.where((x > y) | (y < -1), x, y * x), lambda x, y: x / (y * y + 1)]


def random_formula(seed):
    def formula(*operands):
        rng, values = np.random.default_rng(seed), list(operands)
        for _ in range(rng.integers(2, 25)):
            x = values[-1] if rng.random() < 0.6 else values[rng.integers(len(values))]
            if rng.random() < 0.5:
                values.append(UNARY[rng.integers(len(UNARY))](x))
            else:
                values.append(
                    BINARY[rng.integers(len(BINARY))](x, values[rng.integers(len(values))])
                )
        return (values[-1] + values[rng.integers(len(values))]).tanh() * operands[0] + operands[1]

    return formula


def results(formula, arrays, dtype, between=lambda operands: None):
    *operands, weights = (tensor(x, dtype, grad=True) for x in arrays)
    copies = [x * 1 for x in operands]
    y = formula(*copies)
    between(copies)
    y.backward(weights.detach())
    return [array(y), *(None if x.grad is None else array(x.grad) for x in operands)]


@pytest.mark.kernel
@pytest.mark.parametrize("seed", range(24))
def test_a_formula_and_its_gradients_have_the_bits_of_separate_steps(seed):
    dtype = ["float32", "float64", "float32", "float16"][seed % 4]
    shapes = (ROWS, WIDTH), (ROWS, WIDTH), (ROWS, 1), (ROWS, WIDTH)
    arrays = [sample(shape, dtype, seed=seed + i) for i, shape in enumerate(shapes)]
    formula = random_formula(seed)
    quarters = [
        results(formula, part, dtype)
        for part in zip(*(np.split(x, 4) for x in arrays), strict=True)
    ]
    for call in formula, jit.to_static(formula):
        for found, *parts in zip(results(call, arrays, dtype), *quarters, strict=True):
            if found is not None:
                np.testing.assert_array_equal(found, np.concatenate(parts))


def by_hand(x):
    return 0.5 * x * (1 + (0.8 * (x + 0.04 * x**3)).tanh())


@pytest.mark.parametrize("formula", [F.gelu, F.mish, F.selu, F.log_sigmoid, jit.to_static(by_hand)])
def test_a_formula_takes_one_buffer_each_way(formula, resting_bytes):
    x, weights = tensor(sample((ROWS, WIDTH), "float32"), grad=True), wherry.randn([ROWS, WIDTH])
    resting = resting_bytes()
    y = formula(x)
    assert _C.take_peak_bytes() - resting < 1.5 * BYTES
    y.backward(weights)
    assert _C.take_peak_bytes() - resting < 2.5 * BYTES


def shifted(x, y):
    return (x + 1).sin() * (y - x).exp()


def slopes_of_shifted(x, y):
    return np.exp(y - x) * (np.cos(x + 1) - np.sin(x + 1)), np.exp(y - x) * np.sin(x + 1)


ARRAYS = [sample((ROWS, WIDTH), "float64", seed=i) for i in range(2)] + [np.ones((ROWS, WIDTH))]
WRITES = {
    "in place": lambda x: x.scale_(3),
    "by index": lambda x: x.__setitem__([1, 5], 9),
    "from outside": lambda x: np.from_dlpack(x.detach()).fill(9),
}


@pytest.mark.parametrize(
    "how", [pytest.param(how, marks=[pytest.mark.dlpack_1] * ("out" in how)) for how in WRITES]
)
def test_a_later_write_to_an_operand_changes_no_gradient(how):
    def write(operands):
        for x in operands:
            WRITES[how](x)

    _, *found = results(jit.to_static(shifted), ARRAYS, "float64", write)
    np.testing.assert_allclose(found, slopes_of_shifted(*ARRAYS[:2]), 1e-9, 1e-12)


def test_second_derivatives_and_second_passes():
    values = sample((ROWS, WIDTH), "float64")
    x = tensor(values, grad=True)
    y = jit.to_static(lambda x: (2 * x).sin() * 3)(x)
    for _ in range(2):
        (slope,) = wherry.grad(y, x, create_graph=True)
        assert_close(slope, 6 * np.cos(2 * values), "float64")
    assert_close(wherry.grad(slope, x)[0], -12 * np.sin(2 * values), "float64")


def test_threads_share_a_tape_and_a_pass_that_fuses_nothing_gets_the_data():
    values = sample((ROWS, WIDTH), "float32")
    x = tensor(values, grad=True)
    y = jit.to_static(lambda x: (x + 1).exp() + 1)(x)
    ones = wherry.ones_like(x)
    with ThreadPoolExecutor(3) as threads:
        passes = [threads.submit(wherry.grad, y, x, ones, retain_graph=True) for _ in range(6)]
    for done in passes:
        assert_close(done.result()[0], np.exp(values + 1), "float32")
    never = jit.to_static(lambda: wherry.grad(y, x, ones)[0], build_strategy=unoptimized())
    assert_equal(never(), array(passes[0].result()[0]))


def unoptimized():
    strategy = wherry.static.BuildStrategy()
    strategy.optimize = False
    return strategy


def test_each_allocation_can_fail():
    def spoil(operands):
        operands[0].scale_(3)

    check_in_turn(
        lambda: [x.tobytes() for x in results(jit.to_static(shifted), ARRAYS, "float32", spoil)]
    )


@pytest.mark.kernel
@pytest.mark.parametrize("dtype", ["float32", "float16", "complex128"])
def test_results_too_large_for_the_cache(dtype):
    """They are streamed, several at a time, and the last block is short."""
    rows = (9 << 20) // np.dtype(dtype).itemsize // 7
    values = np.arange(rows * 7).reshape(rows, 7) % 13
    x, y, row = (tensor(v.astype(dtype), grad=True) for v in (values, values[::-1], np.arange(7)))
    z = jit.to_static(lambda: (x * y + row) * x[:, :1].detach())()
    np.testing.assert_array_equal(array(z), (values * values[::-1] + np.arange(7)) * values[:, :1])
    for found, other in zip(
        wherry.grad(z, [x, y], x.detach()), (values[::-1], values), strict=True
    ):
        np.testing.assert_array_equal(array(found), values * values[:, :1] * other)
