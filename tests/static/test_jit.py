"""`jit.to_static`, with eager mode as the oracle."""

import copy

import numpy as np
import pytest
from oracle import (
    LAYOUTS,
    array,
    assert_close,
    assert_equal,
    check_gradients,
    layout_of,
    sample,
    sparse_tensor,
    tensor,
    thinned,
)
from programs import building, run

import wherry
from wherry import jit, nn, sparse, static

X = sample((4, 3), "float32")


pytestmark = [pytest.mark.usefixtures("deferring_all"), pytest.mark.binding, pytest.mark.numpy]


def test_gradients_reach_eager_code():
    inner = jit.to_static(lambda a, b: (a * b).tanh() @ b.T + (a * b).sum())
    check_gradients(lambda a, b: inner(a.sin(), b).square(), sample((2, 3)), sample((2, 3), seed=1))


def test_second_gradients():
    x = tensor(X, grad=True)
    (first,) = wherry.grad(jit.to_static(lambda x: x * x * x)(x), x, create_graph=True)
    assert_close(wherry.grad(first, x)[0], 6 * X)


def _stopped(x):
    y = x * 1
    y.stop_gradient = True
    return y * x


def _unrecorded(x):
    with wherry.no_grad():
        y = x * 1
    return y * (x * 1)


@pytest.mark.parametrize("function", [_stopped, _unrecorded, lambda x: x.detach() * x])
def test_a_gradient_that_is_cut_stays_cut(function):
    x = tensor(X, grad=True)
    jit.to_static(function)(x).backward()
    assert_close(x.grad, X)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_sparse_argument_may_have_any_pattern(layout):
    function = jit.to_static(lambda a, x: sparse.sin(a) @ x)
    for density in (0.3, 0.8):
        dense = thinned(sample((5, 4), "float32"), density)
        a = sparse_tensor(dense, layout, grad=True)
        y = function(a, tensor(X))
        y.backward()
        assert_close(y, np.sin(dense) @ X)
        assert layout_of(a.grad) == layout
        assert_close(a.grad, (dense != 0) * np.cos(dense) * X.sum(1))


def test_arguments_may_change_in_any_way():
    function = jit.to_static(lambda x, factor=1: x * factor / x.shape[0])
    for x, factor in [(X, 2), (X + 1, 2), (X, 3), (X[:2], 3), (X.astype("float64"), 3), (X, 2)]:
        assert_close(function(tensor(x), factor=factor), x * factor / len(x), x.dtype.name)


def test_a_size_that_depends_on_data_is_the_real_one():
    function = jit.to_static(lambda x, m: x[m].sum() / x[m].shape[0])
    x = tensor([1.0, 2, 3])
    assert [function(x, x != skipped).item() for skipped in (2, 1)] == [2, 2.5]


def test_python_state_is_read_and_written_at_every_call():
    class Counter(nn.Layer):
        def __init__(self):
            super().__init__()
            self.register_buffer("h", wherry.zeros([1]))
            self.scale = nn.Parameter([1.0])

        def forward(self, x, log):
            self.h += x
            log.append(len(log))
            return self.h * self.scale.item() * factor[0]

    layer, factor, log = jit.to_static(Counter()), [1], []
    assert [layer(wherry.ones([1]), log).item() for _ in range(3)] == [1, 2, 3]
    factor[0] = 10
    layer.scale.set_value([2.0])
    assert layer(wherry.ones([1]), log).item() == 80
    assert (layer.state_dict()["h"].item(), log) == (4, [0, 1, 2, 3])


def test_writes_through_aliases_arrive():
    buffer, w = wherry.zeros([2, 2]), nn.Parameter([1.0, 1.0])

    @jit.to_static
    def write(x):
        before = buffer + w
        buffer[0][1] = x[0]
        w.detach().add_(x)
        return before, buffer + w

    before, after = write(tensor([5.0, 6.0]).astype("float32"))
    assert_equal(before, [[1, 1], [1, 1]])
    assert_equal(after, [[6, 12], [6, 7]])


def test_arguments_that_are_only_equal_are_told_apart():
    function = jit.to_static(lambda x, zero: 1 / (x * zero))
    assert [function(wherry.ones([1]), zero).item() for zero in (0.0, -0.0)] == [np.inf, -np.inf]


def test_a_spec_leaves_sizes_open_and_checks_the_rest():
    function = jit.to_static(lambda x: x.mean(0), [static.InputSpec([None, 3], name="x")])
    for rows in (2, 4):
        assert_close(function(tensor(X[:rows])), X[:rows].mean(0))
    with pytest.raises(ValueError, match=r"'x'.*\[-1, 3\].*\[3, 4\]"):
        function(tensor(X.T))
    with pytest.raises(TypeError, match="'x'.*float32.*float64"):
        function(X.astype("float64"))


def test_a_spec_says_what_uint16_means(tmp_path):
    data = np.array([0x3F80], "uint16")
    for dtype, expected in ("bfloat16", 1), ("int32", 0x3F80):
        function = jit.to_static(lambda x: x + 0, [static.InputSpec([1], dtype)])
        jit.save(function, tmp_path / dtype)
        assert function(data).item() == jit.load(tmp_path / dtype)(data).item() == expected
    with pytest.raises(TypeError, match="to_static: input 'x'.*bfloat16"):
        jit.to_static(lambda x: x)(data)


def test_nested_arguments_and_results_keep_their_form():
    function = jit.to_static(lambda d: {"sum": d["a"] + d["b"][0], "rest": (None, 3, [d["a"]])})
    out = function({"a": tensor(X), "b": [X]})
    assert_equal(out["sum"], 2 * X)
    assert out["rest"][:2] == (None, 3)
    assert_equal(out["rest"][2][0], X)


