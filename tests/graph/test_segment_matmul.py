"""Runs of rows, each times its own matrix."""

from functools import partial

import numpy as np
import pytest
from fault_injection import check_in_turn
from graphs import assert_agree, check_slopes, with_gradients
from numpy.testing import assert_allclose, assert_array_equal
from switches import composing, threads

import wherry
from wherry.graph import segment_matmul
from wherry.static import InputSpec

LENGTHS = [0, 1, 150, 0, 2300, 7, 0]


def case(lengths=LENGTHS, features=19, width=21):
    rng, ptr = np.random.default_rng(0), np.cumsum([0, *lengths])
    shapes = {
        "inputs": (ptr[-1], features),
        "other": (len(lengths), features, width),
        "bias": (len(lengths), width),
    }
    return ptr, {name: rng.normal(size=shape) for name, shape in shapes.items()}


def oracle(ptr, inputs, other, bias):
    out = np.zeros((len(inputs), other.shape[2]))
    for i, rows in enumerate(map(slice, ptr, ptr[1:])):
        out[rows] = inputs[rows] @ other[i] + bias[i]
    return out


@pytest.mark.kernel
@pytest.mark.parametrize(
    "sizes",
    [(LENGTHS, 19, 21), ([3, 40], 300, 1), ([5], 1, 40), ([0, 0], 3, 2), ([], 3, 2), ([2], 0, 3)],
)
def test_values_and_gradients(sizes):
    ptr, arrays = case(*sizes)
    run = partial(with_gradients, partial(segment_matmul, ptr=ptr), arrays)
    found = run("float64")

    assert_allclose(found["result"], oracle(ptr, **arrays), 1e-11, 1e-11)
    check_slopes(partial(oracle, ptr), arrays, found)
    assert_agree(run("float32"), found, 1e-5)
    assert_agree(run("float16"), found, 1e-2)
    with composing():
        assert_agree(run("float64"), found, 1e-12)


@pytest.mark.kernel
def test_the_thread_count_changes_no_bit():
    ptr, arrays = case([5000, 3, 4000], 32, 32)
    runs = []
    for count in (1, 3):
        with threads(count):
            runs.append(with_gradients(partial(segment_matmul, ptr=ptr), arrays, "float32"))
    assert_agree(*runs, 0)


def test_second_derivatives():
    ptr, arrays = case([2, 0, 3], 3, 2)
    del arrays["bias"]

    def penalty(product, inputs, other):
        grads = wherry.grad((product(inputs, other) ** 2).sum(), [inputs, other], create_graph=True)
        return sum((grad**2).sum() for grad in grads)

    def by_hand(x, other):
        return wherry.concat([x[:2] @ other[0], x[2:] @ other[2]])

    found, expected = (
        with_gradients(partial(penalty, product), arrays, "float64")
        for product in (lambda x, other: segment_matmul(x, ptr, other), by_hand)
    )
    assert_agree(found, expected, 1e-12)


def test_strided_operands():
    x, other = wherry.arange(6.0).reshape([2, 3]).t(), wherry.eye(2).expand([2, 2, 2])
    ptr = wherry.to_tensor([0, 9, 1, 9, 3], "int32")[::2]
    assert_array_equal(segment_matmul(x, ptr, other).numpy(), x.numpy())


def test_on_a_device(device):
    ptr, arrays = case()
    run = partial(with_gradients, partial(segment_matmul, ptr=ptr), arrays, "float32")
    assert_agree(run(place=device), run(), 1e-5)


def test_a_saved_function_takes_any_segments_and_checks_them(tmp_path):
    specs = [[None, 19], [None], [None, 19, 21], [None, 21]]
    specs = [InputSpec(shape, "int64" if len(shape) == 1 else "float64") for shape in specs]
    wherry.jit.save(segment_matmul, tmp_path / "f", specs)
    ptr, arrays = case()
    x, other, bias = map(wherry.to_tensor, arrays.values())
    loaded = wherry.jit.load(tmp_path / "f")

    out = loaded(x, wherry.to_tensor(ptr), other, bias)

    assert_allclose(out.numpy(), oracle(ptr, **arrays), 1e-11, 1e-11)
    with pytest.raises(ValueError, match=r"ptr\[5\] is 4902"):
        loaded(x, wherry.to_tensor(ptr * 2), other, bias)


def test_each_allocation_may_fail():
    ptr, arrays = case([3, 0, 1100], 4, 4)
    tensors = {name: wherry.to_tensor(a, stop_gradient=False) for name, a in arrays.items()}
    ptr = wherry.to_tensor(ptr)

    def work():
        return wherry.grad(segment_matmul(ptr=ptr, **tensors), [*tensors.values()])

    check_in_turn(work)
    with composing():
        check_in_turn(work)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"ptr": [1, 2, 5]}, r"ptr must rise from 0 to the 5 rows of inputs, but ptr\[0\] is 1"),
        ({"ptr": [0, -1, 5]}, r"ptr\[1\] is -1"),
        ({"ptr": [0, 6, 5]}, r"ptr\[1\] is 6"),
        ({"ptr": [0, 2, 4]}, r"ptr\[2\] is 4"),
        ({"ptr": []}, "ptr must begin with 0, but is empty"),
        ({"ptr": [0, 5]}, r"other must have shape \[segments, features, width\] for ptr of shape"),
        ({"inputs": wherry.ones([5])}, r"inputs must have shape \[rows, features\], not \[5\]"),
        ({"other": wherry.ones([2, 4, 4])}, r"not \[2, 4, 4\]"),
        ({"other": wherry.ones([2, 3, 4], "float64")}, "float64"),
        ({"bias": wherry.ones([4])}, r"bias must have shape \[segments, width\]"),
    ],
)
def test_bad_input_is_named(change, message):
    good = {"inputs": wherry.ones([5, 3]), "ptr": [0, 2, 5], "other": wherry.ones([2, 3, 4])}
    with pytest.raises((ValueError, TypeError), match=f"segment_matmul: .*{message}"):
        segment_matmul(**good | change)
