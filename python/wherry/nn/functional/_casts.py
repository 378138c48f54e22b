"""The dense and the float32 forms of an operand."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ... import _C
from ..._core.dtypes import DataType

if TYPE_CHECKING:
    from ..._core.tensor import Tensor


def _is_sparse(x: object) -> bool:
    return isinstance(x, _C.Handle) and _C.sparse_rank(x) > 0  # type: ignore[arg-type]


def _dense(x: Tensor) -> Tensor:
    return _C.to_dense(x) if _is_sparse(x) else x


def _widened(x: Tensor) -> Tensor:
    return x.astype("float32") if x.dtype in (DataType.FLOAT16, DataType.BFLOAT16) else x
