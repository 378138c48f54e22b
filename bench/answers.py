"""Brings every library's results to one form, and compares them."""

import numpy as np
import torch

import wherry

LARGEST_COPY = 1 << 22


def fold(x, like):
    """A large matrix becomes a weighted sum of each row, so that little has to leave a device."""
    if x.ndim != 2 or x.shape[0] * x.shape[1] <= LARGEST_COPY:
        return x
    if "bool" in str(x.dtype).lower() or "int" in str(x.dtype).lower():
        return x
    return (x * like(np.random.default_rng(0).uniform(0.5, 1.5, x.shape[1]))).sum(1)


def arrays(result: object) -> list[np.ndarray]:
    """A sparse tensor gives its values, and a sequence the arrays of all its members."""
    if isinstance(result, tuple | list):
        return [array for member in result for array in arrays(member)]
    if isinstance(result, wherry.Tensor):
        x = (result.values() if result.is_sparse() else result).detach()
        x = x.astype("float32") if x.dtype == wherry.bfloat16 else x
        return [fold(x, lambda weights: wherry.to_tensor(weights, x.dtype)).numpy()]
    if isinstance(result, torch.Tensor):
        x = result.detach()
        x = x.coalesce() if x.layout == torch.sparse_coo else x
        x = x if x.layout == torch.strided else x.values()
        x = x.float() if x.dtype == torch.bfloat16 else x
        return [fold(x, x.new_tensor).cpu().numpy().copy()]
    x = result if isinstance(result, np.ndarray) else result.data  # SciPy's values
    return [fold(x, x.dtype.type).copy()]


def entries(x) -> tuple:
    """The rows, columns and values of any library's sparse matrix, in their stored order."""
    if isinstance(x, wherry.Tensor):
        if x.is_sparse_coo():
            return *x.indices().numpy(), x.values()
        crows, cols, values = x.crows().numpy(), x.cols(), x.values()
    elif isinstance(x, torch.Tensor):
        if x.layout == torch.sparse_coo:
            return *x._indices(), x._values()
        crows, cols, values = x.crow_indices().numpy(), x.col_indices(), x.values()
    elif x.format == "coo":
        return x.row, x.col, x.data
    else:
        crows, cols, values = x.indptr, x.indices, x.data
    return np.repeat(np.arange(len(crows) - 1), np.diff(crows)), cols, values


def difference(expected: list[np.ndarray], found: list[np.ndarray], tolerance: float | None) -> str:
    """Says how two answers differ; nothing if they agree. Integers must be equal."""
    shapes = [[array.shape for array in answer] for answer in (expected, found)]
    if shapes[0] != shapes[1]:
        return f"shapes {shapes[1]} against {shapes[0]}"
    for part, (ours, theirs) in enumerate(zip(expected, found, strict=True)):
        gaps = (ours != theirs if ours.dtype.kind == "b" else np.abs(ours - theirs)).ravel()
        bound = tolerance * np.abs(theirs).max() if ours.dtype.kind in "fc" else 0
        if not gaps.max() <= bound < np.inf:
            at = gaps.argmax()
            return f"{theirs.flat[at]:.6g} against {ours.flat[at]:.6g} at {at} of part {part}"
    return ""
