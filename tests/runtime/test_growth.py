"""Ten times the job takes about ten times the allocations, and no depth overflows the stack."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from oracle import assert_equal, sample, tensor
from programs import building, run

import wherry
from wherry import _C, jit, nn, sparse, static


def leaf(*shape):
    return tensor(np.ones(shape, np.float32), grad=True)


def long_tape(n):
    y = x = leaf(2)
    for _ in range(n):
        y = y + x
    y.backward()
    assert_equal(x.grad, [n + 1] * 2)


def chain_of_views(n):
    y = x = leaf(2, 3)
    for _ in range(n):
        y = y[::-1].T
    y.backward()
    assert_equal(x.grad, np.ones((2, 3)))


def chain_of_pattern_steps(n):
    values = leaf(2)
    a = sparse.sparse_coo_tensor([[0, 1], [1, 0]], values, [2, 3])
    for _ in range(n):
        a = a.T
    a.values().backward()
    assert_equal(values.grad, [1, 1])


def chain_of_kept_gradients(n):
    y = x = leaf(1)
    for _ in range(n):
        y = y * 1
        y.retain_grads()
    (slope,) = wherry.grad(y * x, x, create_graph=True)
    slope.backward()
    assert_equal(x.grad, [2])


def many_parts(n):
    parts = [leaf(i % 3) for i in range(n)]
    whole = wherry.concat(parts)
    whole.backward(wherry.arange(len(whole), dtype="float32"))
    assert_equal(wherry.concat([part.grad for part in parts]), np.arange(len(whole)))


def many_parts_of_unknown_size(n):
    with building() as program:
        parts = [static.data(f"x{i}", [-1]) for i in range(n)]
        for part in parts:
            part.stop_gradient = False
        grads = static.gradients(wherry.concat(parts).square(), parts)
    feed = {f"x{i}": np.full(i % 3, i, np.float32) for i in reversed(range(n))}
    found = run(program, feed, grads)
    assert [grad.tolist() for grad in found] == [[2 * i] * (i % 3) for i in range(n)]


def many_sparse_parts(n):
    values = leaf(1)
    whole = wherry.concat([sparse.sparse_coo_tensor([[1], [0]], values, [2, 2])] * n, 1)
    whole.values().backward()
    assert_equal(values.grad, [n])


def many_slices(n):
    x, weights = leaf(n, 64), sample((n, 1, 64), "float32")
    wherry.stack(wherry.split(x, n)).backward(tensor(weights))
    assert_equal(x.grad, weights[:, 0])


def many_lookups(n):
    table = leaf(10 * n, 8)
    ids = wherry.arange(8 * n).reshape([n, 8])
    sum(nn.functional.embedding(ids[i], table, sparse=True).sum() for i in range(n)).backward()
    assert table.grad.nnz() == 8 * n


def many_gathers(n):
    table, ids = leaf(10 * n, 8), wherry.arange(2 * n).reshape([n, 2])
    sum(table[ids[i]].sum() for i in range(n)).backward()
    assert_equal(table.grad.sum(), 16 * n)


def many_row_writes(n):
    x, out = leaf(n, 64), wherry.zeros([n, 64])
    for i in range(n):
        out[i if i % 2 else [i]] = x[i] + out[i - 1]
    out.backward()
    assert_equal(x.grad[:, 0], np.arange(n, 0, -1))


def many_results(n):
    results = jit.to_static(lambda x: [(x * i).exp() for i in range(n)])(leaf(1) * 0)
    assert_equal(wherry.concat(results), np.ones(n))


def many_parameters(n):
    model = nn.Sequential(*(nn.Linear(1, 1) for _ in range(n // 10)))
    with building() as program:
        loss = model(static.data("x", [-1, 1])).sum()
        wherry.optimizer.SGD(1.0, model.parameters()).minimize(loss)
    run(program, {"x": [[1.0]]}, [loss])
    assert_equal(model[-1].bias, [-1])


def long_program(n):
    with building() as program:
        y = x = static.data("x", [-1])
        x.stop_gradient = False
        for _ in range(n):
            y = y + x
        grads = static.gradients(y, [x])
    assert_equal(run(program, {"x": [1.0]}, grads)[0], [n + 1])


def one_long_row_and_column(n):
    n *= 10
    nodes, hub = wherry.arange(n), wherry.zeros([n], "int64")
    edges = wherry.stack([wherry.concat([hub, nodes]), wherry.concat([nodes[::-1], hub])])
    a = sparse.sparse_coo_tensor(edges, leaf(2 * n), [n, n])
    b = nn.functional.softmax(a @ sparse.eye(n) + a.T)
    y = sparse.masked_matmul(leaf(n, 2), leaf(2, n), b) @ leaf(n, 1)
    y.backward()
    assert_equal(y[:2], [[2 * n], [2]])


JOBS = [
    long_tape,
    chain_of_views,
    chain_of_pattern_steps,
    chain_of_kept_gradients,
    many_parts,
    many_parts_of_unknown_size,
    many_sparse_parts,
    many_slices,
    many_lookups,
    many_gathers,
    many_row_writes,
    many_results,
    many_parameters,
    long_program,
    one_long_row_and_column,
]


def cost(job, n):
    _C.begin_fault_injection(0, 0)
    try:
        job(n)
    finally:
        requests, size, _ = _C.end_fault_injection()
    return np.array([requests, size])


@pytest.fixture
def small_stack():
    """A thread with the least stack that the manual asks for."""
    usual = threading.stack_size(256 << 10)
    with ThreadPoolExecutor(1) as thread:
        yield thread
    threading.stack_size(usual)


@pytest.mark.parametrize("job", JOBS)
def test_ten_times_the_job_on_a_small_stack(job, small_stack):
    small, large = (small_stack.submit(cost, job, n).result() for n in (300, 3000))
    assert (large < 15 * small).all()


def test_a_tape_of_any_length_is_walked_and_freed_on_a_small_stack(small_stack):
    small_stack.submit(long_tape, 20_000).result()


def test_a_failed_join_of_many_parts_names_the_part():
    with pytest.raises(ValueError, match=r"concat: tensor 300 has shape \[1, 3\]"):
        wherry.concat([leaf(1, 2)] * 300 + [leaf(1, 3)])


def test_slices_add_nothing_to_a_gradient_that_another_tensor_has():
    x, y, given = leaf(4), leaf(4), wherry.ones([4])
    parts = x[1:3], x[2:]
    wherry.autograd.backward([*parts, x + y], [None, None, given])
    assert (x.grad.tolist(), y.grad.tolist()) == ([1, 2, 3, 2], [1] * 4)
    assert given.tolist() == [1] * 4
