"""Activations, special functions and statistics, at their edges."""

import math

import numpy as np
import pytest
from fault_injection import check_in_turn
from numpy.testing import assert_allclose
from oracle import array, assert_close, assert_equal, check_gradients, sample, tensor
from programs import building, run
from scipy import special

import wherry
from wherry import static
from wherry.nn import functional as F

INF, NAN = math.inf, math.nan
ZEROS = np.array([[2.0, 0, 3, 4, 1], [0, 5, 0, 2, 1], [1, 2, 3, -4, 0.5]])
ACTIVATIONS = [
    *(F.celu, F.selu, F.gelu, F.silu, F.mish, F.softplus, F.softsign, F.softshrink, F.hardshrink),
    *(F.tanhshrink, F.hardtanh, F.hardsigmoid, F.hardswish, F.thresholded_relu),
    lambda x: F.gelu(x, True),
]
OF_MATRICES = {
    "prod": lambda x: wherry.prod(x, 1) + wherry.prod(x),
    "cumprod": lambda x: wherry.cumprod(x, 1),
    "logsumexp": lambda x: wherry.logsumexp(x, 0),
    "logcumsumexp": lambda x: wherry.logcumsumexp(x, 1),
    "std": lambda x: wherry.std(x, 1),
    "median": lambda x: wherry.median(x, 1) + wherry.median(x, 1, mode="min")[0],
    "quantile": lambda x: wherry.quantile(x, [0.2, 0.9]),
    "cummin": lambda x: wherry.cummin(x, 1)[0],
    "trapezoid": lambda x: wherry.trapezoid(x, x.exp()),
    "gumbel_softmax": lambda x: F.gumbel_softmax(x, hard=True),
    "rrelu": F.rrelu,
    "prelu": lambda x: F.prelu(x, x[0]),
    "logaddexp": lambda x: wherry.logaddexp(x, wherry.lerp(x, x[0], 0.5)),
    "mish": F.mish,
}


def gradient(function, x, create_graph=False):
    x.stop_gradient = False
    return wherry.grad(function(x).sin().sum(), [x], create_graph=create_graph)[0]


@pytest.mark.parametrize("function", ACTIVATIONS)
@pytest.mark.parametrize(("dtype", "far"), [("float16", 3e4), ("float32", 1e15)])
def test_activations_and_their_gradients_stay_finite_far_out(function, dtype, far):
    x = tensor(np.array([-far, -200, 200, far]), dtype, grad=True)
    y = function(x)
    y.backward()
    assert_close(y, array(function(x.astype("float64"))), dtype)
    assert np.isfinite(array(y)).all()
    assert np.isfinite(array(x.grad)).all()
    assert math.isnan(function(wherry.to_tensor(NAN)).item())


@pytest.mark.parametrize("function", [*ACTIVATIONS, wherry.lgamma, wherry.sinc, wherry.erfinv])
def test_a_fused_chain_gives_the_bits_of_its_steps(function):
    x = tensor(sample([1 << 15], "float32", -1, 1))
    pieces = [array(function(piece)) for piece in x.split(2)]  # too small to be fused
    assert array(function(x)).tobytes() == np.concatenate(pieces).tobytes()


def test_gelu_keeps_its_digits_far_below_zero():
    expected = [x * math.erfc(-x / math.sqrt(2)) / 2 for x in (-5, -10)]
    assert_allclose(array(F.gelu(wherry.to_tensor([-5.0, -10]))), expected, 2e-5)


def test_lgamma_and_digamma_over_their_whole_range():
    x = np.array([1e-300, 1e-5, 0.5, 1, 2, 7.3, 1e6, 1e300, -1e-9, -0.5, -20.25])
    assert_allclose(array(wherry.lgamma(tensor(x))), [*map(math.lgamma, x)], 1e-14, 1e-14)
    assert_equal(wherry.lgamma(tensor(np.array([0, -3, INF, NAN]))), [INF, INF, INF, NAN])
    found = wherry.digamma(tensor(np.array([1, -0.5, 0, -2, INF])))
    assert_close(found, [-np.euler_gamma, 2 - np.euler_gamma - math.log(4), -INF, NAN, INF])


