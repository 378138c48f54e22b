"""The Program class, and what names stand for in one."""

from __future__ import annotations

import weakref
from functools import cached_property
from typing import TYPE_CHECKING, Any

from .. import _C

if TYPE_CHECKING:
    from .parameter import Parameter
    from .tensor import Tensor

# Every living Parameter, by the address of its tensor in the library.
parameters: weakref.WeakValueDictionary[int, Parameter] = weakref.WeakValueDictionary()

# Variables by the names that `Tensor.name` generated for them. A name may be read while another
# program is current, so this table is the process's, whereas the user's names are each program's.
generated_names: weakref.WeakValueDictionary[str, Tensor] = weakref.WeakValueDictionary()


def parameters_among(held: list[Tensor]) -> list[Parameter]:
    """Return the Parameters behind those of `held` that have one, once each."""
    found = {address: parameters.get(address) for address in map(_C.address, held)}
    return [parameter for parameter in found.values() if parameter is not None]


class Program:
    """Operations recorded in static mode, for an Executor to run."""

    def __init__(self) -> None:
        self._handle = _C.program_new()
        self._initializes: list[Parameter] = []
        self._owns: list[Parameter] = []
        self._named: dict[str, Tensor] = {}  # the variables that the user has named
        self._compiled: dict[object, Any] = {}

    def clone(self, for_test: bool = False) -> Program:
        """Return a copy that shares the parameters, and in which today's variables are good too.

        `for_test` leaves out dropout and the optimizer's updates.
        """
        duplicate = Program()
        duplicate._handle = _C.program_clone(self._handle, for_test)
        duplicate._initializes = [] if for_test else list(self._initializes)
        duplicate._owns = list(self._owns)
        duplicate._named = dict(self._named)
        return duplicate

    def all_parameters(self) -> list[Parameter]:
        """Return the parameters that the program reads or writes."""
        return parameters_among(_C.program_held(self._handle))

    def __repr__(self) -> str:
        return _C.program_text(self._handle)


class NameResolver:
    """Looks up names in a program, for one call of `operation`."""

    def __init__(
        self, operation: str, program: Program, known: list[Parameter] | None = None
    ) -> None:
        self._operation, self._program, self._known = operation, program, known

    @cached_property
    def _parameters(self) -> dict[str, list[Parameter]]:
        by_name: dict[str, list[Parameter]] = {}
        for parameter in self._known or self._program.all_parameters():
            by_name.setdefault(parameter.name, []).append(parameter)
        return by_name

    def parameter(self, name: str) -> Parameter | None:
        found = self._parameters.get(name, [])
        if len(found) > 1:
            raise ValueError(
                f"{self._operation}: several parameters are named {name!r}; give the parameter "
                "itself"
            )
        return found[0] if found else None

    def variable(self, name: str) -> Tensor | None:
        """The user's own names come first, and the inputs of a loaded program last."""
        for look_up in (self._program._named.get, self.parameter, generated_names.get):
            if (found := look_up(name)) is not None:
                return found
        return _C.program_input(self._program._handle, name)
