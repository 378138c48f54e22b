"""The demo on several ranks. Each holds some rows of both matrices, and all of the labels."""

from dataclasses import replace
from pathlib import Path

import wherry
from wherry import _C, Tensor, distributed, nn
from wherry.distributed._exchange import collective, gather, gather_ints
from wherry.nn import functional

from . import gcn, graphs
from .graphs import Graph


@collective
def load(folder: str | Path) -> Graph:
    """Like `graphs.load`, for this rank's rows."""
    paths = [graphs.matrix_path(Path(folder), stem) for stem in ("adjacency", "features")]
    labelling = graphs.read_labelling(Path(folder), *map(_C.matrix_market_shape, paths))
    rows = distributed.balanced_rows(paths[0])
    counts = [count for (count,) in gather_ints("demo", "", [len(rows)])]
    adjacency = distributed.SplitMatrix(
        graphs.normalise_adjacency(
            distributed.read_rows(paths[0], rows, "float32"),
            rows.start,
            lambda own: gather("demo", "the degrees", own, counts),
        )
    )
    features = graphs.normalise_features(distributed.read_rows(paths[1], rows, "float32"))
    return Graph(adjacency, features, *labelling)  # type: ignore[arg-type]


def split(graph: Graph) -> Graph:
    """Return this rank's share of a graph that every rank has."""
    rows = distributed.balanced_rows(graph.adjacency)
    own = slice(rows.start, rows.stop)
    adjacency = distributed.SplitMatrix(graph.adjacency[own])
    return replace(graph, adjacency=adjacency, features=graph.features[own])  # type: ignore[arg-type]


class _Dropout(nn.Dropout):
    """Drops the elements that one process would, since each is known by its place in the whole."""

    def __init__(self, p: float, rows_before: int, entries_before: int) -> None:
        super().__init__(p)
        self._before = rows_before, entries_before

    def forward(self, input: Tensor) -> Tensor:
        rows, entries = self._before
        first = entries if input.is_sparse() else rows * input.shape[1]
        return _C.dropout_from(input, self.p, first) if self.training else input


class Trainer(gcn.Trainer):
    def __init__(self, graph: Graph, seed: int) -> None:
        super().__init__(graph, seed)
        self._rows: range = graph.adjacency.rows  # type: ignore[attr-defined]
        entries = [count for (count,) in gather_ints("demo", "", [graph.features.nnz()])]
        before = self._rows.start, sum(entries[: distributed.get_rank()])
        self.model.dropout = _Dropout(self.model.dropout.p, *before)
        self._averaging = distributed.DataParallel(self.model)
        self._train = self._own(graph.train)

    def _own(self, nodes: Tensor) -> tuple[Tensor, Tensor]:
        """Return the rows, on this rank, of those of `nodes` that it has; and their labels."""
        nodes = nodes.masked_select((nodes >= self._rows.start) & (nodes < self._rows.stop))
        return nodes - self._rows.start, self.graph.labels.index_select(nodes)

    def loss(self) -> Tensor:
        """Its mean over the ranks is the mean over the training nodes."""
        rows, labels = self._train
        scores = self.model(self.graph.adjacency, self.graph.features).index_select(rows)
        total = functional.cross_entropy(scores, labels, reduction="sum")
        return total * (distributed.get_world_size() / len(self.graph.train))

    def step(self) -> Tensor:
        loss = super().step().detach()
        distributed.all_reduce(loss, distributed.ReduceOp.AVG)
        return loss

    def accuracy(self, nodes: Tensor) -> float:
        rows, labels = self._own(nodes)
        right = wherry.sum(self.predictions().index_select(rows) == labels)
        distributed.all_reduce(right)
        return int(right) / len(nodes)
