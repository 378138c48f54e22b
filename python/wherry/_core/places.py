"""Places: the objects that name devices."""

from __future__ import annotations

import functools
import operator
import re
from typing import TypeAlias

from .. import _C
from .constants import CPU, CUDA, OPENCL

_PREFIXES = {CPU: "cpu", CUDA: "gpu", OPENCL: "xpu"}
_KINDS = {"gpu": CUDA, "cuda": CUDA, "dcu": CUDA, "xpu": OPENCL}

# A device as the extension takes it: its kind and its index. `Place` is the object that users see.
Device: TypeAlias = tuple[int, int]
HOST: Device = (CPU, 0)


class Place:
    """A device."""

    name = ""
    _site: Device = (-1, 0)  # pickles hold this name

    def is_cpu_place(self) -> bool:
        return self._site[0] == CPU

    def is_gpu_place(self) -> bool:
        return self._site[0] == CUDA

    def is_xpu_place(self) -> bool:
        return self._site[0] == OPENCL

    def is_custom_place(self) -> bool:
        return False

    is_cuda_pinned_place = is_custom_place

    def get_device_id(self) -> int:
        return self._site[1]

    gpu_device_id = xpu_device_id = get_device_id

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Place) and self.name == other.name

    _equals = __eq__

    def __hash__(self) -> int:
        return hash(self.name)

    def __repr__(self) -> str:
        return f"Place({self.name})"


class CPUPlace(Place):
    """The CPU."""

    name = "cpu"
    _site = HOST


class _NumberedPlace(Place):
    _kind: int

    def __init__(self, device_id: int) -> None:
        operation = type(self).__name__
        try:
            index = operator.index(device_id)
        except TypeError:
            raise TypeError(
                f"{operation}: device_id must be an integer, not {device_id!r}"
            ) from None
        self._site = checked_device(self._kind, index, operation)
        self.name = f"{_PREFIXES[self._kind]}:{index}"


class CUDAPlace(_NumberedPlace):
    """The CUDA device of that number, which must exist."""

    _kind = CUDA


class XPUPlace(_NumberedPlace):
    """The OpenCL device of that number, which must exist."""

    _kind = OPENCL


PlaceLike: TypeAlias = Place | str


def checked_device(kind: int, index: int, operation: str) -> Device:
    """Return that device if it exists, or raise with the library's reason."""
    if not 0 <= index < 2**31:
        raise ValueError(f"{operation}: there is no device {_PREFIXES[kind]}:{index}")
    try:
        _C.device_name(kind, index)
    except ValueError as error:
        reason = re.sub(r"^\w+: ", "", str(error))
        raise ValueError(f"{operation}: {reason}") from None
    return kind, index


@functools.cache
def place_for(device: Device) -> Place:
    """Return the Place object of a device that exists."""
    kind, index = device
    return CPUPlace() if kind == CPU else (CUDAPlace if kind == CUDA else XPUPlace)(index)


def resolve_device(place: PlaceLike | None, operation: str) -> Device:
    """Return the device that `place` names, which must exist; None is the current one."""
    if place is None:
        return _C.get_place()
    if isinstance(place, Place) and place.name:
        return place._site
    name = place.lower() if isinstance(place, str) else ""
    if name == "cpu":
        return HOST
    parts = re.fullmatch(r"(\w+)(?::([0-9]+))?", name)
    if parts is None or parts[1] not in _KINDS:
        raise ValueError(
            f"{operation}: the device must be a place, 'cpu', 'gpu', 'gpu:N', 'xpu' or 'xpu:N', "
            f"not {place!r}"
        )
    kind = _KINDS[parts[1]]
    return checked_device(kind, int(parts[2] or _C.own_device(kind)), operation)


def as_place(place: PlaceLike | None, operation: str) -> Place:
    """Like `resolve_device`, but return a place."""
    return place_for(resolve_device(place, operation))
