"""Type aliases of the public signatures."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, SupportsIndex, TypeAlias, TypeVar

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from .tensor import Tensor

Operand: TypeAlias = "Tensor | complex | np.generic | NDArray[Any]"
TensorLike: TypeAlias = "Operand | Sequence[Any]"
Ints: TypeAlias = SupportsIndex | Sequence[SupportsIndex]
Function = TypeVar("Function", bound=Callable[..., Any])
