"""Paddle's device API: naming places, and where each tensor ends up."""

import copy
import gc
import pickle

import numpy as np
import pytest
from command_line import command
from numpy.testing import assert_allclose, assert_array_equal
from oracle import array, dtype_of, layout_of
from programs import building

import wherry
from wherry import base, jit, nn, sparse, static

CPU = wherry.CPUPlace()
VALUES = np.array([[1, 0, 2], [0, 3, 0], [4, 0, 5]], "float32")


@pytest.fixture(params=["operands on the device", "operands on the CPU"])
def place(request, device):
    """Where the operands go, while new tensors go to the other place."""
    wherry.set_device(device if "CPU" in request.param else CPU)
    return CPU if "CPU" in request.param else device


def family_of(device):
    return wherry.device.cuda if device.is_gpu_place() else wherry.device.xpu


# Names


def test_places_and_their_names(device):
    kind, _, number = device.name.partition(":")
    assert repr(device) == f"Place({kind}:{number})" and device.get_device_id() == int(number)
    assert (device.is_gpu_place(), device.is_xpu_place()) == (kind == "gpu", kind == "xpu")
    assert device != CPU and not device.is_cpu_place()
    assert len({device, pickle.loads(pickle.dumps(device)), type(device)(int(number))}) == 1
    assert type(device) is getattr(base, type(device).__name__)
    for name in (device, device.name, device.name.upper(), device.name.replace("gpu", "cuda")):
        wherry.set_device("cpu")
        assert wherry.set_device(name) == device and wherry.get_device() == device.name
        assert wherry.ones([1]).place == device
    assert wherry.set_device(kind) == wherry.set_device(0) == type(device)(0)


@pytest.mark.parametrize(
    "name", ["abacus", "gpu:", "xpu:-1", "gpu:1.5", "", 1.5, "xpu:" + "9" * 30]
)
def test_a_bad_name(name):
    with pytest.raises(ValueError, match=f"^set_device: .*{name}"):
        wherry.set_device(name)


def test_the_devices_are_counted_and_listed(device):
    places = (static.cuda_places if device.is_gpu_place() else static.xpu_places)()
    assert device in places and len(places) == family_of(device).device_count()
    assert device.name in wherry.device.get_available_device()
    assert wherry.is_compiled_with_cuda() == (wherry.device.device_count() > 0)
    assert (
        wherry.is_compiled_with_cuda if device.is_gpu_place() else wherry.is_compiled_with_xpu
    )()
    assert f"{device.name} ({wherry.device.get_device_name(device)})" in command("info").stdout
    with pytest.raises(ValueError, match="synchronize.*cpu"):
        family_of(device).synchronize("cpu")


def test_a_machine_without_devices(tmp_path):
    hidden = {"OCL_ICD_VENDORS": str(tmp_path), "OCL_ICD_FILENAMES": "", "CUDA_VISIBLE_DEVICES": ""}
    assert "devices: cpu\n" in command("info", **hidden).stdout
    for name, driver in (("gpu", "CUDA"), ("xpu", "OpenCL")):
        [line] = command("demo", "--device", name, status=1, **hidden).stderr.splitlines()
        assert name in line or driver in line


def test_guards_choose_the_place(device):
    with pytest.raises(KeyError), base.dygraph.guard(device):
        assert wherry.ones([1]).place == device
        raise KeyError
    assert wherry.get_device() == "cpu"
    wherry.disable_static(device)
    wherry.disable_static()
    assert wherry.ones([1]).place == device


@pytest.mark.quick
def test_memory_is_counted_pooled_and_given_back(device):
    family, size = family_of(device), 8 << 20
    gc.collect()
    before = family.memory_allocated(device)
    x = wherry.to_tensor(np.zeros(size, "uint8"), place=device)
    assert family.max_memory_allocated(device) >= family.memory_allocated(device) >= before + size
    del x
    family.synchronize(device)
    assert family.memory_allocated(device) == before
    assert family.memory_reserved(device) >= before + size
    family.empty_cache(device)
    assert family.memory_reserved(device) == before


# Making and moving tensors

CREATORS = {
    "zeros": ([2],), "ones": ([2],), "empty": ([2],), "full": ([2], 3), "arange": (3,), "eye": (2,),
    "rand": ([2],), "randn": ([2],), "uniform": ([2],), "normal": (), "randint": (5,),
    "randperm": (4,),
}  # fmt: skip


@pytest.mark.parametrize("name", CREATORS)
def test_a_creator_takes_a_device(place, name):
    current = wherry.get_device()
    x = getattr(wherry, name)(*CREATORS[name], device=place, requires_grad=True)
    assert x.place == place and x.is_leaf and not x.stop_gradient
    assert getattr(wherry, name)(*CREATORS[name]).place.name == current


