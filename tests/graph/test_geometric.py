"""Message passing, segment reductions, sampling and reindexing. The support table has dtypes."""

import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from oracle import assert_close, assert_equal, check_gradients, sample, tensor
from programs import building, run
from support_table.rows_geometric import MESSAGES, reduced

import wherry
from wherry import geometric, incubate, static

REDUCTIONS = ["sum", "mean", "max", "min"]
SRC, DST = np.array([0, 1, 2, 0, 3]), np.array([1, 2, 1, 0, 1])
EDGES = tensor(SRC), tensor(DST, "int32")


def aligned(x, y):
    rank = max(2, x.ndim, y.ndim)
    return (np.expand_dims(a, tuple(range(1, 1 + rank - a.ndim))) for a in (x, y))


@pytest.mark.parametrize("op", MESSAGES)
@pytest.mark.parametrize(
    ("x_features", "y_features"), [((), ()), ((3,), ()), ((2, 1), (3,)), ((1,), (2, 2))]
)
def test_features_broadcast(op, x_features, y_features):
    x, y = sample((4, *x_features)), sample((5, *y_features), low=0.5, seed=1)
    wide_x, wide_y = aligned(x, y)
    for how in REDUCTIONS:

        def send(x, y, how=how):
            return geometric.send_ue_recv(x, y, *EDGES, op, how)

        expected = reduced(MESSAGES[op](wide_x[SRC], wide_y), DST, how, 4)
        assert_close(send(tensor(x), tensor(y)), expected)
        check_gradients(send, x, y)
    expected = MESSAGES[op](wide_x[SRC], wide_y[DST])
    assert_close(geometric.send_uv(tensor(x), tensor(y), *EDGES, op), expected)
    check_gradients(lambda x, y: geometric.send_uv(x, y, *EDGES, op), x, y)


@pytest.mark.parametrize("how", REDUCTIONS)
@pytest.mark.parametrize("op", MESSAGES)
def test_second_derivatives(op, how):
    def slopes(x, y):
        x.stop_gradient = y.stop_gradient = False
        out = geometric.send_ue_recv(x, y, *EDGES, op, how)
        return wherry.concat([g.flatten() for g in wherry.grad(out**2, [x, y], create_graph=True)])

    check_gradients(slopes, sample((4, 2)), sample((5, 1), low=0.5, seed=1), tolerance=1e-5)


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 4))), st.sampled_from(REDUCTIONS))
def test_any_list_of_edges(edges, how):
    src, dst = np.array(edges, np.int64).reshape(-1, 2).T
    x = np.array([[1, -np.inf], [np.nan, 0], [-3, 2], [-3, -1]])
    out = geometric.send_u_recv(tensor(x), tensor(src), tensor(dst), how, 5)
    assert_close(out, reduced(x[src], dst, how, 5))


@pytest.mark.parametrize("how", REDUCTIONS)
def test_more_edges_than_one_block(how):
    rng = np.random.default_rng(0)
    src, dst = rng.integers(0, 50, (2, 5000))
    x, y, g = sample((50, 40)), sample((5000, 1), seed=1), sample((50, 40), seed=2)
    leaves = tensor(x, grad=True), tensor(y, grad=True)
    out = geometric.send_ue_recv(*leaves, tensor(src), tensor(dst), "mul", how)
    out.backward(tensor(g))

    expected = reduced(x[src] * y, dst, how, 50)
    shares = {"sum": 1, "mean": 1 / np.bincount(dst)[dst, None]}.get(
        how, x[src] * y == expected[dst]
    )
    assert_close(out, expected)
    assert_close(leaves[0].grad, reduced(g[dst] * shares * y, src, "sum", 50))
    assert_close(leaves[1].grad, (g[dst] * shares * x[src]).sum(1, keepdims=True))


