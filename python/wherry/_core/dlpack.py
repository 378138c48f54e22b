"""Sharing the memory of dense tensors with other libraries, through DLPack."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _C
from . import modes
from .constants import CPU, CUDA, OPENCL
from .dtypes import NAMES, NUMPY_DTYPES, DataType
from .errors import WrongType
from .places import HOST, PlaceLike, resolve_device
from .transfer import device_of, to_device

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from .tensor import Tensor

_VERSION = (1, 0)
_DEVICE_KINDS = {CPU: 1, CUDA: 2, OPENCL: 4}
_DL_HOST = (1, 0)


def _optional_bool(operation: str, copy: object) -> bool | None:
    if copy is not None and not isinstance(copy, bool | np.bool_):
        raise TypeError(f"{operation}: copy must be True, False or None, not {copy!r}")
    return None if copy is None else bool(copy)


def _need_host(operation: str, x: Tensor) -> None:
    if device_of(x) != HOST and not _C.is_symbolic(x):
        raise BufferError(
            f"{operation}: the tensor is on {x.place.name}, and only the host's memory can be "
            "shared; use cpu()"
        )


def dlpack_device(self: Tensor) -> tuple[int, int]:
    """Return DLPack's numbers for the tensor's place."""
    kind, index = device_of(self)
    return _DEVICE_KINDS[kind], index


def dlpack_capsule(
    self: Tensor,
    *,
    stream: object = None,
    max_version: tuple[int, int] | None = None,
    dl_device: tuple[int, int] | None = None,
    copy: bool | None = None,
) -> Any:
    """Return a DLPack capsule, as the array API standard describes."""
    copy = _optional_bool("__dlpack__", copy)
    if dl_device is None or tuple(dl_device) == dlpack_device(self):
        _need_host("__dlpack__", self)
    elif tuple(dl_device) != _DL_HOST:
        raise BufferError(f"__dlpack__: dl_device must be the CPU, {_DL_HOST}, not {dl_device}")
    if stream not in (None, -1):
        raise ValueError(f"__dlpack__: the CPU has no streams, but stream is {stream!r}")
    if not copy and _C.requires_grad(self) and self.is_dense():
        raise BufferError(
            f"__dlpack__: the tensor, of shape {self.shape}, needs a gradient, which cannot "
            "follow it; use detach()"
        )
    return _C.to_capsule("__dlpack__", self, max_version is not None and max_version[0] >= 1, copy)


def to_dlpack(x: Tensor) -> Any:
    """Return a DLPack capsule that shares the memory of a dense tensor on the CPU."""
    if not isinstance(x, _C.Handle):
        raise WrongType(f"to_dlpack: x must be a Tensor, not {type(x).__name__}")
    _need_host("to_dlpack", x)
    return _C.to_capsule("to_dlpack", x, False, None)


def _request_capsule(producer: Any, to_host: bool, copy: bool | None) -> object:
    """Ask for shared memory, and for a copy only if the producer refuses to share."""
    if getattr(producer, "is_neg", bool)():  # PyTorch would export it without the negation
        raise BufferError("from_dlpack: dlpack has a negation pending; use its resolve_neg()")
    options: dict[str, object] = {"max_version": _VERSION}
    if to_host:
        options["dl_device"] = _DL_HOST
    try:
        return producer.__dlpack__(**options, copy=False if copy is False else None)
    except TypeError:
        return producer.__dlpack__()
    except BufferError:
        if copy is False:
            raise
    return producer.__dlpack__(**options, copy=True)


def from_dlpack(
    dlpack: Any, *, device: PlaceLike | None = None, copy: bool | None = None
) -> Tensor:
    """Return a tensor on the memory of another library's array, or of a DLPack capsule.

    It is on the CPU unless `device` is given, and a copy only if it must be or `copy` is True.
    With `copy=False`, having to copy is a `BufferError`.
    """
    copy = _optional_bool("from_dlpack", copy)
    target = HOST if device is None else resolve_device(device, "from_dlpack")
    if target != HOST and copy is False:
        raise BufferError(f"from_dlpack: copy is False, but only a copy can be on {device}")
    copy = copy if target == HOST else None
    if hasattr(dlpack, "__dlpack__"):
        dlpack = _request_capsule(dlpack, device is not None, copy)
    x = _C.from_capsule(dlpack, copy)
    if target == HOST:
        return x
    with modes.eager():
        return to_device(x, target)


def as_array(self: Tensor, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
    """Return the elements for NumPy: a copy, unless `copy` is False."""
    if copy is None or copy:
        return self.numpy() if dtype is None else self._values_array().astype(dtype, copy=False)
    _C.need_data(self, "__array__: the tensor")
    code = _C.dtype(self)
    wanted = NUMPY_DTYPES[code] if dtype is None else np.dtype(dtype)
    if wanted != NUMPY_DTYPES[code] or self.dtype == DataType.BFLOAT16 or device_of(self) != HOST:
        raise ValueError(
            f"__array__: copy is False, but a {NAMES[code]} tensor on {self.place.name} becomes "
            f"a {wanted} array only by a copy"
        )
    try:
        return np.from_dlpack(self)
    except BufferError as error:
        raise ValueError(str(error).replace("__dlpack__", "__array__", 1)) from None