def test_tensors_made_from_tensors(place):
    x, other = wherry.to_tensor(VALUES, place=place), wherry.ones([]).place
    for like in (wherry.zeros_like, wherry.ones_like, wherry.empty_like):
        assert (like(x).place, like(x, device=other).place) == (place, other)
    assert wherry.to_tensor(x).place == wherry.to_tensor([x, x]).place == other
    assert copy.deepcopy(x).place == x.numel().place == place
    assert wherry.ones([3, 3], out=x).place == place and x.sum().item() == 9
    assert f"place={place}" in repr(x) and "1." in repr(x.to_sparse_csr())


@pytest.mark.quick
@pytest.mark.parametrize("layout", ["dense", "coo", "csr"])
def test_to_copies_and_passes_the_gradient_back(place, layout):
    x, other = wherry.to_tensor(VALUES, place=place), wherry.ones([])
    x = x if layout == "dense" else getattr(x, f"to_sparse_{layout}")()
    x.stop_gradient = False

    y = x.to(other.place, "float16")
    (y * 3).backward()

    assert (y.place, dtype_of(y), layout_of(y)) == (other.place, "float16", layout)
    assert_array_equal(array(y), VALUES)
    assert (x.grad.place, dtype_of(x.grad)) == (place, "float32")
    assert_array_equal(array(x.grad), 3 * ((VALUES != 0) | (layout == "dense")))
    assert x.to(place) is x and x.to(place, copy=True) is not x
    assert x.to("int32").place == place and x.cpu().place == CPU
    assert (y.to(x).place, y.to(other=x).dtype) == (place, x.dtype)


def test_sparse_constructors_bring_their_parts_together(place):
    values, elsewhere = wherry.to_tensor([1.0, 2.0], place=place), wherry.to_tensor([0, 1])
    for x in (
        sparse.sparse_coo_tensor([[0, 1], [0, 1]], values),
        sparse.sparse_coo_tensor(wherry.stack([elsewhere] * 2), [1.0, 2.0], place=place),
        sparse.sparse_csr_tensor([0, 1, 2], elsewhere, values, [2, 2]),
        sparse.sparse_csr_tensor([0, 1, 2], [0, 1], elsewhere + 1, [2, 2], place=place),
        sparse.diags([values, [0.0]], [0, 1]),
        sparse.eye(2, place=place) * values,
    ):
        assert x.place == x.values().place == x.to_sparse_coo().indices().place == place
        assert x.to_dense().tolist() == [[1, 0], [0, 2]]


def written(x, key, value):
    x[key] = value
    return x


LIKE_NUMPY = {
    "array operand": lambda x: x * VALUES,
    "array on the left": lambda x: VALUES @ x,
    "list operand": lambda x: x + [1.0, 2.0, 3.0],  # noqa: RUF005
    "comparison": lambda x: x == VALUES.T,
    "list subscript": lambda x: x[[2, 0], 1:],
    "mask subscript": lambda x: x[VALUES > 1],
    "written list": lambda x: written(x, [2, 0], [7, 8, 9]),
    "written array": lambda x: written(x, slice(1, None), VALUES[:2]),
}


@pytest.mark.parametrize("name", LIKE_NUMPY)
def test_arrays_and_lists_join_the_tensor(place, name):
    out = LIKE_NUMPY[name](wherry.to_tensor(VALUES, place=place))
    assert out.place == place
    assert_array_equal(out.numpy(), LIKE_NUMPY[name](VALUES.copy()))


def initialized(x, initializer):
    initializer(x)
    return x


