"""Train the demo's GCN and save it for score_gcn.c, which needs no Python.

    python examples/save_gcn.py DIR MODEL

DIR is a graph as the demo reads it. The saved function takes the adjacency and the features as
they are in their files, with any entries: their normalisation is traced with the model. The
scores are printed, a node a line.
"""

import sys

import numpy as np

import wherry
from wherry._cli.demo import gcn, graphs


def main(folder: str, path: str) -> None:
    graph = graphs.load(folder)
    trainer = gcn.Trainer(graph, seed=0)
    for _ in range(200):
        trainer.step()
    model = trainer.model.eval()

    def scores(adjacency: wherry.Tensor, features: wherry.Tensor) -> wherry.Tensor:
        return model(graphs.normalise_adjacency(adjacency), graphs.normalise_features(features))

    # A sparse example fixes the layout and the shape, and not the entries.
    examples = [x.to_sparse_coo() for x in (graph.adjacency, graph.features)]
    wherry.jit.save(scores, path, examples)
    np.savetxt(sys.stdout, model(graph.adjacency, graph.features).numpy(), "%.9g")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
