"""Layers for sparse tensors. The activations act on the stored values."""

from ...nn import LeakyReLU, ReLU, ReLU6
from . import functional

__all__ = ["LeakyReLU", "ReLU", "ReLU6", "functional"]
