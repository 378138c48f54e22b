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
_DEFAULT_STREAM = 1  # CUDA's legacy default stream, on which Wherry works


def _optional_bool(operation: str, copy: object) -> bool | None:
    if copy is not None and not isinstance(copy, bool | np.bool_):
        raise TypeError(f"{operation}: copy must be True, False or None, not {copy!r}")
    return None if copy is None else bool(copy)


def _stream_handle(stream: object, on_gpu: bool) -> int:
    """Return the CUDA stream that must wait for Wherry's, or 0 if none has to."""
    if stream is None:
        return 0
    if isinstance(stream, bool) or not isinstance(stream, int | np.integer):
        raise TypeError(f"__dlpack__: stream must be an integer or None, not {stream!r}")
    if stream == -1:
        return 0
    if not on_gpu:
        raise ValueError(f"__dlpack__: only a CUDA device has streams, but stream is {stream}")
    if not 0 < stream < 2**64:
        raise ValueError(
            f"__dlpack__: stream must be None, -1, 1, 2 or a stream's handle, not {stream}"
        )
    return 0 if stream == _DEFAULT_STREAM else int(stream)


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
    """Return a DLPack capsule, as the array API standard describes.

    On a GPU, the consumer's `stream` is made to wait for the work that is queued. The host is not.
    """
    copy = _optional_bool("__dlpack__", copy)
    to_host = dl_device is not None and tuple(dl_device) == _DL_HOST
    if dl_device is not None and not to_host and tuple(dl_device) != dlpack_device(self):
        raise BufferError(
            f"__dlpack__: dl_device must be the tensor's own or the CPU, {_DL_HOST}, "
            f"not {dl_device}"
        )
    handle = _stream_handle(stream, device_of(self)[0] == CUDA and not to_host)
    if not copy and _C.requires_grad(self) and self.is_dense():
        raise BufferError(
            f"__dlpack__: the tensor, of shape {self.shape}, needs a gradient, which cannot "
            "follow it; use detach()"
        )
    versioned = max_version is not None and max_version[0] >= 1
    return _C.to_capsule("__dlpack__", self, versioned, to_host, handle, copy)


def to_dlpack(x: Tensor) -> Any:
    """Return a DLPack capsule that shares the memory of a dense tensor.

    On a GPU, it is ready for work on the default stream.
    """
    if not isinstance(x, _C.Handle):
        raise WrongType(f"to_dlpack: x must be a Tensor, not {type(x).__name__}")
    return _C.to_capsule("to_dlpack", x, False, False, 0, None)


def _request_capsule(producer: Any, target: tuple[int, int] | None, copy: bool | None) -> object:
    """Ask for shared memory, and for a copy only if the producer refuses to share."""
    if getattr(producer, "is_neg", bool)():  # PyTorch would export it without the negation
        raise BufferError("from_dlpack: dlpack has a negation pending; use its resolve_neg()")
    kind = producer.__dlpack_device__()[0] if hasattr(producer, "__dlpack_device__") else None
    stream = {"stream": _DEFAULT_STREAM} if kind == _DEVICE_KINDS[CUDA] else {}
    options: dict[str, object] = {"max_version": _VERSION}
    if target is None or (stream and target[0] == CUDA):
        options |= stream
    else:
        options["dl_device"] = _DL_HOST
    try:
        return producer.__dlpack__(**options, copy=False if copy is False else None)
    except TypeError:
        return producer.__dlpack__(**stream)
    except BufferError:
        if copy is False:
            raise
    return producer.__dlpack__(**options, copy=True)


def from_dlpack(
    dlpack: Any, *, device: PlaceLike | None = None, copy: bool | None = None
) -> Tensor:
    """Return a tensor on the memory of another library's array, or of a DLPack capsule.

    It is where the array is, on the CPU or a CUDA device, unless `device` is given. It is a copy
    only if it must be or `copy` is True. With `copy=False`, having to copy is a `BufferError`.
    """
    copy = _optional_bool("from_dlpack", copy)
    target = None if device is None else resolve_device(device, "from_dlpack")
    if hasattr(dlpack, "__dlpack__"):
        dlpack = _request_capsule(dlpack, target, copy)
    x = _C.from_capsule(dlpack, *target or (-1, 0), copy)
    if target is None or target == device_of(x):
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
