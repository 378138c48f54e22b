"""The sizes that a program learns only when it runs."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable
from numbers import Integral, Number
from typing import TYPE_CHECKING, Any, NoReturn

from .. import _C

if TYPE_CHECKING:
    from .tensor import Tensor


def _arithmetic(operation: Callable[[Any, Any], Tensor], reflected: bool = False) -> Any:
    def method(self: Size, other: Any) -> Any:
        a, b = (other, self) if reflected else (self, other)
        if not isinstance(other, Number):
            is_array = isinstance(other, _C.Handle) or hasattr(other, "__array__")
            return operation(a, b) if is_array else NotImplemented
        kind: type = int if isinstance(a, Integral) and isinstance(b, Integral) else float
        # As in Python, a quotient is a float, and so is a power whose exponent may be negative.
        if operation is _C.divide or (operation is _C.pow and not _is_natural(b)):
            kind = float
        return Size(
            lambda: operation(*(_as_kind(kind, x) for x in (a, b))),
            (operation, *(x._symbol if isinstance(x, Size) else repr(x) for x in (a, b))),
            kind,
        )

    return method


def _is_natural(x: Any) -> bool:
    return x._is_size if isinstance(x, Size) else isinstance(x, Integral) and int(x) >= 0


def _as_kind(kind: type, x: Any) -> Any:
    if kind is float and isinstance(x, Integral):
        return _C.multiply(x._build(), 1.0) if isinstance(x, Size) else float(x)
    return variable_of(x)


def _comparison(operation: Callable[[Any, Any], Tensor]) -> Any:
    def method(self: Size, other: Any) -> Any:
        return operation(self, other) if isinstance(other, _C.Handle) else self._refuse()

    return method


class Size:
    """An unknown size of a variable, or a number that was computed from such sizes.

    It equals -1 and prints as -1. In arithmetic, shapes, subscripts and operations it stands for
    each run's own value; wherever Python itself would need that value, it raises.
    """

    __slots__ = ("_build", "_is_size", "_kind", "_symbol")
    __array_ufunc__ = None

    def __init__(
        self, build: Callable[[], Tensor], symbol: object, kind: type = int, is_size: bool = False
    ) -> None:
        self._build = build  # appends to the program, so it is called only when the value is used
        self._symbol = symbol  # sizes with equal symbols have equal values
        self._kind, self._is_size = kind, is_size

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """So that `isinstance(size, int)` takes the branch that eager mode would."""
        return self._kind

    def _refuse(self, *arguments: object) -> NoReturn:
        raise RuntimeError(
            "a size of a variable is not known until its program runs, so Python cannot read it or "
            "branch on it; use it in arithmetic such as n ** 0.5, shapes, slices, arange or "
            "where(), or give the input that size"
        )

    __index__ = __int__ = __float__ = __complex__ = __bool__ = _refuse
    __round__ = __trunc__ = __floor__ = __ceil__ = __hash__ = __reduce__ = _refuse

    def __eq__(self, other: object) -> Any:
        if isinstance(other, _C.Handle):
            return _C.equal(self, other)  # type: ignore[arg-type]
        if isinstance(other, Size):
            return self._symbol == other._symbol or self._refuse()
        if not isinstance(other, Number):
            return NotImplemented
        return (self._is_size and operator.eq(other, -1)) or self._refuse()

    def __ne__(self, other: object) -> Any:
        if isinstance(other, _C.Handle):
            return _C.not_equal(self, other)  # type: ignore[arg-type]
        equal = self.__eq__(other)
        return equal if equal is NotImplemented else not equal

    def __repr__(self) -> str:
        return "-1"

    def __copy__(self) -> Size:
        return self

    def __deepcopy__(self, memo: object) -> Size:
        return self

    def __pos__(self) -> Size:
        return self

    def __neg__(self) -> Size:
        return Size(lambda: _C.neg(self._build()), (_C.neg, self._symbol), self._kind)

    def __abs__(self) -> Size:
        return Size(lambda: _C.abs(self._build()), (_C.abs, self._symbol), self._kind)

    __add__, __radd__ = _arithmetic(_C.add), _arithmetic(_C.add, True)
    __sub__, __rsub__ = _arithmetic(_C.subtract), _arithmetic(_C.subtract, True)
    __mul__, __rmul__ = _arithmetic(_C.multiply), _arithmetic(_C.multiply, True)
    __truediv__, __rtruediv__ = _arithmetic(_C.divide), _arithmetic(_C.divide, True)
    __floordiv__, __rfloordiv__ = _arithmetic(_C.floor_divide), _arithmetic(_C.floor_divide, True)
    __mod__, __rmod__ = _arithmetic(_C.remainder), _arithmetic(_C.remainder, True)
    __pow__, __rpow__ = _arithmetic(_C.pow), _arithmetic(_C.pow, True)
    __lt__, __le__ = _comparison(_C.less_than), _comparison(_C.less_equal)
    __gt__, __ge__ = _comparison(_C.greater_than), _comparison(_C.greater_equal)


def variable_of(value: Any) -> Any:
    """Return the variable that holds a Size, and anything else as it is."""
    return value._build() if isinstance(value, Size) else value


def _size_of(x: Tensor, axis: int) -> Size:
    return Size(lambda: _C.count_of(x, axis), _C.symbol(x, axis), is_size=True)


def symbolic_shape(x: Tensor) -> list[Any]:
    """Return the shape, with a Size for each size that is not known."""
    return [_size_of(x, axis) if size < 0 else size for axis, size in enumerate(_C.shape(x))]


def product(sizes: Iterable[Any]) -> Any:
    """Return the product of sizes, which is a size again."""
    known, unknown = 1, []
    for size in sizes:
        if isinstance(size, Size):
            unknown.append(size)
        else:
            known *= size
    if not unknown or known == 0:
        return known
    if known == 1 and len(unknown) == 1:
        return unknown[0]
    total: Any = known
    for size in unknown:
        total *= size
    return Size(total._build, total._symbol, is_size=True)


def is_unknown(value: object) -> bool:
    """Return whether `value` is a Size or a variable."""
    return isinstance(value, Size) or (
        isinstance(value, _C.Handle) and _C.is_symbolic(value)  # type: ignore[arg-type]
    )


def size_list(value: Any) -> list[Any]:
    """Return sizes or bounds as a list of integers, and of Sizes for those that are not known."""
    if not isinstance(value, list | tuple):
        if is_unknown(value):
            value = [value] if isinstance(value, Size) or value.ndim == 0 else list(value)
        else:
            value = value.tolist() if hasattr(value, "tolist") else value
            value = value if isinstance(value, Iterable) else [value]
    return [_as_size(item) for item in value]


def _as_size(item: Any) -> Any:
    if isinstance(item, Size):
        return item
    if is_unknown(item):
        return Size(lambda: _C.reshape(item, ()) if item.ndim else item, _C.identity(item))
    return operator.index(item)
