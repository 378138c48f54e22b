"""Paddle's files, against `pickle` and files that Paddle 3.3.1 wrote; and pickles that attack."""

import io
import os
import pickle
from collections import Counter, OrderedDict, defaultdict

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from paths import FIXTURES
from test_checkpoint_formats import REAL, refused

import wherry
from wherry import nn, optimizer, sparse

pytestmark = pytest.mark.numpy

NAMES = "StructuredToParameterName@@"
PROTOCOLS = [2, 3, 4, 5]


def loaded(obj, protocol=4, **options):
    return wherry.load(io.BytesIO(pickle.dumps(obj, protocol)), **options)


def as_pickle_sees(obj, protocol=4):
    wherry.save(obj, file := io.BytesIO(), protocol)
    return pickle.loads(file.getvalue())


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_arrays_cross_both_ways(protocol):
    cube = np.arange(120, 144).reshape(2, 3, 4)
    arrays = [cube.astype(dtype) for dtype in [*REAL, "uint16", "complex64", "complex128"]]
    arrays += [cube.T, cube.transpose(1, 2, 0), cube[:, ::2], cube[:0], np.array(1.5)]
    arrays += [np.arange(300_000, dtype="float32"), np.int8([1]), np.int8([1])]
    tensors = loaded(arrays, protocol)
    pairs = as_pickle_sees(tensors, protocol)
    for array, x, (_, back) in zip(arrays, tensors, pairs, strict=True):
        assert_array_equal(x.numpy(), array, strict=True)
        assert_array_equal(back, array, strict=True)
    assert tensors[len(REAL)].dtype == wherry.bfloat16
    assert loaded(cube.astype(">f4"), protocol).tolist() == cube.tolist()


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_containers_and_plain_values_are_read(protocol):
    shared = [1, "é"]
    obj = {"a": (None, True, -(2**70), 0.5, b"", b"\xff"), ("u", "v"): {3}, 2: [shared, shared]}
    assert loaded(OrderedDict(obj), protocol) == obj
    assert loaded([np.float32(0.5), np.int64(3), np.bool_(True)], protocol) == [0.5, 3, True]


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_training_scripts_bookkeeping_is_read(protocol):
    obj = {
        "history": [defaultdict(kind, loss=[np.float32(0.5)]) for kind in (list, int, None)],
        "counts": Counter("aab"),
        "classes": {np.int64(3): "a", (np.uint8(1), np.float64(2)): {np.int32(4)}},
        "poles": [1 + 2j, np.complex128(3j)],
    }
    assert loaded(obj, protocol) == obj


def test_a_stream_is_rewound_as_seldom_for_many_arrays_as_for_few():
    """Each step back costs a gzip stream all that came before."""

    class Counting(io.BytesIO):
        rewinds = 0

        def seek(self, position, whence=0):
            self.rewinds += whence == 0 and position < self.tell()
            return super().seek(position, whence)

    files = [Counting(), Counting()]
    for file, count in zip(files, (1, 50), strict=True):
        wherry.save([wherry.ones([9])] * count, file)
        file.seek(0)
        assert len(wherry.load(file)) == count
    assert files[0].rewinds == files[1].rewinds


def test_a_pickle_from_python_2_is_read():
    content = (
        b"\x80\2}U\1wcnumpy.core.multiarray\n_reconstruct\ncnumpy\nndarray\nK\0\x85U\1b\x87R"
        b"(K\1K\2\x85cnumpy\ndtype\nU\2u1K\0K\1\x87R(K\3U\1|NNNJ\xff\xff\xff\xffJ\xff\xff\xff\xff"
        b"K\0tb\x89U\2\7\xfftbs."
    )
    assert pickle.loads(content, encoding="latin1")["w"].tolist() == [7, 255]
    assert wherry.load(io.BytesIO(content))["w"].tolist() == [7, 255]


def test_paddles_names_are_taken_and_its_table_dropped():
    state = {"weight": np.ones(2), NAMES: {"weight": "linear_0.w_0"}}
    assert {key: x.name for key, x in loaded(state).items()} == state[NAMES]
    assert loaded(state, keep_name_table=True)[NAMES] == state[NAMES]
    assert loaded(("x_0", np.ones(2))).name == "x_0"
    assert loaded([("x_0", np.ones(1))], return_numpy=True) == [np.ones(1)]


def sliced(shape, names):
    table = {"w": {"OriginShape": shape, "slices": names}}
    return {"a": np.arange(4), "b": np.arange(4, 6), "UnpackBigParamInfor@@": table}


