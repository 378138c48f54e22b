"""The resident bytes for a job's graph, features and steps, but not for the library's code."""

import os
import pickle
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

from .. import resident
from . import Job, start

STEPS = 2  # the second has the optimizer's state, and whatever the first left cached
FEW_NODES = 100


def in_new_process(home: Path, library: str, job: Job) -> float:
    resident.trim()
    command = [home / "bin/python", "-W", "ignore", "-m", __name__, library]
    environment = os.environ | resident.USUAL_PAGES
    return float(subprocess.check_output(command, input=pickle.dumps(job), env=environment))


def measure(library: str, job: Job) -> int:
    few_edges = job.edges[:, job.edges.max(0) < FEW_NODES]
    start(library, replace(job, nodes=FEW_NODES, edges=few_edges)).step()
    before, work = resident.restart(), start(library, job)
    for _ in range(1 if library == "PyG" else STEPS):  # its layer is slow, and keeps nothing
        work.step()
    return resident.peak() - before


if __name__ == "__main__":
    print(measure(sys.argv[1], pickle.load(sys.stdin.buffer)))
