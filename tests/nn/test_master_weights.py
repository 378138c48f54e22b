"""16-bit parameters are trained through float32 master weights."""

import copy
import io
import itertools
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import rounded, sample

import wherry
from wherry import _C, nn, sparse, static
from wherry.optimizer import SGD, Adam, AdamW

pytestmark = pytest.mark.kernel

NARROW = ["float16", "bfloat16"]
RULES = [SGD, Adam, AdamW]
RATE, DECAY = 2.0**-13, 0.25


def floats(x):
    with wherry.no_grad():
        return x.to_dense().astype("float32").numpy()


def weight(values, dtype, place=None):
    return nn.Parameter(wherry.to_tensor(np.asarray(values, "float32"), dtype, place))


def step(optimizer, parameter, grad):
    parameter.grad = wherry.to_tensor(grad, parameter.dtype, parameter.place)
    optimizer.step()


class Reference:
    """The rule in float64, on all the rows or on some."""

    def __init__(self, rule, start, decay):
        self.rule, self.decay, self.count = rule, decay, 0
        self.x, self.first, self.second = start.astype(float), 0.0 * start, 0.0 * start

    def step(self, grad, rows=slice(None)):
        self.count += 1
        x, grad = self.x[rows], grad[rows].astype(float)
        if self.rule is AdamW:
            x = x * (1 - RATE * self.decay)
        else:
            grad = grad + self.decay * x
        if self.rule is not SGD:
            first = self.first[rows] = 0.9 * self.first[rows] + 0.1 * grad
            second = self.second[rows] = 0.999 * self.second[rows] + 0.001 * grad**2
            grad = first / (1 - 0.9**self.count)
            grad /= np.sqrt(second / (1 - 0.999**self.count)) + 1e-8
        self.x[rows] = x - RATE * grad


def check(optimizer, parameter, expected):
    master = optimizer.state_dict()["0.master"]
    assert master.dtype == wherry.float32 and master.place == parameter.place
    assert_allclose(master.numpy(), expected, atol=3e-6)
    values = parameter.values() if parameter.is_sparse() else parameter
    assert_array_equal(floats(values), rounded(master.numpy(), parameter.dtype.name.lower()))


@pytest.mark.parametrize(("options", "end"), [({}, 0.56), ({"multi_precision": False}, 1)])
def test_500_default_adam_steps_on_a_square(options, end):
    w = weight([1], "bfloat16")
    optimizer = Adam(parameters=[w], **options)
    for _ in range(500):
        (w * w).sum().backward()
        optimizer.step()
        optimizer.clear_grad()
    assert w.item() == pytest.approx(end, abs=0.005)
    assert ("0.master" in optimizer.state_dict()) == (not options)


def train_with_writes(rule, dtype, way, place=None):
    """Steps far below the rounding error, with writes from outside between them."""
    rng = np.random.default_rng(0)
    start = sample((6, 3), dtype, 1, 2)
    w = weight(start, dtype, place)
    if way == "strided":
        w.data = weight(start.T, dtype, place).detach().T
    if way in ("coo", "csr"):
        w = nn.Parameter(w.to_sparse_coo() if way == "coo" else w.to_sparse_csr())
    lazy = way == "rows"
    decay = 0 if lazy and rule is SGD else DECAY
    options = {"lazy_mode": lazy} if rule is not SGD else {}
    optimizer = rule(RATE, parameters=[w], weight_decay=decay, **options)
    reference = Reference(rule, start, decay)

    for count in range(16):
        if lazy:
            rows = rng.permutation(6)[:2]
            nn.functional.embedding(wherry.to_tensor(rows, place=place), w, sparse=True).backward()
            optimizer.step()
            optimizer.clear_grad()
            reference.step(np.ones((6, 3)), rows)
        else:
            grad = sample((6, 3), dtype, 0.5, 2, seed=count)
            step(optimizer, w, grad)
            reference.step(grad)
        if count % 3 == 1:
            mask = rng.random((6, 3)) < 0.2
            new = np.where(mask, np.float32(-count / 8), floats(w))
            reference.x[mask] = new[mask]
            values = w.values() if w.is_sparse() else w
            values.set_value(new.reshape(values.shape))
    check(optimizer, w, reference.x.ravel() if w.is_sparse() else reference.x)


@pytest.mark.parametrize("way", ["dense", "strided", "rows", "coo", "csr"])
@pytest.mark.parametrize("dtype", NARROW)
@pytest.mark.parametrize("rule", RULES)
def test_small_steps_add_up_and_writes_win(rule, dtype, way):
    train_with_writes(rule, dtype, way)


