"""What every optimizer shares: parameter groups, the learning rate, clipping and state."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, SupportsFloat, TypeAlias

from .. import _C, _mode
from .._parameter import ParamAttr
from .._place import HOST
from .._placing import Placed, beside, keep_on_host
from .._tensor import Tensor
from ..autograd import no_grad
from ..nn._layer import load_state
from . import _paddle

if TYPE_CHECKING:
    from .._program import Program
    from .._types import TensorLike

Pairs: TypeAlias = list[tuple[Tensor, Tensor]]
Parameters: TypeAlias = Iterable[Tensor] | Iterable[Mapping[str, Any]]
Clip: TypeAlias = Callable[[Pairs], Pairs]


@dataclass(eq=False)
class Slot:
    """One parameter, with its settings and what the optimizer remembers of it."""

    parameter: Tensor
    rate_factor: float
    weight_decay: float
    options: Mapping[str, Any]
    state: list[Tensor] = field(default_factory=list)


class Optimizer:
    """The base class of optimizers.

    `parameters` lists tensors, or groups: dicts with "params" and their own "weight_decay", a
    "learning_rate" that multiplies the optimizer's, or the rule's options.
    """

    _STATE_NAMES: tuple[str, ...] = ()

    def __init__(
        self,
        learning_rate: float,
        parameters: Parameters | None,
        weight_decay: SupportsFloat | None,
        grad_clip: Clip | None,
        **options: Any,
    ) -> None:
        if isinstance(parameters, Tensor | dict):
            raise TypeError(
                f"{type(self).__name__}: parameters must be a list of tensors or of groups"
            )
        if parameters is None and _mode.in_dynamic_mode():
            raise AttributeError(f"{type(self).__name__}: parameters must be given in eager mode")
        with _mode.eager(), Placed(HOST):
            self._rate = keep_on_host(_C.full(0, "float64", ()))
        self.set_lr(learning_rate)
        self._defaults = {"learning_rate": 1.0, "weight_decay": weight_decay, **options}
        self._grad_clip = grad_clip
        self._given = parameters is not None
        self._slots: dict[int, Slot] = {}
        for item in parameters or ():
            group = item if isinstance(item, Mapping) else {"params": [item]}
            unknown = group.keys() - self._defaults.keys() - {"params"}
            if unknown:
                raise ValueError(
                    f"{type(self).__name__}: a group has the unknown keys {sorted(unknown)}"
                )
            members = group["params"]
            for parameter in [members] if isinstance(members, Tensor) else members:
                self._slot(parameter, group)

    def __getstate__(self) -> dict[str, Any]:
        """The slots are keyed by their parameters' identities, which a copy does not keep."""
        return {**vars(self), "_slots": [(s.parameter, s) for s in self._slots.values()]}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _slots={id(p): slot for p, slot in state["_slots"]})
        keep_on_host(self._rate)

    def _slot(self, parameter: Tensor, group: Mapping[str, Any]) -> Slot:
        if not isinstance(parameter, Tensor):
            raise TypeError(
                f"{type(self).__name__}: a parameter must be a Tensor, not {parameter!r}"
            )
        if id(parameter) not in self._slots:
            options = {key: group.get(key, value) for key, value in self._defaults.items()}
            attr = getattr(parameter, "_attr", ParamAttr())
            decay = attr.regularizer or options["weight_decay"] or 0.0
            factor = attr.learning_rate * options["learning_rate"]
            self._slots[id(parameter)] = Slot(parameter, factor, float(decay), options)
        return self._slots[id(parameter)]

    def _new_state(self, parameter: Tensor) -> list[Tensor]:
        return []

    def _state(self, slot: Slot) -> list[Tensor]:
        """Return the state, which is made on first use and follows its parameter."""
        if not slot.state:
            with beside(slot.parameter):
                slot.state = self._new_state(slot.parameter)
        elif _C.place_of(slot.state[0]) != (site := _C.place_of(slot.parameter)):
            for tensor in slot.state:
                _C.move_to_place(tensor, *site)
        return slot.state

    def _update(self, slot: Slot, grad: Tensor, rate: Tensor) -> None:
        raise NotImplementedError("use SGD, Adam or AdamW")

    def _apply(self, pairs: Pairs) -> None:
        if self._grad_clip is not None:
            with no_grad():
                pairs = self._grad_clip(pairs)
        _C.all_or_nothing(self._update_each, pairs)

    def _update_each(self, pairs: Pairs) -> None:
        slots, update, rate = self._slots, self._update, self._rate
        for parameter, grad in pairs:
            slot = slots.get(id(parameter)) or self._slot(parameter, {})
            update(slot, grad, rate if slot.rate_factor == 1 else rate * slot.rate_factor)

    def _accumulated(self) -> Pairs:
        parameters = [slot.parameter for slot in self._slots.values()]
        pairs = [
            (p, g) for p in parameters if _C.requires_grad(p) and (g := _C.get_grad(p)) is not None
        ]
        for parameter in parameters if len(pairs) < len(parameters) else ():
            if getattr(parameter, "_superseded", False):
                raise RuntimeError(
                    f"step: Layer.to replaced parameter {parameter.name!r} by one of another "
                    "dtype; make the optimizer after that"
                )
        return pairs

    def step(self) -> None:
        """Update each parameter that has a gradient: all of them, or after an error none."""
        if not _mode.in_dynamic_mode():
            raise RuntimeError("step: inside a program, use minimize(loss)")
        self._apply(self._accumulated())

    def minimize(
        self,
        loss: Tensor,
        startup_program: Program | None = None,
        parameters: Sequence[Tensor] | None = None,
        no_grad_set: Iterable[Tensor | str] | None = None,
    ) -> tuple[list[object], Pairs]:
        """Append the backward pass and the update to the program; in eager mode, `step`.

        Inside `to_static` it takes the gradients itself, unless `backward` has done so.
        """
        if _mode.in_dynamic_mode() and (not _C.is_deferring() or _C.was_backpropagated(loss)):
            pairs = self._accumulated()
            self._apply(pairs)
            return [], pairs
        from ..static import append_backward

        own = [slot.parameter for slot in self._slots.values()] if self._given else None
        with _mode.program_guard(_mode.default_main_program(), startup_program):
            pairs = append_backward(loss, own if parameters is None else parameters, no_grad_set)
            if not pairs:
                raise ValueError("minimize: loss depends on no trainable parameter")
            self._apply(pairs)
            self._reset_at_startup([self._slot(parameter, {}) for parameter, _ in pairs])
        return [], pairs

    def _reset_at_startup(self, slots: list[Slot]) -> None:
        for slot in slots if _mode.state.static and _mode.state.watch_layer is None else ():
            with _mode.starting_up():
                for tensor in slot.state:
                    _C.assign(tensor, 0)

    def clear_grad(self, set_to_zero: bool = True) -> None:
        """Reset the parameters' gradients to zeros, or to None."""
        for slot in self._slots.values():
            _C.clear_grad(slot.parameter, set_to_zero)

    clear_gradients = clear_grad

    def get_lr(self) -> float:
        """Return the learning rate."""
        return float(self._rate)

    def set_lr(self, value: float) -> None:
        """Set the learning rate, also for programs that are already built."""
        if not 0 <= value < float("inf"):
            raise ValueError(
                f"{type(self).__name__}: learning_rate must be finite and not negative, not {value}"
            )
        self._rate.set_value(float(value))

    def state_dict(self) -> dict[str, Tensor]:
        """Return what the optimizer remembers, keyed by each parameter's position."""
        for slot in self._slots.values() if self._STATE_NAMES else ():
            self._state(slot)
            _paddle.label(slot)
        return {
            f"{position}.{name}": tensor
            for position, slot in enumerate(self._slots.values())
            for name, tensor in zip(self._STATE_NAMES, self._state(slot), strict=True)
        }

    def set_state_dict(self, state_dict: Mapping[str, TensorLike]) -> None:
        """Take up a state from `state_dict`, or one that Paddle saved."""
        state_dict = {key: x for key, x in state_dict.items() if key != _paddle.SCHEDULE}
        if self._STATE_NAMES and _paddle.is_from_paddle(state_dict):
            state_dict = _paddle.from_paddle(state_dict, list(self._slots.values()))
        own = self.state_dict()
        if own.keys() != state_dict.keys():
            raise ValueError(
                f"set_state_dict: the states differ in {sorted(own.keys() ^ state_dict.keys())}"
            )
        load_state("set_state_dict", own, state_dict)
