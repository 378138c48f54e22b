"""The base class of layers."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Any, Self

from ..._core import modes
from ..._core.dtypes import DTypeLike, as_dtype
from ..._core.errors import WrongType
from ..._core.parameter import AttrLike, Parameter, create_in
from ..._core.places import PlaceLike, resolve_device
from ..._core.tensor import Tensor
from ..._core.types import Ints, TensorLike
from ..._paddle import names
from ..initializer import Initializer
from ._state import convert, load_state


class Layer:
    """A function with parameters. Subclasses define `forward`.

    A parameter or a layer that is set as an attribute belongs to the layer. It, or a buffer, can
    be replaced only by another or by None.
    """

    training = True
    _dtype: DTypeLike | None = None
    _buffers: tuple[str, ...] = ()
    _paddle_scope: names.Scope | None = None
    _vacant: tuple[str, ...] = ()  # the parameters that were set to None
    _PICKLED_OPTIONS: tuple[str, ...] = ()  # what release 0.1.0 pickled as the tuple `_options`

    def __init__(self, name_scope: str | None = None, dtype: DTypeLike | None = None) -> None:
        self._dtype = dtype
        self._paddle_scope = names.Scope(str(name_scope or names.snake_case(type(self).__name__)))

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        """Compute what calling the layer returns."""
        raise NotImplementedError(f"{type(self).__name__} must define forward")

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if (watch := modes.state.watch_layer) is not None:
            watch(self)
        return self.forward(*args, **kwargs)

    def __setattr__(self, name: str, value: Any) -> None:
        self._check_assignment(name, value)
        if (watch := modes.state.watch_layer) is not None:
            watch(self)
        super().__setattr__(name, value)

    def _check_assignment(self, name: str, value: object) -> None:
        """Refuse an assignment that would silently drop a parameter, buffer or sublayer."""
        old = vars(self).get(name)
        if isinstance(old, Parameter) or name in self._vacant:
            kind: type = Parameter
            remedy = f"to change its elements, use {name}.set_value(), or -= under no_grad()"
        elif isinstance(old, Layer) or name in self._buffers:
            kind = Tensor if name in self._buffers else Layer
            remedy = "to use the name for something else, del it first"
        else:
            return
        if value is None and kind is Parameter and name not in self._vacant:
            vars(self)["_vacant"] = (*self._vacant, name)
        elif value is not None and not isinstance(value, (kind, Parameter)):
            raise WrongType(
                f"{type(self).__name__}: {name!r} must be a {kind.__name__} or None, not "
                f"{type(value).__name__}; {remedy}"
            )

    def __delattr__(self, name: str) -> None:
        super().__delattr__(name)
        self._buffers = tuple(other for other in self._buffers if other != name)
        self._vacant = tuple(other for other in self._vacant if other != name)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if self._PICKLED_OPTIONS and self._PICKLED_OPTIONS[0] not in state:
            vars(self).update(
                zip(self._PICKLED_OPTIONS, vars(self).pop("_options", ()), strict=False)
            )

    def __getstate__(self) -> dict[str, Any]:
        """A copy binds its own static methods anew."""
        return {name: item for name, item in vars(self).items() if name != "_static_methods"}

    def create_parameter(
        self,
        shape: Ints,
        attr: AttrLike = None,
        dtype: DTypeLike | None = None,
        is_bias: bool = False,
        default_initializer: Initializer | None = None,
    ) -> Parameter:
        """Return a new parameter, to be set as an attribute."""
        dtype = dtype or self._dtype
        return create_in(self._paddle_scope, shape, dtype, attr, is_bias, default_initializer)

    def _create_bias(self, shape: Ints, attr: AttrLike) -> Parameter | None:
        return None if attr is False else self.create_parameter(shape, attr, is_bias=True)

    def add_parameter(self, name: str, parameter: Parameter) -> Parameter:
        """Set `parameter` as the attribute `name`, and return it."""
        if parameter is not None and not isinstance(parameter, Parameter):
            raise WrongType(
                f"add_parameter: {name!r} must be a Parameter, not {type(parameter).__name__}; use "
                "nn.Parameter(), or register_buffer"
            )
        setattr(self, name, parameter)
        return parameter

    def add_sublayer(self, name: str, sublayer: Layer) -> Layer:
        """Set `sublayer` as the attribute `name`, and return it."""
        setattr(self, name, sublayer)
        return sublayer

    def register_buffer(self, name: str, tensor: Tensor, persistable: bool = True) -> None:
        """Set a tensor that is not trained; if `persistable`, it is part of the state."""
        if tensor is not None and not isinstance(tensor, Tensor):
            raise WrongType(
                f"register_buffer: {name!r} must be a Tensor, not {type(tensor).__name__}; use "
                "to_tensor()"
            )
        setattr(self, name, tensor)
        self._buffers = (
            tuple(other for other in self._buffers if other != name) + (name,) * persistable
        )

    def named_children(self) -> Iterator[tuple[str, Layer]]:
        """Yield the layers that are attributes of this one, with their names."""
        return ((name, item) for name, item in vars(self).items() if isinstance(item, Layer))

    def children(self) -> Iterator[Layer]:
        """Yield the layers that are attributes of this one."""
        return (child for _, child in self.named_children())

    def named_sublayers(
        self, prefix: str = "", include_self: bool = False
    ) -> Iterator[tuple[str, Layer]]:
        """Yield every layer below this one once, parents first, with its dotted name."""
        seen: set[int] = set()
        pending: list[tuple[str, Layer]] = [(prefix, self)]
        while pending:
            path, layer = pending.pop()
            if id(layer) not in seen:
                seen.add(id(layer))
                if include_self or layer is not self:
                    yield path, layer
                pending += reversed(
                    [(_join(path, name), child) for name, child in layer.named_children()]
                )

    def sublayers(self, include_self: bool = False) -> list[Layer]:
        """Return the layers of `named_sublayers`."""
        return [layer for _, layer in self.named_sublayers(include_self=include_self)]

    def named_parameters(
        self, prefix: str = "", include_sublayers: bool = True
    ) -> Iterator[tuple[str, Parameter]]:
        """Yield every parameter once, with its dotted name."""
        seen: set[int] = set()
        for path, layer in (
            self.named_sublayers(prefix, True) if include_sublayers else [(prefix, self)]
        ):
            for name, item in vars(layer).items():
                if isinstance(item, Parameter) and id(item) not in seen:
                    seen.add(id(item))
                    yield _join(path, name), item

    def parameters(self, include_sublayers: bool = True) -> list[Parameter]:
        """Return the parameters of `named_parameters`."""
        return [item for _, item in self.named_parameters(include_sublayers=include_sublayers)]

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """Freeze, or unfreeze, every parameter of this layer and those below it."""
        for parameter in self.parameters():
            parameter.requires_grad = requires_grad
        return self

    def apply(self, fn: Callable[[Layer], object]) -> Self:
        """Call `fn` on every layer below this one, and then on this one."""
        for child in self.children():
            child.apply(fn)
        fn(self)
        return self

    def train(self) -> Self:
        """Put this layer and all below it in training mode."""
        return self.apply(lambda layer: setattr(layer, "training", True))

    def eval(self) -> Self:
        """Take this layer and all below it out of training mode."""
        return self.apply(lambda layer: setattr(layer, "training", False))

    def to(
        self,
        device: PlaceLike | None = None,
        dtype: DTypeLike | None = None,
        blocking: bool | None = None,
        non_blocking: bool | None = None,
    ) -> Self:
        """Move every tensor of this layer and those below it, in place; cast the floating ones.

        A cast makes new parameters, so make the optimizer after it.
        """
        target = None if device is None else resolve_device(device, "to")
        with modes.eager():
            convert(self.sublayers(True), target, None if dtype is None else as_dtype(dtype))
        return self

    def _unnamed_tensors(self) -> list[Tensor]:
        """Return the tensors that the layer reads and that are no attribute of it."""
        return []

    def clear_gradients(self, set_to_zero: bool = True) -> None:
        """Reset each parameter's gradient to zeros, or to None."""
        for parameter in self.parameters():
            parameter.clear_grad(set_to_zero)

    def state_dict(self) -> dict[str, Tensor]:
        """Return the parameters and buffers themselves, by dotted name."""
        return {
            _join(path, name): item
            for path, layer in self.named_sublayers(include_self=True)
            for name, item in vars(layer).items()
            if isinstance(item, Parameter) or (name in layer._buffers and isinstance(item, Tensor))
        }

    def set_state_dict(self, state_dict: Mapping[str, TensorLike]) -> tuple[list[str], list[str]]:
        """Copy values in, and return the names that were missing and those that were unexpected.

        A value of the wrong shape or with other entries is an error, and then nothing changes.
        """
        own = self.state_dict()
        load_state("set_state_dict", own, state_dict)
        return [name for name in own if name not in state_dict], [
            name for name in state_dict if name not in own
        ]

    set_dict = load_dict = set_state_dict

    def __repr__(self) -> str:
        lines = [
            f"({name}): {child!r}".replace("\n", "\n  ") for name, child in self.named_children()
        ]
        body = "".join(f"\n  {line}" for line in lines) + "\n" * bool(lines)
        return f"{type(self).__name__}({body})"


def _join(path: str, name: str) -> str:
    return f"{path}.{name}" if path else name
