"""A program's inputs."""

from __future__ import annotations

from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING

from .. import _C, _mode
from .._dtype import DTypeLike, as_dtype, or_default
from .._errors import FailedCheck

if TYPE_CHECKING:
    from collections.abc import Sequence

    from .._tensor import Tensor


def _sizes(shape: Sequence[int | None]) -> list[int]:
    return [-1 if size is None else size for size in shape]


def data(
    name: str, shape: Sequence[int | None], dtype: DTypeLike | None = None, lod_level: int = 0
) -> Tensor:
    """Return a variable that each run is fed. A size of -1 or None may change from run to run."""
    if _mode.in_dynamic_mode():
        raise FailedCheck(f"data: {name!r} needs static mode; call enable_static() first")
    if lod_level:
        raise ValueError(f"data: lod_level must be 0, not {lod_level}")
    x = _C.data(name, or_default(dtype), _sizes(shape))
    x.name = name
    return x


def name_scope(prefix: str | None = None) -> AbstractContextManager[None]:
    """Mark a `with` block for the reader. Operations have no names, so nothing changes."""
    return nullcontext()


class InputSpec:
    """The shape and dtype of a dense argument of a traced function; -1 or None is any size."""

    def __init__(
        self,
        shape: Sequence[int | None],
        dtype: DTypeLike = "float32",
        name: str | None = None,
        stop_gradient: bool = False,
    ) -> None:
        self.shape = tuple(_sizes(shape))
        self.dtype = as_dtype(dtype)
        self.name = name
        self.stop_gradient = stop_gradient

    @classmethod
    def from_tensor(cls, tensor: Tensor, name: str | None = None) -> InputSpec:
        return cls(tensor.shape, tensor.dtype, name, tensor.stop_gradient)

    def __repr__(self) -> str:
        return f"InputSpec(shape={self.shape}, dtype={self.dtype}, name={self.name})"
