"""Programs in files."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from typing import Any, TypeAlias

from .. import _C
from .._core import modes
from .._core.parameter import Parameter
from .._core.programs import Program, parameters, parameters_among
from .._core.tensor import Tensor
from ._executor import Executor, check_started

PathLike: TypeAlias = str | os.PathLike[str]

_SUFFIX = ".wherry"


def _file(operation: str, prefix: PathLike) -> str:
    prefix = os.fspath(prefix)
    if not os.path.basename(prefix):
        raise ValueError(f"{operation}: the path must end in a file's prefix, but is {prefix!r}")
    return prefix if prefix.endswith(_SUFFIX) else prefix + _SUFFIX


def write(operation: str, prefix: PathLike, function: object, notes: dict[str, Any]) -> None:
    path = _file(operation, prefix)
    check_started(operation, parameters_among(_C.function_held(function)))
    os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    own = [parameters.get(_C.address(x)) for x in trainable(function)]
    names = [None if parameter is None else parameter.name for parameter in own]
    _C.save(function, path, json.dumps({**notes, "names": names}))


def trainable(function: object) -> list[Tensor]:
    """Return the held tensors that need gradients, once each, in the order of the file."""
    return list(
        {_C.address(x): x for x in _C.function_held(function) if not x.stop_gradient}.values()
    )


def read(operation: str, prefix: PathLike) -> tuple[object, list[Parameter]]:
    function = _C.load(_file(operation, prefix))
    tensors = trainable(function)
    try:
        names = json.loads(_C.function_notes(function))["names"]
        named = [(x, name and str(name)) for x, name in zip(tensors, names, strict=True)]
    except (ValueError, LookupError, TypeError, RecursionError):
        named = [(x, None) for x in tensors]  # The notes are a C program's own, or have no names.
    return function, [Parameter._wrap(x, name) for x, name in named]


def save_inference_model(
    path_prefix: PathLike,
    feed_vars: Tensor | Sequence[Tensor],
    fetch_vars: Tensor | Sequence[Tensor],
    executor: Executor | None = None,
    *,
    program: Program | None = None,
) -> None:
    """Save what computes `fetch_vars` from `feed_vars`, with its parameters and without dropout.

    The one file, `path_prefix` + ".wherry", appears whole or not at all.
    """
    program = modes.default_main_program() if program is None else program
    outputs = [fetch_vars] if isinstance(fetch_vars, Tensor) else fetch_vars
    _C.check_lost_writes("save_inference_model", program._handle, outputs, False)
    program = program.clone(for_test=True)
    names = []
    for variable in [feed_vars] if isinstance(feed_vars, Tensor) else feed_vars:
        name = _C.program_input_name(program._handle, variable)
        if name is None:
            raise ValueError(
                f"save_inference_model: feed_vars has {variable!r}, which is not an input of the "
                "program"
            )
        names.append(name)
    function = _C.compile("save_inference_model", program._handle, names, outputs, True)
    write("save_inference_model", path_prefix, function, {})


def load_inference_model(path_prefix: PathLike, executor: Executor | None = None) -> list[Any]:
    """Return the saved program, the names of its inputs, and its output variables."""
    function, owned = read("load_inference_model", path_prefix)
    program = Program()
    program._owns = owned
    inputs = _C.function_inputs(function)
    with modes.changed(static=True, main=program):
        outputs = _C.run(function, [_C.data_like(name, x) for name, x in inputs.items()])
    return [program, list(inputs), outputs]
