"""Rules written on the public hooks, against NumPy, in every mode that the base class supplies."""

# ruff: noqa: RUF012

import copy
import itertools
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from programs import building

import wherry
from wherry import _C, jit, nn, sparse, static
from wherry.optimizer import SGD, Adam, AdamW, Optimizer
from wherry.regularizer import L2Decay

RATE = 0.125


class Momentum(Optimizer):
    default_options = {"momentum": 0.9, "lazy_mode": False}
    paddle_names = {"velocity": "velocity"}

    def init_state(self, value, options):
        return {"velocity": wherry.zeros_like(value)}

    def update(self, value, grad, state, rate, options):
        state["velocity"] = options["momentum"] * state["velocity"] + grad
        return value - rate * state["velocity"]

    @staticmethod
    def oracle(value, grad, state, rate, momentum=0.9):
        velocity = momentum * state.get("velocity", 0) + grad
        return value - rate * velocity, {"velocity": velocity}


class Adagrad(Optimizer):
    """Its state does not start at zero, and Paddle has another name for it."""

    default_options = {"initial": 0.5}
    ignores_zero_grad = True
    paddle_names = {"squares": "moment"}

    def init_state(self, value, options):
        return {"squares": wherry.full_like(value, options["initial"])}

    def update(self, value, grad, state, rate, options):
        state["squares"] = state["squares"] + grad * grad
        return value - rate * grad / state["squares"].sqrt()

    @staticmethod
    def oracle(value, grad, state, rate):
        squares = state.get("squares", 0.5) + grad**2
        return value - rate * grad / np.sqrt(squares), {"squares": squares}


class RMSProp(Optimizer):
    """It writes in place, its two tensors start as one, and it counts its steps."""

    default_options = {"lazy_mode": False}

    def init_state(self, value, options):
        zeros = wherry.zeros_like(value)
        return {"square": zeros, "move": zeros, "steps": wherry.zeros([], "int64")}

    def update(self, value, grad, state, rate, options):
        state["steps"] += 1
        state["square"][...] = 0.75 * state["square"] + 0.25 * grad.square()
        state["move"] = 0.5 * state["move"] + rate * grad / (state["square"] + 0.01).sqrt()
        value[...] = value - state["move"] / state["steps"].astype(value.dtype)
        return value

    @staticmethod
    def oracle(value, grad, state, rate):
        steps, square = state.get("steps", 0) + 1, 0.75 * state.get("square", 0) + 0.25 * grad**2
        move = 0.5 * state.get("move", 0) + rate * grad / np.sqrt(square + 0.01)
        return value - move / steps, {"square": square, "move": move, "steps": steps}


class HeavyBall(Optimizer):
    """Its state starts as the value, and takes the very tensor that the step then overwrites."""

    def init_state(self, value, options):
        return {"previous": value}

    def update(self, value, grad, state, rate, options):
        previous, state["previous"] = state["previous"], value
        return value - rate * grad + 0.5 * (value - previous)

    @staticmethod
    def oracle(value, grad, state, rate):
        moved = value - rate * grad + 0.5 * (value - state.get("previous", value))
        return moved, {"previous": value}


each_rule = pytest.mark.parametrize("rule", [Momentum, Adagrad, RMSProp, HeavyBall])

START = np.random.default_rng(0).integers(1, 32, (5, 3)) / 8
GRADS = np.random.default_rng(1).integers(-16, 16, (4, 5, 3)) / 8
IDS = np.array([[3, 0, 3], [1, 1, 1], [0, 4, 3], [3, 1, 0]])


def expected(rule, grads=GRADS, start=START, rate=RATE, decay=0.0, **options):
    value, state = start, {}
    for grad in grads:
        value, state = rule.oracle(value, grad + decay * value, state, rate, **options)
    return value


def parameter(start=START, dtype="float32"):
    return nn.Parameter(wherry.to_tensor(start).astype(dtype))


