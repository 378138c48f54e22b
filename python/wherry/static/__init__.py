"""Static mode: build a program once, then run, differentiate and save it."""

from .._mode import default_main_program, default_startup_program, program_guard
from .._parameter import create_parameter
from .._program import Program
from ._backward import append_backward, gradients
from ._executor import BuildStrategy, CompiledProgram, Executor
from ._inputs import InputSpec, data
from ._saving import load_inference_model, save_inference_model

__all__ = [
    "BuildStrategy",
    "CompiledProgram",
    "Executor",
    "InputSpec",
    "Program",
    "append_backward",
    "create_parameter",
    "data",
    "default_main_program",
    "default_startup_program",
    "gradients",
    "load_inference_model",
    "program_guard",
    "save_inference_model",
]
