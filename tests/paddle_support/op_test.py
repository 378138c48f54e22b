"""What Paddle's unit tests import as `op_test`, for a machine with a CPU alone.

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


def get_places() -> list[wherry.CPUPlace]:
    """Every place that a test should run on."""
    return [wherry.CPUPlace()]


def get_device_place() -> wherry.CPUPlace:
    """The accelerator's place, or the CPU's where there is none."""
    return wherry.CPUPlace()


def get_device() -> str | None:
    """The accelerator's name. Tests compare devices with it, so it is never "cpu"."""
    return None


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
