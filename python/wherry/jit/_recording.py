"""Running a function once on variables, to record the program that `save` writes."""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from .. import _C, _mode
from .._creation import tensor_at
from .._parameter import Parameter
from .._placing import Placed
from .._program import Program
from .._size import Size, is_unknown
from .._tensor import Tensor
from ..autograd import enable_grad
from ..nn import Layer
from ..static import InputSpec
from . import _arguments, _trees

_PLAIN = (type(None), bool, int, float, str)


@dataclass
class Recording:
    program: Program
    names: list[str]
    outputs: list[Tensor]
    outline: _trees.Outline


def _declare(name: str, given: Tensor | InputSpec, spec: object) -> Tensor:
    """The spec sets the sizes; an example that is sparse sets all the rest."""
    example = given if isinstance(given, InputSpec) else InputSpec.from_tensor(given)
    wanted = spec if isinstance(spec, InputSpec) else example
    declared = copy.copy(wanted if example.layout == "dense" else example)
    declared.shape = wanted.shape
    variable = declared._variable(name)
    variable.stop_gradient = example.stop_gradient
    return variable


def _leaves(tree: Any) -> list[Any]:
    leaves: list[Any] = []
    with contextlib.suppress(ValueError):  # it holds itself
        _trees.flatten(tree, leaves, lambda item: isinstance(item, Tensor | Size))
    return leaves


class _Watch:
    """The attributes that layers had before a function ran on variables."""

    def __init__(self) -> None:
        self._before: list[tuple[Layer, dict[str, tuple[Any, Any]]]] = []
        self._seen: set[int] = set()

    def add(self, root: Layer) -> None:
        """Note each attribute, and the content that it has now."""
        for layer in root.sublayers(True) if id(root) not in self._seen else ():
            if id(layer) not in self._seen:
                self._seen.add(id(layer))
                attributes = {
                    name: (item, item.copy() if isinstance(item, list | dict) else item)
                    for name, item in vars(layer).items()
                }
                self._before.append((layer, attributes))

    def _changes(self) -> Iterator[tuple[str, Any, Any]]:
        for layer, before in self._before:
            for name, item in vars(layer).items():
                if name in before:
                    yield name, before[name][1], item

    def replaced_tensor(self, program: Program) -> str | None:
        """Return an attribute whose tensor the program has read, and that now holds a variable."""
        read = set(map(_C.address, _C.program_held(program._handle)))
        for name, old, new in self._changes():
            if any(map(is_unknown, kept := _leaves(new))):
                lost = [x for x in _leaves(old) if all(x is not other for other in kept)]
                if any(isinstance(x, Tensor) and _C.address(x) in read for x in lost):
                    return name
        return None

    def changed_number(self) -> str | None:
        """Return an attribute that was a number and is now another, as a count of calls is."""
        for name, old, new in self._changes():
            if type(old) in (int, float) and type(new) in (int, float) and old != new:
                return name
        return None

    def restore(self) -> None:
        """Take back what the function left in the layers, unless it has built a part of one."""
        for layer, before in self._before:
            changed = {
                name: item
                for name, item in vars(layer).items()
                if name not in before
                or item is not before[name][0]
                or isinstance(item, list | dict)
            }
            built = any(isinstance(item, Layer | Parameter) for item in changed.values())
            for name, item in changed.items():
                if built and not any(map(is_unknown, _leaves(item))):
                    continue
                if name not in before:
                    del vars(layer)[name]
                    continue
                old, content = before[name]
                vars(layer)[name] = old
                if isinstance(old, list | dict):
                    old.clear()
                    (old.extend if isinstance(old, list) else old.update)(content)


def _results(result: Any) -> tuple[list[Tensor], _trees.Outline]:
    leaves: list[Any] = []
    outline = _trees.flatten(result, leaves, lambda item: isinstance(item, Tensor | Size))
    for constant in _trees.constants(outline):
        if not isinstance(constant, _PLAIN):
            raise TypeError(
                "save: the function may return tensors, real numbers and text, in lists, tuples "
                f"and dicts, but not {constant!r}"
            )
    site = _C.get_place()
    return [x if isinstance(x, Tensor) else tensor_at(site, x) for x in leaves], outline


def _run_on_variables(
    function: Callable[..., Any],
    args: Sequence[Any],
    kwargs: dict[str, Any],
    specs: Sequence[Any],
    watch: _Watch,
) -> Recording:
    leaves: list[Any] = []
    arguments = _trees.flatten((args, kwargs), leaves, _arguments.is_input, _arguments.DEPTH)
    site = _arguments.site_of(function, leaves)
    labels = list(_arguments.labels(_arguments.positional_names(function), args, kwargs, specs))
    leaves = _arguments.as_tensors("save", site, leaves, labels)
    program = Program()
    with (
        _mode.changed(static=True, main=program, watch_layer=watch.add),
        enable_grad(),
        Placed(site),
    ):
        variables = [
            _declare(name, leaf, spec) for leaf, (name, spec) in zip(leaves, labels, strict=True)
        ]
        before = [_C.identity(variable) for variable in variables]
        traced_args, traced_kwargs = _trees.rebuild(arguments, iter(variables))
        outputs, outline = _results(function(*traced_args, **traced_kwargs))
        for variable, identity, (name, _) in zip(variables, before, labels, strict=True):
            _C.check_history(variable)
            if _C.identity(variable) != identity:
                raise ValueError(
                    f"save: input {name!r} is changed in place, and a saved program changes "
                    "nothing; write to a clone()"
                )
    _C.check_lost_writes("save", program._handle, outputs, True)
    return Recording(program, [name for name, _ in labels], outputs, outline)


def record(
    function: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any], specs: Sequence[Any]
) -> Recording:
    """Call `function` with a variable in place of each tensor, array or spec in the arguments."""
    watch = _Watch()
    if isinstance(owner := getattr(function, "__self__", None), Layer):
        watch.add(owner)
    try:
        first = _run_on_variables(function, args, kwargs, specs, watch)
        state = watch.replaced_tensor(first.program)
        # A number that the call changes is state too, if the next call computes something else.
        if state is None and (number := watch.changed_number()) is not None:
            second = _run_on_variables(function, args, kwargs, specs, watch)
            same = (repr(first.program), first.outline) == (repr(second.program), second.outline)
            state = None if same else number
    finally:
        watch.restore()
    if state is not None:
        raise ValueError(
            f"save: the layer reads its attribute {state!r} and then replaces it, and a saved "
            "program keeps nothing between calls; take the state as an input and return its new "
            "value"
        )
    return first
