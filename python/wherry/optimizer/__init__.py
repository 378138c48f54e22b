"""Optimizers, which update parameters from their gradients.

A training step is `loss.backward()`, `optimizer.step()` and `optimizer.clear_grad()`. In the update
rules, `w` is a parameter, `g` its gradient after clipping and weight decay, `lr` the learning rate,
and `t` the number of the step, from 1. State starts at 0 unless an argument says otherwise.
"""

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
