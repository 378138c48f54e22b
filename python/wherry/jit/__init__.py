"""Tracing functions and layers into programs."""

from ._saving import TranslatedLayer, load, save
from ._tracing import to_static

__all__ = ["TranslatedLayer", "load", "save", "to_static"]
