"""Tensors in files. `save` picks the format by name, and `load` by content. See docs/formats.md.

The formats are imported when they are first used, to keep them out of `import wherry`.
"""

from __future__ import annotations

import io
import os
from collections.abc import Callable
from typing import IO, TYPE_CHECKING, Any

from .. import _C
from .._core import modes
from .._core.places import HOST, resolve_device
from .._core.tensor import Tensor
from .._core.transfer import DeviceGuard, to_device

if TYPE_CHECKING:
    from ._arrays import Finish


def _writer(
    obj: Any, name: str | None, protocol: int | None, safetensors: bool
) -> Callable[[IO[bytes]], None]:
    """Check `obj` whole, and return what writes it."""
    from . import _structure

    structure, arrays = _structure.describe(obj)
    suffix = None if name is None else os.path.splitext(name)[1].lower()
    if suffix == ".npz" and not safetensors:
        from . import _npz

        return _npz.writer(structure, arrays)
    pickled = protocol is not None or suffix in (None, ".pdparams", ".pdopt")
    if pickled and suffix != ".safetensors" and not safetensors:
        from . import _pickler

        return _pickler.writer(structure, arrays, protocol or 4)
    from . import _safetensors

    return _safetensors.writer(structure, arrays)


def _replace(name: str, write: Callable[[IO[bytes]], None]) -> None:
    def fill(descriptor: int) -> None:
        try:
            with open(descriptor, "wb", closefd=False) as file:
                write(file)
        except OSError as error:
            raise OSError(error.errno, f"save: cannot write {name!r}: {error.strerror}") from None

    os.makedirs(os.path.dirname(name) or ".", exist_ok=True)
    _C.replace_file(name, fill)


def _name_of(operation: str, path: Any, method: str) -> str | None:
    """Return None for a file object."""
    if isinstance(path, str | bytes | os.PathLike):
        return os.fsdecode(path)
    if not hasattr(path, method) or isinstance(path, io.TextIOBase):
        raise TypeError(f"{operation}: path must be a path or a binary file, not {path!r}")
    return None


def save(
    obj: Any,
    path: str | os.PathLike[str] | IO[bytes],
    protocol: int | None = None,
    *,
    safetensors: bool = False,
) -> None:
    """Save a tensor of any layout, or a state dict or other nesting of them.

    The name chooses the format. It is SciPy's and NumPy's for `.npz`; Paddle's pickle for
    `.pdparams`, `.pdopt` or a file object; and otherwise safetensors. `load` reads them all.

    Args:
        obj: A tensor, or lists, tuples and dicts of tensors, NumPy arrays, numbers and text. For a
            layer or an optimizer, give its `state_dict()`.
        path: A name, whose folder is made if it is missing, or a binary file. A named file appears
            whole or not at all.
        protocol: The pickle's protocol, from 2 to 5; by default 4. Giving one chooses Paddle's
            format, unless the name ends in `.npz` or `.safetensors`.
        safetensors: Whether to write safetensors whatever the name and the protocol are.

    Examples:
        >>> wherry.save({"a": wherry.sparse.eye(2), "epoch": 3}, "state.safetensors")
        >>> state = wherry.load("state.safetensors")
        >>> state["a"].indices().tolist(), state["epoch"]
        ([[0, 1], [0, 1]], 3)
    """
    name = _name_of("save", path, "write")
    if protocol is not None and (not isinstance(protocol, int) or not 2 <= protocol <= 5):
        raise ValueError(f"save: protocol must be 2, 3, 4 or 5, not {protocol!r}")
    with modes.eager():
        try:
            write = _writer(obj, name, protocol, safetensors)
        except RecursionError:
            raise ValueError("save: obj holds itself, or is nested too deeply") from None
        if name is None:
            write(path)  # type: ignore[arg-type]
        else:
            _replace(name, write)


def format_of(head: bytes) -> str | None:
    """Return the format of a file that begins with these nine or more bytes, if it has one."""
    if head[5:9] == b"\0\0\0{":  # first, since its length may begin as the others do
        return "safetensors"
    if head.startswith((b"PK\3\4", b"PK\5\6")):
        return "npz"
    if head.startswith(b"\x93NUMPY"):
        return "npy"
    return "pickle" if head.startswith(b"\x80") else None


def _read(file: IO[bytes], finish: Finish, keep_name_table: bool) -> Any:
    from ._arrays import Source

    source = Source(file if file.seekable() else io.BytesIO(file.read()))
    head = source.peek(9)
    format = format_of(head)
    if format == "safetensors":
        from . import _safetensors

        return _safetensors.read(source, finish)
    if format == "npz":
        from . import _npz

        return _npz.read(source, finish)
    if format == "npy":
        from . import _npy

        return _npy.read(source, finish)
    if format == "pickle":
        from . import _paddle

        return _paddle.read(source, finish, keep_name_table)
    raise ValueError(f"it begins with {head!r}, and so is not safetensors, npy, npz or a pickle")


def load(
    path: str | os.PathLike[str] | IO[bytes],
    *,
    return_numpy: bool = False,
    keep_name_table: bool = False,
    safetensors: bool = False,
) -> Any:
    """Return what `save`, Paddle, SciPy, NumPy or safetensors wrote. No file can run code.

    Args:
        path: A name or a binary file. Content that is not valid raises `ValueError`.
        return_numpy: Whether dense tensors come as NumPy arrays.
        keep_name_table: Whether a state dict in Paddle's format keeps its table of the parameters'
            names, under "StructuredToParameterName@@".
        safetensors: Has no effect, since the content decides the format.

    Returns:
        The saved object. Its tensors are on the current device, with `stop_gradient` set.

    Examples:
        >>> trained, fresh = wherry.nn.Linear(2, 3), wherry.nn.Linear(2, 3)
        >>> wherry.save(trained.state_dict(), "model.pdparams")
        >>> missing, unexpected = fresh.set_state_dict(wherry.load("model.pdparams"))
        >>> fresh.weight.tolist() == trained.weight.tolist()
        True
    """
    name, device = _name_of("load", path, "read"), resolve_device(None, "load")

    def finish(x: Tensor) -> Any:
        return x.numpy() if return_numpy and x.is_dense() else to_device(x, device)

    try:
        with modes.eager(), DeviceGuard(HOST):
            if name is None:
                return _read(path, finish, keep_name_table)  # type: ignore[arg-type]
            with open(name, "rb") as file:
                return _read(file, finish, keep_name_table)
    except (ValueError, RecursionError) as error:
        cause = error if isinstance(error, ValueError) else "it is nested too deeply"
        raise ValueError(f"load: cannot read {name or path!r}: {cause}") from None
