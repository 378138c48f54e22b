"""The other ways in which Paddle lets a function be called, most of them PyTorch's.

Each decorator keeps the function's own signature, and the usual call passes one wrapper however
many there are. None takes arguments, since mypy cannot see through such a decorator in a cycle of
imports.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

from .. import _C
from .._core.places import Site, site_of
from .._core.sizes import Size
from .._core.transfer import Placed, brought, home_among

Function = TypeVar("Function", bound=Callable[..., Any])

_ALIASES = {
    "x": ("input", "tensors", "A"),
    "y": ("other", "tensor", "mat2"),
    "arr": ("input",),
    "value": ("source", "values"),
    "axis": ("dim",),
    "keepdim": ("keepdims",),
    "axis1": ("dim1",),
    "axis2": ("dim2",),
    "start_axis": ("start_dim",),
    "stop_axis": ("end_dim",),
    "shape": ("size",),
    "num_rows": ("n",),
    "num_columns": ("m",),
    "p": ("ord",),
}
_INTEGERS = (int, Size)
_ADDED = {"out", "device", "requires_grad", "pin_memory"}


def _written(out: Any, result: Any) -> Any:
    if isinstance(result, tuple):
        parts = [_written(*pair) for pair in zip(out, result, strict=True)]
        return getattr(result, "_make", tuple)(parts)
    if _C.is_leaf(out):
        out.stop_gradient = True
    _C.replace(out, result)
    return out


def _plain(function: Callable[..., Any]) -> Callable[..., Any]:
    return cast("Callable[..., Any]", getattr(function, "__wrapped__", function))


def _parameters(function: Callable[..., Any]) -> tuple[str, ...]:
    code = _plain(function).__code__
    return code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]


def _wrapper(function: Function, unusual: Callable[..., Any], integer_at: int = 0) -> Function:
    """Send to `unusual` a call with a foreign keyword, or with an integer at `integer_at`."""
    plain, own = _plain(function), frozenset(_parameters(function)) - _ADDED
    at = integer_at or getattr(function, "_integer_at", 0)

    @wraps(plain)
    def call(*arguments: Any, **keywords: Any) -> Any:
        if at and len(arguments) > at and type(arguments[at]) in _INTEGERS:
            return unusual(*arguments, **keywords)
        if not keywords:
            return plain(*arguments)
        return (plain if own.issuperset(keywords) else unusual)(*arguments, **keywords)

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
        return result if out is None else _written(out, result)

    return _wrapper(function, call)


def axis_first(function: Function) -> Function:
    """Accept `(x, axis, index)` for `(x, index, axis)`."""

    def call(*arguments: Any, **keywords: Any) -> Any:
        if len(arguments) > 1 and type(arguments[1]) is int:
            x, axis, *rest = arguments
            arguments = (x, rest.pop(0) if rest else keywords.pop("index", None), axis, *rest)
        return function(*arguments, **keywords)

    return _wrapper(function, call, 1)


def loose_sizes(function: Function) -> Function:
    """Accept `shape` as separate integers too: `zeros(2, 3)`."""
    first = _parameters(function).index("shape")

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
        site: Site | None
        if device is not None:
            site = site_of(device, function.__name__)
        else:
            site = home_among([keywords["out"]]) if "out" in keywords else None
        if site is None:
            x = function(*arguments, **keywords)
        else:
            with Placed(site):
                x = brought(function(*arguments, **keywords), site)
        if requires_grad:
            x.stop_gradient = False
        return x

    return _wrapper(function, call)
