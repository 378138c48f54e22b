"""DLPack, with NumPy and with a producer written here. PyTorch's turn is in peers/."""

import ctypes
import gc
import mmap
import subprocess
import sys
import threading
import weakref

import numpy as np
import pytest
from capsules import NAME, USED, Array, GiveBack, Record, new_capsule, pointer_of, rename
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.lib.stride_tricks import as_strided
from numpy.testing import assert_allclose, assert_array_equal

import wherry
from wherry import from_dlpack, geometric, sparse

pytestmark = [pytest.mark.binding, pytest.mark.numpy]

DTYPES = [
    *("bool", "uint8", "int8", "int16", "int32", "int64"),
    *("float16", "float32", "float64", "complex64", "complex128"),
]


class Lender:
    """Lends the float32 numbers 0 to 15, under any description."""

    def __init__(self, shape=(4,), strides=None, version=(1, 3), on_return=None, **fields):
        self.data, self.returns = np.arange(16, dtype="float32"), 0

        def give_back(_):
            self.returns += 1
            if on_return:
                on_return()

        def numbers(items):
            return None if items is None else (ctypes.c_int64 * len(items))(*items)

        usual = {"base": self.data.ctypes.data, "device": (1, 0), "rank": len(shape or ())}
        usual |= {"kind": 2, "bits": 32, "lanes": 1}
        array = Array(shape=numbers(shape), strides=numbers(strides), **usual | fields)
        self.record = Record(version, None, GiveBack(give_back), 0, array)
        self.capsule = new_capsule(ctypes.addressof(self.record), NAME, None)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.dlpack_1
def test_both_directions_share_memory(dtype):
    a = np.arange(6).reshape(2, 3).astype(dtype)
    x = from_dlpack(a, copy=False)
    assert x.dtype == getattr(wherry, dtype) and x.stop_gradient
    a[0, 0], x[1, 2] = 1, 0
    assert x.tolist() == a.tolist() == np.array([[1, 1, 2], [3, 4, 0]]).astype(dtype).tolist()

    y = wherry.zeros([3], dtype)
    b = np.from_dlpack(y)
    b[0], y[2] = 1, 1
    assert b.dtype == dtype and y.tolist() == b.tolist() == [1, 0, 1]


@pytest.mark.parametrize("shape", [(), (0,), (3, 0, 2), (1,) * 12])
def test_no_axes_no_elements_and_the_most_axes(shape):
    a = np.full(shape, 2.5)
    assert_array_equal(np.from_dlpack(from_dlpack(a, copy=False) * 2), a * 2, strict=True)


@settings(max_examples=150)
@given(st.lists(st.tuples(st.integers(1, 5), st.integers(-7, 7)), min_size=2, max_size=3))
@pytest.mark.dlpack_1
def test_any_strides(axes):
    shape, strides = zip(*axes, strict=True)
    memory = np.arange(200.0)
    a = as_strided(memory[100:], shape, [8 * stride for stride in strides])
    x = from_dlpack(a, copy=False)

    assert_array_equal(x.numpy(), a)
    assert_array_equal(from_dlpack(a, copy=True).numpy(), a)
    assert_array_equal(x.reshape([-1]).numpy(), a.reshape(-1))
    assert_array_equal((x + x[::-1]).sum(0).numpy(), (a + a[::-1]).sum(0))
    assert_array_equal(wherry.matmul(x, x, transpose_y=True).numpy(), a @ a.swapaxes(-1, -2))
    back = np.from_dlpack(x)
    assert back.ctypes.data == a.ctypes.data
    assert_array_equal(back, a)

    before = a.copy()
    try:
        x.add_(wherry.ones_like(x))
    except ValueError:
        assert_array_equal(a, before)
    else:
        assert len(np.unique(before)) == before.size
        assert_array_equal(a, before + 1)


def test_slices_and_transposes_are_writable():
    a = np.zeros((4, 5, 6))
    for view in (a.T, a[::-2, 1:, ::3], a[:, None, 2].swapaxes(0, 2)):
        expected = view + 1
        from_dlpack(view).add_(wherry.ones([], "float64"))
        assert_array_equal(view, expected)


def test_a_byte_offset_and_absent_strides():
    lender = Lender(shape=(2, 3), skip=8)
    x = from_dlpack(lender.capsule, copy=False)
    assert x.tolist() == [[2, 3, 4], [5, 6, 7]]
    view = x[1]
    del x
    assert lender.returns == 0
    del view
    assert lender.returns == 1


