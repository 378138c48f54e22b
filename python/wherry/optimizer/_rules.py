"""The update rules."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, ClassVar, SupportsFloat

from .. import _C
from .._core.tensor import Tensor
from .._paddle.pdopt import Names
from ._base import Clip, Optimizer, Parameters
from ._groups import NotOffered, Options, Setting, Slot, State


class SGD(Optimizer):
    """Gradient descent."""

    def __init__(
        self,
        learning_rate: float = 0.001,
        parameters: Parameters | None = None,
        weight_decay: SupportsFloat | None = None,
        grad_clip: Clip | None = None,
        multi_precision: bool = True,
        *,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, multi_precision)

    def update(
        self, value: Tensor, grad: Tensor, state: State, rate: Tensor, options: Options
    ) -> Tensor:
        return value - rate * grad

    def _fused_update(self, slot: Slot, grad: Tensor, rate: Tensor, decay: SupportsFloat) -> None:
        _C.sgd_step(slot.parameter, slot.master, grad, rate, decay)


def _by_parts(function: Callable[..., Tensor], *operands: Tensor) -> Tensor:
    """Apply `function` to real operands, or to the real and the imaginary parts separately."""
    if not operands[0].is_complex():
        return function(*operands)
    return function(*map(_C.real, operands)) + 1j * function(*map(_C.imag, operands))


class Adam(Optimizer):
    """Adam (Kingma and Ba, 2015). `weight_decay` times the parameter joins its gradient.

    With `lazy_mode`, a gradient with sparse rows updates those rows alone.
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
        "steps": {"beta1_pow_acc": "beta1", "beta2_pow_acc": "beta2"},
    }
    _beta1 = Setting("beta1")
    _beta2 = Setting("beta2")
    _epsilon = Setting("epsilon")
    _lazy_mode = Setting("lazy_mode")
    _amsgrad = NotOffered()

    def __init__(
        self,
        learning_rate: float = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-08,
        parameters: Parameters | None = None,
        weight_decay: SupportsFloat | None = None,
        grad_clip: Clip | None = None,
        lazy_mode: bool = False,
        multi_precision: bool = True,
        *,
        name: str | None = None,
    ) -> None:
        if not (0 <= beta1 < 1 and 0 <= beta2 < 1 and epsilon >= 0):
            raise ValueError(
                f"{type(self).__name__}: beta1 ({beta1}) and beta2 ({beta2}) must be in [0, 1), "
                f"and epsilon ({epsilon}) not negative"
            )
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
        moments = {key: _C.full_like(value, 0, None) for key in ("moment1", "moment2")}
        return {**moments, "steps": _C.full(0, "int64", ())}

    def update(
        self, value: Tensor, grad: Tensor, state: State, rate: Tensor, options: Options
    ) -> Tensor:
        beta1, beta2, epsilon = (float(options[key]) for key in ("beta1", "beta2", "epsilon"))
        state["moment1"] = beta1 * state["moment1"] + (1 - beta1) * grad
        state["moment2"] = beta2 * state["moment2"] + (1 - beta2) * _by_parts(_C.square, grad)
        state["steps"] = state["steps"] + 1
        steps = state["steps"].astype(rate.dtype)
        first, second = state["moment1"] / (1 - beta1**steps), state["moment2"] / (1 - beta2**steps)
        return value - rate * _by_parts(lambda m, v: m / (v.sqrt() + epsilon), first, second)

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

    `apply_decay_param_fun` takes a parameter's name, such as `linear_0.b_0`, and says whether it
    decays. A parameter's own `regularizer` joins its gradient besides.
    """

    decoupled_decay = True
    _weight_decay = Setting("weight_decay")
    _lr_ratio = NotOffered()
    _use_lowprecision_moment = NotOffered()

    def __init__(
        self,
        learning_rate: float = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-08,
        parameters: Parameters | None = None,
        weight_decay: SupportsFloat = 0.01,
        *,
        apply_decay_param_fun: Callable[[str], bool] | None = None,
        grad_clip: Clip | None = None,
        lazy_mode: bool = False,
        multi_precision: bool = True,
        name: str | None = None,
    ) -> None:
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
        )
        self._apply_decay_param_fun = apply_decay_param_fun

    def _upgraded(self, state: dict[str, Any]) -> dict[str, Any]:
        """In release 0.1.0 a parameter's regularizer was its decoupled decay."""
        state["_apply_decay_param_fun"] = state.pop("_decays")
        for parameter, slot in state["_slots"]:
            if getattr(parameter, "regularizer", None) is not None:
                slot.options["weight_decay"], parameter.regularizer = slot.weight_decay, None
        return super()._upgraded(state)
