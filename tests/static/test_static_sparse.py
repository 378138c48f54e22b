"""Sparse tensors in programs, built from fed indices and values."""

import numpy as np
import pytest
from oracle import LAYOUTS, assert_close, assert_equal, layout_of, sample, tensor, thinned
from programs import building, fed_sparse, run, sparse_feed

import wherry
from wherry import _C, sparse, static

pytestmark = pytest.mark.parametrize("layout", LAYOUTS)

# The function, its value and its derivative.
ANALYTIC = {
    "sin": (sparse.sin, np.sin, np.cos),
    "tan": (sparse.tan, np.tan, lambda v: np.cos(v) ** -2),
    "asin": (sparse.asin, np.arcsin, lambda v: (1 - v * v) ** -0.5),
    "atan": (sparse.atan, np.arctan, lambda v: 1 / (1 + v * v)),
    "sinh": (sparse.sinh, np.sinh, np.cosh),
    "tanh": (sparse.tanh, np.tanh, lambda v: np.cosh(v) ** -2),
    "asinh": (sparse.asinh, np.arcsinh, lambda v: (1 + v * v) ** -0.5),
    "atanh": (sparse.atanh, np.arctanh, lambda v: 1 / (1 - v * v)),
    "square": (sparse.square, np.square, lambda v: 2 * v),
    "sqrt": (sparse.sqrt, np.sqrt, lambda v: 0.5 * v**-0.5),
    "log1p": (sparse.log1p, np.log1p, lambda v: 1 / (1 + v)),
    "expm1": (sparse.expm1, np.expm1, np.exp),
    "neg": (sparse.neg, np.negative, lambda v: -np.ones_like(v)),
    "abs": (sparse.abs, np.abs, lambda v: np.conj(v) / abs(v)),
    "pow": (lambda x: sparse.pow(x, 3), lambda v: v**3, lambda v: 3 * v**2),
    "multiply": (lambda x: x * 3, lambda v: v * 3, lambda v: np.full_like(v, 3)),
    "divide": (lambda x: x / 4, lambda v: v / 4, lambda v: np.full_like(v, 0.25)),
}
REAL = {
    "deg2rad": (sparse.deg2rad, np.deg2rad, lambda v: np.full_like(v, np.pi / 180)),
    "rad2deg": (sparse.rad2deg, np.rad2deg, lambda v: np.full_like(v, 180 / np.pi)),
    "relu": (lambda x: sparse.nn.ReLU()(x * -1), np.zeros_like, np.zeros_like),
    "relu6": (
        lambda x: sparse.nn.ReLU6()(x * 12),
        lambda v: np.minimum(12 * v, 6),
        lambda v: 12.0 * (v < 0.5),
    ),
    "leaky_relu": (
        lambda x: sparse.nn.LeakyReLU(0.5)(x * -1),
        lambda v: -v / 2,
        lambda v: np.full_like(v, -0.5),
    ),
    "cast": (lambda x: sparse.cast(x, "int32", "float64"), lambda v: v, np.ones_like),
}
CASES = [(name, dtype) for name in ANALYTIC for dtype in ("float32", "float64", "complex128")]
CASES += [(name, "float64") for name in REAL]


@pytest.mark.parametrize(("name", "dtype"), CASES)
def test_unary_functions_follow_the_entry_count(layout, name, dtype):
    function, value, slope = (ANALYTIC | REAL)[name]
    with building() as program:
        x = fed_sparse(layout, [2, 4, 5], dtype)
        y = function(x)
        fetched = [y, *static.gradients(y.to_dense(), [x])]
    for density in (0.3, 0, 1):
        dense = thinned(sample((2, 4, 5), dtype, 0.1, 0.8), density)
        gradient = np.zeros_like(dense)
        gradient[dense != 0] = np.conj(slope(dense[dense != 0]))
        results = run(program, sparse_feed(layout, dense), fetched)
        for found, expected in zip(results, [value(dense), gradient], strict=True):
            assert (layout_of(found), found.nnz()) == (layout, np.count_nonzero(dense))
            assert_close(found, expected, slack=4)


def test_repeated_entries_are_summed_first(layout):
    with building() as program:
        x = fed_sparse(layout, [1, 3])
        y = sparse.square(x)
        (grad,) = static.gradients(y, x)
    pattern = (
        {"indices": [[0, 0, 0], [2, 0, 2]]}
        if layout == "coo"
        else {"crows": [0, 3], "cols": [2, 0, 2]}
    )
    out, slope = run(program, {**pattern, "values": [1, 5, 2]}, [y, grad])
    assert_equal(out, [[25, 0, 9]])
    assert_equal(slope, [[10, 0, 6]])


@pytest.fixture
def identity(layout):
    with building() as program:
        x = fed_sparse(layout, [3, 3])
    return lambda feed: run(program, feed, x)[0]


@pytest.mark.parametrize("form", [np.copy, tensor])
def test_an_equal_pattern_is_built_once(layout, identity, form):
    feed = sparse_feed(layout, np.eye(3))
    first = identity({name: form(part) for name, part in feed.items()})
    feed["values"] *= 2
    second = identity({name: form(part) for name, part in feed.items()})
    assert _C.pattern_address(first) == _C.pattern_address(second)
    assert_equal(second, 2 * np.eye(3))


@pytest.mark.parametrize("form", [np.copy, tensor])
def test_indices_changed_in_place_are_read_and_checked_again(layout, identity, form):
    feed = {name: form(part) for name, part in sparse_feed(layout, np.eye(3)).items()}
    first = identity(feed)
    columns = feed["indices"][1] if layout == "coo" else feed["cols"]
    columns[0] = 2
    assert_equal(identity(feed), [[0, 0, 1], [0, 1, 0], [0, 0, 1]])
    assert_equal(first, np.eye(3))
    columns[0] = 3
    for _ in range(2):
        with pytest.raises((IndexError, ValueError), match="index 3"):
            identity(feed)


def test_a_changed_record_of_the_last_pattern_is_not_trusted(layout, identity):
    feed = {name: tensor(part) for name, part in sparse_feed(layout, np.eye(3)).items()}
    identity(feed)
    (feed["indices"][1] if layout == "coo" else feed["cols"])[:] = 0
    twin = {name: wherry.clone(part) for name, part in feed.items()}
    assert_equal(identity(twin), [[1, 0, 0]] * 3)


def test_values_must_be_as_many_as_the_indices(layout, identity):
    with pytest.raises(ValueError, match=r"\[2\].*3 entries"):
        identity({**sparse_feed(layout, np.eye(3)), "values": np.ones(2)})


def test_a_sparse_result_is_not_an_array(layout):
    with building() as program:
        x = fed_sparse(layout, [3, 3])
    with pytest.raises(TypeError, match="return_numpy=False"):
        static.Executor().run(program, sparse_feed(layout, np.eye(3)), [x])
