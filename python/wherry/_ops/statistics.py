"""Statistics, products and running reductions. An `axis` of None means all of them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, cast

from .. import _C
from .._core.arguments import option_code, wrap_axis
from .._core.dtypes import DataType, DTypeLike
from .._core.errors import composite
from .._core.transfer import device_guard
from .._core.types import Ints, Operand
from .._paddle.aliases import _write_to_out, aliased
from .creation import full

if TYPE_CHECKING:
    from .._core.tensor import Tensor

_INTERPOLATIONS = {"linear": 0, "lower": 1, "higher": 2, "midpoint": 3, "nearest": 4}


def _as(x: Tensor, dtype: DTypeLike | None) -> Tensor:
    return x if dtype is None else x.astype(dtype)


def _line(x: Tensor, axis: int | None) -> tuple[Tensor, int]:
    return (_C.flatten(x, 0, -1), 0) if axis is None else (x, axis)


@composite
@aliased
def amax(
    x: Tensor, axis: Ints | None = None, keepdim: bool = False, name: str | None = None
) -> Tensor:
    """`max`."""
    return _C.max(x, axis, keepdim)


@composite
@aliased
def amin(
    x: Tensor, axis: Ints | None = None, keepdim: bool = False, name: str | None = None
) -> Tensor:
    """`min`."""
    return _C.min(x, axis, keepdim)


@aliased
def prod(
    x: Tensor,
    axis: Ints | None = None,
    keepdim: bool = False,
    dtype: DTypeLike | None = None,
    out: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """Return the product, in the dtype of `x` unless `dtype` is given."""
    product = _C.prod(_as(x, dtype), axis, keepdim)
    return product if out is None else cast("Tensor", _write_to_out(out, product))


@aliased
def logsumexp(
    x: Tensor, axis: Ints | None = None, keepdim: bool = False, name: str | None = None
) -> Tensor:
    """Return `log(sum(exp(x)))`, without overflow."""
    return _C.logsumexp(x, axis, keepdim)


@aliased
def nansum(
    x: Tensor,
    axis: Ints | None = None,
    dtype: DTypeLike | None = None,
    keepdim: bool = False,
    name: str | None = None,
) -> Tensor:
    """Return the sum of the elements that are not NaN."""
    if dtype is None:
        return _C.nansum(x, axis, keepdim)
    return _C.sum(_C.where(_C.isnan(x), 0, x).astype(dtype), axis, keepdim).astype(dtype)


@aliased
def nanmean(
    x: Tensor, axis: Ints | None = None, keepdim: bool = False, name: str | None = None
) -> Tensor:
    """Return the mean of the elements that are not NaN."""
    return _C.nanmean(x, axis, keepdim)


@composite
@aliased
def count_nonzero(
    x: Tensor, axis: Ints | None = None, keepdim: bool = False, name: str | None = None
) -> Tensor:
    """Return how many elements are nonzero, as int64."""
    return _C.sum(_C.cast(x, "bool"), axis, keepdim)


def _correction(operation: str, unbiased: bool | None, correction: float) -> float:
    if unbiased is not None and correction != 1:
        raise ValueError(f"{operation}: give unbiased or correction, but not both")
    return correction if unbiased is None else float(unbiased)


@aliased
def var(
    x: Tensor,
    axis: Ints | None = None,
    unbiased: bool | None = None,
    keepdim: bool = False,
    name: str | None = None,
    *,
    correction: float = 1,
) -> Tensor:
    """Return the variance: the sum of n squared distances from the mean, over `n - correction`.

    `unbiased=False` is a correction of 0.
    """
    return _C.var(x, axis, keepdim, _correction("var", unbiased, correction))


@aliased
def std(
    x: Tensor,
    axis: Ints | None = None,
    unbiased: bool | None = None,
    keepdim: bool = False,
    name: str | None = None,
    *,
    correction: float = 1,
) -> Tensor:
    """Return the square root of `var`."""
    return _C.std(x, axis, keepdim, _correction("std", unbiased, correction))


def _median(operation: str, x: Tensor, axis: Ints | None, keepdim: bool, mode: str) -> Any:
    lower = bool(option_code(operation, "mode", mode, {"avg": 0, "min": 1}))
    skip_nan = operation == "nanmedian"
    if not lower or not isinstance(axis, int):
        return _C.median(x, axis, keepdim, lower, skip_nan)
    indices = _C.argmedian(x, axis, True, skip_nan)
    if x.ndim == 0:
        return _C.clone(x), indices
    found = _C.take_along_axis(x, indices, axis, True), indices
    return found if keepdim else tuple(_C.squeeze(each, axis) for each in found)


@aliased
def median(
    x: Tensor,
    axis: Ints | None = None,
    keepdim: bool = False,
    mode: str = "avg",
    name: str | None = None,
) -> Any:
    """Return the middle element: of two, their mean, or with `mode="min"` the lower.

    With that mode and one `axis`, the result is the values and their indices.
    """
    return _median("median", x, axis, keepdim, mode)


@composite
@aliased
def nanmedian(
    x: Tensor,
    axis: Ints | None = None,
    keepdim: bool = False,
    mode: str = "avg",
    name: str | None = None,
) -> Any:
    """`median` of the elements that are not NaN."""
    return _median("nanmedian", x, axis, keepdim, mode)


def _quantile(
    operation: str, x: Tensor, q: Any, axis: Ints | None, keepdim: bool, interpolation: str
) -> Tensor:
    how = option_code(operation, "interpolation", interpolation, _INTERPOLATIONS)
    if isinstance(q, _C.Handle) and _C.requires_grad(cast("Tensor", q)):
        raise ValueError(f"{operation}: q takes no gradient; pass q.detach()")
    q = q.tolist() if hasattr(q, "tolist") else q
    levels = tuple(q) if isinstance(q, Sequence) else (q,)
    found = _C.quantile(x, axis, keepdim, levels, how, operation == "nanquantile")
    return found if len(levels) > 1 else _C.squeeze(found, 0)


@aliased
def quantile(
    x: Tensor,
    q: float | Sequence[float] | Tensor,
    axis: Ints | None = None,
    keepdim: bool = False,
    interpolation: str = "linear",
    name: str | None = None,
) -> Tensor:
    """Return the value that lies a fraction `q` of the way through the sorted elements.

    Several fractions give a new first axis. Between two elements, `interpolation` is "linear",
    "lower", "higher", "midpoint" or "nearest".
    """
    return _quantile("quantile", x, q, axis, keepdim, interpolation)


@aliased
def nanquantile(
    x: Tensor,
    q: float | Sequence[float] | Tensor,
    axis: Ints | None = None,
    keepdim: bool = False,
    interpolation: str = "linear",
    name: str | None = None,
) -> Tensor:
    """`quantile` of the elements that are not NaN."""
    return _quantile("nanquantile", x, q, axis, keepdim, interpolation)


@aliased
def cumprod(
    x: Tensor, dim: int | None = None, *, dtype: DTypeLike | None = None, name: str | None = None
) -> Tensor:
    """Return the running products along `dim`, or of all the elements in turn."""
    return _C.cumprod(*_line(_as(x, dtype), dim))


@aliased
def logcumsumexp(
    x: Tensor, axis: int | None = None, dtype: DTypeLike | None = None, name: str | None = None
) -> Tensor:
    """Return `log(cumsum(exp(x)))`, without overflow."""
    return _C.logcumsumexp(*_line(_as(x, dtype), axis))


def _records(
    operation: str, x: Tensor, axis: int | None, dtype: DTypeLike
) -> tuple[Tensor, Tensor]:
    x, axis = _line(x, axis)
    find = _C.cumulative_argmax if operation == "cummax" else _C.cumulative_argmin
    indices = find(x, axis).astype(dtype)
    if indices.dtype not in (DataType.INT32, DataType.INT64):
        raise TypeError(f"{operation}: dtype must be int32 or int64, not {dtype}")
    return _C.take_along_axis(x, indices, axis, True) if x.ndim else _C.clone(x), indices


@aliased
def cummax(
    x: Tensor, axis: int | None = None, dtype: DTypeLike = "int64", name: str | None = None
) -> tuple[Tensor, Tensor]:
    """Return the running maxima, and the index of each in `dtype`: of tied ones, the last."""
    return _records("cummax", x, axis, dtype)


@aliased
def cummin(
    x: Tensor, axis: int | None = None, dtype: DTypeLike = "int64", name: str | None = None
) -> tuple[Tensor, Tensor]:
    """Return the running minima, and the index of each in `dtype`: of tied ones, the last."""
    return _records("cummin", x, axis, dtype)


@aliased
def diff(
    x: Tensor,
    n: int = 1,
    axis: int = -1,
    prepend: Tensor | None = None,
    append: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """Return each element less the one before it along `axis`, `n` times over.

    `prepend` and `append` are first joined to `x`. Of bool, it is where neighbours differ.
    """
    if n < 1:
        raise ValueError(f"diff: n must be at least 1, not {n}")
    whole = (slice(None),) * wrap_axis("diff", axis, x.ndim)
    if prepend is not None or append is not None:
        x = _C.concat([part for part in (prepend, x, append) if part is not None], axis)
    subtract = _C.not_equal if x.dtype == DataType.BOOL else _C.subtract
    for _ in range(n):
        x = subtract(x[(*whole, slice(1, None))], x[(*whole, slice(-1))])
    return x


def _areas(operation: str, y: Tensor, x: Tensor | None, dx: Operand | None, axis: int) -> Tensor:
    if x is None:
        return _C.trapezoid_areas(y, 1 if dx is None else dx, axis)
    if dx is not None:
        raise ValueError(f"{operation}: give x or dx, but not both")
    if x.ndim == 1:
        x = x[(slice(None), *[None] * (y.ndim - 1 - wrap_axis(operation, axis, y.ndim)))]
        return _C.trapezoid_areas(y, diff(x, axis=0), axis)
    return _C.trapezoid_areas(y, diff(x, axis=axis), axis)


def trapezoid(
    y: Tensor,
    x: Tensor | None = None,
    dx: Operand | None = None,
    axis: int = -1,
    name: str | None = None,
) -> Tensor:
    """Integrate `y` along `axis` by the trapezoid rule, at the points `x` or `dx` apart."""
    if x is None and y.dtype in (DataType.FLOAT32, DataType.FLOAT64) and not y.is_sparse():
        along = wrap_axis("trapezoid", axis, y.ndim)
        points = _C.shape(y)[along]
        if points > 1 and isinstance(dx, int | float | None):  # a product reads `y` only once
            step = 1 if dx is None else dx
            with device_guard(y):
                end = full([1], step / 2, y.dtype)
                weights = _C.concat([end, full([points - 2], step, y.dtype), end], 0)
            if along == y.ndim - 1:
                return _C.matmul(y, weights)
            return _C.matmul(weights, y if along == y.ndim - 2 else y.moveaxis(along, -2))
    return _C.sum(_areas("trapezoid", y, x, dx, axis), axis, False)


@composite
def cumulative_trapezoid(
    y: Tensor,
    x: Tensor | None = None,
    dx: Operand | None = None,
    axis: int = -1,
    name: str | None = None,
) -> Tensor:
    """Return the running sums of what `trapezoid` adds up."""
    return _C.cumsum(_areas("cumulative_trapezoid", y, x, dx, axis), axis)
