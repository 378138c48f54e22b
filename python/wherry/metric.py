"""Measures of a classifier, gathered over batches, and of rankings. They take tensors or arrays."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from . import _pickling
from ._core.dtypes import DataType
from ._core.errors import FailedCheck
from ._core.tensor import Tensor
from ._core.types import TensorLike
from ._ops.creation import assign, ones_like, to_tensor
from .graph.metrics import (
    _on_host,
    hit_rate_at_k,
    hits_at_k,
    mean_reciprocal_rank,
    mrr_at_k,
    ndcg_at_k,
    precision_at_k,
    recall_at_k,
)

__all__ = [
    "Accuracy",
    "Auc",
    "Metric",
    "Precision",
    "Recall",
    "accuracy",
    "hit_rate_at_k",
    "hits_at_k",
    "mean_reciprocal_rank",
    "mrr_at_k",
    "ndcg_at_k",
    "precision_at_k",
    "recall_at_k",
]


def _dense(data: TensorLike) -> Tensor:
    return to_tensor(data).to_dense()


def _paired(operation: str, preds: Tensor, labels: TensorLike) -> tuple[Tensor, Tensor]:
    scores, classes = preds.reshape([-1]), _dense(labels).reshape([-1])
    if scores.shape != classes.shape:
        raise ValueError(
            f"{operation}: preds has {len(scores)} samples, but labels has {len(classes)}"
        )
    return scores, classes.astype("float64")


def _hits(operation: str, scores: Tensor, label: Tensor, k: int) -> Tensor:
    """Return [..., k]: whether the class with each of the best scores is the label."""
    if label.ndim == scores.ndim - 1:
        label = label.unsqueeze(-1)
    if label.ndim != scores.ndim or label.shape[-1] != 1 or _differ(label, scores):
        raise ValueError(
            f"{operation}: label has the shape {label.shape}, and not one class for each row of "
            f"scores {scores.shape}"
        )
    return scores.detach().topk(k)[1] == label.astype("int64")


def _differ(label: Tensor, scores: Tensor) -> bool:
    pairs = zip(label.shape[:-1], scores.shape[:-1], strict=True)
    return any(a != -1 and b != -1 and a != b for a, b in pairs)


def accuracy(
    input: Tensor,
    label: Tensor,
    k: int = 1,
    correct: Tensor | None = None,
    total: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """Return the share of rows whose label is among their `k` best scores.

    Args:
        input: The scores, [samples, classes].
        label: Class numbers, [samples, 1] or [samples].
        k: How many of a row's best scores count.
        correct: Receives the number of those rows.
        total: Receives the number of all rows.

    Returns:
        A 0-D float32.

    Examples:
        >>> scores = wherry.to_tensor([[0.9, 0.1], [0.4, 0.6]])
        >>> wherry.metric.accuracy(scores, wherry.to_tensor([0, 0])).item()
        0.5
    """
    hits = _hits("accuracy", input.to_dense(), label.to_dense(), k).any(-1)
    found, rows = hits.sum(), ones_like(hits).sum()
    for count, out in (found, correct), (rows, total):
        if out is not None:
            assign(count.astype(out.dtype).expand(out.shape), out)
    return found.astype("float32") / rows.clip(min=1).astype("float32")


class Metric(ABC):
    """The base class of measures that are gathered over batches.

    Call `update(compute(...))` for each batch, and then `accumulate()`. A subclass defines `reset`,
    `update`, `accumulate` and `name`; by default `compute` returns its arguments as a tuple.
    """

    @abstractmethod
    def reset(self) -> None:
        """Forget all batches."""

    @abstractmethod
    def update(self, *args: Any, **kwargs: Any) -> Any:
        """Take in a batch."""

    @abstractmethod
    def accumulate(self) -> Any:
        """Return the measure of all batches since `reset`."""

    @abstractmethod
    def name(self) -> Any:
        """Return the name of what `accumulate` gives."""

    def compute(self, *args: Any, **kwargs: Any) -> Any:
        """Turn a model's outputs and the labels into the arguments of `update`."""
        return args


def _one_or_all(values: list[float]) -> float | list[float]:
    return values[0] if len(values) == 1 else values


def _ratio(part: float, whole: float) -> float:
    return part / whole if whole else 0.0


