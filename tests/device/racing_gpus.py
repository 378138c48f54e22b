"""Python threads that share two GPUs of the double. `make test-threads` runs this under TSan."""

import ctypes
import os
import shutil
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import doubles
import numpy as np

import wherry

CALLERS, TURNS, SIZE = 4, 12, 24


def load_double(folder):
    os.environ.pop("LD_PRELOAD", None)  # The compiler that stands for NVRTC needs no sanitizer.
    machine = doubles.cuda(shutil.which, SimpleNamespace(mktemp=lambda _: folder))
    os.environ.update({name: str(value) for name, value in machine.items()})
    ctypes.CDLL(str(folder / "lib/libcuda.so.1"))


def race():
    """The callers share a pattern, indices, a CPU scalar and exported memory, and free blocks."""
    dense = np.arange(SIZE * 4, dtype="float32").reshape(SIZE, 4)
    order = np.arange(SIZE)[::-1].copy()
    a = wherry.to_tensor(np.eye(SIZE, dtype="float32")[order]).to_sparse_csr()
    position = wherry.from_dlpack(np.array(3))
    places = [f"gpu:{number}" for number in range(2)]
    operands = [(a.to(p), wherry.to_tensor(order, place=p)) for p in places]
    shared = [wherry.from_dlpack(wherry.to_tensor(order[None], place=p)) for p in places]
    gate, latest = threading.Barrier(CALLERS), [None]

    def caller(number):
        place, (matrix, index) = places[number % 2], operands[number % 2]
        gate.wait()
        for _ in range(TURNS):
            x = latest[0] = wherry.to_tensor(dense, place=place)
            y = wherry.index_add(matrix @ x, index, 0, wherry.from_dlpack(x + x))
            assert (y.to(places[1 - number % 2]).numpy() == 3 * dense[order]).all()
            assert x[position].tolist() == dense[3].tolist()
            points = shared[number % 2]
            assert wherry.gather(x, points[0]).tolist() == dense[order].tolist()
            vector = wherry.sparse.sparse_coo_tensor(points, x[:, 0], [SIZE], place=place)
            assert vector.nnz() == SIZE
            wherry.device.synchronize(place)
            if number == 0:
                wherry.device.cuda.empty_cache()

    with ThreadPoolExecutor(CALLERS) as pool:
        list(pool.map(caller, range(CALLERS)))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        load_double(Path(name))
        race()
