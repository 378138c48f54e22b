"""Losses."""

from __future__ import annotations

from ... import _C
from ..._core.arguments import option_code
from ..._core.constants import REDUCE_MEAN, REDUCE_NONE, REDUCE_SUM
from ..._core.conversion import as_dense, is_sparse, widened
from ..._core.tensor import Tensor

_REDUCTIONS = {"none": REDUCE_NONE, "mean": REDUCE_MEAN, "sum": REDUCE_SUM}


def _reduced(operation: str, loss: Tensor, reduction: str) -> Tensor:
    code = option_code(operation, "reduction", reduction, _REDUCTIONS)
    if code == REDUCE_NONE:
        return loss
    return (_C.mean if code == REDUCE_MEAN else _C.sum)(loss, None, False)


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
    code = option_code("cross_entropy", "reduction", reduction, _REDUCTIONS)
    return _C.cross_entropy(
        input, label, weight, ignore_index, code, soft_label, axis, use_softmax, label_smoothing
    )


def mse_loss(
    input: Tensor, label: Tensor, reduction: str = "mean", name: str | None = None
) -> Tensor:
    """Return the squared error. It is sparse until it is reduced, if both operands are."""
    if is_sparse(input) != is_sparse(label):
        input, label = as_dense(input), as_dense(label)
    errors = _C.subtract(input, label)
    loss = _reduced("mse_loss", _C.square(wide := widened(errors)), reduction)
    return loss if wide is errors else loss.astype(errors.dtype)


def binary_cross_entropy_with_logits(
    logit: Tensor,
    label: Tensor,
    weight: Tensor | None = None,
    reduction: str = "mean",
    pos_weight: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """Return the cross entropy of `sigmoid(logit)` with labels from 0 to 1."""
    if weight is None:
        loss = _C.binary_cross_entropy_with_logits(logit, label, pos_weight)
    else:
        loss = _C.weighted_binary_cross_entropy_with_logits(logit, label, weight, pos_weight)
    return _reduced("binary_cross_entropy_with_logits", loss, reduction)
