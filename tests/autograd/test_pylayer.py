"""Functions whose backward pass is written in Python."""

import gc
import weakref

import numpy as np
import pytest
from oracle import (
    LAYOUTS,
    assert_close,
    assert_equal,
    check_gradients,
    sample,
    sparse_tensor,
    tensor,
)
from programs import building, run

import wherry
from wherry import static
from wherry.autograd import PyLayer

pytestmark = pytest.mark.binding

X = sample((3,))


def layer(forward, backward):
    methods = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
    return type("Custom", (PyLayer,), methods).apply


class Polar(PyLayer):
    """Its backward pass reads its own outputs."""

    @staticmethod
    def forward(ctx, log_radius, angle, scale=1):
        x, y = (scale * log_radius.exp() * part for part in (angle.cos(), angle.sin()))
        ctx.save_for_backward(x, y)
        return x, "not a tensor", y

    @staticmethod
    def backward(ctx, dx, dy):
        x, y = ctx.saved_tensor()
        return dx * x + dy * y, dy * x - dx * y


def polar(log_radius, angle):
    x, _, y = Polar.apply(log_radius, scale=2, angle=angle)
    return x * y + x


def slopes_of(function):
    def slopes(*inputs):
        for x in inputs:
            x.stop_gradient = False
        return wherry.concat(wherry.grad(function(*inputs), inputs, create_graph=True))

    return slopes


@pytest.mark.parametrize("function", [polar, slopes_of(polar), slopes_of(slopes_of(polar))])
def test_three_orders_of_derivative_through_saved_outputs(function):
    check_gradients(function, X / 2, X[::-1], tolerance=1e-5)


def test_second_derivatives_through_a_saved_input():
    cube = layer(
        lambda ctx, x: ctx.save_for_backward(x) or x**3,
        lambda ctx, g: 3 * g * ctx.saved_tensor()[0] ** 2,
    )
    check_gradients(slopes_of(lambda x: cube(x).sin()), X, tolerance=1e-5)


def test_static_gradients_append_the_custom_rule():
    straight_through = layer(lambda ctx, x: x.floor(), lambda ctx, g: g)
    with building() as program:
        x = static.data("x", [-1], "float64")
        x.stop_gradient = False
        (first,) = static.gradients(straight_through(x) * 5 + Polar.apply(x, x)[2], x)
        (second,) = static.gradients(first, x)
    first, second = run(program, {"x": X}, [first, second])
    assert_close(first, 5 + np.exp(X) * (np.sin(X) + np.cos(X)))
    assert_close(second, 2 * np.exp(X) * np.cos(X))


def test_a_traced_function_keeps_the_rule_and_a_saved_one_says_that_it_cannot(tmp_path):
    function = layer(lambda ctx, x: x * 2, lambda ctx, g: g * 7)
    x = tensor(X, grad=True)
    out = wherry.jit.to_static(function)(x)
    out.backward()
    assert_equal(out, X * 2)
    assert_equal(x.grad, [7] * 3)

    wherry.jit.save(function, str(tmp_path / "model"), [x])
    out = wherry.jit.load(str(tmp_path / "model"))(x)
    assert_equal(out, X * 2)
    with pytest.raises(NotImplementedError, match="call the PyLayer eagerly"):
        out.backward()


def test_a_gradient_can_be_taken_inside_a_traced_function(deferring_all):
    function = layer(lambda ctx, x: x * 2, lambda ctx, g: g * 7)
    traced = wherry.jit.to_static(lambda x: wherry.grad(function(x) * x, x)[0])
    for x in (X, X + 1):
        assert_close(traced(tensor(x, grad=True)), 9 * x)


@pytest.mark.parametrize("materialize", [True, False])
def test_an_unused_output_gives_zeros_or_none(materialize):
    calls = []

    def forward(ctx, x):
        ctx.set_materialize_grads(materialize)
        order = x.argsort()
        ctx.mark_non_differentiable(order)
        return [x * 2, x * 3, order]

    x = tensor(X, grad=True)
    outputs = layer(forward, lambda ctx, *grads: calls.append(grads) or grads[1] * 3)(x)
    assert [y.stop_gradient for y in outputs] == [False, False, True]
    (outputs[1] + outputs[1]).backward()
    ((first, second, third),) = calls
    assert_equal(second, [2] * 3)
    assert_equal(x.grad, [6] * 3)
    assert [None if g is None else g.tolist() for g in (first, third)] == [
        [0] * 3 if materialize else None
    ] * 2


def test_lists_of_inputs_and_outputs():
    function = layer(
        lambda ctx, pair, z: ([pair[0] * 2, pair[1] * 3], z * 4),
        lambda ctx, grads, dz: ([grads[0] * 2, grads[1] * 3], dz * 4),
    )

    def joined(x, y, z):
        pair, last = function([x, y], z)
        return wherry.concat([*pair, last])

    check_gradients(joined, X, X, X)


