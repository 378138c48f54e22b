"""`to_static`: a function runs at every call, and its kernels wait until their results are read."""

from __future__ import annotations

import contextlib
import copy
import functools
import inspect
import sys
import types
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, overload

from .. import _C
from .._core import modes
from .._core.constants import LEAST_FUSED
from .._core.errors import WrongType
from .._core.tensor import Tensor
from .._core.transfer import DeviceGuard
from ..nn import Layer
from ..static import BuildStrategy, InputSpec
from . import _arguments, _trees

_NEVER = 2**63 - 1
_NO_GUARD = contextlib.nullcontext()

_Layer = TypeVar("_Layer", bound=Layer)
_enabled = True


def enable_to_static(enable_to_static_bool: bool) -> None:
    """With False, make every `to_static` function run each operation at once."""
    global _enabled
    _enabled = bool(enable_to_static_bool)


class StaticFunction:
    """A function whose operations are optimised together."""

    def __init__(self, function: Callable[..., Any], specs: Sequence[Any], optimize: bool) -> None:
        functools.update_wrapper(self, function)
        self._function, self._specs, self._optimize = function, specs, optimize
        self._memos = _C.memos_new()
        # The last call's arguments, with a spec in place of each tensor, for `save`.
        self._example: tuple[_trees.TreeDef, list[InputSpec]] | None = None

    def __get__(self, instance: object, owner: type | None = None) -> StaticFunction:
        """As a method, give each object its own memos, which die with it."""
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
        """A decorated function is pickled by its name, as any other is."""
        name = getattr(self._function, "__qualname__", "")
        found: object = sys.modules.get(getattr(self._function, "__module__", ""))
        for part in name.split("."):
            found = getattr(found, part, None)
        if found is self:
            return name
        return StaticFunction, (self._function, self._specs, self._optimize)

    @functools.cached_property
    def _names(self) -> list[str]:
        return _arguments.positional_names(self._function)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if not modes.in_dynamic_mode():
            return self._function(*args, **kwargs)
        leaves: list[Any] = []
        treedef = _trees.flatten((args, kwargs), leaves, _arguments.is_data, _arguments.DEPTH)
        device = _arguments.call_device(self._function, leaves)
        if not all(isinstance(leaf, Tensor) for leaf in leaves):
            labels = _arguments.labels(self._names, args, kwargs, self._specs)
            leaves = _arguments.as_tensors("to_static", device, leaves, labels)
            args, kwargs = _with_tensors((args, kwargs), leaves)
        if self._specs:
            labels = _arguments.labels(self._names, args, kwargs, self._specs)
            for leaf, (name, spec) in zip(leaves, labels, strict=True):
                _check_fit(name, spec, leaf)
        self._example = treedef, [InputSpec.from_tensor(leaf) for leaf in leaves]
        least = LEAST_FUSED if _enabled and self._optimize else _NEVER
        with DeviceGuard(device) if device != _C.get_place() else _NO_GUARD:
            if _C.is_deferring():
                return self._function(*args, **kwargs)
            return _C.call_deferring(self._memos, least, self._function, args, kwargs)


def _with_tensors(tree: Any, tensors: list[Tensor]) -> Any:
    """Put these in the places of the tree's tensors and arrays.

    A container without an array stays the caller's own, which the function may change.
    """
    remaining = iter(tensors)

    def visit(item: Any) -> Any:
        if _arguments.is_data(item):
            return next(remaining)
        if not isinstance(item, dict | list | tuple):
            return item
        old = list(item.values() if isinstance(item, dict) else item)
        new = [visit(child) for child in old]
        if all(a is b for a, b in zip(old, new, strict=True)):
            return item
        return _trees.container(type(item), tuple(item) if isinstance(item, dict) else None, new)

    return visit(tree)


def _check_fit(name: str, spec: object, x: Tensor) -> None:
    if not isinstance(spec, InputSpec):
        return
    shape = x.shape
    if len(shape) != len(spec.shape) or any(
        wanted not in (-1, size) for wanted, size in zip(spec.shape, shape, strict=True)
    ):
        raise ValueError(
            f"to_static: input {name!r} has shape {list(spec.shape)} in input_spec, but was given "
            f"shape {shape}"
        )
    if x.is_dense() and x.dtype != spec.dtype:
        raise WrongType(
            f"to_static: input {name!r} is {spec.dtype} in input_spec, but was given {x.dtype}"
        )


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
    """Make a function, a method or a layer faster and leaner, with the results of eager mode.

    It runs at every call, and may read values and branch on them. Its large operations wait until a
    result is read or it returns, and are then fused and freed early. NumPy arrays among the
    arguments become tensors.

    Args:
        function: What to speed up. A layer is changed in place.
        input_spec: An `InputSpec` for each argument. Calls are checked against their shapes, and
            dense tensors against their dtypes too. `save` uses them by default.
        build_strategy: With `BuildStrategy(optimize=False)`, every operation runs at once.
        backend, full_graph: Have no effect, since there is one back end.

    Returns:
        A function with the same arguments, or the layer itself. Without `function`, a decorator.

    Examples:
        >>> @wherry.jit.to_static
        ... def scaled(x):
        ...     return x / x.max() if x.max() > 1 else x
        >>> scaled(wherry.to_tensor([1.0, 4.0])).tolist()
        [0.25, 1.0]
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


def not_to_static(func: Any = None) -> Any:
    """Return `func`, whose Python `to_static` runs as it is in any case."""
    return not_to_static if func is None else func
