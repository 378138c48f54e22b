"""Running programs."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import _C
from .._core import modes
from .._core.conversion import is_uint16, tensor_on
from .._core.parameter import Parameter
from .._core.places import Device, PlaceLike, as_place
from .._core.programs import NameResolver, Program, parameters_among
from .._core.sizes import Size
from .._core.tensor import Tensor
from .._core.transfer import DeviceGuard, may_move, to_device
from .._core.types import TensorLike
from ..autograd import no_grad

_KEPT_FUNCTIONS = 32


@dataclass
class BuildStrategy:
    """How to compile. Without `optimize` no pass runs but the removal of dead code."""

    optimize: bool = True


class CompiledProgram:
    """A program with a build strategy, for `Executor.run`."""

    def __init__(
        self, program_or_graph: Program, build_strategy: BuildStrategy | None = None
    ) -> None:
        self._program = program_or_graph
        self._strategy = build_strategy or BuildStrategy()


@dataclass
class _Compiled:
    function: object
    inputs: dict[str, Tensor]
    awaited: list[Parameter]
    held: list[Tensor]  # those that follow the executor's place
    fetched: list[Tensor]  # keeps the addresses in the cache's key from being used again


def check_started(operation: str, parameters: Sequence[Parameter]) -> None:
    for parameter in parameters:
        if parameter._awaits_startup and not _C.was_written(parameter):
            raise RuntimeError(
                f"{operation}: parameter {parameter.name!r} has no value yet; run the startup "
                "program first"
            )


def _variables(names: NameResolver, fetch_list: object) -> list[Tensor]:
    if isinstance(fetch_list, list | tuple):
        return [variable for item in fetch_list for variable in _variables(names, item)]
    found = names.variable(fetch_list) if isinstance(fetch_list, str) else fetch_list
    if isinstance(found, Size):
        raise TypeError("run: fetch_list has an unknown size; fetch shape(x) or to_tensor(size)")
    if not isinstance(found, Tensor):
        raise (ValueError if isinstance(fetch_list, str) else TypeError)(
            f"run: fetch_list has {fetch_list!r}, which is not a variable of the program"
        )
    return [found]


def _compile(
    program: Program, feed: Mapping[str, object], fetched: list[Tensor], optimize: bool
) -> _Compiled:
    known = _C.program_input_names(program._handle)
    names = [
        name
        for name in feed
        if name in known or _C.program_input(program._handle, name) is not None
    ]
    function = _C.compile("run", program._handle, names, fetched, optimize)
    for name in feed.keys() - names:
        warnings.warn(f"run: the program has no input {name!r}, so it is not fed", stacklevel=3)
    own = set(map(id, program._initializes))
    held = _C.function_held(function)
    awaited = [p for p in parameters_among(held) if id(p) not in own]
    moving = list(filter(may_move, held))
    return _Compiled(function, _C.function_inputs(function), awaited, moving, fetched)


def _fed(name: str, variable: Tensor, value: TensorLike, device: Device) -> Tensor:
    """Arrays and tensors keep their dtype, which the run checks; Python numbers have none.

    NumPy's uint16 is no tensor's dtype, so it takes the input's too.
    """
    if isinstance(value, Tensor):
        return value if _C.place_of(value) == device else to_device(value, device)
    try:
        typed = isinstance(value, np.ndarray | np.generic) and not is_uint16(value)
        return tensor_on(device, value, None if typed else variable.dtype, "its value")
    except (TypeError, ValueError) as error:
        raise type(error)(
            f"run: input {name!r} of shape {variable.shape} cannot be fed: {error}"
        ) from None


class Executor:
    """Runs programs. Each is compiled once for each set of feeds and fetches.

    A run brings the feeds to `place`, by default the current device, and moves the parameters and
    other tensors that the program reads there, where they stay.
    """

    def __init__(self, place: PlaceLike | None = None) -> None:
        self.place = as_place(place, "Executor")

    def run(
        self,
        program: Program | CompiledProgram | None = None,
        feed: Mapping[str, TensorLike] | list[Mapping[str, TensorLike]] | None = None,
        fetch_list: Sequence[Tensor | str] | Tensor | str | None = None,
        *,
        return_numpy: bool = True,
        use_program_cache: bool = False,
        use_prune: bool = False,
    ) -> list[Any]:
        """Compute `fetch_list` from `feed`, and make the program's updates.

        A tensor on the place is not copied. `return_numpy=False` gives tensors, perhaps sparse.
        Programs are always cached and pruned, whatever the last two arguments say.
        """
        optimize = True
        if isinstance(program, CompiledProgram):
            optimize = program._strategy.optimize
            program = program._program
        program = modes.default_main_program() if program is None else program
        if isinstance(feed, list) and len(feed) == 1:  # a loader gives a feed for each place
            feed = feed[0]
        feed = {} if feed is None else feed
        if not isinstance(program, Program) or not isinstance(feed, Mapping):
            raise TypeError(
                f"run: program must be a Program and feed a dict, not {type(program).__name__} "
                f"and {type(feed).__name__}"
            )
        try:
            results = self._run(program, feed, fetch_list, return_numpy, optimize)
        except BaseException as error:
            _C.report_failed_run(program._handle, error)  # Other ranks may be waiting in it.
            raise
        return [x.numpy() if return_numpy else _C.mark_fetched(x) for x in results]

    def _run(
        self,
        program: Program,
        feed: Mapping[str, TensorLike],
        fetch_list: object,
        return_numpy: bool,
        optimize: bool,
    ) -> list[Tensor]:
        fetched = _variables(NameResolver("run", program), () if fetch_list is None else fetch_list)
        for variable in fetched if return_numpy else ():
            if variable.is_sparse():
                raise TypeError(
                    f"run: a fetched variable of shape {variable.shape} is sparse; give "
                    "return_numpy=False, or fetch its to_dense()"
                )

        fetch_key = tuple((id(x), _C.identity(x)) for x in fetched)
        key = (_C.program_size(program._handle), tuple(feed), fetch_key, optimize)
        compiled = program._compiled.pop(key, None) or _compile(program, feed, fetched, optimize)
        program._compiled[key] = compiled
        if len(program._compiled) > _KEPT_FUNCTIONS:
            program._compiled.pop(next(iter(program._compiled)), None)
        check_started("run", compiled.awaited)
        compiled.awaited = []

        device = self.place._site
        with modes.eager(), no_grad(), DeviceGuard(device):
            for x in compiled.held:
                _C.move_to_place(x, *device)
            return _C.run(
                compiled.function,
                [_fed(name, x, feed[name], device) for name, x in compiled.inputs.items()],
            )

    def close(self) -> None:
        """Do nothing: an executor holds no resources."""
