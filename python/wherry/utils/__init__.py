"""Paddle's utilities."""

from . import dlpack

__all__ = ["dlpack"]
