"""What every optimizer shares: parameter groups, the learning rate, clipping and state."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, SupportsFloat, TypeAlias

from .. import _C
from .._core import modes as _mode
from .._core.places import HOST
from .._core.tensor import Tensor
from .._core.transfer import DeviceGuard as Placed
from .._core.transfer import device_guard as beside
from .._core.transfer import keep_on_host
from ..autograd import no_grad
from ..nn.layer._state import load_state
from . import _paddle
from ._groups import Group, Setting, Slot, members, snapshot

if TYPE_CHECKING:
    from .._core.programs import Program
    from .._core.types import TensorLike

Pairs: TypeAlias = list[tuple[Tensor, Tensor]]
Parameters: TypeAlias = Iterable[Tensor] | Iterable[Mapping[str, Any]]
Decay: TypeAlias = SupportsFloat | None
Clip: TypeAlias = Callable[[Pairs], Pairs]


def _version(x: Tensor) -> tuple[int, int]:
    return _C.storage_address(x), _C.data_version(x)


class Optimizer:
    """The base class of optimizers.

    `parameters` lists tensors, or groups: dicts with "params" and their own "weight_decay" or
    "grad_clip", a "learning_rate" that multiplies the optimizer's, or the rule's options. Each step
    reads the settings anew, and the groups from `_param_groups`.

    A float16 or bfloat16 parameter is trained through float32 master weights, unless
    `multi_precision` is False. An element that is given another value goes on from that value.
    """

    _STATE_NAMES: tuple[str, ...] = ()
    regularization: Any = Setting("weight_decay")
    _grad_clip = Setting("grad_clip")
    _multi_precision = Setting("multi_precision")
    _last_read: list[Any] | None = None  # the groups and the defaults, as `_read_groups` saw them

    def __init__(
        self,
        learning_rate: float,
        parameters: Parameters | None,
        weight_decay: SupportsFloat | None,
        grad_clip: Clip | None,
        multi_precision: bool = True,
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
        self._defaults = {
            "learning_rate": 1.0,
            "weight_decay": weight_decay,
            "grad_clip": grad_clip,
            "multi_precision": multi_precision,
            **options,
        }
        self._given = parameters is not None
        self._param_groups: list[Any] = [
            Group(item, self._defaults) if isinstance(item, Mapping) else item
            for item in parameters or ()
        ]
        self._slots: dict[int, Slot] = {}
        self._removed: list[Slot] = []  # their state waits, in case they come back
        self._read_groups()
        for slot in self._slots.values():
            if not hasattr(decay := slot.options["weight_decay"] or 0.0, "__float__"):
                raise TypeError(
                    f"{type(self).__name__}: weight_decay must be a number or an L2Decay, not "
                    f"{decay!r}"
                )

    def __getstate__(self) -> dict[str, Any]:
        """The slots are keyed by their parameters' identities, which a copy does not keep."""
        slots = self._read_groups()
        for slot in slots:
            self._follow_entries(slot)
        return {**vars(self), "_slots": [(slot.name, slot) for slot in slots], "_last_read": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "_param_groups" not in state:
            state = self._upgraded(dict(state))
        vars(self).update(state, _slots={id(slot.parameter): slot for _, slot in state["_slots"]})
        for name, slot in state["_slots"]:
            slot.renamed, slot.loaded_at = (slot.parameter.name, name), None
            slot.entries = None
            self._follow_entries(slot)
        keep_on_host(self._rate)

    def _upgraded(self, state: dict[str, Any]) -> dict[str, Any]:
        """Release 0.1.0 pickled no groups, but each parameter's settings in its slot."""
        slots = [slot for _, slot in state["_slots"]]
        defaults, groups = state["_defaults"], []
        for slot in slots:
            own = {key: value for key, value in slot.options.items() if value != defaults[key]}
            groups.append(Group({"params": [slot.parameter], **own}, defaults))
            del slot.rate_factor, slot.weight_decay
        defaults.update(grad_clip=state.pop("_grad_clip"), multi_precision=True)
        return state | {
            "_param_groups": groups,
            "_slots": [(slot.parameter.name, slot) for slot in slots],
            "_removed": [],
        }

    @property
    def _learning_rate(self) -> float:
        return self.get_lr()

    @_learning_rate.setter
    def _learning_rate(self, value: float) -> None:
        self.set_lr(value)

    @property
    def _parameter_list(self) -> list[Any]:
        return self._param_groups

    @_parameter_list.setter
    def _parameter_list(self, value: Parameters) -> None:
        self._param_groups = value if isinstance(value, list) else list(value)

    @property
    def _master_weights(self) -> dict[str, Tensor]:
        slots = self._read_groups()
        return {s.parameter.name: x for s in slots if (x := self._current_master(s)) is not None}

    def _add_param_group(self, param_group: Mapping[str, Any]) -> None:
        self._param_groups.append(Group(param_group, self._defaults))
        try:
            self._read_groups()
        except (TypeError, ValueError):
            self._param_groups.pop()
            raise

    def _read_groups(self) -> Iterable[Slot]:
        """Return a slot for each parameter that `_param_groups` lists now, with its settings."""
        if _C.has_same_items([self._defaults, self._param_groups], self._last_read):
            return self._slots.values()
        if not isinstance(self._param_groups, list):
            self._param_groups = list(self._param_groups)
        known = {id(slot.parameter): slot for slot in self._removed} | self._slots
        slots: dict[int, Slot] = {}
        for parameters, options in members(type(self).__name__, self._param_groups, self._defaults):
            for parameter in parameters:
                if (key := id(parameter)) not in slots:
                    slot = slots[key] = known.get(key) or self._new_slot(parameter)
                    slot.options = options
        self._removed = [known[key] for key in known.keys() - slots.keys()]
        self._slots, self._members = slots, [slot.parameter for slot in slots.values()]
        settings = [self._defaults, *(slot.options for slot in slots.values())]
        self._clips = any(options["grad_clip"] is not None for options in settings)
        self._last_read = [dict(self._defaults), snapshot(self._param_groups)]
        return slots.values()

    def _new_slot(self, parameter: Tensor) -> Slot:
        if not isinstance(parameter, Tensor):
            raise TypeError(
                f"{type(self).__name__}: a parameter must be a Tensor, not {parameter!r}"
            )
        return Slot(parameter, self._defaults)

    def _slot(self, parameter: Tensor) -> Slot:
        """Return the slot of a parameter, which joins the optimizer if it is new."""
        if id(parameter) not in self._slots:
            self._slots[id(parameter)] = self._new_slot(parameter)
            self._param_groups.append(parameter)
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

    def _follow_entries(self, slot: Slot) -> None:
        """Keep the state with its positions, when a sparse parameter is given other entries."""
        new, old = slot.parameter, slot.entries
        if _C.pattern_address(new) == (0 if old is None else _C.pattern_address(old)):
            return
        with _mode.eager():
            if old is not None and new.is_sparse() and old.shape == new.shape:
                slot.state = [
                    _C.values_at(old.with_values(x), new).clone() if x.ndim else x
                    for x in slot.state
                ]
                slot.master = None
            slot.entries = (
                new.with_values(_C.full_like(new.values(), 0, "bool")) if new.is_sparse() else None
            )

    def _master(self, slot: Slot) -> Tensor | None:
        """Return the master weights, if it is to have any. They too follow the parameter."""
        wanted = slot.options["multi_precision"]
        slot.master = _C.master_for(slot.parameter, slot.master) if wanted else None
        return slot.master

    def _current_master(self, slot: Slot) -> Tensor | None:
        """Return the master weights for a reader, with what was written to the parameter.

        Ones that were just loaded are left alone, since the parameter may be loaded next.
        """
        master = self._master(slot)
        if master is not None and slot.loaded_at != _version(slot.parameter):
            with _mode.eager():
                _C.master_refresh(slot.parameter, master)
        return master

    def _update(self, slot: Slot, grad: Tensor, rate: Tensor, regularizer: Decay) -> None:
        """Take one parameter's step. `regularizer` is its own."""
        raise NotImplementedError("use SGD, Adam or AdamW")

    def _clipped(self, pairs: Pairs) -> Pairs:
        """Clip together all the gradients whose groups have the same clip."""
        by_clip: dict[int, tuple[Clip | None, Pairs]] = {}
        for pair in pairs:
            clip = self._slot(pair[0]).options["grad_clip"]
            by_clip.setdefault(id(clip), (clip, []))[1].append(pair)
        with no_grad():
            parts = [part if clip is None else clip(part) for clip, part in by_clip.values()]
        return [pair for part in parts for pair in part]

    def _apply(self, pairs: Pairs) -> None:
        _C.all_or_nothing(self._update_each, self._clipped(pairs) if self._clips else pairs)

    def _update_each(self, pairs: Pairs) -> None:
        slots, update, rate = self._slots, self._update, self._rate
        for parameter, grad in pairs:
            slot = slots.get(id(parameter)) or self._slot(parameter)
            if _C.layout(parameter):
                self._follow_entries(slot)
            options = slot.options
            factor = options["learning_rate"]
            if own := getattr(parameter, "optimize_attr", None):
                factor = factor * own.get("learning_rate", 1.0)
            wanted = options["multi_precision"]  # `_master`, without the cost of a call
            slot.master = _C.master_for(parameter, slot.master) if wanted else None
            regularizer = getattr(parameter, "regularizer", None)
            update(slot, grad, rate if factor == 1.0 else rate * factor, regularizer)

    def _accumulated(self, given: Iterable[Tensor] | None = None) -> Pairs:
        self._read_groups()
        parameters = list({id(p): p for p in given}.values()) if given else self._members
        grads = _C.trained_grads(parameters)
        pairs = [(p, g) for i, p in enumerate(parameters) if (g := grads[i]) is not None]
        for parameter in parameters if len(pairs) < len(parameters) else ():
            if getattr(parameter, "_superseded", False):
                raise RuntimeError(
                    f"step: Layer.to replaced parameter {parameter.name!r} by one of another "
                    "dtype; make the optimizer after that"
                )
        return pairs

    def _has_grads(self, given: Iterable[Tensor] | None) -> bool:
        parameters = given or [slot.parameter for slot in self._read_groups()]
        return any(_C.requires_grad(p) and _C.stored_grad(p) is not None for p in parameters)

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

        Inside `to_static` it takes the gradients itself, if no parameter has one.
        """
        if _mode.in_dynamic_mode() and (not _C.is_deferring() or self._has_grads(parameters)):
            pairs = self._accumulated(parameters)
            self._apply(pairs)
            return [], pairs
        from ..static import append_backward

        slots = self._read_groups()
        own = [slot.parameter for slot in slots] if self._given else None
        with _mode.program_guard(_mode.default_main_program(), startup_program):
            pairs = append_backward(loss, own if parameters is None else parameters, no_grad_set)
            if not pairs:
                raise ValueError("minimize: loss depends on no trainable parameter")
            self._apply(pairs)
            self._reset_at_startup([self._slot(parameter) for parameter, _ in pairs])
        return [], pairs

    def _reset_at_startup(self, slots: list[Slot]) -> None:
        for slot in slots if _mode.state.static and _mode.state.watch_layer is None else ():
            with _mode.starting_up():
                # Master weights of zero give way to whatever value the parameter has.
                for tensor in slot.state + ([] if slot.master is None else [slot.master]):
                    _C.assign(tensor, 0)

    def clear_grad(self, set_to_zero: bool = True) -> None:
        """Reset the parameters' gradients to zeros, or to None."""
        self._read_groups()
        _C.clear_grads(self._members, set_to_zero)

    clear_gradients = clear_grad

    def get_lr(self) -> float:
        """Return the learning rate."""
        return float(self._rate)

    def set_lr(self, value: float) -> None:
        """Set the learning rate, also for programs that are already built."""
        if not hasattr(value, "__float__"):
            raise TypeError(f"{type(self).__name__}: learning_rate must be a number, not {value!r}")
        if not 0 <= value < float("inf"):
            raise ValueError(
                f"{type(self).__name__}: learning_rate must be finite and not negative, not {value}"
            )
        self._rate.set_value(float(value))

    def _entries(self, master_of: Callable[[Slot], Tensor | None]) -> dict[str, Tensor]:
        entries = {}
        for position, slot in enumerate(self._read_groups()):
            self._follow_entries(slot)
            state = self._state(slot) if self._STATE_NAMES else []
            for name, tensor in zip(self._STATE_NAMES, state, strict=True):
                entries[f"{position}.{name}"] = tensor
            if (master := master_of(slot)) is not None:
                entries[f"{position}.master"] = master
            _paddle.label(slot)
        return entries

    def state_dict(self) -> dict[str, Tensor]:
        """Return what the optimizer remembers, keyed by each parameter's position."""
        return self._entries(self._current_master)

    def set_state_dict(self, state_dict: Mapping[str, TensorLike]) -> None:
        """Take up a state from `state_dict`, or one that Paddle saved.

        Master weights that it lacks start from the parameters, which may be loaded before or after.
        """
        own = self._entries(self._master)
        slots = list(self._slots.values())
        given = {key: x for key, x in state_dict.items() if key != _paddle.SCHEDULE}
        if _paddle.is_from_paddle(given):
            given = _paddle.from_paddle(given, slots)
        optional = {f"{position}.master": slot for position, slot in enumerate(slots)}
        if differing := (own.keys() ^ given.keys()) - optional.keys():
            raise ValueError(f"set_state_dict: the states differ in {sorted(differing, key=str)}")
        for key in (own.keys() & optional.keys()) - given.keys():
            given[key] = _C.master_for(optional[key].parameter, None)  # type: ignore[assignment]
        load_state("set_state_dict", own, given)
        for slot in slots:
            slot.loaded_at = _version(slot.parameter)
