"""What Paddle's unit tests import as `utils`: switches between eager and static mode."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import TypeVar

import wherry

Test = TypeVar("Test", bound=Callable[..., object])


def _set_mode(eager: bool) -> None:
    if eager:
        wherry.disable_static()
    else:
        wherry.enable_static()


@contextmanager
def _mode(eager: bool) -> Iterator[None]:
    was_eager = wherry.in_dynamic_mode()
    _set_mode(eager)
    try:
        yield
    finally:
        _set_mode(was_eager)


def static_guard() -> AbstractContextManager[None]:
    """Static mode inside the block, and the earlier mode after it."""
    return _mode(eager=False)


def dygraph_guard() -> AbstractContextManager[None]:
    """Eager mode inside the block, and the earlier mode after it."""
    return _mode(eager=True)


def compare_legacy_with_pt(test: Test) -> Test:
    """Paddle runs such a test on each of its two executors. Wherry has one, so it runs once."""
    return test
