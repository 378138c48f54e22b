"""Paddle's utilities."""

from .. import _pickling
from . import dlpack

__all__ = ["dlpack"]

_pickling.publish(__name__)
