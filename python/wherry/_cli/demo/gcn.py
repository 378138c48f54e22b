"""The two-layer GCN of Kipf and Welling (2017), with their settings."""

import wherry
from wherry import Tensor, nn
from wherry.graph import Graph
from wherry.graph.nn import GCNConv
from wherry.nn import functional


class GCN(nn.Layer):
    def __init__(self, features: int, classes: int, hidden: int = 16, dropout: float = 0.5) -> None:
        super().__init__()
        self.first = GCNConv(features, hidden, bias=False)
        self.second = GCNConv(hidden, classes, bias=False)
        self.dropout = nn.Dropout(dropout)

    def forward(self, x: Tensor, graph: Graph) -> Tensor:
        hidden = functional.relu(self.first(self.dropout(x), graph))
        scores: Tensor = self.second(self.dropout(hidden), graph)
        return scores


class Trainer:
    def __init__(self, graph: Graph, seed: int) -> None:
        wherry.seed(seed)
        self.graph, self.classes = graph, int(graph.y.max()) + 1
        self.model = GCN(graph.x.shape[1], self.classes)
        groups: list[dict[str, object]] = [
            {"params": self.model.first.parameters(), "weight_decay": 5e-4},
            {"params": self.model.second.parameters()},
        ]
        self.optimizer = wherry.optimizer.Adam(0.01, parameters=groups)
        self._train = self._labelled(graph.train_mask)

    def _labelled(self, mask: Tensor) -> tuple[Tensor, Tensor]:
        """Return the rows of `scores` that a mask of the nodes chooses, and their labels."""
        return wherry.arange(len(mask)).masked_select(mask), self.graph.y.masked_select(mask)

    def entries(self) -> int:
        """Return the entries of the matrix that the layers multiply by."""
        return self.graph.add_remaining_self_loops().adjacency().coalesce().nnz()

    def scores(self) -> Tensor:
        scores: Tensor = self.model(self.graph.x, self.graph)
        return scores

    def loss(self) -> Tensor:
        rows, labels = self._train
        return functional.cross_entropy(self.scores().index_select(rows), labels)

    def step(self) -> Tensor:
        """Train for one epoch, and return its loss."""
        loss = self.loss()
        loss.backward()
        self.optimizer.step()
        self.optimizer.clear_grad()
        return loss

    @wherry.no_grad()
    def predictions(self) -> Tensor:
        self.model.eval()
        scores = self.scores()
        self.model.train()
        return scores.argmax(axis=1)

    def accuracy(self, mask: Tensor) -> float:
        rows, labels = self._labelled(mask)
        return float((self.predictions().index_select(rows) == labels).mean())
