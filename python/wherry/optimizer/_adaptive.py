"""Rules that scale each element's step by the size of its past gradients. For Adam, see _rules."""

from __future__ import annotations

from collections.abc import Callable
from typing import ClassVar

from .. import _C
from .._core.tensor import Tensor
from .._paddle.pdopt import Names
from ._base import Clip, Decay, Optimizer, Rule
from ._groups import Options, Setting, Slot, State
from ._rules import Adam, adam_direction, check_ranges, counted, zeros_for
from ._state import Parameters, Rate


def _real_zeros(rule: Optimizer, value: Tensor, *names: str) -> State:
    if value.is_complex():
        raise TypeError(f"{type(rule).__name__}: a parameter must be real, not {value.dtype}")
    return zeros_for(value, *names)


class Adagrad(Optimizer):
    """Divides by the root of the sum of all squared gradients (Duchi, Hazan and Singer, 2011).

    For a parameter `w` with gradient `g`, a step at the rate `lr` is::

        moment = moment + g**2
        w = w - lr * g / (sqrt(moment) + epsilon)

    Args:
        learning_rate: A number, or a schedule of `optimizer.lr`.
        epsilon: Keeps the divisor above 0.
        parameters: The tensors to train, or groups of them.
        weight_decay, grad_clip, multi_precision: As for `Optimizer`.
        initial_accumulator_value: The first value of `moment`.
        lazy_mode: Whether a gradient with sparse rows touches those rows alone even with weight
            decay. Without decay it always does.

    Examples:
        >>> w = wherry.nn.Parameter([0.0])
        >>> optimizer = wherry.optimizer.Adagrad(1.0, parameters=[w])
        >>> for grad in 3.0, 4.0:
        ...     w.backward(wherry.to_tensor([grad]))
        ...     optimizer.step()
        ...     optimizer.clear_grad()
        >>> round(w.item(), 4)  # -3 / 3 - 4 / 5
        -1.8
    """

    default_options: ClassVar[Options] = {
        "epsilon": 1e-06,
        "initial_accumulator_value": 0.0,
        "lazy_mode": False,
    }
    paddle_names: ClassVar[Names] = {"moment": "moment"}
    ignores_zero_grad = True
    initial_accumulator_value = Setting("initial_accumulator_value")
    _epsilon = Setting("epsilon")

    def __init__(
        self,
        learning_rate: Rate,
        epsilon: float = 1e-06,
        parameters: Parameters | None = None,
        weight_decay: Decay = None,
        grad_clip: Clip | None = None,
        name: str | None = None,
        initial_accumulator_value: float = 0.0,
        *,
        multi_precision: bool = True,
        lazy_mode: bool = False,
    ) -> None:
        check_ranges(self, {}, epsilon=epsilon, initial_accumulator_value=initial_accumulator_value)
        super().__init__(
            learning_rate,
            parameters,
            weight_decay,
            grad_clip,
            multi_precision,
            epsilon=epsilon,
            initial_accumulator_value=initial_accumulator_value,
            lazy_mode=lazy_mode,
        )

    def init_state(self, value: Tensor, options: Options) -> State:
        zeros = _real_zeros(self, value, "moment")["moment"]
        return {"moment": zeros + options["initial_accumulator_value"]}

    def update(
        self, value: Tensor, grad: Tensor, state: State, rate: Tensor, options: Options
    ) -> Tensor:
        state["moment"] = state["moment"] + grad.square()
        return value - rate * grad / (state["moment"].sqrt() + float(options["epsilon"]))

    def _kernel_rule(self, options: Options) -> Rule | None:
        return "adagrad", options["epsilon"]


class RowWiseAdagrad(Adagrad):
    """Adagrad with one accumulator for each row, as FBGEMM and TorchRec have for large tables.

    Rows lie along the first axis, so on a vector this is Adagrad. For a row `w` with gradient `g`,
    a step at the rate `lr` is::

        moment = moment + mean(g**2)
        w = w - lr * g / (sqrt(moment) + epsilon)

    Args:
        learning_rate: A number, or a schedule of `optimizer.lr`.
        epsilon, initial_accumulator_value, lazy_mode: As for `Adagrad`.
        parameters: The tensors to train, or groups of them.
        weight_decay, grad_clip, multi_precision: As for `Optimizer`.

    Examples:
        >>> table = wherry.nn.Parameter([[0.0, 0.0], [0.0, 0.0]])
        >>> optimizer = wherry.optimizer.RowWiseAdagrad(5.0, epsilon=0.0, parameters=[table])
        >>> table.backward(wherry.to_tensor([[1.0, 7.0], [2.0, 2.0]]))
        >>> optimizer.step()
        >>> table.tolist(), optimizer.state_dict()["0.moment"].tolist()
        ([[-1.0, -7.0], [-5.0, -5.0]], [25.0, 4.0])
    """

    def init_state(self, value: Tensor, options: Options) -> State:
        return super().init_state(
            value.sum(list(range(1, value.ndim))) if value.ndim > 1 else value, options
        )

    def update(
        self, value: Tensor, grad: Tensor, state: State, rate: Tensor, options: Options
    ) -> Tensor:
        if not (axes := list(range(1, grad.ndim))):
            return super().update(value, grad, state, rate, options)
        state["moment"] = state["moment"] + grad.square().mean(axes)
        scales = rate / (state["moment"].sqrt() + float(options["epsilon"]))
        return value - scales.unsqueeze(axes) * grad

    def _kernel_rule(self, options: Options) -> Rule | None:
        return "rowwise", options["epsilon"]


