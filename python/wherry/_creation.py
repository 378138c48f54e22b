"""Making tensors."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from . import _C, _dtype, _mode
from ._dtype import DataType, DTypeLike, or_default
from ._errors import WrongType
from ._fitting import check_fit, check_tensor_fit, is_uint16, means_bits
from ._place import HOST, PlaceLike, Site, site_of
from ._placing import Placed, brought, home
from ._size import Size, variable_of
from ._spellings import aliased, factory, loose_sizes

if TYPE_CHECKING:
    from collections.abc import Sequence

    from numpy.typing import NDArray

    from ._tensor import Tensor
    from ._types import Ints, Operand, TensorLike

MAX_RANK = 12

_DATA = "to_tensor: data"  # what an error is about, unless the caller knows better
_DOUBLES = (DataType.FLOAT64.value, DataType.COMPLEX128.value)
# The extension's parameters whose elements are written into a tensor, and so take its dtype.
_STORED = ("value", "values", "fill_value", "padding_value")


def _from_array(array: NDArray[Any], what: str) -> Tensor:
    """Return a copy of `array` in its own dtype; uint16 is the bits of bfloat16."""
    if array.dtype in _dtype.CODES:
        return _C.from_buffer(np.asarray(array, order="C"), array.dtype, array.shape)
    if array.dtype.kind == "u" and array.itemsize > 2:
        check_fit(array, DataType.INT64, what)
        array = array.astype(np.int64)
    if array.dtype.name not in _dtype.NUMPY_NAMES:
        raise WrongType(
            f"{what} must hold numbers of at most 64 bits, but its dtype is {array.dtype}"
        )
    packed = np.asarray(array, array.dtype.newbyteorder("="), order="C")
    return _C.from_buffer(packed, packed.dtype, packed.shape)


def _first_item(data: object, what: str) -> object:
    for _ in range(MAX_RANK + 1):
        if not (isinstance(data, list | tuple) and data):
            return data
        sizes = [item for item in data if isinstance(item, Size)] if _mode.state.static else ()
        data = sizes or data
        data = data[0]
    raise ValueError(f"{what} holds itself, or is nested more than {MAX_RANK} deep")


def _default_for(array: NDArray[Any]) -> DTypeLike | None:
    """Python's floats take the default dtype, and its complex numbers the matching one."""
    if array.dtype == np.float64:
        return or_default(None)
    if array.dtype == np.complex128 and or_default(None) != DataType.FLOAT64:
        return DataType.COMPLEX64
    return None


def _as_array(data: object, what: str) -> NDArray[Any]:
    try:
        return np.asarray(data)
    except ValueError as error:
        raise ValueError(f"{what} is not a regular array: {error}") from None


def _array_at(site: Site, array: NDArray[Any], dtype: DTypeLike | None, what: str) -> Tensor:
    if array.dtype.char == "H" and not means_bits(dtype, what):
        array = array.astype(np.int32)
    if dtype is not None:
        check_fit(array, dtype, what)
    if site == HOST == _C.get_place():
        x = _from_array(array, what)
        return x if dtype is None else x.astype(dtype)
    as_it_is = dtype is None or _dtype.NUMPY_NAMES[_dtype.code_of(dtype)] == array.dtype.name
    with Placed(site if as_it_is else HOST):
        return brought(_from_array(array, what), site, dtype)


def _stacked(site: Site, items: Sequence[Any], dtype: DTypeLike | None, what: str) -> Tensor:
    """Without `dtype`, it is one that holds every item. A Python number counts by its kind."""
    parts = [tensor_at(site, item, dtype, what) for item in items]
    if len({x.dtype for x in parts}) > 1:
        common = parts[0].dtype
        for item, x in zip(items, parts, strict=True):
            is_number = type(_first_item(item, what)) in (bool, int, float, complex, Size)
            if not is_number or _dtype.kind_of(x.dtype) > _dtype.kind_of(common):
                common = _dtype.promoted(common, x.dtype)
        parts = [tensor_at(site, item, common, what) for item in items]
    return _C.stack(parts, 0)


