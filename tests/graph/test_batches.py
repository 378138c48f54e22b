"""Batches of small graphs through `io.DataLoader`."""

import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import wherry
from wherry import io
from wherry.graph import Graph

# The nodes and the edges of each graph.
SIZES = [(3, 4), (1, 0), (0, 0), (5, 9), (2, 2)]


def arrays(i):
    (nodes, edges), rng = SIZES[i], np.random.default_rng(i)
    return {
        "edge_index": rng.integers(0, max(nodes, 1), (2, edges)),
        "x": rng.random((nodes, 2)),
        "edge_attr": rng.random((edges, 3)),
    }


def graphs():
    return [Graph(**arrays(i), y=i) for i in range(len(SIZES))]


def check(batch, members):
    parts, counts = [arrays(i) for i in members], [SIZES[i][0] for i in members]
    starts = np.cumsum([0, *counts])
    edges = [part["edge_index"] + start for part, start in zip(parts, starts, strict=False)]
    assert_array_equal(batch.edge_index.numpy(), np.hstack(edges))
    for name in "x", "edge_attr":
        assert_array_equal(getattr(batch, name).numpy(), np.vstack([part[name] for part in parts]))
    assert_array_equal(batch.batch.numpy(), np.arange(len(members)).repeat(counts))
    assert_array_equal(batch.ptr.numpy(), starts)
    assert (batch.y.tolist(), batch.num_graphs) == (members, len(members))


@pytest.mark.parametrize("workers", [0, 2])
def test_a_list_of_graphs_is_batched(workers):
    loader = io.DataLoader(graphs(), batch_size=2, num_workers=workers)
    for batch, members in zip(loader, [[0, 1], [2, 3], [4]], strict=True):
        check(batch, members)


def test_a_shuffled_batch_keeps_each_graph_with_its_data():
    np.random.seed(0)
    (batch,) = io.DataLoader(graphs(), batch_size=5, shuffle=True)
    assert batch.y.tolist() != sorted(batch.y.tolist()) == [0, 1, 2, 3, 4]
    check(batch, batch.y.tolist())


class Pairs(io.Dataset):
    def __len__(self):
        return 3

    def __getitem__(self, i):
        return graphs()[i], {"other": graphs()[i + 2], "score": i / 2}


@pytest.mark.parametrize("workers", [0, 1])
def test_graphs_may_be_fields_of_a_sample(workers):
    ((first, rest),) = io.DataLoader(Pairs(), batch_size=3, num_workers=workers)
    check(first, [0, 1, 2])
    check(rest["other"], [2, 3, 4])
    assert rest["score"].tolist() == [0, 0.5, 1]


@pytest.mark.parametrize("size", [None, 1])
def test_a_batch_has_no_history_and_leaves_the_sample_as_it_is(size):
    graph = Graph([[0], [1]], x=wherry.to_tensor([[1.0], [2.0]], stop_gradient=False))
    (batch,) = io.DataLoader([graph], batch_size=size)
    assert batch.x.tolist() == [[1], [2]]
    assert batch.x.stop_gradient and not graph.x.stop_gradient


@pytest.mark.parametrize("workers", [0, 1])
def test_a_batch_arrives_at_the_loaders_place(device, workers):
    data = [Graph([[0, 1], [1, 1]], x=wherry.rand([nodes, 2])) for nodes in (2, 3)]
    (batch,) = io.DataLoader(data, places=device, batch_size=2, num_workers=workers)
    assert {x.place for x in (batch.edge_index, batch.x, batch.batch, batch.ptr)} == {device}
    assert_array_equal(batch.x.numpy(), np.vstack([graph.x.numpy() for graph in data]))


@pytest.mark.parametrize("workers", [0, 1])
def test_graphs_that_do_not_fit_together_are_named(workers):
    loader = io.DataLoader([*graphs(), Graph([[0], [1]])], batch_size=6, num_workers=workers)
    with pytest.raises(ValueError, match=r"graphs\[5\] has the data \[\]"):
        list(loader)


@pytest.mark.process
def test_a_loader_of_other_things_does_not_load_the_graph_package():
    program = """
import sys, wherry.io
assert len(list(wherry.io.DataLoader([("a", 1), ("b", 2)], batch_size=2))) == 1
assert "wherry.graph" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True)
