"""The demo's graphs: read from a folder, or generated. The magnitudes of a node's `x` sum to 1."""

from pathlib import Path

import wherry
from wherry import Tensor, sparse
from wherry.graph import Graph
from wherry.nn import functional


def load(folder: str | Path) -> Graph:
    graph = Graph.from_folder(folder)
    graph.x = functional.normalize(graph.x, 1)
    if graph.edge_weight is not None:  # a negative degree has no square root
        graph.edge_weight = graph.edge_weight.abs()
    return graph


def generate(seed: int, nodes: int = 2800, classes: int = 7, words: int = 1400) -> Graph:
    """Plant classes: node i is of class i % classes, and leans to its class's nodes and words."""

    def links(per_node: int, targets: int, loyalty: float) -> Tensor:
        sources = wherry.arange(nodes * per_node) // per_node
        anywhere = wherry.randint(0, targets, sources.shape)
        own_class = anywhere // classes * classes + sources % classes
        return wherry.stack(
            [sources, wherry.where(wherry.rand(sources.shape) < loyalty, own_class, anywhere)]
        )

    wherry.seed(seed)
    edges, uses = links(2, nodes, 0.8), links(18, words, 0.35)
    counts = sparse.sparse_coo_tensor(uses, wherry.ones([uses.shape[1]]), [nodes, words])
    order = wherry.arange(nodes)
    return Graph(
        wherry.concat([edges, edges[::-1]], axis=1),
        x=functional.normalize(counts.to_sparse_csr(), 1),
        y=order % classes,
        train_mask=order < 140,
        val_mask=(order >= 140) & (order < 640),
        test_mask=order >= nodes - 1000,
    )
