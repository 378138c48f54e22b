"""Tensors as text."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from . import _C, _dtype, _mode

if TYPE_CHECKING:
    from ._tensor import Tensor

_INDENT = " " * len("Tensor(")


def _elements(x: Tensor, label: str = "") -> str:
    prefix = _INDENT + label
    return prefix + np.array2string(x._values_array(), separator=", ", prefix=prefix)


def describe(x: Tensor) -> str:
    """Return the tensor's properties and its elements, abridged if they are many."""
    layout = "" if x.is_dense() else f", layout={'coo' if x.is_sparse_coo() else 'csr'}"
    facts = f"shape={x.shape}, dtype={_dtype.NAMES[x.dtype.value]}{layout}"
    if _C.is_symbolic(x):
        name = f"name={x._name!r}, " if x._name else ""
        return f"Variable({name}{facts}, stop_gradient={x.stop_gradient})"
    lines = [f"Tensor({facts}, place={x.place}, stop_gradient={x.stop_gradient}"]
    with _mode.eager():
        if x.is_dense():
            lines.append(_elements(x))
        else:
            parts = ("indices", "values") if x.is_sparse_coo() else ("crows", "cols", "values")
            lines += [_elements(getattr(x, part)(), f"{part}=") for part in parts]
    return ",\n".join(lines) + ")"