def descend(optimizer, parameters, grads=GRADS):
    for grad in grads:
        for x in parameters:
            x.backward(wherry.to_tensor(grad, x.dtype, x.place))
        optimizer.step()
        optimizer.clear_grad()


def check(x, wanted, tolerance=2e-5):
    assert_allclose(x.to_dense().cpu().astype("float64").numpy(), wanted, tolerance, tolerance)


def bits(optimizer, parameters):
    return [x.numpy().tobytes() for x in (*parameters, *optimizer.state_dict().values())]


def train(way, optimizer, loss_of, batches):
    """Take a step on each batch, a tuple of arrays."""
    if way == "executor":
        with building() as program:
            inputs = [
                static.data(f"x{i}", [-1, *x.shape[1:]], x.dtype) for i, x in enumerate(batches[0])
            ]
            optimizer.minimize(loss_of(*inputs))
        for batch in batches:
            static.Executor().run(program, {f"x{i}": x for i, x in enumerate(batch)})
        return

    def step(*inputs):
        loss = loss_of(*inputs)
        if way == "eager":
            loss.backward()
        optimizer.minimize(loss)
        optimizer.clear_grad()

    step = jit.to_static(step) if way == "to_static" else step
    for batch in batches:
        step(*map(wherry.to_tensor, batch))


@pytest.fixture(params=["eager", "to_static", "executor"])
def way(request, deferring_all):
    return request.param


def train_dense(way, optimizer, w):
    batches = [(grad,) for grad in GRADS.astype("float32")]
    train(way, optimizer, lambda grad: (w * grad.astype(w.dtype)).sum(), batches)


def train_rows(way, optimizer, w):
    def loss_of(ids, grad):
        return (nn.functional.embedding(ids, w, sparse=True) * grad.astype(w.dtype)).sum()

    train(way, optimizer, loss_of, list(zip(IDS, GRADS[:, :3].astype("float32"), strict=True)))


def row_grads():
    grads = np.zeros_like(GRADS)
    for dense, ids, grad in zip(grads, IDS, GRADS[:, :3], strict=True):
        np.add.at(dense, ids, grad)
    return grads


@each_rule
@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 2e-5), ("float64", 1e-12)])
def test_a_rule_follows_its_formula(rule, dtype, tolerance, way):
    w = parameter(dtype=dtype)
    train_dense(way, rule(RATE, [w], weight_decay=0.25), w)
    check(w, expected(rule, decay=0.25), tolerance)


@each_rule
def test_a_parameter_may_have_no_axes_or_be_strided(rule):
    scalar, strided = parameter(START[0, 0]), wherry.to_tensor(START.T.copy()).T
    strided.stop_gradient = False
    descend(rule(RATE, [scalar]), [scalar], GRADS[:, 0, 0])
    descend(rule(RATE, [strided]), [strided])
    check(scalar, expected(rule)[0, 0])
    check(strided, expected(rule))


def test_groups_parameters_and_clipping_have_their_say():
    a, b, c, d = parameters = [parameter() for _ in range(4)]
    c.regularizer, c.optimize_attr["learning_rate"] = L2Decay(0.5), 0.25
    groups = [
        {"params": [a], "momentum": 0.25, "learning_rate": 0.5},
        {"params": [b, c], "weight_decay": 0.125},
        {"params": [d], "grad_clip": nn.ClipGradByGlobalNorm(1.0)},
    ]
    optimizer = Momentum(1.0, groups, momentum=0.5)
    optimizer.set_lr(RATE)
    descend(optimizer, parameters)
    check(a, expected(Momentum, rate=RATE / 2, momentum=0.25))
    check(b, expected(Momentum, decay=0.125, momentum=0.5))
    check(c, expected(Momentum, rate=RATE / 4, decay=0.5, momentum=0.5))
    check(d, expected(Momentum, [g / np.linalg.norm(g) for g in GRADS], momentum=0.5))


