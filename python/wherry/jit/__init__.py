"""Tracing functions and layers into programs."""

from .. import _pickling
from ._saving import TranslatedLayer, load, save
from ._tracing import enable_to_static, not_to_static, to_static

__all__ = ["TranslatedLayer", "enable_to_static", "load", "not_to_static", "save", "to_static"]

_pickling.publish(__name__)
