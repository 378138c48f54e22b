"""Questions about a tensor."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .. import _C
from .._core.dtypes import DataType, is_real_float
from .._core.sizes import symbolic_shape
from .._core.transfer import device_guard

if TYPE_CHECKING:
    from .._core.tensor import Tensor

NOT_METHODS = ("shape",)


def is_tensor(x: object) -> bool:
    """Return whether `x` is a Tensor."""
    return isinstance(x, _C.Handle)


def is_floating_point(x: Tensor) -> bool:
    """Return whether the dtype is real and floating."""
    return is_real_float(DataType(_C.dtype(x)))


def is_complex(x: Tensor) -> bool:
    """Return whether the dtype is complex."""
    return _C.dtype(x) >= DataType.COMPLEX64.value


def is_integer(x: Tensor) -> bool:
    """Return whether the dtype is an integer one."""
    return DataType.UINT8.value <= _C.dtype(x) <= DataType.INT64.value


def shape(input: Tensor) -> Tensor:
    """Return the sizes as a 1-D int64 tensor; in a program, each run's."""
    with device_guard(input):
        sizes = [_C.full(size, "int64", ()) for size in symbolic_shape(input)]
        return _C.stack(sizes, 0) if sizes else _C.full(0, "int64", [0])


def numel(x: Tensor, name: str | None = None) -> Tensor:
    """Return the number of elements as a 0-D int64 tensor; in a program, each run's."""
    with device_guard(x):
        return _C.full(x.size, "int64", ())
