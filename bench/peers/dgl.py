"""DGL, in a process and an environment of its own: it needs an older Python and PyTorch."""

import ctypes
import os
import sys
from functools import partial
from pathlib import Path

from .. import networks
from ..case import Contender
from . import remote

HOME = Path(sys.prefix, "dgl")
INSTALLED = max(HOME.glob("conda-meta/dgl-*.json"), default=None)
PATIENCE = 90  # seconds

os.environ["DGLBACKEND"] = "pytorch"  # or DGL writes its choice to the home folder
_ask = remote.Client(HOME, __name__, PATIENCE).ask


def version() -> str:
    return INSTALLED.stem.split("-")[1]


def contender(job: networks.Job) -> Contender:
    """The server holds one job, so a contender is good until the next is made."""
    weight, note = _ask("load", job)
    return Contender(
        partial(_ask, "answer"), measure=partial(_ask, "turn"), weight=weight, note=note
    )


class Server:
    def __init__(self) -> None:
        """MKL keeps its widest kernels for Intel. OpenBLAS, loaded first, takes its products."""
        self.blas = "MKL"
        if "AuthenticAMD" in Path("/proc/cpuinfo").read_text():
            library = ctypes.CDLL(str(Path(sys.prefix, "lib/libopenblas.so.0")), ctypes.RTLD_GLOBAL)
            library.openblas_get_corename.restype = ctypes.c_char_p
            self.blas = f"OpenBLAS's {library.openblas_get_corename().decode()} kernels"

    def load(self, job: networks.Job) -> tuple[float, str]:
        self.contender = None
        self.contender = networks.contender("DGL", job)
        return self.contender.weight, self.contender.note or f"multiplies with {self.blas}"

    def answer(self):
        return self.contender.call()

    def turn(self) -> float:
        return self.contender.measure()


if __name__ == "__main__":
    remote.serve(Server)
