"""Reading and writing dense tensors by position, and reductions of segments.

Where Wherry's result is a copy and PyTorch's a view, or the reverse, both are asked for a copy.
"""

from collections.abc import Callable, Iterator
from functools import partial
from math import isqrt

import torch
from torch.nn import functional as G

import wherry
from wherry import geometric

from .table import Operand, Operation, alike, mask, operation, real, tensor, whole

FORWARD = {"backward": False}


def distinct(*shape: int, below: int) -> Operand:
    """Indices of which none repeats along the last axis, so that the order of writes is moot."""
    return tensor(
        lambda random: (
            torch.rand((*shape[:-1], below), **random).argsort(-1)[..., : shape[-1]].contiguous()
        )
    )


def points(count: int, *sizes: int) -> Operand:
    return tensor(
        lambda random: torch.stack([torch.randint(size, (count,), **random) for size in sizes], 1)
    )


def written(key: Callable, x, *rest):
    """`x[key(*indices)] = value`, on a copy of `x`."""
    *indices, value = rest
    y = x.clone()
    y[key(*indices)] = value
    return y


def reads(n: int, d: int) -> Iterator[Operation]:
    x, rows, many = real(n, d), whole(n, below=n), n * d // 4
    by_rows = (
        lambda x, i: x.index_select(0, i),
        lambda x, i: G.embedding(i, x),
    )
    yield operation("gather, of rows", [x, rows], wherry.gather, *by_rows)
    yield operation(
        "gather, of rows of 3",
        [real(many // 3, 3), whole(many, below=many // 3)],
        wherry.gather,
        *by_rows,
    )
    yield operation(
        "gather, of scalars",
        [real(n), whole(many, below=n)],
        wherry.gather,
        by_rows[0],
        lambda x, i: x.gather(0, i),
    )
    yield operation(
        "gather, of scalars out of cache",
        [real(n * d), whole(many, below=n * d)],
        wherry.gather,
        by_rows[0],
        lambda x, i: x.gather(0, i),
    )
    yield operation(
        "index_select, of columns",
        [x, whole(d // 2, below=d)],
        lambda x, i: wherry.index_select(x, i, 1),
        lambda x, i: x.index_select(1, i),
        lambda x, i: x.gather(1, i.expand(n, -1)),
    )
    yield operation(
        "gather_nd",
        [x, points(many, n, d)],
        wherry.gather_nd,
        lambda x, i: x[i[:, 0], i[:, 1]],
        lambda x, i: x.view(-1).gather(0, i[:, 0] * d + i[:, 1]),
    )
    yield operation(
        "gather_nd, of rows",
        [real(n // 8, 8, d), points(n, n // 8, 8)],
        wherry.gather_nd,
        lambda x, i: x.view(-1, d).index_select(0, i[:, 0] * 8 + i[:, 1]),
    )
    yield operation(
        "index_sample",
        [x, whole(n, d // 4, below=d)],
        wherry.index_sample,
        lambda x, i: x.gather(1, i),
    )
    for axis, index in enumerate([whole(n // 4, d, below=n), whole(n, 1, below=d)]):
        yield operation(
            f"take_along_axis, axis {axis}",
            [x, index],
            partial(wherry.take_along_axis, axis=axis),
            lambda x, i, axis=axis: x.gather(axis, i),
        )
    yield alike("masked_select", [x, mask(n, d)])
    yield alike("nonzero", [mask(n, d)], **FORWARD)
    yield alike("nonzero, of few", [mask(n * d, density=0.01)], **FORWARD)
    yield operation(
        "x[1:, ::-2]", [x], lambda x: x[1:, ::-2].clone(), lambda x: x[1:, 1 - d % 2 :: 2].flip(1)
    )
    yield operation(
        "x[rows, 1:]",
        [x, rows],
        lambda x, i: x[i, 1:],
        lambda x, i: x[i, 1:],
        lambda x, i: x[:, 1:].index_select(0, i),
    )
    yield operation(
        "x[rows, columns]",
        [x, whole(many, below=n), whole(many, below=d)],
        lambda x, i, j: x[i, j],
        lambda x, i, j: x[i, j],
        lambda x, i, j: x.view(-1).gather(0, i * d + j),
    )
    yield operation(
        "x[rows[:, None], columns]",
        [x, whole(n // 2, below=n), whole(d // 2, below=d)],
        lambda x, i, j: x[i[:, None], j],
        lambda x, i, j: x[i[:, None], j],
        lambda x, i, j: x.index_select(0, i).gather(1, j.expand(len(i), -1)),
    )
    yield operation(
        "x[mask]", [x, mask(n, d)], lambda x, m: x[m], lambda x, m: x[m], torch.masked_select
    )
    yield operation(
        "x[mask], of rows",
        [x, mask(n)],
        lambda x, m: x[m],
        lambda x, m: x.index_select(0, m.nonzero()[:, 0]),
    )


def writes(n: int, d: int) -> Iterator[Operation]:
    x, half, many = real(n, d), real(n // 2, d), n * d // 4
    some, rows = distinct(n // 2, below=n), whole(n, below=n)
    yield operation(
        "scatter", [x, some, half], wherry.scatter, lambda x, i, v: x.index_copy(0, i, v)
    )
    yield operation(
        "scatter, overwrite=False",
        [x, rows, x],
        partial(wherry.scatter, overwrite=False),
        lambda x, i, v: x.index_fill(0, i, 0).index_add_(0, i, v),
    )
    yield operation(
        "scatter_nd_add",
        [x, points(many, n, d), real(many)],
        wherry.scatter_nd_add,
        lambda x, i, v: x.view(-1).scatter_add(0, i[:, 0] * d + i[:, 1], v).view(n, d),
    )

    def add_rows(x, i, v):
        return wherry.index_add(x, i, 0, v)

    yield operation(
        "index_add",
        [x, rows, x],
        add_rows,
        lambda x, i, v: x.index_add(0, i, v),
        lambda x, i, v: x.scatter_add(0, i[:, None].expand(-1, d), v),
    )
    yield operation(
        "index_add, of scalars",
        [real(n), whole(many, below=n), real(many)],
        add_rows,
        lambda x, i, v: x.index_add(0, i, v),
        lambda x, i, v: x.scatter_add(0, i, v),
    )
    yield operation(
        "index_fill",
        [x, some],
        lambda x, i: wherry.index_fill(x, i, 0, 3),
        lambda x, i: x.index_fill(0, i, 3),
    )
    yield operation(
        "index_put",
        [x, some, whole(n // 2, below=d), real(n // 2)],
        lambda x, i, j, v: x.index_put((i, j), v),
    )
    yield operation(
        "index_put, accumulate=True",
        [x, whole(many, below=n), whole(many, below=d), real(many)],
        lambda x, i, j, v: x.index_put((i, j), v, True),
        lambda x, i, j, v: x.view(-1).scatter_add(0, i * d + j, v).view(n, d),
    )
    along = {
        "assign": lambda x, i, v: x.scatter(1, i, v),
        "add": lambda x, i, v: x.scatter_add(1, i, v),
        "mul": lambda x, i, v: x.scatter_reduce(1, i, v, "prod"),
        "mean": lambda x, i, v: x.scatter_reduce(1, i, v, "mean"),
        "amax": lambda x, i, v: x.scatter_reduce(1, i, v, "amax"),
        "amin": lambda x, i, v: x.scatter_reduce(1, i, v, "amin"),
    }
    for how, theirs in along.items():
        index = (distinct if how == "assign" else whole)(n // 2, d // 4, below=d)
        yield operation(
            f"put_along_axis, {how}",
            [half, index, real(n // 2, d // 4)],
            partial(wherry.put_along_axis, axis=1, reduce=how),
            theirs,
        )
    yield operation(
        "masked_fill",
        [x, mask(n, d)],
        lambda x, m: x.masked_fill(m, 3),
        lambda x, m: x.masked_fill(m, 3),
        lambda x, m: torch.where(m, 3, x),
    )
    yield operation("select_scatter", [x, real(n)], lambda x, v: x.select_scatter(v, 1, 1))
    yield operation(
        "slice_scatter",
        [x, real(n, d // 2)],
        lambda x, v: wherry.slice_scatter(x, v, [1], [1], [1 + d // 2], [1]),
        lambda x, v: x.slice_scatter(v, 1, 1, 1 + d // 2),
    )
    yield operation(
        "x[1:, ::-2] = v",
        [x, real(n - 1, (d + 1) // 2)],
        partial(written, lambda: (slice(1, None), slice(None, None, -2))),
        lambda x, v: written(lambda: (slice(1, None), slice(1 - d % 2, None, 2)), x, v.flip(1)),
    )
    yield operation("x[rows] = v", [x, some, half], partial(written, lambda i: i))
    yield operation("x[mask] = v", [x, mask(n, d)], lambda x, m: written(lambda: m, x, 3))


def diagonals(n: int, d: int) -> Iterator[Operation]:
    side = isqrt(n * d)
    square, line, batch = real(side, side), real(side), real(n * d // 256, 16, 16)
    yield operation("diagonal", [square], lambda x: x.diagonal().clone())
    yield alike("diag", [line])
    yield alike("diag_embed", [real(n * d // 256, 16)])
    yield alike("diagonal_scatter", [square, line])
    yield operation(
        "fill_diagonal_tensor", [square, line], wherry.fill_diagonal_tensor, torch.diagonal_scatter
    )
    yield operation("fill_diagonal_", [real(side, side)], lambda x: x.fill_diagonal_(3), **FORWARD)
    yield alike("triu", [square])
    yield alike("tril", [square])
    yield alike("tril, of small matrices", [batch])


def segments(n: int, d: int) -> Iterator[Operation]:
    def ids(count: int) -> Operand:
        return tensor(
            lambda random: (
                (torch.arange(count) + torch.randint(16, (count,), **random)).sort()[0] // 8
            )
        )

    def scattered(how: str, x, ids):
        out = x.new_zeros(int(ids[-1]) + 1, *x.shape[1:])
        if how == "sum":
            return out.index_add_(0, ids, x)
        if how == "mean":
            counts = ids.bincount().clamp_(min=1)
            return out.index_add_(0, ids, x) / counts.view(-1, *[1] * (x.ndim - 1))
        index = ids if x.ndim == 1 else ids[:, None].expand_as(x)
        return out.scatter_reduce_(0, index, x, f"a{how}", include_self=False)

    def bagged(how: str, x, ids):
        starts = G.pad(ids.bincount().cumsum(0), (1, 0))
        return G.embedding_bag(torch.arange(len(x)), x, starts, mode=how, include_last_offset=True)

    for how in "sum", "mean", "max", "min":
        ours, first = getattr(geometric, f"segment_{how}"), partial(scattered, how)
        others = [] if how == "min" else [partial(bagged, how)]
        yield operation(f"segment_{how}", [real(n, d), ids(n)], ours, first, *others)
        if how != "min":
            many = n * d // 8
            yield operation(f"segment_{how}, of scalars", [real(many), ids(many)], ours, first)


def operations(n: int, d: int) -> Iterator[Operation]:
    for part in reads, writes, diagonals, segments:
        yield from part(n, d)
