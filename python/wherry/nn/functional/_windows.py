"""The arguments that convolution and pooling share, in the form that the extension takes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeAlias

from ... import _C
from ..._core.arguments import int_list
from ..._core.tensor import Tensor
from ..._core.types import Ints

Padding: TypeAlias = int | str | Sequence[Any]

FORMATS = {1: ("NCL", "NLC"), 2: ("NCHW", "NHWC"), 3: ("NCDHW", "NDHWC")}
_SAME = -1  # WH_SAME_PADDING


def per_axis(operation: str, name: str, value: Ints, axes: int) -> list[int]:
    """Return one number for each spatial axis."""
    items = int_list(value)
    if len(items) not in (1, axes):
        raise ValueError(f"{operation}: {name} must be one number or {axes}, not {value}")
    return items * (axes // len(items))


def is_channels_last(operation: str, data_format: str, axes: int, x: Tensor | None = None) -> bool:
    """Check the format, and that `x` has its rank."""
    if data_format not in FORMATS[axes]:
        raise ValueError(
            f"{operation}: data_format must be one of {FORMATS[axes]}, not {data_format!r}"
        )
    if x is not None and _C.rank(x) != axes + 2:
        raise ValueError(f"{operation}: x must be {data_format}, but has shape {_C.shape(x)}")
    return data_format[-1] == "C"


def sides(operation: str, padding: Any, axes: int, channels_last: bool) -> list[int]:
    """Return the padding before and after each spatial axis, from any of Paddle's spellings."""
    if isinstance(padding, str):
        if padding.upper() not in ("SAME", "VALID"):
            raise ValueError(
                f"{operation}: padding must be numbers, 'SAME' or 'VALID', not {padding!r}"
            )
        return [_SAME if padding.upper() == "SAME" else 0] * 2 * axes
    if isinstance(padding, list | tuple) and padding and isinstance(padding[0], list | tuple):
        pairs = [int_list(pair) for pair in padding]
        if len(pairs) == axes + 2 and pairs[0] == pairs[-1 if channels_last else 1] == [0, 0]:
            pairs = pairs[1:-1] if channels_last else pairs[2:]
        if [len(pair) for pair in pairs] != [2] * axes:
            raise ValueError(f"{operation}: padding {padding} must pad only the spatial axes")
        items = [side for pair in pairs for side in pair]
    elif len(items := int_list(padding)) != 2 * axes:
        items = [side for side in per_axis(operation, "padding", items, axes) for _ in range(2)]
    if min(items) < 0:
        raise ValueError(f"{operation}: padding must be at least 0, not {padding}")
    return items
