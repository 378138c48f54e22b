"""Every path that adds many terms, as a function from the terms to their sums.

A path of TOTALS takes `x` of shape [terms, width] and gives the sum of each column. One of GROUPS
also takes an id for each row of `x`, and gives [groups, width]: the sums of the rows with each id.
"""

import wherry
from wherry import geometric, sparse
from wherry.nn import functional


def ones(x, *shape):
    return wherry.ones(list(shape), x.dtype)


def zeros(x, groups):
    return wherry.zeros([groups, x.shape[1]], x.dtype)


def count_up(x):
    return wherry.arange(x.shape[0])


def gradient(function, x, seed):
    x.stop_gradient = False
    return wherry.grad(function(x), x, seed)[0]


def dense(x):
    return x.to_dense()


def members(x, ids, groups, values=None):
    """The sparse [groups, terms] with an entry in each column, in the row that its id names."""
    values = ones(x, x.shape[0]) if values is None else values
    shape = [groups, x.shape[0], *values.shape[1:]]
    return sparse.sparse_coo_tensor(wherry.stack([ids, count_up(x)]), values, shape)


def repeats(x, ids, groups):
    return sparse.sparse_coo_tensor(ids[None], x, [groups, x.shape[1]])


def spread(ids, x):
    return ids[:, None].expand(x.shape)


def stored(x):
    return x.to_sparse_coo(2)


def sampled(x):
    mask = stored(ones(x, 1, x.shape[1]))
    return sparse.masked_matmul(ones(x, 1, x.shape[0]), x, mask).values()


def spgemm_left_gradient(x):
    seed = stored(ones(x, 1, x.shape[0]))
    return gradient(lambda a: a @ stored(x.T.conj()), stored(ones(x, 1, x.shape[1])), seed).values()


def spgemm_right_gradient(x, ids, groups):
    a = members(x, ids, groups).transpose([1, 0])
    return dense(gradient(lambda b: a @ b, stored(ones(x, groups, x.shape[1])), stored(x)))


def by_heads(x, ids, groups, width):
    heads = x.shape[1]
    operand = ones(x, x.shape[0], heads, width)
    return sparse.spmm(members(x, ids, groups, x), operand)[:, :, -1]


def added_in_place(x, ids, groups):
    return wherry.index_add_(zeros(x, groups), ids, 0, x)


def by_segments(x, ids, groups, reduce=geometric.segment_sum):
    order = ids.argsort()
    return reduce(x[order], ids[order])


TOTALS = {
    "sum": lambda x: x.sum(0),
    "sum of the last axis": lambda x: x.T.sum(1),
    "sum of two axes apart": lambda x: (
        x.reshape([-1, 8, x.shape[1]]).transpose([0, 2, 1]).sum([0, 2])
    ),
    "sum of a reversed view": lambda x: x[::-1].sum(0),
    "cumsum": lambda x: x.cumsum(0)[-1],
    "norm": lambda x: wherry.linalg.norm(x, 1, 0),
    "sparse norm": lambda x: dense(wherry.linalg.norm(stored(x), 1, 0)),
    "sparse sum of all": lambda x: wherry.stack([dense(sparse.sum(stored(c[None]))) for c in x.T]),
    "dot": lambda x: wherry.stack([c.dot(ones(x, x.shape[0])) for c in x.T]),
    "matmul": lambda x: ones(x, x.shape[0]) @ x,
    "matmul of a batch": lambda x: ones(x, 9, 1, x.shape[0]) @ x[None],
    "sddmm": sampled,
    "spgemm's left gradient": spgemm_left_gradient,
    "a broadcast's gradient": lambda x: gradient(lambda b: b + x, zeros(x, 1), x),
    "linear's gradient": lambda x: gradient(
        lambda w: functional.linear(ones(x, x.shape[0], 1), w), zeros(x, 1), x
    ),
    "a broadcast message's gradient": lambda x: gradient(
        lambda y: geometric.send_ue_recv(x.T, y, *[count_up(x.T)] * 2), zeros(x, 1).T, x.T
    ),
}

