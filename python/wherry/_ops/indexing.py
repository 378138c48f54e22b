"""Gathers and scatters: by index, by points, along an axis or by a mask. Every index is checked."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import wraps
from typing import TYPE_CHECKING, Any, TypeVar, cast

from .. import _C
from .._core import constants
from .._core.arguments import option_code
from .._core.conversion import as_tensor, as_tensor_on_device_of
from .._core.errors import BadAddress, WrongType
from .._core.transfer import device_guard
from .._core.types import Ints, Operand
from .._paddle.aliases import Function, aliased, axis_first
from ._in_place import apply_in_place
from .creation import zeros

if TYPE_CHECKING:
    from .._core.tensor import Tensor

NOT_METHODS = ("scatter_nd",)

_Result = TypeVar("_Result")

_SCATTER_MODES = {
    "assign": constants.SCATTER_ASSIGN,
    "add": constants.SCATTER_ADD,
    "mul": constants.SCATTER_MULTIPLY,
    "multiply": constants.SCATTER_MULTIPLY,
    "mean": constants.SCATTER_MEAN,
    "amax": constants.SCATTER_MAX,
    "amin": constants.SCATTER_MIN,
}


@aliased
def _gather_elements(input: Tensor, dim: int, index: Tensor) -> Tensor:
    return take_along_axis(input, index, dim, broadcast=False)


@aliased
def _scatter_arguments(
    input: Tensor,
    dim: int,
    index: Tensor,
    src: Operand | None = None,
    reduce: str | None = None,
    value: Operand | None = None,
) -> tuple[Tensor, Tensor, Operand, int, str]:
    values = value if src is None else src
    if values is None or (src is not None and value is not None):
        raise WrongType("scatter: give one of src and value")
    return input, index, values, dim, reduce or "assign"


def _scatter_elements(*arguments: Any, **keywords: Any) -> Tensor:
    return put_along_axis(*_scatter_arguments(*arguments, **keywords), broadcast=False)


def _scatter_elements_(*arguments: Any, **keywords: Any) -> Tensor:
    return put_along_axis_(*_scatter_arguments(*arguments, **keywords), broadcast=False)


_BY_ELEMENT: dict[str, Callable[..., Tensor]] = {
    "gather": _gather_elements,
    "scatter": _scatter_elements,
    "scatter_": _scatter_elements_,
}


def _or_by_element(function: Function) -> Function:
    """With an axis for its second argument, the name means what it does in PyTorch."""
    other = _BY_ELEMENT[function.__name__]

    @wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        by_element = type(arguments[1]) is int if len(arguments) > 1 else "dim" in keywords
        return (other if by_element else function)(*arguments, **keywords)

    return cast("Function", call)


def _listed(operation: str, indices: Sequence[Tensor]) -> Sequence[Tensor]:
    if not isinstance(indices, list | tuple) or any(index is None for index in indices):
        raise WrongType(f"{operation}: indices must be a list or tuple of Tensors")
    return indices


def _along_axis(function: Callable[..., _Result], *arguments: Any) -> _Result:
    try:
        return function(*arguments)
    except TypeError:
        raise
    except ValueError as error:
        raise BadAddress(*error.args) from None


@_or_by_element
@aliased
def gather(
    x: Tensor, index: Tensor, axis: int | Tensor | None = None, name: str | None = None
) -> Tensor:
    """Return the slices along `axis`, by default 0, that a 0-D or 1-D `index` names.

    `gather(input, dim, index)` is `take_along_axis` without broadcasting.
    """
    return _C.gather(x, index, 0 if axis is None else axis)


def gather_nd(x: Tensor, index: Tensor, name: str | None = None) -> Tensor:
    """Return `x` at the points that the last axis of `index` holds."""
    return _C.gather_nd(x, index)


@_or_by_element
@aliased
def scatter(
    x: Tensor, index: Tensor, updates: Tensor, overwrite: bool = True, name: str | None = None
) -> Tensor:
    """Return a copy with rows `index` replaced. Of repeats the last wins, or they are summed.

    `scatter(input, dim, index, src)` is `put_along_axis` without broadcasting.
    """
    return _C.scatter(x, index, updates, overwrite)


@_or_by_element
def scatter_(
    x: Tensor, index: Tensor, updates: Tensor, overwrite: bool = True, name: str | None = None
) -> Tensor:
    """`scatter` in place."""
    _C.scatter_(x, index, updates, overwrite)
    return x


def scatter_nd_add(x: Tensor, index: Tensor, updates: Tensor, name: str | None = None) -> Tensor:
    """Return a copy with `updates` added at the points that the last axis of `index` holds."""
    return _C.scatter_nd_add(x, index, updates)


def scatter_nd_add_(x: Tensor, index: Tensor, updates: Tensor, name: str | None = None) -> Tensor:
    """`scatter_nd_add` in place."""
    _C.scatter_nd_add_(x, index, updates)
    return x


def scatter_nd(index: Tensor, updates: Tensor, shape: Ints, name: str | None = None) -> Tensor:
    """`scatter_nd_add` into zeros of `shape`."""
    with device_guard(updates):
        return _C.scatter_nd_add(zeros(shape, updates.dtype), index, updates)


@aliased
@axis_first
def index_add(
    x: Tensor, index: Tensor, axis: int, value: Tensor, alpha: float = 1, name: str | None = None
) -> Tensor:
    """Return a copy with `alpha * value` added to the slices along `axis` that `index` lists."""
    return _C.index_add(x, index, axis, value if alpha == 1 else value * alpha)


@aliased
@axis_first
def index_add_(
    x: Tensor, index: Tensor, axis: int, value: Tensor, alpha: float = 1, name: str | None = None
) -> Tensor:
    """`index_add` in place."""
    _C.index_add_(x, index, axis, value if alpha == 1 else value * alpha)
    return x


@aliased
def index_put(
    x: Tensor,
    indices: Sequence[Tensor],
    value: Operand,
    accumulate: bool = False,
    name: str | None = None,
) -> Tensor:
    """Return a copy with `x[indices] = value`, or with `accumulate` every repeat added."""
    return _C.index_put(x, _listed("index_put", indices), value, accumulate)


@aliased
def index_put_(
    x: Tensor,
    indices: Sequence[Tensor],
    value: Operand,
    accumulate: bool = False,
    name: str | None = None,
) -> Tensor:
    """`index_put` in place."""
    _C.index_put_(x, _listed("index_put_", indices), value, accumulate)
    return x


@aliased
def take_along_axis(arr: Tensor, indices: Tensor, axis: int, broadcast: bool = True) -> Tensor:
    """Return, for each element of `indices`, the element of `arr` at that position on `axis`."""
    return _along_axis(_C.take_along_axis, arr, indices, axis, broadcast)


def put_along_axis(
    arr: Tensor,
    indices: Tensor,
    values: Operand,
    axis: int,
    reduce: str = "assign",
    include_self: bool = True,
    broadcast: bool = True,
) -> Tensor:
    """Return a copy with `values` combined into the places that `take_along_axis` would read.

    `reduce` is "assign", "add", "mul", "multiply", "mean", "amax" or "amin".
    """
    mode = option_code("put_along_axis", "reduce", reduce, _SCATTER_MODES)
    return _along_axis(_C.put_along_axis, arr, indices, values, axis, mode, include_self, broadcast)


def put_along_axis_(
    arr: Tensor,
    indices: Tensor,
    values: Operand,
    axis: int,
    reduce: str = "assign",
    include_self: bool = True,
    broadcast: bool = True,
) -> Tensor:
    """`put_along_axis` in place."""
    mode = option_code("put_along_axis_", "reduce", reduce, _SCATTER_MODES)
    _along_axis(_C.put_along_axis_, arr, indices, values, axis, mode, include_self, broadcast)
    return arr


def scatter_add(input: Tensor, dim: int, index: Tensor, src: Tensor) -> Tensor:
    """`put_along_axis` that adds, without broadcasting."""
    return put_along_axis(input, index, src, dim, "add", broadcast=False)


def scatter_add_(input: Tensor, dim: int, index: Tensor, src: Tensor) -> Tensor:
    """`scatter_add` in place."""
    return put_along_axis_(input, index, src, dim, "add", broadcast=False)


def scatter_reduce(
    input: Tensor, dim: int, index: Tensor, src: Tensor, reduce: str, *, include_self: bool = True
) -> Tensor:
    """`put_along_axis` without broadcasting, in which `reduce` may also be "sum" or "prod"."""
    mode = {"sum": "add", "prod": "mul"}.get(reduce, reduce)
    return put_along_axis(input, index, src, dim, mode, include_self, broadcast=False)


def take(x: Tensor, index: Tensor, mode: str = "raise", name: str | None = None) -> Tensor:
    """Return the elements at row-major positions. Outside them, "raise", "wrap" or "clip"."""
    if mode not in ("raise", "wrap", "clip"):
        raise ValueError(f"take: mode must be 'raise', 'wrap' or 'clip', not {mode!r}")
    places = _C.flatten(index, 0, -1)
    if mode != "raise":
        places = places % x.size if mode == "wrap" else _C.clip(places, 0, x.size - 1)
    return _C.reshape(_C.index_select(_C.flatten(x, 0, -1), places, 0), index.shape)


def multiplex(inputs: Sequence[Tensor], index: Tensor, name: str | None = None) -> Tensor:
    """Return `out[i] = inputs[index[i, 0]][i]`."""
    choices = _C.flatten(index, 0, -1)
    with device_guard(index):
        rows = _C.arange(0, choices.shape[0], 1, index.dtype)
    return _C.gather_nd(_C.stack(inputs, 0), _C.stack([choices, rows], 1))


@aliased
def masked_scatter(x: Tensor, mask: Tensor, value: Tensor, name: str | None = None) -> Tensor:
    """Return a copy with the first elements of `value`, in order, where `mask` holds."""
    places = _C.nonzero(_C.flatten(_C.expand(mask, x.shape), 0, -1))[:, 0]
    if -1 not in _C.shape(value) and value.size < _C.shape(places)[0]:
        raise ValueError(
            f"masked_scatter: mask has {len(places)} places, but value only {value.size} elements"
        )
    with device_guard(x):
        first = _C.arange(0, places.shape[0], 1, "int64")
    values = _C.index_select(_C.flatten(value, 0, -1), first, 0)
    return _C.reshape(_C.scatter(_C.flatten(x, 0, -1), places, values, True), x.shape)


def masked_fill(x: Tensor, mask: Tensor, value: Operand, name: str | None = None) -> Tensor:
    """Return `value` where `mask` holds, and `x` elsewhere."""
    if not isinstance(mask, _C.Handle) and isinstance(x, _C.Handle):
        mask = as_tensor_on_device_of(x, mask, "bool")
    return _C.masked_fill(x, as_tensor(mask, "bool"), value)


def masked_fill_(x: Tensor, mask: Tensor, value: Operand, name: str | None = None) -> Tensor:
    """`masked_fill` in place."""
    return apply_in_place(x, masked_fill, mask, value)


@aliased
def masked_select(x: Tensor, mask: Tensor, name: str | None = None) -> Tensor:
    """Return the elements where `mask` holds, in row-major order, as a dense vector."""
    return _C.masked_select(x, mask)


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
