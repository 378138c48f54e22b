"""Safetensors, with the nesting in its metadata."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import IO, Any, NamedTuple

import numpy as np

from .._core.tensor import Tensor
from . import _structure
from ._arrays import (
    Array,
    Finish,
    Source,
    check_size,
    checked_shape,
    dtype_of,
    pieces,
    read_tensor,
    shown,
    size_of,
)

_VERSION = 1
_WRITTEN = {
    "BOOL": "bool", "U8": "uint8", "I8": "int8", "I16": "int16", "I32": "int32", "I64": "int64",
    "F16": "float16", "BF16": "uint16", "F32": "float32", "F64": "float64",
}  # fmt: skip
_READ = {**_WRITTEN, "U16": "uint16", "U32": "uint32", "U64": "uint64", "C64": "complex64"}
_CODES = {name: code for code, name in _WRITTEN.items()} | {"complex64": "F32", "complex128": "F64"}
_FROM_PAIRS = {"F32": "complex64", "F64": "complex128"}


def writer(structure: Any, arrays: dict[str, Array]) -> Callable[[IO[bytes]], None]:
    metadata = {"wherry": str(_VERSION), "structure": json.dumps(structure)}
    header: dict[str, Any] = {"__metadata__": metadata}
    ordered = sorted(arrays, key=lambda name: -dtype_of(arrays[name]).itemsize)  # keeps alignment
    end = 0
    for name in ordered:
        dtype = dtype_of(array := arrays[name])
        header[name] = {
            "dtype": _CODES[dtype.name],
            "shape": [*array.shape, 2] if dtype.kind == "c" else array.shape,
            "data_offsets": [end, end := end + size_of(array)],
        }
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)

    def write(file: IO[bytes]) -> None:
        file.write(len(text).to_bytes(8, "little") + text)
        for name in ordered:
            for piece in pieces(arrays[name]):
                file.write(piece)

    return write


class _Entry(NamedTuple):
    begin: int
    end: int
    code: str
    shape: list[int]


def _entry(name: str, given: Any) -> _Entry:
    what = f"the array {shown(name)}"
    match given:
        case {"dtype": str(code), "shape": list(shape), "data_offsets": [int(begin), int(end)]}:
            if code not in _READ:
                raise ValueError(f"{what} has the dtype {shown(code)}, which Wherry lacks")
            sizes = checked_shape(shape[:-1]) + checked_shape(shape[-1:])  # complex has one more
            check_size(what, sizes, np.dtype(_READ[code]), end - begin)
            return _Entry(begin, end, code, sizes)
    raise ValueError(f"{what} is described by {shown(given)}")


def read(source: Source, finish: Finish) -> Any:
    header = _structure.parse(source.read(int.from_bytes(source.read(8), "little")), "header")
    metadata = header.pop("__metadata__", None) or {}
    if not isinstance(metadata, dict):
        raise ValueError(f"its metadata is {shown(metadata)}")
    _structure.check_version(metadata.get("wherry", str(_VERSION)), _VERSION)
    entries = {name: _entry(name, given) for name, given in header.items()}
    start, end = source.position, 0
    for entry in sorted(entries.values()):
        if entry.begin < end:
            raise ValueError(f"its arrays overlap at byte {start + entry.begin}")
        end = entry.end
    source.need(end)
    used: set[str] = set()

    def tensor(name: str, pairs: bool = False) -> Tensor:
        if name not in entries:
            raise ValueError(f"it lacks the array {shown(name)}")
        used.add(name)
        begin, _, code, shape = entries[name]
        if pairs and (code not in _FROM_PAIRS or shape[-1:] != [2]):
            raise ValueError(f"the array {shown(name)} does not hold pairs of floats")
        source.seek(start + begin)
        dtype = np.dtype((_FROM_PAIRS if pairs else _READ)[code])
        return read_tensor(source.read, dtype, shape[:-1] if pairs else shape, code == "BF16")

    saved = {}
    if "wherry" in metadata:
        structure = _structure.parse(metadata.get("structure"), "structure")
        saved = _structure.rebuild(structure, tensor, finish)
    added = {name: finish(tensor(name)) for name in entries if name not in used}
    source.seek(start + end)
    return _structure.with_added(saved, added)
