"""Each optimizer's step, on one large parameter and on many small ones."""

from collections.abc import Callable, Iterator
from functools import partial

import torch
from torch import optim

import wherry
from wherry import optimizer

from .table import Operation, real

RATE = 0.001

# Wherry's optimizer, and PyTorch's with the same rule. PyTorch has no Lamb.
RULES: dict[str, tuple[Callable, Callable]] = {
    "SGD": (optimizer.SGD, optim.SGD),
    "Momentum": (optimizer.Momentum, partial(optim.SGD, momentum=0.9)),
    "Adagrad": (optimizer.Adagrad, partial(optim.Adagrad, eps=1e-6)),
    "RMSProp": (partial(optimizer.RMSProp, epsilon=0), partial(optim.RMSprop, alpha=0.95, eps=0)),
    "Adadelta": (optimizer.Adadelta, partial(optim.Adadelta, rho=0.95)),
    "Adamax": (optimizer.Adamax, optim.Adamax),
    "Adam": (optimizer.Adam, optim.Adam),
    "AdamW": (optimizer.AdamW, optim.AdamW),
    "Adam, amsgrad": (partial(optimizer.Adam, amsgrad=True), partial(optim.Adam, amsgrad=True)),
}
FUSED = ("SGD", "Momentum", "Adagrad", "Adam", "AdamW", "Adam, amsgrad")


def stepper(make: Callable, parameter: Callable, pieces: int) -> Callable:
    """Steps copies of a tensor's pieces, and returns the first as the first step left it."""
    kept = []

    def step(x, grad):
        if kept:
            kept[0].step()
            return kept[1]
        parameters = [parameter(piece.clone()) for piece in x.chunk(pieces)]
        for p, piece in zip(parameters, grad.chunk(pieces), strict=True):
            p.grad = piece.clone()
        kept.append(make(parameters))
        kept[0].step()
        kept.append(parameters[0].detach() - x[: len(parameters[0])])
        return kept[1]

    return step


def steps(name: str, remark: str, shape: tuple[int, int], pieces: int) -> Operation:
    ours, theirs = RULES[name]
    ways = ("foreach", "fused") if name in FUSED else ("foreach",)
    makers = {way: partial(theirs, lr=RATE, **{way: True}) for way in ways}
    makers["loop"] = partial(theirs, lr=RATE, foreach=False)
    return Operation(
        f"{name}{remark}",
        [real(*shape, low=0, high=1e-3, grad=False), real(*shape, low=0.5, grad=False)],
        stepper(lambda ps: ours(RATE, parameters=ps), wherry.nn.Parameter, pieces),
        {f"PyTorch: {k}": stepper(make, torch.nn.Parameter, pieces) for k, make in makers.items()},
        backward=False,
        work="optimizer steps",
    )


def operations(n: int, d: int) -> Iterator[Operation]:
    for name in RULES:
        yield steps(name, "", (max(n // 2, 1), d), 1)
        yield steps(name, ", 20 parameters", (20 * 64, d), 20)
