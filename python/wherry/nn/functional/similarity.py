"""Scores of pairs of vectors."""

from __future__ import annotations

from ... import _C
from ..._core.tensor import Tensor
from ..._paddle.aliases import aliased


@aliased
def cosine_similarity(x1: Tensor, x2: Tensor, axis: int = 1, eps: float = 1e-08) -> Tensor:
    """Return `x1 . x2 / max(|x1| * |x2|, eps)` along `axis`, after broadcasting."""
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
    """Return the p-norm of `x - y + epsilon` along the last axis."""
    return _C.pairwise_distance(x, y, p, epsilon, keepdim)


def bilinear(
    x1: Tensor, x2: Tensor, weight: Tensor, bias: Tensor | None = None, name: str | None = None
) -> Tensor:
    """Return `y[n, k] = x1[n] @ weight[k] @ x2[n] + bias[0, k]`."""
    return _C.bilinear(x1, x2, weight, bias)
