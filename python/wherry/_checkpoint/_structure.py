"""The nesting of a saved object, as JSON data that names its arrays. Every format records it."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _C
from .._core import dtypes
from .._core.constants import MAX_RANK
from .._core.conversion import is_uint16, tensor_on
from .._core.places import HOST
from .._core.tensor import Tensor
from ._arrays import Array, Finish, checked_shape, dtype_of, shown

PARTS = {"coo": ("indices", "values"), "csr": ("crows", "cols", "values")}
PLAIN = (type(None), bool, int, float, str)


def _where(name: str) -> str:
    return f" at {name!r}" if name else ""


def _converted(array: NDArray[Any], name: str) -> Tensor:
    dtype = "bfloat16" if is_uint16(array) else None
    return tensor_on(HOST, array, dtype, f"save: the array{_where(name)}")


def _plain(item: Any, name: str, role: str) -> Any:
    plain = item.item() if isinstance(item, np.generic) else item
    if not isinstance(plain, PLAIN):
        raise TypeError(
            f"save: obj holds a {type(item).__name__}{role}{_where(name)}; it may hold tensors, "
            "real numbers and text, in lists, tuples and dicts whose keys are numbers or text"
        )
    return plain


def _describe(item: Any, name: str, arrays: dict[str, Array]) -> Any:
    if isinstance(item, Tensor) and item.is_sparse():
        layout = "coo" if item.is_sparse_coo() else "csr"
        _C.need_data(item.values(), "save: a tensor")
        parts = [_describe(getattr(item, p)(), f"{name}.{p}", arrays) for p in PARTS[layout]]
        return {layout: parts, "shape": item.shape}
    if isinstance(item, Tensor | np.ndarray):
        if isinstance(item, Tensor):
            _C.need_data(item, "save: a tensor")
        elif type(item) is not np.ndarray or item.dtype not in dtypes.CODES or item.ndim > MAX_RANK:
            item = _converted(item, name)
        while name in arrays or name in ("", "__metadata__"):
            name += "_"
        arrays[name] = item
        return {"complex" if dtype_of(item).kind == "c" else "tensor": name}
    prefix, items = f"{name}." if name else "", []
    if isinstance(item, dict):
        for given, value in item.items():
            key = _plain(given, name, " as a key")
            items.append([key, _describe(value, f"{prefix}{key}", arrays)])
        return {"dict": items}
    if isinstance(item, list | tuple):
        for i, value in enumerate(item):
            items.append(_describe(value, f"{prefix}{i}", arrays))
        return {"list" if isinstance(item, list) else "tuple": items}
    return _plain(item, name, "")


def describe(obj: Any) -> tuple[Any, dict[str, Array]]:
    """Return `obj` as JSON data of Python's own types, and its dense arrays by dotted path."""
    arrays: dict[str, Array] = {}
    return json.loads(json.dumps(_describe(obj, "", arrays))), arrays


def parse(text: object, what: str) -> Any:
    if not isinstance(text, str | bytes):
        raise ValueError(f"its {what} is missing")
    try:
        return json.loads(text)
    except ValueError as error:
        raise ValueError(f"its {what} is not JSON: {error}") from None


def check_version(found: object, newest: int) -> None:
    if found not in [str(version) for version in range(1, newest + 1)]:
        found = found if isinstance(found, str) and len(found) < 20 else shown(found)
        raise ValueError(f"it has format version {found}, and this release reads {newest}")


def rebuild(structure: Any, read: Callable[[str, bool], Tensor], finish: Finish) -> Any:
    """Undo `describe`. `read` takes an array's name, and whether it is complex."""
    used = set()

    def dense(item: Any) -> Tensor:
        match item:
            case {"tensor": str(name)} | {"complex": str(name)} if name not in used:
                used.add(name)
                return read(name, "complex" in item)
        raise ValueError(f"its structure has {shown(item)} where a new array belongs")

    def built(item: Any) -> Any:
        match item:
            case None | int() | float() | str():
                return item
            case {"tensor": _} | {"complex": _}:
                return finish(dense(item))
            case {"coo": [indices, values], "shape": shape}:
                sizes = checked_shape(shape)
                return finish(_C.sparse_coo_tensor(dense(indices), dense(values), sizes))
            case {"csr": [crows, cols, values], "shape": shape}:
                sizes = checked_shape(shape)
                return finish(_C.sparse_csr_tensor(dense(crows), dense(cols), dense(values), sizes))
            case {"list": list(items)}:
                return list(map(built, items))
            case {"tuple": list(items)}:
                return tuple(map(built, items))
            case {"dict": list(pairs)} if all(map(_is_pair, pairs)):
                return {key: built(value) for key, value in pairs}
        raise ValueError(f"its structure cannot hold {shown(item)}")

    return built(structure)


def with_added(saved: Any, added: dict[str, Any]) -> Any:
    """Return what was saved, with the arrays that another program has put in its file since."""
    if not added:
        return saved
    whole = saved if isinstance(saved, dict) else {"saved": saved}
    for name, array in added.items():
        key = name
        while key in whole or (key != name and key in added):
            key += "_"
        whole[key] = array
    return whole


def _is_pair(item: Any) -> bool:
    return isinstance(item, list) and len(item) == 2 and isinstance(item[0], PLAIN)
