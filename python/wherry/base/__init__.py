"""The spellings that Paddle keeps under `paddle.base`."""

from .._mode import Program
from .._place import CPUPlace
from . import core, dygraph, framework

__all__ = ["CPUPlace", "Program", "core", "dygraph", "framework"]
