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


def read_labelling(folder: Path, adjacency: list[int], features: list[int]) -> Data:
    """Return the labels and the splits' masks, given the shapes of the two matrices."""
    nodes = adjacency[0]
    labels = _C.read_index_list(folder / "labels.txt", nodes)
    if not nodes == adjacency[1] == features[0] == len(labels):
        raise ValueError(
            f"{folder}: the adjacency has shape {adjacency}, the features have shape "
            f"{features} and there are {len(labels)} labels; each must have a row a node"
        )
    data = {"y": labels}
    for name in SPLITS:
        split = read_split(folder / f"{name}.txt", nodes)
        data[f"{name}_mask"] = wherry.bincount(split, minlength=nodes) > 0
    return data


def read(folder: Path) -> tuple[Tensor, Data]:
    """Return the adjacency, and the nodes' data."""
    adjacency, features = (
        wherry.io.read_matrix_market(matrix_path(folder, stem), "float32")
        for stem in ("adjacency", "features")
    )
    labelling = read_labelling(folder, adjacency.shape, features.shape)
    return adjacency, {"x": features.to_sparse_csr(), **labelling}