def test_erfinv_inverts_erf_up_to_its_poles():
    near = np.array([1e-300, -1e-8, 0.2, 0.3])
    assert_allclose([*map(math.erf, array(wherry.erfinv(tensor(near))))], near, 1e-15)
    gaps = 2.0 ** -np.arange(1, 54)
    assert_allclose([*map(math.erfc, -array(wherry.erfinv(tensor(gaps - 1))))], gaps, 1e-13)
    assert_equal(wherry.erfinv(wherry.to_tensor([-1.0, 0, 1, 2])), [-INF, 0, INF, NAN])


@pytest.mark.parametrize("name", ["prod", "cumprod", "logcumsumexp", "logaddexp", "mish"])
def test_two_derivatives_are_right_at_zeros(name):
    check_gradients(OF_MATRICES[name], ZEROS)
    check_gradients(lambda x: gradient(OF_MATRICES[name], x, True), ZEROS / 4)


def test_a_partial_product_may_leave_the_range():
    x = wherry.to_tensor([1e-30, 1e30, 1e30, 1e-30])
    assert_allclose(array(wherry.cumprod(x, 0)), [1e-30, 1, 1e30, 1], 1e-6)
    assert wherry.prod(x).item() == pytest.approx(1)


def test_infinities_pass_through():
    x = tensor(np.array([[-INF, -INF, 0], [-INF] * 3, [1, INF, INF]]))
    assert_equal(wherry.logsumexp(x, 1), [0, -INF, INF])
    assert_equal(wherry.logcumsumexp(x, 1), array(x))
    assert_equal(wherry.median(x, 1), [-INF, -INF, INF])
    assert_equal(wherry.quantile(x, 0, 1), [-INF, -INF, 1])
    assert_equal(wherry.as_real(wherry.complex(x[2], x[0])), array(x)[[2, 0]].T)
    masked = tensor(np.array([-INF, 0, 0]), grad=True)
    wherry.logcumsumexp(masked)[1:].sum().backward()
    assert_close(masked.grad, [0, 1.5, 0.5])


def test_empty_axes():
    x = wherry.zeros([0, 2])
    assert_equal(wherry.prod(x, 0), [1, 1])
    assert_equal(wherry.logsumexp(x, 0), [-INF, -INF])
    assert_equal(wherry.var(x, 0), [NAN, NAN])
    for name in OF_MATRICES.keys() - {"quantile", "prelu", "logaddexp"}:
        assert gradient(OF_MATRICES[name], x).shape == [0, 2]


def test_the_variance_of_large_close_numbers():
    assert wherry.var(wherry.to_tensor([1e6, 1e6 + 1, 1e6 + 2])).item() == 1


def test_shifts_against_numpy():
    x, y = np.array([[-128], [-7], [100]], "int8"), np.arange(8, dtype="int8")
    assert_equal(tensor(x) << tensor(y), x << y)
    assert_equal(tensor(x) >> tensor(y), x >> y)
    logical = (x.view("uint8") >> y.view("uint8")).view("int8")
    assert_equal(wherry.bitwise_right_shift(tensor(x), tensor(y), False), logical)


def test_gumbel_softmax_draws_from_the_softmax():
    wherry.seed(0)
    x = tensor(np.log(np.tile([0.1, 0.3, 0.6], (4000, 1))), grad=True)
    grads = []
    for hard in (False, True):
        wherry.seed(0)
        y = F.gumbel_softmax(x, 0.5, hard)
        grads.append(wherry.grad(y[:, 0].sum(), [x])[0])
    assert set(array(y).ravel()) == {0, 1}
    assert_allclose(array(y).mean(0), [0.1, 0.3, 0.6], atol=0.03)
    assert_equal(grads[1], array(grads[0]))


