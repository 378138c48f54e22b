"""Products and norms."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .. import _C
from .._core.arguments import int_list
from .._core.dtypes import DTypeLike
from .._core.types import Ints
from .._paddle.aliases import aliased

if TYPE_CHECKING:
    from .._core.tensor import Tensor


def _swap_last(x: Tensor) -> Tensor:
    rank = _C.rank(x)
    return x if rank < 2 else _C.transpose(x, [*range(rank - 2), rank - 1, rank - 2])


@aliased
def matmul(
    x: Tensor,
    y: Tensor,
    transpose_x: bool = False,
    transpose_y: bool = False,
    name: str | None = None,
) -> Tensor:
    """Return the matrix product, with NumPy's rules for vectors and batches."""
    return _C.matmul(_swap_last(x) if transpose_x else x, _swap_last(y) if transpose_y else y)


@aliased
def mm(input: Tensor, mat2: Tensor, name: str | None = None) -> Tensor:
    """`matmul` without options."""
    return _C.matmul(input, mat2)


def _product(operation: str, x: Tensor, y: Tensor, ranks: tuple[int, int]) -> Tensor:
    if (_C.rank(x), _C.rank(y)) != ranks:
        raise ValueError(
            f"{operation}: the operands must be {ranks[0]}-D and {ranks[1]}-D, not of shapes "
            f"{x.shape} and {y.shape}"
        )
    return _C.matmul(x, y)


@aliased
def bmm(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """Multiply two batches of matrices."""
    return _product("bmm", x, y, (3, 3))


def mv(x: Tensor, vec: Tensor, name: str | None = None) -> Tensor:
    """Multiply a matrix, of any layout, by a vector."""
    return _product("mv", x, vec, (2, 1))


@aliased
def dot(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """Return the dot product of two vectors, or of each pair of rows of two matrices."""
    if _C.rank(x) != 2:
        return _product("dot", x, y, (1, 1))
    return _product("dot", x.unsqueeze(1), y.unsqueeze(-1), (3, 3)).flatten()


def addmm(
    input: Tensor,
    x: Tensor,
    y: Tensor,
    beta: float = 1.0,
    alpha: float = 1.0,
    name: str | None = None,
) -> Tensor:
    """Return `beta * input + alpha * (x @ y)`, which is sparse if all three are."""
    return _C.addmm(input, x, y, beta, alpha)


@aliased
def norm(
    x: Tensor,
    p: float | str | None = None,
    axis: Ints | None = None,
    keepdim: bool = False,
    *,
    dtype: DTypeLike | None = None,
    name: str | None = None,
) -> Tensor:
    """Return the vector p-norm along one axis or over all, or a matrix norm over two axes.

    The default is the 2-norm of the elements, also called "fro". A matrix norm's `p` is "fro", ±1
    or ±inf.
    """
    x = x if dtype is None else x.astype(dtype)
    axes = [] if axis is None else int_list(axis)
    if p is None or p == "fro":
        return _C.norm(x, 2, axes, keepdim)
    if isinstance(p, str) or (len(axes) > 1 and (len(axes) > 2 or abs(p) not in (1, float("inf")))):
        raise ValueError(f"norm: p cannot be {p!r} with axis {axis}")
    if len(axes) < 2:
        return _C.norm(x, p, axes, keepdim)
    summed, compared = axes if abs(p) == 1 else axes[::-1]
    return (_C.max if p > 0 else _C.min)(_C.norm(x, 1, summed, True), [summed, compared], keepdim)
