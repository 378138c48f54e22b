"""What other programs write, or add to Wherry's files."""

import io
import pickle
import random
import zipfile

import numpy as np
import pytest
import safetensors.numpy
from numpy.testing import assert_array_equal
from paths import FIXTURES

import wherry

pytestmark = pytest.mark.numpy


def npy(array, **options):
    np.lib.format.write_array(file := io.BytesIO(), np.asanyarray(array), **options)
    return file.getvalue()


def loaded(content):
    return wherry.load(io.BytesIO(content))


def from_npz(**arrays):
    np.savez_compressed(file := io.BytesIO(), **arrays)
    return loaded(file.getvalue())


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("dtype", ["?", "u2", ">i4", "f2", "f8", "c8"])
def test_npy_gives_its_array(version, dtype):
    a = np.arange(24).reshape(2, 3, 4).astype(dtype)
    for array in a, np.asfortranarray(a), a[:0], a[1, 1, 1]:
        x = loaded(npy(array, version=version))
        assert x.shape == list(array.shape) and x.tolist() == array.tolist()


def test_arrays_that_were_saved_in_turn_load_in_turn():
    file = io.BytesIO(npy([1, 2]) + npy(["a"]))
    assert wherry.load(file).tolist() == [1, 2]
    assert wherry.load(file) == ["a"]


def with_header(text, data=b""):
    return b"\x93NUMPY\1\0" + len(text).to_bytes(2, "little") + text.encode() + data


def described(descr, shape, data=b""):
    return with_header(repr({"descr": descr, "fortran_order": False, "shape": shape}), data)


BAD_NPY = {
    "7 bytes, which is not int64": npy([1])[:-1],
    "not '.O'": npy([None]),
    "not '<M8": npy(np.array(["2020"], "M8[Y]")),
    "header is damaged": with_header("{'descr': ("),
    "is damaged: unhashable": with_header("{[]: 1}"),
    "a shape must be": described("<f4", (-1,)),
    "0 bytes, which is not float32": described("<f4", (2**40,)),
    "empty texts of shape": described("<U0", (2**40,)),
    "claims empty texts": described("<U1", (2**40, 0)),
    "not Unicode": described("<U1", (1,), b"\xff" * 4),
}


@pytest.mark.parametrize("cause", BAD_NPY)
def test_a_bad_npy_file_is_refused(cause):
    with pytest.raises(ValueError, match=f"load: cannot read .*{cause}"):
        loaded(BAD_NPY[cause])


def test_the_texts_of_an_npz_come_back_as_lists():
    table = np.array([["a", "é𝄞"], ["", "dd"]], ">U2", order="F")
    found = from_npz(
        x=[1, 2], names=["ann", "bo"], table=table, raw=[b"a"], title="t", none=table[:0]
    )
    assert found.pop("x").tolist() == [1, 2]
    assert found == {
        "names": ["ann", "bo"],
        "table": [["a", "é𝄞"], ["", "dd"]],
        "raw": [b"a"],
        "title": "t",
        "none": [],
    }


CSR = {"shape": [1, 2], "data": [1.0], "indices": [1], "indptr": [0, 1]}


@pytest.mark.parametrize(
    "arrays",
    [
        {"format": "v2", "x": [1]},
        {"format": "csr", "x": [1]},
        {"format": "NCHW", "shape": [1], "data": [2]},
        {"format": ["csr", "coo"], **CSR},
        {"format": "csr", **CSR, "labels": [4]},
    ],
)
def test_a_text_named_format_need_not_be_scipys(arrays):
    found = from_npz(**arrays)
    assert {k: v if k == "format" else v.tolist() for k, v in found.items()} == arrays


def add_to(path, name, array):
    if path.suffix == ".npz":
        with zipfile.ZipFile(path, "a") as archive:
            archive.writestr(f"{name}.npy", npy(array))
            archive.writestr(f"{name}.txt", "a note, which is no array")
        return
    with safetensors.safe_open(path, "np") as file:
        metadata = file.metadata()
    arrays = safetensors.numpy.load(path.read_bytes())
    path.write_bytes(safetensors.numpy.save(arrays | {name: array}, metadata))


@pytest.mark.parametrize("name", ["x.safetensors", "x.npz"])
def test_an_added_tensor_joins_the_dict(tmp_path, name):
    wherry.save({"model": {"w": wherry.ones([2])}, "step": 3}, path := tmp_path / name)
    for i, key in enumerate(["model.b", "step", "step_"]):
        add_to(path, key, np.uint16([300 + i]))
    found = wherry.load(path)
    assert found.pop("model")["w"].tolist() == [1, 1] and found.pop("step") == 3
    added = {key: x.tolist() for key, x in found.items()}
    assert added == {"model.b": [300], "step__": [301], "step_": [302]}


@pytest.mark.parametrize("name", ["x.safetensors", "x.npz"])
@pytest.mark.parametrize("sparse", [False, True])
def test_an_added_tensor_makes_a_dict_of_what_was_not_one(tmp_path, name, sparse):
    x = wherry.eye(2)
    wherry.save(x.to_sparse_csr() if sparse else x, path := tmp_path / name)
    add_to(path, "row", np.int64([5]))
    found = wherry.load(path)
    assert list(found) == ["saved", "row"] and found["row"].tolist() == [5]
    assert found["saved"].is_sparse() == sparse
    assert (found["saved"].to_dense() if sparse else found["saved"]).tolist() == x.tolist()


def test_paddles_random_state_loads_and_can_be_set():
    """Paddle 3.3.1 saved this dict after `paddle.seed(3)`, with its `get_rng_state()`."""
    state = wherry.load(FIXTURES / "paddle-random-state.pdparams")
    assert state["model"]["w"].tolist() == [1, 2] and state["epoch"] == 3
    wherry.seed(3)
    expected = wherry.rand([4]).tolist()
    wherry.set_rng_state(state["paddle"])
    assert wherry.rand([4]).tolist() == expected


@pytest.mark.parametrize("protocol", [2, 4, 5])
def test_numpys_and_pythons_random_states_restore_their_generators(protocol):
    old, new, plain = np.random.RandomState(1), np.random.default_rng(2), random.Random(3)
    saved = [old.get_state(), old, new, plain.getstate()]
    states = loaded(pickle.dumps(saved, protocol))
    expected = old.random(3)
    for state in states[:2]:
        (again := np.random.RandomState()).set_state(state)
        assert_array_equal(again.random(3), expected)
    (generator := np.random.default_rng()).bit_generator.state = states[2]
    assert generator.random() == new.random()
    (other := random.Random()).setstate(states[3])
    assert other.random() == plain.random()
