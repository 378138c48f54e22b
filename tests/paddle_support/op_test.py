"""What Paddle's unit tests import as `op_test`.

PYTHONPATH=tests/paddle_support python -m wherry run FILE
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike, NDArray
from operator_case import OpTest as OpTest
from operator_case import as_numbers
from utils import static_guard

import wherry

paddle_static_guard = static_guard


def get_device_place() -> wherry.base.core.Place:
    """The GPU's place. Without one, that of new tensors, which WHERRY_DEVICE may name."""
    return wherry.CUDAPlace(0) if wherry.is_compiled_with_cuda() else wherry.static.Executor().place


def get_places() -> list[wherry.base.core.Place]:
    """Every place that a test should run on."""
    return list(dict.fromkeys([wherry.CPUPlace(), get_device_place()]))


def get_device() -> str | None:
    """The GPU's name. Tests compare devices with it, so it is never "cpu"."""
    return "gpu" if wherry.is_compiled_with_cuda() else None


def is_custom_device() -> bool:
    """Whether a plug-in device is in use."""
    return False


def convert_float_to_uint16(values: ArrayLike) -> NDArray[np.uint16]:
    """The bfloat16 bits of each value, truncated and not rounded."""
    bits = np.asarray(values, dtype=np.float32).view(np.uint32)
    return np.asarray(bits >> 16, dtype=np.uint16)


def convert_uint16_to_float(bits: ArrayLike) -> NDArray[np.float32]:
    """The values of bfloat16 bits."""
    return as_numbers(np.asarray(bits, dtype=np.uint16))


def skip_check_grad_ci(reason: str) -> Callable[[type], type]:
    """Paddle's CI asks each case for a gradient check without this mark; nothing here does."""
    return lambda case: case
