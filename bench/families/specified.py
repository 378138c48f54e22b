"""The specified operations, forward and with backward: sparse unary functions, mask_as, indexing.

"PyTorch on values" is a dense operation that gives the stored values alone, with no pattern.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import torch

import wherry

from .. import inputs
from ..case import Case, Contender, Setup
from ..inputs import Dense, Matrix, to_wherry, trainable
from ..peers import paddle

FUNCTIONS = ("sin", "tanh", "log1p", "asinh")
TINY, FILL = 8, 3.0


def contender(function: Callable, operands: list, seed, *constants) -> Contender:
    """`function(*operands, *constants)`, with the operands' gradients if there is a `seed`."""
    if seed is None:
        return Contender(partial(function, *operands, *constants))
    grad = torch.autograd.grad if isinstance(seed, torch.Tensor) else wherry.grad
    leaves = [trainable(operand) for operand in operands]
    forward = partial(function, *leaves, *constants)

    def run(*more):
        out = forward(*more)
        return out, grad(out, leaves, seed)

    return Contender(run)


def named(work: str, backward: bool) -> str:
    return f"{work}, with backward" if backward else work


def wherry_unary(name: str, backward: bool, a: Matrix) -> Contender:
    x = a.wherry_csr
    seed = x.with_values(x.values() + 1) if backward else None
    return contender(getattr(wherry.sparse, name), [x], seed)


def paddle_unary(name: str, a: Matrix) -> Contender:
    return paddle.contender(f"sparse.{name}", a.scipy())


def unary_cases(setup: Setup, label: str, load: Callable[[], Matrix]) -> Iterator[Case]:
    def on_values(name: str, backward: bool, a: Matrix) -> Contender:
        return contender(getattr(torch, name), [a.values], a.values + 1 if backward else None)

    def theirs(name: str, layout: Callable, a: Matrix) -> Contender:
        return contender(getattr(torch, name), [layout(a)], None)

    def rewrapped(name: str, a: Matrix) -> Contender:
        function = getattr(torch, name)
        return Contender(lambda: a.torch_csr(function(a.values)))

    def cost(backward: bool, a: Matrix) -> tuple[float, float]:
        return 0, a.values.nbytes * (5 if backward else 2)

    for backward in (False, True):
        for name in FUNCTIONS:
            makers = {
                "Wherry": partial(wherry_unary, name, backward),
                "PyTorch on values": partial(on_values, name, backward),
            }
            # PyTorch has no sparse gradient for most of these, and Paddle crashes on a second one.
            if not backward:
                makers["PyTorch: COO"] = partial(theirs, name, Matrix.torch_coo)
                makers["PyTorch: CSR"] = partial(theirs, name, Matrix.torch_csr)
                makers["PyTorch: rewrapped"] = partial(rewrapped, name)
                makers["Paddle"] = partial(paddle_unary, name)
            title = named("sparse unary", backward), f"{name} {label}"
            yield Case(*title, setup, lambda: (load(),), makers, cost=partial(cost, backward))


def mask_cases(setup: Setup, side: int, density: float) -> Iterator[Case]:
    def operands() -> tuple[Dense, Matrix]:
        return Dense(setup, side, side), inputs.scattered(setup, side, density)

    def ours(layout: str, backward: bool, x: Dense, a: Matrix) -> Contender:
        mask = a.wherry_coo if layout == "COO" else a.wherry_csr
        return contender(wherry.sparse.mask_as, [x.wherry], mask if backward else None, mask)

    def theirs(layout: str, backward: bool, x: Dense, a: Matrix) -> Contender:
        mask = a.torch_coo() if layout == "COO" else a.torch_csr()
        return contender(torch.Tensor.sparse_mask, [x.torch], mask if backward else None, mask)

    def in_paddle(layout: str, backward: bool, x: Dense, a: Matrix) -> Contender:
        mask = a.scipy_coo() if layout == "COO" else a.scipy()
        seed = mask if backward else None
        return paddle.contender("sparse.mask_as", x.torch.numpy(), mask, leaves=1, seed=seed)

    def on_values(backward: bool, x: Dense, a: Matrix) -> Contender:
        keys, seed = a.keys(), a.values if backward else None
        return contender(lambda x: x.view(-1).gather(0, keys), [x.torch], seed)

    def cost(backward: bool, x: Dense, a: Matrix) -> tuple[float, float]:
        return 0, a.nbytes + a.values.nbytes + backward * (a.nbytes + x.torch.nbytes)

    for layout, backward in ("COO", False), ("CSR", False), ("COO", True):
        makers = {
            "Wherry": partial(ours, layout, backward),
            "PyTorch": partial(theirs, layout, backward),
            "PyTorch on values": partial(on_values, backward),
            "Paddle": partial(in_paddle, layout, backward),
        }
        title = named("mask_as", backward), f"mask_as {layout} {side}"
        yield Case(*title, setup, operands, makers, cost=partial(cost, backward))


