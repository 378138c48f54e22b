"""Tensors in files: safetensors, with the nesting in its metadata. See docs/formats.md."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _C, _mode
from ._creation import to_tensor
from ._tensor import Tensor

if TYPE_CHECKING:
    from numpy.typing import NDArray

_VERSION = 1
_NUMPY = {
    "BOOL": "bool", "U8": "uint8", "I8": "int8", "I16": "int16", "I32": "int32", "I64": "int64",
    "F16": "float16", "BF16": "uint16", "F32": "float32", "F64": "float64",
}  # fmt: skip
_CODES = {name: code for code, name in _NUMPY.items()}
_PARTS = {"coo": ("indices", "values"), "csr": ("crows", "cols", "values")}
_PLAIN = (type(None), bool, int, float, str)


def _describe(item: Any, name: str, arrays: dict[str, NDArray[Any]]) -> Any:
    """Return `item` as JSON data, and put the arrays that it names in `arrays`."""
    if isinstance(item, Tensor) and item.is_sparse():
        layout = "coo" if item.is_sparse_coo() else "csr"
        parts = [_describe(getattr(item, p)(), f"{name}.{p}", arrays) for p in _PARTS[layout]]
        return {layout: parts, "shape": item.shape}
    if isinstance(item, Tensor | np.ndarray):
        array = (item if isinstance(item, Tensor) else to_tensor(item, place="cpu")).numpy()
        while name in arrays or name in ("", "__metadata__"):
            name += "_"
        pairs = array.dtype.kind == "c"
        arrays[name] = array[..., None].view(array.real.dtype) if pairs else array
        return {"complex" if pairs else "tensor": name}
    prefix = f"{name}." if name else ""
    if isinstance(item, dict) and all(isinstance(key, _PLAIN) for key in item):
        return {"dict": [[k, _describe(v, f"{prefix}{k}", arrays)] for k, v in item.items()]}
    if isinstance(item, list | tuple):
        items = [_describe(v, f"{prefix}{i}", arrays) for i, v in enumerate(item)]
        return {"list" if isinstance(item, list) else "tuple": items}
    item = item.item() if isinstance(item, np.generic) else item
    if isinstance(item, _PLAIN):
        return item
    raise TypeError(
        f"save: obj holds a {type(item).__name__} at {name!r}; it may hold tensors, numbers and "
        "text, in lists, tuples and dicts"
    )


def _pieces(obj: Any) -> Iterator[Any]:
    import json  # here, to keep it out of `import wherry`

    arrays: dict[str, NDArray[Any]] = {}
    with _mode.eager():
        structure = json.dumps(_describe(obj, "", arrays))
    header: dict[str, Any] = {"__metadata__": {"wherry": str(_VERSION), "structure": structure}}
    ordered = sorted(arrays.items(), key=lambda pair: -pair[1].itemsize)  # keeps each aligned
    end = 0
    for name, array in ordered:
        span = [end, end := end + array.nbytes]
        header[name] = {
            "dtype": _CODES[array.dtype.name],
            "shape": array.shape,
            "data_offsets": span,
        }
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    yield len(text).to_bytes(8, "little") + text
    yield from (array.reshape(-1).view(np.uint8) for _, array in ordered)


def save(obj: Any, path: str | os.PathLike[str]) -> None:
    """Save a tensor of any layout, or a state dict or other nesting of them.

    The file is safetensors whatever its name, and appears whole or not at all.
    """
    content = b"".join(_pieces(obj))
    os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    _C.replace_file(path, content)


def _array(entry: Any, data: memoryview) -> NDArray[Any]:
    dtype, shape = np.dtype(_NUMPY[entry["dtype"]]), entry["shape"]
    begin, end = entry["data_offsets"]
    if (
        min([0, begin, *shape]) < 0
        or end > len(data)
        or end - begin != math.prod(shape) * dtype.itemsize
    ):
        raise ValueError(f"bytes {begin} to {end} of its {len(data)} do not hold shape {shape}")
    return np.frombuffer(data[begin:end], dtype).reshape(shape)


def _rebuild(item: Any, arrays: dict[str, NDArray[Any]]) -> Any:
    if isinstance(item, _PLAIN):
        return item
    kind, content = next(iter(item.items()))
    if kind == "tensor":
        return to_tensor(arrays[content])
    if kind == "complex":
        pairs = arrays[content]
        return to_tensor(pairs.view({"f": "c8", "d": "c16"}[pairs.dtype.char]).squeeze(-1))
    if kind == "dict":
        return {key: _rebuild(value, arrays) for key, value in content}
    parts = [_rebuild(part, arrays) for part in content]
    if kind == "coo":
        return _C.sparse_coo_tensor(parts[0], parts[1], item["shape"])
    if kind == "csr":
        return _C.sparse_csr_tensor(parts[0], parts[1], parts[2], item["shape"])
    return {"list": list, "tuple": tuple}[kind](parts)


def _parse(content: memoryview) -> Any:
    import json

    start = 8 + int.from_bytes(content[:8], "little")
    if bytes(content[8:9]) != b"{" or start > len(content):
        raise ValueError("it is not safetensors, or is cut short")
    header = json.loads(bytes(content[8:start]))
    metadata = header.pop("__metadata__", None) or {}
    if metadata.get("wherry", str(_VERSION)) != str(_VERSION):
        raise ValueError(
            f"it has format version {metadata['wherry']}, and this release reads {_VERSION}"
        )
    arrays = {name: _array(entry, content[start:]) for name, entry in header.items()}
    if "wherry" not in metadata:
        return {name: to_tensor(array) for name, array in arrays.items()}
    return _rebuild(json.loads(metadata["structure"]), arrays)


def load(path: str | os.PathLike[str]) -> Any:
    """Return what `save` wrote; for any other safetensors file, a dict of its tensors.

    The tensors are on the current device, wherever they were saved from.
    """
    with open(os.fspath(path), "rb") as file:
        content = memoryview(file.read())
    try:
        with _mode.eager():
            return _parse(content)
    except (
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        ArithmeticError,
        StopIteration,
        RecursionError,
    ) as error:
        cause = error if type(error) is ValueError else f"it is damaged ({error!r})"
        raise ValueError(f"load: cannot read {os.fspath(path)!r}: {cause}") from None
