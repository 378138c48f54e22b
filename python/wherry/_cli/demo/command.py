"""The demo's options and output."""

import argparse
import statistics
import sys
import time

from ... import _C, device, distributed
from ...distributed._exchange import collective
from . import gcn, graphs, multi_rank
from .progress import Progress


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder",
        nargs="?",
        metavar="DIR",
        help="holds adjacency.mtx, features.mtx, labels.txt, train.txt, val.txt and "
        "test.txt; without it a graph is generated",
    )
    parser.add_argument("--device", metavar="NAME", help="cpu, gpu[:N] or xpu[:N]")
    parser.add_argument("--epochs", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)


def prepare(folder: str | None, seed: int) -> gcn.Trainer:
    """Return a trainer for the whole graph, or under mpiexec for this rank's share."""
    if distributed.get_world_size() == 1:
        return gcn.Trainer(graphs.generate(seed) if folder is None else graphs.load(folder), seed)
    graph = multi_rank.split(graphs.generate(seed)) if folder is None else multi_rank.load(folder)
    return multi_rank.Trainer(graph, seed)


def _say(text: str) -> None:
    if distributed.get_rank() == 0:
        print(text, flush=True)


@collective
def _train(options: argparse.Namespace) -> None:
    if options.epochs < 1:
        raise ValueError(f"--epochs must be at least 1, not {options.epochs}")
    if options.device is not None:
        device.set_device(options.device)
    trainer = prepare(options.folder, options.seed)
    graph, ranks = trainer.graph, distributed.get_world_size()
    _say(
        f"{options.folder or 'generated graph'}: {len(graph.y)} nodes, "
        f"{trainer.entries()} entries, {graph.x.shape[1]} features, "
        f"{trainer.classes} classes{f', on {ranks} ranks' if ranks > 1 else ''}"
    )
    if device.get_device() != "cpu":
        _say(f"device: {device.get_device()} ({device.get_device_name()})")
    elif options.device is None and (obstacle := _C.cuda_obstacle()):
        _say(f"device: cpu (the GPU cannot be used: {obstacle})")
    elif options.device is None and device.is_compiled_with_cuda():
        _say("device: cpu (--device gpu trains on the GPU)")
    times = []
    with Progress(options.epochs, shown=distributed.get_rank() == 0) as progress:
        for epoch in range(1, options.epochs + 1):
            start = time.perf_counter()
            loss = trainer.step()
            device.synchronize()
            times.append(time.perf_counter() - start)
            figures = None
            if progress.is_due(epoch):
                figures = f"loss {loss:.4f}  validation {trainer.accuracy(graph.val_mask):.1%}"
            progress.update(epoch, figures)
    _say(f"time per epoch: {statistics.median(times) * 1e3:.3f} ms")
    _say(f"test accuracy: {trainer.accuracy(graph.test_mask):.1%}")


def run(options: argparse.Namespace) -> None:
    """Every rank learns of an error, so rank 0 alone reports it."""
    rank = distributed.get_rank()
    try:
        _train(options)
    except (OSError, ValueError, MemoryError):
        if rank == 0:
            raise
        sys.exit(1)
