"""`to_static`: a function is run once on variables, and what it recorded is run ever after."""

from __future__ import annotations

import copy
import functools
import inspect
import itertools
import sys
import types
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar, overload

import numpy as np

from .. import _C, _mode
from .._creation import tensor_at
from .._place import HOST, Site
from .._placing import Placed, home_among
from .._program import Program
from .._tensor import Tensor
from ..autograd import enable_grad
from ..nn import Layer
from ..static import BuildStrategy, InputSpec
from . import _trees

_KEPT_TRACES = 32
_ARGUMENTS = -2  # the depth of (args, kwargs), so that each argument starts at 0
_PLAIN = (type(None), bool, int, float, complex, str, bytes)

_Layer = TypeVar("_Layer", bound=Layer)

_enabled = True


def enable_to_static(enable_to_static_bool: bool) -> None:
    """With False, make every `to_static` function run eagerly, as for debugging."""
    global _enabled
    _enabled = bool(enable_to_static_bool)


def is_input(item: object) -> bool:
    return isinstance(item, Tensor | np.ndarray | InputSpec)


def _layer_state(layer: Layer) -> tuple[bool, int]:
    return layer.training, layer._edits


@dataclass
class Trace:
    """What a function recorded for one kind of arguments."""

    program: Program
    names: list[str]
    outputs: list[Tensor]  # the results, then the new values of the arguments that it changed
    outline: _trees.Outline
    changed: list[int]
    layers: list[tuple[Layer, tuple[bool, int]]]
    function: object = None

    def is_current(self) -> bool:
        return all(_layer_state(layer) == state for layer, state in self.layers)


def _declare(name: str, given: Tensor | InputSpec, spec: object) -> Tensor:
    declared = spec if isinstance(spec, InputSpec) else given
    if isinstance(given, Tensor) and given.is_sparse():
        variable = _C.data_like(name, given, declared.shape)
    else:
        variable = _C.data(name, declared.dtype, declared.shape)
    variable.stop_gradient = given.stop_gradient
    variable.name = name
    return variable


def _labels(
    function: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any], specs: Sequence[Any]
) -> Iterator[tuple[str, object]]:
    """Yield, for each tensor among the arguments, its argument's name and its spec or None."""
    try:
        names = [
            p.name
            for p in inspect.signature(function).parameters.values()
            if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)
        ]
    except (TypeError, ValueError):
        names = []
    names += [f"input_{i}" for i in range(len(names), len(args))]
    spec_of = dict(zip(names, specs, strict=False))
    taken = {*names, *kwargs}
    for name, argument in [*zip(names, args, strict=False), *kwargs.items()]:
        tensors: list[Any] = []
        given: list[Any] = []
        _trees.flatten(argument, tensors, is_input)
        _trees.flatten(spec_of.get(name), given, is_input)
        for i, spec in zip(
            range(len(tensors)), itertools.chain(given, itertools.repeat(None)), strict=False
        ):
            named = spec.name if isinstance(spec, InputSpec) else None
            numbered = f"{name}_{i}"
            while numbered in taken:
                numbered += "_"
            taken.add(numbered)
            yield named or (name if len(tensors) == 1 else numbered), spec


def _site(function: Callable[..., Any], leaves: list[Any]) -> Site:
    """Return where a call runs: where its tensors are, else its layer, else the current place."""
    for leaf in leaves:
        if isinstance(leaf, Tensor) and (_C.rank(leaf) or _C.place_of(leaf) != HOST):
            return _C.place_of(leaf)
    owner = getattr(function, "__self__", None)
    parameters = owner.parameters() if isinstance(owner, Layer) else []
    return home_among([*leaves, *parameters]) or _C.get_place()


