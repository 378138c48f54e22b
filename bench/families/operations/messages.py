"""Passing messages along edges, and the other products of a sparse matrix with dense operands.

PyTorch gets the edges as lists and also, where it has a product for the job, as CSR that is built
beforehand, transpose and all.
"""

import operator
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial

import torch
from torch.nn import functional as G

import wherry
from wherry import geometric

from ... import inputs
from ...case import Setup
from ...inputs import Matrix
from ...peers import fbgemm
from ..gcn import BagsWithTranspose, ProductWithTranspose
from .table import Given, Operation, operation, real, sparse, tensor

DEGREE, HEADS, BATCH = 5, 4, 4
MESSAGES = {"add": operator.add, "sub": operator.sub, "mul": operator.mul, "div": operator.truediv}
REDUCTIONS = {"sum": "sum", "mean": "mean", "max": "amax", "min": "amin"}


@cache
def graph(nodes: int) -> Matrix:
    return inputs.power_law(nodes * DEGREE, "cpu", nodes)


def typed(a: Matrix, setup: Setup) -> Matrix:
    return replace(a, values=a.values.to(getattr(torch, setup.dtype)))


def received(how: str, messages: torch.Tensor, dst: torch.Tensor, n: int) -> torch.Tensor:
    out = messages.new_zeros(n, *messages.shape[1:])
    index = dst.view(-1, *[1] * (messages.ndim - 1))
    if how in ("max", "min"):
        index = index.expand_as(messages)
        return out.scatter_reduce_(0, index, messages, REDUCTIONS[how], include_self=False)
    out = out.scatter_add_(0, index.expand_as(messages), messages)
    if how == "mean":
        out = out / torch.bincount(dst, minlength=n).clamp_(min=1).view(-1, *index.shape[1:])
    return out


