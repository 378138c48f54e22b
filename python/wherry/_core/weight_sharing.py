"""In static mode a name stands for one tensor, in all the programs that a thread builds."""

import threading
import weakref
from typing import TypeVar

from . import modes
from .dtypes import DTypeLike, as_dtype
from .programs import Program
from .tensor import Tensor

_T = TypeVar("_T", bound="Tensor")


class _Registry(threading.local):
    def __init__(self) -> None:
        self.latest: weakref.WeakValueDictionary[str, Tensor] = weakref.WeakValueDictionary()
        self.by_program: weakref.WeakKeyDictionary[Program, dict[str, Tensor]] = (
            weakref.WeakKeyDictionary()
        )

    def of(self, program: Program) -> dict[str, Tensor]:
        return self.by_program.setdefault(program, {})


_registry = _Registry()


def register(x: Tensor) -> None:
    """Note that the current programs use `x`, and that the startup program gives it a value."""
    if not modes.in_dynamic_mode():
        _registry.latest[x.name] = x
        for program in (modes.state.main, modes.state.startup):
            _registry.of(program)[x.name] = x


def find(name: str, kind: type[_T], shape: list[int], dtype: DTypeLike) -> tuple[_T | None, bool]:
    """Return the tensor of that name, if any, and whether the startup program initializes it.

    One of another shape or dtype is an error in the current programs, and ignored in the others.
    """
    if modes.in_dynamic_mode():
        return None, False
    main, startup = _registry.of(modes.state.main), _registry.of(modes.state.startup)
    for names in (main, startup, _registry.latest):
        x = names.get(name)
        if x is None or x.name != name:
            continue
        if type(x) is kind and x.shape == shape and x.dtype == as_dtype(dtype):
            main[name] = x
            return x, startup.get(name) is x
        if names is not _registry.latest:
            raise ValueError(
                f"create_parameter: {name!r} is already a {x.dtype} {type(x).__name__} of shape "
                f"{x.shape}, and cannot be shared as {as_dtype(dtype)} of shape {shape}; give "
                "one of them another name"
            )
    return None, False
