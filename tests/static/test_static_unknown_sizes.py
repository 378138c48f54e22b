"""Operations and their gradients in programs that know no size at all."""

import numpy as np
import pytest
from oracle import array, assert_close, dtype_of, sample, tensor, thinned
from programs import building, run

import wherry
from wherry import sparse, static
from wherry.nn import functional as F


def assigned(x, y):
    x = x * 1
    x[1:, 0] = y[0, 0]
    return x


# Each takes two matrices of one shape, x with zeros in it, and integers from 0 to 1 in that shape.
OPERATIONS = {
    "arithmetic": lambda x, y, i: (x + y) * y / (x * x + 1) - y**2,
    "broadcast row": lambda x, y, i: x * y[:1],
    "broadcast vector": lambda x, y, i: wherry.maximum(x, y[0]),
    "where": lambda x, y, i: wherry.where(x > y, x, y.clip(-1, 1)),
    "cast": lambda x, y, i: (x * 1j + y).abs() + i.astype("float64"),
    "like": lambda x, y, i: wherry.full_like(x, 3) * y + wherry.zeros_like(y),
    "sum": lambda x, y, i: x.sum(0) * y.sum(),
    "mean": lambda x, y, i: x.mean(1, keepdim=True) * y.mean(),
    "extremes": lambda x, y, i: y.max(0) * y.min() + y.argmax(0).astype("float64"),
    "any": lambda x, y, i: wherry.where((x > 0).any(0) & (y < 5).all(), y, x),
    "matmul": lambda x, y, i: x @ y.T,
    "matmul vector": lambda x, y, i: x @ y[0] + y[0] @ y[1],
    "matmul batch": lambda x, y, i: wherry.stack([x, y]) @ y.T,
    "linear": lambda x, y, i: F.linear(x, y.T, y[:, 0]),
    "reshape": lambda x, y, i: x.reshape([-1, 2]) * y.reshape([2, -1]).T,
    "reshape copying a size": lambda x, y, i: x.reshape([0, 2, -1]),
    "flatten": lambda x, y, i: x.T.flatten() * y.flatten(),
    "squeeze": lambda x, y, i: x.unsqueeze([0, 2]).squeeze(0) * y[:1].squeeze(0),
    "expand": lambda x, y, i: x.expand([2, -1, -1]),
    "concat": lambda x, y, i: wherry.concat([x, y[1:], x]),
    "split": lambda x, y, i: wherry.split(x, 2, 1)[1] * wherry.split(y, [1, -1], 1)[0],
    "slice": lambda x, y, i: x[::-1, 1:] * y[-1, None, :-1],
    "assignment": lambda x, y, i: assigned(x, y),
    "diagonal": lambda x, y, i: x.diagonal(1),
    "diagonal_scatter": lambda x, y, i: x.diagonal_scatter(y.diagonal()),
    "index_select": lambda x, y, i: x.index_select(i[0], 1),
    "index_sample": lambda x, y, i: x.index_sample(i),
    "index_fill": lambda x, y, i: x.index_fill(i[0, :1], 0, y[0, 0]),
    "subscripts": lambda x, y, i: x[i[0], ::-1] * y[i[0], i[1], None] + y[x > 0].sum(),
    "scatter": lambda x, y, i: x.scatter(i[:, 0], y) + x.index_add(i[0], 1, y),
    "along an axis": lambda x, y, i: x.put_along_axis(i[:1], y.take_along_axis(i[:1], 0), 0),
    "sparse rows": lambda x, y, i: x.to_sparse_csr().scatter(i[:, 0], y.to_sparse_csr()).to_dense(),
    "softmax": lambda x, y, i: F.softmax(x, 0) + F.log_softmax(y),
    "activations": lambda x, y, i: F.relu6(y) + F.leaky_relu(y) * F.sigmoid(x),
    "dropout": lambda x, y, i: F.dropout(x) + F.dropout(y, axis=0),
    "cross_entropy": lambda x, y, i: F.cross_entropy(x, i[:, 0]),
    "soft cross_entropy": lambda x, y, i: F.cross_entropy(x, F.softmax(y), soft_label=True),
    "mse_loss": lambda x, y, i: F.mse_loss(x, y),
    "coo": lambda x, y, i: sparse.sin(x.to_sparse_coo(2)).to_dense(),
    "hybrid coo": lambda x, y, i: x.to_sparse_coo(1).to_sparse_csr().values(),
    "coalesce": lambda x, y, i: sparse.sparse_coo_tensor(i[0][None], y[0]).coalesce().values(),
    "mask_as": lambda x, y, i: sparse.mask_as(y, x.to_sparse_csr()).to_dense(),
    "spmm": lambda x, y, i: x.to_sparse_csr() @ y.T + y @ x.T.to_sparse_coo(2),
    "batched spmm": lambda x, y, i: wherry.stack([x, y]).to_sparse_csr() @ y.T,
    "sddmm": lambda x, y, i: sparse.masked_matmul(x, y.T @ y, x.to_sparse_csr()).values(),
}


def with_gradients(operation, x, y, i, differentiate):
    x.stop_gradient = y.stop_gradient = False
    out = operation(x, y, i)
    return [out, *(g for g in differentiate(out.sin(), [x, y]) if g is not None)]


@pytest.mark.parametrize("name", OPERATIONS)
def test_one_program_serves_every_shape(name):
    with building() as program:
        inputs = [static.data(n, [-1, -1], "int64" if n == "i" else "float64") for n in "xyi"]
        fetched = with_gradients(OPERATIONS[name], *inputs, static.gradients)
    for shape in [(3, 4), (7, 2)]:
        feed = {
            "x": thinned(sample(shape), 0.7),
            "y": sample(shape, seed=1),
            "i": sample(shape, "int64") % 2,
        }
        wherry.seed(0)
        expected = with_gradients(
            OPERATIONS[name],
            *map(tensor, feed.values()),
            lambda out, inputs: wherry.grad(out, inputs, allow_unused=True),
        )
        assert len(expected) > 1
        for optimize in (False, True):
            wherry.seed(0)
            results = run(program, feed, fetched, optimize)
            for variable, found, wanted in zip(fetched, results, expected, strict=True):
                assert_close(found, array(wanted), dtype_of(wanted))
                assert all(a in (-1, b) for a, b in zip(variable.shape, found.shape, strict=True))


@pytest.mark.parametrize("shapes", [((1, 3), (2, 1)), ((2, 3), (1, 1)), ((2, 3), (2, 3))])
def test_a_size_that_turns_out_to_be_one_broadcasts(shapes):
    with building() as program:
        x, y = (static.data(name, [-1, -1], "float64") for name in "xy")
        x.stop_gradient = y.stop_gradient = False
        grads = static.gradients(x.sin() * y, [x, y])
    a, b = map(sample, shapes)
    full = np.cos(a) * b, np.sin(a) * np.ones_like(b)
    for found, whole in zip(run(program, {"x": a, "y": b}, grads), full, strict=True):
        ones = tuple(d for d, size in enumerate(found.shape) if size == 1)
        assert_close(found, whole.sum(ones, keepdims=True))
    assert [g.shape for g in run(program, {"x": a, "y": b}, grads)] == [list(s) for s in shapes]
