"""Reading and writing by position. Every index is checked."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from . import _C
from ._creation import index_at
from ._errors import FailedCheck
from ._placing import home
from ._spellings import aliased, axis_first

if TYPE_CHECKING:
    from collections.abc import Callable

    from ._tensor import Tensor
    from ._types import Operand


SCATTER_MODES = {"assign": 0, "add": 1, "mul": 2, "multiply": 2, "mean": 3, "amax": 4, "amin": 5}

_ARRAYS = (list, tuple, range, bool, np.ndarray, np.bool_)
_PLAIN = {int, slice, type(None), type(...)}


def _subscript(item: Any, x: Tensor) -> Any:
    if isinstance(item, _C.Handle) or not isinstance(item, _ARRAYS):
        return item
    index = index_at(home(x), item, "subscript: an index")
    return (
        index.astype("int64")
        if 0 in _C.shape(index) and not isinstance(item, np.ndarray)
        else index
    )


def as_key(key: Any, x: Tensor) -> Any:
    """Return what stands between brackets, with its lists and arrays as tensors beside `x`."""
    if type(key) in _PLAIN or (type(key) is tuple and _PLAIN.issuperset(map(type, key))):
        return key
    if isinstance(key, tuple):
        return tuple([_subscript(item, x) for item in key])
    return _subscript(key, x)


def replaced(
    x: Tensor, function: Callable[..., Tensor], *arguments: Any, **keywords: Any
) -> Tensor:
    """Make `x` the result of `function`, whose gradient may still need the old value."""
    old = x
    for operand in (x, *arguments, *keywords.values()):
        if isinstance(operand, _C.Handle) and _C.requires_grad(operand):  # type: ignore[arg-type]
            old = _C.clone(x)
            break
    _C.replace(x, function(old, *arguments, **keywords))
    return x


@aliased
@axis_first
def index_select(x: Tensor, index: Tensor, axis: int = 0, name: str | None = None) -> Tensor:
    """Return the slices along `axis` that `index` lists."""
    return _C.index_select(x, index, axis)


def index_sample(x: Tensor, index: Tensor) -> Tensor:
    """Return `out[i, j] = x[i, index[i, j]]`."""
    return _C.index_sample(x, index)


def _fill_arguments(
    x: Any, index: Any, axis: Any, input: Any, dim: Any
) -> tuple[Tensor, Tensor, int]:
    """Accept PyTorch's order, (input, dim, index), and its keywords as well as Paddle's."""
    if (x is not None and input is not None) or (axis is not None and dim is not None):
        raise ValueError("index_fill: give x or input, and axis or dim, but not both")
    if type(index) is int:
        index, axis = axis, index
    return input if x is None else x, index, dim if axis is None else axis


def index_fill(
    x: Tensor | None = None,
    index: Tensor | int | None = None,
    axis: int | Tensor | None = None,
    value: Operand | None = None,
    name: str | None = None,
    *,
    input: Tensor | None = None,
    dim: int | None = None,
) -> Tensor:
    """Return a copy with the slices along `axis` that `index` lists set to `value`."""
    x, index, axis = _fill_arguments(x, index, axis, input, dim)
    return _C.index_fill(x, index, axis, value)  # type: ignore[arg-type]


def index_fill_(
    x: Tensor | None = None,
    index: Tensor | int | None = None,
    axis: int | Tensor | None = None,
    value: Operand | None = None,
    name: str | None = None,
    *,
    input: Tensor | None = None,
    dim: int | None = None,
) -> Tensor:
    """`index_fill` in place."""
    x, index, axis = _fill_arguments(x, index, axis, input, dim)
    _C.index_fill_(x, index, axis, value)  # type: ignore[arg-type]
    return x


@aliased
def diagonal(
    x: Tensor, offset: int = 0, axis1: int = 0, axis2: int = 1, name: str | None = None
) -> Tensor:
    """Return a diagonal, which becomes the last axis: a view, or of a sparse tensor a copy."""
    return _C.diagonal(x, offset, axis1, axis2)


def diagonal_scatter(
    x: Tensor, y: Tensor, offset: int = 0, axis1: int = 0, axis2: int = 1, name: str | None = None
) -> Tensor:
    """Return a copy of `x` with a diagonal replaced by `y`."""
    try:
        return _C.diagonal_scatter(x, y, offset, axis1, axis2)
    except TypeError:
        raise
    except ValueError as error:
        raise FailedCheck(*error.args) from None
