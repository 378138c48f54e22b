"""Schedules of the learning rate.

Pass one as an optimizer's `learning_rate`, and call its `step` after each epoch or batch. The
optimizer never calls it. In the formulas, t is `last_epoch`: the number of calls to `step` so far.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from typing import Any, SupportsFloat

from .._core import modes
from .._core.tensor import Tensor

__all__ = [
    "CosineAnnealingDecay",
    "CosineAnnealingWarmRestarts",
    "CyclicLR",
    "ExponentialDecay",
    "InverseTimeDecay",
    "LRScheduler",
    "LambdaDecay",
    "LinearLR",
    "LinearWarmup",
    "MultiStepDecay",
    "MultiplicativeDecay",
    "NaturalExpDecay",
    "NoamDecay",
    "OneCycleLR",
    "PiecewiseDecay",
    "PolynomialDecay",
    "ReduceOnPlateau",
    "StepDecay",
]


def _line(start: float, end: float, share: float) -> float:
    return start + (end - start) * share


def _cosine(start: float, end: float, share: float) -> float:
    return end + (start - end) * (1 + math.cos(math.pi * share)) / 2


class LRScheduler:
    """The base class of schedules. A subclass defines `get_lr`, from `base_lr` and `last_epoch`.

    Calling a schedule returns its present rate. The constructor takes the first step, so a subclass
    sets its own attributes before calling it.

    Args:
        learning_rate: Becomes `base_lr`.
        last_epoch: The epoch before the first, so the default starts at epoch 0.
        verbose: Whether each step prints the rate.

    Examples:
        >>> class Harmonic(wherry.optimizer.lr.LRScheduler):
        ...     def get_lr(self):
        ...         return self.base_lr / (self.last_epoch + 1)
        >>> schedule = Harmonic(0.5)
        >>> optimizer = wherry.optimizer.SGD(schedule, [wherry.nn.Parameter([1.0])])
        >>> schedule.step()
        >>> schedule(), optimizer.get_lr()
        (0.25, 0.25)
    """

    last_lr: float
    _optimizer_rates: tuple[
        Tensor, ...
    ] = ()  # of its optimizers; their programs read these at each run

    def __init__(
        self, learning_rate: float = 0.1, last_epoch: int = -1, verbose: bool = False
    ) -> None:
        if not hasattr(learning_rate, "__float__"):
            raise TypeError(
                f"{type(self).__name__}: learning_rate must be a number, not {learning_rate!r}"
            )
        self._need(learning_rate >= 0, "learning_rate", learning_rate, "0 or more")
        self.base_lr = self.last_lr = float(learning_rate)
        self.last_epoch, self.verbose = last_epoch, verbose
        self._take_first_step()

    def _take_first_step(self) -> None:
        self.step()

    def _need(self, holds: bool, name: str, value: object, wanted: str) -> None:
        if not holds:
            raise ValueError(f"{type(self).__name__}: {name} must be {wanted}, not {value!r}")

    def _positive(self, name: str, value: Any) -> Any:
        self._need(value > 0, name, value, "positive")
        return value

    def _one_of(self, name: str, value: str, *choices: str) -> str:
        self._need(value in choices, name, value, f"one of {choices}")
        return value

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        if name in ("last_lr", "_optimizer_rates"):
            with modes.eager():
                for rate in self._optimizer_rates:
                    rate.set_value(float(self()))

    def __call__(self) -> float:
        """Return the present rate."""
        return self.last_lr

    def get_lr(self) -> float:
        """Compute the rate for `last_epoch`."""
        raise NotImplementedError(f"{type(self).__name__}: a subclass must define get_lr")

    def step(self, epoch: int | None = None) -> None:
        """Go on to the next epoch, or to the one given."""
        self.last_epoch = self.last_epoch + 1 if epoch is None else epoch
        direct = None if epoch is None else getattr(self, "_get_closed_form_lr", None)
        self.last_lr = (direct or self.get_lr)()
        self._print_if_verbose()

    def _print_if_verbose(self) -> None:
        if self.verbose:
            print(f"Epoch {self.last_epoch}: {type(self).__name__} gives the rate {self.last_lr}")

    def state_keys(self) -> None:
        """Set `keys` to the names of the attributes that `state_dict` holds."""
        self.keys = ["last_epoch", "last_lr"]

    def state_dict(self) -> dict[str, Any]:
        """Return the place in the schedule, in plain numbers."""
        self.state_keys()
        state = {key: getattr(self, key) for key in self.keys if hasattr(self, key)}
        return {key: x.item() if isinstance(x, Tensor) else x for key, x in state.items()}

    def set_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Go on from where `state_dict` was taken."""
        self.state_keys()
        if missing := [key for key in self.keys if key not in state_dict]:
            raise ValueError(f"set_state_dict: the state of {type(self).__name__} lacks {missing}")
        for key in self.keys:
            setattr(self, key, state_dict[key])

    def set_dict(self, state_dict: Mapping[str, Any]) -> None:
        """`set_state_dict` under another name."""
        self.set_state_dict(state_dict)


