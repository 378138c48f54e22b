"""The tape: accumulation, seeds, modes and higher orders."""

import threading
import weakref

import numpy as np
import pytest
from oracle import (
    LAYOUTS,
    NUMBERS,
    assert_equal,
    check_gradients,
    layout_of,
    sample,
    sparse_tensor,
    tensor,
    thinned,
)

import wherry
from wherry import sparse
from wherry.nn import functional


def test_the_gradient_check_notices_a_wrong_gradient():
    for x in (sample((3,)), sparse_tensor(sample((3,)), "coo")):
        with pytest.raises(AssertionError, match="input 0"):
            check_gradients(lambda x: x.to_dense() * x.detach().to_dense(), x)
    with pytest.raises(AssertionError, match="input 0"):
        check_gradients(lambda x: x.real() + 1j * x.detach().imag(), sample((3,), "complex128"))


@pytest.mark.parametrize("dtype", NUMBERS)
def test_gradients_accumulate_until_cleared(dtype):
    x = tensor([1, 2], dtype, grad=True)
    assert x.grad is None
    (x * x + x).backward()
    x.backward(tensor([10, 20], dtype))
    assert_equal(x.grad, [13, 25], dtype)
    x.clear_grad()
    assert_equal(x.grad, [0, 0], dtype)
    x.sum().backward()
    assert_equal(x.grad, [1, 1], dtype)
    x.clear_grad(False)
    assert x.grad is None


def test_gradients_share_memory_with_no_seed_and_no_other_gradient():
    x, y, seed = tensor([1.0], grad=True), tensor([1.0], grad=True), tensor([5.0])
    (x + y).backward(seed)
    x.backward()
    assert_equal(seed, [5])
    seed[0] = 0
    assert_equal(y.grad, [5])
    y.grad[0] = 7
    assert_equal(y.grad, [7])
    assert_equal(x.grad, [6])


def test_a_gradient_can_be_set():
    x = tensor([1.0], grad=True)
    x.grad = tensor([5.0])
    x.backward()
    assert_equal(x.grad, [6])


def test_a_second_pass_needs_retain_graph():
    x = tensor(3.0, grad=True)
    y = x * x
    y.backward(retain_graph=True)
    y.backward()
    with pytest.raises(RuntimeError, match="retain_graph"):
        y.backward()
    assert_equal(x.grad, 12)


def test_a_failed_pass_changes_no_gradient():
    x, y, factor = tensor(1.0, grad=True), tensor(1.0, grad=True), tensor(2.0)
    loss = x * factor + y
    factor.set_value(3)
    with pytest.raises(RuntimeError):
        loss.backward()
    assert x.grad is None and y.grad is None


def test_shared_steps_are_walked_once():
    y = x = tensor(1.0, "float64", grad=True)
    for _ in range(200):
        y = y + y
    y.backward()
    assert_equal(x.grad, 2.0**200)


def test_outputs_may_depend_on_each_other():
    x = tensor(3.0, grad=True)
    y = x * 2
    y.retain_grads()
    z = y * y
    wherry.autograd.backward([y, z, y], [tensor(100.0), None, None])
    assert_equal(y.grad, 113)
    assert_equal(x.grad, 226)
    assert z.grad is None


def test_grad_returns_gradients_and_stores_none():
    x, unused = tensor(3.0, grad=True), tensor(1.0, grad=True)
    middle = x * 2
    found = wherry.grad(middle**2, [x, middle, unused, x], tensor(10.0), allow_unused=True)
    assert [g if g is None else g.item() for g in found] == [240, 120, None, 240]
    assert x.grad is None and found[0].stop_gradient
    with pytest.raises(ValueError, match="allow_unused"):
        wherry.grad(x * 2, unused)


def test_a_third_derivative():
    x = tensor(2.0, grad=True)
    y = x**4
    for expected in (32, 48, 48):
        [y] = wherry.grad(y, x, create_graph=True)
        assert_equal(y, expected)


