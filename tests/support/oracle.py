"""What the tests compare Wherry with: NumPy, and finite differences.

Dtypes are names. On the NumPy side a bfloat16 array is a float32 array of rounded values.
"""

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal
from switches import threads

import wherry
from wherry import sparse

INTEGERS = ["uint8", "int8", "int16", "int32", "int64"]
FLOATS = ["float16", "bfloat16", "float32", "float64"]
COMPLEXES = ["complex64", "complex128"]
REALS = INTEGERS + FLOATS
NUMBERS = REALS + COMPLEXES
DTYPES = ["bool", *NUMBERS]
LAYOUTS = ["coo", "csr"]

TOLERANCE = {
    "float16": 2e-3,
    "bfloat16": 1.6e-2,
    "float32": 1e-5,
    "float64": 1e-12,
    "complex64": 1e-5,
    "complex128": 1e-12,
}


def to_bfloat16(values):
    """Return the bits of the nearest bfloat16 numbers, with ties to even."""
    values = np.asarray(values, np.float32)
    bits = values.view(np.uint32).astype(np.int64)
    nearest = (bits + 0x7FFF + (bits >> 16 & 1)) >> 16
    return np.where(np.isnan(values), 0x7FC0, nearest).astype(np.uint16)


def from_bfloat16(bits):
    return np.asarray(bits.astype(np.uint32) << 16, np.uint32).view(np.float32)


def rounded(values, dtype):
    """Return `values` as `dtype` holds them."""
    if dtype == "bfloat16":
        return from_bfloat16(to_bfloat16(values))
    return np.asarray(values).astype(dtype)


def sample(shape, dtype="float64", low=-2.0, high=2.0, seed=0):
    """Return seeded numbers in [low, high); for an integer dtype, from 1 to 9."""
    rng = np.random.default_rng(seed)
    if dtype == "bool":
        return np.asarray(rng.random(shape) < 0.5)
    if dtype in INTEGERS:
        return rounded(rng.integers(1, 10, shape), dtype)
    values = rng.uniform(low, high, shape)
    return rounded(
        values + 1j * rng.uniform(low, high, shape) if dtype in COMPLEXES else values, dtype
    )


def whole(shape, dtype="float64", seed=0):
    """Return whole numbers so small that sums of their products are exact in any order."""
    real, imaginary = np.random.default_rng(seed).integers(-2, 3, (2, *shape))
    return rounded(real + 1j * imaginary if dtype in COMPLEXES else real, dtype)


def thinned(values, density=0.4, seed=0):
    """Return `values` with most of them set to zero."""
    keep = np.random.default_rng(seed + 1000).random(values.shape) < density
    return np.where(keep, values, np.zeros_like(values))


def tensor(values, dtype=None, grad=False):
    if dtype is not None:
        values = to_bfloat16(values) if dtype == "bfloat16" else rounded(values, dtype)
    named = dtype if dtype == "bfloat16" else None
    return wherry.to_tensor(values, named, stop_gradient=not grad)


def sparse_tensor(values, layout, dtype=None, grad=False):
    """Return the nonzeros of an array as a sparse leaf, with indices that NumPy found."""
    values = np.asarray(values)
    where = np.nonzero(values)
    stored = tensor(values[where], dtype)
    if layout == "coo":
        return sparse.sparse_coo_tensor(
            np.stack(where), stored, values.shape, stop_gradient=not grad
        )
    ends = np.cumsum(np.count_nonzero(values, axis=-1), axis=-1)
    crows = np.insert(ends, 0, 0, axis=-1).ravel()
    return sparse.sparse_csr_tensor(crows, where[-1], stored, values.shape, stop_gradient=not grad)


def dtype_of(x):
    return x.dtype.name.lower()


def layout_of(x):
    return "coo" if x.is_sparse_coo() else "csr" if x.is_sparse_csr() else "dense"


