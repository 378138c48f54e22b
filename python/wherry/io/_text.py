"""Text files of matrices and graphs."""

from __future__ import annotations

from collections.abc import Sequence
from os import PathLike
from typing import Any

from .. import _C
from .._core import constants, modes
from .._core.dtypes import DataType, DTypeLike
from .._core.tensor import Tensor

_HEADERS = {
    None: constants.HEADER_AUTO,
    True: constants.HEADER_PRESENT,
    False: constants.HEADER_ABSENT,
}
_FIRST_IDS = {None: constants.FIRST_ID_AUTO, 0: constants.FIRST_ID_ZERO, 1: constants.FIRST_ID_ONE}


def read_matrix_market(path: str | PathLike[str], dtype: DTypeLike | None = None) -> Tensor:
    """Read a Matrix Market file as a COO tensor.

    Args:
        path: The file, gzipped or not.
        dtype: By default a real or pattern file gives float64, an integer one int64 and a complex
            one complex128.

    Returns:
        [rows, columns], with the entries in the file's order. If the file has a symmetry, their
        images across the diagonal follow.

    Examples:
        >>> with open("a.mtx", "w") as file:
        ...     print("%%MatrixMarket matrix coordinate real symmetric", file=file)
        ...     print("2 2 1", file=file)  # rows, columns and entries
        ...     print("2 1 0.5", file=file)  # a row and a column, from 1, and the value
        >>> wherry.io.read_matrix_market("a.mtx").to_dense().tolist()
        [[0.0, 0.5], [0.5, 0.0]]
    """
    with modes.eager():
        return _C.read_matrix_market(path, dtype)


def write_matrix_market(
    path: str | PathLike[str],
    x: Tensor,
    *,
    format: str | None = None,
    field: str | None = None,
    symmetry: str = "general",
    comment: str = "",
) -> None:
    """Write a matrix as a Matrix Market file, which appears whole or not at all.

    Args:
        path: The file, which is gzipped if its name ends in ".gz".
        x: [rows, columns], of any layout.
        format: "coordinate" or, by default for a dense tensor, "array".
        field: "real", "integer" or "complex", by default as the dtype is; or "pattern", for the
            positions alone.
        symmetry: "general"; or "symmetric", "skew-symmetric" or "hermitian", which is checked, and
            for which only the lower triangle is written.
        comment: Goes below the first line.

    Examples:
        >>> from pathlib import Path
        >>> x = wherry.sparse.sparse_coo_tensor([[0, 1], [2, 0]], [0.5, 4.0], [2, 3])
        >>> wherry.io.write_matrix_market("a.mtx", x)
        >>> print(Path("a.mtx").read_text(), end="")
        %%MatrixMarket matrix coordinate real general
        2 3 2
        1 3 0.5
        2 1 4
    """
    format, field = ("" if word is None else word for word in (format, field))
    _C.write_matrix_market(path, x, format, field, symmetry, comment)


def _id_list(ids: Tensor) -> Any:
    if ids.dtype == DataType.INT64:
        return ids.tolist()
    return ids.numpy().tobytes().decode(errors="surrogateescape").split("\0")[:-1]


