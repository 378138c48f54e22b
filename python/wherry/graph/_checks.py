"""Checks of the sizes, numbers and indices that a user gives."""

from __future__ import annotations

import math
import operator
from numbers import Real
from typing import Any

import numpy as np

import wherry

from .. import _C
from .._core import modes
from .._core.conversion import as_tensor_on_device_of, index_on
from .._core.errors import OutOfRange, WrongType
from .._core.sizes import Size
from .._core.tensor import Tensor


def is_known(size: object) -> bool:
    """Return whether Python can read a size, which in a program it may not."""
    return type(size) is not Size


def differ(a: int, b: int) -> bool:
    return is_known(a) and is_known(b) and a != b


def whole_number(operation: str, name: str, value: Any, least: int, int32: bool = True) -> int:
    """Return `value` as an int from `least`, which with `int32` must also fit that dtype."""
    try:
        number = None if isinstance(value, bool) else operator.index(value)
    except TypeError:
        number = None
    if number is None or number < least or (int32 and number >= 2**31):
        span = f"from {least} to below 2^31" if int32 else f"from {least}"
        raise ValueError(f"{operation}: {name} must be a whole number {span}, not {value!r}")
    return number


def ratio(operation: str, name: str, value: Any) -> float:
    if not isinstance(value, Real) or not 0 <= float(value) < math.inf:
        raise ValueError(f"{operation}: {name} must be a number from 0, not {value!r}")
    return float(value)


def index_tensor(operation: str, name: str, given: Any, like: Tensor | None = None) -> Tensor:
    """Return integers as an int32 or int64 tensor. An empty list counts as integers."""
    if not isinstance(given, Tensor):
        device = _C.get_place() if like is None else _C.place_of(like)
        given = index_on(device, given, f"{operation}: {name}")
        given = given.astype("int64") if 0 in given.shape else given
    if given.is_sparse():
        raise WrongType(f"{operation}: {name} must be dense, but is sparse; call to_dense()")
    if not given.is_integer():
        raise WrongType(
            f"{operation}: {name} must be a dense tensor of integers, not {given.dtype}"
        )
    index: Tensor = given if given.dtype in (wherry.int32, wherry.int64) else given.astype("int64")
    return index


def check_range(operation: str, name: str, index: Tensor, limit: int, things: str) -> None:
    """Name the first element of a vector that is not from 0 to below `limit`.

    `name` has `{}` where the position goes. A program checks when it uses the index.
    """
    if _C.is_symbolic(index) or not modes.in_dynamic_mode() or not index.size:
        return
    if int(index.min()) < 0 or int(index.max()) >= limit:
        at = int(((index < 0) | (index.astype("int64") >= limit)).astype("int32").argmax())
        raise OutOfRange(
            f"{operation}: {name.format(at)} is {int(index[at])}, but there are {limit} {things}"
        )


def is_mask(given: Any) -> bool:
    if isinstance(given, Tensor):
        return given.dtype == wherry.bool
    return bool(np.asarray(given).dtype == bool)


def chosen(operation: str, name: str, given: Any, count: int, like: Tensor) -> Tensor:
    """Return the checked numbers of some of `count` nodes or edges, from numbers or a mask."""
    if is_mask(given):
        given = given if isinstance(given, Tensor) else as_tensor_on_device_of(like, given)
        if given.ndim != 1 or differ(given.shape[0], count):
            raise ValueError(
                f"{operation}: {name} is a mask of shape {given.shape}, which must be [{count}]"
            )
        return _C.nonzero(given).flatten()
    index = index_tensor(operation, name, given, like)
    if index.ndim != 1:
        raise ValueError(f"{operation}: {name} must be a vector, but has shape {index.shape}")
    check_range(operation, f"{name}[{{}}]", index, count, "edges" if "edge" in name else "nodes")
    return index
