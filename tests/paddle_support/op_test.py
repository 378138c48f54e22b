"""What Paddle's unit tests import as `op_test`, for a machine with a CPU alone.

PYTHONPATH=tests/paddle_support python -m wherry run FILE
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

import wherry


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
