"""Linear maps, dropout and embeddings."""

from __future__ import annotations

from ... import _C
from ..._core.conversion import as_dense, widened
from ..._core.tensor import Tensor
from ..._core.types import Ints
from ...autograd import no_grad


def linear(
    x: Tensor, weight: Tensor, bias: Tensor | None = None, name: str | None = None
) -> Tensor:
    """Return `x @ weight + bias`. Any may be sparse; with a bias the result is dense."""
    out = _C.matmul(x, weight)
    return out if bias is None else _C.add(as_dense(out), as_dense(bias))


def dropout(
    x: Tensor,
    p: float = 0.5,
    axis: Ints | None = None,
    training: bool = True,
    inplace: bool = False,
    mode: str = "upscale_in_train",
    name: str | None = None,
) -> Tensor:
    """Zero each element with probability `p`. A sparse tensor draws for its entries alone.

    With `axis` there is one draw for each position along those axes.
    """
    if mode not in ("upscale_in_train", "downscale_in_infer"):
        raise ValueError(
            f"dropout: mode must be 'upscale_in_train' or 'downscale_in_infer', not {mode!r}"
        )
    if not 0 <= p <= 1:
        raise ValueError(f"dropout: p must be from 0 to 1, not {p}")
    out = x
    if training and p > 0:
        out = _C.dropout(x, p) if axis is None else _C.dropout_along(x, p, axis)
    if mode == "downscale_in_infer":
        out = _C.multiply(out, 1 - p)
    if inplace and out is not x:
        (_C.replace if x.is_sparse() else _C.assign)(x, out)
    return x if inplace else _C.clone(x) if out is x else out


def _padding_row(padding_idx: int | None, rows: int) -> int:
    if padding_idx is None:
        return -1
    if rows < 0 and padding_idx < 0:
        raise ValueError(f"embedding: padding_idx {padding_idx} needs a known number of rows")
    if rows >= 0 and not -rows <= padding_idx < rows:
        raise ValueError(f"embedding: padding_idx {padding_idx} is not one of {rows} rows")
    return padding_idx + rows if padding_idx < 0 else padding_idx


def embedding(
    x: Tensor,
    weight: Tensor,
    padding_idx: int | None = None,
    max_norm: float | None = None,
    norm_type: float = 2.0,
    sparse: bool = False,
    scale_grad_by_freq: bool = False,
    name: str | None = None,
) -> Tensor:
    """Return rows `x` of `weight`. With `sparse`, its gradient is a COO tensor of those rows.

    `max_norm` first shrinks those rows of `weight`, in place, to at most that norm.
    `scale_grad_by_freq` divides each row's gradient by the number of times that `x` names it.
    """
    padding = _padding_row(padding_idx, [*_C.shape(weight), 0][0])
    if max_norm is not None:
        if not max_norm > 0:
            raise ValueError(f"embedding: max_norm must be positive, not {max_norm}")
        with no_grad():
            read = x.unique()
            rows = _C.embedding(read, weight, -1, False)
            norms = rows.norm(norm_type, 1, keepdim=True)
            weight[read] = rows * (max_norm / norms.clip(max_norm))
    if not scale_grad_by_freq:
        return _C.embedding(x, weight, padding, sparse)
    # Each row's gradient is summed first, and then divided once.
    read, _, inverse, repeats = _C.unique(_C.flatten(x, 0, -1), 0)
    rows = widened(_C.embedding(read, weight, padding, sparse))
    rows = rows.detach() + (rows - rows.detach()) / repeats.unsqueeze(-1).astype(rows.dtype)
    return _C.embedding(inverse.reshape(x.shape), rows, -1, False).astype(weight.dtype)
