"""The spellings that Paddle keeps under `paddle.base.framework`."""

from .._core.dtypes import as_dtype as convert_np_dtype_to_dtype_
from .._core.dtypes import as_dtype as convert_nptype_to_datatype_or_vartype
from .._core.modes import in_dynamic_mode
from .._core.modes import in_dynamic_mode as in_dygraph_mode
from ..static import Program, Variable, default_main_program, default_startup_program, program_guard

__all__ = [
    "Program",
    "Variable",
    "convert_np_dtype_to_dtype_",
    "convert_nptype_to_datatype_or_vartype",
    "default_main_program",
    "default_startup_program",
    "in_dygraph_mode",
    "in_dynamic_mode",
    "in_dynamic_or_pir_mode",
    "in_pir_mode",
    "program_guard",
]


def in_pir_mode() -> bool:
    """Return whether operations are appended to a program."""
    return not in_dynamic_mode()


def in_dynamic_or_pir_mode() -> bool:
    """Return True: there is no third mode."""
    return True
