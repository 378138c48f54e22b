"""Functions of three tensors."""

from .._reduction import addmm

__all__ = ["addmm"]