def fill_operands(setup: Setup, side: int) -> tuple[list[Dense], torch.Tensor, Dense]:
    index = torch.randperm(side, **inputs.generator(setup.torch_device))[: max(2, side // 10)]
    return [Dense(setup, side, side)], index, Dense(setup, side, side, seed=1)


def sample_operands(setup: Setup, side: int) -> tuple[list[Dense], torch.Tensor, Dense]:
    index = torch.randint(side, (side, side // 4), **inputs.generator(setup.torch_device))
    return [Dense(setup, side, side)], index, Dense(setup, *index.shape, seed=1)


def diagonal_operands(setup: Setup, side: int) -> tuple[list[Dense], None, Dense]:
    x, y = Dense(setup, side, side), Dense(setup, side, seed=2)
    return [x, y], None, Dense(setup, side, side, seed=1)


# Each has its operands, PyTorch's function, and what follows the index in Paddle's.
INDEXING = {
    "index_fill axis 0": (fill_operands, lambda x, i: torch.index_fill(x, 0, i, FILL), (0, FILL)),
    "index_fill axis 1": (fill_operands, lambda x, i: torch.index_fill(x, 1, i, FILL), (1, FILL)),
    "index_sample": (sample_operands, lambda x, i: torch.gather(x, 1, i), ()),
    "diagonal_scatter": (diagonal_operands, torch.diagonal_scatter, ()),
}


def indexed(function: Callable, new: bool, operands: list, seed, index) -> Contender:
    if new:
        return replace(contender(function, operands, seed), prepare=lambda: index + 0)
    return contender(function, operands, seed, *[] if index is None else [index])


def indexing_makers(name: str, backward: bool, new: bool) -> dict:
    (_, torch_function, rest), name = INDEXING[name], name.split()[0]

    def ours(dense: list[Dense], index, seed: Dense) -> Contender:
        function = getattr(wherry, name)
        call = (lambda x, index: function(x, index, *rest)) if rest else function
        index, seed = None if index is None else to_wherry(index), seed.wherry if backward else None
        return indexed(call, new, [x.wherry for x in dense], seed, index)

    def theirs(dense: list[Dense], index, seed: Dense) -> Contender:
        seed = seed.torch if backward else None
        return indexed(torch_function, new, [x.torch for x in dense], seed, index)

    def in_paddle(dense: list[Dense], index, seed: Dense) -> Contender:
        arrays = [x.torch.numpy() for x in dense] + ([] if index is None else [index.numpy()])
        seed = seed.torch.numpy() if backward else None
        return paddle.contender(name, *arrays, *rest, leaves=len(dense), seed=seed)

    return {"Wherry": ours, "PyTorch": theirs} | ({} if new else {"Paddle": in_paddle})


def indexing_cost(backward: bool, dense: list[Dense], index, seed: Dense) -> tuple[float, float]:
    out, indices = seed.torch.nbytes, 0 if index is None else index.nbytes
    return 0, 2 * out + indices + backward * (out + indices + dense[0].torch.nbytes)


def index_cases(setup: Setup, side: int, new: bool) -> Iterator[Case]:
    """Wherry remembers that an index is in range, so a `new` one is timed apart."""
    for backward in (False, True):
        for name, (operands, _, _) in INDEXING.items():
            if new and operands is diagonal_operands:
                continue
            makers = indexing_makers(name, backward, new)
            work = named("indexing with a new index" if new else "indexing", backward)
            operands, cost = partial(operands, setup, side), partial(indexing_cost, backward)
            yield Case(work, f"{name} {side}", setup, operands, makers, cost=cost)


def unary(setup: Setup) -> Iterator[Case]:
    name = setup.large_matrix
    return unary_cases(setup, name, partial(inputs.matrix, setup, name))


def mask(setup: Setup) -> Iterator[Case]:
    return mask_cases(setup, setup.side, 0.1)


def index(setup: Setup) -> Iterator[Case]:
    yield from index_cases(setup, setup.side, new=False)
    yield from index_cases(setup, setup.side, new=True)


def tiny(setup: Setup) -> list[Case]:
    """All of them on 8 by 8 matrices, where the cost of a call is everything."""

    def renamed(case: Case, work: str) -> Case:
        makers = dict(case.makers)
        on_values = makers.pop("PyTorch on values", None)
        if not any(name.startswith("PyTorch") for name in makers):
            makers["PyTorch: on values"] = on_values
        work = named(work, case.work.endswith("backward"))
        return replace(case, work=work, makers=makers, cost=None)

    reused = [
        *unary_cases(setup, str(TINY), partial(inputs.scattered, setup, TINY, 0.25)),
        *mask_cases(setup, TINY, 0.25),
        *index_cases(setup, TINY, new=False),
    ]
    cases = [renamed(case, "tiny tensors") for case in reused]
    new = index_cases(setup, TINY, new=True)
    cases += [renamed(case, "tiny tensors with a new index") for case in new]
    return sorted(cases, key=lambda case: case.work)
