"""Eager and static mode."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

_static = False


def enable_static() -> None:
    global _static
    _static = True


def disable_static(place: object = None) -> None:
    global _static
    _static = False


def in_dynamic_mode() -> bool:
    return not _static


@contextmanager
def eager() -> Iterator[None]:
    global _static
    outer, _static = _static, False
    try:
        yield
    finally:
        _static = outer


def initializing(parameter: object):
    return eager()


class Program:
    pass
