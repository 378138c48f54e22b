"""One training of the demo's GCN on a folder, alone or under mpiexec. It imports no peer.

Rank 0 prints the seconds of the best epoch, the highest peak of resident bytes from the start of
the process, the bytes that all ranks send in an epoch, those that they would if each got every
row of each product, and the last loss.
"""

import sys
import time

import wherry
from wherry import distributed
from wherry._cli.demo.command import prepare

from . import resident


def main(folder: str, epochs: int) -> None:
    group = distributed.init_parallel_env()
    trainer, times = prepare(folder, 0), []
    for _ in range(epochs):
        distributed.barrier()
        start, before = time.perf_counter(), group._sent_bytes
        loss = float(trainer.step())
        times.append(time.perf_counter() - start)
    sent = wherry.to_tensor(group._sent_bytes - before)
    figures = wherry.to_tensor([*times, resident.peak()], "float64")
    distributed.all_reduce(figures, distributed.ReduceOp.MAX)
    distributed.all_reduce(sent)
    widths = sum(layer.out_channels for layer in (trainer.model.first, trainer.model.second))
    gradients = group.world_size * sum(p.size for p in trainer.model.parameters())
    every_row = 4 * (group.world_size - 1) * (2 * len(trainer.graph.y) * widths + gradients)
    if group.rank == 0:
        print(min(figures.tolist()[:-1]), int(figures[-1]), int(sent), every_row, loss)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
