"""Random tensors. After `seed`, the numbers do not depend on the thread count."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from .. import _C
from .._core import modes
from .._core.dtypes import DTypeLike, or_default
from .._core.types import Ints, TensorLike
from .._paddle.aliases import aliased, factory
from .creation import to_tensor

if TYPE_CHECKING:
    from .._core.tensor import Tensor


def seed(seed: int) -> None:
    """Restart the random sequence."""
    _C.seed((int(seed) + 2**63) % 2**64 - 2**63)


def get_rng_state(device: str | None = None) -> list[Tensor]:
    """Return the place in the random sequence, which all devices share, in a form to `save`."""
    with modes.eager():
        return [to_tensor(_C.random_state(), "int64", "cpu")]


def set_rng_state(state_list: Sequence[TensorLike], device: str | None = None) -> None:
    """Go on with the random sequence from where `get_rng_state` found it."""
    state = np.asarray(state_list[0]) if len(state_list) == 1 else None
    if state is None or state.shape != (2,) or state.dtype != np.int64:
        raise ValueError(
            f"set_rng_state: state_list must be what get_rng_state returns, not {state_list!r}"
        )
    _C.set_random_state(*state.tolist())


@factory
def rand(shape: Ints, dtype: DTypeLike | None = None, name: str | None = None) -> Tensor:
    """Return numbers uniform in [0, 1)."""
    return _C.uniform(0, 1, or_default(dtype), shape)


@factory
def uniform(
    shape: Ints,
    dtype: DTypeLike | None = None,
    min: float = -1.0,
    max: float = 1.0,
    *,
    name: str | None = None,
) -> Tensor:
    """Return numbers uniform in [min, max)."""
    return _C.uniform(min, max, or_default(dtype), shape)


@factory
def randn(shape: Ints, dtype: DTypeLike | None = None, name: str | None = None) -> Tensor:
    """Return standard normal numbers."""
    return _C.normal(0, 1, or_default(dtype), shape)


@factory
def normal(
    mean: float = 0.0, std: float = 1.0, shape: Ints = (), name: str | None = None
) -> Tensor:
    """Return normal numbers."""
    return _C.normal(mean, std, or_default(None), shape)


@factory
def randint(
    low: int = 0,
    high: int | None = None,
    shape: Ints = (1,),
    dtype: DTypeLike | None = None,
    name: str | None = None,
) -> Tensor:
    """Return integers uniform in [low, high), or in [0, low) without `high`."""
    return _C.randint(0, low, dtype, shape) if high is None else _C.randint(low, high, dtype, shape)


@factory
@aliased
def randperm(n: int, dtype: DTypeLike = "int64", name: str | None = None) -> Tensor:
    """Return the numbers below `n` in random order."""
    return _C.randperm(n, dtype)
