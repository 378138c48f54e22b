"""The demo on several ranks. Each holds some rows of both matrices, and all of the labels."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import wherry
from wherry import _C, Tensor, distributed, nn, sparse
from wherry.distributed._exchange import collective, gather, gather_ints
from wherry.graph import Graph, _folder
from wherry.nn import functional

from . import gcn


@dataclass
class Share:
    """A rank's rows of the normalised adjacency and of `x`, and the rest of a graph's data."""

    adjacency: distributed.SplitMatrix
    x: Tensor
    y: Tensor
    train_mask: Tensor
    val_mask: Tensor
    test_mask: Tensor


def _normalised(edges: Tensor, first: int) -> Tensor:
    """Return what `GCNConv` multiplies by, for the adjacency's rows from `first` on."""
    (rows, cols), values = edges.indices(), edges.values().abs()
    is_loop, loops = cols == rows + first, wherry.ones([edges.shape[0]], edges.dtype)
    loops[rows[is_loop]] = values[is_loop]
    del rows, cols
    others = edges.with_values(values.masked_fill_(is_loop, 0))
    looped = others + sparse.diags(loops, first, edges.shape, edges.dtype)
    del edges, others, values, is_loop
    degrees = looped @ wherry.ones([looped.shape[1]], looped.dtype)
    own = degrees.rsqrt().masked_fill(degrees == 0, 0)
    counts = [count for (count,) in gather_ints("demo", "", [len(own)])]
    scale = gather("demo", "the degrees", own, counts)
    return (looped * own[:, None] * scale).to_sparse_csr()


@collective
def load(folder: str | Path) -> Share:
    """Like `graphs.load`, for this rank's rows."""
    paths = [_folder.matrix_path(Path(folder), stem) for stem in ("adjacency", "features")]
    labelling = _folder.read_labelling(Path(folder), *map(_C.matrix_market_shape, paths))
    rows = distributed.balanced_rows(paths[0])
    adjacency = distributed.SplitMatrix(
        _normalised(distributed.read_rows(paths[0], rows, "float32"), rows.start)
    )
    x = distributed.read_rows(paths[1], rows, "float32").to_sparse_csr()
    return Share(adjacency, functional.normalize(x, 1), **labelling)


def split(graph: Graph, rows: range | None = None) -> Share:
    """Return this rank's share of a graph that every rank has; by default a balanced one."""
    edges = graph.add_remaining_self_loops().adjacency()
    rows = distributed.balanced_rows(edges) if rows is None else rows
    own = slice(rows.start, rows.stop)
    adjacency = distributed.SplitMatrix(_normalised(edges[own], rows.start))
    masks = graph.train_mask, graph.val_mask, graph.test_mask
    return Share(adjacency, graph.x[own], graph.y, *masks)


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
    graph: Any  # a Share

    def __init__(self, share: Share, seed: int) -> None:
        super().__init__(share, seed)  # type: ignore[arg-type]
        entries = [count for (count,) in gather_ints("demo", "", [share.x.nnz()])]
        before = share.adjacency.rows.start, sum(entries[: distributed.get_rank()])
        self.model.dropout = _Dropout(self.model.dropout.p, *before)
        self._averaging = distributed.DataParallel(self.model)
        self._train_count = int(share.train_mask.sum())

    def _labelled(self, mask: Tensor) -> tuple[Tensor, Tensor]:
        own = slice(self.graph.adjacency.rows.start, self.graph.adjacency.rows.stop)
        return _C.nonzero(mask[own]).flatten(), self.graph.y[own].masked_select(mask[own])

    def entries(self) -> int:
        return int(self.graph.adjacency.nnz())

    def scores(self) -> Tensor:
        """The model's layers, with the split matrix in place of a graph."""
        model, adjacency = self.model, self.graph.adjacency
        hidden = functional.relu(adjacency @ model.first.lin(model.dropout(self.graph.x)))
        scores: Tensor = adjacency @ model.second.lin(model.dropout(hidden))
        return scores

    def loss(self) -> Tensor:
        """Its mean over the ranks is the mean over the training nodes."""
        rows, labels = self._train
        total = functional.cross_entropy(self.scores().index_select(rows), labels, reduction="sum")
        return total * (distributed.get_world_size() / self._train_count)

    def step(self) -> Tensor:
        loss = super().step().detach()
        distributed.all_reduce(loss, distributed.ReduceOp.AVG)
        return loss

    def accuracy(self, mask: Tensor) -> float:
        rows, labels = self._labelled(mask)
        right = wherry.sum(self.predictions().index_select(rows) == labels)
        distributed.all_reduce(right)
        return int(right) / int(mask.sum())