class Accuracy(Metric):
    """The share of samples whose label is among the k best scores, for each k of `topk`.

    Args:
        topk: The values of k, each 1 or more.
        name: What `name()` gives, "acc" by default. If a k is above 1, each has a suffix such as
            "_top5".

    Examples:
        >>> scores = wherry.to_tensor([[0.7, 0.2, 0.1], [0.5, 0.4, 0.1]])
        >>> metric = wherry.metric.Accuracy(topk=(1, 2))
        >>> of_batch = metric.update(metric.compute(scores, wherry.to_tensor([0, 1])))
        >>> metric.name(), metric.accumulate()
        (['acc_top1', 'acc_top2'], [0.5, 1.0])
    """

    total: list[float]
    count: list[int]

    def __init__(self, topk: Sequence[int] = (1,), name: str | None = None) -> None:
        if min(topk, default=0) < 1:
            raise ValueError(f"Accuracy: topk must hold positive integers, not {topk!r}")
        self.topk, self.maxk, name = topk, max(topk), name or "acc"
        self._name = [name] if self.maxk == 1 else [f"{name}_top{k}" for k in topk]
        self.reset()

    def compute(self, pred: Tensor, label: Tensor, *args: Any) -> Tensor:
        """Find where each label ranks among its sample's scores.

        Args:
            pred: The scores, [..., classes].
            label: Class numbers, [..., 1] or [...]; or one-hot, like `pred`.
            *args: Ignored.

        Returns:
            float32 [..., min(max(topk), classes)], with 1 at the label's rank and 0 elsewhere.
        """
        pred, label = pred.to_dense(), label.to_dense()
        if label.ndim == pred.ndim and label.shape[-1] != 1:
            label = label.argmax(-1, keepdim=True)
        k = self.maxk if pred.shape[-1] == -1 else min(self.maxk, pred.shape[-1])
        return _hits("Accuracy", pred, label, k).astype("float32")

    def update(self, correct: TensorLike, *args: Any) -> float | list[float]:
        """Take in what `compute` gave, and return that batch's accuracy."""
        with _on_host():
            hits = _dense(correct)
            found = [float(hits[..., :k].astype("float64").sum()) for k in self.topk]
            rows = int(hits[..., 0].numel())
        self.total = [sum(pair) for pair in zip(self.total, found, strict=True)]
        self.count = [count + rows for count in self.count]
        return _one_or_all([_ratio(each, rows) for each in found])

    def reset(self) -> None:
        """Forget all batches."""
        self.total = [0.0] * len(self.topk)
        self.count = [0] * len(self.topk)

    def accumulate(self) -> float | list[float]:
        """Return the accuracy so far, or a list of them if there are several k."""
        return _one_or_all(list(map(_ratio, self.total, self.count)))

    def name(self) -> list[str]:
        """Return a name for each k."""
        return self._name


class Precision(Metric):
    """The share of predicted positives whose label is 1, `tp / (tp + fp)`.

    A probability of 0.5 or more predicts a positive.

    Args:
        name: What `name()` gives.

    Examples:
        >>> metric = wherry.metric.Precision()
        >>> metric.update([0.9, 0.6, 0.2], [1, 0, 1])
        >>> metric.tp, metric.fp, metric.accumulate()
        (1, 1, 0.5)
    """

    def __init__(self, name: str = "precision") -> None:
        self._name = name
        self.reset()

    def update(self, preds: TensorLike, labels: TensorLike) -> None:
        """Take in a probability and a label for each sample, each [samples] or [samples, 1]."""
        with _on_host():
            scores, classes = _paired("Precision", _dense(preds).astype("float64"), labels)
            chosen = (scores >= 0.5) & (scores < 1.5)
            self.tp += int((chosen & (classes == 1)).sum())
            self.fp += int((chosen & (classes != 1)).sum())

    def reset(self) -> None:
        """Forget all batches."""
        self.tp, self.fp = 0, 0

    def accumulate(self) -> float:
        """Return the precision so far; 0 if nothing was predicted positive."""
        return _ratio(self.tp, self.tp + self.fp)

    def name(self) -> str:
        """Return the metric's name."""
        return self._name


