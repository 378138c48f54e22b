"""Making tensors."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from . import _C, _dtype
from ._dtype import DataType, DTypeLike, or_default
from ._errors import WrongType
from ._place import HOST, PlaceLike, Site, site_of
from ._placing import Placed, brought, home
from ._spellings import aliased, factory, loose_sizes

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from ._tensor import Tensor
    from ._types import Ints, Operand, TensorLike

MAX_RANK = 12


def _from_array(array: NDArray[Any]) -> Tensor:
    """Return a copy of `array` in its own dtype."""
    if array.dtype in _dtype.CODES:
        return _C.from_buffer(np.asarray(array, order="C"), array.dtype, array.shape)
    if array.dtype.kind == "u" and array.itemsize > 2:
        if array.size and array.max() >= 2**63:
            raise ValueError(f"to_tensor: data holds {array.max()}, which does not fit int64")
        array = array.astype(np.int64)
    if array.dtype.name not in _dtype.NUMPY_NAMES:
        raise WrongType(
            f"to_tensor: data must hold numbers of at most 64 bits, but its dtype is {array.dtype}"
        )
    packed = np.asarray(array, array.dtype.newbyteorder("="), order="C")
    return _C.from_buffer(packed, packed.dtype, packed.shape)


def _holds_tensor(data: object) -> bool:
    for _ in range(MAX_RANK + 1):
        if not (isinstance(data, list | tuple) and data):
            return isinstance(data, _C.Handle)
        data = data[0]
    raise ValueError(f"to_tensor: data holds itself, or is nested more than {MAX_RANK} deep")


def _default_for(array: NDArray[Any]) -> DTypeLike | None:
    """Python's floats take the default dtype, and its complex numbers the matching one."""
    if array.dtype == np.float64:
        return or_default(None)
    if array.dtype == np.complex128 and or_default(None) != DataType.FLOAT64:
        return DataType.COMPLEX64
    return None


def _array_at(site: Site, array: NDArray[Any], dtype: DTypeLike | None) -> Tensor:
    if site == HOST == _C.get_place():
        x = _from_array(array)
        return x if dtype is None else x.astype(dtype)
    as_it_is = dtype is None or _dtype.NUMPY_NAMES[_dtype.code_of(dtype)] == array.dtype.name
    with Placed(site if as_it_is else HOST):
        return brought(_from_array(array), site, dtype)


def tensor_at(site: Site, data: TensorLike, dtype: DTypeLike | None = None) -> Tensor:
    """`to_tensor`, on a site."""
    if isinstance(data, _C.Handle):
        detached = _C.detach(data)
        x = brought(detached, site, dtype)
        return _C.cast(x, x.dtype) if x is detached else x
    if isinstance(data, list | tuple) and _holds_tensor(data):
        first = tensor_at(site, data[0], dtype)
        return _C.stack([first, *(tensor_at(site, item, first.dtype) for item in data[1:])], 0)
    try:
        array = np.asarray(data)
    except ValueError as error:
        raise ValueError(f"to_tensor: data is not a regular array: {error}") from None
    if dtype is None and not isinstance(data, np.ndarray | np.generic):
        dtype = _default_for(array)
    return _array_at(site, array, dtype)


def to_tensor(
    data: TensorLike,
    dtype: DTypeLike | None = None,
    place: PlaceLike | None = None,
    stop_gradient: bool = True,
) -> Tensor:
    """Return a copy of `data`, a number, nested list, NumPy array or tensor, with no history.

    Without `place` it is on the current device, wherever `data` is.
    """
    x = tensor_at(site_of(place, "to_tensor"), data, dtype)
    if not stop_gradient:
        x.stop_gradient = False
    return x


def as_tensor(data: TensorLike, dtype: DTypeLike | None = None) -> Tensor:
    """Like `to_tensor`, but a tensor keeps its history and, if its dtype is right, its memory."""
    if not isinstance(data, _C.Handle):
        return to_tensor(data, dtype)
    return data if dtype is None else data.astype(dtype)


def as_tensor_at(site: Site, data: TensorLike, dtype: DTypeLike | None = None) -> Tensor:
    """`as_tensor`, brought to `site`."""
    if isinstance(data, _C.Handle):
        return brought(data, site, dtype)
    return tensor_at(site, data, dtype)


