"""Taking layers to another place or dtype."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .. import _C
from .._dtype import DataType, is_real_float
from .._parameter import Parameter
from .._placing import brought
from .._tensor import Tensor

if TYPE_CHECKING:
    from .._place import Site
    from ._layer import Layer


def _converted(x: Tensor, site: Site, dtype: DataType | None) -> Tensor:
    """Return `x`, moved; or a new tensor, if its dtype changes or it has a history."""
    if dtype is None or not x.is_floating_point():
        dtype = x.dtype
    if not x.is_leaf:
        return brought(x, site, dtype)
    if dtype == x.dtype:
        _C.move_to_place(x, *site)
        return x
    made = brought(x.detach(), site, dtype)
    if isinstance(x, Parameter):
        made = Parameter._of(made, x.name)
        vars(made).update(x.__getstate__())
        x._superseded = True
    made.stop_gradient = x.stop_gradient
    if x.grad is not None:
        made.grad = brought(x.grad, site, dtype)
    x.grad = None
    return made


def convert(layers: list[Layer], site: Site | None, dtype: DataType | None) -> None:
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
                    done[id(x)] = x, _converted(x, site or _C.place_of(x), dtype)
                setattr(layer, name, done[id(x)][1])
        for x in layer._unnamed_tensors():
            _C.move_to_place(x, *(site or _C.place_of(x)))
        layer._dtype = dtype or layer._dtype  # which also outdates the layer's traces
