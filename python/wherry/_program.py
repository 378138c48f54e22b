"""The Program class."""

from __future__ import annotations

import weakref
from typing import TYPE_CHECKING, Any

from . import _C

if TYPE_CHECKING:
    from ._parameter import Parameter
    from ._tensor import Tensor

# Every living Parameter, by the address of its tensor in the library.
parameters: weakref.WeakValueDictionary[int, Parameter] = weakref.WeakValueDictionary()


def parameters_among(held: list[Tensor]) -> list[Parameter]:
    """Return the Parameters behind those of `held` that have one, once each."""
    found = {address: parameters.get(address) for address in map(_C.address, held)}
    return [parameter for parameter in found.values() if parameter is not None]


class Program:
    """Operations recorded in static mode, for an Executor to run."""

    __module__ = "wherry.static"

    def __init__(self) -> None:
        self._handle = _C.program_new()
        self._initializes: list[Parameter] = []
        self._owns: list[Parameter] = []
        self._named: dict[str, Tensor] = {}  # the variables that the user has named
        self._compiled: dict[object, Any] = {}
        self._unused_rules: set[int] = set()  # the PyLayer calls whose backward is not in it

    def clone(self, for_test: bool = False) -> Program:
        """Return a copy that shares the parameters, and in which today's variables are good too.

        `for_test` leaves out dropout and the optimizer's updates.
        """
        twin = Program()
        twin._handle = _C.program_clone(self._handle, for_test)
        twin._initializes = [] if for_test else list(self._initializes)
        twin._owns = list(self._owns)
        twin._named = dict(self._named)
        return twin

    def all_parameters(self) -> list[Parameter]:
        """Return the parameters that the program reads or writes."""
        return parameters_among(_C.program_held(self._handle))

    def _parameter_named(self, operation: str, name: str) -> Parameter | None:
        found = [parameter for parameter in self.all_parameters() if parameter.name == name]
        if len(found) > 1:
            raise ValueError(
                f"{operation}: several parameters are named {name!r}; give the parameter itself"
            )
        return found[0] if found else None

    def __repr__(self) -> str:
        return _C.program_text(self._handle)
