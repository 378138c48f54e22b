"""The CPU as a machine to time things on."""

import os
import platform
import re
import time
from dataclasses import replace
from importlib import metadata, util
from pathlib import Path

import scipy
import torch

import wherry

from . import limits, turns
from .case import Contender, Setup
from .peers import dgl, graphblas, mkl, paddle, spconv

CORES = len(os.sched_getaffinity(0))
FEWEST_ROUNDS, ROUND_SECONDS = 2, 0.1
SLOW, OUTCLASSED = 0.04, 2  # seconds; times the best peer


class Processor:
    """The libraries take turns, and each one's best counts: noise only ever adds time."""

    def __init__(self, rounds: int) -> None:
        self.rounds, self.limits = rounds, {}
        optional = {
            "MKL": mkl.PATH,
            "GraphBLAS": util.find_spec("graphblas"),
            "Paddle": paddle.INSTALLED,
            "spconv": util.find_spec("spconv"),
            "PyG": util.find_spec("torch_geometric"),
            "DGL": dgl.INSTALLED,
        }
        self.absent = {"cuSPARSE"} | {name for name, found in optional.items() if not found}

    def start(self, setup: Setup) -> str:
        turns.keep_freed_memory()
        model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
        versions = {
            "Wherry": lambda: f"{wherry.__version__} ({wherry._C.isa()})",
            "PyTorch": lambda: torch.__version__,
            "MKL": mkl.version,
            "SciPy": lambda: scipy.__version__,
            "GraphBLAS": graphblas.version,
            "Paddle": paddle.version,
            "spconv": spconv.version,
            "PyG": lambda: metadata.version("torch_geometric"),
            "DGL": dgl.version,
        }
        libraries = (f"{n} {'ABSENT' if n in self.absent else v()}" for n, v in versions.items())
        found = self.select(replace(setup, threads=CORES, dtype="float32"))
        hardware = f"{model[1] if model else platform.machine()}, {CORES} cores: {found}"
        return f"{hardware}\n{', '.join(libraries)}"

    def select(self, setup: Setup) -> limits.Limits:
        libraries = {
            "": wherry,
            "PyTorch": torch,
            "MKL": mkl,
            "GraphBLAS": graphblas,
            "Paddle": paddle,
        }
        for name in libraries.keys() - self.absent:
            libraries[name].set_num_threads(setup.threads)
        key = setup.threads, setup.dtype
        if key not in self.limits:
            self.limits[key] = limits.measure(setup, self.time)
        return self.limits[key]

    def synchronize(self) -> None:
        """Nothing here is asynchronous."""

    def time(self, contenders: list[Contender], brief: bool = False) -> list[float]:
        """Long calls get fewer rounds; a slow peer far behind another peer gets only the first."""
        turns.settle()
        start = time.perf_counter()
        best = [turns.take(contender) for contender in contenders]
        seconds = time.perf_counter() - start
        if brief:
            rounds = 1 if seconds > SLOW else 2
        else:
            affordable = int(self.rounds * ROUND_SECONDS / seconds)
            rounds = min(self.rounds, max(FEWEST_ROUNDS, affordable))
        bar = max(SLOW, OUTCLASSED * min(best[1:], default=0))
        order = [i for i, figure in enumerate(best) if i == 0 or figure <= bar]
        for _ in range(rounds - 1):
            for i in order:
                best[i] = min(best[i], turns.take(contenders[i]))
            order.reverse()
        return best
