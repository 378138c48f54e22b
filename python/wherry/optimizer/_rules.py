"""The update rules."""

from __future__ import annotations

from typing import TYPE_CHECKING, SupportsFloat

from .. import _C
from ._base import Clip, Optimizer, Parameters, Slot

if TYPE_CHECKING:
    from collections.abc import Callable

    from .._tensor import Tensor


class SGD(Optimizer):
    """Gradient descent."""

    def __init__(
        self,
        learning_rate: float = 0.001,
        parameters: Parameters | None = None,
        weight_decay: SupportsFloat | None = None,
        grad_clip: Clip | None = None,
        *,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameters, weight_decay, grad_clip)

    def _update(self, slot: Slot, grad: Tensor, rate: Tensor) -> None:
        _C.sgd_step(slot.parameter, grad, rate, slot.weight_decay)


class Adam(Optimizer):
    """Adam (Kingma and Ba, 2015). `weight_decay` times the parameter joins its gradient.

    With `lazy_mode`, a gradient with sparse rows updates those rows alone.
    """

    _STATE_NAMES = ("moment1", "moment2", "steps")
    _DECOUPLED = False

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
        *,
        name: str | None = None,
    ) -> None:
        self._lazy = lazy_mode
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
            beta1=beta1,
            beta2=beta2,
            epsilon=epsilon,
        )

    def _new_state(self, parameter: Tensor) -> list[Tensor]:
        return _C.adam_init(parameter)

    def _decay(self, slot: Slot) -> float:
        return slot.weight_decay

    def _update(self, slot: Slot, grad: Tensor, rate: Tensor) -> None:
        options = slot.options
        _C.adam_step(
            slot.parameter,
            grad,
            rate,
            self._state(slot),
            options["beta1"],
            options["beta2"],
            options["epsilon"],
            self._decay(slot),
            self._DECOUPLED,
            self._lazy,
        )


class AdamW(Adam):
    """Adam whose weight decay shrinks the parameter itself (Loshchilov and Hutter, 2019)."""

    _DECOUPLED = True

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
        name: str | None = None,
    ) -> None:
        super().__init__(
            learning_rate, beta1, beta2, epsilon, parameters, weight_decay, grad_clip, lazy_mode
        )
        self._decays = apply_decay_param_fun

    def _decay(self, slot: Slot) -> float:
        return (
            slot.weight_decay if self._decays is None or self._decays(slot.parameter.name) else 0.0
        )