def as_tensor_beside(x: Tensor, data: TensorLike, dtype: DTypeLike | None = None) -> Tensor:
    """`as_tensor`, brought to where `x` is."""
    return as_tensor_at(home(x), data, dtype)


def as_operand(value: object) -> object:
    """Turn a NumPy value or a list into what the extension takes; leave anything else."""
    if isinstance(value, np.generic) and value.dtype.kind in "biufc":
        return value.item()
    return to_tensor(value) if isinstance(value, np.ndarray | list | tuple) else value


@factory
@aliased
def full(
    shape: Ints, fill_value: Operand, dtype: DTypeLike | None = None, name: str | None = None
) -> Tensor:
    """Return a tensor of `shape` filled with `fill_value`."""
    if dtype is None and isinstance(fill_value, bool | np.bool_):
        dtype = DataType.BOOL
    elif dtype is None and isinstance(fill_value, complex | np.complexfloating):
        dtype = DataType.COMPLEX128
    return _C.full(fill_value, or_default(dtype), shape)


@factory
@aliased
@loose_sizes
def zeros(shape: Ints, dtype: DTypeLike | None = None, name: str | None = None) -> Tensor:
    """Return a tensor of zeros."""
    return _C.full(0, or_default(dtype), shape)


@factory
@aliased
@loose_sizes
def ones(shape: Ints, dtype: DTypeLike | None = None, name: str | None = None) -> Tensor:
    """Return a tensor of ones."""
    return _C.full(1, or_default(dtype), shape)


@factory
@aliased
@loose_sizes
def empty(shape: Ints, dtype: DTypeLike | None = None, name: str | None = None) -> Tensor:
    """Return a tensor whose elements are not specified."""
    return zeros(shape, dtype)


@factory
@aliased
def full_like(
    x: Tensor, fill_value: Operand, dtype: DTypeLike | None = None, name: str | None = None
) -> Tensor:
    """Return a tensor like `x` filled with `fill_value`, which for a sparse one must be 0."""
    return _C.full_like(x, fill_value, dtype)


@factory
@aliased
def zeros_like(x: Tensor, dtype: DTypeLike | None = None, name: str | None = None) -> Tensor:
    """Return zeros like `x`."""
    return _C.full_like(x, 0, dtype)


@factory
@aliased
def ones_like(x: Tensor, dtype: DTypeLike | None = None, name: str | None = None) -> Tensor:
    """Return ones like `x`."""
    return _C.full_like(x, 1, dtype)


@factory
@aliased
def empty_like(x: Tensor, dtype: DTypeLike | None = None, name: str | None = None) -> Tensor:
    """Return a tensor like `x` whose elements are not specified."""
    return zeros_like(x, dtype)


@factory
@aliased
def arange(
    start: Operand = 0,
    end: Operand | None = None,
    step: Operand = 1,
    dtype: DTypeLike | None = None,
    name: str | None = None,
) -> Tensor:
    """Return `start`, `start + step`, ... short of `end`; with one bound, count from 0."""
    if end is None:
        start, end = 0, start
    if dtype is None and any(isinstance(bound, float) for bound in (start, end, step)):
        dtype = or_default(None)
    return _C.arange(start, end, step, dtype)


@factory
@aliased
def eye(
    num_rows: int,
    num_columns: int | None = None,
    dtype: DTypeLike | None = None,
    name: str | None = None,
) -> Tensor:
    """Return a matrix with ones on its diagonal."""
    x = zeros([num_rows, num_rows if num_columns is None else num_columns], dtype)
    return _C.diagonal_scatter(x, ones_like(_C.diagonal(x, 0, 0, 1)), 0, 0, 1)


def clone(x: Tensor, name: str | None = None) -> Tensor:
    """Return a differentiable copy."""
    return _C.clone(x)


def assign(x: TensorLike, output: Tensor | None = None) -> Tensor:
    """Return a differentiable copy of `x`, written into `output` if that is given."""
    if output is None:
        return _C.clone(as_tensor(x))
    _C.assign(output, as_tensor_beside(output, x))
    return output
