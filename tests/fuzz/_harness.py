"""What the fuzzers of `wherry.load` share. Anything but a result or a ValueError is a finding."""

import io
import sys
import tempfile
from pathlib import Path

import atheris
import numpy as np

import wherry

# The readers are not imported until they are used, so only they are instrumented.
with atheris.instrument_imports(include=["wherry"]):
    from wherry._checkpoint import _npy, _npz, _paddle, _safetensors  # noqa: F401


def samples():
    """Small objects that reach every part of a file's structure."""
    coo = wherry.sparse.sparse_coo_tensor([[2, 0], [1, 1]], [1.0, 2.0], [3, 2])
    return [
        wherry.ones([2], "bfloat16"),
        coo,
        coo.to_sparse_csr(),
        {"a": [np.array([1j]), (None, "b")], 2: np.array([[True]]), "c": coo},
    ]


def saved(obj, name, **options):
    with tempfile.TemporaryDirectory() as folder:
        wherry.save(obj, Path(folder, name), **options)
        return Path(folder, name).read_bytes()


def load(content):
    try:
        wherry.load(io.BytesIO(content))
    except ValueError as error:
        assert str(error).startswith("load: cannot read")


def fuzz(target, seeds, **options):
    """Put the seeds in the corpus, the last argument, and run libFuzzer."""
    for i, seed in enumerate(seeds if Path(sys.argv[-1]).is_dir() else ()):
        Path(sys.argv[-1], f"seed-{i}").write_bytes(seed)
    atheris.Setup([sys.argv[0], "-malloc_limit_mb=256", *sys.argv[1:]], target, **options)
    atheris.Fuzz()
