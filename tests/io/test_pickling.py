"""Pickles and copies of tensors, layers and optimizers."""

import copy
import multiprocessing
import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from paths import FIXTURES

import wherry
from wherry import jit, nn, sparse

pytestmark = pytest.mark.numpy

FIXTURE = FIXTURES / "version-1.pickle"


def pickled(item, protocol=pickle.DEFAULT_PROTOCOL):
    return pickle.loads(pickle.dumps(item, protocol))


def parts(x):
    names = ["crows", "cols"] if x.is_sparse_csr() else ["indices"]
    listed = [x] if x.is_dense() else [getattr(x, name)() for name in [*names, "values"]]
    return x.shape, x.place, [(p.dtype, p.shape, p.numpy().tobytes()) for p in listed]


def tensors():
    small = np.array([[2, 0, 2]], "int32")
    return [
        *(wherry.arange(6).astype(dtype).reshape([2, 3]).t()[::-1] for dtype in wherry.dtype),
        wherry.to_tensor(-0.0),
        wherry.to_tensor([float("nan")], stop_gradient=False) * 2,
        wherry.zeros([3, 0]),
        sparse.sparse_coo_tensor(small, np.arange(6.0).reshape(3, 2), [4, 2], stop_gradient=False),
        sparse.sparse_coo_tensor([[2**39], [5]], [1j], [2**40, 2**40]),
        sparse.sparse_coo_tensor([[], []], [], [2, 2]),
        sparse.sparse_csr_tensor([0, 3, 3], [2, 0, 2], [1, 2, 3], [2, 3]),
        wherry.arange(12.0).reshape([2, 2, 3]).to_sparse_csr(),
    ]


@pytest.mark.parametrize(
    "twin_of", [copy.copy, copy.deepcopy, *(lambda x, p=p: pickled(x, p) for p in (0, 2, 4, 5))]
)
def test_a_twin_has_the_same_bits_and_attributes(twin_of):
    for x in tensors():
        x.name, x.note = "x", [1]
        twin = twin_of(x)
        assert type(twin) is wherry.Tensor and parts(twin) == parts(x) and twin.is_leaf
        assert (twin.name, twin.note, twin.stop_gradient) == ("x", [1], x.stop_gradient)


def test_only_a_shallow_copy_shares_memory():
    x = wherry.ones([2])
    buffers = []
    data = pickle.dumps(x, 5, buffer_callback=buffers.append)
    twins = [copy.copy(x), copy.deepcopy(x), pickle.loads(data, buffers=buffers)]
    x.zero_()
    assert len(buffers) == 1 and [twin.tolist() for twin in twins] == [[0, 0], [1, 1], [1, 1]]


class Tied(nn.Layer):
    def __init__(self):
        super().__init__()
        self.first = nn.Linear(2, 2, wherry.ParamAttr(name="w", learning_rate=0.5))
        self.second = nn.Linear(2, 2)
        self.second.weight = self.first.weight
        self.register_buffer("graph", sparse.eye(3, format="csr"))

    def forward(self, x):
        return self.second(self.graph @ self.first(x))


class Decorated(Tied):
    @jit.to_static
    def forward(self, x):
        return super().forward(x)


def train(layer, optimizer):
    for _ in range(2):
        layer(wherry.ones([3, 2])).square().sum().backward()
        optimizer.step()
        optimizer.clear_grad()
    return [p.tolist() for p in layer.parameters()]


@pytest.mark.parametrize("twin_of", [copy.deepcopy, pickled])
@pytest.mark.parametrize("make", [Tied, Decorated, lambda: jit.to_static(Tied())])
def test_a_layer_and_its_optimizer_train_on_as_the_originals_do(twin_of, make):
    layer = make()
    groups = [{"params": iter(layer.parameters()), "beta1": 0.5}]
    optimizer = wherry.optimizer.AdamW(0.1, parameters=groups, apply_decay_param_fun="w".__eq__)
    train(layer, optimizer)

    twin, twin_optimizer = twin_of((layer, optimizer))

    assert twin.first.weight is twin.second.weight is not layer.first.weight
    for p, q in zip(twin.parameters(), layer.parameters(), strict=True):
        assert p.name == q.name if twin_of is pickled else p.name.startswith(f"{q.name}_deepcopy_")
    assert train(twin, twin_optimizer) == train(layer, optimizer)
    assert len(twin_optimizer.state_dict()) == len(optimizer.state_dict())


