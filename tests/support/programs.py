"""Building and running static programs in tests."""

import re
from contextlib import contextmanager

import numpy as np

import wherry
from wherry import _C, sparse, static


@contextmanager
def building(main=None, startup=None):
    """Append a block's operations to these programs, or to new ones."""
    wherry.enable_static()
    try:
        with static.program_guard(main or static.Program(), startup or static.Program()):
            yield static.default_main_program()
    finally:
        wherry.disable_static()


def run(program, feed, fetch_list, optimize=True, place=None):
    """Return the fetched variables as tensors."""
    compiled = static.CompiledProgram(program, static.BuildStrategy(optimize=optimize))
    return static.Executor(place).run(compiled, feed, fetch_list, return_numpy=False)


def plan(program, names, outputs):
    """Return the names of the operations that a run takes, after every pass."""
    function = _C.compile("plan", program._handle, names, outputs, True)
    return re.findall(r"(\w+)\(", _C.function_text(function))


def fed_sparse(layout, shape, dtype="float64"):
    """Return a sparse variable with any number of entries; `sparse_feed` feeds it."""
    values = static.data("values", [-1], dtype)
    values.stop_gradient = False
    if layout == "coo":
        indices = static.data("indices", [len(shape), -1], "int64")
        return sparse.sparse_coo_tensor(indices, values, shape)
    crows, cols = (static.data(name, [-1], "int64") for name in ("crows", "cols"))
    return sparse.sparse_csr_tensor(crows, cols, values, shape)


def sparse_feed(layout, dense):
    where = np.nonzero(dense)
    if layout == "coo":
        return {"indices": np.stack(where), "values": dense[where]}
    ends = np.cumsum(np.count_nonzero(dense, axis=-1), axis=-1)
    crows = np.insert(ends, 0, 0, axis=-1).ravel()
    return {"crows": crows, "cols": where[-1], "values": dense[where]}