class Recall(Metric):
    """The share of samples with label 1 that are predicted so, `tp / (tp + fn)`.

    A probability above 0.5 predicts a positive. Unlike in `Precision`, 0.5 itself does not.

    Args:
        name: What `name()` gives.

    Examples:
        >>> metric = wherry.metric.Recall()
        >>> metric.update([0.9, 0.6, 0.2], [1, 0, 1])
        >>> metric.tp, metric.fn, metric.accumulate()
        (1, 1, 0.5)
    """

    def __init__(self, name: str = "recall") -> None:
        self._name = name
        self.reset()

    def update(self, preds: TensorLike, labels: TensorLike) -> None:
        """Take in a probability and a label for each sample, each [samples] or [samples, 1]."""
        with _on_host():
            scores, classes = _paired("Recall", _dense(preds).astype("float64"), labels)
            chosen = (scores > 0.5) & (scores < 1.5)
            self.tp += int((chosen & (classes == 1)).sum())
            self.fn += int((~chosen & (classes == 1)).sum())

    def reset(self) -> None:
        """Forget all batches."""
        self.tp, self.fn = 0, 0

    def accumulate(self) -> float:
        """Return the recall so far; 0 if no label was 1."""
        return _ratio(self.tp, self.tp + self.fn)

    def name(self) -> str:
        """Return the metric's name."""
        return self._name


class Auc(Metric):
    """The area under the ROC curve, which is the chance that a positive scores above a negative.

    Args:
        curve: Must be "ROC".
        num_thresholds: Scores are rounded down to multiples of `1 / num_thresholds`, and a tie
            counts half.
        name: What `name()` gives.

    Examples:
        >>> metric = wherry.metric.Auc()
        >>> metric.update([[0.9, 0.1], [0.4, 0.6], [0.7, 0.3], [0.2, 0.8]], [0, 0, 1, 1])
        >>> metric.accumulate()  # the positive is ahead in three of the four pairs
        0.75
    """

    # The samples of each class in each bin, as arrays, which programs sum over ranks.
    _stat_pos: Any
    _stat_neg: Any

    def __init__(self, curve: str = "ROC", num_thresholds: int = 4095, name: str = "auc") -> None:
        if curve != "ROC":
            raise ValueError(f"Auc: curve must be 'ROC', not {curve!r}")
        if num_thresholds < 1:
            raise ValueError(f"Auc: num_thresholds must be positive, but is {num_thresholds}")
        self._curve, self._num_thresholds, self._name = curve, num_thresholds, name
        self.reset()

    def update(self, preds: TensorLike, labels: TensorLike) -> None:
        """Take in a batch.

        Args:
            preds: [samples, 2], whose column 1 is the chance of a positive, from 0 to 1.
            labels: [samples] or [samples, 1]. Any label but 0 is positive.
        """
        size = self._num_thresholds + 1
        with _on_host():
            table = _dense(preds)
            if table.ndim < 2 or table.shape[1] < 2:
                raise ValueError(f"Auc: preds must be [samples, 2], not {table.shape}")
            scores, classes = _paired("Auc", table[:, 1], labels)
            narrow = scores.dtype in (DataType.FLOAT16, DataType.BFLOAT16)
            scaled = (scores.astype("float32") if narrow else scores) * self._num_thresholds
            if not (inside := (scaled > -1) & (scaled < size)).all():
                raise FailedCheck(
                    f"Auc: preds must be from 0 to 1, but holds {scores[~inside][0].item()}"
                )
            bins = scaled.astype("int64") + (classes != 0).astype("int64") * size
            counts = bins.bincount(minlength=2 * size).astype("float64")
            self._stat_neg = (to_tensor(self._stat_neg) + counts[:size]).numpy()
            self._stat_pos = (to_tensor(self._stat_pos) + counts[size:]).numpy()

    def reset(self) -> None:
        """Forget all batches."""
        self._stat_pos = np.zeros(self._num_thresholds + 1)
        self._stat_neg = np.zeros(self._num_thresholds + 1)

    def accumulate(self) -> float:
        """Return the area so far; 0 until both classes have been seen."""
        with _on_host():
            positives, negatives = (
                to_tensor(x, "float64") for x in (self._stat_pos, self._stat_neg)
            )
            won = (positives * (negatives.cumsum() - negatives / 2)).sum()
            return _ratio(float(won), float(positives.sum() * negatives.sum()))

    def name(self) -> str:
        """Return the metric's name."""
        return self._name


_pickling.publish(__name__)
