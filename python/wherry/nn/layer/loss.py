"""Losses as layers."""

from __future__ import annotations

from collections.abc import Callable

from ..._core.tensor import Tensor
from .. import functional
from .base import Layer


class CrossEntropyLoss(Layer):
    """The usual loss of a classifier, `-log(softmax(input)[label])`.

    Called as `layer(input, label)`, with scores of [..., classes] and class numbers of [...] or
    [..., 1]. With `soft_label` the loss is `-sum(label * log(softmax(input)))`.

    Args:
        weight: [classes], a factor for the samples of each class. A mean then divides by the sum of
            the samples' factors.
        ignore_index: The class number of samples that give 0, and that a mean does not count.
        reduction: "mean" or "sum" for one number, or "none" for each sample's loss.
        soft_label: Whether `label` holds distributions, in the shape of `input`.
        axis: The axis of the classes.
        use_softmax: False if `input` holds probabilities already.
        label_smoothing: The share of each label, from 0 to 1, to spread evenly over all the
            classes.

    Examples:
        >>> scores, labels = wherry.to_tensor([[0.0, 0.0], [0.0, 2.0]]), wherry.to_tensor([0, 1])
        >>> wherry.nn.CrossEntropyLoss(reduction="none")(scores, labels).numpy().round(2)
        array([0.69, 0.13], dtype=float32)
    """

    _PICKLED_OPTIONS = (
        "ignore_index",
        "reduction",
        "soft_label",
        "axis",
        "use_softmax",
        "label_smoothing",
    )

    def __init__(
        self,
        weight: Tensor | None = None,
        ignore_index: int = -100,
        reduction: str = "mean",
        soft_label: bool = False,
        axis: int = -1,
        use_softmax: bool = True,
        label_smoothing: float = 0.0,
        name: str | None = None,
    ) -> None:
        super().__init__()
        self.weight = weight
        self.ignore_index, self.reduction, self.soft_label = ignore_index, reduction, soft_label
        self.axis, self.use_softmax, self.label_smoothing = axis, use_softmax, label_smoothing

    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        return functional.cross_entropy(
            input,
            label,
            self.weight,
            self.ignore_index,
            self.reduction,
            self.soft_label,
            self.axis,
            self.use_softmax,
            self.label_smoothing,
        )


class MSELoss(Layer):
    """The squared error, `(input - label) ** 2`.

    Called as `layer(input, label)`, with two tensors that broadcast. Either may be sparse.

    Args:
        reduction: "mean" or "sum" for one number, or "none" for each element's loss.

    Examples:
        >>> wherry.nn.MSELoss()(wherry.to_tensor([1.0, -3.0]), wherry.zeros([2])).item()
        5.0
    """

    def __init__(self, reduction: str = "mean") -> None:
        super().__init__()
        self.reduction = reduction

    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        return functional.mse_loss(input, label, self.reduction)


class L1Loss(Layer):
    """The absolute error, `|input - label|`.

    Called as `layer(input, label)`, with two tensors that broadcast. Either may be sparse.

    Args:
        reduction: "mean" or "sum" for one number, or "none" for each element's loss.

    Examples:
        >>> wherry.nn.L1Loss()(wherry.to_tensor([1.0, -3.0]), wherry.zeros([2])).item()
        2.0
    """

    def __init__(self, reduction: str = "mean", name: str | None = None) -> None:
        super().__init__()
        self.reduction = reduction

    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        return functional.l1_loss(input, label, self.reduction)


class SmoothL1Loss(Layer):
    """Huber's loss, which is quadratic for small errors and linear for large ones.

    Called as `layer(input, label)`, with two tensors of one shape. With `d = |input - label|`, the
    loss is `d ** 2 / 2` up to `delta`, and `delta * (d - delta / 2)` beyond it.

    Args:
        reduction: "mean" or "sum" for one number, or "none" for each element's loss.
        delta: Where the loss turns linear; at least 0.
        is_huber: False divides the loss by `delta`, so that its linear part has slope 1.

    Examples:
        >>> loss = wherry.nn.SmoothL1Loss("none")
        >>> loss(wherry.to_tensor([0.5, 10.0]), wherry.zeros([2])).tolist()
        [0.125, 9.5]
    """

    def __init__(
        self,
        reduction: str = "mean",
        delta: float = 1.0,
        is_huber: bool = True,
        name: str | None = None,
    ) -> None:
        super().__init__()
        self.reduction, self.delta, self.is_huber = reduction, delta, is_huber

    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        return functional.smooth_l1_loss(input, label, self.reduction, self.delta, self.is_huber)


