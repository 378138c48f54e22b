"""Layers."""

from .._core.parameter import Parameter
from . import functional, initializer
from .clip import ClipGradByGlobalNorm
from .layer.activation import LeakyReLU, ReLU, ReLU6, Softmax
from .layer.base import Layer
from .layer.common import Dropout, Embedding, Linear
from .layer.container import LayerList, Sequential
from .layer.loss import CrossEntropyLoss
from .layer.norm import BatchNorm1D, BatchNorm2D, BatchNorm3D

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
