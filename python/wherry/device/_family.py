"""The functions that `device`, `device.cuda` and `device.xpu` share."""

from __future__ import annotations

import warnings
from typing import TypeAlias

from .. import _C
from .._core.constants import CPU, CUDA
from .._core.places import Device, PlaceLike, checked_device, resolve_device

DeviceLike: TypeAlias = PlaceLike | int | None

_warned = False


def count_devices(kind: int) -> int:
    """For a public function: its caller is warned, once, of a GPU that cannot be used."""
    global _warned
    if kind == CUDA and not _warned and (obstacle := _C.cuda_obstacle()):
        _warned = True
        warnings.warn(f"the GPU cannot be used: {obstacle}", RuntimeWarning, stacklevel=3)
    return _C.device_count(kind)


class Family:
    """The devices of one kind. With None, it is the current device's kind, or CUDA on the CPU."""

    def __init__(self, kind: int | None) -> None:
        self._fixed = kind

    def _kind(self) -> int:
        return self._fixed or _C.get_place()[0] or CUDA

    def resolve(self, device: DeviceLike, operation: str) -> Device:
        if isinstance(device, int) and not isinstance(device, bool):
            return checked_device(self._kind(), device, operation)
        target = resolve_device(device, operation)  # type: ignore[arg-type]
        if self._fixed in (None, target[0]):
            return target
        if device is not None:
            wanted = "a CUDA" if self._fixed == CUDA else "an OpenCL"
            raise ValueError(f"{operation}: device must be {wanted} device, not {device!r}")
        return checked_device(self._kind(), _C.own_device(self._kind()), operation)

    def _memory(self, device: DeviceLike, operation: str) -> tuple[int, int, int]:
        target = self.resolve(device, operation)
        if target[0] == CPU:
            raise ValueError(f"{operation}: device must be a GPU or an XPU, not the CPU")
        return _C.device_memory(*target)

    def device_count(self) -> int:
        """Return the number of devices of this kind."""
        return count_devices(self._kind())

    def get_device_name(self, device: DeviceLike = None) -> str:
        """Return the name that the driver gives the device."""
        return _C.device_name(*self.resolve(device, "get_device_name"))

    def synchronize(self, device: DeviceLike = None) -> None:
        """Wait until the device has finished its work."""
        _C.synchronize(*self.resolve(device, "synchronize"))

    def memory_allocated(self, device: DeviceLike = None) -> int:
        """Return the bytes that are in use."""
        return self._memory(device, "memory_allocated")[0]

    def memory_reserved(self, device: DeviceLike = None) -> int:
        """Return the bytes that are in use or kept for reuse."""
        return sum(self._memory(device, "memory_reserved")[:2])

    def max_memory_allocated(self, device: DeviceLike = None) -> int:
        """Return the most bytes that have been in use at once."""
        return self._memory(device, "max_memory_allocated")[2]

    def empty_cache(self, device: DeviceLike = None) -> None:
        """Give the memory that is kept for reuse back to the driver."""
        if device is not None or self.device_count():
            _C.release_device_memory(*self.resolve(device, "empty_cache"))
