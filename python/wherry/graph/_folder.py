"""A folder of text files with a graph, its features, its labels and its splits."""

from __future__ import annotations

from pathlib import Path

import wherry

from .. import _C
from .._core.tensor import Tensor
from ._data import Data

SPLITS = "train", "val", "test"


def matrix_path(folder: Path, stem: str) -> Path:
    plain, zipped = folder / f"{stem}.mtx", folder / f"{stem}.mtx.gz"
    return zipped if zipped.exists() and not plain.exists() else plain


def read_split(path: Path, nodes: int) -> Tensor:
    split = _C.read_index_list(path, nodes)
    if len(split) == nodes > 2 and int(split.max()) <= 1:
        raise ValueError(f"{path}: it has a 0 or a 1 for each node, but must list nodes' numbers")
    return split


def read_labels(folder: Path, adjacency: list[int], features: list[int]) -> Tensor:
    """Return the labels, given the shapes of the two matrices."""
    labels = _C.read_index_list(folder / "labels.txt", adjacency[0])
    if not adjacency[0] == adjacency[1] == features[0] == len(labels):
        raise ValueError(
            f"{folder}: the adjacency has shape {adjacency}, the features have shape "
            f"{features} and there are {len(labels)} labels; each must have a row a node"
        )
    return labels


def read(folder: Path) -> tuple[Tensor, Data]:
    """Return the adjacency, and the nodes' data."""
    adjacency, features = (
        wherry.io.read_matrix_market(matrix_path(folder, stem), "float32")
        for stem in ("adjacency", "features")
    )
    data = {
        "x": features.to_sparse_csr(),
        "y": read_labels(folder, adjacency.shape, features.shape),
    }
    for name in SPLITS:
        split = read_split(folder / f"{name}.txt", adjacency.shape[0])
        data[f"{name}_mask"] = wherry.bincount(split, minlength=adjacency.shape[0]) > 0
    return adjacency, data
