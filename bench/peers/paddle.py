"""Paddle, in a process and an environment of its own: its MKL cannot be loaded beside another.

Operands travel as NumPy arrays and SciPy matrices.
"""

import sys
from functools import partial
from operator import attrgetter
from pathlib import Path

import numpy as np

from .. import turns
from ..case import Contender
from . import remote

HOME = Path(sys.prefix, "paddle")
INSTALLED = max(HOME.glob("lib/*/site-packages/paddlepaddle-*.dist-info"), default=None)
PATIENCE = 15  # seconds; some of its sparse kernels take quadratic time

_ask = remote.Client(HOME, __name__, PATIENCE).ask
_threads = 1


def version() -> str:
    return INSTALLED.stem.partition("-")[2]


def set_num_threads(count: int) -> None:
    global _threads
    _threads = count


def contender(function: str, *arguments, leaves: int = 0, seed=None) -> Contender:
    """`paddle.<function>(*arguments)`; with a `seed`, the gradients of the first `leaves` too.

    The server holds one case, so a contender is good until the next is made.
    """
    _ask("load", _threads, function, arguments, leaves, seed)
    return Contender(partial(_ask, "answer"), measure=partial(_ask, "turn"))


class Server:
    def __init__(self) -> None:
        import paddle
        import scipy.sparse

        self.paddle, self.sparse = paddle, scipy.sparse

    def tensor(self, x):
        if isinstance(x, np.ndarray):
            return self.paddle.to_tensor(x)
        if not self.sparse.issparse(x):
            return x
        if x.format == "csr":
            return self.paddle.sparse.sparse_csr_tensor(x.indptr, x.indices, x.data, x.shape)
        wide = x.shape[0] * x.shape[1] >= 2**31  # Paddle flattens indices in their own type
        indices = np.stack(x.coords, dtype=np.int64 if wide else np.int32)
        return self.paddle.sparse.sparse_coo_tensor(indices, x.data, x.shape)

    def array(self, x):
        if isinstance(x, list | tuple):
            return [self.array(member) for member in x]
        if x.is_sparse_csr():
            parts = x.values().numpy(), x.cols().numpy(), x.crows().numpy()
            return self.sparse.csr_array(parts, tuple(x.shape))
        if x.is_sparse_coo():
            return self.sparse.coo_array((x.values().numpy(), x.indices().numpy()), tuple(x.shape))
        return x.numpy()

    def load(self, threads: int, name: str, arguments: tuple, leaves: int, seed) -> None:
        self.paddle.base.core.set_num_threads(threads)
        tensors, seed = [self.tensor(x) for x in arguments], self.tensor(seed)
        forward = partial(attrgetter(name)(self.paddle), *tensors)

        def both():
            out = forward()
            if out.is_dense():
                return out, self.paddle.grad(out, tensors[:leaves], seed)
            tensors[0].clear_gradient(False)
            out.backward(seed)  # `grad` crashes on a sparse result
            return out, tensors[0].grad

        for leaf in () if seed is None else tensors[:leaves]:
            leaf.stop_gradient = False
        self.contender = Contender(forward if seed is None else both)

    def answer(self):
        return self.array(self.contender.call())

    def turn(self) -> float:
        return turns.take(self.contender)


if __name__ == "__main__":
    remote.serve(Server)
