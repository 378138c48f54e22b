"""Threads, the BLAS that the wheel carries, and the CUDA libraries that Python has."""

import os
import sys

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


def _suggest_cuda() -> None:
    """NVIDIA's wheels share a folder for CUDA 13, and have one each for CUDA 12."""
    wheels = [os.path.join(entry, "nvidia") for entry in sys.path if isinstance(entry, str)]
    folders = [
        os.path.join(root, name, "lib")
        for root in filter(os.path.isdir, wheels)
        for name in ("cu13", "cuda_nvrtc", "cublas")
    ]
    for prefix in sys.prefix, sys.base_prefix:
        if os.path.isdir(os.path.join(prefix, "conda-meta")):
            folders.append(os.path.join(prefix, "lib"))
    for folder in filter(os.path.isdir, folders):
        _C.suggest_cuda_folder(os.path.abspath(folder))


_suggest_blas()
_suggest_cuda()
