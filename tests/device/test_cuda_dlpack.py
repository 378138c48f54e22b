"""DLPack on the double of CUDA's driver, with a producer and a consumer written here."""

import ctypes
from contextlib import contextmanager
from ctypes import byref, c_size_t, c_uint64, c_void_p

import numpy as np
import pytest
from capsules import NAME, USED, Array, GiveBack, Record, new_capsule, pointer_of, rename
from doubles import cuda, isolated
from fault_injection import attempt, blocks, refusals
from numpy.testing import assert_allclose, assert_array_equal

import wherry
from wherry import from_dlpack

pytestmark = pytest.mark.driver

NUMBERS = np.arange(8, dtype="float32")
WAITS = ("cuStreamSynchronize", "cuCtxSynchronize", "cuMemcpyDtoH_v2", "cuMemcpyHtoD_v2")


def on_gpu(array, **options):
    return wherry.to_tensor(array, place="gpu:0", **options)


def calls(*functions):
    return sum(ctypes.CDLL("libcuda.so.1").calls_of(name.encode()) for name in functions)


@contextmanager
def driver(gpu=0):
    """The driver, as another library has it: with the GPU's primary context current."""
    library, context = ctypes.CDLL("libcuda.so.1"), c_void_p()
    library.new_stream.restype = c_void_p
    library.cuInit(0)
    library.cuDevicePrimaryCtxRetain(byref(context), gpu)
    library.cuCtxPushCurrent_v2(context)
    yield library
    library.cuCtxPopCurrent_v2(None)


class Memory:
    """Elements at an address on a GPU."""

    def __init__(self, address, dtype, count, gpu=0):
        self.address, self.dtype, self.count, self.gpu = address, dtype, count, gpu

    def read(self):
        array = np.empty(self.count, self.dtype)
        with driver(self.gpu) as d:
            d.cuMemcpyDtoH_v2(array.ctypes, c_uint64(self.address), c_size_t(array.nbytes))
        return array.tolist()

    def write(self, values):
        array = np.array(values, self.dtype)
        with driver(self.gpu) as d:
            d.cuMemcpyHtoD_v2(c_uint64(self.address), array.ctypes, c_size_t(array.nbytes))


class Producer(Memory):
    """Lends a copy of `array` that lies `skip` bytes into a block of its own."""

    def __init__(self, array, skip=0, gpu=0, flags=0):
        address = c_uint64()
        with driver(gpu) as d:
            d.cuMemAlloc_v2(byref(address), c_size_t(skip + array.nbytes + 1))
        super().__init__(address.value + skip, array.dtype, array.size, gpu)
        self.write(array)
        self.shape, self.flags = array.shape, flags
        self.requests, self.records, self.returns = [], [], 0

    def give_back(self, _):
        self.returns += 1

    def capsule(self, shape=None, strides=None, first=0):
        shape = shape or self.shape
        array = Array(self.address, (2, self.gpu), len(shape), "iuf".index(self.dtype.kind))
        array.bits, array.lanes = 8 * self.dtype.itemsize, 1
        array.skip = first * self.dtype.itemsize
        array.shape = (ctypes.c_int64 * len(shape))(*shape)
        array.strides = strides and (ctypes.c_int64 * len(shape))(*strides)
        self.records.append(Record((1, 0), None, GiveBack(self.give_back), self.flags, array))
        return new_capsule(ctypes.addressof(self.records[-1]), NAME, None)

    def __dlpack_device__(self):
        return 2, self.gpu

    def __dlpack__(self, **options):
        self.requests.append(options)
        return self.capsule()


class Consumer(Memory):
    """Borrows a contiguous tensor."""

    def __init__(self, x, **options):
        capsule = x.__dlpack__(max_version=(1, 0), **options)
        self.record = Record.from_address(pointer_of(capsule, NAME))
        rename(capsule, USED)
        array = self.record.array
        assert tuple(array.device) == x.__dlpack_device__()
        super().__init__(array.base + array.skip, x.dtype.name.lower(), x.size, array.device[1])

    def give_back(self):
        self.record.give_back(ctypes.addressof(self.record))


def shared_both_ways(array):
    """Yield a tensor and the other library's view of its memory, imported and then exported."""
    producer, own = Producer(array), on_gpu(array)
    yield from_dlpack(producer, copy=False), producer
    yield own, Consumer(own, copy=False)


