"""Gathers and scatters, by index, by points, along an axis or by a mask.

An index is an int32 or int64 tensor, and one that is out of range raises `IndexError`.

The tensor that is read or written may be sparse. Reading whole slices then gives a sparse tensor,
and reading single elements a dense one. Writing gives a sparse tensor that also stores the written
positions.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import wraps
from typing import TYPE_CHECKING, Any, TypeVar, cast

from .. import _C
from .._core import constants
from .._core.arguments import option_code
from .._core.conversion import as_dense, as_tensor, as_tensor_on_device_of
from .._core.errors import BadAddress, WrongType, composite
from .._core.transfer import device_guard
from .._core.types import Function, Ints, Operand
from .._paddle.aliases import aliased, axis_first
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
    """Return the slices along `axis` that `index` lists.

    With an integer second, `gather(input, dim, index)` is PyTorch's function, which is
    `take_along_axis` without broadcasting.

    Args:
        x: A tensor of any layout.
        index: [count], [count, 1] or 0-D. A negative position counts from the end.
        axis: By default 0.

    Returns:
        A tensor like `x` with size `count` on `axis`, or without that axis if `index` is 0-D.

    Examples:
        >>> x = wherry.to_tensor([[1, 2], [3, 4], [5, 6]])
        >>> wherry.gather(x, wherry.to_tensor([2, 0])).tolist()
        [[5, 6], [1, 2]]
    """
    return _C.gather(x, index, 0 if axis is None else axis)


def gather_nd(x: Tensor, index: Tensor, name: str | None = None) -> Tensor:
    """Return `x` at the points that the last axis of `index` holds.

    Args:
        x: A tensor of any layout.
        index: [points..., k]. Each point is a position on the first k axes of `x`.

    Returns:
        A tensor of [points..., the axes of `x` after the first k].

    Examples:
        >>> x = wherry.to_tensor([[1, 2], [3, 4]])
        >>> wherry.gather_nd(x, wherry.to_tensor([[0, 1], [1, 0]])).tolist()
        [2, 3]
    """
    return _C.gather_nd(x, index)


@_or_by_element
@aliased
def scatter(
    x: Tensor, index: Tensor, updates: Tensor, overwrite: bool = True, name: str | None = None
) -> Tensor:
    """Return a copy of `x` with row `index[i]` replaced by `updates[i]`.

    With an integer second, `scatter(input, dim, index, src)` is PyTorch's function, which is
    `put_along_axis` without broadcasting.

    Args:
        x: [rows, ...], in any layout.
        index: [count], [count, 1] or 0-D. A negative row counts from the end.
        updates: [count, ...]. Any rows after those are ignored.
        overwrite: Whether the last of a repeated row's updates wins. Otherwise the row becomes
            their sum, still without its old value; `index_add` keeps that.

    Returns:
        A tensor like `x`.

    Examples:
        >>> x, index = wherry.to_tensor([1, 1, 1]), wherry.to_tensor([2, 0, 2])
        >>> updates = wherry.to_tensor([10, 20, 30])
        >>> wherry.scatter(x, index, updates).tolist()
        [20, 1, 30]
        >>> wherry.scatter(x, index, updates, overwrite=False).tolist()
        [20, 1, 40]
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
    """Return a copy with `updates` added at the points that the last axis of `index` holds.

    Args:
        x: A tensor of any layout.
        index: [points..., k]. Each point is a position on the first k axes of `x`, and every repeat
            counts.
        updates: Of shape `index.shape[:-1] + x.shape[k:]`.

    Returns:
        A tensor like `x`.

    Examples:
        >>> x, index = wherry.ones([2, 2]), wherry.to_tensor([[0, 1], [0, 1]])
        >>> wherry.scatter_nd_add(x, index, wherry.to_tensor([10.0, 20.0])).tolist()
        [[1.0, 31.0], [1.0, 1.0]]
    """
    return _C.scatter_nd_add(x, index, updates)


def scatter_nd_add_(x: Tensor, index: Tensor, updates: Tensor, name: str | None = None) -> Tensor:
    """`scatter_nd_add` in place."""
    _C.scatter_nd_add_(x, index, updates)
    return x


