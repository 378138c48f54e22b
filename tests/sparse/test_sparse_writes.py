"""A write to a sparse tensor reaches every handle on it and nothing else, or is refused."""

import copy
from functools import partial

import numpy as np
import pytest
from fault_injection import attempt, refusals
from oracle import array, assert_close, assert_equal, sparse_tensor, tensor
from programs import building, run

import wherry
from wherry import nn, optimizer, sparse

A = np.array([[1.0, 3, 0], [0, 0, 0], [-4, 0, -2]])
STORED = A != 0


@pytest.fixture(params=["coo", "csr", "repeated"])
def a(request):
    if request.param != "repeated":
        return sparse_tensor(A, request.param)
    indices = [[2, 0, 0, 2, 0], [2, 1, 0, 0, 1]]
    return sparse.sparse_coo_tensor(indices, np.array([-2.0, 1, 1, -4, 2]), [3, 3])


def like(x, values):
    return sparse_tensor(values, "coo") if x.is_sparse() else tensor(values)


KEEP_ENTRIES = {
    "scale_": lambda x: x.scale_(2),
    "zero_": lambda x: x.zero_(),
    "multiply_": lambda x: x.multiply_(tensor(A + 5)),
    "add_": lambda x: x.add_(like(x, A)),
    "setitem": lambda x: x.__setitem__((0, 1), 7),
    "clear a row": lambda x: x.__setitem__(0, 0),
}
CHANGE_ENTRIES = {
    "store": lambda x: x.__setitem__((1, 1), 7),
    "add_ another": lambda x: x.add_(like(x, np.eye(3))),
    "copy_": lambda x: x.copy_(like(x, np.eye(3))),
}
WRITES = KEEP_ENTRIES | CHANGE_ENTRIES


def after(name, values=A):
    dense = tensor(values)
    WRITES[name](dense)
    return dense.numpy()


@pytest.mark.parametrize("name", WRITES)
@pytest.mark.parametrize("written", range(4))
def test_every_handle_sees_a_write(a, name, written):
    handles = [a, a.detach(), a.detach().detach(), copy.copy(a)]
    for _ in range(2):
        before = array(a)
        WRITES[name](handles[written])
        for handle in handles:
            assert_equal(handle, after(name, before))


@pytest.mark.parametrize("name", KEEP_ENTRIES)
def test_a_view_of_the_values_and_a_program_see_a_write(a, name):
    values = a.values()
    with building() as program:
        out = a.to_dense()
    run(program, {}, [out])
    WRITES[name](a)
    assert_equal(a.with_values(values), after(name))
    assert_equal(run(program, {}, [out])[0], after(name))
    with pytest.raises(ValueError, match="held by a program"):
        a[1, 1] = 7


COPIES = {
    "coalesce": lambda x: x.coalesce(),
    "coo": lambda x: x.to_sparse_coo(),
    "csr": lambda x: x.to_sparse_coo().to_sparse_csr(),
    "sparse_mask": lambda x: x.sparse_mask(x),
    "plus 0": lambda x: x + 0,
    "expand": lambda x: x.expand([3, 3]),
}


@pytest.mark.parametrize("name", ["scale_", "setitem", "store"])
@pytest.mark.parametrize("how", COPIES)
@pytest.mark.parametrize("read_values", [False, True])
def test_a_result_and_its_operand_are_written_apart(a, name, how, read_values):
    first, second = COPIES[how](a), COPIES[how](a)
    handle, values = first.detach(), first.values() if read_values else None
    WRITES[name](first)
    assert_equal(handle, after(name))
    if read_values and name in KEEP_ENTRIES:
        assert_equal(first.with_values(values), after(name))
    assert_equal(a, A)
    a.zero_()
    assert_equal(second, A)


def test_a_copy_takes_the_entries_of_its_source(a):
    source = sparse_tensor(2 * A, "coo")
    assert a.copy_(source).values().tolist() == source.values().tolist()


def test_a_write_to_what_would_be_a_view_is_refused_while_it_would_be_lost(a):
    for part in (a[0], a[1:], a[tensor(0)], a[:2][0], a[0].detach(), a.T, a.flatten()):
        with pytest.raises(ValueError, match=r"reshaped from a sparse tensor.*clone\(\)"):
            part[1] = 7
        with pytest.raises(ValueError, match="reshaped from a sparse tensor"):
            part.zero_()
    row = a.clone()[0]
    row[2] = 7
    assert_equal(row, [1, 3, 7])
    assert_equal(a, A)


@pytest.mark.parametrize("name", KEEP_ENTRIES)
def test_a_parameter_is_written_through_any_handle(a, name):
    layer = nn.Layer()
    layer.p = nn.Parameter(a)
    for handle in (layer.p.detach(), layer.state_dict()["p"], layer.p):
        before = array(layer.p)
        with wherry.no_grad():
            WRITES[name](handle)
        assert_equal(layer.p, after(name, before))
    with pytest.raises(ValueError, match="no_grad"):
        WRITES[name](layer.p)
    assert layer.p.is_leaf and not layer.p.stop_gradient


@pytest.mark.parametrize("name", CHANGE_ENTRIES)
def test_a_leaf_and_its_gradient_keep_their_entries(a, name):
    a.stop_gradient = False
    a.square().sum().backward()
    for handle in (a, a.detach(), a.grad, a.grad.detach()):
        with pytest.raises(ValueError, match="entries cannot change"), wherry.no_grad():
            WRITES[name](handle)
    assert_equal(a, A)
    assert_equal(a.grad, 2 * A)