def trace(
    function: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any], specs: Sequence[Any]
) -> Trace:
    """Call `function` with a variable in place of each tensor, array or spec in the arguments."""
    leaves: list[Any] = []
    arguments = _trees.flatten((args, kwargs), leaves, is_input, _ARGUMENTS)
    site = _site(function, leaves)
    leaves = [tensor_at(site, leaf) if isinstance(leaf, np.ndarray) else leaf for leaf in leaves]
    labels = list(_labels(function, args, kwargs, specs))
    program = Program()
    layers: dict[int, Layer] = {}
    with (
        _mode.changed(static=True, main=program, traced_layers=layers),
        enable_grad(),
        Placed(site),
    ):
        variables = [
            _declare(name, leaf, spec) for leaf, (name, spec) in zip(leaves, labels, strict=True)
        ]
        before = [_C.identity(variable) for variable in variables]
        traced_args, traced_kwargs = _trees.rebuild(arguments, iter(variables))
        result = function(*traced_args, **traced_kwargs)
        changed = [i for i, variable in enumerate(variables) if _C.identity(variable) != before[i]]
        for variable in variables:
            _C.check_history(variable)

    outputs: list[Tensor] = []
    outline = _trees.flatten(result, outputs, lambda item: isinstance(item, Tensor))
    for constant in _trees.constants(outline):
        if not isinstance(constant, _PLAIN):
            raise TypeError(
                "to_static: the function may return tensors, numbers and text, in lists, tuples "
                f"and dicts, but not {constant!r}"
            )
    roots = [*layers.values(), getattr(function, "__self__", None), *_trees.constants(arguments)]
    watched = {
        id(layer): layer
        for root in roots
        if isinstance(root, Layer)
        for layer in root.sublayers(True)
    }
    states = [(layer, _layer_state(layer)) for layer in watched.values()]
    return Trace(
        program,
        [name for name, _ in labels],
        outputs + [variables[i] for i in changed],
        outline,
        changed,
        states,
    )


def _refuse_repeated(found: Trace, tensors: list[Tensor]) -> None:
    uses = Counter(map(id, tensors))
    for position in found.changed:
        if uses[id(tensors[position])] > 1:
            raise ValueError(
                f"to_static: {found.names[position]!r} is changed in place, and is also "
                "another argument; give a clone()"
            )


