"""Norms."""

from ._ops.linalg import norm

__all__ = ["norm"]
