"""The tape's hook (src/engine/hook.h), which ends each backward pass that concerns other ranks.

Such a pass succeeds on all ranks or on none. A rank that fails broadcasts its error to those that
wait for it, and the pass ends with an agreement that none has failed.
"""

from __future__ import annotations

import functools
import itertools
import sys
import weakref
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from .. import _C
from .._core import modes
from .._core.constants import PASS_ACCUMULATES, PASS_FOR_UPDATE, PASS_LOCAL
from .._core.tensor import Tensor
from ..autograd import no_grad
from ..nn import Layer
from . import _averaging
from ._exchange import agree, broadcast_error, shared_errors, was_broadcast

if TYPE_CHECKING:
    from ..static import Program
    from ._parallel import DataParallel

NEVER_PAUSED = 0

_wrappers: weakref.WeakValueDictionary[int, DataParallel] = weakref.WeakValueDictionary()
_kept: weakref.WeakKeyDictionary[Program, dict[int, DataParallel]] = weakref.WeakKeyDictionary()
_keys: dict[int, int] = {}  # by the layer's id
_new_keys = itertools.count(NEVER_PAUSED + 1)
_paused: list[int] = []  # the keys of the wrapped layers that are inside no_sync
_unreported: list[str] = []  # the failure of a pass that no other rank was waiting for
_idle_passes = 0  # from a loss that needs no gradient, and so reached no layer


def install() -> None:
    _C.set_tape_hook(sys.modules[__name__])


def _key(layer: Layer) -> int:
    """Return a key for the layer that is never reused, unlike its id."""
    if id(layer) not in _keys:
        _keys[id(layer)] = next(_new_keys)
        weakref.finalize(layer, _keys.pop, id(layer))
    return _keys[id(layer)]


def watch(wrapper: DataParallel) -> None:
    _wrappers[id(wrapper)] = wrapper
    install()


def keep_with_program(wrapper: DataParallel) -> None:
    """By the time of `minimize`, the caller may hold only the variables that it made."""
    if not modes.in_dynamic_mode():
        _kept.setdefault(modes.default_main_program(), {})[id(wrapper)] = wrapper


def reset_step() -> None:
    """Assume that all ranks are at the same step again."""
    global _idle_passes
    _idle_passes = 0
    _unreported.clear()


@contextmanager
def paused(layer: Layer) -> Iterator[None]:
    key = _key(layer)
    _paused.append(key)
    try:
        yield
    finally:
        _paused.remove(key)


def _check_step() -> None:
    if _unreported:
        raise RuntimeError(
            "DataParallel: the ranks may be at different steps, since a backward pass failed on "
            f"one before any average ({_unreported[0]}). To go on, bring them to one step, clear "
            "the gradients and wrap the layer in DataParallel again"
        )


def _agree_on_step() -> None:
    """A rank whose pass was idle went on to its next step while the others waited."""
    idle = f"{_idle_passes} earlier passes from a loss that needs no gradient"
    agree("DataParallel", idle if _idle_passes else "")


def _failed(error: BaseException, awaited: bool, trains: bool) -> None:
    """Broadcast `error` if other ranks wait. If none does, note that this one may skip a step."""
    if awaited:
        with modes.eager():
            broadcast_error(error)
    elif trains and not was_broadcast(error) and not _unreported:
        _unreported.append(str(error) or type(error).__name__)


def _distinct(parameters: Iterable[Tensor]) -> list[Tensor]:
    return list({_C.address(p): p for p in parameters}.values())


@no_grad
def average_stored(parameters: Sequence[Tensor]) -> None:
    """Average the gradients that `parameters` have accumulated."""
    _check_step()
    grads = [_C.stored_grad(p) for p in parameters]
    found = _averaging.averages(parameters, grads, _averaging.mean_now)
    _agree_on_step()
    for i, average in found.items():
        _C.store_grad(parameters[i], average)


def _average_results(
    layers: dict[int, list[Tensor]], inputs: list[Tensor], grads: list[Tensor | None]
) -> list[Tensor | None]:
    _check_step()
    own = dict(zip(map(_C.address, inputs), grads, strict=True))
    found: dict[int, Tensor] = {}
    for key, members in layers.items():
        wanted = [p for p in _distinct(members) if _C.address(p) in own]
        local = [own.pop(_C.address(p)) for p in wanted]
        later = functools.partial(_averaging.mean_at_each_run, key)
        mean = _averaging.mean_now if modes.in_dynamic_mode() else later
        for i, average in _averaging.averages(wanted, local, mean).items():
            found[_C.address(wanted[i])] = average
    _agree_on_step()
    return [found.get(_C.address(x)) for x in inputs]


def _reached(boxes: set[int]) -> dict[int, list[Tensor]]:
    """Return, by key, the parameters of each wrapped layer that has one of these boxes."""
    layers = {_key(wrapper._layers): wrapper._layers for wrapper in _wrappers.values()}
    members = {key: list[Tensor](layer.parameters()) for key, layer in layers.items()}
    return {k: own for k, own in members.items() if not boxes.isdisjoint(map(_C.box_address, own))}


def end_pass(
    kind: int,
    communicates: int,
    boxes: set[int] | None,
    inputs: list[Tensor],
    grads: list[Tensor | None],
    error: BaseException | None,
) -> list[Tensor | None]:
    """Return the gradients that take the places of `grads`, if any."""
    global _idle_passes
    if modes.state.watch_layer is not None:  # What jit.save records is one process's.
        return []
    reached = _reached(boxes or set())
    layers = {k: own for k, own in reached.items() if kind != PASS_LOCAL and k not in _paused}
    if kind == PASS_FOR_UPDATE:
        wanted = set(map(_C.address, inputs))
        layers = {k: own for k, own in layers.items() if wanted & set(map(_C.address, own))}
    if error is not None and boxes is None:  # It may or may not have been one that others wait for.
        _failed(error, False, bool(_wrappers))
        _failed(error, kind != PASS_LOCAL and not _paused, False)
    elif error is not None:
        _failed(error, bool(layers or communicates), bool(reached) and modes.in_dynamic_mode())
    elif layers or communicates:
        with shared_errors("DataParallel" if layers else "backward"):
            if not layers:
                agree("backward")
            elif kind == PASS_FOR_UPDATE:
                return _average_results(layers, inputs, grads)
            else:
                average_stored(_distinct(itertools.chain(*layers.values())))
    elif kind == PASS_ACCUMULATES and not boxes and not _paused:
        _idle_passes += 1
    return []


def run_step(key: int, action: int, height: int, operands: list[Tensor]) -> list[Tensor]:
    """Take a step of a program."""
    if key in _paused:
        return operands
    with shared_errors("DataParallel"):
        _check_step()
        return _averaging.take_step(action, height, operands)


def end_run(keys: list[int], error: BaseException | None) -> None:
    """End a run of a program whose steps have these keys."""
    awaited = any(key not in _paused for key in keys)
    if error is not None:
        _failed(error, awaited, True)
    elif awaited:
        with shared_errors("DataParallel"):
            agree("DataParallel", "the end of a program")
