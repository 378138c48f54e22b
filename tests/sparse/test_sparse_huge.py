"""No operation or gradient builds the dense matrix, and none wraps round past 2^63 elements."""

import gc
import os

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose
from oracle import array, nonzeros, positions, tensor
from programs import building, run

import wherry
from wherry import _C, sparse, static
from wherry.sparse.nn import functional as F

N = 10**7

# Each takes two sparse matrices and a dense column, and reads no size.
OPERATIONS = {
    "sin": lambda x, y, d: sparse.sin(x),
    "add": lambda x, y, d: x + y,
    "multiply": lambda x, y, d: x * y,
    "divide": lambda x, y, d: x / (x + y),
    "sum": lambda x, y, d: sparse.sum(x),
    "mean": lambda x, y, d: sparse.mean(x, 0),
    "max": lambda x, y, d: sparse.max(x, 1),
    "norm": lambda x, y, d: wherry.linalg.norm(x, axis=1),
    "softmax": lambda x, y, d: F.softmax(x, 0),
    "transpose": lambda x, y, d: x.T,
    "slice": lambda x, y, d: sparse.slice(x, [0, 1], [1, 1], [2**62, 2**62]),
    "concat": lambda x, y, d: sparse.concat([x, y], 1),
    "drop_zeros": lambda x, y, d: sparse.drop_zeros(x),
    "dropout": lambda x, y, d: F.dropout(x, 1e-9),
    "mask_as": lambda x, y, d: sparse.mask_as(x, y),
    "sparse by sparse": lambda x, y, d: x @ y,
    "addmm": lambda x, y, d: sparse.addmm(x, x, y),
    "normalize": lambda x, y, d: wherry.nn.functional.normalize(x, 1, 0),
    "above the mean": lambda x, y, d: x * (x > x.mean(1, keepdim=True)).astype(x.dtype),
    "one element": lambda x, y, d: x[1, -1],
    "rows": lambda x, y, d: x[ends()],
    "columns": lambda x, y, d: x[:, ends()],
    "by a sparse vector": lambda x, y, d: x @ y[1],
    "a block": lambda x, y, d: x[ends()[:, None], ends()],
    "triu": lambda x, y, d: x.triu(),
}
# These number the elements, so there must be fewer than 2^63.
NEED_ROOM = {
    "reshape": lambda x, y, d: x.reshape([2, -1]),
    "stack": lambda x, y, d: wherry.stack([x, y] * 6),
    "expand": lambda x, y, d: x.expand([2, -1, -1]),
    "batched product": lambda x, y, d: wherry.stack([x, y]) @ wherry.stack([y, x]),
    "elements": lambda x, y, d: x[ends(), ends().flip(0)],
    "gather_nd": lambda x, y, d: wherry.gather_nd(x, ends()[None]),
    "where": lambda x, y, d: wherry.where(x > 2, x, y),
    "index_put": lambda x, y, d: wherry.index_put(x, (ends(), ends()), wherry.ones([2])),
    "scatter": lambda x, y, d: wherry.scatter(x, ends()[:1], y[:1]),
}
NEED_A_COLUMN = {
    "scaling": lambda x, y, d: x * d / d.T,
    "sparse by dense": lambda x, y, d: x @ d,
    "dense by sparse": lambda x, y, d: d.T @ x,
    "masked_matmul": lambda x, y, d: sparse.masked_matmul(d, d.T, x) + x,
}
EVERY = OPERATIONS | NEED_ROOM | NEED_A_COLUMN


def ends():
    return wherry.to_tensor([1, -1])


def operands(size, layout="coo"):
    """Return two matrices with entries on lines 0, 1 and the last; unsorted, with a duplicate."""
    last = size - 1
    x = sparse.sparse_coo_tensor(
        [[last, 0, 1, last], [1, last, last, 1]], [1.0, 2, 3, 4], [size] * 2
    )
    y = sparse.sparse_coo_tensor([[last, 1, 0], [last, last, 0]], [5.0, 6, 7], [size] * 2)
    x, y = (z.to_sparse_csr() if layout == "csr" else z for z in (x, y))
    x.stop_gradient = y.stop_gradient = False
    return x, y


