"""The steps of message passing: a softmax over each row, and a sum along edges."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import product

import torch

import wherry

from .. import inputs
from ..case import Case, Contender, Setup
from ..inputs import Dense, Matrix, to_wherry, trainable
from ..peers import paddle
from .products import ONE_WIDTH, grid, product_cost, product_operands, sampled_operands
from .specified import named

STEADY_CALLS = 18  # on two threads, a pattern has then looked for an order of its rows


def scores(setup: Setup, name: str) -> tuple[Matrix]:
    """Some public matrices have values near 10^9, which would leave one weight a row."""
    a = inputs.matrix(setup, name)
    return (a if inputs.nominal_entries(name) else replace(a, values=a.values.sin()),)


def wherry_softmax(a: Matrix) -> Contender:
    return Contender(partial(wherry.sparse.nn.functional.softmax, a.wherry_csr))


def segment_softmax(a: Matrix) -> Contender:
    reduce = partial(torch.segment_reduce, offsets=a.crows, unsafe=True)

    def run() -> torch.Tensor:
        weights = (a.values - reduce(a.values, "max").index_select(0, a.rows)).exp_()
        return weights.div_(reduce(weights, "sum").index_select(0, a.rows))

    return Contender(run)


def softmax(setup: Setup) -> Iterator[Case]:
    makers = {
        "Wherry": wherry_softmax,
        "PyTorch": lambda a: Contender(partial(torch.sparse.softmax, a.torch_coo(), 1)),
        "tuned PyTorch": segment_softmax,
        "Paddle": lambda a: paddle.contender("sparse.nn.functional.softmax", a.scipy()),
    }

    def cost(a: Matrix) -> tuple[float, float]:
        return 0, a.crows.nbytes + 2 * a.values.nbytes

    for name, _ in grid(setup, [ONE_WIDTH]):
        yield Case("sparse softmax", name, setup, partial(scores, setup, name), makers, cost=cost)


def edges(a: Matrix) -> tuple[torch.Tensor, torch.Tensor]:
    """Each entry's column and row, as its source and target, listed by source."""
    transpose, _ = a.transposed
    return transpose.rows, transpose.cols


def wherry_send(new: bool, a: Matrix, x: Dense) -> Contender:
    ends, dense = [to_wherry(end) for end in edges(a)], x.wherry

    def run(ends: list[wherry.Tensor] = ends) -> wherry.Tensor:
        return wherry.geometric.send_u_recv(dense, *ends, "sum", a.shape[0])

    return Contender(run, (lambda: [end + 0 for end in ends]) if new else None)


def torch_send(dtype: torch.dtype, a: Matrix, x: Dense) -> Contender:
    """PyTorch keeps nothing on an index, so a new one costs it the same."""
    (source, target), dense = (end.to(dtype) for end in edges(a)), x.torch
    shape = a.shape[0], x.shape[1]
    return Contender(
        lambda: dense.new_zeros(shape).index_add_(0, target, dense.index_select(0, source))
    )


def paddle_send(a: Matrix, x: Dense) -> Contender:
    arrays = (tensor.numpy() for tensor in (x.torch, *edges(a)))
    return paddle.contender("geometric.send_u_recv", *arrays, "sum", a.shape[0])


def send_u_recv(setup: Setup) -> Iterator[Case]:
    for work, new in ("send_u_recv", False), ("send_u_recv with new edges", True):
        makers = {
            "Wherry": partial(wherry_send, new),
            "PyTorch: int32": partial(torch_send, torch.int32),
            "PyTorch: int64": partial(torch_send, torch.int64),
        } | ({} if new else {"Paddle": paddle_send})
        for name, width in grid(setup, [ONE_WIDTH]):
            if inputs.nominal_entries(name) <= 3e6:  # PyTorch stores every message
                operands = partial(product_operands, setup, name, width)
                yield Case(work, name, setup, operands, makers, width, product_cost)


def weighted(
    as_edges: bool, how: str, heads: int, backward: bool, a: Matrix, seed: Dense, x: Dense
):
    """A weighted sum of each node's neighbours, from lists of edges or from a sparse matrix."""
    shape = [-1, heads, ONE_WIDTH // heads] if heads > 1 else [-1, ONE_WIDTH]
    values = a.values[:, None] * torch.arange(1, heads + 1) if heads > 1 else a.values
    counts = a.crows.diff().index_select(0, a.rows).view(-1, *[1] * (heads > 1))
    divisors = counts.to(values.dtype) if how == "mean" else torch.ones_like(values)
    order, ends = a.transposed[1], [to_wherry(end) for end in edges(a)]
    if as_edges:
        weights = to_wherry(values[order].unsqueeze(-1))
    else:
        indices = to_wherry(torch.stack([a.rows, a.cols]))
        full = [*a.shape, *values.shape[1:]]
        weights = wherry.sparse.sparse_coo_tensor(indices, to_wherry(values / divisors), full)
    leaves, g = [x.wherry.reshape(shape), weights], seed.wherry.reshape(shape)
    leaves = [trainable(leaf) for leaf in leaves] if backward else leaves

    def run() -> list:
        if as_edges:
            out = wherry.geometric.send_ue_recv(*leaves, *ends, "mul", how, a.shape[0])
        else:
            out = wherry.sparse.spmm(*leaves[::-1])
        return [out, *(wherry.grad(out, leaves, g) if backward else ())]

    def answer(results: list) -> list:
        *dense, last = results
        if backward and not as_edges:
            last = (last.values() / to_wherry(divisors)).index_select(to_wherry(order))
        return [part.flatten(1) if part.ndim > 1 else part[:, None] for part in (*dense, last)]

    for _ in range(STEADY_CALLS // (1 + 2 * backward)):
        run()
    return Contender(run, answer=answer)


def send_ue_recv(setup: Setup) -> Iterator[Case]:
    for backward, (how, heads) in product((False, True), [("sum", 1), ("mean", 1), ("sum", 4)]):
        makers = {
            "Wherry": partial(weighted, True, how, heads, backward),
            "Wherry's SpMM": partial(weighted, False, how, heads, backward),
        }
        for name, width in grid(setup, [ONE_WIDTH]):
            if inputs.nominal_entries(name) > 3e6:
                continue
            operands = partial(sampled_operands, setup, name, width)
            title = (
                named("send_ue_recv", backward),
                f"{name}, {how}" + f", {heads} heads" * (heads > 1),
            )
            yield Case(*title, setup, operands, makers, width)
