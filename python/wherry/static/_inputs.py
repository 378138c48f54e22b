"""A program's inputs."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext

from .. import _C
from .._core import modes
from .._core.arguments import option_code
from .._core.constants import COO, CSR, DENSE
from .._core.dtypes import DataType, DTypeLike, as_dtype, or_default
from .._core.errors import FailedCheck
from .._core.sizes import Size
from .._core.tensor import Tensor

_LAYOUTS = {"dense": DENSE, "coo": COO, "csr": CSR}
_LAYOUT_NAMES = {code: name for name, code in _LAYOUTS.items()}


def _sizes(shape: Sequence[int | None]) -> list[int]:
    return [-1 if size is None or isinstance(size, Size) else size for size in shape]


def data(
    name: str,
    shape: Sequence[int | None],
    dtype: DTypeLike | None = None,
    lod_level: int = 0,
    *,
    layout: str = "dense",
    sparse_dim: int | None = None,
) -> Tensor:
    """Return a variable that each run is fed. A size of -1 or None may change from run to run.

    `layout` and `sparse_dim` are those of `InputSpec`.
    """
    if modes.in_dynamic_mode():
        raise FailedCheck(f"data: {name!r} needs static mode; call enable_static() first")
    if lod_level:
        raise ValueError(f"data: lod_level must be 0, not {lod_level}")
    spec = InputSpec(shape, or_default(dtype), layout=layout, sparse_dim=sparse_dim)
    return spec._variable(name)


def name_scope(prefix: str | None = None) -> AbstractContextManager[None]:
    """Mark a `with` block for the reader. Operations have no names, so nothing changes."""
    return nullcontext()


class InputSpec:
    """The shape, dtype and layout of an argument, for `jit.save` and `jit.to_static`.

    Args:
        shape: The sizes. One that is -1 or None may change from call to call.
        dtype: The dtype of the elements.
        name: The input's name in a saved program; by default that of the function's parameter.
        stop_gradient: That of the input while `jit.save` traces. A loaded layer passes gradients to
            its inputs either way.
        layout: "dense", "coo" or "csr". A sparse argument may have any entries.
        sparse_dim: How many of a sparse argument's first axes are sparse; by default all.

    Examples:
        >>> from wherry.static import InputSpec
        >>> specs = [InputSpec([None, None], layout="coo"), InputSpec([None])]
        >>> wherry.jit.save(lambda a, x: a @ x, "product", specs)
        >>> wherry.jit.load("product")(wherry.sparse.eye(3) * 2, wherry.ones([3])).tolist()
        [2.0, 2.0, 2.0]
    """

    layout = "dense"
    sparse_dim: int | None = None
    _index_dtype = DataType.INT64

    def __init__(
        self,
        shape: Sequence[int | None],
        dtype: DTypeLike = "float32",
        name: str | None = None,
        stop_gradient: bool = False,
        *,
        layout: str = "dense",
        sparse_dim: int | None = None,
    ) -> None:
        if option_code("InputSpec", "layout", layout, _LAYOUTS) == DENSE and sparse_dim:
            raise ValueError(f"InputSpec: sparse_dim is {sparse_dim}, but layout is 'dense'")
        self.shape = tuple(_sizes(shape))
        self.dtype = as_dtype(dtype)
        self.name = name
        self.stop_gradient = stop_gradient
        self.layout, self.sparse_dim = layout, sparse_dim

    @classmethod
    def from_tensor(cls, tensor: Tensor, name: str | None = None) -> InputSpec:
        """Return the spec of `tensor`, with all its sizes fixed."""
        spec = object.__new__(cls)
        spec.shape, spec.dtype = tuple(_C.shape(tensor)), tensor.dtype
        spec.name, spec.stop_gradient = name, tensor.stop_gradient
        if (layout := _C.layout(tensor)) != DENSE:
            spec.layout, spec.sparse_dim = _LAYOUT_NAMES[layout], _C.sparse_rank(tensor)
            spec._index_dtype = DataType(_C.index_dtype(tensor))
        return spec

    def _variable(self, name: str) -> Tensor:
        """Declare such an input of the current program."""
        shape = _sizes(self.shape)
        if self.layout == "dense":
            x = _C.data(name, self.dtype, shape)
        else:
            rank = len(shape) if self.sparse_dim is None else self.sparse_dim
            layout = _LAYOUTS[self.layout]
            x = _C.sparse_data(name, layout, self.dtype, self._index_dtype, rank, shape)
        x.name = name
        return x

    def __repr__(self) -> str:
        layout = "" if self.layout == "dense" else f", layout={self.layout!r}"
        return f"InputSpec(shape={self.shape}, dtype={self.dtype}, name={self.name}{layout})"
