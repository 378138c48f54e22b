"""Rank the nodes of a directed graph by PageRank, and print the first ten.

    python examples/pagerank.py GRAPH

GRAPH is a Matrix Market file whose entry (i, j) is the weight of the link from i to j.
"""

import sys

import wherry
from wherry import Tensor


def pagerank(links: Tensor, damping: float = 0.85, tolerance: float = 1e-12) -> Tensor:
    """Return each node's share of a random walk that, at a dead end, starts again anywhere."""
    nodes = links.shape[0]
    steps = (links / links.sum(axis=1, keepdim=True).to_dense()).T.to_sparse_csr()
    ranks = wherry.full([nodes], 1 / nodes, links.dtype)
    for _ in range(1000):
        followed = damping * (steps @ ranks)
        previous, ranks = ranks, followed + (1 - followed.sum()) / nodes
        if (ranks - previous).abs().sum() < tolerance:
            return ranks
    raise RuntimeError(f"the ranks did not settle to within {tolerance}")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    ranks = pagerank(wherry.io.read_matrix_market(sys.argv[1], "float64"))
    best, nodes = ranks.topk(min(10, len(ranks)))
    for rank, node in zip(best.tolist(), nodes.tolist(), strict=True):
        print(f"node {node}: {rank:.6f}")
