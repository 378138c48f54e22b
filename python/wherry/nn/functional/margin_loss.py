"""Losses that rank samples or keep them a margin apart."""

from __future__ import annotations

from collections.abc import Callable

from ... import _C
from ..._core.errors import composite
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
    """Return `max(0, margin - label * (input - other))`, which ranks one score above another.

    Args:
        input, other: The scores. They broadcast with each other and with `label`.
        label: 1 where `input` should be higher, and -1 where `other` should.
        margin: The lead at which the loss reaches 0.
        reduction: "mean" or "sum" of the losses, or "none" to return them all.

    Returns:
        A 0-D tensor, or with "none" each pair's loss.

    Examples:
        >>> from wherry.nn import functional as F
        >>> x, other = wherry.to_tensor([3.0, 3.0]), wherry.to_tensor([1.0, 1.0])
        >>> F.margin_ranking_loss(x, other, wherry.to_tensor([1.0, -1.0]), 0.5, "none").tolist()
        [0.0, 2.5]
    """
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
    """Return `input` where the label is 1, and `max(0, margin - input)` where it is -1.

    Args:
        input: The distances of pairs, in any shape.
        label: Like `input`; 1 for a pair that is alike, and -1 for one that is not. Any other label
            gives 0.
        margin: The distance beyond which an unlike pair costs nothing.
        reduction: "mean" or "sum" of the losses, or "none" to return them all.

    Returns:
        A 0-D tensor, or with "none" a tensor like `input`.

    Examples:
        >>> from wherry.nn import functional as F
        >>> distances, label = wherry.to_tensor([0.25, 0.25]), wherry.to_tensor([1.0, -1.0])
        >>> F.hinge_embedding_loss(distances, label, reduction="none").tolist()
        [0.25, 0.75]
    """
    return _C.hinge_embedding_loss(input, label, margin, _code("hinge_embedding_loss", reduction))


