"""Reading Paddle's files: from what a pickle describes, to tensors in containers."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from .. import _C
from .._core.conversion import tensor_on
from .._core.places import HOST
from .._core.tensor import Tensor
from . import _structure
from ._arrays import FROM_PYTORCH, Finish, Source, checked_shape, read_tensor, reordered, shown
from ._pickler import NAME_TABLE, RECORD, VERSION
from ._unpickler import Layout, NumpyGenerator, PaddleGenerator, Span, Spelled, Stored, Unpickler

_SLICE_TABLE = "UnpackBigParamInfor@@"
_PYTORCH_MARK = 0x1950A86A20F9469CFC6C
_MAX_DEPTH = 200
_MAX_REPEATS = 10_000_000  # items, in containers that are referred to again


class _Done(NamedTuple):
    result: Any
    items: int  # inside it, at every level
    height: int


class _Builder:
    """A pickle can refer to one thing many times, so each is built once and the work is counted."""

    def __init__(self, source: Source, finish: Finish) -> None:
        self._source, self._finish = source, finish
        self._bytes_left = source.size
        self._items = 0
        self._repeats = 0
        self._done: dict[int, _Done] = {}

    def _reader(self, data: Span | Spelled) -> Callable[[int], bytes]:
        self._bytes_left -= data.size
        if self._bytes_left < 0:
            raise ValueError("its arrays claim more than the file can hold")
        if isinstance(data, Spelled):
            return _encoder(data.text)
        self._source.seek(data.start)
        return self._source.read

    def tensor(self, item: Stored | None) -> Tensor:
        layout = _layout_of(item)
        x = read_tensor(self._reader(layout.data), layout.dtype, layout.shape, bfloat16=True)
        return reordered(x, layout.axes)

    def join_slices(self, top: dict[Any, Any]) -> None:
        """With protocols 2 and 3, Paddle cuts an array of a GiB or more into flat slices."""
        table = top.pop(_SLICE_TABLE, {})
        if not isinstance(table, dict):
            raise ValueError(f"its table of slices is {shown(table)}")
        for key, entry in list(table.items()):
            match entry:
                case {"OriginShape": shape, "slices": list(names)} if names:
                    slices = [top.pop(n, None) if isinstance(n, str) else None for n in names]
                case _:
                    raise ValueError(f"the slices of {shown(key)} are {shown(entry)}")
            sizes, layouts = checked_shape(shape), [_layout_of(part) for part in slices]
            dtype = layouts[0].dtype
            if any(part.dtype != dtype or len(part.shape) != 1 for part in layouts) or (
                math.prod(sizes) != sum(part.shape[0] for part in layouts)
            ):
                raise ValueError(f"the slices of {shown(key)} do not make shape {sizes}")
            top[key] = _C.reshape(_C.concat(list(map(self.tensor, slices)), 0), sizes).detach()

    def built(self, item: Any, depth: int = 0) -> Any:
        self._items += 1
        if isinstance(item, (*_structure.PLAIN, complex)):
            return item
        done = self._done.get(id(item))
        if depth + (done.height if done else 0) > _MAX_DEPTH:
            raise ValueError(f"it holds itself, or is nested more than {_MAX_DEPTH} deep")
        if done:
            self._items += done.items
            self._repeats += done.items
            if self._repeats > _MAX_REPEATS:
                raise ValueError(f"it repeats containers, to over {_MAX_REPEATS:,} items")
            return done.result
        before = self._items
        result = self._new(item, depth + 1)
        inner = item.values() if type(item) is dict else item if type(item) in (list, tuple) else ()
        heights = [self._done[id(x)].height + 1 for x in inner if id(x) in self._done]
        self._done[id(item)] = _Done(result, self._items - before, max(heights, default=0))
        return result

    def _new(self, item: Any, depth: int) -> Any:
        match item:
            case Tensor():
                return self._finish(item)
            case Stored():
                return self._finish(self.tensor(item))
            case PaddleGenerator(seed, offset):  # as `get_rng_state` gives it
                words = [(word + 2**63) % 2**64 - 2**63 for word in (seed, offset)]
                return self._finish(tensor_on(HOST, words, "int64"))
            case NumpyGenerator(dict(state)):
                return self.built(state, depth)
            case Span() | Spelled():
                return self._reader(item)(item.size)
            case tuple((str(name), Stored() as array)):
                return _named(self.built(array), name)
            case list() | tuple() | set():
                return type(item)([self.built(value, depth) for value in item])
            case dict():
                return {key: self.built(value, depth) for key, value in item.items()}
        raise ValueError(f"it holds {shown(item)}, and may hold only arrays and containers")


def _encoder(text: str) -> Callable[[int], bytes]:
    position = 0

    def read(size: int) -> bytes:
        nonlocal position
        position += size
        return text[position - size : position].encode("latin-1")

    return read


def _layout_of(item: Any) -> Layout:
    if not isinstance(item, Stored) or item.layout is None:
        raise ValueError("an array is missing, or has no elements")
    return item.layout


def _named(x: Any, name: object) -> Any:
    if isinstance(x, Tensor) and isinstance(name, str):
        x.name = name
    return x


def _as_recorded(record: Any, arrays: list[Stored], builder: _Builder, finish: Finish) -> Any:
    names = record.get("arrays")
    if not isinstance(names, list) or len(names) != len(arrays) or "structure" not in record:
        raise ValueError(f"its record does not describe its {len(arrays)} arrays")
    by_name = {name: x for name, x in zip(names, arrays, strict=True) if isinstance(name, str)}
    return _structure.rebuild(
        record["structure"], lambda name, _: builder.tensor(by_name.get(name)), finish
    )


def read(source: Source, finish: Finish, keep_name_table: bool) -> Any:
    records: list[Any] = []

    def dropped(item: Any) -> None:
        if not records and isinstance(item, str) and item.startswith(RECORD):
            record = _structure.parse(item.removeprefix(RECORD), "record")
            _structure.check_version(isinstance(record, dict) and record.get("wherry"), VERSION)
            records.append(record)

    unpickler, builder = Unpickler(source), _Builder(source, finish)
    top = unpickler.run(dropped)
    end = source.position
    if top == _PYTORCH_MARK:  # the first of several pickles
        raise ValueError(FROM_PYTORCH)
    table = top.get(NAME_TABLE) if isinstance(top, dict) else None
    if records:
        loaded = _as_recorded(records[0], unpickler.arrays, builder, finish)
        if keep_name_table and isinstance(loaded, dict) and table is not None:
            loaded.setdefault(NAME_TABLE, builder.built(table))
    else:
        if isinstance(top, dict):
            builder.join_slices(top)
        loaded = builder.built(top)
        if isinstance(table, dict):
            for key, name in table.items():
                _named(loaded.get(key), name)
            if not keep_name_table:
                loaded.pop(NAME_TABLE, None)
    source.seek(end)
    return loaded
