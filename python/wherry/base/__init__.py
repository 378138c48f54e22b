"""The spellings that Paddle keeps under `paddle.base`."""

from .._place import CPUPlace
from ..static import Executor, Program, default_main_program, default_startup_program, program_guard
from . import core, dygraph, framework

__all__ = [
    "CPUPlace",
    "Executor",
    "Program",
    "core",
    "default_main_program",
    "default_startup_program",
    "dygraph",
    "framework",
    "program_guard",
]
