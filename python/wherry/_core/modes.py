"""Eager and static mode, and the programs that static mode appends to. Each thread has its own."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Callable
from contextlib import AbstractContextManager, ContextDecorator
from typing import TYPE_CHECKING, Any

from .. import _C
from .places import PlaceLike, resolve_device
from .programs import Program

if TYPE_CHECKING:
    from .parameter import Parameter


class _State(threading.local):
    static = False
    main = Program()
    startup = Program()
    # Set while `jit.save` traces, and called with each layer before that runs or is changed.
    watch_layer: Callable[[Any], None] | None = None


state = _State()

# The programs that give parameters their first values.
startups: weakref.WeakSet[Program] = weakref.WeakSet()


def changed(**changes: object) -> AbstractContextManager[None]:
    """Change those parts of the state for a `with` block."""
    return _C.Switch(_C.change_mode, state, changes)


def enable_static() -> None:
    """Append this thread's operations to the default main program, instead of running them."""
    _C.change_mode(state, {"static": True})


def disable_static(place: PlaceLike | None = None) -> None:
    """Run this thread's operations at once again; `place` becomes the device of new tensors."""
    if place is not None:
        _C.set_place(*resolve_device(place, "disable_static"))
    _C.change_mode(state, {"static": False})


def in_dynamic_mode() -> bool:
    """Return whether operations run at once."""
    return not state.static


def eager() -> AbstractContextManager[None]:
    return changed(static=False)


def default_main_program() -> Program:
    """Return the program that static mode appends to."""
    return state.main


def default_startup_program() -> Program:
    """Return the program that gives parameters their first values."""
    return state.startup


class _Guard(_C.Switch, ContextDecorator):
    """A switch that can also decorate a function."""


def program_guard(
    main_program: Program, startup_program: Program | None = None
) -> AbstractContextManager[None]:
    """Make these the default programs for a `with` block."""
    startup = state.startup if startup_program is None else startup_program
    for name, program in (("main_program", main_program), ("startup_program", startup)):
        if not isinstance(program, Program):
            raise TypeError(f"program_guard: {name} must be a Program, not {program!r}")
    return _Guard(_C.change_mode, state, {"main": main_program, "startup": startup})


def starting_up() -> AbstractContextManager[None]:
    """Send a block's operations to the startup program, if static mode has one."""
    return changed(main=state.startup) if state.watch_layer is None else eager()


def initializing(parameter: Parameter) -> AbstractContextManager[None]:
    """`starting_up`, for the block that gives `parameter` its first value."""
    if state.static and state.watch_layer is None:
        parameter._awaits_startup = True
        state.startup._initializes.append(parameter)
        startups.add(state.startup)
        state.main._owns.append(parameter)
    return starting_up()
