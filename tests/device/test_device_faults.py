"""Bad input on a device gets a clear error and leaves it usable; so do threads and forks."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from oracle import whole
from programs import building

import wherry
from wherry import geometric, sparse, static
from wherry.nn import functional

pytestmark = pytest.mark.quick

VALUES = np.arange(12, dtype="float32").reshape(4, 3)


@pytest.fixture
def x(device):
    """A tensor that must be unchanged after the test, on a device that must still compute."""
    made = wherry.to_tensor(VALUES, place=device)
    yield made
    assert_array_equal((made + 1)[[3, 0]].numpy(), VALUES[[3, 0]] + 1)
    assert_array_equal(made.numpy(), VALUES)


BY_INDEX = {
    "index_select": lambda x, i: x.index_select(i),
    "gather": lambda x, i: x.gather(i),
    "gather_nd": lambda x, i: x.gather_nd(i[:, None]),
    "index_sample": lambda x, i: x.index_sample(i[:, None]),
    "take_along_axis": lambda x, i: x.take_along_axis(i[:, None], 1),
    "put_along_axis": lambda x, i: x.put_along_axis_(i[:, None], 5.0, 1, "add"),
    "index_fill": lambda x, i: x.index_fill_(i, 0, -1),
    "index_add": lambda x, i: x.index_add_(i, 0, x + 1),
    "index_put": lambda x, i: x.index_put_([i], x + 1),
    "scatter": lambda x, i: x.scatter_(i, x + 1),
    "embedding": lambda x, i: functional.embedding(i, x),
    "cross_entropy": lambda x, i: functional.cross_entropy(x, i),
    "send_u_recv": lambda x, i: geometric.send_u_recv(x, i, i),
    "sparse_coo_tensor": lambda x, i: sparse.sparse_coo_tensor(i[None], x, [4, 3]),
}


@pytest.mark.parametrize("bad", [77, -77, 2**32 + 1])
@pytest.mark.parametrize("name", BY_INDEX)
def test_an_index_out_of_range(x, name, bad):
    index = wherry.to_tensor([0, 1, bad, 2], place=x.place)
    with pytest.raises(ValueError, match=f"{name}.*{bad}"):
        BY_INDEX[name](x, index)


def test_one_bad_index_among_many(x):
    numbers = np.arange(100_000) % 4
    numbers[87_654] = 4
    with pytest.raises(IndexError, match="index_fill.*4 is out of range"):
        x.index_fill_(wherry.to_tensor(numbers, place=x.place), 0, -1)


def test_an_index_out_of_range_in_a_program(x):
    with building() as program:
        out = x.index_select(static.data("index", [-1], "int64"))
    executor = static.Executor(x.place)
    with pytest.raises(IndexError, match="9 is out of range"):
        executor.run(program, {"index": [1, 9]}, [out])
    assert_array_equal(executor.run(program, {"index": [1]}, [out])[0], VALUES[[1]])


MIXED = {
    "add": lambda x, y: x + y,
    "multiply": lambda x, y: y * x,
    "matmul": lambda x, y: x @ y.T,
    "concat": lambda x, y: wherry.concat([x, y]),
    "index_select": lambda x, y: x.index_select(y[0].astype("int64")),
    "index_add": lambda x, y: x.index_add_(wherry.arange(4, device=x.place), 0, y),
    "spmm": lambda x, y: sparse.spmm(y.to_sparse_csr(), x.T),
    "subtract": lambda x, y: x.to_sparse_coo() - y.to_sparse_coo(),
    "divide": lambda x, y: x / wherry.to_tensor(2.0, stop_gradient=False),
}


@pytest.mark.parametrize("name", MIXED)
def test_mixed_places(x, name):
    with pytest.raises(ValueError, match=f"^{name}") as caught:
        MIXED[name](x, x.cpu())
    assert "cpu" in str(caught.value).lower() and x.place.name in str(caught.value)


def test_a_gradient_from_another_place(x):
    leaf = wherry.to_tensor(x, place=x.place, stop_gradient=False)
    with pytest.raises(ValueError, match=x.place.name):
        (leaf * 2).backward(x.cpu())
    assert leaf.grad is None


def test_a_missing_device(x):
    kind = x.place.name.partition(":")[0]
    for operation, call in {
        type(x.place).__name__: lambda: type(x.place)(99),
        "set_device": lambda: wherry.set_device(f"{kind}:99"),
        "to": lambda: x.to(f"{kind}:99"),
        "zeros": lambda: wherry.zeros([1], device=f"{kind}:99"),
        "Executor": lambda: static.Executor(f"{kind}:99"),
        "cuda": lambda: x.cuda(99),
    }.items():
        with pytest.raises(ValueError, match=f"^{operation}: .*99"):
            call()
    assert wherry.get_device() == "cpu"


def test_exhausted_memory(x):
    before = wherry.device.memory_allocated(x.place)
    with pytest.raises(MemoryError, match=f"memory on {x.place.name}.*1048576"):
        wherry.ones([2**20, 2**20], device=x.place)
    with pytest.raises(MemoryError):
        x[:1, :1].expand([2**20, 2**20]) + 1
    assert wherry.device.memory_allocated(x.place) <= before


def test_threads_share_a_device_and_a_pattern(device):
    matrix = whole((300, 300), "float32") * (whole((300, 300), seed=1) == 2)
    a = wherry.to_tensor(matrix, place=device).to_sparse_csr()
    index = wherry.arange(300, device=device) % 7

    def work(seed):
        for turn in range(8):
            dense = whole((300, 1 + (seed + turn) % 9), "float32", seed)
            y = wherry.to_tensor(dense, place=device, stop_gradient=False)
            out = a @ y + y[index]
            out.backward()
            assert_array_equal(out.numpy(), matrix @ dense + dense[np.arange(300) % 7])
            counts = np.bincount(np.arange(300) % 7, minlength=300)
            assert_array_equal(y.grad.numpy()[:, 0], matrix.sum(0) + counts)
            if seed % 2:  # one thread's bad index is no other's
                with pytest.raises(IndexError, match=str(1000 + seed)):
                    y[[0, 1000 + seed]]

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))


def script(text, **variables):
    result = subprocess.run(
        [sys.executable, "-c", text],
        env=os.environ | variables,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout.splitlines()


FORK = """
import os, signal, wherry
x = wherry.ones([5]) * 2
if os.fork() == 0:
    signal.alarm(30)
    for call in (lambda: x + 1, x.numpy, lambda: wherry.ones([5])):
        try:
            call()
        except (RuntimeError, ValueError) as error:
            print(error)
    del x, call
    print(wherry.ones([5], device="cpu").sum().item(), flush=True)
    os._exit(0)
print(os.wait()[1], x.sum().item())
"""


def test_a_forked_child_gets_an_error_and_keeps_the_cpu(device):
    *errors, on_the_cpu, parent = script(FORK, WHERRY_DEVICE=device.name)
    assert ["fork" in error for error in errors] == [True] * 3, errors
    assert (on_the_cpu, parent) == ("5.0", "0 10.0")


def test_working_on_the_cpu_opens_no_driver(device):
    before, after = script(
        "import re, wherry\n"
        "def opened(): print(bool(re.search('lib(OpenCL|cuda)', open('/proc/self/maps').read())))\n"
        "wherry.nn.Linear(2, 2).to('cpu')(wherry.to_tensor([1.0, 2.0])).backward()\n"
        "wherry.static.Executor().run(), wherry.get_device(), wherry.device.synchronize()\n"
        "opened()\n"
        f"wherry.ones([1], device='{device.name}')\n"
        "opened()\n"
    )
    assert (before, after) == ("False", "True")
