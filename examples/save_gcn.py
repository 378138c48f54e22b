"""Train the GCN of gcn.py and save it for score_gcn.c, which needs no Python.

    python examples/save_gcn.py DIR MODEL

DIR is a graph as `Graph.from_folder` reads it. The saved function takes the adjacency and the
features of a graph of any size, as they are in their files: their normalisation is saved with the
model. The scores of DIR's nodes are printed, a node a line.
"""

import sys

import numpy as np
from gcn import train

import wherry
from wherry import Tensor, nn
from wherry.graph import Graph
from wherry.nn import functional
from wherry.static import InputSpec


def save(model: nn.Layer, width: int, path: str) -> None:
    """Save a model that is called as `model(x, graph)`, where `x` has `width` columns."""

    def scores(adjacency: Tensor, features: Tensor) -> Tensor:
        return model(functional.normalize(features, p=1), Graph.from_sparse(adjacency))

    specs = [InputSpec([None, None], layout="coo"), InputSpec([None, width], layout="coo")]
    wherry.jit.save(scores, path, specs)


def main(folder: str, path: str) -> None:
    wherry.seed(0)
    graph = Graph.from_folder(folder)
    graph.x = functional.normalize(graph.x, p=1)
    model = train(graph)
    save(model, graph.x.shape[1], path)
    np.savetxt(sys.stdout, model(graph.x, graph).numpy(), "%.9g")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
