"""Padding as layers. `padding` is one width for all sides, or those that `functional.pad` takes."""

from __future__ import annotations

from ..._core.arguments import int_list
from ..._core.tensor import Tensor
from ..._core.types import Ints
from .. import functional
from .base import Layer


class _Pad(Layer):
    _FORMAT: str  # what a `data_format` of None stands for

    def __init__(
        self,
        padding: Ints,
        mode: str = "constant",
        value: float = 0.0,
        data_format: str | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__()
        widths = int_list(padding)
        self.padding = widths * 2 * (len(self._FORMAT) - 2) if len(widths) == 1 else widths
        self._mode, self.value, self._data_format = mode, value, data_format or self._FORMAT

    def forward(self, x: Tensor) -> Tensor:
        return functional.pad(x, self.padding, self._mode, self.value, self._data_format)

    def extra_repr(self) -> str:
        return (
            f"padding={self.padding}, mode={self._mode}, value={self.value}, "
            f"data_format={self._data_format}"
        )


class _ConstantPad(_Pad):
    def __init__(
        self, padding: Ints, value: float, data_format: str | None = None, name: str | None = None
    ) -> None:
        super().__init__(padding, "constant", value, data_format)


class _ModePad(_Pad):
    _MODE: str

    def __init__(
        self, padding: Ints, data_format: str | None = None, name: str | None = None
    ) -> None:
        super().__init__(padding, self._MODE, 0.0, data_format)


class Pad1D(_Pad):
    """Pads sequences, [batch, channels, length], in any of four ways.

    Args:
        padding: One width for both ends, or [left, right]. A negative width crops.
        mode: "constant" fills the border with `value`, "reflect" with the mirror image, "replicate"
            with copies of the edge, and "circular" with the other end.
        value: What a constant border holds.
        data_format: "NCL", which is the default, or "NLC" for channels last.

    Examples:
        >>> x = wherry.to_tensor([[[1.0, 2.0, 3.0]]])
        >>> wherry.nn.Pad1D([2, 1], mode="replicate")(x).tolist()
        [[[1.0, 1.0, 1.0, 2.0, 3.0, 3.0]]]
    """

    _FORMAT = "NCL"


class Pad2D(_Pad):
    """Pads images, [batch, channels, height, width], in any of four ways.

    Args:
        padding: One width for all sides, or [left, right, top, bottom]. A negative width crops.
        mode, value: As in `Pad1D`.
        data_format: "NCHW", which is the default, or "NHWC" for channels last.

    Examples:
        >>> x = wherry.to_tensor([[[[1.0, 2.0], [3.0, 4.0]]]])
        >>> wherry.nn.Pad2D([1, 0, 0, 1], mode="replicate")(x).tolist()
        [[[[1.0, 1.0, 2.0], [3.0, 3.0, 4.0], [3.0, 3.0, 4.0]]]]
    """

    _FORMAT = "NCHW"


class Pad3D(_Pad):
    """Pads volumes, [batch, channels, depth, height, width], in any of four ways.

    Args:
        padding: One width for all sides, or [left, right, top, bottom, front, back]. A negative
            width crops.
        mode, value: As in `Pad1D`.
        data_format: "NCDHW", which is the default, or "NDHWC" for channels last.

    Examples:
        >>> x = wherry.to_tensor([[[[[1.0, 2.0]], [[3.0, 4.0]]]]])
        >>> wherry.nn.Pad3D([1, 0, 0, 0, 0, 1], mode="replicate")(x).tolist()
        [[[[[1.0, 1.0, 2.0]], [[3.0, 3.0, 4.0]], [[3.0, 3.0, 4.0]]]]]
    """

    _FORMAT = "NCDHW"


class ConstantPad1D(_ConstantPad):
    """Pads sequences, [batch, channels, length], with one value.

    Args:
        padding: One width for both ends, or [left, right]. A negative width crops.
        value: What the border holds.
        data_format: "NCL", which is the default, or "NLC" for channels last.

    Examples:
        >>> x = wherry.to_tensor([[[1.0, 2.0, 3.0]]])
        >>> wherry.nn.ConstantPad1D([2, 1], 9.0)(x).tolist()
        [[[9.0, 9.0, 1.0, 2.0, 3.0, 9.0]]]
    """

    _FORMAT = "NCL"


class ConstantPad2D(_ConstantPad):
    """Pads images, [batch, channels, height, width], with one value.

    Args:
        padding: One width for all sides, or [left, right, top, bottom]. A negative width crops.
        value: What the border holds.
        data_format: "NCHW", which is the default, or "NHWC" for channels last.

    Examples:
        >>> x = wherry.to_tensor([[[[1.0, 2.0], [3.0, 4.0]]]])
        >>> wherry.nn.ConstantPad2D([1, 0, 0, 1], 9.0)(x).tolist()
        [[[[9.0, 1.0, 2.0], [9.0, 3.0, 4.0], [9.0, 9.0, 9.0]]]]
    """

    _FORMAT = "NCHW"


class ConstantPad3D(_ConstantPad):
    """Pads volumes, [batch, channels, depth, height, width], with one value.

    Args:
        padding: One width for all sides, or [left, right, top, bottom, front, back]. A negative
            width crops.
        value: What the border holds.
        data_format: "NCDHW", which is the default, or "NDHWC" for channels last.

    Examples:
        >>> x = wherry.to_tensor([[[[[1.0, 2.0]], [[3.0, 4.0]]]]])
        >>> wherry.nn.ConstantPad3D([1, 0, 0, 0, 0, 1], 9.0)(x).tolist()
        [[[[[9.0, 1.0, 2.0]], [[9.0, 3.0, 4.0]], [[9.0, 9.0, 9.0]]]]]
    """

    _FORMAT = "NCDHW"


class ZeroPad1D(_ModePad):
    """Pads sequences, [batch, channels, length], with zeros.

    Args:
        padding: One width for both ends, or [left, right]. A negative width crops.
        data_format: "NCL", which is the default, or "NLC" for channels last.

    Examples:
        >>> x = wherry.to_tensor([[[1.0, 2.0, 3.0]]])
        >>> wherry.nn.ZeroPad1D([2, 1])(x).tolist()
        [[[0.0, 0.0, 1.0, 2.0, 3.0, 0.0]]]
    """

    _FORMAT, _MODE = "NCL", "constant"


class ZeroPad2D(_ModePad):
    """Pads images, [batch, channels, height, width], with zeros.

    Args:
        padding: One width for all sides, or [left, right, top, bottom]. A negative width crops.
        data_format: "NCHW", which is the default, or "NHWC" for channels last.

    Examples:
        >>> x = wherry.to_tensor([[[[1.0, 2.0], [3.0, 4.0]]]])
        >>> wherry.nn.ZeroPad2D([1, 0, 0, 1])(x).tolist()
        [[[[0.0, 1.0, 2.0], [0.0, 3.0, 4.0], [0.0, 0.0, 0.0]]]]
    """

    _FORMAT, _MODE = "NCHW", "constant"


class ZeroPad3D(_ModePad):
    """Pads volumes, [batch, channels, depth, height, width], with zeros.

    Args:
        padding: One width for all sides, or [left, right, top, bottom, front, back]. A negative
            width crops.
        data_format: "NCDHW", which is the default, or "NDHWC" for channels last.

    Examples:
        >>> x = wherry.to_tensor([[[[[1.0, 2.0]], [[3.0, 4.0]]]]])
        >>> wherry.nn.ZeroPad3D([1, 0, 0, 0, 0, 1])(x).tolist()
        [[[[[0.0, 1.0, 2.0]], [[0.0, 3.0, 4.0]], [[0.0, 0.0, 0.0]]]]]
    """

    _FORMAT, _MODE = "NCDHW", "constant"


class ReflectionPad1D(_ModePad):
    """Pads sequences, [batch, channels, length], with their mirror image.

    Args:
        padding: One width for both ends, or [left, right]. The edge is not repeated, so a width
            must be below the size of its axis.
        data_format: "NCL", which is the default, or "NLC" for channels last.

    Examples:
        >>> x = wherry.to_tensor([[[1.0, 2.0, 3.0]]])
        >>> wherry.nn.ReflectionPad1D([2, 1])(x).tolist()
        [[[3.0, 2.0, 1.0, 2.0, 3.0, 2.0]]]
    """

    _FORMAT, _MODE = "NCL", "reflect"


class ReflectionPad2D(_ModePad):
    """Pads images, [batch, channels, height, width], with their mirror image.

    Args:
        padding: One width for all sides, or [left, right, top, bottom]. The edge is not repeated,
            so a width must be below the size of its axis.
        data_format: "NCHW", which is the default, or "NHWC" for channels last.

    Examples:
        >>> x = wherry.to_tensor([[[[1.0, 2.0], [3.0, 4.0]]]])
        >>> wherry.nn.ReflectionPad2D([1, 0, 0, 1])(x).tolist()
        [[[[2.0, 1.0, 2.0], [4.0, 3.0, 4.0], [2.0, 1.0, 2.0]]]]
    """

    _FORMAT, _MODE = "NCHW", "reflect"


class ReflectionPad3D(_ModePad):
    """Pads volumes, [batch, channels, depth, height, width], with their mirror image.

    Args:
        padding: One width for all sides, or [left, right, top, bottom, front, back]. The edge is
            not repeated, so a width must be below the size of its axis.
        data_format: "NCDHW", which is the default, or "NDHWC" for channels last.

    Examples:
        >>> x = wherry.to_tensor([[[[[1.0, 2.0]], [[3.0, 4.0]]]]])
        >>> wherry.nn.ReflectionPad3D([1, 0, 0, 0, 0, 1])(x).tolist()
        [[[[[2.0, 1.0, 2.0]], [[4.0, 3.0, 4.0]], [[2.0, 1.0, 2.0]]]]]
    """

    _FORMAT, _MODE = "NCDHW", "reflect"


class ReplicationPad1D(_ModePad):
    """Pads sequences, [batch, channels, length], with copies of their edges.

    Args:
        padding: One width for both ends, or [left, right].
        data_format: "NCL", which is the default, or "NLC" for channels last.

    Examples:
        >>> x = wherry.to_tensor([[[1.0, 2.0, 3.0]]])
        >>> wherry.nn.ReplicationPad1D([2, 1])(x).tolist()
        [[[1.0, 1.0, 1.0, 2.0, 3.0, 3.0]]]
    """

    _FORMAT, _MODE = "NCL", "replicate"


class ReplicationPad2D(_ModePad):
    """Pads images, [batch, channels, height, width], with copies of their edges.

    Args:
        padding: One width for all sides, or [left, right, top, bottom].
        data_format: "NCHW", which is the default, or "NHWC" for channels last.

    Examples:
        >>> x = wherry.to_tensor([[[[1.0, 2.0], [3.0, 4.0]]]])
        >>> wherry.nn.ReplicationPad2D([1, 0, 0, 1])(x).tolist()
        [[[[1.0, 1.0, 2.0], [3.0, 3.0, 4.0], [3.0, 3.0, 4.0]]]]
    """

    _FORMAT, _MODE = "NCHW", "replicate"


class ReplicationPad3D(_ModePad):
    """Pads volumes, [batch, channels, depth, height, width], with copies of their edges.

    Args:
        padding: One width for all sides, or [left, right, top, bottom, front, back].
        data_format: "NCDHW", which is the default, or "NDHWC" for channels last.

    Examples:
        >>> x = wherry.to_tensor([[[[[1.0, 2.0]], [[3.0, 4.0]]]]])
        >>> wherry.nn.ReplicationPad3D([1, 0, 0, 0, 0, 1])(x).tolist()
        [[[[[1.0, 1.0, 2.0]], [[3.0, 3.0, 4.0]], [[3.0, 3.0, 4.0]]]]]
    """

    _FORMAT, _MODE = "NCDHW", "replicate"


class CircularPad1D(_ModePad):
    """Pads sequences, [batch, channels, length], by wrapping round.

    Args:
        padding: One width for both ends, or [left, right].
        data_format: "NCL", which is the default, or "NLC" for channels last.

    Examples:
        >>> x = wherry.to_tensor([[[1.0, 2.0, 3.0]]])
        >>> wherry.nn.CircularPad1D([2, 1])(x).tolist()
        [[[2.0, 3.0, 1.0, 2.0, 3.0, 1.0]]]
    """

    _FORMAT, _MODE = "NCL", "circular"


class CircularPad2D(_ModePad):
    """Pads images, [batch, channels, height, width], by wrapping round.

    Args:
        padding: One width for all sides, or [left, right, top, bottom].
        data_format: "NCHW", which is the default, or "NHWC" for channels last.

    Examples:
        >>> x = wherry.to_tensor([[[[1.0, 2.0], [3.0, 4.0]]]])
        >>> wherry.nn.CircularPad2D([1, 0, 0, 1])(x).tolist()
        [[[[2.0, 1.0, 2.0], [4.0, 3.0, 4.0], [2.0, 1.0, 2.0]]]]
    """

    _FORMAT, _MODE = "NCHW", "circular"


class CircularPad3D(_ModePad):
    """Pads volumes, [batch, channels, depth, height, width], by wrapping round.

    Args:
        padding: One width for all sides, or [left, right, top, bottom, front, back].
        data_format: "NCDHW", which is the default, or "NDHWC" for channels last.

    Examples:
        >>> x = wherry.to_tensor([[[[[1.0, 2.0]], [[3.0, 4.0]]]]])
        >>> wherry.nn.CircularPad3D([1, 0, 0, 0, 0, 1])(x).tolist()
        [[[[[2.0, 1.0, 2.0]], [[4.0, 3.0, 4.0]], [[2.0, 1.0, 2.0]]]]]
    """

    _FORMAT, _MODE = "NCDHW", "circular"
