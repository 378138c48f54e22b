"""Schedules of the learning rate. Pass one as an optimizer's `learning_rate`, and call its `step`.

In the formulas, t is `last_epoch`: the number of calls to `step` so far.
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

    The constructor takes the first step, so a subclass sets its own attributes before calling it.

    Examples:
        >>> class Harmonic(LRScheduler):
        ...     def get_lr(self):
        ...         return self.base_lr / (self.last_epoch + 1)
        >>> schedule = Harmonic(0.5)
        >>> schedule.step()
        >>> schedule()
        0.25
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
        """Another name for `set_state_dict`."""
        self.set_state_dict(state_dict)


class NoamDecay(LRScheduler):
    """learning_rate * min(t / warmup_steps^1.5, 1 / sqrt(t)) / sqrt(d_model)."""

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
    """`values[i]` until t reaches `boundaries[i]`, and the last value after all of them."""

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
    """learning_rate * exp(-gamma * t)."""

    def get_lr(self) -> float:
        return self.base_lr * math.exp(-self.gamma * self.last_epoch)


class InverseTimeDecay(_ByGamma):
    """learning_rate / (1 + gamma * t)."""

    def get_lr(self) -> float:
        return self.base_lr / (1 + self.gamma * self.last_epoch)


class ExponentialDecay(_ByGamma):
    """learning_rate * gamma^t."""

    def get_lr(self) -> float:
        return self.base_lr * self.gamma**self.last_epoch


class StepDecay(_ByGamma):
    """The rate is multiplied by `gamma` after every `step_size` epochs."""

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
    """The rate is multiplied by `gamma` at each of the `milestones`."""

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
    """end_lr + (learning_rate - end_lr) * (1 - t / decay_steps)^power, and then `end_lr`.

    With `cycle`, the divisor is the first multiple of `decay_steps` that t does not exceed.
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
    """learning_rate, times a factor that moves evenly to `end_factor` in `total_steps`."""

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
    """A line from `start_lr` to `end_lr`, and then `learning_rate`: a number or a schedule."""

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
    """learning_rate * lr_lambda(t)."""

    def get_lr(self) -> float:
        return self.base_lr * self.lr_lambda(self.last_epoch)


class MultiplicativeDecay(_ByFunction):
    """learning_rate * lr_lambda(1) * ... * lr_lambda(t)."""

    _known = (0, 1.0)  # an epoch, and the product up to it

    def get_lr(self) -> float:
        epoch, product = self._known if self._known[0] <= self.last_epoch else (0, 1.0)
        product *= math.prod(map(self.lr_lambda, range(epoch + 1, self.last_epoch + 1)))
        self._known = self.last_epoch, product
        return self.base_lr * product


class CosineAnnealingDecay(LRScheduler):
    """eta_min + (learning_rate - eta_min) * (1 + cos(pi * t / T_max)) / 2."""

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
    """Half cosines down to `eta_min`: the first lasts `T_0`, and each `T_mult` times the last.

    `step` takes fractions of an epoch too (Loshchilov and Hutter, 2017).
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

    The rise starts at the peak over `divide_factor`, and takes the share `phase_pct` of
    `total_steps`. With `three_phase`, a fall of the same length first returns to the start.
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
    """Triangles between the two rates (Smith, 2017).

    Their height is halved at each cycle by "triangular2", or multiplied by `exp_gamma` at each step
    by "exp_range". A `scale_fn` gives the factor instead: from the cycle's number, counting from 1,
    or from t if `scale_mode` is "iterations".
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
    """Multiplies the rate by `factor` when a metric has not improved for over `patience` steps.

    To improve is to beat the best value by `threshold`: a share of it ("rel") or an amount ("abs").
    The `cooldown` steps after a cut are ignored. No cut goes below `min_lr`, or is as small as
    `epsilon`.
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