MASK = thinned(sample((3, 3)), 0.6)
SECOND_ORDER = {
    "matmul": lambda x: x @ x,
    "softmax": functional.softmax,
    "cross_entropy": lambda x: functional.cross_entropy(x, tensor([0, 2, 2])),
    "reductions": lambda x: x.mean(0) * x.max(1),
    "subscripts": lambda x: wherry.concat([x[1:], x.T]).index_select(tensor([0, 4, 0])),
    "scatter": lambda x: x.diagonal_scatter(x[0]).index_fill(tensor([1]), 0, x[2, 1]),
    "spmm": lambda x: x.sparse_mask(sparse_tensor(MASK, "csr")) @ x,
    "sddmm": lambda x: sparse.masked_matmul(x, x, sparse_tensor(MASK, "coo")).to_dense(),
}


@pytest.mark.parametrize("name", SECOND_ORDER)
def test_gradients_have_gradients(name):
    def slope(x):
        x.stop_gradient = False
        return wherry.grad(SECOND_ORDER[name](x).sin(), x, create_graph=True)[0]

    check_gradients(slope, sample((3, 3)))


def test_no_grad_nests_decorates_and_survives_exceptions():
    x = tensor(1.0, grad=True)
    with pytest.raises(KeyError), wherry.no_grad():
        with wherry.enable_grad():
            assert not (x * 2).stop_gradient
        assert (x * 2).stop_gradient and x[...].stop_gradient
        raise KeyError
    assert wherry.no_grad()(wherry.sin)(x).stop_gradient
    assert not (x * 2).stop_gradient


def test_no_grad_belongs_to_one_thread():
    seen = []
    thread = threading.Thread(target=lambda: seen.append(wherry.is_grad_enabled()))
    with wherry.no_grad():
        thread.start()
        thread.join()
    assert seen == [True]


def test_detach_and_stop_gradient_cut_the_graph():
    x = tensor(3.0, grad=True)
    cut = x * 5
    cut.stop_gradient = True
    (x * x.detach() + cut + (x > 0).astype("float32")).backward()
    assert_equal(x.grad, 3)


@pytest.mark.parametrize("seed_layout", ["dense", *LAYOUTS])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_seed_is_projected_onto_the_pattern(layout, seed_layout):
    x, seed = sparse_tensor([[1.0, 0], [2, 3]], layout, grad=True), np.array([[10.0, 20], [0, 40]])
    (x * 2).backward(tensor(seed) if seed_layout == "dense" else sparse_tensor(seed, seed_layout))
    assert (layout_of(x.grad), x.grad.nnz()) == (layout, 3)
    assert_equal(x.grad, [[20, 0], [0, 80]])


@pytest.mark.parametrize("layout", LAYOUTS)
def test_sparse_gradients_accumulate_and_clear(layout):
    x = sparse_tensor([[1.0, 0], [0, 3]], layout, grad=True)
    x.backward()
    x.values().square().backward()
    assert_equal(x.grad, [[3, 0], [0, 7]])
    assert_equal(wherry.grad(x.to_dense() * 4, x)[0].values(), [4, 4])
    x.clear_grad()
    assert_equal(x.grad.values(), [0, 0])


@pytest.mark.parametrize(
    "step", [lambda x: x, lambda x: x * 1, lambda x: x.coalesce(), lambda x: x.to_dense()]
)
def test_duplicates_count_once_in_seeds_and_gradients(step):
    def leaf():
        return sparse.sparse_coo_tensor([[1, 0, 1]], [1.0, 2.0, 4.0], stop_gradient=False)

    x, y = leaf(), leaf()
    step(x).backward()
    step(y).backward(leaf().detach())
    assert_equal(x.grad.values(), [1, 1])
    assert_equal(y.grad.values(), [2, 5])


def test_the_tape_does_not_keep_a_leaf_alive():
    x = tensor(1.0, grad=True)
    y, reference = x.exp(), weakref.ref(x)
    del x
    assert reference() is None
    y.backward()


def test_a_tape_of_100_000_steps():
    y = x = tensor(np.ones(2), grad=True)
    for _ in range(50_000):
        y = abs(y) + x
    y.backward(retain_graph=True)
    del y
    assert_equal(x.grad, [50_001, 50_001])
