"""A layer whose copies on all ranks stay equal, since their gradients are averaged."""

from __future__ import annotations

import hashlib
import weakref
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from .. import _C, _mode
from .._placing import beside, home
from .._tensor import Tensor
from ..autograd import no_grad
from ..nn import Layer
from ._collectives import ReduceOp, copy_from, overwrite, reduce_dense, reduce_sparse
from ._exchange import agree, collective, described, share, spans_of
from ._launch import Group, checked_group, init_parallel_env

if TYPE_CHECKING:
    from .._types import TensorLike

_NONE, _ROWS, _DENSE = range(3)
_BUCKET_ELEMENTS = 1 << 22
_wrappers: weakref.WeakValueDictionary[int, DataParallel] = weakref.WeakValueDictionary()
_paused: list[int] = []  # the ids of the wrapped layers that are inside no_sync


def _backward(outputs: Sequence[Tensor], seeds: Sequence[Tensor | None], flags: int) -> None:
    """The backward pass, and then the average for each layer whose gradients it changed."""
    by_layer = {id(wrapper._layers): wrapper for wrapper in _wrappers.values()}
    watched = [
        (wrapper, [(p, _C.stored_grad(p)) for p in wrapper.parameters()])
        for layer, wrapper in by_layer.items()
        if layer not in _paused
    ]
    _C.backward(outputs, seeds, flags)
    for wrapper, before in watched:
        if any(_address(grad) != _address(_C.stored_grad(p)) for p, grad in before):
            before.clear()
            wrapper.apply_collective_grads()


def _address(grad: Tensor | None) -> int:
    return 0 if grad is None else _C.address(grad)


def _tracked(parameter: Tensor) -> Tensor:
    return parameter.values() if parameter.is_sparse() else parameter


def _dense_grad(x: Tensor, grad: Tensor | None) -> Tensor:
    return _C.full_like(x, 0, None) if grad is None else grad.to_dense()


def _no_rows(x: Tensor) -> Tensor:
    with beside(x):
        indices, values = _C.full(0, "int64", [1, 0]), _C.full(0, x.dtype, [0, *x.shape[1:]])
    return _C.sparse_coo_tensor(indices, values, x.shape)


def _buckets(tensors: dict[int, Tensor]) -> list[list[int]]:
    """Group neighbours that can travel as one message."""
    buckets: list[list[int]] = []
    kind, room = None, 0
    for i, x in tensors.items():
        if (x.dtype, home(x)) != kind or x.size > room:
            buckets.append([])
            kind, room = (x.dtype, home(x)), _BUCKET_ELEMENTS
        buckets[-1].append(i)
        room -= x.size
    return buckets


class DataParallel(Layer):
    """Wraps `layers`, gives it rank 0's state, and averages its gradients over the ranks.

    That happens at the end of each backward pass that reaches it. Row-sparse gradients stay sparse,
    and a parameter that only some ranks used counts as zero on the others. The options that tune
    Paddle's buffers have no effect.
    """

    @collective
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
        world = checked_group("DataParallel", group)
        if not isinstance(layers, Layer):
            raise TypeError(f"DataParallel: layers must be a Layer, not {type(layers).__name__}")
        self._layers = layers
        if world.world_size == 1:
            return
        state = layers.state_dict()
        agree("DataParallel", f"{len(state)} parameters and buffers")
        with no_grad():
            for name, x in state.items():
                first = copy_from("DataParallel", f"{name}, {described(x)}", x, 0)
                overwrite(f"DataParallel: {name}", x, first)
        agree("DataParallel")
        self._watch()

    def _watch(self) -> None:
        _wrappers[id(self)] = self
        _mode.backward = _backward

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A copy averages its gradients too."""
        vars(self).update(state)
        self._watch()

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        return self._layers(*args, **kwargs)

    @contextmanager
    def no_sync(self) -> Iterator[None]:
        """Let the backward passes of a `with` block accumulate without being averaged."""
        layer = id(self._layers)
        _paused.append(layer)
        try:
            yield
        finally:
            _paused.remove(layer)

    @collective
    @no_grad
    def apply_collective_grads(self) -> None:
        """Average the gradients now, for a loop that sets them itself."""
        if init_parallel_env().world_size == 1:
            return
        parameters = self.parameters()
        tracked = [_tracked(p) for p in parameters]
        grads = [_C.stored_grad(p) for p in parameters]
        outline = hashlib.blake2b(repr([described(x) for x in tracked]).encode(), digest_size=4)
        terms = f"the gradients of {len(tracked)} parameters (outline {outline.hexdigest()})"
        own = [_NONE if g is None else _ROWS if g.is_sparse() else _DENSE for g in grads]
        kinds = [max(column) for column in zip(*share("DataParallel", terms, own), strict=True)]

        averages: dict[int, Tensor] = {}
        for bucket in _buckets({i: x for i, x in enumerate(tracked) if kinds[i] == _DENSE}):
            flat = _C.concat([_dense_grad(tracked[i], grads[i]).flatten() for i in bucket], 0)
            flat = reduce_dense("DataParallel", f"{terms}, at {bucket}", flat, ReduceOp.AVG)
            spans = spans_of([tracked[i].size for i in bucket])
            for i, (begin, end) in zip(bucket, spans, strict=True):
                averages[i] = flat[begin:end].reshape(tracked[i].shape).clone()
        for i in (i for i, kind in enumerate(kinds) if kind == _ROWS):
            rows = _no_rows(tracked[i]) if (grad := grads[i]) is None else grad
            averages[i] = reduce_sparse("DataParallel", f"{terms}, at {i}", rows, ReduceOp.AVG)
        for i, average in averages.items():
            _C.store_grad(parameters[i], average)

    def state_dict(self) -> dict[str, Tensor]:
        """Return the state of the wrapped layer, under its own names."""
        return self._layers.state_dict()

    def set_state_dict(self, state_dict: Mapping[str, TensorLike]) -> tuple[list[str], list[str]]:
        return self._layers.set_state_dict(state_dict)

    set_dict = load_dict = set_state_dict
