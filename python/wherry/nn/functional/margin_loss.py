"""Losses that rank samples or keep them a margin apart."""

from __future__ import annotations

from collections.abc import Callable

from ... import _C
from ..._core.tensor import Tensor
from .loss import _code
from .similarity import pairwise_distance


def margin_ranking_loss(
    input: Tensor,
    other: Tensor,
    label: Tensor,
    margin: float = 0.0,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """Return `max(0, margin - label * (input - other))`; label 1 ranks `input` higher, -1 lower."""
    return _C.margin_ranking_loss(
        input, other, label, margin, _code("margin_ranking_loss", reduction)
    )


def hinge_embedding_loss(
    input: Tensor,
    label: Tensor,
    margin: float = 1.0,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """Return `input` where the label is 1, and `max(0, margin - input)` where it is -1."""
    return _C.hinge_embedding_loss(input, label, margin, _code("hinge_embedding_loss", reduction))


def cosine_embedding_loss(
    input1: Tensor,
    input2: Tensor,
    label: Tensor,
    margin: float = 0,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """Return `1 - cos` for two rows labelled 1, and `max(0, cos - margin)` for two labelled -1."""
    code = _code("cosine_embedding_loss", reduction)
    return _C.cosine_embedding_loss(input1, input2, label, margin, code)


def triplet_margin_with_distance_loss(
    input: Tensor,
    positive: Tensor,
    negative: Tensor,
    distance_function: Callable[[Tensor, Tensor], Tensor] | None = None,
    margin: float = 1.0,
    swap: bool = False,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """Return `max(0, d(input, positive) - d(input, negative) + margin)`.

    d is `pairwise_distance` by default. With `swap`, `d(positive, negative)` replaces the second
    distance where it is smaller.
    """
    code = _code("triplet_margin_loss", reduction)
    distance = pairwise_distance if distance_function is None else distance_function
    near, far = distance(input, positive), distance(input, negative)
    between = distance(positive, negative) if swap else None
    return _C.triplet_margin_loss(near, far, between, margin, code)


def triplet_margin_loss(
    input: Tensor,
    positive: Tensor,
    negative: Tensor,
    margin: float = 1.0,
    p: float = 2,
    epsilon: float = 1e-06,
    swap: bool = False,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """Return `triplet_margin_with_distance_loss` for `pairwise_distance(x, y, p, epsilon)`."""

    def distance(x: Tensor, y: Tensor) -> Tensor:
        return pairwise_distance(x, y, p, epsilon)

    return triplet_margin_with_distance_loss(
        input, positive, negative, distance, margin, swap, reduction
    )


def soft_margin_loss(
    input: Tensor, label: Tensor, reduction: str = "mean", name: str | None = None
) -> Tensor:
    """Return `log(1 + exp(-label * input))`, for labels of 1 and -1."""
    return _C.soft_margin_loss(input, label, _code("soft_margin_loss", reduction))


def multi_label_soft_margin_loss(
    input: Tensor,
    label: Tensor,
    weight: Tensor | None = None,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """Return each sample's mean, over the last axis, of `binary_cross_entropy_with_logits`."""
    code = _code("multi_label_soft_margin_loss", reduction)
    return _C.multi_label_soft_margin_loss(input, label, weight, code)


def multi_margin_loss(
    input: Tensor,
    label: Tensor,
    p: int = 1,
    margin: float = 1.0,
    weight: Tensor | None = None,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """Return the hinge loss of scores [samples, classes] with class numbers.

    For a row x of class y, that is the sum of `max(0, margin - x[y] + x[i]) ** p` over the other
    classes i, times `weight[y]`, over the number of classes.
    """
    return _C.multi_margin_loss(
        input, label, weight, p, margin, _code("multi_margin_loss", reduction)
    )


def npair_loss(anchor: Tensor, positive: Tensor, labels: Tensor, l2_reg: float = 0.002) -> Tensor:
    """Return the cross entropy of `anchor @ positive.T` with the samples of the same label.

    `l2_reg / 4` times the mean squared norms of both operands' rows is added.
    """
    return _C.npair_loss(anchor, positive, labels, l2_reg)