class NoamDecay(LRScheduler):
    """A linear warm-up, and then a fall as `1 / sqrt(t)`.

    After t steps the rate is
    `learning_rate * min(t / warmup_steps**1.5, 1 / sqrt(t)) / sqrt(d_model)`.

    Args:
        d_model: The width of the model.
        warmup_steps: The t of the highest rate.
        learning_rate: A factor on the whole curve.
        last_epoch: t starts at one more than this.
        verbose: Whether each step prints the rate.

    Examples:
        >>> schedule = wherry.optimizer.lr.NoamDecay(d_model=1, warmup_steps=4)
        >>> rates = []
        >>> for epoch in range(7):
        ...     rates.append(round(schedule(), 4))
        ...     schedule.step()
        >>> rates
        [0.0, 0.125, 0.25, 0.375, 0.5, 0.4472, 0.4082]
    """

    def __init__(
        self,
        d_model: int,
        warmup_steps: int,
        learning_rate: float = 1.0,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self.d_model = self._positive("d_model", d_model)
        self.warmup_steps = self._positive("warmup_steps", warmup_steps)
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        t = self.last_epoch
        shape = t / self.warmup_steps**1.5 if t < self.warmup_steps else 1 / math.sqrt(t)
        return float(self.base_lr * shape / math.sqrt(self.d_model))


class PiecewiseDecay(LRScheduler):
    """A listed rate for each span of steps.

    After t steps the rate is `values[i]` for the first i with `t < boundaries[i]`, and the last
    value after all the boundaries.

    Args:
        boundaries: The steps at which the rate changes, rising.
        values: The rates, at least one more than the boundaries.
        last_epoch: t starts at one more than this.
        verbose: Whether each step prints the rate.

    Examples:
        >>> schedule = wherry.optimizer.lr.PiecewiseDecay([2, 3], [1.0, 0.5, 0.1])
        >>> rates = []
        >>> for epoch in range(5):
        ...     rates.append(round(schedule(), 4))
        ...     schedule.step()
        >>> rates
        [1.0, 1.0, 0.5, 0.1, 0.1]
    """

    def __init__(
        self,
        boundaries: Sequence[int],
        values: Sequence[float],
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self._need(len(values) > len(boundaries), "values", values, "longer than boundaries")
        self.boundaries, self.values = boundaries, values
        super().__init__(last_epoch=last_epoch, verbose=verbose)

    def get_lr(self) -> float:
        ahead = (i for i, end in enumerate(self.boundaries) if self.last_epoch < end)
        return self.values[next(ahead, -1)]


class _ByGamma(LRScheduler):
    def __init__(
        self, learning_rate: float, gamma: float, last_epoch: int = -1, verbose: bool = False
    ) -> None:
        self._need(gamma >= 0, "gamma", gamma, "0 or more")
        self.gamma = gamma
        super().__init__(learning_rate, last_epoch, verbose)


class NaturalExpDecay(_ByGamma):
    """After t steps the rate is `learning_rate * exp(-gamma * t)`.

    Args:
        learning_rate: The rate at t = 0.
        gamma: The speed of the decay, 0 or more.
        last_epoch: t starts at one more than this.
        verbose: Whether each step prints the rate.

    Examples:
        >>> schedule = wherry.optimizer.lr.NaturalExpDecay(1.0, gamma=1.0)
        >>> rates = []
        >>> for epoch in range(3):
        ...     rates.append(round(schedule(), 4))
        ...     schedule.step()
        >>> rates
        [1.0, 0.3679, 0.1353]
    """

    def get_lr(self) -> float:
        return self.base_lr * math.exp(-self.gamma * self.last_epoch)


class InverseTimeDecay(_ByGamma):
    """After t steps the rate is `learning_rate / (1 + gamma * t)`.

    Args:
        learning_rate: The rate at t = 0.
        gamma: The speed of the decay, 0 or more.
        last_epoch: t starts at one more than this.
        verbose: Whether each step prints the rate.

    Examples:
        >>> schedule = wherry.optimizer.lr.InverseTimeDecay(1.0, gamma=1.0)
        >>> rates = []
        >>> for epoch in range(4):
        ...     rates.append(round(schedule(), 4))
        ...     schedule.step()
        >>> rates
        [1.0, 0.5, 0.3333, 0.25]
    """

    def get_lr(self) -> float:
        return self.base_lr / (1 + self.gamma * self.last_epoch)


class ExponentialDecay(_ByGamma):
    """After t steps the rate is `learning_rate * gamma**t`.

    Args:
        learning_rate: The rate at t = 0.
        gamma: The factor of each step, 0 or more.
        last_epoch: t starts at one more than this.
        verbose: Whether each step prints the rate.

    Examples:
        >>> schedule = wherry.optimizer.lr.ExponentialDecay(1.0, gamma=0.5)
        >>> rates = []
        >>> for epoch in range(4):
        ...     rates.append(round(schedule(), 4))
        ...     schedule.step()
        >>> rates
        [1.0, 0.5, 0.25, 0.125]
    """

    def get_lr(self) -> float:
        return self.base_lr * self.gamma**self.last_epoch


class StepDecay(_ByGamma):
    """After t steps the rate is `learning_rate * gamma**(t // step_size)`.

    Args:
        learning_rate: The rate at t = 0.
        step_size: The number of steps between cuts.
        gamma: The factor of each cut.
        last_epoch: t starts at one more than this.
        verbose: Whether each step prints the rate.

    Examples:
        >>> schedule = wherry.optimizer.lr.StepDecay(1.0, step_size=2, gamma=0.5)
        >>> rates = []
        >>> for epoch in range(5):
        ...     rates.append(round(schedule(), 4))
        ...     schedule.step()
        >>> rates
        [1.0, 1.0, 0.5, 0.5, 0.25]
    """

    def __init__(
        self,
        learning_rate: float,
        step_size: int,
        gamma: float = 0.1,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self.step_size: int = self._positive("step_size", step_size)
        super().__init__(learning_rate, gamma, last_epoch, verbose)

    def get_lr(self) -> float:
        return self.base_lr * self.gamma ** (self.last_epoch // self.step_size)


class MultiStepDecay(_ByGamma):
    """Multiplies the rate by `gamma` at each of the `milestones`.

    After t steps the rate is `learning_rate * gamma**n`, where n milestones are at most t.

    Args:
        learning_rate: The rate before the first milestone.
        milestones: The steps of the cuts, strictly rising.
        gamma: The factor of each cut.
        last_epoch: t starts at one more than this.
        verbose: Whether each step prints the rate.

    Examples:
        >>> schedule = wherry.optimizer.lr.MultiStepDecay(1.0, milestones=[1, 4])
        >>> rates = []
        >>> for epoch in range(5):
        ...     rates.append(round(schedule(), 4))
        ...     schedule.step()
        >>> rates
        [1.0, 0.1, 0.1, 0.1, 0.01]
    """

    def __init__(
        self,
        learning_rate: float,
        milestones: Sequence[int],
        gamma: float = 0.1,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self._need(all(a < b for a, b in pairwise(milestones)), "milestones", milestones, "rising")
        self.milestones = milestones
        super().__init__(learning_rate, gamma, last_epoch, verbose)

    def get_lr(self) -> float:
        return self.base_lr * self.gamma ** sum(t <= self.last_epoch for t in self.milestones)


class PolynomialDecay(LRScheduler):
    """A fall to `end_lr` along a power of the steps that are left.

    After t steps the rate is `end_lr + (learning_rate - end_lr) * (1 - t / decay_steps)**power`,
    and from `decay_steps` on it is `end_lr`.

    Args:
        learning_rate: The rate at t = 0.
        decay_steps: The length of the fall.
        end_lr: The rate at its end.
        power: Positive; 1 gives a line.
        cycle: Whether the rate jumps up and falls again. The divisor is then the first multiple of
            `decay_steps` that t does not exceed.
        last_epoch: t starts at one more than this.
        verbose: Whether each step prints the rate.

    Examples:
        >>> schedule = wherry.optimizer.lr.PolynomialDecay(1.0, 4, end_lr=0.0, power=2.0)
        >>> rates = []
        >>> for epoch in range(6):
        ...     rates.append(round(schedule(), 4))
        ...     schedule.step()
        >>> rates
        [1.0, 0.5625, 0.25, 0.0625, 0.0, 0.0]
    """

    def __init__(
        self,
        learning_rate: float,
        decay_steps: int,
        end_lr: float = 0.0001,
        power: float = 1.0,
        cycle: bool = False,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self.decay_steps = self._positive("decay_steps", decay_steps)
        self.end_lr, self.power, self.cycle = end_lr, self._positive("power", power), cycle
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        spans = self.last_epoch / self.decay_steps
        share = spans / max(math.ceil(spans), 1) if self.cycle else min(spans, 1)
        return _line(self.end_lr, self.base_lr, (1 - share) ** self.power)


class LinearLR(LRScheduler):
    """Multiplies `learning_rate` by a factor that moves evenly, and then stays.

    After t steps the factor is
    `start_factor + (end_factor - start_factor) * min(t / total_steps, 1)`.

    Args:
        learning_rate: The rate at a factor of 1.
        total_steps: The t at which the factor stops moving.
        start_factor: In (0, 1].
        end_factor: In [0, 1].
        last_epoch: t starts at one more than this.
        verbose: Whether each step prints the rate.

    Examples:
        >>> schedule = wherry.optimizer.lr.LinearLR(2.0, total_steps=3, start_factor=0.25)
        >>> rates = []
        >>> for epoch in range(5):
        ...     rates.append(round(schedule(), 4))
        ...     schedule.step()
        >>> rates
        [0.5, 1.0, 1.5, 2.0, 2.0]
    """

    def __init__(
        self,
        learning_rate: float,
        total_steps: int,
        start_factor: float = 1.0 / 3,
        end_factor: float = 1.0,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self._need(0 < start_factor <= 1, "start_factor", start_factor, "in (0, 1]")
        self._need(0 <= end_factor <= 1, "end_factor", end_factor, "in [0, 1]")
        self.total_steps = self._positive("total_steps", total_steps)
        self.start_factor, self.end_factor = start_factor, end_factor
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        share = min(self.last_epoch / self.total_steps, 1)
        return self.base_lr * _line(self.start_factor, self.end_factor, share)


class LinearWarmup(LRScheduler):
    """A line from `start_lr` to `end_lr`, and then a fixed rate or another schedule.

    After t steps, while t is below `warmup_steps`, the rate is
    `start_lr + (end_lr - start_lr) * t / warmup_steps`.

    Args:
        learning_rate: What follows the warm-up: a number, or a schedule, which then starts at its
            own t = 0. `ReduceOnPlateau` is refused.
        warmup_steps: The length of the warm-up.
        start_lr, end_lr: The ends of the line.
        last_epoch: t starts at one more than this.
        verbose: Whether each step prints the rate.

    Examples:
        >>> halving = wherry.optimizer.lr.ExponentialDecay(1.0, gamma=0.5)
        >>> schedule = wherry.optimizer.lr.LinearWarmup(halving, 2, start_lr=0.2, end_lr=1.0)
        >>> rates = []
        >>> for epoch in range(5):
        ...     rates.append(round(schedule(), 4))
        ...     schedule.step()
        >>> rates
        [0.2, 0.6, 1.0, 0.5, 0.25]
    """

    def __init__(
        self,
        learning_rate: float | LRScheduler,
        warmup_steps: int,
        start_lr: float,
        end_lr: float,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        if not isinstance(learning_rate, LRScheduler) and not hasattr(learning_rate, "__float__"):
            raise TypeError(
                f"LinearWarmup: learning_rate must be a number or a schedule, not {learning_rate!r}"
            )
        plateau = isinstance(learning_rate, ReduceOnPlateau)
        self._need(not plateau, "learning_rate", learning_rate, "a schedule that needs no metric")
        self.warmup_steps = self._positive("warmup_steps", warmup_steps)
        self.learning_rate, self.start_lr, self.end_lr = learning_rate, start_lr, end_lr
        super().__init__(start_lr, last_epoch, verbose)

    def get_lr(self) -> float:
        if self.last_epoch < self.warmup_steps:
            return _line(self.start_lr, self.end_lr, self.last_epoch / self.warmup_steps)
        if not isinstance(self.learning_rate, LRScheduler):
            return self.learning_rate
        self.learning_rate.step(self.last_epoch - self.warmup_steps)
        return self.learning_rate()

    def state_dict(self) -> dict[str, Any]:
        state = super().state_dict()
        if isinstance(self.learning_rate, LRScheduler):
            state["LinearWarmup_LR"] = self.learning_rate.state_dict()
        return state

    def set_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        if isinstance(self.learning_rate, LRScheduler):
            self.learning_rate.set_state_dict(state_dict.get("LinearWarmup_LR", {}))
        super().set_state_dict(state_dict)


class _ByFunction(LRScheduler):
    def __init__(
        self,
        learning_rate: float,
        lr_lambda: Callable[[int], float],
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        if not callable(lr_lambda):
            raise TypeError(f"{type(self).__name__}: lr_lambda must be callable, not {lr_lambda!r}")
        self.lr_lambda = lr_lambda
        super().__init__(learning_rate, last_epoch, verbose)


class LambdaDecay(_ByFunction):
    """After t steps the rate is `learning_rate * lr_lambda(t)`.

    Args:
        learning_rate: The rate at a factor of 1.
        lr_lambda: Takes t, and returns the factor.
        last_epoch: t starts at one more than this.
        verbose: Whether each step prints the rate.

    Examples:
        >>> schedule = wherry.optimizer.lr.LambdaDecay(2.0, lambda t: 1 - t / 4)
        >>> rates = []
        >>> for epoch in range(4):
        ...     rates.append(round(schedule(), 4))
        ...     schedule.step()
        >>> rates
        [2.0, 1.5, 1.0, 0.5]
    """

    def get_lr(self) -> float:
        return self.base_lr * self.lr_lambda(self.last_epoch)


class MultiplicativeDecay(_ByFunction):
    """After t steps the rate is `learning_rate * lr_lambda(1) * ... * lr_lambda(t)`.

    Args:
        learning_rate: The rate at t = 0.
        lr_lambda: Takes t, from 1, and returns the factor on the previous rate.
        last_epoch: t starts at one more than this.
        verbose: Whether each step prints the rate.

    Examples:
        >>> schedule = wherry.optimizer.lr.MultiplicativeDecay(6.0, lambda t: 1 / (t + 1))
        >>> rates = []
        >>> for epoch in range(4):
        ...     rates.append(round(schedule(), 4))
        ...     schedule.step()
        >>> rates
        [6.0, 3.0, 1.0, 0.25]
    """

    _known = (0, 1.0)  # an epoch, and the product up to it

    def get_lr(self) -> float:
        epoch, product = self._known if self._known[0] <= self.last_epoch else (0, 1.0)
        product *= math.prod(map(self.lr_lambda, range(epoch + 1, self.last_epoch + 1)))
        self._known = self.last_epoch, product
        return self.base_lr * product


class CosineAnnealingDecay(LRScheduler):
    """A fall along half a cosine.

    After t steps the rate is `eta_min + (learning_rate - eta_min) * (1 + cos(pi * t / T_max)) / 2`.

    Args:
        learning_rate: The rate at t = 0.
        T_max: The t of the lowest rate. After it the rate rises again.
        eta_min: The lowest rate.
        last_epoch: t starts at one more than this.
        verbose: Whether each step prints the rate.

    Examples:
        >>> schedule = wherry.optimizer.lr.CosineAnnealingDecay(1.0, T_max=3)
        >>> rates = []
        >>> for epoch in range(5):
        ...     rates.append(round(schedule(), 4))
        ...     schedule.step()
        >>> rates
        [1.0, 0.75, 0.25, 0.0, 0.25]
    """

    def __init__(
        self,
        learning_rate: float,
        T_max: int,
        eta_min: float = 0,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self.T_max, self.eta_min = self._positive("T_max", T_max), float(eta_min)
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        return _cosine(self.base_lr, self.eta_min, self.last_epoch / self.T_max)


class CosineAnnealingWarmRestarts(LRScheduler):
    """Falls along half a cosine, and starts again (Loshchilov and Hutter, 2017).

    At s steps into a fall of length T, the rate is
    `eta_min + (learning_rate - eta_min) * (1 + cos(pi * s / T)) / 2`. `step` takes fractions of an
    epoch too.

    Args:
        learning_rate: The rate at the start of each fall.
        T_0: The length of the first fall.
        T_mult: Each fall is this many times as long as the last.
        eta_min: The rate that a fall approaches.
        last_epoch: The count of steps starts at one more than this.
        verbose: Whether each step prints the rate.

    Examples:
        >>> schedule = wherry.optimizer.lr.CosineAnnealingWarmRestarts(1.0, T_0=2, T_mult=2)
        >>> rates = []
        >>> for epoch in range(7):
        ...     rates.append(round(schedule(), 4))
        ...     schedule.step()
        >>> rates
        [1.0, 0.5, 1.0, 0.8536, 0.5, 0.1464, 1.0]
    """

    def __init__(
        self,
        learning_rate: float,
        T_0: int,
        T_mult: int = 1,
        eta_min: float = 0,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self._need(T_mult >= 1, "T_mult", T_mult, "1 or more")
        self.T_0, self.T_mult, self.eta_min = self._positive("T_0", T_0), T_mult, eta_min
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        self.T_i = self.T_0
        self.T_cur = self.last_epoch % self.T_0 if self.T_mult == 1 else self.last_epoch
        while self.T_cur >= self.T_i:
            self.T_cur -= self.T_i
            self.T_i *= self.T_mult
        return _cosine(self.base_lr, self.eta_min, self.T_cur / self.T_i)


class OneCycleLR(LRScheduler):
    """Up to `max_learning_rate`, and then down to `end_learning_rate` (Smith and Topin, 2017).

    The peak comes at `t = phase_pct * total_steps - 1`, and the end at `t = total_steps - 1`.

    Args:
        max_learning_rate: The peak.
        total_steps: The length of the cycle. A t above it is an error.
        divide_factor: The rise starts at the peak over this.
        end_learning_rate: The last rate.
        phase_pct: The share of the steps that the rise takes.
        anneal_strategy: "cos" or "linear", the shape of each phase.
        three_phase: Whether a fall as long as the rise first returns to the start. `phase_pct` must
            then be below 0.5.
        last_epoch: t starts at one more than this.
        verbose: Whether each step prints the rate.

    Examples:
        >>> schedule = wherry.optimizer.lr.OneCycleLR(
        ...     1.0, total_steps=6, divide_factor=5, end_learning_rate=0.1, phase_pct=0.5
        ... )
        >>> rates = []
        >>> for epoch in range(6):
        ...     rates.append(round(schedule(), 4))
        ...     schedule.step()
        >>> rates
        [0.2, 0.6, 1.0, 0.775, 0.325, 0.1]
    """

    def __init__(
        self,
        max_learning_rate: float,
        total_steps: int,
        divide_factor: float = 25.0,
        end_learning_rate: float = 0.0001,
        phase_pct: float = 0.3,
        anneal_strategy: str = "cos",
        three_phase: bool = False,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self._need(max_learning_rate >= 0, "max_learning_rate", max_learning_rate, "0 or more")
        self._need(end_learning_rate >= 0, "end_learning_rate", end_learning_rate, "0 or more")
        fits = 0 <= phase_pct < 0.5 if three_phase else 0 <= phase_pct <= 1
        self._need(fits, "phase_pct", phase_pct, "in [0, 0.5)" if three_phase else "in [0, 1]")
        self.total_steps = self._positive("total_steps", total_steps)
        self.anneal_strategy = self._one_of("anneal_strategy", anneal_strategy, "cos", "linear")
        first = max_learning_rate / self._positive("divide_factor", divide_factor)
        peak = phase_pct * total_steps - 1
        self._corners = [(0.0, first), (peak, max_learning_rate)]
        self._corners += [(2 * peak, first)] if three_phase else []
        self._corners += [(total_steps - 1, end_learning_rate)]
        super().__init__(first, last_epoch, verbose)

    def get_lr(self) -> float:
        t, phases = self.last_epoch, list(pairwise(self._corners))
        self._need(t <= self.total_steps, "the step", t, f"at most {self.total_steps}")
        (begin, start), (finish, end) = next((p for p in phases if t <= p[1][0]), phases[-1])
        share = (t - begin) / (finish - begin) if finish != begin else 1
        return max((_cosine if self.anneal_strategy == "cos" else _line)(start, end, share), 0.0)


class CyclicLR(LRScheduler):
    """Triangles between two rates (Smith, 2017).

    After t steps the rate is
    `base_learning_rate + (max_learning_rate - base_learning_rate) * height * scale`, where the
    height goes evenly from 0 to 1 and back in each cycle.

    Args:
        base_learning_rate, max_learning_rate: The foot and the peak of a triangle.
        step_size_up: The length of a rise.
        step_size_down: The length of a fall; by default that of a rise.
        mode: The scale is 1 for "triangular", halves at each cycle for "triangular2", and is
            `exp_gamma**t` for "exp_range".
        exp_gamma: Only "exp_range" reads it.
        scale_fn: Gives the scale, in place of `mode`.
        scale_mode: What `scale_fn` takes: the cycle's number, from 1, for "cycle", or t for
            "iterations".
        last_epoch: t starts at one more than this.
        verbose: Whether each step prints the rate.

    Examples:
        >>> schedule = wherry.optimizer.lr.CyclicLR(0.0, 1.0, step_size_up=2, mode="triangular2")
        >>> rates = []
        >>> for epoch in range(8):
        ...     rates.append(round(schedule(), 4))
        ...     schedule.step()
        >>> rates
        [0.0, 0.5, 1.0, 0.5, 0.0, 0.25, 0.5, 0.25]
    """

    def __init__(
        self,
        base_learning_rate: float,
        max_learning_rate: float,
        step_size_up: int,
        step_size_down: int | None = None,
        mode: str = "triangular",
        exp_gamma: float = 1.0,
        scale_fn: Callable[[float], float] | None = None,
        scale_mode: str = "cycle",
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self._need(max_learning_rate >= 0, "max_learning_rate", max_learning_rate, "0 or more")
        self.step_size_up = self._positive("step_size_up", step_size_up)
        down = step_size_up if step_size_down is None else step_size_down
        self.step_size_down = self._positive("step_size_down", down)
        if scale_fn is None:
            self._one_of("mode", mode, "triangular", "triangular2", "exp_range")
        self.scale_mode = self._one_of("scale_mode", scale_mode, "cycle", "iterations")
        self.max_lr, self.mode, self.gamma = max_learning_rate, mode, exp_gamma
        self.scale_fn = scale_fn
        super().__init__(base_learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        t, up, down = self.last_epoch, self.step_size_up, self.step_size_down
        cycles, within = divmod(t, up + down)
        height = min(within / up, (up + down - within) / down)
        if self.scale_fn is not None:
            height *= self.scale_fn(cycles + 1 if self.scale_mode == "cycle" else t)
        elif self.mode != "triangular":
            height *= 0.5**cycles if self.mode == "triangular2" else self.gamma**t
        return _line(self.base_lr, self.max_lr, height)


class ReduceOnPlateau(LRScheduler):
    """Multiplies the rate by `factor` when a metric has stopped improving.

    Its `step` takes the metric, such as the validation loss.

    Args:
        learning_rate: The first rate.
        mode: "min" if a lower metric is better, or "max".
        factor: That of a cut, in [0, 1).
        patience: A cut comes when more steps than this in a row have not improved.
        threshold: To improve is to beat the best value by more than this.
        threshold_mode: "rel" if `threshold` is a share of the best value, or "abs" for an amount.
        cooldown: The number of steps after a cut that are ignored.
        min_lr: No cut goes below this.
        epsilon: A cut that is no larger than this is not made.
        verbose: Whether each cut prints the rate.

    Examples:
        >>> schedule = wherry.optimizer.lr.ReduceOnPlateau(1.0, factor=0.5, patience=1)
        >>> rates = []
        >>> for loss in 3.0, 2.0, 2.0, 2.0, 1.0:
        ...     schedule.step(loss)
        ...     rates.append(schedule())
        >>> rates
        [1.0, 1.0, 1.0, 0.5, 0.5]
    """

    def __init__(
        self,
        learning_rate: float,
        mode: str = "min",
        factor: float = 0.1,
        patience: int = 10,
        threshold: float = 1e-4,
        threshold_mode: str = "rel",
        cooldown: int = 0,
        min_lr: float = 0,
        epsilon: float = 1e-8,
        verbose: bool = False,
    ) -> None:
        self._need(0 <= factor < 1, "factor", factor, "in [0, 1)")
        self.mode = self._one_of("mode", mode.lower(), "min", "max")
        self.threshold_mode = self._one_of("threshold_mode", threshold_mode.lower(), "rel", "abs")
        self.factor, self.patience, self.threshold = factor, patience, threshold
        self.cooldown, self.min_lr, self.epsilon = cooldown, min_lr, epsilon
        super().__init__(learning_rate, 0, verbose)

    def _take_first_step(self) -> None:
        self.best: float | None = None
        self.cooldown_counter = self.num_bad_epochs = 0

    def state_keys(self) -> None:
        self.keys = ["cooldown_counter", "best", "num_bad_epochs", "last_epoch", "last_lr"]

    def _improves(self, value: float) -> bool:
        if self.best is None:
            return True
        best = float(self.best)
        margin = self.threshold * (best if self.threshold_mode == "rel" else 1)
        return value < best - margin if self.mode == "min" else value > best + margin

    def step(self, metrics: SupportsFloat, epoch: int | None = None) -> None:  # type: ignore[override]
        """Take an epoch's metric: a number, or a tensor or an array of one element."""
        value = float(metrics.item() if hasattr(metrics, "item") else metrics)
        self.last_epoch = self.last_epoch + 1 if epoch is None else epoch
        if self.cooldown_counter > 0:
            self.cooldown_counter -= 1
            return
        if self._improves(value):
            self.best, self.num_bad_epochs = value, 0
        else:
            self.num_bad_epochs += 1
        if self.num_bad_epochs > self.patience:
            self.cooldown_counter, self.num_bad_epochs = self.cooldown, 0
            lower = max(self.last_lr * self.factor, self.min_lr)
            if self.last_lr - lower > self.epsilon:
                self.last_lr = lower
                self._print_if_verbose()
