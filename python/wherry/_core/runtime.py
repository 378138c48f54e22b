"""Threads, and the BLAS that the wheel carries."""

import os

from .. import _C


def set_num_threads(count: int) -> None:
    """Set the threads that large operations use. Results do not depend on it."""
    _C.set_num_threads(count)


def get_num_threads() -> int:
    """Return the threads that large operations use."""
    return _C.get_num_threads()


def _suggest_blas() -> None:
    folder = os.path.join(os.path.dirname(_C.__file__), "_blas")
    for name in os.listdir(folder) if os.path.isdir(folder) else ():
        if name.startswith("libscipy_openblas"):
            _C.suggest_blas(os.path.join(folder, name))


_suggest_blas()
