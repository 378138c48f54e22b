"""Bags of embeddings, which PyTorch runs on FBGEMM, their training steps, and top-k scoring."""

from collections.abc import Callable, Iterator
from functools import partial

import torch
from torch.nn import functional as G

import wherry
from wherry.nn import functional as F

from .table import Operation, operation, real, tensor, whole

RATE = 0.01


def bagged(functional, ids, table, offsets, weights=None, **options):
    return functional.embedding_bag(ids, table, offsets, per_sample_weights=weights, **options)


class RowWiseAdagrad(torch.optim.Optimizer):
    """PyTorch has none of its own."""

    def __init__(self, parameters: list) -> None:
        super().__init__(parameters, {})
        (self.table,) = parameters
        self.moment = self.table.new_zeros(len(self.table))

    @torch.no_grad()
    def step(self) -> None:
        grad = self.table.grad.coalesce()
        rows, values = grad.indices()[0], grad.values()
        self.moment[rows] = moment = self.moment[rows] + values.square().mean(1)
        self.table.index_add_(0, rows, values * (-RATE / (moment.sqrt() + 1e-6))[:, None])


def trainer(library, make: Callable) -> Callable:
    """Trains a copy of a table, and returns it as the first step left it."""
    kept = []

    def step(ids, table, offsets, grad):
        if not kept:
            weight = library.nn.Parameter(table.clone())
            kept.extend([weight, make([weight])])
        weight, optimizer = kept[:2]
        bagged(library.nn.functional, ids, weight, offsets, mode="sum", sparse=True).backward(grad)
        optimizer.step()
        optimizer.zero_grad()
        if len(kept) == 2:
            kept.append(weight.detach().clone())
        return kept[2]

    return step


def bags(n: int, d: int) -> Iterator[Operation]:
    count = max(n // 10, 1)

    def starts(random: dict) -> torch.Tensor:
        return G.pad(torch.randint(n, [count - 1], **random).sort().values, (1, 0))

    operands = [whole(n, below=n), real(n, d), tensor(starts)]
    for remark, weights, options in [
        ("sum", [], {"mode": "sum"}),
        ("mean", [], {"mode": "mean"}),
        ("max", [], {"mode": "max"}),
        ("weighted", [real(n)], {"mode": "sum"}),
        ("sparse gradient", [], {"mode": "sum", "sparse": True}),
    ]:
        ways = (partial(bagged, functional, **options) for functional in (F, G))
        yield operation(f"embedding_bag, {remark}", [*operands, *weights], *ways)
    for name, theirs in (
        ("SGD", partial(torch.optim.SGD, lr=RATE)),
        ("RowWiseAdagrad", RowWiseAdagrad),
    ):
        ours = getattr(wherry.optimizer, name)
        yield operation(
            f"embedding_bag, sparse gradient and a step of {name}",
            [*operands, real(count, d, low=0.5)],
            trainer(wherry, lambda p, ours=ours: ours(RATE, parameters=p)),
            trainer(torch, theirs),
            backward=False,
        )


def top_by_blocks(block: int, users, items, seen):
    best = []
    for part, unwanted in zip(users.split(block), seen.split(block), strict=True):
        best.append((part @ items.T).scatter_(1, unwanted, -torch.inf).topk(20).values)
    return torch.cat(best)


def top_items(users, items, seen):
    owners = wherry.arange(len(seen)).repeat_interleave(seen.shape[1])
    return wherry.graph.top_k_items(users, items, 20, wherry.stack([owners, seen.flatten()])).values


def operations(n: int, d: int) -> Iterator[Operation]:
    yield from bags(n, d)
    users = max(n // 100, 1)
    yield operation(
        "top_k_items",
        [real(users, d, grad=False), real(n, d, grad=False), whole(users, 50, below=n)],
        top_items,
        *(partial(top_by_blocks, block) for block in (64, 512)),
        backward=False,
    )
