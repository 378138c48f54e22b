"""A reader of pickles that imports nothing and calls nothing.

It knows the opcodes of containers and plain values, and the few calls that spell an array, whose
arguments it checks and notes. Bytes stay in the file until they are wanted. `pickle.Unpickler`
would take memory on a claimed length or memo index, and hash keys nested to any depth.
"""

import pickle
import struct
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ._arrays import Source, check_size, checked_shape, number_type, shown
from ._structure import PLAIN


@dataclass(frozen=True)
class Span:
    """Bytes of the file."""

    start: int
    size: int


@dataclass(frozen=True, repr=False)
class Spelled:
    """Bytes as text, which is how protocol 2 spells them."""

    text: str

    @property
    def size(self) -> int:
        return len(self.text)


@dataclass(eq=False)
class Dtype:
    dtype: np.dtype[Any]


@dataclass(frozen=True)
class Layout:
    """Elements of a checked size. The array is one of `shape`, transposed by `axes`."""

    data: Span | Spelled
    dtype: np.dtype[Any]
    shape: list[int]
    axes: list[int]


@dataclass(eq=False)
class Stored:
    """An array, which has no layout until its state comes."""

    layout: Layout | None = None


@dataclass(eq=False)
class PaddleGenerator:
    """Paddle's random state, as far as Wherry's generator has a use for it."""

    seed: int = 0
    offset: int = 0


@dataclass(eq=False)
class NumpyGenerator:
    """One of NumPy's generators or of their parts. `state` is the dict that NumPy restores from."""

    state: dict[Any, Any] | None = None


@dataclass(frozen=True)
class _Global:
    name: str


_GLOBALS = {
    **{f"collections.{name}": name for name in ("OrderedDict", "defaultdict", "Counter")},
    "_codecs.encode": "encode",
    "numpy.ndarray": "ndarray",
    "numpy.dtype": "dtype",
    **{f"paddle.{base}.libpaddle.GeneratorState": "GeneratorState" for base in ("base", "fluid")},
    **{
        f"numpy.random.{name}": "numpy.random"
        for name in (
            *(f"_pickle.__{kind}_ctor" for kind in ("generator", "bit_generator", "randomstate")),
            *("bit_generator.SeedSequence", "bit_generator.__pyx_unpickle_SeedSequence"),
            *("_mt19937.MT19937", "_pcg64.PCG64", "_pcg64.PCG64DXSM"),
            *("_philox.Philox", "_sfc64.SFC64"),
        )
    },
    **{
        f"{module}.{name}": name
        for module in ("builtins", "__builtin__")
        for name in ("tuple", "bytes", "set", "list", "dict", "int", "long", "float", "complex")
    },
    **{
        f"numpy.{core}.{name}": name.partition(".")[2]
        for core in ("core", "_core")
        for name in ("multiarray._reconstruct", "multiarray.scalar", "numeric._frombuffer")
    },
}
_CONSTANTS = {
    pickle.NONE: None,
    pickle.NEWTRUE: True,
    pickle.NEWFALSE: False,
    pickle.EMPTY_TUPLE: (),
}
_EMPTY = {pickle.EMPTY_LIST: list, pickle.EMPTY_DICT: dict, pickle.EMPTY_SET: set}
_NUMBERS = {pickle.BININT: "<i", pickle.BININT1: "B", pickle.BININT2: "<H", pickle.BINFLOAT: ">d"}
_TUPLES = {pickle.TUPLE1: 1, pickle.TUPLE2: 2, pickle.TUPLE3: 3}

# The width of the length, or of the index, that follows each opcode.
_LONGS = {pickle.LONG1: 1, pickle.LONG4: 4}
_TEXTS = {pickle.SHORT_BINUNICODE: 1, pickle.BINUNICODE: 4, pickle.BINUNICODE8: 8}
_OLD_TEXTS = {pickle.SHORT_BINSTRING: 1, pickle.BINSTRING: 4}
_BYTES = {pickle.SHORT_BINBYTES: 1, pickle.BINBYTES: 4, pickle.BINBYTES8: 8, pickle.BYTEARRAY8: 8}
_PUTS = {pickle.BINPUT: 1, pickle.LONG_BINPUT: 4}
_GETS = {pickle.BINGET: 1, pickle.LONG_BINGET: 4}

_MAX_LONG = 1786  # bytes: the 4,300 digits that Python will print
_MAX_KEY_PARTS = 16
_MAX_LINE = 200
_MAX_SCALAR = 16


def _kind(item: Any) -> str:
    return {Stored: "array", Span: "bytes", Spelled: "bytes"}.get(type(item), type(item).__name__)


def _key(item: Any) -> Any:
    parts = item if type(item) is tuple and len(item) <= _MAX_KEY_PARTS else [item]
    if not all(isinstance(part, PLAIN) for part in parts):
        raise ValueError(f"a key must be a number, text or a flat tuple, not this {_kind(item)}")
    return item


