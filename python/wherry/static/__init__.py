"""Static mode: build a program once, then run, differentiate and save it."""

from .. import _pickling
from .._core.modes import default_main_program, default_startup_program, program_guard
from .._core.parameter import create_parameter
from .._core.programs import Program
from .._core.tensor import Tensor as Variable
from . import nn
from ._backward import append_backward, gradients
from ._executor import BuildStrategy, CompiledProgram, Executor
from ._inputs import InputSpec, data, name_scope
from ._places import cpu_places, cuda_places, xpu_places
from ._saving import load_inference_model, save_inference_model

__all__ = [
    "BuildStrategy",
    "CompiledProgram",
    "Executor",
    "InputSpec",
    "Program",
    "Variable",
    "append_backward",
    "cpu_places",
    "create_parameter",
    "cuda_places",
    "data",
    "default_main_program",
    "default_startup_program",
    "gradients",
    "load_inference_model",
    "name_scope",
    "nn",
    "program_guard",
    "save_inference_model",
    "xpu_places",
]

_pickling.publish(__name__)
