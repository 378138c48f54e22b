"""Choosing a rank's rows, and reading only those."""

from __future__ import annotations

import os

from .. import _C
from .._core import modes
from .._core.dtypes import DTypeLike
from .._core.tensor import Tensor
from .._core.transfer import device_guard
from ._exchange import collective, gather_ints
from ._launch import init_parallel_env


def _bounds(counts: Tensor, parts: int) -> list[int]:
    """A row goes to the part that holds its middle. It weighs one more than its entries."""
    if len(counts) == 0:
        return [0] * (parts + 1)
    ends = _C.cumsum(counts + 1, 0)
    owners = (2 * ends - counts - 1) * parts // (2 * int(ends[-1]))
    return [0, *_C.cumsum(_C.bincount(owners, None, parts), 0).tolist()]


def _row_counts(source: Tensor | str | os.PathLike[str]) -> Tensor:
    if isinstance(source, str | os.PathLike):
        return _C.count_matrix_market_rows(source)[1]
    if not (isinstance(source, Tensor) and source.is_sparse() and source.ndim == 2):
        raise TypeError(f"balanced_rows: source must be a sparse matrix or a path, not {source!r}")
    with device_guard(source):
        return _C.bincount(source.to_sparse_coo(2).indices()[0], None, source.shape[0])


@collective
def balanced_rows(source: Tensor | str | os.PathLike[str]) -> range:
    """Return this rank's rows of a sparse matrix or a Matrix Market file, by equal entries.

    Only rank 0 looks at `source`. It streams a file, and keeps one number for each row.
    """
    group = init_parallel_env()
    size = group.world_size
    bounds = _bounds(_row_counts(source), size) if group.rank == 0 else [0] * (size + 1)
    return range(*gather_ints("balanced_rows", "", bounds)[0][group.rank : group.rank + 2])


def read_rows(path: str | os.PathLike[str], rows: range, dtype: DTypeLike | None = None) -> Tensor:
    """Return those `rows` of a Matrix Market file as COO, without ever holding the others."""
    if not isinstance(rows, range) or rows.step != 1 or not 0 <= rows.start <= rows.stop:
        raise ValueError(f"read_rows: rows must be a rising range in steps of 1, not {rows!r}")
    with modes.eager():
        return _C.read_matrix_market_rows(path, dtype, rows.start, rows.stop)
