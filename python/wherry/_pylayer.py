"""Functions with a backward pass written in Python."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from . import _C

if TYPE_CHECKING:
    from ._tensor import Tensor


class PyLayerContext:
    """What `forward` hands to `backward`. Any other attribute may be set on it too."""

    def __init__(self) -> None:
        self._saved: list[Any] = []
        self._versions: list[tuple[Tensor, int]] = []
        self._constant: list[Tensor] = []
        self._zeros_for_none = True

    def save_for_backward(self, *tensors: Tensor | None) -> None:
        self._saved = list(tensors)
        self._versions = [(x, _C.data_version(x)) for x in _tensors_in(tensors)]

    def saved_tensor(self) -> tuple[Any, ...]:
        """Return the saved tensors, none of which may have been changed in place."""
        for x, version in self._versions:
            if _C.data_version(x) != version:
                raise RuntimeError(
                    f"saved_tensor: a tensor of shape {x.shape} was changed in place after it was "
                    "saved"
                )
        return tuple(self._saved)

    def mark_non_differentiable(self, *tensors: Tensor) -> None:
        self._constant += tensors

    def set_materialize_grads(self, value: bool) -> None:
        """Choose whether an unused output's gradient is zeros, as it is at first, or None."""
        self._zeros_for_none = value


def _tensors_in(items: Sequence[Any]) -> list[Tensor]:
    nested = [item if isinstance(item, list | tuple) else [item] for item in items]
    return [x for group in nested for x in group if isinstance(x, _C.Handle)]  # type: ignore[misc]


class _Call:
    """One application. The tape has one gradient a node, so each output gets a node that leaves
    its gradient here, and all of them lead to a hub whose rule calls `backward`."""

    def __init__(
        self, layer: type[PyLayer], ctx: PyLayerContext, inputs: list[Tensor], outputs: list[Tensor]
    ) -> None:
        self.layer, self.ctx, self.outputs = layer, ctx, outputs
        self.inputs = [x.detach() if x.is_sparse() else x.shape for x in inputs]
        self.arrived: dict[int, dict[int, Tensor]] = {}

    def _leave(self, position: int) -> Callable[[list[Tensor]], list[Tensor]]:
        def rule(arguments: list[Tensor]) -> list[Tensor]:
            output = self.outputs[position]
            grad = output.with_values(arguments[0]) if output.is_sparse() else arguments[0]
            arrived = self.arrived.get(_C.backward_pass(), {})
            earlier = arrived.get(position)
            self.arrived = {
                _C.backward_pass(): {
                    **arrived,
                    position: grad if earlier is None else earlier + grad,
                }
            }
            return [_C.full(0, None, ())]

        return rule

    def attach(self, hub: Tensor) -> dict[int, Tensor]:
        """Return the outputs as results of `hub`, by the id of what `forward` returned."""
        constant = set(map(id, self.ctx._constant))
        return {
            id(y): y if id(y) in constant else _C.with_gradient(y, [hub], self._leave(i))
            for i, y in enumerate(self.outputs)
        }

    def _fitted(self, position: int, grad: Tensor | None) -> Tensor | None:
        x = self.inputs[position]
        shape = x if isinstance(x, list) else x.shape
        if grad is not None and (
            not isinstance(grad, _C.Handle)
            or (-1 not in shape + grad.shape and grad.shape != shape)
        ):
            raise ValueError(
                f"{self.layer.__name__}.backward: gradient {position} must be a tensor of shape "
                f"{shape}, not {grad!r}"
            )
        return grad if grad is None or isinstance(x, list) else _C.values_at(grad, x)

    def backward(self, arguments: list[Tensor]) -> list[Tensor | None]:
        arrived = self.arrived.pop(_C.backward_pass(), {})
        grads = [
            arrived[i]
            if i in arrived
            else _C.full_like(y, 0, None)
            if self.ctx._zeros_for_none
            else None
            for i, y in enumerate(self.outputs)
        ]
        # A saved output gets its history back, so that this pass can be differentiated in turn.
        saved = self.ctx._saved
        attached = self.attach(arguments[1])
        self.ctx._saved = [attached.get(id(x), x) for x in saved]
        try:
            result = self.layer.backward(self.ctx, *grads)
        finally:
            self.ctx._saved = saved
        results = result if isinstance(result, list | tuple) else [result]
        flat = [g for item in results for g in (item if isinstance(item, list | tuple) else [item])]
        if len(flat) != len(self.inputs):
            raise ValueError(
                f"{self.layer.__name__}.backward: it returned {len(flat)} gradients for "
                f"{len(self.inputs)} tensor inputs"
            )
        return [self._fitted(i, grad) for i, grad in enumerate(flat)]


class PyLayer:
    """A function with its own gradient. Define the static methods `forward(ctx, ...)` and
    `backward(ctx, *grads)`, which returns a gradient or None for each tensor input; call `apply`.
    """

    forward: Callable[..., Any]
    backward: Callable[..., Any]

    @classmethod
    def apply(cls, *args: Any, **kwargs: Any) -> Any:
        ctx = PyLayerContext()
        inputs = _tensors_in([*args, *kwargs.values()])
        recording = _C.set_grad_enabled(False)
        try:
            result = cls.forward(ctx, *args, **kwargs)
        finally:
            _C.set_grad_enabled(recording)
        if not recording or all(x.stop_gradient for x in inputs):
            return result

        # An input that is returned as it is must keep its own history among the saved tensors.
        given = set(map(id, inputs))
        results = result if isinstance(result, list | tuple) else [result]
        results = [y.detach() if id(y) in given else y for y in results]
        outputs = [y for y in results if isinstance(y, _C.Handle)]
        call = _Call(cls, ctx, inputs, outputs)  # type: ignore[arg-type]
        attached = call.attach(_C.with_gradient(_C.full(0, None, ()), inputs, call.backward))
        results = [attached.get(id(y), y) for y in results]
        return (
            (list if isinstance(result, list) else tuple)(results)
            if isinstance(result, list | tuple)
            else results[0]
        )
