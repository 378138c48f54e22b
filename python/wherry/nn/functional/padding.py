"""Padding."""

from __future__ import annotations

from ... import _C
from ..._core.arguments import int_list, option_code
from ..._core.constants import PAD_CIRCULAR, PAD_CONSTANT, PAD_REFLECT, PAD_REPLICATE
from ..._core.tensor import Tensor
from ..._core.types import Ints
from ..._paddle.aliases import aliased

_MODES = {
    "constant": PAD_CONSTANT,
    "reflect": PAD_REFLECT,
    "replicate": PAD_REPLICATE,
    "circular": PAD_CIRCULAR,
}
_FORMATS = {3: ("NCL", "NLC"), 4: ("NCHW", "NHWC"), 5: ("NCDHW", "NDHWC")}


def _has_channels_last(data_format: str | None, rank: int) -> bool:
    if data_format is not None and data_format.upper() not in _FORMATS[rank]:
        raise ValueError(
            f"pad: data_format must be one of {_FORMATS[rank]} for {rank} axes, not {data_format!r}"
        )
    return data_format is not None and data_format.upper().endswith("C")


@aliased
def pad(
    x: Tensor,
    pad: Ints,
    mode: str = "constant",
    value: float | Tensor = 0.0,
    data_format: str | None = None,
    pad_from_left_axis: bool = True,
    name: str | None = None,
) -> Tensor:
    """Return dense `x` with borders.

    Args:
        x: A dense tensor.
        pad: Pairs of widths, before and after an axis; a negative one crops. With a pair for every
            axis they start at the first axis, and otherwise at the last. With a pair for each
            spatial axis of a batch of 3 to 5 axes, they start at the last spatial one.
        mode: "constant"; or, for spatial axes, "reflect" to mirror about the edge, "replicate" to
            repeat it, or "circular" to wrap round.
        value: What a constant border holds.
        data_format: Such as "NHWC", which says where the spatial axes are. Channels come before
            them by default.
        pad_from_left_axis: If False, a pair for every axis starts at the last too.

    Returns:
        The shape of `x`, with each axis longer by its two widths.

    Examples:
        >>> from wherry.nn import functional as F
        >>> x = wherry.to_tensor([[[1.0, 2.0, 3.0]]])
        >>> F.pad(x, [2, 1]).tolist()
        [[[0.0, 0.0, 1.0, 2.0, 3.0, 0.0]]]
        >>> F.pad(x, [2, 1], mode="reflect").tolist()
        [[[3.0, 2.0, 1.0, 2.0, 3.0, 2.0]]]
    """
    code, widths, rank = option_code("pad", "mode", mode, _MODES), int_list(pad), _C.rank(x)
    is_spatial = rank in _FORMATS and len(widths) == 2 * (rank - 2)
    if len(widths) % 2 or len(widths) > 2 * rank or not (is_spatial or code == PAD_CONSTANT):
        wanted = "at most each axis" if code == PAD_CONSTANT else "each of 1 to 3 spatial axes"
        raise ValueError(
            f"pad: in mode {mode!r}, pad must have two widths for {wanted} of shape "
            f"{x.shape}, not {widths}"
        )
    if len(widths) < 2 * rank or not pad_from_left_axis:
        widths = [width for at in range(len(widths), 0, -2) for width in widths[at - 2 : at]]
    if is_spatial and _has_channels_last(data_format, rank):
        widths = [*widths, 0, 0]
    return _C.pad(x, [0] * (2 * rank - len(widths)) + widths, code, value)


def zeropad2d(
    x: Tensor, padding: Ints, data_format: str = "NCHW", name: str | None = None
) -> Tensor:
    """Return images with borders of zeros.

    Args:
        x: [batch, channels, height, width].
        padding: The widths, [left, right, top, bottom].
        data_format: "NCHW", or "NHWC" for channels last.

    Returns:
        [batch, channels, top + height + bottom, left + width + right].

    Examples:
        >>> from wherry.nn import functional as F
        >>> F.zeropad2d(wherry.ones([1, 1, 1, 1]), [2, 0, 0, 1]).tolist()
        [[[[0.0, 0.0, 1.0], [0.0, 0.0, 0.0]]]]
    """
    return pad(x, padding, data_format=data_format)
