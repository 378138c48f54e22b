"""The demo's GCN on several one-thread MPI ranks, beside one such process without MPI."""

import math
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import scipy.io
import scipy.sparse

from .. import inputs
from ..case import Case, Contender, Setup

FEATURES, PER_NODE, CLASSES, EPOCHS = 128, 16, 7, 8
MPIEXEC = Path(sys.executable).with_name("mpiexec")


class Figures(NamedTuple):
    seconds: float
    peak: float
    sent: float
    every_row: float
    loss: float


@cache
def written(entries: int) -> tempfile.TemporaryDirectory:
    """A folder for the demo: a mesh, with random features and labels."""
    kept, rng = tempfile.TemporaryDirectory(), np.random.default_rng(0)
    folder = Path(kept.name)
    edges = scipy.sparse.tril(inputs.mesh(entries, "cpu").scipy(), -1)
    nodes = edges.shape[0]
    scipy.io.mmwrite(folder / "adjacency.mtx", edges, field="pattern", symmetry="symmetric")
    places = np.arange(nodes).repeat(PER_NODE), rng.integers(0, FEATURES, nodes * PER_NODE)
    features = scipy.sparse.coo_array((np.ones(nodes * PER_NODE), places), (nodes, FEATURES))
    scipy.io.mmwrite(folder / "features.mtx", features, field="pattern")
    splits = np.split(rng.permutation(nodes), [nodes // 10, nodes // 5])
    columns = rng.integers(0, CLASSES, nodes), *splits
    for name, column in zip(["labels", "train", "val", "test"], columns, strict=True):
        (folder / f"{name}.txt").write_text("\n".join(map(str, column.tolist())))
    return kept


def job(entries: int, ranks: int) -> Figures:
    launcher = [MPIEXEC, "-n", str(ranks)] if ranks > 1 else []
    command = [sys.executable, "-m", "bench.ranks_job", written(entries).name, str(EPOCHS)]
    threads = {"WHERRY_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
    printed = subprocess.check_output(
        [*launcher, *command],
        env=os.environ | threads,
        stdin=subprocess.DEVNULL,
    )
    return Figures(*map(float, printed.split()))


first_job = cache(job)


def checked(entries: int, ranks: int) -> Figures:
    figures, alone = first_job(entries, ranks), first_job(entries, 1)
    if not math.isclose(figures.loss, alone.loss, rel_tol=1e-4):
        raise ArithmeticError(f"the loss is {figures.loss} on {ranks} ranks, not {alone.loss}")
    return figures


def cases(setup: Setup) -> Iterator[Case]:
    entries = 6 * inputs.nominal_entries(setup.large_matrix)
    name = f"mesh-{entries:.1e}".replace("+0", "")

    def seconds(ranks: int) -> Contender:
        checked(entries, ranks)
        return Contender(measure=lambda: job(entries, ranks).seconds)

    def figure(field: str, ranks: int) -> Contender:
        return Contender(measure=partial(getattr, checked(entries, ranks), field))

    makers = {"Wherry": partial(seconds, 2), "one process": partial(seconds, 1)}
    yield Case("GCN epoch on two ranks", name, setup, tuple, makers, tolerance=None)
    makers = {"Wherry": partial(figure, "peak", 4), "one process": partial(figure, "peak", 1)}
    yield Case("peak memory of four ranks", name, setup, tuple, makers, tolerance=None, unit="B")
    for ranks in 2, 4:
        makers = {
            "Wherry": partial(figure, "sent", ranks),
            "sending every row": partial(figure, "every_row", ranks),
        }
        title = "bytes sent in an epoch", f"{name}, {ranks} ranks"
        yield Case(*title, setup, tuple, makers, tolerance=None, unit="B")
