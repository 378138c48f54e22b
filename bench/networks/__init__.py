"""The same graph networks in Wherry, DGL and PyG. This file needs NumPy alone, for DGL's process.

A library's module has `set_num_threads`, and a class for each `Job.work` that it can do. That class
is made from the job. Its `step()` is what is timed, and its `answer()` gives NumPy arrays that are
equal in all the libraries. `Sampling` also has `edges()`, the mean number drawn for a batch.
"""

import statistics
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib import import_module

import numpy as np

from .. import resident, turns
from ..case import Contender

WIDTH, CLASSES, HEADS, DROPOUT, RATE = 128, 40, 4, 0.5, 0.01
FAN_OUTS, BATCH_SIZE, BATCHES = [15, 10, 5], 1024, 10  # the fan-outs start at the seeds
ALL_NEIGHBOURS, CHECKED_SEEDS = [-1] * len(FAN_OUTS), 16
NOMINAL_EDGES = 100_000
TURN, SETTLED, MOST_WARM_UPS = 0.8, 1.01, 4  # seconds; growth of resident memory; steps


@dataclass
class Job:
    work: str  # Epoch, Layer, Sampling or SampledEpoch
    conv: str  # PyG's name of the layer
    nodes: int
    edges: np.ndarray  # int32 [2, edges], sorted by target, without loops
    threads: int
    batch_norm: bool = False

    def features(self, seed: int = 0) -> np.ndarray:
        x = np.random.default_rng(seed).random((self.nodes, WIDTH), np.float32)
        x -= 0.5
        return x

    def labels(self) -> np.ndarray:
        return np.random.default_rng(2).integers(CLASSES, size=self.nodes)

    def train(self) -> np.ndarray:
        """Every other node. Their ids are shuffled, so the first few are as good as any."""
        return np.arange(0, self.nodes, 2)

    def seeds(self) -> np.ndarray:
        return self.train()[: BATCHES * BATCH_SIZE]

    def looped_edges(self) -> np.ndarray:
        """With a loop at each node, and still sorted by target."""
        nodes = np.arange(self.nodes, dtype=np.int32)
        return np.insert(self.edges, np.searchsorted(self.edges[1], nodes), nodes, axis=1)

    def shapes(self) -> list[tuple[int, int, int]]:
        """Each layer's input width, output width and heads."""
        if self.conv == "GATv2Conv":
            return [(WIDTH, WIDTH // HEADS, HEADS)]
        if self.conv == "GATConv":
            return [(WIDTH, WIDTH // HEADS, HEADS), (WIDTH, CLASSES, 1)]
        return [(WIDTH, WIDTH, 1), (WIDTH, WIDTH, 1), (WIDTH, CLASSES, 1)]

    def states(self) -> list[dict[str, np.ndarray]]:
        """Each layer's initial values, named and shaped as in PyG."""
        random, states = np.random.default_rng(3), []
        for size, width, heads in self.shapes():
            weight, bias, att = (heads * width, size), (heads * width,), (1, heads, width)
            sides = {"lin_l.weight": weight, "lin_l.bias": bias, "lin_r.weight": weight}
            shapes = {
                "GCNConv": {"lin.weight": weight, "bias": bias},
                "SAGEConv": sides,
                "GATConv": {"lin.weight": weight, "att_src": att, "att_dst": att, "bias": bias},
                "GATv2Conv": sides | {"lin_r.bias": bias, "att": att, "bias": bias},
            }[self.conv]
            limits = {weight: 0.2, bias: 0.02, att: 0.5}
            draws = {name: random.uniform(-1, 1, s) * limits[s] for name, s in shapes.items()}
            states.append({name: value.astype(np.float32) for name, value in draws.items()})
        return states


def start(library: str, job: Job):
    module = import_module(f"{__name__}.on_{library.lower()}")
    module.set_num_threads(job.threads)
    return getattr(module, job.work)(job)


def turn(step: Callable[[], object], seconds: float) -> float:
    """The median time of a step. PyTorch's heap grows for several, which pay for new pages."""
    times, warm_ups = [], 0
    while sum(times) < seconds:
        before, taken = resident.now(), turns.take(Contender(step))
        if resident.now() > SETTLED * before and warm_ups < MOST_WARM_UPS:
            warm_ups += 1
        else:
            times.append(taken)
    return statistics.median(times)


def contender(library: str, job: Job) -> Contender:
    work = start(library, job)
    result = Contender(
        work.answer, measure=partial(turn, work.step, TURN * min(1, job.nodes / 100_000))
    )
    if job.work == "Sampling":
        edges, batches = float(work.edges()), -(-len(job.seeds()) // BATCH_SIZE)
        result.weight = NOMINAL_EDGES / (edges * batches)
        result.note = f"draws {edges:,.0f} edges for a batch"
    return result
