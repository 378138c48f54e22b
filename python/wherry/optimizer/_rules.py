"""The update rules."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, SupportsFloat

from .. import _C
from ..autograd import no_grad
from ._base import Clip, Decay, Optimizer, Parameters
from ._groups import NotOffered, Setting, Slot

if TYPE_CHECKING:
    from collections.abc import Callable

    from .._core.tensor import Tensor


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

    def _update(self, slot: Slot, grad: Tensor, rate: Tensor, regularizer: Decay) -> None:
        decay = slot.options["weight_decay"] if regularizer is None else regularizer
        _C.sgd_step(slot.parameter, slot.master, grad, rate, decay or 0.0)


def _with_l2(parameter: Tensor, grad: Tensor, decay: SupportsFloat) -> Tensor:
    if float(decay) == 0:
        return grad
    with no_grad():
        return (grad.to_dense() if parameter.is_dense() else grad) + parameter * float(decay)


class Adam(Optimizer):
    """Adam (Kingma and Ba, 2015). `weight_decay` times the parameter joins its gradient.

    With `lazy_mode`, a gradient with sparse rows updates those rows alone.
    """

    _STATE_NAMES = ("moment1", "moment2", "steps")
    _DECOUPLED = False
    _apply_decay_param_fun: Callable[[str], bool] | None = None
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

    def _new_state(self, parameter: Tensor) -> list[Tensor]:
        return _C.adam_init(parameter)

    def _update(self, slot: Slot, grad: Tensor, rate: Tensor, regularizer: Decay) -> None:
        options = slot.options
        decay = options["weight_decay"]
        if self._DECOUPLED:
            if regularizer is not None or self.regularization is not None:
                grad = _with_l2(
                    slot.parameter,
                    grad,
                    self.regularization if regularizer is None else regularizer,
                )
            decays = self._apply_decay_param_fun
            if decays is not None and not decays(slot.name):
                decay = 0.0
        elif regularizer is not None:
            decay = regularizer
        _C.adam_step(
            slot.parameter,
            slot.master,
            grad,
            rate,
            slot.state or self._state(slot),
            options["beta1"],
            options["beta2"],
            options["epsilon"],
            decay or 0.0,
            self._DECOUPLED,
            options["lazy_mode"],
        )


class AdamW(Adam):
    """Adam whose weight decay shrinks the parameter itself (Loshchilov and Hutter, 2019).

    `apply_decay_param_fun` takes a parameter's name, such as `linear_0.b_0`, and says whether it
    decays. A parameter's own `regularizer` joins its gradient besides.
    """

    _DECOUPLED = True
    regularization: Any = None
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
