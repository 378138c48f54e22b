"""Softmax, normalisation, embeddings, similarities, padding and labels."""

from collections.abc import Callable, Iterator
from functools import partial

import torch
from torch.distributions import Normal as TorchNormal
from torch.nn import functional as G

import wherry
from wherry.distribution import Normal
from wherry.nn import functional as F

from . import take_gradient
from .table import Operation, alike, operation, real, tensor, whole


def batch_norms(n: int, d: int) -> Iterator[Operation]:
    def row(name: str, shape: list[int], training: bool, data_format: str = "NCHW") -> Operation:
        last = data_format == "NHWC"
        c = shape[-1 if last else 1]
        running = [real(c, low=1, high=2, grad=False) for _ in range(2)]

        def theirs(x, *vectors):
            if last:
                return G.batch_norm(x.permute(0, 3, 1, 2), *vectors, training).permute(0, 2, 3, 1)
            return G.batch_norm(x, *vectors, training)

        return operation(
            f"batch_norm, {name}",
            [real(*shape), *running, real(c), real(c)],
            lambda *operands: F.batch_norm(*operands, training, data_format=data_format),
            theirs,
            work="batch norm",
        )

    images = max(n // 784, 2)
    yield row("[N, C]", [n, d], True)
    yield row("[N, C], evaluating", [n, d], False)
    yield row("[N, 5]", [n * d // 5, 5], True)
    yield row("[N, C, 10]", [max(n // 10, 1), d, 10], True)
    yield row("[N, C, H, W]", [images, d, 28, 28], True)
    yield row("[N, C, H, W], evaluating", [images, d, 28, 28], False)
    yield row("[N, H, W, C]", [images, 28, 28, d], True, "NHWC")

    sites = wherry.sparse.sparse_coo_tensor(
        wherry.arange(n).unsqueeze(0) * 3, wherry.zeros([n, d]), [3 * n, d]
    ).coalesce()
    yield operation(
        "sparse.nn.functional.batch_norm",
        [real(n, d), *(real(d, low=1, high=2, grad=False) for _ in range(2)), real(d), real(d)],
        lambda x, *vectors: wherry.sparse.nn.functional.batch_norm(
            sites.with_values(x), *vectors, True
        ).values(),
        lambda *operands: G.batch_norm(*operands, True),
        work="batch norm",
    )


def norms(n: int, d: int) -> Iterator[Operation]:
    for name, width in ("", d), (", narrow rows", 20), (", long rows", 32 * d):
        yield operation(
            f"layer_norm{name}",
            [real(max(n * d // width, 1), width), real(width), real(width)],
            lambda x, w, b: F.layer_norm(x, w.shape, w, b),
            lambda x, w, b: G.layer_norm(x, w.shape, w, b),
            work="layer norm",
        )
    yield alike("normalize", [real(n, d)])
    yield operation(
        "rms_norm",
        [real(n, d), real(d)],
        lambda x, w: F.rms_norm(x, [d], w)[0],
        lambda x, w: G.rms_norm(x, [d], w, 1e-5),
    )
    groups, images = 8 if d % 8 == 0 else 1, real(max(n // 784, 1), d, 28, 28)
    for name, x in ("group_norm", images), ("group_norm, [N, C]", real(n, d)):
        yield operation(
            name,
            [x, real(d), real(d)],
            lambda x, w, b: F.group_norm(x, groups, 1e-5, w, b),
            lambda x, w, b: G.group_norm(x, groups, w, b),
        )
    yield operation(
        "instance_norm",
        [images, real(d), real(d)],
        lambda x, w, b: F.instance_norm(x, None, None, w, b),
        lambda x, w, b: G.instance_norm(x, None, None, w, b),
        lambda x, w, b: G.group_norm(x, d, w, b),
    )


def bagged(ids, table):
    return G.embedding_bag(ids, table, mode="sum")


def bags_by_product(ids, table):
    (bags, size), ids = ids.shape, ids.flatten()
    starts, ones = wherry.arange(0, len(ids) + 1, size), wherry.ones(ids.shape, table.dtype)
    return wherry.sparse.sparse_csr_tensor(starts, ids, ones, [bags, len(table)]) @ table


def bags_by_messages(ids, table):
    bags = wherry.arange(len(ids)).repeat_interleave(ids.shape[1])
    return wherry.geometric.send_u_recv(table, ids.flatten(), bags, out_size=len(ids))


def trainer(functional, parameter: Callable, make: Callable) -> Callable:
    """Trains a copy of a table, and returns it as the first step left it."""
    kept = []

    def step(ids, table, grad):
        if not kept:
            weight = parameter(table.clone())
            kept.extend([weight, make([weight])])
        weight, optimizer = kept[:2]
        functional.embedding(ids, weight, sparse=True).backward(grad)
        optimizer.step()
        take_gradient(weight)
        if len(kept) == 2:
            kept.append(weight.detach().clone())
        return kept[2]

    return step


def embeddings(n: int, d: int) -> Iterator[Operation]:
    table, ids, bags = real(n, d), whole(n, below=n), whole(max(n // 10, 1), 10, below=n)
    yield alike("embedding", [ids, table])
    yield operation(
        "embedding, sparse gradient",
        [ids, table],
        lambda ids, table: F.embedding(ids, table, sparse=True),
        lambda ids, table: G.embedding(ids, table, sparse=True),
    )
    yield operation(
        "embedding, then sum",
        [bags, table],
        lambda ids, table: F.embedding(ids, table).sum(1),
        lambda ids, table: G.embedding(ids, table).sum(1),
        bagged,
    )
    yield operation("embedding, bags as a CSR product", [bags, table], bags_by_product, bagged)
    yield operation("embedding, bags by send_u_recv", [bags, table], bags_by_messages, bagged)
    rules = {
        "SGD": (wherry.optimizer.SGD, torch.optim.SGD),
        "Adagrad": (wherry.optimizer.Adagrad, partial(torch.optim.Adagrad, eps=1e-6)),
        "lazy Adam": (partial(wherry.optimizer.Adam, lazy_mode=True), torch.optim.SparseAdam),
    }
    for name, (ours, theirs) in rules.items():
        yield operation(
            f"embedding, sparse gradient and a step of {name}",
            [ids, table, real(n, d, low=0.5)],
            trainer(F, wherry.nn.Parameter, lambda p, ours=ours: ours(0.01, parameters=p)),
            trainer(G, torch.nn.Parameter, lambda p, theirs=theirs: theirs(p, 0.01)),
            backward=False,
        )


def distributions(n: int, d: int) -> Iterator[Operation]:
    loc, scale = real(n, d), real(n, d, low=0.5)

    def theirs(loc, scale):
        return TorchNormal(loc, scale, validate_args=False)

    yield operation(
        "Normal.log_prob",
        [loc, loc, scale],
        lambda x, *p: Normal(*p).log_prob(x),
        lambda x, *p: theirs(*p).log_prob(x),
    )
    yield operation(
        "Normal.entropy",
        [scale],
        lambda scale: Normal(scale, scale).entropy(),
        lambda scale: theirs(scale, scale).entropy(),
    )
    yield operation(
        "Normal.kl_divergence",
        [loc, scale, loc, scale],
        lambda *p: Normal(*p[:2]).kl_divergence(Normal(*p[2:])),
        lambda *p: torch.distributions.kl_divergence(theirs(*p[:2]), theirs(*p[2:])),
    )


def operations(n: int, d: int) -> Iterator[Operation]:
    x, flat = real(n, d), {"backward": False}
    sequences, images = real(max(n // 64, 1), 64, d), real(max(n // 784, 1), d, 28, 28)

    for name in "softmax", "log_softmax":
        yield alike(name, [x], -1)
        yield alike(f"{name}, narrow rows", [real(n * d // 28, 7)], -1)
        yield alike(f"{name}, middle axis", [sequences], 1)
    yield alike("softmax, first axis", [x], 0)
    yield from batch_norms(n, d)
    yield from norms(n, d)
    yield from embeddings(n, d)
    yield from distributions(n, d)
    yield alike("cosine_similarity", [x, x])
    yield alike("pairwise_distance", [x, x])
    yield operation(
        "bilinear",
        [real(max(n // 16, 1), d), real(max(n // 16, 1), d), real(8, d, d)],
        F.bilinear,
        G.bilinear,
        lambda a, b, w: ((a @ w) * b).sum(-1).T,
    )
    yield operation(
        "interpolate",
        [sequences],
        lambda x: F.interpolate(x, [3 * d // 2], mode="linear"),
        lambda x: G.interpolate(x, [3 * d // 2], mode="linear"),
    )
    yield alike("pad", [sequences], [2, 3])
    yield alike("pad, reflecting", [images], [1, 1, 1, 1], "reflect")
    yield operation(
        "zeropad2d", [images], lambda x: F.zeropad2d(x, [1] * 4), lambda x: G.pad(x, [1] * 4)
    )
    labels = whole(n, below=d)
    yield operation(
        "one_hot",
        [labels],
        lambda y: F.one_hot(y, d),
        lambda y: G.one_hot(y, d).float(),
        lambda y: torch.zeros(n, d).scatter_(1, y[:, None], 1),
        **flat,
    )
    yield operation(
        "sequence_mask",
        [labels],
        lambda y: F.sequence_mask(y, d, "bool"),
        lambda y: torch.arange(d) < y[:, None],
        **flat,
    )
    yield operation(
        "label_smooth",
        [tensor(lambda random: torch.rand(n, d, **random).softmax(1))],
        F.label_smooth,
        lambda y: torch.add(torch.tensor(0.1 / d), y, alpha=0.9),
    )