def test_a_misaligned_array_is_copied():
    a = np.zeros(8 * 40 + 1, "uint8")[1:].view("float64")[::-2]
    a[:] = range(20)
    assert from_dlpack(a).tolist() == list(range(20))
    with pytest.raises(BufferError, match="from_dlpack: copy is False.*multiple of 8"):
        from_dlpack(a, copy=False)


@pytest.mark.dlpack_1
def test_strides_that_dlpack_cannot_say_are_copied_by_the_producer():
    a = np.array([(1, 2.5), (2, 3.5)], [("tag", "i1"), ("weight", "f4")])["weight"]
    assert from_dlpack(a).tolist() == [2.5, 3.5]
    with pytest.raises(BufferError):
        from_dlpack(a, copy=False)


@pytest.mark.dlpack_1
def test_copies_are_independent():
    a, x = np.zeros(3), wherry.zeros([3])
    copied, exported = from_dlpack(a, copy=True), np.from_dlpack(x, copy=True)
    a[:], exported[:] = 1, 1
    assert copied.tolist() == x.tolist() == [0, 0, 0]


@pytest.mark.dlpack_1
def test_read_only_memory_is_shared_and_never_written(tmp_path):
    np.save(tmp_path / "a.npy", np.ones((4, 2), "float32"))
    a = np.load(tmp_path / "a.npy", mmap_mode="r")
    x = from_dlpack(a, copy=False)
    rows, two = wherry.to_tensor([0, 1]), wherry.ones([2, 2])

    def train(optimizer):
        x.stop_gradient = False
        wherry.nn.functional.embedding(rows, x, sparse=True).sum().backward()
        optimizer.step()

    for write in (
        x.zero_,
        x[1:].t().zero_,
        lambda: x.add_(x),
        lambda: x.__setitem__(rows, 5),
        lambda: x.__setitem__(x > 0, 5),
        lambda: x.scatter_(rows, two),
        lambda: x.set_value(a),
        lambda: wherry.assign(a, x),
        lambda: train(wherry.optimizer.SGD(parameters=[x])),
        lambda: train(wherry.optimizer.Adam(parameters=[x])),
        lambda: train(wherry.optimizer.Adam(parameters=[x], lazy_mode=True)),
    ):
        with pytest.raises(ValueError, match="read-only"):
            write()
    x = x.detach()
    assert not np.from_dlpack(x).flags.writeable and np.shares_memory(np.from_dlpack(x), a)
    assert from_dlpack(wherry.to_dlpack(x)).zero_().sum() == 0 and x.sum() == 8
    with pytest.raises(BufferError, match="read-only"):
        x.__dlpack__(copy=False)


@pytest.mark.dlpack_1
def test_capsules_of_both_versions_serve_once():
    a, x = np.arange(3.0), wherry.arange(3.0)
    assert '"dltensor"' in repr(x.__dlpack__()) and '"dltensor"' in repr(wherry.to_dlpack(x))
    assert '"dltensor"' in repr(x.__dlpack__(max_version=(0, 8)))
    assert '"dltensor_versioned"' in repr(x.__dlpack__(max_version=(2, 0), dl_device=(1, 0)))
    assert x.__dlpack_device__() == (1, 0)
    for capsule in (
        a.__dlpack__(),
        a.__dlpack__(max_version=(1, 0)),
        wherry.utils.dlpack.to_dlpack(x),
    ):
        assert wherry.utils.dlpack.from_dlpack(capsule).tolist() == [0, 1, 2]
        with pytest.raises(ValueError, match="used already"):
            from_dlpack(capsule)


def test_a_producer_from_before_version_1():
    class Old:
        def __dlpack__(self, stream=None):
            return a.__dlpack__()

    a = np.zeros(2)
    from_dlpack(Old()).fill_(3)
    from_dlpack(Old(), copy=True).fill_(4)
    assert a.tolist() == [3, 3]


