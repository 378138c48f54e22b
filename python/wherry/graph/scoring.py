"""Each user's best items."""

from __future__ import annotations

from .. import _C
from .._core.errors import WrongType
from .._core.tensor import Tensor
from .._ops.search import TopK
from ._pairs import Pairs, as_matrix


def top_k_items(users: Tensor, items: Tensor, k: int, exclude: Pairs | None = None) -> TopK:
    """Return the `k` items with the largest dot product for each user, best first.

    Only a block of the scores exists at a time. Of equal scores the lower item comes first, and
    NaN is the largest, as in `topk`.

    Args:
        users: [users, width].
        items: [items, width].
        k: A user with fewer items left gets scores of -inf and items of -1 at the end.
        exclude: The pairs to leave out, such as those seen in training: the stored entries of a
            sparse matrix of users by items, or the edges from users to items of a bipartite Graph
            or an `edge_index`.

    Returns:
        The scores as `values` and the items as int64 `indices`, both [users, k], without gradients.

    Examples:
        >>> users = wherry.to_tensor([[1.0], [-1.0]])
        >>> items = wherry.to_tensor([[3.0], [1.0], [2.0]])
        >>> wherry.graph.top_k_items(users, items, 2, exclude=[[0, 0], [0, 2]]).indices.tolist()
        [[1, -1], [1, 2]]
    """
    for name, x in ("users", users), ("items", items):
        if not isinstance(x, Tensor) or x.ndim != 2:
            found = f"shape {x.shape}" if isinstance(x, Tensor) else f"a {type(x).__name__}"
            raise WrongType(f"top_k_items: {name} must be a Tensor of [{name}, width], not {found}")
    seen = None if exclude is None else as_matrix("top_k_items", "exclude", exclude, users, items)
    return TopK(*_C.top_k_items(users, items, k, seen))
