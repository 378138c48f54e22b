"""Checks that every rank of an MPI job runs: `mpiexec -n N python -m ranks FOLDER`.

Each rank draws all ranks' data from one seed, so NumPy or one process can give it the answer.
"""

from . import collectives, layers, loaders, products, steps, training

CHECKS = {
    name.removeprefix("check_"): item
    for module in (collectives, products, layers, steps, training, loaders)
    for name, item in vars(module).items()
    if name.startswith("check_")
}