class BCELoss(Layer):
    """The binary cross entropy, `-label * log(input) - (1 - label) * log(1 - input)`.

    Called as `layer(input, label)`, with probabilities and labels from 0 to 1 of one shape. A
    logarithm is at least -100, and an input outside [0, 1] gives NaN. `BCEWithLogitsLoss` takes
    scores instead, and is more accurate than a sigmoid followed by this.

    Args:
        weight: A factor for each element's loss, which broadcasts.
        reduction: "mean" or "sum" for one number, or "none" for each element's loss.

    Examples:
        >>> loss = wherry.nn.BCELoss(reduction="none")
        >>> loss(wherry.to_tensor([0.9, 0.9]), wherry.to_tensor([1.0, 0.0])).numpy().round(2)
        array([0.11, 2.3 ], dtype=float32)
    """

    def __init__(
        self, weight: Tensor | None = None, reduction: str = "mean", name: str | None = None
    ) -> None:
        super().__init__()
        self.weight, self.reduction = weight, reduction

    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        return functional.binary_cross_entropy(input, label, self.weight, self.reduction)


class BCEWithLogitsLoss(Layer):
    """The binary cross entropy of scores, for clicks, links and other labels of yes or no.

    Called as `layer(logit, label)`, with scores and labels from 0 to 1 of one shape. With
    `p = sigmoid(logit)`, the loss is `-pos_weight * label * log(p) - (1 - label) * log(1 - p)`. A
    label of -100 gives 0, which a mean still counts.

    Args:
        weight: A factor for each element's loss, which broadcasts.
        reduction: "mean" or "sum" for one number, or "none" for each element's loss.
        pos_weight: A factor for the positive labels, which broadcasts; such as one for each class.

    Examples:
        >>> loss = wherry.nn.BCEWithLogitsLoss(reduction="none")
        >>> loss(wherry.to_tensor([2.0, 2.0]), wherry.to_tensor([1.0, 0.0])).numpy().round(2)
        array([0.13, 2.13], dtype=float32)
    """

    def __init__(
        self,
        weight: Tensor | None = None,
        reduction: str = "mean",
        pos_weight: Tensor | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__()
        self.weight, self.reduction, self.pos_weight = weight, reduction, pos_weight

    def forward(self, logit: Tensor, label: Tensor) -> Tensor:
        return functional.binary_cross_entropy_with_logits(
            logit, label, self.weight, self.reduction, self.pos_weight
        )


class NLLLoss(Layer):
    """Minus the log-probability of each sample's class, `-input[n, label[n]]`.

    Called as `layer(input, label)`, with log-probabilities of [samples, classes, ...], as from
    `LogSoftmax`, and class numbers of [samples, ...].

    Args:
        weight: [classes], a factor for the samples of each class. A mean then divides by the sum of
            the samples' factors.
        ignore_index: The class number of samples that give 0, and that a mean does not count.
        reduction: "mean" or "sum" for one number, or "none" for each sample's loss.

    Examples:
        >>> log_p = wherry.to_tensor([[-0.5, -1.0], [-2.0, -0.25]])
        >>> wherry.nn.NLLLoss(reduction="none")(log_p, wherry.to_tensor([1, 0])).tolist()
        [1.0, 2.0]
    """

    def __init__(
        self,
        weight: Tensor | None = None,
        ignore_index: int = -100,
        reduction: str = "mean",
        name: str | None = None,
    ) -> None:
        super().__init__()
        self._weight, self._ignore_index, self._reduction = weight, ignore_index, reduction

    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        return functional.nll_loss(input, label, self._weight, self._ignore_index, self._reduction)


class KLDivLoss(Layer):
    """The Kullback-Leibler divergence, whose terms are `label * (log(label) - input)`.

    Called as `layer(input, label)`, with log-probabilities and probabilities of one shape. A term
    is 0 where the label is not positive.

    Args:
        reduction: "batchmean" divides the sum by the size of the first axis, which gives the mean
            divergence of the samples. "mean", "sum" and "none" are over the terms.
        log_target: Whether `label` holds logarithms too.

    Examples:
        >>> log_q, p = wherry.to_tensor([[0.5, 0.5]]).log(), wherry.to_tensor([[1.0, 0.0]])
        >>> round(wherry.nn.KLDivLoss("batchmean")(log_q, p).item(), 2)
        0.69
    """

    def __init__(self, reduction: str = "mean", log_target: bool = False) -> None:
        super().__init__()
        self.reduction, self.log_target = reduction, log_target

    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        return functional.kl_div(input, label, self.reduction, self.log_target)


class PoissonNLLLoss(Layer):
    """The negative log-likelihood of Poisson counts, `rate - label * log(rate)`.

    Called as `layer(input, label)`, with predictions and counts of one shape.

    Args:
        log_input: Whether `input` is the logarithm of the rate, or else the rate itself.
        full: Whether to add Stirling's approximation of `log(label!)`, for labels above 1.
        epsilon: A positive number that is added under the logarithm, without `log_input`.
        reduction: "mean" or "sum" for one number, or "none" for each element's loss.

    Examples:
        >>> loss = wherry.nn.PoissonNLLLoss(log_input=False, reduction="none")
        >>> loss(wherry.to_tensor([1.0, 3.0, 9.0]), wherry.full([3], 3.0)).numpy().round(2)
        array([ 1.  , -0.3 ,  2.41], dtype=float32)
    """

    def __init__(
        self,
        log_input: bool = True,
        full: bool = False,
        epsilon: float = 1e-08,
        reduction: str = "mean",
        name: str | None = None,
    ) -> None:
        super().__init__()
        self._log_input, self._full, self._epsilon = log_input, full, epsilon
        self._reduction = reduction

    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        return functional.poisson_nll_loss(
            input, label, self._log_input, self._full, self._epsilon, self._reduction
        )


class GaussianNLLLoss(Layer):
    """The negative log-likelihood of a normal variable, `(log(v) + (input - label) ** 2 / v) / 2`.

    Called as `layer(input, label, variance)`, where `input` has the predicted means and v is
    `max(variance, epsilon)`. `variance` has the shape of the other two, or lacks their last axis,
    or has 1 there. A negative one gives NaN.

    Args:
        full: Whether to add the constant `log(2 * pi) / 2`.
        epsilon: The smallest variance that is used.
        reduction: "mean" or "sum" for one number, or "none" for each element's loss.

    Examples:
        >>> loss = wherry.nn.GaussianNLLLoss(reduction="none")
        >>> variance = wherry.to_tensor([1.0, 4.0])
        >>> loss(wherry.zeros([2]), wherry.full([2], 2.0), variance).numpy().round(2)
        array([2.  , 1.19], dtype=float32)
    """

    def __init__(
        self,
        full: bool = False,
        epsilon: float = 1e-06,
        reduction: str = "mean",
        name: str | None = None,
    ) -> None:
        super().__init__()
        self.full, self.epsilon, self.reduction = full, epsilon, reduction

    def forward(self, input: Tensor, label: Tensor, variance: Tensor) -> Tensor:
        return functional.gaussian_nll_loss(
            input, label, variance, self.full, self.epsilon, self.reduction
        )


class MarginRankingLoss(Layer):
    """Ranks one score above another, by `max(0, margin - label * (input - other))`.

    Called as `layer(input, other, label)`, with three tensors that broadcast. A label of 1 asks for
    `input` to be the higher, and -1 for `other`.

    Args:
        margin: The lead beyond which a pair costs nothing.
        reduction: "mean" or "sum" for one number, or "none" for each element's loss.

    Examples:
        >>> loss = wherry.nn.MarginRankingLoss(margin=1.0, reduction="none")
        >>> loss(wherry.to_tensor([3.0, 0.5, -1.0]), wherry.zeros([3]), wherry.ones([3])).tolist()
        [0.0, 0.5, 2.0]
    """

    def __init__(
        self, margin: float = 0.0, reduction: str = "mean", name: str | None = None
    ) -> None:
        super().__init__()
        self.margin, self.reduction = margin, reduction

    def forward(self, input: Tensor, other: Tensor, label: Tensor) -> Tensor:
        return functional.margin_ranking_loss(input, other, label, self.margin, self.reduction)


class HingeEmbeddingLoss(Layer):
    """Pulls like pairs together and pushes unlike ones apart, given their distances.

    Called as `layer(input, label)`, with two tensors that broadcast. The loss is `input` where the
    label is 1, `max(0, margin - input)` where it is -1, and otherwise 0.

    Args:
        margin: The distance beyond which an unlike pair costs nothing.
        reduction: "mean" or "sum" for one number, or "none" for each element's loss.

    Examples:
        >>> distances = wherry.to_tensor([0.25, 0.25, 2.0])
        >>> labels = wherry.to_tensor([1.0, -1.0, -1.0])
        >>> wherry.nn.HingeEmbeddingLoss(reduction="none")(distances, labels).tolist()
        [0.25, 0.75, 0.0]
    """

    def __init__(
        self, margin: float = 1.0, reduction: str = "mean", name: str | None = None
    ) -> None:
        super().__init__()
        self.margin, self.reduction = margin, reduction

    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        return functional.hinge_embedding_loss(input, label, self.margin, self.reduction)


class CosineEmbeddingLoss(Layer):
    """Pulls like vectors together and pushes unlike ones apart, by the cosine of their angle.

    Called as `layer(input1, input2, label)`, with two of [pairs, width] and labels of [pairs]. The
    loss is `1 - cos` where the label is 1, `max(0, cos - margin)` where it is -1, and otherwise 0.

    Args:
        margin: The cosine below which an unlike pair costs nothing.
        reduction: "mean" or "sum" for one number, or "none" for each pair's loss.

    Examples:
        >>> a, b = wherry.to_tensor([[1.0, 0.0]] * 2), wherry.to_tensor([[3.0, 4.0]] * 2)
        >>> loss = wherry.nn.CosineEmbeddingLoss(reduction="none")
        >>> loss(a, b, wherry.to_tensor([1, -1])).numpy().round(2)
        array([0.4, 0.6], dtype=float32)
    """

    def __init__(self, margin: float = 0, reduction: str = "mean", name: str | None = None) -> None:
        super().__init__()
        self.margin, self.reduction = margin, reduction

    def forward(self, input1: Tensor, input2: Tensor, label: Tensor) -> Tensor:
        return functional.cosine_embedding_loss(input1, input2, label, self.margin, self.reduction)


class TripletMarginLoss(Layer):
    """Asks for each sample to be nearer to a positive example than to a negative one.

    Called as `layer(input, positive, negative)`, with three of [samples, width]. The loss is
    `max(0, d(input, positive) - d(input, negative) + margin)`, where d is `PairwiseDistance`.

    Args:
        margin: How much further the negative must be; at least 0.
        p, epsilon: Those of the distance.
        swap: Whether `d(positive, negative)` replaces the second distance where it is smaller.
        reduction: "mean" or "sum" for one number, or "none" for each sample's loss.

    Examples:
        >>> positive, negative = wherry.to_tensor([[3.0, 4.0]]), wherry.to_tensor([[0.0, 2.0]])
        >>> loss = wherry.nn.TripletMarginLoss()(wherry.zeros([1, 2]), positive, negative)
        >>> round(loss.item(), 2)  # 5 - 2 + 1
        4.0
    """

    def __init__(
        self,
        margin: float = 1.0,
        p: float = 2.0,
        epsilon: float = 1e-06,
        swap: bool = False,
        reduction: str = "mean",
        name: str | None = None,
    ) -> None:
        super().__init__()
        self.margin, self.p, self.epsilon = margin, p, epsilon
        self.swap, self.reduction = swap, reduction

    def forward(self, input: Tensor, positive: Tensor, negative: Tensor) -> Tensor:
        return functional.triplet_margin_loss(
            input, positive, negative, self.margin, self.p, self.epsilon, self.swap, self.reduction
        )


class TripletMarginWithDistanceLoss(Layer):
    """`max(0, d(input, positive) - d(input, negative) + margin)`, for a distance d of your own.

    Called as `layer(input, positive, negative)`, with three of [samples, ...].

    Args:
        distance_function: Takes two such tensors and returns [samples]. By default it is the
            Euclidean `functional.pairwise_distance`.
        margin, swap, reduction: As in `TripletMarginLoss`.

    Examples:
        >>> loss = wherry.nn.TripletMarginWithDistanceLoss(lambda a, b: (a - b).abs().sum(-1))
        >>> positive, negative = wherry.to_tensor([[3.0, 4.0]]), wherry.to_tensor([[0.0, 2.0]])
        >>> loss(wherry.zeros([1, 2]), positive, negative).item()  # 7 - 2 + 1
        6.0
    """

    def __init__(
        self,
        distance_function: Callable[[Tensor, Tensor], Tensor] | None = None,
        margin: float = 1.0,
        swap: bool = False,
        reduction: str = "mean",
        name: str | None = None,
    ) -> None:
        super().__init__()
        self.distance_function, self.margin, self.swap = distance_function, margin, swap
        self.reduction = reduction

    def forward(self, input: Tensor, positive: Tensor, negative: Tensor) -> Tensor:
        return functional.triplet_margin_with_distance_loss(
            input,
            positive,
            negative,
            self.distance_function,
            self.margin,
            self.swap,
            self.reduction,
        )


class SoftMarginLoss(Layer):
    """The logistic loss `log(1 + exp(-label * input))`, for labels of 1 and -1.

    Called as `layer(input, label)`, with two tensors of one shape.

    Args:
        reduction: "mean" or "sum" for one number, or "none" for each element's loss.

    Examples:
        >>> loss = wherry.nn.SoftMarginLoss("none")
        >>> loss(wherry.to_tensor([2.0, 2.0]), wherry.to_tensor([1.0, -1.0])).numpy().round(2)
        array([0.13, 2.13], dtype=float32)
    """

    def __init__(self, reduction: str = "mean", name: str | None = None) -> None:
        super().__init__()
        self.reduction = reduction

    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        return functional.soft_margin_loss(input, label, self.reduction)


class MultiLabelSoftMarginLoss(Layer):
    """The mean over the classes of `BCEWithLogitsLoss`, for samples that may have several classes.

    Called as `layer(input, label)`, with scores of [samples, classes], and labels of that shape
    that are 1 for each class that a sample has and else 0.

    Args:
        weight: A factor for each term, which broadcasts; such as [classes].
        reduction: "mean" or "sum" for one number, or "none" for each sample's loss.

    Examples:
        >>> scores = wherry.to_tensor([[2.0, 2.0], [2.0, 2.0]])
        >>> labels = wherry.to_tensor([[1.0, 1.0], [1.0, 0.0]])
        >>> wherry.nn.MultiLabelSoftMarginLoss(reduction="none")(scores, labels).numpy().round(2)
        array([0.13, 1.13], dtype=float32)
    """

    def __init__(
        self, weight: Tensor | None = None, reduction: str = "mean", name: str | None = None
    ) -> None:
        super().__init__()
        self.weight, self.reduction = weight, reduction

    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        return functional.multi_label_soft_margin_loss(input, label, self.weight, self.reduction)


class MultiMarginLoss(Layer):
    """The hinge loss for several classes, which asks the right score to lead every other.

    Called as `layer(input, label)`, with scores of [samples, classes] and class numbers of
    [samples]. For a row x of class y, the loss is the sum of `max(0, margin - x[y] + x[i]) ** p`
    over the other classes i, divided by the number of classes.

    Args:
        p: The power of each term.
        margin: The lead beyond which a class costs nothing.
        weight: [classes], a factor for the samples of each class.
        reduction: "mean" or "sum" for one number, or "none" for each sample's loss.

    Examples:
        >>> scores, labels = wherry.to_tensor([[3.0, 0.0], [3.0, 0.0]]), wherry.to_tensor([0, 1])
        >>> wherry.nn.MultiMarginLoss(reduction="none")(scores, labels).tolist()
        [0.0, 2.0]
    """

    def __init__(
        self,
        p: int = 1,
        margin: float = 1.0,
        weight: Tensor | None = None,
        reduction: str = "mean",
        name: str | None = None,
    ) -> None:
        super().__init__()
        self.p, self.margin, self.weight = p, margin, weight
        self.reduction = reduction

    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        return functional.multi_margin_loss(
            input, label, self.p, self.margin, self.weight, self.reduction
        )


class HuberLoss(SmoothL1Loss):
    """`SmoothL1Loss` under another name."""
