"""Questions about a tensor."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .. import _C
from .._core.arguments import wrap_axis
from .._core.dtypes import NUMPY_DTYPES, DataType, is_real_float
from .._core.sizes import product, symbolic_shape
from .._core.transfer import device_guard

if TYPE_CHECKING:
    from .._core.tensor import Tensor

NOT_METHODS = ("shape",)
NOT_EXPORTED = ("contiguous", "element_size", "is_contiguous", "ndimension", "stride")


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


def rank(input: Tensor) -> Tensor:
    """Return the number of axes as a 0-D int32 tensor."""
    with device_guard(input):
        return _C.full(_C.rank(input), "int32", ())


def ndimension(x: Tensor) -> int:
    """Return the number of axes."""
    return _C.rank(x)


def is_empty(x: Tensor, name: str | None = None) -> Tensor:
    """Return whether there are no elements, as a 0-D tensor."""
    return numel(x) == 0


def element_size(x: Tensor) -> int:
    """Return the bytes of one element."""
    return NUMPY_DTYPES[_C.dtype(x)].itemsize


def stride(x: Tensor, dim: int | None = None) -> int | list[int]:
    """Return the distance in elements between neighbours on each axis, or on one."""
    if dim is None:
        return [_C.stride(x, axis) for axis in range(x.ndim)]
    return _C.stride(x, wrap_axis("stride", dim, x.ndim))


def is_contiguous(x: Tensor) -> bool:
    """Return whether the memory is row-major with no gaps. Sparse tensors and variables count."""
    if x.is_sparse() or _C.is_symbolic(x) or x.size == 0:
        return True
    sizes = _C.shape(x)
    return all(n == 1 or _C.stride(x, d) == product(sizes[d + 1 :]) for d, n in enumerate(sizes))


def contiguous(x: Tensor) -> Tensor:
    """Return the tensor if it is contiguous, and otherwise a copy."""
    return x if is_contiguous(x) else _C.clone(x)
