"""Products, norms, distances and covariances."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .. import _C
from .._core.arguments import int_list, option_code
from .._core.dtypes import DTypeLike
from .._core.errors import composite
from .._core.transfer import device_guard
from .._core.types import Ints
from .._paddle.aliases import aliased
from .diagonal import triu_indices

if TYPE_CHECKING:
    from .._core.tensor import Tensor

NOT_EXPORTED = ("corrcoef", "cov", "matrix_norm", "vector_norm")
NOT_METHODS = ("matrix_norm", "pdist", "vector_norm")

_FIRST_OF_SIZE_3 = 9  # Paddle's default for the axis of `cross`
# From how many rows `cdist` goes through the matrix product.
_PRODUCT_FROM = {
    "use_mm_for_euclid_dist_if_necessary": 26,
    "use_mm_for_euclid_dist": 0,
    "donot_use_mm_for_euclid_dist": 2**63,
}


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
    """Return the matrix product, `x @ y`, with NumPy's rules for vectors and batches.

    The axes before the last two broadcast. A vector is taken as a row on the left or a column on
    the right, and that axis is dropped from the result.

    Args:
        x: [..., rows, inner], in any layout.
        y: [..., inner, columns], in any layout and in the dtype of `x`.
        transpose_x, transpose_y: Whether to swap that operand's last two axes first. A vector stays
            as it is.

    Returns:
        A tensor of [..., rows, columns], which is sparse if both operands are, and otherwise dense.

    Examples:
        >>> x = wherry.to_tensor([[1.0, 2.0], [3.0, 4.0]])
        >>> wherry.matmul(x, x, transpose_y=True).tolist()
        [[5.0, 11.0], [11.0, 25.0]]
        >>> (x.to_sparse_csr() @ wherry.to_tensor([1.0, 10.0])).tolist()
        [21.0, 43.0]
    """
    return _C.matmul(_swap_last(x) if transpose_x else x, _swap_last(y) if transpose_y else y)


@composite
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
    """Multiply a matrix by a vector.

    Args:
        x: [rows, columns], in any layout.
        vec: [columns], in the dtype of `x`.

    Returns:
        A vector of [rows], which is dense unless both operands are sparse.

    Examples:
        >>> a = wherry.to_tensor([[0.0, 2.0], [3.0, 0.0]]).to_sparse_csr()
        >>> wherry.mv(a, wherry.to_tensor([1.0, 10.0])).tolist()
        [20.0, 3.0]
    """
    return _product("mv", x, vec, (2, 1))


@composite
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
    """Return `beta * input + alpha * (x @ y)`.

    Args:
        input: Of any layout, and broadcasts with the product.
        x, y: [rows, inner] and [inner, columns], in any layouts.
        beta, alpha: The factors of `input` and of the product.

    Returns:
        A tensor of [rows, columns], which is sparse if all three are.

    Examples:
        >>> x = wherry.to_tensor([[1.0, 2.0], [3.0, 4.0]])
        >>> wherry.addmm(wherry.ones([2, 2]), wherry.sparse.eye(2), x, alpha=10).tolist()
        [[11.0, 21.0], [31.0, 41.0]]
    """
    return _C.addmm(input, x, y, beta, alpha)


def baddbmm(
    input: Tensor,
    x: Tensor,
    y: Tensor,
    beta: float = 1.0,
    alpha: float = 1.0,
    name: str | None = None,
) -> Tensor:
    """`addmm` for two batches of matrices."""
    if (_C.rank(x), _C.rank(y)) != (3, 3):
        raise ValueError(f"baddbmm: x and y must be 3-D, not of shapes {x.shape} and {y.shape}")
    return _C.addmm(input, x, y, beta, alpha)


@aliased
def cross(
    x: Tensor, y: Tensor, axis: int | None = _FIRST_OF_SIZE_3, name: str | None = None
) -> Tensor:
    """Return the cross products along `axis`, by default the first one of size 3."""
    if axis is None or axis == _FIRST_OF_SIZE_3:
        axis = _C.shape(x).index(3) if 3 in _C.shape(x) else -1
    return _C.cross(x, y, axis)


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


@composite
@aliased
def vector_norm(
    x: Tensor,
    p: float = 2.0,
    axis: Ints | None = None,
    keepdim: bool = False,
    name: str | None = None,
    *,
    dtype: DTypeLike | None = None,
) -> Tensor:
    """Return the p-norm of the elements along any axes, or of all."""
    return _C.norm(x if dtype is None else x.astype(dtype), p, axis, keepdim)


@aliased
def matrix_norm(
    x: Tensor,
    p: float | str = "fro",
    axis: Ints = (-2, -1),
    keepdim: bool = False,
    name: str | None = None,
) -> Tensor:
    """Return the norm of matrices over two axes; `p` is "fro", ±1 or ±inf."""
    if len(int_list(axis)) != 2:
        raise ValueError(f"matrix_norm: axis must name two axes, not {axis}")
    return norm(x, p, axis, keepdim)


@composite
@aliased
def dist(x: Tensor, y: Tensor, p: float = 2, name: str | None = None) -> Tensor:
    """Return the p-norm of all the elements of `x - y`."""
    return _C.norm(_C.subtract(x, y), p, None, False)


def cdist(
    x: Tensor,
    y: Tensor,
    p: float = 2.0,
    compute_mode: str = "use_mm_for_euclid_dist_if_necessary",
    name: str | None = None,
) -> Tensor:
    """Return the p-norm of each row of `x` less each row of `y`; batches broadcast.

    For `p` 2 and over 25 rows it uses the matrix product, which is faster but rounds small
    distances. "use_mm_for_euclid_dist" always does, and "donot_use_mm_for_euclid_dist" never.
    """
    least = option_code("cdist", "compute_mode", compute_mode, _PRODUCT_FROM)
    rows = [size % 2**63 for t in (x, y) for size in _C.shape(t)[-2:-1]]  # unknown counts as many
    return _C.cdist(x, y, p, max(rows, default=0) >= least)


def pdist(x: Tensor, p: float = 2.0, name: str | None = None) -> Tensor:
    """Return the p-norm of row i less row j of a matrix, for each i < j in order."""
    if _C.rank(x) != 2:
        raise ValueError(f"pdist: x must be a matrix, but has shape {x.shape}")
    with device_guard(x):
        first, second = triu_indices(x.shape[0], offset=1)
    return _C.norm(x[first] - x[second], p, 1, False)


def _variables(x: Tensor, rowvar: bool) -> Tensor:
    return x[None] if _C.rank(x) == 1 else x if rowvar else x.T


def cov(
    x: Tensor,
    rowvar: bool = True,
    ddof: bool = True,
    fweights: Tensor | None = None,
    aweights: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """Return the covariances between the rows, or the columns; of one variable, a 0-D tensor.

    `ddof` makes them unbiased. `fweights` count each observation, and `aweights` weigh it.
    """
    return _C.squeeze(_C.cov(_variables(x, rowvar), fweights, aweights, ddof), None)


def corrcoef(x: Tensor, rowvar: bool = True, name: str | None = None) -> Tensor:
    """Return the correlations between the rows, or the columns; of one variable, a 0-D tensor."""
    return _C.squeeze(_C.corrcoef(_variables(x, rowvar)), None)
