"""Making and filling tensors."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _C
from .._core import conversion, modes
from .._core.conversion import as_tensor_on_device_of, check_tensor_range, tensor_on
from .._core.dtypes import DataType, DTypeLike, or_default
from .._core.errors import WrongType
from .._core.places import HOST, PlaceLike, resolve_device
from .._core.transfer import DeviceGuard, common_device
from .._core.types import Ints, Operand, TensorLike
from .._paddle.aliases import aliased, factory, variadic_shape
from ..autograd import no_grad

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from .._core.tensor import Tensor

NOT_EXPORTED = ("fill_", "new_empty", "new_full", "new_ones", "new_zeros", "zero_")
NOT_METHODS = (
    "as_tensor",
    "assign",
    "empty_like",
    "full_like",
    "ones_like",
    "to_tensor",
    "zeros_like",
)


def to_tensor(
    data: TensorLike,
    dtype: DTypeLike | None = None,
    place: PlaceLike | None = None,
    stop_gradient: bool = True,
) -> Tensor:
    """Return a new tensor with a copy of `data`, and no history.

    Args:
        data: A number, a nested list, a NumPy array or a tensor.
        dtype: By default an array or a tensor keeps its own. Python's integers become int64 and its
            floats take the default dtype, float32; so do NumPy's int32 and floats in a list. A
            number outside the range of an integer `dtype` is an error. NumPy's uint16 needs a
            `dtype`; with "bfloat16" it is that type's bits, and with any other its numbers.
        place: The device, such as "cpu" or "gpu:0". By default it is the current one, wherever
            `data` is.
        stop_gradient: False makes a leaf that gets a gradient.

    Returns:
        A tensor with the shape of `data`. A number gives a 0-D one.

    Examples:
        >>> x = wherry.to_tensor([[1, 2, 3], [4, 5, 6]], dtype="float32")
        >>> x.shape, x[1].tolist()
        ([2, 3], [4.0, 5.0, 6.0])
    """
    if dtype is None and isinstance(data, list | tuple):
        data, dtype = conversion.as_python_numbers(data)
    x = tensor_on(resolve_device(place, "to_tensor"), data, dtype)
    if not stop_gradient:
        x.stop_gradient = False
    return x


def as_tensor(
    data: TensorLike,
    dtype: DTypeLike | None = None,
    device: PlaceLike | None = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    """`to_tensor` with PyTorch's names for the arguments. It too always copies."""
    return to_tensor(data, dtype, device, not requires_grad)


def from_numpy(ndarray: NDArray[Any]) -> Tensor:
    """Return a copy of an array on the CPU; `from_dlpack` shares its memory."""
    if not isinstance(ndarray, np.ndarray):
        raise WrongType(f"from_numpy: ndarray must be an array, not {type(ndarray).__name__}")
    return to_tensor(ndarray, place="cpu")


@factory
@aliased
def full(
    shape: Ints, fill_value: Operand, dtype: DTypeLike | None = None, name: str | None = None
) -> Tensor:
    """Return a tensor of `shape` filled with `fill_value`."""
    if dtype is None and isinstance(fill_value, bool | np.bool_):
        dtype = DataType.BOOL
    elif dtype is None and isinstance(fill_value, complex | np.complexfloating):
        dtype = DataType.COMPLEX128
    if isinstance(fill_value, _C.Handle):
        check_tensor_range(fill_value, or_default(dtype), "full: fill_value")
    return _C.full(fill_value, or_default(dtype), shape)


@factory
@aliased
@variadic_shape
def zeros(shape: Ints, dtype: DTypeLike | None = None, name: str | None = None) -> Tensor:
    """Return a tensor of zeros."""
    return _C.full(0, or_default(dtype), shape)


@factory
@aliased
@variadic_shape
def ones(shape: Ints, dtype: DTypeLike | None = None, name: str | None = None) -> Tensor:
    """Return a tensor of ones."""
    return _C.full(1, or_default(dtype), shape)


@factory
@aliased
@variadic_shape
def empty(shape: Ints, dtype: DTypeLike | None = None, name: str | None = None) -> Tensor:
    """Return a tensor whose elements are not specified."""
    return zeros(shape, dtype)


@factory
@aliased
def full_like(
    x: Tensor, fill_value: Operand, dtype: DTypeLike | None = None, name: str | None = None
) -> Tensor:
    """Return a tensor like `x` filled with `fill_value`, which for a sparse one must be 0."""
    if isinstance(fill_value, _C.Handle) and isinstance(x, _C.Handle):
        check_tensor_range(fill_value, x.dtype if dtype is None else dtype, "full_like: fill_value")
    return _C.full_like(x, fill_value, dtype)


@factory
@aliased
def zeros_like(x: Tensor, dtype: DTypeLike | None = None, name: str | None = None) -> Tensor:
    """Return zeros like `x`."""
    return _C.full_like(x, 0, dtype)


