"""DLPack, under Paddle's older names."""

from .._core.dlpack import from_dlpack, to_dlpack

__all__ = ["from_dlpack", "to_dlpack"]