def test_decoupled_decay_shrinks_the_value_and_a_regularizer_joins_the_gradient(way):
    class Decoupled(Momentum):
        decoupled_decay = True

    w = parameter()
    w.regularizer = L2Decay(0.25)
    train_dense(way, Decoupled(RATE, [w], weight_decay=0.5), w)
    value, state = START, {}
    for grad in GRADS:
        value, state = Momentum.oracle(value * (1 - RATE * 0.5), grad + value / 4, state, RATE)
    check(w, value)


def test_decoupled_decay_does_not_join_the_gradient():
    class Decoupled(Momentum):
        decoupled_decay = True

    w = parameter()
    descend(Decoupled(RATE, [w], weight_decay=0.5), [w], GRADS[:1])
    check(w, START * (1 - RATE * 0.5) - RATE * GRADS[0])


@each_rule
@pytest.mark.parametrize("decay", [0.0, 0.25])
def test_a_row_sparse_gradient_means_its_dense_form(rule, decay, way):
    w = parameter()
    train_rows(way, rule(RATE, [w], weight_decay=decay), w)
    check(w, expected(rule, row_grads(), decay=decay))


@pytest.mark.parametrize("rule", [Momentum, RMSProp])
@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_lazy_mode_leaves_the_other_rows_and_their_state(rule, dtype, way):
    w = parameter(dtype=dtype)
    optimizer = rule(RATE, [w], weight_decay=0.25, lazy_mode=True)
    train_rows(way, optimizer, w)
    value, state = START, {}
    for ids, grad in zip(IDS, row_grads(), strict=True):
        touched = np.isin(np.arange(5), ids)[:, None]
        moved, new = rule.oracle(value, grad + value / 4, state, RATE)
        value = np.where(touched, moved, value)
        state = {
            key: np.where(touched, x, state.get(key, 0)) if np.ndim(x) else x
            for key, x in new.items()
        }
    found = optimizer.state_dict()
    check(found.get("0.master", w), value)
    for key, x in state.items():
        check(found[f"0.{key}"], x)


@pytest.mark.parametrize("way", ["eager", "executor"])
def test_a_step_on_rows_takes_no_memory_for_the_rest(way, resting_bytes):
    table = nn.Embedding(100_000, 8, sparse=True)
    optimizer = Adagrad(RATE, table.parameters())
    optimizer.state_dict()
    resting = resting_bytes()
    train(way, optimizer, lambda ids: table(ids).sum(), [(ids,) for ids in IDS])
    assert _C.take_peak_bytes() - resting < 100_000
    assert optimizer.state_dict()["0.squares"][:5, 0].tolist() == [3.5, 10.5, 0.5, 6.5, 1.5]


def test_a_row_sparse_gradient_is_clipped(way):
    w = parameter()
    train_rows(way, Adagrad(RATE, [w], grad_clip=nn.ClipGradByGlobalNorm(1.0)), w)
    check(w, expected(Adagrad, [grad / np.linalg.norm(grad) for grad in row_grads()]))


def test_a_gradient_without_rows_changes_nothing():
    w = parameter()
    optimizer = Momentum(RATE, [w], lazy_mode=True)
    train_rows("eager", optimizer, w)
    before = bits(optimizer, [w])
    nn.functional.embedding(wherry.zeros([0], "int64"), w, sparse=True).sum().backward()
    assert w.grad.nnz() == 0
    optimizer.step()
    assert bits(optimizer, [w]) == before


def test_a_result_may_be_strided_and_of_another_dtype(way):
    class Transposing(Adagrad):
        def update(self, *arguments):
            return super().update(*arguments).T.astype("float64").clone().T

    w = parameter()
    train_rows(way, Transposing(RATE, [w]), w)
    check(w, expected(Adagrad, row_grads()))


def test_state_may_have_one_number_a_row():
    class RowAdagrad(Adagrad):
        def init_state(self, value, options):
            return {"squares": wherry.ones([len(value), 1])}

        def update(self, value, grad, state, rate, options):
            state["squares"] += grad.square().mean(1, keepdim=True)
            return value - rate * grad / state["squares"].sqrt()

    w = parameter()
    train_rows("eager", RowAdagrad(RATE, [w]), w)
    squares = 1 + np.cumsum((row_grads() ** 2).mean(2, keepdims=True), 0)
    check(w, START - RATE * (row_grads() / np.sqrt(squares)).sum(0))