@pytest.mark.parametrize(
    ("fields", "error", "message"),
    [
        ({"version": (2, 0)}, BufferError, "DLPack 2.0"),
        ({"device": (10, 1)}, BufferError, r"device \(10, 1\)"),
        ({"device": (2, 99)}, ValueError, "gpu:99"),
        ({"kind": 1}, TypeError, "uint32"),
        ({"kind": 1, "bits": 16}, TypeError, "uint16"),
        ({"kind": 10, "bits": 8}, TypeError, "code 10"),
        ({"lanes": 4}, TypeError, "4 lanes"),
        ({"shape": (1,) * 13}, ValueError, "not 13"),
        ({"rank": -1}, ValueError, "not -1"),
        ({"shape": None, "rank": 2}, ValueError, "NULL"),
        ({"shape": (-2,)}, ValueError, "negative"),
        ({"shape": (2**40, 2**40), "strides": (0, 0)}, (ValueError, MemoryError), "shape"),
        ({"strides": (2**62,)}, ValueError, "cannot lie"),
        ({"strides": (-(2**63),)}, ValueError, "cannot lie"),
        ({"strides": (-(2**55),)}, ValueError, "cannot lie"),
        ({"skip": 2**64 - 4}, ValueError, "cannot lie"),
        ({"base": None}, ValueError, "cannot lie"),
    ],
)
def test_a_bad_record_is_refused_and_left_to_its_owner(fields, error, message):
    lender = Lender(**fields)
    with pytest.raises(error, match=f"from_dlpack: .*{message}"):
        from_dlpack(lender.capsule)
    assert lender.returns == 0 and '"dltensor_versioned"' in repr(lender.capsule)


@pytest.mark.dlpack_1
def test_bad_arguments():
    x = wherry.ones([2])
    for call, error, message in [
        (lambda: from_dlpack([1.0]), TypeError, "from_dlpack: .*list"),
        (lambda: from_dlpack(x, copy="no"), TypeError, "copy must be"),
        (lambda: x.__dlpack__(stream=5), ValueError, "stream is 5"),
        (lambda: x.__dlpack__(dl_device=(2, 0)), BufferError, "dl_device"),
        (lambda: x.to_sparse_coo().__dlpack__(), TypeError, "__dlpack__: .*must be dense"),
        (lambda: wherry.to_dlpack(np.ones(2)), TypeError, "to_dlpack"),
    ]:
        with pytest.raises(error, match=message):
            call()
    x.stop_gradient = False
    with pytest.raises(BufferError, match="detach"):
        np.from_dlpack(x)
    assert np.from_dlpack(x, copy=True).tolist() == [1, 1]
    wherry.enable_static()
    with wherry.static.program_guard(wherry.static.Program()):
        variable = wherry.static.data("v", [2])
        with pytest.raises(RuntimeError, match="variable of a program"):
            variable.__dlpack__()


@pytest.mark.dlpack_1
def test_the_array_protocol():
    x = wherry.to_tensor([1.0, 2.0])
    np.asarray(x)[0] = 9
    np.array(x, copy=True)[0] = 9
    np.asarray(x, "float32", copy=False)[1] = 5
    assert x.tolist() == [1, 5]
    assert_array_equal(np.asarray(x.astype("bfloat16"), "float64"), [1.0, 5.0], strict=True)
    trained = wherry.to_tensor([1.0], stop_gradient=False)
    for y, dtype in ((x, "float64"), (x.astype("bfloat16"), None), (trained, None)):
        with pytest.raises(ValueError, match="__array__: "):
            np.asarray(y, dtype, copy=False)


# Lifetimes


def test_memory_lasts_as_long_as_its_last_user():
    a = np.arange(1000.0)
    alive = weakref.ref(a)
    capsule = from_dlpack(a).__dlpack__()
    b = np.from_dlpack(from_dlpack(a)[::2])
    del a, capsule
    assert alive() is not None and b.sum() == 249500
    del b
    assert alive() is None

    b = np.from_dlpack(wherry.full([100_000], 7))
    assert wherry.zeros([100_000]).sum() == 0 and (b == 7).all()


def test_a_lender_may_use_the_library_when_it_gets_its_memory_back():
    seen = []
    lender = Lender(on_return=lambda: seen.append((wherry.ones([3]) * 2).sum().item()))
    w = wherry.to_tensor([1.0] * 4, stop_gradient=False)
    loss = (w * from_dlpack(lender.capsule)).sum()
    assert seen == []
    loss.backward()
    assert seen == [6] and w.grad.tolist() == [0, 1, 2, 3]


