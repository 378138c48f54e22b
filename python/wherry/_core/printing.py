"""Tensors as text, under NumPy's print options. Only the elements that are shown are read."""

from __future__ import annotations

import bisect
import math
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _C
from ..autograd import no_grad
from . import dtypes, modes
from .tensor import Tensor

if TYPE_CHECKING:
    from numpy.typing import NDArray

_INDENT = " " * len("Tensor(")
_MOST_SHOWN = 6**4


def _edge(shape: Sequence[int]) -> int:
    """Return how many elements to show at each end of an axis, or 0 for all of them."""
    options = np.get_printoptions()
    if math.prod(shape) <= options["threshold"]:
        return 0
    usual = max(options["edgeitems"], 1)
    # Many short axes would otherwise fill pages.
    for edge in range(usual, 1, -1):
        shown = math.prod(min(size, 2 * edge) for size in shape)
        if len(shape) <= 4 or shown <= max(_MOST_SHOWN, options["threshold"]):
            return edge
    return 1


def _ends(size: int, edge: int) -> Sequence[int]:
    """The positions to show, and between them one that NumPy will replace by dots."""
    return [*range(edge + 1), *range(size - edge, size)] if size > 2 * edge else range(size)


def _text(label: str, array: NDArray[Any], edge: int) -> str:
    prefix = _INDENT + label
    threshold = 0 if edge else sys.maxsize
    return prefix + np.array2string(
        array, separator=", ", prefix=prefix, threshold=threshold, edgeitems=edge
    )


def _elements(x: Tensor, label: str = "") -> str:
    shape, edge = x.shape, _edge(x.shape)
    for axis in sorted(range(x.ndim), key=shape.__getitem__, reverse=True):
        if edge and shape[axis] > 2 * edge + 1:
            whole = (slice(None),) * axis
            x = _C.concat([x[*whole, : edge + 1], x[*whole, -edge:]], axis)
    return _text(label, x._values_array(), edge)


def _coordinates(x: Tensor) -> str:
    """A COO tensor's indices, or a CSR tensor's columns."""
    coo = x.is_sparse_coo()
    label = "indices=" if coo else "cols="
    edge = _edge([x.nnz()])
    if not edge:
        return _text(label, (x.indices() if coo else x.cols()).numpy(), 0)
    points = np.array([_C.entry_at(x, entry) for entry in _ends(x.nnz(), edge)]).T
    return _text(label, points if coo else points[-1], edge)


def _pointers(x: Tensor) -> str:
    *batches, rows, _ = x.shape[: _C.sparse_rank(x)]
    count = math.prod(batches) * (rows + 1)
    edge = _edge([max(count, x.nnz())])
    if not edge:
        return _text("crows=", x.crows().numpy(), 0)

    def start(batch: int, row: int) -> int:
        wanted = [batch, row] if batches else [row]
        return bisect.bisect_left(range(x.nnz()), wanted, key=lambda k: _C.entry_at(x, k)[:-1])

    places = (divmod(position, rows + 1) for position in _ends(count, edge))
    return _text("crows=", np.array([start(b, row) - start(b, 0) for b, row in places]), edge)


def describe(x: Tensor) -> str:
    """Return the tensor's properties and its elements, abridged if they are many."""
    layout = "" if x.is_dense() else f", layout={'coo' if x.is_sparse_coo() else 'csr'}"
    facts = f"shape={x.shape}, dtype={dtypes.NAMES[x.dtype.value]}{layout}"
    if _C.is_symbolic(x):
        name = f"name={x._name!r}, " if x._name else ""
        return f"Variable({name}{facts}, stop_gradient={x.stop_gradient})"
    facts += "" if x.is_dense() else f", nnz={x.nnz()}"
    lines = [f"Tensor({facts}, place={x.place}, stop_gradient={x.stop_gradient}"]
    with modes.eager(), no_grad():
        if x.is_dense():
            lines.append(_elements(x))
        else:
            lines += [_pointers(x)] if x.is_sparse_csr() else []
            lines += [_coordinates(x), _elements(_C.peek_values(x), "values=")]
    return ",\n".join(lines) + ")"
