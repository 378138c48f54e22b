"""Activations and losses as functions."""

from ..._ops.elementwise import tanh
from .activation import elu, leaky_relu, log_sigmoid, log_softmax, relu, relu6, sigmoid, softmax
from .common import dropout, embedding, linear
from .loss import binary_cross_entropy_with_logits, cross_entropy, mse_loss
from .norm import batch_norm, normalize

__all__ = [
    "batch_norm",
    "binary_cross_entropy_with_logits",
    "cross_entropy",
    "dropout",
    "elu",
    "embedding",
    "leaky_relu",
    "linear",
    "log_sigmoid",
    "log_softmax",
    "mse_loss",
    "normalize",
    "relu",
    "relu6",
    "sigmoid",
    "softmax",
    "tanh",
]