@isolated(cuda)
def test_each_side_sees_the_writes_of_the_other():
    for x, other in shared_both_ways(NUMBERS):
        assert x.place.name == "gpu:0" and other.read() == x.tolist() == NUMBERS.tolist()
        x[2:4].add_(x[:2])
        assert other.read() == [0, 1, 2, 4, 4, 5, 6, 7]
        other.write(-NUMBERS)
        assert (x + x).tolist() == (-2 * NUMBERS).tolist()
        x.set_value(NUMBERS)
        assert other.read() == NUMBERS.tolist()

    # Nothing that was derived from shared memory is trusted.
    table = on_gpu(10 * NUMBERS)
    for index, other in shared_both_ways(np.array([1, 2, 2])):
        for values in ([1, 2, 2], [7, 0, 3]):
            other.write(values)
            assert wherry.gather(table, index).tolist() == [10 * i for i in values]
            on_host = wherry.sparse.sparse_coo_tensor(index[None], table[:3], [8], place="gpu:0")
            assert on_host.indices().tolist() == [values]
            assert index.to("gpu:1").tolist() == index.cpu().tolist() == values
        other.write([4, 8, 0])
        assert index.tolist() == [4, 8, 0] and (index + index[0]).tolist() == [8, 12, 4]
        with pytest.raises(IndexError, match="index 8"):
            wherry.gather(table, index)


@isolated(cuda)
def test_the_consumers_stream_waits_and_the_host_does_not():
    x = on_gpu(NUMBERS)
    with driver() as d:
        side = d.new_stream()
    waits = calls(*WAITS)
    for stream in (side, 2):
        for copy in (None, True):
            Consumer(x.add_(x), stream=stream, copy=copy)
            with driver() as d:
                assert d.lag_of(c_void_p(stream)) == 0
    for stream in (None, 1, -1):
        Consumer(x.add_(x), stream=stream)
    assert calls("cuStreamWaitEvent") == calls("cuEventCreate") == calls("cuEventDestroy_v2") == 4
    assert calls(*WAITS) == waits

    for stream in (0, -2, 2**64):
        with pytest.raises(ValueError, match=f"__dlpack__: stream must be .* not {stream}"):
            x.__dlpack__(stream=stream)
    with pytest.raises(TypeError, match="stream must be an integer"):
        x.__dlpack__(stream=1.0)
    with pytest.raises(ValueError, match="stream is 2"):
        x.__dlpack__(stream=2, dl_device=(1, 0))
    ctypes.CDLL("libcuda.so.1").fail_next(b"cuEventRecord", 701)
    with pytest.raises(RuntimeError, match="gpu:0 failed to make the consumer's stream wait"):
        x.__dlpack__(stream=side)
    assert calls("cuEventCreate") == calls("cuEventDestroy_v2")


@isolated(cuda)
def test_devices_and_copies():
    producer = Producer(NUMBERS, gpu=1)
    shared, copied = from_dlpack(producer, device="gpu:1"), from_dlpack(producer, copy=True)
    moved = from_dlpack(producer, device="gpu:0")
    on_host = from_dlpack(producer.capsule(), device="cpu")
    assert producer.requests == [{"max_version": (1, 0), "stream": 1, "copy": None}] * 3
    producer.write(-NUMBERS)
    assert [x.place.name for x in (shared, copied, moved, on_host)] == [
        *("gpu:1", "gpu:1", "gpu:0", "cpu")
    ]
    assert (-shared).tolist() == copied.tolist() == moved.tolist() == on_host.tolist()
    for device in ("gpu:0", "cpu"):
        with pytest.raises(BufferError, match=f"the array is on gpu:1, not on {device}"):
            from_dlpack(producer.capsule(), device=device, copy=False)

    class Old:
        __dlpack_device__ = producer.__dlpack_device__

        def __dlpack__(self, stream=None):
            assert stream == 1
            return producer.capsule()

    assert from_dlpack(Old(), device="cpu").tolist() == (-NUMBERS).tolist()
    assert from_dlpack(Producer(NUMBERS[:0], skip=4)).place.name == "gpu:0"

    x = on_gpu(NUMBERS)
    copy, again = Consumer(x, copy=True), from_dlpack(wherry.to_dlpack(x[4:]))
    again.add_(again)
    assert copy.record.flags == 2 and copy.read() == NUMBERS.tolist()
    assert np.from_dlpack(x, device="cpu").tolist() == [0, 1, 2, 3, 8, 10, 12, 14]
    with pytest.raises(BufferError, match="dl_device"):
        x.__dlpack__(dl_device=(2, 1))
    with pytest.raises(ValueError, match="read-only"):
        from_dlpack(Producer(NUMBERS, flags=1)).add_(x)


@isolated(cuda)
def test_arrays_may_be_unaligned_strided_or_overlapping():
    array = np.arange(32, dtype="float32").reshape(4, 8)
    a, rows = wherry.eye(4).to_sparse_csr().to("gpu:0"), on_gpu([3, 0, 3, 1])
    for skip in (4, 264, 2):
        producer = Producer(array, skip)
        x = from_dlpack(producer)
        assert_array_equal((a @ x).numpy(), array)
        assert_array_equal(wherry.gather(x, rows).numpy(), array[[3, 0, 3, 1]])
        turned = from_dlpack(producer.capsule((8, 2), (1, -16), first=24))
        assert_array_equal(turned.numpy(), array[::-2].T)
        x.add_(x)
        assert producer.read()[1] == (1 if skip == 2 else 2)
    with pytest.raises(BufferError, match="not a multiple of 4"):
        from_dlpack(producer, copy=False)

    producer = Producer(NUMBERS)
    low, high = (from_dlpack(producer.capsule((7,), first=first)) for first in (0, 1))
    high.copy_(low)
    assert producer.read() == [0, 0, 1, 2, 3, 4, 5, 6]


