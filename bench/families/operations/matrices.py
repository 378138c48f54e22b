"""Making, indexing, reducing and rearranging sparse matrices: a graph of `n // 2` nodes, with hubs.

Wherry remembers the steps that read only patterns, so where the peers' work is mostly such a step,
its operand is built anew for each call. It remembers nothing about ids. Its results are sorted,
and the peers' are sorted only for the comparison.
"""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial

import numpy as np
import scipy.sparse as sp
import torch

import wherry
from wherry import sparse as ws

from ... import answers, inputs
from ...case import Setup
from ...inputs import Matrix
from .table import Given, Operand, Operation, real, sparse, tensor

warnings.filterwarnings("ignore", category=sp.SparseEfficiencyWarning)

PICKING = "rows, columns and subgraphs"
SIDE = 2000  # of a matrix that is also made dense


@cache
def graph(n: int, kind: str, setup: Setup) -> Matrix:
    """The "other" shares about half of the entries, and the "zeros" store a third of zeros."""
    a = inputs.power_law(n * inputs.DEGREE, "cpu")
    if kind == "other":
        moved = a.keys() + (torch.rand(a.entries, **inputs.generator("cpu")) < 0.5)
        a = Matrix.from_keys(a.shape, moved.clamp_(max=n * n - 1).unique_consecutive())
    values = a.values + a.values.sign() / 4 + (a.values == 0)
    values = values * (values.abs() > 0.42) if kind == "zeros" else values
    return replace(a, values=values.to(getattr(torch, setup.dtype)))


def canonical(result):
    """The sorted nonzero entries of any library's sparse result, and a dense one as it is."""
    if isinstance(result, tuple | list):
        return [canonical(part) for part in result]
    if isinstance(result, wherry.Tensor) and result.is_sparse():
        x = ws.cast(result.detach().to_sparse_coo(result.ndim), "int64")
        places, values = x.indices().numpy(), x.values().numpy()
    elif isinstance(result, torch.Tensor) and result.layout != torch.strided:
        x = result.detach().to_sparse_coo().coalesce()
        places, values = x.indices().numpy(), x.values().numpy()
    elif sp.issparse(result):
        x = (result.tocsr().sorted_indices() if result.ndim == 2 else result).tocoo()
        places, values = x.coords, x.data
    else:
        return np.asarray(result) if isinstance(result, np.generic) else result
    offsets = np.ravel_multi_index(tuple(places), tuple(result.shape))
    return np.append(offsets[values != 0], -1), np.append(values[values != 0], 0)  # never empty


def densely(result):
    """For reductions, which some libraries give as sparse and some as dense."""
    if isinstance(result, tuple | list):
        return [densely(result[0]), canonical(result[1])]
    if sp.issparse(result):
        return result.toarray().ravel()
    x = result if isinstance(result, np.generic | np.ndarray) else result.detach().to_dense()
    return answers.arrays(np.asarray(x) if isinstance(x, np.generic) else x)[0].ravel()


def row(name: str, operands: list, ours: Callable, *peers: Callable | None, **options) -> Operation:
    """The first peer is SciPy's spelling, and the others are PyTorch's."""
    names = ["SciPy", *(f"PyTorch: {i}" for i in range(1, len(peers)))]
    spelt = {name: peer for name, peer in zip(names, peers, strict=True) if peer}
    return Operation(
        name, operands, ours, spelt, **{"backward": False, "answer": canonical} | options
    )


def part(load: Callable, get: Callable[[Matrix], torch.Tensor], grad: bool = False) -> Operand:
    def operand(setup: Setup, seed: int) -> Given:
        x = get(load(setup))
        copies = {"Wherry": inputs.to_wherry(x), "PyTorch": x, "SciPy": x.numpy().copy()}
        return Given(copies.__getitem__, grad)

    return operand


def ids(n: int, count: int, order: str) -> Operand:
    def operand(setup: Setup, seed: int) -> Given:
        x = np.random.default_rng(seed).choice(n, count, replace=order == "repeated")
        x = np.sort(x) if order == "sorted" else x
        return Given({"Wherry": wherry.to_tensor(x), "SciPy": x}.__getitem__)

    return operand


