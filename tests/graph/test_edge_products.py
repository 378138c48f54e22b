"""Messages on many edges, which run as sparse products on a pattern that is kept with the edges."""

from functools import cache

import numpy as np
import pytest
from fault_injection import ALL, check_in_turn
from numpy.testing import assert_allclose, assert_array_equal
from oracle import TOLERANCE, sample, tensor
from switches import composing, threads

import wherry
from wherry import _C, geometric, jit

pytestmark = pytest.mark.kernel

SOURCES, TARGETS, EDGES = 300, 350, 9000


@cache
def edges(listed="in no order"):
    """With repeats, unreached rows, and a hub at each end that is too long for one sum."""
    src, dst = np.random.default_rng(0).integers(0, SOURCES, (2, EDGES))
    src[:1100], dst[1000:2100] = 3, 5
    order = {"by source": src, "by target": dst, "in no order": -np.arange(EDGES)}[listed]
    return src[order.argsort(kind="stable")], dst[order.argsort(kind="stable")]


def send(x, y, src, dst, how="sum", op="mul"):
    if y is None:
        return geometric.send_u_recv(x, src, dst, how, TARGETS)
    return geometric.send_ue_recv(x, y, src, dst, op, how, TARGETS)


def with_gradients(x, y, src, dst, how="sum", op="mul"):
    leaves = [leaf for leaf in (x, y) if leaf is not None]
    out = send(x, y, src, dst, how, op)
    seed = tensor(sample(out.shape, seed=2)).astype(out.dtype)
    return [part.astype("float64").numpy() for part in (out, *wherry.grad(out, leaves, seed))]


def by_numpy(x, y, src, dst, how):
    weights = np.ones([len(src)] + [1] * (x.ndim - 1)) if y is None else y
    counts = np.bincount(dst, minlength=TARGETS).clip(1) if how == "mean" else np.ones(TARGETS)
    shares = 1 / counts[dst].reshape(-1, *[1] * (x.ndim - 1))
    out, dx = np.zeros((TARGETS, *x.shape[1:])), np.zeros(x.shape)
    g = sample(out.shape, seed=2)[dst] * shares
    np.add.at(out, dst, x[src] * weights * shares)
    np.add.at(dx, src, g * weights)
    axes = tuple(d for d in range(1, x.ndim) if weights.shape[d] == 1)
    return [out, dx, (g * x[src]).sum(axes, keepdims=True)][: 2 + (y is not None)]


def assert_near(found, expected, dtype="float32"):
    for ours, theirs in zip(found, expected, strict=True):
        assert_allclose(ours, theirs, atol=TOLERANCE[dtype] * np.abs(theirs).max())


@pytest.mark.parametrize("how", ["sum", "mean"])
@pytest.mark.parametrize(
    ("features", "weights", "dtype", "listed"),
    [
        ((8,), None, "float32", "by source"),
        ((2, 8), None, "float32", "by target"),
        ((40,), None, "float32", "in no order"),
        ((13,), None, "float64", "in no order"),
        ((32,), (1,), "float32", "by source"),
        ((11,), (1,), "float32", "by target"),
        ((70,), (1,), "float32", "in no order"),
        ((32,), (1,), "bfloat16", "in no order"),
        ((4, 16), (4, 1), "float32", "by source"),
        ((3, 5), (3, 1), "float64", "in no order"),
        ((19,), (19,), "float32", "in no order"),
    ],
)
def test_weighted_sums_and_their_gradients(features, weights, dtype, listed, how):
    x = sample((SOURCES, *features), dtype)
    y = weights and sample((EDGES, *weights), dtype, seed=1)
    src, dst = edges(listed)
    operands = tensor(x, dtype, grad=True), weights and tensor(y, dtype, grad=True)
    ends = tensor(src, "int32"), tensor(dst)
    with threads(1):
        first = with_gradients(*operands, *ends, how)
    assert_near(first, by_numpy(x, y, src, dst, how), dtype)
    with threads(3):
        second = with_gradients(*operands, *ends, how)
    for again, part in zip(second, first, strict=True):
        assert again.tobytes() == part.tobytes()


