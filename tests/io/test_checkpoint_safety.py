"""A save is whole or absent, takes little memory, and lets a run go on exactly."""

import errno
import os
import signal
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import wherry
from wherry import nn, optimizer, sparse

pytestmark = pytest.mark.numpy

SUFFIXES = [".safetensors", ".npz", ".pdparams"]


def run(program, *arguments):
    command = [sys.executable, "-c", program, *arguments]
    return subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parent)


def has_unnamed_files(folder):
    try:
        os.close(os.open(folder, os.O_TMPFILE | os.O_WRONLY))
    except OSError:
        return False
    return os.path.isdir("/proc/self/fd")


# The file reaches its limit in the middle of the elements.
LIMITED = """
import os, resource, signal, sys, wherry
x = wherry.ones([2**20])
resource.setrlimit(resource.RLIMIT_FSIZE, (2**21, 2**21))
"""


def test_a_kill_in_mid_write_leaves_the_old_file(tmp_path):
    wherry.save("old", path := tmp_path / "x.pdparams")
    program = """
signal.signal(signal.SIGXFSZ, lambda *_: os.kill(os.getpid(), signal.SIGKILL))
wherry.save(x, sys.argv[1])
"""
    assert run(LIMITED + program, path).returncode == -signal.SIGKILL
    assert wherry.load(path) == "old"
    assert len(os.listdir(tmp_path)) == (1 if has_unnamed_files(tmp_path) else 2)


def test_a_full_disk_leaves_the_old_file_and_nothing_else(tmp_path):
    paths = sorted(tmp_path / f"x{suffix}" for suffix in SUFFIXES)
    for path in paths:
        wherry.save("old", path)
    program = """
open_files = os.listdir("/proc/self/fd")
for path in sys.argv[1:]:
    try:
        wherry.save(x, path)
    except OSError as error:
        print(error.errno, error.strerror)
assert os.listdir("/proc/self/fd") == open_files
"""
    done = run(LIMITED + program, *paths)
    assert done.returncode == 0, done.stderr
    assert done.stdout.splitlines() == [
        f"{errno.EFBIG} save: cannot write {str(path)!r}: File too large" for path in paths
    ]
    assert sorted(tmp_path.iterdir()) == paths
    assert [wherry.load(path) for path in paths] == ["old"] * 3


def test_a_link_and_the_mode_stay_and_a_folder_is_not_replaced(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    wherry.save(1, "real")
    os.chmod("real", 0o600)
    os.symlink("real", "link")
    wherry.save(2, "link")
    assert (wherry.load("real"), os.stat("real").st_mode & 0o777) == (2, 0o600)
    with pytest.raises(IsADirectoryError, match="save: "):
        wherry.save(3, tmp_path)
    assert sorted(os.listdir()) == ["link", "real"]


def test_a_stream_is_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with open(tmp_path / "log", "w") as log:
        log.write("kept")
        output = os.dup(1)
        os.dup2(log.fileno(), 1)
        try:
            for path in (tmp_path / "pipe", "/dev/stdout"):
                with pytest.raises(OSError, match="save: cannot replace the stream or device"):
                    wherry.save(1, path)
        finally:
            os.dup2(output, 1)
            os.close(output)
    assert (tmp_path / "log").read_text() == "kept"


def test_a_large_tensor_is_not_held_twice(tmp_path, resting_bytes):
    x = wherry.ones([2**11, 2**11]).T
    size = x.size * 4
    for suffix in SUFFIXES:
        wherry.save(1, path := tmp_path / f"x{suffix}")
        tracemalloc.start()
        try:
            held = resting_bytes()
            wherry.save(x, path)
            saving = wherry._C.take_peak_bytes() - held + tracemalloc.get_traced_memory()[1]
            tracemalloc.reset_peak()
            wherry.load(path)
            loading = wherry._C.take_peak_bytes() - held + tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
        assert saving < size / 2
        assert size <= loading < size * 1.5


class Model(nn.Layer):
    def __init__(self):
        super().__init__()
        self.table = nn.Embedding(50, 4, sparse=True)
        self.norm = nn.BatchNorm1D(4)
        self.coo = nn.Parameter(sparse.eye(4).with_values(wherry.rand([4])))
        self.csr = nn.Parameter(sparse.diags([wherry.rand([3])], [1], format="csr"))
        self.out = nn.Linear(4, 1).to(dtype="bfloat16")

    def forward(self, ids):
        hidden = nn.functional.dropout(self.norm(self.table(ids)) @ self.coo, 0.5)
        return self.out((hidden + hidden @ self.csr).astype("bfloat16"))


RULES = {
    "SGD": lambda parameters: optimizer.SGD(0.1, parameters),
    "Adam": lambda parameters: optimizer.Adam(0.1, parameters=parameters, lazy_mode=True),
    "AdamW": lambda parameters: optimizer.AdamW(0.1, parameters=parameters),
}


def train(model, rule):
    for _ in range(3):
        model(wherry.randint(0, 50, [8])).square().mean().backward()
        rule.step()
        rule.clear_grad()
    return {
        "model": model.state_dict(),
        "rule": rule.state_dict(),
        "random": wherry.get_rng_state(),
    }


def resume(path):
    state = wherry.load(path)
    model = Model()
    rule = RULES[path.stem](model.parameters())
    assert model.set_state_dict(state["model"]) == ([], [])
    rule.set_state_dict(state["rule"])
    wherry.set_rng_state(state["random"])
    wherry.save(train(model, rule), path, safetensors=True)


def test_a_new_process_repeats_an_unbroken_run_bit_for_bit(tmp_path):
    for name, make in RULES.items():
        model = Model()
        rule = make(model.parameters())
        state = train(model, rule)
        for suffix in SUFFIXES:
            wherry.save(state, tmp_path / f"resumed/{name}{suffix}")
        before = model.coo.values().tolist()
        wherry.save(train(model, rule), tmp_path / name)
        assert model.coo.values().tolist() != before
    paths = list((tmp_path / "resumed").iterdir())
    program = f"from {__name__} import *\nfor path in sys.argv[1:]: resume(Path(path))"
    done = run(program, *paths)
    assert done.returncode == 0, done.stderr
    for path in paths:
        assert path.read_bytes() == (tmp_path / path.stem).read_bytes()


def test_a_state_with_other_entries_changes_nothing():
    model, state = Model(), Model().state_dict()
    before = model.coo.values().tolist()
    for csr in (sparse.eye(4, format="csr"), wherry.eye(4)):
        with pytest.raises(ValueError, match="set_state_dict: csr must be sparse, with the same"):
            model.set_state_dict(state | {"csr": csr})
    assert model.coo.values().tolist() == before


def test_the_random_state_is_a_copy_and_is_checked():
    wherry.seed(-5)
    wherry.rand([1])
    state = wherry.get_rng_state()
    first = wherry.rand([4]).numpy()
    wherry.seed(6)
    wherry.set_rng_state([state[0].numpy()])
    assert_array_equal(wherry.rand([4]).numpy(), first)
    for bad in ([], state * 2, [np.zeros(2)], [[1, 2, 3]]):
        with pytest.raises(ValueError, match="set_rng_state: state_list must be"):
            wherry.set_rng_state(bad)
