"""The sparse layers as functions."""

from ...nn.functional import leaky_relu, relu, relu6

__all__ = ["leaky_relu", "relu", "relu6"]