class RMSProp(Optimizer):
    """Divides by the root of a moving mean of squared gradients.

    For a parameter `w` with gradient `g`, a step at the rate `lr` is::

        mean_square = rho * mean_square + (1 - rho) * g**2
        step = momentum * step + lr * g / sqrt(mean_square + epsilon)
        w = w - step

    Args:
        learning_rate: A number, or a schedule of `optimizer.lr`.
        rho: The share of the moving means that a step keeps, in [0, 1).
        epsilon: Keeps the divisor above 0.
        momentum: The share of the last step that is repeated.
        centered: Whether to use the variance, which is `mean_square` less the square of the moving
            mean of `g`.
        parameters: The tensors to train, or groups of them.
        weight_decay, grad_clip, multi_precision: As for `Optimizer`.
        lazy_mode: Whether a gradient with sparse rows updates those rows alone.

    Examples:
        >>> w = wherry.nn.Parameter([0.0])
        >>> optimizer = wherry.optimizer.RMSProp(0.1, rho=0.75, parameters=[w])
        >>> w.backward(wherry.to_tensor([6.0]))
        >>> optimizer.step()
        >>> round(w.item(), 4)  # -0.1 * 6 / sqrt(0.25 * 36)
        -0.2
    """

    default_options: ClassVar[Options] = {
        "rho": 0.95,
        "epsilon": 1e-06,
        "momentum": 0.0,
        "centered": False,
        "lazy_mode": False,
    }
    paddle_names: ClassVar[Names] = {
        "momentum": "momentum",
        "mean_square": "mean_square",
        "mean_grad": "mean_grad",
    }
    _rho = Setting("rho")
    _epsilon = Setting("epsilon")
    _momentum = Setting("momentum")
    _centered = Setting("centered")

    def __init__(
        self,
        learning_rate: Rate,
        rho: float = 0.95,
        epsilon: float = 1e-06,
        momentum: float = 0.0,
        centered: bool = False,
        parameters: Parameters | None = None,
        weight_decay: Decay = None,
        grad_clip: Clip | None = None,
        name: str | None = None,
        *,
        multi_precision: bool = True,
        lazy_mode: bool = False,
    ) -> None:
        check_ranges(self, {"rho": rho}, epsilon=epsilon, momentum=momentum)
        super().__init__(
            learning_rate,
            parameters,
            weight_decay,
            grad_clip,
            multi_precision,
            rho=rho,
            epsilon=epsilon,
            momentum=momentum,
            centered=centered,
            lazy_mode=lazy_mode,
        )

    def init_state(self, value: Tensor, options: Options) -> State:
        return _real_zeros(self, value, "momentum", "mean_square", "mean_grad")

    def update(
        self, value: Tensor, grad: Tensor, state: State, rate: Tensor, options: Options
    ) -> Tensor:
        rho, momentum = float(options["rho"]), float(options["momentum"])
        spread = state["mean_square"] = rho * state["mean_square"] + (1 - rho) * grad.square()
        if options["centered"]:
            state["mean_grad"] = rho * state["mean_grad"] + (1 - rho) * grad
            spread = (spread - state["mean_grad"].square()).maximum(0)  # rounding can go below
        step = rate * grad / (spread + float(options["epsilon"])).sqrt()
        if momentum:
            step = step + momentum * state["momentum"]
        state["momentum"] = step
        return value - step

    def _kernel_rule(self, options: Options) -> Rule | None:
        return (
            "rmsprop",
            options["rho"],
            options["epsilon"],
            options["momentum"],
            bool(options["centered"]),
        )


