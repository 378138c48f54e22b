"""Products, norms and covariances."""

from ._ops.axes import matrix_transpose
from ._ops.contraction import multi_dot, vecdot
from ._ops.diagonal import diagonal
from ._ops.linalg import corrcoef, cov, cross, matmul, matrix_norm, norm, vector_norm
from .sparse.unary import pca_lowrank

__all__ = [
    "corrcoef",
    "cov",
    "cross",
    "diagonal",
    "matmul",
    "matrix_norm",
    "matrix_transpose",
    "multi_dot",
    "norm",
    "pca_lowrank",
    "vecdot",
    "vector_norm",
]