@each_rule
@pytest.mark.parametrize("layout", ["coo", "csr"])
def test_a_sparse_parameter_is_updated_in_its_entries(rule, layout, way):
    mask = np.arange(15).reshape(5, 3) % 2
    start = wherry.to_tensor(START * mask, "float32").to_sparse_coo(2)
    w = nn.Parameter(start if layout == "coo" else start.to_sparse_csr())
    batches = [(grad,) for grad in GRADS.astype("float32")]
    train(way, rule(RATE, [w], weight_decay=0.25), lambda g: (w.to_dense() * g).sum(), batches)
    assert w.nnz() == 7
    check(w, expected(rule, decay=0.25) * mask)


def test_a_sparse_parameters_new_entries_start_from_the_initial_state():
    w = nn.Parameter(sparse.sparse_coo_tensor([[0, 2]], [1.0, 1.0], [4]))
    optimizer = Adagrad(RATE, [w])
    descend(optimizer, [w], [[1.0, 2.0, 3.0, 4.0]])
    w.data = sparse.sparse_coo_tensor([[1, 2, 3]], [1.0, 1.0, 1.0], [4])
    assert optimizer.state_dict()["0.squares"].tolist() == [0.5, 9.5, 0.5]


@each_rule
@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_16_bit_parameters_step_in_float32(rule, dtype, way):
    w = parameter(dtype=dtype)
    optimizer = rule(1e-3, [w], weight_decay=0.25)
    train_dense(way, optimizer, w)
    master = optimizer.state_dict()["0.master"]
    check(master, expected(rule, rate=1e-3, decay=0.25), 1e-6)
    assert w.tolist() == master.astype(dtype).tolist()


def test_without_master_weights_small_steps_are_lost_but_the_state_is_float32():
    w = parameter(np.ones(1), "bfloat16")
    optimizer = Momentum(1e-4, [w], multi_precision=False, momentum=1.0)
    descend(optimizer, [w], [[1.0], [2.0**-12]])
    assert w.item() == 1
    assert {key: x.item() for key, x in optimizer.state_dict().items()} == {
        "0.velocity": 1 + 2.0**-12
    }


@each_rule
def test_the_state_follows_its_parameter_to_a_device_and_back(rule, device):
    layer = nn.Layer()
    layer.w = parameter()
    optimizer = rule(RATE, layer.parameters())
    for place, grads in zip(("cpu", device, "cpu"), np.split(GRADS, [1, 3]), strict=True):
        layer.to(place)
        descend(optimizer, [layer.w], grads)
        assert all(x.place == layer.w.place for x in optimizer.state_dict().values())
    check(layer.w, expected(rule))


@pytest.mark.parametrize("rule", [Adagrad, RMSProp])
def test_rows_are_updated_on_a_device(rule, way, device):
    wherry.disable_static(device)
    w = parameter(START.astype("float32"))
    train_rows(way, rule(RATE, [w]), w)
    assert w.place == device
    check(w, expected(rule, row_grads()))


@each_rule
@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize("through", ["safetensors", "pdopt", "pickle", "deepcopy"])
def test_a_resumed_run_repeats_an_unbroken_one(rule, dtype, through, tmp_path):
    w = parameter(dtype=dtype)
    optimizer = rule(RATE, [w])
    descend(optimizer, [w], GRADS[:2])
    if through == "pickle":
        twin, resumed = pickle.loads(pickle.dumps((w, optimizer)))
    elif through == "deepcopy":
        twin, resumed = copy.deepcopy((w, optimizer))
    else:
        wherry.save(optimizer.state_dict(), path := tmp_path / f"state.{through}")
        twin = nn.Parameter(w)
        twin.name = w.name
        resumed = rule(RATE, [twin])
        resumed.set_state_dict(wherry.load(path))
    descend(optimizer, [w], GRADS[2:])
    descend(resumed, [twin], GRADS[2:])
    assert bits(resumed, [twin]) == bits(optimizer, [w])


