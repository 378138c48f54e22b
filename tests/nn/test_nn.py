"""Activations, dropout, losses and layers."""

import copy

import numpy as np
import pytest
from oracle import (
    FLOATS,
    LAYOUTS,
    array,
    assert_close,
    assert_equal,
    check_gradients,
    sample,
    sparse_tensor,
    tensor,
    thinned,
)

import wherry
from wherry import nn
from wherry.nn import functional

pytestmark = pytest.mark.kernel


def log_softmax(x, axis=-1):
    shifted = x.astype(float) - x.max(axis, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis, keepdims=True))


ACTIVATIONS = {
    "relu": (nn.ReLU(), lambda x: np.maximum(x, 0)),
    "relu6": (nn.ReLU6(), lambda x: np.clip(x, 0, 6)),
    "leaky_relu": (nn.LeakyReLU(0.2), lambda x: np.where(x < 0, 0.2 * x, x)),
    "sigmoid": (functional.sigmoid, lambda x: 1 / (1 + np.exp(-x))),
    "softmax": (nn.Softmax(), lambda x: np.exp(log_softmax(x))),
    "softmax of axis 1": (nn.Softmax(1), lambda x: np.exp(log_softmax(x, 1))),
    "log_softmax": (lambda x: functional.log_softmax(x, 0), lambda x: log_softmax(x, 0)),
}


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_activations(name):
    function, reference = ACTIVATIONS[name]
    for dtype in FLOATS:
        values = sample((3, 4, 19), dtype, -8, 8)
        assert_close(function(tensor(values, dtype)), reference(values.astype(float)), dtype)
    check_gradients(function, sample((2, 3, 2), low=-8, high=8))


def test_the_corners_of_relu_and_relu6_pass_no_gradient():
    for function, expected in ((functional.relu, [0, 1, 1]), (functional.relu6, [0, 1, 0])):
        x = tensor([0.0, 3.0, 6.0], grad=True)
        function(x).backward()
        assert_equal(x.grad, expected)


def test_relu_is_a_method_too():
    x = tensor([-2.0, 0.0, 3.0], grad=True)
    y = x * 2
    assert y.relu_() is y
    assert_equal(y, [0, 0, 6])
    (x.relu() + y).backward()
    assert_equal(x.grad, [0, 0, 3])


def test_extreme_scores_do_not_overflow():
    x = tensor([[1e4, 0, -np.inf]], grad=True)
    assert_equal(functional.softmax(x), [[1, 0, 0]])
    assert_equal(functional.sigmoid(x), [[1, 0.5, 0]])
    loss = functional.cross_entropy(x, tensor([1]))
    loss.backward()
    assert_equal(loss, 1e4)
    assert_equal(x.grad, [[1, -1, 0]])


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("p", [0.2, 0.5, 0.875])
def test_dropout_scales_what_it_keeps(p, dtype):
    wherry.seed(0)
    x = tensor(np.ones((200, 201)), dtype, grad=True)
    out = functional.dropout(x, p)
    out.backward()
    kept = array(out) != 0
    assert abs(kept.mean() - (1 - p)) < 0.01
    assert_equal(out, kept / (1 - p), dtype)
    assert_equal(x.grad, array(out), dtype)
    assert (array(functional.dropout(x, p)) != array(out)).any()


def test_dropout_with_no_probability_is_the_tensor_itself():
    x = wherry.ones([2])
    assert nn.Dropout(0.0)(x) is x
    assert nn.Dropout(0.5).eval()(x) is not x


def test_dropout_modes_and_limits():
    wherry.seed(0)
    x = wherry.ones([50, 4])
    assert_equal(nn.Dropout().eval()(x), np.ones((50, 4)))
    assert_equal(functional.dropout(x * np.inf, 1), np.zeros((50, 4)))
    assert_equal(nn.Dropout(0.25, mode="downscale_in_infer").eval()(x), np.full((50, 4), 0.75))
    assert set(nn.Dropout(mode="downscale_in_infer")(x).numpy().flat) == {0, 1}
    assert {tuple(row) for row in functional.dropout(x, axis=0).tolist()} == {(0,) * 4, (2,) * 4}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_dropout_of_a_sparse_tensor(layout):
    wherry.seed(0)
    values = thinned(np.ones((80, 80)))
    out = array(functional.dropout(sparse_tensor(values, layout)))
    assert set(out[values == 0]) == {0} and set(out[values == 1]) == {0, 2}
    assert abs(out.sum() / values.sum() - 1) < 0.08


