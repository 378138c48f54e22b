"""Functions of a sparse tensor and another operand."""

from __future__ import annotations

from .. import _C
from .._core.sizes import symbolic_shape
from .._core.tensor import Tensor
from .._core.types import Operand
from .._ops.elementwise import multiply
from .._ops.linalg import mv
from .._ops.manipulation import concat

__all__ = [
    "add",
    "concat",
    "divide",
    "is_same_shape",
    "mask_as",
    "masked_matmul",
    "matmul",
    "multiply",
    "mv",
    "sddmm",
    "spmm",
    "subtract",
]


def add(x: Tensor, y: Operand, name: str | None = None) -> Tensor:
    """Return `x + y`, except that a dense vector is a bias on the stored values alone."""
    return _C.sparse_add(x, y)


def subtract(x: Tensor, y: Operand, name: str | None = None) -> Tensor:
    """Return `x - y`, except that a dense vector is a bias on the stored values alone."""
    return _C.sparse_subtract(x, y)


def divide(x: Tensor, y: Operand, name: str | None = None) -> Tensor:
    """Return `x / y`. Of two sparse tensors, it is computed wherever either stores an entry."""
    return _C.sparse_divide(x, y)


def matmul(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """Return the matrix product. The gradient of a sparse operand is sparse."""
    return _C.matmul(x, y)


def masked_matmul(x: Tensor, y: Tensor, mask: Tensor, name: str | None = None) -> Tensor:
    """Return dense `x` times dense `y`, computed only where `mask` stores an entry."""
    return _C.masked_matmul(x, y, mask)


def mask_as(x: Tensor, mask: Tensor, name: str | None = None) -> Tensor:
    """Return the elements of `x` at the positions that `mask` stores."""
    return _C.mask_as(x, mask)


def is_same_shape(x: Tensor, y: Tensor) -> bool:
    """Return whether two tensors, of any layouts, have one shape."""
    return symbolic_shape(x) == symbolic_shape(y)


def spmm(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """Multiply head by head: sparse [rows, columns, heads] by [columns, heads, width]."""
    return _C.spmm(x, y)


def sddmm(x: Tensor, y: Tensor, mask: Tensor, name: str | None = None) -> Tensor:
    """Return, at each entry (i, j) of `mask`, the dot products of `x[i]` and `y[j]`.

    With operands of [rows, heads, width] and [columns, heads, width], the values are
    [entries, heads].
    """
    return _C.sddmm(x, y, mask)
