"""Data as tensors, with the checks that the numbers fit the dtype; operands as dense or wider."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _C
from . import dtypes, modes
from .constants import MAX_RANK
from .dtypes import NAMES, NUMPY_DTYPES, DataType, DTypeLike, code_of, or_default
from .errors import WrongType
from .places import HOST, Device, resolve_device
from .sizes import Size, variable_of
from .transfer import DeviceGuard, device_of, to_device
from .types import TensorLike

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from .tensor import Tensor


_RANGES = {
    code: (int(np.iinfo(NAMES[code]).min), int(np.iinfo(NAMES[code]).max))
    for code in range(DataType.UINT8.value, DataType.INT64.value + 1)
}
_REALS = range(DataType.UINT8.value, DataType.COMPLEX64.value)
_SMALL_ARRAY = 64  # elements; up to here, a Python loop is faster than NumPy's min and max


def is_uint16(data: object) -> bool:
    return isinstance(data, np.ndarray | np.generic) and data.dtype.char == "H"


def means_bits(dtype: DTypeLike | None, what: str) -> bool:
    """Return whether uint16 data that is converted to `dtype` holds the bits of bfloat16."""
    if dtype is None:
        raise WrongType(
            f"{what} is uint16, which may hold numbers or the bits of bfloat16; say which, as in "
            'to_tensor(data, dtype="int32") or to_tensor(data, dtype="bfloat16")'
        )
    return code_of(dtype) == DataType.BFLOAT16.value


@functools.cache
def _may_overflow(source: np.dtype[Any], code: int) -> bool:
    if source.kind == "c":
        return code in _REALS
    return code in _RANGES and source.kind in "iuf" and not np.can_cast(source, NUMPY_DTYPES[code])


def check_range(array: NDArray[Any], dtype: DTypeLike, what: str) -> None:
    """Refuse a number outside an integer's range, or an imaginary part that would be lost.

    Fractions are cut and floats are rounded, as in a cast.
    """
    code = code_of(dtype)
    if not (_may_overflow(array.dtype, code) and array.size):
        return
    if array.dtype.kind == "c" and array.imag.any():
        raise ValueError(
            f"{what} holds {array[array.imag != 0][0]}, which does not fit {NAMES[code]}; use a "
            "complex dtype"
        )
    if code in _RANGES:
        least, most = _RANGES[code]
        reals = (
            array.real
            if array.size <= _SMALL_ARRAY
            else np.stack([array.real.min(), array.real.max()])
        )
        for value in reals.ravel().tolist():
            if not least - 1 < value < most + 1:
                raise ValueError(
                    f"{what} holds {value}, which does not fit {NAMES[code]}, whose range is "
                    f"{least} to {most}; use a wider dtype"
                )


def check_tensor_range(x: Tensor, dtype: DTypeLike, what: str) -> None:
    """`check_range` for a tensor's stored values. A variable has none yet, and passes."""
    source = DataType.FLOAT32 if x.dtype == DataType.BFLOAT16 else x.dtype
    if _may_overflow(NUMPY_DTYPES[source.value], code_of(dtype)) and not _C.is_symbolic(x):
        with modes.eager():
            check_range((x if x.is_dense() else x.values())._values_array(), dtype, what)


_DATA = "to_tensor: data"  # the default prefix of an error message
_DOUBLES = (DataType.FLOAT64.value, DataType.COMPLEX128.value)
# The extension's parameters whose elements are written into a tensor, and so take its dtype.
_WRITTEN_PARAMETERS = ("value", "values", "fill_value", "padding_value")


def _from_array(array: NDArray[Any], what: str) -> Tensor:
    """Return a copy of `array` in its own dtype; uint16 is the bits of bfloat16."""
    if array.dtype in dtypes.CODES:
        return _C.from_buffer(np.asarray(array, order="C"), array.dtype, array.shape)
    if array.dtype.kind == "u" and array.itemsize > 2:
        check_range(array, DataType.INT64, what)
        array = array.astype(np.int64)
    if array.dtype.name not in dtypes.NUMPY_NAMES:
        raise WrongType(
            f"{what} must hold numbers of at most 64 bits, but its dtype is {array.dtype}"
        )
    contiguous = np.asarray(array, array.dtype.newbyteorder("="), order="C")
    return _C.from_buffer(contiguous, contiguous.dtype, contiguous.shape)


def _first_item(data: object, what: str) -> object:
    for _ in range(MAX_RANK + 1):
        if not (isinstance(data, list | tuple) and data):
            return data
        sizes = [item for item in data if isinstance(item, Size)] if modes.state.static else ()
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


def as_python_numbers(items: Sequence[Any]) -> tuple[TensorLike, DTypeLike | None]:
    """Return a list of NumPy's values as one array, and the dtype of Python's numbers like them.

    Any other list comes back as it is. Integers of 8 and 16 bits keep their dtype, as in Paddle.
    """
    if not isinstance(_first_item(items, _DATA), np.ndarray | np.generic):
        return items, None
    array = _as_array(items, _DATA)
    if array.dtype.kind == "f":
        return array, or_default(None)
    if array.dtype.kind == "c":
        is_double = or_default(None) == DataType.FLOAT64
        return array, DataType.COMPLEX128 if is_double else DataType.COMPLEX64
    return array, DataType.INT64 if array.dtype == np.int32 else None