@pytest.mark.parametrize("reduction", ["none", "mean", "sum"])
@pytest.mark.parametrize("weighted", [False, True])
def test_cross_entropy_with_class_numbers(weighted, reduction):
    scores, labels = sample((5, 3)), np.array([0, 2, -100, 1, 2])
    weight = np.array([1.0, 2.0, 5.0]) if weighted else np.ones(3)
    shares = np.where(labels < 0, 0, weight[labels.clip(0)])
    each = -shares * log_softmax(scores)[range(5), labels.clip(0)]
    expected = {"none": each, "sum": each.sum(), "mean": each.sum() / shares.sum()}[reduction]
    loss = nn.CrossEntropyLoss(tensor(weight) if weighted else None, reduction=reduction)
    assert_close(loss(tensor(scores), tensor(labels)), expected)
    check_gradients(lambda x: loss(x, tensor(labels, "int32")), scores)


@pytest.mark.parametrize("dtype", FLOATS)
def test_cross_entropy_forms(dtype):
    scores, labels = sample((2, 3, 4), dtype), np.array([[0, 1, 2, 0], [2, 2, 1, 0]])
    x, logs, hot = tensor(scores, dtype), log_softmax(scores, 1), np.eye(3)[labels].swapaxes(1, 2)
    for target, inputs, label, options in [
        (hot, x, tensor(labels), {}),
        (hot, x, tensor(labels[:, None]), {}),
        (hot, tensor(np.exp(logs), dtype), tensor(labels), {"use_softmax": False}),
        (0.7 * hot + 0.1, x, tensor(labels), {"label_smoothing": 0.3}),
        (hot / 4 + 0.25, x, tensor(hot / 4 + 0.25, dtype), {"soft_label": True}),
    ]:
        out = functional.cross_entropy(inputs, label, axis=1, **options)
        assert_close(out, -(target * logs).sum(1).mean(), dtype, slack=2)


def test_a_half_precision_loss_over_many_samples():
    loss = functional.cross_entropy(
        wherry.zeros([70_000, 4], "float16"), wherry.zeros([70_000], "int64")
    )
    assert_close(loss, np.log(4), "float16")


def test_linear():
    wherry.seed(0)
    layer, x = nn.Linear(100, 50), sample((2, 3, 100), "float32")
    weight = layer.weight.numpy()
    assert 0.19 < abs(weight).max() <= 0.2
    assert_equal(layer.bias, np.zeros(50), "float32")
    layer.bias.set_value(np.arange(50))
    out = layer(tensor(x))
    out.backward()
    assert_close(out, x @ weight + np.arange(50))
    assert_close(layer.weight.grad, np.outer(x.sum((0, 1)), np.ones(50)))
    assert_equal(layer.bias.grad, np.full(50, 6))


def network():
    return nn.Sequential(nn.Linear(3, 4), nn.Dropout(), nn.Linear(4, 2, bias_attr=False))


def test_a_layer_lists_each_parameter_once():
    model = network()
    model.again = model[0]
    assert [name for name, _ in model.named_parameters()] == ["0.weight", "0.bias", "2.weight"]
    assert not any(layer.training for layer in model.eval().sublayers())


def test_state_moves_between_layers_by_copy():
    source, target, x = network().eval(), network().eval(), tensor(sample((5, 3), "float32"))
    expected, twin = source(x).numpy(), copy.deepcopy(source)
    assert target.set_state_dict(source.state_dict()) == ([], [])
    source[0].weight.set_value(np.zeros((3, 4)))
    assert_equal(target(x), expected)
    assert_equal(twin(x), expected)
    assert len(twin.parameters()) == 3


def test_a_layer_takes_its_own_tensors_swapped():
    layer = nn.Sequential(nn.Linear(2, 2), nn.Linear(2, 2))
    first, second = layer[0].weight, layer[1].weight
    expected = second.numpy(), first.numpy().T
    layer.set_state_dict({"0.weight": second, "1.weight": first.T})
    np.testing.assert_array_equal([first.numpy(), second.numpy()], expected)


def test_a_strict_load_of_other_names_changes_nothing():
    layer = wherry.nn.Linear(1, 2)
    with pytest.raises(RuntimeError, match=r"\['weight'\]"):
        layer.load_state_dict({"bias": wherry.ones([2])})
    assert layer.bias.tolist() == [0, 0]