@pytest.mark.parametrize("how", ["max", "min"])
@pytest.mark.parametrize(
    ("width", "dtype", "listed"),
    [(8, "float32", "by source"), (45, "float32", "by target"), (19, "float64", "in no order")],
)
def test_extremes_keep_nan_and_infinities(width, dtype, listed, how):
    x, (src, dst) = sample((SOURCES, width), dtype), edges(listed)
    x[7, -1], x[8, 0], x[9, 0], x[:, 2] = (
        np.nan,
        np.inf,
        -np.inf,
        np.inf if how == "min" else -np.inf,
    )
    expected = np.zeros((TARGETS, width), dtype)
    expected[dst] = x[src]
    with np.errstate(invalid="ignore"):
        getattr(np, how + "imum").at(expected, dst, x[src])
    for count in 1, 3:
        with threads(count):
            found = send(tensor(x), None, tensor(src), tensor(dst), how)
        assert_array_equal(found.numpy(), expected)


def operands():
    x, y = sample((SOURCES, 16), "float32"), sample((EDGES, 1), "float32", seed=1)
    return tensor(x, grad=True), tensor(y, grad=True)


def bytes_allocated(work):
    _C.begin_fault_injection(ALL, 0)
    work()
    return _C.end_fault_injection()[1]


@pytest.mark.parametrize("axis", [0, 1])
def test_edges_are_sorted_once_though_their_views_are_new(axis):
    (x, _), pairs = operands(), tensor(np.stack(edges(), axis))

    def step():
        wherry.grad(send(x, None, *pairs.unbind(axis)), x)

    first, later = bytes_allocated(step), bytes_allocated(step)
    assert bytes_allocated(step) == later < first - 32 * EDGES  # coordinates, CSR and CSC


WRITES = {
    "an element": lambda index: index.__setitem__(slice(0, 4000), 17),
    "through a view": lambda index: index[2000:].fill_(1),
    "arithmetic": lambda index: index.clip_(0, 99),
    "set_value": lambda index: index.set_value(index.flip(0)),
    "in a trace": jit.to_static(lambda index: index.clip_(50, 60)),
}


@pytest.mark.parametrize("end", [0, 1])
@pytest.mark.parametrize("write", [*WRITES, "by another library"])
def test_a_write_to_either_index_is_noticed(write, end):
    (x, y), ends = operands(), [tensor(index) for index in edges()]
    with_gradients(x, y, *ends)
    if write in WRITES:
        WRITES[write](ends[end])
    else:
        shared = edges()[end].copy()
        ends[end] = wherry.from_dlpack(shared)
        with_gradients(x, y, *ends)
        shared[:4000] = 17
    arrays = (part.numpy() for part in (x, y, *ends))
    assert_near(with_gradients(x, y, *ends), by_numpy(*arrays, "sum"))


def test_the_same_edges_serve_both_directions_and_other_sizes():
    (x, _), (src, dst) = operands(), edges()
    ends = {id(index): tensor(index) for index in (src, dst)}
    for a, b, rows in (src, dst, 300), (dst, src, 300), (src, dst, 310), (src, src, 300):
        expected = np.zeros((rows, 16))
        np.add.at(expected, b, x.numpy()[a])
        found = geometric.send_u_recv(x, ends[id(a)], ends[id(b)], "sum", rows)
        assert_near([found.numpy()], [expected])


@pytest.mark.parametrize("listed", ["by source", "by target", "in no order"])
@pytest.mark.parametrize(("end", "bad"), [(0, SOURCES), (1, TARGETS), (0, -1), (1, 2**32)])
def test_an_index_out_of_range_is_reported(listed, end, bad):
    ends = [index.copy() for index in edges(listed)]
    ends[end][-1] = bad
    with pytest.raises(ValueError, match=f"index {bad} is out of range"):
        send(*operands(), *map(tensor, ends), "mean")


def test_second_derivatives_of_a_mean_are_those_of_the_composition():
    def curvature():
        x, y = operands()
        slopes = wherry.grad(
            send(x, y, *map(tensor, edges()), "mean") ** 2, [x, y], create_graph=True
        )
        return [g.numpy() for g in wherry.grad([s**2 for s in slopes], [x, y])]

    found = curvature()
    with composing():
        assert_near(found, curvature())


@pytest.mark.parametrize("listed", ["by source", "in no order"])
def test_any_allocation_may_fail(listed):
    x, y = operands()

    def work():
        out = send(x, y, *map(tensor, edges(listed)), "mean")
        return [out, *wherry.grad(out, [x, y])]

    assert check_in_turn(work) > 10
