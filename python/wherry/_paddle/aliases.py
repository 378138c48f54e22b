"""The other ways in which Paddle lets a function be called, most of them PyTorch's.

Each decorator keeps the function's own signature, and the usual call passes one wrapper however
many there are. None takes arguments, since mypy cannot see through such a decorator in a cycle of
imports.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import Any, cast

from .. import _C
from .._core.places import Device, resolve_device
from .._core.sizes import Size
from .._core.transfer import DeviceGuard, common_device, to_device
from .._core.types import Function

_ALIASES = {
    "x": ("input", "tensors", "A", "x1"),
    "y": ("other", "tensor", "x2", "mat2", "vec2"),
    "arr": ("input",),
    "value": ("source", "values"),
    "axis": ("dim", "dims"),
    "axes": ("dims",),
    "axis0": ("dim0",),
    "keepdim": ("keepdims",),
    "axis1": ("dim1",),
    "axis2": ("dim2",),
    "start_axis": ("start_dim",),
    "stop_axis": ("end_dim",),
    "shape": ("size", "sizes"),
    "shape_or_dtype": ("size", "dtype"),
    "repeat_times": ("dims",),
    "num_or_indices": ("indices_or_sections", "indices", "sections"),
    "num_rows": ("n",),
    "stop": ("end",),
    "num": ("steps",),
    "sorted_sequence": ("boundaries",),
    "num_columns": ("m",),
    "p": ("ord",),
    "epsilon": ("eps",),
    "label": ("target",),
}
_LISTS = ("shape", "shape_or_dtype", "repeats", "dims")
_INTEGERS = (int, Size)
_ADDED_KEYWORDS = {"out", "device", "requires_grad", "pin_memory"}


def _write_to_out(out: Any, result: Any) -> Any:
    if isinstance(result, tuple):
        parts = [_write_to_out(*pair) for pair in zip(out, result, strict=True)]
        return getattr(result, "_make", tuple)(parts)
    if _C.is_leaf(out):
        out.stop_gradient = True
    _C.replace(out, result)
    return out


def _unwrapped(function: Callable[..., Any]) -> Callable[..., Any]:
    return cast("Callable[..., Any]", getattr(function, "__wrapped__", function))


def _parameters(function: Callable[..., Any]) -> tuple[str, ...]:
    code = _unwrapped(function).__code__
    return code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]


def _wrapper(function: Function, slow_path: Callable[..., Any], integer_at: int = 0) -> Function:
    """Send a call to `slow_path` if it has an unknown keyword or an integer at `integer_at`."""
    plain, own = _unwrapped(function), frozenset(_parameters(function)) - _ADDED_KEYWORDS
    at = integer_at or getattr(function, "_integer_at", 0)

    @wraps(plain)
    def call(*arguments: Any, **keywords: Any) -> Any:
        if at and len(arguments) > at and type(arguments[at]) in _INTEGERS:
            return slow_path(*arguments, **keywords)
        if not keywords:
            return plain(*arguments)
        return (plain if own.issuperset(keywords) else slow_path)(*arguments, **keywords)

    vars(call)["_integer_at"] = at
    return cast("Function", call)


def aliased(function: Function) -> Function:
    """Accept the parameters' other names, and `out=`, a tensor like the result to write it to."""
    own = _parameters(function)
    names = {a: name for name in own for a in _ALIASES.get(name, ()) if a not in own}

    def call(*arguments: Any, **keywords: Any) -> Any:
        for alias in names.keys() & keywords.keys():
            if names[alias] in keywords:
                raise ValueError(
                    f"{function.__name__}: give {names[alias]} or {alias}, but not both"
                )
            keywords[names[alias]] = keywords.pop(alias)
        out = keywords.pop("out", None)
        result = function(*arguments, **keywords)
        return result if out is None else _write_to_out(out, result)

    return _wrapper(function, call)


def axis_first(function: Function) -> Function:
    """Accept `(x, axis, index)` for `(x, index, axis)`."""

    def call(*arguments: Any, **keywords: Any) -> Any:
        if len(arguments) > 1 and type(arguments[1]) is int:
            x, axis, *rest = arguments
            arguments = (x, rest.pop(0) if rest else keywords.pop("index", None), axis, *rest)
        return function(*arguments, **keywords)

    return _wrapper(function, call, 1)


def variadic_shape(function: Function) -> Function:
    """Accept a shape, or a list of axes, as separate integers too: `zeros(2, 3)`."""
    first = next(i for i, name in enumerate(_parameters(function)) if name in _LISTS)

    def call(*arguments: Any, **keywords: Any) -> Any:
        if len(arguments) > first + 1 and type(arguments[first + 1]) in _INTEGERS:
            arguments = (*arguments[:first], arguments[first:])
        return function(*arguments, **keywords)

    return _wrapper(function, call, first + 1)


def factory(function: Function) -> Function:
    """Accept `device=`, `requires_grad=` and `pin_memory=`, which changes nothing."""

    def call(
        *arguments: Any,
        device: Any = None,
        requires_grad: bool = False,
        pin_memory: bool = False,
        **keywords: Any,
    ) -> Any:
        target: Device | None
        if device is not None:
            target = resolve_device(device, function.__name__)
        else:
            target = common_device([keywords["out"]]) if "out" in keywords else None
        if target is None:
            x = function(*arguments, **keywords)
        else:
            with DeviceGuard(target):
                x = to_device(function(*arguments, **keywords), target)
        if requires_grad:
            x.stop_gradient = False
        return x

    return _wrapper(function, call)
