"""The base class: everything about an optimizer but its update rule."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, ClassVar, SupportsFloat, TypeAlias

from .. import _C
from .._core import modes as _mode
from .._core.conversion import widened
from .._core.places import HOST
from .._core.programs import Program
from .._core.tensor import Tensor
from .._core.transfer import DeviceGuard, device_guard, keep_on_host
from .._paddle import pdopt
from ..autograd import no_grad
from ..nn.clip import ClipGradByGlobalNorm
from ..nn.layer._state import load_state
from ..regularizer import L1Decay
from ._groups import Group, Options, Setting, Slot, State, members, snapshot
from .lr import LRScheduler

Pairs: TypeAlias = list[tuple[Tensor, Tensor]]
Parameters: TypeAlias = Iterable[Tensor] | Iterable[Mapping[str, Any]]
Rate: TypeAlias = float | LRScheduler
Decay: TypeAlias = SupportsFloat | L1Decay | None
Clip: TypeAlias = Callable[[Pairs], Pairs]
# Each parameter's results, by the address of its memory: the target, its rows and the new values.
Writes: TypeAlias = dict[int, list[tuple[Tensor, Tensor | None, Tensor]]]
_COMMON_SETTINGS = {"params", "learning_rate", "weight_decay", "grad_clip", "multi_precision"}


def _version(x: Tensor) -> tuple[int, int]:
    return _C.storage_address(x), _C.data_version(x)


def _regularized(slot: Slot, grad: Tensor, decay: SupportsFloat | L1Decay) -> Tensor:
    """Add the penalty's gradient; in lazy mode, to the rows that a row-sparse `grad` has."""
    coeff = decay._coeff if isinstance(decay, L1Decay) else float(decay)
    if coeff == 0:
        return grad

    def slope(x: Tensor) -> Tensor:
        return (_C.sign(x) if isinstance(decay, L1Decay) else x) * coeff

    with no_grad():
        if slot.parameter.is_sparse():
            return grad + slope(slot.parameter)
        if slot.options.get("lazy_mode") and grad.is_sparse_coo() and grad.sparse_dim() == 1:
            grad = grad.coalesce()
            rows = _C.index_select(slot.parameter, grad.indices()[0], 0)
            return grad.with_values(grad.values() + slope(rows))
        return grad.to_dense() + slope(slot.parameter)


