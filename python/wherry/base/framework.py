"""Questions about the mode, and dtype conversion."""

from .._dtype import as_dtype as convert_np_dtype_to_dtype_
from .._dtype import as_dtype as convert_nptype_to_datatype_or_vartype
from .._mode import in_dynamic_mode
from .._mode import in_dynamic_mode as in_dygraph_mode

__all__ = [
    "convert_np_dtype_to_dtype_",
    "convert_nptype_to_datatype_or_vartype",
    "in_dygraph_mode",
    "in_dynamic_mode",
    "in_dynamic_or_pir_mode",
    "in_pir_mode",
]


def in_pir_mode() -> bool:
    """Return whether operations are appended to a program."""
    return not in_dynamic_mode()


def in_dynamic_or_pir_mode() -> bool:
    """Return True: there is no third mode."""
    return True
