"""Element types and their spellings."""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np

from .constants import DataType as DataType
from .errors import WrongType

DTypeLike: TypeAlias = "DataType | str | np.dtype[Any] | type"

BY_CODE = tuple(DataType)
NAMES = tuple(dtype.name.lower() for dtype in BY_CODE)

# NumPy has no bfloat16. As in Paddle, the name uint16 stands for it, and such an array can hold
# its bits.
NUMPY_NAMES = tuple("uint16" if name == "bfloat16" else name for name in NAMES)
NUMPY_DTYPES = tuple(map(np.dtype, NUMPY_NAMES))

CODES: dict[object, int] = {
    spelling: code
    for code, dtype in enumerate(BY_CODE)
    for spelling in (dtype, NAMES[code], NUMPY_NAMES[code], NUMPY_DTYPES[code])
}
CODES["float"] = DataType.FLOAT32.value

_FIRST_OF_KIND = (DataType.UINT8, DataType.FLOAT16, DataType.COMPLEX64)
_MIXTURES = {
    frozenset((DataType.UINT8, DataType.INT8)): DataType.INT16,
    frozenset((DataType.FLOAT16, DataType.BFLOAT16)): DataType.FLOAT32,
    frozenset((DataType.FLOAT64, DataType.COMPLEX64)): DataType.COMPLEX128,
}

_default = DataType.FLOAT32


def code_of(dtype: DTypeLike) -> int:
    """Return the library's number for any spelling of a dtype."""
    try:
        code = CODES.get(dtype)
        return CODES[np.dtype(dtype).name] if code is None else code  # type: ignore[arg-type]
    except (KeyError, TypeError, ValueError):
        raise WrongType(f"dtype must be one of {', '.join(NAMES)}, not {dtype!r}") from None


def as_dtype(dtype: DTypeLike) -> DataType:
    """Return the `DataType` that `dtype` spells."""
    return BY_CODE[code_of(dtype)]


def is_real_float(dtype: DataType) -> bool:
    return DataType.FLOAT16.value <= dtype.value <= DataType.FLOAT64.value


def kind_of(dtype: DataType) -> int:
    """Return 0 for bool, 1 for an integer, 2 for a real float and 3 for a complex one."""
    return sum(dtype.value >= first.value for first in _FIRST_OF_KIND)


def promoted(a: DataType, b: DataType) -> DataType:
    """Return the smallest dtype of the higher kind that holds both."""
    return _MIXTURES.get(frozenset((a, b)), BY_CODE[max(a.value, b.value)])


def or_default(dtype: DTypeLike | None) -> DTypeLike:
    return _default if dtype is None else dtype


def set_default_dtype(d: DTypeLike) -> None:
    """Set the dtype of Python floats, and of new tensors and parameters."""
    global _default
    if not is_real_float(as_dtype(d)):
        raise WrongType(f"set_default_dtype: d must be a real floating dtype, not {d!r}")
    _default = as_dtype(d)


def get_default_dtype() -> str:
    """Return the name of the default dtype."""
    return NAMES[_default.value]