def _global(module: object, name: object) -> _Global:
    if not isinstance(module, str) or not isinstance(name, str):
        raise ValueError("the pickle has a name that is not text")
    if (full := f"{module[:100]}.{name[:100]}") not in _GLOBALS:
        raise ValueError(f"the pickle names {full!r}, and may hold only arrays and containers")
    return _Global(_GLOBALS[full])


def _layout(data: Any, dtype: Dtype, shape: Any, order: Any) -> Layout:
    """`order` is 'C', 'F' or the axes."""
    sizes = checked_shape(shape)
    data = Spelled(data) if isinstance(data, str) else data  # from Python 2
    if not isinstance(data, Span | Spelled):
        raise ValueError(f"an array's elements must be bytes, not {_kind(data)}")
    check_size("an array", sizes, dtype.dtype, data.size)
    axes = list(range(len(sizes)))
    if order in ("C", "F"):
        step = 1 if order == "C" else -1
        return Layout(data, dtype.dtype, sizes[::step], axes[::step])
    if sorted(checked_shape(order)) != axes:
        raise ValueError(f"an array of shape {sizes} has the axes {order}")
    return Layout(data, dtype.dtype, sizes, list(order))


class Unpickler:
    def __init__(self, source: Source) -> None:
        self.arrays: list[Stored] = []  # in the order in which they come
        self._source = source
        self._stack: list[Any] = []
        self._outer: list[list[Any]] = []  # the stack at each open mark
        self._memo: dict[int, Any] = {}

    def run(self, dropped: Callable[[Any], None]) -> Any:
        """Read up to the end, and return the object. `dropped` sees each item that is popped."""
        while (code := self._source.read(1)) != pickle.STOP:
            if code == pickle.POP:
                dropped(self._pop(1)[0])
            elif not self._push_value(code):
                self._combine(code)
        if len(self._stack) != 1 or self._outer:
            raise ValueError("the pickle does not end with one object")
        return self._stack[0]

    def _unsigned(self, width: int) -> int:
        return int.from_bytes(self._source.read(width), "little")

    def _line(self) -> str:
        line = b""
        while len(line) < _MAX_LINE and (byte := self._source.read(1)) != b"\n":
            line += byte
        return line.decode("latin-1")

    def _bytes(self, size: int) -> Span | Spelled:
        """Seeking back is slow in a compressed stream, so a scalar's few bytes are read now."""
        source = self._source
        if size <= _MAX_SCALAR:
            return Spelled(source.read(size).decode("latin-1"))
        source.need(size)
        source.seek(source.position + size)
        return Span(source.position - size, size)

    def _pop(self, count: int) -> list[Any]:
        if len(self._stack) < count:
            raise ValueError(f"the pickle lacks an operand at byte {self._source.position}")
        items = self._stack[-count:]
        del self._stack[-count:]
        return items

    def _pop_marked(self) -> list[Any]:
        if not self._outer:
            raise ValueError(f"the pickle lacks a mark at byte {self._source.position}")
        items, self._stack = self._stack, self._outer.pop()
        return items

    def _top(self, kind: type = object) -> Any:
        if not self._stack or not isinstance(self._stack[-1], kind):
            raise ValueError(f"the pickle lacks a {kind.__name__} at byte {self._source.position}")
        return self._stack[-1]

    def _push_value(self, code: bytes) -> bool:
        """Run an opcode that takes nothing from the stack, if `code` is one."""
        source = self._source
        value: Any
        if code in _CONSTANTS:
            value = _CONSTANTS[code]
        elif code in _EMPTY:
            value = _EMPTY[code]()
        elif code in _NUMBERS:
            (value,) = struct.unpack(_NUMBERS[code], source.read(struct.calcsize(_NUMBERS[code])))
        elif code in _LONGS:
            if (size := self._unsigned(_LONGS[code])) > _MAX_LONG:
                raise ValueError(f"the pickle has an integer of {size} bytes")
            value = int.from_bytes(source.read(size), "little", signed=True)
        elif code in _TEXTS:
            value = source.read(self._unsigned(_TEXTS[code])).decode("utf-8", "surrogatepass")
        elif code in _OLD_TEXTS:
            value = source.read(self._unsigned(_OLD_TEXTS[code])).decode("latin-1")
        elif code in _BYTES:
            value = self._bytes(self._unsigned(_BYTES[code]))
        elif code in _GETS:
            if (index := self._unsigned(_GETS[code])) not in self._memo:
                raise ValueError(f"the pickle refers to an object {index} that it does not have")
            value = self._memo[index]
        elif code == pickle.GLOBAL:
            value = _global(self._line(), self._line())
        else:
            return False
        self._stack.append(value)
        return True

    def _combine(self, code: bytes) -> None:
        if code in _PUTS or code == pickle.MEMOIZE:
            index = self._unsigned(_PUTS[code]) if code in _PUTS else len(self._memo)
            self._memo[index] = self._top()
        elif code == pickle.MARK:
            self._outer.append(self._stack)
            self._stack = []
        elif code in _TUPLES or code in (pickle.TUPLE, pickle.LIST):
            items = self._pop(_TUPLES[code]) if code in _TUPLES else self._pop_marked()
            self._stack.append(items if code == pickle.LIST else tuple(items))
        elif code in (pickle.APPEND, pickle.APPENDS):
            items = self._pop(1) if code == pickle.APPEND else self._pop_marked()
            self._top(list).extend(items)
        elif code in (pickle.SETITEM, pickle.SETITEMS):
            items = self._pop(2) if code == pickle.SETITEM else self._pop_marked()
            if len(items) % 2:
                raise ValueError("the pickle has a key without a value")
            self._top(dict).update(zip(map(_key, items[::2]), items[1::2], strict=True))
        elif code == pickle.ADDITEMS:
            items = self._pop_marked()
            self._top(set).update(map(_key, items))
        elif code == pickle.STACK_GLOBAL:
            self._stack.append(_global(*self._pop(2)))
        elif code == pickle.NEWOBJ and self._stack[-2:] == [_Global("GeneratorState"), ()]:
            self._stack[-2:] = [PaddleGenerator()]
        elif code == pickle.REDUCE:
            self._stack.append(self._called(*self._pop(2)))
        elif code == pickle.BUILD:
            (state,) = self._pop(1)
            _set_state(self._top(), state)
        elif code == pickle.FRAME:
            self._source.need(self._unsigned(8))
        elif code == pickle.PROTO:
            if not 2 <= (protocol := self._unsigned(1)) <= 5:
                raise ValueError(f"the pickle has protocol {protocol}, and not 2 to 5")
        elif code != pickle.READONLY_BUFFER:
            raise ValueError(
                f"the pickle has the opcode {code!r} at byte {self._source.position - 1}, and may "
                "hold only arrays and containers"
            )

    def _called(self, function: Any, arguments: Any) -> Any:
        if not isinstance(function, _Global) or not isinstance(arguments, tuple):
            raise ValueError(f"the pickle calls a {_kind(function)} with a {_kind(arguments)}")
        match function.name, arguments:
            case ("OrderedDict" | "defaultdict", ()) | ("defaultdict", (_Global(),)):
                return {}
            case "numpy.random", (NumpyGenerator(state), *_):
                return NumpyGenerator(state)
            case "numpy.random", _:
                return NumpyGenerator()
            case "Counter", (dict(counts),):
                return counts
            case "tuple", (tuple(items),):
                return items
            case "set", (list(members),):
                made = set(map(_key, members))
                members.clear()  # so that a short file cannot ask for the work again and again
                return made
            case "complex", (float(real), float(imaginary)):
                return complex(real, imaginary)
            case "bytes", ():
                return Spelled("")
            case "encode", (str(text), "latin1"):
                return Spelled(text)
            case "dtype", (str(code),) | (str(code), 0 | False, 1 | True):
                return Dtype(number_type(code))
            case "scalar", (Dtype(dtype), Spelled(text) | str(text)):
                check_size("a scalar", (), dtype, len(text))
                return np.frombuffer(text.encode("latin-1"), dtype).item()
            case ("ndarray", ((0,),)) | ("_reconstruct", (_Global("ndarray"), (0,), _)):
                self.arrays.append(Stored())
            case "_frombuffer", (
                (data, Dtype() as dtype, shape, "C" | "F" as order)
                | (data, Dtype() as dtype, shape, "K", tuple(order))
            ):
                self.arrays.append(Stored(_layout(data, dtype, shape, order)))
            case _:
                raise ValueError(f"the pickle calls {function.name} with {shown(arguments)}")
        return self.arrays[-1]


def _set_state(item: Any, state: Any) -> None:
    match item, state:
        case Dtype(), (3, "<" | ">" | "|" | "=" as order, None, None, None, -1, -1, 0):
            item.dtype = item.dtype.newbyteorder(order)
        case Stored(layout=None), (1, shape, Dtype() as dtype, int(fortran), data):
            item.layout = _layout(data, dtype, shape, "F" if fortran else "C")
        case PaddleGenerator(), (int(), int(seed), int(offset), *_):
            item.seed, item.offset = seed, offset
        case NumpyGenerator(), dict(given) | (dict(given), _):
            item.state = given
        case NumpyGenerator(), tuple():  # a seed sequence, which no draw depends on
            pass
        case _:
            raise ValueError(f"the pickle gives the state {shown(state)} to a {_kind(item)}")
