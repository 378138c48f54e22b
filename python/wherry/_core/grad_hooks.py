"""Functions that see, and may replace, a tensor's gradient in the backward pass."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeAlias

from .. import _C
from .errors import WrongType

if TYPE_CHECKING:
    from .tensor import Tensor

Hook: TypeAlias = "Callable[[Tensor], Tensor | None]"


class HookHandle:
    """What registering a hook returns."""

    def __init__(self, hooks: dict[Any, Any], entry: object, first: bool = False) -> None:
        later = dict(hooks) if first else {}
        for key in later:
            del hooks[key]
        hooks.update({self: entry, **later})
        self._hooks = hooks

    def remove(self) -> bool:
        """Stop calling the hook, and return whether it was still registered."""
        return self._hooks.pop(self, None) is not None


class _Hooks(dict[HookHandle, Hook]):
    """A tensor's hooks, in order. Unlike a dict, it can have a weak reference."""


def register_hook(x: Tensor, hook: Hook) -> HookHandle:
    """Call `hook(gradient)` in each backward pass; a tensor that it returns replaces the gradient.

    A leaf's hook gets that pass's gradient, before it is added to `grad`. Copies have no hooks. The
    tensor's `stop_gradient` must be False.

    Args:
        hook: Returns None, or a tensor with the gradient's shape and dtype.

    Returns:
        A handle, whose `remove()` stops the calls.

    Examples:
        >>> x = wherry.to_tensor([1.0, 5.0], stop_gradient=False)
        >>> handle = x.register_hook(lambda gradient: gradient.clip(max=3))
        >>> (x * x).sum().backward()
        >>> x.grad.tolist()
        [2.0, 3.0]
    """
    if not callable(hook):
        raise WrongType(f"register_hook: hook must be a function, not {hook!r}")
    if x.stop_gradient:
        raise RuntimeError(
            "register_hook: the tensor has stop_gradient set, so it gets no gradient"
        )
    # The collector cannot see through the tape, so a leaf owns its hooks, which may refer to it.
    hooks = vars(x).get("_grad_hooks") if x.is_leaf else None
    if hooks is None:
        hooks = _Hooks()
        if x.is_leaf:
            vars(x)["_grad_hooks"] = hooks
        find = weakref.ref(hooks) if x.is_leaf else lambda: hooks
        _C.add_grad_hook(x, _caller(find, x.detach() if x.is_sparse() else None))
    return HookHandle(hooks, hook)


def _caller(find: Callable[[], _Hooks | None], pattern: Tensor | None) -> Callable[..., Any]:
    def call(tensors: list[Tensor]) -> list[Tensor]:
        grad = tensors[0] if pattern is None else pattern.with_values(tensors[0])
        for hook in list((find() or {}).values()):
            new = hook(grad)
            if new is None:
                continue
            if not isinstance(new, type(grad)) or (new.shape, new.dtype) != (
                grad.shape,
                grad.dtype,
            ):
                raise WrongType(
                    f"register_hook: the hook must return None, or a {grad.dtype} tensor of shape "
                    f"{grad.shape}, not {new!r}"
                )
            grad = new
        return [grad if pattern is None else grad.sparse_mask(pattern).values()]

    return call