@pytest.mark.parametrize("way", ["dense", "rows"])
@pytest.mark.parametrize("rule", [SGD, Adam])
def test_on_a_device(rule, way, device):
    train_with_writes(rule, "bfloat16", way, device)


def test_the_master_follows_its_parameter_to_a_device(device):
    layer = nn.Linear(1, 1, nn.initializer.Constant(1), False).to(dtype="bfloat16")
    optimizer = SGD(RATE, layer.parameters())
    for place in (device, "cpu", device):
        step(optimizer, layer.to(place).weight, [[1.0]])
    check(optimizer, layer.weight, [[1 - 3 * RATE]])


def subtract_in_place(layer):
    with wherry.no_grad():
        layer.weight -= layer.weight - 0.5


WRITES = {
    "set_state_dict": lambda layer: layer.set_state_dict({"weight": np.full((1, 1), 0.5)}),
    "data": lambda layer: setattr(layer.weight, "data", wherry.full([1, 1], 0.5, "bfloat16")),
    "view": lambda layer: layer.weight.detach()[0].fill_(0.5),
    "initializer": lambda layer: nn.initializer.Constant(0.5)(layer.weight),
    "-=": subtract_in_place,
}


@pytest.mark.parametrize("write", WRITES)
def test_no_write_is_undone(write):
    layer = nn.Linear(1, 1, nn.initializer.Constant(1), False).to(dtype="bfloat16")
    optimizer = SGD(RATE, layer.parameters())
    step(optimizer, layer.weight, [[1.0]])
    WRITES[write](layer)
    step(optimizer, layer.weight, [[1.0]])
    check(optimizer, layer.weight, [[0.5 - RATE]])


def test_pruning_at_every_step_does_not_stall_the_rest():
    w, mask = weight([1, 1], "bfloat16"), wherry.to_tensor([1, 0], "bfloat16")
    optimizer = SGD(2.0**-10, [w])
    for _ in range(64):
        step(optimizer, w, [1.0, 1.0])
        with wherry.no_grad():
            w *= mask
    check(optimizer, w, [1 - 2.0**-4, 0])


@pytest.mark.parametrize("rule", [SGD, Adam])
def test_a_lazy_step_takes_memory_for_its_rows_alone(rule, resting_bytes):
    table = nn.Embedding(100_000, 8, sparse=True, dtype="bfloat16")
    optimizer = rule(
        0.1, parameters=table.parameters(), **{"lazy_mode": True} if rule is Adam else {}
    )
    table(wherry.to_tensor([3, 70_000])).sum().backward()
    optimizer.step()
    resting = resting_bytes()
    optimizer.step()
    assert _C.take_peak_bytes() - resting < 100_000


@pytest.mark.parametrize("is_sparse", [False, True])
@pytest.mark.parametrize("rule", [SGD, Adam])
def test_a_program_has_masters_that_its_startup_resets(rule, is_sparse):
    wherry.enable_static()
    main, startup = static.Program(), static.Program()
    with static.program_guard(main, startup):
        table = nn.Embedding(
            2, 1, sparse=is_sparse, dtype="bfloat16", weight_attr=nn.initializer.Constant(1)
        )
        optimizer = rule(RATE, **{"lazy_mode": True} if rule is Adam else {})
        optimizer.minimize(table(static.data("ids", [1], "int64")).sum())
    wherry.disable_static()
    executor = static.Executor()
    for steps in (3, 40):
        executor.run(startup)
        for _ in range(steps):
            executor.run(main, {"ids": [1]})
        check(optimizer, table.weight, [[1], [1 - steps * RATE]])


class ByUpdate(SGD):
    update = SGD.update


@pytest.mark.parametrize(("rule", "allocations"), [(SGD, 0), (ByUpdate, 10), (Adam, 10)])
def test_a_step_that_fails_changes_no_master(rule, allocations):
    def state():
        return [x.numpy().tobytes() for x in (a, b, *optimizer.state_dict().values())]

    a, b = weight([1, 2], "bfloat16"), weight([3], "float16")
    optimizer = rule(0.1, parameters=[a, b])
    (a.sum().astype("float16") + b).backward()
    before = state()
    for granted in itertools.count():
        _C.begin_fault_injection(granted, 1)
        try:
            optimizer.step()
            break
        except MemoryError:
            pass
        finally:
            _C.end_fault_injection()
        assert state() == before
    assert granted > allocations and state() != before


