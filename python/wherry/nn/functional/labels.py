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
    """Return float32 with a new last axis, which is 1 at each class number of `x` and else 0.

    By default there are `x.max() + 1` classes.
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
    """Return `y[..., j] = j < x[...]`, for j below `maxlen`, which is `x.max()` by default."""
    length = None if maxlen is None else _count("sequence_mask", "maxlen", maxlen)
    return _C.sequence_mask(x, length, dtype)


def label_smooth(
    label: Tensor, prior_dist: Tensor | None = None, epsilon: float = 0.1, name: str | None = None
) -> Tensor:
    """Return `(1 - epsilon) * label + epsilon * prior_dist`; the prior is uniform by default."""
    return _C.label_smooth(label, prior_dist, epsilon)
