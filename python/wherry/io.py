"""Files."""

from __future__ import annotations

from typing import TYPE_CHECKING

from . import _C, _mode

if TYPE_CHECKING:
    from os import PathLike

    from ._dtype import DTypeLike
    from ._tensor import Tensor

__all__ = ["read_matrix_market"]


def read_matrix_market(path: str | PathLike[str], dtype: DTypeLike | None = None) -> Tensor:
    """Read a Matrix Market file, gzipped or not, as a COO tensor.

    Without `dtype`, a real or pattern file gives float64, an integer one int64 and a complex one
    complex128.
    """
    with _mode.eager():
        return _C.read_matrix_market(path, dtype)