def picks(n: int) -> Iterator[Operation]:
    a = sparse(partial(graph, n, ""))
    spellings = {
        "x[rows, 1:], as a[ids]": lambda a, i: a[i],
        "index_select, as a[:, ids]": lambda a, i: a[:, i],
        "gather, as a[ids][:, ids]": lambda a, i: a[i][:, i],
        "x[rows[:, None], columns]": lambda a, i: a[i[:, None], i],
    }
    kinds = [(32, "shuffled"), (n // 20, "shuffled"), (n // 2, "sorted"), (n, "shuffled")]
    for count, order in [*kinds, (n // 2, "repeated")]:
        for name, pick in spellings.items():
            operands = [a, ids(n, count, order)]
            yield row(f"{name}, {count} {order}", operands, pick, pick, work=PICKING)


def making(n: int) -> Iterator[Operation]:
    load, shape = partial(graph, n, ""), (n, n)
    indices = part(load, lambda a: torch.stack([a.rows, a.cols]).long())
    crows, cols = part(load, lambda a: a.crows), part(load, lambda a: a.cols)
    values = part(load, lambda a: a.values)

    def checked_csr(crows, cols, values):
        result = sp.csr_array((values, cols, crows), shape)
        result.check_format()
        return result

    # The peers check the indices too, though they do not copy them.
    yield row(
        "sparse_coo_tensor",
        [indices, values],
        lambda i, v: ws.sparse_coo_tensor(i, v, shape),
        lambda i, v: sp.coo_array((v, (i[0], i[1])), shape),
        lambda i, v: torch.sparse_coo_tensor(i, v, shape, check_invariants=True),
    )
    yield row(
        "sparse_csr_tensor",
        [crows, cols, values],
        lambda *parts: ws.sparse_csr_tensor(*parts, shape),
        checked_csr,
        lambda *parts: torch.sparse_csr_tensor(*parts, shape, check_invariants=True),
    )
    for form in "coo", "csr":
        yield row(
            f'eye(format="{form}")',
            [real(1)],
            lambda x, form=form: ws.eye(n, dtype=x.dtype, format=form),
            lambda x, form=form: sp.eye_array(n, dtype=x.dtype, format=form),
        )
        yield row(
            f'diags(format="{form}")',
            [real(n - 1), real(n), real(n - 1)],
            lambda *parts, form=form: ws.diags(parts, [-1, 0, 1], format=form),
            lambda *parts, form=form: sp.diags_array(parts, offsets=[-1, 0, 1], format=form),
        )
    small = partial(inputs.scattered, side=SIDE, density=0.02)
    yield row(
        "to_dense",
        [sparse(small, "coo", anew=True)],
        lambda a: a.to_dense(),
        lambda a: a.toarray(),
        lambda a: a.to_dense(),
        backward=True,
    )

    def stored_rows(x):
        rows = x.abs().amax(1).nonzero().T
        return torch.sparse_coo_tensor(
            rows, x.index_select(0, rows[0]), x.shape, check_invariants=False
        )

    some_rows = tensor(
        lambda random: torch.rand(n, 64, **random) * (torch.rand(n, 1, **random) < 0.1)
    )
    yield row(
        "to_sparse_coo(1)",
        [some_rows],
        lambda x: x.to_sparse_coo(1),
        None,
        lambda x: x.to_sparse(1),
        stored_rows,
        answer=densely,
    )
    a, coo = sparse(load), sparse(load, "coo")
    yield row("values", [a], lambda a: a.values(), None, lambda a: a.values())
    yield row(
        "with_values",
        [a, values],
        lambda a, v: a.with_values(v),
        lambda a, v: sp.csr_array((v, a.indices, a.indptr), shape),
        lambda a, v: torch.sparse_csr_tensor(
            a.crow_indices(), a.col_indices(), v, shape, check_invariants=False
        ),
    )

    def without_zeros(a):
        a = a.copy()
        a.eliminate_zeros()
        return a

    yield row("drop_zeros", [sparse(partial(graph, n, "zeros"))], ws.drop_zeros, without_zeros)
    yield row(
        "cast",
        [coo],
        lambda a: ws.cast(a, value_dtype="float64"),
        lambda a: sp.csr_array((a.data.astype("float64"), a.indices, a.indptr), shape),
        lambda a: a.double(),
    )


def arithmetic(n: int) -> Iterator[Operation]:
    load, other = partial(graph, n, ""), partial(graph, n, "other")
    a, new, b = sparse(load), sparse(load, anew=True), sparse(other, anew=True)
    coo, second = sparse(load, "coo", anew=True), sparse(other, "coo", anew=True)
    d = real(n, low=1, high=2)

    def like(a, values):
        return sp.csr_array((values, a.indices, a.indptr), a.shape)

    def by_row(a, d):
        return np.repeat(d, np.diff(a.indptr))

    yield row("x * number", [a], lambda a: a * 2, lambda a: like(a, a.data * 2), lambda a: a * 2)
    yield row("x / number", [a], lambda a: a / 3, lambda a: like(a, a.data / 3))
    yield row(
        "x * d[:, None]",
        [coo, d],
        lambda a, d: a * d[:, None],
        lambda a, d: like(a, a.data * by_row(a, d)),
        lambda a, d: a * d[:, None],
    )
    yield row(
        "x / d[:, None]",
        [new, d],
        lambda a, d: a / d[:, None],
        lambda a, d: like(a, a.data / by_row(a, d)),
    )
    yield row(
        "d * x",
        [coo, d],
        lambda a, d: d * a,
        lambda a, d: like(a, a.data * d.take(a.indices)),
        lambda a, d: d * a,
    )
    product = [lambda a, b: a * b] * 3
    yield row("multiply", [coo, second], *product, backward=True)
    yield row("maximum", [new, b], wherry.maximum, lambda a, b: a.maximum(b))
    yield row("minimum", [new, b], wherry.minimum, lambda a, b: a.minimum(b))
    yield row(
        "divide, on one pattern", [a, a], lambda a, b: a / b, lambda a, b: like(a, a.data / b.data)
    )
    yield row(
        "sparse.divide",
        [sparse(load, "coo"), a],
        ws.divide,
        lambda a, b: like(a, a.data / b.data),
    )
    small = partial(inputs.scattered, side=SIDE, density=0.02)
    mixed = [sparse(small, "coo", anew=True), real(SIDE, SIDE)]
    yield row("x * dense", mixed, ws.multiply, lambda a, x: a.multiply(x), lambda a, x: a * x)
    yield row("x + dense", mixed, ws.add, lambda a, x: a + x, lambda a, x: x + a)
    yield row("x > 1", [a], lambda a: a > 0.5, lambda a: like(a, a.data > 0.5))
    yield row("x != y", [new, b], lambda a, b: a != b, lambda a, b: a != b)
    yield row(
        "mask_as, of a sparse tensor",
        [coo, second],
        ws.mask_as,
        lambda a, b: a.multiply(like(b, np.ones_like(b.data))),
        lambda a, b: a.sparse_mask(b),
    )
    yield row(
        "normalize, sparse",
        [new],
        lambda a: wherry.nn.functional.normalize(a, 1),
        lambda a: like(a, a.data / by_row(a, like(a, abs(a.data)).sum(1))),
    )


def reductions(n: int) -> Iterator[Operation]:
    load = partial(graph, n, "")
    a, new = sparse(load), sparse(load, "coo", anew=True)
    reduced = partial(row, answer=densely)

    def stored(ufunc, a):
        lengths, result = np.diff(a.indptr), np.zeros(n, a.dtype)
        result[lengths > 0] = ufunc.reduceat(a.data, a.indptr[:-1][lengths > 0])
        return result

    yield reduced(
        "sum, of a sparse matrix",
        [a],
        wherry.sum,
        lambda a: a.data.sum(),
        lambda a: a.values().sum(),
    )
    yield reduced(
        "sparse.sum, of all",
        [sparse(load, "coo")],
        ws.sum,
        lambda a: a.data.sum(),
        torch.sparse.sum,
    )
    yield reduced("max, of a sparse matrix", [a], wherry.max, lambda a: a.max())
    for axis, line in (1, "row"), (0, "column"):
        yield reduced(
            f"sparse.sum, of each {line}",
            [new],
            partial(ws.sum, axis=axis),
            partial(sp.csr_array.sum, axis=axis),
            partial(torch.sparse.sum, dim=axis),
            backward=True,
        )
        yield reduced(
            f"max, of each sparse {line}",
            [new],
            partial(wherry.max, axis=axis),
            partial(sp.csr_array.max, axis=axis),
        )
    yield reduced("mean, of each sparse row", [new], lambda a: a.mean(1), lambda a: a.sum(1) / n)
    yield reduced(
        "sparse.mean",
        [new],
        lambda a: ws.mean(a, 1),
        lambda a: a.sum(1) / np.maximum(np.diff(a.indptr), 1),
    )
    yield reduced("sparse.max", [new], lambda a: ws.max(a, 1), partial(stored, np.maximum))
    yield reduced("sparse.min", [new], lambda a: ws.min(a, 1), partial(stored, np.minimum))
    yield reduced("argmax, of each sparse row", [new], lambda a: a.argmax(1), lambda a: a.argmax(1))
    yield reduced(
        "linalg.norm, of a sparse matrix", [a], wherry.linalg.norm, lambda a: np.linalg.norm(a.data)
    )
    yield reduced(
        "linalg.norm, of each sparse row",
        [new],
        lambda a: wherry.linalg.norm(a, axis=1),
        lambda a: np.sqrt(sp.csr_array((a.data**2, a.indices, a.indptr), a.shape).sum(1)),
    )


def rearranging(n: int) -> Iterator[Operation]:
    load, other = partial(graph, n, ""), partial(graph, n, "other")
    a, new, b = sparse(load), sparse(load, anew=True), sparse(other, anew=True)
    coo, second = sparse(load, "coo", anew=True), sparse(other, "coo", anew=True)
    wide = (n // 2, 2 * n)

    yield row("reshape, sparse", [new], lambda a: a.reshape(wide), lambda a: a.reshape(wide))
    yield row("flatten, sparse", [new], wherry.flatten, lambda a: a.reshape([1, n * n]))
    yield row("unsqueeze, sparse", [coo], lambda a: a.unsqueeze(0), None, lambda a: a.unsqueeze(0))
    yield row(
        "squeeze, sparse",
        [coo],
        lambda a: a.unsqueeze(0).squeeze(0),
        None,
        lambda a: torch.sparse_coo_tensor(
            a.unsqueeze(0)._indices()[1:], a._values(), a.shape, check_invariants=False
        ),
    )
    for name, cut in {
        "slice, of sparse rows": lambda a: a[n // 4 : n // 2],
        "slice, of sparse columns": lambda a: a[:, n // 4 : n // 2],
        "x[1:, ::-2], sparse": lambda a: a[1:, ::-2],
    }.items():
        yield row(name, [new], cut, cut)
    for axis, name, join in (0, "rows", sp.vstack), (1, "columns", sp.hstack):
        yield row(
            f"concat, of sparse {name}",
            [coo, second],
            lambda *parts, axis=axis: wherry.concat(parts, axis),
            lambda *parts, join=join: join(parts, format="csr"),
            lambda *parts, axis=axis: torch.cat(parts, axis),
        )
    yield row(
        "stack, sparse", [coo, second], lambda *x: wherry.stack(x), None, lambda *x: torch.stack(x)
    )
    yield row(
        "expand, sparse", [coo], lambda a: a.expand([3, n, n]), None, lambda a: torch.stack([a] * 3)
    )
    yield row("triu, sparse", [new], wherry.triu, sp.triu)
    yield row("tril, sparse", [new], wherry.tril, sp.tril)
    yield row("diagonal, sparse", [new], wherry.diagonal, lambda a: a.diagonal())

    spread = torch.arange(n // 5) * 37
    rows = part(load, lambda a: a.rows[spread.flip(0)].long())
    columns = part(load, lambda a: a.cols[spread.flip(0)].long())
    anywhere = [ids(n, n // 5, "repeated")] * 2
    yield row("x[rows, columns], sparse", [a, *anywhere], *[lambda a, i, j: a[i, j]] * 2)

    def written(a, i, j, values):
        a[i, j] = values
        return a

    def copied(a, *rest):
        return written(a.copy(), *rest)

    def put(a, i, j, values):
        return wherry.index_put(a, (i, j), values)

    values = real(n // 5)
    own = sparse(lambda setup: replace(load(setup), values=load(setup).values.clone()))
    yield row("x[rows] = v, stored elements", [own, rows, columns, values], written, written)
    distinct = [ids(n, n // 5, "shuffled")] * 2
    yield row("index_put, new sparse elements", [new, *distinct, values], put, copied)
    yield row(
        "index_add, sparse rows",
        [new, ids(n, n, "sorted"), b],
        lambda a, i, b: wherry.index_add(a, i, 0, b),
        lambda a, i, b: a + sp.csr_array((np.ones(n, a.dtype), (i, np.arange(n))), a.shape) @ b,
    )


def torch_pca(a: torch.Tensor, q: int = 16) -> tuple:
    """`torch.pca_lowrank` spelt out, since it takes seconds on COO."""
    flipped = a.t().to_sparse_csr()
    tall = torch.randn(a.shape[1], q, dtype=a.dtype)
    for turn in range(3):
        basis = a @ (torch.linalg.qr(tall).Q.contiguous() if turn else tall)
        basis = torch.linalg.qr(basis - basis.mean(0)).Q.contiguous()
        tall = flipped @ basis
    v, s, rotation = torch.linalg.svd(tall, full_matrices=False)
    return basis @ rotation.T, s, v


def operations(n: int, d: int) -> Iterator[Operation]:
    n //= 2
    for rows in picks, making, arithmetic, reductions, rearranging:
        yield from rows(n)
    yield row(
        "pca_lowrank",
        [sparse(partial(graph, n, ""))],
        lambda a: ws.pca_lowrank(a, 16),
        None,
        torch_pca,
        tolerance=None,
    )
