"""Each of the library's allocations is refused in turn, alone and with all that follow it.

tests/c/private/test_no_memory.c does the same from C, where LeakSanitizer watches too.
"""

import gc
import pickle

import numpy as np
import pytest
from fault_injection import ALL, attempt, bits, blocks, check_in_turn, refusals
from support_table.cells import case_of, run_eager
from support_table.checks import ROWS
from workloads import WAYS, Training

import wherry
from wherry import io, sparse

pytestmark = pytest.mark.binding


@pytest.fixture(autouse=True, scope="module")
def _without_older_garbage():
    gc.collect()
    gc.freeze()
    yield
    gc.unfreeze()


@pytest.mark.slow
@pytest.mark.parametrize("way", WAYS)
def test_a_step_that_fails_changes_nothing_and_can_be_taken_again(way):
    training = Training(way)
    before = training.bits()
    attempt(training.step, ALL, 0)
    after = training.bits()
    assert after != before

    for granted, refused in refusals():
        training = None
        held = blocks()
        training = Training(way)
        struck, result = attempt(training.step, granted, refused)
        if not struck:
            break
        assert result is MemoryError
        assert training.bits() == before
        assert wherry.is_grad_enabled() and wherry.in_dynamic_mode()
        attempt(training.step, ALL, 0)
        assert training.bits() == after
        training = None
        assert blocks() == held
    assert granted > 100


def matrix():
    return sparse.sparse_coo_tensor([[2, 0, 2], [1, 0, 1]], [1.0, 2.0, 4.0], [3, 3])


def state():
    dense = Training("eager").model.state_dict()
    return {
        **dense,
        "coo": matrix(),
        "csr": matrix().to_sparse_csr(),
        "view": dense["first.weight"].T,
    }


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("a.safetensors", state),
        ("a.pdparams", lambda: {"view": wherry.eye(2, 3).T}),
        ("a.npz", matrix),
        ("a.mtx", lambda: matrix().astype("float64")),
        ("a.mtx.gz", lambda: wherry.eye(3, dtype="float64")),
    ],
)
def test_a_save_that_fails_leaves_the_old_file_and_a_load_only_fails(tmp_path, name, make):
    path = tmp_path / name
    saved, is_text = make(), ".mtx" in name
    load = io.read_matrix_market if is_text else wherry.load

    def save():
        path.write_bytes(b"old")
        if is_text:
            io.write_matrix_market(path, saved)
        else:
            wherry.save(saved, path)

    def old_file_is_alone_and_whole():
        assert list(tmp_path.iterdir()) == [path]
        assert path.read_bytes() == b"old"

    assert check_in_turn(save, old_file_is_alone_and_whole) > 0
    assert check_in_turn(lambda: load(path)) > 0
    assert bits(load(path)) == bits(saved)


@pytest.mark.parametrize("renumber", [False, True])
def test_reading_an_edge_list_only_fails(tmp_path, renumber):
    path = tmp_path / "edges.txt"
    path.write_text("# a note\n0 7\n7 3\n")
    assert check_in_turn(lambda: io.read_edge_list(path, undirected=True, renumber=renumber)) > 0


def test_a_state_that_fails_to_load_changes_nothing():
    training, other = Training("eager"), Training("eager")
    other.step()
    wide = {name: x.astype("float64").numpy() for name, x in other.model.state_dict().items()}
    before = training.bits()
    for granted, refused in refusals():
        if not attempt(lambda: training.model.set_state_dict(wide), granted, refused)[0]:
            break
        assert training.bits() == before
    assert bits(training.model.state_dict()) == bits(other.model.state_dict())


@pytest.mark.parametrize(
    "work",
    [
        lambda: wherry.from_dlpack(np.arange(6.0).reshape(2, 3).T),
        lambda: wherry.to_tensor(np.from_dlpack(wherry.eye(2, 3).T)),
        lambda: pickle.loads(pickle.dumps(matrix())),
        lambda: sparse.from_scipy(matrix().to_scipy()),
    ],
    ids=["from_dlpack", "__dlpack__", "pickle", "scipy"],
)
def test_an_exchange_only_fails(work):
    assert check_in_turn(work) > 0


MESSAGE_ROWS = [row for row in ROWS if "send_" in row.name or "segment_" in row.name]


@pytest.mark.parametrize("row", MESSAGE_ROWS, ids=lambda row: row.name.replace("`", ""))
def test_message_passing_and_its_gradient_only_fail(row):
    case = case_of(row, "dense", "float32")
    assert check_in_turn(lambda: run_eager(case, "dense", "float32", wherry.CPUPlace(), True)) > 0
