"""Paddle's utilities."""

from __future__ import annotations

import functools
import importlib
import warnings
from collections.abc import Callable
from types import ModuleType
from typing import Any

from .. import _pickling
from . import dlpack

__all__ = ["deprecated", "dlpack", "try_import"]


def try_import(module_name: str, err_msg: str | None = None) -> ModuleType:
    """Import a module, or raise ImportError with `err_msg`."""
    try:
        return importlib.import_module(module_name)
    except ImportError as error:
        raise ImportError(err_msg or f"try_import: install {module_name}") from error


def deprecated(
    update_to: str = "", since: str = "", reason: str = "", level: int = 0
) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Mark a function as outdated. At `level` 1 a call warns, and at 2 it raises."""

    def mark(function: Callable[..., Any]) -> Callable[..., Any]:
        notes = since and f"since {since}", update_to and f"use {update_to}", reason
        message = "; ".join([f"{function.__name__} is deprecated", *filter(None, notes)])

        @functools.wraps(function)
        def call(*arguments: Any, **keywords: Any) -> Any:
            if level == 2:
                raise RuntimeError(message)
            warnings.warn(message, stacklevel=2)
            return function(*arguments, **keywords)

        return call if level else function

    return mark


_pickling.publish(__name__)