def read_edge_list(
    path: str | PathLike[str],
    dtype: DTypeLike | None = None,
    *,
    undirected: bool | None = None,
    bipartite: bool | None = None,
    first_id: int | None = None,
    num_nodes: int | tuple[int, int] | None = None,
    renumber: bool = False,
    header: bool | None = None,
    columns: Sequence[int] | None = None,
    separator: str | None = None,
) -> Any:
    """Read an edge list or a file of ratings as a COO tensor.

    A line holds a source, a target and perhaps a weight. An option that is None is left to the
    file: KONECT's, Network Repository's and SNAP's first comments and the columns' names are
    honoured, and where the file leaves doubt, the error names the option that settles it.

    Args:
        path: The file, gzipped or not.
        dtype: Of the weights; float64 by default.
        undirected: Add each edge's reverse, unless the file lists it.
        bipartite: The sources are the rows and the targets the columns, as users and items are.
            `ids` is then a pair of lists, and `num_nodes` may be a pair of sizes.
        first_id: The id of node 0.
        num_nodes: By default, as many as the largest id needs.
        renumber: Ids are any integers or names, and node `i` has the id `ids[i]`.
        header: Whether a line above the edges is a header.
        columns: Where the source, the target and perhaps the weight are, from 0.
        separator: A comma, a semicolon, a tab, `"::"`, or a space for any blanks.

    Returns:
        [sources, targets], with the edges in order, and 1 for an edge without a weight. With
        `renumber`, `(tensor, ids)`. Its `indices()` are a graph's `edge_index`.

    Examples:
        >>> with open("friends.csv", "w") as file:
        ...     for line in "source,target", "ann,bo", "cy,ann":
        ...         print(line, file=file)
        >>> friends, ids = wherry.io.read_edge_list("friends.csv", renumber=True)
        >>> ids, friends.indices().tolist()
        (['ann', 'bo', 'cy'], [[0, 2], [1, 0]])
    """
    for name, flag in ("header", header), ("bipartite", bipartite):
        if flag is not None and not isinstance(flag, bool):
            raise TypeError(f"read_edge_list: {name} must be True, False or None, not {flag!r}")
    sizes = list(num_nodes) if isinstance(num_nodes, tuple | list) else [num_nodes]
    if 0 in sizes or len(sizes) not in (1, 2):
        raise ValueError(f"read_edge_list: num_nodes must be positive, but is {num_nodes}")
    nodes, targets = (size or 0 for size in [*sizes, 0][:2])
    directed = undirected is not None and not undirected
    kind = [bipartite is True, bipartite is False, directed, first_id is not None]
    with modes.eager():
        matrix, ids, target_ids = _C.read_edge_list(
            path,
            dtype,
            False if undirected is None else undirected,
            renumber,
            0 if first_id is None else first_id,
            nodes,
            _HEADERS[header],
            "" if separator is None else separator,
            columns,
            [*map(int, kind), targets],
        )
        if not renumber:
            return matrix
        if target_ids is None:
            return matrix, _id_list(ids)
        return matrix, (_id_list(ids), _id_list(target_ids))


def read_libsvm(
    path: str | PathLike[str],
    dtype: DTypeLike | None = None,
    *,
    num_features: int | None = None,
    first_id: int | None = None,
    multilabel: bool = False,
    query_id: bool = False,
) -> tuple[Tensor, ...]:
    """Read a LIBSVM or SVMlight file as CSR features and their labels.

    A line holds a sample's label, and then `id:value` for each feature that is not 0.

    Args:
        path: The file, gzipped or not.
        dtype: Of the features; float64 by default.
        num_features: The number of columns; by default, as many as the largest id needs.
        first_id: The id of column 0, which is 0 or 1. By default it is 1, unless the file holds the
            id 0 or says that it counts from 0.
        multilabel: A sample has any number of classes, between commas.
        query_id: Also return each sample's `qid`, as int64.

    Returns:
        `(features, labels)`, or `(features, labels, queries)`. The features are
        [samples, num_features]. The labels are [samples] in float64, or with `multilabel` a CSR
        matrix of ones in `dtype`, [samples, classes].

    Examples:
        >>> with open("train.svm", "w") as file:
        ...     print("1 1:0.5 3:2", file=file)
        ...     print("-1 2:4", file=file)
        >>> features, labels = wherry.io.read_libsvm("train.svm")
        >>> features.to_dense().tolist(), labels.tolist()
        ([[0.5, 0.0, 2.0], [0.0, 4.0, 0.0]], [1.0, -1.0])
    """
    if first_id not in (None, 0, 1):
        raise ValueError(f"read_libsvm: first_id must be 0, 1 or None, not {first_id!r}")
    if num_features == 0:
        raise ValueError("read_libsvm: num_features must be positive, but is 0")
    with modes.eager():
        results = _C.read_libsvm(
            path,
            dtype,
            0 if num_features is None else num_features,
            _FIRST_IDS[None if first_id is None else int(first_id)],
            multilabel,
            query_id,
        )
    return tuple(results if query_id else results[:2])
