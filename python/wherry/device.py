"""Where tensors live. This build computes on the CPU."""

from __future__ import annotations

from ._place import CPUPlace, Place, PlaceLike, as_place

__all__ = [
    "get_device",
    "is_compiled_with_cuda",
    "is_compiled_with_rocm",
    "is_compiled_with_xpu",
    "set_device",
]


def set_device(device: PlaceLike) -> Place:
    """Choose the device of new tensors, and return its place."""
    return as_place(device, "set_device")


def get_device() -> str:
    """Return the name of the device of new tensors."""
    return CPUPlace().name


def is_compiled_with_cuda() -> bool:
    """Return whether a CUDA device can be used."""
    return False


def is_compiled_with_rocm() -> bool:
    """Return whether a ROCm device can be used."""
    return False


def is_compiled_with_xpu() -> bool:
    """Return whether an XPU device can be used."""
    return False
