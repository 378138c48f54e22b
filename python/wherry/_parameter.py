"""Trainable tensors."""

from __future__ import annotations

import itertools
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self, TypeAlias

from . import _C, _mode, _names, _program
from ._creation import to_tensor, zeros
from ._initializer import Constant, Initializer, XavierUniform
from ._shape import int_list
from ._tensor import Tensor

if TYPE_CHECKING:
    from ._dtype import DTypeLike
    from ._types import Ints, TensorLike
    from .regularizer import L2Decay

_numbers = itertools.count()


@dataclass
class ParamAttr:
    """How to make and train one parameter. `learning_rate` multiplies the optimizer's.

    Without `need_clip`, gradient clipping neither counts nor scales its gradient.
    """

    name: str | None = None
    initializer: Initializer | None = None
    learning_rate: float = 1.0
    regularizer: L2Decay | None = None
    trainable: bool = True
    need_clip: bool = field(default=True, kw_only=True)


AttrLike: TypeAlias = ParamAttr | Initializer | str | bool | None


class Parameter(Tensor):
    """A tensor that a layer lists and an optimizer trains."""

    _attr = ParamAttr()
    _awaits_startup = False
    _paddle_name = ""  # in Paddle's files, unless it was given a name
    _superseded = False  # by a parameter of another dtype, in Layer.to

    def __new__(cls, data: TensorLike, requires_grad: bool = True) -> Self:
        """Return a copy of `data`, which may be sparse, as a parameter."""
        if isinstance(data, Tensor) and _C.is_symbolic(data):
            raise ValueError(
                "Parameter: data is a variable of a program, and has no values yet; make it in "
                "eager mode, or use create_parameter"
            )
        with _mode.eager():
            copy = to_tensor(data, place=data.place if isinstance(data, Tensor) else None)
            parameter = cls._of(copy.coalesce().clone() if copy.is_sparse() else copy)
        parameter.stop_gradient = not requires_grad
        return parameter

    @classmethod
    def _of(cls, tensor: Tensor, name: str | None = None) -> Self:
        """Return `tensor` itself as a parameter."""
        parameter = _C.Handle.__new__(cls, tensor)
        parameter.name = name or f"param_{next(_numbers)}"
        _program.parameters[_C.address(parameter)] = parameter
        return parameter

    def __getstate__(self) -> dict[str, Any]:
        """A copy has its values, so it needs neither a startup program nor an initializer."""
        state = {**vars(self), "_attr": replace(self._attr, initializer=None)}
        return {key: state[key] for key in state if key not in ("_awaits_startup", "_superseded")}

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        twin = super().__deepcopy__(memo)
        suffix = _names.numbered("_deepcopy")
        twin._paddle_name = (self._paddle_name or self.name) + suffix
        if _mode.state.static:  # where names address parameters
            twin.name += suffix
        return twin

    def __repr__(self) -> str:
        return f"Parameter containing:\n{super().__repr__()}"

    @property
    def trainable(self) -> bool:
        return not self.stop_gradient

    @trainable.setter
    def trainable(self, value: bool) -> None:
        self.stop_gradient = not value


def _as_attr(attr: AttrLike) -> ParamAttr:
    if isinstance(attr, ParamAttr):
        return attr
    if isinstance(attr, Initializer):
        return ParamAttr(initializer=attr)
    if attr is None or attr is True or isinstance(attr, str):
        return ParamAttr(name=attr if isinstance(attr, str) else None)
    raise TypeError(
        f"create_parameter: attr must be a ParamAttr, an initializer or a name, not {attr!r}"
    )


def create_parameter(
    shape: Ints,
    dtype: DTypeLike | None,
    name: str | None = None,
    attr: AttrLike = None,
    is_bias: bool = False,
    default_initializer: Initializer | None = None,
) -> Parameter:
    """Return a new parameter: Xavier-uniform, or zeros for a bias, unless told otherwise."""
    return create_in(None, shape, dtype, name, attr, is_bias, default_initializer)


def create_in(
    scope: _names.Scope | None,
    shape: Ints,
    dtype: DTypeLike | None,
    name: str | None,
    attr: AttrLike,
    is_bias: bool,
    default_initializer: Initializer | None,
) -> Parameter:
    """`create_parameter`, for a layer."""
    attr = _as_attr(attr)
    with _mode.eager():
        parameter = Parameter._of(zeros(int_list(shape), dtype), attr.name or name)
    parameter._attr = attr
    scope = scope or _names.Scope("create_parameter")
    if not (attr.name or name):
        parameter._paddle_name = scope.next_name(is_bias)
    with _mode.initializing(parameter):
        (attr.initializer or default_initializer or (Constant() if is_bias else XavierUniform()))(
            parameter
        )
    parameter.trainable = attr.trainable
    return parameter
