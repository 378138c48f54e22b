"""Bags of embeddings."""

from __future__ import annotations

from ... import _C
from ..._core.constants import SCATTER_ADD, SCATTER_MAX, SCATTER_MEAN
from ..._core.tensor import Tensor
from .common import _limit_norms, _padding_row, _rows_by_frequency

_MODES = {"sum": SCATTER_ADD, "mean": SCATTER_MEAN, "max": SCATTER_MAX}


def _mode_number(operation: str, mode: str) -> int:
    if mode not in _MODES:
        raise ValueError(f"{operation}: mode must be 'sum', 'mean' or 'max', not {mode!r}")
    return _MODES[mode]


def embedding_bag(
    input: Tensor,
    weight: Tensor,
    offsets: Tensor | None = None,
    max_norm: float | None = None,
    norm_type: float = 2.0,
    scale_grad_by_freq: bool = False,
    mode: str = "mean",
    sparse: bool = False,
    per_sample_weights: Tensor | None = None,
    include_last_offset: bool = False,
    padding_idx: int | None = None,
) -> Tensor:
    """Return the sum, mean or maximum of each bag's rows of `weight`, without gathering them.

    Args:
        input: The ids: [bags, size], or [ids] with `offsets`.
        weight: [rows, width].
        offsets: [bags], where each bag starts. They begin with 0 and never fall.
        max_norm, norm_type, scale_grad_by_freq: As in `embedding`.
        mode: "sum", "mean" or "max". A maximum's gradient goes to the first id that attains it.
        sparse: The gradient of `weight` is a COO tensor of the rows that were read.
        per_sample_weights: Like `input`, a factor for each id. Only a sum takes them.
        include_last_offset: `offsets` has one more element, the number of ids.
        padding_idx: An id that is left out of every bag, and that a mean does not count.

    Returns:
        [bags, width], with zeros for an empty bag.

    Examples:
        >>> from wherry.nn import functional as F
        >>> table = wherry.to_tensor([[1.0], [10.0], [100.0]])
        >>> ids, offsets = wherry.to_tensor([0, 2, 1, 1]), wherry.to_tensor([0, 2, 4])
        >>> F.embedding_bag(ids, table, offsets, mode="sum").tolist()
        [[101.0], [20.0], [0.0]]
    """
    how = _mode_number("embedding_bag", mode)
    padding = -1
    if padding_idx is not None:
        padding = _padding_row(padding_idx, [*_C.shape(weight), 0][0], "embedding_bag")

    def pooled(ids: Tensor, table: Tensor, padding: int, sparse: bool) -> Tensor:
        return _C.embedding_bag(
            ids, table, how, offsets, per_sample_weights, padding, include_last_offset, sparse
        )

    if max_norm:
        _limit_norms("embedding_bag", input, weight, max_norm, norm_type)
    if not scale_grad_by_freq:
        return pooled(input, weight, padding, sparse)
    # The rows that are read make a small table, with one more at its start for the padding.
    rows, ids = _rows_by_frequency(input, weight, padding, sparse)
    table = _C.concat([rows.sum(0, keepdim=True).detach(), rows], 0).astype(weight.dtype)
    return pooled(_C.where(input == padding, 0, ids + 1), table, 0, False)
