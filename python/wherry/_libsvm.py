"""LIBSVM and SVMlight files."""

from __future__ import annotations

from typing import TYPE_CHECKING

from . import _C, _mode

if TYPE_CHECKING:
    from os import PathLike

    from ._dtype import DTypeLike
    from ._tensor import Tensor


def read_libsvm(
    path: str | PathLike[str],
    dtype: DTypeLike | None = None,
    *,
    num_features: int | None = None,
    first_id: int | None = None,
    multilabel: bool = False,
    query_id: bool = False,
) -> tuple[Tensor, ...]:
    """Read a LIBSVM or SVMlight file, gzipped or not, as CSR features and their labels.

    Args:
        dtype: Of the features; float64 by default.
        num_features: The number of columns; by default, as many as the largest id needs.
        first_id: The id of column 0, which is 0 or 1. By default it is 1, unless the file holds
            the id 0 or says that it counts from 0.
        multilabel: A sample has any number of classes, between commas.
        query_id: Also return each sample's `qid`, as int64.

    Returns:
        `(features, labels)`, or `(features, labels, queries)`. The features are
        [samples, num_features]. The labels are [samples] in float64, or with `multilabel` a CSR
        matrix of ones in `dtype`, [samples, classes].
    """
    if first_id not in (None, 0, 1):
        raise ValueError(f"read_libsvm: first_id must be 0, 1 or None, not {first_id!r}")
    if num_features == 0:
        raise ValueError("read_libsvm: num_features must be positive, but is 0")
    with _mode.eager():
        results = _C.read_libsvm(
            path,
            dtype,
            0 if num_features is None else num_features,
            (None, 0, 1).index(first_id),
            multilabel,
            query_id,
        )
    return tuple(results if query_id else results[:2])
