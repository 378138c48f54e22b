"""NumPy's zip archives: SciPy's layout for a sparse array, and otherwise an array a path."""

from __future__ import annotations

import json
import re
import struct
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, Any, NamedTuple

import numpy as np

from .. import _C
from .._creation import MAX_RANK
from .._tensor import Tensor
from ..sparse import _formats
from . import _structure
from ._arrays import (
    FROM_PYTORCH,
    Array,
    Finish,
    Source,
    check_size,
    checked_shape,
    dtype_of,
    number_type,
    pieces,
    read_tensor,
    reordered,
    shown,
)

_VERSION = 1
_RECORD = "__wherry__.json"
_MAGIC = b"\x93NUMPY"
_MAX_HEADER = 10_000
_MAX_GROWTH = {zipfile.ZIP_STORED: 1, zipfile.ZIP_DEFLATED: 1032}  # deflate can do no better


def _for_scipy(structure: Any, arrays: dict[str, Array]) -> dict[str, Array] | None:
    """Return SciPy's arrays, if the object is one sparse tensor of a kind that it has."""
    if not isinstance(structure, dict) or "shape" not in structure:
        return None
    *indices, data = arrays.values()
    shape = structure["shape"]
    if data.ndim != 1 or dtype_of(data).name in ("float16", "uint16"):
        return None
    if "csr" in structure and len(shape) == 2:
        parts = {"indptr": indices[0], "indices": indices[1], "format": np.array(b"csr")}
    elif "coo" in structure and len(shape) == 2:
        parts = {"row": indices[0][0], "col": indices[0][1], "format": np.array(b"coo")}
    elif "coo" in structure and shape:
        parts = {"coords": indices[0], "format": np.array(b"coo")}
    else:
        return None
    return {**parts, "shape": np.array(shape, "int64"), "data": data, "_is_array": np.array(True)}


def _member_names(names: list[str]) -> dict[str, str]:
    """A key may be any text, and a member's name must be a short and harmless file name."""
    members: dict[str, str] = {}
    for i, name in enumerate(names):
        member = re.sub(r"[^\w.@ -]", "_", name)[:200]
        while member in members:
            member += f"_{i}"
        members[member] = name
    return {name: member for member, name in members.items()}


def writer(structure: Any, arrays: dict[str, Array]) -> Callable[[IO[bytes]], None]:
    record: dict[str, Any] = {"wherry": str(_VERSION)}
    members = _for_scipy(structure, arrays)
    if members is None:
        names = _member_names(list(arrays))
        record |= {"structure": structure, "members": names}
        members = {names[name]: array for name, array in arrays.items()}
    text = json.dumps(record)

    def write(file: IO[bytes]) -> None:
        with zipfile.ZipFile(file, "w") as archive:
            archive.writestr(zipfile.ZipInfo(_RECORD), text)
            for name, array in members.items():
                header = {
                    "descr": dtype_of(array).str,
                    "fortran_order": False,
                    "shape": tuple(array.shape),
                }
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.lib.format.write_array_header_1_0(member, header)
                    for piece in pieces(array):
                        member.write(piece)

    return write


class _Header(NamedTuple):
    code: str
    shape: list[int]
    fortran: bool
    size: int  # of the elements that follow


