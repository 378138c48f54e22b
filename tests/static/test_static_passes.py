"""What each pass removes, and what it must leave."""

import numpy as np
import pytest
from oracle import assert_close, assert_equal, sample, tensor
from programs import building, plan, run

import wherry
from wherry import _C, sparse, static
from wherry._cli.demo import gcn, graphs

pytestmark = pytest.mark.kernel

X = sample((4, 4))


def data(name="x", shape=(4, 4)):
    return static.data(name, shape, "float64")


def test_dead_code_is_neither_run_nor_fed():
    with building() as program:
        x = data()
        (x @ data("other")).sum()
        y = x.sin()
    assert plan(program, ["x"], [y]) == ["sin"]
    assert_close(run(program, {"x": X}, y)[0], np.sin(X))


def test_common_subexpressions_are_computed_once():
    with building() as program:
        x = data()
        y = ((x * 2) @ x) @ ((x * 2) @ x)
    assert plan(program, ["x"], [y]) == ["multiply", "matmul", "matmul"]
    assert_close(run(program, {"x": X}, y)[0], 4 * np.linalg.matrix_power(X, 4))


def test_numbers_that_are_only_equal_are_not_merged():
    with building() as program:
        x = data(shape=[1])
        fetched = [1 / (x * 0.0), 1 / (x * -0.0)]
    assert [y.item() for y in run(program, {"x": [1]}, fetched)] == [np.inf, -np.inf]


def test_random_draws_are_neither_merged_nor_folded():
    with building() as program:
        fetched = [wherry.rand([8]), wherry.rand([8])]
    assert len({tuple(y.tolist()) for _ in range(2) for y in run(program, {}, fetched)}) == 4


def test_constants_are_folded():
    with building() as program:
        y = data() @ (wherry.to_tensor(X).sin() @ wherry.ones([4, 4], "float64"))
    assert plan(program, ["x"], [y]) == ["matmul"]
    assert_close(run(program, {"x": X}, y)[0], X @ np.sin(X) @ np.ones((4, 4)))


def test_a_constant_that_fails_does_so_at_each_run():
    with building() as program:
        y = wherry.to_tensor([1.0]).index_select(wherry.to_tensor([5]))
    for _ in range(2):
        with pytest.raises((IndexError, ValueError), match="index 5"):
            run(program, {}, y)


def test_no_read_moves_past_a_write():
    held = tensor(X)
    with building() as program:
        before = held.sin()
        wherry.assign(held + 1, held)
        y = before * 2 - held.sin()
    assert_close(run(program, {}, y)[0], 2 * np.sin(X) - np.sin(X + 1))
    assert_close(held, X + 1)


def test_a_chain_is_one_pass_and_a_fetched_link_splits_it():
    with building() as program:
        middle = (data() * data("row", [4])).abs()
        y = (middle + 1).sqrt()
    assert plan(program, ["x", "row"], [y]) == ["fused"]
    assert plan(program, ["x", "row"], [y, middle]) == ["fused", "fused"]
    assert_close(run(program, {"x": X, "row": X[0]}, [y, middle])[0], np.sqrt(abs(X * X[0]) + 1))


def test_a_chain_on_stored_values_is_one_pass():
    with building() as program:
        x = data().to_sparse_csr()
        y = sparse.sqrt(sparse.abs(sparse.neg(sparse.square(x))))
    steps = plan(program, ["x"], [y])
    assert steps.count("fused") == 1
    assert not {"sqrt", "abs", "neg", "square"} & set(steps)
    assert_close(run(program, {"x": X}, y)[0], abs(X))


@pytest.mark.parametrize("dtype", ["int8", "float16", "bfloat16", "float32", "complex64"])
def test_a_long_chain_of_many_inputs_changes_no_bit(dtype):
    def chain(inputs):
        y = inputs[0]
        for x in inputs * 3:
            y = (y * x + x) - y
        return y

    feed = {f"x{i}": tensor(sample((3001,), dtype, -1, 1, i), dtype) for i in range(20)}
    with building() as program:
        y = chain([static.data(name, [-1], dtype) for name in feed])
    assert "fused" in plan(program, list(feed), [y])
    assert run(program, feed, y)[0].numpy().tobytes() == chain([*feed.values()]).numpy().tobytes()


@pytest.mark.parametrize("optimize", [False, True])
def test_a_chain_needs_one_buffer_and_never_takes_the_feeds(resting_bytes, optimize):
    size = 1 << 18
    x = wherry.ones([size], "float64")
    with building() as program:
        y = data(shape=[-1])
        for _ in range(40):
            y = y + 1
    resting = resting_bytes()
    (out,) = run(program, {"x": x}, y, optimize)
    assert 1 <= (_C.take_peak_bytes() - resting) / (8 * size) < 1.5
    assert_equal(out, np.full(size, 41))
    assert_equal(x, np.ones(size))


@pytest.mark.parametrize("optimize", [False, True])
def test_a_buffer_that_a_view_shows_is_not_reused(optimize):
    with building() as program:
        square = data() @ data("y")
        view = square.T
        y = (square + 1) @ view + (view - square)
    product = X @ X
    expected = (product + 1) @ product.T + product.T - product
    assert_close(run(program, {"x": X, "y": X}, y, optimize)[0], expected)


def test_a_result_waits_until_it_is_needed():
    with building() as program:
        x = data()
        late = x @ x
        y = late @ x.sum(1, keepdim=True)
    assert plan(program, ["x"], [y]) == ["sum", "matmul", "matmul"]
    assert_close(run(program, {"x": X}, y)[0], X @ X @ X.sum(1, keepdims=True))


def test_a_gcn_step_gives_eager_modes_losses_in_less_memory(resting_bytes):
    graph = graphs.generate(0)

    def eager():
        return gcn.Trainer(graph, 0).step

    def compiled():
        trainer = gcn.Trainer(graph, 0)
        with building() as program:
            loss = trainer.loss()
            trainer.optimizer.minimize(loss)
        return lambda: run(program, {}, loss)[0]

    def measure(make_step):
        resting = resting_bytes()
        step = make_step()
        return [step().item() for _ in range(3)], _C.take_peak_bytes() - resting

    measure(eager)  # the graph's patterns build their transposes once
    (losses, peak), (eager_losses, eager_peak) = measure(compiled), measure(eager)
    assert losses == eager_losses
    assert peak < eager_peak


@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize("p", [0.3, 1.0])
def test_dropout_after_relu_has_eager_modes_gradient(dtype, p):
    values = np.resize([-1, 0, 2, np.nan, np.inf, 6e-8, -0.0], (50, 9))
    seed = wherry.to_tensor(np.resize([1, np.inf, -3, np.nan, 0.1], (50, 9)), dtype)
    x = wherry.to_tensor(values, dtype, stop_gradient=False)

    def forward(x):
        return wherry.nn.functional.dropout(wherry.nn.functional.relu(x), p)

    with building() as program:
        fed = static.data("x", [50, 9], dtype)
        fed.stop_gradient = False
        grads = static.gradients(forward(fed), [fed], seed)
    wherry.seed(1)
    (found,) = run(program, {"x": x}, grads)
    wherry.seed(1)
    (expected,) = wherry.grad(forward(x), [x], seed)

    np.testing.assert_array_equal(found.numpy(), expected.numpy())
