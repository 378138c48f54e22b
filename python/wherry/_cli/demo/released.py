"""The demo's classes as release 0.1.0 pickled them. Only such a pickle makes one."""

from dataclasses import dataclass
from typing import Any

from wherry import Tensor, nn
from wherry.nn import functional

from . import gcn


@dataclass
class Graph:
    """Both matrices are normalised, and the splits list nodes."""

    adjacency: Tensor
    features: Tensor
    labels: Tensor
    train: Tensor
    val: Tensor
    test: Tensor

    @property
    def classes(self) -> int:
        return int(self.labels.max()) + 1


class GCN(nn.Layer):
    first: nn.Linear
    second: nn.Linear
    dropout: nn.Dropout

    def forward(self, adjacency: Tensor, features: Tensor) -> Tensor:
        hidden = functional.relu(adjacency @ self.first(self.dropout(features)))
        scores: Tensor = adjacency @ self.second(self.dropout(hidden))
        return scores


class Trainer(gcn.Trainer):
    graph: Any

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._train = self._labelled(self.graph.train)

    def _labelled(self, nodes: Tensor) -> tuple[Tensor, Tensor]:
        return nodes, self.graph.labels.index_select(nodes)

    def scores(self) -> Tensor:
        scores: Tensor = self.model(self.graph.adjacency, self.graph.features)
        return scores
