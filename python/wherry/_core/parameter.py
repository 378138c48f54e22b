"""Trainable tensors."""

from __future__ import annotations

import copy
import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

from .. import _C
from .._ops.creation import to_tensor, zeros
from .._paddle import names
from ..regularizer import L1Decay, L2Decay
from . import modes, programs, weight_sharing
from .arguments import int_list
from .dtypes import DTypeLike, or_default
from .initializers import Initializer, default_for
from .tensor import Tensor
from .types import Ints, Operand, TensorLike

_numbers = itertools.count()


@dataclass
class ParamAttr:
    """How to make and train one parameter. Layers take it as `weight_attr` or `bias_attr`.

    Args:
        name: The parameter's `name`. In static mode, parameters with the same one are one
            parameter.
        initializer: Gives the first values, in place of the layer's default.
        learning_rate: A factor for the optimizer's rate.
        regularizer: An `L1Decay` or `L2Decay`, in place of the optimizer's `weight_decay`. `AdamW`
            applies both.
        trainable: False freezes the parameter.
        do_model_average: Ignored, since nothing here averages models.
        need_clip: False keeps an optimizer's `grad_clip` from counting or scaling the gradient.

    Examples:
        >>> layer = wherry.nn.Linear(1, 1, bias_attr=wherry.ParamAttr(learning_rate=0.25))
        >>> layer(wherry.ones([1, 1])).sum().backward()
        >>> wherry.optimizer.SGD(1.0, layer.parameters()).step()
        >>> layer.bias.tolist()
        [-0.25]
    """

    name: str | None = None
    initializer: Initializer | None = None
    learning_rate: float = 1.0
    regularizer: L1Decay | L2Decay | None = None
    trainable: bool = True
    do_model_average: bool = True
    need_clip: bool = True


AttrLike: TypeAlias = ParamAttr | Initializer | str | bool | None


def _augmented(operation: Callable[[Tensor, Operand], Tensor]) -> Callable[[Tensor, Any], Tensor]:
    """Return an operator such as `-=`, which writes in place under `no_grad`."""

    def method(self: Tensor, other: Any) -> Tensor:
        result = operation(self, other)
        if _C.is_grad_enabled():
            return result
        if result.is_floating_point() and self.is_floating_point():
            result = result.astype(self.dtype)
        if self.is_dense():
            _C.replace(self, result)
        else:
            _C.assign(self, result.sparse_mask(self) if operation is _C.multiply else result)
        return self

    return method


