"""The exceptions for the library's statuses.

Paddle raises different classes for the same fault in different operations. Each class here is
all of those, so a program's `except` clause works whichever it names.
"""

import re
from functools import wraps
from typing import Any, cast

from . import constants
from .types import Function


class WrongType(TypeError, ValueError):
    """An argument has the wrong type, dtype or layout."""


class OutOfRange(IndexError, ValueError):
    """An index or an axis is out of range."""


class FailedCheck(AssertionError, ValueError):
    """A bad argument to an operation that Paddle guards with `assert`."""


class BadAddress(RuntimeError, FailedCheck, OutOfRange):
    """The indices, values or axis of `take_along_axis` or `put_along_axis` do not fit."""


class WrongLayout(SystemError, WrongType):
    """A method of one sparse layout was called on a tensor of another."""


def rename(error: ValueError, operation: str) -> None:
    """Give the error of an inner operation the name of the one that the user called."""
    error.args = (re.sub(r"^\w+: ", f"{operation}: ", str(error)),)


def composite(function: Function) -> Function:
    """Give the errors of the operations that `function` calls its name. It goes above `aliased`."""

    @wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        try:
            return function(*arguments, **keywords)
        except ValueError as error:
            rename(error, function.__name__)
            raise

    return cast("Function", call)


_RAISED = {
    constants.ERR_VALUE: ValueError,
    constants.ERR_TYPE: WrongType,
    constants.ERR_INDEX: OutOfRange,
    constants.ERR_MEMORY: MemoryError,
    constants.ERR_STATE: RuntimeError,
    constants.ERR_IO: OSError,
    constants.ERR_UNSUPPORTED: NotImplementedError,
}
BY_STATUS = tuple(_RAISED.get(status, RuntimeError) for status in range(max(_RAISED) + 1))