def positions(x):
    """Return the indices of a sparse tensor of either layout, as [sparse axes, entries]."""
    if x.is_sparse_coo():
        return x.indices().numpy()
    *batch, rows, _ = x.shape[: x.ndim - x.values().ndim + 1]
    counts = np.diff(x.crows().numpy().reshape(*batch, rows + 1))
    rows = np.repeat(np.arange(counts.size), counts.ravel())
    return np.stack([*np.unravel_index(rows, counts.shape), x.cols().numpy()])


def array(x):
    """Return any tensor as a dense array, without Wherry's `to_dense`."""
    if x.is_dense():
        return from_bfloat16(x.numpy()) if dtype_of(x) == "bfloat16" else x.numpy()
    values = array(x.values())
    dense = np.zeros(x.shape, values.dtype)
    np.add.at(dense, tuple(positions(x)), values)
    return dense


def assert_equal(x, expected, dtype=None):
    """Check the shape and the elements; given `dtype`, check that too, and round to it."""
    assert x.shape == list(np.shape(expected))
    if dtype is not None:
        assert dtype_of(x) == dtype
        expected = rounded(expected, dtype)
    assert_array_equal(array(x), expected)


def assert_close(x, expected, dtype=None, slack=1):
    """Like `assert_equal`, to within `slack` times the tolerance of the tensor's dtype."""
    assert x.shape == list(np.shape(expected))
    assert dtype in (None, dtype_of(x))
    tolerance = slack * TOLERANCE.get(dtype_of(x), 0)
    assert_allclose(array(x), expected, rtol=tolerance, atol=tolerance)


def _stored(x):
    return x if x.is_dense() else x.values()


def nonzeros(x):
    values = array(_stored(x))
    return values[values != 0]


def check_gradients(function, *inputs, step=1e-6, tolerance=1e-6):
    """Compare the gradient of `function` in each input with central differences.

    An input is a float64 or complex128 array, or a coalesced sparse tensor of those dtypes. The
    output, dense or sparse, is weighted at random; the loss is the real part of that product.
    """
    inputs = [x if isinstance(x, wherry.Tensor) else tensor(np.asarray(x)) for x in inputs]
    values = [array(_stored(x)) for x in inputs]

    def rebuilt():
        pairs = zip(inputs, map(tensor, values), strict=True)
        return [new if x.is_dense() else x.with_values(new) for x, new in pairs]

    leaves = rebuilt()
    for leaf in leaves:
        leaf.stop_gradient = False
    out = function(*leaves)
    weights = sample(out.shape, dtype_of(out), seed=99)
    out.backward(tensor(weights) if out.is_dense() else sparse.mask_as(tensor(weights), out))

    def slope(value, at, direction):
        middle, losses = value[at], []
        for sign in (1, -1):
            value[at] = middle + sign * step * direction
            losses.append(np.vdot(weights, array(function(*rebuilt()))).real)
        value[at] = middle
        return direction * (losses[0] - losses[1]) / (2 * step)

    for number, (leaf, value) in enumerate(zip(leaves, values, strict=True)):
        expected = np.zeros_like(value)
        directions = (1, 1j) if np.iscomplexobj(value) else (1,)
        for at in np.ndindex(value.shape):
            expected[at] = sum(slope(value, at, direction) for direction in directions)
        grad = leaf.grad
        assert grad is not None, f"input {number} has no gradient"
        assert (layout_of(grad), grad.dtype, grad.shape) == (
            layout_of(leaf),
            leaf.dtype,
            leaf.shape,
        )
        if leaf.is_sparse():
            assert_array_equal(positions(grad), positions(leaf))
        assert_allclose(
            array(_stored(grad)), expected, tolerance, tolerance, err_msg=f"input {number}"
        )


def on_each_thread_count(compute):
    """Return the result, which must have the same bits on one thread and on three."""
    results = []
    for count in (1, 3):
        with threads(count):
            results.append(compute())
    assert array(results[0]).tobytes() == array(results[1]).tobytes()
    return results[0]