class Adadelta(Optimizer):
    """Scales by the ratio of recent steps to recent gradients (Zeiler, 2012).

    For a parameter `w` with gradient `g`, a step at the rate `lr` is::

        mean_square = rho * mean_square + (1 - rho) * g**2
        step = g * sqrt((mean_square_step + epsilon) / (mean_square + epsilon))
        mean_square_step = rho * mean_square_step + (1 - rho) * step**2
        w = w - lr * step

    Args:
        learning_rate: A number, or a schedule of `optimizer.lr`.
        epsilon: Keeps the divisor above 0, and sets the size of the first steps.
        rho: The share of the moving means that a step keeps, in [0, 1).
        parameters: The tensors to train, or groups of them.
        weight_decay, grad_clip, multi_precision: As for `Optimizer`.
        lazy_mode: Whether a gradient with sparse rows updates those rows alone.

    Examples:
        >>> w = wherry.nn.Parameter([0.0])
        >>> optimizer = wherry.optimizer.Adadelta(1.0, epsilon=1.0, rho=0.5, parameters=[w])
        >>> w.backward(wherry.to_tensor([4.0]))
        >>> optimizer.step()
        >>> round(w.item(), 4)  # -4 * sqrt(1 / 9)
        -1.3333
    """

    default_options: ClassVar[Options] = {"epsilon": 1e-06, "rho": 0.95, "lazy_mode": False}
    paddle_names: ClassVar[Names] = {
        "mean_square": "_avg_squared_grad",
        "mean_square_step": "_avg_squared_update",
    }
    _epsilon = Setting("epsilon")
    _rho = Setting("rho")

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        epsilon: float = 1e-06,
        rho: float = 0.95,
        parameters: Parameters | None = None,
        weight_decay: Decay = None,
        grad_clip: Clip | None = None,
        name: str | None = None,
        *,
        multi_precision: bool = True,
        lazy_mode: bool = False,
    ) -> None:
        check_ranges(self, {"rho": rho}, epsilon=epsilon)
        super().__init__(
            learning_rate,
            parameters,
            weight_decay,
            grad_clip,
            multi_precision,
            epsilon=epsilon,
            rho=rho,
            lazy_mode=lazy_mode,
        )

    def init_state(self, value: Tensor, options: Options) -> State:
        return _real_zeros(self, value, "mean_square", "mean_square_step")

    def update(
        self, value: Tensor, grad: Tensor, state: State, rate: Tensor, options: Options
    ) -> Tensor:
        rho, epsilon = float(options["rho"]), float(options["epsilon"])
        state["mean_square"] = rho * state["mean_square"] + (1 - rho) * grad.square()
        ratio = (state["mean_square_step"] + epsilon) / (state["mean_square"] + epsilon)
        step = ratio.sqrt() * grad
        state["mean_square_step"] = rho * state["mean_square_step"] + (1 - rho) * step.square()
        return value - rate * step

    def _kernel_rule(self, options: Options) -> Rule | None:
        return "adadelta", options["rho"], options["epsilon"]


class Adamax(Optimizer):
    """Adam with a decaying maximum of the gradient's size as its divisor (Kingma and Ba, 2015).

    For a parameter `w` with gradient `g`, step `t` at the rate `lr` is::

        m = beta1 * m + (1 - beta1) * g
        u = max(abs(g), beta2 * u + epsilon)
        w = w - lr * (m / (1 - beta1**t)) / u

    Args:
        learning_rate: A number, or a schedule of `optimizer.lr`.
        beta1, beta2: The shares of `m` and of `u` that a step keeps, in [0, 1).
        epsilon: Keeps the divisor above 0.
        parameters: The tensors to train, or groups of them.
        weight_decay, grad_clip, multi_precision: As for `Optimizer`.
        lazy_mode: Whether a gradient with sparse rows updates those rows alone.

    Examples:
        >>> w = wherry.nn.Parameter([1.0, 1.0])
        >>> optimizer = wherry.optimizer.Adamax(0.1, parameters=[w])
        >>> w.backward(wherry.to_tensor([0.01, -100.0]))
        >>> optimizer.step()
        >>> [round(value, 4) for value in w.tolist()]
        [0.9, 1.1]
    """

    default_options: ClassVar[Options] = {
        "beta1": 0.9,
        "beta2": 0.999,
        "epsilon": 1e-08,
        "lazy_mode": False,
    }
    paddle_names: ClassVar[Names] = {
        "moment": "moment",
        "inf_norm": "inf_norm",
        "steps": {"beta1_pow_acc": "beta1"},
    }
    _beta1 = Setting("beta1")
    _beta2 = Setting("beta2")
    _epsilon = Setting("epsilon")

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-08,
        parameters: Parameters | None = None,
        weight_decay: Decay = None,
        grad_clip: Clip | None = None,
        name: str | None = None,
        *,
        multi_precision: bool = True,
        lazy_mode: bool = False,
    ) -> None:
        check_ranges(self, {"beta1": beta1, "beta2": beta2}, epsilon=epsilon)
        super().__init__(
            learning_rate,
            parameters,
            weight_decay,
            grad_clip,
            multi_precision,
            beta1=beta1,
            beta2=beta2,
            epsilon=epsilon,
            lazy_mode=lazy_mode,
        )

    def init_state(self, value: Tensor, options: Options) -> State:
        return counted(_real_zeros(self, value, "moment", "inf_norm"))

    def update(
        self, value: Tensor, grad: Tensor, state: State, rate: Tensor, options: Options
    ) -> Tensor:
        beta1, beta2, epsilon = (float(options[key]) for key in ("beta1", "beta2", "epsilon"))
        state["moment"] = beta1 * state["moment"] + (1 - beta1) * grad
        state["inf_norm"] = grad.abs().maximum(beta2 * state["inf_norm"] + epsilon)
        state["steps"] = state["steps"] + 1
        rate = rate / (1 - beta1 ** state["steps"].astype(rate.dtype))
        return value - rate * state["moment"] / state["inf_norm"]

    def _kernel_rule(self, options: Options) -> Rule | None:
        return "adamax", options["beta1"], options["beta2"], options["epsilon"]


