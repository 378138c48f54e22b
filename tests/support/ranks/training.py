"""The demo's GCN, with its dropout, against one process."""

import sys
from pathlib import Path

import numpy as np
from numpy.testing import assert_allclose

import wherry
from wherry._cli.demo import gcn, graphs, multi_rank
from wherry.graph import Graph

from .products import splits


def history(trainer):
    """Return three losses, the gradients after them, and the accuracy."""
    losses = [float(trainer.step()) for _ in range(3)]
    trainer.loss().backward()
    grads = [p.grad.numpy().ravel() for p in trainer.model.parameters()]
    return np.concatenate([losses, *grads, [trainer.accuracy(trainer.graph.test_mask)]])


def check_the_gcn_on_uneven_and_empty_shares(rank, size):
    graph = graphs.generate(0, nodes=700, words=70)
    expected = history(gcn.Trainer(graph, 1))
    for bounds in splits(700, size):
        share = multi_rank.split(graph, range(*bounds[rank : rank + 2]))
        assert_allclose(history(multi_rank.Trainer(share, 1)), expected, 1e-4, 1e-7)


def check_the_gcn_on_weighted_edges_and_loops(rank, size):
    plain = graphs.generate(0, nodes=700, words=70)
    twice = wherry.to_tensor([[5, 5, 690], [5, 5, 690]])
    graph = Graph(wherry.concat([plain.edge_index, twice], 1), **plain.data())
    graph.edge_weight = wherry.rand([graph.num_edges]) * 3
    alone = gcn.Trainer(graph, 1)
    expected = history(alone)
    together = multi_rank.Trainer(multi_rank.split(graph), 1)
    assert_allclose(history(together), expected, 1e-4, 1e-7)
    assert together.entries() == alone.entries()


def check_the_gcn_on_shares_read_from_files(rank, size):
    folder = Path(sys.argv[1])
    share, whole = multi_rank.load(folder), graphs.load(folder)
    assert share.x.shape[0] < 1.5 * whole.x.shape[0] / size
    assert_allclose(
        history(multi_rank.Trainer(share, 1)), history(gcn.Trainer(whole, 1)), 1e-4, 1e-7
    )
