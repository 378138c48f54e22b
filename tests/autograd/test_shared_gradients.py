"""A write to shared memory between an operation and its `backward` is never a wrong gradient."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracle import assert_equal, sample

import wherry
from wherry import geometric, jit, nn, sparse
from wherry.autograd import PyLayer

CHANGED = "shares memory that was changed"


class Product(PyLayer):
    @staticmethod
    def forward(ctx, x, w):
        ctx.save_for_backward(x)
        return x * w

    @staticmethod
    def backward(ctx, grad):
        return None, grad * ctx.saved_tensor()[0]


def spread(x):
    return sparse.sparse_coo_tensor([[0, 1, 2], [0, 1, 2]], x, [3, 3])


# The gradient of each one's sum in `w` is `x`.
USES = {
    "multiply": lambda x, w: x * w,
    "matmul": lambda x, w: x @ w,
    "a view": lambda x, w: x[::-1] * w[::-1],
    "sparse values": lambda x, w: spread(x) @ w,
    "messages": lambda x, w: geometric.send_ue_recv(w, x, *[wherry.arange(3)] * 2, "mul"),
    "PyLayer": Product.apply,
    "to_static": lambda x, w: jit.to_static(lambda x, w: x * w)(x, w),
}


def imported():
    array = np.array([1, 2, 3], "float32")
    return wherry.from_dlpack(array), lambda: array


def exported():
    x = wherry.to_tensor([1.0, 2.0, 3.0])
    array = np.asarray(x, copy=False)
    return x, lambda: array


def exported_later():
    x = wherry.to_tensor([1.0, 2.0, 3.0])
    return x, lambda: np.asarray(x, copy=False)


def imported_twice():
    array = np.array([1, 2, 3], "float32")
    return wherry.from_dlpack(array), lambda: wherry.from_dlpack(array)


def weights(*shape):
    return wherry.to_tensor(np.ones(shape, "float32"), stop_gradient=False)


@pytest.mark.parametrize("sharing", [imported, exported, exported_later, imported_twice])
@pytest.mark.parametrize("use", USES)
@pytest.mark.dlpack_1
def test_a_write_is_refused_and_a_read_is_harmless(use, sharing):
    (x, other_side), w = sharing(), weights(3)
    loss = USES[use](x, w).sum()
    memory = other_side()
    memory[1] = 7
    with pytest.raises(RuntimeError, match=CHANGED):
        loss.backward()
    assert w.grad is None

    x, other_side = sharing()
    loss = USES[use](x, w).sum()
    assert other_side().tolist() == [1, 2, 3]
    loss.backward()
    assert_equal(w.grad, [1, 2, 3])


@pytest.mark.dlpack_1
def test_a_buffer_may_be_refilled_between_steps():
    x, w = wherry.zeros([3]), weights(3)
    (x * w).sum().backward()
    array = np.asarray(x, copy=False)
    for step in (1, 2):
        array[:] = step
        (x * w).sum().backward()
    assert_equal(w.grad, [3, 3, 3])


@pytest.mark.dlpack_1
def test_a_saved_result_and_a_saved_index_are_watched():
    w, table = weights(3), nn.Embedding(3, 2)
    y = w.exp()
    np.asarray(y.detach(), copy=False)[0] = 0
    with pytest.raises(RuntimeError, match=f"gradient of exp needs {CHANGED}"):
        y.sum().backward()

    ids = np.array([0, 2])
    rows = table(wherry.from_dlpack(ids))
    ids[0] = 1
    with pytest.raises(RuntimeError, match=CHANGED):
        rows.sum().backward()


def test_a_write_by_a_pylayers_backward_is_seen():
    class Scribble(PyLayer):
        @staticmethod
        def forward(ctx, y):
            return y * 1

        @staticmethod
        def backward(ctx, grad):
            array[:] = 7
            return grad

    array, w = np.ones(3, "float32"), weights(3)
    loss = Scribble.apply(wherry.from_dlpack(array) * w).sum()
    with pytest.raises(RuntimeError, match=CHANGED):
        loss.backward()


def test_memory_that_repeats_its_elements_may_still_be_written():
    array, w = np.ones(3, "float32"), weights(3)
    x = wherry.from_dlpack(np.lib.stride_tricks.as_strided(array, (2, 3), (0, 4)))
    loss = (x * w).sum()
    array[2] = 5
    with pytest.raises(RuntimeError, match=CHANGED):
        loss.backward()


def test_a_write_to_what_the_gradient_does_not_need_is_harmless():
    array, w = sample((4, 6), "float32"), weights(4, 3)
    x = wherry.from_dlpack(array)
    loss = (x[:, ::2] * w + x[:, 1::2]).sum()
    array[:, 1::2] = 7
    loss.backward()
    assert_allclose(w.grad.numpy(), array[:, ::2])


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "complex128"])
def test_any_small_change_is_found(dtype):
    rng = np.random.default_rng(0)
    for size, step in ((1, 1), (37, 1), (1500, -2), (70_001, 1)):
        array = sample(size, dtype, 1, 2)[::step]
        w = wherry.to_tensor(np.ones_like(array), stop_gradient=False)
        y = wherry.from_dlpack(array) * w
        kept = array.copy()
        for i, j in [(0, len(array) - 1), *rng.integers(len(array), size=(10, 2))]:
            for at, new in (([j], 3), ([i, j], -kept[[i, j]]), ([i, j], kept[[j, i]])):
                array[at] = new
                if not np.array_equal(array, kept):
                    with pytest.raises(RuntimeError, match=CHANGED):
                        y.backward()
                array[:] = kept
        y.backward()
        assert_equal(w.grad, kept.conj())
