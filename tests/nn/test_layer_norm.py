"""Layer normalisation against NumPy and finite differences."""

import pickle

import numpy as np
import pytest
from fault_injection import check_in_turn
from numpy.testing import assert_allclose, assert_array_equal
from oracle import array, check_gradients, on_each_thread_count, sample, tensor

import wherry
from wherry import nn
from wherry.nn import functional as F


def standardized(x, axes=-1, epsilon=1e-5):
    x = x.astype(float)
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + epsilon)


@pytest.mark.kernel
@pytest.mark.parametrize("length", [1, 3, 8, 33, 1000, 300_001])
@pytest.mark.parametrize("offset", [0, 1e4])
def test_a_row_is_right_however_long_and_far_from_zero(length, offset):
    x = (sample([3, length]) + offset).astype("float32")
    assert_allclose(F.layer_norm(tensor(x), length).numpy(), standardized(x), atol=2e-5)


def test_a_constant_row_gives_the_bias_and_a_nan_spoils_only_its_row():
    x = wherry.to_tensor([[0.1] * 7, [1e30] * 7, [float("nan")] + [0] * 6])
    y = F.layer_norm(x, 7, bias=wherry.ones([7])).numpy()
    assert_allclose(y[:2], 1, atol=1e-6)
    assert np.isnan(y[2]).all()


@pytest.mark.kernel
def test_the_gradients_of_many_rows_are_right_on_any_thread_count():
    x, g, w = (
        sample(shape, "float32", 1, 2, i) for i, shape in enumerate([[200_000, 5]] * 2 + [[5]])
    )

    def gradients():
        leaves = [tensor(x, grad=True), tensor(w, grad=True), tensor(w, grad=True)]
        F.layer_norm(leaves[0], 5, *leaves[1:]).backward(tensor(g))
        return wherry.concat([leaf.grad.reshape([-1, 5]) for leaf in leaves])

    found = array(on_each_thread_count(gradients))
    assert_allclose(found[-2], (g * standardized(x)).sum(0), atol=0.05)
    assert_allclose(found[-1], g.sum(0, dtype=float), 1e-6)


def test_second_derivatives():
    def slopes(x, w):
        x.stop_gradient = False
        (grad,) = wherry.grad((F.layer_norm(x, 4, w) ** 3).sum(), x, create_graph=True)
        return grad

    check_gradients(slopes, sample([3, 4]), sample([4], seed=1), tolerance=1e-5)


def test_an_empty_batch_gives_zero_gradients():
    layer = nn.LayerNorm(3)
    y = layer(wherry.zeros([0, 3]))
    y.sum().backward()
    assert y.shape == [0, 3]
    assert_array_equal(layer.weight.grad.numpy(), [0, 0, 0])


def test_the_layer_has_flat_parameters_and_survives_saving(tmp_path):
    layer = nn.LayerNorm([2, 3], 0.5, bias_attr=False)
    assert {name: p.shape for name, p in layer.state_dict().items()} == {"weight": [6]}
    wherry.jit.save(layer, str(tmp_path / "m"), [wherry.static.InputSpec([None, 2, 3])])
    x = sample([5, 2, 3], "float32")
    for model in layer, wherry.jit.load(str(tmp_path / "m")), pickle.loads(pickle.dumps(layer)):
        assert_allclose(model(tensor(x)).numpy(), standardized(x, (1, 2), 0.5), atol=1e-6)


@pytest.mark.parametrize("wrong", [(3, 2), (1, 6), (6, 1), (1, 3), (2, 4)])
def test_a_program_checks_each_unknown_size_as_it_runs(tmp_path, wrong):
    spec = wherry.static.InputSpec([None, None, None])
    wherry.jit.save(lambda x: F.layer_norm(x, [2, 3]), str(tmp_path / "m"), [spec])
    model = wherry.jit.load(str(tmp_path / "m"))
    x = sample([5, 2, 3], "float32")
    assert_allclose(model(tensor(x)).numpy(), standardized(x, (1, 2)), atol=1e-6)
    with pytest.raises(ValueError, match="shape"):
        model(wherry.ones([5, *wrong]))


@pytest.mark.parametrize("shape", [-1, [-2, -3], [], 3.0, "ab", None])
def test_the_layer_refuses_a_bad_shape(shape):
    with pytest.raises((TypeError, ValueError), match="LayerNorm: normalized_shape must be"):
        nn.LayerNorm(shape)


def test_a_failed_allocation_loses_nothing():
    def work():
        x, w = tensor(sample([4, 3], "float16"), grad=True), tensor(sample([3]), grad=True)
        return wherry.grad((F.layer_norm(x, 3, w) * x).sum(), [x, w])

    check_in_turn(work)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([4], r"normalized_shape \[4\] must be the last sizes of x, which has shape \[2, 3\]"),
        ([[]], r"normalized_shape \[\]"),
        ([[1, 2, 3]], r"normalized_shape \[1, 2, 3\]"),
        ([3, wherry.ones([2])], r"weight of shape \[2\] must have 3 elements"),
        ([3, None, wherry.ones([1])], r"bias of shape \[1\] must have 3 elements"),
        ([[2, 3], wherry.ones([3, 2])], r"weight of shape \[3, 2\] must be flat or have shape"),
        ([3, None, None, -1], "epsilon must be at least 0, not -1"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=f"layer_norm: {message}"):
        F.layer_norm(wherry.ones([2, 3]), *arguments)
