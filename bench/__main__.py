"""Times Wherry on the CPU beside PyTorch, FBGEMM, MKL, SciPy, GraphBLAS, Paddle, DGL and PyG."""

import argparse
from dataclasses import replace
from pathlib import Path

from . import command, inputs, targets
from .case import Setup
from .families import (
    clouds,
    files,
    footprint,
    gat,
    gcn,
    messages,
    networks,
    operations,
    patterns,
    products,
    ranks,
    scaling,
    sequences,
    specified,
    static,
    windows,
)
from .processor import CORES, Processor

FAMILIES = {
    "spmm": products.spmm,
    "coo": products.spmm_coo,
    "gradients": products.gradients,
    "sddmm": products.sddmm,
    "first": products.first_call,
    "unary": specified.unary,
    "index": specified.index,
    "mask": specified.mask,
    "tiny": specified.tiny,
    "sparsify": patterns.sparsify,
    "coalesce": patterns.coalesce,
    "add": patterns.add,
    "transpose": patterns.transpose,
    "spgemm": patterns.spgemm,
    "tocsr": patterns.to_csr,
    "softmax": messages.softmax,
    "send": messages.send_u_recv,
    "weighted": messages.send_ue_recv,
    "files": files.read,
    "windows": windows.cases,
    "clouds": clouds.cases,
    "gcn": gcn.cases,
    "gat": gat.cases,
    "sequences": sequences.cases,
}
# These are many or long, set Wherry beside itself, or measure memory. Only the first pass has them.
ONCE = {
    **dict(operations.families()),
    "networks": networks.cases,
    "bfloat16": scaling.bfloat16,
    "threads": scaling.threads,
    "growth": scaling.growth,
    "memory": footprint.gcn_memory,
    "import": footprint.imports,
    "static": static.cases,
    "ranks": ranks.cases,
}
QUICK = "bcsstk16", "github-social", "power-law-2e6", "mesh-2e6", inputs.LARGE_GRAPH
LIGHT = "bcsstk16", "github-social", "wing-mesh", "wiki-vote", "power-law-1e4", "mesh-1e4"
FEW_WIDTHS = 1, 16, 64
SAVED = Path("build/bench.json")


def setups(options: argparse.Namespace) -> list[Setup]:
    """The first pass gets every input. To save time, the others get lighter ones."""
    matrices = (*inputs.public(), *inputs.generated(["1e4", "2e6", "2e7"]), inputs.LARGE_GRAPH)
    whole = Setup(matrices, "power-law-2e6", side=4096, nodes=170_000, most_work=5.2e8)
    names = tuple(name for name in matrices if name in (QUICK if options.quick else LIGHT))
    part = replace(whole, matrices=names, widths=FEW_WIDTHS)
    if options.small:
        small = inputs.generated(["1e4"])
        whole = replace(whole, matrices=small, large_matrix=small[0], side=256, nodes=2000)
        whole = part = replace(whole, shapes=((256, 16),))
    elif not (options.quick or options.inputs):
        part = replace(part, nodes=40_000)

    if options.dtypes or options.threads:
        dtypes, counts = options.dtypes or ["float32"], options.threads or [CORES]
        passes = [(dtype, threads) for dtype in dtypes for threads in counts]
    elif options.quick:
        passes = [("float32", CORES)]
    else:
        passes = list(dict.fromkeys([("float32", CORES), ("float32", 1), ("float64", CORES)]))
    result = []
    for number, (dtype, threads) in enumerate(passes):
        setup = part if options.quick or (number and not options.everything) else whole
        if options.inputs:
            setup = replace(setup, matrices=whole.matrices)
        if options.widths:
            setup = replace(setup, widths=tuple(options.widths))
        if options.shape:
            setup = replace(setup, shapes=(tuple(options.shape),))
        if options.everything or (options.inputs and options.widths):
            setup = replace(setup, most_work=float("inf"))
        result.append(replace(setup, dtype=dtype, threads=threads))
    return result


def main() -> None:
    families = FAMILIES | ONCE
    parser = command.parser("bench", __doc__, families)
    add = parser.add_argument
    add("--quick", action="store_true", help="a few inputs and widths, in float32 on all threads")
    add("--everything", action="store_true", help="every row, input and width in every pass")
    add("--alone", action="store_true", help="only Wherry, with no peer and no check of answers")
    add("--dtypes", nargs="+", choices=["float32", "float64"])
    add("--threads", nargs="+", type=int, metavar="N")
    add("--shape", nargs=2, type=int, metavar=("ROWS", "WIDTH"), help="of ordinary operations")
    add("--rounds", type=int, default=4, metavar="N", help="the most turns for each library")
    parser.set_defaults(patience=120)
    options = parser.parse_args()
    if "operations" in options.families:
        options.families = [
            *(n for n in options.families if n != "operations"),
            *operations.SUBJECTS,
        ]
    if not (options.save or options.families or options.quick or options.small or options.inputs):
        options.save = SAVED

    first, *others = setups(options)
    cases = [  # rows without a target are left to the first pass
        case
        for family in command.chosen(options, families)
        for setup in ([first] if family in ONCE.values() else [first, *others])
        for case in family(setup)
        if setup is first or options.everything or case.work in targets.CPU
    ]
    if options.alone:
        cases = [replace(case, makers=dict([next(iter(case.makers.items()))])) for case in cases]
    command.run(options, cases, Processor(options.rounds), targets.CPU)


if __name__ == "__main__":
    main()