def cosine_embedding_loss(
    input1: Tensor,
    input2: Tensor,
    label: Tensor,
    margin: float = 0,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """Return `1 - cos` for two rows labelled 1, and `max(0, cos - margin)` for two labelled -1.

    Args:
        input1, input2: [samples, width], or both [width]. `cos` is the cosine of the angle between
            their rows.
        label: [samples]. Any label but 1 and -1 gives 0.
        margin: The cosine below which an unlike pair costs nothing.
        reduction: "mean" or "sum" of the losses, or "none" to return them all.

    Returns:
        A 0-D tensor, or with "none" [samples].

    Examples:
        >>> from wherry.nn import functional as F
        >>> a, b = wherry.to_tensor([[1.0, 0.0]] * 2), wherry.to_tensor([[3.0, 4.0]] * 2)
        >>> loss = F.cosine_embedding_loss(a, b, wherry.to_tensor([1, -1]), reduction="none")
        >>> [round(value, 4) for value in loss.tolist()]
        [0.4, 0.6]
    """
    code = _code("cosine_embedding_loss", reduction)
    return _C.cosine_embedding_loss(input1, input2, label, margin, code)


@composite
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
    """Return `max(0, d(input, positive) - d(input, negative) + margin)`, for any distance d.

    Args:
        input: The anchors, [samples, width].
        positive, negative: Like `input`; what should be near each anchor, and far from it.
        distance_function: d, which takes two of those and gives [samples]; by default
            `pairwise_distance`.
        margin: How much farther the negative must be to cost nothing; 0 or more.
        swap: Whether `d(positive, negative)` replaces the second distance where it is smaller.
        reduction: "mean" or "sum" of the losses, or "none" to return them all.

    Returns:
        A 0-D tensor, or with "none" [samples].

    Examples:
        >>> from wherry.nn import functional as F
        >>> anchor, positive, negative = wherry.to_tensor([[[0.0]], [[3.0]], [[2.0]]])
        >>> def squared(x, y):
        ...     return (x - y).square().sum(-1)
        >>> F.triplet_margin_with_distance_loss(anchor, positive, negative, squared).item()
        6.0
    """
    code = _code("triplet_margin_loss", reduction)
    distance = pairwise_distance if distance_function is None else distance_function
    near, far = distance(input, positive), distance(input, negative)
    between = distance(positive, negative) if swap else None
    return _C.triplet_margin_loss(near, far, between, margin, code)


@composite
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
    """Return `max(0, d(input, positive) - d(input, negative) + margin)`, for a p-norm d.

    Args:
        input: The anchors, [samples, width].
        positive, negative: Like `input`; what should be near each anchor, and far from it.
        margin: How much farther the negative must be to cost nothing; 0 or more.
        p, epsilon: `d(x, y)` is `pairwise_distance(x, y, p, epsilon)`.
        swap: Whether `d(positive, negative)` replaces the second distance where it is smaller.
        reduction: "mean" or "sum" of the losses, or "none" to return them all.

    Returns:
        A 0-D tensor, or with "none" [samples].

    Examples:
        >>> from wherry.nn import functional as F
        >>> anchor, positive, negative = wherry.to_tensor([[[0.0]], [[3.0]], [[2.0]]])
        >>> round(F.triplet_margin_loss(anchor, positive, negative).item(), 4)  # 3 - 2 + 1
        2.0
    """

    def distance(x: Tensor, y: Tensor) -> Tensor:
        return pairwise_distance(x, y, p, epsilon)

    return triplet_margin_with_distance_loss(
        input, positive, negative, distance, margin, swap, reduction
    )


def soft_margin_loss(
    input: Tensor, label: Tensor, reduction: str = "mean", name: str | None = None
) -> Tensor:
    """Return the logistic loss, `log(1 + exp(-label * input))`.

    Args:
        input: Scores, in any shape.
        label: Like `input`, of 1 and -1.
        reduction: "mean" or "sum" of the losses, or "none" to return them all.

    Returns:
        A 0-D tensor, or with "none" a tensor like `input`.

    Examples:
        >>> from wherry.nn import functional as F
        >>> scores, label = wherry.to_tensor([2.0, 2.0]), wherry.to_tensor([1.0, -1.0])
        >>> [round(value, 4) for value in F.soft_margin_loss(scores, label, "none").tolist()]
        [0.1269, 2.1269]
    """
    return _C.soft_margin_loss(input, label, _code("soft_margin_loss", reduction))


def multi_label_soft_margin_loss(
    input: Tensor,
    label: Tensor,
    weight: Tensor | None = None,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """Return each sample's mean, over the last axis, of `binary_cross_entropy_with_logits`.

    Args:
        input: Scores, [samples, classes].
        label: Like `input`; 1 for each class that a sample has, and 0 for the others.
        weight: A factor for each term, such as [classes]. It broadcasts.
        reduction: "mean" or "sum" of the losses, or "none" to return them all.

    Returns:
        A 0-D tensor, or with "none" [samples].

    Examples:
        >>> from wherry.nn import functional as F
        >>> scores, label = wherry.to_tensor([[2.0, 2.0]]), wherry.to_tensor([[1.0, 0.0]])
        >>> round(F.multi_label_soft_margin_loss(scores, label).item(), 4)  # of 0.1269 and 2.1269
        1.1269
    """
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
    """Return the hinge loss of scores with class numbers.

    For a row x of class y, that is the sum of `max(0, margin - x[y] + x[i])**p` over the other
    classes i, times `weight[y]`, over the number of classes.

    Args:
        input: [samples, classes].
        label: [samples].
        p: The power of each term.
        margin: The lead over another class at which that class costs nothing.
        weight: [classes].
        reduction: "mean" or "sum" of the losses, or "none" to return them all.

    Returns:
        A 0-D tensor, or with "none" [samples].

    Examples:
        >>> from wherry.nn import functional as F
        >>> scores = wherry.to_tensor([[2.0, 3.0, 0.0, 2.0]])
        >>> F.multi_margin_loss(scores, wherry.to_tensor([0])).item()  # (2 + 0 + 1) / 4
        0.75
    """
    return _C.multi_margin_loss(
        input, label, weight, p, margin, _code("multi_margin_loss", reduction)
    )


def npair_loss(anchor: Tensor, positive: Tensor, labels: Tensor, l2_reg: float = 0.002) -> Tensor:
    """Return the cross entropy of `anchor @ positive.T` with the samples of the same label.

    Each row's target is spread evenly over those samples, and the mean is over the rows.

    Args:
        anchor, positive: Two embeddings of each sample, [samples, width].
        labels: [samples].
        l2_reg: `l2_reg / 4` times the mean squared norms of both operands' rows is added.

    Returns:
        A 0-D tensor.

    Examples:
        >>> from wherry.nn import functional as F
        >>> x = wherry.eye(2)
        >>> labels = wherry.to_tensor([0, 1])
        >>> round(F.npair_loss(x, x, labels, l2_reg=0).item(), 4)  # log(1 + 1 / e)
        0.3133
    """
    return _C.npair_loss(anchor, positive, labels, l2_reg)
