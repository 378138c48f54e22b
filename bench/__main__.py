"""The command line: describes the machine, then times each family at one thread and at all."""

import argparse
import importlib
import os
import platform
import re
import sys
from pathlib import Path

import scipy
import torch

import wherry

from . import harness, inputs, mkl

FAMILIES = ["spmm", "sddmm", "gcn", "static"]


def processor() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return model[1] if model else platform.machine()


def main() -> None:
    cores = len(os.sched_getaffinity(0))
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("families", nargs="*", help=f"any of {', '.join(FAMILIES)}")
    parser.add_argument("--threads", type=int, nargs="+", default=sorted({1, cores}))
    parser.add_argument("--rounds", type=int, default=5, help="turns for each library")
    options = parser.parse_args()
    families = " ".join(options.families).replace(",", " ").split() or FAMILIES
    if unknown := set(families) - set(FAMILIES):
        parser.error(f"no family {', '.join(sorted(unknown))}; there are {', '.join(FAMILIES)}")
    if not inputs.DATA.is_dir():
        sys.exit(f"The benchmark reads its inputs from {inputs.DATA}, which is absent.")

    print(f"{processor()}, {cores} cores")
    print(
        f"Wherry {wherry.__version__}, PyTorch {torch.__version__}, "
        f"MKL {mkl.version()}, SciPy {scipy.__version__}"
    )
    print("Times are in ms. In brackets: how many times as fast Wherry is.")
    for family in families:
        module = importlib.import_module(f"{__package__}.{family}")
        for threads in options.threads:
            for library in (wherry, torch, mkl):
                library.set_num_threads(threads)
            harness.report(module.cases(), threads, options.rounds)


if __name__ == "__main__":
    main()
