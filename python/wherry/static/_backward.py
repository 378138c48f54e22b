"""Appending gradients to the default main program."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from .. import _C
from .._core import modes
from .._core.constants import CREATE_GRAPH, FOR_UPDATE, RETAIN_GRAPH
from .._core.programs import NameResolver, parameters
from .._core.tensor import Tensor
from ..autograd import grad


def gradients(
    targets: Tensor | Sequence[Tensor],
    inputs: Tensor | Sequence[Tensor],
    target_gradients: Tensor | Sequence[Tensor | None] | None = None,
) -> list[Tensor | None]:
    """Return a variable for the gradient of `targets` in each input, or None if there is none.

    An input's `stop_gradient` must be False before it is used.
    """
    if modes.in_dynamic_mode() and not _C.is_deferring():
        raise RuntimeError("gradients: this needs static mode; in eager mode use grad()")
    return grad(targets, inputs, target_gradients, create_graph=True, allow_unused=True)


def append_backward(
    loss: Tensor,
    parameter_list: Iterable[Tensor | str] | None = None,
    no_grad_set: Iterable[Tensor | str] | None = None,
) -> list[tuple[Tensor, Tensor]]:
    """Return each trainable parameter that `loss` depends on, with its gradient's variable.

    The gradients of a layer that `DataParallel` wraps are averaged over the ranks.
    """
    return parameter_gradients(loss, parameter_list, no_grad_set, CREATE_GRAPH)


def parameter_gradients(
    loss: Tensor,
    parameter_list: Iterable[Tensor | str] | None,
    no_grad_set: Iterable[Tensor | str] | None,
    flags: int = 0,
) -> list[tuple[Tensor, Tensor]]:
    """Without `CREATE_GRAPH` they cannot be differentiated again, and so may use fused kernels."""
    at_once = modes.in_dynamic_mode() and _C.is_deferring()
    program = modes.default_main_program()
    known = list(parameters.values()) if at_once else program.all_parameters()
    names = NameResolver("append_backward", program, known)

    def named(name: str) -> Tensor | str:
        parameter = names.parameter(name)
        return name if parameter is None else parameter

    def resolve(argument: str, items: Iterable[Tensor | str]) -> list[Tensor]:
        found = [named(item) if isinstance(item, str) else item for item in items]
        for item in found:
            if isinstance(item, str) or (argument == "no_grad_set" and not item.is_leaf):
                raise ValueError(
                    f"append_backward: {argument} has {item!r}, which is not a parameter of the "
                    "program"
                )
        return found  # type: ignore[return-value]

    left_out = {_C.address(item) for item in resolve("no_grad_set", no_grad_set or ())}
    wanted = resolve("parameter_list", known if parameter_list is None else parameter_list)
    wanted = [item for item in wanted if _C.address(item) not in left_out]
    if not (at_once or _C.is_symbolic(loss)):
        raise ValueError(
            f"append_backward: loss, of shape {loss.shape}, is not a variable of a program"
        )
    grads = _C.grad([loss], [None], wanted, FOR_UPDATE | (0 if at_once else RETAIN_GRAPH | flags))
    return [(item, found) for item, found in zip(wanted, grads, strict=True) if found is not None]