def test_slices_are_joined():
    state = loaded(sliced((2, 3), ["a", "b"]), 2)
    assert {key: x.tolist() for key, x in state.items()} == {"w": [[0, 1, 2], [3, 4, 5]]}


def test_a_sparse_tensor_is_a_dict_of_its_parts_to_others():
    found = as_pickle_sees({"a": sparse.eye(2, format="csr")})["a"]
    assert found["shape"] == [2, 2]
    parts = [found[part][1].tolist() for part in ("crows", "cols", "values")]
    assert parts == [[0, 1, 2], [0, 1], [1, 1]]


class Calls:
    def __init__(self, *reduced):
        self.reduced = reduced

    def __reduce__(self):
        return self.reduced


def array_with(*state):
    function, arguments, _ = np.ones(1).__reduce__()
    return Calls(function, arguments, state)


def doubling(levels):
    item = []
    for _ in range(levels):
        item = [item, item]
    return item


def growing(levels):
    """Each item is one level deep, but for its reference to the one before."""
    items = [[]]
    for _ in range(levels):
        items.append([items[-1]])
    return items


def holding_itself():
    item = []
    item.append(item)
    return item


F4, ELEMENTS = np.dtype("f4"), bytes(4000)
BAD_OBJECTS = [
    ("names 'builtins.eval'", Calls(eval, ("1",))),
    ("names 'builtins.getattr'", Calls(getattr, ("", "join"))),
    ("names 'numpy.load'", Calls(np.load, ("x",))),
    ("not 'O8'", np.array([None])),
    ("not 'V8'", np.zeros(1, "i4,i4")),
    ("not 'U1'", np.array(["a"])),
    ("calls ndarray with", Calls(np.ndarray, ((2**40,),))),
    ("calls _reconstruct with", Calls(np.ones(1).__reduce__()[0], (np.ndarray, (2**40,), b"b"))),
    ("calls list with", Calls(list, ([1],))),
    ("calls bytes with", Calls(bytes, (2**40,))),
    ("gives the state", Calls(np.dtype, ("f4", False, True), (3, "<", *[None] * 3, -1, -1, 63))),
    ("gives the state", Calls(OrderedDict, (), {"a": 1})),
    ("gives the state", array_with(1, (1,), "f4", False, bytes(4))),
    ("4 bytes, which is not float32", array_with(1, (2**40,), F4, False, bytes(4))),
    ("a shape must be", array_with(1, (-1, -1), F4, False, bytes(4))),
    ("elements must be bytes", array_with(1, (1,), F4, False, [1.0])),
    ("has no elements", Calls(np.ndarray, ((0,),))),
    ("may hold only arrays and containers", F4),
    ("claim more than the file", [array_with(1, (1000,), F4, False, ELEMENTS) for _ in range(9)]),
    ("repeats containers", doubling(60)),
    ("nested more than 200 deep", growing(300)),
    ("holds itself", holding_itself()),
    ("do not make shape", sliced((2**40,), ["a", "b"])),
    ("an array is missing", sliced((8,), ["a", "a"])),
]
BAD_CONTENT = [
    ("1099511627776 bytes should follow", b"\x8e" + (2**40).to_bytes(8, "little")),
    ("1099511627776 bytes should follow", b"\x96" + (2**40).to_bytes(8, "little")),
    ("1099511627776 bytes should follow", b"\x95" + (2**40).to_bytes(8, "little")),
    ("4294967295 bytes should follow", b"X\xff\xff\xff\xff"),
    ("an integer of 2147483647 bytes", b"\x8b\xff\xff\xff\x7f"),
    ("does not end with one object", b"Nr\xff\xff\xff\xffN."),
    ("an object 7 that it does not have", b"h\7."),
    ("nested more than 200 deep", b"N" + b"\x85" * 5000 + b"."),
    ("a key must be", b"}N" + b"\x85" * 5000 + b"Ns."),
    ("the opcode b'Q'", b"NQ."),
    ("the opcode b'i'", b"(ios\ngetpid\n."),
    ("the opcode b'.x81'", b"cnumpy\nndarray\n)\x81."),
    ("lacks a list", b"}Na."),
    ("lacks a mark", b"t."),
]


@pytest.mark.parametrize(("cause", "obj"), BAD_OBJECTS, ids=[cause for cause, _ in BAD_OBJECTS])
def test_anything_but_arrays_and_containers_is_refused(cause, obj):
    refused(pickle.dumps(obj, 4), cause)


