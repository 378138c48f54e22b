"""`python -m wherry show`: what a file's matrices are like."""

from __future__ import annotations

import re
import shutil
import sys
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from .. import io, load, sparse
from .._checkpoint import format_of
from .._core import dtypes, picture
from .._core.places import HOST
from .._core.tensor import Tensor
from .._core.transfer import DeviceGuard

_SAVED = (".npz", ".safetensors", ".pdparams", ".pdopt")
_MATRIX_MARKET = (".mtx", ".mm")
_MOST_CELLS = 32
_FLAGS = {
    "header=True or header=False": "--header or --no-header",
    "columns=(source, target) or (source, target, weight)": "--columns SOURCE TARGET [WEIGHT]",
    "header=True": "--header",
    "header=False": "--no-header",
    "bipartite=True": "--bipartite",
    "bipartite=False": "--no-bipartite",
    "undirected=False": "--no-undirected",
}
# How the files begin that are brought by mistake, or hold a graph in a format that has no reader.
_OTHER_KINDS = {
    rb"\x89PNG": "a PNG image",
    rb"\xff\xd8\xff": "a JPEG image",
    rb"GIF8[79]a": "a GIF image",
    rb"%PDF-": "a PDF document",
    rb"\x89HDF": "an HDF5 file",
    rb"MATLAB \d.\d MAT": "a MATLAB file",
    rb"PAR1\x15": "a Parquet file",
    rb"ARROW1\0": "an Arrow file",
    rb"SQLite format 3\0": "an SQLite database",
    rb"\x7fELF": "an executable",
    rb"\x89WHERRY\n": "a saved program",
    rb"(?s).{257}ustar[\0 ]": "a tar archive",
    rb"(?s)\s*<.*<graphml": "a GraphML file",
    rb"(?s)\s*<.*<gexf": "a GEXF file",
    rb"(?i)\s*<(!doctype html|html)": "an HTML page",
    rb"\s*<\?xml": "an XML file",
    rb'\s*(\{\s*"|\[\s*[\[{])': "a JSON file",
    rb"(?s)(Creator .*?)?\s*graph\s*\[": "a GML file",
    rb"\s*(strict )?(di)?graph\b[^\n,]*\{": "a Graphviz file",
    rb"(?i)(%.*\n|\s)*\*(vertices|network)\b": "a Pajek file",
    rb"(c\b.*\n)*p (sp|edge|col|max) \d": "a DIMACS file",
    rb"(.*\n){2}(?i:[rcpi][suhzr][ae]) +\d+ +\d+ +\d+.*\n *\(": "a Harwell-Boeing file",
    rb"version https://git-lfs": "a Git LFS pointer",
    rb"(#.*\n)*[-+\d.,]+( qid:\d+)?([ \t]+\d+:[-+\d.eE]+)+\s": "a LIBSVM file, for io.read_libsvm",
}


def _head(path: str) -> bytes:
    """The first bytes; an archive's stay as they are, and a gzipped file's are inflated."""
    with open(path, "rb") as file:
        if not file.seekable():
            raise ValueError(f"{path!r} is a pipe, and must be a file")
        head = file.read(1 << 16)
    try:
        return zlib.decompressobj(31).decompress(head, 1 << 12)
    except zlib.error:
        return head[: 1 << 12]


def _other_kind(head: bytes) -> str | None:
    text = head.removeprefix(b"\xef\xbb\xbf")
    return next((kind for start, kind in _OTHER_KINDS.items() if re.match(start, text)), None)


def _read(path: str, options: dict[str, Any]) -> object:
    """The content chooses the reader, and the name only where that is damaged."""
    head, name = _head(path), path.lower().removesuffix(".gz")
    if kind := not format_of(head) and _other_kind(head):
        raise ValueError(
            f"{path!r} is {kind}, and show draws only Matrix Market files, edge lists and what "
            "wherry.load opens"
        )
    if b"%matrixmarket" in head.lower().replace(b"\0", b"") or name.endswith(_MATRIX_MARKET):
        return io.read_matrix_market(path)
    if format_of(head) or name.endswith(_SAVED):
        return load(path)
    try:
        return _edges(path, options)
    except ValueError as error:
        message = str(error)
        if b"\0" in head and ", line " in message and head[:2] not in (b"\xff\xfe", b"\xfe\xff"):
            raise ValueError(f"{path!r} is a binary file of an unknown kind") from None
        for argument, flag in _FLAGS.items():
            message = message.replace(argument, flag)
        message = re.sub(
            r"columns=\(([\d, ]+)\)", lambda m: "--columns " + m[1].replace(",", ""), message
        )
        raise ValueError(message) from None