def test_a_copy_in_static_mode_can_be_fetched_by_name():
    weight = nn.Linear(2, 2).weight
    wherry.enable_static()
    with wherry.static.program_guard(wherry.static.Program()):
        twin = copy.deepcopy(weight)
        assert twin.name != weight.name and parts(pickled(weight)) == parts(weight)
        with pytest.raises(TypeError, match="pickle: .*no value"):
            pickle.dumps(weight + twin)


def test_a_name_that_a_copy_shares_cannot_be_fetched():
    weight = nn.Linear(2, 2).weight
    twin = pickled(weight)
    wherry.enable_static()
    with wherry.static.program_guard(wherry.static.Program()):
        loss = (weight * twin).sum()
        with pytest.raises(ValueError, match="several parameters"):
            wherry.static.Executor().run(fetch_list=[weight.name])
        with pytest.raises(ValueError, match="several parameters"):
            wherry.static.append_backward(loss, [weight.name])


def test_a_loaded_program_says_how_to_store_it(tmp_path):
    jit.save(nn.Linear(2, 2), str(tmp_path / "f"), [wherry.static.InputSpec([1, 2])])
    with pytest.raises(TypeError, match="jit.load"):
        pickle.dumps(jit.load(str(tmp_path / "f")))


@pytest.mark.parametrize(
    ("position", "value", "message"),
    [
        (0, 2, "format version 2"),
        (1, dict, "not a class of tensors"),
        (2, "csr", "no layout 'csr' of 2 parts"),
        (3, [1, 1], "damaged"),
        (4, [("int64", [2, 2], b"\0" * 31), ("float32", [2], b"\0" * 8)], "does not fit"),
        (4, [("int64", [2, 2], b"\xff" * 32), ("float32", [2], b"\0" * 8)], "-1"),
        (4, [("int64", [2, 2], b"\0" * 32), ("float32", [1], b"\0" * 4)], "damaged"),
        (4, [("int64", [2**40, 2**40], b""), ("float32", [2], b"\0" * 8)], "damaged"),
        (4, [("int64", [-2, -2], b"\0" * 32), ("float32", [2], b"\0" * 8)], "damaged"),
        (4, [("int128", [2], b"\0" * 32), (None, None, None)], "int128"),
        (5, "gpu:99", "gpu:99"),
    ],
)
def test_a_damaged_pickle_is_refused(position, value, message):
    restore, fields, _ = sparse.eye(2).__reduce_ex__(4)
    with pytest.raises(ValueError, match=f"unpickle: .*{message}"):
        restore(*fields[:position], value, *fields[position + 1 :])


def test_another_process_gets_and_returns_tensors():
    a = sparse.diags([1.0, 2.0], 1, format="csr")
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert pool.apply(wherry.matmul, (a, wherry.ones([3]))).tolist() == [1, 2, 0]


def test_a_pickle_of_version_1_still_loads():
    old = pickle.loads(FIXTURE.read_bytes())

    assert old["dense"].dtype == old["dtype"] == wherry.bfloat16
    assert old["dense"].tolist() == [[1.5, -2]] and old["place"] == wherry.CPUPlace()
    assert old["coo"].indices().tolist() == [[2, 0, 2]] and not old["coo"].stop_gradient
    assert old["coo"].to_dense().tolist() == [2, 0, 4]
    assert old["csr"].is_sparse_csr() and old["csr"].to_dense().tolist() == [[0, 7], [0, 0]]
    layer, optimizer = old["layer"], old["optimizer"]
    assert layer[0].weight.name == "w"
    # One step of Adam, at rate 0.25 and with gradient 1, has been taken from 1.
    assert_array_equal(layer[0].weight.numpy().round(4), [[0.75]])
    layer(wherry.ones([1, 1])).backward()
    optimizer.step()
    assert_array_equal(layer[0].weight.numpy().round(4), [[0.5]])


def test_a_tensor_returns_to_its_device(device):
    x = wherry.to_tensor([[0.0, 2.0]], place=device)
    for y in (x, x.to_sparse_csr()):
        assert parts(pickled(y)) == parts(y) and pickled(y).place == device