def scatter_nd(index: Tensor, updates: Tensor, shape: Ints, name: str | None = None) -> Tensor:
    """Return zeros with `updates` added at the points that the last axis of `index` holds.

    Args:
        index: [points..., k]. Each point is a position on the first k axes of the result, and every
            repeat counts.
        updates: Of shape `index.shape[:-1] + shape[k:]`.
        shape: The shape of the result.

    Returns:
        A dense tensor of `shape`, in the dtype of `updates`.

    Examples:
        >>> index = wherry.to_tensor([[3], [1], [3]])
        >>> wherry.scatter_nd(index, wherry.to_tensor([1, 2, 4]), [4]).tolist()
        [0, 2, 0, 5]
    """
    with device_guard(updates):
        return _C.scatter_nd_add(zeros(shape, updates.dtype), index, updates)


@aliased
@axis_first
def index_add(
    x: Tensor, index: Tensor, axis: int, value: Tensor, alpha: float = 1, name: str | None = None
) -> Tensor:
    """Return a copy with `alpha * value` added to the slices along `axis` that `index` lists.

    PyTorch's order, `index_add(input, dim, index, source)`, works too.

    Args:
        x: A tensor of any layout.
        index: [count]. A negative position counts from the end, and every repeat counts.
        axis: The axis that `index` addresses.
        value: Has the shape of `x`, but with size `count` on `axis`.
        alpha: A factor for `value`.

    Returns:
        A tensor like `x`.

    Examples:
        >>> x, index = wherry.to_tensor([1, 1, 1]), wherry.to_tensor([2, 0, 2])
        >>> wherry.index_add(x, index, 0, wherry.to_tensor([10, 20, 30])).tolist()
        [21, 1, 41]
    """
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
    """Return a copy of `x` after `x[indices] = value`.

    Args:
        x: A tensor of any layout.
        indices: A list or tuple of tensors for the first axes of `x`. They are integers that
            broadcast together, or bool masks.
        value: A number, or a tensor that broadcasts to the shape of `x[indices]`.
        accumulate: Whether to add `value` instead, once for every repeat of a position. Otherwise
            the last repeat wins.

    Returns:
        A tensor like `x`.

    Examples:
        >>> rows, columns = wherry.to_tensor([0, 1, 1]), wherry.to_tensor([1, 0, 0])
        >>> wherry.index_put(wherry.zeros([2, 2]), (rows, columns), 1.0, accumulate=True).tolist()
        [[0.0, 1.0], [2.0, 0.0]]
    """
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
    """Return, for each element of `indices`, the element of `arr` at that position on `axis`.

    For a matrix and axis 1, `out[i, j] = arr[i, indices[i, j]]`.

    Args:
        arr: A tensor of any layout.
        indices: Has as many axes as `arr`. A negative position counts from the end.
        axis: The axis that `indices` addresses.
        broadcast: Whether the two broadcast on the other axes. Otherwise `indices` may be smaller
            there, and covers the start of `arr`.

    Returns:
        A dense tensor with the shape of `indices`, after any broadcasting.

    Examples:
        >>> x = wherry.to_tensor([[1, 2, 3], [4, 5, 6]])
        >>> wherry.take_along_axis(x, wherry.to_tensor([[2], [0]]), axis=1).tolist()
        [[3], [4]]
    """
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

    For a matrix and axis 1, `values[i, j]` goes to `out[i, indices[i, j]]`.

    Args:
        arr: A tensor of any layout.
        indices: Has as many axes as `arr`. A negative position counts from the end.
        values: A number, or a dense tensor that broadcasts to `indices`.
        axis: The axis that `indices` addresses.
        reduce: "assign", where the last of several values wins; or "add", "mul", "multiply",
            "mean", "amax" or "amin". A mean of integers rounds down.
        include_self: Whether a written element's old value takes part in that reduction.
        broadcast: Whether `indices` broadcasts to `arr` on the other axes. Otherwise it covers the
            start of `arr`, and of a tensor of `values`.

    Returns:
        A tensor like `arr`.

    Examples:
        >>> x = wherry.to_tensor([[1, 2, 3], [4, 5, 6]])
        >>> wherry.put_along_axis(x, wherry.to_tensor([[2], [0]]), 10, 1, "add").tolist()
        [[1, 2, 13], [14, 5, 6]]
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


