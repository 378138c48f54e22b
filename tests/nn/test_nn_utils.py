"""`nn.utils`, against NumPy."""

import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from programs import building

import wherry
from wherry import jit, nn, static
from wherry.nn import utils

W = np.array([[3, 0, 4], [5, 12, 0]], "float32")
GRADS = np.array([[0, 0], [4, 4], [0, 0], [-3, -3]]), np.array([2, -6])


def with_grads():
    table, w = nn.Embedding(4, 2, sparse=True), nn.Parameter([0.0, 0.0])
    (table(wherry.to_tensor([1, 3, 1])) * wherry.to_tensor([[1.0], [-3], [3]])).sum().backward()
    w.backward(wherry.to_tensor([2.0, -6.0]))
    return [table.weight, w, nn.Parameter([1.0])]


def check_grads(parameters, function):
    assert parameters[0].grad.is_sparse()
    for parameter, grad in zip(parameters, GRADS, strict=False):
        assert_allclose(parameter.grad.to_dense().numpy(), function(grad), 1e-5)


@pytest.mark.parametrize("order", [1, 2, 3, np.inf])
@pytest.mark.parametrize("most", [2, 100])
def test_clip_grad_norm_sums_repeated_rows_first(order, most):
    norm = np.linalg.norm(np.concatenate([grad.ravel() for grad in GRADS]), order)
    parameters = with_grads()
    assert utils.clip_grad_norm_(iter(parameters), most, order).item() == pytest.approx(norm)
    check_grads(parameters, lambda grad: grad * min(1, most / norm))


def test_clip_grad_norm_can_refuse_an_infinite_gradient():
    w = nn.Parameter([0.0, 0.0])
    w.backward(wherry.to_tensor([np.inf, 1]))
    with pytest.raises(RuntimeError, match="norm is inf"):
        utils.clip_grad_norm_(w, 1, error_if_nonfinite=True)
    assert w.grad.tolist() == [np.inf, 1]


def test_clip_grad_value_sums_repeated_rows_first():
    utils.clip_grad_value_(parameters := with_grads(), 3.5)
    check_grads(parameters, lambda grad: grad.clip(-3.5, 3.5))


def test_parameters_go_to_a_vector_and_back():
    layer, vector = nn.Linear(2, 2), wherry.arange(6).astype("float32")
    utils.vector_to_parameters(vector, layer.parameters())
    assert (layer.weight.tolist(), layer.bias.tolist()) == ([[0, 1], [2, 3]], [4, 5])
    assert utils.parameters_to_vector(layer.parameters()).tolist() == vector.tolist()
    with pytest.raises(ValueError, match=r"shape \[6\], not \[5\]"):
        utils.vector_to_parameters(vector[1:], layer.parameters())


def linear():
    return nn.Linear(2, 3, nn.initializer.Assign(W), False)


def test_weight_norm_trains_lengths_and_directions_apart():
    layer = utils.weight_norm(linear())
    assert list(layer.state_dict()) == ["weight_v", "weight_g"]
    assert_allclose(layer.weight_g.numpy(), [5, 13])
    layer.weight_g.set_value(np.array([10, 13], "float32"))
    layer(wherry.eye(2)).sum().backward()
    assert_allclose(layer.weight_g.grad.numpy(), [7 / 5, 17 / 13], 1e-6)
    assert_allclose((layer.weight_v.grad.numpy() * W).sum(1), 0, atol=1e-5)
    utils.remove_weight_norm(layer)
    assert list(layer.state_dict()) == ["weight"]
    assert_allclose(layer(wherry.eye(2)).numpy(), W * [[2], [1]], 1e-6)


def test_spectral_norm_divides_by_the_largest_singular_value():
    wherry.seed(0)
    layer = utils.spectral_norm(linear(), n_power_iterations=10)
    out = layer(wherry.eye(2)) + layer(wherry.eye(2))
    out.square().sum().backward()
    assert_allclose(out.numpy() / 2, W / np.linalg.norm(W, 2), 1e-5)
    assert_allclose((layer.weight_orig.grad.numpy() * W).sum(), 0, atol=1e-4)


@pytest.mark.parametrize("normed", [utils.weight_norm, utils.spectral_norm])
def test_a_normed_layer_is_copied_and_saved(normed, tmp_path):
    layer, x = normed(linear()), wherry.eye(2)
    wanted = layer(x).numpy()
    jit.save(layer.eval(), tmp_path / "layer", [x])
    copies = [copy.deepcopy(layer), pickle.loads(pickle.dumps(layer)), jit.load(tmp_path / "layer")]
    for other in [*copies, jit.to_static(layer)]:
        assert_allclose(other(x).numpy(), wanted, 1e-6)
    assert_array_equal(layer.weight.numpy() != 0, W != 0)


def test_weight_norm_in_a_program():
    with building() as program:
        out = utils.weight_norm(linear())(static.data("x", [-1, 2]))
        startup = static.default_startup_program()
    static.Executor().run(startup)
    assert_allclose(static.Executor().run(program, {"x": np.eye(2, dtype="f")}, [out])[0], W, 1e-6)