@pytest.mark.parametrize("name", [*KEEP_ENTRIES, "values"])
def test_a_write_to_the_gradient_takes_effect_and_accumulates(a, name):
    a.stop_gradient = False
    a.square().sum().backward()
    if name == "values":
        a.grad.values().scale_(2)
    else:
        WRITES[name](a.grad)
    expected = 4 * A if name == "values" else after(name, 2 * A)
    assert_equal(a.grad, expected)
    a.sum().backward()
    assert_equal(a.grad, expected + STORED)
    a.clear_grad()
    assert_equal(a.grad, 0 * A)


def test_a_recorded_write_leaves_the_leaf_that_gave_the_values():
    values = tensor([1.0, 2], grad=True)
    x = sparse.sparse_coo_tensor([[0, 2]], values, [3])
    x.scale_(3).sum().backward()
    assert (values.tolist(), values.grad.tolist()) == ([1, 2], [3, 3])


def test_a_write_that_spoils_a_gradient_is_an_error(a):
    a = nn.Parameter(a)
    loss = a.square().sum()
    a.detach().scale_(2)
    with pytest.raises(RuntimeError, match="changed in place"):
        loss.backward()


def test_a_step_leaves_a_converted_copy():
    start = sparse_tensor(A, "coo")
    p = start.to_sparse_csr()
    p.stop_gradient = False
    p.sum().backward()
    optimizer.SGD(1.0, [p]).step()
    assert_equal(p, A - STORED)
    assert_equal(start, A)


def test_an_assigned_gradient_of_rows_stays_sparse_and_is_its_own():
    table = nn.Embedding(4, 2, sparse=True)
    adam = optimizer.Adam(0.1, parameters=table.parameters(), lazy_mode=True)
    for row in (0, 2):
        before = table.weight.numpy()
        table(tensor([row])).sum().backward()
        half = table.weight.grad * 0.5
        table.weight.grad = half
        half.zero_()
        assert table.weight.grad.indices().tolist() == [[row]]
        assert table.weight.grad.values().tolist() == [[0.5, 0.5]]
        adam.step()
        adam.clear_grad()
        assert np.flatnonzero((table.weight.numpy() != before).any(1)).tolist() == [row]


def test_gradients_of_rows_share_memory_with_nothing():
    u, v = (nn.Embedding(4, 2, sparse=True) for _ in range(2))
    ids, seed = tensor([0, 2]), wherry.ones([2, 2])
    (u(ids) + v(ids)).backward(seed)
    returned = wherry.grad(u(ids) + v(ids), [u.weight, v.weight], seed)
    grads = [u.weight.grad, v.weight.grad, *returned]
    for grad in grads:
        grad.values().scale_(3)
    for grad in [u.weight.grad, v.weight.grad, *returned]:
        assert_close(grad.values(), np.full((2, 2), 3))
    assert_equal(seed, np.ones((2, 2)))


@pytest.mark.parametrize("name", ["scale_", "setitem", "store"])
def test_a_refused_allocation_leaves_every_handle_as_it_was(name):
    for granted, refused in refusals():
        x = sparse_tensor(A, "coo")
        handle, converted = x.detach(), x.to_sparse_csr()
        struck, result = attempt(partial(WRITES[name], x), granted, refused)
        assert (result is MemoryError) == struck
        assert_equal(converted, A)
        for each in (x, handle):
            assert_equal(each, A if struck else after(name))
        if not struck:
            break
    assert granted > 0


@pytest.mark.parametrize("how", COPIES)
def test_a_write_through_values_reaches_one_tensor(a, how):
    first, second = COPIES[how](a), COPIES[how](a)
    kept = first.values()
    kept.scale_(2)
    assert_equal(a, A)
    a.values().zero_()
    assert_equal(first.with_values(kept), 2 * A)
    assert_equal(first, 2 * A)
    assert_equal(second, A)


def test_a_transposed_buffer_can_be_loaded(a):
    layer = wherry.nn.Layer()
    layer.register_buffer("t", a.T)
    layer.set_state_dict({"t": a.T * 2})
    assert_equal(layer.t, 2 * A.T)
    assert_equal(a, A)


@pytest.mark.parametrize("positions", [[1, 2], [1]])
def test_adams_moments_stay_with_their_positions_when_entries_change(positions):
    sparse_weight = wherry.nn.Parameter(wherry.sparse.sparse_coo_tensor([[0, 1]], [1.0, 1], [3]))
    dense_weight = wherry.nn.Parameter([1.0, 1, 0])
    regrown = wherry.sparse.sparse_coo_tensor([positions], [1.0] * len(positions), [3])
    for w, data in (sparse_weight, regrown), (dense_weight, regrown.to_dense()):
        adam = wherry.optimizer.Adam(0.1, parameters=[w])
        for slopes in [1.0, -1, 0], [0.0, 0, 0]:
            (w * wherry.to_tensor(slopes)).sum().backward()
            adam.step()
            adam.clear_grad()
            w.data = data if any(slopes) else w.data
    assert sparse_weight.values().tolist() == dense_weight[positions].tolist()
