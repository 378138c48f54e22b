"""Fuzzes npy and npz. An input is a file, or names and members to zip, so that checksums hold."""

import io
import random
import zipfile

import atheris
import numpy as np
from _harness import fuzz, load, samples, saved

SEPARATOR = b"\xff--\xff"


def target(data):
    if data.startswith((b"PK", b"\x93NUMPY")):
        return load(data)
    parts, file = data.split(SEPARATOR), io.BytesIO()
    names = [name[:100].decode("latin-1").partition("\0")[0] or "x" for name in parts[::2]]
    with zipfile.ZipFile(file, "w") as archive:
        for name, member in dict(zip(names, parts[1::2], strict=False)).items():
            archive.writestr(zipfile.ZipInfo(name), member)
    return load(file.getvalue())


def mutate(data, max_size, seed):
    """Half of the changes put a whole array, well formed but odd, in a member's place."""
    parts, chance = data.split(SEPARATOR), random.Random(seed)
    if seed % 2 or len(parts) < 2:
        return atheris.Mutate(data, max_size)
    shape = chance.choices([0, 1, 2, 2, 3], k=chance.choice([0, 1, 1, 1, 2, 2, 3]))
    values = chance.choices([0, 0, 1, 1, 2, 2, 3, -1, 2**40, 2**63 - 1, -(2**63)], k=27)
    dtype = chance.choice(["i8", "i8", "i4", "i1", "u2", "u8", ">i8", "?", "f4", "c8", "U2", "S1"])
    np.save(file := io.BytesIO(), np.resize(values, shape).astype(dtype))
    parts[chance.randrange(1, len(parts), 2)] = file.getvalue()
    return SEPARATOR.join(parts)[:max_size]


def archives():
    yield from (saved(obj, "x.npz") for obj in samples())
    compressed = {"indices": np.int32([1, 0]), "indptr": np.int32([0, 1, 2])}
    for arrays in (
        {"format": b"csc", "shape": [2, 2], "data": np.uint16([1, 2]), **compressed},
        {"format": "bsr", "shape": [2, 4], "data": np.ones((2, 1, 2), "f4"), **compressed},
        {"format": b"csr", "shape": [2], "data": [True], "indices": [1], "indptr": [0, 1]},
        {"format": b"dia", "shape": [2, 3], "data": np.ones((2, 3), "i1"), "offsets": [-1, 1]},
        {"format": b"coo", "shape": [2, 2, 2], "data": [1j], "coords": [[0], [1], [1]]},
        {"x": np.ones((2, 3), ">i2", order="F"), "names": ["a", "bc"], "format": "v2"},
    ):
        np.savez_compressed(file := io.BytesIO(), **arrays)
        yield file.getvalue()


def seeds():
    for array in np.ones((2, 3), "f4"), np.array(["a", "bc"]):
        np.save(file := io.BytesIO(), array)
        yield file.getvalue()
    for content in archives():
        yield content
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            names = archive.namelist()
            yield SEPARATOR.join(part for n in names for part in (n.encode(), archive.read(n)))


fuzz(target, seeds(), custom_mutator=mutate)
