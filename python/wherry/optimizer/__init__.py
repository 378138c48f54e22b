"""Optimizers."""

from ._base import Optimizer
from ._rules import SGD, Adam, AdamW

__all__ = ["SGD", "Adam", "AdamW", "Optimizer"]
