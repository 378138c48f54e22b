"""Paddle's mixed precision, as it is on Paddle's CPU: accepted, with nothing cast or scaled.

For 16-bit training, cast the model with `Layer.to`; optimizers then keep float32 master weights.
"""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from . import _pickling
from ._core.tensor import Tensor
from .optimizer import Optimizer

__all__ = ["GradScaler", "auto_cast"]


@contextmanager
def auto_cast(
    enable: bool = True,
    custom_white_list: object = None,
    custom_black_list: object = None,
    level: str = "O1",
    dtype: str = "float16",
    use_promote: bool = True,
) -> Iterator[None]:
    """Run a block in its operands' own dtypes; warn if it asks for lower precision."""
    if enable and level != "O0":
        warnings.warn(f"auto_cast: Wherry casts nothing to {dtype}; use Layer.to", stacklevel=3)
    yield


class GradScaler:
    """Steps an optimizer. Since nothing is cast, no loss needs scaling, and the scale is 1."""

    def __init__(self, enable: bool = True, *settings: Any, **named_settings: Any) -> None:
        pass

    def is_enable(self) -> bool:
        return False

    def scale(self, var: Tensor) -> Tensor:
        return var

    def unscale_(self, optimizer: Optimizer) -> None:
        pass

    def step(self, optimizer: Optimizer) -> None:
        optimizer.step()

    def update(self) -> None:
        pass

    def minimize(self, optimizer: Optimizer, *arguments: Any, **keywords: Any) -> Any:
        return optimizer.minimize(*arguments, **keywords)

    def state_dict(self) -> dict[str, Any]:
        return {}

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        pass


_pickling.publish(__name__)
