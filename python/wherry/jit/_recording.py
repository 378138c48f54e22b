"""Running a function once on variables, to record the program that `save` writes."""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import _C, _mode
from .._creation import tensor_at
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


@contextlib.contextmanager
def _keeping_attributes(layers: dict[int, tuple[Layer, dict[str, Any]]]) -> Iterator[list[Any]]:
    """Take back the variables that a block leaves in layers, and list what they had replaced."""
    replaced: list[tuple[str, Tensor]] = []
    try:
        yield replaced
    finally:
        for layer, before in layers.values():
            for name, item in list(vars(layer).items()):
                if not any(map(is_unknown, _leaves(item))):
                    continue
                if name not in before:
                    del vars(layer)[name]
                    continue
                old, content = before[name]
                kept = set(map(id, _leaves(item)))
                replaced += [(name, x) for x in _leaves(content) if id(x) not in kept]
                vars(layer)[name] = old
                if isinstance(old, list | dict):
                    old.clear()
                    (old.extend if isinstance(old, list) else old.update)(content)


def _attributes(layer: Layer) -> dict[str, Any]:
    """Each attribute, and its content as it is now."""
    return {
        name: (item, item.copy() if isinstance(item, list | dict) else item)
        for name, item in vars(layer).items()
    }


def _refuse_state(replaced: list[tuple[str, Tensor]], program: Program) -> None:
    read = set(map(_C.address, _C.program_held(program._handle)))
    for name, x in replaced:
        if isinstance(x, Tensor) and _C.address(x) in read:
            raise ValueError(
                f"save: the layer reads its attribute {name!r} and then replaces it, and a saved "
                "program keeps nothing between calls; take the state as an input and return its "
                "new value"
            )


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


def record(
    function: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any], specs: Sequence[Any]
) -> Recording:
    """Call `function` with a variable in place of each tensor, array or spec in the arguments."""
    leaves: list[Any] = []
    arguments = _trees.flatten((args, kwargs), leaves, _arguments.is_input, _arguments.DEPTH)
    site = _arguments.site_of(function, leaves)
    leaves = [tensor_at(site, leaf) if isinstance(leaf, np.ndarray) else leaf for leaf in leaves]
    labels = list(_arguments.labels(_arguments.positional_names(function), args, kwargs, specs))
    program = Program()
    layers: dict[int, tuple[Layer, dict[str, Any]]] = {}

    def watch(root: Layer) -> None:
        for layer in root.sublayers(True) if id(root) not in layers else ():
            if id(layer) not in layers:
                layers[id(layer)] = layer, _attributes(layer)

    if isinstance(owner := getattr(function, "__self__", None), Layer):
        watch(owner)
    with (
        _keeping_attributes(layers) as replaced,
        _mode.changed(static=True, main=program, watch_layer=watch),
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
    _refuse_state(replaced, program)
    _C.check_lost_writes("save", program._handle, outputs, True)
    return Recording(program, [name for name, _ in labels], outputs, outline)
