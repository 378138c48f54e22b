"""Scores of pairs of vectors."""

from __future__ import annotations

from ... import _C
from ..._core.tensor import Tensor
from ..._paddle.aliases import aliased


@aliased
def cosine_similarity(x1: Tensor, x2: Tensor, axis: int = 1, eps: float = 1e-08) -> Tensor:
    """Return the cosines of pairs of vectors, `sum(x1 * x2) / max(norm(x1) * norm(x2), eps)`.

    Args:
        x1, x2: Dense tensors that broadcast.
        axis: The axis of the vectors, after broadcasting.
        eps: The least divisor.

    Returns:
        The shape that the two broadcast to, without `axis`.

    Examples:
        >>> from wherry.nn import functional as F
        >>> a, b = wherry.to_tensor([[1.0, 0.0]]), wherry.to_tensor([[3.0, 4.0], [0.0, 2.0]])
        >>> [round(value, 4) for value in F.cosine_similarity(a, b).tolist()]
        [0.6, 0.0]
    """
    return _C.cosine_similarity(x1, x2, axis, eps)


@aliased
def pairwise_distance(
    x: Tensor,
    y: Tensor,
    p: float = 2.0,
    epsilon: float = 1e-06,
    keepdim: bool = False,
    name: str | None = None,
) -> Tensor:
    """Return the p-norm of `x - y + epsilon` along the last axis.

    Args:
        x, y: Dense, [..., width]. They broadcast.
        p: The order of the norm.
        epsilon: Is added to each difference.
        keepdim: Whether the last axis stays, with size 1.

    Returns:
        [...], a distance for each pair of rows.

    Examples:
        >>> from wherry.nn import functional as F
        >>> x = wherry.to_tensor([[3.0, 4.0], [0.0, 1.0]])
        >>> [round(value, 4) for value in F.pairwise_distance(x, wherry.zeros([2, 2])).tolist()]
        [5.0, 1.0]
    """
    return _C.pairwise_distance(x, y, p, epsilon, keepdim)


def bilinear(
    x1: Tensor, x2: Tensor, weight: Tensor, bias: Tensor | None = None, name: str | None = None
) -> Tensor:
    """Return `y[n, k] = x1[n] @ weight[k] @ x2[n] + bias[0, k]`.

    Args:
        x1: [samples, in1_features].
        x2: [samples, in2_features].
        weight: [out_features, in1_features, in2_features].
        bias: [1, out_features].

    Returns:
        [samples, out_features].

    Examples:
        >>> from wherry.nn import functional as F
        >>> x1, x2 = wherry.to_tensor([[1.0, 2.0]]), wherry.to_tensor([[3.0]])
        >>> F.bilinear(x1, x2, wherry.to_tensor([[[10.0], [1.0]]])).tolist()
        [[36.0]]
    """
    return _C.bilinear(x1, x2, weight, bias)
