"""Losses that compare a prediction with its target."""

from __future__ import annotations

from ... import _C
from ..._core.arguments import option_code
from ..._core.constants import REDUCE_MEAN, REDUCE_NONE, REDUCE_SUM
from ..._core.conversion import as_dense, is_sparse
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
    """Return the cross entropy of scores with class numbers, or with distributions."""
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
    """Return the squared error. It is sparse until it is reduced, if both operands are."""
    return _error_loss("mse_loss", True, input, label, reduction)


def square_error_cost(input: Tensor, label: Tensor) -> Tensor:
    """Return `(input - label) ** 2`, which is sparse if both operands are."""
    return _error_loss("square_error_cost", True, input, label, "none")


def l1_loss(
    input: Tensor, label: Tensor, reduction: str = "mean", name: str | None = None
) -> Tensor:
    """Return the absolute error. It is sparse until it is reduced, if both operands are."""
    return _error_loss("l1_loss", False, input, label, reduction)


def binary_cross_entropy_with_logits(
    logit: Tensor,
    label: Tensor,
    weight: Tensor | None = None,
    reduction: str = "mean",
    pos_weight: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """Return the cross entropy of `sigmoid(logit)` with labels from 0 to 1; -100 gives 0."""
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

    A logarithm is at least -100. An input outside [0, 1] gives NaN.
    """
    return _C.binary_cross_entropy(input, label, weight, _code("binary_cross_entropy", reduction))


def log_loss(
    input: Tensor, label: Tensor, epsilon: float = 0.0001, name: str | None = None
) -> Tensor:
    """Return `-label * log(input + epsilon) - (1 - label) * log(1 - input + epsilon)`."""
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

    The factor is `(1 - q) ** gamma`, where q is the probability given to the label. Positives also
    weigh `alpha` and negatives `1 - alpha`. `normalizer` holds one number, which divides the loss.
    """
    code = _code("sigmoid_focal_loss", reduction)
    return _C.sigmoid_focal_loss(logit, label, normalizer, alpha, gamma, code)


def softmax_with_cross_entropy(
    logits: Tensor,
    label: Tensor,
    soft_label: bool = False,
    ignore_index: int = -100,
    numeric_stable_mode: bool = True,
    return_softmax: bool = False,
    axis: int = -1,
) -> Tensor | tuple[Tensor, Tensor]:
    """Return each sample's cross entropy, with size 1 on `axis`, and the softmax if asked.

    It is always computed in the stable way.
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
    """Return minus the log-probability of each label, times the weight of its class.

    `input` is [samples, classes, ...]. The mean is over the weights of the samples not ignored.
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
    """Return `d ** 2 / 2` for an error of size d up to `delta`, then `delta * (d - delta / 2)`.

    Without `is_huber`, that is divided by `delta`.
    """
    return _C.smooth_l1_loss(input, label, delta, is_huber, _code("smooth_l1_loss", reduction))


def kl_div(
    input: Tensor,
    label: Tensor,
    reduction: str = "mean",
    log_target: bool = False,
    name: str | None = None,
) -> Tensor:
    """Return `label * (log(label) - input)`; with `log_target`, `label` holds logarithms too.

    The reduction "batchmean" divides the sum by the size of the first axis.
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
    """Return `rate - label * log(rate)`, where `input` is the rate's logarithm, or the rate.

    `epsilon` is added to a rate under the logarithm. `full` adds Stirling's `log(label!)`.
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
    """Return `(log(v) + (input - label) ** 2 / v) / 2`, where v is `max(variance, epsilon)`.

    `variance` may lack the last axis. A negative one gives NaN. `full` adds `log(2 pi) / 2`.
    """
    code = _code("gaussian_nll_loss", reduction)
    return _C.gaussian_nll_loss(input, label, variance, full, epsilon, code)


def dice_loss(
    input: Tensor, label: Tensor, epsilon: float = 1e-05, name: str | None = None
) -> Tensor:
    """Return the mean over samples of 1 minus the Dice overlap with the one-hot labels.

    `input` is [samples, ..., classes], and `label` [samples, ..., 1].
    """
    return _C.dice_loss(input, label, epsilon)
