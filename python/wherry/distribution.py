"""Probability distributions: the normal one, and a base class for others."""

from __future__ import annotations

from collections.abc import Sequence

from . import _C
from ._core.tensor import Tensor
from ._core.types import TensorLike
from ._ops.axes import broadcast_tensors
from ._ops.creation import to_tensor
from ._ops.random import randn_like

__all__ = ["Distribution", "Normal", "kl_divergence"]


class Distribution:
    """The base class of distributions. A subclass defines the methods that it can answer."""

    def __init__(self, batch_shape: Sequence[int] = (), event_shape: Sequence[int] = ()) -> None:
        self._batch_shape, self._event_shape = tuple(batch_shape), tuple(event_shape)

    @property
    def batch_shape(self) -> tuple[int, ...]:
        """The shape of the batch of independent distributions."""
        return self._batch_shape

    @property
    def event_shape(self) -> tuple[int, ...]:
        """The shape of one draw from one of them."""
        return self._event_shape

    def _undefined(self, method: str) -> NotImplementedError:
        return NotImplementedError(f"{type(self).__name__} does not define {method}")

    def sample(self, shape: Sequence[int] = ()) -> Tensor:
        """Return draws of shape `shape + batch_shape + event_shape`."""
        raise self._undefined("sample")

    def rsample(self, shape: Sequence[int] = ()) -> Tensor:
        """Return draws that pass a gradient to the parameters."""
        raise self._undefined("rsample")

    def entropy(self) -> Tensor:
        """Return the mean of `-log_prob` over all draws."""
        raise self._undefined("entropy")

    def log_prob(self, value: Tensor) -> Tensor:
        """Return the logarithm of the density at `value`."""
        raise self._undefined("log_prob")

    def prob(self, value: Tensor) -> Tensor:
        """Return the density at `value`."""
        return self.log_prob(value).exp()

    def probs(self, value: Tensor) -> Tensor:
        """Return `prob(value)`."""
        return self.prob(value)

    def kl_divergence(self, other: Distribution) -> Tensor:
        """Return the mean of `log_prob - other.log_prob` over this distribution's draws."""
        raise self._undefined("kl_divergence")


def _real(name: str, given: TensorLike) -> Tensor:
    x = given if isinstance(given, Tensor) else to_tensor(given)
    if x.is_complex():
        raise TypeError(f"Normal: {name} must be real, not {x.dtype}")
    return x if x.is_floating_point() else x.astype("float32")


class Normal(Distribution):
    """Normal distributions with mean `loc` and standard deviation `scale`, which broadcast.

    Examples:
        >>> from wherry.distribution import Normal
        >>> Normal(0.0, 1.0).kl_divergence(Normal(2.0, 1.0)).item()
        2.0
    """

    def __init__(self, loc: TensorLike, scale: TensorLike, name: str | None = None) -> None:
        self.loc, self.scale = broadcast_tensors([_real("loc", loc), _real("scale", scale)])
        super().__init__(self.loc.shape)

    @property
    def mean(self) -> Tensor:
        """The same as `loc`."""
        return self.loc

    @property
    def variance(self) -> Tensor:
        """The square of `scale`."""
        return self.scale.square()

    def sample(self, shape: Sequence[int] = (), seed: int = 0) -> Tensor:
        """Return `rsample(shape)`: as in Paddle, these draws pass a gradient too."""
        if seed:
            raise ValueError(f"Normal.sample: seed must be 0, not {seed}; call wherry.seed")
        return self.rsample(shape)

    def rsample(self, shape: Sequence[int] = ()) -> Tensor:
        """Return `loc + scale * noise`, of shape `shape + batch_shape`."""
        return self.loc + self.scale * randn_like(self.loc.expand([*shape, *self.batch_shape]))

    def entropy(self) -> Tensor:
        """Return `log(scale * sqrt(2 pi e))`."""
        return _C.normal_entropy(self.scale)

    def log_prob(self, value: Tensor) -> Tensor:
        """Return the logarithm of the density at `value`, in the dtype of `loc`."""
        return _C.normal_log_prob(
            _real("value", value).astype(self.loc.dtype), self.loc, self.scale
        )

    def kl_divergence(self, other: Distribution) -> Tensor:
        """Return the Kullback-Leibler divergence from another `Normal`."""
        if not isinstance(other, Normal):
            raise NotImplementedError(
                f"Normal.kl_divergence: other must be a Normal, not a {type(other).__name__}"
            )
        return _C.normal_kl(self.loc, self.scale, other.loc, other.scale)


def kl_divergence(p: Distribution, q: Distribution) -> Tensor:
    """Return `p.kl_divergence(q)`."""
    return p.kl_divergence(q)
