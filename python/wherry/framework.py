"""The spellings that Paddle keeps under `paddle.framework`."""

from .base import core
from .base.framework import in_dynamic_mode, in_dynamic_or_pir_mode, in_pir_mode

__all__ = ["core", "in_dynamic_mode", "in_dynamic_or_pir_mode", "in_pir_mode"]
