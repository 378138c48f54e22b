"""Layers."""

from . import functional, initializer
from ._layer import Layer
from ._layers import (
    CrossEntropyLoss,
    Dropout,
    LayerList,
    LeakyReLU,
    Linear,
    ReLU,
    ReLU6,
    Sequential,
    Softmax,
)

__all__ = [
    "CrossEntropyLoss",
    "Dropout",
    "Layer",
    "LayerList",
    "LeakyReLU",
    "Linear",
    "ReLU",
    "ReLU6",
    "Sequential",
    "Softmax",
    "functional",
    "initializer",
]
