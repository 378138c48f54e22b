"""`save` and `load`, in what holds for every format."""

import copy
import io
import os
import re
import shutil

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from oracle import DTYPES
from paths import FIXTURES

import wherry
from wherry import nn, sparse

pytestmark = pytest.mark.numpy

SUFFIXES = [".safetensors", ".npz", ".pdparams"]


@pytest.fixture(params=SUFFIXES)
def path(request, tmp_path):
    return tmp_path / f"x{request.param}"


def mixed():
    coo = sparse.sparse_coo_tensor([[2, 0, 2]], [[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]], [2**40, 2])
    csr = sparse.sparse_csr_tensor([0, 1, 2], [1, 0], [1j, 2], [2, 2])
    return {"coo": coo, "more": [csr, (wherry.to_tensor(7), None)], 3: "three", "rate": 0.5}


def check_mixed(state):
    csr, (number, nothing) = state["more"]
    assert (state[3], state["rate"], number.tolist(), nothing) == ("three", 0.5, 7, None)
    assert state["coo"].shape == [2**40, 2]
    assert state["coo"].indices().tolist() == [[2, 0, 2]]
    assert state["coo"].values().tolist() == [[1, 2], [3, 4], [5, 6]]
    assert csr.is_sparse_csr()
    assert csr.to_dense().tolist() == [[0, 1j], [2, 0]]


def plain(item):
    """Everything about a saved object, in a form that `==` compares."""
    if isinstance(item, wherry.Tensor) and item.is_sparse():
        parts = [item.indices()] if item.is_sparse_coo() else [item.crows(), item.cols()]
        return item.shape, plain([*parts, item.values()])
    if isinstance(item, wherry.Tensor):
        return item.dtype, item.shape, item.numpy().tobytes()
    if isinstance(item, dict | list | tuple):
        return type(item), [plain(x) for x in (item.items() if isinstance(item, dict) else item)]
    return type(item), repr(item)


def check_comes_back(obj, path, **options):
    wherry.save(obj, path, **options)
    assert plain(wherry.load(path)) == plain(obj)


def test_tensors_come_back_bit_for_bit(path):
    shapes = [[], [0, 2], [3, 2], [1] * 12]
    check_comes_back([(wherry.rand(s) * 100).astype(d).T for d in DTYPES for s in shapes], path)


@pytest.mark.parametrize("shape", [[300_001], [3, 100_001], [2, 300_001]])
def test_a_tensor_of_many_pieces_comes_back_as_a_leaf(shape, path):
    x = wherry.rand(shape[::-1]).T
    wherry.save([x, x.numpy().T, x > 0.5], path)
    y, array, mask = wherry.load(path)
    assert plain([y, array.T, mask]) == plain([x, x, x > 0.5])
    y.stop_gradient = False
    y.sum().backward()
    assert y.grad.shape == shape


def test_nesting_and_sparse_tensors_come_back(path):
    wherry.save(mixed(), path := path.parent / "new" / path.name)
    check_mixed(wherry.load(path))


def test_every_kind_of_sparse_tensor_comes_back_alone(path):
    coo = sparse.sparse_coo_tensor([[1, 0, 1], [2, 0, 2]], [1.0, 0.0, 3.0], [2, 3])
    csr = sparse.sparse_csr_tensor([0, 3, 3], [2, 0, 2], [1.0, 0.0, 3.0], [2, 3])
    cube = wherry.ones([2, 1, 2])
    for x in (
        *(y.astype(dtype) for y in (coo, csr) for dtype in ("bool", "bfloat16", "complex64")),
        *(sparse.cast(y, "int32") for y in (coo, csr)),
        *(cube.to_sparse_coo(rank) for rank in (1, 2, 3)),
        cube.to_sparse_csr(),
        wherry.zeros([0, 3]).to_sparse_csr(),
        wherry.zeros([3]).to_sparse_coo(),
        sparse.sparse_coo_tensor([[2**62], [1]], [1.0], [2**63 - 1, 2**40]),
    ):
        check_comes_back(x, path)


def test_objects_that_a_format_could_mistake_come_back(path):
    x = wherry.to_tensor([1.0])
    keys = ["", "_", "__metadata__", "__wherry__.json", "../a", ".._a", "\0", "\ud800", "é" * 70000]
    for obj in (
        None,
        "wherry {}",
        [2**70, -(10**4000), float("nan"), -0.0, True, (), {}],
        ("name", x),
        {"shape": x, "format": "csr", "data": x, "coo": [x, x]},
        {"StructuredToParameterName@@": {"a": "b"}, "UnpackBigParamInfor@@": 1, "w": x},
        {"a.b": x, "a": {"b": x + 1}, 1: x + 2, "1": x + 3, None: x + 4, 0.5: x + 5},
        {key: x + i for i, key in enumerate(keys)},
    ):
        check_comes_back(obj, path)