def test_the_state_has_paddles_keys_in_paddles_files(tmp_path):
    a, b = (wherry.create_parameter([1], "float32", name) for name in "ab")
    optimizer = Adagrad(RATE, [a, b])
    descend(optimizer, [a, b], [[1.0]])
    optimizer.set_state_dict({"b_moment_0": np.array([7], "float32")})
    wherry.save(optimizer.state_dict(), path := tmp_path / "state.pdopt")
    saved = pickle.loads(path.read_bytes())
    assert [saved[f"{name}_moment_0"].item() for name in "ab"] == [0.5, 7]


@each_rule
def test_startup_resets_the_state_and_a_clone_for_test_leaves_it(rule):
    with building() as program:
        startup = static.default_startup_program()
        initializer = nn.initializer.Assign(START)
        w = wherry.create_parameter([5, 3], "float32", default_initializer=initializer)
        loss = (w * static.data("grad", [5, 3])).sum()
        optimizer = rule(1.0)
        optimizer.minimize(loss)
    optimizer.set_lr(RATE)
    executor, for_test = static.Executor(), program.clone(for_test=True)
    for _ in range(2):
        executor.run(startup)
        for grad in GRADS.astype("float32"):
            executor.run(program, {"grad": grad})
            before = bits(optimizer, [w])
            executor.run(for_test, {"grad": grad}, [loss])
            assert bits(optimizer, [w]) == before
        check(w, expected(rule))


def test_parameters_that_share_memory_both_take_their_step():
    a, b = parameter(np.ones(1)), parameter(np.ones(1))
    b.data = a
    descend(Momentum(RATE, [a, b]), [a, b], [[1.0]])
    assert a.item() == b.item() == 1 - 2 * RATE


def check_that_a_late_error_changes_nothing():
    class Fussy(RMSProp):
        def update(self, value, grad, state, rate, options):
            moved = super().update(value, grad, state, rate, options)
            if len(value) == 1:
                raise ArithmeticError
            return moved

    parameters = [wherry.ones([size]) for size in (2, 1)]
    for x in parameters:
        x.stop_gradient = False
        x.backward()
    optimizer = Fussy(RATE, parameters)
    before = bits(optimizer, parameters)
    with pytest.raises(ArithmeticError):
        optimizer.step()
    assert bits(optimizer, parameters) == before
    assert wherry.is_grad_enabled()


def test_an_update_that_raises_changes_nothing():
    check_that_a_late_error_changes_nothing()


def test_an_update_that_raises_changes_nothing_on_a_device(device):
    wherry.disable_static(device)
    check_that_a_late_error_changes_nothing()


@pytest.mark.parametrize("way", ["eager", "executor"])
def test_a_step_that_runs_out_of_memory_changes_nothing(way):
    def loss_of(ids):
        rows = nn.functional.embedding(ids, table, sparse=True)
        return (rows.astype("float32") * w[:3]).sum()

    def step():
        if way == "eager":
            optimizer.step()
        else:
            static.Executor().run(program, {"ids": IDS[0]})

    table, w = parameters = [parameter(dtype="float16"), parameter()]
    optimizer = RMSProp(RATE, parameters, lazy_mode=True)
    if way == "eager":
        loss_of(wherry.to_tensor(IDS[0])).backward()
    else:
        with building() as program:
            optimizer.minimize(loss_of(static.data("ids", [-1], "int64")))
    before = bits(optimizer, parameters)
    for granted in itertools.count():
        _C.begin_fault_injection(granted, 1)
        try:
            step()
            break
        except MemoryError:
            pass
        finally:
            _C.end_fault_injection()
        assert bits(optimizer, parameters) == before
    assert granted > 50
    assert [optimizer.state_dict()[f"{i}.steps"].item() for i in (0, 1)] == [1, 1]


