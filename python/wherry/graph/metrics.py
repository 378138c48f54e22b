"""Measures of rankings, which `wherry.metric` has too. They compute on the host, in float64."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

import wherry

from .. import _C
from .._core import modes
from .._core.places import HOST
from .._core.tensor import Tensor
from .._core.transfer import DeviceGuard
from .._core.types import TensorLike
from ._checks import index_tensor, whole_number
from ._pairs import Pairs, as_index


@contextmanager
def _on_host() -> Iterator[None]:
    """Totals are kept in 64 bits, which a device may lack, and never join a program."""
    with modes.eager(), DeviceGuard(HOST):
        yield


def _check_distinct(operation: str, lists: Tensor) -> None:
    """An item that is listed twice would be two hits."""
    order = wherry.sort(lists, 1)
    if (again := _C.nonzero((order[:, 1:] == order[:, :-1]) & (order[:, 1:] >= 0))).size:
        user, place = again[0].tolist()
        raise ValueError(f"{operation}: ranked[{user}] lists item {int(order[user, place])} twice")


def _hits(
    operation: str, ranked: TensorLike, held_out: Pairs, k: int | None
) -> tuple[Tensor, Tensor]:
    """For the users with held-out items: 1 where their lists have one, and how many they have."""
    lists = index_tensor(operation, "ranked", ranked).cpu()
    if lists.ndim != 2:
        raise ValueError(f"{operation}: ranked must have shape [users, k], not {lists.shape}")
    k = whole_number(operation, "k", lists.shape[1] if k is None else k, 1, int32=False)
    if k > lists.shape[1]:
        raise ValueError(f"{operation}: k is {k}, but ranked has shape {lists.shape}")
    lists = lists[:, :k].astype("int64")
    _check_distinct(operation, lists)
    users, items = as_index(operation, "held_out", held_out, lists)
    if len(items) == 0:
        return wherry.zeros([0, k], "float64"), wherry.zeros([0], "float64")
    count = int(items.max()) + 1
    if count * len(lists) >= 2**63:
        raise ValueError(f"{operation}: item {count - 1} is too large for {len(lists)} users")
    pairs = (users * count + items).unique()
    listed = wherry.arange(len(lists)).unsqueeze(1) * count + lists
    nearest = pairs[wherry.searchsorted(pairs, listed).clip(max=len(pairs) - 1)]
    hits = (nearest == listed) & (lists >= 0) & (lists < count)
    totals = (pairs // count).bincount(minlength=len(lists))
    return hits[totals > 0].astype("float64"), totals[totals > 0].astype("float64")


def _mean(values: Tensor) -> float:
    return float(values.astype("float64").mean()) if len(values) else 0.0


def _places(hits: Tensor) -> Tensor:
    return wherry.arange(1, hits.shape[1] + 1, dtype="float64")


def recall_at_k(ranked: TensorLike, held_out: Pairs, k: int | None = None) -> float:
    """Return the share of a user's held-out items that are among the first `k` of the user's list.

    Args:
        ranked: [users, at least k], of distinct items, best first, as `top_k_items` gives them. A
            negative one is never a hit.
        held_out: The stored entries of a sparse matrix of users by items, or the edges from users
            to items of a bipartite Graph or an `edge_index`. A repeated pair counts once.
        k: By default the length of the lists.

    Returns:
        The mean over the users who have a held-out item, or 0 if none has.

    Examples:
        >>> ranked = [[5, 7], [7, 2], [1, 2]]
        >>> held_out = [[0, 0, 1], [7, 9, 7]]  # user 0 has items 7 and 9, and user 1 has item 7
        >>> wherry.graph.recall_at_k(ranked, held_out)  # of 1 / 2 and 1 / 1
        0.75
    """
    with _on_host():
        hits, totals = _hits("recall_at_k", ranked, held_out, k)
        return _mean(hits.sum(1) / totals)


def precision_at_k(ranked: TensorLike, held_out: Pairs, k: int | None = None) -> float:
    """Return the share of a list's first `k` items that are held out.

    Args:
        ranked: [users, at least k], each user's items, best first.
        held_out: The pairs of a user and an item to find, as in `recall_at_k`.
        k: By default the length of the lists.

    Returns:
        The mean over the users who have a held-out item, or 0 if none has.

    Examples:
        >>> ranked = [[5, 7], [7, 2], [1, 2]]
        >>> held_out = [[0, 0, 1], [7, 9, 7]]  # user 0 has items 7 and 9, and user 1 has item 7
        >>> wherry.graph.precision_at_k(ranked, held_out)
        0.5
    """
    with _on_host():
        return _mean(_hits("precision_at_k", ranked, held_out, k)[0].mean(1))


def hit_rate_at_k(ranked: TensorLike, held_out: Pairs, k: int | None = None) -> float:
    """Return the share of users with a held-out item among their first `k`.

    Args:
        ranked: [users, at least k], each user's items, best first.
        held_out: The pairs of a user and an item to find, as in `recall_at_k`.
        k: By default the length of the lists.

    Returns:
        The mean over the users who have a held-out item, or 0 if none has.

    Examples:
        >>> ranked = [[5, 7], [7, 2], [1, 2]]
        >>> held_out = [[0, 0, 1], [7, 9, 7]]  # user 0 has items 7 and 9, and user 1 has item 7
        >>> wherry.graph.hit_rate_at_k(ranked, held_out, k=1)
        0.5
    """
    with _on_host():
        return _mean(_hits("hit_rate_at_k", ranked, held_out, k)[0].max(1))


def mrr_at_k(ranked: TensorLike, held_out: Pairs, k: int | None = None) -> float:
    """Return 1 over the place of a list's first held-out item, or 0 if that is past `k`.

    Args:
        ranked: [users, at least k], each user's items, best first.
        held_out: The pairs of a user and an item to find, as in `recall_at_k`.
        k: By default the length of the lists.

    Returns:
        The mean over the users who have a held-out item, or 0 if none has.

    Examples:
        >>> ranked = [[5, 7], [7, 2], [1, 2]]
        >>> held_out = [[0, 0, 1], [7, 9, 7]]  # user 0 has items 7 and 9, and user 1 has item 7
        >>> wherry.graph.mrr_at_k(ranked, held_out)  # of 1 / 2 and 1 / 1
        0.75
    """
    with _on_host():
        hits, _ = _hits("mrr_at_k", ranked, held_out, k)
        return _mean((hits / _places(hits)).max(1))


def ndcg_at_k(ranked: TensorLike, held_out: Pairs, k: int | None = None) -> float:
    """Return the normalised discounted cumulative gain of the first `k` items.

    A hit in place p, from 1, gains `1 / log2(p + 1)`. A list's sum is divided by that of the best
    possible list.

    Args:
        ranked: [users, at least k], each user's items, best first.
        held_out: The pairs of a user and an item to find, as in `recall_at_k`.
        k: By default the length of the lists.

    Returns:
        The mean over the users who have a held-out item, or 0 if none has.

    Examples:
        >>> round(wherry.graph.ndcg_at_k([[5, 7]], [[0], [7]]), 4)  # 1 / log2(3)
        0.6309
    """
    with _on_host():
        hits, totals = _hits("ndcg_at_k", ranked, held_out, k)
        gains = 1 / (_places(hits) + 1).log2()
        best = gains.cumsum()[totals.clip(max=len(gains)).astype("int64") - 1]
        return _mean((hits * gains).sum(1) / best)


def _scores(operation: str, positive: TensorLike, negative: TensorLike) -> tuple[Tensor, Tensor]:
    own, others = (
        (x.detach().cpu() if isinstance(x, Tensor) else wherry.to_tensor(x, "float64")).to_dense()
        for x in (positive, negative)
    )
    if own.ndim != 1 or others.ndim == 0 or others.shape[:-1] not in ([], own.shape):
        raise ValueError(
            f"{operation}: positive must have shape [edges], and negative [others] or "
            f"[edges, others], not {own.shape} and {others.shape}"
        )
    for name, x in ("positive", own), ("negative", others):
        if x.isnan().any():
            raise ValueError(f"{operation}: {name} holds NaN, which has no rank")
    if own.dtype != others.dtype:
        return own.astype("float64"), others.astype("float64")
    return own, others


def _rivals(own: Tensor, others: Tensor) -> tuple[Tensor, Tensor]:
    """Return how many negatives are above each positive, and how many are not below it."""
    if others.ndim == 2:
        return (others > own.unsqueeze(1)).sum(1), (others >= own.unsqueeze(1)).sum(1)
    order = wherry.sort(others)
    below, not_above = (wherry.searchsorted(order, own, right=right) for right in (False, True))
    return len(order) - not_above, len(order) - below


def hits_at_k(positive: TensorLike, negative: TensorLike, k: int) -> float:
    """Return the share of true edges that rank among the first `k`, as OGB defines it.

    Args:
        positive: [edges], the scores of true edges.
        negative: The scores of false ones. If all edges share [others], a hit is above the k-th
            largest, so a tie counts against it. If each has its own, [edges, others], a hit has a
            rank of at most `k`, as in `mean_reciprocal_rank`.
        k: The last place that is a hit, from 1.

    Examples:
        >>> wherry.graph.hits_at_k([0.9, 0.5], [0.7, 0.5, 0.1], k=2)
        0.5
    """
    whole_number("hits_at_k", "k", k, 1, int32=False)
    with _on_host():
        own, others = _scores("hits_at_k", positive, negative)
        above, not_below = _rivals(own, others)
        return _mean(not_below < k if others.ndim == 1 else above + not_below <= 2 * (k - 1))


def mean_reciprocal_rank(positive: TensorLike, negative: TensorLike) -> float:
    """Return the mean of 1 over each true edge's rank among false ones, as OGB defines it.

    The rank is 1, plus the negatives that score higher, plus half of those that score the same.

    Args:
        positive: [edges], the scores of true edges.
        negative: [edges, others], or [others] that all edges share.

    Examples:
        >>> wherry.graph.mean_reciprocal_rank([0.9, 0.5], [[0.7, 0.1], [0.5, 0.5]])
        0.75
    """
    with _on_host():
        above, not_below = _rivals(*_scores("mean_reciprocal_rank", positive, negative))
        return _mean(2 / (above + not_below + 2).astype("float64"))
