"""Class numbers and lengths as dense tensors."""

from __future__ import annotations

from ... import _C
from ..._core.dtypes import DTypeLike
from ..._core.sizes import variable_of
from ..._core.tensor import Tensor
from ..._paddle.aliases import aliased


def _count(operation: str, parameter: str, count: int | Tensor) -> Tensor:
    count = variable_of(count)
    if isinstance(count, Tensor):
        return count
    if count < 0:
        raise ValueError(f"{operation}: {parameter} cannot be {count}")
    return _C.number(count)


@aliased
def one_hot(x: Tensor, num_classes: int | Tensor = -1, name: str | None = None) -> Tensor:
    """Return a row for each class number, which is 1 at that number and 0 elsewhere.

    Args:
        x: Integers from 0 to below `num_classes`, in any shape.
        num_classes: By default `x.max() + 1`.

    Returns:
        float32 in the shape of `x`, with a last axis of `num_classes` added.

    Examples:
        >>> from wherry.nn import functional as F
        >>> F.one_hot(wherry.to_tensor([2, 0]), 3).tolist()
        [[0.0, 0.0, 1.0], [1.0, 0.0, 0.0]]
    """
    if type(num_classes) is int and num_classes == -1:
        return _C.one_hot(x, None)
    return _C.one_hot(x, _count("one_hot", "num_classes", num_classes))


def sequence_mask(
    x: Tensor,
    maxlen: int | Tensor | None = None,
    dtype: DTypeLike = "int64",
    name: str | None = None,
) -> Tensor:
    """Return the mask of the positions within each length, `y[..., j] = j < x[...]`.

    Args:
        x: The lengths, in any shape.
        maxlen: The number of positions; by default `x.max()`.
        dtype: That of the result.

    Returns:
        The shape of `x`, with a last axis of `maxlen` added.

    Examples:
        >>> from wherry.nn import functional as F
        >>> F.sequence_mask(wherry.to_tensor([1, 3])).tolist()
        [[1, 0, 0], [1, 1, 1]]
    """
    length = None if maxlen is None else _count("sequence_mask", "maxlen", maxlen)
    return _C.sequence_mask(x, length, dtype)


def label_smooth(
    label: Tensor, prior_dist: Tensor | None = None, epsilon: float = 0.1, name: str | None = None
) -> Tensor:
    """Return `(1 - epsilon) * label + epsilon * prior_dist`, which softens one-hot labels.

    Args:
        label: [..., classes].
        prior_dist: [classes] or [1, classes]; uniform by default.
        epsilon: The prior's share, from 0 to 1.

    Returns:
        A tensor like `label`.

    Examples:
        >>> from wherry.nn import functional as F
        >>> F.label_smooth(wherry.to_tensor([[0.0, 1.0]]), epsilon=0.5).tolist()
        [[0.25, 0.75]]
    """
    return _C.label_smooth(label, prior_dist, epsilon)
