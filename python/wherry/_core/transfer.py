"""The device of new tensors, and moving tensors between devices."""

from __future__ import annotations

import weakref
from collections.abc import Iterable
from typing import TYPE_CHECKING

from .. import _C
from . import dtypes
from .constants import CUDA
from .dtypes import DTypeLike
from .places import HOST, Device, Place, PlaceLike, checked_device, resolve_device

if TYPE_CHECKING:
    from .tensor import Tensor


_kept_on_host: weakref.WeakValueDictionary[int, Tensor] = weakref.WeakValueDictionary()


class DeviceGuard(_C.Switch):
    """Inside a `with` block, this thread makes tensors and runs programs on `device`."""

    __slots__ = ()

    def __init__(self, device: Device) -> None:
        _C.Switch.__init__(self, _C.use_place, *device)


def keep_on_host(x: Tensor) -> Tensor:
    """Have executors leave this 0-D tensor on the CPU, where any device can read it."""
    _kept_on_host[_C.address(x)] = x
    return x


def may_move(x: Tensor) -> bool:
    return _C.address(x) not in _kept_on_host


# A tensor's device. A variable of a program has none yet, and reports the current one.
device_of = _C.place_of


def device_guard(x: Tensor) -> DeviceGuard:
    """Return a guard that makes the device of `x` current for a `with` block."""
    return DeviceGuard(device_of(x))


def common_device(items: Iterable[object]) -> Device | None:
    """Return the device of the tensors among `items`. A 0-D CPU tensor yields to any other."""
    found = None
    for item in items:
        if isinstance(item, _C.Handle):
            x: Tensor = item  # type: ignore[assignment]
            found = device_of(x)
            if found != HOST or _C.rank(x):
                break
    return found


def to_device(x: Tensor, device: Device, dtype: DTypeLike | None = None) -> Tensor:
    """Return `x`, or a differentiable copy, on `device` and in `dtype`.

    A transfer from or to the CPU casts on the CPU, since a device may lack one of the dtypes.
    """
    if dtype is not None and (device != HOST or _C.is_symbolic(x)) and _C.place_of(x) == HOST:
        x = x.astype(dtype)
    if not _C.is_symbolic(x) and _C.place_of(x) != device:
        x = _C.to_place(x, *device)
    return x if dtype is None else x.astype(dtype)


_DTYPE_NAMES = (*dtypes.NAMES, "uint16")


def to(
    self: Tensor,
    device: PlaceLike | DTypeLike | Tensor | None = None,
    dtype: DTypeLike | None = None,
    blocking: bool | None = None,
    *,
    other: Tensor | None = None,
    non_blocking: bool = False,
    copy: bool = False,
) -> Tensor:
    """Return the tensor on a device, in a dtype, or like another tensor; gradients flow back.

    It is the tensor itself if nothing changes, unless `copy`.
    """
    device = other if device is None else device
    if isinstance(device, _C.Handle):
        target, dtype = device_of(device), device.dtype
    elif device is None:
        target = device_of(self)
    elif isinstance(device, Place) or (isinstance(device, str) and device not in _DTYPE_NAMES):
        target = resolve_device(device, "to")
    else:
        target, dtype = device_of(self), device
    result = to_device(self, target, dtype)
    return _C.clone(self) if copy and result is self else result


def cpu(self: Tensor) -> Tensor:
    """Return the tensor on the CPU."""
    return to_device(self, HOST)


def cuda(self: Tensor, device_id: int | None = None, blocking: bool = True) -> Tensor:
    """Return the tensor on a CUDA device: by default the current one, or else this rank's."""
    if device_id is None:
        kind, index = _C.get_place()
        device_id = index if kind == CUDA else _C.own_device(CUDA)
    if not isinstance(device_id, int):
        raise ValueError(f"cuda: device_id must be an integer or None, not {device_id!r}")
    return to_device(self, checked_device(CUDA, device_id, "cuda"))
