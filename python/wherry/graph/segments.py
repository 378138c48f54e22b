"""Products in which each run of rows has its own matrix."""

from __future__ import annotations

from .. import _C
from .._core.tensor import Tensor
from .._core.types import TensorLike
from ._checks import index_tensor


def segment_matmul(
    inputs: Tensor, ptr: TensorLike, other: Tensor, bias: Tensor | None = None
) -> Tensor:
    """Return `inputs[ptr[i]:ptr[i + 1]] @ other[i] + bias[i]` for each i, one after another.

    Args:
        inputs: [rows, features].
        ptr: [segments + 1], rising from 0 to the number of rows. A segment may be empty.
        other: [segments, features, width].
        bias: [segments, width].

    Returns:
        [rows, width].

    Examples:
        >>> other = wherry.to_tensor([[[10.0]], [[-1.0]]])
        >>> inputs = wherry.to_tensor([[1.0], [2.0], [3.0]])
        >>> wherry.graph.segment_matmul(inputs, [0, 2, 3], other).tolist()
        [[10.0], [20.0], [-3.0]]
    """
    return _C.segment_matmul(
        inputs, index_tensor("segment_matmul", "ptr", ptr, inputs), other, bias
    )
