"""The demo's options and output."""

import argparse
import statistics
import time

from .. import device
from . import gcn, graphs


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


def run(options: argparse.Namespace) -> None:
    if options.epochs < 1:
        raise ValueError(f"--epochs must be at least 1, not {options.epochs}")
    if options.device is not None:
        device.set_device(options.device)
    graph = graphs.generate(options.seed) if options.folder is None else graphs.load(options.folder)
    nodes, features = graph.features.shape
    print(
        f"{options.folder or 'generated graph'}: {nodes} nodes, {graph.adjacency.nnz()} entries, "
        f"{features} features, {graph.classes} classes"
    )
    if device.get_device() != "cpu":
        print(f"device: {device.get_device()} ({device.get_device_name()})")
    trainer = gcn.Trainer(graph, options.seed)
    times = []
    for epoch in range(1, options.epochs + 1):
        start = time.perf_counter()
        loss = trainer.step()
        device.synchronize()
        times.append(time.perf_counter() - start)
        if epoch % max(options.epochs // 10, 1) == 0:
            print(
                f"epoch {epoch:4}  loss {loss:.4f}  validation {trainer.accuracy(graph.val):.1%}",
                flush=True,
            )
    print(f"time per epoch: {statistics.median(times) * 1e3:.3f} ms")
    print(f"test accuracy: {trainer.accuracy(graph.test):.1%}")
