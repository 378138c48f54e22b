"""NumPy's zip archives: SciPy's layout for a sparse array, and otherwise an array a path."""

from __future__ import annotations

import json
import re
import struct
import zipfile
import zlib
from collections.abc import Callable, Container, Iterator
from contextlib import contextmanager
from typing import IO, Any

import numpy as np

from .. import _C
from .._core.constants import MAX_RANK
from .._core.tensor import Tensor
from ..sparse import _formats
from . import _structure
from ._arrays import FROM_PYTORCH, Array, Finish, Source, checked_shape, dtype_of, pieces, shown
from ._npy import Npy

_VERSION = 1
_RECORD = "__wherry__.json"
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
    def _opened(self, name: str) -> Iterator[Npy]:
        if name not in self.members:
            raise ValueError(f"it lacks the array {shown(name)}")

        def read(size: int) -> bytes:
            if len(data := member.read(size)) != size:
                raise ValueError("it is cut short")
            return data

        try:
            with self._zip.open(self.members[name]) as member:
                yield Npy(read, self.members[name].file_size)
        except ValueError as error:
            raise ValueError(f"member {shown(self.members[name].filename)}: {error}") from None

    def tensor(self, name: str, bfloat16: bool = False) -> Tensor:
        with self._opened(name) as array:
            return array.tensor(bfloat16)

    def contents(self, finish: Finish, without: Container[str] = ()) -> dict[str, Any]:
        found = {}
        for name in self.members:
            if name not in without:
                with self._opened(name) as array:
                    found[name] = array.contents(finish)
        return found

    def sparse_format(self) -> str | None:
        """Return the text named `format`, if it is short and stands among SciPy's other names."""
        if not {"format", "shape", "data"} <= self.members.keys():
            return None
        with self._opened("format") as array:
            word = array.texts() if array.is_text and not array.shape and array.size <= 64 else None
        return word.decode("latin-1") if isinstance(word, bytes) else word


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
    notes = {name for name, info in archive.members.items() if not info.filename.endswith(".npy")}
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
            used.add(members[name])
            return archive.tensor(members[name], bfloat16=True)

        used: set[str] = set()
        saved = _structure.rebuild(record["structure"], tensor, finish)
        return _structure.with_added(saved, archive.contents(finish, without=used | notes))
    if any(name.endswith("/data.pkl") for name in archive.members):
        raise ValueError(FROM_PYTORCH)
    format = archive.sparse_format()
    if format is None:
        return archive.contents(finish)
    # SciPy's names with others, or with a format that has no such parts, are anyone's arrays.
    own = {"format", "shape", "_is_array", *_formats.PARTS.get(format, ())}
    own |= {"row", "col"} if format == "coo" else set()
    names = archive.members.keys() - notes
    if record is None and not (format in _formats.PARTS and names <= own):
        return archive.contents(finish, without=notes)
    saved = finish(_from_scipy(archive, format))
    return _structure.with_added(saved, archive.contents(finish, without=own | notes))


def read(source: Source, finish: Finish) -> Any:
    try:
        return _contents(_Archive(source), finish)
    except (zipfile.BadZipFile, zlib.error, struct.error, EOFError, NotImplementedError) as error:
        raise ValueError(f"it is a damaged zip file: {str(error) or 'cut short'}") from None
