"""The base class of layers."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple, Self

from ..._core import modes
from ..._core.dtypes import DTypeLike, as_dtype
from ..._core.errors import WrongType
from ..._core.grad_hooks import HookHandle
from ..._core.parameter import AttrLike, Parameter, create_in
from ..._core.places import PlaceLike, resolve_device
from ..._core.tensor import Tensor
from ..._core.types import Ints, TensorLike
from ..._paddle import names
from ..initializer import Initializer
from ._members import ForwardHooks, Members
from ._state import convert, load_state


class _Unmatched(NamedTuple):
    """The names that `load_state_dict` could not pair."""

    missing_keys: list[str]
    unexpected_keys: list[str]


class Layer:
    """The base class of layers and models: a function with parameters.

    A subclass makes its parameters and sublayers in `__init__`, and defines `forward`. Call the
    layer itself rather than `forward`, so that its hooks run.

    A parameter or a layer that is set as an attribute belongs to the layer, so `parameters`,
    `state_dict` and `to` find it. They do not look inside a plain list or dict, so use `LayerList`
    or `LayerDict`. A parameter, a sublayer or a buffer of the state can be replaced only by another
    of its kind, or by None.

    Args:
        name_scope: What begins the `name` of each parameter; by default, the class's name in snake
            case.
        dtype: The default dtype of `create_parameter`.

    Examples:
        >>> class Scale(wherry.nn.Layer):
        ...     def __init__(self):
        ...         super().__init__()
        ...         self.factor = wherry.nn.Parameter([2.0])
        ...     def forward(self, x):
        ...         return self.factor * x
        >>> layer = Scale()
        >>> layer(wherry.to_tensor([3.0, 4.0])).sum().backward()
        >>> [(name, p.grad.tolist()) for name, p in layer.named_parameters()]
        [('factor', [7.0])]
    """

    training = True
    _dtype: DTypeLike | None = None
    _persistent: tuple[str, ...] = ()  # the buffers that are part of the state
    _hooks: ForwardHooks | None = None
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
        if self._hooks is not None:
            return self._hooks.call(self, args, kwargs)
        return self.forward(*args, **kwargs)

    def _own_hooks(self) -> ForwardHooks:
        self._hooks = self._hooks or ForwardHooks()
        return self._hooks

    def register_forward_pre_hook(
        self, hook: Callable[..., Any], *, prepend: bool = False, with_kwargs: bool = False
    ) -> HookHandle:
        """Call `hook(layer, inputs)` before each `forward`.

        Args:
            hook: It gets the positional arguments as a tuple. Unless it returns None, its result
                replaces them.
            prepend: Whether it runs before the hooks that are there already.
            with_kwargs: Whether it is `hook(layer, inputs, kwargs)`, and returns None or a new
                pair.

        Returns:
            A handle, whose `remove()` takes the hook away.
        """
        return HookHandle(self._own_hooks().before, (hook, with_kwargs), prepend)

    def register_forward_post_hook(
        self, hook: Callable[..., Any], *, prepend: bool = False, with_kwargs: bool = False
    ) -> HookHandle:
        """Call `hook(layer, inputs, output)` after each `forward`.

        Args:
            hook: Unless it returns None, its result replaces the output.
            prepend: Whether it runs before the hooks that are there already.
            with_kwargs: Whether it is `hook(layer, inputs, kwargs, output)`.

        Returns:
            A handle, whose `remove()` takes the hook away.

        Examples:
            >>> relu = wherry.nn.ReLU()
            >>> handle = relu.register_forward_post_hook(lambda layer, inputs, output: 10 * output)
            >>> relu(wherry.to_tensor([-1.0, 2.0])).tolist()
            [0.0, 20.0]
        """
        return HookHandle(self._own_hooks().after, (hook, with_kwargs), prepend)

    register_forward_hook = register_forward_post_hook

    def full_name(self) -> str:
        """Return the name that begins those of its parameters, such as `linear_0`."""
        return self._paddle_scope._name if self._paddle_scope else ""

    @property
    def _parameters(self) -> Members:
        return Members(self, lambda item: isinstance(item, Parameter), self.add_parameter)

    @property
    def _buffers(self) -> Members:
        return Members(self, _is_buffer, self.register_buffer)

    @property
    def _sub_layers(self) -> Members:
        return Members(self, lambda item: isinstance(item, Layer), self.add_sublayer)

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
        elif isinstance(old, Layer) or name in self._persistent:
            kind = Tensor if name in self._persistent else Layer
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
        self._persistent = tuple(other for other in self._persistent if other != name)
        self._vacant = tuple(other for other in self._vacant if other != name)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if "_buffers" in state:  # its name in release 0.1.0
            vars(self)["_persistent"] = vars(self).pop("_buffers")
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
        """Return a new parameter, which belongs to the layer once it is set as an attribute.

        Args:
            shape: The parameter's sizes.
            attr: A `ParamAttr`, an initializer or a name. False makes no parameter, and returns
                None.
            dtype: By default the layer's, or else the default dtype.
            is_bias: Whether it starts as zeros, rather than as `XavierUniform`, if nothing else
                says.
            default_initializer: Fills it, unless `attr` or `set_global_initializer` gives another.

        Examples:
            >>> layer = wherry.nn.Layer()
            >>> layer.shift = layer.create_parameter([2], is_bias=True)
            >>> layer.state_dict()["shift"].tolist()
            [0.0, 0.0]
        """
        if attr is False:
            return None  # type: ignore[return-value]
        dtype = dtype or self._dtype
        return create_in(self._paddle_scope, shape, dtype, attr, is_bias, default_initializer)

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
        if sublayer is not None and not isinstance(sublayer, Layer):
            raise WrongType(
                f"add_sublayer: {name!r} must be a Layer, not {type(sublayer).__name__}"
            )
        setattr(self, name, sublayer)
        return sublayer

    def register_buffer(self, name: str, tensor: Tensor, persistable: bool = True) -> None:
        """Set a tensor that moves with the layer but is not trained.

        Args:
            name: The attribute to set.
            tensor: Its value, or None.
            persistable: Whether it is part of `state_dict`. A tensor that is merely assigned is
                not.

        Examples:
            >>> layer = wherry.nn.Layer()
            >>> layer.register_buffer("steps", wherry.zeros([1]))
            >>> list(layer.state_dict()), layer.parameters()
            (['steps'], [])
        """
        if tensor is not None and not isinstance(tensor, Tensor):
            raise WrongType(
                f"register_buffer: {name!r} must be a Tensor, not {type(tensor).__name__}; use "
                "to_tensor()"
            )
        setattr(self, name, tensor)
        self._persistent = (
            tuple(other for other in self._persistent if other != name) + (name,) * persistable
        )

    def named_children(self) -> Iterator[tuple[str, Layer]]:
        """Yield each layer that is an attribute of this one once, with its name."""
        return _once(self._sub_layers.items())

    def children(self) -> Iterator[Layer]:
        """Yield each layer that is an attribute of this one, once."""
        return (child for _, child in self.named_children())

    def named_sublayers(
        self, prefix: str = "", include_self: bool = False, *, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Layer]]:
        """Yield every layer below this one, parents first, with its dotted name.

        Args:
            prefix: What begins each name, before a dot.
            include_self: Whether this layer comes first, with `prefix` as its name.
            remove_duplicate: Whether a shared layer comes only under its first name.
        """
        seen: set[int] = set()
        pending: list[tuple[str, Layer, set[int]]] = [(prefix, self, seen)]
        while pending:
            path, layer, above = pending.pop()
            if id(layer) in above:
                continue
            above = seen if remove_duplicate else set(above)  # a cycle ends in either case
            above.add(id(layer))
            if include_self or layer is not self:
                yield path, layer
            children = reversed(layer._sub_layers.items())
            pending += [(_join(path, name), child, above) for name, child in children]

    def sublayers(self, include_self: bool = False) -> list[Layer]:
        """Return every layer below this one, parents first; with `include_self`, this one too."""
        return [layer for _, layer in self.named_sublayers(include_self=include_self)]

    def get_sublayer(self, target: str) -> Layer:
        """Return the layer with a dotted name such as "encoder.0", or raise `AttributeError`."""
        found = dict(self.named_sublayers(include_self=True, remove_duplicate=False)).get(target)
        if found is None:
            raise AttributeError(f"get_sublayer: {type(self).__name__} has no layer {target!r}")
        return found

    def _named(
        self,
        members: Callable[[Layer], Iterable[tuple[str, Any]]],
        prefix: str,
        below: bool,
        once: bool,
    ) -> Iterator[tuple[str, Any]]:
        layers = (
            self.named_sublayers(prefix, True, remove_duplicate=once) if below else [(prefix, self)]
        )
        pairs = (
            (_join(path, name), item) for path, layer in layers for name, item in members(layer)
        )
        return _once(pairs) if once else pairs

    def named_parameters(
        self, prefix: str = "", include_sublayers: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Parameter]]:
        """Yield every parameter, frozen ones too, with its dotted name.

        Args:
            prefix: What begins each name, before a dot.
            include_sublayers: False gives only this layer's own.
            remove_duplicate: Whether a shared parameter comes only under its first name.

        Examples:
            >>> model = wherry.nn.Sequential(wherry.nn.Linear(4, 2), wherry.nn.ReLU())
            >>> [(name, p.shape) for name, p in model.named_parameters()]
            [('0.weight', [4, 2]), ('0.bias', [2])]
        """
        return self._named(
            lambda x: x._parameters.items(), prefix, include_sublayers, remove_duplicate
        )

    def parameters(self, include_sublayers: bool = True) -> list[Parameter]:
        """Return every parameter once, as an optimizer takes them.

        Without `include_sublayers`, these are only this layer's own.
        """
        return [item for _, item in self.named_parameters(include_sublayers=include_sublayers)]

    def named_buffers(
        self, prefix: str = "", include_sublayers: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Tensor]]:
        """Yield every tensor that is an attribute and no parameter, with its dotted name.

        The arguments are those of `named_parameters`.
        """
        return self._named(
            lambda x: x._buffers.items(), prefix, include_sublayers, remove_duplicate
        )

    def buffers(self, include_sublayers: bool = True) -> list[Tensor]:
        """Return the tensors of `named_buffers`."""
        return [item for _, item in self.named_buffers(include_sublayers=include_sublayers)]

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """Unfreeze every parameter of this layer and those below it, or with False freeze them."""
        for parameter in self.parameters():
            parameter.requires_grad = requires_grad
        return self

    def apply(self, fn: Callable[[Layer], object]) -> Self:
        """Call `fn` on every layer below this one, and then on this one."""
        for child in self.children():
            child.apply(fn)
        fn(self)
        return self

    def train(self, mode: bool = True) -> Self:
        """Put this layer and all below it in training mode, or with False in eval mode.

        A layer starts in training mode, and its attribute `training` says which it is in. Dropout
        and batch norms depend on it. It returns the layer.
        """
        for layer in self.sublayers(True):
            layer.training = bool(mode)
        return self

    def eval(self) -> Self:
        """Put this layer and all below it in eval mode, and return it.

        Dropout then drops nothing, and batch norms use their running statistics. Gradients are
        still recorded; `no_grad` stops that.
        """
        return Layer.train(self, False)

    def to(
        self,
        device: PlaceLike | None = None,
        dtype: DTypeLike | None = None,
        blocking: bool | None = None,
        non_blocking: bool | None = None,
    ) -> Self:
        """Move every tensor of this layer and those below it, in place, and return the layer.

        A cast makes new parameters, so make the optimizer after it.

        Args:
            device: A place, or a name such as "cpu" or "gpu:0".
            dtype: A real floating dtype, to which the floating tensors are cast.
            blocking, non_blocking: Ignored.

        Examples:
            >>> wherry.nn.Linear(4, 2).to("cpu", "float64")
            Linear(in_features=4, out_features=2, dtype=float64)
        """
        target = None if device is None else resolve_device(device, "to")
        with modes.eager():
            convert(self.sublayers(True), target, None if dtype is None else as_dtype(dtype))
        return self

    def cpu(self) -> Self:
        """Return `to("cpu")`."""
        return self.to("cpu")

    def astype(self, dtype: DTypeLike) -> Self:
        """Return `to(dtype=dtype)`."""
        return self.to(dtype=dtype)

    def _unnamed_tensors(self) -> list[Tensor]:
        """Return the tensors that the layer reads and that are no attribute of it."""
        return []

    def clear_gradients(self, set_to_zero: bool = True) -> None:
        """Reset each parameter's gradient to zeros, or without `set_to_zero` to None."""
        for parameter in self.parameters():
            parameter.clear_grad(set_to_zero)

    def _own_state(self) -> list[tuple[str, Tensor]]:
        kept = [pair for pair in self._buffers.items() if pair[0] in self._persistent]
        return [*self._parameters.items(), *kept]

    def state_dict(
        self,
        destination: dict[str, Tensor] | None = None,
        include_sublayers: bool = True,
        structured_name_prefix: str = "",
        use_hook: bool = True,
        keep_vars: bool = True,
    ) -> dict[str, Tensor]:
        """Return the parameters and the persistable buffers by dotted name, for `wherry.save`.

        These are the tensors themselves, so further training changes them. A shared one stands
        under each of its names.

        Args:
            destination: A dict to add them to, in place of a new one.
            include_sublayers: False gives only this layer's own.
            structured_name_prefix: What begins each name. No dot is added to it.
            use_hook: Ignored.
            keep_vars: False detaches the tensors, which still share their memory.
        """
        state = {} if destination is None else destination
        for name, x in self._named(Layer._own_state, "", include_sublayers, False):
            state[structured_name_prefix + name] = x if keep_vars else x.detach()
        return state

    def set_state_dict(
        self, state_dict: Mapping[str, TensorLike], use_structured_name: bool = True
    ) -> tuple[list[str], list[str]]:
        """Copy values into the layer's parameters and buffers.

        A value of the wrong shape, or a sparse one with other entries, is an error, and then
        nothing changes.

        Args:
            state_dict: Tensors or arrays by name. Each is cast to the dtype of its target.
            use_structured_name: Whether the keys are dotted names, or else each tensor's own
                `name`.

        Returns:
            The names that `state_dict` lacked, and those in it that the layer does not have.

        Examples:
            >>> layer = wherry.nn.Linear(1, 1)
            >>> layer.set_state_dict({"weight": [[3.0]], "scale": [1.0]})
            (['bias'], ['scale'])
            >>> layer.weight.tolist()
            [[3.0]]
        """
        own = self.state_dict()
        own = own if use_structured_name else {x.name: x for x in own.values()}
        load_state("set_state_dict", own, state_dict)
        loaded = {id(x) for name, x in own.items() if name in state_dict}
        missing = [name for name, x in own.items() if id(x) not in loaded]
        return missing, [name for name in state_dict if name not in own]

    set_dict = load_dict = set_state_dict

    def load_state_dict(
        self, state_dict: Mapping[str, TensorLike], strict: bool = True, assign: bool = False
    ) -> _Unmatched:
        """Copy values in as `set_state_dict` does, but by default insist on the same names.

        Args:
            state_dict: Tensors or arrays by dotted name.
            strict: Whether a missing or unexpected name is an error, after which nothing has
                changed.
            assign: Must be False.

        Returns:
            A named tuple of `missing_keys` and `unexpected_keys`.
        """
        if assign:
            raise NotImplementedError("load_state_dict: assign=True is not offered")
        if strict and (unmatched := self.state_dict().keys() ^ state_dict.keys()):
            raise RuntimeError(
                f"load_state_dict: only one of the layer and state_dict has {sorted(unmatched)}"
            )
        return _Unmatched(*self.set_state_dict(state_dict))

    def extra_repr(self) -> str:
        """Return what `repr` shows of the layer's own settings."""
        return ""

    def __repr__(self) -> str:
        lines = [
            f"({name}): {child!r}".replace("\n", "\n  ") for name, child in self._sub_layers.items()
        ]
        below = "".join(f"\n  {line}" for line in lines) + "\n" * bool(lines)
        return f"{type(self).__name__}({self.extra_repr()}{below})"


def _is_buffer(item: object) -> bool:
    return isinstance(item, Tensor) and not isinstance(item, Parameter)


def _once(pairs: Iterable[tuple[str, Any]]) -> Iterator[tuple[str, Any]]:
    seen: set[int] = set()
    for name, item in pairs:
        if id(item) not in seen:
            seen.add(id(item))
            yield name, item


def _join(path: str, name: str) -> str:
    return f"{path}.{name}" if path else name
