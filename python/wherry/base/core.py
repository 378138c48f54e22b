"""Places and what they support."""

from .._core.dtypes import DataType
from .._core.places import CPUPlace, CUDAPlace, Place, XPUPlace, as_place
from ..device import is_compiled_with_cuda, is_compiled_with_rocm, is_compiled_with_xpu
from . import _eager as eager

__all__ = [
    "CPUPlace",
    "CUDAPlace",
    "DataType",
    "Place",
    "XPUPlace",
    "eager",
    "is_bfloat16_supported",
    "is_compiled_with_cuda",
    "is_compiled_with_rocm",
    "is_compiled_with_xpu",
    "is_float16_supported",
]


def is_float16_supported(place: Place) -> bool:
    """Return True: every place computes with 16-bit floats."""
    as_place(place, "is_float16_supported")
    return True


is_bfloat16_supported = is_float16_supported
