"""The demo's GCN, with its dropout, against one process."""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.testing import assert_allclose

from wherry import distributed
from wherry._cli.demo import gcn, graphs, multi_rank

from .products import splits


def history(trainer):
    """Return three losses, the gradients after them, and the accuracy."""
    losses = [float(trainer.step()) for _ in range(3)]
    trainer.loss().backward()
    grads = [p.grad.numpy().ravel() for p in trainer.model.parameters()]
    return np.concatenate([losses, *grads, [trainer.accuracy(trainer.graph.test)]])


def check_the_gcn_on_uneven_and_empty_shares(rank, size):
    graph = graphs.generate(0, nodes=700, words=70)
    expected = history(gcn.Trainer(graph, 1))
    for bounds in splits(700, size):
        own = slice(*bounds[rank : rank + 2])
        matrix = distributed.SplitMatrix(graph.adjacency[own])
        share = replace(graph, adjacency=matrix, features=graph.features[own])
        assert_allclose(history(multi_rank.Trainer(share, 1)), expected, 1e-4, 1e-7)


def check_the_gcn_on_shares_read_from_files(rank, size):
    folder = Path(sys.argv[1])
    share, whole = multi_rank.load(folder), graphs.load(folder)
    assert share.features.shape[0] < 1.5 * whole.features.shape[0] / size
    assert_allclose(
        history(multi_rank.Trainer(share, 1)), history(gcn.Trainer(whole, 1)), 1e-4, 1e-7
    )
