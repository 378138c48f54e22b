"""The two-layer GCN of Kipf and Welling (2017), with their settings."""

import wherry
from wherry import Tensor, nn
from wherry.nn import functional

from .graphs import Graph


class GCN(nn.Layer):
    def __init__(self, features: int, classes: int, hidden: int = 16, dropout: float = 0.5) -> None:
        super().__init__()
        self.first = nn.Linear(features, hidden, bias_attr=False)
        self.second = nn.Linear(hidden, classes, bias_attr=False)
        self.dropout = nn.Dropout(dropout)

    def forward(self, adjacency: Tensor, features: Tensor) -> Tensor:
        hidden = functional.relu(adjacency @ self.first(self.dropout(features)))
        scores: Tensor = adjacency @ self.second(self.dropout(hidden))
        return scores


class Trainer:
    def __init__(self, graph: Graph, seed: int) -> None:
        wherry.seed(seed)
        self.graph = graph
        self.model = GCN(graph.features.shape[1], graph.classes)
        groups: list[dict[str, object]] = [
            {"params": self.model.first.parameters(), "weight_decay": 5e-4},
            {"params": self.model.second.parameters()},
        ]
        self.optimizer = wherry.optimizer.Adam(0.01, parameters=groups)
        self._train_labels = graph.labels.index_select(graph.train)

    def loss(self) -> Tensor:
        scores = self.model(self.graph.adjacency, self.graph.features)
        return functional.cross_entropy(scores.index_select(self.graph.train), self._train_labels)

    def step(self) -> Tensor:
        """Train for one epoch, and return its loss."""
        loss = self.loss()
        loss.backward()
        self.optimizer.step()
        self.optimizer.clear_grad()
        return loss

    @wherry.no_grad()
    def predictions(self) -> Tensor:
        scores: Tensor = self.model.eval()(self.graph.adjacency, self.graph.features)
        self.model.train()
        return scores.argmax(axis=1)

    def accuracy(self, nodes: Tensor) -> float:
        return float((self.predictions() == self.graph.labels).index_select(nodes).mean())
