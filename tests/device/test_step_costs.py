"""What a training step asks of CUDA's driver: its waits and its launches, counted by the double."""

import contextlib
import ctypes
from functools import partial

import numpy as np
import pytest
import scipy.sparse
from doubles import cuda, isolated
from graphs import awkward
from numpy.testing import assert_array_equal

import wherry
from wherry import graph, nn, optimizer, sparse
from wherry.nn import functional

pytestmark = pytest.mark.driver

WAITS = ["cuMemcpyHtoD_v2", "cuMemcpyDtoH_v2", "cuStreamSynchronize", "cuMemAlloc_v2"]
LAUNCHES = ["cuLaunchKernel", "cuMemcpyDtoDAsync_v2"]
rng = np.random.default_rng(0)


def cost(functions, work):
    """Return how often `work` calls each of the driver's functions, and its result."""
    count = ctypes.CDLL("libcuda.so.1").calls_of
    before = [count(name.encode()) for name in functions]
    result = work()
    return [count(name.encode()) - n for name, n in zip(functions, before, strict=True)], result


def leaf(*shape):
    return wherry.to_tensor(rng.standard_normal(shape), "float32", stop_gradient=False)


def check_steady(name, loss, parameters, rule=optimizer.Adam, **settings):
    rule = rule(0.01, parameters=parameters, **settings)

    def step():
        loss().backward()
        rule.step()
        rule.clear_grad()

    for _ in range(3):
        step()
    assert cost(WAITS, step)[0] == [0] * len(WAITS), name


