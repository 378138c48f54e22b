"""Results do not depend on the thread count, on other callers, or on a fork."""

import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import pytest
from oracle import sample, tensor

import wherry
from wherry import sparse
from wherry.nn import functional


@pytest.fixture(autouse=True)
def _restore_threads():
    count = wherry.get_num_threads()
    yield
    wherry.set_num_threads(count)


def graph():
    return sparse.sparse_coo_tensor(
        wherry.randint(0, 3001, [2, 60_000]), wherry.randn([60_000]), [3001, 3001]
    )


def adam(x):
    parameter = wherry.to_tensor(x, stop_gradient=False)
    parameter.sin().backward()
    wherry.optimizer.Adam(0.1, parameters=[parameter]).step()
    return x * parameter


WORK = {
    "elementwise": lambda x: (x.tanh() * x[0] + x.T.exp().T).square(),
    "sum": lambda x: x.sum() * x.sum(0) * x.mean(1, keepdim=True),
    "thin matmul": lambda x: x @ x[:67, :7],
    "deep matmul": lambda x: x.T @ x,
    "square matmul": lambda x: wherry.randn([300, 1000]) @ x[:3000].reshape([1000, 201]),
    "spmm": lambda x: graph() @ x,
    "sddmm": lambda x: sparse.masked_matmul(x, x.T, graph()).values(),
    "coalesce": lambda x: (
        sparse.sparse_coo_tensor(wherry.randint(0, 99, [2, x.size]), x.flatten())
        .coalesce()
        .values()
    ),
    "index_select": lambda x: x.index_select(wherry.randint(0, 50, [5000])).sin(),
    "dropout": functional.dropout,
    "cross_entropy": lambda x: functional.cross_entropy(x, wherry.randint(0, 67, [3001])),
    "adam": adam,
}


@pytest.mark.parametrize("name", WORK)
def test_the_thread_count_changes_no_bit(name):
    results = set()
    for count in (1, 2, 5):
        wherry.set_num_threads(count)
        assert wherry.get_num_threads() == count
        wherry.seed(3)
        x = wherry.randn([3001, 67])
        x.stop_gradient = False
        out = WORK[name](x)
        out.backward()
        results.add(out.numpy().tobytes() + x.grad.numpy().tobytes())
    assert len(results) == 1


def gradient(matrix):
    x = tensor(sample((3001, 16), "float32"), grad=True)
    (matrix @ x).square().backward()
    return x.grad.numpy().tobytes()


def test_python_threads_share_a_matrix():
    matrix = graph()
    with ThreadPoolExecutor(4) as pool:
        results = set(pool.map(gradient, [matrix] * 8))
    assert results == {gradient(matrix)}


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_gets_a_pool_of_its_own():
    wherry.set_num_threads(2)
    matrix = graph()
    expected = gradient(matrix)

    def work():
        assert gradient(matrix) == expected

    child = multiprocessing.get_context("fork").Process(target=work, daemon=True)
    child.start()
    child.join(120)
    assert child.exitcode == 0
