"""The exceptions for the library's statuses.

Paddle raises different classes for the same fault in different operations. Each class here is
all of those, so a program's `except` clause works whichever it names.
"""

import re
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

from . import constants

Function = TypeVar("Function", bound=Callable[..., Any])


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


def renamed(error: Exception, operation: str) -> Exception:
    """Return the error of an inner operation, under the name of the one that the user called."""
    reason = re.sub(r"^\w+: ", "", str(error))
    return type(error)(f"{operation}: {reason}")


def composite(function: Function) -> Function:
    """Give the errors of the operations that `function` calls its name. It goes above `aliased`."""

    @wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        try:
            return function(*arguments, **keywords)
        except ValueError as error:
            error.args = (re.sub(r"^\w+: ", f"{function.__name__}: ", str(error)),)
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
