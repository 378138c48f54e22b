"""Traced layers in files."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from typing import Any, NoReturn, Self

from .. import _C
from .._core import modes
from .._core.parameter import Parameter
from .._core.tensor import Tensor
from .._core.transfer import common_device
from ..nn import Layer
from ..static import _saving
from . import _trees
from ._arguments import as_tensors, is_input
from ._recording import Recording, record
from ._tracing import StaticFunction


def _record(forward: Callable[..., Any], input_spec: Sequence[Any] | None) -> Recording:
    if isinstance(forward, StaticFunction):
        if not input_spec and forward._example:
            treedef, examples = forward._example
            args, kwargs = _trees.rebuild(treedef, iter(examples))
            sparse = any(example.layout != "dense" for example in examples)
            if sparse or not forward._specs:
                return record(forward._function, args, kwargs, forward._specs)
        input_spec = input_spec or forward._specs
        forward = forward._function
    if input_spec is None or input_spec == ():
        raise ValueError(
            "save: input_spec must list the arguments, as InputSpecs or example tensors"
        )
    return record(forward, input_spec, {}, input_spec)


def save(
    layer: Layer | Callable[..., Any],
    path: _saving.PathLike,
    input_spec: Sequence[Any] | None = None,
) -> None:
    """Trace a layer in eval mode, or a function, and save it with its parameters.

    `load` or a C program can then run it without its Python code. The function may not branch on a
    tensor's value, and may change neither an argument nor its own state.

    Args:
        layer: The layer or the function.
        path: The one file is `path` + ".wherry", unless it ends so already. It appears whole or not
            at all.
        input_spec: Lists the arguments, each as an `InputSpec` or an example tensor. An example may
            be sparse, and fixes its shape but not its entries. After `to_static`, the default is
            its `input_spec` or the arguments of the last call.

    Examples:
        >>> spec = wherry.static.InputSpec([None, 2])  # any number of rows
        >>> wherry.jit.save(lambda x: x.sum(axis=1), "row_sums", [spec])
        >>> wherry.jit.load("row_sums")(wherry.ones([3, 2])).tolist()
        [2.0, 2.0, 2.0]
    """
    owner = layer if isinstance(layer, Layer) else Layer()
    flags = [(sublayer, sublayer.training) for sublayer in owner.sublayers(True)]
    try:
        owner.eval()
        with modes.eager():
            traced = _record(layer.forward if isinstance(layer, Layer) else layer, input_spec)
    finally:
        for sublayer, training in flags:
            sublayer.training = training
    function = _C.compile("save", traced.program._handle, traced.names, traced.outputs, True)
    names = {_C.address(x): name for name, x in reversed(owner.state_dict().items())}
    notes = {
        "outputs": _trees.to_json(traced.treedef),
        "parameters": [
            names.get(_C.address(x), f"parameter_{i}")
            for i, x in enumerate(_saving.trainable(function))
        ],
    }
    _saving.write("save", path, function, notes)


class TranslatedLayer(Layer):
    """A loaded program, as a layer whose parameters can be trained further."""

    def __init__(
        self, function: object, parameters: dict[str, Parameter], treedef: _trees.TreeDef
    ) -> None:
        super().__init__()
        self._function, self._treedef = function, treedef
        self._input_names = list(_C.function_inputs(function))
        # The saved names are the keys of the state, but must not hide the layer's own attributes.
        for name, parameter in parameters.items():
            self.add_parameter(f"{name}_" if hasattr(self, name) else name, parameter)

    def __copy__(self) -> Self:
        duplicate = object.__new__(type(self))
        vars(duplicate).update(vars(self))
        return duplicate

    def __reduce__(self) -> NoReturn:
        raise TypeError("a loaded program cannot be pickled or deep-copied; call jit.load again")

    def _unnamed_tensors(self) -> list[Tensor]:
        return _C.function_held(self._function)

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        """Run the program on its inputs, which are tensors, arrays or lists."""
        leaves: list[Any] = []
        _trees.flatten(args, leaves, is_input)
        rest = self._input_names[len(leaves) :]
        if len(leaves) > len(self._input_names) or kwargs.keys() != set(rest):
            raise TypeError(
                f"the layer takes the tensors {self._input_names}, but was given {len(leaves)} by "
                f"position and {list(kwargs)}"
                + "".join(
                    f"; for a {type(x).__name__}, pass its edge_index"
                    for x in args
                    if hasattr(x, "edge_index")
                )
            )
        inputs = [*leaves, *(kwargs[name] for name in rest)]
        if not all(isinstance(x, Tensor) for x in inputs):
            device = common_device([*inputs, *self._unnamed_tensors()]) or _C.get_place()
            inputs = as_tensors("run", device, inputs, _C.function_inputs(self._function).items())
        return _trees.rebuild(self._treedef, iter(_C.run(self._function, inputs)))


def load(path: _saving.PathLike) -> TranslatedLayer:
    """Return, in eval mode, a layer that `save` or `static.save_inference_model` wrote.

    Its parameters can be trained further. For inference, call it under `no_grad`, which lets its
    operations be fused.

    Args:
        path: The name that it was saved under. A truncated, altered or newer file raises
            `ValueError`.

    Returns:
        A `TranslatedLayer`, which takes the saved inputs by position or by name.

    Examples:
        >>> model, x = wherry.nn.Linear(2, 3), wherry.ones([5, 2])
        >>> wherry.jit.save(model, "model", [wherry.static.InputSpec([None, 2])])
        >>> loaded = wherry.jit.load("model")
        >>> bool(wherry.allclose(loaded(x), model(x))), list(loaded.state_dict())
        (True, ['weight', 'bias'])
    """
    function, parameters = _saving.read("load", path)
    count = _C.function_output_count(function)
    treedef: _trees.TreeDef = None if count == 1 else (list, None, (None,) * count)
    names = [f"parameter_{i}" for i in range(len(parameters))]
    try:
        notes = json.loads(_C.function_notes(function))
        saved = _trees.from_json(notes["outputs"]), [str(name) for name in notes["parameters"]]
        unused = iter(range(count))
        _trees.rebuild(saved[0], unused)
        if next(unused, None) is None and len(set(saved[1])) == len(names):
            treedef, names = saved
    except (ValueError, LookupError, TypeError, StopIteration, RuntimeError):
        pass  # The notes are a C program's own, or there are none.
    return TranslatedLayer(function, dict(zip(names, parameters, strict=True)), treedef).eval()
