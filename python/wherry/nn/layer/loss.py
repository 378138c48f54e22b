"""Losses as layers."""

from __future__ import annotations

from ..._core.tensor import Tensor
from .. import functional
from .base import Layer


class CrossEntropyLoss(Layer):
    """`functional.cross_entropy`."""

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
