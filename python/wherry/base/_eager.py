"""Paddle's `core.eager`."""

from .._core.tensor import Tensor
from ..sparse import creation

__all__ = ["sparse_coo_tensor"]


def sparse_coo_tensor(
    indices: Tensor, values: Tensor, dense_shape: list[int], stop_gradient: bool
) -> Tensor:
    """The constructor that takes values in any shape with the right number of elements."""
    values = values.reshape([indices.shape[1], *dense_shape[indices.shape[0] :]])
    return creation.sparse_coo_tensor(indices, values, dense_shape, stop_gradient=stop_gradient)
