"""Optimizers."""

from .. import _pickling
from . import lr
from ._adaptive import Adadelta, Adagrad, Adamax, Lamb, RMSProp, RowWiseAdagrad
from ._base import Optimizer
from ._rules import SGD, Adam, AdamW, Momentum

__all__ = [
    "SGD",
    "Adadelta",
    "Adagrad",
    "Adam",
    "AdamW",
    "Adamax",
    "Lamb",
    "Momentum",
    "Optimizer",
    "RMSProp",
    "RowWiseAdagrad",
    "lr",
]

_pickling.publish(__name__)