def test_half_precision_sums_do_not_stall_between_blocks():
    index = wherry.zeros([200_000], "int64")
    x = wherry.full([1, 1], 2**-4, "float16")
    assert_equal(geometric.send_u_recv(x, index, index), [[12_500]], "float16")
    assert_equal(geometric.send_u_recv(x, index, index, "mean"), [[2**-4]], "float16")


def test_no_tensor_of_edges_by_features_is_made():
    """One would take 256 MB."""
    script = """
import re, wherry
def peak():
    return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) // 1024
x, y = wherry.rand([100, 256]), wherry.rand([250_000, 1])
x.stop_gradient = y.stop_gradient = False
src, dst = wherry.randint(0, 100, [2, 250_000])
before = peak()
wherry.geometric.send_ue_recv(x, y, src, dst, "mul", "max").backward()
print(peak() - before)
"""
    environment = dict(os.environ)
    environment["ASAN_OPTIONS"] = environment.get("ASAN_OPTIONS", "") + ":quarantine_size_mb=1"
    assert int(subprocess.check_output([sys.executable, "-c", script], env=environment)) < 64


@pytest.mark.parametrize("how", ["max", "min"])
def test_each_tied_message_gets_the_whole_gradient(how):
    x = tensor([[5.0], [5.0], [4.0 if how == "max" else 6.0]], grad=True)
    ids = tensor([1, 1, 1])
    sent = geometric.send_u_recv(x, tensor([0, 1, 2]), ids, how, 2)
    for out in (sent, getattr(geometric, f"segment_{how}")(x, ids)):
        assert_equal(out, [[0], [5]])
        assert_equal(wherry.grad(out, x, tensor([[7.0], [3.0]]))[0], [[3], [3], [0]])


def test_a_sum_may_be_changed_in_place_but_not_a_maximum():
    x = tensor(sample((4, 2)), grad=True)
    total, largest = (geometric.send_u_recv(x, *EDGES, how) for how in ("sum", "max"))
    total[1] = largest[1] = 0
    total.backward()
    assert_equal(x.grad, [[1, 1], [1, 1], [0, 0], [0, 0]])
    with pytest.raises(RuntimeError, match="changed in place"):
        largest.backward()


def test_integers_divide_towards_zero():
    x, index = tensor([[-7], [7], [0]]), tensor([0, 1, 2])
    assert_equal(geometric.segment_mean(x[[0, 2, 1, 2]], tensor([0, 0, 1, 1])), [[-3], [3]])
    assert_equal(geometric.send_uv(x, tensor([2, -2, 5]), index, index, "div"), [[-3], [-3], [0]])


@pytest.mark.parametrize(
    ("out_size", "rows"), [(None, 4), (0, 4), (-1, 4), (3, 3), (6, 6), (np.int32(5), 5)]
)
def test_out_size_as_a_number_a_tensor_and_a_variable(out_size, rows):
    x = sample((4, 2))
    expected = reduced(x[SRC], DST, "mean", rows)
    assert_close(geometric.send_u_recv(tensor(x), *EDGES, "mean", out_size), expected)
    size = tensor([out_size or 0], "int32")
    assert_close(geometric.send_u_recv(tensor(x), *EDGES, "mean", size), expected)
    with building() as program:
        variables = static.data("x", [-1, 2], "float64"), static.data("size", [1], "int32")
        out = geometric.send_u_recv(variables[0], *EDGES, "mean", variables[1])
    assert_close(run(program, {"x": x, "size": size}, [out])[0], expected)


def test_indices_may_be_columns_and_everything_may_be_empty():
    x, none = sample((4,)), tensor([], "int64")
    columns = (index.unsqueeze(1) for index in EDGES)
    assert_close(geometric.send_u_recv(tensor(x), *columns), reduced(x[SRC], DST, "sum", 4))
    assert geometric.send_u_recv(wherry.ones([4, 0]), *EDGES, "max").shape == [4, 0]
    assert geometric.send_uv(tensor(x), tensor(x), none, none).shape == [0, 1]
    assert geometric.segment_mean(wherry.ones([0, 3]), none).shape == [0, 3]