@factory
@aliased
def ones_like(x: Tensor, dtype: DTypeLike | None = None, name: str | None = None) -> Tensor:
    """Return ones like `x`."""
    return _C.full_like(x, 1, dtype)


@factory
@aliased
def empty_like(x: Tensor, dtype: DTypeLike | None = None, name: str | None = None) -> Tensor:
    """Return a tensor like `x` whose elements are not specified."""
    return zeros_like(x, dtype)


def new_full(
    x: Tensor, size: Ints, fill_value: Operand, *, dtype: DTypeLike | None = None, **options: Any
) -> Tensor:
    """`full`, by default in the dtype and on the device of `x`."""
    options["device"] = options.get("device") or x.place
    return full(size, fill_value, x.dtype if dtype is None else dtype, **options)


def new_zeros(x: Tensor, *size: Any, **options: Any) -> Tensor:
    """`zeros`, by default in the dtype and on the device of `x`."""
    return new_full(x, _sizes(size, options), 0, **options)


def new_ones(x: Tensor, *size: Any, **options: Any) -> Tensor:
    """`ones`, by default in the dtype and on the device of `x`."""
    return new_full(x, _sizes(size, options), 1, **options)


def new_empty(x: Tensor, *size: Any, **options: Any) -> Tensor:
    """`empty`, by default in the dtype and on the device of `x`."""
    return new_zeros(x, *size, **options)


def _sizes(given: tuple[Any, ...], options: dict[str, Any]) -> Any:
    return given[0] if len(given) == 1 else given or options.pop("size", ())


@factory
@aliased
def arange(
    start: Operand = 0,
    end: Operand | None = None,
    step: Operand = 1,
    dtype: DTypeLike | None = None,
    name: str | None = None,
) -> Tensor:
    """Return `start`, `start + step`, ... short of `end`; with one bound, count from 0."""
    if end is None:
        start, end = 0, start
    if dtype is None and any(isinstance(bound, float) for bound in (start, end, step)):
        dtype = or_default(None)
    return _C.arange(start, end, step, dtype)


def _beside(*numbers: object) -> DeviceGuard:
    """Return a guard for the accelerator that holds one of `numbers`, or for the current device."""
    devices = [common_device([number]) for number in numbers]
    return DeviceGuard(next((d for d in devices if d and d != HOST), _C.get_place()))


@factory
@aliased
def linspace(
    start: Operand,
    stop: Operand,
    num: int | Tensor,
    dtype: DTypeLike | None = None,
    name: str | None = None,
) -> Tensor:
    """Return `num` evenly spaced numbers from `start` to `stop`, both included."""
    with _beside(start, stop, num):
        return _C.linspace(start, stop, num, or_default(dtype))


@factory
@aliased
def logspace(
    start: Operand,
    stop: Operand,
    num: int | Tensor,
    base: Operand = 10.0,
    dtype: DTypeLike | None = None,
    name: str | None = None,
) -> Tensor:
    """Return `base` to the powers that `linspace` gives."""
    with _beside(start, stop, num, base):
        return _C.logspace(start, stop, num, base, or_default(dtype))


@factory
@aliased
def eye(
    num_rows: int,
    num_columns: int | None = None,
    dtype: DTypeLike | None = None,
    name: str | None = None,
) -> Tensor:
    """Return a matrix with ones on its diagonal."""
    x = zeros([num_rows, num_rows if num_columns is None else num_columns], dtype)
    return _C.diagonal_scatter(x, ones_like(_C.diagonal(x, 0, 0, 1)), 0, 0, 1)


def clone(x: Tensor, name: str | None = None) -> Tensor:
    """Return a differentiable copy."""
    return _C.clone(x)


def assign(x: TensorLike, output: Tensor | None = None) -> Tensor:
    """Return a differentiable copy of `x`, written into `output` if that is given.

    An `output` of another shape, or of another dtype than a tensor `x`, takes that of `x`. One that
    is a parameter, or another leaf that needs a gradient, stays a leaf.
    """
    if output is None:
        return _C.clone(conversion.as_tensor(x))
    if output.requires_grad and output.is_leaf and _C.is_grad_enabled():
        with no_grad():
            return assign(x, output)
    dtype = None if isinstance(x, _C.Handle) else output.dtype
    source = as_tensor_on_device_of(output, x, dtype, "assign: x")
    alike = (source.shape, source.dtype) == (output.shape, output.dtype)
    if alike or _C.is_symbolic(output) or _C.is_symbolic(source) or not modes.in_dynamic_mode():
        _C.assign(output, source)
    elif output.stop_gradient and not source.stop_gradient and _C.is_grad_enabled():
        _C.rebind(output, source.clone())
    else:
        output.data = source.detach().clone()
    return output


def fill_(x: Tensor, value: Operand) -> Tensor:
    """Set every element to `value`, which for a sparse tensor must be 0."""
    _C.replace(x, _C.full_like(x, value, None))
    return x


def zero_(x: Tensor) -> Tensor:
    """Set every element to 0."""
    return fill_(x, 0)
