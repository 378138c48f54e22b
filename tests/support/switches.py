"""The settings under which a kernel must agree with itself, for a `with` block."""

from contextlib import contextmanager

import wherry
from wherry import _C


@contextmanager
def composing(forced=True):
    """Run each fused primitive's composition in place of its kernel."""
    before = _C.force_composition(forced)
    try:
        yield
    finally:
        _C.force_composition(before)


@contextmanager
def threads(count):
    before = wherry.get_num_threads()
    wherry.set_num_threads(count)
    try:
        yield
    finally:
        wherry.set_num_threads(before)
