"""Turning samples into a batch, and a batch's arrays into tensors."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from numbers import Number
from typing import Any

import numpy as np

from .._core.conversion import tensor_on
from .._core.places import Device, place_for
from .._core.tensor import Tensor
from .._core.transfer import to_device
from .._ops.manipulation import stack


def _is_graph(item: object) -> bool:
    """There is no graph before its module is loaded, and most loaders never need that."""
    return isinstance(item, getattr(sys.modules.get("wherry.graph.graph"), "Graph", ()))


def default_collate_fn(batch: Sequence[Any]) -> Any:
    """Stack each field of the samples along a new first axis.

    Args:
        batch: The samples, which all have one structure.

    Returns:
        An array for numbers and arrays, and a tensor for tensors. Texts stay a list, and graphs are
        joined by `graph.batch`. Dicts give a dict of such fields, and other sequences a list.

    Examples:
        >>> batch = wherry.io.default_collate_fn([{"id": 1, "word": "a"}, {"id": 2, "word": "b"}])
        >>> batch["id"].tolist(), batch["word"]
        ([1, 2], ['a', 'b'])
    """
    first = batch[0]
    if isinstance(first, str | bytes):
        return list(batch)
    if isinstance(first, Tensor):
        return stack(list(batch))
    if isinstance(first, Number | np.generic):
        return np.array(batch)
    if isinstance(first, np.ndarray):
        if len(shapes := {np.shape(sample) for sample in batch}) > 1:
            raise ValueError(f"default_collate_fn: a field has the shapes {sorted(shapes)}")
        return np.stack(batch)
    if isinstance(first, Mapping):
        return {key: default_collate_fn([sample[key] for sample in batch]) for key in first}
    if isinstance(first, Sequence):
        if len(lengths := set(map(len, batch))) > 1:
            raise RuntimeError(f"default_collate_fn: the samples have {sorted(lengths)} fields")
        return [default_collate_fn(field) for field in zip(*batch, strict=True)]
    if _is_graph(first):
        from ..graph import batching

        return batching.batch(batch)
    raise TypeError(
        f"default_collate_fn: cannot stack a {type(first).__name__}; give the loader a collate_fn"
    )


def as_tensors(batch: Any, device: Device) -> Any:
    """Return `batch` with tensors on `device`, without history, for its arrays of numbers."""
    if isinstance(batch, Tensor):
        return to_device(batch.detach(), device)
    if isinstance(batch, np.ndarray) and batch.dtype.kind in "biufc":
        return tensor_on(device, batch, None, "DataLoader: a field")
    if isinstance(batch, Mapping):
        return {key: as_tensors(field, device) for key, field in batch.items()}
    if isinstance(batch, list | tuple):
        return [as_tensors(field, device) for field in batch]
    if _is_graph(batch):
        graph = batch.to(place_for(device))
        for name, value in graph.data().items():
            if isinstance(value, Tensor) and not value.stop_gradient:
                setattr(graph, name, value.detach())
        return graph
    return batch