ROW, COLPTR = np.array([3, 7, 0, 9, 1, 4, 2, 9, 3, 9]), np.array([0, 2, 2, 7, 10])


@pytest.mark.parametrize("dtype", ["int32", "int64"])
@pytest.mark.parametrize("size", [-1, 0, 2, 3, 99])
@pytest.mark.parametrize("weighted", [False, True])
def test_a_sample_has_distinct_edges_of_each_node(dtype, size, weighted):
    nodes = np.array([2, 1, 3, 0, 2])
    graph = [tensor(ROW, dtype), tensor(COLPTR, dtype), *[tensor(ROW + 0.5)] * weighted]
    draw = geometric.weighted_sample_neighbors if weighted else geometric.sample_neighbors
    eids = tensor(np.arange(100, 110), dtype)
    neighbors, count, found = draw(*graph, tensor(nodes, dtype), size, eids, True)

    degrees, edges = np.diff(COLPTR)[nodes], found.numpy() - 100
    assert_equal(count, degrees if size < 0 else np.minimum(degrees, size), "int32")
    assert_equal(neighbors, ROW[edges], dtype)
    for node, own in zip(nodes, np.split(edges, count.numpy().cumsum()[:-1]), strict=True):
        assert len({*own}) == len(own)
        assert {*own} <= {*range(COLPTR[node], COLPTR[node + 1])}


@pytest.mark.parametrize("weights", [None, [1.0, 2.0, 0.0, 5.0]])
def test_each_pair_of_edges_is_drawn_as_often_as_it_should_be(weights):
    wherry.seed(0)
    graph = wherry.arange(4), tensor([0, 4]), weights and tensor(weights)
    pairs, _ = geometric.weighted_sample_neighbors(*graph, wherry.zeros([20_000], "int64"), 2)
    found = np.zeros((4, 4))
    np.add.at(found, tuple(pairs.numpy().reshape(-1, 2).T), 1 / 20_000)
    p = np.divide(weights or [1] * 4, sum(weights or [1] * 4))
    expected = np.outer(p / (1 - p), p) * (1 - np.eye(4))
    assert_allclose(found + found.T, expected + expected.T, atol=0.012)


def test_a_program_samples_afresh_each_run_as_eager_mode_would():
    def minibatch(nodes):
        neighbors, count = geometric.sample_neighbors(tensor(ROW), tensor(COLPTR), nodes, 2)
        return geometric.reindex_graph(nodes, neighbors, count)

    nodes = tensor([2, 3, 0])
    with building() as program:
        outputs = minibatch(static.data("nodes", [-1], "int64"))
    results = []
    for step in (lambda: minibatch(nodes), lambda: run(program, {"nodes": nodes}, outputs)):
        wherry.seed(0)
        results.append([repr([x.tolist() for x in step()]) for _ in range(4)])
    assert results[0] == results[1]
    assert len({*results[0]}) > 1


NODES = st.integers(0, 9) | st.integers(-(2**63), 2**63 - 1)


@given(st.dictionaries(NODES, st.tuples(st.lists(NODES), st.lists(NODES)), max_size=5))
def test_reindexing_numbers_nodes_as_they_appear(graph):
    kinds = [[lists[kind] for lists in graph.values()] for kind in range(2)]
    neighbors = [[node for own in lists for node in own] for lists in kinds]
    counts = [[len(own) for own in lists] for lists in kinds]
    order = list(dict.fromkeys([*graph, *neighbors[0], *neighbors[1]]))

    src, dst, nodes = geometric.reindex_heter_graph(
        tensor(list(graph), "int64"),
        [tensor(x, "int64") for x in neighbors],
        [tensor(x, "int32") for x in counts],
    )
    assert nodes.tolist() == order
    assert src.tolist() == [order.index(node) for node in neighbors[0] + neighbors[1]]
    assert_array_equal(dst.numpy(), np.repeat([*range(len(graph))] * 2, counts[0] + counts[1]))


