"""Bad input raises Paddle's exception, says what was wrong, and writes nothing.

A case is a call on `x`, a 2 by 3 float32 tensor; the exception; and the message's parts, in order.
"""

import inspect
import re

import numpy as np
import pytest
from oracle import assert_equal, tensor
from public_names import public_names

import wherry
from wherry import sparse
from wherry.nn.functional import cross_entropy, dropout, softmax
from wherry.sparse import sparse_coo_tensor as coo
from wherry.sparse import sparse_csr_tensor as csr

pytestmark = pytest.mark.binding

HUGE = 2**40
VALUES = [[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]


def put(x, key, value):
    x[key] = value


INDICES = [
    (lambda x: x[2], IndexError, "index 2|axis 0|size 2"),
    (lambda x: put(x, (0, -4), 9), IndexError, "index -4|axis 1|size 3"),
    (lambda x: x[2**70], IndexError, "index"),
    (lambda x: x[0, 0, 0], IndexError, "3 subscripts|[2, 3]"),
    (lambda x: x[::0], ValueError, "step|zero"),
    (lambda x: x.index_select(tensor([0, 2])), ValueError, "index_select|index 2|axis 0|size 2"),
    (lambda x: x[:, :0].index_select(tensor([2])), ValueError, "index_select|index 2"),
    (lambda x: x.take(tensor([0, 6])), IndexError, "take: |index 6|size 6"),
    (lambda x: wherry.multiplex([x, x], tensor([[0], [2]])), IndexError, "multiplex: |index 2"),
    (lambda x: x.index_sample(tensor([[0], [3]])), ValueError, "index_sample|index 3|size 3"),
    (lambda x: x.index_sample(tensor([[0], [-1]])), ValueError, "index_sample|index -1"),
    (lambda x: x.index_fill(tensor([-4]), 1, 9), ValueError, "index_fill|index -4|axis 1"),
    (lambda x: x.index_fill_(tensor([0, 3]), 1, 9), ValueError, "index_fill_|index 3|size 3"),
    (lambda x: x.T.index_fill_(tensor([0, HUGE]), 1, 9), ValueError, f"index_fill_|index {HUGE}"),
    (lambda x: cross_entropy(x, tensor([0, 3])), ValueError, "cross_entropy|3|size 3"),
    (lambda x: cross_entropy(x, tensor([0, -1])), ValueError, "cross_entropy|-1"),
    (lambda x: coo([[0], [3]], [8.0], [2, 3]), ValueError, "coo_tensor|index 3|axis 1|size 3"),
    (lambda x: coo([[-1], [0]], [8.0], [2, 3]), ValueError, "coo_tensor|index -1|axis 0"),
    (lambda x: coo([[-1], [0]], [8.0]), ValueError, "coo_tensor|index -1|axis 0"),
    (lambda x: coo([[2**63 - 1]], [8.0]), ValueError, f"coo_tensor|index {2**63 - 1}"),
    (lambda x: csr([0, 1], [3], [8.0], [1, 3]), ValueError, "csr_tensor|index 3|axis 1|size 3"),
    (lambda x: csr([0, 1], [-1], [8.0], [1, 3]), ValueError, "csr_tensor|index -1"),
]
AXES = [
    (lambda x: x.sum(2), ValueError, "sum|axis 2|[-2, 2)"),
    (lambda x: x.mean([0, -2]), ValueError, "mean|axis|twice"),
    (lambda x: x.argmax(-3), ValueError, "argmax|axis -3"),
    (lambda x: x.max(2**32), ValueError, f"max|axis {2**32}"),
    (lambda x: softmax(x, 2), ValueError, "softmax|axis 2"),
    (lambda x: x.transpose([0, 0]), ValueError, "transpose|0"),
    (lambda x: x.transpose([0]), ValueError, "transpose|perm [0]|[2, 3]"),
    (lambda x: x.unsqueeze(3), ValueError, "unsqueeze|axis 3"),
    (lambda x: wherry.concat([x, x], 2), ValueError, "concat|axis 2"),
    (lambda x: x.index_select(tensor([0]), 2), ValueError, "index_select|axis 2"),
    (lambda x: x.index_fill_(tensor([0]), -3, 9), ValueError, "index_fill_|axis -3"),
    (lambda x: x.index_fill_(tensor([0]), 0.5, 9), ValueError, "index_fill_|axis|0.5"),
    (lambda x: x.diagonal_scatter(x[:, 0], 0, 0, 2), AssertionError, "diagonal_scatter|axis2 2"),
    (lambda x: x.diagonal_scatter(x[:, 0], 0, 1, -1), AssertionError, "scatter|axis1 and axis2"),
    (lambda x: x.to_sparse_coo(3), ValueError, "to_sparse_coo|sparse_dim|3"),
    (lambda x: x.to_sparse_coo(0), ValueError, "to_sparse_coo|sparse_dim|0"),
]
SHAPES = [
    (lambda x: x + x.T, ValueError, "add|[2, 3]|[3, 2]"),
    (lambda x: x @ x, ValueError, "matmul|x|[2, 3]|y|[2, 3]"),
    (lambda x: x @ x[0, 0], ValueError, "matmul|y|[]"),
    (lambda x: x.reshape([4]), ValueError, "reshape|[2, 3]|[4]"),
    (lambda x: x.reshape([-1, -1]), ValueError, "reshape|[-1, -1]"),
    (lambda x: x.expand([4, 3]), ValueError, "expand|[2, 3]|[4, 3]"),
    (lambda x: wherry.concat([x, x.T]), ValueError, "concat|[3, 2]|[2, 3]"),
    (lambda x: wherry.concat([]), ValueError, "concat|x"),
    (lambda x: x[:0].max(), ValueError, "max|empty"),
    (lambda x: put(x, 0, [7, 8]), ValueError, "[2]|[3]"),
    (lambda x: x.item(), ValueError, "[2, 3]"),
    (lambda x: wherry.to_tensor([[1], [2, 3]]), ValueError, "to_tensor|data"),
    (lambda x: x.index_fill_(tensor([[0]]), 0, 9), ValueError, "index_fill_|index|[1, 1]"),
    (lambda x: x.index_fill_(tensor([0]), 0, x[0]), ValueError, "index_fill_|value|[3]"),
    (lambda x: x.index_sample(tensor([[0]])), ValueError, "index_sample|index|[1, 1]|[2, 3]"),
    (lambda x: x[0].index_sample(tensor([[0]])), ValueError, "index_sample|x|[3]"),
    (lambda x: x.diagonal_scatter(x[0, :1]), AssertionError, "diagonal_scatter|[1]|[2]"),
    (lambda x: x[0].diagonal_scatter(x[0]), AssertionError, "diagonal_scatter|x|[3]"),
    (lambda x: cross_entropy(x, tensor([0])), ValueError, "cross_entropy|label|[1]|[2, 3]"),
    (lambda x: tensor([1.0], grad=True).backward(x), ValueError, "backward|[1]|[2, 3]"),
    (lambda x: x[0].to_sparse_csr(), ValueError, "csr|[3]"),
    (lambda x: x.to_sparse_csr() @ x, ValueError, "matmul|[2, 3]|[2, 3]"),
    (lambda x: x.T.sparse_mask(x.to_sparse_csr()), ValueError, "mask_as|x|[3, 2]|mask|[2, 3]"),
    (
        lambda x: sparse.masked_matmul(x, x.T, x.to_sparse_csr()),
        ValueError,
        "masked_matmul|mask's shape [2, 3]",
    ),
    (lambda x: coo([0, 1], [1.0, 2.0]), ValueError, "coo_tensor|indices|[2]"),
    (lambda x: coo([[0, 1]], [1.0]), ValueError, "coo_tensor|values|[1]|2"),
    (lambda x: coo([[0, 1]], x, [2, 4]), ValueError, "coo_tensor|shape [2, 4]|values|[2, 3]"),
    (lambda x: coo([[0]], [1.0], [2, 2]), ValueError, "coo_tensor|shape [2, 2]"),
    (lambda x: csr([0, 2], [0, 1], [1.0], [1, 2]), ValueError, "csr_tensor|values|[1]|2"),
    (lambda x: csr([0, 1], [0], [1.0], [2]), ValueError, "csr_tensor|[2]"),
]
DTYPES = [
    (lambda x: x + x.astype("int64"), TypeError, "add|x is float32|y is int64"),
    (lambda x: x @ x.T.astype("float64"), TypeError, "matmul|float32|float64"),
    (lambda x: x.to_sparse_csr() @ x.T.astype("float64"), TypeError, "matmul|float32|float64"),
    (lambda x: wherry.concat([x, x > 0]), TypeError, "concat|float32|bool"),
    (lambda x: x & x, TypeError, "bitwise_and|float32"),
    (lambda x: (x * 1j).max(), TypeError, "max|complex64"),
    (lambda x: wherry.where(x, x, x), TypeError, "where|condition|float32"),
    (lambda x: x.astype("float7"), TypeError, "dtype|float7"),
    (lambda x: x.add("one"), TypeError, "add|y|'one'"),
    (lambda x: wherry.to_tensor(["one"]), TypeError, "to_tensor|data"),
    (lambda x: wherry.rand([1], "int32"), TypeError, "dtype|int32"),
    (lambda x: x.index_fill_(x[0], 0, 9), ValueError, "index_fill_|index|float32"),
    (lambda x: x.index_fill_([0], 0, 9), ValueError, "index_fill_|index|[0]"),
    (lambda x: x.index_sample(x.astype("int16")), ValueError, "index_sample|index|int16"),
    (lambda x: x.diagonal_scatter(tensor([7, 8])), TypeError, "diagonal_scatter|float32|int64"),
    (lambda x: coo([[0.5]], [1.0]), TypeError, "coo_tensor|indices|float32"),
    (lambda x: csr([0.0, 1.0], [0], [1.0], [1, 1]), TypeError, "csr_tensor|crows|float32"),
    (lambda x: sparse.cast(x.to_sparse_csr(), "float32"), TypeError, "cast|index_dtype|float32"),
    (lambda x: x.to_sparse_csr().exp(), TypeError, "exp|to_dense()"),
    (lambda x: x[0].to_sparse_coo().diag(), TypeError, "diag: |dense"),
    (lambda x: x.to_sparse_coo().diagflat(), TypeError, "diagflat: |dense"),
    (lambda x: x.sparse_mask(x), TypeError, "mask_as|mask must be sparse"),
    (lambda x: x.to_sparse_csr().indices(), SystemError, "indices|COO|CSR"),
]
ROW_POINTERS = [
    (lambda x: csr([0, 2, 1, 2], [0, 1], [1, 2], [3, 2]), ValueError, "csr_tensor|crows[2] is 1"),
    (lambda x: csr([0, 2], [0, 1], [1, 2], [2, 2]), ValueError, "csr_tensor|crows|3|2"),
    (lambda x: csr([1, 2], [0, 1], [1, 2], [1, 2]), ValueError, "csr_tensor|crows[0]|not 1"),
    (lambda x: csr([0, 3], [0, 1], [1, 2], [1, 2]), ValueError, "csr_tensor|crows[1] is 3"),
    (lambda x: csr([0, 1], [0, 1], [1, 2], [1, 2]), ValueError, "csr_tensor|crows|1|cols|2"),
    (lambda x: csr([0, 1, 1, 2], [0, 1], [1, 2], [2, 1, 2]), ValueError, "csr_tensor|crows[2]"),
    (lambda x: csr([0, 1, 0, 2**63 - 1], [0], [1], [2, 1, 2]), ValueError, "csr_tensor|crows[3]"),
]
SIZES = [
    (lambda x: wherry.zeros([HUGE, HUGE]), ValueError, f"shape [{HUGE}, {HUGE}]|too large"),
    (lambda x: wherry.zeros([2**62]), ValueError, f"shape [{2**62}]|too large"),
    (lambda x: wherry.zeros([2**64]), ValueError, "shape"),
    (lambda x: wherry.zeros([2, -1]), ValueError, "shape [2, -1]"),
    (lambda x: wherry.zeros([1] * 13), ValueError, "12"),
    (lambda x: x.reshape([2**63 - 1, 2**63 - 1, 6]), ValueError, "reshape|shape"),
    (lambda x: x.expand([HUGE, HUGE, 2, 3]), ValueError, "expand|too large"),
    (lambda x: wherry.zeros([HUGE, 0]) @ wherry.zeros([0, HUGE]), ValueError, "matmul|too large"),
    (lambda x: wherry.arange(0, 1e30), ValueError, "arange|1e+30"),
    (lambda x: coo([[0], [0]], [1.0], [HUGE, HUGE]).to_dense(), ValueError, "to_dense|too large"),
    (lambda x: coo([[0]], [1.0], [-2]), ValueError, "coo_tensor|-2"),
    (lambda x: sparse.cast(coo([[HUGE]], [1.0]), "int32"), ValueError, "cast|int32"),
    (lambda x: wherry.zeros([2**55]), MemoryError, f"float32|[{2**55}]"),
    (lambda x: coo([[0]], [1.0], [2**55]).to_dense(), MemoryError, f"to_dense|[{2**55}]"),
    (
        lambda x: coo([[0], [0]], [1.0], [2**55, 2]).to_sparse_csr().crows(),
        MemoryError,
        "crows|memory",
    ),
    (lambda x: coo([[0], [0]], [1.0], [2**55, 2]) @ x, MemoryError, "matmul"),
]
NUMBERS = [
    (lambda x: tensor([1, 2]) // tensor([1, 0]), ValueError, "floor_divide|y holds 0"),
    (lambda x: dropout(x, 1.5, inplace=True), ValueError, "dropout|p|1.5"),
    (lambda x: wherry.arange(0, 5, 0), ValueError, "arange|step 0"),
    (lambda x: wherry.randint(3, 3), ValueError, "randint|low (3)|high (3)"),
    (lambda x: wherry.normal(0, -1), ValueError, "normal|std|-1"),
    (lambda x: wherry.set_num_threads(0), ValueError, "set_num_threads|count|0"),
    (lambda x: wherry.set_num_threads(2**32 + 1), ValueError, f"set_num_threads|{2**32 + 1}"),
    (lambda x: wherry.set_device("abacus"), ValueError, "set_device|abacus"),
    (lambda x: wherry.optimizer.Adam(-1, parameters=[x]), ValueError, "Adam|learning_rate|-1"),
]
CASES = INDICES + AXES + SHAPES + DTYPES + ROW_POINTERS + SIZES + NUMBERS


@pytest.mark.parametrize(("call", "exception", "parts"), CASES, ids=[case[2] for case in CASES])
def test_bad_input(call, exception, parts):
    x = tensor(VALUES)
    with pytest.raises(exception, match=".*".join(map(re.escape, parts.split("|")))):
        call(x)
    assert_equal(x, VALUES)


def test_a_bad_index_late_in_a_long_list_stops_every_write():
    x, index = wherry.zeros([100_000, 4]), wherry.arange(100_001)
    with pytest.raises(IndexError, match="index 100000"):
        x.index_fill_(index, 0, 1)
    assert not x.numpy().any()


def test_a_state_with_one_bad_shape_loads_nothing():
    layer = wherry.nn.Linear(2, 3)
    before = layer.weight.numpy()
    with pytest.raises(ValueError, match="bias"):
        layer.set_state_dict({"weight": np.ones((2, 3)), "bias": np.ones(4)})
    assert_equal(layer.weight, before)


def wrong_calls():
    """For each function of tensors alone: an axis out of range, and shapes that do not fit."""
    for path, function in public_names().items():
        if not inspect.isfunction(function) or not re.match(
            r"wherry\.(\w+$|nn|sparse|linalg)", path
        ):
            continue
        if re.match(r"`[\w.]+` (in place|under another name)", function.__doc__):
            continue
        parameters = inspect.signature(function).parameters.values()
        needed = [p for p in parameters if p.default is p.empty and p.name != "axis"]
        if needed and all(p.annotation in ("Tensor", "Operand") for p in needed):
            first, *others = (p.name for p in needed)
            if "axis" in (p.name for p in parameters):
                yield function, dict.fromkeys([first, *others], (2, 3)), {"axis": 9}
            elif others:
                yield function, {first: (2, 3)} | dict.fromkeys(others, (5, 7)), {}


def test_an_error_names_the_function_that_was_called():
    named = {}
    for function, shapes, options in wrong_calls():
        try:
            function(**{name: wherry.ones(shape) for name, shape in shapes.items()}, **options)
        except ValueError as error:
            named[function.__name__.rstrip("_")] = str(error).partition(":")[0].rstrip("_")
    assert len(named) > 100
    assert {called: name for called, name in named.items() if name != called} == {}
