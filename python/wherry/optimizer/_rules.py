"""The update rules."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, ClassVar, SupportsFloat

from .. import _C
from .._core.tensor import Tensor
from .._paddle.pdopt import Names
from ._base import Clip, Decay, Optimizer, Rule, Writes
from ._groups import Fixed, Options, Setting, Slot, State
from ._state import Parameters, Rate


def check_ranges(rule: Optimizer, shares: Options, **sizes: float) -> None:
    """Check that the `shares` are in [0, 1), and the `sizes` not negative."""
    for key, x in {**shares, **sizes}.items():
        if not x >= 0 or (key in shares and x >= 1):
            wanted = "in [0, 1)" if key in shares else "0 or more"
            raise ValueError(f"{type(rule).__name__}: {key} must be {wanted}, not {x}")


def zeros_for(value: Tensor, *names: str) -> State:
    return {name: _C.full_like(value, 0, None) for name in names}


def counted(state: State) -> State:
    return {**state, "steps": _C.full(0, "int64", ())}


class SGD(Optimizer):
    """Stochastic gradient descent, `w = w - lr * g`.

    Without weight decay, a gradient with sparse rows touches those rows alone.

    Args:
        learning_rate: A number, or a schedule of `optimizer.lr`.
        parameters: The tensors to train, or groups of them.
        weight_decay, grad_clip, multi_precision: As for `Optimizer`.

    Examples:
        >>> w = wherry.nn.Parameter([4.0])
        >>> optimizer = wherry.optimizer.SGD(0.25, parameters=[w])
        >>> w.square().sum().backward()
        >>> optimizer.step()
        >>> w.grad.tolist(), w.tolist()
        ([8.0], [2.0])
    """

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        parameters: Parameters | None = None,
        weight_decay: Decay = None,
        grad_clip: Clip | None = None,
        multi_precision: bool = True,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, multi_precision)

    def update(
        self, value: Tensor, grad: Tensor, state: State, rate: Tensor, options: Options
    ) -> Tensor:
        return value - rate * grad

    def _fused_update(self, slot: Slot, grad: Tensor, rate: Tensor, decay: SupportsFloat) -> None:
        _C.sgd_step(slot.parameter, slot.master, grad, rate, decay)


class Momentum(Optimizer):
    """Gradient descent along a decaying sum of the gradients.

    For a parameter `w` with gradient `g`, a step at the rate `lr` is::

        velocity = momentum * velocity + g
        w = w - lr * velocity

    Args:
        learning_rate: A number, or a schedule of `optimizer.lr`.
        momentum: The share of the velocity that a step keeps.
        parameters: The tensors to train, or groups of them.
        use_nesterov: Whether to step by `g + momentum * velocity` instead.
        weight_decay, grad_clip, multi_precision: As for `Optimizer`.
        rescale_grad: A positive factor on the gradient, but not on its L2 decay.
        use_multi_tensor: Changes nothing.
        lazy_mode: Whether a gradient with sparse rows updates those rows alone.

    Examples:
        >>> w = wherry.nn.Parameter([4.0])
        >>> optimizer = wherry.optimizer.Momentum(1.0, momentum=0.5, parameters=[w])
        >>> w.backward()  # a gradient of 1
        >>> for _ in range(3):
        ...     optimizer.step()
        ...     print(w.item())
        3.0
        1.5
        -0.25
    """

    default_options: ClassVar[Options] = {
        "momentum": 0.9,
        "use_nesterov": False,
        "rescale_grad": 1.0,
        "lazy_mode": False,
    }
    paddle_names: ClassVar[Names] = {"velocity": "velocity"}
    _momentum = Setting("momentum")
    _use_nesterov = Setting("use_nesterov")
    _rescale_grad = Setting("rescale_grad")

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        momentum: float = 0.9,
        parameters: Parameters | None = None,
        use_nesterov: bool = False,
        weight_decay: Decay = None,
        grad_clip: Clip | None = None,
        multi_precision: bool = True,
        rescale_grad: float = 1.0,
        use_multi_tensor: bool = False,
        name: str | None = None,
        *,
        lazy_mode: bool = False,
    ) -> None:
        check_ranges(self, {}, momentum=momentum)
        if not rescale_grad > 0:
            raise ValueError(f"Momentum: rescale_grad must be positive, not {rescale_grad}")
        super().__init__(
            learning_rate,
            parameters,
            weight_decay,
            grad_clip,
            multi_precision,
            momentum=momentum,
            use_nesterov=use_nesterov,
            rescale_grad=rescale_grad,
            lazy_mode=lazy_mode,
        )

    def init_state(self, value: Tensor, options: Options) -> State:
        return zeros_for(value, "velocity")

    def update(
        self, value: Tensor, grad: Tensor, state: State, rate: Tensor, options: Options
    ) -> Tensor:
        momentum, scale = float(options["momentum"]), options["rescale_grad"]
        grad = grad if scale == 1 else scale * grad
        state["velocity"] = momentum * state["velocity"] + grad
        step = grad + state["velocity"] * momentum if options["use_nesterov"] else state["velocity"]
        return value - rate * step

    def _kernel_rule(self, options: Options) -> Rule | None:
        return (
            "momentum",
            options["momentum"],
            options["rescale_grad"],
            bool(options["use_nesterov"]),
        )

    def _compute_update(
        self, writes: Writes, slot: Slot, grad: Tensor, rate: Tensor, decay: SupportsFloat
    ) -> None:
        """The decay joins the gradient before `update` rescales it, and must not be rescaled."""
        decay = float(decay) / slot.options["rescale_grad"]
        super()._compute_update(writes, slot, grad, rate, decay)


def _by_parts(function: Callable[..., Tensor], *operands: Tensor) -> Tensor:
    """Apply `function` to real operands, or to the real and the imaginary parts separately."""
    if not operands[0].is_complex():
        return function(*operands)
    return function(*map(_C.real, operands)) + 1j * function(*map(_C.imag, operands))


def adam_direction(grad: Tensor, state: State, options: Options) -> Tensor:
    """Advance Adam's state, and return its step for a rate of 1."""
    beta1, beta2, epsilon = (float(options[key]) for key in ("beta1", "beta2", "epsilon"))
    first = state["moment1"] = beta1 * state["moment1"] + (1 - beta1) * grad
    second = state["moment2"] = beta2 * state["moment2"] + (1 - beta2) * _by_parts(_C.square, grad)
    if "moment2_max" in state:
        second = state["moment2_max"] = _by_parts(_C.maximum, state["moment2_max"], second)
    state["steps"] = state["steps"] + 1
    steps = state["steps"].astype(first.real().dtype if first.is_complex() else first.dtype)
    first, second = first / (1 - beta1**steps), second / (1 - beta2**steps)
    return _by_parts(lambda m, v: m / (v.sqrt() + epsilon), first, second)