def _array_on(device: Device, array: NDArray[Any], dtype: DTypeLike | None, what: str) -> Tensor:
    if array.dtype.char == "H" and not means_bits(dtype, what):
        array = array.astype(np.int32)
    if dtype is not None:
        check_range(array, dtype, what)
    if device == HOST == _C.get_place():
        x = _from_array(array, what)
        return x if dtype is None else x.astype(dtype)
    same_dtype = dtype is None or dtypes.NUMPY_NAMES[dtypes.code_of(dtype)] == array.dtype.name
    with DeviceGuard(device if same_dtype else HOST):
        return to_device(_from_array(array, what), device, dtype)


def _stacked(device: Device, items: Sequence[Any], dtype: DTypeLike | None, what: str) -> Tensor:
    """Stack items in `dtype`, or else in their promoted dtype, where Python's numbers are weak."""
    parts = [tensor_on(device, item, dtype, what) for item in items]
    if len({x.dtype for x in parts}) > 1:
        common = parts[0].dtype
        for item, x in zip(items, parts, strict=True):
            is_number = type(_first_item(item, what)) in (bool, int, float, complex, Size)
            if not is_number or dtypes.kind_of(x.dtype) > dtypes.kind_of(common):
                common = dtypes.promoted(common, x.dtype)
        parts = [tensor_on(device, item, common, what) for item in items]
    return _C.stack(parts, 0)


def tensor_on(
    device: Device, data: TensorLike, dtype: DTypeLike | None = None, what: str = _DATA
) -> Tensor:
    """`to_tensor`, on a device. An error begins with `what`, the operation and its argument."""
    if isinstance(data, _C.Handle):
        detached = _C.detach(data)
        x = as_tensor_on(device, detached, dtype, what)
        return _C.cast(x, x.dtype) if x is detached else x
    if isinstance(data, Size):
        number = variable_of(data)
        return _C.cast(
            number, dtype or (or_default(None) if number.is_floating_point() else "int64")
        )
    if isinstance(data, list | tuple) and isinstance(_first_item(data, what), _C.Handle | Size):
        return _stacked(device, data, dtype, what)
    array = _as_array(data, what)
    if dtype is None and not isinstance(data, np.ndarray | np.generic):
        dtype = _default_for(array)
    return _array_on(device, array, dtype, what)


def index_on(device: Device, data: TensorLike, what: str) -> Tensor:
    """`tensor_on` for indices. NumPy's uint16 is read as integers here, never as bfloat16."""
    widened = is_uint16(_first_item(data, what)) and is_uint16(_as_array(data, what))
    return tensor_on(device, data, DataType.INT64 if widened else None, what)


def as_tensor(data: TensorLike, dtype: DTypeLike | None = None) -> Tensor:
    """Like `to_tensor`, but a tensor keeps its history and, if its dtype is right, its memory."""
    if not isinstance(data, _C.Handle):
        return tensor_on(resolve_device(None, "to_tensor"), data, dtype)
    return data if dtype is None else data.astype(dtype)


def as_tensor_on(
    device: Device, data: TensorLike, dtype: DTypeLike | None = None, what: str = _DATA
) -> Tensor:
    """`as_tensor`, moved to `device`."""
    if not isinstance(data, _C.Handle):
        return tensor_on(device, data, dtype, what)
    if dtype is not None:
        check_tensor_range(data, dtype, what)
    return to_device(data, device, dtype)


def as_tensor_on_device_of(
    x: Tensor, data: TensorLike, dtype: DTypeLike | None = None, what: str = _DATA
) -> Tensor:
    """`as_tensor`, moved to the device of `x`."""
    return as_tensor_on(device_of(x), data, dtype, what)


def as_operand(value: object, context_dtype: int, operation: str, parameter: str) -> object:
    """Turn a NumPy value or a list into what the extension takes; leave anything else.

    `context_dtype` is the code of the dtype that the call names or its tensor has, or else -1.
    """
    if isinstance(value, Size):
        return variable_of(value)
    may_be_bits = context_dtype == DataType.BFLOAT16.value and is_uint16(value)
    if isinstance(value, np.generic) and value.dtype.kind in "biufc" and not may_be_bits:
        return value.item()
    if not isinstance(value, np.ndarray | np.uint16 | list | tuple):
        return value
    device, what = resolve_device(None, operation), f"{operation}: {parameter}"
    if parameter in _WRITTEN_PARAMETERS and context_dtype >= 0:
        return tensor_on(device, value, dtypes.BY_CODE[context_dtype], what)
    if context_dtype in _DOUBLES and not isinstance(_first_item(value, what), _C.Handle | Size):
        value = _as_array(value, what)  # as float64, not the default dtype
    return tensor_on(device, value, None, what)


def is_sparse(x: object) -> bool:
    return isinstance(x, _C.Handle) and _C.sparse_rank(x) > 0  # type: ignore[arg-type]


def as_dense(x: Tensor) -> Tensor:
    return _C.to_dense(x) if is_sparse(x) else x


def widened(x: Tensor) -> Tensor:
    """Return a tensor of 16-bit floats in float32, and any other as it is."""
    return x.astype("float32") if x.dtype in (DataType.FLOAT16, DataType.BFLOAT16) else x
