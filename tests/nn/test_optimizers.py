"""SGD, Adam and AdamW against their formulas."""

import numpy as np
import pytest
from oracle import FLOATS, assert_close, assert_equal, sample, sparse_tensor, tensor

from wherry.optimizer import SGD, Adam, AdamW

pytestmark = pytest.mark.kernel


def reference(rule, value, grads, rate, decay):
    first = second = 0
    for count, grad in enumerate(grads, 1):
        if rule is AdamW:
            value = value * (1 - rate * decay)
        else:
            grad = grad + decay * value
        if rule is not SGD:
            first, second = 0.9 * first + 0.1 * grad, 0.999 * second + 0.001 * grad**2
            grad = first / (1 - 0.9**count) / (np.sqrt(second / (1 - 0.999**count)) + 1e-8)
        value = value - rate * grad
    return value


def descend(optimizer, parameter, grads):
    for grad in grads:
        parameter.backward(tensor(grad).astype(parameter.dtype))
        optimizer.step()
        optimizer.clear_grad()


@pytest.mark.parametrize("decay", [0.0, 0.25])
@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("rule", [SGD, Adam, AdamW])
def test_steps(rule, dtype, decay):
    start, grads = sample((3, 13), dtype), sample((4, 3, 13), dtype, seed=1)
    parameter = tensor(start, dtype, grad=True)
    descend(rule(0.125, parameters=[parameter], weight_decay=decay), parameter, grads)
    expected = reference(rule, start.astype(float), grads.astype(float), 0.125, decay)
    assert_close(parameter, expected, dtype, slack=2)


@pytest.mark.parametrize("rule", [SGD, Adam])
def test_a_parameter_may_be_strided_or_sparse(rule):
    start, grads = sample((3, 2)), sample((2, 3, 2), seed=1)
    for parameter in (tensor(start.T).T, sparse_tensor(start, "csr")):
        parameter.stop_gradient = False
        descend(rule(0.1, parameters=[parameter]), parameter, grads)
        assert_close(parameter, reference(rule, start, grads, 0.1, 0))


def test_groups_have_their_own_settings():
    a, b, idle = (tensor([4.0], grad=True) for _ in range(3))
    groups = [{"params": [a, idle], "weight_decay": 0.5}, {"params": [b], "learning_rate": 0.25}]
    optimizer = SGD(1.0, groups)
    optimizer.set_lr(0.5)
    (a + b).backward()
    optimizer.step()
    assert [x.item() for x in (a, b, idle)] == [2.5, 3.875, 4]


def test_adam_resumes_from_its_state():
    start, grads = sample((5,)), sample((4, 5), seed=1)
    parameter = tensor(start, grad=True)
    first, second = Adam(0.1, parameters=[parameter]), Adam(0.1, parameters=[parameter])
    descend(first, parameter, grads[:2])
    second.set_state_dict(first.state_dict())
    descend(second, parameter, grads[2:])
    assert_close(parameter, reference(Adam, start, grads, 0.1, 0))


@pytest.mark.parametrize("rule", [SGD, Adam])
def test_a_step_outdates_the_graph_and_keeps_the_gradient(rule):
    x = tensor([3.0], grad=True)
    y = x * x
    y.backward(retain_graph=True)
    rule(0.1, parameters=[x], weight_decay=0.5).step()
    assert_equal(x.grad, [6])
    with pytest.raises(RuntimeError, match="changed in place"):
        y.backward()
