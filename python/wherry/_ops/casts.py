"""The methods that are named for a dtype. Each returns the tensor itself if it has that dtype."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .._core.tensor import Tensor

NOT_EXPORTED = (
    "bfloat16",
    "bool",
    "byte",
    "cdouble",
    "cfloat",
    "char",
    "double",
    "float",
    "half",
    "int",
    "long",
    "short",
    "type_as",
)


def type_as(x: Tensor, other: Tensor) -> Tensor:
    """Return the tensor in the dtype of `other`."""
    return x.astype(other.dtype)


def bool(x: Tensor) -> Tensor:
    """Return the tensor in bool."""
    return x.astype("bool")


def byte(x: Tensor) -> Tensor:
    """Return the tensor in uint8."""
    return x.astype("uint8")


def char(x: Tensor) -> Tensor:
    """Return the tensor in int8."""
    return x.astype("int8")


def short(x: Tensor) -> Tensor:
    """Return the tensor in int16."""
    return x.astype("int16")


def int(x: Tensor) -> Tensor:
    """Return the tensor in int32."""
    return x.astype("int32")


def long(x: Tensor) -> Tensor:
    """Return the tensor in int64."""
    return x.astype("int64")


def half(x: Tensor) -> Tensor:
    """Return the tensor in float16."""
    return x.astype("float16")


def bfloat16(x: Tensor) -> Tensor:
    """Return the tensor in bfloat16."""
    return x.astype("bfloat16")


def float(x: Tensor) -> Tensor:
    """Return the tensor in float32."""
    return x.astype("float32")


def double(x: Tensor) -> Tensor:
    """Return the tensor in float64."""
    return x.astype("float64")


def cfloat(x: Tensor) -> Tensor:
    """Return the tensor in complex64."""
    return x.astype("complex64")


def cdouble(x: Tensor) -> Tensor:
    """Return the tensor in complex128."""
    return x.astype("complex128")
