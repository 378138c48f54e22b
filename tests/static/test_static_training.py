"""Parameters, the startup program and `minimize`."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import assert_close, sample, tensor
from programs import building, run

import wherry
from wherry import nn, optimizer, static
from wherry.nn import functional

FEED = {"x": sample((8, 3), "float32"), "label": sample((8,), "int64") % 2}


def network():
    return nn.Sequential(nn.Linear(3, 5), nn.ReLU(), nn.Dropout(0.25), nn.Linear(5, 2))


def training_program(rule):
    with building() as main:
        model = network()
        scores = model(static.data("x", [-1, 3]))
        loss = functional.cross_entropy(scores, static.data("label", [-1], "int64"))
        rule.minimize(loss)
        return main, static.default_startup_program(), model, loss


def made(rule, *args, **kwargs):
    with building():
        return rule(*args, **kwargs)


@pytest.mark.parametrize("optimize", [False, True])
@pytest.mark.parametrize("rule", [optimizer.SGD, optimizer.Adam, optimizer.AdamW])
def test_training_follows_eager_mode_and_startup_begins_it_again(rule, optimize):
    wherry.seed(1)
    model = network()
    eager = rule(0.05, parameters=model.parameters(), weight_decay=0.01)
    expected = []
    for _ in range(5):
        loss = functional.cross_entropy(model(tensor(FEED["x"])), tensor(FEED["label"]))
        loss.backward()
        eager.step()
        eager.clear_grad()
        expected.append(loss.item())

    main, startup, twin, loss = training_program(made(rule, 0.05, weight_decay=0.01))
    for _ in range(2):
        wherry.seed(1)
        run(startup, {}, [], optimize)
        assert_allclose(
            [run(main, FEED, loss, optimize)[0].item() for _ in range(5)], expected, 1e-5
        )
        for found, wanted in zip(twin.parameters(), model.parameters(), strict=True):
            assert_close(found, wanted.numpy())


def test_parameters_need_the_startup_program():
    main, _, _, loss = training_program(made(optimizer.SGD, 0.1))
    for _ in range(2):
        with pytest.raises(RuntimeError, match="run the startup program"):
            run(main, FEED, loss)


@pytest.mark.parametrize("frozen_by", ["clone", "rate"])
def test_what_stops_the_updates(frozen_by):
    rule = made(optimizer.SGD, 0.1)
    main, startup, model, loss = training_program(rule)
    run(startup, {}, [])
    first = model[0].weight.numpy()
    run(main, FEED, [])
    trained = model[0].weight.numpy()
    assert (first != trained).any()
    if frozen_by == "rate":
        rule.set_lr(0)
    run(main.clone(for_test=frozen_by == "clone"), FEED, loss)
    assert_array_equal(model[0].weight.numpy(), trained)


def test_append_backward_pairs_parameters_with_gradients():
    with building() as main:
        two = nn.initializer.Constant(2)
        a, b, c = (
            static.create_parameter([3], "float32", n, default_initializer=two) for n in "abc"
        )
        loss = (static.data("x", [-1, 3]) * a * b).sum()
        pairs = static.append_backward(loss)
        only_b = static.append_backward(loss, no_grad_set=["a"])
        with pytest.raises(ValueError, match="'d', which is not a parameter"):
            static.append_backward(loss, ["d"])
        with pytest.raises(ValueError, match="no trainable parameter"):
            optimizer.SGD(0.1, [c]).minimize(loss)
        static.Executor().run(static.default_startup_program())
    assert [[p.name for p, _ in found] for found in (pairs, only_b)] == [["a", "b"], ["b"]]
    grad, value = run(main, {"x": FEED["x"]}, [pairs[0][1], "a"])
    assert_close(grad, 2 * FEED["x"].sum(0))
    assert_close(value, [2, 2, 2])


@pytest.mark.parametrize(("flatten", "weight_rows"), [(1, 12), (2, 4), (-1, 4)])
def test_fc_is_a_linear_layer_on_the_trailing_axes(flatten, weight_rows):
    x = sample((2, 3, 4), "float32")
    with building() as main:
        y = static.nn.fc(
            static.data("x", [-1, 3, 4]), 5, flatten, None, nn.initializer.Constant(1), "relu"
        )
        static.Executor().run(static.default_startup_program())
    weight, _ = main.all_parameters()
    rows = x.reshape(2, 12) if weight_rows == 12 else x
    assert_close(run(main, {"x": x}, y)[0], np.maximum(rows @ weight.numpy() + 1, 0))


def test_fc_refuses_what_it_cannot_build():
    with building():
        x = static.data("x", [2, -1])
        with pytest.raises(ValueError, match=r"\[2, -1\]"):
            static.nn.fc(x, 5)
        with pytest.raises(ValueError, match="activation.*'linear'"):
            static.nn.fc(x.T, 5, activation="linear")


def check_gradients_follow_a_weight(change, place):
    with building() as program:
        first, second = wherry.nn.Linear(2, 3), wherry.nn.Linear(3, 1)
        loss = second(first(static.data("x", [1, 2]))).sum()
        (slope,) = static.gradients(loss, first.bias)
        static.Executor(place).run(static.default_startup_program())
    change(second.weight)
    (found,) = static.Executor(place).run(program, {"x": [[1.0, 2.0]]}, [slope])
    assert found.any() and found.tolist() == second.weight.flatten().tolist()


def test_a_gradient_reads_a_weight_that_was_given_other_memory():
    check_gradients_follow_a_weight(lambda w: setattr(w, "data", w.detach() * 2), None)


def test_a_gradient_reads_a_weight_that_the_executor_moved(device):
    check_gradients_follow_a_weight(lambda w: None, device)
