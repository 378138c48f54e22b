"""Joining, cutting and rearranging dense tensors.

A view costs nothing in either library, so each row asks for contiguous memory. Paddle's `split` and
`chunk` copy where PyTorch's give views, so they are timed twice: against PyTorch's copying split,
and feeding a gate, the product of two halves, for which PyTorch copies nothing.

Where parts are joined along the first axis, PyTorch keeps views of the given gradient as theirs,
and Wherry copies. So those rows with backward set two copies against one.
"""

import operator
from collections.abc import Iterator
from functools import partial
from math import isqrt

import torch

import wherry

from .table import Operation, alike, operation, real


def joined(name: str, parts: list, axis: int) -> Operation:
    def spelt(library):
        return lambda *parts: getattr(library, name.partition(",")[0])(parts, axis)

    return operation(name, parts, spelt(wherry), spelt(torch))


def copied(name: str, operands: list, ours, theirs=None) -> Operation:
    theirs = theirs or ours
    return operation(
        name,
        operands,
        lambda x: ours(x).clone(),
        lambda x: theirs(x).clone(memory_format=torch.contiguous_format),
    )


def permuted(name: str, shape: list[int], order: list[int]) -> Operation:
    return copied(name, [real(*shape)], lambda x: x.transpose(order), lambda x: x.permute(order))


def operations(n: int, d: int) -> Iterator[Operation]:
    x, half, side = real(n, d), real(n, d // 2), isqrt(n * d)

    yield joined("concat, of rows", [real(n // 2, d)] * 2, 0)
    yield joined("concat, of columns", [half] * 2, 1)
    yield joined("concat, of 16 narrow parts", [real(n, max(d // 32, 1))] * 16, 1)
    yield joined("concat, of 200 short parts", [real(n // 200, d)] * 200, 0)
    yield joined("stack", [real(n // 4, d)] * 4, 0)
    yield joined("stack, on the middle axis", [real(n // 4, d)] * 4, 1)
    yield joined("stack, on the last axis", [real(n // 4, d)] * 3, 2)
    even = real(n // 2 * 2, d // 2 * 2)
    for name, axis, size in ("split, of rows", 0, n // 2), ("split, of columns", 1, d // 2):
        ours = partial(wherry.split, num_or_sections=2, axis=axis)
        yield operation(name, [even], ours, partial(torch.split_copy, split_size=size, dim=axis))
    yield operation("chunk, into a gate", [even], lambda x: operator.mul(*x.chunk(2, 1)))

    yield copied("x.T", [x], lambda x: x.T)
    yield permuted("transpose, of a square", [side, side], [1, 0])
    yield permuted("transpose, of 3 columns", [n * d // 3, 3], [1, 0])
    yield permuted("transpose, of heads", [n // 64, 64, 4, d // 4], [0, 2, 1, 3])
    yield permuted("transpose, channels last", [n // 256, d, 16, 16], [0, 2, 3, 1])
    yield permuted("transpose, reversing 3 axes", [n // 64, 64, d], [2, 1, 0])
    for name, shape in ("expand, a row", (1, d)), ("expand, a column", (n, 1)):
        yield operation(
            name, [real(*shape)], lambda x: x.expand([n, d]), lambda x: x.expand(n, d).contiguous()
        )
    yield alike("tile", [real(n // 2, d // 2)], (2, 2))
    yield alike("flip, of rows", [x], [0])
    yield alike("flip, of columns", [x], [1])
    yield alike("roll, of rows", [x], 5, 0)
    yield alike("roll, of columns", [x], 5, 1)
    yield operation("reshape, of a slice", [x], lambda x: x[:, 1:].reshape([-1]))
    yield operation("flatten, of a transpose", [x], lambda x: x.T.flatten())
    yield copied("squeeze", [real(n, 1, d)], lambda x: x.squeeze(1))
    yield copied("unsqueeze", [x], lambda x: x.unsqueeze(1))
    yield copied(
        "slice", [x], lambda x: wherry.slice(x, [1], [0], [d // 2]), lambda x: x[:, : d // 2]
    )
    yield copied("slice, every other column", [x], lambda x: x[:, ::2])
