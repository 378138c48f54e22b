"""Functions of one sparse tensor."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .. import _C
from .._elementwise import (
    abs,
    asin,
    asinh,
    atan,
    atanh,
    deg2rad,
    expm1,
    isnan,
    log1p,
    neg,
    rad2deg,
    sin,
    sinh,
    sqrt,
    square,
    tan,
    tanh,
)

if TYPE_CHECKING:
    from .._dtype import DTypeLike
    from .._tensor import Tensor

__all__ = [
    "abs",
    "asin",
    "asinh",
    "atan",
    "atanh",
    "cast",
    "coalesce",
    "deg2rad",
    "expm1",
    "isnan",
    "log1p",
    "neg",
    "pow",
    "rad2deg",
    "sin",
    "sinh",
    "sqrt",
    "square",
    "tan",
    "tanh",
]


def pow(x: Tensor, factor: float, name: str | None = None) -> Tensor:
    """Raise the stored values to the power `factor`."""
    return _C.pow(x, factor)


def cast(
    x: Tensor,
    index_dtype: DTypeLike | None = None,
    value_dtype: DTypeLike | None = None,
    name: str | None = None,
) -> Tensor:
    """Change the dtype of the indices, of the values, or both."""
    return _C.sparse_cast(x, index_dtype, value_dtype)


def coalesce(x: Tensor, name: str | None = None) -> Tensor:
    """Sort the entries and sum duplicates."""
    return _C.coalesce(x)
