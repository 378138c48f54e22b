"""Refusing each of the library's allocations in turn."""

import gc
import itertools

import wherry
from wherry import _C

ALL = 2**62


def blocks():
    gc.collect()
    return _C.end_fault_injection()[2]


def attempt(work, granted, refused):
    """Return whether an allocation was refused, and the result or the MemoryError's class."""
    wherry.seed(2)
    _C.begin_fault_injection(granted, refused)
    try:
        result = work()
    except MemoryError:
        result = MemoryError
    finally:
        requests, _, _ = _C.end_fault_injection()
    return requests > granted, result


def refusals():
    """Alone, and from there on, by turns; the C test does both at every allocation."""
    return zip(itertools.count(), itertools.cycle([1, ALL]))


def bits(tree):
    if isinstance(tree, dict | list | tuple):
        return [bits(item) for item in (tree.values() if isinstance(tree, dict) else tree)]
    return tree.to_dense().numpy().tobytes() if isinstance(tree, wherry.Tensor) else tree


def check_in_turn(work, check_after_failure=lambda: None):
    expected = bits(attempt(work, ALL, 0)[1])
    held = blocks()
    for granted, refused in refusals():
        struck, result = attempt(work, granted, refused)
        if result is MemoryError:
            check_after_failure()
        else:
            assert not struck
            assert bits(result) == expected
        del result
        if not struck:
            assert blocks() == held
            return granted