def model(rule, dtype):
    layer = nn.Sequential(nn.Linear(3, 2).to(dtype=dtype), nn.Linear(1, 1))
    return layer, rule(RATE, parameters=layer.parameters())


def train(layer, optimizer):
    for count in range(3):
        for p in layer.parameters():
            p.grad = wherry.to_tensor(sample(p.shape, "float32", seed=count), p.dtype)
        optimizer.step()
    state = [*layer.state_dict().values(), *optimizer.state_dict().values()]
    return [x.numpy().tobytes() for x in state]


@pytest.mark.parametrize("suffix", [".safetensors", ".npz", ".pdopt"])
@pytest.mark.parametrize("dtype", NARROW)
@pytest.mark.parametrize("rule", [SGD, Adam])
def test_a_checkpoint_resumes_bit_for_bit_in_either_order(rule, dtype, suffix, tmp_path):
    first = model(rule, dtype)
    train(*first)
    paths = [tmp_path / f"layer{suffix}", tmp_path / f"optimizer{suffix}"]
    for owner, path in zip(first, paths, strict=True):
        wherry.save(owner.state_dict(), path)
    twins = [pickle.loads(pickle.dumps(first)), copy.deepcopy(first)]
    for order in (1, -1):
        twins.append(model(rule, dtype))
        for owner, path in list(zip(twins[-1], paths, strict=True))[::order]:
            owner.set_state_dict(wherry.load(path))
            owner.state_dict()
    expected = train(*first)
    assert [train(*twin) for twin in twins] == [expected] * 4


@pytest.mark.parametrize("rule", [SGD, Adam])
def test_a_state_without_masters_drops_the_present_ones(rule):
    w = weight([1], "bfloat16")
    without, optimizer = rule(parameters=[w], multi_precision=False), rule(RATE, parameters=[w])
    step(optimizer, w, [1.0])
    plain = copy.deepcopy(without.state_dict())
    without.set_state_dict(optimizer.state_dict())
    optimizer.set_state_dict(plain)
    check(optimizer, w, [1])


@pytest.mark.parametrize("rule", [SGD, Adam])
def test_paddles_form_of_the_masters(rule):
    layer, optimizer = model(rule, "float16")
    train(layer, optimizer)
    layer[0].bias.set_value([5.0, 6.0])
    file = io.BytesIO()
    wherry.save(optimizer.state_dict(), file)

    seen = pickle.loads(file.getvalue())
    name = layer[0].bias.name
    master_name, master = seen["master_weights"][name]
    assert (master_name, master.tolist()) == (f"{name}_fp32_master_0", [5, 6])
    assert (f"{master_name}_moment1_0" in seen) == (rule is Adam)

    _, other = model(rule, "float16")
    other.set_state_dict(wherry.load(io.BytesIO(pickle.dumps(seen))))
    assert other.state_dict().keys() == optimizer.state_dict().keys()
    for key, x in optimizer.state_dict().items():
        assert_array_equal(other.state_dict()[key].numpy(), x.numpy())


@pytest.mark.parametrize("is_sparse", [False, True])
def test_clipping_a_float16_gradient_whose_norm_overflows(is_sparse):
    grad = wherry.full([3, 4096], 60_000, "float16")
    if is_sparse:
        grad = sparse.sparse_coo_tensor([[0, 1, 2]], grad, [3, 4096])
    [(_, clipped)] = nn.ClipGradByGlobalNorm(0.1)([(wherry.zeros([3, 4096]), grad)])
    assert clipped.dtype == wherry.float16
    assert_allclose(floats(clipped), 0.1 / np.sqrt(3 * 4096), rtol=1e-3)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize("rule", RULES)
def test_a_position_that_is_stored_twice_takes_one_step(rule, dtype):
    values = wherry.to_tensor([1.0, 2.0, 4.0], dtype)
    w = sparse.sparse_coo_tensor([[1, 0, 1]], values, [2], stop_gradient=False)
    optimizer = rule(RATE, parameters=[w], weight_decay=DECAY)
    reference = Reference(rule, np.array([2.0, 5.0]), DECAY)
    for grad in ([1.0, -1.0], [3.0, -2.0]):
        step(optimizer, w, grad)
        reference.step(np.array(grad))
    stored = optimizer.state_dict().get("0.master", w.values()).numpy()
    assert_allclose([stored[1], stored[0] + stored[2]], reference.x, atol=2e-6)
