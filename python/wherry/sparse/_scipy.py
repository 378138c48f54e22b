"""To and from SciPy's sparse arrays. Both ways copy."""

import sys
from importlib import import_module
from typing import Any

import numpy as np

from .. import _C
from .._core import modes
from .._core.conversion import widened
from .._core.errors import WrongType
from .._core.tensor import Tensor
from ..autograd import no_grad
from ._formats import PARTS, from_arrays


def host_tensor(a: Any) -> Tensor:
    """Return a SciPy matrix or array as a CPU tensor, without importing SciPy."""
    scipy = sys.modules.get("scipy.sparse")
    if scipy is None or not scipy.issparse(a):
        raise WrongType(
            f"from_scipy: a must be a SciPy sparse array or matrix, not {type(a).__name__}"
        )
    a = a if a.format in PARTS else a.tocoo()
    try:
        if a.format == "coo":
            coords = a.coords if hasattr(a, "coords") else (a.row, a.col)
            arrays = {"data": np.asarray(a.data), "coords": np.stack(coords)}
        else:
            arrays = {name: np.asarray(getattr(a, name)) for name in PARTS[a.format]}
        return from_arrays(a.format, a.shape, arrays)
    except ValueError as error:
        raise type(error)(f"from_scipy: {error}") from None


def to_scipy(x: Tensor) -> Any:
    if _C.is_symbolic(x):
        raise RuntimeError(f"to_scipy: {x!r} belongs to a program, and has no value; fetch it")
    try:
        scipy = import_module("scipy.sparse")
    except ImportError as error:
        raise ImportError(f"to_scipy: it needs SciPy, but {error}", name="scipy") from None
    with modes.eager(), no_grad():
        compressed = x.is_sparse_csr() and x.ndim == 2
        x = x if compressed else x.to_sparse_coo(x.ndim)
        values = widened(x.values().cpu())
        if compressed:
            parts = values.numpy(), x.cols().numpy(), x.crows().numpy()
            return scipy.csr_array(parts, shape=tuple(x.shape))
        return scipy.coo_array((values.numpy(), tuple(x.indices().numpy())), shape=tuple(x.shape))