def sends(n: int, d: int) -> Iterator[Operation]:
    a = graph(n)
    by_source, order = a.transposed
    ends = [tensor(lambda _, end=end: end.long()) for end in (by_source.rows, by_source.cols)]
    x, edges, width = real(n, d), a.entries, max(d // HEADS, 1)
    wide = replace(a, crows=a.crows.long(), cols=a.cols.long())
    ones, back = torch.ones(edges), order.argsort()
    adjacency = wide.torch_csr(ones)
    shares = (1 / a.crows.diff()).index_select(0, a.rows)

    def weighted(values: torch.Tensor) -> Callable:
        pair = replace(a, values=values), replace(by_source, values=values[order])
        return lambda x, *_: BagsWithTranspose.apply(*pair, x)

    for how, reduce in REDUCTIONS.items():
        theirs = [
            lambda x, src, dst, how=how: received(how, x.index_select(0, src), dst, n),
            lambda x, *_, reduce=reduce: torch.sparse.mm(adjacency, x, reduce),
        ]
        if how in ("sum", "mean"):
            theirs.append(weighted(ones if how == "sum" else shares))
        if how == "max":
            theirs.append(
                lambda x, *_: G.embedding_bag(
                    a.cols, x, a.crows, mode="max", include_last_offset=True
                )
            )
        ours = partial(geometric.send_u_recv, reduce_op=how)
        yield operation(f"send_u_recv, {how}", [x, *ends], ours, *theirs)

    def with_edges(op: str, how: str, remark: str, x, y, *others: Callable) -> Operation:
        return operation(
            f"send_ue_recv, {op} and {how}{remark}",
            [x, y, *ends],
            partial(geometric.send_ue_recv, message_op=op, reduce_op=how),
            lambda x, y, src, dst: received(how, MESSAGES[op](x.index_select(0, src), y), dst, n),
            *others,
        )

    narrow, features = real(n, width), real(edges, width, low=1)
    for op, how in ("add", "sum"), ("add", "max"), ("sub", "mean"), ("mul", "sum"), ("mul", "min"):
        yield with_edges(op, how, "", narrow, features)
    yield with_edges("div", "sum", "", narrow, features)
    yield with_edges(
        "mul",
        "sum",
        ", a weight for each edge",
        x,
        real(edges, 1),
        lambda x, y, *_: fbgemm.product(a, x, y.flatten().index_select(0, back)),
    )
    yield with_edges("mul", "sum", ", with heads", real(n, HEADS, width), real(edges, HEADS, 1))

    def between(op: str, remark: str, *operands) -> Operation:
        return operation(
            f"send_uv, {op}{remark}",
            [*operands, *ends],
            partial(geometric.send_uv, message_op=op),
            lambda x, y, src, dst: MESSAGES[op](x.index_select(0, src), y.index_select(0, dst)),
        )

    yield from (between(op, "", narrow, real(n, width, low=1)) for op in MESSAGES)
    yield between("add", ", a score for each head", real(n, HEADS), real(n, HEADS))


def layers(n: int, d: int) -> Iterator[Operation]:
    a, width = graph(n), max(d // HEADS, 1)
    rows, cols = a.rows.long(), a.cols.long()
    with inputs.wherry_on_cpu():
        edges = wherry.graph.Graph(inputs.to_wherry(torch.stack([cols, rows])), n)
    ones = replace(a, values=torch.ones(a.entries))
    shares = replace(a, values=(1 / a.crows.diff()).index_select(0, a.rows))
    x, heads, numbers = real(n, d), real(n, HEADS, width), real(n, HEADS, 1)

    yield operation(
        "graph.aggregate, sum",
        [x],
        lambda x: wherry.graph.aggregate(x, edges),
        lambda x: received("sum", x.index_select(0, cols), rows, n),
        partial(on_bags, ones),
    )
    yield operation(
        "graph.aggregate, mean with weights, a root and a bias",
        [x, real(d, d), real(d, d), real(d)],
        lambda x, w, r, b: wherry.graph.aggregate(
            x, edges, "mean", weight=w, root=x, root_weight=r, bias=b
        ),
        lambda x, w, r, b: torch.addmm(b, x, r).addmm_(on_bags(shares, x), w),
    )
    yield operation(
        "graph.edge_softmax",
        [real(a.entries, HEADS)],
        lambda scores: wherry.graph.edge_softmax(scores, edges),
        partial(softmax_by, rows, n),
    )
    for how in REDUCTIONS:
        yield operation(
            f"graph.scatter, {how}",
            [real(a.entries, width), tensor(lambda _: cols)],
            partial(wherry.graph.scatter, dim_size=n, reduce=how),
            partial(received, how, n=n),
        )

    def by_gathering(v: torch.Tensor, weights: torch.Tensor) -> torch.Tensor:
        return received("sum", v.index_select(0, cols) * weights[:, :, None], rows, n)

    def by_bags(v: torch.Tensor, weights: torch.Tensor) -> torch.Tensor:
        pairs = zip(v.unbind(1), weights.unbind(1), strict=True)
        return torch.stack([fbgemm.product(a, x.contiguous(), w.contiguous()) for x, w in pairs], 1)

    def attention(name: str, operands: list, score: Callable) -> Operation:
        def ours(q, k, v, weight=None):
            return wherry.graph.attention(q, k, v, edges, name, weight=weight)

        def theirs(send: Callable, q, k, v, *weight) -> torch.Tensor:
            scores = score(q.index_select(0, rows), k.index_select(0, cols), *weight).sum(-1)
            return send(v, softmax_by(rows, n, scores))

        spellings = (partial(theirs, send) for send in (by_gathering, by_bags))
        return operation(f"graph.attention, {name}", operands, ours, *spellings)

    yield attention("dot", [heads] * 3, lambda q, k: (q * k).sum(-1, True) / width**0.5)
    yield attention("additive", [numbers, numbers, heads], lambda q, k: G.leaky_relu(q + k, 0.2))
    yield attention(
        "gatv2", [*[heads] * 3, real(HEADS, width)], lambda q, k, w: G.leaky_relu(q + k, 0.2) * w
    )


def with_heads(a: Matrix, grad: bool = True):
    """Wherry gets a sparse tensor with a value for each head, and PyTorch those values."""

    def operand(setup: Setup, seed: int) -> Given:
        values = typed(a, setup).values[:, None] * torch.arange(1, HEADS + 1)
        parts = inputs.to_wherry(torch.stack([a.rows, a.cols])), inputs.to_wherry(values)
        ours = wherry.sparse.sparse_coo_tensor(*parts, [*a.shape, HEADS])
        return Given({"Wherry": ours, "PyTorch": values}.__getitem__, grad)

    return operand


def batch_of(a: Matrix, grad: bool = True):
    """Wherry gets a batch of CSR matrices, and PyTorch the block-diagonal matrix of them."""

    def operand(setup: Setup, seed: int) -> Given:
        values = typed(a, setup).values.repeat(BATCH)
        parts = map(inputs.to_wherry, (a.crows.repeat(BATCH), a.cols.repeat(BATCH), values))
        ours = wherry.sparse.sparse_csr_tensor(*parts, [BATCH, *a.shape])
        theirs = replace(diagonal(a), values=values).torch_csr()
        return Given({"Wherry": ours, "PyTorch": theirs}.__getitem__, grad)

    return operand


def diagonal(a: Matrix) -> Matrix:
    side = BATCH * a.shape[0]
    firsts = torch.arange(BATCH)[:, None] * a.shape[0] * (side + 1)
    keys = (a.rows.long() * side + a.cols + firsts).flatten()
    return replace(Matrix.from_keys((side, side), keys), values=a.values.repeat(BATCH))


def on_bags(a: Matrix, x: torch.Tensor) -> torch.Tensor:
    return BagsWithTranspose.apply(a, a.transposed[0], x.contiguous())


def sampled(mask: torch.Tensor, x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    return torch.sparse.sampled_addmm(mask, x, y, beta=0.0)


def dots(a: Matrix, x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    return (x.index_select(0, a.rows) * y.index_select(0, a.cols)).sum(-1)


def softmax_by(lines: torch.Tensor, n: int, values: torch.Tensor) -> torch.Tensor:
    powers = (values - received("max", values.detach(), lines, n).index_select(0, lines)).exp()
    return powers / received("sum", powers, lines, n).index_select(0, lines)


def products(n: int, d: int) -> Iterator[Operation]:
    a, small = graph(n), graph(n // BATCH)
    blocks, width, m = diagonal(small), max(d // HEADS, 1), small.shape[0]
    fixed, pair = (
        sparse(partial(typed, a), grad=False),
        (a.torch_csr(), a.transposed[0].torch_csr()),
    )
    x, heads, batch = real(n, d), real(n, HEADS, width), real(BATCH, m, d)
    rows, ops = a.rows.long(), wherry.sparse

    def bags(_, x: torch.Tensor) -> torch.Tensor:
        return on_bags(a, x)

    yield operation("matmul, sparse by dense", [fixed, x], ops.matmul, operator.matmul, bags)
    yield operation(
        "matmul, dense by sparse",
        [real(d, n), fixed],
        ops.matmul,
        operator.matmul,
        lambda x, _: BagsWithTranspose.apply(a.transposed[0], a, x.T.contiguous()).T,
    )
    yield operation(
        "matmul, batched, sparse by dense",
        [batch_of(small, grad=False), batch],
        ops.matmul,
        lambda b, x: (b @ x.view(-1, d)).view(x.shape),
        lambda _, x: on_bags(blocks, x.view(-1, d)).view(x.shape),
    )
    yield operation(
        "matmul, one sparse matrix by a dense batch",
        [sparse(partial(typed, small), grad=False), batch],
        ops.matmul,
        lambda b, x: torch.stack([b @ part for part in x]),
        lambda _, x: on_bags(blocks, x.view(-1, d)).view(x.shape),
    )
    yield operation(
        "einsum, sparse by dense",
        [fixed, x],
        partial(wherry.einsum, "ij,jk->ik"),
        operator.matmul,
        bags,
    )
    yield operation(
        "mv",
        [fixed, real(n)],
        ops.mv,
        operator.matmul,
        lambda _, x: ProductWithTranspose.apply(*pair, x),
    )
    yield operation(
        "addmm",
        [x, fixed, x],
        lambda base, b, x: ops.addmm(base, b, x, 0.5, 2.0),
        partial(torch.addmm, beta=0.5, alpha=2.0),
        lambda base, _, x: on_bags(a, x).mul_(2).add_(base, alpha=0.5),
    )
    yield operation(
        "spmm, with heads",
        [with_heads(a), heads],
        ops.spmm,
        lambda v, x: received("sum", x.index_select(0, a.cols) * v[:, :, None], rows, n),
        lambda v, x: torch.stack(
            [fbgemm.product(a, x[:, h].contiguous(), v[:, h].contiguous()) for h in range(HEADS)], 1
        ),
    )
    yield operation(
        "masked_matmul",
        [x, x, fixed],
        lambda x, y, mask: ops.masked_matmul(x, y.T, mask).values(),
        lambda x, y, mask: sampled(mask, x, y.T).values(),
        lambda x, y, _: dots(a, x, y),
    )
    yield operation(
        "masked_matmul, batched",
        [batch, batch, batch_of(small, grad=False)],
        lambda x, y, mask: ops.masked_matmul(x, y.transpose([0, 2, 1]), mask).values(),
        lambda x, y, mask: sampled(mask, x.view(-1, d), y.view(-1, d).T).values(),
        lambda x, y, _: dots(blocks, x.view(-1, d), y.view(-1, d)),
    )
    yield operation(
        "sddmm, with heads",
        [heads, heads, fixed],
        lambda x, y, mask: ops.sddmm(x, y, mask).values(),
        lambda x, y, mask: torch.stack(
            [sampled(mask, x[:, h], y[:, h].T).values() for h in range(HEADS)], 1
        ),
        lambda x, y, _: dots(a, x, y),
    )

    softmax = ops.nn.functional.softmax
    for remark, axis, lines in ("row", 1, rows), ("column", 0, a.cols.long()):
        yield operation(
            f"softmax, of each {remark}",
            [csr_or_values(a)],
            lambda b, axis=axis: softmax(b, axis).values(),
            partial(softmax_by, lines, n),
        )
    yield operation(
        "softmax, with heads",
        [with_heads(a)],
        lambda b: softmax(b, 1).values(),
        partial(softmax_by, rows, n),
    )

    def attend(score: Callable, q, k, v, mask) -> torch.Tensor:
        q, k, flat = (part.view(-1, width) for part in (q, k, v))
        weights = softmax_by(block_rows, len(q), score(mask, q, k) / width**0.5)
        return fbgemm.product(blocks, flat, weights).view(v.shape)

    block_rows = blocks.rows.long()
    yield operation(
        "attention",
        [*[real(1, BATCH, m, width)] * 3, batch_of(small, grad=False)],
        ops.nn.functional.attention,
        partial(attend, lambda mask, q, k: sampled(mask, q, k.T).values()),
        partial(attend, lambda _, q, k: dots(blocks, q, k)),
    )


def csr_or_values(a: Matrix):
    def operand(setup: Setup, seed: int) -> Given:
        b = typed(a, setup)
        return Given({"Wherry": b.wherry_csr, "PyTorch": b.values}.__getitem__, True)

    return operand


def operations(n: int, d: int) -> Iterator[Operation]:
    yield from sends(n, d)
    yield from layers(n, d)
    yield from products(n, d)