def _edges(path: str, options: dict[str, Any]) -> object:
    try:
        return io.read_edge_list(path, **options)
    except ValueError as error:
        if "renumber=True" not in str(error):
            raise
    matrix, _ = io.read_edge_list(path, renumber=True, **options)
    print("The ids are not all numbers of nodes, so they are renumbered.")
    return matrix


def _tensors(item: object, name: str = "") -> Iterator[tuple[str, Tensor]]:
    if isinstance(item, Tensor):
        yield name, item
    elif isinstance(item, Mapping | list | tuple):
        for key, child in item.items() if isinstance(item, Mapping) else enumerate(item):
            yield from _tensors(child, f"{name}.{key}" if name else str(key))


def _same(x: Tensor, y: Tensor) -> bool:
    return bool(((x == y) | ((x != x) & (y != y))).all())


def _value_symmetry(a: Tensor) -> str:
    a = sparse.drop_zeros(a)
    mirror = a.t().coalesce()
    if _same(a.indices(), mirror.indices()):
        own, mirrored = a.values(), mirror.values()
        if _same(own, mirrored):
            return "symmetric"
        if a.is_complex() and _same(own, mirrored.conj()):
            return "hermitian"
        if a.dtype.name not in ("BOOL", "UINT8") and _same(own, -mirrored):
            return "skew-symmetric"
    return "not symmetric"


def _symmetry(a: Tensor, diagonal: int) -> dict[str, str]:
    if a.shape[0] != a.shape[1]:
        return {"symmetry": "none, since it is not square"}
    mirrored, others = (a * a.t()).nnz() - diagonal, a.nnz() - diagonal
    partly = f"not symmetric; {mirrored:,} of the {others:,} entries off the diagonal are mirrored"
    return {"pattern": "symmetric" if mirrored == others else partly, "values": _value_symmetry(a)}


def _line_lengths(lines: Tensor, count: int) -> str:
    """Only the lines that hold entries take memory."""
    if not count:
        return "none"
    lengths = lines.unique(return_counts=True)[1].sort()
    empty = count - len(lengths)

    def ranked(rank: int) -> int:
        return 0 if rank < empty else int(lengths[rank - empty])

    median = (ranked((count - 1) // 2) + ranked(count // 2)) / 2
    return (
        f"min {ranked(0):,}, median {median:,.15g}, mean {len(lines) / count:,.4g}, "
        f"max {ranked(count - 1):,}; {empty:,} empty"
    )


def _facts(given: Tensor, a: Tensor) -> dict[str, str]:
    """`a` is `given` as a coalesced COO matrix."""
    rows, columns = picture.coordinates(a)
    entries = f"{a.nnz():,} ({100 * a.nnz() / max(a.size, 1):.3g}% full)"
    if given.is_sparse() and given.nnz() > a.nnz():
        entries += f", summed from {given.nnz():,}"
    diagonal = int((rows == columns).sum())
    return {
        "size": f"{a.shape[0]:,} x {a.shape[1]:,}, {dtypes.NAMES[a.dtype.value]}",
        "entries": f"{entries}; {diagonal:,} on the diagonal",
        "bandwidth": f"{int((rows - columns).abs().max()) if a.nnz() else 0:,}",
        **_symmetry(a, diagonal),
        "per row": _line_lengths(rows, a.shape[0]),
        "per column": _line_lengths(columns, a.shape[1]),
    }


def _chosen(path: str, tensors: dict[str, Tensor], key: str | None) -> str:
    """The named matrix; or else the first sparse one, or the first."""
    matrices = [name for name, x in tensors.items() if x.ndim == 2]
    if not matrices:
        raise ValueError(f"{path!r} holds no matrix")
    if key is not None and key not in matrices:
        raise ValueError(f"{path!r} has no matrix {key!r}, but has {matrices}")
    return min(matrices, key=lambda name: tensors[name].is_dense()) if key is None else key


def show(path: str, png: str | None, key: str | None, **options: Any) -> None:
    """`options` are those of `read_edge_list`."""
    with DeviceGuard(HOST):
        tensors = dict(_tensors(_read(path, options)))
        for name, x in tensors.items() if len(tensors) > 1 else ():
            layout = "dense" if x.is_dense() else f"{x.nnz():,} entries"
            print(f"{name}: {x.shape}, {dtypes.NAMES[x.dtype.value]}, {layout}")
        name = _chosen(path, tensors, key)
        a = tensors[name].to_sparse_coo(2).coalesce()
        print("\n" * (len(tensors) > 1) + (f"{path}: {name}" if name else path))
        for label, fact in _facts(tensors[name], a).items():
            print(f"  {label + ':':<12}{fact}")
        if png is not None:
            Path(png).write_bytes(picture.png(a))
            return
        cells = min(_MOST_CELLS, shutil.get_terminal_size().columns // 2 - 1)
        print(picture.text(a, cells, plain="utf" not in (sys.stdout.encoding or "").lower()))
