"""Static programs beside eager mode: a fused chain, and a GCN training step with its memory."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

import wherry
from wherry import _C, Tensor, sparse, static
from wherry._demo import gcn, graphs

from . import inputs
from .harness import Case, Contender, Work, print_line

ROWS, PER_ROW, STEPS = 100_000, 100, 5


@contextmanager
def building() -> Iterator[static.Program]:
    """A new program, whose startup program is run once it is built."""
    main, startup = static.Program(), static.Program()
    wherry.enable_static()
    try:
        with static.program_guard(main, startup):
            yield main
    finally:
        wherry.disable_static()
    static.Executor().run(startup)


def chain(x: Tensor) -> Tensor:
    return sparse.neg(sparse.sqrt(sparse.abs(sparse.square(sparse.deg2rad(x)))))


def chain_case() -> Case:
    crows = np.arange(ROWS + 1) * PER_ROW
    cols = np.tile(np.arange(PER_ROW) * (ROWS // PER_ROW), ROWS)
    x = sparse.sparse_csr_tensor(crows, cols, wherry.randn([cols.size]), [ROWS, ROWS])
    with building() as program:
        y = chain(x.with_values(static.data("values", [-1])))
    executor, feed = static.Executor(), {"values": x.values()}

    def contender(run: Callable[[], Tensor]) -> Contender:
        return Contender(run, lambda: run().values().numpy())

    contenders = {
        "static": contender(lambda: executor.run(program, feed, [y], return_numpy=False)[0]),
        "eager": contender(lambda: chain(x)),
    }
    return Case("Five unary operations", "10 million stored values", contenders, 0, turn=0.2)


def static_step(graph: graphs.Graph) -> Work:
    trainer = gcn.Trainer(graph, 0)
    with building() as program:
        loss = trainer.loss()
        trainer.optimizer.minimize(loss)
    executor = static.Executor()
    return lambda: executor.run(program, fetch_list=[loss], return_numpy=False)[0]


def eager_step(graph: graphs.Graph) -> Work:
    return gcn.Trainer(graph, 0).step


MODES = {"static": static_step, "eager": eager_step}


def training(make_step: Callable[[graphs.Graph], Work], graph: graphs.Graph) -> Contender:
    """Both modes draw the same random numbers, so their losses are compared step by step."""

    def losses() -> np.ndarray:
        step = make_step(graph)
        return np.array([float(step()) for _ in range(STEPS)])

    return Contender(make_step(graph), losses)


def peak_bytes(make_step: Callable[[graphs.Graph], Work], graph: graphs.Graph) -> int:
    """The most that a new trainer holds at once, over a few steps. The graph is not counted."""
    gc.collect()
    _C.take_peak_bytes()
    resting = _C.take_peak_bytes()
    step = make_step(graph)
    for _ in range(STEPS):
        step()
    return _C.take_peak_bytes() - resting


def print_peaks(named: dict[str, graphs.Graph]) -> None:
    print("\nGCN training step, peak memory in MB")
    print_line("", "static", ["eager"])
    for name, graph in named.items():
        eager_step(
            graph
        )()  # builds what the graph's patterns keep, which neither mode should pay for
        ours, eager = (peak_bytes(make_step, graph) for make_step in MODES.values())
        print_line(name, f"{ours / 1e6:.3f}", [f"{eager / 1e6:.3f} ({eager / ours:5.2f})"])


def cases() -> Iterator[Case]:
    named = {
        "cora": graphs.load(inputs.DATA / "graphs" / "cora"),
        "generated, 140,000 nodes": graphs.generate(0, nodes=140_000),
    }
    print_peaks(named)
    yield chain_case()
    for name, graph in named.items():
        contenders = {mode: training(make_step, graph) for mode, make_step in MODES.items()}
        yield Case("GCN training step", name, contenders, 1e-6, turn=0.2)
