"""Every operation of the support table at a model's sizes, forward and with backward.

Each module here but `table` is a subject. Its `operations(n, d)` lists what to time on `n` rows of
width `d`. tests/peers/test_benchmark.py fails if an operation of the support table is in none.
"""

import importlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import torch

import wherry

from ... import inputs
from ...case import Case, Contender, Setup
from ..specified import named
from .table import Given, Operation

SUBJECTS = sorted({p.stem for p in Path(__file__).parent.glob("*.py")} - {"__init__", "table"})


def listed(subject: str, n: int, d: int) -> list[Operation]:
    return list(importlib.import_module(f"{__name__}.{subject}").operations(n, d))


def first(result):
    return result[0] if isinstance(result, tuple | list) else result


def gradient_like(y):
    """Numbers that differ and that every library gets alike; a sparse result gets its own."""
    y = y.detach()
    if isinstance(y, torch.Tensor):
        if y.layout != torch.strided:
            return y
        return (torch.arange(y.numel()) % 7 / 4 + 0.25).to(y.dtype).reshape(y.shape)
    if y.is_sparse():
        return y
    return (
        ((wherry.arange(int(y.numel())) % 7).astype("float32") / 4 + 0.25)
        .astype(y.dtype)
        .reshape(y.shape)
    )


def take_gradient(x):
    gradient = x.grad
    if isinstance(x, torch.Tensor):
        x.grad = None
    else:
        x.clear_gradient(False)
    return gradient


def contender(library: str, call: Callable, operation: Operation, backward: bool, *given: Given):
    def operands() -> list:
        made = [x.make(library) for x in given]
        pairs = zip(given, made, strict=True)
        return [inputs.trainable(x) if backward and spec.grad else x for spec, x in pairs]

    def forward(operands: list):
        return call(*operands)

    def both(operands: list):
        out = first(call(*operands))
        out.backward(seed)
        leaves = [x for spec, x in zip(given, operands, strict=True) if spec.grad]
        return out, list(map(take_gradient, leaves))

    kept = operands()
    seed = gradient_like(first(call(*kept))) if backward else None
    run, answer = both if backward else forward, operation.answer
    if any(spec.anew and library == "Wherry" for spec in given):
        return Contender(run, operands, answer)
    return Contender(partial(run, kept), answer=answer)


def case(setup: Setup, operation: Operation, width: int, backward: bool) -> Case:
    def operands() -> tuple[Given, ...]:
        return tuple(operand(setup, seed) for seed, operand in enumerate(operation.operands))

    makers = {
        name: partial(contender, name.partition(":")[0], call, operation, backward)
        for name, call in {"Wherry": operation.ours, **operation.peers}.items()
        if not backward or not name.startswith(("SciPy", "NumPy"))
    }
    title = named(operation.work, backward), operation.name
    return Case(*title, setup, operands, makers, width, tolerance=operation.tolerance)


def cases(subjects: list[str], setup: Setup) -> list[Case]:
    found = [
        case(setup, operation, d, backward)
        for n, d in setup.shapes
        for subject in subjects
        for operation in listed(subject, n, d)
        for backward in (False, True)[: 1 + operation.backward]
    ]
    return sorted(found, key=lambda case: case.work)


def families() -> Iterator[tuple[str, Callable]]:
    return ((subject, partial(cases, [subject])) for subject in SUBJECTS)
