"""Work that is repeated leaves nothing behind. The C tests check the same under LeakSanitizer."""

import contextlib
import ctypes
import gc
import mmap
import struct
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest
from oracle import sample, sparse_tensor, tensor, thinned
from workloads import WAYS, Training, graph

import wherry
from wherry import sparse


class MallocInfo(ctypes.Structure):
    _fields_ = (
        ("before", ctypes.c_size_t * 4),
        ("mapped", ctypes.c_size_t),
        ("between", ctypes.c_size_t * 2),
        ("used", ctypes.c_size_t),
        ("after", ctypes.c_size_t * 2),
    )


def bytes_in_use():
    gc.collect()
    process = ctypes.CDLL(None)
    if sanitizer := getattr(process, "__sanitizer_get_current_allocated_bytes", None):
        sanitizer.restype = ctypes.c_size_t
        return sanitizer()
    process.mallinfo2.restype = MallocInfo
    info = process.mallinfo2()
    return info.used + info.mapped


def long_tape():
    y = x = tensor(1.0, grad=True)
    for _ in range(50_000):
        y = (y * x).tanh()
    return y


def test_a_long_tape_is_freed_whether_or_not_it_is_walked():
    long_tape().backward()
    before = bytes_in_use()
    y = long_tape()
    assert bytes_in_use() - before > 1_000_000
    del y
    long_tape().backward()
    assert bytes_in_use() - before < 100_000


def products(x, y):
    sparse.masked_matmul(x.to_sparse_csr() @ y, y.T, x).sin().backward()


def in_place(x, y):
    z = y.exp()
    z[0] = z[1]
    z.retain_grads()
    (z.index_fill_(tensor([2]), 0, 1) + 1).sum()


def second_order(x, y):
    wherry.grad((x @ y).tanh(), [x, y], create_graph=True)[1].backward()


def failure(x, y):
    with contextlib.suppress(IndexError):
        (x @ y).index_select(tensor([0, 9]))


@pytest.mark.parametrize("work", [products, in_place, second_order, failure])
def test_repeated_work_does_not_grow(work):
    x, y = sparse_tensor(thinned(sample((5, 5))), "coo", grad=True), sample((5, 3))
    sizes = []
    for rounds in (200, 1000):
        for _ in range(rounds):
            work(x.coalesce(), tensor(y, grad=True))
        sizes.append(bytes_in_use())
    assert sizes[1] - sizes[0] < 30_000


def test_a_thread_that_exits_leaves_nothing():
    def work():
        x = tensor(sample((5, 5)), grad=True)
        wherry.concat([x + i for i in range(100)]).backward()
        failure(x, x)

    def settled():
        """`join` returns before the system's thread has ended."""
        deadline = time.monotonic() + 10
        while any(Path(f"/proc/self/task/{t}").exists() for t in ended):
            assert time.monotonic() < deadline
            time.sleep(0.01)
        return bytes_in_use()

    sizes = []
    for threads in (20, 100):
        ended = set()
        for _ in range(threads):
            thread = threading.Thread(target=work)
            thread.start()
            thread.join()
            ended.add(thread.native_id)
        sizes.append(settled())
    assert sizes[1] - sizes[0] < 50_000


def test_thread_local_variables_fit_the_space_that_libraries_share():
    elf, thread_local = Path(wherry._C.__file__).read_bytes(), 7
    start, step, count = struct.unpack_from("=32xQ14xHH", elf)
    segments = dict(struct.unpack_from("=I36xQ", elf, start + i * step) for i in range(count))
    assert 0 < segments[thread_local] <= 128


def test_a_kept_pattern_does_not_keep_all_that_follow_from_it():
    def one_entry(column):
        return sparse.sparse_coo_tensor([[0], [column]], [1.0], [1, 1000])

    def grow(x, columns):
        for column in columns:
            step = one_entry(column)
            (x + step).nnz()  # a step that comes twice is remembered
            x = x + step
        return x

    first = one_entry(0)
    latest = grow(first, range(1, 100))
    before = bytes_in_use()
    latest = grow(latest, range(100, 900))

    assert latest.nnz() == 900
    assert bytes_in_use() - before < 200_000


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE


@pytest.mark.slow
@pytest.mark.parametrize("way", WAYS)
def test_memory_is_flat_over_ten_thousand_steps_on_new_graphs(way):
    """Each step has a new pattern. The sizes go round, and now and then one comes that is new."""
    training, sizes = Training(way, nodes=50), []
    for step in range(10_000):
        nodes = 40 + step % 7 if step % 25 else 3000 - step // 25
        training.graph = graph(50 if way == "executor" else nodes, nodes + step % 101)
        training.step()
        if step in (1999, 9999):
            sizes.append(np.array([bytes_in_use(), sys.getallocatedblocks(), resident_bytes()]))
    assert (sizes[1] - sizes[0] < [100_000, 1000, 2_000_000]).all(), sizes