class Lamb(Optimizer):
    """AdamW's step, scaled to the norm of its parameter (You and others, 2020).

    For a parameter `w`, where `d` is Adam's step for a rate of 1, a step at the rate `lr` is::

        step = d + lamb_weight_decay * w
        w = w - lr * step * norm(w) / norm(step)

    The step is not scaled if either norm is 0. A gradient with sparse rows updates every row.

    Args:
        learning_rate: A number, or a schedule of `optimizer.lr`.
        lamb_weight_decay: Without decay the step is not scaled, unless `always_adapt`.
        beta1, beta2, epsilon: As for `Adam`.
        parameters: The tensors to train, or groups of them.
        grad_clip, multi_precision: As for `Optimizer`.
        exclude_from_weight_decay_fn: Takes a parameter, and returns True if it has no decay.
        always_adapt: Whether to scale the steps of parameters without decay too.

    Examples:
        >>> w = wherry.nn.Parameter([3.0, 4.0])
        >>> optimizer = wherry.optimizer.Lamb(0.1, parameters=[w])
        >>> w.sum().backward()
        >>> optimizer.step()
        >>> round((w - wherry.to_tensor([3.0, 4.0])).norm().item(), 4)  # a tenth of the norm, 5
        0.5
    """

    default_options: ClassVar[Options] = {
        "lamb_weight_decay": 0.01,
        "beta1": 0.9,
        "beta2": 0.999,
        "epsilon": 1e-06,
        "always_adapt": False,
    }
    paddle_names: ClassVar[Names] = Adam.paddle_names
    _lamb_weight_decay = Setting("lamb_weight_decay")
    _beta1 = Setting("beta1")
    _beta2 = Setting("beta2")
    _epsilon = Setting("epsilon")
    always_adapt = Setting("always_adapt")

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        lamb_weight_decay: float = 0.01,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-06,
        parameters: Parameters | None = None,
        grad_clip: Clip | None = None,
        exclude_from_weight_decay_fn: Callable[[Tensor], bool] | None = None,
        multi_precision: bool = True,
        always_adapt: bool = False,
        name: str | None = None,
    ) -> None:
        check_ranges(self, {"beta1": beta1, "beta2": beta2}, epsilon=epsilon)
        super().__init__(
            learning_rate,
            parameters,
            None,
            grad_clip,
            multi_precision,
            lamb_weight_decay=lamb_weight_decay,
            beta1=beta1,
            beta2=beta2,
            epsilon=epsilon,
            always_adapt=always_adapt,
        )
        self._exclude_from_weight_decay_fn = exclude_from_weight_decay_fn

    def _options_for(self, slot: Slot) -> Options:
        excludes = self._exclude_from_weight_decay_fn
        if excludes is not None and excludes(slot.parameter):
            return {**slot.options, "lamb_weight_decay": 0.0}
        return slot.options

    def init_state(self, value: Tensor, options: Options) -> State:
        return counted(_real_zeros(self, value, "moment1", "moment2"))

    def update(
        self, value: Tensor, grad: Tensor, state: State, rate: Tensor, options: Options
    ) -> Tensor:
        decay = float(options["lamb_weight_decay"])
        step = adam_direction(grad, state, options) + decay * value
        if decay > 0 or options["always_adapt"]:
            size, length = value.square().sum().sqrt(), step.square().sum().sqrt()
            rate = _C.where((size > 0) & (length > 0), rate * size / length, rate)
        return value - rate * step

    def _kernel_rule(self, options: Options) -> Rule | None:
        decay = float(options["lamb_weight_decay"])
        settings = options["beta1"], options["beta2"], options["epsilon"], decay
        if decay > 0 or options["always_adapt"]:
            return "lamb", *settings
        return ("adam", *settings) if decay == 0 else None
