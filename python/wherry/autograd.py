"""Reverse-mode gradients."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar, overload

from . import _C
from ._core.constants import CREATE_GRAPH, RETAIN_GRAPH
from ._core.pylayer import PyLayer, PyLayerContext

if TYPE_CHECKING:
    from ._core.tensor import Tensor

__all__ = [
    "PyLayer",
    "PyLayerContext",
    "backward",
    "enable_grad",
    "grad",
    "is_grad_enabled",
    "no_grad",
    "set_grad_enabled",
]

_P = ParamSpec("_P")
_R = TypeVar("_R")


def is_grad_enabled() -> bool:
    """Return whether this thread records operations."""
    return _C.is_grad_enabled()


class _GradMode(_C.Switch):
    """Stops recording in this thread, for a `with` block or a decorated function."""

    __slots__ = ()
    _MODE = False

    def __call__(self, function: Callable[_P, _R]) -> Callable[_P, _R]:
        @functools.wraps(function)
        def wrapper(*args: _P.args, **kwargs: _P.kwargs) -> _R:
            with _C.Switch(_C.set_grad_enabled, self._MODE):
                return function(*args, **kwargs)

        return wrapper


class _Recording(_GradMode):
    __slots__ = ()
    _MODE = True


@overload
def no_grad(func: None = None) -> _GradMode: ...
@overload
def no_grad(func: Callable[_P, _R]) -> Callable[_P, _R]: ...
def no_grad(func: Callable[..., Any] | None = None) -> Any:
    """Stop recording operations for gradients, in a `with` block or a decorated function.

    Results then have `stop_gradient` set and keep nothing for `backward`, which saves memory in
    inference. A parameter can be changed in place. Other threads still record.

    Args:
        func: The function to decorate; `@no_grad` and `@no_grad()` are the same.

    Returns:
        The decorated function, or without one a context manager.

    Examples:
        >>> x = wherry.to_tensor([1.0, 2.0], stop_gradient=False)
        >>> with wherry.no_grad():
        ...     y = x * 2
        >>> y.stop_gradient, (x * 2).stop_gradient
        (True, False)
    """
    mode = _GradMode(_C.set_grad_enabled, False)
    return mode if func is None else mode(func)


def enable_grad() -> _GradMode:
    """Record again, in a `with` block or a decorated function."""
    return _Recording(_C.set_grad_enabled, True)


class set_grad_enabled:
    """Set whether this thread records: from now on, or until the end of a `with` block."""

    def __init__(self, mode: bool) -> None:
        self._outer = _C.set_grad_enabled(mode)

    def __enter__(self) -> None:
        pass

    def __exit__(self, *exception: object) -> None:
        _C.set_grad_enabled(self._outer)


def _listed(tensors: Tensor | Sequence[_R]) -> Sequence[Tensor | _R]:
    if isinstance(tensors, _C.Handle):
        return (tensors,)
    return tensors if type(tensors) is list or isinstance(tensors, Sequence) else [tensors]


def _seeds(
    outputs: Sequence[Tensor], given: Tensor | Sequence[Tensor | None] | None
) -> Sequence[Tensor | None]:
    return [None] * len(outputs) if given is None else _listed(given)


def backward(
    tensors: Tensor | Sequence[Tensor],
    grad_tensors: Tensor | Sequence[Tensor | None] | None = None,
    retain_graph: bool = False,
) -> None:
    """Add the gradients of `tensors`, weighted by `grad_tensors` or by ones, to the leaves."""
    outputs = _listed(tensors)
    _C.backward(outputs, _seeds(outputs, grad_tensors), RETAIN_GRAPH * bool(retain_graph))


def grad(
    outputs: Tensor | Sequence[Tensor],
    inputs: Tensor | Sequence[Tensor],
    grad_outputs: Tensor | Sequence[Tensor | None] | None = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    only_inputs: bool = True,
    allow_unused: bool = False,
) -> list[Tensor | None]:
    """Return the gradient of `outputs` with respect to each of `inputs`, and change no `.grad`.

    In a job of several ranks the results are one rank's own, and are not averaged.

    Args:
        outputs: A tensor or a list of them. Their elements are summed.
        inputs: A tensor or a list of them, with `stop_gradient` False. They need not be leaves.
        grad_outputs: The weights of that sum, in a tensor like each output. None stands for ones.
        retain_graph: Whether to keep the saved tensors for another pass; by default `create_graph`.
        create_graph: Whether the results can be differentiated in turn.
        only_inputs: Must be True.
        allow_unused: Whether an input that the outputs do not depend on gives None, and not an
            error.

    Returns:
        A list with a tensor like each input. That of a sparse input is sparse.

    Examples:
        >>> x = wherry.to_tensor(4.0, stop_gradient=False)
        >>> (slope,) = wherry.grad(x * x * x, x, create_graph=True)
        >>> (curvature,) = wherry.grad(slope, x)
        >>> slope.item(), curvature.item(), x.grad
        (48.0, 24.0, None)
    """
    if not only_inputs:
        raise ValueError("grad: only_inputs must be True")
    outputs = _listed(outputs)
    retain = create_graph if retain_graph is None else retain_graph
    flags = (RETAIN_GRAPH if retain else 0) | (CREATE_GRAPH if create_graph else 0)
    grads = _C.grad(outputs, _seeds(outputs, grad_outputs), _listed(inputs), flags)
    for found in grads:
        if found is None and not allow_unused:
            position = [found is None for found in grads].index(True)
            raise ValueError(
                f"grad: the outputs do not depend on input {position}, or it has stop_gradient "
                "set; allow_unused=True gives None for it"
            )
    return grads
