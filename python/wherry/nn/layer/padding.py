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
    """Pads sequences in any mode."""

    _FORMAT = "NCL"


class Pad2D(_Pad):
    """Pads images in any mode."""

    _FORMAT = "NCHW"


class Pad3D(_Pad):
    """Pads volumes in any mode."""

    _FORMAT = "NCDHW"


class ConstantPad1D(_ConstantPad):
    """Pads sequences with `value`."""

    _FORMAT = "NCL"


class ConstantPad2D(_ConstantPad):
    """Pads images with `value`."""

    _FORMAT = "NCHW"


class ConstantPad3D(_ConstantPad):
    """Pads volumes with `value`."""

    _FORMAT = "NCDHW"


class ZeroPad1D(_ModePad):
    """Pads sequences with zeros."""

    _FORMAT, _MODE = "NCL", "constant"


class ZeroPad2D(_ModePad):
    """Pads images with zeros."""

    _FORMAT, _MODE = "NCHW", "constant"


class ZeroPad3D(_ModePad):
    """Pads volumes with zeros."""

    _FORMAT, _MODE = "NCDHW", "constant"


class ReflectionPad1D(_ModePad):
    """Pads sequences with their mirror image."""

    _FORMAT, _MODE = "NCL", "reflect"


class ReflectionPad2D(_ModePad):
    """Pads images with their mirror image."""

    _FORMAT, _MODE = "NCHW", "reflect"


class ReflectionPad3D(_ModePad):
    """Pads volumes with their mirror image."""

    _FORMAT, _MODE = "NCDHW", "reflect"


class ReplicationPad1D(_ModePad):
    """Pads sequences with copies of their edges."""

    _FORMAT, _MODE = "NCL", "replicate"


class ReplicationPad2D(_ModePad):
    """Pads images with copies of their edges."""

    _FORMAT, _MODE = "NCHW", "replicate"


class ReplicationPad3D(_ModePad):
    """Pads volumes with copies of their edges."""

    _FORMAT, _MODE = "NCDHW", "replicate"


class CircularPad1D(_ModePad):
    """Pads sequences by wrapping round."""

    _FORMAT, _MODE = "NCL", "circular"


class CircularPad2D(_ModePad):
    """Pads images by wrapping round."""

    _FORMAT, _MODE = "NCHW", "circular"


class CircularPad3D(_ModePad):
    """Pads volumes by wrapping round."""

    _FORMAT, _MODE = "NCDHW", "circular"