@isolated(cuda)
def test_the_deleter_runs_once_when_the_gpu_has_finished_with_the_memory():
    for copy in (None, True):
        producer = Producer(NUMBERS)
        waits = calls(*WAITS)
        view = from_dlpack(producer, copy=copy)[2:]
        y = view + view
        del view
        y = y + y
        assert producer.returns == 0 and calls(*WAITS) == waits
        assert y.tolist() == (4 * NUMBERS[2:]).tolist() and producer.returns == 1
        wherry.device.cuda.empty_cache()
        assert producer.read() == NUMBERS.tolist() and producer.returns == 1
    assert calls("cuEventCreate") == calls("cuEventDestroy_v2") == 2

    x = from_dlpack(producer)
    ctypes.CDLL("libcuda.so.1").fail_next(b"cuEventCreate", 2)
    del x
    assert producer.returns == 2 and calls("cuStreamSynchronize") == 1


@isolated(cuda)
def test_an_exported_block_is_reused_only_when_every_stream_has_finished():
    ones = on_gpu(np.ones(1 << 18, "float32"))
    addresses = set()
    for _ in range(40):
        consumer = Consumer(ones.clone())
        addresses.add(consumer.address)
        ones.clone()  # The double ends the process if this gets a block that is in use.
        assert wherry.device.memory_allocated("gpu:0") == 2 << 20
        with driver() as d:
            d.use_on_another_stream(c_uint64(consumer.address))
        consumer.give_back()
    assert len(addresses) < 10 and calls("cuCtxSynchronize") < 10 and not calls("cuMemFree_v2")
    del ones
    wherry.device.cuda.empty_cache()
    assert wherry.device.memory_reserved("gpu:0") == 0


@isolated(cuda)
def test_a_gradient_uses_the_elements_that_the_operation_saw():
    for x, other in shared_both_ways(NUMBERS):
        weight = on_gpu(np.ones((2, 8), "float32"), stop_gradient=False)
        waits = calls(*WAITS)
        y = weight * x.expand([2, 8])
        assert calls(*WAITS) == waits
        other.write(-NUMBERS)
        y.backward(wherry.ones_like(y))
        assert weight.grad.tolist() == [NUMBERS.tolist()] * 2


@isolated(cuda)
def test_a_write_to_what_was_exported_after_the_operation_is_refused():
    x, weight = on_gpu(NUMBERS), on_gpu(np.ones(8, "float32"), stop_gradient=False)
    y = (weight * x).sum()
    other = Consumer(x)
    y.backward(retain_graph=True)
    assert weight.grad.tolist() == NUMBERS.tolist()
    other.write(-NUMBERS)
    with pytest.raises(RuntimeError, match="shares memory that was changed"):
        y.backward()


@pytest.mark.slow
@isolated(cuda)
def test_an_optimizer_steps_in_shared_memory():
    def train(share):
        weight = wherry.nn.Parameter(on_gpu(NUMBERS))
        optimizer = wherry.optimizer.Adam(0.5, parameters=[weight])
        for step in range(3):
            weight.grad = on_gpu(NUMBERS - step)
            optimizer.step()
            state = [weight.detach(), *optimizer.state_dict().values()]
            state = [x for x in state if isinstance(x, wherry.Tensor) and x.place == weight.place]
            if share and step == 0:
                others = [Consumer(x) for x in state]
        return [other.read() for other in others] if share else [x.numpy().ravel() for x in state]

    for found, expected in zip(train(True), train(False), strict=True):
        assert_allclose(found, expected)


@pytest.mark.slow
@isolated(cuda)
def test_every_allocation_of_an_exchange_can_fail():
    aligned, unaligned = Producer(NUMBERS), Producer(NUMBERS, skip=2)
    taken = []

    def work():
        parts = []
        for producer in (aligned, unaligned):
            parts.append(from_dlpack(producer.capsule((4,), (2,))))
            taken.append(producer)
        weight = on_gpu(NUMBERS[:4], stop_gradient=False)
        return from_dlpack((weight * parts[0] + parts[1]).detach(), copy=True).tolist()

    def settled():
        wherry.device.synchronize("gpu:0")
        wherry.device.cuda.empty_cache()
        return blocks(), wherry.device.memory_reserved("gpu:0")

    expected = [0, 4, 12, 24]
    assert work() == expected
    before = settled()
    for granted, refused in refusals():
        struck, result = attempt(work, granted, refused)
        assert result in (MemoryError, expected) and settled() == before
        if not struck:
            break
    assert granted > 20 and result == expected
    assert [p.returns for p in (aligned, unaligned)] == [*map(taken.count, (aligned, unaligned))]