def test_an_optimizer_state_comes_back_under_its_own_keys(path):
    layer = nn.Linear(2, 2)
    optimizer = wherry.optimizer.Adam(parameters=layer.parameters())
    layer(wherry.ones([2])).backward()
    optimizer.step()
    check_comes_back(optimizer.state_dict(), path)
    check_comes_back({"inner": [copy.deepcopy(optimizer.state_dict())]}, path)


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
def test_a_protocol_asks_for_a_pickle(protocol, tmp_path):
    check_comes_back(mixed(), tmp_path / "x.bin", protocol=protocol)
    assert (tmp_path / "x.bin").read_bytes()[:2] == bytes([0x80, protocol])


def test_two_hundred_levels_come_back_and_a_cycle_is_refused(path):
    obj = wherry.to_tensor(5)
    for _ in range(200):
        obj = {"a": obj}
    wherry.save(obj, path)
    loaded = wherry.load(path)
    for _ in range(200):
        loaded = loaded["a"]
    assert loaded.item() == 5
    obj["a"] = obj
    with pytest.raises(ValueError, match="save: obj holds itself"):
        wherry.save(obj, path)


@pytest.mark.parametrize("safetensors", [False, True])
def test_objects_follow_one_another_in_a_file_object(safetensors):
    file = io.BytesIO()
    for obj in (mixed(), wherry.ones([2])):
        wherry.save(obj, file, safetensors=safetensors)
    file.seek(0)
    check_mixed(wherry.load(file))
    assert_array_equal(wherry.load(file, return_numpy=True), np.ones(2, "float32"), strict=True)
    assert file.read() == b""


def test_a_pipe_is_read(path):
    wherry.save(mixed(), path)
    out, into = os.pipe()
    with open(into, "wb") as file:
        file.write(path.read_bytes())
    with open(out, "rb") as file:
        check_mixed(wherry.load(file))


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_file_of_version_1_opens_under_any_name(suffix, path):
    shutil.copy(FIXTURES / f"version-1{suffix}", path)
    check_mixed(wherry.load(path))


def test_a_sparse_npz_of_version_1_opens():
    x = wherry.load(FIXTURES / "version-1-sparse.npz")
    assert x.is_sparse_csr()
    assert x.to_dense().tolist() == [[0, 1j], [2, 0]]


def test_a_length_that_begins_like_a_pickle_is_still_safetensors(tmp_path):
    header = b"{}".ljust(0x480)
    (tmp_path / "x").write_bytes(len(header).to_bytes(8, "little") + header)
    assert wherry.load(tmp_path / "x") == {}


def test_a_short_file_is_refused(path):
    content = (FIXTURES / f"version-1{path.suffix}").read_bytes()
    for size in range(0, len(content), 7):
        path.write_bytes(content[: len(content) - 1 - size])
        with pytest.raises(ValueError, match=re.escape(f"load: cannot read {str(path)!r}: ")):
            wherry.load(path)


@pytest.mark.parametrize("suffix", [".safetensors", ".pdparams"])
def test_a_newer_file_is_refused(suffix):
    content = (FIXTURES / f"version-1{suffix}").read_bytes()
    with pytest.raises(ValueError, match="format version 2, and this release reads 1"):
        wherry.load(io.BytesIO(content.replace(b'"wherry": "1"', b'"wherry": "2"')))


def test_numpys_scalars_may_be_keys(path):
    wherry.save({np.int64(3): "a", np.str_("b"): 1}, path)
    assert wherry.load(path) == {3: "a", "b": 1}


def test_a_bad_argument_leaves_the_old_file(path):
    wherry.save(1, path)
    with pytest.raises(TypeError, match="save: obj holds a tuple as a key at 'a'"):
        wherry.save({"a": {(1, 2): 3}}, path)
    with pytest.raises(TypeError, match="save: the array at 'a' must hold numbers"):
        wherry.save({"a": np.array(["b"])}, path)
    with pytest.raises(TypeError, match="save: obj holds a set at 'a'"):
        wherry.save({"a": {2}}, path)
    with pytest.raises(ValueError, match="save: protocol must be 2, 3, 4 or 5, not 1"):
        wherry.save(2, path, 1)
    with pytest.raises(TypeError, match="save: path must be a path or a binary file, not 3"):
        wherry.save(path.name, 3)
    assert wherry.load(path) == 1
