"""The spellings that Paddle keeps under `paddle.base`."""

from .. import _pickling
from .._core.parameter import ParamAttr
from .._core.places import CPUPlace, CUDAPlace, XPUPlace
from ..device import is_compiled_with_cuda, is_compiled_with_xpu
from ..static import Executor, Program, default_main_program, default_startup_program, program_guard
from . import core, dygraph, framework

__all__ = [
    "CPUPlace",
    "CUDAPlace",
    "Executor",
    "ParamAttr",
    "Program",
    "XPUPlace",
    "core",
    "default_main_program",
    "default_startup_program",
    "dygraph",
    "framework",
    "is_compiled_with_cuda",
    "is_compiled_with_xpu",
    "program_guard",
]

_pickling.publish(__name__)
