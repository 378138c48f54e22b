"""Python's and NumPy's numbers keep their meaning on every way into a tensor, or are refused."""

import io

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal
from oracle import INTEGERS, array, assert_equal, from_bfloat16
from programs import building, run

import wherry
from wherry import nn, sparse, static

pytestmark = [pytest.mark.binding, pytest.mark.numpy]

FIRST = wherry.to_tensor([0])


def blank(dtype, *shape):
    return wherry.zeros(shape or [1], dtype)


def written(write, *shape):
    def enter(value, dtype):
        x = blank(dtype, *shape)
        write(x, value)
        return x

    return enter


def fed(data, dtype):
    with building() as program:
        x = static.data("x", [1], dtype)
    return run(program, {"x": data}, [x])[0]


def loaded(data, dtype):
    layer = nn.Layer()
    layer.register_buffer("x", blank(dtype))
    layer.set_state_dict({"x": data})
    return layer.x


def initialized(initializer):
    def enter(value, dtype):
        return wherry.create_parameter([1], dtype, default_initializer=initializer(value))

    return enter


# Each brings a list or an array of one element into a dtype.
OF_ARRAYS = {
    "to_tensor": wherry.to_tensor,
    "Tensor": wherry.Tensor,
    "sparse_coo_tensor": lambda v, dtype: sparse.sparse_coo_tensor([[0]], v, [1], dtype),
    "sparse_csr_tensor": lambda v, dtype: sparse.sparse_csr_tensor([0, 1], [0], v, [1, 1], dtype),
    "diags": lambda v, dtype: sparse.diags(v, dtype=dtype),
    "full": lambda v, dtype: wherry.full([1], v, dtype),
    "full_like": lambda v, dtype: wherry.full_like(blank(dtype), v),
    "set_value": written(wherry.Tensor.set_value),
    "copy_": written(wherry.Tensor.copy_),
    "assign": written(lambda x, v: wherry.assign(v, x)),
    "x[:] = v": written(lambda x, v: x.__setitem__(slice(None), v)),
    "x[index] = v": written(lambda x, v: x.__setitem__(FIRST, v)),
    "index_put": lambda v, dtype: blank(dtype).index_put([FIRST], v),
    "put_along_axis": lambda v, dtype: blank(dtype).put_along_axis(FIRST, v, 0),
    "masked_fill": lambda v, dtype: blank(dtype).masked_fill(FIRST == 0, v),
    "slice_scatter": lambda v, dtype: blank(dtype).slice_scatter(v, [0], [0], [1], [1]),
    "set_state_dict": loaded,
    "Assign": initialized(nn.initializer.Assign),
}

# Each does so for one number.
OF_NUMBERS = {
    **{
        name: OF_ARRAYS[name]
        for name in ["to_tensor", "full", "full_like", "index_put", "put_along_axis", "masked_fill"]
    },
    **{name: OF_ARRAYS[name] for name in ("slice_scatter", "x[:] = v", "x[index] = v")},
    "x[0] = v": written(lambda x, v: x.__setitem__(0, v)),
    "x[mask] = v": written(lambda x, v: x.__setitem__(FIRST == 0, v)),
    "sparse x[0, 0] = v": lambda v, dtype: written_sparse(v, dtype),
    "fill_": written(wherry.Tensor.fill_),
    "fill_diagonal_": written(wherry.Tensor.fill_diagonal_, 1, 1),
    "index_fill": lambda v, dtype: blank(dtype).index_fill(FIRST, 0, v),
    "diag": lambda v, dtype: wherry.diag(blank(dtype, 2), padding_value=v)[0, 1],
    "Constant": initialized(nn.initializer.Constant),
}


def written_sparse(value, dtype):
    x = sparse.eye(1, dtype=dtype)
    x[0, 0] = value
    return x


def only(x):
    return array(x).item()


@pytest.mark.parametrize("way", OF_NUMBERS)
def test_a_number_outside_an_integers_range_is_refused(way):
    for dtype in INTEGERS:
        least, most = int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)
        for value in (least, most, 7.9):
            assert only(OF_NUMBERS[way](value, dtype)) == int(value)
        for value in (least - 1, most + 1, float(most + 1), -1e30, np.inf, np.nan, 1 + 2j):
            with pytest.raises(ValueError, match="fit|64 bits"):
                OF_NUMBERS[way](value, dtype)