class Parameter(Tensor):
    """A tensor that a layer lists and an optimizer trains.

    Each step reads its `regularizer`, `need_clip` and `optimize_attr["learning_rate"]`, which begin
    as `ParamAttr` gave them. Under `no_grad`, `-=` and the like write in place.

    Args:
        data: A tensor, an array or a list, which is copied. A sparse tensor stays sparse, and is
            coalesced. A variable of a program is refused; use `create_parameter` there.
        requires_grad: False freezes the parameter.

    Examples:
        >>> w = wherry.nn.Parameter([1.0, 2.0])
        >>> (w * w).sum().backward()
        >>> with wherry.no_grad():
        ...     w -= 0.25 * w.grad
        >>> w.tolist()
        [0.5, 1.0]
    """

    regularizer: L1Decay | L2Decay | None = None
    need_clip = True
    persistable = True
    optimize_attr: dict[str, Any]
    _awaits_startup = False
    _is_statistic = False  # a running statistic, which no optimizer numbers or changes
    _superseded = False  # by a parameter of another dtype, in Layer.to

    def __new__(cls, data: TensorLike, requires_grad: bool = True) -> Self:
        """Return a copy of `data`, which may be sparse, as a parameter."""
        if isinstance(data, Tensor) and _C.is_symbolic(data):
            raise ValueError(
                "Parameter: data is a variable of a program, and has no values yet; make it in "
                "eager mode, or use create_parameter"
            )
        with modes.eager():
            copy = to_tensor(data, place=data.place if isinstance(data, Tensor) else None)
            parameter = cls._wrap(copy.coalesce().clone() if copy.is_sparse() else copy)
        parameter.stop_gradient = not requires_grad
        return parameter

    @classmethod
    def _wrap(cls, tensor: Tensor, name: str | None = None) -> Self:
        """Return `tensor` itself as a parameter."""
        parameter = _C.Handle.__new__(cls, tensor)
        parameter.name = name or f"_eager_param_base_{next(_numbers)}"
        parameter.optimize_attr = {"learning_rate": 1.0}
        programs.parameters[_C.address(parameter)] = parameter
        return parameter

    def _configure(self, attr: ParamAttr) -> None:
        self.regularizer, self.need_clip = attr.regularizer, attr.need_clip
        self.optimize_attr = {"learning_rate": attr.learning_rate}

    def _take_data(self, value: Tensor) -> None:
        address = _C.address(self)
        super()._take_data(value)
        programs.parameters.pop(address, None)
        programs.parameters[_C.address(self)] = self
        self._awaits_startup = False

    def __getstate__(self) -> dict[str, Any]:
        """A copy has its values, so it needs no startup program."""
        state = {**super().__getstate__(), "optimize_attr": copy.copy(self.optimize_attr)}
        return {key: state[key] for key in state if key not in ("_awaits_startup", "_superseded")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Release 0.1.0 pickled a ParamAttr, and as `_paddle_name` the name for Paddle's files."""
        vars(self).update(state)
        if "_attr" in state:
            self._configure(vars(self).pop("_attr"))

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        duplicate = super().__deepcopy__(memo)
        duplicate.name = (vars(duplicate).pop("_paddle_name", "") or self.name) + names.numbered(
            "_deepcopy"
        )
        return duplicate

    def __repr__(self) -> str:
        return f"Parameter containing:\n{super().__repr__()}"

    @property
    def trainable(self) -> bool:
        """Whether the parameter gets a gradient, which is the opposite of `stop_gradient`."""
        return not self.stop_gradient

    @trainable.setter
    def trainable(self, value: bool) -> None:
        self.stop_gradient = not value

    __iadd__ = _augmented(_C.add)
    __isub__ = _augmented(_C.subtract)
    __imul__ = _augmented(_C.multiply)
    __itruediv__ = _augmented(_C.divide)
    __ifloordiv__ = _augmented(_C.floor_divide)
    __imod__ = _augmented(_C.remainder)
    __ipow__ = _augmented(_C.pow)
    __imatmul__ = _augmented(_C.matmul)
    __iand__ = _augmented(_C.bitwise_and)
    __ior__ = _augmented(_C.bitwise_or)
    __ixor__ = _augmented(_C.bitwise_xor)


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
    """Return a new parameter, outside any layer.

    Args:
        shape, dtype: Those of the parameter. A dtype of None is the default one.
        name: Its name. With an `attr` that has none, this only begins the name.
        attr: A `ParamAttr`, an initializer or a name.
        is_bias: Whether it starts as zeros, rather than as `XavierUniform`, if nothing else says.
        default_initializer: Fills it, unless `attr` or `set_global_initializer` gives another.

    Examples:
        >>> bias = wherry.create_parameter([2], "float32", is_bias=True)
        >>> bias.tolist(), bias.trainable
        ([0.0, 0.0], True)
    """
    scope = names.Scope.named(name) if name else names.Scope("create_parameter")
    return create_in(
        scope, shape, dtype, name if attr is None else attr, is_bias, default_initializer
    )


def create_in(
    scope: names.Scope | None,
    shape: Ints,
    dtype: DTypeLike | None,
    attr: AttrLike,
    is_bias: bool = False,
    default_initializer: Initializer | None = None,
) -> Parameter:
    """`create_parameter`, for a layer."""
    attr, sizes = _as_attr(attr), int_list(shape)
    name = attr.name or (scope or names.Scope("create_parameter")).next_name(is_bias)
    parameter, initialized = weight_sharing.find(name, Parameter, sizes, or_default(dtype))
    if parameter is None:
        with modes.eager():
            parameter = Parameter._wrap(zeros(sizes, dtype), name)
    if initialized:
        modes.state.main._owns.append(parameter)
        _merge_attr(parameter, attr)
        return parameter
    parameter._configure(attr)
    with modes.initializing(parameter):
        (attr.initializer or default_for(is_bias, default_initializer))(parameter, None)
    parameter.trainable = attr.trainable
    weight_sharing.register(parameter)
    return parameter


def _merge_attr(parameter: Parameter, attr: ParamAttr) -> None:
    """Apply a later ParamAttr's non-default settings to a shared parameter."""
    if attr.regularizer is not None:
        parameter.regularizer = attr.regularizer
    if attr.learning_rate != 1:
        parameter.optimize_attr = {"learning_rate": attr.learning_rate}
    parameter.need_clip &= attr.need_clip
    parameter.trainable &= attr.trainable
