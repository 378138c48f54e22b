"""The demo's graphs: read from a folder, or generated."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import wherry
from wherry import _C, Tensor, sparse


@dataclass
class Graph:
    """A graph as the model takes it: both matrices are normalised float32 CSR."""

    adjacency: Tensor
    features: Tensor
    labels: Tensor
    train: Tensor
    val: Tensor
    test: Tensor

    @property
    def classes(self) -> int:
        return int(self.labels.max()) + 1


def _row_sums(x: Tensor) -> Tensor:
    return abs(x) @ wherry.ones([x.shape[1]], x.dtype)


def normalise_adjacency(
    edges: Tensor, first: int = 0, of_all_nodes: Callable[[Tensor], Tensor] = lambda own: own
) -> Tensor:
    """Return D^-1/2 (A + I) D^-1/2, where D holds the degrees of A + I.

    `edges` may be only the rows from `first` on; `of_all_nodes` then adds the other rows' numbers.
    """
    nodes = wherry.arange(edges.shape[0])
    indices = wherry.concat([edges.indices(), wherry.stack([nodes, nodes + first])], axis=1)
    values = wherry.concat([edges.values(), wherry.ones_like(nodes, edges.dtype)])
    looped = sparse.sparse_coo_tensor(indices, values, edges.shape).coalesce()
    scale = _row_sums(looped).clip(1e-30).rsqrt()
    rows, cols = looped.indices()
    values = looped.values() * scale.index_select(rows) * of_all_nodes(scale).index_select(cols)
    return looped.with_values(values).to_sparse_csr()


def normalise_features(features: Tensor) -> Tensor:
    """Scale each row so that its magnitudes sum to 1."""
    features = features.coalesce()
    sums = _row_sums(features).clip(1e-30).index_select(features.indices()[0])
    return features.with_values(features.values() / sums).to_sparse_csr()


def matrix_path(folder: Path, stem: str) -> Path:
    plain, zipped = folder / f"{stem}.mtx", folder / f"{stem}.mtx.gz"
    return zipped if zipped.exists() and not plain.exists() else plain


def _read_split(path: Path, nodes: int) -> Tensor:
    split = _C.read_index_list(path, nodes)
    if len(split) == nodes > 2 and int(split.max()) <= 1:
        raise ValueError(f"{path}: it has a 0 or a 1 for each node, but must list nodes' numbers")
    return split


def read_labelling(folder: Path, adjacency: list[int], features: list[int]) -> list[Tensor]:
    """Return the labels and the three splits, given the shapes of the two matrices."""
    nodes = adjacency[0]
    labels = _C.read_index_list(folder / "labels.txt", nodes)
    if not nodes == adjacency[1] == features[0] == len(labels):
        raise ValueError(
            f"{folder}: the adjacency has shape {adjacency}, the features have shape "
            f"{features} and there are {len(labels)} labels; each must have a row a node"
        )
    splits = (_read_split(folder / f"{name}.txt", nodes) for name in ("train", "val", "test"))
    return [labels, *splits]


def load(folder: str | Path) -> Graph:
    """Read adjacency.mtx, features.mtx, labels.txt, train.txt, val.txt and test.txt."""
    edges, features = (
        wherry.io.read_matrix_market(matrix_path(Path(folder), stem), "float32")
        for stem in ("adjacency", "features")
    )
    labelling = read_labelling(Path(folder), edges.shape, features.shape)
    return Graph(normalise_adjacency(edges), normalise_features(features), *labelling)


def generate(seed: int, nodes: int = 2800, classes: int = 7, words: int = 1400) -> Graph:
    """Plant classes: node i is of class i % classes, and leans to its class's nodes and words."""

    def links(per_node: int, targets: int, loyalty: float) -> Tensor:
        sources = wherry.arange(nodes * per_node) // per_node
        anywhere = wherry.randint(0, targets, sources.shape)
        own_class = anywhere // classes * classes + sources % classes
        return wherry.stack(
            [sources, wherry.where(wherry.rand(sources.shape) < loyalty, own_class, anywhere)]
        )

    def matrix(indices: Tensor, columns: int) -> Tensor:
        return sparse.sparse_coo_tensor(indices, wherry.ones([indices.shape[1]]), [nodes, columns])

    wherry.seed(seed)
    edges = links(2, nodes, 0.8)
    adjacency = normalise_adjacency(matrix(wherry.concat([edges, edges[::-1]], axis=1), nodes))
    features = normalise_features(matrix(links(18, words, 0.35), words))
    order = wherry.arange(nodes)
    return Graph(adjacency, features, order % classes, order[:140], order[140:640], order[-1000:])