def test_an_input_or_an_output_may_be_returned_twice():
    def forward(ctx, x):
        ctx.mark_not_inplace(x)
        y = x * 1
        return x, x, y, y

    x = tensor(X, grad=True)
    outputs = layer(forward, lambda ctx, a, b, c, d: a + 10 * b + 100 * c + 1000 * d)(x)
    sum(y * weight for y, weight in zip(outputs, (1, 2, 3, 4), strict=True)).backward()
    assert x.is_leaf
    assert_equal(x.grad, [4321] * 3)


def test_gradients_that_are_not_needed_may_be_none_or_left_off():
    x, y = tensor(X, grad=True), tensor(X, grad=True)
    layer(lambda ctx, *inputs: sum(inputs), lambda ctx, g: (None, g))(x, y, tensor(X)).backward()
    assert x.grad is None
    assert_equal(y.grad, [1] * 3)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_dense_gradient_of_a_sparse_input_is_read_at_its_entries(layout):
    x = sparse_tensor([[0, 1.0], [2, 0]], layout, grad=True)
    function = layer(
        lambda ctx, x: (x * 2, x * 3), lambda ctx, g, h: (g * 2 + h * 3).to_dense() + 10
    )
    function(x)[0].backward()
    assert x.grad.nnz() == 2
    assert_equal(x.grad, [[0, 12], [12, 0]])


def test_backward_may_run_a_pass_of_its_own():
    def backward(ctx, *grads):
        with wherry.enable_grad():
            x = ctx.x.detach()
            x.stop_gradient = False
            return wherry.grad([polar(x, x), x * x], x, grads)

    recomputed = layer(lambda ctx, x: setattr(ctx, "x", x) or (polar(x, x), x * x), backward)
    check_gradients(lambda x: wherry.concat(recomputed(recomputed(x)[1] / 4)), X)


def test_an_exception_passes_through_and_changes_no_gradient():
    x = tensor(X, grad=True)
    with pytest.raises(KeyError, match="forward"):
        layer(lambda ctx, x: {}["forward"], None)(x)
    assert wherry.is_grad_enabled()
    with pytest.raises(KeyError, match="backward"):
        (layer(lambda ctx, x: x * 2, lambda ctx, g: {}["backward"])(x) + x).backward()
    assert x.grad is None
    (x * 2).backward()
    assert_equal(x.grad, [2] * 3)


@pytest.mark.parametrize(
    ("forward", "backward", "message"),
    [
        (lambda ctx, x, y: None, None, "must return a tensor"),
        (lambda ctx, x, y: x + y, lambda ctx, g: g, "1 gradients for 2"),
        (lambda ctx, x, y: x + y, lambda ctx, g: (g, g, g), "3 gradients for 2"),
        (lambda ctx, x, y: x + y, lambda ctx, g: (g, 1), "gradient 1 must be a tensor"),
        (lambda ctx, x, y: x + y, lambda ctx, g: (g[:1], g), r"of shape \[3\]"),
    ],
)
def test_a_rule_that_returns_the_wrong_thing(forward, backward, message):
    x, y = tensor(X, grad=True), tensor(X, grad=True)
    with pytest.raises(ValueError, match=message):
        layer(forward, backward)(x, y).backward()


def test_a_missing_method_a_changed_tensor_and_a_second_pass_are_errors():
    with pytest.raises(NotImplementedError, match="define forward"):
        PyLayer.apply(tensor(X))
    leaf = tensor(X, grad=True)
    x = leaf * 1
    out = layer(lambda ctx, x: ctx.save_for_backward(x) or x * 2, lambda c, g: c.saved_tensor())(x)
    x[0] = 5
    with pytest.raises(RuntimeError, match="changed in place"):
        out.backward()
    out = Polar.apply(x, x)[0]
    out.backward(retain_graph=True)
    out.backward()
    with pytest.raises(RuntimeError, match="retain_graph"):
        out.backward()


def test_the_context_goes_with_the_last_output_and_needs_no_collector():
    contexts = []

    def forward(ctx, x):
        contexts.append(weakref.ref(ctx))
        return Polar.forward(ctx, x, x)

    function = layer(forward, lambda ctx, *grads: sum(Polar.backward(ctx, *grads)))
    gc.disable()
    try:
        x = tensor(X, grad=True)
        out = function(x)[0]
        slope = wherry.grad(out, x, create_graph=True)
        assert contexts[0]() is not None
        del out, slope
        assert contexts[0]() is None
    finally:
        gc.enable()
