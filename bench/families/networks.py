"""The layers and the loader of wherry.graph, beside DGL's and PyG's. `networks` has the models."""

import sys
import warnings
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np

from .. import inputs, networks
from ..case import Case, Contender, Setup
from ..networks import BATCH_SIZE, BATCHES, FAN_OUTS, NOMINAL_EDGES, Job, peak
from ..peers import dgl

TOLERANCE = 5e-3  # Adam takes a whole step on a gradient that is only rounding error

warnings.filterwarnings("ignore", "Sparse CSC tensor support|`torch.jit.script` is deprecated")


@cache
def edges(nodes: int) -> np.ndarray:
    a = inputs.communities(-(-nodes * 230 // 17), "cpu")
    pairs = np.stack([a.cols.numpy(), a.rows.numpy()])
    return np.ascontiguousarray(pairs[:, pairs[0] != pairs[1]])


def timed(library: str, job: Job) -> Contender:
    return dgl.contender(job) if library == "DGL" else networks.contender(library, job)


def weighed(library: str, job: Job) -> Contender:
    home = dgl.HOME if library == "DGL" else Path(sys.prefix)
    return Contender(measure=partial(float, peak.in_new_process(home, library, job)))


def cases(setup: Setup) -> Iterator[Case]:
    setup = replace(setup, dtype="float32")

    def case(
        title: str, name: str, work: str, conv: str, *peers: str, nodes=setup.nodes, **options
    ):
        def job() -> tuple[Job]:
            return (Job(work, conv, nodes, edges(nodes), setup.threads, **options),)

        make, tolerance, unit = (
            (weighed, None, "B") if "memory" in title else (timed, TOLERANCE, "s")
        )
        makers = {library: partial(make, library) for library in ("Wherry", *peers)}
        return Case(
            title, f"{name}, {nodes} nodes", setup, job, makers, tolerance=tolerance, unit=unit
        )

    both = "DGL", "PyG"
    yield case("GCNConv epoch", "plain GCN", "Epoch", "GCNConv", *both)
    yield case(
        "GCNConv epoch with batch norm", "normed GCN", "Epoch", "GCNConv", "DGL", batch_norm=True
    )
    yield case("SAGEConv epoch", "GraphSAGE", "Epoch", "SAGEConv", *both)
    yield case("GATConv epoch", "two-layer GAT", "Epoch", "GATConv", "DGL")
    # PyG's heap grows to twice its 8 GB, which does not fit beside what earlier cases left.
    largest = case("GATv2Conv layer, with backward", "one GATv2", "Layer", "GATv2Conv", "PyG")
    yield replace(largest, new_process=True)
    yield case("GATv2Conv layer's peak memory", "peak of GATv2", "Layer", "GATv2Conv", "PyG")
    yield case("GCNConv epoch's peak memory", "peak of GCN", "Epoch", "GCNConv", "DGL")
    yield case("GATConv epoch's peak memory", "peak of GAT", "Epoch", "GATConv", "DGL")

    name = f"{BATCH_SIZE} seeds x {tuple(FAN_OUTS)}, per {NOMINAL_EDGES} edges drawn"
    yield case("neighbour sampling", name, "Sampling", "SAGEConv", "DGL")
    name, nodes = f"up to {BATCHES} batches of an epoch", setup.nodes * 100 // 17
    yield case("sampled SAGEConv epoch", name, "SampledEpoch", "SAGEConv", "DGL", nodes=nodes)
