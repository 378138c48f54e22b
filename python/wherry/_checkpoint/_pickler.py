"""Writing Paddle's pickles, without holding the elements in memory as `pickle` would.

The pickle gives Paddle the object in the form that it expects. It begins with a record that is
pushed and dropped again, so that only Wherry sees it: the version, the object as it was, and the
names of the arrays in the order in which they come.
"""

from __future__ import annotations

import json
import pickle
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import IO, Any

from .._core.tensor import Tensor
from .._paddle.pdopt import MASTERS, as_paddle_entries, master_owner
from ._arrays import Array, dtype_of, pieces, size_of
from ._structure import PARTS

VERSION = 1
RECORD = "wherry "
NAME_TABLE = "StructuredToParameterName@@"


@dataclass
class _Dense:
    array: Array
    name: str | None = None  # in the structure


def _for_paddle(item: Any, arrays: dict[str, Array]) -> Any:
    """Return the object that Paddle should see. It has no saved form for a sparse tensor."""
    if not isinstance(item, dict):
        return item
    kind, content = next(iter(item.items()))
    if kind in ("tensor", "complex"):
        return _Dense(arrays[content], content)
    if kind == "dict":
        entries: dict[Any, Any] = {}
        for key, value in content:
            entry = _for_paddle(value, arrays)
            renamed = as_paddle_entries(key, entry.array) if isinstance(entry, _Dense) else None
            if isinstance(entry, _Dense) and (owner := master_owner(key, entry.array)):
                entries.setdefault(MASTERS, {})[owner] = entry
            elif renamed is None:
                entries[key] = entry
            else:
                for new_key, x in renamed.items():
                    entries[new_key] = entry if x is entry.array else _Dense(x)
        return entries
    parts = [_for_paddle(part, arrays) for part in content]
    if kind in PARTS:
        return {**dict(zip(PARTS[kind], parts, strict=True)), "shape": item["shape"]}
    return parts if kind == "list" else tuple(parts)


def _plain(value: Any) -> bytes:
    return pickle.dumps(value, 2)[2:-1]


def _name(item: _Dense) -> str:
    x = item.array
    return (getattr(x, "_paddle_name", "") or x.name if isinstance(x, Tensor) else "") or "tensor"


def _flatten(item: Any, named: bool, out: list[bytes | _Dense]) -> None:
    """Outside a flat state dict, Paddle knows a tensor as a pair of a name and an array."""
    if isinstance(item, _Dense):
        out += [_plain(_name(item)), item, pickle.TUPLE2] if named else [item]
    elif isinstance(item, dict):
        out.append(pickle.EMPTY_DICT + pickle.MARK)
        for key, value in item.items():
            out.append(_plain(key))
            _flatten(value, named, out)
        out.append(pickle.SETITEMS)
    elif isinstance(item, list | tuple):
        out.append(pickle.MARK)
        for value in item:
            _flatten(value, named, out)
        out.append(pickle.LIST if isinstance(item, list) else pickle.TUPLE)
    else:
        out.append(_plain(item))


def _elements(array: Array, protocol: int) -> Iterator[bytes]:
    size = size_of(array)
    if protocol == 2:  # it has no bytes, and spells them as text

        def spelled() -> Iterator[bytes]:
            return (piece.decode("latin-1").encode() for piece in pieces(array))

        yield b"c_codecs\nencode\n" + pickle.BINUNICODE
        yield sum(map(len, spelled())).to_bytes(4, "little")
        yield from spelled()
        yield _plain("latin1") + pickle.TUPLE2 + pickle.REDUCE
    else:
        code, width = (pickle.BINBYTES, 4) if size < 2**32 else (pickle.BINBYTES8, 8)
        yield code + size.to_bytes(width, "little")
        yield from pieces(array)


def _array(array: Array, protocol: int) -> Iterator[bytes]:
    """An empty array and then its state, by names that every release of NumPy has."""
    yield b"cnumpy\nndarray\n" + _plain(((0,),)) + pickle.REDUCE
    yield pickle.MARK + _plain(1) + _plain(tuple(array.shape))
    yield b"cnumpy\ndtype\n" + _plain((dtype_of(array).str,)) + pickle.REDUCE + _plain(False)
    yield from _elements(array, protocol)
    yield pickle.TUPLE + pickle.BUILD


def writer(structure: Any, arrays: dict[str, Array], protocol: int) -> Callable[[IO[bytes]], None]:
    for name, array in arrays.items():
        if size_of(array) >= {2: 2**31, 3: 2**32}.get(protocol, 2**64):
            raise ValueError(
                f"save: {name!r} has {size_of(array)} bytes, too many for protocol {protocol}"
            )
    top = _for_paddle(structure, arrays)
    flat = isinstance(top, dict) and (
        NAME_TABLE in top or all(isinstance(item, _Dense) for item in top.values())
    )
    if flat and NAME_TABLE not in top:
        top[NAME_TABLE] = {key: _name(item) for key, item in top.items()}
    parts: list[bytes | _Dense] = []
    _flatten(top, not flat, parts)
    seen = {part.name for part in parts if isinstance(part, _Dense)}
    for name, array in arrays.items():
        if name not in seen:
            parts += [_Dense(array, name), pickle.POP]
    order = [part.name for part in parts if isinstance(part, _Dense)]
    record = json.dumps({"wherry": str(VERSION), "structure": structure, "arrays": order})

    def write(file: IO[bytes]) -> None:
        file.write(pickle.PROTO + bytes([protocol]) + _plain(RECORD + record) + pickle.POP)
        for part in parts:
            for piece in _array(part.array, protocol) if isinstance(part, _Dense) else [part]:
                file.write(piece)
        file.write(pickle.STOP)

    return write
