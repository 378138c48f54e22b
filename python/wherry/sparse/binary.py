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
    """Return `x + y`, except that a dense vector is a bias on the stored values alone.

    Args:
        x: A sparse tensor.
        y: A tensor that broadcasts with `x`. A number other than 0 is refused, since it would fill
            the result.

    Returns:
        For sparse `y`, a sparse tensor that stores the entries of both. For a dense vector, one
        with the positions of `x`. For another dense tensor, which must have the result's shape, a
        dense one.

    Examples:
        >>> a = wherry.sparse.eye(2)
        >>> b = wherry.to_tensor([[2.0, 5.0], [0.0, 0.0]]).to_sparse_coo()
        >>> wherry.sparse.add(a, b).to_dense().tolist()
        [[3.0, 5.0], [0.0, 1.0]]
        >>> wherry.sparse.add(a, wherry.to_tensor([10.0, 20.0])).to_dense().tolist()
        [[11.0, 0.0], [0.0, 21.0]]
    """
    return _C.sparse_add(x, y)


def subtract(x: Tensor, y: Operand, name: str | None = None) -> Tensor:
    """Return `x - y`, except that a dense vector is a bias on the stored values alone.

    Args:
        x, y: As in `add`.

    Returns:
        A tensor with the layout and the entries that `add` gives. Those that cancel stay stored,
        until `drop_zeros` removes them.

    Examples:
        >>> b = wherry.to_tensor([[1.0, 5.0], [0.0, 0.0]]).to_sparse_coo()
        >>> difference = wherry.sparse.subtract(wherry.sparse.eye(2), b)
        >>> difference.to_dense().tolist(), difference.nnz()
        ([[0.0, -5.0], [0.0, 1.0]], 3)
    """
    return _C.sparse_subtract(x, y)


def divide(x: Tensor, y: Operand, name: str | None = None) -> Tensor:
    """Return `x / y`. Of two sparse tensors, it is computed wherever either stores an entry.

    Args:
        x: A sparse tensor.
        y: A number, or a tensor of any layout that broadcasts with `x`.

    Returns:
        A sparse tensor. For sparse `y` it stores the entries of both, so a nonzero that `y` lacks
        gives infinity. Otherwise it has the positions of `x`.

    Examples:
        >>> x = wherry.to_tensor([6.0, 1.0, 0.0, 0.0]).to_sparse_coo()
        >>> y = wherry.to_tensor([2.0, 0.0, 4.0, 0.0]).to_sparse_coo()
        >>> wherry.sparse.divide(x, y).to_dense().tolist()
        [3.0, inf, 0.0, 0.0]
    """
    return _C.sparse_divide(x, y)


def matmul(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """Return the matrix product `x @ y`. The gradient of a sparse operand is sparse.

    With one sparse operand it costs `O(entries * width of the other)`.

    Args:
        x: [..., rows, inner], in any layout. Batches and vectors follow NumPy's rules.
        y: [..., inner, columns], in any layout and in the dtype of `x`.

    Returns:
        A tensor of [..., rows, columns], which is sparse if both operands are, and otherwise dense.

    Examples:
        >>> a = wherry.to_tensor([[0.0, 2.0], [1.0, 0.0]]).to_sparse_csr()
        >>> wherry.sparse.matmul(a, wherry.to_tensor([[1.0, 2.0], [3.0, 4.0]])).tolist()
        [[6.0, 8.0], [1.0, 2.0]]
    """
    return _C.matmul(x, y)


def masked_matmul(x: Tensor, y: Tensor, mask: Tensor, name: str | None = None) -> Tensor:
    """Return dense `x` times dense `y`, computed only where `mask` stores an entry.

    This is `mask_as(x @ y, mask)` without the whole product, at a cost of `O(entries * inner)`.

    Args:
        x: Dense, [..., rows, inner].
        y: Dense, [..., inner, columns].
        mask: Sparse, [..., rows, columns]. Its values are not used.

    Returns:
        A coalesced tensor with the shape, the layout and the positions of `mask`.

    Examples:
        >>> x = wherry.to_tensor([[1.0, 2.0], [3.0, 4.0]])
        >>> wherry.sparse.masked_matmul(x, x, wherry.sparse.eye(2)).to_dense().tolist()
        [[7.0, 0.0], [0.0, 22.0]]
    """
    return _C.masked_matmul(x, y, mask)


def mask_as(x: Tensor, mask: Tensor, name: str | None = None) -> Tensor:
    """Return the elements of `x` at the positions that `mask` stores.

    A position that is stored twice counts once, and a zero of `x` is stored like any other value.
    The gradient of `x` is zero at the other positions.

    Args:
        x: The tensor to read, dense or sparse.
        mask: A COO or CSR tensor of the same shape. Its values are not used.

    Returns:
        A coalesced tensor with the layout and the positions of `mask`, in the dtype of `x`.

    Examples:
        >>> x = wherry.to_tensor([[1.0, 2.0], [3.0, 4.0]])
        >>> mask = wherry.sparse.sparse_coo_tensor([[0, 1], [1, 0]], [9.0, 9.0], [2, 2])
        >>> wherry.sparse.mask_as(x, mask).to_dense().tolist()
        [[0.0, 2.0], [3.0, 0.0]]
    """
    return _C.mask_as(x, mask)


def is_same_shape(x: Tensor, y: Tensor) -> bool:
    """Return whether two tensors have the same shape.

    Args:
        x, y: Tensors of any layouts.

    Examples:
        >>> wherry.sparse.is_same_shape(wherry.sparse.eye(2, 3), wherry.ones([2, 3]))
        True
    """
    return symbolic_shape(x) == symbolic_shape(y)


def spmm(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """Multiply a sparse matrix by a dense one for each head, with one pattern for all the heads.

    `out[i, h] = sum over j of x[i, j, h] * y[j, h]`. With `sddmm` and a softmax on axis 1, it makes
    multi-head attention. Both operands may have the same batch axes in front.

    Args:
        x: Sparse, [rows, columns, heads], with values of [entries, heads].
        y: Dense, [columns, heads, width].

    Returns:
        A dense tensor of [rows, heads, width].

    Examples:
        >>> x = wherry.sparse.sparse_coo_tensor([[0], [1]], [[2.0, 10.0]], [1, 2, 2])
        >>> y = wherry.to_tensor([[[1.0], [2.0]], [[3.0], [4.0]]])
        >>> wherry.sparse.spmm(x, y).tolist()
        [[[6.0], [40.0]]]
    """
    return _C.spmm(x, y)


def sddmm(x: Tensor, y: Tensor, mask: Tensor, name: str | None = None) -> Tensor:
    """Return, at each entry (i, j) of `mask`, the dot products of `x[i]` and `y[j]`.

    There is one product for each head, over the last axis. The axis of heads may be left out, and
    all three operands may have the same batch axes in front.

    Args:
        x: Dense, [rows, heads, width].
        y: Dense, [columns, heads, width].
        mask: Sparse, [rows, columns]. Its values are not used.

    Returns:
        A coalesced tensor of [rows, columns, heads], whose values are [entries, heads].

    Examples:
        >>> x = wherry.to_tensor([[[1.0, 2.0]], [[3.0, 4.0]]])  # 2 nodes, 1 head
        >>> edges = wherry.sparse.sparse_coo_tensor([[0, 1], [1, 1]], [1.0, 1.0], [2, 2])
        >>> wherry.sparse.sddmm(x, x, edges).values().tolist()
        [[11.0], [25.0]]
    """
    return _C.sddmm(x, y, mask)
