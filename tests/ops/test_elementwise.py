"""Elementwise operations, broadcasting and promotion."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra.numpy import mutually_broadcastable_shapes
from numpy.testing import assert_allclose
from oracle import (
    COMPLEXES,
    DTYPES,
    FLOATS,
    INTEGERS,
    NUMBERS,
    REALS,
    assert_close,
    assert_equal,
    check_gradients,
    dtype_of,
    sample,
    tensor,
    whole,
)

import wherry

pytestmark = pytest.mark.kernel

ANALYTIC = {
    **{
        name: getattr(np, name)
        for name in (
            "abs",
            "square",
            "sqrt",
            "exp",
            "expm1",
            "log",
            "log1p",
            "sin",
            "cos",
            "tan",
            "sinh",
            "cosh",
            "tanh",
            "conj",
            "real",
            "imag",
            "reciprocal",
        )
    },
    **{name: getattr(np, f"arc{name[1:]}") for name in ("asin", "atan", "asinh", "atanh")},
    "neg": np.negative,
    "rsqrt": lambda x: 1 / np.sqrt(x),
}
UNARY = {
    **ANALYTIC,
    **{
        name: getattr(np, name)
        for name in ("sign", "floor", "ceil", "deg2rad", "rad2deg", "isnan", "isinf", "isfinite")
    },
}
BINARY = {
    **{name: (getattr(np, name), NUMBERS) for name in ("add", "subtract", "multiply")},
    **{name: (getattr(np, name), REALS) for name in ("maximum", "minimum", "remainder")},
    **{
        name: (getattr(np, name), DTYPES)
        for name in ("equal", "not_equal", "logical_and", "logical_or", "logical_xor")
    },
    **{
        name: (getattr(np, name), ["bool", *INTEGERS])
        for name in ("bitwise_and", "bitwise_or", "bitwise_xor")
    },
    "divide": (np.divide, NUMBERS),
    "floor_divide": (np.floor_divide, REALS),
    "pow": (np.power, NUMBERS),
    "less_than": (np.less, REALS),
    "less_equal": (np.less_equal, REALS),
    "greater_than": (np.greater, REALS),
    "greater_equal": (np.greater_equal, REALS),
}
SPECIAL = np.array([0.0, -0.0, 1, -1, 2.5, -2.5, 1e-30, 1e30, np.inf, -np.inf, np.nan])


@pytest.mark.parametrize("name", UNARY)
def test_unary_values(name):
    for dtype in FLOATS + COMPLEXES * (name in ANALYTIC):
        values = sample((3, 37), dtype, 0.1, 0.9)
        expected = UNARY[name](values.astype(np.result_type(values, np.float64)))
        out = getattr(wherry, name)(tensor(values, dtype))
        assert_close(out, expected, dtype if dtype in FLOATS and expected.dtype != bool else None)
        assert (dtype_of(out) in COMPLEXES) == np.iscomplexobj(expected)
        assert_close(getattr(tensor(values, dtype).T[::2], name)(), expected.T[::2])


@pytest.mark.parametrize("name", UNARY)
def test_unary_special_values(name):
    for dtype in ("float32", "float64"):
        with np.errstate(all="ignore"):
            expected = UNARY[name](SPECIAL.astype(dtype))
        assert_allclose(getattr(wherry, name)(tensor(SPECIAL, dtype)).numpy(), expected, 1e-6)


@pytest.mark.parametrize("name", [*ANALYTIC, "deg2rad", "rad2deg"])
def test_unary_gradients(name):
    function = getattr(wherry, name)
    values = sample((4,), "float64", 0.1, 0.9)
    check_gradients(
        function, values if name in ("sqrt", "rsqrt", "log") else values * [1, -1, 1, -1]
    )
    if name in ANALYTIC:
        check_gradients(function, sample((4,), "complex128", -0.9, 0.9))


@pytest.mark.parametrize(
    "name", ["sqrt", "exp", "log", "sin", "tan", "asin", "atan", "tanh", "asinh", "atanh"]
)
def test_second_derivatives(name):
    def slope(x):
        x.stop_gradient = False
        return wherry.grad(getattr(wherry, name)(x), x, create_graph=True)[0]

    check_gradients(slope, sample((3,), "float64", 0.1, 0.9))


@pytest.mark.parametrize("dtype", ["float32", "float64", *COMPLEXES])
def test_expm1_and_log1p_keep_tiny_numbers(dtype):
    for function in (wherry.expm1, wherry.log1p):
        assert_allclose(function(tensor([1e-20], dtype)).numpy(), [1e-20], 1e-6)


@pytest.mark.parametrize("name", BINARY)
def test_binary_values(name):
    reference, dtypes = BINARY[name]
    for dtype in dtypes:
        x, y = sample((3, 37), dtype, 0.5, 2), sample((37,), dtype, seed=1)
        y[:5] = x[0, :5]
        expected = reference(x, y)
        fraction = name == "divide" and dtype in INTEGERS
        result = "bool" if expected.dtype == bool else "float32" if fraction else dtype
        assert_close(getattr(wherry, name)(tensor(x, dtype), tensor(y, dtype)), expected, result)


@pytest.mark.parametrize("name", [name for name in BINARY if "bitwise" not in name])
def test_binary_special_values(name):
    with np.errstate(all="ignore"):
        expected = BINARY[name][0](SPECIAL[:, None], SPECIAL)
    assert_close(getattr(wherry, name)(tensor(SPECIAL[:, None]), tensor(SPECIAL)), expected)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integers_wrap_and_round_down(dtype):
    limits = np.iinfo(dtype)
    x = np.array([limits.min, limits.max, -7, 7, -1]).astype(dtype)
    y = x[x != 0, None]
    for name in ("add", "subtract", "multiply", "floor_divide", "remainder", "less_than"):
        with np.errstate(over="ignore"):
            assert_equal(getattr(wherry, name)(tensor(x), tensor(y)), BINARY[name][0](x, y))
    assert_equal(~tensor(x), ~x, dtype)
    assert_equal(abs(tensor(x)), abs(x), dtype)


@pytest.mark.parametrize(
    "name", ["add", "subtract", "multiply", "divide", "pow", "maximum", "minimum", "remainder"]
)
def test_binary_gradients_sum_over_broadcast_axes(name):
    for dtype in {"float64", "complex128"} & set(BINARY[name][1]):
        for left, right in [((2, 1, 3), (2, 1)), ((), (3,)), ((3,), (3,))]:
            check_gradients(
                getattr(wherry, name), sample(left, dtype, 0.5, 2), sample(right, dtype, 0.5, 2, 1)
            )


def test_a_real_operand_of_a_complex_product_has_a_real_gradient():
    check_gradients(wherry.multiply, sample((3,)), sample((3,), "complex128", seed=1))


def test_gradients_at_zero_are_finite():
    for function, dtype in [
        (abs, "float32"),
        (abs, "complex64"),
        (lambda x: x**2, "float32"),
        (lambda x: x**0, "float32"),
    ]:
        x = tensor([0], dtype, grad=True)
        function(x).backward()
        assert_equal(x.grad, [0], dtype)


@given(mutually_broadcastable_shapes(num_shapes=3, min_side=0, max_side=4, max_dims=4))
def test_broadcasting_follows_numpy(shapes):
    first, second, third = shapes.input_shapes
    condition, x, y = sample(first, "bool"), whole(second), whole(third, seed=1)
    assert_equal(tensor(x) - tensor(y), x - y)
    leaf = tensor(x, grad=True)
    out = wherry.where(tensor(condition), leaf, tensor(y))
    assert_equal(out, np.where(condition, x, y))

    out.backward()
    owner = np.broadcast_to(np.arange(x.size).reshape(x.shape), out.shape)
    counts = np.bincount(owner[np.broadcast_to(condition, out.shape)], minlength=x.size)
    assert_equal(leaf.grad, counts.reshape(x.shape))


@pytest.mark.parametrize(
    ("left", "right", "result"),
    [
        ("float16", "float32", "float32"),
        ("float16", "bfloat16", "float32"),
        ("float32", "float64", "float64"),
        ("float32", "complex64", "complex64"),
        ("float64", "complex64", "complex128"),
        ("int32", "complex64", "complex64"),
    ],
)
def test_tensors_promote(left, right, result):
    assert_equal(tensor([2], left) * tensor([3], right), [6], result)
    assert_equal(tensor([3], right) * tensor([2], left), [6], result)


@pytest.mark.parametrize(
    ("dtype", "number", "result"),
    [
        ("float16", 0.5, "float16"),
        ("int8", 3, "int8"),
        ("int64", 0.5, "float32"),
        ("bool", 3, "int64"),
        ("float32", 1j, "complex64"),
        ("float64", 1j, "complex128"),
        ("float64", 0.1, "float64"),
        ("int64", 2**60 + 1, "int64"),
    ],
)
def test_a_number_takes_the_tensors_precision(dtype, number, result):
    assert_equal(tensor([1], dtype) * number, [number], result)
    assert_equal(number * tensor([1], dtype), [number], result)


def test_operators_work_from_either_side():
    values = np.array([1.0, 2.0, 5.0])
    for function in (
        lambda x: 3 - x,
        lambda x: 3 / x,
        lambda x: 7 // x,
        lambda x: 7 % x,
        lambda x: 2**x,
        lambda x: x**-0.5,
        lambda x: x >= 2,
        lambda x: values[::-1] - x,
    ):
        assert_close(function(tensor(values)), function(values))


def test_a_number_beyond_the_dtype_compares_by_value():
    assert_equal(tensor([1, 44], "uint8") < 300, [True, True])
    assert_equal(tensor([255], "uint8") == -1, [False])


@pytest.mark.parametrize("dtype", REALS)
def test_clip(dtype):
    x = tensor([1, 4, 9], dtype)
    assert_equal(x.clip(2, 5), [2, 4, 5], dtype)
    assert_equal(x.clip(2), [2, 4, 9], dtype)
    assert_equal(x.clip(max=5), [1, 4, 5], dtype)


def test_clip_and_scale_gradients():
    check_gradients(lambda x: wherry.scale(x.clip(-1, 1), 3, 2), sample((9,)))