def test_a_loan_may_end_on_any_thread_without_the_lock():
    arrays = [np.ones(100) for _ in range(200)]
    alive = [weakref.ref(a) for a in arrays]
    addresses = []
    for capsule in (from_dlpack(a).__dlpack__(max_version=(1, 0)) for a in arrays):
        addresses.append(pointer_of(capsule, NAME))
        rename(capsule, USED)
    arrays.clear()
    gc.collect(0)
    assert all(ref() is not None for ref in alive)

    def give_back(some):
        for address in some:
            Record.from_address(address).give_back(address)  # ctypes lets go of the lock

    threads = [threading.Thread(target=give_back, args=(addresses[i::4],)) for i in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert all(ref() is None for ref in alive)


@pytest.mark.dlpack_1
def test_a_long_chain_of_loans_and_loans_left_at_exit():
    program = """
import numpy as np, wherry
x = wherry.ones([2])
for _ in range(30_000):
    x = wherry.from_dlpack(np.from_dlpack(x))
del x
kept = [wherry.from_dlpack(np.ones(9)), np.from_dlpack(wherry.from_dlpack(np.ones(9)))]
kept += [kept, wherry.to_dlpack(kept[0])]
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


# Writes that the library does not see


@pytest.mark.parametrize("layout", ["coo", "csr"])
@pytest.mark.dlpack_1
def test_no_buffer_reaches_a_pattern(layout):
    given = [np.array([[0, 1], [1, 0]])] if layout == "coo" else [np.arange(3), np.array([1, 0])]
    values = np.array([1.0, 2.0])
    a = getattr(sparse, f"sparse_{layout}_tensor")(*map(from_dlpack, [*given, values]), [2, 2])
    for _ in range(3):
        for b in (a, a.t(), a + a, a.to_sparse_coo()):
            for part in [b.indices()] if b.is_sparse_coo() else [b.crows(), b.cols()]:
                np.from_dlpack(part)[...] = 10**9
            np.from_dlpack(b.to_dense().nonzero())[...] = 10**9
        for index in given:
            index[...] = 10**9
        values *= 2
        expected = np.array([[0, values[0]], [values[1], 0]])
        assert_array_equal((a.t() @ wherry.eye(2, dtype="float64")).numpy(), expected.T)
        assert_array_equal((a @ a).to_dense().numpy(), expected @ expected)


def pass_messages(x, edges):
    return geometric.send_u_recv(x, edges[0], edges[1], "sum")


def multiply(x, edges):
    return sparse.sparse_coo_tensor(edges[::-1], wherry.ones([edges.shape[1]]), [50, 50]) @ x


@pytest.mark.parametrize("traced", [False, True])
@pytest.mark.parametrize("function", [pass_messages, multiply])
@pytest.mark.parametrize("shared_first", [False, True])
@pytest.mark.dlpack_1
def test_nothing_remembered_outlives_a_write(function, traced, shared_first):
    rng = np.random.default_rng(0)
    x = rng.integers(9, size=(50, 16)).astype("float32")
    start = rng.integers(50, size=(2, 5000))
    edges = from_dlpack(start) if shared_first else wherry.to_tensor(start)
    function = wherry.jit.to_static(function) if traced else function
    for _ in range(3):
        expected = np.zeros_like(x)
        np.add.at(expected, edges.numpy()[1], x[edges.numpy()[0]])
        for _ in range(3):
            assert_array_equal(function(wherry.to_tensor(x), edges).numpy(), expected)
        np.from_dlpack(edges)[...] = rng.integers(50, size=(2, 5000))
    np.from_dlpack(edges)[1, 7] = 10**12
    with pytest.raises(IndexError):
        function(wherry.to_tensor(x), edges)


@pytest.mark.dlpack_1
def test_a_trusted_index_spoiled_before_the_backward_pass_is_an_error():
    index = np.array([0, 1])
    read_only = np.broadcast_to(index, 2)
    w = wherry.to_tensor([1.0, 2.0], stop_gradient=False)
    out = wherry.gather(w, from_dlpack(read_only))
    index[0] = 10**12
    with pytest.raises(IndexError):
        out.backward()


def test_a_write_through_its_own_capsule_is_seen_by_the_tape():
    x = wherry.ones([2])
    w = wherry.to_tensor([1.0, 2.0], stop_gradient=False)
    loss = (w * x).sum()
    from_dlpack(x).zero_()
    with pytest.raises(RuntimeError, match="changed in place"):
        loss.backward()


@pytest.mark.parametrize("write", ["assign", "add", "scatter"])
def test_two_imports_of_one_array_may_overlap(write):
    a = np.arange(50_000.0)
    x, y, expected = from_dlpack(a[1:]), from_dlpack(a[:-1]), a.copy()
    expected[1:] = a[:-1] + (write == "add") * a[1:]
    if write == "assign":
        x[:] = y
    elif write == "add":
        x.add_(y)
    else:
        x.scatter_(wherry.arange(len(x)), y)
    assert_array_equal(a, expected)


def test_borrowed_memory_is_never_taken_for_scratch():
    a = np.full(1000, 3.0, "float32")

    class Borrowing(wherry.autograd.PyLayer):
        @staticmethod
        def forward(ctx, x):
            return x.clone()

        @staticmethod
        def backward(ctx, grad):
            return from_dlpack(a)

    for before, slope in ((lambda w: w, 3), (wherry.exp, 3 * np.e)):
        w = wherry.to_tensor(np.ones(1000, "float32"), stop_gradient=False)
        Borrowing.apply(before(w)).backward()
        assert_allclose(w.grad.numpy(), slope, rtol=1e-6)
        w.grad.zero_()
        assert (a == 3).all()


def test_any_byte_but_zero_is_true():
    mask = from_dlpack(np.array([0, 2, 255, 1] * 20, "uint8").view("bool"))
    x = wherry.ones([80])
    assert int(mask.sum()) == len(mask.nonzero()) == len(x[mask]) == int((mask == mask[3]).sum())
    assert int(mask.sum()) == 60 and int((~mask).sum()) == 20 and len(mask.unique()) == 2


@pytest.mark.parametrize("width", [1, 3, 7, 17, 33])
@pytest.mark.parametrize("at_end", [False, True])
def test_kernels_stay_inside_borrowed_memory(width, at_end):
    rows, page = 301, mmap.PAGESIZE
    size = rows * width * 4
    room = -(-size // page) * page
    whole = np.frombuffer(mmap.mmap(-1, room + 2 * page), "uint8")
    for guard in (0, page + room):
        assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(whole.ctypes.data + guard), page, 0) == 0
    rng = np.random.default_rng(0)
    data = whole[page + at_end * (room - size) :][:size].view("float32").reshape(rows, width)
    data[...] = rng.integers(4, size=data.shape)
    a = wherry.to_tensor(rng.random((rows, rows)) < 0.1, "float32").to_sparse_csr()
    index = wherry.arange(rows)[::-1]

    def results(x):
        yield from (a @ x, a.t() @ x, sparse.masked_matmul(x, x.t(), a).values(), x.t() @ x)
        yield from (x.exp(), x.sum(0), x.max(1), x.t().clone(), x[index], x.sort(0), x.cumsum(1))
        yield from (wherry.nn.functional.softmax(x), geometric.send_u_recv(x, index, index))
        yield from (x.to_sparse_coo().values(), x.astype("bfloat16"), x.add_(x))

    own = [y.numpy() for y in results(wherry.to_tensor(data))]
    for y, expected in zip(results(from_dlpack(data, copy=False)), own, strict=True):
        assert_array_equal(y.numpy(), expected)


def test_a_tensor_changes_place_only_by_a_copy_that_is_asked_for(device):
    x = from_dlpack(np.arange(3, dtype="float32"), device=device)
    assert x.place == device and x.__dlpack_device__()[0] == (4 if device.is_xpu_place() else 2)
    assert np.from_dlpack(x, device="cpu").tolist() == [0, 1, 2]
    assert from_dlpack(x, device="cpu").place == wherry.CPUPlace()
    calls = [
        lambda: from_dlpack(x, device="cpu", copy=False),
        lambda: from_dlpack(np.ones(2), device=device, copy=False),
    ]
    if device.is_xpu_place():
        calls += [lambda: np.from_dlpack(x), lambda: from_dlpack(x), lambda: wherry.to_dlpack(x)]
    for call in calls:
        with pytest.raises(BufferError):
            call()


def test_a_device_reads_a_shared_number_afresh(device):
    x = wherry.to_tensor([10.0, 20.0, 30.0], place=device)
    position, factor = np.zeros((), "int64"), np.ones((), "float32")
    index, scale = from_dlpack(position), from_dlpack(factor)
    for i in range(3):
        position[...], factor[...] = i, i
        assert (x[index] * scale).item() == 10 * (i + 1) * i
    with pytest.raises(ValueError, match="bring .* together"):
        scale.add_(x.sum())
    assert scale.item() == factor == 2
