"""Train the graph convolutional network of Kipf and Welling (2017), with their settings.

    python examples/gcn.py DIR

DIR is a graph as `Graph.from_folder` reads it.
"""

import sys

import wherry
from wherry import Tensor, nn
from wherry.graph import Graph
from wherry.graph.nn import GCNConv
from wherry.nn import functional


class GCN(nn.Layer):
    def __init__(self, features: int, classes: int) -> None:
        super().__init__()
        self.first = GCNConv(features, 16, bias=False)
        self.second = GCNConv(16, classes, bias=False)
        self.dropout = nn.Dropout(0.5)

    def forward(self, x: Tensor, graph: Graph) -> Tensor:
        x = functional.relu(self.first(self.dropout(x), graph))
        return self.second(self.dropout(x), graph)


def train(graph: Graph) -> GCN:
    """Return the trained model, in eval mode."""
    model = GCN(graph.x.shape[1], int(graph.y.max()) + 1)
    groups = [
        {"params": model.first.parameters(), "weight_decay": 5e-4},
        {"params": model.second.parameters()},
    ]
    optimizer = wherry.optimizer.Adam(0.01, parameters=groups)
    for _ in range(200):
        scores = model(graph.x, graph)
        functional.cross_entropy(scores[graph.train_mask], graph.y[graph.train_mask]).backward()
        optimizer.step()
        optimizer.clear_grad()
    return model.eval()


def main(folder: str) -> None:
    wherry.seed(0)
    graph = Graph.from_folder(folder)
    graph.x = functional.normalize(graph.x, p=1)
    right = train(graph)(graph.x, graph).argmax(axis=1) == graph.y
    print(f"test accuracy: {float(right[graph.test_mask].mean()):.1%}")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
