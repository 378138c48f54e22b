"""Fuzzes npz. An input is a zip file, or names and members to zip, so that checksums hold."""

import io
import zipfile

import numpy as np
from _harness import fuzz, load, samples, saved

SEPARATOR = b"\xff--\xff"


def target(data):
    if data.startswith(b"PK"):
        return load(data)
    parts, file = data.split(SEPARATOR), io.BytesIO()
    names = [name[:100].decode("latin-1").partition("\0")[0] or "x" for name in parts[::2]]
    with zipfile.ZipFile(file, "w") as archive:
        for name, member in dict(zip(names, parts[1::2], strict=False)).items():
            archive.writestr(zipfile.ZipInfo(name), member)
    return load(file.getvalue())


def archives():
    yield from (saved(obj, "x.npz") for obj in samples())
    compressed = {"indices": np.int32([1, 0]), "indptr": np.int32([0, 1, 2])}
    for arrays in (
        {"format": b"csc", "shape": [2, 2], "data": np.uint16([1, 2]), **compressed},
        {"format": "bsr", "shape": [2, 4], "data": np.ones((2, 1, 2), "f4"), **compressed},
        {"format": b"csr", "shape": [2], "data": [True], "indices": [1], "indptr": [0, 1]},
        {"format": b"dia", "shape": [2, 3], "data": np.ones((2, 3), "i1"), "offsets": [-1, 1]},
        {"format": b"coo", "shape": [2, 2, 2], "data": [1j], "coords": [[0], [1], [1]]},
        {"x": np.ones((2, 3), ">i2", order="F")},
    ):
        np.savez_compressed(file := io.BytesIO(), **arrays)
        yield file.getvalue()


def seeds():
    for content in archives():
        yield content
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            names = archive.namelist()
            yield SEPARATOR.join(part for n in names for part in (n.encode(), archive.read(n)))


fuzz(target, seeds())
