"""Functions with a backward pass written in Python."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from .. import _C
from .transfer import DeviceGuard, device_of

if TYPE_CHECKING:
    from .tensor import Tensor


class PyLayerContext:
    """What `forward` hands to `backward`. Any other attribute may be set on it too."""

    def __init__(self) -> None:
        self._saved: list[Any] = []
        self._versions: list[tuple[Tensor, int, int]] = []
        self._constant: list[Tensor] = []
        self._zeros_for_none = True

    def save_for_backward(self, *tensors: Tensor | None) -> None:
        """Keep these for `saved_tensor`; changing one in place before then is an error."""
        self._saved = list(tensors)
        self._versions = [(x, _C.data_version(x), _C.watch(x)) for x in _tensors_in(tensors)]

    def saved_tensor(self) -> tuple[Any, ...]:
        """Return the saved tensors, none of which may have been changed in place."""
        for x, version, checksum in self._versions:
            if _C.data_version(x) != version:
                raise RuntimeError(
                    f"saved_tensor: a tensor of shape {x.shape} was changed in place after it was "
                    "saved"
                )
            if _C.changed_outside(x, checksum):
                raise RuntimeError(
                    f"saved_tensor: a tensor of shape {x.shape} shares memory that was changed "
                    "after it was saved; write after backward, or save a clone()"
                )
        return tuple(self._saved)

    def mark_non_differentiable(self, *tensors: Tensor) -> None:
        """Have these results of `forward` take no gradient."""
        self._constant += tensors

    def mark_not_inplace(self, *tensors: Tensor) -> None:
        """Needs no action: an input that `forward` returns always keeps its own history."""

    def set_materialize_grads(self, value: bool) -> None:
        """Choose whether an unused output's gradient is zeros, as it is at first, or None."""
        self._zeros_for_none = value


def _tensors_in(items: Sequence[Any]) -> list[Tensor]:
    return [x for item in items for x in _as_sequence(item) if isinstance(x, _C.Handle)]  # type: ignore[misc]


def _mapped(function: Callable[[Tensor], Any], item: Any, depth: int = 2) -> Any:
    """Apply `function` to a tensor, or to those in a list or tuple, `depth` levels down."""
    if depth > 0 and isinstance(item, list | tuple):
        items = [_mapped(function, x, depth - 1) for x in item]
        return items if isinstance(item, list) else tuple(items)
    return function(item) if isinstance(item, _C.Handle) else item  # type: ignore[arg-type]


def _as_sequence(result: Any) -> Sequence[Any]:
    return result if isinstance(result, list | tuple) else [result]


