"""What an optimizer keeps between steps, and how that is saved and loaded."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, ClassVar, TypeAlias

from .. import _C
from .._core import modes as _mode
from .._core.conversion import widened
from .._core.tensor import Tensor
from .._core.transfer import device_guard, keep_on_host
from .._paddle import pdopt
from ..autograd import no_grad
from ..nn.layer._state import load_state
from ._groups import Group, Options, Slot, State, members, snapshot
from .lr import LRScheduler

Parameters: TypeAlias = Iterable[Tensor] | Iterable[Mapping[str, Any]]
Rate: TypeAlias = float | LRScheduler


def _version(x: Tensor) -> tuple[int, int]:
    return _C.storage_address(x), _C.data_version(x)


class Stateful:
    """The part of `Optimizer` that holds its groups, each parameter's state, and its rate."""

    paddle_names: ClassVar[pdopt.Names] = {}

    # One call that does the work of `update` in place, from a state that starts as zeros.
    _fused_update: ClassVar[Callable[..., None] | None] = None
    _schedule: LRScheduler | None = None
    _last_read: list[Any] | None = None  # a snapshot, with which `_read_groups` detects changes
    _rate: Tensor
    _defaults: dict[str, Any]
    _param_groups: list[Any]
    _slots: dict[int, Slot]
    _removed: list[Slot]  # kept so that a parameter added again has its state

    def init_state(self, value: Tensor, options: Options) -> State:
        raise NotImplementedError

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
            "_clips_across_groups": True,
        }

    @property
    def _learning_rate(self) -> Rate:
        return self.get_lr() if self._schedule is None else self._schedule

    @_learning_rate.setter
    def _learning_rate(self, value: Rate) -> None:
        if not isinstance(value, LRScheduler):
            self._write_rate(value)
        if (old := self._schedule) is not None:
            old._optimizer_rates = tuple(
                rate for rate in old._optimizer_rates if rate is not self._rate
            )
        self._schedule = value if isinstance(value, LRScheduler) else None
        if self._schedule is not None:
            self._schedule._optimizer_rates += (self._rate,)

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

    @property
    def _accumulators(self) -> dict[str, dict[str, Tensor]]:
        """The state so far, by Paddle's name and the parameter's. No powers of betas are kept."""
        found: dict[str, dict[str, Tensor]] = {}
        for slot in self._read_groups():
            for key, x in (slot.state or {}).items():
                if isinstance(kind := self.paddle_names.get(key), str):
                    found.setdefault(kind, {})[slot.parameter.name] = x
        return found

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
                if (key := id(parameter)) not in slots and not getattr(
                    parameter, "_is_statistic", False
                ):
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

    def _initial_state(self, slot: Slot) -> State:
        with no_grad(), device_guard(slot.parameter):
            values = slot.parameter.values() if slot.parameter.is_sparse() else slot.parameter
            state = self.init_state(widened(values.detach()), slot.options)
            if not isinstance(state, dict) or not all(
                isinstance(key, str) and key != "master" and isinstance(x, Tensor) and x.is_dense()
                for key, x in state.items()
            ):
                raise TypeError(
                    f"{type(self).__name__}: init_state must return a dict of dense tensors, by "
                    f"names other than 'master', not {state!r}"
                )
            # A user's tensors may share memory with each other, or with the parameter.
            return state if self._fused_update else {key: x.clone() for key, x in state.items()}

    def _state(self, slot: Slot) -> State:
        """Return the state, on its parameter's device. It is made on first use."""
        if slot.state is None:
            with _mode.eager():
                slot.state = self._initial_state(slot)
        site = _C.place_of(slot.parameter)
        for tensor in slot.state.values():
            if _C.place_of(tensor) != site:
                _C.move_to_place(tensor, *site)
        return slot.state

    def _follow_entries(self, slot: Slot) -> None:
        """When a sparse parameter's pattern changes, keep the state of the positions that stay."""
        new, old = slot.parameter, slot.entries
        if _C.pattern_address(new) == (0 if old is None else _C.pattern_address(old)):
            return
        with _mode.eager():
            if old is not None and new.is_sparse() and old.shape == new.shape:

                def carried(x: Tensor, initial: Tensor) -> Tensor:
                    stays = _C.values_at(old.with_values(_C.full_like(x, 1, None)), new) != 0
                    return _C.where(stays, _C.values_at(old.with_values(x), new), initial)

                if slot.state:
                    initial, state = self._initial_state(slot), self._state(slot)
                    slot.state = {
                        key: carried(x, initial[key]) if x.ndim else x for key, x in state.items()
                    }
                slot.master = None
            slot.entries = (
                new.with_values(_C.full_like(new.values(), 0, "bool")) if new.is_sparse() else None
            )

    def _master(self, slot: Slot) -> Tensor | None:
        """Return the master weights, on the parameter's device, or None if it needs none."""
        wanted = slot.options["multi_precision"]
        slot.master = _C.master_for(slot.parameter, slot.master) if wanted else None
        return slot.master

    def _current_master(self, slot: Slot) -> Tensor | None:
        """Return the master weights, refreshed with any outside writes to the parameter.

        Ones that were just loaded are left alone, since the parameter may be loaded next.
        """
        master = self._master(slot)
        if master is not None and slot.loaded_at != _version(slot.parameter):
            with _mode.eager():
                _C.master_refresh(slot.parameter, master)
        return master

    def get_lr(self) -> float:
        """Return the learning rate."""
        return float(self._rate)

    def set_lr(self, value: float) -> None:
        """Set the learning rate, also for programs that are already built."""
        if self._schedule is not None:
            raise RuntimeError(
                f"set_lr: the rate follows a {type(self._schedule).__name__}, and so cannot be "
                f"set to {value!r}"
            )
        self._write_rate(value)

    def set_lr_scheduler(self, scheduler: LRScheduler) -> None:
        """Follow `scheduler` from now on, also in programs that are already built."""
        if not isinstance(scheduler, LRScheduler):
            raise TypeError(
                f"set_lr_scheduler: scheduler must be an LRScheduler, not {scheduler!r}"
            )
        self._learning_rate = scheduler

    def _write_rate(self, value: float) -> None:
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
            for name, tensor in self._state(slot).items():
                entries[f"{position}.{name}"] = tensor
            if (master := master_of(slot)) is not None:
                entries[f"{position}.master"] = master
            pdopt.label(slot, self.paddle_names)
        return entries

    def state_dict(self) -> dict[str, Any]:
        """Return the state and the master weights, by position, and the schedule's place.

        A key such as "0.velocity" begins with the parameter's position. The schedule's place is
        under "LR_Scheduler". The parameters themselves are not included.
        """
        schedule = {} if self._schedule is None else {pdopt.SCHEDULE: self._schedule.state_dict()}
        return {**self._entries(self._current_master), **schedule}

    @contextmanager
    def _schedule_at(self, state: Mapping[str, Any] | None) -> Iterator[None]:
        """Load the schedule's state, if there are both, and undo that if the block fails."""
        if self._schedule is None or state is None:
            yield
            return
        before = self._schedule.state_dict()
        try:
            self._schedule.set_state_dict(state)
            yield
        except Exception:
            self._schedule.set_state_dict(before)
            raise

    def set_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Load a state from `state_dict`, or one that Paddle saved.

        Master weights that it lacks start from the parameters, which may be loaded before or after.
        """
        own = self._entries(self._master)
        slots = list(self._slots.values())
        given = {key: x for key, x in state_dict.items() if key != pdopt.SCHEDULE}
        if pdopt.is_from_paddle(given, self.paddle_names):
            with _mode.eager():
                given = pdopt.from_paddle(given, slots, self.paddle_names, self._initial_state)
        optional = {f"{position}.master": slot for position, slot in enumerate(slots)}
        if differing := (own.keys() ^ given.keys()) - optional.keys():
            raise ValueError(f"set_state_dict: the states differ in {sorted(differing, key=str)}")
        for key in (own.keys() & optional.keys()) - given.keys():
            given[key] = _C.master_for(optional[key].parameter, None)
        with self._schedule_at(state_dict.get(pdopt.SCHEDULE)):
            load_state("set_state_dict", own, given)
        for slot in slots:
            slot.loaded_at = _version(slot.parameter)

    load_state_dict = set_state_dict
