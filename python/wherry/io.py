"""Files."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from . import _C, _mode
from ._dtype import DataType

if TYPE_CHECKING:
    from collections.abc import Sequence
    from os import PathLike

    from ._dtype import DTypeLike
    from ._tensor import Tensor

__all__ = ["read_edge_list", "read_matrix_market", "write_matrix_market"]


def read_matrix_market(path: str | PathLike[str], dtype: DTypeLike | None = None) -> Tensor:
    """Read a Matrix Market file, gzipped or not, as a COO tensor.

    Without `dtype`, a real or pattern file gives float64, an integer one int64 and a complex one
    complex128.
    """
    with _mode.eager():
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
    """Write a matrix as a Matrix Market file, gzipped if `path` ends in ".gz".

    `format` is "coordinate" or, by default for a dense tensor, "array". `field` is "real",
    "integer", "complex" or "pattern", by default as the dtype is. `symmetry` may be "symmetric",
    "skew-symmetric" or "hermitian", and is checked. The file appears whole or not at all.
    """
    format, field = ("" if word is None else word for word in (format, field))
    _C.write_matrix_market(path, x, format, field, symmetry, comment)


def read_edge_list(
    path: str | PathLike[str],
    dtype: DTypeLike | None = None,
    *,
    undirected: bool = False,
    first_id: int = 0,
    num_nodes: int | None = None,
    renumber: bool = False,
    header: bool | None = None,
    columns: Sequence[int] | None = None,
    separator: str | None = None,
) -> Any:
    """Read a SNAP, TSV or CSV edge list as a square COO tensor; with `renumber`, `(tensor, ids)`.

    A line holds a source, a target and perhaps a weight, or `columns` says where those are, from
    0. Node 0 has the id `first_id`. With `renumber`, ids are any integers or names, and node `i`
    has the id `ids[i]`. `undirected` adds each edge's reverse, unless the file lists it. The
    header and the separator are found from the file where it leaves no doubt.
    """
    if header is not None and not isinstance(header, bool):
        raise TypeError(f"read_edge_list: header must be True, False or None, not {header!r}")
    if num_nodes == 0:
        raise ValueError("read_edge_list: num_nodes must be positive, but is 0")
    with _mode.eager():
        matrix, ids = _C.read_edge_list(
            path,
            dtype,
            undirected,
            renumber,
            first_id,
            0 if num_nodes is None else num_nodes,
            (None, True, False).index(header),
            "" if separator is None else separator,
            columns,
        )
        if not renumber:
            return matrix
        if ids.dtype == DataType.INT64:
            return matrix, ids.tolist()
        return matrix, ids.numpy().tobytes().decode(errors="surrogateescape").split("\0")[:-1]
