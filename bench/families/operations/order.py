"""Sorting, selecting, searching and counting, on dense tensors."""

from collections.abc import Iterator

import torch

import wherry

from . import first
from .table import Operation, alike, operation, real, tensor, whole

FLAT = {"backward": False}
RANDOM = {"backward": False, "tolerance": None}


def distinct(*shape: int):
    """Without ties, which the libraries break in different ways."""
    count = torch.Size(shape).numel()
    return tensor(lambda random: torch.randperm(count, **random).view(shape) / count * 4 - 2)


def top(remark: str, operand, k: int, axis: int = -1) -> Operation:
    return operation(f"topk, {remark}", [operand], lambda x: x.topk(k, axis), work="topk")


def operations(n: int, d: int) -> Iterator[Operation]:
    yield top("5 of each row", distinct(n, d), 5)
    yield top("a quarter of each row", distinct(n // 4, d), d // 4)
    yield top("2 of 8", distinct(4 * n, 8), 2)
    yield top("10 of each column", distinct(n, d), 10, 0)
    yield top("100 of a few long rows", distinct(d // 4, 4 * n), 100)
    yield top("a tenth of a few long rows", distinct(d // 16, 2 * n), n // 5)
    yield top("100 of a vector", distinct(n * d // 2), 100)
    yield top("a tenth of a vector", distinct(n * d // 16), n * d // 160)

    n //= 8  # PyTorch sorts slowly
    x, line, count = distinct(n, d), distinct(n * d // 2), n * d
    ids = whole(count, below=n)
    for remark, operand, axis in ("rows", x, 1), ("columns", x, 0), ("a vector", line, 0):
        yield operation(f"sort, {remark}", [operand], lambda x, axis=axis: first(x.sort(axis)))
    yield operation("argsort, rows", [x], lambda x: x.argsort(1), **FLAT)
    yield operation("argsort, ids", [ids], wherry.argsort, lambda x: x.argsort(stable=True), **FLAT)
    yield operation("kthvalue", [x], lambda x: x.kthvalue(d // 3, 1))
    yield operation("median, rows", [x], lambda x: x.median(1, mode="min"), lambda x: x.median(1))
    yield operation("median, of all", [x], lambda x: x.median(mode="min"), torch.median)
    yield operation("quantile, rows", [x], lambda x: x.quantile(0.3, 1))
    yield operation("quantile, columns", [x], lambda x: x.nanquantile(0.9, 0))
    yield operation("mode", [whole(n, d, below=20)], lambda x: x.mode(1)[0], **FLAT)

    yield alike("unique", [ids], **FLAT)
    yield operation(
        "unique, with inverse and counts",
        [whole(count, below=1 << 40)],
        lambda x: x.unique(return_inverse=True, return_counts=True),
        **FLAT,
    )
    yield operation(
        "unique_consecutive",
        [tensor(lambda random: torch.randint(n, [count], **random).sort()[0])],
        lambda x: x.unique_consecutive(return_counts=True),
        **FLAT,
    )
    yield alike("bincount", [ids], **FLAT)
    yield alike("bincount, weighted", [ids, real(count)], **FLAT)
    yield operation(
        "histogram",
        [tensor(lambda random: torch.randint(64, [count], **random) + 0.5)],
        lambda x: x.histogram(64, 0, 64),
        lambda x: x.histc(64, 0, 64).long(),
        **FLAT,
    )
    edges = tensor(lambda random: torch.rand(n, **random).sort()[0] * 4 - 2)
    yield alike("searchsorted", [edges, x], **FLAT)
    yield alike("isin", [whole(count // 4, below=n), whole(n // 8, below=n)], **FLAT)
    yield alike("randperm", [], count, **RANDOM)
    weights = real(n, d, low=0.1)
    yield alike("multinomial", [weights], 4, **RANDOM)
    yield alike("multinomial, with replacement", [weights], 16, True, **RANDOM)
    yield alike("repeat_interleave, rows by a number", [x], 3, 0)
    yield operation(
        "repeat_interleave, rows by counts",
        [x, whole(n, below=6)],
        lambda x, counts: x.repeat_interleave(counts, 0),
    )
    yield operation(
        "repeat_interleave, ids by counts",
        [whole(8 * n, below=n), whole(8 * n, below=30)],
        lambda x, counts: x.repeat_interleave(counts),
        **FLAT,
    )
    size = (n + 3) // 4
    yield operation(
        "shard_index",
        [ids],
        lambda x: wherry.shard_index(x, n, 4, 1),
        lambda x: torch.where((x >= size) & (x < 2 * size), x - size, -1),
        **FLAT,
    )
