"""Loading layers' tensors, and taking them to another device or dtype."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from ... import _C
from ..._core import modes
from ..._core.conversion import as_tensor_on_device_of
from ..._core.dtypes import DataType, is_real_float
from ..._core.errors import WrongType
from ..._core.parameter import Parameter
from ..._core.places import Device
from ..._core.tensor import Tensor
from ..._core.transfer import to_device
from ..._core.types import TensorLike
from ...autograd import no_grad

if TYPE_CHECKING:
    from .base import Layer


def _converted(x: Tensor, device: Device, dtype: DataType | None) -> Tensor:
    """Return `x`, moved; or a new tensor, if its dtype changes or it has a history."""
    if dtype is None or not x.is_floating_point():
        dtype = x.dtype
    if not x.is_leaf:
        return to_device(x, device, dtype)
    if dtype == x.dtype:
        _C.move_to_place(x, *device)
        return x
    made = to_device(x.detach(), device, dtype)
    if isinstance(x, Parameter):
        made = Parameter._wrap(made, x.name)
        vars(made).update(x.__getstate__())
        x._superseded = True
    made.stop_gradient = x.stop_gradient
    if x.grad is not None:
        made.grad = to_device(x.grad, device, dtype)
    x.grad = None
    return made


def convert(layers: list[Layer], device: Device | None, dtype: DataType | None) -> None:
    """Convert each tensor once, so that those which the layers share stay shared."""
    if dtype is not None and not is_real_float(dtype):
        raise ValueError(f"to: dtype must be a real floating dtype, not {dtype}")
    if dtype is not None and any(layer._unnamed_tensors() for layer in layers):
        raise ValueError(f"to: a loaded program keeps its dtypes, and cannot become {dtype}")
    done: dict[int, tuple[Tensor, Tensor]] = {}
    for layer in layers:
        for name, x in list(vars(layer).items()):
            if isinstance(x, Tensor) and not _C.is_symbolic(x):
                if id(x) not in done:
                    done[id(x)] = x, _converted(x, device or _C.place_of(x), dtype)
                setattr(layer, name, done[id(x)][1])
        for x in layer._unnamed_tensors():
            _C.move_to_place(x, *(device or _C.place_of(x)))
        layer._dtype = dtype or layer._dtype


def load_state(operation: str, own: Mapping[str, Tensor], given: Mapping[str, TensorLike]) -> None:
    """Copy the values that `given` has for `own`, after checking them all."""
    with modes.eager():
        values = {
            name: as_tensor_on_device_of(x, given[name], x.dtype, f"{operation}: {name}")
            for name, x in own.items()
            if name in given
        }
    for name, value in values.items():
        if value.shape != own[name].shape:
            raise ValueError(
                f"{operation}: {name} must have shape {own[name].shape}, not {value.shape}"
            )
        if (value.is_sparse() or own[name].is_sparse()) and not _fits(own[name], value):
            wanted = "be sparse, with the same entries" if own[name].is_sparse() else "be dense"
            raise WrongType(f"{operation}: {name} must {wanted}")
    with modes.eager(), no_grad():
        # A value in the memory of a tensor that is about to be written must be read first.
        written = {_C.storage_address(own[name]) for name in values}
        pairs = [
            (own[name], value.clone() if _C.storage_address(value) in written else value)
            for name, value in values.items()
        ]
        _C.all_or_nothing(_assign_each, pairs)


def _assign_each(pairs: list[tuple[Tensor, Tensor]]) -> None:
    for x, value in pairs:
        _C.assign_later(x, value)


def _fits(x: Tensor, value: Tensor) -> bool:
    if not (x.is_sparse() and value.is_sparse()):
        return False
    try:
        with modes.eager():
            x.detach().clone().set_value(value)
    except ValueError:
        return False
    return True
