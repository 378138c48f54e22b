"""Losses that compare a prediction with its target."""

from __future__ import annotations

from ... import _C
from ..._core.arguments import option_code
from ..._core.constants import REDUCE_MEAN, REDUCE_NONE, REDUCE_SUM
from ..._core.conversion import as_dense, is_sparse
from ..._core.errors import composite
from ..._core.tensor import Tensor
from ..._paddle.aliases import aliased

_REDUCTIONS = {"none": REDUCE_NONE, "mean": REDUCE_MEAN, "sum": REDUCE_SUM}


def _code(operation: str, reduction: str) -> int:
    return option_code(operation, "reduction", reduction, _REDUCTIONS)


def _reduced(operation: str, loss: Tensor, reduction: str) -> Tensor:
    code = _code(operation, reduction)
    if code == REDUCE_NONE:
        return loss
    return (_C.mean if code == REDUCE_MEAN else _C.sum)(loss, None, False)


@aliased
def cross_entropy(
    input: Tensor,
    label: Tensor,
    weight: Tensor | None = None,
    ignore_index: int = -100,
    reduction: str = "mean",
    soft_label: bool = False,
    axis: int = -1,
    use_softmax: bool = True,
    label_smoothing: float = 0.0,
    name: str | None = None,
) -> Tensor:
    """Return the cross entropy of scores with class numbers, or with distributions.

    With `p = softmax(input)`, a sample's loss is `-log(p[label])`, or `-sum(label * log(p))` for a
    distribution.

    Args:
        input: Dense scores, [..., classes].
        label: Class numbers, [...] or [..., 1]; or with `soft_label`, distributions like `input`.
        weight: [classes]. A sample's loss is multiplied by its class's weight, or by
            `sum(label * weight)` for a distribution.
        ignore_index: A class number whose samples count for nothing.
        reduction: "mean", which divides by the total weight of the samples that count; "sum"; or
            "none".
        soft_label: Whether `label` holds distributions.
        axis: That of the classes.
        use_softmax: If False, `input` holds the probabilities `p` already.
        label_smoothing: The share of each label that is spread evenly over the classes. If it is
            not 0, a label of floats is taken as distributions.

    Returns:
        A 0-D tensor, or with "none" each sample's loss, [...]. That is [..., 1] if `label` has as
        many axes as `input`.

    Examples:
        >>> from wherry.nn import functional as F
        >>> scores, label = wherry.to_tensor([[0.0, 0.0], [0.0, 2.0]]), wherry.to_tensor([0, 1])
        >>> [round(value, 4) for value in F.cross_entropy(scores, label, reduction="none").tolist()]
        [0.6931, 0.1269]
    """
    code = _code("cross_entropy", reduction)
    return _C.cross_entropy(
        input, label, weight, ignore_index, code, soft_label, axis, use_softmax, label_smoothing
    )


def _error_loss(
    operation: str, squared: bool, input: Tensor, label: Tensor, reduction: str
) -> Tensor:
    if is_sparse(input) != is_sparse(label):
        input, label = as_dense(input), as_dense(label)
    return _C.error_loss(operation, input, label, squared, _code(operation, reduction))


def mse_loss(
    input: Tensor, label: Tensor, reduction: str = "mean", name: str | None = None
) -> Tensor:
    """Return the squared error, `(input - label)**2`.

    Args:
        input, label: The predictions and their targets, dense or sparse. They broadcast.
        reduction: "mean" or "sum" of the losses, or "none" to return them all.

    Returns:
        A 0-D tensor, or with "none" each element's loss, which is sparse if both operands are.

    Examples:
        >>> from wherry.nn import functional as F
        >>> F.mse_loss(wherry.to_tensor([1.0, 5.0]), wherry.to_tensor([2.0, 2.0])).item()
        5.0
    """
    return _error_loss("mse_loss", True, input, label, reduction)


def square_error_cost(input: Tensor, label: Tensor) -> Tensor:
    """Return `(input - label)**2`, without a reduction.

    Args:
        input, label: The predictions and their targets, dense or sparse. They broadcast.

    Returns:
        Each element's loss, which is sparse if both operands are.

    Examples:
        >>> from wherry.nn import functional as F
        >>> F.square_error_cost(wherry.to_tensor([1.0, 5.0]), wherry.to_tensor([2.0, 2.0])).tolist()
        [1.0, 9.0]
    """
    return _error_loss("square_error_cost", True, input, label, "none")