class Adam(Optimizer):
    """Steps by the gradient's moving mean over its root mean square (Kingma and Ba, 2015).

    For a parameter `w` with gradient `g`, step `t` at the rate `lr` is::

        m = beta1 * m + (1 - beta1) * g
        v = beta2 * v + (1 - beta2) * g**2
        w = w - lr * (m / (1 - beta1**t)) / (sqrt(v / (1 - beta2**t)) + epsilon)

    Args:
        learning_rate: A number, or a schedule of `optimizer.lr`.
        beta1, beta2: The shares of `m` and of `v` that a step keeps, in [0, 1).
        epsilon: Keeps the divisor above 0.
        parameters: The tensors to train, or groups of them.
        weight_decay: This times the parameter joins its gradient. See also `AdamW`.
        grad_clip, multi_precision: As for `Optimizer`.
        lazy_mode: Whether a gradient with sparse rows updates those rows alone.
        use_multi_tensor: Changes nothing.
        amsgrad: Whether the divisor comes from the largest `v` so far (Reddi, Kale and Kumar,
            2018).

    Examples:
        >>> w = wherry.nn.Parameter([1.0, 1.0])
        >>> optimizer = wherry.optimizer.Adam(0.1, parameters=[w])
        >>> w.backward(wherry.to_tensor([0.01, -100.0]))
        >>> optimizer.step()  # the first step is as long as the rate, whatever the gradient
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
        "moment1": "moment1",
        "moment2": "moment2",
        "moment2_max": "moment2_max",
        "steps": {"beta1_pow_acc": "beta1", "beta2_pow_acc": "beta2"},
    }
    _beta1 = Setting("beta1")
    _beta2 = Setting("beta2")
    _epsilon = Setting("epsilon")
    _lazy_mode = Setting("lazy_mode")
    _amsgrad = Fixed()

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-08,
        parameters: Parameters | None = None,
        weight_decay: Decay = None,
        grad_clip: Clip | None = None,
        lazy_mode: bool = False,
        multi_precision: bool = True,
        use_multi_tensor: bool = False,
        amsgrad: bool = False,
        name: str | None = None,
    ) -> None:
        if amsgrad:
            vars(self).update(_amsgrad=True, _fused_update=None)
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

    def _upgraded(self, state: dict[str, Any]) -> dict[str, Any]:
        state["_defaults"]["lazy_mode"] = state.pop("_lazy")
        return super()._upgraded(state)

    def init_state(self, value: Tensor, options: Options) -> State:
        largest = ["moment2_max"] if self._amsgrad else []
        return counted(zeros_for(value, "moment1", "moment2", *largest))

    def update(
        self, value: Tensor, grad: Tensor, state: State, rate: Tensor, options: Options
    ) -> Tensor:
        return value - rate * adam_direction(grad, state, options)

    def _kernel_rule(self, options: Options) -> Rule | None:
        return "amsgrad", options["beta1"], options["beta2"], options["epsilon"]

    def _fused_update(self, slot: Slot, grad: Tensor, rate: Tensor, decay: SupportsFloat) -> None:
        options = slot.options
        _C.adam_step(
            slot.parameter,
            slot.master,
            grad,
            rate,
            slot.state or self._state(slot),
            options["beta1"],
            options["beta2"],
            options["epsilon"],
            decay,
            self.decoupled_decay,
            options["lazy_mode"],
        )


class AdamW(Adam):
    """Adam whose weight decay shrinks the parameter itself (Loshchilov and Hutter, 2019).

    A step at the rate `lr` sets `w = w * (1 - lr * weight_decay)`, and then takes Adam's step.

    Args:
        learning_rate: A number, or a schedule of `optimizer.lr`.
        beta1, beta2, epsilon, lazy_mode, amsgrad: As for `Adam`.
        parameters: The tensors to train, or groups of them.
        weight_decay: A number or an `L2Decay`. A parameter's own `regularizer` joins its gradient
            besides.
        use_lowprecision_moment: Must be False.
        lr_ratio: Takes a parameter, and gives a factor for its rate.
        apply_decay_param_fun: Takes a parameter's name, such as `linear_0.b_0`, and says whether it
            decays.
        grad_clip, multi_precision: As for `Optimizer`.

    Examples:
        >>> w = wherry.nn.Parameter([10.0])
        >>> optimizer = wherry.optimizer.AdamW(0.1, parameters=[w], weight_decay=0.5)
        >>> w.backward()
        >>> optimizer.step()
        >>> round(w.item(), 4)  # 10 * 0.95 - 0.1
        9.4
    """

    decoupled_decay = True
    _weight_decay = Setting("weight_decay")
    _use_lowprecision_moment = Fixed()

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-08,
        parameters: Parameters | None = None,
        weight_decay: SupportsFloat = 0.01,
        use_lowprecision_moment: bool = False,
        lr_ratio: Callable[[Tensor], float] | None = None,
        apply_decay_param_fun: Callable[[str], bool] | None = None,
        grad_clip: Clip | None = None,
        lazy_mode: bool = False,
        multi_precision: bool = True,
        amsgrad: bool = False,
        name: str | None = None,
    ) -> None:
        if use_lowprecision_moment:
            raise NotImplementedError(
                "AdamW: use_lowprecision_moment cannot be True; the moments have 32 bits or more"
            )
        super().__init__(
            learning_rate,
            beta1,
            beta2,
            epsilon,
            parameters,
            weight_decay,
            grad_clip,
            lazy_mode,
            multi_precision,
            amsgrad=amsgrad,
        )
        self._apply_decay_param_fun, self._lr_ratio = apply_decay_param_fun, lr_ratio

    def _upgraded(self, state: dict[str, Any]) -> dict[str, Any]:
        """In release 0.1.0 a parameter's regularizer was its decoupled decay."""
        state["_apply_decay_param_fun"] = state.pop("_decays")
        for parameter, slot in state["_slots"]:
            if getattr(parameter, "regularizer", None) is not None:
                slot.options["weight_decay"], parameter.regularizer = slot.weight_decay, None
        return super()._upgraded(state)
