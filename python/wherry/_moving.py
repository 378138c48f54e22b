"""The methods that take a tensor to another place."""

from __future__ import annotations

from typing import TYPE_CHECKING

from . import _C, _dtype
from ._place import CUDA, HOST, Place, PlaceLike, existing, site_of
from ._placing import brought, home

if TYPE_CHECKING:
    from ._dtype import DTypeLike
    from ._tensor import Tensor

_DTYPE_NAMES = (*_dtype.NAMES, "uint16")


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
        site, dtype = home(device), device.dtype
    elif device is None:
        site = home(self)
    elif isinstance(device, Place) or (isinstance(device, str) and device not in _DTYPE_NAMES):
        site = site_of(device, "to")
    else:
        site, dtype = home(self), device
    result = brought(self, site, dtype)
    return _C.clone(self) if copy and result is self else result


def cpu(self: Tensor) -> Tensor:
    """Return the tensor on the CPU."""
    return brought(self, HOST)


def cuda(self: Tensor, device_id: int | None = None, blocking: bool = True) -> Tensor:
    """Return the tensor on a CUDA device: by default the current one, or else this rank's."""
    if device_id is None:
        kind, index = _C.get_place()
        device_id = index if kind == CUDA else _C.own_device(CUDA)
    if not isinstance(device_id, int):
        raise ValueError(f"cuda: device_id must be an integer or None, not {device_id!r}")
    return brought(self, existing(CUDA, device_id, "cuda"))