class _Call:
    """One call of `apply`.

    A node of the tape has one output. So each result gets a node that collects its gradient here,
    and all of those feed a join node, whose rule calls `backward`.
    """

    def __init__(
        self, layer: type[PyLayer], ctx: PyLayerContext, inputs: list[Tensor], result: Any
    ) -> None:
        self.layer, self.ctx = layer, ctx
        # `backward` takes an argument for each tensor, and for each list that holds one.
        self.slots = [item for item in _as_sequence(result) if _tensors_in([item])]
        self.outputs = _tensors_in(self.slots)
        self.required = max(i + 1 for i, x in enumerate(inputs) if not x.stop_gradient)
        self.inputs = [x.detach() if x.is_sparse() else _C.shape(x) for x in inputs]
        self.device = device_of(self.outputs[0])
        self.collected: dict[int, dict[int, Tensor]] = {}

    def zero(self) -> Tensor:
        """The join node's value, and its gradient."""
        with DeviceGuard(self.device):
            return _C.full(0, None, ())

    def _collecting_rule(self, position: int) -> Callable[[list[Tensor]], list[Tensor]]:
        def rule(arguments: list[Tensor]) -> list[Tensor]:
            output = self.outputs[position]
            grad = output.with_values(arguments[0]) if output.is_sparse() else arguments[0]
            collected = self.collected.get(_C.backward_pass(), {})
            earlier = collected.get(position)
            total = grad if earlier is None else earlier + grad
            self.collected = {_C.backward_pass(): {**collected, position: total}}
            return [self.zero()]

        return rule

    def attach(self, join: Tensor) -> dict[int, Tensor]:
        """Return the outputs as results of `join`, by the id of what `forward` returned."""
        constant = set(map(id, self.ctx._constant))
        return {
            id(y): y if id(y) in constant else _C.with_gradient(y, [join], self._collecting_rule(i))
            for i, y in enumerate(self.outputs)
        }

    def _checked_grad(self, position: int, grad: Tensor | None) -> Tensor | None:
        x = self.inputs[position]
        shape = x if isinstance(x, list) else _C.shape(x)
        if grad is not None and (
            not isinstance(grad, _C.Handle)
            or (-1 not in shape + _C.shape(grad) and grad.shape != shape)
        ):
            raise ValueError(
                f"{self.layer.__name__}.backward: gradient {position} must be a tensor of shape "
                f"{shape}, not {grad!r}"
            )
        return grad if grad is None or isinstance(x, list) else _C.values_at(grad, x)

    def backward(self, arguments: list[Tensor]) -> list[Tensor | None]:
        collected = self.collected.pop(_C.backward_pass(), {})
        grads = {id(self.outputs[i]): grad for i, grad in collected.items()}

        def grad_of(y: Tensor) -> Tensor | None:
            if id(y) in grads or not self.ctx._zeros_for_none:
                return grads.get(id(y))
            if y.is_sparse():
                return y.with_values(_C.full_like(y.values(), 0, None))
            return _C.full_like(y, 0, None)

        # A saved output gets its history back, so that this pass can be differentiated in turn.
        saved = self.ctx._saved
        attached = self.attach(arguments[1])
        self.ctx._saved = [attached.get(id(x), x) for x in saved]
        try:
            result = self.layer.backward(self.ctx, *_mapped(grad_of, self.slots))
        finally:
            self.ctx._saved = saved
        flat = [g for item in _as_sequence(result) for g in _as_sequence(item)]
        if not self.required <= len(flat) <= len(self.inputs):
            raise ValueError(
                f"{self.layer.__name__}.backward: it returned {len(flat)} gradients for "
                f"{len(self.inputs)} tensor inputs"
            )
        return [self._checked_grad(i, grad) for i, grad in enumerate(flat)]


class PyLayer:
    """A function with its own gradient. Define the static methods `forward(ctx, ...)` and
    `backward(ctx, *grads)`, which returns a gradient or None for each tensor input; call `apply`.
    Gradients may be left off the end for inputs that need none.
    """

    @staticmethod
    def forward(ctx: Any, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError("a PyLayer must define forward")

    @staticmethod
    def backward(ctx: Any, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError("a PyLayer must define backward")

    @classmethod
    def apply(cls, *args: Any, **kwargs: Any) -> Any:
        ctx = PyLayerContext()
        inputs = _tensors_in([*args, *kwargs.values()])
        recording = _C.is_grad_enabled()
        with _C.Switch(_C.set_grad_enabled, False):
            result = cls.forward(ctx, *args, **kwargs)
        if not _tensors_in(_as_sequence(result)):
            raise ValueError(f"{cls.__name__}.forward: it must return a tensor, not {result!r}")
        if not recording or all(x.stop_gradient for x in inputs):
            return result

        # An input that is returned as it is must keep its own history among the saved tensors,
        # and a tensor that is returned twice has two gradients.
        seen = set(map(id, inputs))
        constant = set(map(id, ctx._constant))

        def distinct(y: Tensor) -> Tensor:
            duplicate = y.detach() if id(y) in seen else y
            seen.add(id(y))
            if id(y) in constant:
                ctx._constant.append(duplicate)
            return duplicate

        outputs = _mapped(distinct, result)
        call = _Call(cls, ctx, inputs, outputs)
        attached = call.attach(_C.with_gradient(call.zero(), inputs, call.backward))
        return _mapped(lambda y: attached[id(y)], outputs)
