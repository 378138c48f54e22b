"""The base class: how an optimizer takes a step by its update rule."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, ClassVar, SupportsFloat, TypeAlias

from .. import _C
from .._core import modes as _mode
from .._core.constants import LEAST_FUSED
from .._core.places import HOST
from .._core.programs import Program
from .._core.tensor import Tensor
from .._core.transfer import DeviceGuard, keep_on_host
from ..autograd import no_grad
from ..nn.clip import ClipGradByGlobalNorm
from ..regularizer import L1Decay
from ._groups import Group, Options, Setting, Slot, State
from ._state import Parameters, Rate, Stateful

Pairs: TypeAlias = list[tuple[Tensor, Tensor]]
Decay: TypeAlias = SupportsFloat | L1Decay | None
Clip: TypeAlias = Callable[[Pairs], Pairs]
# Each parameter's results, by the address of its memory: the target, its rows and the new values.
Writes: TypeAlias = dict[int, list[tuple[Tensor, Tensor | None, Tensor]]]
Rule: TypeAlias = tuple[Any, ...]
_COMMON_SETTINGS = {"params", "learning_rate", "weight_decay", "grad_clip", "multi_precision"}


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


class Optimizer(Stateful):
    """The base class of optimizers. A subclass defines `update`, and `init_state` if it has state.

    A step clips the gradients, adds the weight decay to them, and then applies the update rule.
    Each step reads the settings anew, and the groups from `_param_groups`.

    Args:
        learning_rate: A number, or a schedule of `optimizer.lr`.
        parameters: The tensors to train, or groups of them. A group is a dict with "params" and its
            own "weight_decay", "grad_clip" or "multi_precision", a "learning_rate" that multiplies
            the optimizer's, or the rule's options. Only in static mode may it be None, for all that
            the loss depends on.
        weight_decay: A number or an `L2Decay`, which adds that multiple of a parameter to its
            gradient; or an `L1Decay`. A parameter's own `regularizer` takes its place.
        grad_clip: Limits each group's gradients, as `nn.ClipGradByGlobalNorm` does.
        multi_precision: Whether a float16 or bfloat16 parameter is trained through float32 master
            weights. A value written to the parameter overrides its master's.
        **options: Values for the keys of `default_options`.

    Attributes:
        default_options: The rule's options, which the constructor and each group may set. With
            "lazy_mode" true, a row-sparse gradient updates only its rows.
        ignores_zero_grad: Whether a zero gradient leaves an element and its state unchanged. A
            row-sparse gradient then updates only its rows, unless there is weight decay.
        decoupled_decay: Whether `weight_decay` shrinks the value, instead of joining the gradient.
        paddle_names: Paddle's name for each tensor of the state, for its `.pdopt` files. For a
            count of steps that Paddle keeps as powers, a dict from each power's name to its option.

    Examples:
        >>> class HeavyBall(wherry.optimizer.Optimizer):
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

    # From the options, the name and the settings of the CPU's kernel for `update`, if it has one.
    _kernel_rule: ClassVar[Callable[..., Rule | None] | None] = None
    regularization: Any = Setting("weight_decay")
    _apply_decay_param_fun: Callable[[str], bool] | None = None
    _lr_ratio: Callable[[Tensor], float] | None = None
    _clips_across_groups = False  # as one that release 0.1.0 pickled does
    _grad_clip = Setting("grad_clip")
    _multi_precision = Setting("multi_precision")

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
        cls._kernel_rule = vars(rule).get("_kernel_rule")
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
            raise AttributeError(
                f"{type(self).__name__}: parameters must be given in eager mode, "
                "as `parameters=`; the first argument is the learning rate"
            )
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
        self._param_groups = [
            Group(item, self._defaults) if isinstance(item, Mapping) else item
            for item in parameters or ()
        ]
        self._slots = {}
        self._removed = []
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

    def _options_for(self, slot: Slot) -> Options:
        return slot.options

    def _compute_update(
        self, writes: Writes, slot: Slot, grad: Tensor, rate: Tensor, decay: SupportsFloat
    ) -> None:
        """Step by the rule's kernel; or run `update` on copies, and add its results to `writes`."""
        name, parameter, options = type(self).__name__, slot.parameter, self._options_for(slot)
        if writes and (tied := writes.pop(_C.storage_address(parameter), None)):
            _C.all_or_nothing(self._write, {0: tied})  # those of an earlier parameter
        decay, decoupled = float(decay), self.decoupled_decay
        by_rows = options.get("lazy_mode") or (self.ignores_zero_grad and decay == 0)
        if self._kernel_rule and (rule := self._kernel_rule(options)):
            kept = [*(slot.state or self._state(slot)).values()]
            if _C.step_by_rule(
                name, parameter, slot.master, grad, rate, kept, decay, decoupled, by_rows, rule
            ):
                return
        state, coupled = self._state(slot), 0.0 if decoupled else decay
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
        """Writing last means that an `update` that raises changes nothing, on any device."""
        pairs = self._clipped(pairs) if self._clips else pairs
        if self._fused_update:
            _C.all_or_nothing(self._update_each, pairs)
        elif self._kernel_rule or not _mode.in_dynamic_mode():
            _C.all_or_nothing(lambda pairs: self._write(self._computed(pairs)), pairs)
        else:  # a transaction would keep the steps of `update` from being fused
            writes = _C.call_deferring(_C.memos_new(), LEAST_FUSED, self._computed, (pairs,), {})
            _C.all_or_nothing(self._write, writes)

    def _computed(self, pairs: Pairs) -> Writes:
        writes: Writes = {}
        with no_grad():
            self._update_each(pairs, partial(self._compute_update, writes))
        return writes

    def _write(self, writes: Writes) -> None:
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
        """Update each parameter that has a gradient. After an error, none has changed.

        The gradients stay, and the next `backward` adds to them, so call `clear_grad` next.
        """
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

        In eager mode call `loss.backward()` first, since only `parameters` is read. Inside
        `to_static` it takes the gradients itself, if no parameter has one.

        Args:
            loss: What to make smaller.
            startup_program: Gets the steps that reset the state; by default the current one.
            parameters: Those to update, in place of the optimizer's own.
            no_grad_set: Variables, or their names, that take no gradient.

        Returns:
            An empty list, and a list of `(parameter, gradient)` pairs.
        """
        if _mode.in_dynamic_mode() and (not _C.is_deferring() or self._has_grads(parameters)):
            pairs = self._accumulated(parameters)
            self._apply(pairs)
            return [], pairs
        from ..static._backward import parameter_gradients

        slots = self._read_groups()
        own = [slot.parameter for slot in slots] if self._given else None
        with _mode.program_guard(_mode.default_main_program(), startup_program):
            pairs = parameter_gradients(
                loss, own if parameters is None else parameters, no_grad_set
            )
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
        """Reset the parameters' gradients to zeros, or without `set_to_zero` to None."""
        self._read_groups()
        _C.clear_grads(self._members, set_to_zero)

    clear_gradients = clear_grad

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Reset the parameters' gradients to None, or without `set_to_none` to zeros."""
        self.clear_grad(not set_to_none)
