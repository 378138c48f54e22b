"""Train the graph attention network of Veličković et al. (2018), with their settings.

    python examples/gat.py DIR [SEEDS]

DIR is a graph as the demo reads it. The scores of all the heads are one sparse tensor of shape
[nodes, nodes, heads], on the graph's own pattern.
"""

import math
import statistics
import sys

import wherry
from wherry import Tensor, nn, sparse
from wherry._cli.demo import graphs
from wherry.nn import functional


class Attention(nn.Layer):
    def __init__(self, features: int, heads: int, width: int) -> None:
        super().__init__()
        glorot = nn.initializer.XavierUniform
        self.weight = self.create_parameter([features, heads * width], glorot(features, width))
        self.own = self.create_parameter([heads, width], glorot(width, 1))
        self.other = self.create_parameter([heads, width], glorot(width, 1))
        self.bias = self.create_parameter([heads * width], is_bias=True)
        self.dropout = nn.Dropout(0.6)

    def forward(self, edges: Tensor, x: Tensor) -> Tensor:
        h = (self.dropout(x) @ self.weight).reshape([-1, *self.own.shape])
        own, other = (h * self.own).sum(-1), (h * self.other).sum(-1)
        # The dot product of (own[i], 1) and (1, other[j]) is own[i] + other[j].
        ones = wherry.ones_like(own)
        scores = sparse.sddmm(wherry.stack([own, ones], -1), wherry.stack([ones, other], -1), edges)
        weights = functional.softmax(functional.leaky_relu(scores, 0.2), axis=1)
        return sparse.spmm(self.dropout(weights), self.dropout(h)).flatten(1) + self.bias


class GAT(nn.Layer):
    def __init__(self, features: int, classes: int) -> None:
        super().__init__()
        self.first = Attention(features, heads=8, width=8)
        self.second = Attention(64, heads=1, width=classes)

    def forward(self, edges: Tensor, features: Tensor) -> Tensor:
        return self.second(edges, functional.elu(self.first(edges, features)))


def train(graph: graphs.Graph, seed: int, epochs: int = 1000, patience: int = 100) -> float:
    """Return the test accuracy, in percent, of the epoch with the lowest validation loss."""
    wherry.seed(seed)
    model = GAT(graph.features.shape[1], graph.classes)
    optimizer = wherry.optimizer.Adam(0.005, parameters=model.parameters(), weight_decay=5e-4)
    edges = graph.adjacency.to_sparse_coo()  # with self loops; its values are not read

    def loss(scores: Tensor, nodes: Tensor) -> Tensor:
        return functional.cross_entropy(scores[nodes], graph.labels[nodes])

    best_loss, best_epoch = math.inf, 0
    for epoch in range(epochs):
        loss(model.train()(edges, graph.features), graph.train).backward()
        optimizer.step()
        optimizer.clear_grad()
        with wherry.no_grad():
            scores = model.eval()(edges, graph.features)
        if (validation := float(loss(scores, graph.val))) < best_loss:
            best_loss, best_epoch, best_scores = validation, epoch, scores
        elif epoch - best_epoch >= patience:
            break
    return 100 * float((best_scores.argmax(axis=1) == graph.labels)[graph.test].mean())


def main(folder: str, seeds: str = "5") -> None:
    graph = graphs.load(folder)
    accuracies = []
    for seed in range(int(seeds)):
        accuracies.append(train(graph, seed))
        print(f"seed {seed}: {accuracies[-1]:.1f}%", flush=True)
    print(f"mean test accuracy: {statistics.mean(accuracies):.2f}%")


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    main(*sys.argv[1:])
