"""Datasets, samplers, and the loader with its worker processes."""

import multiprocessing
import os
import random
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import wherry
from wherry import io, static

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")


class Calls(io.Dataset):
    def __init__(self, count, function):
        self.count, self.function = count, function

    def __len__(self):
        return self.count

    def __getitem__(self, i):
        return self.function(i)


class Shares(io.IterableDataset):
    """Worker 0 has 0 to 4, and worker 1 only 10."""

    def __iter__(self):
        info = io.get_worker_info()
        return iter([10] if info and info.id else range(5))


class TwoPartError(Exception):
    def __init__(self, left, right):
        super().__init__(f"{left} and {right}")


def lists(loader):
    return [batch.tolist() for batch in loader]


def until(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.fixture(autouse=True)
def no_process_is_left():
    before = set(multiprocessing.active_children())
    yield
    assert set(multiprocessing.active_children()) <= before


def test_datasets_combine():
    joined = io.ConcatDataset([[1], [], [2, 3]])
    assert list(joined) == [1, 2, 3] and joined[-3] == 1
    assert list(io.ComposeDataset([[1, 2], [(3, 4), (5, 6)]])) == [(1, 3, 4), (2, 5, 6)]
    assert list(io.ChainDataset([Shares(), Shares()])) == [*range(5)] * 2
    parts = io.random_split(range(11), [0.5, 0.25, 0.25])
    assert [len(part) for part in parts] == [6, 3, 2]
    assert sorted(io.ConcatDataset(parts)) == [*range(11)]


def test_ranks_get_equal_shares_of_every_sample():
    samplers = [io.DistributedBatchSampler(range(11), 3, 3, rank, True) for rank in range(3)]
    first, second = ([list(sampler) for sampler in samplers] for _ in range(2))
    assert [[len(batch) for batch in share] for share in first] == [[3, 1]] * 3
    assert {i for share in first for batch in share for i in batch} == {*range(11)}
    assert first != second and len(samplers[0]) == 2


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: io.DataLoader([1], batch_size=0), "batch_size .* not 0"),
        (lambda: io.DataLoader([1], batch_sampler=[[0]], shuffle=True), "give batch_sampler"),
        (lambda: io.DataLoader(Shares(), shuffle=True), "no shuffle"),
        (lambda: len(io.DataLoader(Shares())), "no length"),
        (lambda: io.random_split(range(3), [4, -1]), "sum to 3"),
        (lambda: io.TensorDataset([np.ones(2), np.ones(3)]), r"\[2, 3\]"),
        (lambda: io.DistributedBatchSampler([1], 1, 2, 2), "rank"),
        (lambda: list(io.WeightedRandomSampler([1, 0], 2, False)), "at least 2"),
        (lambda: io.default_collate_fn([np.ones(2), np.ones(3)]), "shapes"),
    ],
)
def test_a_bad_argument_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("workers", [0, 2])
def test_a_batch_has_the_structure_of_a_sample(workers):
    def sample(i):
        return {"x": (np.float32([i, i]), wherry.full([1], i)), "y": i, "text": str(i)}

    loader = io.DataLoader(Calls(5, sample), batch_size=2, drop_last=True, num_workers=workers)
    _, last = loader()
    assert len(loader) == len(loader()) == 2
    assert [x.tolist() for x in last["x"]] == [[[2, 2], [3, 3]], [[2], [3]]]
    assert (last["x"][0].dtype, last["y"].dtype) == (wherry.float32, wherry.int64)
    assert last["text"] == ["2", "3"]
    assert list(io.DataLoader("abc", batch_size=None, num_workers=workers)) == ["a", "b", "c"]


def test_workers_of_a_stream_take_turns_until_each_ends():
    assert lists(io.DataLoader(Shares(), batch_size=2)) == [[0, 1], [2, 3], [4]]
    assert lists(io.DataLoader(Shares(), batch_size=2, num_workers=2)) == [
        [0, 1],
        [10],
        [2, 3],
        [4],
    ]


def test_a_slow_batch_keeps_its_place():
    data = Calls(6, lambda i: time.sleep(0.1 * (i == 0)) or i)
    assert lists(io.DataLoader(data, num_workers=3)) == [[i] for i in range(6)]


def test_workers_read_ahead_by_the_factor_even_if_batches_overfill_the_pipe(tmp_path):
    data = Calls(20, lambda i: (tmp_path / str(i)).touch() or np.zeros(10**5))
    batches = iter(io.DataLoader(data, num_workers=2, prefetch_factor=3))
    until(lambda: len(os.listdir(tmp_path)) >= 6)
    time.sleep(0.05)
    assert sorted(map(int, os.listdir(tmp_path))) == [*range(6)]
    assert len(list(batches)) == 20


