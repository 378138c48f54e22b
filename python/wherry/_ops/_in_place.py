"""What the operations in place share."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from .. import _C

if TYPE_CHECKING:
    from .._core.tensor import Tensor


def apply_in_place(
    x: Tensor, function: Callable[..., Tensor], *arguments: Any, **keywords: Any
) -> Tensor:
    """Write `function(x, ...)` into `x`. If a gradient is needed, `function` reads a clone."""
    old = x
    for operand in (x, *arguments, *keywords.values()):
        if isinstance(operand, _C.Handle) and _C.requires_grad(operand):  # type: ignore[arg-type]
            old = _C.clone(x)
            break
    _C.replace(x, function(old, *arguments, **keywords))
    return x
