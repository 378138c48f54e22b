"""What data must be to enter a dtype without changing its meaning."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _C, _mode
from ._dtype import NAMES, NUMPY_DTYPES, DataType, DTypeLike, code_of
from ._errors import WrongType

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from ._tensor import Tensor

_RANGES = {
    code: (int(np.iinfo(NAMES[code]).min), int(np.iinfo(NAMES[code]).max))
    for code in range(DataType.UINT8.value, DataType.INT64.value + 1)
}
_REALS = range(DataType.UINT8.value, DataType.COMPLEX64.value)
_FEW = 64  # elements, which Python looks through sooner than NumPy starts


def is_uint16(data: object) -> bool:
    return isinstance(data, np.ndarray | np.generic) and data.dtype.char == "H"


def means_bits(dtype: DTypeLike | None, what: str) -> bool:
    """Return whether NumPy's uint16, on its way to `dtype`, is bfloat16's bits or numbers."""
    if dtype is None:
        raise WrongType(
            f"{what} is uint16, which may hold numbers or the bits of bfloat16; say which, as in "
            'to_tensor(data, dtype="int32") or to_tensor(data, dtype="bfloat16")'
        )
    return code_of(dtype) == DataType.BFLOAT16.value


@functools.cache
def _may_not_fit(source: np.dtype[Any], code: int) -> bool:
    if source.kind == "c":
        return code in _REALS
    return code in _RANGES and source.kind in "iuf" and not np.can_cast(source, NUMPY_DTYPES[code])


def check_fit(array: NDArray[Any], dtype: DTypeLike, what: str) -> None:
    """Refuse a number outside an integer's range, or an imaginary part that would be lost.

    Fractions are cut and floats are rounded, as in a cast.
    """
    code = code_of(dtype)
    if not (_may_not_fit(array.dtype, code) and array.size):
        return
    if array.dtype.kind == "c" and array.imag.any():
        raise ValueError(
            f"{what} holds {array[array.imag != 0][0]}, which does not fit {NAMES[code]}; use a "
            "complex dtype"
        )
    if code in _RANGES:
        least, most = _RANGES[code]
        reals = array.real if array.size <= _FEW else np.stack([array.real.min(), array.real.max()])
        for value in reals.ravel().tolist():
            if not least - 1 < value < most + 1:
                raise ValueError(
                    f"{what} holds {value}, which does not fit {NAMES[code]}, whose range is "
                    f"{least} to {most}; use a wider dtype"
                )


def check_tensor_fit(x: Tensor, dtype: DTypeLike, what: str) -> None:
    """The same for a tensor's stored elements, unless a program has yet to compute them."""
    source = DataType.FLOAT32 if x.dtype == DataType.BFLOAT16 else x.dtype
    if _may_not_fit(NUMPY_DTYPES[source.value], code_of(dtype)) and not _C.is_symbolic(x):
        with _mode.eager():
            check_fit((x if x.is_dense() else x.values())._values_array(), dtype, what)