@pytest.mark.parametrize("persistent", [False, True])
def test_each_generator_worker_and_epoch_draws_its_own_numbers(persistent):
    def draw(_):
        return np.array([random.random(), np.random.rand(), wherry.rand([], "float64").item()])

    loader = io.DataLoader(Calls(2, draw), num_workers=2, persistent_workers=persistent)
    wherry.seed(3)
    first = [lists(loader), lists(loader)]
    wherry.seed(3)
    assert [lists(loader), lists(loader)] == first
    assert len(np.unique(first)) == 12


def test_persistent_workers_start_once_and_forget_an_epoch_that_was_left():
    started = []
    data = Calls(6, lambda i: np.array([i, os.getpid(), *started]))
    loader = io.DataLoader(
        data, batch_size=None, num_workers=2, worker_init_fn=started.append, persistent_workers=True
    )
    first = lists(loader)
    assert [[row[0], *row[2:]] for row in first] == [[i, i % 2] for i in range(6)]
    next(iter(loader))
    assert lists(loader) == first


@pytest.mark.parametrize("error", [KeyError("lost"), TwoPartError(1, 2), OSError(2, "gone", "f")])
def test_an_error_comes_in_its_turn_with_its_type_and_traceback(error):
    def breaks_at_three(i):
        if i == 3:
            raise error
        return i

    seen = []
    with pytest.raises(type(error)) as caught:
        seen.extend(io.DataLoader(Calls(9, breaks_at_three), num_workers=2))
    assert len(seen) == 3 and str(caught.value) == str(error)
    assert (
        "worker 1" in caught.value.__notes__[0] and "breaks_at_three" in caught.value.__notes__[0]
    )
    assert not multiprocessing.active_children()


def test_errors_of_starting_and_of_pickling_are_reported():
    with pytest.raises(ZeroDivisionError):
        list(io.DataLoader([1], num_workers=1, worker_init_fn=lambda number: 1 / number))
    with pytest.raises(TypeError, match="pickle"):
        list(io.DataLoader([1], num_workers=1, collate_fn=lambda batch: (x for x in batch)))


@pytest.mark.parametrize(
    ("action", "timeout", "message"),
    [
        (lambda _: os._exit(7), 0, "worker 0 .* status 7"),
        (lambda _: os.kill(os.getpid(), signal.SIGKILL), 0, "worker 0 .* signal 9"),
        (lambda _: time.sleep(60), 0.1, "timeout of 0.1 s"),
    ],
)
def test_a_worker_that_dies_or_hangs_is_an_error(action, timeout, message):
    with pytest.raises(RuntimeError, match=message):
        list(io.DataLoader(Calls(4, action), num_workers=2, timeout=timeout))


def test_break_ends_busy_workers():
    for _ in io.DataLoader(Calls(9, lambda i: time.sleep(60 * i) or i), num_workers=2):
        assert len(multiprocessing.active_children()) == 2
        break
    assert not multiprocessing.active_children()


@pytest.mark.process
def test_workers_can_be_spawned():
    program = """
import multiprocessing, wherry
multiprocessing.set_start_method("spawn")
rows = wherry.io.TensorDataset([wherry.arange(3)])
print([x.tolist() for x, in wherry.io.DataLoader(rows, batch_size=2, num_workers=1)])
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[[0, 1], [2]]\n"


def test_batches_arrive_on_a_device_that_is_already_open(device):
    offset = wherry.ones([1], device=device)
    data = Calls(2, lambda i: (np.float32([i]), wherry.full([1], i)))
    ((left, right),) = io.DataLoader(data, places=device, batch_size=2, num_workers=1)
    assert (left + right + offset).tolist() == [[1], [3]]


HANGS = """
import os, signal, sys, time, wherry
assert "multiprocessing" not in sys.modules
signal.signal(signal.SIGINT, signal.default_int_handler)
def collate(batch):
    os.write(1, b"%d\\n" % os.getpid())
    time.sleep(60)
list(wherry.io.DataLoader(range(9), num_workers=2, collate_fn=collate))
"""


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


@pytest.mark.process
@pytest.mark.parametrize(
    ("send", "number"), [(os.killpg, signal.SIGINT), (os.kill, signal.SIGKILL)]
)
def test_workers_end_with_their_parent(send, number):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", HANGS], start_new_session=True, **pipes) as parent:
        workers = [int(parent.stdout.readline()) for _ in range(2)]
        assert all(map(is_running, workers))
        send(parent.pid, number)
        errors = parent.communicate(timeout=20)[1]
    assert errors.count("KeyboardInterrupt") == (number == signal.SIGINT)
    until(lambda: not any(map(is_running, workers)))


def test_a_loader_feeds_a_static_program():
    wherry.enable_static()
    try:
        with static.program_guard(static.Program()):
            x = static.data("x", [None], "int64")
            total, run = x.sum(), static.Executor().run
            loader = io.DataLoader(range(5), [x], return_list=False, batch_size=3)
            assert [run(feed=feed, fetch_list=[total])[0] for feed in loader] == [3, 7]
    finally:
        wherry.disable_static()
