"""Functions of three tensors."""

from .._ops.linalg import addmm

__all__ = ["addmm"]
