"""Products and norms."""

from ._ops.axes import matrix_transpose
from ._ops.contraction import multi_dot, vecdot
from ._ops.diagonal import diagonal
from ._ops.linalg import matmul, norm

__all__ = ["diagonal", "matmul", "matrix_transpose", "multi_dot", "norm", "vecdot"]
