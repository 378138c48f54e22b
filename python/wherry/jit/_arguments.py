"""The tensors among a function's arguments: their names, their specs and their place."""

import inspect
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from .. import _C
from .._core.conversion import is_uint16, tensor_on
from .._core.places import HOST, Device
from .._core.tensor import Tensor
from .._core.transfer import common_device
from ..nn import Layer
from ..static import InputSpec
from . import _trees

DEPTH = -2  # of the pair (args, kwargs), so that each argument is at depth 0


def is_data(item: object) -> bool:
    return isinstance(item, Tensor | np.ndarray)


def is_input(item: object) -> bool:
    return isinstance(item, Tensor | np.ndarray | InputSpec)


def positional_names(function: Callable[..., Any]) -> list[str]:
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return []
    return [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]


def labels(
    names: list[str], args: Sequence[Any], kwargs: dict[str, Any], specs: Sequence[Any]
) -> Iterator[tuple[str, object]]:
    """Yield, for each tensor among the arguments, its argument's name and its spec or None."""
    names = names + [f"input_{i}" for i in range(len(names), len(args))]
    spec_of = dict(zip(names, specs, strict=False))
    taken = {*names, *kwargs}
    for name, argument in [*zip(names, args, strict=False), *kwargs.items()]:
        tensors: list[Any] = []
        given: list[Any] = []
        _trees.flatten(argument, tensors, is_input)
        _trees.flatten(spec_of.get(name), given, is_input)
        for i in range(len(tensors)):
            spec = given[i] if i < len(given) else None
            named = spec.name if isinstance(spec, InputSpec) else None
            numbered = f"{name}_{i}"
            while numbered in taken:
                numbered += "_"
            taken.add(numbered)
            yield named or (name if len(tensors) == 1 else numbered), spec


def call_device(function: Callable[..., Any], leaves: list[Any]) -> Device:
    """Return where a call runs: where its tensors are, else its layer, else the current place."""
    for leaf in leaves:
        if isinstance(leaf, Tensor) and (_C.rank(leaf) or _C.place_of(leaf) != HOST):
            return _C.place_of(leaf)
    owner = getattr(function, "__self__", None)
    parameters = owner.parameters() if isinstance(owner, Layer) else []
    return common_device([*leaves, *parameters]) or _C.get_place()


def as_tensors(
    operation: str, device: Device, leaves: list[Any], labels: Iterable[tuple[str, object]]
) -> list[Any]:
    """Turn the arrays into tensors. NumPy's uint16 takes the dtype of its spec or input."""
    return [
        tensor_on(
            device,
            leaf,
            getattr(spec, "dtype", None) if is_uint16(leaf) else None,
            f"{operation}: input {name!r}",
        )
        if not isinstance(leaf, Tensor | InputSpec)
        else leaf
        for leaf, (name, spec) in zip(leaves, labels, strict=True)
    ]
