"""Layers."""

from .._parameter import Parameter
from . import functional, initializer
from ._clip import ClipGradByGlobalNorm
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
from ._tables import BatchNorm1D, BatchNorm2D, BatchNorm3D, Embedding

__all__ = [
    "BatchNorm1D",
    "BatchNorm2D",
    "BatchNorm3D",
    "ClipGradByGlobalNorm",
    "CrossEntropyLoss",
    "Dropout",
    "Embedding",
    "Layer",
    "LayerList",
    "LeakyReLU",
    "Linear",
    "Parameter",
    "ReLU",
    "ReLU6",
    "Sequential",
    "Softmax",
    "functional",
    "initializer",
]