def test_rrelu_draws_its_slopes_only_in_training():
    wherry.seed(0)
    x = tensor(-np.ones(2000), grad=True)
    y = wherry.nn.RReLU(0.2, 0.4)(x)
    y.backward()
    assert_equal(x.grad, -array(y))
    assert_allclose(np.quantile(array(x.grad), [0, 0.5, 1]), [0.2, 0.3, 0.4], atol=0.01)
    with building() as program:
        y = F.rrelu(static.data("x", [-1], "float64"), 0.2, 0.4)
    assert_close(run(program.clone(for_test=True), {"x": -np.ones(3)}, [y])[0], [-0.3] * 3)


@pytest.mark.parametrize("name", OF_MATRICES)
def test_one_program_serves_every_shape(name):
    with building() as program:
        x = static.data("x", [-1, -1], "float64")
        x.stop_gradient = False
        grads = static.gradients(OF_MATRICES[name](x).sin(), [x])
    for values in (sample([3, 4]), sample([2, 7])):
        wherry.seed(0)
        expected = array(gradient(OF_MATRICES[name], tensor(values)))
        wherry.seed(0)
        assert_close(run(program, {"x": values}, grads)[0], expected)


@pytest.mark.parametrize("name", OF_MATRICES)
def test_a_refused_allocation_is_a_memory_error(name):
    values = sample([2, 3])
    assert check_in_turn(lambda: gradient(OF_MATRICES[name], tensor(values))) > 0


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: F.celu(x, 0), "celu: alpha"),
        (lambda x: F.gelu(x, "fast"), "gelu: approximate .* 'fast'"),
        (lambda x: F.softshrink(x, -1), "softshrink: threshold .* -1"),
        (lambda x: F.hardtanh(x, 2, 1), r"hardtanh: min \(2\)"),
        (lambda x: F.rrelu(x, 0.5, 0.25), r"rrelu: lower \(0.5\)"),
        (lambda x: F.prelu(x, x[:, 0]), r"prelu: weight of shape \[2\]"),
        (lambda x: F.maxout(x, 2), "maxout: axis 1 .* multiple of 2"),
        (F.glu, "glu: axis 1 .* multiple of 2"),
        (lambda x: F.gumbel_softmax(x, 0), "gumbel_softmax: temperature"),
        (lambda x: wherry.quantile(x, [0.5, 1.5]), "quantile: q .* 1.5"),
        (lambda x: wherry.median(x[:0], 0), "median: .* empty"),
        (lambda x: wherry.var(x, unbiased=True, correction=2), "var: give unbiased or correction"),
        (lambda x: wherry.trapezoid(x, x, 1), "trapezoid: give x or dx"),
        (lambda x: wherry.diff(x, 0), "diff: n .* 0"),
        (wherry.as_complex, r"as_complex: .* \[2, 3\]"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call(wherry.ones([2, 3]))


def ulps(found, exact):
    return np.abs(array(found) - exact) / np.spacing(np.abs(exact).astype(np.float32))


@pytest.mark.kernel
def test_special_functions_in_single_precision():
    rng = np.random.default_rng(0)
    x = rng.uniform(-14.2, 6, 50_001).astype(np.float32)
    rounded = (x * np.float32(-math.sqrt(0.5))).astype(float)
    assert ulps(F.gelu(tensor(x)), x / 2 * special.erfc(rounded))[x > -12.9].max() < 7
    assert_allclose(array(F.gelu(tensor(x))), x / 2 * special.erfc(rounded), 1e-6, 1e-43)
    assert_equal(F.gelu(wherry.to_tensor([INF, NAN, -1e30, 1e30])), [INF, NAN, 0, np.float32(1e30)])

    x = np.concatenate([x, np.exp(rng.uniform(-80, 80, 5000)), [1, 2]]).astype(np.float32)
    assert_allclose(array(wherry.lgamma(tensor(x))), special.gammaln(x.astype(float)), 2e-7, 1e-11)
    assert_equal(wherry.lgamma(wherry.to_tensor([0, -3, INF, NAN, 1])), [INF, INF, INF, NAN, 0])

    x = (np.tanh(rng.uniform(-8.5, 8.5, 50_001)) * rng.choice([1, 1, 1e-9], 50_001)).astype(
        np.float32
    )
    assert ulps(wherry.erfinv(tensor(x)), special.erfinv(x.astype(float))).max() < 6


def test_the_slope_of_digamma_on_both_sides_of_zero():
    values = np.array([-7.3, -0.5, 1e-3, 0.7, 30, 1e9])
    x = tensor(values, grad=True)
    exact = np.where(values > 0, 0, (np.pi / np.sin(np.pi * values)) ** 2)
    exact += np.sign(values) * special.polygamma(1, np.where(values > 0, values, 1 - values))
    assert_allclose(array(wherry.grad(wherry.digamma(x), x)[0]), exact, 1e-13)


@pytest.mark.kernel
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_powers_by_a_number_are_those_of_c(dtype):
    special_values = [0.0, -0.0, 1, -1, INF, -INF, NAN]
    x = np.array([*special_values, *np.random.default_rng(0).uniform(-9, 9, 700)], dtype)
    for exponent in 0, 1, 3, 4, 5, -1, -2, -3, 0.5, -0.5, -1.5, 1.7, 6, -5, -0.75, INF, -INF, NAN:
        with np.errstate(all="ignore"):
            exact = np.float_power(x, np.full(x.shape, exponent, dtype))
        for found in tensor(x) ** exponent, tensor(x) ** tensor(np.full(x.shape, exponent, dtype)):
            assert_allclose(array(found), exact, 3 * np.finfo(dtype).eps)
            assert (np.signbit(array(found)) == np.signbit(exact))[~np.isnan(exact)].all()
    for base, most in (2, 100), (3, 15), (10, 10):
        exact = [float(base**i) for i in range(most + 1)]
        assert_equal(base ** wherry.arange(most + 1, dtype=dtype), exact)


@pytest.mark.parametrize("count", [2**15 - 1, 2**15, 70_001])
def test_many_evenly_spaced_numbers(count):
    found = array(wherry.linspace(-3, 7, count, "float64"))
    assert_allclose(found, np.linspace(-3, 7, count), 0, 1e-14)
    assert (found[0], found[-1]) == (-3, 7)
    assert_equal(wherry.linspace(0, 2 * count - 2, count, "int32"), np.arange(count) * 2)
    assert_allclose(array(wherry.logspace(0, 38, count)), np.logspace(0, 38, count), 1e-6)


def test_nan_to_num_passes_the_gradient_of_every_finite_number():
    largest = np.finfo("float32").max
    x = tensor(np.array([NAN, INF, -INF, largest, -largest, 2], "float32"), grad=True)
    y = wherry.nan_to_num(x, 5)
    y.backward()
    assert_equal(y, [5, largest, -largest, largest, -largest, 2])
    assert_equal(x.grad, [0, 0, 0, 1, 1, 1])


@pytest.mark.kernel
@pytest.mark.parametrize(("dtype", "edge"), [("float32", -104), ("float64", -746)])
def test_exp_and_log_where_they_leave_the_range(dtype, edge):
    x = np.array([*np.linspace(edge - 2, edge + 3, 41), -INF, -1e30, NAN, INF, 0, 1], dtype)
    tolerance, least = 4 * np.finfo(dtype).eps, np.finfo(dtype).smallest_subnormal
    found = array(tensor(x).exp())
    assert_allclose(found, np.exp(x), tolerance, least)
    assert (found[x > edge + 1] > 0).all()
    assert (found[x < edge] == 0).all()
    x = np.array([0, -0.0, least, 0.3, 1, -1, INF, -INF, NAN] * 5, dtype)
    with np.errstate(all="ignore"):
        assert_allclose(array(tensor(x).log()), np.log(x), tolerance)