class Optimizer:
    """The base class of optimizers. A subclass defines `update`, and `init_state` if it has state.

    `parameters` lists tensors, or groups: dicts with "params" and their own "weight_decay" or
    "grad_clip", a "learning_rate" that multiplies the optimizer's, or the rule's options. Each step
    reads the settings anew, and the groups from `_param_groups`.

    A float16 or bfloat16 parameter is trained through float32 master weights, unless
    `multi_precision` is False. A value written to the parameter overrides its master's.

    Attributes:
        default_options: The rule's options, which the constructor and each group may set. With
            "lazy_mode" true, a row-sparse gradient updates only its rows.
        ignores_zero_grad: Whether a zero gradient leaves an element and its state unchanged. A
            row-sparse gradient then updates only its rows, unless there is weight decay.
        decoupled_decay: Whether `weight_decay` shrinks the value, instead of joining the gradient.
        paddle_names: Paddle's name for each tensor of the state, for its `.pdopt` files. For a
            count of steps that Paddle keeps as powers, a dict from each power's name to its option.

    Examples:
        >>> class HeavyBall(Optimizer):
        ...     default_options = {"momentum": 0.5}
        ...
        ...     def init_state(self, value, options):
        ...         return {"velocity": wherry.zeros_like(value)}
        ...
        ...     def update(self, value, grad, state, rate, options):
        ...         state["velocity"] = options["momentum"] * state["velocity"] + grad
        ...         return value - rate * state["velocity"]
        >>> w = wherry.nn.Parameter([4.0])
        >>> optimizer = HeavyBall(1.0, [w])
        >>> w.backward()
        >>> optimizer.step()
        >>> optimizer.step()
        >>> w.tolist()
        [1.5]
    """

    default_options: ClassVar[Options] = {}
    ignores_zero_grad: ClassVar[bool] = False
    decoupled_decay: ClassVar[bool] = False
    paddle_names: ClassVar[pdopt.Names] = {}

    # One call that does the work of `update` in place, from a state that starts as zeros.
    _fused_update: ClassVar[Callable[..., None] | None] = None
    regularization: Any = Setting("weight_decay")
    _apply_decay_param_fun: Callable[[str], bool] | None = None
    _lr_ratio: Callable[[Tensor], float] | None = None
    _schedule: LRScheduler | None = None
    _clips_across_groups = False  # as one that release 0.1.0 pickled does
    _grad_clip = Setting("grad_clip")
    _multi_precision = Setting("multi_precision")
    _last_read: list[Any] | None = None  # a snapshot, with which `_read_groups` detects changes

    def __init_subclass__(cls, **kwargs: Any) -> None:
        """A fused update stands for its own class's hooks, so overriding either turns it off."""
        super().__init_subclass__(**kwargs)
        if taken := sorted(cls.default_options.keys() & _COMMON_SETTINGS):
            raise TypeError(
                f"{cls.__name__}: default_options cannot hold {taken}, which every optimizer has; "
                "give other defaults in __init__"
            )
        rule = next(base for base in cls.__mro__ if vars(base).keys() & {"init_state", "update"})
        cls._fused_update = vars(rule).get("_fused_update")
        if cls.decoupled_decay and isinstance(cls.regularization, Setting):
            cls.regularization = None  # a default regularizer, apart from `weight_decay`

    def __init__(
        self,
        learning_rate: Rate,
        parameters: Parameters | None = None,
        weight_decay: Decay = None,
        grad_clip: Clip | None = None,
        multi_precision: bool = True,
        *,
        name: str | None = None,
        **options: Any,
    ) -> None:
        if unknown := sorted(options.keys() - self.default_options.keys()):
            raise TypeError(
                f"{type(self).__name__}: {unknown} are not among its options, "
                f"{list(self.default_options)}"
            )
        if isinstance(parameters, Tensor | dict):
            raise TypeError(
                f"{type(self).__name__}: parameters must be a list of tensors or of groups"
            )
        if parameters is None and _mode.in_dynamic_mode():
            raise AttributeError(f"{type(self).__name__}: parameters must be given in eager mode")
        with _mode.eager(), DeviceGuard(HOST):
            self._rate = keep_on_host(_C.full(0, "float64", ()))
        self._learning_rate = learning_rate
        self._defaults = {
            "learning_rate": 1.0,
            "weight_decay": weight_decay,
            "grad_clip": grad_clip,
            "multi_precision": multi_precision,
            **self.default_options,
            **options,
        }
        self._given = parameters is not None
        self._param_groups: list[Any] = [
            Group(item, self._defaults) if isinstance(item, Mapping) else item
            for item in parameters or ()
        ]
        self._slots: dict[int, Slot] = {}
        self._removed: list[Slot] = []  # kept so that a parameter added again has its state
        self._read_groups()
        for slot in self._slots.values():
            decay = slot.options["weight_decay"] or 0.0
            joins = isinstance(decay, L1Decay) and not self.decoupled_decay
            if not joins and not hasattr(decay, "__float__"):
                kinds = "" if self.decoupled_decay else ", an L1Decay"
                raise TypeError(
                    f"{type(self).__name__}: weight_decay must be a number{kinds} or an L2Decay, "
                    f"not {decay!r}"
                )

    def init_state(self, value: Tensor, options: Options) -> State:
        """Return a parameter's initial state: dense tensors, by name.

        Args:
            value: The parameter, or a sparse one's values; in float32 if it has 16 bits.
            options: The settings of the parameter's group.
        """
        return {}

    def update(
        self, value: Tensor, grad: Tensor, state: State, rate: Tensor, options: Options
    ) -> Tensor:
        """Return a parameter's new value, and put its new state in `state`.

        A static program calls this once, with variables, so keep all that changes in `state`.

        Args:
            value: As for `init_state`, but a copy; perhaps of a row-sparse gradient's rows alone.
            grad: Dense and like `value`, after clipping and weight decay. Do not write to it.
            state: Copies of the state's tensors; of those with axes, the same rows as `value`.
            rate: The parameter's learning rate, 0-D.
            options: As for `init_state`.
        """
        raise NotImplementedError(f"{type(self).__name__}: a subclass must define update")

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

    def _options_for(self, slot: Slot) -> Options:
        return slot.options

    def _compute_update(
        self, writes: Writes, slot: Slot, grad: Tensor, rate: Tensor, decay: SupportsFloat
    ) -> None:
        """Run `update` on copies of the parameter and its state; add the results to `writes`."""
        name, parameter, options = type(self).__name__, slot.parameter, self._options_for(slot)
        for write in writes.pop(_C.storage_address(parameter), ()):  # it is tied to an earlier one
            _C.write_update(name, *write)
        decay, state = float(decay), self._state(slot)
        coupled = 0.0 if self.decoupled_decay else decay
        by_rows = options.get("lazy_mode") or (self.ignores_zero_grad and decay == 0)
        value, grad, rate, *listed = _C.read_update(
            name, parameter, slot.master, grad, rate, coupled, by_rows
        )
        rows = listed[0] if listed else None
        if decay != coupled:
            value = value * (1 - rate * decay)
        copies = {}
        for key, x in state.items():
            if rows is None or not x.ndim:
                copies[key] = x.clone()
            elif x.shape[0] == parameter.shape[0]:
                copies[key] = _C.index_select(x, rows, 0)
            else:
                raise ValueError(
                    f"{name}: to update by rows, state {key!r} must be 0-D or have the parameter's "
                    f"{parameter.shape[0]} rows, not shape {x.shape}"
                )
        new = dict(copies)
        result = self.update(value, grad, new, rate, options)
        if new.keys() != state.keys():
            raise ValueError(f"{name}: update must keep the state {list(state)}, not {list(new)}")

        def checked(what: str, x: object, like: Tensor) -> Tensor:
            if not isinstance(x, Tensor) or not x.is_dense():
                raise TypeError(f"{name}: update must give a dense tensor as {what}, not {x!r}")
            if _C.shape(x) != _C.shape(like):
                raise ValueError(
                    f"{name}: update must give {what} the shape {like.shape}, not {x.shape}"
                )
            return x.astype(like.dtype)

        result = checked("the new value", result, value)
        own = [(parameter, rows, result.astype(parameter.dtype))]
        if slot.master is not None:
            own.append((slot.master, rows, result))
        for key, x in state.items():
            own.append((x, rows if x.ndim else None, checked(repr(key), new[key], copies[key])))
        writes[_C.storage_address(parameter)] = own

    def _clipped(self, pairs: Pairs) -> Pairs:
        """Clip each group's gradients apart from the others'."""
        by_clip: dict[int, tuple[Clip | None, Pairs]] = {}
        for pair in pairs:
            options = self._slot(pair[0]).options
            key = id(options["grad_clip"] if self._clips_across_groups else options)
            clip = options["grad_clip"]
            if type(clip) is ClipGradByGlobalNorm:
                clip = clip._scaled  # a step that fails must leave the gradients as they were
            by_clip.setdefault(key, (clip, []))[1].append(pair)
        with no_grad():
            parts = [part if clip is None else clip(part) for clip, part in by_clip.values()]
        return [pair for part in parts for pair in part]

    def _apply(self, pairs: Pairs) -> None:
        apply = self._update_each if self._fused_update else self._compute_then_write
        _C.all_or_nothing(apply, self._clipped(pairs) if self._clips else pairs)

    def _compute_then_write(self, pairs: Pairs) -> None:
        """Writing last means that an `update` that raises changes nothing, on any device."""
        writes: Writes = {}
        with no_grad():
            self._update_each(pairs, partial(self._compute_update, writes))
            for own in writes.values():
                for write in own:
                    _C.write_update(type(self).__name__, *write)

    def _update_each(self, pairs: Pairs, update: Any = None) -> None:
        update = update or self._fused_update
        slots, rate, decoupled = self._slots, self._rate, self.decoupled_decay
        for parameter, grad in pairs:
            slot = slots.get(id(parameter)) or self._slot(parameter)
            if _C.layout(parameter):
                self._follow_entries(slot)
            options = slot.options
            factor = options["learning_rate"]
            if own := getattr(parameter, "optimize_attr", None):
                factor = factor * own.get("learning_rate", 1.0)
            if self._lr_ratio is not None:
                factor = factor * self._lr_ratio(parameter)
            wanted = options["multi_precision"]  # `_master`, without the cost of a call
            slot.master = _C.master_for(parameter, slot.master) if wanted else None
            decay, regularizer = options["weight_decay"], getattr(parameter, "regularizer", None)
            if decoupled:
                regularizer = self.regularization if regularizer is None else regularizer
                if regularizer is not None:
                    grad = _regularized(slot, grad, regularizer)
                if (decays := self._apply_decay_param_fun) is not None and not decays(slot.name):
                    decay = 0.0
            elif regularizer is not None:
                decay = regularizer
            if decay is not None and not decoupled and isinstance(decay, L1Decay):
                grad, decay = _regularized(slot, grad, decay), 0.0
            update(slot, grad, rate if factor == 1.0 else rate * factor, decay or 0.0)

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
                initial = {} if self._fused_update else self._initial_state(slot)
                for key, tensor in (slot.state or {}).items():
                    _C.assign(tensor, initial.get(key, 0))
                if slot.master is not None:  # the parameter overrides a master that differs
                    _C.assign(slot.master, 0)

    def clear_grad(self, set_to_zero: bool = True) -> None:
        """Reset the parameters' gradients to zeros, or to None."""
        self._read_groups()
        _C.clear_grads(self._members, set_to_zero)

    clear_gradients = clear_grad

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Reset the parameters' gradients to None, or to zeros."""
        self.clear_grad(not set_to_none)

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
        """Return the state and the master weights, by position, and the schedule's place."""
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