@pytest.mark.parametrize("way", OF_ARRAYS)
@pytest.mark.parametrize("wrap", [list, np.array])
def test_so_is_one_in_a_list_or_an_array(way, wrap):
    assert only(OF_ARRAYS[way](wrap([2**31 - 1]), "int32")) == 2**31 - 1
    for value, dtype in ((3_000_000_000, "int32"), (-1, "uint8"), (np.nan, "int64")):
        with pytest.raises(ValueError, match=f"holds {value}, which does not fit {dtype}"):
            OF_ARRAYS[way](wrap([value]), dtype)
    with pytest.raises(ValueError, match="does not fit float32"):
        OF_ARRAYS[way](wrap([1j]), "float32")


def test_so_is_one_in_a_feed_a_matrix_or_a_tensor_that_is_loaded():
    large = wherry.to_tensor([300])
    for enter in (
        lambda: fed([300], "int8"),
        lambda: sparse.from_scipy(scipy.sparse.csr_array([[300]]), "int8"),
        lambda: wherry.to_tensor(large, "int8"),
        lambda: loaded(large, "int8"),
        lambda: wherry.full([2], large, "int8"),
        lambda: wherry.full_like(blank("int8"), large),
        lambda: wherry.to_tensor([0] * 100 + [300], "int8"),
    ):
        with pytest.raises(ValueError, match="holds 300, which does not fit int8"):
            enter()
    assert_equal(large.astype("int8"), [44])


def test_a_refused_write_changes_nothing():
    x = wherry.to_tensor([1, 2], "int8")
    with pytest.raises(ValueError, match="setitem: value holds 200"):
        x[:] = [3, 200]
    assert_equal(x, [1, 2])


def test_counting_stays_within_the_dtype():
    assert_equal(wherry.arange(256, dtype="uint8"), np.arange(256))
    assert_equal(wherry.arange(127, -1000, -255, "int16")[:2], [127, -128])
    assert_equal(wherry.arange(300, 0, dtype="uint8"), np.zeros(0))
    assert_equal(wherry.randperm(128, "int8").sort(), np.arange(128))
    for count in (
        lambda: wherry.arange(257, dtype="uint8"),
        lambda: wherry.arange(-1, 3, dtype="uint8"),
        lambda: wherry.arange(0.0, 300.0, 50.0, "int8"),
        lambda: wherry.arange(wherry.to_tensor(3_000_000_000), dtype="int32"),
        lambda: wherry.randperm(129, "int8"),
    ):
        with pytest.raises(ValueError, match="does not fit"):
            count()


