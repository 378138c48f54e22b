"""Changing the length of sequences."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ... import _C
from ..._core.constants import ALIGN_CORNERS, ALIGN_EDGES, ALIGN_FIRST
from ..._core.tensor import Tensor
from ..._core.types import Ints
from ..._paddle.aliases import aliased

_LENGTH_AXIS = {"NCW": 2, "NWC": 1}


def _single(name: str, given: Any) -> Any:
    items = given.tolist() if hasattr(given, "tolist") else given
    if not isinstance(items, Sequence):
        return items
    if len(items) != 1:
        raise ValueError(f"interpolate: {name} must hold one number, not {items!r}")
    return _single(name, items[0])


@aliased
def interpolate(
    x: Tensor,
    size: Ints | None = None,
    scale_factor: float | Sequence[float] | None = None,
    mode: str = "nearest",
    align_corners: bool = False,
    align_mode: int = 0,
    data_format: str | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
    name: str | None = None,
) -> Tensor:
    """Return a batch of sequences at another length, by linear interpolation.

    Args:
        x: Dense, [batch, channels, length].
        size: The new length.
        scale_factor: In place of `size`, a factor on a known length; the product is rounded down.
        mode: Must be "linear", which is not the default. The modes for images are not offered.
        align_corners: Whether the first and last elements keep their values.
        align_mode: Otherwise 0 lines up the two ends, taking an element as a cell, and 1 lines up
            the first elements.
        data_format: "NCW", the default, or "NWC" for channels last.
        recompute_scale_factor: Whether the spacing comes from the rounded length.
        antialias: Must be False.

    Returns:
        [batch, channels, new length].

    Examples:
        >>> from wherry.nn import functional as F
        >>> x = wherry.to_tensor([[[0.0, 4.0]]])
        >>> F.interpolate(x, 5, mode="linear", align_corners=True).tolist()
        [[[0.0, 1.0, 2.0, 3.0, 4.0]]]
    """
    if mode.lower() != "linear" or antialias:
        given = "antialias=True" if antialias else f"mode={mode!r}"
        raise NotImplementedError(f"interpolate: only plain mode='linear' is offered, not {given}")
    axis = _LENGTH_AXIS.get((data_format or "NCW").upper())
    if axis is None or _C.rank(x) != 3:
        raise ValueError(
            "interpolate: x must have three axes, in data_format 'NCW' or 'NWC', not shape "
            f"{x.shape} in {data_format!r}"
        )
    if align_mode not in (0, 1):
        raise ValueError(f"interpolate: align_mode must be 0 or 1, not {align_mode!r}")
    if (size is None) == (scale_factor is None):
        raise ValueError(
            f"interpolate: give one of size and scale_factor, not {size!r} and {scale_factor!r}"
        )
    old = x.shape[axis]
    if scale_factor is not None and old == -1:
        raise ValueError(f"interpolate: scale_factor needs a known length, not shape {x.shape}")
    factor = _single("scale_factor", scale_factor)
    new = _single("size", size) if factor is None else int(old * factor)
    if new < 1:
        raise ValueError(f"interpolate: the new length must be positive, not {new}")
    if align_corners:
        return _C.resample(x, axis, new, ALIGN_CORNERS, 0)
    step = 0 if factor is None or recompute_scale_factor else 1 / factor
    return _C.resample(x, axis, new, ALIGN_FIRST if align_mode else ALIGN_EDGES, step)
