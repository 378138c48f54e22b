"""Axes, lists of integers, options and subscripts, in the form that the extension takes."""

from __future__ import annotations

import operator
from collections.abc import Collection, Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _C
from .conversion import index_on
from .errors import OutOfRange
from .transfer import device_of
from .types import Ints

if TYPE_CHECKING:
    from .tensor import Tensor


_ARRAYS = (list, tuple, range, bool, np.ndarray, np.bool_)
_PLAIN = {int, slice, type(None), type(...)}


def int_list(value: Ints) -> list[int]:
    """Return an integer, a sequence of them or an integer tensor as a list."""
    if type(value) is int:
        return [value]
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Iterable):
        return [operator.index(item) for item in value]
    return [operator.index(value)]


def wrap_axis(operation: str, axis: int, rank: int) -> int:
    """Return `axis` counted from the front."""
    if not -rank <= axis < rank:
        raise OutOfRange(f"{operation}: axis {axis} is out of the range [{-rank}, {rank})")
    return operator.index(axis) % rank


def check_option(operation: str, parameter: str, option: str, words: Collection[str]) -> None:
    if not isinstance(option, str) or option not in words:
        raise ValueError(f"{operation}: {parameter} must be one of {tuple(words)}, not {option!r}")


def option_code(operation: str, parameter: str, option: str, codes: Mapping[str, int]) -> int:
    """Return the library's number for an option that the user gives as a word."""
    check_option(operation, parameter, option, codes)
    return codes[option]


def _subscript(item: Any, x: Tensor) -> Any:
    if isinstance(item, _C.Handle) or not isinstance(item, _ARRAYS):
        return item
    index = index_on(device_of(x), item, "subscript: an index")
    is_empty_list = 0 in _C.shape(index) and not isinstance(item, np.ndarray)
    return index.astype("int64") if is_empty_list else index


def as_key(key: Any, x: Tensor) -> Any:
    """Return a subscript of `x`, with its lists and arrays as tensors on the device of `x`."""
    if type(key) in _PLAIN or (type(key) is tuple and _PLAIN.issuperset(map(type, key))):
        return key
    if isinstance(key, tuple):
        return tuple([_subscript(item, x) for item in key])
    return _subscript(key, x)
