"""A layer whose copies on all ranks stay equal, since their gradients are averaged."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import AbstractContextManager
from typing import Any

from .. import _C
from .._core import modes
from .._core.tensor import Tensor
from .._core.types import TensorLike
from ..autograd import no_grad
from ..nn import Layer
from . import _hook
from ._averaging import copy_at_each_run, tracked
from ._collectives import copy_from, overwrite
from ._exchange import agree, collective, describe, shared_errors
from ._launch import Group, checked_group, init_parallel_env


@no_grad
def _take_first_state(layers: Layer) -> None:
    """Take rank 0's state now, and again whenever a startup program has set it."""
    state = layers.state_dict()
    agree("DataParallel", f"{len(state)} parameters and buffers")
    for name, x in state.items():
        description = f"{name}, {describe(x)}"
        if getattr(x, "_awaits_startup", False) and not _C.was_written(x):
            agree("DataParallel", f"{description} that has no value yet")
        else:
            overwrite(f"DataParallel: {name}", x, copy_from("DataParallel", description, x, 0))
    agree("DataParallel")
    own = set(map(id, state.values()))
    for startup in list(modes.startups):
        with modes.changed(static=True, main=startup):
            for x in (x for x in startup._initializes if id(x) in own):
                copy_at_each_run(_hook.NEVER_PAUSED, tracked(x))


class DataParallel(Layer):
    """Wraps `layers`, gives it rank 0's state, and averages its gradients over the ranks.

    That happens at the end of each `backward` that reaches it, in `minimize`, and at each run of a
    program whose gradients `minimize` or `append_backward` appended after this. `grad` gives a
    rank's own. Row-sparse gradients stay sparse, and a parameter that only some ranks used counts
    as zero on the others. The options that tune Paddle's buffers have no effect.
    """

    def __init__(
        self,
        layers: Layer,
        strategy: object = None,
        comm_buffer_size: int = 25,
        last_comm_buffer_size: float = 1,
        find_unused_parameters: bool = False,
        group: Group | None = None,
    ) -> None:
        super().__init__()
        with modes.eager(), shared_errors("DataParallel"):
            world = checked_group("DataParallel", group)
            if not isinstance(layers, Layer):
                raise TypeError(
                    f"DataParallel: layers must be a Layer, not {type(layers).__name__}"
                )
            self._layers = layers
            if world.world_size > 1:
                _take_first_state(layers)
                _hook.watch(self)
                _hook.reset_step()
        _hook.keep_with_program(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A copy averages its gradients too."""
        super().__setstate__(state)
        _hook.watch(self)

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        _hook.keep_with_program(self)
        return self._layers(*args, **kwargs)

    def no_sync(self) -> AbstractContextManager[None]:
        """Leave the gradients of a `with` block's backward passes and programs unaveraged."""
        return _hook.paused(self._layers)

    @collective
    def apply_collective_grads(self) -> None:
        """Average the gradients now, for a loop that sets them itself."""
        if init_parallel_env().world_size > 1:
            _hook.average_stored(self.parameters())

    def state_dict(self, *args: Any, **kwargs: Any) -> dict[str, Tensor]:
        """Return the state of the wrapped layer, under its own names."""
        return self._layers.state_dict(*args, **kwargs)

    def set_state_dict(
        self, state_dict: Mapping[str, TensorLike], use_structured_name: bool = True
    ) -> tuple[list[str], list[str]]:
        return self._layers.set_state_dict(state_dict, use_structured_name)

    set_dict = load_dict = set_state_dict
