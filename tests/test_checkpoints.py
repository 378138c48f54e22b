"""`save` and `load`."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from oracle import DTYPES

import wherry
from wherry import nn, sparse

FIXTURE = Path(__file__).parent / "fixtures/version-1.safetensors"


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


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [[], [0, 2], [3, 2]])
def test_a_tensor_comes_back_bit_for_bit(dtype, shape, tmp_path):
    x = (wherry.rand(shape) * 100).astype(dtype).T
    wherry.save(x, tmp_path / "x")
    y = wherry.load(tmp_path / "x")
    assert y.dtype == x.dtype
    assert_array_equal(y.numpy(), x.numpy(), strict=True)


def test_nesting_and_sparse_tensors_come_back(tmp_path):
    wherry.save(mixed(), tmp_path / "new/state.pdparams")
    check_mixed(wherry.load(tmp_path / "new/state.pdparams"))


def test_a_file_of_version_1_opens():
    check_mixed(wherry.load(FIXTURE))


def test_a_state_dict_is_laid_out_as_safetensors_under_its_own_names(tmp_path):
    layer = nn.Linear(2, 3)
    wherry.save(layer.state_dict(), tmp_path / "x")
    content = (tmp_path / "x").read_bytes()
    start = 8 + int.from_bytes(content[:8], "little")
    entry = json.loads(content[8:start])["weight"]
    assert (entry["dtype"], entry["shape"]) == ("F32", [2, 3])
    assert content[start:][slice(*entry["data_offsets"])] == layer.weight.numpy().tobytes()


def test_training_resumes_exactly(tmp_path):
    x = wherry.to_tensor(np.arange(6, dtype="float32").reshape(3, 2))

    def start():
        layer = nn.Linear(2, 2)
        return layer, wherry.optimizer.Adam(0.1, parameters=layer.parameters())

    def train(layer, optimizer):
        for _ in range(3):
            layer(x).square().mean().backward()
            optimizer.step()
            optimizer.clear_grad()
        return layer.weight.numpy()

    unbroken, resumed = start(), start()
    train(*unbroken)
    wherry.save([part.state_dict() for part in unbroken], tmp_path / "x")
    for part, state in zip(resumed, wherry.load(tmp_path / "x"), strict=True):
        part.set_state_dict(state)
    assert_array_equal(train(*resumed), train(*unbroken))


def test_a_failed_save_leaves_the_old_file(tmp_path):
    wherry.save(1, tmp_path / "x")
    with pytest.raises(TypeError, match="save: obj holds a set at 'a'"):
        wherry.save({"a": {2}}, tmp_path / "x")
    assert wherry.load(tmp_path / "x") == 1


def test_a_short_or_newer_file_is_refused(tmp_path):
    content, path = FIXTURE.read_bytes(), tmp_path / "x"
    for size in range(len(content)):
        path.write_bytes(content[:size])
        with pytest.raises(ValueError, match="load: cannot read"):
            wherry.load(path)
    path.write_bytes(content.replace(b'"wherry": "1"', b'"wherry": "2"'))
    with pytest.raises(ValueError, match="format version 2"):
        wherry.load(path)
