"""Writing into tensors, and what that means for gradients."""

import numpy as np
import pytest
from oracle import assert_equal, check_gradients, sample, tensor

import wherry

WRITES = {
    "subscript": lambda x: x.__setitem__(0, 9),
    "view": lambda x: x.reshape([1, 2])[0].__setitem__(0, 9),
    "detach": lambda x: x.detach().__setitem__(0, 9),
    "index_fill_": lambda x: x.index_fill_(tensor([0]), 0, 9),
    "set_value": lambda x: x.set_value([9, 9]),
    "assign": lambda x: wherry.assign(tensor([9.0, 9.0]), x),
}


@pytest.mark.parametrize("write", WRITES)
def test_a_write_that_would_spoil_a_gradient_is_an_error(write):
    x, factor = tensor([1.0, 2.0], grad=True), tensor([3.0, 4.0])
    y = x * factor
    WRITES[write](factor)
    with pytest.raises(RuntimeError, match="changed in place"):
        y.backward()
    assert x.grad is None


@pytest.mark.parametrize("write", WRITES)
def test_a_write_to_a_tensor_that_no_gradient_needs_is_harmless(write):
    x, term = tensor([1.0, 2.0], grad=True), tensor([3.0, 4.0])
    y = x + term
    WRITES[write](term)
    y.backward()
    assert term[0].item() == 9
    assert_equal(x.grad, [1, 1])


def test_changing_a_saved_output_or_index_is_an_error():
    x, index = tensor([1.0, 2.0], grad=True), tensor([0])
    exponential, selected = x.exp(), x.index_select(index)
    exponential[0] = index[0] = 1
    for y in (exponential, selected):
        with pytest.raises(RuntimeError, match="changed in place"):
            y.backward()


def test_a_failed_write_spoils_no_gradient():
    x, factor = tensor([1.0, 2.0], grad=True), tensor([3.0, 4.0])
    y = x * factor
    with pytest.raises(IndexError):
        factor.index_fill_(tensor([0, 2]), 0, 9)
    y.backward()
    assert_equal(x.grad, [3, 4])


def test_a_trainable_leaf_changes_only_under_no_grad():
    x = tensor([1.0, 2.0], grad=True)
    for target in (x, x[:1]):
        with pytest.raises(ValueError, match="leaf"):
            target[0] = 9
    assert_equal(x, [1, 2])
    with wherry.no_grad():
        x[0] = 9
    assert_equal(x, [9, 2])
    assert x.is_leaf and not x.stop_gradient


def test_assignment_is_differentiable_in_both_sides():
    def assigned(x, value):
        y = x * 2
        y[1:, ::2] = value
        y[0] = y[2]
        return y

    check_gradients(assigned, sample((3, 4)), sample((2,), seed=1))


def test_a_constant_joins_the_graph_when_a_trainable_value_is_written():
    value, x = tensor(2.0, grad=True), wherry.zeros([3])
    x[1:] = value
    x.backward()
    assert_equal(value.grad, 2)


@pytest.mark.parametrize("stale", ["base", "view"])
def test_a_write_through_an_alias_gives_the_right_gradient_or_an_error(stale):
    x = tensor([1.0, 2.0], grad=True)
    base = x * 2
    view = base[:]
    written, read = (view, base) if stale == "base" else (base, view)
    written[0] = 0
    try:
        read.sum().backward()
    except RuntimeError as error:
        assert "changed in place" in str(error)
    else:
        assert_equal(x.grad, [0, 2])


@pytest.mark.parametrize("size", [5, 400])
def test_overlapping_source_and_target(size):
    values = sample((size, size))
    x = tensor(values)
    for a in (x, values):
        a[1:] = a[:-1]
        a[:] = a.T
        a[:, ::-1] = a
    assert_equal(x, values)


def test_an_index_may_be_the_tensor_that_it_fills():
    x = tensor([1, 2, 0])
    assert_equal(x.index_fill_(x, 0, 10**9), np.full(3, 10**9))


def test_a_written_value_is_cast():
    x = wherry.zeros([2], "int32")
    x[0], x[1] = 2.9, tensor(-3.5)
    assert_equal(x, [2, -3], "int32")


def test_arithmetic_in_place_reaches_views_and_keeps_gradients():
    w = wherry.to_tensor([2.0, 4.0], stop_gradient=False)
    y = w * 1
    y.add_(1).multiply_(w).subtract_(w).divide_(2).scale_(3)
    y.sum().backward()
    assert y.tolist() == [6, 24]
    assert w.grad.tolist() == [6, 12]

    with wherry.no_grad():
        w.subtract_(w.grad)
        w[1:].fill_(5)
    w.grad.zero_()
    assert (w.tolist(), w.grad.tolist(), w.stop_gradient) == ([-4, 5], [0, 0], False)


def test_arithmetic_in_place_refuses_another_shape_or_dtype():
    x = wherry.to_tensor([1, 2])
    with pytest.raises(ValueError, match="shape"):
        x.add_(wherry.ones([2, 2], "int64"))
    with pytest.raises(TypeError, match="float32"):
        x.divide_(2)
    assert x.tolist() == [1, 2]


@pytest.mark.parametrize("write", [wherry.Tensor.copy_, lambda x, value: wherry.assign(value, x)])
def test_a_parameter_takes_a_whole_value_and_stays_a_leaf(write):
    x, source = tensor([1.0, 2.0], grad=True), tensor([3.0, 4.0], grad=True)
    write(x, source)
    (x * x).sum().backward()
    assert (x.is_leaf, x.grad.tolist(), source.grad) == (True, [6, 8], None)


def test_a_copy_passes_a_gradient_only_through_a_tensor_with_a_history():
    x, source = tensor([1.0, 2.0], grad=True), tensor([3.0, 4.0], grad=True)
    assert wherry.zeros([2], source.dtype).copy_(source).stop_gradient
    (x * 2).copy_(source).sum().backward()
    assert source.grad.tolist() == [1, 1]
