"""Tensors in pickles.

Pickles are stored data. They name `wherry._pickling.restore`, which must keep that name and go on
reading every version. Version 1 holds only built-in values: a dense part is its dtype's name, its
shape and its packed little-endian bytes.
"""

from __future__ import annotations

import pickle
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _C, _dtype, _mode
from ._errors import WrongType
from ._place import HOST, site_of
from ._placing import Placed, brought
from ._tensor import Tensor
from .autograd import no_grad

if TYPE_CHECKING:
    from collections.abc import Sequence

_VERSION = 1
_PARTS = {"dense": 1, "coo": 2, "csr": 3}


def _packed(x: Tensor, protocol: int) -> tuple[str, list[int], object]:
    data = x.numpy().reshape(-1).view(np.uint8).data
    content = pickle.PickleBuffer(data) if protocol >= 5 else data.tobytes()
    return _dtype.NAMES[x.dtype.value], x.shape, content


def reduce(x: Tensor, protocol: int) -> tuple[Any, ...]:
    """Return what `__reduce_ex__` does."""
    if _C.is_symbolic(x):
        raise WrongType(f"pickle: {x!r} belongs to a program, and has no value; fetch it")
    with _mode.eager(), no_grad():
        if x.is_dense():
            layout, parts = "dense", [x]
        elif x.is_sparse_coo():
            layout, parts = "coo", [x.indices(), x.values()]
        else:
            layout, parts = "csr", [x.crows(), x.cols(), x.values()]
        packed = [_packed(part, protocol) for part in parts]
    fields = type(x), layout, x.shape, packed, x.place.name, x.stop_gradient
    return restore, (_VERSION, *fields), x.__getstate__() or None


def _unpacked(dtype: str, shape: Sequence[int], content: object) -> Tensor:
    return _C.from_buffer(content, _dtype.as_dtype(dtype), list(shape))


def _assembled(layout: str, shape: list[int], packed: Sequence[Any]) -> Tensor:
    if _PARTS.get(layout) != len(packed):
        raise ValueError(f"there is no layout {layout!r} of {len(packed)} parts")
    parts = [_unpacked(*part) for part in packed]
    if layout == "coo":
        return _C.sparse_coo_tensor(parts[0], parts[1], shape)
    if layout == "csr":
        return _C.sparse_csr_tensor(parts[0], parts[1], parts[2], shape)
    if parts[0].shape != shape:
        raise ValueError(f"its shape is {shape}, but that of its data is {parts[0].shape}")
    return parts[0]


def restore(version: int, *fields: Any) -> Tensor:
    """Return a pickled tensor, after the checks that any new tensor gets."""
    if version != _VERSION:
        raise ValueError(
            f"unpickle: the tensor has format version {version!r}, and this release reads "
            f"{_VERSION}"
        )
    with _mode.eager(), Placed(HOST):
        try:
            cls, layout, shape, packed, place, stop_gradient = fields
            if not issubclass(cls, Tensor):
                raise TypeError(f"{cls!r} is not a class of tensors")
            x = _assembled(layout, list(shape), packed)
        except (TypeError, ValueError, OverflowError, BufferError) as error:
            raise ValueError(f"unpickle: the tensor is damaged: {error}") from None
        x = brought(x, site_of(place, "unpickle"))
        x.stop_gradient = stop_gradient
    return cls._of(x)  # type: ignore[no-any-return]
