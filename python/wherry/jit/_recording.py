"""Running a function once on variables, to record the program that `save` writes."""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from .. import _C
from .._core import modes
from .._core.conversion import tensor_on
from .._core.programs import Program
from .._core.sizes import Size
from .._core.tensor import Tensor
from .._core.transfer import DeviceGuard
from ..autograd import enable_grad
from ..nn import Layer
from ..static import InputSpec
from . import _arguments, _trees
from ._snapshot import LayerSnapshot

_PLAIN = (type(None), bool, int, float, str)


@dataclass
class Recording:
    program: Program
    names: list[str]
    outputs: list[Tensor]
    treedef: _trees.TreeDef


def _declare(name: str, given: Tensor | InputSpec, spec: object) -> Tensor:
    """The spec sets the sizes; an example that is sparse sets all the rest."""
    example = given if isinstance(given, InputSpec) else InputSpec.from_tensor(given)
    wanted = spec if isinstance(spec, InputSpec) else example
    declared = copy.copy(wanted if example.layout == "dense" else example)
    declared.shape = wanted.shape
    variable = declared._variable(name)
    variable.stop_gradient = example.stop_gradient
    return variable


def _results(result: Any) -> tuple[list[Tensor], _trees.TreeDef]:
    leaves: list[Any] = []
    treedef = _trees.flatten(result, leaves, lambda item: isinstance(item, Tensor | Size))
    for constant in _trees.constants(treedef):
        if not isinstance(constant, _PLAIN):
            raise TypeError(
                "save: the function may return tensors, real numbers and text, in lists, tuples "
                f"and dicts, but not {constant!r}"
            )
    device = _C.get_place()
    return [x if isinstance(x, Tensor) else tensor_on(device, x) for x in leaves], treedef


def _call(
    function: Callable[..., Any], arguments: _trees.TreeDef, inputs: list[Tensor], names: list[str]
) -> tuple[list[Tensor], _trees.TreeDef]:
    before = [_C.identity(variable) for variable in inputs]
    args, kwargs = _trees.rebuild(arguments, iter(inputs))
    results = _results(function(*args, **kwargs))
    for variable, identity, name in zip(inputs, before, names, strict=True):
        _C.check_history(variable)
        if _C.identity(variable) != identity:
            raise ValueError(
                f"save: input {name!r} is changed in place, and a saved program changes nothing; "
                "write to a clone()"
            )
    return results


def record(
    function: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any], specs: Sequence[Any]
) -> Recording:
    """Call `function` with a variable in place of each tensor, array or spec in the arguments.

    It is called twice, since a function that keeps state computes something else the second time.
    """
    leaves: list[Any] = []
    arguments = _trees.flatten((args, kwargs), leaves, _arguments.is_input, _arguments.DEPTH)
    device = _arguments.call_device(function, leaves)
    labels = list(_arguments.labels(_arguments.positional_names(function), args, kwargs, specs))
    leaves = _arguments.as_tensors("save", device, leaves, labels)
    names, program, snapshot = [name for name, _ in labels], Program(), LayerSnapshot()

    def declare() -> list[Tensor]:
        return [_declare(name, x, spec) for x, (name, spec) in zip(leaves, labels, strict=True)]

    try:
        if isinstance(owner := getattr(function, "__self__", None), Layer):
            snapshot.add(owner)
        with (
            modes.changed(static=True, main=program, watch_layer=snapshot.add),
            enable_grad(),
            DeviceGuard(device),
        ):
            outputs, treedef = _call(function, arguments, inputs := declare(), names)
            _C.check_lost_writes("save", program._handle, outputs, True)
            snapshot.refuse_replaced_buffers()
            first = Recording(program.clone(for_test=True), names, outputs, treedef)
            next_outputs, next_treedef = _call(function, arguments, next_inputs := declare(), names)
    finally:
        snapshot.restore()
    if repr(treedef) != repr(next_treedef) or not _C.same_calls(
        program._handle, inputs + next_inputs, outputs + next_outputs
    ):
        raise ValueError(
            "save: the function keeps state, since its second call computes something else than "
            "its first, and a saved program keeps nothing between calls; take the state as an "
            "input and return its new value"
        )
    return first
