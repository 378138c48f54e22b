"""Layers for sparse tensors. The activations act on the stored values."""

from ...nn import Dropout, LeakyReLU, ReLU, ReLU6, Softmax
from . import functional
from ._layers import BatchNorm, Conv2D, Conv3D, MaxPool3D, SubmConv2D, SubmConv3D, SyncBatchNorm

__all__ = [
    "BatchNorm",
    "Conv2D",
    "Conv3D",
    "Dropout",
    "LeakyReLU",
    "MaxPool3D",
    "ReLU",
    "ReLU6",
    "Softmax",
    "SubmConv2D",
    "SubmConv3D",
    "SyncBatchNorm",
    "functional",
]