GROUPS = {
    "index_add": lambda x, ids, n: wherry.index_add(zeros(x, n), ids, 0, x),
    "index_add_": added_in_place,
    "index_add from the end": lambda x, ids, n: wherry.index_add(zeros(x, n), ids - n, 0, x),
    "index_add on the last axis": lambda x, ids, n: wherry.index_add(zeros(x, n).T, ids, 1, x.T).T,
    "scatter": lambda x, ids, n: wherry.scatter(zeros(x, n), ids.cast("int32"), x, False),
    "scatter_nd_add": lambda x, ids, n: wherry.scatter_nd_add(zeros(x, n), ids[:, None], x),
    "put_along_axis": lambda x, ids, n: wherry.put_along_axis(
        zeros(x, n), spread(ids, x), x, 0, "add"
    ),
    "put_along_axis on the last axis": lambda x, ids, n: (
        wherry.put_along_axis(zeros(x, n).T, spread(ids, x).T, x.T, 1, "add").T
    ),
    "index_put": lambda x, ids, n: wherry.index_put(zeros(x, n), (ids,), x, True),
    "bincount": lambda x, ids, n: wherry.stack([wherry.bincount(ids, c) for c in x.T], 1),
    "segment_sum": by_segments,
    "send_u_recv": lambda x, ids, n: geometric.send_u_recv(x, count_up(x), ids, "sum", n),
    "send_ue_recv": lambda x, ids, n: geometric.send_ue_recv(
        x, ones(x, x.shape[0]), count_up(x), ids, "mul", "sum", n
    ),
    "send_u_recv's gradient": lambda x, ids, n: gradient(
        lambda u: geometric.send_u_recv(u, ids, count_up(x), "sum", x.shape[0]), zeros(x, n), x
    ),
    "send_uv's gradient": lambda x, ids, n: gradient(
        lambda u: geometric.send_uv(u, ones(x, n, 1), ids, ids, "mul"), zeros(x, n), x
    ),
    "coalesce": lambda x, ids, n: repeats(x, ids, n).coalesce().values(),
    "to_dense": lambda x, ids, n: dense(repeats(x, ids, n)),
    "sparse.sum": lambda x, ids, n: dense(sparse.sum(members(x, ids, n, x), 1)),
    "spmm": lambda x, ids, n: members(x, ids, n) @ x,
    "spmm, transposed": lambda x, ids, n: (x.T @ members(x, ids, n).transpose([1, 0])).T,
    "spmm's gradient": lambda x, ids, n: gradient(
        lambda y: members(x, ids, n).transpose([1, 0]) @ y, zeros(x, n), x
    ),
    "spmm by narrow heads": lambda x, ids, n: by_heads(x, ids, n, 1),
    "spgemm": lambda x, ids, n: dense(members(x, ids, n) @ stored(x)),
    "spgemm's right gradient": spgemm_right_gradient,
    "gather's gradient": lambda x, ids, n: gradient(lambda y: y[ids], zeros(x, n), x),
    "take_along_axis's gradient": lambda x, ids, n: gradient(
        lambda y: wherry.take_along_axis(y, spread(ids, x), 0), zeros(x, n), x
    ),
    "embedding's gradient": lambda x, ids, n: gradient(
        lambda w: functional.embedding(ids, w), zeros(x, n), x
    ),
    "a sparse embedding's gradient": lambda x, ids, n: dense(
        gradient(lambda w: functional.embedding(ids, w, sparse=True), zeros(x, n), x)
    ),
}

# These give the means of the groups.
MEANS = {
    "segment_mean": lambda x, ids, n: by_segments(x, ids, n, geometric.segment_mean),
    "send_u_recv": lambda x, ids, n: geometric.send_u_recv(x, count_up(x), ids, "mean", n),
    "send_ue_recv": lambda x, ids, n: geometric.send_ue_recv(
        x, ones(x, x.shape[0]), count_up(x), ids, "mul", "mean", n
    ),
    "put_along_axis": lambda x, ids, n: wherry.put_along_axis(
        zeros(x, n), spread(ids, x), x, 0, "mean", include_self=False
    ),
    "sparse.mean": lambda x, ids, n: dense(sparse.mean(members(x, ids, n, x), 1)),
}