def outcome(name, size, layout="coo"):
    """Return the nonzeros of the result and of the gradient, which `size` does not change."""
    x, y = operands(size, layout)
    d = wherry.full([size, 1], 2.0) if name in NEED_A_COLUMN else None
    out = EVERY[name](x, y, d)
    out.backward()
    assert x.grad.is_sparse() and x.grad.nnz() == 3
    return np.concatenate([nonzeros(out), array(x.grad.values())])


@pytest.mark.parametrize("name", EVERY)
def test_only_a_dense_operand_makes_the_lines_take_memory(name):
    size, layout, room = (N, "coo", 2**30) if name in NEED_A_COLUMN else (10**9, "csr", 2**20)
    expected = outcome(name, 4, layout)
    gc.collect()
    _C.take_peak_bytes()
    resting = _C.take_peak_bytes()
    assert_allclose(outcome(name, size, layout), expected, 1e-6)
    # Under ASan the allocator that counts bytes is bypassed.
    if "libasan" not in os.environ.get("LD_PRELOAD", ""):
        assert _C.take_peak_bytes() - resting < room


@pytest.mark.parametrize("name", OPERATIONS)
def test_a_shape_of_more_than_2_to_the_63_elements_works(name):
    assert_allclose(outcome(name, 2**40), outcome(name, 4), 1e-6)


@pytest.mark.parametrize("name", NEED_ROOM)
def test_or_is_refused_by_name(name):
    with pytest.raises(ValueError, match=r"^\w+: .*too large"):
        outcome(name, 2**62)


def test_entries_far_apart_keep_their_positions():
    x, y = operands(2**40)
    last = 2**40 - 1
    assert positions(x.T + y).tolist() == [[0, 1, last, last, last], [0, last, 0, 1, last]]
    with pytest.raises(ValueError, match="concat: "):
        sparse.concat(operands(2**62))


@pytest.mark.parametrize("spacing", [1, 10**6])
def test_a_product_of_many_entries_agrees_with_scipy(spacing):
    a, b = (scipy.sparse.random(900, 900, 0.02, "csr", random_state=seed) for seed in (0, 1))
    x, y = (
        sparse.sparse_coo_tensor(
            np.stack(m.nonzero()) * spacing, tensor(m.data), [900 * spacing] * 2
        )
        for m in (a, b)
    )
    x.stop_gradient = y.stop_gradient = False
    out = x @ y
    out.backward()
    out, dx, dy = (array(z[::spacing, ::spacing]) for z in (out, x.grad, y.grad))
    assert_allclose(out, (a @ b).toarray())
    assert_allclose(dx, (a != 0).toarray() * np.asarray(b.sum(1)).T)
    assert_allclose(dy, (b != 0).toarray() * np.asarray(a.sum(0)).T)


def test_a_comparison_with_each_rows_mean_stores_no_more_than_its_operand():
    a = sparse.eye(10**6)
    means = a.mean(1, keepdim=True)
    assert (a > means).values().tolist() == (means < a).values().tolist() == [True] * 10**6


@pytest.mark.parametrize("name", ["stack", "expand", "elements", "where"])
def test_a_saved_program_takes_as_large_a_shape(name, tmp_path):
    x, y = (z.detach() for z in operands(10**9))
    feed = {"indices": x.indices(), "values": x.values()}
    operation = (lambda x, y, d: wherry.stack([x, y])) if name == "stack" else NEED_ROOM[name]
    with building():
        inputs = static.data("indices", [2, -1], "int64"), static.data("values", [-1], "float32")
        fed = sparse.sparse_coo_tensor(*inputs, x.shape)
        executor = static.Executor()
        static.save_inference_model(tmp_path / "m", inputs, [operation(fed, y, None)], executor)
        program, _, fetched = static.load_inference_model(tmp_path / "m", executor)
        for densify in fed.to_dense, lambda: static.data("dense", x.shape):
            with pytest.raises(ValueError, match="too large for a dense tensor"):
                densify()
    (out,), expected = run(program, feed, fetched), operation(x, y, None)
    assert out.shape == expected.shape
    assert nonzeros(out).tolist() == nonzeros(expected).tolist() != []
