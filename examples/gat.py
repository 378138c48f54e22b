"""Train the graph attention network of Veličković et al. (2018), with their settings.

    python examples/gat.py DIR [SEEDS]

DIR is a graph as `Graph.from_folder` reads it.
"""

import math
import statistics
import sys

import wherry
from wherry import Tensor, nn
from wherry.graph import Graph
from wherry.graph.nn import GATConv
from wherry.nn import functional


class GAT(nn.Layer):
    def __init__(self, features: int, classes: int) -> None:
        super().__init__()
        self.first = GATConv(features, 8, heads=8, dropout=0.6)
        self.second = GATConv(64, classes, dropout=0.6)
        self.dropout = nn.Dropout(0.6)

    def forward(self, x: Tensor, graph: Graph) -> Tensor:
        x = functional.elu(self.first(self.dropout(x), graph))
        return self.second(self.dropout(x), graph)


def train(graph: Graph, seed: int, epochs: int = 1000, patience: int = 100) -> float:
    """Return the test accuracy, in percent, of the epoch with the lowest validation loss."""
    wherry.seed(seed)
    x = functional.normalize(graph.x, p=1)
    model = GAT(x.shape[1], int(graph.y.max()) + 1)
    optimizer = wherry.optimizer.Adam(0.005, parameters=model.parameters(), weight_decay=5e-4)

    def loss(scores: Tensor, mask: Tensor) -> Tensor:
        return functional.cross_entropy(scores[mask], graph.y[mask])

    best_loss, best_epoch = math.inf, 0
    for epoch in range(epochs):
        loss(model.train()(x, graph), graph.train_mask).backward()
        optimizer.step()
        optimizer.clear_grad()
        with wherry.no_grad():
            scores = model.eval()(x, graph)
        if (validation := float(loss(scores, graph.val_mask))) < best_loss:
            best_loss, best_epoch, best_scores = validation, epoch, scores
        elif epoch - best_epoch >= patience:
            break
    return 100 * float((best_scores.argmax(axis=1) == graph.y)[graph.test_mask].mean())


def main(folder: str, seeds: str = "5") -> None:
    graph = Graph.from_folder(folder)
    accuracies = []
    for seed in range(int(seeds)):
        accuracies.append(train(graph, seed))
        print(f"seed {seed}: {accuracies[-1]:.1f}%", flush=True)
    print(f"mean test accuracy: {statistics.mean(accuracies):.2f}%")


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    main(*sys.argv[1:])
