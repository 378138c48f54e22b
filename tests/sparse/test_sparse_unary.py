"""Functions of the stored values, and mask_as."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from oracle import (
    COMPLEXES,
    DTYPES,
    FLOATS,
    LAYOUTS,
    assert_close,
    assert_equal,
    check_gradients,
    layout_of,
    positions,
    sample,
    sparse_tensor,
    tensor,
    thinned,
)

from wherry import sparse

pytestmark = pytest.mark.kernel

ANALYTIC = {
    **{
        name: (getattr(sparse, name), getattr(np, name))
        for name in ("sin", "tan", "sinh", "tanh", "square", "sqrt", "log1p", "expm1", "abs")
    },
    **{
        name: (getattr(sparse, name), getattr(np, f"arc{name[1:]}"))
        for name in ("asin", "atan", "asinh", "atanh")
    },
    "neg": (sparse.neg, np.negative),
    "pow": (lambda x: sparse.pow(x, 3), lambda a: a**3),
    "multiply": (lambda x: sparse.multiply(x, 0.3), lambda a: a * 0.3),
    "divide": (lambda x: sparse.divide(x, 0.3), lambda a: a / 0.3),
}
UNARY = {
    **ANALYTIC,
    "deg2rad": (sparse.deg2rad, np.deg2rad),
    "rad2deg": (sparse.rad2deg, np.rad2deg),
    "relu": (sparse.nn.ReLU(), lambda a: np.maximum(a, 0)),
    "relu6": (lambda x: sparse.nn.ReLU6()(x * 16), lambda a: np.clip(a * 16, 0, 6)),
    "leaky_relu": (sparse.nn.LeakyReLU(0.1), lambda a: np.where(a < 0, 0.1 * a, a)),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("name", UNARY)
def test_values_pattern_and_gradient(name, layout):
    function, reference = UNARY[name]
    for dtype in FLOATS + COMPLEXES * (name in ANALYTIC):
        values = thinned(sample((2, 3, 4), dtype, 0.1 if name == "sqrt" else -0.9, 0.9))
        x = sparse_tensor(values, layout, dtype)
        out = function(x)
        assert layout_of(out) == layout
        assert_array_equal(positions(out), np.nonzero(values))
        wide = values.astype(np.result_type(values, np.float64))
        assert_close(out, reference(wide), None if name == "abs" else dtype)
        if dtype in ("float64", "complex128"):
            check_gradients(function, x)


@pytest.mark.parametrize("name", UNARY)
def test_duplicates_are_summed_first(name):
    function, reference = UNARY[name]
    values = np.array([0.75, 0.25, -0.25])
    assert_close(
        function(sparse.sparse_coo_tensor([[2, 0, 2]], values)), reference(np.array([0.25, 0, 0.5]))
    )
    check_gradients(lambda v: function(sparse.sparse_coo_tensor([[2, 0, 2]], v)), values)


def test_a_position_stored_twice_has_its_gradient_once():
    x = sparse.sparse_coo_tensor([[1, 1]], [1.0, 2.0], [2], stop_gradient=False)
    x.square().backward()
    assert x.grad.nnz() == 1
    assert_equal(x.grad, [0, 6])


@pytest.mark.parametrize("layout", LAYOUTS)
def test_cast(layout):
    x = sparse_tensor([[0, 1.5], [-2.5, 0]], layout, "float32", grad=True)
    out = sparse.cast(x, "int32", "float64")
    assert positions(out)[-1].tolist() == [1, 0]
    assert_equal(out.indices()[1] if layout == "coo" else out.cols(), [1, 0], "int32")
    assert_equal(out, [[0, 1.5], [-2.5, 0]], "float64")
    out.backward()
    assert_equal(x.grad, [[0, 1], [1, 0]], "float32")


def test_a_cast_sums_duplicates_first():
    x = sparse.sparse_coo_tensor([[0, 0, 1, 1]], [0.5, 0.5, 1.0, -1.0])
    assert_equal(sparse.cast(x, value_dtype="int32"), [1, 0], "int32")
    assert_equal(sparse.cast(x, value_dtype="bool"), [True, False], "bool")


def test_isnan_and_integer_degrees():
    assert_equal(sparse.isnan(sparse_tensor([np.nan, 0, 1], "coo")).values(), [True, False], "bool")
    assert_close(sparse.deg2rad(sparse_tensor([180, 0], "coo")), [np.pi, 0], "float32")


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", DTYPES)
def test_mask_as(dtype, layout):
    for shape in [(4, 5), (3, 4, 5)]:
        values, keep = thinned(sample(shape, dtype), 0.7, 1), thinned(np.ones(shape)) != 0
        x = tensor(values, dtype, grad=dtype != "bool")
        out = x.sparse_mask(sparse_tensor(keep, layout, "float32") * 0)
        assert layout_of(out) == layout
        assert_array_equal(positions(out), np.nonzero(keep))
        assert_equal(out.values(), values[keep], dtype)
        if dtype != "bool":
            out.backward()
            assert x.grad.is_dense()
            assert_equal(x.grad, keep, dtype)


def test_mask_as_with_a_hybrid_mask_that_repeats_a_row():
    mask = sparse.sparse_coo_tensor([[2, 0, 2]], np.ones((3, 2)))
    values = sample((3, 2))
    assert_equal(sparse.mask_as(tensor(values.T).T, mask).values(), values[[0, 2]])
    check_gradients(lambda x: sparse.mask_as(x, mask), values)
