"""Reading the pictures that Wherry draws of a matrix."""

import struct
import zlib

import numpy as np


def decoded(png):
    """The brightness of each pixel inside the frame."""
    assert png[:8] == b"\x89PNG\r\n\x1a\n"
    chunks, at = {}, 8
    while at < len(png):
        (size,) = struct.unpack_from(">I", png, at)
        body = png[at + 4 : at + 8 + size]
        assert struct.unpack_from(">I", png, at + 8 + size) == (zlib.crc32(body),)
        chunks[body[:4]], at = body[4:], at + 12 + size
    width, height, *form = struct.unpack(">IIBBBBB", chunks[b"IHDR"])
    lines = np.frombuffer(zlib.decompress(chunks[b"IDAT"]), "uint8").reshape(height, 1 + width)
    assert form == [8, 3, 0, 0, 0] and not lines[:, 0].any() and b"IEND" in chunks
    return np.frombuffer(chunks[b"PLTE"], "uint8").reshape(-1, 3).mean(1)[lines[1:-1, 2:-1]]
