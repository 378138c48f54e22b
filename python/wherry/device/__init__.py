"""Where tensors live: the CPU, CUDA devices ("gpu") and OpenCL devices ("xpu")."""

from __future__ import annotations

from typing import overload

from .. import _C
from .._core.constants import CPU, CUDA, OPENCL
from .._core.places import CPUPlace as CPUPlace
from .._core.places import Place, PlaceLike, XPUPlace, place_for
from .._core.tensor import Tensor
from . import cuda, xpu
from ._family import Family, count_devices

__all__ = [
    "XPUPlace",
    "cuda",
    "device_count",
    "empty_cache",
    "get_available_device",
    "get_device",
    "get_device_name",
    "host_fallbacks",
    "is_compiled_with_cinn",
    "is_compiled_with_cuda",
    "is_compiled_with_custom_device",
    "is_compiled_with_distribute",
    "is_compiled_with_rocm",
    "is_compiled_with_xpu",
    "max_memory_allocated",
    "memory_allocated",
    "memory_reserved",
    "set_device",
    "synchronize",
    "xpu",
]

_any = Family(None)
device_count = _any.device_count
empty_cache = _any.empty_cache
get_device_name = _any.get_device_name
max_memory_allocated = _any.max_memory_allocated
memory_allocated = _any.memory_allocated
memory_reserved = _any.memory_reserved
synchronize = _any.synchronize


def set_device(device: PlaceLike | int) -> Place:
    """Choose the device of new tensors, for every thread, and return its place."""
    target = _any.resolve(device, "set_device")
    _C.set_place(*target)
    return place_for(target)


@overload
def get_device(input: None = None) -> str: ...
@overload
def get_device(input: Tensor) -> int: ...
def get_device(input: Tensor | None = None) -> str | int:
    """Return the name of the device of new tensors, or a tensor's device number: -1 on the CPU."""
    if input is None:
        return place_for(_C.get_place()).name
    kind, index = _C.place_of(input)
    return -1 if kind == CPU else index


def get_available_device() -> list[str]:
    """Return the names of the devices besides the CPU."""
    counts = {CUDA: count_devices(CUDA), OPENCL: count_devices(OPENCL)}
    devices = [(kind, index) for kind, count in counts.items() for index in range(count)]
    return [place_for(device).name for device in devices]


def host_fallbacks() -> int:
    """Return how many transfers this process has made for steps that only the CPU can take."""
    return _C.host_fallbacks()


def is_compiled_with_cuda() -> bool:
    """Return whether a CUDA device can be used."""
    return count_devices(CUDA) > 0


def is_compiled_with_cinn() -> bool:
    """Return False: Wherry has its own compiler."""
    return False


def is_compiled_with_custom_device(device_type: str) -> bool:
    """Return False: there are no plug-in devices."""
    return False


def is_compiled_with_distribute() -> bool:
    """Return True: `distributed` is always there."""
    return True


def is_compiled_with_rocm() -> bool:
    """Return whether a ROCm device can be used."""
    return False


def is_compiled_with_xpu() -> bool:
    """Return whether an OpenCL device can be used."""
    return _C.device_count(OPENCL) > 0