def test_the_older_names():
    x, graph, nodes = sample((4, 2)), (tensor(ROW), tensor(COLPTR)), tensor([0, 3])
    sent = incubate.graph_send_recv(tensor(x), *EDGES, pool_type="max", out_size=3)
    assert_equal(sent, reduced(x[SRC], DST, "max", 3))
    neighbors, count, eids = incubate.graph_sample_neighbors(
        *graph, nodes, wherry.arange(10), None, -1, True
    )
    assert eids.tolist() == [0, 1, 7, 8, 9]
    assert incubate.graph_reindex(nodes, neighbors, count)[0].tolist() == [1, 2, 3, 1, 3]


X, T = tensor(sample((4, 2))), tensor
GRAPH = T(ROW), T(COLPTR)
BAD = {
    "index 4 is out of range": lambda: geometric.send_u_recv(X, T([4]), T([0])),
    "index -1 is out of range": lambda: geometric.send_u_recv(X, T([0]), T([-1]), "max"),
    "index 2 is out of range": lambda: geometric.send_u_recv(X, *EDGES, out_size=2),
    "must have one shape": lambda: geometric.send_u_recv(X, T([0, 1]), T([0])),
    "src_index must be int32": lambda: geometric.send_u_recv(X, T([0.0]), T([0])),
    "dst_index must": lambda: geometric.send_u_recv(X, T([0]), T([[0, 1]])),
    "must be dense": lambda: geometric.send_u_recv(X.to_sparse_csr(), *EDGES),
    "out_size": lambda: geometric.send_u_recv(X, *EDGES, out_size=T([4, 5])),
    "reduce_op": lambda: geometric.send_u_recv(X, *EDGES, "prod"),
    "message_op": lambda: geometric.send_uv(X, X, *EDGES, "pow"),
    "a row for each of the edges": lambda: geometric.send_ue_recv(X, X, *EDGES),
    "do not broadcast": lambda: geometric.send_uv(X, T(sample((4, 3))), *EDGES),
    "cast one of them": lambda: geometric.send_uv(X, X.astype("float32"), *EDGES),
    "element 2 is 0": lambda: geometric.segment_sum(X, T([0, 1, 0, 1])),
    "element 0 is -1": lambda: geometric.segment_max(X, T([-1, 0, 0, 1])),
    "a row for each of the segment_ids": lambda: geometric.segment_sum(X, T([0, 1])),
    "index 4 is out of range for axis 0 of": lambda: geometric.sample_neighbors(*GRAPH, T([4])),
    r"edges \[2, 11\)": lambda: geometric.sample_neighbors(GRAPH[0], T([2, 11]), T([0])),
    r"edges \[2, 1\)": lambda: geometric.sample_neighbors(GRAPH[0], T([2, 1]), T([0])),
    "eids must be given": lambda: geometric.sample_neighbors(*GRAPH, T([0]), return_eids=True),
    "eids of shape": lambda: geometric.sample_neighbors(*GRAPH, T([0]), -1, T([1, 2]), True),
    "must match row": lambda: geometric.weighted_sample_neighbors(*GRAPH, T([1.0]), T([0]), 1),
    "negative": lambda: geometric.weighted_sample_neighbors(*GRAPH, T(-1.0 * ROW), T([0]), 1),
    "count sums to 1": lambda: geometric.reindex_graph(T([0]), T([1, 2]), T([1])),
    "neighbors are left": lambda: geometric.reindex_graph(T([0]), T([1, 2]), T([3])),
    "count has 1 elements": lambda: geometric.reindex_graph(T([0, 1]), T([1]), T([1])),
}


@pytest.mark.parametrize("message", BAD)
def test_bad_input(message):
    with pytest.raises(ValueError, match=message):
        BAD[message]()
