"""Loading the weights of a model that was trained in PyTorch Geometric."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..._core.errors import WrongType
from ..._core.tensor import Tensor
from ...nn import Layer, Linear
from ...nn.layer._state import load_state
from ...nn.layer.norm import _RunningNorm
from ._base import give_rows, is_lazy

_PYTORCH_NAMES = {"_mean": "running_mean", "_variance": "running_var", "_weight": "weight"}


def _wanted(model: Layer, arrays: dict[str, Any]) -> dict[str, tuple[Tensor, Linear | None]]:
    """Return each tensor under PyG's name, with the Linear whose weight it is, if any.

    The entries of `arrays` that have no use here are removed.
    """
    wanted = {}
    for path, layer in model.named_sublayers(include_self=True, remove_duplicate=False):
        prefix = f"{path}." if path else ""
        if isinstance(layer, _RunningNorm):
            if f"{prefix}module.running_mean" in arrays:  # PyG's BatchNorm wraps PyTorch's
                prefix += "module."
            arrays.pop(f"{prefix}num_batches_tracked", None)
        for name, x in layer._own_state():
            linear = layer if isinstance(layer, Linear) and name == "weight" else None
            wanted[prefix + _PYTORCH_NAMES.get(name, name)] = x, linear
    return wanted


def _as_array(name: str, value: Any) -> Any:
    array = value.numpy() if isinstance(value, Tensor) else np.asarray(value)
    if array.dtype.kind not in "biuf":
        raise WrongType(f"load_pyg_state: {name} must hold real numbers, not {array.dtype}")
    return array


def load_pyg_state(layer: Layer, arrays: Mapping[str, Any]) -> None:
    """Copy in the state dict of the same layer or model in PyG.

    A model's parts must have the names that they have there. Beside graph layers it may have
    `Linear`, whose weights are transposed, batch norms, `LayerNorm`, `Embedding`, `PReLU`,
    parameters of its own, and containers. Entries that are missing, extra or of the wrong shape
    are all named in one ValueError, and then nothing changes.

    Args:
        layer: Lazy layers take their sizes from the arrays.
        arrays: `{name: x.numpy() for name, x in model.state_dict().items()}`.

    Examples:
        >>> layer = wherry.graph.nn.GCNConv(2, 1)
        >>> wherry.graph.load_pyg_state(layer, {"lin.weight": [[1.0, 2.0]], "bias": [0.5]})
        >>> layer.lin.weight.tolist()
        [[1.0], [2.0]]
    """
    if not isinstance(layer, Layer) or not isinstance(arrays, Mapping):
        raise WrongType(
            "load_pyg_state: the arguments must be a Layer and a dict of arrays, not a "
            f"{type(layer).__name__} and a {type(arrays).__name__}"
        )
    given = dict(arrays)
    wanted = _wanted(layer, given)
    faults = [f"{name} is missing" for name in wanted if name not in given]
    faults += [f"{name} is not in the layer" for name in given if name not in wanted]
    values = {}
    lazy: dict[Linear, int] = {}
    for name, (x, linear) in wanted.items():
        if name not in given:
            continue
        array, shape = _as_array(name, given[name]), x.shape if linear is None else x.shape[::-1]
        if linear is not None and is_lazy(linear) and array.ndim == 2:
            shape[1] = lazy.setdefault(linear, array.shape[1])
        if list(array.shape) != shape:
            faults.append(f"{name} must have shape {shape}, not {list(array.shape)}")
        values[name] = array if linear is None else array.T
    if faults:
        raise ValueError(f"load_pyg_state: {'; '.join(faults)}")
    for linear, rows in lazy.items():
        give_rows(linear, rows)
    load_state("load_pyg_state", {name: x for name, (x, _) in wanted.items()}, values)
