"""The spellings that Paddle keeps under `paddle.base`."""

from .._parameter import ParamAttr
from .._place import CPUPlace
from ..device import is_compiled_with_cuda
from ..static import Executor, Program, default_main_program, default_startup_program, program_guard
from . import core, dygraph, framework

__all__ = [
    "CPUPlace",
    "Executor",
    "ParamAttr",
    "Program",
    "core",
    "default_main_program",
    "default_startup_program",
    "dygraph",
    "framework",
    "is_compiled_with_cuda",
    "program_guard",
]