@composite
def scatter_add(input: Tensor, dim: int, index: Tensor, src: Tensor) -> Tensor:
    """Return a copy with each element of `src` added at the position on `dim` that `index` gives.

    This is `put_along_axis` that adds, without broadcasting. For a matrix and `dim` 0, `src[i, j]`
    is added to `out[index[i, j], j]`.

    Args:
        input: A tensor of any layout.
        dim: The axis that `index` addresses.
        index: Has as many axes as `input`, and is no larger on the other axes.
        src: Dense, and at least as large as `index` on every axis.

    Returns:
        A tensor like `input`.

    Examples:
        >>> x, index = wherry.to_tensor([1, 1, 1]), wherry.to_tensor([2, 0, 2])
        >>> wherry.scatter_add(x, 0, index, wherry.to_tensor([10, 20, 30])).tolist()
        [21, 1, 41]
    """
    return put_along_axis(input, index, src, dim, "add", broadcast=False)


def scatter_add_(input: Tensor, dim: int, index: Tensor, src: Tensor) -> Tensor:
    """`scatter_add` in place."""
    return put_along_axis_(input, index, src, dim, "add", broadcast=False)


def scatter_reduce(
    input: Tensor, dim: int, index: Tensor, src: Tensor, reduce: str, *, include_self: bool = True
) -> Tensor:
    """Return a copy with `src` reduced into the positions on `dim` that `index` gives.

    This is `put_along_axis` without broadcasting.

    Args:
        input, dim, index, src: As in `scatter_add`.
        reduce: "sum", "prod", "mean", "amax" or "amin", or another that `put_along_axis` takes.
        include_self: Whether a written element's old value takes part in the reduction.

    Returns:
        A tensor like `input`.

    Examples:
        >>> x, index = wherry.to_tensor([25, 25, 25]), wherry.to_tensor([2, 0, 2])
        >>> wherry.scatter_reduce(x, 0, index, wherry.to_tensor([10, 20, 30]), "amax").tolist()
        [25, 25, 30]
    """
    mode = {"sum": "add", "prod": "mul"}.get(reduce, reduce)
    return put_along_axis(input, index, src, dim, mode, include_self, broadcast=False)


@composite
def take(x: Tensor, index: Tensor, mode: str = "raise", name: str | None = None) -> Tensor:
    """Return the elements at the given positions of `x`, as if it were flattened.

    Args:
        x: A tensor of any shape.
        index: Row-major positions, in any shape.
        mode: What a position outside `x` does. "raise" makes it an error, though a negative one
            counts from the end. "wrap" takes it modulo the size. "clip" takes the nearest element,
            which is the first for a negative one.

    Returns:
        A dense tensor with the shape of `index`.

    Examples:
        >>> x = wherry.to_tensor([[1, 2, 3], [4, 5, 6]])
        >>> wherry.take(x, wherry.to_tensor([4, -1, 7]), mode="wrap").tolist()
        [5, 6, 2]
    """
    if mode not in ("raise", "wrap", "clip"):
        raise ValueError(f"take: mode must be 'raise', 'wrap' or 'clip', not {mode!r}")
    places = _C.flatten(index, 0, -1)
    if mode != "raise":
        places = places % x.size if mode == "wrap" else _C.clip(places, 0, x.size - 1)
    found = _C.index_select(_C.flatten(x, 0, -1), places, 0)
    return _C.reshape(as_dense(found), index.shape)


@composite
def multiplex(inputs: Sequence[Tensor], index: Tensor, name: str | None = None) -> Tensor:
    """Take each row from the input that `index` chooses, as `out[i] = inputs[index[i, 0]][i]`.

    Args:
        inputs: Tensors of one shape, [rows, ...], and one dtype.
        index: [rows, 1].

    Returns:
        A tensor like each input.

    Examples:
        >>> a, b = wherry.to_tensor([[1, 2], [3, 4]]), wherry.to_tensor([[5, 6], [7, 8]])
        >>> wherry.multiplex([a, b], wherry.to_tensor([[1], [0]])).tolist()
        [[5, 6], [3, 4]]
    """
    choices = _C.flatten(index, 0, -1)
    with device_guard(index):
        rows = _C.arange(0, choices.shape[0], 1, index.dtype)
    return _C.gather_nd(_C.stack(inputs, 0), _C.stack([choices, rows], 1))


