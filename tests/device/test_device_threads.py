"""What other threads can do while one is held inside a driver: CUDA's double, or OpenCL.

A thread that is blocked by mistake never returns, and `held` then ends the process.
"""

import ctypes
import faulthandler
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest
from doubles import cuda, isolated, opencl_without_double

import wherry

pytestmark = pytest.mark.driver

NUMBERS = np.arange(8, dtype="float32")


def on_gpu(array, place="gpu:0"):
    return wherry.to_tensor(array, place=place)


@contextmanager
def held(function, call, *, late=False):
    """Run `call` in another thread, which stays in the driver's `function` during the block."""
    driver = ctypes.CDLL("libOpenCL.so.1" if function.startswith("cl") else "libcuda.so.1")
    faulthandler.dump_traceback_later(90, exit=True)
    driver.hold_next(function.encode(), late)
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(call)
        driver.await_hold()
        try:
            yield future
            assert not future.done()
        finally:
            driver.let_go()
    faulthandler.cancel_dump_traceback_later()


def work(place):
    x = on_gpu(NUMBERS, place)
    assert (x * 2 + x).tolist() == (3 * NUMBERS).tolist()
    wherry.device.synchronize(place)


@isolated(cuda)
def test_a_device_takes_work_while_a_thread_waits_for_it():
    x, index = on_gpu(NUMBERS), on_gpu([5, 1])
    a = wherry.eye(8).to_sparse_csr().to("gpu:0")
    for function, call, expected in [
        ("cuStreamSynchronize", lambda: wherry.device.synchronize("gpu:0"), None),
        ("cuMemcpyDtoH_v2", x.tolist, NUMBERS.tolist()),
        ("cuMemcpyDtoH_v2", lambda: wherry.nonzero(x + 0).shape, [7, 1]),
        ("cuMemcpyDtoH_v2", lambda: wherry.gather(x, index).tolist(), [5, 1]),
        ("cuMemcpyHtoD_v2", lambda: on_gpu(NUMBERS).tolist(), NUMBERS.tolist()),
        ("cuMemcpyHtoD_v2", lambda: (x + NUMBERS).tolist(), (2 * NUMBERS).tolist()),
        ("cuMemcpyHtoD_v2", lambda: x[np.array([2, 7])].tolist(), [2, 7]),
        ("cuMemcpyHtoD_v2", lambda: (a @ x[:, None])[:, 0].tolist(), NUMBERS.tolist()),
        ("cuMemFree_v2", wherry.device.cuda.empty_cache, None),
    ]:
        with held(function, call) as future:
            work("gpu:0")
        assert future.result() == expected


@isolated(cuda)
def test_one_device_does_not_block_another():
    x, spare = on_gpu(NUMBERS), on_gpu(NUMBERS)
    before = wherry.device.memory_allocated("gpu:0")
    with held("cuModuleLoadData", lambda: (x + x).tolist()) as future:
        work("gpu:1")
        del spare  # Freeing does not wait for the lock either.
    assert future.result() == (2 * NUMBERS).tolist()
    assert wherry.device.memory_allocated("gpu:0") == before // 2


@pytest.mark.slow
@isolated(opencl_without_double)
def test_an_opencl_device_takes_work_while_a_thread_waits_for_it():
    x = on_gpu(NUMBERS, "xpu:0")
    for function, call, expected in [
        ("clFinish", lambda: wherry.device.synchronize("xpu:0"), None),
        ("clFinish", lambda: sum(len(x + x) for _ in range(1100)), 8800),  # a full queue
        ("clEnqueueReadBuffer", x.tolist, NUMBERS.tolist()),
        ("clEnqueueWriteBuffer", lambda: (x + NUMBERS).tolist(), (2 * NUMBERS).tolist()),
    ]:
        with held(function, call) as future:
            work("xpu:0")
        assert future.result() == expected


@isolated(cuda)
def test_what_a_waiting_read_needs_stays_valid():
    """Another thread checks the same index, frees the block that is read, or writes to it."""
    x, index = on_gpu(NUMBERS), on_gpu([5, 1, 8])
    with held("cuMemcpyDtoH_v2", lambda: wherry.gather(x, index)) as future:
        assert wherry.gather(on_gpu(np.arange(9.0)), index).tolist() == [5, 1, 8]
    with pytest.raises(IndexError, match="index 8"):
        future.result()

    x = on_gpu(NUMBERS)
    with held("cuMemcpyDtoH_v2", x.tolist) as future:
        wherry._C.move_to_place(x, 0, 0)
        others = [on_gpu(-NUMBERS) for _ in range(4)]
        wherry.device.cuda.empty_cache()
    assert future.result() == NUMBERS.tolist() and others[0].tolist() == (-NUMBERS).tolist()

    x, values = on_gpu([[1, 4, 7]]), on_gpu(NUMBERS[:3])
    with held(
        "cuMemcpyDtoH_v2",
        lambda: wherry.sparse.sparse_coo_tensor(x, values, [16], place="gpu:0"),
        late=True,
    ):
        x.add_(x)
    assert x.tolist() == [[2, 8, 14]]


@isolated(cuda)
def test_a_fork_does_not_wait_for_a_thread_that_waits():
    x = on_gpu(NUMBERS)
    with held("cuMemcpyDtoH_v2", x.tolist) as future:
        if (child := os.fork()) == 0:
            try:
                x + 1
            except RuntimeError as error:
                os._exit("forked" not in str(error))
            os._exit(2)
        assert os.waitpid(child, 0)[1] == 0
    assert future.result() == NUMBERS.tolist()
