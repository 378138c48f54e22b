"""Random tensors. After `seed`, the numbers do not depend on the thread count."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from .. import _C
from .._core import modes
from .._core.dtypes import DTypeLike, or_default
from .._core.transfer import DeviceGuard, common_device, device_guard
from .._core.types import Ints, Operand, TensorLike
from .._paddle.aliases import aliased, factory, variadic_shape
from .axes import broadcast_shapes
from .creation import full_like, to_tensor

if TYPE_CHECKING:
    from .._core.tensor import Tensor

NOT_EXPORTED = ("uniform_",)
NOT_METHODS = ("bernoulli", "normal", "rand_like", "randint_like", "randn_like")


def seed(seed: int) -> None:
    """Restart the random sequence."""
    _C.seed((int(seed) + 2**63) % 2**64 - 2**63)


_restart = seed  # for `uniform`, whose parameter hides the name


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
@aliased
@variadic_shape
def rand(shape: Ints, dtype: DTypeLike | None = None, name: str | None = None) -> Tensor:
    """Return numbers uniform in [0, 1)."""
    return _C.uniform(0, 1, or_default(dtype), shape)


@factory
@aliased
def uniform(
    shape: Ints,
    dtype: DTypeLike | None = None,
    min: float = -1.0,
    max: float = 1.0,
    seed: int = 0,
    name: str | None = None,
) -> Tensor:
    """Return numbers uniform in [min, max). A `seed` other than 0 gives the same at every call."""
    if not seed:
        return _C.uniform(min, max, or_default(dtype), shape)
    state = _C.random_state()
    try:
        _restart(seed)
        with modes.eager():
            fixed = _C.uniform(min, max, or_default(dtype), shape)
    finally:
        _C.set_random_state(*state)
    return _C.clone(fixed)


@factory
@aliased
@variadic_shape
def randn(shape: Ints, dtype: DTypeLike | None = None, name: str | None = None) -> Tensor:
    """Return standard normal numbers."""
    return _C.normal(0, 1, or_default(dtype), shape)


@factory
@aliased
def normal(
    mean: Operand = 0.0, std: Operand = 1.0, shape: Ints | None = None, name: str | None = None
) -> Tensor:
    """Return normal numbers. Tensors for `mean` or `std` set the shape, and get gradients."""
    given: list[Tensor] = [p for p in (mean, std) if isinstance(p, _C.Handle)]
    if not given:
        return _C.normal(mean, std, or_default(None), () if shape is None else shape)  # type: ignore[arg-type]
    with DeviceGuard(common_device(given) or _C.get_place()):
        draws = _C.normal(0, 1, given[0].dtype, broadcast_shapes(*(p.shape for p in given)))
    return draws * std + mean


@factory
@aliased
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


@factory
def rand_like(input: Tensor, name: str | None = None, *, dtype: DTypeLike | None = None) -> Tensor:
    """`rand` in the shape, on the device and by default in the dtype of `input`."""
    with device_guard(input):
        return rand(input.shape, input.dtype if dtype is None else dtype)


@factory
@aliased
def randn_like(x: Tensor, dtype: DTypeLike | None = None, name: str | None = None) -> Tensor:
    """`randn` in the shape, on the device and by default in the dtype of `x`."""
    with device_guard(x):
        return randn(x.shape, x.dtype if dtype is None else dtype)


@factory
@aliased
def randint_like(
    x: Tensor,
    low: int = 0,
    high: int | None = None,
    dtype: DTypeLike | None = None,
    name: str | None = None,
) -> Tensor:
    """`randint` in the shape, on the device and by default in the dtype of `x`."""
    with device_guard(x):
        return randint(low, high, x.shape, x.dtype if dtype is None else dtype)


@aliased
def bernoulli(x: Tensor, p: float | None = None, name: str | None = None) -> Tensor:
    """Return 1 with the probability in `x`, or `p`, and otherwise 0."""
    return _C.bernoulli(x if p is None else full_like(x, p))


@aliased
def multinomial(
    x: Tensor, num_samples: int = 1, replacement: bool = False, name: str | None = None
) -> Tensor:
    """Draw positions of a vector, or of each row of a matrix, in proportion to its weights."""
    return _C.multinomial(x, num_samples, replacement)


def uniform_(
    x: Tensor, min: float = -1.0, max: float = 1.0, seed: int = 0, name: str | None = None
) -> Tensor:
    """Fill `x` as `uniform` would."""
    with device_guard(x):
        _C.replace(x, uniform(x.shape, x.dtype, min, max, seed))
    return x


def normal_(x: Tensor, mean: float = 0.0, std: float = 1.0, name: str | None = None) -> Tensor:
    """Fill `x` with normal numbers."""
    with device_guard(x):
        _C.replace(x, _C.normal(mean, std, x.dtype, x.shape))
    return x


def bernoulli_(x: Tensor, p: Operand = 0.5, name: str | None = None) -> Tensor:
    """Fill `x` with 1 with probability `p`, which broadcasts, and otherwise 0."""
    with device_guard(x):
        chances = _C.full(0, "float32", x.shape) + p
    _C.replace(x, _C.bernoulli(chances).astype(x.dtype))
    return x