@pytest.mark.parametrize(
    ("rule", "options"),
    [(SGD, {}), (Adam, {}), (Adam, {"lazy_mode": True}), (AdamW, {"lazy_mode": True}), (AdamW, {})],
)
@pytest.mark.parametrize("dtype", ["float64", "bfloat16", "complex128"])
def test_a_fused_step_agrees_with_its_rules_update(rule, options, dtype):
    calls = []

    class Composed(rule):
        def update(self, *arguments):
            calls.append(self)
            return super().update(*arguments)

    results = []
    for cls in (rule, Composed):
        w = parameter(START * (1 + 2j) if dtype == "complex128" else START, dtype)
        optimizer = cls(RATE, parameters=[w], weight_decay=0.25, **options)
        train_rows("eager", optimizer, w)
        state = optimizer.state_dict()
        results.append({"value": state.get("0.master", w), **state})
    fused, composed = results
    assert len(calls) == len(IDS)
    assert fused.keys() == composed.keys()
    for key, x in fused.items():
        assert_allclose(composed[key].numpy(), x.numpy(), 1e-4 if dtype == "bfloat16" else 1e-10)


def test_a_subclass_of_adam_may_add_to_its_state(tmp_path):
    class Averaged(Adam):
        def init_state(self, value, options):
            return super().init_state(value, options) | {"total": wherry.zeros_like(value)}

        def update(self, value, grad, state, rate, options):
            state["total"] += value
            return super().update(value, grad, state, rate, options)

    w = parameter()
    optimizer = Averaged(RATE, parameters=[w])
    descend(optimizer, [w], GRADS[:1])
    wherry.save(optimizer.state_dict(), path := tmp_path / "state.pdopt")
    saved = wherry.load(path)
    assert list(saved) == ["0.moment1", "0.moment2", "0.steps", "0.total"]
    assert_array_equal(saved["0.total"].numpy(), START)


@pytest.mark.parametrize(
    ("error", "cause", "hooks"),
    [
        (NotImplementedError, "must define update", {"update": Optimizer.update}),
        (TypeError, "must return a dict", {"init_state": lambda *_: [wherry.ones([1])]}),
        (TypeError, "must return a dict", {"init_state": lambda *_: {"steps": 0}}),
        (TypeError, "other than 'master'", {"init_state": lambda _, x, __: {"master": x}}),
        (ValueError, "5 rows, not shape \\[3\\]", {"init_state": lambda _, x, __: {"x": x[0]}}),
        (TypeError, "as the new value, not None", {"update": lambda *_: None}),
        (ValueError, "shape \\[2, 3\\], not \\[3\\]", {"update": lambda _, x, *__: x[0]}),
        (ValueError, "must keep the state", {"update": lambda _, x, g, s, *__: s.pop("squares")}),
        (
            ValueError,
            "give 'squares' the shape",
            {"update": lambda _, x, g, s, *__: s.update(squares=g.sum()) or x},
        ),
    ],
)
def test_a_faulty_rule_is_told_what_is_wrong(error, cause, hooks):
    w = parameter()
    with pytest.raises(error, match=f"Faulty: .*{cause}"):
        train_rows("eager", type("Faulty", (Adagrad,), hooks)(RATE, [w]), w)
    assert_array_equal(w.numpy(), START)


def test_an_unknown_option_is_refused():
    with pytest.raises(TypeError, match="Momentum: \\['momentun'\\] are not among its options"):
        Momentum(RATE, [parameter()], momentun=0.5)


@pytest.mark.parametrize("option", ["learning_rate", "weight_decay", "grad_clip", "params"])
def test_an_option_cannot_hide_a_setting_of_every_optimizer(option):
    with pytest.raises(TypeError, match=f"Hiding: default_options cannot hold \\['{option}'\\]"):
        type("Hiding", (Momentum,), {"default_options": {option: 0.5}})
