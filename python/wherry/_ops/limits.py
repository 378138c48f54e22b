"""Constants, and the limits of the dtypes."""

from __future__ import annotations

from math import e as e
from math import inf as inf
from math import nan as nan
from math import pi as pi

import numpy as np

from .._core.dtypes import NAMES, DTypeLike, as_dtype, code_of, kind_of
from .._core.errors import WrongType

__all__ = ["newaxis"]

newaxis = None

# The bits of the exponent and of the fraction, and the decimal digits that always survive.
_FORMATS = {
    "float16": (5, 10, 3),
    "bfloat16": (8, 7, 2),
    "float32": (8, 23, 6),
    "float64": (11, 52, 15),
}
_PARTS = {"complex64": "float32", "complex128": "float64"}


def _described(limits: object) -> str:
    fields = ", ".join(f"{key}={value}" for key, value in vars(limits).items())
    return f"wherry.{type(limits).__name__}({fields})"


class finfo:
    """The limits of a floating dtype, or of a complex one's parts.

    They are `min`, `max`, `eps`, `resolution`, `smallest_normal` or `tiny`, `bits` and `dtype`.
    """

    def __init__(self, dtype: DTypeLike) -> None:
        name = NAMES[code_of(dtype)]
        name = _PARTS.get(name, name)
        if name not in _FORMATS:
            raise WrongType(f"finfo: dtype must be floating or complex, not {name}")
        exponent, fraction, digits = _FORMATS[name]
        bias = 2 ** (exponent - 1) - 1
        self.eps = 2.0**-fraction
        self.max = (2 - self.eps) * 2.0**bias
        self.min = -self.max
        self.resolution = 10.0**-digits
        self.smallest_normal = self.tiny = 2.0 ** (1 - bias)
        self.bits, self.dtype = 1 + exponent + fraction, name

    __repr__ = _described


class iinfo:
    """The limits of an integer dtype: `min`, `max`, `bits` and `dtype`."""

    def __init__(self, dtype: DTypeLike) -> None:
        name = NAMES[code_of(dtype)]
        if kind_of(as_dtype(dtype)) != 1:
            raise WrongType(f"iinfo: dtype must be an integer one, not {name}")
        limits = np.iinfo(name)
        self.min, self.max, self.bits, self.dtype = limits.min, limits.max, limits.bits, name

    __repr__ = _described
