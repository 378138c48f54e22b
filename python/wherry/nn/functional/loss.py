"""Losses."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ... import _C
from ._casts import _dense, _is_sparse, _widened

if TYPE_CHECKING:
    from ..._core.tensor import Tensor


_REDUCTIONS = ("none", "mean", "sum")


def _reduction_code(operation: str, reduction: str) -> int:
    if reduction not in _REDUCTIONS:
        raise ValueError(f"{operation}: reduction must be one of {_REDUCTIONS}, not {reduction!r}")
    return _REDUCTIONS.index(reduction)


def _reduced(operation: str, loss: Tensor, reduction: str) -> Tensor:
    code = _reduction_code(operation, reduction)
    return (_C.mean, _C.sum)[code - 1](loss, None, False) if code else loss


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
    code = _reduction_code("cross_entropy", reduction)
    return _C.cross_entropy(
        input, label, weight, ignore_index, code, soft_label, axis, use_softmax, label_smoothing
    )


def mse_loss(
    input: Tensor, label: Tensor, reduction: str = "mean", name: str | None = None
) -> Tensor:
    """Return the squared error. It is sparse until it is reduced, if both operands are."""
    if _is_sparse(input) != _is_sparse(label):
        input, label = _dense(input), _dense(label)
    errors = _C.subtract(input, label)
    loss = _reduced("mse_loss", _C.square(wide := _widened(errors)), reduction)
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