class StaticFunction:
    """A function that is traced once for each kind of arguments and each state of its layers."""

    def __init__(self, function: Callable[..., Any], specs: Sequence[Any], optimize: bool) -> None:
        functools.update_wrapper(self, function)
        self._function, self._specs, self._optimize = function, specs, optimize
        self._traces: dict[object, list[Trace]] = {}
        self._example: tuple[Any, Any] | None = None  # variables like the last traced arguments

    def __get__(self, instance: object, owner: type | None = None) -> StaticFunction:
        """As a method, give each object its own traces, which die with it."""
        if instance is None:
            return self
        methods = vars(instance).setdefault("_static_methods", {})
        if self not in methods:
            methods[self] = StaticFunction(
                types.MethodType(self._function, instance), self._specs, self._optimize
            )
        return methods[self]  # type: ignore[no-any-return]

    def __deepcopy__(self, memo: dict[int, Any]) -> StaticFunction:
        if not inspect.ismethod(self._function):
            return self
        return StaticFunction(copy.deepcopy(self._function, memo), self._specs, self._optimize)

    def __reduce__(self) -> str | tuple[Any, ...]:
        """Traces are left out. A decorated function is pickled by its name, as any other is."""
        name = getattr(self._function, "__qualname__", "")
        found: object = sys.modules.get(getattr(self._function, "__module__", ""))
        for part in name.split("."):
            found = getattr(found, part, None)
        if found is self:
            return name
        return StaticFunction, (self._function, self._specs, self._optimize)

    def _key(self, outline: _trees.Outline, tensors: list[Tensor]) -> object:
        """With specs for all the tensors, sizes are left to the run to check."""
        specs: list[Any] = []
        _trees.flatten(self._specs, specs, is_input)
        by_spec = len(specs) == len(tensors) and all(isinstance(spec, InputSpec) for spec in specs)
        # 0.0 equals -0.0, but not as text.
        reals = [repr(x) for x in _trees.constants(outline) if isinstance(x, float | complex)]
        return outline, *reals, *(_C.signature(x, not by_spec) for x in tensors)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if not (_enabled and _mode.in_dynamic_mode()):
            return self._function(*args, **kwargs)
        leaves: list[Any] = []
        outline = _trees.flatten((args, kwargs), leaves, is_input, _ARGUMENTS)
        site = _site(self._function, leaves)
        tensors = [leaf if isinstance(leaf, Tensor) else tensor_at(site, leaf) for leaf in leaves]
        key = site, self._key(outline, tensors)
        try:
            candidates = self._traces.get(key, [])
        except TypeError as error:
            raise TypeError(
                f"to_static: an argument that is no tensor must be hashable: {error}"
            ) from None
        found = next((candidate for candidate in candidates if candidate.is_current()), None)
        if found is None:
            found = trace(self._function, args, kwargs, self._specs)
            found.function = _C.compile(
                "to_static", found.program._handle, found.names, found.outputs, self._optimize
            )
            self._example = _trees.rebuild(
                outline, iter(_C.function_inputs(found.function).values())
            )
            self._traces[key] = [found, *candidates[:3]]
            if len(self._traces) > _KEPT_TRACES:
                self._traces.pop(next(iter(self._traces)), None)

        if found.program._unused_rules and _C.is_grad_enabled():
            # A program cannot hold a PyLayer's backward for a later pass to call.
            args, kwargs = _trees.rebuild(outline, iter(tensors))
            return self._function(*args, **kwargs)
        if found.changed:
            _refuse_repeated(found, tensors)
        results = _C.run(found.function, tensors)
        for position in reversed(found.changed):
            _C.assign(tensors[position], results.pop())
        return _trees.rebuild(found.outline, iter(results))


@overload
def to_static(  # type: ignore[overload-overlap]
    function: _Layer,
    input_spec: Sequence[Any] | None = None,
    build_strategy: BuildStrategy | None = None,
    backend: str | None = None,
    *,
    full_graph: bool = True,
) -> _Layer: ...
@overload
def to_static(
    function: Callable[..., Any],
    input_spec: Sequence[Any] | None = None,
    build_strategy: BuildStrategy | None = None,
    backend: str | None = None,
    *,
    full_graph: bool = True,
) -> StaticFunction: ...
@overload
def to_static(
    function: None = None,
    input_spec: Sequence[Any] | None = None,
    build_strategy: BuildStrategy | None = None,
    backend: str | None = None,
    *,
    full_graph: bool = True,
) -> Callable[[Callable[..., Any]], Any]: ...
def to_static(
    function: Any = None,
    input_spec: Sequence[Any] | None = None,
    build_strategy: BuildStrategy | None = None,
    backend: str | None = None,
    *,
    full_graph: bool = True,
) -> Any:
    """Turn a function, a method or a layer into an optimised program, by tracing it.

    Gradients flow through it as through eager code. Python that branches on a tensor's value is
    an error. There is one back end and the whole function is always traced, whatever `backend`
    and `full_graph` say. A call that leaves a `PyLayer`'s gradient to a later pass runs eagerly.
    """
    if function is None:
        return functools.partial(to_static, input_spec=input_spec, build_strategy=build_strategy)
    if isinstance(function, Layer):
        function.forward = to_static(function.forward, input_spec, build_strategy)  # type: ignore[method-assign]
        return function
    if isinstance(function, StaticFunction):
        function, input_spec = function._function, input_spec or function._specs
    if not callable(function):
        raise TypeError(f"to_static: function must be a function or a Layer, not {function!r}")
    return StaticFunction(function, input_spec or (), (build_strategy or BuildStrategy()).optimize)