@composite
@aliased
def masked_scatter(x: Tensor, mask: Tensor, value: Tensor, name: str | None = None) -> Tensor:
    """Return a copy with the first elements of `value`, in row-major order, where `mask` holds.

    Args:
        x: The tensor to copy.
        mask: Bool, and broadcasts to the shape of `x`.
        value: Of any shape, with at least as many elements as there are places to fill.

    Returns:
        A tensor like `x`.

    Examples:
        >>> x = wherry.to_tensor([-1, 2, -3])
        >>> wherry.masked_scatter(x, x < 0, wherry.to_tensor([10, 20, 30])).tolist()
        [10, 2, 20]
    """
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
    """Return `value` where `mask` holds, and `x` elsewhere.

    Args:
        x: A tensor of any layout.
        mask: Of any layout, and broadcasts with `x`. It is cast to bool.
        value: A number, or a dense tensor that broadcasts with them. It takes the dtype of `x`.

    Returns:
        A tensor of the broadcast shape.

    Examples:
        >>> x = wherry.to_tensor([-1, 2, -3])
        >>> wherry.masked_fill(x, x < 0, 0).tolist()
        [0, 2, 0]
    """
    if not isinstance(mask, _C.Handle) and isinstance(x, _C.Handle):
        mask = as_tensor_on_device_of(x, mask, "bool")
    return _C.masked_fill(x, as_tensor(mask, "bool"), value)


def masked_fill_(x: Tensor, mask: Tensor, value: Operand, name: str | None = None) -> Tensor:
    """`masked_fill` in place."""
    return apply_in_place(x, masked_fill, mask, value)


@aliased
def masked_select(x: Tensor, mask: Tensor, name: str | None = None) -> Tensor:
    """Return the elements where `mask` holds, in row-major order.

    Args:
        x: A tensor of any layout.
        mask: Bool, of any layout, and broadcasts with `x`.

    Returns:
        A dense vector, with an element for each place where the broadcast mask holds.

    Examples:
        >>> x = wherry.to_tensor([[1, -2], [-3, 4]])
        >>> wherry.masked_select(x, x > 0).tolist()
        [1, 4]
    """
    return _C.masked_select(x, mask)


@aliased
@axis_first
def index_select(x: Tensor, index: Tensor, axis: int = 0, name: str | None = None) -> Tensor:
    """Return the slices along `axis` that `index` lists.

    PyTorch's order, `index_select(input, dim, index)`, works too.

    Args:
        x: A tensor of any layout.
        index: [count], in any order and with any repeats. A negative position counts from the end.
        axis: The axis that `index` addresses.

    Returns:
        A copy with size `count` on `axis`, which is sparse if `x` is.

    Examples:
        >>> x = wherry.to_tensor([[1, 2, 3], [4, 5, 6]])
        >>> wherry.index_select(x, wherry.to_tensor([2, 0]), axis=1).tolist()
        [[3, 1], [6, 4]]
    """
    return _C.index_select(x, index, axis)


def index_sample(x: Tensor, index: Tensor) -> Tensor:
    """Pick elements from each row of a matrix, as `out[i, j] = x[i, index[i, j]]`.

    An element that is picked more than once gets the sum of those gradients.

    Args:
        x: [rows, columns], in any layout.
        index: Column numbers, [rows, count], in int32 or int64. A negative one is an error.

    Returns:
        A dense tensor of [rows, count], in the dtype of `x`.

    Examples:
        >>> x = wherry.to_tensor([[1, 2, 3], [4, 5, 6]])
        >>> wherry.index_sample(x, wherry.to_tensor([[2, 0], [1, 1]])).tolist()
        [[3, 1], [5, 5]]
    """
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
    """Return a copy with the slices along `axis` that `index` lists set to `value`.

    On axis 0 this is `out[index] = value`. PyTorch's order, `index_fill(input, dim, index, value)`,
    works too. All four must be given, under either name.

    Args:
        x: A tensor of any layout. If it is sparse, filling with 0 adds no entry.
        index: [count], in int32 or int64. A negative position counts from the end.
        axis: The axis that `index` addresses.
        value: A number or a 0-D tensor. It takes the dtype of `x`.
        input, dim: PyTorch's names for `x` and `axis`.

    Returns:
        A tensor like `x`. No gradient reaches `x` through the filled slices.

    Examples:
        >>> x = wherry.to_tensor([[1, 2, 3], [4, 5, 6]])
        >>> wherry.index_fill(x, wherry.to_tensor([0, 2]), 1, -1).tolist()
        [[-1, 2, -1], [-1, 5, -1]]
    """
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
