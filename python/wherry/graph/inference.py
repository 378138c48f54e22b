"""Running a model on a whole graph in bounded memory."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from os import PathLike
from pathlib import Path
from typing import Any, cast

import numpy as np

import wherry

from .._core.errors import WrongType
from .._core.tensor import Tensor
from . import _data
from ._checks import whole_number
from ._sampler import SampledEdges, Sampler
from .graph import Graph


def infer_layerwise(
    layers: Iterable[Callable[[Tensor, Graph], Tensor]],
    x: Any,
    graph: Graph,
    batch_size: int = 4096,
    activation: Callable[[Tensor], Tensor] | None = None,
    folder: str | PathLike[str] | None = None,
) -> Any:
    """Apply each layer to all the nodes, a batch at a time, before the next layer.

    The result is that of the layers on the whole graph, with a GCN's normalisation too: nothing is
    sampled. No gradient is recorded. Call the model's `eval` first.

    Args:
        layers: Each is called as `layer(x, block)`, and passes messages along one hop.
        x: [nodes, features]: a tensor, dense or sparse, or a mapped file. A file's float16 rows
            are converted to the default dtype.
        graph: The blocks have its edges' data.
        batch_size: The number of targets in a block.
        activation: Follows each layer but the last.
        folder: If given, each layer's result goes to a file `layer0.npy`, `layer1.npy` and so on
            there. Otherwise two layers' results are in memory at once.

    Returns:
        [nodes, width], as a tensor, or with a `folder` the last file, mapped for reading.

    Examples:
        >>> from wherry.graph import Graph, aggregate, infer_layerwise
        >>> x, ring = wherry.to_tensor([[1.0], [2.0], [3.0]]), Graph([[0, 1, 2], [1, 2, 0]])
        >>> infer_layerwise([aggregate, aggregate], x, ring, batch_size=2).tolist()
        [[2.0], [3.0], [1.0]]
    """
    name = "infer_layerwise"
    sampler, size = Sampler(name, graph, [-1]), whole_number(name, "batch_size", batch_size, 1)
    if not isinstance(x, Tensor | np.ndarray):
        raise WrongType(f"{name}: x must be a Tensor or a mapped file, not a {type(x).__name__}")
    x, layers = _data.checked(name, graph._edges, "x", x), list(layers)
    with wherry.no_grad():
        for i, layer in enumerate(layers):
            path = None if folder is None else Path(folder, f"layer{i}.npy")
            x = _apply(layer, activation if i + 1 < len(layers) else None, x, sampler, size, path)
    return x


def _block(sampler: Sampler, targets: Tensor) -> tuple[Tensor, Graph]:
    nodes, numbers, (adjacency,) = sampler.draw(targets)
    data = cast(_data.Data, sampler.edge_data(numbers))
    return nodes, Graph._of(SampledEdges(adjacency, whole=False), data, (sampler.graph, nodes))


def _apply(
    layer: Callable[[Tensor, Graph], Tensor],
    activation: Callable[[Tensor], Tensor] | None,
    x: Any,
    sampler: Sampler,
    size: int,
    path: Path | None,
) -> Any:
    total = sampler.graph.num_nodes
    everyone = sampler.graph._edges.numbers(total)
    out: Any = None
    for start in range(0, max(total, 1), size):
        targets = everyone[start : start + size]
        nodes, block = _block(sampler, targets)
        rows = _data.rows(x, nodes)
        if not isinstance(x, Tensor) and rows.dtype == wherry.float16:
            rows = rows.astype(wherry.get_default_dtype())
        rows = layer(rows, block)
        if not _data.has_rows(rows, targets.shape[0]):
            found = getattr(rows, "shape", type(rows).__name__)
            raise ValueError(
                f"infer_layerwise: a layer must give a row for each of a block's "
                f"{targets.shape[0]} targets, but gave {found}"
            )
        rows = (rows if activation is None else activation(rows)).to_dense()
        if out is None:
            out = _result_like(rows, total, path)
        out[start : start + size] = rows if path is None else rows.numpy()
    if path is None:
        return out
    out.flush()
    return np.load(Path(out.filename).replace(path), mmap_mode="r")


def _result_like(rows: Tensor, total: int, path: Path | None) -> Any:
    """A file gets its name when it is whole, so an older one that is mapped stays as it was."""
    shape = (total, *rows.shape[1:])
    if path is None:
        return rows.new_empty(list(shape))
    path.parent.mkdir(parents=True, exist_ok=True)
    return np.lib.format.open_memmap(path.with_suffix(".part"), "w+", rows[:0].numpy().dtype, shape)