@pytest.mark.parametrize(("cause", "content"), BAD_CONTENT, ids=[c for c, _ in BAD_CONTENT])
def test_a_damaged_pickle_is_refused(cause, content):
    refused(b"\x80\4" + content, cause)


def test_a_pickle_runs_nothing(tmp_path):
    refused(pickle.dumps([Calls(os.mkdir, (str(tmp_path / "made"),))]), "names 'posix.mkdir'")
    assert not (tmp_path / "made").exists()


def two_layers():
    return nn.Sequential(nn.Linear(2, 2), nn.Linear(2, 2))


def step(model, rule):
    model(wherry.to_tensor([[1.0, 2.0], [-1.0, 0.5]])).square().sum().backward()
    rule.step()
    rule.clear_grad()


def test_a_run_that_paddle_saved_goes_on_as_in_paddle():
    """Paddle saved `two_layers` and Adam(0.1) after three steps, and the model after a fourth."""
    two_layers()  # so that the next one's layers are numbered otherwise than in Paddle
    model = two_layers()
    rule = optimizer.Adam(0.1, parameters=model.parameters())
    assert model.set_state_dict(wherry.load(FIXTURES / "paddle-step-3.pdparams")) == ([], [])
    rule.set_state_dict(wherry.load(FIXTURES / "paddle-step-3.pdopt"))
    assert rule.state_dict()["3.steps"].item() == 3
    step(model, rule)
    for name, x in wherry.load(FIXTURES / "paddle-step-4.pdparams").items():
        assert_allclose(model.state_dict()[name].numpy(), x.numpy(), atol=1e-6)


def paddle_state(name, steps=1):
    """Paddle multiplies the powers step by step, in float32."""
    state = {f"{name}_moment{i}_0": np.full(1, i, "float32") for i in (1, 2)}
    for i, beta in ((1, 0.9), (2, 0.999)):
        state[f"{name}_beta{i}_pow_acc_0"] = np.cumprod(np.full(steps + 1, beta, "float32"))[-1:]
    return state


def adam_of(*names):
    parameters = [wherry.create_parameter([1], "float32", name) for name in names]
    return optimizer.Adam(parameters=parameters)


@pytest.mark.parametrize("steps", [0, 1, 1000, 20_000])
def test_the_count_of_steps_is_found_and_a_parameter_without_state_starts_anew(steps):
    rule = adam_of("a", "b")
    rule.set_state_dict(paddle_state("a"))
    rule.set_state_dict({**paddle_state("b", steps), "LR_Scheduler": {"last_epoch": 0}})
    assert [x.item() for x in rule.state_dict().values()] == [0, 0, 0, 1, 2, steps]


@pytest.mark.parametrize(
    ("cause", "state"),
    [
        ("for the parameters \\['c'\\]", paddle_state("c")),
        ("no use for \\['a_moment2_max'", paddle_state("a") | {"a_moment2_max_0": 0}),
        ("lacks \\['a_moment2'", {"a_moment1_0": [0]}),
        ("one number in", paddle_state("a") | {"a_beta2_pow_acc_0": [np.nan]}),
        ("must have shape", paddle_state("a") | {"a_moment2_0": [1, 2]}),
        ("differ in .*a_velocity_0", {"a_velocity_0": [0]}),
    ],
)
def test_a_state_that_does_not_fit_changes_nothing(cause, state):
    rule = adam_of("a", "b")
    with pytest.raises(ValueError, match=f"set_state_dict: .*{cause}"):
        rule.set_state_dict(state)
    assert not any(x.item() for x in rule.state_dict().values())


def test_a_state_that_fits_either_of_two_layers_is_refused():
    trained, frozen = (wherry.create_parameter([1], "float32", f"fc_{i}.w_0") for i in (0, 1))
    frozen.trainable = False
    rule = optimizer.Adam(parameters=[trained, frozen])
    with pytest.raises(ValueError, match="set_state_dict: the state is for the parameters"):
        rule.set_state_dict(paddle_state("fc_1.w_0"))


def test_a_state_is_written_under_paddles_keys():
    rule = adam_of("a")
    rule.set_state_dict(expected := paddle_state("a", 5))
    found = as_pickle_sees(rule.state_dict())
    assert list(found) == [*expected, NAMES]
    for key, array in expected.items():
        assert (found[key].shape, found[key].dtype) == (array.shape, array.dtype)
        assert_allclose(found[key], array, rtol=1e-6)
