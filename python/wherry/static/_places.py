"""Lists of places."""

from __future__ import annotations

from collections.abc import Sequence

from .. import _C
from .._core.constants import CUDA, OPENCL
from .._core.places import CPUPlace, Place, checked_device, place_for


def _places(operation: str, kind: int, device_ids: Sequence[int] | int | None) -> list[Place]:
    if device_ids is None:
        device_ids = range(max(_C.device_count(kind), 1))  # having none is an error
    numbers = [device_ids] if isinstance(device_ids, int) else device_ids
    return [place_for(checked_device(kind, number, operation)) for number in numbers]


def cpu_places(device_count: int | None = None) -> list[Place]:
    """Return that many CPU places; by default one."""
    return [CPUPlace()] * (1 if device_count is None else device_count)


def cuda_places(device_ids: Sequence[int] | int | None = None) -> list[Place]:
    """Return the places of those CUDA devices; by default of all."""
    return _places("cuda_places", CUDA, device_ids)


def xpu_places(device_ids: Sequence[int] | int | None = None) -> list[Place]:
    """Return the places of those OpenCL devices; by default of all."""
    return _places("xpu_places", OPENCL, device_ids)
