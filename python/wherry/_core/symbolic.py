"""Overloads of operations, for sizes and indices that a program learns only when it runs.

When an integer argument is such a symbol, the extension calls the operation's entry in `OVERLOADS`
instead, with the same arguments.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from .. import _C
from .constants import INTEGERS, NORMAL, UNIFORM, DataType
from .dtypes import DTypeLike
from .errors import OutOfRange
from .sizes import Size, is_unknown, product, size_list, variable_of

if TYPE_CHECKING:
    from .tensor import Tensor


def meta_tensor(operation: str, shape: Any) -> Tensor:
    """Return a tensor that has `shape` and no data."""
    return _C.meta_of(operation, [_C.number(size) for size in size_list(shape)])


def _inferred_size(whole: list[Any], taken: list[Any]) -> Any:
    """Return the size that -1 stands for. Equal symbols cancel, which may leave a constant."""
    whole, left = list(whole), []
    for size in taken:
        symbols = [isinstance(other, Size) and other._symbol for other in whole]
        if isinstance(size, Size) and size._symbol in symbols:
            del whole[symbols.index(size._symbol)]
        else:
            left.append(size)
    divisor = product(left)
    if not isinstance(divisor, Size) and divisor in (0, 1):
        return product(whole)
    return product(whole) // divisor


def _is_constant(size: Any, number: int) -> bool:
    return not isinstance(size, Size) and size == number


def _reshape(x: Tensor, shape: Any) -> Tensor:
    own = x.shape
    sizes = [
        own[d] if _is_constant(size, 0) and d < len(own) else size
        for d, size in enumerate(size_list(shape))
    ]
    free = [d for d, size in enumerate(sizes) if _is_constant(size, -1)]
    if len(free) == 1:
        sizes[free[0]] = _inferred_size(own, sizes[: free[0]] + sizes[free[0] + 1 :])
    return _C.reshape_like("reshape", x, meta_tensor("reshape", sizes))


def _expand(x: Tensor, shape: Any) -> Tensor:
    sizes, own = size_list(shape), x.shape
    for d in range(1, min(len(sizes), len(own)) + 1):
        sizes[-d] = own[-d] if _is_constant(sizes[-d], -1) else sizes[-d]
    return _C.expand_like("expand", x, meta_tensor("expand", sizes))


def _full(value: Any, dtype: DTypeLike | None, shape: Any) -> Tensor:
    return _C.full_like(meta_tensor("full", shape), value, dtype)


def _draw(operation: str, distribution: int) -> Callable[..., Tensor]:
    def draw(a: Any, b: Any, dtype: DTypeLike | None, shape: Any) -> Tensor:
        if distribution == INTEGERS:
            a, b = (_C.cast(_C.number(x), "int64") for x in size_list([a, b]))
        else:
            a, b = (_C.cast(_C.number(x), "float64") for x in (a, b))
        return _C.draw_like(operation, meta_tensor(operation, shape), distribution, a, b, dtype)

    return draw


def _arange(operation: str, count: Any) -> Tensor:
    """Return the numbers below `count`, which must not be negative."""
    return _C.arange(0, _C.count_of(meta_tensor(operation, [count]), 0), 1, "int64")


def _randperm(n: Any, dtype: DTypeLike | None) -> Tensor:
    keys = _C.randint(-(2**63), 2**63 - 1, "int64", [n])
    return _C.cast(_C.argsort(keys, 0, False), dtype or "int64")


def _argtopk(x: Tensor, k: Any, axis: int, largest: bool) -> Tensor:
    return _C.index_select(_C.argsort(x, axis, largest), _arange("topk", k), axis)


def _bincount(x: Tensor, weights: Tensor | None, minlength: Any) -> Tensor:
    counts = _C.bincount(x, weights, 0)
    lacking = _C.maximum(_C.number(size_list([minlength])[0] - counts.shape[0]), 0)
    return _C.concat([counts, _full(0, counts.dtype, [lacking])], 0)


def _sparse_coo(indices: Tensor, values: Tensor, shape: Any) -> Tensor:
    name = "sparse_coo_tensor"
    return _C.sparse_like(name, None, indices, values, meta_tensor(name, shape))


def _sparse_csr(crows: Tensor, cols: Tensor, values: Tensor, shape: Any) -> Tensor:
    name = "sparse_csr_tensor"
    return _C.sparse_like(name, crows, cols, values, meta_tensor(name, shape))


def _sparse_diags(
    diagonals: list[Tensor], offsets: list[int], rows: Any, columns: Any, layout: int
) -> Tensor:
    rows, columns = size_list([rows, columns])
    indices, values = [], []
    for diagonal, offset in zip(diagonals, offsets, strict=True):
        ends = rows + min(offset, 0), columns - max(offset, 0)
        steps = _arange("diags", _C.minimum(*map(_C.number, ends)))
        indices.append(_C.stack([steps - min(offset, 0), steps + max(offset, 0)], 0))
        values.append(_C.expand_like("diags", diagonal, steps))
    x = _C.coalesce(_sparse_coo(_C.concat(indices, 1), _C.concat(values, 0), [rows, columns]))
    return x if layout == _C.layout(x) else _C.to_csr(x)


def _sparse_eye(rows: Any, columns: Any, dtype: DTypeLike | None, layout: int) -> Tensor:
    return _sparse_diags([_C.full(1, dtype, ())], [0], rows, columns, layout)


def _axes_taken(item: Any) -> int:
    if item is None or item is ...:
        return 0
    is_mask = isinstance(item, _C.Handle) and _C.dtype(item) == DataType.BOOL.value  # type: ignore[arg-type]
    return _C.rank(item) if is_mask else 1


def _bounds(item: Any) -> list[Tensor | None] | None:
    """Return the start, stop and step of a subscript that is not known, as `slice_by` has them."""
    if isinstance(item, slice):
        parts = [item.start, item.stop, 1 if item.step is None else item.step]
        if any(map(is_unknown, parts)):
            return [part if part is None else _C.number(*size_list([part])) for part in parts]
    elif isinstance(item, Size) or (
        isinstance(item, _C.Handle) and item.ndim == 0 and item.is_integer()  # type: ignore[attr-defined]
    ):
        return [variable_of(item), None, None]
    return None


def _split_key(x: Tensor, key: Any) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
    """Return the axis and bounds of one unknown subscript, and the key for the part it leaves."""
    items = list(key) if isinstance(key, tuple) else [key]
    skipped = x.ndim - sum(map(_axes_taken, items))
    if skipped < 0:
        raise OutOfRange(f"slice: {x.ndim - skipped} subscripts are too many for shape {x.shape}")
    axis = 0
    for at, item in enumerate(items):
        if bounds := _bounds(item):
            items[at] = slice(None) if isinstance(item, slice) else 0
            return (axis, *bounds), tuple(items)
        axis += skipped if item is ... else _axes_taken(item)
    raise TypeError(f"slice: index must be made of integers, slices and tensors, not {key!r}")


def _getitem(x: Tensor, key: Any) -> Tensor:
    bounds, rest = _split_key(x, key)
    return _C.getitem(_C.slice_by("slice", x, *bounds), rest)


def _slice_scatter(x: Tensor, key: Any, value: Any) -> Tensor:
    bounds, rest = _split_key(x, key)
    part = _C.slice_scatter(_C.slice_by("slice", x, *bounds), rest, value)
    positions = _C.positions_by("slice", x, *bounds)
    return _C.slice_scatter(x, (*[slice(None)] * bounds[0], positions), part)


def _setitem(x: Tensor, key: Any, value: Any) -> None:
    _C.replace(x, _slice_scatter(x, key, value))


OVERLOADS: dict[str, Callable[..., Any]] = {
    "argtopk": _argtopk,
    "bincount": _bincount,
    "expand": _expand,
    "full": _full,
    "getitem": _getitem,
    "normal": _draw("normal", NORMAL),
    "randint": _draw("randint", INTEGERS),
    "randperm": _randperm,
    "reshape": _reshape,
    "setitem": _setitem,
    "slice_scatter": _slice_scatter,
    "sparse_coo_tensor": _sparse_coo,
    "sparse_csr_tensor": _sparse_csr,
    "sparse_diags": _sparse_diags,
    "sparse_eye": _sparse_eye,
    "uniform": _draw("uniform", UNIFORM),
}