def test_a_change_in_place_reaches_the_argument():
    @jit.to_static
    def clear(x):
        x[0] = 0

    x = tensor(X)
    clear(x)
    assert_equal(x, [[0, 0, 0], *X[1:]])


def test_an_argument_that_is_given_twice_is_one_tensor():
    function = jit.to_static(lambda a, b: a.index_fill_(wherry.to_tensor([0]), 0, 1) + b)
    x = tensor(X)
    assert_equal(function(x, x), [[2, 2, 2], *2 * X[1:]])


def test_the_items_of_a_list_do_not_take_another_arguments_name():
    function = jit.to_static(lambda x, x_0: x[0] + x[1] * x_0)
    assert_close(function([X, X + 1], X + 2), X + (X + 1) * (X + 2))


def test_a_layer_trains_as_it_does_eagerly():
    eager = nn.Sequential(nn.Linear(3, 4), nn.ReLU(), nn.Dropout(), nn.Linear(4, 1))
    traced = jit.to_static(copy.deepcopy(eager))
    start = eager[0].weight.numpy()
    for model in (eager, traced):
        wherry.seed(0)
        rule = wherry.optimizer.Adam(0.1, parameters=model.parameters())
        for _ in range(3):
            model(tensor(X)).square().mean().backward()
            rule.step()
            rule.clear_grad()
    assert (eager[0].weight.numpy() != start).any()
    for found, expected in zip(traced.parameters(), eager.parameters(), strict=True):
        assert_close(found, array(expected))


class Scaled(nn.Layer):
    def __init__(self, factor):
        super().__init__()
        self.factor, self.dropout = factor, nn.Dropout()

    @jit.to_static
    def forward(self, x):
        return self.dropout(x) * self.factor


def test_a_method_follows_its_layers_mode_and_attributes():
    layer, other, x = Scaled(1), Scaled(5).eval(), wherry.ones([100])
    assert set(layer(x).tolist()) == {0, 2}
    assert set(layer.eval()(x).tolist()) == {1}
    assert set(other(x).tolist()) == {5}
    layer.factor = 3
    assert set(layer.train()(x).tolist()) == {0, 6}
    twin = copy.deepcopy(layer).eval()
    twin.factor = 7
    assert set(twin(x).tolist()) == {7}


def test_freezing_a_parameter_after_the_trace_and_thawing_one():
    layer = jit.to_static(nn.Linear(3, 1))
    layer.weight.trainable = False
    layer(tensor(X))
    layer.weight.trainable, layer.bias.trainable = True, False
    layer(tensor(X)).backward()
    assert layer.bias.grad is None
    assert_close(layer.weight.grad, X.sum(0)[:, None])


def test_traces_nest_and_join_programs():
    inner = jit.to_static(wherry.sin)
    outer = jit.to_static(lambda x: inner(x) + 1)
    assert_close(outer(tensor(X)), np.sin(X) + 1)
    with building() as program:
        y = outer(static.data("x", [-1, 3]))
    assert_close(run(program, {"x": X}, y)[0], np.sin(X) + 1)


def test_eval_reaches_a_method_that_is_called_directly():
    class Model(nn.Layer):
        def encode(self, x):
            return nn.functional.dropout(x, training=self.training)

    model = Model()
    function = jit.to_static(lambda x: model.encode(x))
    assert set(function(wherry.ones([100])).tolist()) == {0, 2}
    model.eval()
    assert set(function(wherry.ones([100])).tolist()) == {1}


@pytest.mark.parametrize("enabled", [True, False])
@pytest.mark.parametrize("by_backward", [True, False])
def test_minimize_takes_one_step_and_leaves_a_frozen_weight(by_backward, enabled, monkeypatch):
    monkeypatch.setattr(jit._tracing, "_enabled", True)
    jit.enable_to_static(enabled)
    a, b = nn.Parameter([1.0]), nn.Parameter([1.0])
    rule = wherry.optimizer.SGD(0.25, parameters=[a, b])

    @jit.to_static
    def step():
        loss = (a * a + b * b).sum()
        if by_backward:
            loss.backward()
        rule.minimize(loss)
        rule.clear_grad()

    step()
    a.stop_gradient = True
    step()
    assert (a.item(), b.item()) == (0.5, 0.25)


def test_minimize_uses_the_gradients_that_have_accumulated():
    w = nn.Parameter([1.0])
    rule = wherry.optimizer.SGD(0.125, parameters=[w])
    (w * 4).sum().backward()
    jit.to_static(lambda: rule.minimize((w * w).sum()))()
    assert w.item() == 0.5


READERS = [
    lambda x: x if x.sum() > 0 else -x,
    lambda x: x * float(x.sum()),
    lambda x: x * x.numpy().sum(),
    lambda x: wherry.stack([x for _ in range(x.argmax() + 1)]),
    lambda x: max(x[0, 0], x[0, 1]),
    lambda x: x if x.to_sparse_csr().nnz() > 0 else -x,
]


@pytest.mark.parametrize("function", READERS)
def test_python_reads_values_in_a_call_but_not_while_saving(function, tmp_path):
    traced = jit.to_static(lambda x: function(x * 2))
    for x in (X, -X):
        assert_equal(traced(tensor(x)), function(tensor(x * 2)).numpy())
    with pytest.raises((RuntimeError, TypeError), match="variable"):
        jit.save(traced, tmp_path / "model")
    assert wherry.in_dynamic_mode()


def test_what_is_no_function_is_refused():
    with pytest.raises(TypeError, match="function or a Layer"):
        jit.to_static(3)