def tensor_at(
    site: Site, data: TensorLike, dtype: DTypeLike | None = None, what: str = _DATA
) -> Tensor:
    """`to_tensor`, on a site. An error begins with `what`, the operation and its argument."""
    if isinstance(data, _C.Handle):
        detached = _C.detach(data)
        x = as_tensor_at(site, detached, dtype, what)
        return _C.cast(x, x.dtype) if x is detached else x
    if isinstance(data, Size):
        number = variable_of(data)
        return _C.cast(
            number, dtype or (or_default(None) if number.is_floating_point() else "int64")
        )
    if isinstance(data, list | tuple) and isinstance(_first_item(data, what), _C.Handle | Size):
        return _stacked(site, data, dtype, what)
    array = _as_array(data, what)
    if dtype is None and not isinstance(data, np.ndarray | np.generic):
        dtype = _default_for(array)
    return _array_at(site, array, dtype, what)


def index_at(site: Site, data: TensorLike, what: str) -> Tensor:
    """`tensor_at` for positions, which cannot be bfloat16: NumPy's uint16 is their numbers."""
    widened = is_uint16(_first_item(data, what)) and is_uint16(_as_array(data, what))
    return tensor_at(site, data, DataType.INT64 if widened else None, what)


def to_tensor(
    data: TensorLike,
    dtype: DTypeLike | None = None,
    place: PlaceLike | None = None,
    stop_gradient: bool = True,
) -> Tensor:
    """Return a copy of `data`, a number, nested list, NumPy array or tensor, with no history.

    Without `place` it is on the current device, wherever `data` is. A number outside the range of
    an integer `dtype` is an error. NumPy's uint16 needs a `dtype`: with "bfloat16" it is that
    type's bits, and with any other its numbers.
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


def as_tensor_at(
    site: Site, data: TensorLike, dtype: DTypeLike | None = None, what: str = _DATA
) -> Tensor:
    """`as_tensor`, brought to `site`."""
    if not isinstance(data, _C.Handle):
        return tensor_at(site, data, dtype, what)
    if dtype is not None:
        check_tensor_fit(data, dtype, what)
    return brought(data, site, dtype)


def as_tensor_beside(
    x: Tensor, data: TensorLike, dtype: DTypeLike | None = None, what: str = _DATA
) -> Tensor:
    """`as_tensor`, brought to where `x` is."""
    return as_tensor_at(home(x), data, dtype, what)


def as_operand(value: object, met: int, operation: str, parameter: str) -> object:
    """Turn a NumPy value or a list into what the extension takes; leave anything else.

    `met` is the number of the dtype that the call names or its tensor has; negative with neither.
    """
    if isinstance(value, Size):
        return variable_of(value)
    may_be_bits = met == DataType.BFLOAT16.value and is_uint16(value)
    if isinstance(value, np.generic) and value.dtype.kind in "biufc" and not may_be_bits:
        return value.item()
    if not isinstance(value, np.ndarray | np.uint16 | list | tuple):
        return value
    site, what = site_of(None, operation), f"{operation}: {parameter}"
    if parameter in _STORED and met >= 0:
        return tensor_at(site, value, _dtype.BY_CODE[met], what)
    if met in _DOUBLES and not isinstance(_first_item(value, what), _C.Handle | Size):
        value = _as_array(value, what)  # which keeps Python's floats whole
    return tensor_at(site, value, None, what)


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
    if isinstance(fill_value, _C.Handle):
        check_tensor_fit(fill_value, or_default(dtype), "full: fill_value")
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
    if isinstance(fill_value, _C.Handle) and isinstance(x, _C.Handle):
        check_tensor_fit(fill_value, x.dtype if dtype is None else dtype, "full_like: fill_value")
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
    dtype = None if isinstance(x, _C.Handle) else output.dtype
    _C.assign(output, as_tensor_beside(output, x, dtype, "assign: x"))
    return output
