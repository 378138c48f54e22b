"""Making dense tensors, reading them back, and casting them."""

import copy

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from oracle import (
    COMPLEXES,
    DTYPES,
    FLOATS,
    INTEGERS,
    array,
    assert_equal,
    dtype_of,
    from_bfloat16,
    rounded,
    sample,
    tensor,
    to_bfloat16,
)

import wherry

pytestmark = [pytest.mark.binding, pytest.mark.numpy]


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_shape_round_trips(dtype):
    for shape in [(), (0,), (1,), (3, 0, 2), (2, 3, 4), (1,) * 12]:
        values = sample(shape, dtype)
        x = tensor(values, dtype)
        assert_equal(x, values, dtype)
        assert (x.ndim, x.size, x.dtype) == (values.ndim, values.size, getattr(wherry, dtype))
        assert x.tolist() == values.tolist()
        assert_equal(wherry.zeros(shape, dtype), np.zeros(shape), dtype)
        assert_equal(wherry.ones_like(x), np.ones(shape), dtype)
        assert_equal(wherry.full(shape, 3, dtype), np.full(shape, 3), dtype)


@pytest.mark.parametrize(
    ("data", "dtype"),
    [
        (True, "bool"),
        (2**62 + 1, "int64"),
        (0.1, "float32"),
        ([1, 2.5], "float32"),
        (1j, "complex64"),
        ([], "float32"),
        (np.float64(0.1), "float64"),
        (np.int8(3), "int8"),
    ],
)
def test_the_dtype_follows_the_data(data, dtype):
    assert_equal(wherry.to_tensor(data), data, dtype)


def test_python_numbers_reach_a_wide_dtype_unrounded():
    assert wherry.to_tensor(0.1, "float64").item() == 0.1
    assert wherry.full([], 0.1, "float64").item() == 0.1
    assert wherry.full([], 2**63 - 1, "int64").item() == 2**63 - 1


def test_uint16_stands_for_bfloat16():
    x = wherry.to_tensor(np.array([0x3F80, 0xC000], np.uint16), "uint16")
    assert_equal(x, [1, -2], "bfloat16")
    assert x.numpy().dtype == np.uint16
    assert_equal(wherry.to_tensor([1.5], "uint16"), [1.5], "bfloat16")


def test_data_is_copied_both_ways():
    values = np.arange(3.0)
    x = wherry.to_tensor(values)
    values[0] = x.numpy()[1] = 9
    for twin in (wherry.to_tensor(x), x.clone(), copy.deepcopy(x), x.cast("float64")):
        twin[2] = 9
    assert_equal(x, [0, 1, 2])


def test_any_numpy_layout_is_read():
    values = sample((4, 6))
    for view in (
        values.T,
        values[::-1, ::2],
        values.astype(">f8"),
        np.broadcast_to(values[0], (3, 6)),
    ):
        assert_equal(wherry.to_tensor(view), view, "float64")


def test_an_empty_tensor_may_have_huge_sizes():
    x = wherry.zeros([2**40, 0])
    assert (x + x).T.shape == [0, 2**40]
    assert x.sum().item() == 0


@pytest.mark.parametrize("source", DTYPES)
def test_every_cast_agrees_with_numpy(source):
    values = sample((37,), source, 0, 100)
    values[0] = 0
    for target in DTYPES:
        expected = values if target in ("bool", *COMPLEXES) else values.real
        assert_equal(tensor(values, source).astype(target), expected, target)


@pytest.mark.parametrize("target", INTEGERS)
@pytest.mark.parametrize("source", FLOATS)
def test_floats_saturate_as_integers(source, target):
    limits = np.iinfo(target)
    x = tensor([np.inf, -np.inf, np.nan, 2.75, -0.75], source)
    assert x.astype(target).tolist() == [limits.max, limits.min, 0, 2, 0]


def test_every_half_precision_number_widens_and_narrows_exactly():
    bits = np.arange(2**16).astype(np.uint16)
    for narrow, wide in (
        (bits.view(np.float16), bits.view(np.float16)),
        (bits, from_bfloat16(bits)),
    ):
        x = wherry.to_tensor(narrow, narrow.dtype)
        assert_array_equal(x.astype("float32").numpy(), wide)
        assert_array_equal(array(x.astype("float32").astype(x.dtype)), wide)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_narrowing_rounds_ties_to_even(dtype):
    patterns = np.arange(0, 2**32, 2**12, dtype=np.int64)[::3]
    values = np.concatenate([patterns, patterns + 1]).astype(np.uint32).view(np.float32)
    with np.errstate(all="ignore"):
        assert_equal(wherry.to_tensor(values).astype(dtype), values, dtype)


def test_float64_is_rounded_once_to_float16():
    just_above_a_tie = np.array([1 + 2.0**-11 + 2.0**-40])
    assert_equal(tensor(just_above_a_tie).astype("float16"), [1 + 2.0**-10])


def test_the_bfloat16_oracle_rounds_ties_to_even():
    assert_array_equal(to_bfloat16([1, 1 + 2**-8, 1 + 3 * 2**-8]), [0x3F80, 0x3F80, 0x3F82])
    assert np.isnan(rounded(np.nan, "bfloat16"))


@given(st.integers(-20, 20), st.integers(-20, 20), st.integers(-7, 7).filter(bool))
def test_arange_counts_as_range_does(start, end, step):
    assert_equal(wherry.arange(start, end, step), list(range(start, end, step)), "int64")


def test_arange_of_fractions_and_of_large_integers():
    assert_equal(wherry.arange(0, 1, 0.25), [0, 0.25, 0.5, 0.75], "float32")
    assert wherry.arange(2**60, 2**60 + 2).tolist() == [2**60, 2**60 + 1]


def test_eye():
    assert_equal(wherry.eye(2, 3), np.eye(2, 3), "float32")


def test_one_element_is_a_python_number():
    assert (float(tensor([[2.5]])), int(tensor(7)), bool(tensor(0.0))) == (2.5, 7, False)
    assert [10, 20][tensor(1)] == 20
    assert f"{tensor(0.25):.1%}" == "25.0%"


def test_repr_shows_shape_dtype_and_values():
    text = repr(tensor([1.5, 2], "bfloat16"))
    assert all(part in text for part in ("[2]", "bfloat16", "1.5"))


def test_places():
    wherry.set_device("cpu")
    x = wherry.to_tensor([1.0], place=wherry.CPUPlace())
    assert x.to("cpu").place == wherry.CPUPlace()
    assert dtype_of(x.to("float64")) == dtype_of(x.to("cpu", "float64")) == "float64"


@pytest.mark.parametrize("dtype", DTYPES)
def test_questions_about_a_tensor(dtype):
    x = wherry.zeros([2, 3], dtype)
    kinds = x.is_floating_point(), x.is_complex(), x.is_integer()

    assert kinds == ("float" in dtype, "complex" in dtype, "int" in dtype)
    assert wherry.is_tensor(x) and not wherry.is_tensor(x.numpy())
    assert x.numel().tolist() == 6
    assert (
        wherry.jit.to_static(wherry.numel, [wherry.static.InputSpec([-1, -1], dtype)])(x).tolist()
        == 6
    )