class _Archive:
    """The members of a zip file, whose claimed sizes are checked before any is opened."""

    def __init__(self, source: Source) -> None:
        self._zip = zipfile.ZipFile(source.file)
        listed = self._zip.infolist()
        for info in listed:
            if info.compress_type not in _MAX_GROWTH or info.flag_bits & 1:
                raise ValueError(f"{shown(info.filename)} is encrypted, or packed but not deflated")
            if (
                info.file_size > info.compress_size * _MAX_GROWTH[info.compress_type]
                or not 0 <= info.header_offset <= source.end - info.compress_size
            ):
                raise ValueError(f"{shown(info.filename)} claims more than the file can hold")
        if sum(info.compress_size for info in listed) > source.size:
            raise ValueError("its members claim more than the file can hold")
        self.members = {
            info.filename.removesuffix(".npy"): info
            for info in listed
            if info.filename != _RECORD and not info.filename.endswith("/")
        }

    def record(self) -> dict[str, Any] | None:
        if _RECORD not in self._zip.namelist():
            return None
        record = _structure.parse(self._zip.read(_RECORD), "record")
        _structure.check_version(isinstance(record, dict) and record.get("wherry"), _VERSION)
        return dict(record)

    @contextmanager
    def _opened(self, name: str) -> Iterator[tuple[_Header, Callable[[int], bytes]]]:
        if name not in self.members:
            raise ValueError(f"it lacks the array {shown(name)}")

        def read(size: int) -> bytes:
            if len(data := member.read(size)) != size:
                raise ValueError("it is cut short")
            return data

        try:
            with self._zip.open(self.members[name]) as member:
                yield _header(read, self.members[name].file_size), read
        except ValueError as error:
            raise ValueError(f"member {shown(self.members[name].filename)}: {error}") from None

    def tensor(self, name: str, bfloat16: bool = False) -> Tensor:
        with self._opened(name) as (header, read):
            dtype = number_type(header.code)
            check_size("it", header.shape, dtype, header.size)
            step = -1 if header.fortran else 1
            x = read_tensor(read, dtype, header.shape[::step], bfloat16)
            return reordered(x, range(x.ndim)[::step])

    def word(self, name: str) -> str | None:
        """Return what a member holds, if that is one short text."""
        if name not in self.members:
            return None
        with self._opened(name) as (header, read):
            encoding = {"|S": "latin-1", "<U": "utf-32-le", ">U": "utf-32-be"}.get(header.code[:2])
            return read(header.size).decode(encoding) if encoding and header.size <= 64 else None


def _header(read: Callable[[int], bytes], size: int) -> _Header:
    magic = read(8) if size >= 8 else b""
    if magic[:6] != _MAGIC or magic[6] not in (1, 2, 3):
        raise ValueError("it is not a NumPy array")
    width = 2 if magic[6] == 1 else 4
    length = int.from_bytes(read(width), "little")
    if length > min(size - 8 - width, _MAX_HEADER):
        raise ValueError(f"it claims a header of {length} bytes")
    text = re.sub(r"\s", "", read(length).decode("latin-1")).replace('"', "'")
    code = re.search(r"'descr':'([^']*)'", text)
    order = re.search(r"'fortran_order':(True|False)", text)
    shape = re.search(r"'shape':\(([0-9L,]*)\)", text)
    if not (code and order and shape):
        raise ValueError(f"its header does not describe an array of numbers: {text[:100]!r}")
    sizes = checked_shape([int(digits) for digits in re.findall(r"\d+", shape[1])])
    return _Header(code[1], sizes, order[1] == "True", size - 8 - width - length)


def _from_scipy(archive: _Archive, format: str) -> Tensor:
    shape = archive.tensor("shape")
    if shape.ndim != 1 or len(shape) > MAX_RANK:
        raise ValueError(
            f"a shape must be at most {MAX_RANK} sizes, not an array of shape {shape.shape}"
        )
    parts = {
        name: archive.tensor(name)
        for name in _formats.PARTS.get(format, ())
        if name != "coords" or name in archive.members
    }
    if format == "coo" and "coords" not in parts:
        parts["coords"] = _C.stack([archive.tensor("row"), archive.tensor("col")], 0)
    return _formats.from_arrays(format, checked_shape(shape.tolist()), parts)


def _contents(archive: _Archive, finish: Finish) -> Any:
    record = archive.record()
    if record is not None and "structure" in record:
        members = record.get("members")
        if (
            not isinstance(members, dict)
            or not all(isinstance(member, str) for member in members.values())
            or len(set(members.values())) < len(members)
        ):
            raise ValueError(f"its record lists the members as {shown(members)}")

        def tensor(name: str, _: bool) -> Tensor:
            if name not in members:
                raise ValueError(f"it lacks the array {shown(name)}")
            return archive.tensor(members[name], bfloat16=True)

        return _structure.rebuild(record["structure"], tensor, finish)
    if any(name.endswith("/data.pkl") for name in archive.members):
        raise ValueError(FROM_PYTORCH)
    if (format := archive.word("format")) is not None:
        return finish(_from_scipy(archive, format))
    return {name: finish(archive.tensor(name)) for name in archive.members}


def read(source: Source, finish: Finish) -> Any:
    try:
        return _contents(_Archive(source), finish)
    except (zipfile.BadZipFile, zlib.error, struct.error, EOFError, NotImplementedError) as error:
        raise ValueError(f"it is a damaged zip file: {str(error) or 'cut short'}") from None