HELPERS = {
    "0-D tensor on the CPU": lambda x: x * wherry.to_tensor(2.0, place=CPU),
    "masked_fill": lambda x: x.masked_fill(VALUES > 2, -1),
    "where": lambda x: wherry.where(x > 2, VALUES, -VALUES),
    "scatter_nd": lambda x: wherry.scatter_nd(x[:, :1].astype("int64"), x, [5, 3]),
    "fill_diagonal_": lambda x: x.reshape([9, 1]).fill_diagonal_(7, wrap=True),
    "fill_diagonal_ of a cube": lambda x: wherry.stack([x] * 3).fill_diagonal_(7),
    "assign": lambda x: wherry.assign(VALUES.T, x),
    "copy_": lambda x: x.copy_(wherry.to_tensor(VALUES.T)),
    "sparse copy_": lambda x: x.to_sparse_coo().copy_(wherry.eye(3).to_sparse_coo()),
    "Assign": lambda x: initialized(x, nn.initializer.Assign(VALUES.T)),
    "XavierNormal": lambda x: initialized(x, nn.initializer.XavierNormal()),
    "embedding": lambda x: nn.functional.embedding(x[:, 1].astype("int64") // 2, x, max_norm=1.0),
    "traced array": lambda x: jit.to_static(lambda a, b: a[[2, 0, 1]] * b + VALUES)(x, VALUES),
}


@pytest.mark.parametrize("name", HELPERS)
def test_what_a_function_makes_joins_the_tensor(place, name):
    wherry.seed(0)
    out = HELPERS[name](wherry.to_tensor(VALUES, place=place))
    assert out.place == place
    wherry.set_device(CPU)
    wherry.seed(0)
    assert_allclose(array(out), array(HELPERS[name](wherry.to_tensor(VALUES))), 1e-5, 1e-6)


# Layers, optimizers and programs


def network():
    wherry.seed(0)
    return nn.Sequential(nn.Linear(3, 4, bias_attr=False), nn.BatchNorm1D(4), nn.Linear(4, 2))


def places_in(layer):
    return {x.place for x in layer.state_dict().values()}


@pytest.mark.quick
def test_training_goes_on_across_moves(device):
    def trained(places):
        model = network()
        optimizer = wherry.optimizer.Adam(0.1, parameters=model.parameters())
        loss = nn.CrossEntropyLoss(wherry.to_tensor([1.0, 3.0]))
        for place, following in zip(places, [*places[1:], CPU], strict=True):
            x, labels = (wherry.to_tensor(data, place=place) for data in (VALUES, [0, 1, 1]))
            loss.to(place)(model.to(place)(x), labels).backward()
            assert places_in(model.to(following)) == {following}
            optimizer.step()
            optimizer.clear_grad()
            assert optimizer.state_dict()["0.moment1"].place == following
        return model.state_dict()

    found, expected = trained([CPU, device, device, CPU, device]), trained([CPU] * 5)
    for name in expected:
        assert_allclose(found[name].numpy(), expected[name].numpy(), 1e-3, 1e-4, err_msg=name)


def test_a_layer_changes_its_dtype():
    model = network()
    model.tied, model.counts = model[0].weight, wherry.arange(3)
    stale, before = wherry.optimizer.SGD(parameters=model.parameters()), model.tied.numpy()

    model.to(dtype="float64")(wherry.to_tensor(VALUES, "float64")).backward()

    assert {dtype_of(x) for x in model.state_dict().values()} == {"float64"}
    assert model.tied is model[0].weight and dtype_of(model.counts) == "int64"
    assert_array_equal(model.tied.numpy(), before)
    assert model.tied.grad is not None
    with pytest.raises(RuntimeError, match="step: .*another dtype"):
        stale.step()
    with pytest.raises(ValueError, match="to: dtype.*int32"):
        model.to(dtype="int32")


def test_state_comes_from_any_place(place, tmp_path):
    source, target = network().to(place), network()
    source[0].weight.set_value(wherry.ones([3, 4]))
    wherry.save({**source.state_dict(), "a": sparse.eye(2, place=place)}, tmp_path / "state")
    loaded = wherry.load(tmp_path / "state")
    assert {x.place for x in loaded.values()} == places_in(target) != {place}

    target.set_state_dict(source.state_dict())
    source.set_state_dict({name: x * 2 for name, x in loaded.items()})

    assert places_in(source) == {place} != places_in(target)
    assert (source[0].weight.sum().item(), target[0].weight.sum().item()) == (24, 12)


def test_a_traced_layer_and_a_loaded_one_move(device, tmp_path):
    model = network().eval()
    expected = model(wherry.to_tensor(VALUES)).numpy()
    jit.save(model.to(device), tmp_path / "model", [static.InputSpec([-1, 3])])
    for layer in (jit.to_static(model), jit.load(tmp_path / "model")):
        for place in (device, CPU, device):
            for x in (wherry.to_tensor(VALUES, place=place), VALUES):
                out = layer.to(place)(x)
                assert out.place == place
                assert_allclose(out.numpy(), expected, rtol=1e-5)


@pytest.mark.quick
def test_one_program_trains_on_each_executor_in_turn(device):
    with building() as program:
        startup = static.default_startup_program()
        weight = static.create_parameter([3], "float32", attr=nn.initializer.Assign([1, 2, 3]))
        loss = (static.data("x", [-1, 3]) @ weight * [1.0, 1.0, 2.0]).sum()
        wherry.optimizer.SGD(0.5).minimize(loss)
    static.Executor(device).run(startup)
    expected, slope = np.array([1.0, 2, 3]), [1, 1, 2] @ VALUES

    for place, x in [(device, VALUES), (CPU, wherry.to_tensor(VALUES, place=device))] * 2:
        [value] = static.Executor(place).run(program, {"x": x}, [loss], return_numpy=False)
        assert (value.place, weight.place, value.item()) == (place, place, slope @ expected)
        expected -= 0.5 * slope

    wherry.set_device(device)
    assert static.Executor().place == device


def test_a_gradient_follows_a_layer_that_moved_after_the_forward_pass(device):
    layer = wherry.nn.Linear(3, 2)
    loss = layer(wherry.ones([1, 3])).sum()
    layer.to(device)
    loss.backward()
    layer(wherry.ones([1, 3], device=device)).sum().backward(wherry.to_tensor(2.0))

    assert layer.weight.grad.place == device
    assert layer.weight.grad.tolist() == [[3, 3]] * 3
