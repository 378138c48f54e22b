"""Pictures of a sparse matrix's pattern: each cell is as dark as it has many entries."""

import base64
import html
import struct
import zlib

from .. import _C
from . import modes
from .places import HOST
from .tensor import Tensor
from .transfer import DeviceGuard

_PIXELS = 400
_THINNEST = 8  # the long side is at most this many times the short one
_SHADES = 254
_PALE, _DARK, _FRAME = (150, 190, 230), (8, 40, 100), (170, 170, 170)
_BLOCKS, _ASCII = " ░▒▓█", " .+*#"


def is_matrix(x: Tensor) -> bool:
    return _C.sparse_rank(x) == 2 and not _C.is_symbolic(x)


def coordinates(x: Tensor) -> Tensor:
    """Return a sparse tensor's indices on the CPU, as int64."""
    return x.detach().to_sparse_coo().indices().cpu().astype("int64")


def _sides(x: Tensor, longest: int) -> list[int]:
    """Return the height and width of a picture in the matrix's proportions, but never a sliver."""
    sizes = x.shape[:2]
    return [max(longest * size // max(*sizes, 1), longest // _THINNEST) for size in sizes]


def _shades(x: Tensor, most: list[int], levels: int) -> Tensor:
    """Bin the entries into at most `most` rows and columns of equal cells, and return the shades.

    An empty cell is 0. The others go from 1 to `levels` by the logarithm of their count.
    """
    sizes = [max(size, 1) for size in x.shape[:2]]
    steps = [-(-size // limit) for size, limit in zip(sizes, most, strict=True)]
    height, width = (-(-size // step) for size, step in zip(sizes, steps, strict=True))
    rows, columns = coordinates(x)
    cells = rows // steps[0] * width + columns // steps[1]
    counts = cells.bincount(minlength=height * width).reshape([height, width])
    weights = counts.astype("float64").log1p()
    return (weights / (float(weights.max()) or 1) * levels).ceil().astype("uint8")


def _stretched(grid: Tensor, axis: int, side: int) -> Tensor:
    """Repeat each cell equally, as often as comes nearest to `side`."""
    cells = grid.shape[axis]
    times = max(round(side / cells), 1)
    return grid.index_select(_C.arange(0, cells * times, 1, "int64") // times, axis)


def _chunk(kind: bytes, data: bytes) -> bytes:
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def png(x: Tensor) -> bytes:
    """Return a PNG file of about 400 pixels on its long side."""
    sides = _sides(x, _PIXELS)
    with modes.eager(), DeviceGuard(HOST):
        grid = _shades(x, sides, _SHADES)
        grid = _stretched(_stretched(grid, 0, sides[0]), 1, sides[1])
        height, width = (size + 2 for size in grid.shape)
        lines = _C.full(_SHADES + 1, "uint8", [height, 1 + width])
        lines[:, 0] = 0  # each line starts with its filter, which is none
        lines[1:-1, 2:-1] = grid
    ramp = (
        pale + (dark - pale) * shade // (_SHADES - 1)
        for shade in range(_SHADES)
        for pale, dark in zip(_PALE, _DARK, strict=True)
    )
    return (
        b"\x89PNG\r\n\x1a\n"
        + _chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 3, 0, 0, 0))
        + _chunk(b"PLTE", bytes([255, 255, 255, *ramp, *_FRAME]))
        + _chunk(b"IDAT", zlib.compress(lines.numpy().tobytes()))
        + _chunk(b"IEND", b"")
    )


def markup(x: Tensor) -> str:
    """Return HTML with the tensor's text and its picture."""
    source = "data:image/png;base64," + base64.b64encode(png(x)).decode()
    return f'<pre>{html.escape(repr(x))}</pre><img alt="the stored entries" src="{source}">'


def text(x: Tensor, cells: int, plain: bool) -> str:
    """Return at most `cells` cells a side, of two characters each; if `plain`, in ASCII."""
    marks = _ASCII if plain else _BLOCKS
    with modes.eager(), DeviceGuard(HOST):
        grid = _shades(x, _sides(x, max(cells, _THINNEST)), len(marks) - 1).tolist()
    edge = "+" + "--" * len(grid[0]) + "+"
    lines = ("|" + "".join(2 * marks[shade] for shade in row) + "|" for row in grid)
    return "\n".join([edge, *lines, edge])
