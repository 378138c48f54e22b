"""`to_static` and static programs beside eager mode: formulas, and a GCN step with its memory."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from itertools import product

import numpy as np

import wherry
from wherry import _C, Tensor, sparse, static
from wherry._cli.demo import gcn, graphs
from wherry.graph import Graph

from .. import inputs
from ..case import Case, Contender, Setup
from . import specified

ROWS, PER_ROW, STEPS = 100_000, 100, 5

Work = Callable[[], object]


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


def chain_operand() -> tuple[Tensor]:
    crows = np.arange(ROWS + 1) * PER_ROW
    cols = np.tile(np.arange(PER_ROW) * (ROWS // PER_ROW), ROWS)
    return (sparse.sparse_csr_tensor(crows, cols, wherry.randn([cols.size]), [ROWS, ROWS]),)


def static_chain(x: Tensor) -> Contender:
    with building() as program:
        y = chain(x.with_values(static.data("values", [-1])))
    executor, feed = static.Executor(), {"values": x.values()}
    return Contender(lambda: executor.run(program, feed, [y], return_numpy=False)[0])


def static_step(graph: Graph) -> Work:
    trainer = gcn.Trainer(graph, 0)
    with building() as program:
        loss = trainer.loss()
        trainer.optimizer.minimize(loss)
    executor = static.Executor()
    return lambda: executor.run(program, fetch_list=[loss], return_numpy=False)[0]


def eager_step(graph: Graph) -> Work:
    return gcn.Trainer(graph, 0).step


MODES = {"static": static_step, "eager": eager_step}


def training(make_step: Callable[[Graph], Work], graph: Graph) -> Contender:
    """Both modes draw the same random numbers, so their losses are compared step by step."""

    def losses(_: object) -> np.ndarray:
        step = make_step(graph)
        return np.array([float(step()) for _ in range(STEPS)])

    return Contender(make_step(graph), answer=losses)


def peak_bytes(make_step: Callable[[Graph], Work], graph: Graph) -> int:
    """The most that a new trainer holds at once, over a few steps. The graph is not counted."""
    eager_step(graph)()  # builds what the graph's patterns keep, which neither mode should pay for
    gc.collect()
    _C.take_peak_bytes()
    resting = _C.take_peak_bytes()
    step = make_step(graph)
    for _ in range(STEPS):
        step()
    return _C.take_peak_bytes() - resting


def peak(make_step: Callable[[Graph], Work], graph: Graph) -> Contender:
    return Contender(measure=cache(partial(peak_bytes, make_step, graph)))


# By label: a formula, and how many matrices and then vectors it takes.
FORMULAS = {
    "GELU": (lambda x: 0.5 * x * (1 + (0.7978845 * (x + 0.044715 * x**3)).tanh()), 1, 0),
    "a gate": (lambda x, h, z: (1 - z.sigmoid()) * h + z.sigmoid() * x.tanh(), 3, 0),
    "a Gaussian's log density": (
        lambda x, mean, s: -0.5 * ((x - mean) * (-s).exp()) ** 2 - s,
        1,
        2,
    ),
    "a focal loss": (lambda x, y: -y * (1 - (p := x.sigmoid())) ** 2 * (p + 1e-6).log(), 2, 0),
}


def formula_operands(rows: int, width: int, matrices: int, vectors: int) -> list[Tensor]:
    return [wherry.randn(shape) for shape in [[rows, width]] * (1 + matrices) + [[width]] * vectors]


def with_backward(formula: Callable, seed: Tensor, *operands: Tensor) -> Contender:
    return specified.contender(formula, list(operands), seed)


def formulas(setup: Setup) -> Iterator[Case]:
    for (rows, width), (label, (formula, *counts)) in product(setup.shapes, FORMULAS.items()):
        makers = {
            "to_static": partial(with_backward, wherry.jit.to_static(formula)),
            "eager": partial(with_backward, formula),
        }
        operands = partial(formula_operands, rows, width, *counts)
        title = "a formula under to_static, with backward", label
        yield Case(*title, setup, operands, makers, width, tolerance=0)


def cases(setup: Setup) -> Iterator[Case]:
    yield from formulas(setup)
    makers = {"static": static_chain, "eager": lambda x: Contender(partial(chain, x))}
    title = "static program of five unary operations", "10 million values"
    yield Case(*title, setup, chain_operand, makers, tolerance=0)

    loaders = {"140000 nodes": cache(lambda: (graphs.generate(0, nodes=140_000),))}
    if (cora := inputs.DATA / "graphs" / "cora").is_dir():
        loaders["cora"] = lambda: (graphs.load(cora),)
    for work, make, tolerance, unit in ("step", training, 1e-6, "s"), ("memory", peak, None, "B"):
        makers = {mode: partial(make, make_step) for mode, make_step in MODES.items()}
        for name, load in loaders.items():
            title = f"static GCN {work}", name
            yield Case(*title, setup, load, makers, tolerance=tolerance, unit=unit)