def l1_loss(
    input: Tensor, label: Tensor, reduction: str = "mean", name: str | None = None
) -> Tensor:
    """Return the absolute error, `abs(input - label)`.

    Args:
        input, label: The predictions and their targets, dense or sparse. They broadcast.
        reduction: "mean" or "sum" of the losses, or "none" to return them all.

    Returns:
        A 0-D tensor, or with "none" each element's loss, which is sparse if both operands are.

    Examples:
        >>> from wherry.nn import functional as F
        >>> F.l1_loss(wherry.to_tensor([1.0, 5.0]), wherry.to_tensor([2.0, 2.0])).item()
        2.0
    """
    return _error_loss("l1_loss", False, input, label, reduction)


def binary_cross_entropy_with_logits(
    logit: Tensor,
    label: Tensor,
    weight: Tensor | None = None,
    reduction: str = "mean",
    pos_weight: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """Return the cross entropy of `p = sigmoid(logit)` with labels from 0 to 1, without overflow.

    An element's loss is `-weight * (pos_weight * label * log(p) + (1 - label) * log(1 - p))`.

    Args:
        logit: Dense scores, in any shape.
        label: Like `logit`. A label of -100 gives a loss of 0, which a mean still counts.
        weight: A factor for each element's loss. It broadcasts.
        reduction: "mean" or "sum" of the losses, or "none" to return them all.
        pos_weight: A factor for the positive term, such as [classes]. It broadcasts.

    Returns:
        A 0-D tensor, or with "none" a tensor like `logit`.

    Examples:
        >>> from wherry.nn import functional as F
        >>> logit, label = wherry.to_tensor([0.0, 2.0, 2.0]), wherry.to_tensor([1.0, 1.0, 0.0])
        >>> loss = F.binary_cross_entropy_with_logits(logit, label, reduction="none")
        >>> [round(value, 4) for value in loss.tolist()]
        [0.6931, 0.1269, 2.1269]
    """
    if weight is None:
        loss = _C.binary_cross_entropy_with_logits(logit, label, pos_weight)
    else:
        loss = _C.weighted_binary_cross_entropy_with_logits(logit, label, weight, pos_weight)
    return _reduced("binary_cross_entropy_with_logits", loss, reduction)


def binary_cross_entropy(
    input: Tensor,
    label: Tensor,
    weight: Tensor | None = None,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """Return `-weight * (label * log(input) + (1 - label) * log(1 - input))`.

    A logarithm is at least -100. For scores, use `binary_cross_entropy_with_logits`.

    Args:
        input: Probabilities, in any shape. One outside [0, 1] gives NaN.
        label: Like `input`, from 0 to 1.
        weight: A factor for each element's loss. It broadcasts.
        reduction: "mean" or "sum" of the losses, or "none" to return them all.

    Returns:
        A 0-D tensor, or with "none" a tensor like `input`.

    Examples:
        >>> from wherry.nn import functional as F
        >>> p, label = wherry.to_tensor([0.5, 0.0]), wherry.to_tensor([1.0, 1.0])
        >>> loss = F.binary_cross_entropy(p, label, reduction="none")
        >>> [round(value, 4) for value in loss.tolist()]
        [0.6931, 100.0]
    """
    return _C.binary_cross_entropy(input, label, weight, _code("binary_cross_entropy", reduction))


def log_loss(
    input: Tensor, label: Tensor, epsilon: float = 0.0001, name: str | None = None
) -> Tensor:
    """Return `-label * log(input + epsilon) - (1 - label) * log(1 - input + epsilon)`.

    Args:
        input: Probabilities, in any shape.
        label: Like `input`, from 0 to 1.
        epsilon: Keeps the logarithms finite.

    Returns:
        Each element's loss, like `input`.

    Examples:
        >>> from wherry.nn import functional as F
        >>> p, label = wherry.to_tensor([0.5, 0.0]), wherry.to_tensor([1.0, 1.0])
        >>> [round(value, 2) for value in F.log_loss(p, label).tolist()]
        [0.69, 9.21]
    """
    return _C.log_loss(input, label, epsilon)


def sigmoid_focal_loss(
    logit: Tensor,
    label: Tensor,
    normalizer: Tensor | None = None,
    alpha: float = 0.25,
    gamma: float = 2.0,
    reduction: str = "sum",
    name: str | None = None,
) -> Tensor:
    """Return the binary cross entropy of `sigmoid(logit)`, with easy samples weighed down.

    The factor is `(1 - q)**gamma`, where q is the probability given to the label.

    Args:
        logit: Dense scores, in any shape.
        label: Like `logit`, from 0 to 1.
        normalizer: Holds one number, such as the count of positives, which divides the loss.
        alpha: Positives also weigh `alpha`, and negatives `1 - alpha`.
        gamma: With 0, easy samples weigh as much as hard ones.
        reduction: "mean" or "sum" of the losses, or "none" to return them all.

    Returns:
        A 0-D tensor, or with "none" a tensor like `logit`.

    Examples:
        >>> from wherry.nn import functional as F
        >>> logit, label = wherry.to_tensor([-2.0, 0.0, 2.0]), wherry.ones([3])
        >>> loss = F.sigmoid_focal_loss(logit, label, reduction="none")
        >>> [round(value, 4) for value in loss.tolist()]
        [0.4125, 0.0433, 0.0005]
    """
    code = _code("sigmoid_focal_loss", reduction)
    return _C.sigmoid_focal_loss(logit, label, normalizer, alpha, gamma, code)


@composite
def softmax_with_cross_entropy(
    logits: Tensor,
    label: Tensor,
    soft_label: bool = False,
    ignore_index: int = -100,
    numeric_stable_mode: bool = True,
    return_softmax: bool = False,
    axis: int = -1,
) -> Tensor | tuple[Tensor, Tensor]:
    """Return each sample's `cross_entropy`, and the softmax if asked.

    Args:
        logits: Dense scores, [..., classes].
        label, soft_label, ignore_index, axis: As in `cross_entropy`.
        numeric_stable_mode: Changes nothing, since the stable way is always taken.
        return_softmax: Whether to return `(loss, softmax)`.

    Returns:
        The loss, in the shape of `logits` with size 1 on `axis`.

    Examples:
        >>> from wherry.nn import functional as F
        >>> logits, label = wherry.zeros([1, 2]), wherry.to_tensor([[1]])
        >>> loss, softmax = F.softmax_with_cross_entropy(logits, label, return_softmax=True)
        >>> loss.shape, round(loss.item(), 4), softmax.tolist()
        ([1, 1], 0.6931, [[0.5, 0.5]])
    """
    loss = cross_entropy(logits, label, None, ignore_index, "none", soft_label, axis)
    if _C.rank(loss) < _C.rank(logits):
        loss = _C.unsqueeze(loss, axis)
    return (loss, _C.softmax(logits, axis)) if return_softmax else loss


def nll_loss(
    input: Tensor,
    label: Tensor,
    weight: Tensor | None = None,
    ignore_index: int = -100,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """Return minus the log-probability of each label, `-weight[label] * input[label]`.

    Args:
        input: Log-probabilities, as `log_softmax` gives them, [samples, classes, ...].
        label: Class numbers, [samples, ...].
        weight: [classes].
        ignore_index: A class number whose samples count for nothing.
        reduction: "mean", which divides by the total weight of the samples that count; "sum"; or
            "none".

    Returns:
        A 0-D tensor, or with "none" [samples, ...].

    Examples:
        >>> from wherry.nn import functional as F
        >>> log_p = wherry.to_tensor([[-1.0, -2.0], [-3.0, -4.0]])
        >>> F.nll_loss(log_p, wherry.to_tensor([1, 0]), reduction="none").tolist()
        [2.0, 3.0]
    """
    return _C.nll_loss(input, label, weight, ignore_index, _code("nll_loss", reduction))


def smooth_l1_loss(
    input: Tensor,
    label: Tensor,
    reduction: str = "mean",
    delta: float = 1.0,
    is_huber: bool = True,
    name: str | None = None,
) -> Tensor:
    """Return Huber's loss, which is quadratic in small errors and linear in large ones.

    With `d = abs(input - label)`, it is `d**2 / 2` up to `delta`, and then
    `delta * (d - delta / 2)`.

    Args:
        input, label: The predictions and their targets, of one shape.
        reduction: "mean" or "sum" of the losses, or "none" to return them all.
        delta: The size of error at which the loss turns linear.
        is_huber: If False, the loss is divided by `delta`.

    Returns:
        A 0-D tensor, or with "none" a tensor like `input`.

    Examples:
        >>> from wherry.nn import functional as F
        >>> F.smooth_l1_loss(wherry.to_tensor([0.5, 3.0]), wherry.zeros([2]), "none").tolist()
        [0.125, 2.5]
    """
    return _C.smooth_l1_loss(input, label, delta, is_huber, _code("smooth_l1_loss", reduction))


def kl_div(
    input: Tensor,
    label: Tensor,
    reduction: str = "mean",
    log_target: bool = False,
    name: str | None = None,
) -> Tensor:
    """Return the terms of the Kullback-Leibler divergence, `label * (log(label) - input)`.

    Args:
        input: Log-probabilities, [samples, ...].
        label: Probabilities, like `input`. Where one is 0, so is the term.
        reduction: "mean" or "sum" of all the terms, or "none". "batchmean" divides the sum by the
            size of the first axis, which gives the mean divergence of the samples.
        log_target: Whether `label` holds logarithms too.

    Returns:
        A 0-D tensor, or with "none" a tensor like `input`.

    Examples:
        >>> from wherry.nn import functional as F
        >>> log_p, label = wherry.to_tensor([[0.5, 0.5]]).log(), wherry.to_tensor([[1.0, 0.0]])
        >>> round(F.kl_div(log_p, label, "batchmean").item(), 4)
        0.6931
    """
    code = option_code("kl_div", "reduction", reduction, _REDUCTIONS | {"batchmean": REDUCE_SUM})
    return _C.kl_div(input, label, log_target, reduction == "batchmean", code)


def poisson_nll_loss(
    input: Tensor,
    label: Tensor,
    log_input: bool = True,
    full: bool = False,
    epsilon: float = 1e-08,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """Return the loss of counts under a Poisson distribution, `rate - label * log(rate)`.

    Args:
        input: The rate's logarithm, or the rate, in any shape.
        label: The counts, like `input`.
        log_input: Whether `input` is the logarithm.
        full: Whether to add Stirling's approximation of `log(label!)` for labels above 1.
        epsilon: Positive. Without `log_input`, it is added to the rate under the logarithm.
        reduction: "mean" or "sum" of the losses, or "none" to return them all.

    Returns:
        A 0-D tensor, or with "none" a tensor like `input`.

    Examples:
        >>> from wherry.nn import functional as F
        >>> log_rate, counts = wherry.to_tensor([0.0, 1.0]), wherry.to_tensor([2.0, 2.0])
        >>> loss = F.poisson_nll_loss(log_rate, counts, reduction="none")
        >>> [round(value, 4) for value in loss.tolist()]
        [1.0, 0.7183]
    """
    code = _code("poisson_nll_loss", reduction)
    return _C.poisson_nll_loss(input, label, log_input, full, epsilon, code)


def gaussian_nll_loss(
    input: Tensor,
    label: Tensor,
    variance: Tensor,
    full: bool = False,
    epsilon: float = 1e-06,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """Return the loss under a normal distribution, `(log(v) + (input - label)**2 / v) / 2`.

    Args:
        input: The predicted means, in any shape.
        label: The observations. They broadcast with `input`.
        variance: Like `input`, or without its last axis. A negative one gives NaN.
        full: Whether to add the constant `log(2 * pi) / 2`.
        epsilon: v is `max(variance, epsilon)`.
        reduction: "mean" or "sum" of the losses, or "none" to return them all.

    Returns:
        A 0-D tensor, or with "none" a tensor like `input`.

    Examples:
        >>> from wherry.nn import functional as F
        >>> mean, label = wherry.zeros([2]), wherry.to_tensor([1.0, 3.0])
        >>> F.gaussian_nll_loss(mean, label, wherry.ones([2]), reduction="none").tolist()
        [0.5, 4.5]
    """
    code = _code("gaussian_nll_loss", reduction)
    return _C.gaussian_nll_loss(input, label, variance, full, epsilon, code)


def dice_loss(
    input: Tensor, label: Tensor, epsilon: float = 1e-05, name: str | None = None
) -> Tensor:
    """Return the mean over samples of 1 minus the Dice overlap with the labels.

    With the labels as one-hot `y`, a sample's overlap is
    `2 * sum(input * y) / (sum(input) + sum(y) + epsilon)`.

    Args:
        input: Probabilities, [samples, ..., classes].
        label: Class numbers, [samples, ..., 1].
        epsilon: Keeps the divisor above 0.

    Returns:
        A 0-D tensor.

    Examples:
        >>> from wherry.nn import functional as F
        >>> round(F.dice_loss(wherry.to_tensor([[0.25, 0.75]]), wherry.to_tensor([[1]])).item(), 4)
        0.25
    """
    return _C.dice_loss(input, label, epsilon)