def test_an_operand_is_refused_where_it_would_wrap_the_result():
    x = wherry.to_tensor([1, 200], "uint8")
    for call in (
        lambda: x + 300,
        lambda: 300 - x,
        lambda: x * 256,
        lambda: 1000 // x,
        lambda: x.maximum(300),
        lambda: x.minimum(-1),
        lambda: x.clip(256),
        lambda: wherry.where(x > 1, x, -1),
        lambda: x.astype("int32") + 3_000_000_000,
    ):
        with pytest.raises(ValueError, match="does not fit u?int"):
            call()
    assert_equal(x + (-1), [0, 199])
    assert_equal(x // 1000, [0, 0])
    assert_equal(x.clip(-5, 300).minimum(999).maximum(-999), [1, 200])
    assert_equal(x < 300, [True, True])
    assert_equal(x + 300.0, [301, 500], "float32")


# As numbers and as the bits of bfloat16, these are exact in every dtype that is used below.
BITS = np.uint16([0x4000])


@pytest.mark.parametrize("way", [*OF_ARRAYS, "feed"])
@pytest.mark.parametrize(
    "data", [BITS, BITS.astype(">u2"), [BITS[0]]], ids=["array", "big", "list"]
)
def test_uint16_is_bits_for_bfloat16_and_numbers_for_any_other_dtype(way, data):
    enter = OF_ARRAYS.get(way, fed)
    for dtype, expected in (("bfloat16", 2), ("uint16", 2), ("float32", 16384), ("int32", 16384)):
        assert only(enter(data, dtype)) == expected
    with pytest.raises(ValueError, match="does not fit int8"):
        enter(data, "int8")


@pytest.mark.parametrize("way", OF_NUMBERS)
def test_so_is_a_uint16_scalar(way):
    assert only(OF_NUMBERS[way](BITS[0], "bfloat16")) == 2
    assert only(OF_NUMBERS[way](BITS[0], "float32")) == 16384


@pytest.mark.parametrize(
    "enter",
    [
        wherry.to_tensor,
        lambda v: wherry.to_tensor(v[0]),
        lambda v: wherry.to_tensor([v, v]),
        lambda v: wherry.to_tensor([blank("float32"), v]),
        wherry.assign,
        wherry.from_dlpack,
        wherry.diag_embed,
        nn.Parameter,
        sparse.diags,
        lambda v: sparse.sparse_coo_tensor([[0]], v, [1]),
        lambda v: sparse.sparse_csr_tensor([0, 1], [0], v, [1, 1]),
        lambda v: blank("float32") + v,
        lambda v: blank("float64") * [v[0]],
        lambda v: blank("bfloat16") * v,
        lambda v: blank("bfloat16") - v[0],
        lambda v: wherry.jit.to_static(lambda x: x + 1)(v),
    ],
)
def test_uint16_without_a_dtype_is_refused(enter):
    with pytest.raises(TypeError, match='uint16.*dtype="int32".*dtype="bfloat16"'):
        enter(BITS)


def test_uint16_positions_are_numbers():
    at, x = np.uint16([300, 0]), wherry.arange(301)
    assert_equal(x[at], [300, 0])
    assert_equal(x[list(at)], [300, 0])
    assert_equal(x[at[0]], 300)
    assert_equal(x * at[0], 300 * np.arange(301))
    assert_equal(sparse.sparse_coo_tensor([at], [1, 2], [301]).indices(), [[300, 0]])
    assert_equal(sparse.sparse_csr_tensor(np.uint16([0, 2]), at, [1, 2], [1, 301]).cols(), at)


@pytest.mark.parametrize("suffix", [".safetensors", ".npz", ".pdparams"])
def test_uint16_is_bits_in_wherrys_files_and_numbers_in_numpys(tmp_path, suffix):
    wherry.save({"own": BITS, "swapped": BITS.astype(">u2")}, tmp_path / f"x{suffix}")
    for x in wherry.load(tmp_path / f"x{suffix}").values():
        assert_equal(x, from_bfloat16(BITS), "bfloat16")
    np.savez(file := io.BytesIO(), x=BITS)
    assert_equal(wherry.load(io.BytesIO(file.getvalue()))["x"], [16384], "int32")


@pytest.mark.parametrize("way", [*OF_ARRAYS, "feed"])
def test_a_list_reaches_float64_whole(way):
    assert only(OF_ARRAYS.get(way, fed)([0.1], "float64")) == 0.1


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
def test_a_list_operand_keeps_the_precision_that_it_meets(dtype):
    x, no = wherry.ones([1], dtype), FIRST == 1
    results = [x * [0.1], (0.1,) * x, x[0] * [0.1], [0.1] / x, x.real() @ [[0.1]], x * 0 + [0.1]]
    results += [wherry.where(no, x, [0.1]), x.scale([0.1]), x.clone().multiply_([0.1])]
    results += [x.to_sparse_coo() * [0.1], x.real().minimum([0.1]), x.real().clip(None, [0.1])]
    assert [only(y) for y in results] == [0.1] * len(results)
    assert only(x * [0.1j]) == 0.1j
    assert only(x * 0.1 == [0.1])
    assert_equal(wherry.ones([1]) * [0.1], [0.1], "float32")


def test_a_list_of_tensors_takes_a_dtype_that_holds_them_all():
    def of(value, dtype):
        return wherry.to_tensor(value, dtype)

    assert_equal(wherry.to_tensor([of(1, "float32"), of(0.1, "float64")]), [1, 0.1], "float64")
    assert_equal(wherry.to_tensor([of(1, "float64"), 0.1]), [1, 0.1], "float64")
    assert_equal(wherry.to_tensor([of(1, "int64"), 0.5]), [1, 0.5], "float32")
    assert_equal(wherry.to_tensor([of(200, "uint8"), of(-1, "int8")]), [200, -1], "int16")
    assert_array_equal(wherry.to_tensor([of(1, "float16"), 0.5]).numpy(), np.float16([1, 0.5]))


@pytest.mark.parametrize(
    ("given", "in_a_list"), [("int32", "int64"), ("int8", "int8"), ("float16", "float32")]
)
def test_a_list_of_numpys_values_has_the_dtype_of_pythons(given, in_a_list):
    values = np.array([[1, 2]], given)
    assert wherry.to_tensor(values).numpy().dtype == given
    for items in (list(values), list(values[0])):
        assert_array_equal(wherry.to_tensor(items).numpy(), np.array(items, in_a_list), strict=True)
