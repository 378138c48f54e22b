"""Predict a graph's missing links, from the dot products of a GCN's outputs.

    python examples/link_prediction.py DIR [EPOCHS]

DIR is a graph as the demo reads it, such as Cora. Of its links, 5% are held out for validation and
10% for testing. Each epoch draws new negatives.
"""

import sys

import wherry
from wherry import Tensor, nn
from wherry.graph import Graph, negative_sampling, random_link_split
from wherry.graph.nn import GCNConv
from wherry.nn import functional


class Scorer(nn.Layer):
    def __init__(self, features: int) -> None:
        super().__init__()
        self.first, self.second = GCNConv(features, 128), GCNConv(128, 64)

    def forward(self, graph: Graph, pairs: Tensor) -> Tensor:
        z = self.second(functional.relu(self.first(graph.x, graph)), graph)
        return (z[pairs[0]] * z[pairs[1]]).sum(1)


def auc(model: Scorer, graph: Graph) -> float:
    """Return the chance that a link scores above a negative."""
    with wherry.no_grad():
        scores = model(graph, graph.edge_label_index)
    margins = scores[graph.edge_label == 1][:, None] - scores[graph.edge_label == 0]
    return (1 + float(margins.sign().mean())) / 2


def main(folder: str, epochs: str = "100") -> None:
    wherry.seed(0)
    graph = Graph.from_folder(folder)
    graph.x = functional.normalize(graph.x.to_dense(), p=1).to_sparse_csr()
    train, val, test = random_link_split(
        graph, 0.05, 0.1, is_undirected=True, add_negative_train_samples=False
    )
    model = Scorer(graph.x.shape[1])
    optimizer = wherry.optimizer.Adam(0.01, parameters=model.parameters())
    labels = wherry.concat([train.edge_label, wherry.zeros_like(train.edge_label)])
    results = []
    for _ in range(int(epochs)):
        negatives = negative_sampling(train, num_neg_samples=len(train.edge_label))
        scores = model(train, wherry.concat([train.edge_label_index, negatives], 1))
        functional.binary_cross_entropy_with_logits(scores, labels).backward()
        optimizer.step()
        optimizer.clear_grad()
        results.append((auc(model, val), auc(model, test)))
    best = max(results, key=lambda pair: pair[0])
    print(f"AUC of the best epoch: validation {best[0]:.3f}, test {best[1]:.3f}")


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    main(*sys.argv[1:])