@isolated(cuda)
def test_a_steady_step_never_waits():
    wherry.set_device("gpu")
    edge_index, x = wherry.to_tensor(awkward(20, 20, 60)), leaf(20, 4).detach()
    y, mask = wherry.arange(20) % 4, wherry.arange(20) % 3 == 0
    rows, table, norm = wherry.arange(0, 20, 2), nn.Embedding(4, 4, 0), nn.BatchNorm1D(4)
    gcn, gat = graph.nn.GCNConv(4, 4), graph.nn.GATConv(4, 2, 2, dropout=0.5)
    sage, linear = graph.nn.SAGEConv(4, 4), nn.Linear(4, 4)
    traced = wherry.jit.to_static(lambda x, y: functional.cross_entropy(linear(x), y))
    losses = {
        gcn: lambda: functional.cross_entropy(gcn(x, edge_index)[mask], y[mask]),
        gat: lambda: functional.nll_loss(functional.log_softmax(gat(x, edge_index))[rows], y[rows]),
        sage: lambda: sage(functional.dropout(x), edge_index)[rows, y[rows] // (rows + 1)].mean(),
        norm: lambda: functional.cross_entropy(norm(x), y, x[0].abs(), label_smoothing=0.1),
        table: lambda: functional.mse_loss(table(y), functional.one_hot(y, 4)),
        linear: lambda: traced(x, y),
    }
    for layer, loss in losses.items():
        check_steady(layer, loss, layer.parameters())
    clip = nn.ClipGradByGlobalNorm(0.1)
    for rule in (optimizer.SGD, optimizer.Momentum, optimizer.AdamW, optimizer.Adagrad):
        check_steady(rule, losses[gcn], gcn.parameters(), rule, grad_clip=clip)


@isolated(cuda)
def test_an_index_is_read_once_for_each_content():
    wherry.set_device("gpu")
    x, index = wherry.arange(5.0), wherry.to_tensor([0, 1, 4])

    def reads(work):
        (count,), result = cost(["cuMemcpyDtoH_v2"], work)
        return count, result.tolist()

    for count in (1, 0):
        assert reads(lambda: x[index]) == (count, [0, 1, 4])
        assert reads(lambda: x[index - 1]) == (count, [4, 0, 3])
        assert reads(lambda: x[index[:2] + 1]) == (count, [1, 2])
    for bad in (lambda: x[index + 1], lambda: x[index[1:] + 1], lambda: x[:4][index]):
        for _ in range(2):
            with pytest.raises(IndexError):
                bad()
    index[0] = -5
    assert reads(lambda: x[index]) == (1, [0, 1, 4])
    with pytest.raises(IndexError):
        x[index - 1]

    for first in (0, 2):  # Parts that are joined, and a part written over what was uploaded.
        joined = wherry.concat([index[1:], index[1:2] + first])
        assert x[joined].tolist() == [1, 4, 1 + first]
    for last in (4, 5):
        patched = wherry.to_tensor([0, last])
        patched[:1] = index[1:2]
        with pytest.raises(IndexError) if last == 5 else contextlib.nullcontext():
            x[patched]

    mask = index > 0
    assert index[mask].tolist() == [1, 4]
    mask[0] = True
    assert index[mask].tolist() == [-5, 1, 4]
    for _ in range(2):
        with pytest.raises(ValueError, match="holds 0"):
            index // (index - 1)


@isolated(cuda)
def test_layers_take_few_launches():
    wherry.set_device("gpu")
    x, cube, tall, labels = leaf(300, 8), leaf(20, 8, 5), leaf(9000, 2), wherry.arange(300) % 8
    edges, values = awkward(300, 300, 900, hub=100), leaf(300, 2, 4)
    a = sparse.sparse_coo_tensor(edges, leaf(1100), [300, 300]).coalesce().detach()
    a.stop_gradient = False
    network, weight = graph.Graph(edges, 300), leaf(8)
    cases = [
        (functional.softmax, x, 1, 1),
        (partial(functional.log_softmax, axis=1), cube, 1, 1),
        (sparse.nn.functional.softmax, a, 1, 1),
        (partial(functional.cross_entropy, label=labels), x, 2, 1),
        (nn.LayerNorm(8), x, 1, 2),
        (lambda x: functional.rms_norm(x, 8, weight)[0], x, 1, 2),
        (nn.BatchNorm1D(8), x, 1, 1),
        (nn.BatchNorm1D(2), tall, 2, 2),
        (nn.GroupNorm(2, 8), cube, 1, 2),
        (nn.InstanceNorm1D(8), cube, 1, 2),
        (lambda v: graph.attention(v, v, v, network), values, 4, 11),
    ]
    for function, operand, forward, backward in cases:
        function(operand)
        counts, out = cost(LAUNCHES, partial(function, operand))
        assert sum(counts) == forward, function
        seed = None if out.ndim == 0 else [out.detach()]
        wherry.grad([out], [operand], seed, retain_graph=True)
        counts, _ = cost(LAUNCHES, partial(wherry.grad, [out], [operand], seed))
        assert sum(counts) == backward, function


@isolated(cuda)
def test_inference_does_not_copy_the_running_statistics():
    wherry.set_device("gpu")
    x, norm = leaf(5, 3), nn.BatchNorm1D(3, epsilon=3.0)
    norm.eval()
    with wherry.no_grad():
        counts, out = cost(LAUNCHES, partial(norm, x))
    assert counts == [1, 0]
    assert_array_equal(out.numpy(), x.numpy() / 2)
    out = norm(x)
    norm.train()
    norm(x)
    assert wherry.grad(out.sum(), x)[0].tolist() == [[0.5] * 3] * 5


@isolated(cuda)
def test_a_new_pattern_is_copied_and_no_more():
    wherry.set_device("gpu")
    rows, cols = awkward(300, 300, 3000, hub=200)
    matrix = scipy.sparse.csr_array((np.ones(len(rows), "float32"), (rows, cols)), (300, 300))
    dense = rng.integers(-3, 4, (300, 4)).astype("float32")
    x = wherry.to_tensor(dense, stop_gradient=False)
    values = wherry.to_tensor(matrix.data, stop_gradient=False)
    a = sparse.sparse_csr_tensor(matrix.indptr, matrix.indices, values, matrix.shape)
    counts, _ = cost(WAITS[:3], lambda: (a @ x).backward(x.detach()))
    assert counts == [2, 0, 0]  # the row pointers and the columns
    assert_array_equal(x.grad.numpy(), matrix.T @ dense)


@isolated(cuda)
def test_a_new_index_is_sorted_by_radix():
    wherry.set_device("gpu")
    index, expected = rng.integers(0, 300, 5000), np.zeros(300, "float32")
    np.add.at(expected, index, 1)
    operands = wherry.zeros([300]), wherry.to_tensor(index), 0, wherry.ones([5000])
    (launches, reads), out = cost(
        ["cuLaunchKernel", "cuMemcpyDtoH_v2"], lambda: wherry.index_add(*operands)
    )
    # The range, the keys, two bytes of two launches, the runs, and the chunks and the rest.
    assert (launches, reads) == (9, 1)
    assert_array_equal(out.numpy(), expected)
