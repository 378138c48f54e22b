"""Peak memory and the cost of importing, each in a new process with glibc's usual settings."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial

import torch

import wherry

from .. import resident
from ..case import Case, Contender, Setup
from . import gcn

EPOCHS = 2  # the second has the optimizer's state, and whatever the first left cached

IMPORT = """
import mmap, time, numpy
resident = lambda: int(open("/proc/self/statm").read().split()[1]) * mmap.PAGESIZE
before, start = resident(), time.perf_counter()
import wherry
print(time.perf_counter() - start, resident() - before)
"""


def figures(program: str, **settings: str) -> list[float]:
    environment = os.environ | resident.USUAL_PAGES | settings
    printed = subprocess.check_output([sys.executable, "-c", program], env=environment)
    return [float(word) for word in printed.split()]


@cache
def import_cost() -> list[float]:
    """The least seconds and bytes of a few imports, with bytecode cached as an install has it."""
    with tempfile.TemporaryDirectory() as folder:
        settings = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": folder}
        _, *runs = (figures(IMPORT, **settings) for _ in range(6))
    return [min(column) for column in zip(*runs, strict=True)]


def training_peak(library: str, setup: Setup) -> int:
    """Resident bytes for the graph, the model and its training, but not for the library's code."""
    for module in wherry, torch:
        module.set_num_threads(setup.threads)
    make = partial(gcn.TRAINERS[library], dropout=gcn.DROPOUT)
    make(*gcn.large_task(replace(setup, nodes=100))).step()
    (task,) = gcn.large_task(setup)
    borrowed = 0 if library == "Wherry" else task.adjacency.nbytes
    before, trainer = resident.restart() - borrowed, make(task)
    for _ in range(EPOCHS):
        trainer.step()
    return resident.peak() - before


def gcn_memory(setup: Setup) -> Iterator[Case]:
    def peak(library: str) -> Contender:
        program = f"from {__name__} import *; print(training_peak({library!r}, {setup!r}))"
        return Contender(measure=cache(lambda: figures(program)[0]))

    makers = {library: partial(peak, library) for library in ("Wherry", "PyTorch")}
    title = "GCN peak memory", f"{setup.nodes} nodes"
    yield Case(*title, setup, tuple, makers, tolerance=None, unit="B")


def imports(setup: Setup) -> Iterator[Case]:
    """What `import wherry` adds to NumPy's, beside what it is allowed."""
    rows = ("time", "s", "30 ms", 30e-3), ("memory", "B", "10 MB", 10e6)
    for position, (kind, unit, name, allowed) in enumerate(rows):
        makers = {
            "Wherry": partial(Contender, measure=lambda at=position: import_cost()[at]),
            name: partial(Contender, measure=partial(float, allowed)),
        }
        yield Case(f"import {kind}", "after NumPy", setup, tuple, makers, tolerance=None, unit=unit)
