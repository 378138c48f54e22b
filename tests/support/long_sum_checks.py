"""Checks of the paths in long_sums.py, for the CPU's tests and the devices'."""

import numpy as np
from long_sums import GROUPS, TOTALS
from numpy.testing import assert_allclose, assert_array_equal
from oracle import array, rounded, tensor

import wherry

# Half a unit in the last place for the 16-bit floats, and a little for the sum before it.
TOLERANCE = {"float32": 1e-4, "complex64": 1e-4, "float16": 2**-11 + 1e-4, "bfloat16": 2**-8 + 1e-4}
# A plain float32 sum of this many tenths is off by 6e-4.
TERMS = 1 << 16
GROUP_COUNT = 300


def tenths(dtype, *shape):
    """The terms as a tensor, and the exact value of each."""
    term = rounded(0.1 + 0.2j if dtype == "complex64" else 0.1, dtype)
    return tensor(np.full(shape, term), dtype), term.item()


def skewed_ids(count, order="shuffled"):
    """Two hubs, with nine tenths of the terms and a twentieth, among short groups."""
    rng = np.random.default_rng(count)
    ids = rng.choice([7, GROUP_COUNT - 1], count, p=[0.95, 0.05])
    ids[rng.choice(count, 2000, replace=False)] = np.arange(2000) % GROUP_COUNT
    return np.sort(ids) if order == "sorted" else ids


def check(found, expected, dtype, name=""):
    assert found.dtype == getattr(wherry, dtype), name
    found = array(found)
    assert_allclose(found, np.broadcast_to(expected, found.shape), TOLERANCE[dtype], err_msg=name)


def check_groups(names, dtype, width, ids, compute=lambda path: path()):
    x, term = tenths(dtype, len(ids), width)
    index = wherry.to_tensor(ids)
    for name in names:
        found = compute(lambda name=name: GROUPS[name](x, index, GROUP_COUNT))
        assert found.shape == [GROUP_COUNT, width]
        check(found, np.bincount(ids)[:, None] * term, dtype, name)


def check_totals(names, dtype, count, width, compute=lambda path: path()):
    x, term = tenths(dtype, count, width)
    for name in names:
        found = compute(lambda name=name: TOTALS[name](x))
        assert found.size > 0
        if "norm" in name and dtype == "complex64":
            check(found, count * abs(term), "float32", name)
        else:
            check(found, count * term, dtype, name)


def check_infinities(names):
    terms = np.ones((TERMS, 3), "f")
    terms[100] = np.inf, -np.inf, np.nan
    for name in names:
        found = GROUPS[name](wherry.to_tensor(terms), wherry.zeros([TERMS], "int64"), 1)
        assert_array_equal(found.numpy(), terms[100:101], name)


def check_deep_products(shapes, dtype="float32"):
    """Whole numbers of both signs show a misplaced piece, in either layout of each factor."""
    rng = np.random.default_rng(0)
    for batch, m, k, n in shapes:
        a, b = rng.integers(-3, 4, (batch, m, k)), rng.integers(-3, 4, (batch, k, n))
        x, y = tensor(a, dtype), tensor(b, dtype)
        turned_x, turned_y = (
            tensor(c.transpose(0, 2, 1).copy(), dtype).transpose([0, 2, 1]) for c in (a, b)
        )
        for found in x @ y, turned_x @ turned_y:
            assert_array_equal(found.numpy(), a @ b)
