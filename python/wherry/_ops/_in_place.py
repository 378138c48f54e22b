"""What the operations in place share."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from .. import _C
from .._core.dtypes import DataType

if TYPE_CHECKING:
    from .._core.tensor import Tensor

_BOOL = DataType.BOOL.value


def apply_in_place(
    x: Tensor, function: Callable[..., Tensor], *arguments: Any, **keywords: Any
) -> Tensor:
    """Write `function(x, ...)` into `x`. If a gradient is needed, `function` reads a clone.

    A result of truth values makes `x` bool.
    """
    old = x
    for operand in (x, *arguments, *keywords.values()):
        if isinstance(operand, _C.Handle) and _C.requires_grad(operand):  # type: ignore[arg-type]
            old = _C.clone(x)
            break
    result = function(old, *arguments, **keywords)
    if _C.dtype(result) == _BOOL != _C.dtype(x) and _C.shape(result) == _C.shape(x):
        return _rebind(function.__name__, x, result)
    _C.replace(x, result)
    return x


def rebind_in_place(
    x: Tensor, function: Callable[..., Tensor], *arguments: Any, **keywords: Any
) -> Tensor:
    """Make `x` stand for `function(x, ...)`, which may have another shape or dtype."""
    return _rebind(function.__name__, x, function(x, *arguments, **keywords))


def _rebind(name: str, x: Tensor, result: Tensor) -> Tensor:
    if _C.is_symbolic(result) and not _C.is_symbolic(x):
        raise ValueError(
            f"{name}_: a program cannot change the shape or the dtype of a tensor "
            f"from outside; use {name}"
        )
    if _C.is_symbolic(x) or not _C.requires_grad(x):
        _C.stand_for(x, result)
    elif not _C.is_grad_enabled():
        x.data = result
    elif _C.is_leaf(x):
        raise ValueError(
            f"{name}_: x is a leaf that needs a gradient, so it can change only under no_grad()"
        )
    else:
        _C.stand_for(x, result)
    return x
