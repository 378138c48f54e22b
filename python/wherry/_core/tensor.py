"""The Tensor class. It inherits the methods that are also functions, which are in `_ops`."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Self, SupportsIndex, TypeAlias

import numpy as np

from .. import _C, autograd
from .._ops import attribute, creation
from .._ops._methods import Methods
from .._paddle.paths import mark_lacking
from . import (
    arguments,
    conversion,
    dlpack,
    dtypes,
    grad_hooks,
    modes,
    programs,
    sizes,
    symbolic,
    transfer,
)
from .constants import COO, CPU, CSR, CUDA, DENSE, RETAIN_GRAPH
from .dtypes import DataType, DTypeLike
from .errors import BY_STATUS, FailedCheck, WrongLayout, WrongType
from .places import Place, place_for
from .shape import Shape
from .transfer import device_of
from .types import Operand, TensorLike

if TYPE_CHECKING:
    from numpy.typing import NDArray

_Operator: TypeAlias = Callable[["Tensor", Operand], "Tensor"]

_SINGLE = (_C.Handle, float, int)
_COMPARABLE = (_C.Handle, int, float, complex, np.generic, np.ndarray, list, tuple)


def _operators(operation: Callable[[Any, Any], Tensor]) -> tuple[_Operator, _Operator]:
    """Return the methods for `tensor op other` and for `other op tensor`."""

    def forward(self: Tensor, other: Operand) -> Tensor:
        return operation(self, other)

    def reflected(self: Tensor, other: Operand) -> Tensor:
        return operation(other, self)

    return forward, reflected


class Tensor(Methods):
    """A dense, COO or CSR tensor; inside a program, a variable.

    Make one with `to_tensor`, with a function such as `zeros`, or with a constructor of `sparse`.
    Most functions that take a tensor first are also its methods, so `x.sum()` is `wherry.sum(x)`.

    Args:
        data: What to copy. A list gives floats, even if it holds integers. A single integer is
            a size instead: `Tensor(2, 3)` is zeros of shape [2, 3].
        *sizes: The sizes after the first.
        dtype: The dtype of the elements.

    Examples:
        >>> w = wherry.to_tensor([2.0, 3.0], stop_gradient=False)
        >>> a = wherry.sparse.eye(2).with_values(w)
        >>> (a @ wherry.to_tensor([10.0, 20.0])).sum().backward()
        >>> w.grad.tolist()
        [10.0, 20.0]
    """

    __array_priority__ = 100
    __hash__ = object.__hash__
    _name = ""
    persistable = False  # only a note: a layer's state does not depend on it

    def __new__(cls, data: Any = 0, *sizes: Any, dtype: DTypeLike | None = None) -> Self:
        """Return a copy of `data`, or for integers, zeros of that shape. A list gives floats."""
        if len(sizes) == 1 and not isinstance(sizes[0], int):
            dtype, sizes = sizes[0], sizes[1:]
        if type(data) is int:
            return _C.Handle.__new__(cls, creation.zeros([data, *sizes], dtype))
        if sizes:
            raise WrongType(
                f"Tensor: give data or sizes, but {sizes} follows a {type(data).__name__}"
            )
        x = creation.to_tensor(data, dtype)
        if dtype is None and isinstance(data, list | tuple) and not x.is_complex():
            x = creation.to_tensor(data, dtypes.or_default(None))
        return _C.Handle.__new__(cls, x)

    @property
    def name(self) -> str:
        """A parameter's or a variable's name, by which it can be fetched."""
        if not self._name and _C.is_symbolic(self):
            self._name = f"variable_{_C.identity(self)}"
            programs.generated_names[self._name] = self
        return self._name

    @name.setter
    def name(self, value: str) -> None:
        self._name = value
        if modes.state.static and _C.is_symbolic(self):
            modes.state.main._named[value] = self

    @property
    def shape(self) -> Shape:
        """The sizes. One that a program learns only when it runs is a symbol that equals -1."""
        shape = _C.shape(self)
        return Shape(sizes.symbolic_shape(self) if -1 in shape else shape)

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return _C.rank(self)

    def dim(self) -> int:
        """Return the number of axes."""
        return _C.rank(self)

    @property
    def size(self) -> int:
        """The number of elements, stored or not."""
        shape = _C.shape(self)
        return sizes.product(self.shape) if -1 in shape else math.prod(shape)

    @property
    def dtype(self) -> DataType:
        """The element type."""
        return dtypes.BY_CODE[_C.dtype(self)]

    @property
    def place(self) -> Place:
        """The device that holds it."""
        return place_for(device_of(self))

    @property
    def T(self) -> Tensor:
        """The tensor with its axes reversed."""
        return _C.transpose(self, range(_C.rank(self) - 1, -1, -1))

    @property
    def mT(self) -> Tensor:
        """The tensor with its last two axes swapped."""
        return self.matrix_transpose()

    @property
    def device(self) -> str:
        """The name of its place, such as "cpu"."""
        return self.place.name

    @property
    def is_cuda(self) -> bool:
        """Whether it is on a CUDA device."""
        return device_of(self)[0] == CUDA

    def get_device(self) -> int:
        """Return its device's number, or -1 on the CPU."""
        kind, index = device_of(self)
        return -1 if kind == CPU else index

    def pin_memory(self, blocking: bool = True) -> Tensor:
        """Return the tensor on the CPU. No memory is pinned."""
        return self.cpu()

    @property
    def itemsize(self) -> int:
        """The bytes of one element."""
        return self.element_size()

    @property
    def strides(self) -> int | list[int]:
        """The distance in elements between neighbours on each axis."""
        return self.stride()

    @property
    def block(self) -> programs.Program:
        """The main program, which has only one block."""
        return modes.state.main

    def astype(self, dtype: DTypeLike) -> Tensor:
        """Return the tensor in `dtype`; itself if it has that already."""
        return self if dtypes.code_of(dtype) == _C.dtype(self) else _C.cast(self, dtype)

    to = transfer.to
    cpu = transfer.cpu
    cuda = transfer.cuda

    # Reading and writing data

    def numpy(self) -> NDArray[Any]:
        """Return a copy of a dense tensor as a NumPy array; bfloat16 gives its bits as uint16."""
        _C.need_data(self, "numpy: the tensor")
        array = np.empty(_C.shape(self), dtypes.NUMPY_DTYPES[_C.dtype(self)])
        _C.to_buffer(self, array)
        return array

    __array__ = dlpack.as_array
    __dlpack__ = dlpack.dlpack_capsule
    __dlpack_device__ = dlpack.dlpack_device

    def to_scipy(self) -> Any:
        """Return a copy of a sparse tensor for SciPy, which must be installed.

        Returns:
            A `csr_array` of a CSR matrix, and otherwise a `coo_array`, in which dense axes become
            sparse.

        Examples:
            >>> a = wherry.sparse.eye(2, format="csr").to_scipy()
            >>> a.format, a.toarray().tolist()
            ('csr', [[1.0, 0.0], [0.0, 1.0]])
        """
        from ..sparse._scipy import to_scipy

        return to_scipy(self._in_layout("to_scipy", COO, CSR))

    def _values_array(self) -> NDArray[Any]:
        _C.need_data(self, "the tensor")
        if self.dtype != DataType.BFLOAT16:
            return self.numpy()
        with modes.eager():
            return _C.cast(self, DataType.FLOAT32).numpy()

    def tolist(self) -> Any:
        """Return the elements as nested lists of Python numbers."""
        return self._values_array().tolist()

    def item(self, *position: int) -> Any:
        """Return the only element, or the one at `position`, as a Python number."""
        if not position and (number := _C.only_float(self)) is not None:
            return number
        if self.is_sparse() and self.size == 1:
            return self.to_dense().item(*position)
        if not (position and self.is_sparse()):
            _C.need_data(self, "the tensor")
        if not position and self.size != 1:
            raise FailedCheck(
                f"only a tensor of one element is a number or a truth value, "
                f"not one of shape {self.shape}"
            )
        if self.size == 1:
            return self._values_array().item(*position)
        # NumPy checks the position, and says what is wrong with it, on an array of no memory.
        np.broadcast_to(False, self.shape).item(*position)
        at: Any = position[0] if isinstance(position[0], tuple) else position
        if len(at) < self.ndim:
            at = np.unravel_index(at[0] % self.size, self.shape)
        with modes.eager():
            return self[tuple(map(int, at))].item()

    def __bool__(self) -> bool:
        return bool(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __float__(self) -> float:
        return float(self.item())

    def __complex__(self) -> complex:
        return complex(self.item())

    def __index__(self) -> int:
        if not attribute.is_integer(self) or self.size != 1:
            raise WrongType(f"a {self.dtype} tensor of shape {self.shape} is not an integer")
        return int(self.item())

    def __len__(self) -> int:
        shape = _C.shape(self)
        if not shape or shape[0] < 0:
            remedy = " until its program runs; use shape[0]" if shape else ""
            raise WrongType(f"a tensor of shape {shape} has no length{remedy}")
        return shape[0]

    def __iter__(self) -> Iterator[Tensor]:
        return (self[i] for i in range(len(self)))

    def __getitem__(self, key: Any) -> Tensor:
        return _C.getitem(self, arguments.as_key(key, self))

    def __setitem__(self, key: Any, value: TensorLike) -> None:
        if not isinstance(value, _SINGLE) and isinstance(value, Sequence):
            value = conversion.as_tensor_on_device_of(self, value, self.dtype, "setitem: value")
        _C.setitem(self, arguments.as_key(key, self), value)

    @property
    def data(self) -> Tensor:
        """The same memory, with no history. Assign a tensor to share that one's instead.

        Earlier views keep the old memory. The gradient stays, unless the shape, the dtype or the
        stored entries change, which they can only in a leaf that no program holds.
        """
        return _C.detach(self)

    @data.setter
    def data(self, value: Tensor) -> None:
        if not isinstance(value, Tensor):
            raise WrongType(
                f"data: the value must be a Tensor, not {type(value).__name__}; use set_value"
            )
        if _C.is_symbolic(self) or _C.is_symbolic(value):
            self._record_data(value)
        else:
            self._take_data(value)

    def _record_data(self, value: Tensor) -> None:
        if (value.shape, value.dtype) != (self.shape, self.dtype):
            raise FailedCheck(
                f"data: inside a program the value must be {self.dtype} of shape {self.shape}, "
                f"not {value.dtype} of shape {value.shape}"
            )
        with autograd.no_grad():
            _C.assign(self, value)

    def _take_data(self, value: Tensor) -> None:
        if not _C.share_data(self, value):
            with modes.eager():
                _C.rebind(self, value.detach().requires_grad_(self.requires_grad))

    def set_value(self, value: TensorLike) -> None:
        """Overwrite the elements with `value`, of this shape and on any place, unrecorded."""
        with modes.eager(), autograd.no_grad():
            source = conversion.as_tensor_on_device_of(self, value, self.dtype, "set_value: value")
            if source.shape != self.shape:
                raise FailedCheck(f"set_value: value has shape {source.shape}, not {self.shape}")
            _C.assign(self, source)

    def copy_(self, other: TensorLike, blocking: bool = True) -> Tensor:
        """Become a copy of `other`, of the same shape; a sparse tensor takes its entries too.

        A leaf stays a leaf, so no gradient reaches `other` through it.
        """
        if self.is_leaf and _C.is_grad_enabled():
            with autograd.no_grad():
                return self.copy_(other)
        source = conversion.as_tensor_on_device_of(self, other, self.dtype, "copy_: other")
        if self.is_sparse():
            _C.replace(self, source.clone())
        else:
            _C.assign(self, source.to_dense())
        return self

    # Copies and pictures. Their modules load on first use.

    @classmethod
    def _wrap(cls, tensor: Tensor) -> Self:
        """Return `tensor` itself, in this class."""
        return _C.Handle.__new__(cls, tensor)

    def _duplicate(self, deep: bool) -> Self:
        with modes.eager():
            duplicate = self._wrap(_C.clone(self.detach()) if deep else self.detach())
            duplicate.stop_gradient = self.stop_gradient
        return duplicate

    def __getstate__(self) -> dict[str, Any]:
        return {key: item for key, item in vars(self).items() if key != "_grad_hooks"}

    def __copy__(self) -> Self:
        duplicate = self._duplicate(deep=False)
        vars(duplicate).update(self.__getstate__())
        return duplicate

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        duplicate = memo[id(self)] = self._duplicate(deep=True)
        vars(duplicate).update(copy.deepcopy(self.__getstate__(), memo))
        return duplicate

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[Any, ...]:
        from .._pickling import reduce

        return reduce(self, int(protocol))

    def __repr__(self) -> str:
        from .printing import describe

        return describe(self)

    def _repr_png_(self) -> bytes | None:
        from .picture import is_matrix, png

        return png(self) if is_matrix(self) else None

    def _repr_html_(self) -> str | None:
        from .picture import is_matrix, markup

        return markup(self) if is_matrix(self) else None

    def __format__(self, spec: str) -> str:
        is_number = spec or (self.ndim == 0 and not _C.is_symbolic(self))
        return format(self.item(), spec) if is_number else repr(self)

    # Gradients

    @property
    def stop_gradient(self) -> bool:
        """Whether gradients stop here. Set it to False, before the tensor is used, to get one.

        It starts as True, except for parameters and for what is computed from a tensor that needs a
        gradient.
        """
        return not _C.requires_grad(self)

    @stop_gradient.setter
    def stop_gradient(self, value: bool) -> None:
        _C.set_requires_grad(self, not value)

    @property
    def requires_grad(self) -> bool:
        """The opposite of `stop_gradient`."""
        return _C.requires_grad(self)

    @requires_grad.setter
    def requires_grad(self, value: bool) -> None:
        _C.set_requires_grad(self, value)

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """Set `requires_grad`, and return the tensor."""
        self.requires_grad = requires_grad
        return self

    @property
    def is_leaf(self) -> bool:
        """Whether no recorded operation made it. `backward` fills in the `grad` of leaves."""
        return _C.is_leaf(self)

    @property
    def grad(self) -> Tensor | None:
        """The gradient that `backward` has accumulated, or None if there is none.

        It has this tensor's shape and layout, and a sparse one has its coalesced pattern. The
        exception is the weight of a sparse embedding, whose gradient is a COO tensor of the rows
        that were read. Assign a tensor to replace it, or None to drop it.

        Examples:
            >>> a = wherry.sparse.eye(2)
            >>> a.stop_gradient = False
            >>> (a @ wherry.to_tensor([10.0, 20.0])).sum().backward()
            >>> a.grad.to_dense().tolist()
            [[10.0, 0.0], [0.0, 20.0]]
        """
        return _C.get_grad(self)

    @grad.setter
    def grad(self, value: Tensor | None) -> None:
        if value is None:
            _C.clear_grad(self, False)
        else:
            _C.set_grad(self, value)

    def _set_grad_ivar(self, value: Tensor) -> None:
        """Paddle's older way to assign `grad`, which meta-learning programs use."""
        self.grad = value

    def _grad_ivar(self) -> Tensor | None:
        return self.grad

    def backward(self, grad_tensor: Tensor | None = None, retain_graph: bool = False) -> None:
        """Add this tensor's gradient to the `grad` of each leaf that it was computed from.

        Gradients add up from call to call, until `clear_grad`. A tensor of several elements stands
        for their sum.

        Args:
            grad_tensor: The weights of that sum, in this tensor's shape; by default ones.
            retain_graph: Whether to keep the saved tensors, so that it can be called again.

        Examples:
            >>> x = wherry.to_tensor([1.0, 3.0], stop_gradient=False)
            >>> (x * x).sum().backward()
            >>> x.grad.tolist()
            [2.0, 6.0]
            >>> x.sum().backward()
            >>> x.grad.tolist()
            [3.0, 7.0]
        """
        _C.backward((self,), (grad_tensor,), RETAIN_GRAPH if retain_graph else 0)

    def clear_grad(self, set_to_zero: bool = True) -> None:
        """Reset the gradient, so that the next `backward` does not add to it.

        Args:
            set_to_zero: Whether a gradient becomes zeros. Otherwise it becomes None.

        Examples:
            >>> x = wherry.to_tensor([1.0, 3.0], stop_gradient=False)
            >>> x.sum().backward()
            >>> x.clear_grad()
            >>> x.grad.tolist()
            [0.0, 0.0]
        """
        _C.clear_grad(self, set_to_zero)

    clear_gradient = clear_grad

    def retain_grads(self) -> None:
        """Make `backward` keep the gradient of this tensor, though it is not a leaf.

        Examples:
            >>> y = wherry.to_tensor([1.0, 3.0], stop_gradient=False) + 1
            >>> y.retain_grads()
            >>> (y * y).sum().backward()
            >>> y.grad.tolist()
            [4.0, 8.0]
        """
        _C.retain_grad(self)

    register_hook = grad_hooks.register_hook

    def detach(self) -> Tensor:
        """Return a tensor with the same memory and no history, which gradients take as a constant.

        Examples:
            >>> x = wherry.to_tensor([1.0, 3.0], stop_gradient=False)
            >>> (x * x.detach()).sum().backward()
            >>> x.grad.tolist()
            [1.0, 3.0]
        """
        return _C.detach(self)

    def detach_(self) -> Self:
        """Drop the history and stop the gradient, in place."""
        if not self.is_leaf:
            _C.stand_for(self, _C.detach(self))
        return self.requires_grad_(False)

    def gradient(self) -> NDArray[Any] | None:
        """Return `grad` as a dense NumPy array, or None."""
        return None if (grad := self.grad) is None else grad.to_dense().numpy()

    # Sparse layouts

    def is_dense(self) -> bool:
        """Return whether it is dense."""
        return _C.layout(self) == DENSE

    def is_sparse(self) -> bool:
        """Return whether it is COO or CSR."""
        return _C.layout(self) != DENSE

    def is_sparse_coo(self) -> bool:
        """Return whether it is COO."""
        return _C.layout(self) == COO

    def is_sparse_csr(self) -> bool:
        """Return whether it is CSR."""
        return _C.layout(self) == CSR

    def is_same_shape(self, y: Tensor) -> bool:
        """Return whether `y`, of any layout, has this shape."""
        return self.shape == sizes.symbolic_shape(y)

    def sparse_dim(self) -> int:
        """Return how many axes are sparse: the leading ones in COO, and in CSR the last 2."""
        return 2 if self.is_sparse_csr() else _C.sparse_rank(self)

    def dense_dim(self) -> int:
        """Return how many trailing axes are dense."""
        return self.ndim - _C.sparse_rank(self)

    def _in_layout(self, method: str, *layouts: int) -> Tensor:
        if _C.layout(self) not in layouts:
            names = {DENSE: "dense", COO: "COO", CSR: "CSR"}
            wanted = " or ".join(names[layout] for layout in layouts)
            raise WrongLayout(
                f"{method}: the tensor must be {wanted}, not {names[_C.layout(self)]}"
            )
        return self

    def indices(self) -> Tensor:
        """Return a copy of a COO tensor's indices.

        Returns:
            A tensor of [sparse axes, entries]. Column k is the position of `values()[k]`.

        Examples:
            >>> wherry.to_tensor([[0, 5, 0], [6, 0, 7]]).to_sparse_coo().indices().tolist()
            [[0, 1, 1], [1, 0, 2]]
        """
        return _C.indices(self._in_layout("indices", COO))

    def crows(self) -> Tensor:
        """Return a copy of a CSR tensor's row pointers.

        Returns:
            A vector of [rows + 1]. Row i has the entries from `crows[i]` up to `crows[i + 1]`. A
            batch has those of one matrix after another, each from 0.

        Examples:
            >>> wherry.to_tensor([[0, 5, 0], [6, 0, 7]]).to_sparse_csr().crows().tolist()
            [0, 1, 3]
        """
        return _C.crows(self._in_layout("crows", CSR))

    def cols(self) -> Tensor:
        """Return a copy of a CSR tensor's columns.

        Returns:
            A vector of [entries], in the order of `values()`.

        Examples:
            >>> wherry.to_tensor([[0, 5, 0], [6, 0, 7]]).to_sparse_csr().cols().tolist()
            [1, 0, 2]
        """
        return _C.cols(self._in_layout("cols", CSR))

    def values(self) -> Tensor:
        """Return a differentiable view of a sparse tensor's stored values.

        Returns:
            A dense tensor of [entries, dense axes...], in the order of `indices()` or `cols()`.
            Duplicates are not summed.

        Examples:
            >>> wherry.to_tensor([[0, 5, 0], [6, 0, 7]]).to_sparse_coo().values().tolist()
            [5, 6, 7]
        """
        return _C.values(self._in_layout("values", COO, CSR))

    def nnz(self) -> int:
        """Return the number of a sparse tensor's entries, counting duplicates and stored zeros.

        Examples:
            >>> wherry.sparse.sparse_coo_tensor([[0, 2, 2]], [0.0, 1.0, 1.0]).nnz()
            3
        """
        count = _C.nnz(self._in_layout("nnz", COO, CSR))
        return count if count >= 0 else self.values().shape[0]

    def is_coalesced(self) -> bool:
        """Return whether a sparse tensor's entries are in row-major order, with no duplicates."""
        return _C.is_coalesced(self._in_layout("is_coalesced", COO, CSR))

    def coalesce(self, name: str | None = None) -> Tensor:
        """Sort the entries and sum duplicates, as `sparse.coalesce` does.

        Returns:
            A new tensor with the same layout and the same dense form.

        Examples:
            >>> a = wherry.sparse.sparse_coo_tensor([[2, 0, 2]], [1.0, 2.0, 3.0]).coalesce()
            >>> a.indices().tolist(), a.values().tolist()
            ([[0, 2]], [2.0, 4.0])
        """
        return _C.coalesce(self)

    def with_values(self, values: Tensor) -> Tensor:
        """Return a sparse tensor with these positions and other values, at no cost.

        It shares the pattern, with the sort and the transpose that this has worked out. So when
        only the values change, as in training, use it in place of a constructor.

        Args:
            values: Dense, [entries, dense axes...], in the order of `values()`. The dtype and the
                dense axes may be new. It is shared, and gradients reach it.

        Returns:
            A tensor with these sparse axes, and then the dense axes of `values`.

        Examples:
            >>> a = wherry.to_tensor([[0, 5], [6, 0]]).to_sparse_coo()
            >>> a.with_values(a.values() + 1).to_dense().tolist()
            [[0, 6], [7, 0]]
        """
        return _C.with_values(self, values)

    def to_dense(self) -> Tensor:
        """Return a dense tensor of this shape, with duplicates summed and zeros elsewhere.

        Gradients pass back to the stored entries. A dense tensor is accepted too.

        Examples:
            >>> wherry.sparse.sparse_coo_tensor([[2, 0, 2]], [1.0, 2.0, 3.0]).to_dense().tolist()
            [2.0, 0.0, 4.0]
        """
        return _C.to_dense(self)

    def to_sparse_coo(self, sparse_dim: int | None = None) -> Tensor:
        """Return the tensor in COO layout, from any layout. Gradients pass back to what is stored.

        Of a dense tensor it stores the nonzeros, or with dense axes each block that holds one.

        Args:
            sparse_dim: How many of the first axes are sparse, at least 1. By default all are, or in
                a sparse tensor as many as now.

        Returns:
            A COO tensor of the same shape.

        Examples:
            >>> x = wherry.to_tensor([[0, 0], [3, 0]])
            >>> x.to_sparse_coo().indices().tolist(), x.to_sparse_coo().values().tolist()
            ([[1], [0]], [3])
            >>> x.to_sparse_coo(1).indices().tolist(), x.to_sparse_coo(1).values().tolist()
            ([[1]], [[3, 0]])
        """
        return _C.to_sparse_coo(
            self, _C.sparse_rank(self) or self.ndim if sparse_dim is None else sparse_dim
        )

    def to_sparse_csr(self) -> Tensor:
        """Return the tensor in CSR layout, from any layout. Gradients pass back to what is stored.

        It must be a matrix, or with 3 axes a batch of them. Of a dense one it stores the nonzeros.

        Examples:
            >>> a = wherry.to_tensor([[0, 5, 0], [6, 0, 7]]).to_sparse_csr()
            >>> a.crows().tolist(), a.cols().tolist(), a.values().tolist()
            ([0, 1, 3], [1, 0, 2], [5, 6, 7])
        """
        return _C.to_csr(self)

    def sparse_mask(self, mask: Tensor, name: str | None = None) -> Tensor:
        """Return the elements at the positions that `mask` stores, as `sparse.mask_as` does.

        Args:
            mask: A COO or CSR tensor of this shape. Its values are not used.

        Returns:
            A coalesced tensor with the layout and the positions of `mask`.

        Examples:
            >>> x = wherry.to_tensor([[1, 2], [3, 4]])
            >>> x.sparse_mask(wherry.sparse.eye(2)).to_dense().tolist()
            [[1, 0], [0, 4]]
        """
        return _C.mask_as(self, mask)

    # Operators

    __add__, __radd__ = _operators(_C.add)
    __sub__, __rsub__ = _operators(_C.subtract)
    __mul__, __rmul__ = _operators(_C.multiply)
    __truediv__, __rtruediv__ = _operators(_C.divide)
    __floordiv__, __rfloordiv__ = _operators(_C.floor_divide)
    __mod__, __rmod__ = _operators(_C.remainder)
    __pow__, __rpow__ = _operators(_C.pow)
    __matmul__, __rmatmul__ = _operators(_C.matmul)
    __and__, __rand__ = _operators(_C.bitwise_and)
    __or__, __ror__ = _operators(_C.bitwise_or)
    __xor__, __rxor__ = _operators(_C.bitwise_xor)
    __lshift__, __rlshift__ = _operators(_C.bitwise_left_shift)
    __rshift__, __rrshift__ = _operators(lambda x, y: _C.bitwise_right_shift(x, y, True))
    __div__, __rdiv__ = __truediv__, __rtruediv__

    def __lt__(self, other: Operand) -> Tensor:
        return _C.less_than(self, other)

    def __le__(self, other: Operand) -> Tensor:
        return _C.less_equal(self, other)

    def __gt__(self, other: Operand) -> Tensor:
        return _C.greater_than(self, other)

    def __ge__(self, other: Operand) -> Tensor:
        return _C.greater_equal(self, other)

    def __eq__(self, other: Operand) -> Tensor:  # type: ignore[override]
        return _C.equal(self, other) if isinstance(other, _COMPARABLE) else NotImplemented

    def __ne__(self, other: Operand) -> Tensor:  # type: ignore[override]
        return _C.not_equal(self, other) if isinstance(other, _COMPARABLE) else NotImplemented

    def __neg__(self) -> Tensor:
        return _C.neg(self)

    def __abs__(self) -> Tensor:
        return _C.abs(self)

    def __invert__(self) -> Tensor:
        return _C.bitwise_not(self)


mark_lacking(
    Tensor,
    "wherry.Tensor",
    "apply apply_ as_strided cholesky cholesky_inverse cholesky_solve cond data_ptr eig eigvals "
    "eigvalsh exponential_ frexp gammainc gammaincc gcd get_selected_rows get_tensor grad_fn "
    "histogramdd householder_product i0 i0e i1 i1e inplace_version inverse istft layout lcm ldexp "
    "lstsq lu lu_unpack matrix_power nextafter pinv polygamma qr random_ renorm resize_ set_ "
    "slogdet solve stft svd_lowrank top_p_sampling value vander",
)
_C.configure(
    Tensor, dtypes.CODES, dtypes.code_of, conversion.as_operand, BY_STATUS, symbolic.OVERLOADS
)
