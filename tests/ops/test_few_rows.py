"""Touching a few rows of a large table costs those rows, and gives what NumPy gives."""

import numpy as np
import pytest
from fault_injection import attempt, refusals
from oracle import array, assert_equal, tensor

import wherry
from wherry import _C, jit, nn
from wherry.nn import functional as F

ROWS, WIDTH = 640, 6
IDS = np.array([7, -1, 7, 300, 12])
ALONG = np.array([[3, 9, 9, -2, 0, 3], [3, 8, 9, 1, -ROWS, 4]])
COLUMNS = np.arange(WIDTH)


def whole_numbers(*shape, seed=0):
    return np.random.default_rng(seed).integers(1, 4, shape).astype(float)


def assign(key):
    def write(x, values):
        x[key] = values

    return write, write


def with_ufunc(ufunc, key, first=None):
    def write(x, values):
        if first is not None:
            x[key] = first
        ufunc.at(x, key, values)

    return write


def along(reduce, reference, columns=WIDTH, **options):
    index = wherry.to_tensor(ALONG[:, :columns])
    return (
        (2, columns),
        lambda x, v: x.put_along_axis_(index, v, 0, reduce, broadcast=False, **options),
        reference,
    )


ids, lanes = wherry.to_tensor(IDS), (ALONG, COLUMNS)
WRITES = {
    "a row": ((WIDTH,), *assign(5)),
    "a slice": ((2, 1), *assign(np.s_[4:6, ::2])),
    "rows": ((5, WIDTH), *assign(IDS)),
    "parts of rows": ((5, 2), *assign((IDS, slice(1, 5, 2)))),
    "columns of a part": ((), *assign((slice(2, 9), IDS % 2))),
    "elements": ((5,), *assign((IDS, IDS % WIDTH))),
    "index_add_": ((5, WIDTH), lambda x, v: x.index_add_(ids, 0, v), with_ufunc(np.add, IDS)),
    "index_put_": ((5, WIDTH), lambda x, v: x.index_put_([ids], v, True), with_ufunc(np.add, IDS)),
    "scatter_": ((5, WIDTH), lambda x, v: x.scatter_(ids, v, False), with_ufunc(np.add, IDS, 0)),
    "scatter_nd_add_": (
        (5, WIDTH),
        lambda x, v: x.scatter_nd_add_(ids[:, None], v),
        with_ufunc(np.add, IDS),
    ),
    "along": along("assign", assign(lanes)[0]),
    "along, adding": along("add", with_ufunc(np.add, lanes)),
    "along, anew": along("add", with_ufunc(np.add, lanes, 0), include_self=False),
    "along, multiplying": along("mul", with_ufunc(np.multiply, lanes)),
    "along, in a corner": along("add", with_ufunc(np.add, (ALONG[:, :3], COLUMNS[:3])), 3),
}
READS = {
    "rows": IDS,
    "a row": 5,
    "parts of rows": (IDS, slice(1, 5, 2)),
    "elements": (IDS, IDS % WIDTH),
    "a block": (IDS[:, None], COLUMNS[:2]),
}


def slopes(function, x, at):
    """Exact, since the functions are linear in each element."""
    found = np.zeros(x.shape)
    for position in at:
        x[position] += 1
        found[position] = function()
        x[position] -= 1
        found[position] -= function()
    return found


@pytest.mark.parametrize("recorded", [False, True])
@pytest.mark.parametrize("strided", [False, True])
@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize("name", WRITES)
def test_writes_and_their_gradients(name, dtype, strided, recorded):
    shape, write, reference = WRITES[name]
    start, values = whole_numbers(ROWS, WIDTH), whole_numbers(*shape, seed=1)
    weights = whole_numbers(ROWS, WIDTH, seed=2)

    def written():
        reference(x := start.copy(), values)
        return x

    leaf, given = (
        tensor(start.T if strided else start, dtype, recorded),
        tensor(values, dtype, recorded),
    )
    x = leaf.clone().T if strided else leaf.clone()
    write(x, given)
    assert_equal(x, written())
    if recorded:
        (x * tensor(weights, dtype)).sum().backward()
        loss = lambda: (written() * weights).sum()  # noqa: E731
        assert_equal(given.grad, slopes(loss, values, np.ndindex(*shape)))
        rows = [*range(13), 300, -2, -1]
        expected = slopes(loss, start, ((i, j) for i in rows for j in COLUMNS))
        np.testing.assert_array_equal(
            array(leaf.grad.T if strided else leaf.grad)[rows], expected[rows]
        )


@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize(
    "view", [lambda x: x, lambda x: x[::-1, ::-1], lambda x: x.reshape([WIDTH, -1]).T]
)
def test_many_reads_and_their_gradient(view, dtype):
    start = whole_numbers(ROWS, WIDTH)
    x, expected, terms = tensor(start, dtype, True), np.zeros(start.shape), []
    for key in [*READS.values()] * 2:
        part = view(x)[key]
        assert_equal(part, view(start)[key])
        weights = whole_numbers(*part.shape, seed=len(terms))
        terms.append((part * tensor(weights, dtype)).sum())
        np.add.at(view(expected), key, weights)
    sum(terms).backward()
    assert_equal(x.grad, expected)


@pytest.mark.parametrize("name", ["rows", "parts of rows", "elements", "index_add_", "scatter_"])
def test_a_failed_write_changes_nothing(name):
    shape, write, _ = WRITES[name]
    leaf = tensor(whole_numbers(299, WIDTH), "bfloat16", True)
    x = leaf.clone()
    with pytest.raises(IndexError, match="300"):
        write(x, tensor(whole_numbers(*shape), "bfloat16", True))
    x.backward()
    assert_equal(x, array(leaf))
    assert_equal(leaf.grad, np.ones(x.shape))


@pytest.mark.parametrize("name", ["a slice", "parts of rows", "index_add_", "along, multiplying"])
def test_a_write_without_memory_changes_nothing(name):
    shape, write, _ = WRITES[name]
    leaf, values = (
        tensor(whole_numbers(ROWS, WIDTH), "float16", True),
        tensor(whole_numbers(*shape), "float16", True),
    )
    for granted, refused in refusals():
        x = leaf.clone()
        if not attempt(lambda x=x: write(x, values), granted, refused)[0]:
            break
        assert_equal(x, array(leaf))
        assert_equal(wherry.grad(x, leaf)[0], np.ones(x.shape))
    assert granted > 3


def bytes_taken(job):
    _C.begin_fault_injection(0, 0)
    try:
        job()
    finally:
        _, size, _ = _C.end_fault_injection()
    return size


@pytest.mark.parametrize("wrap", [lambda job: job, jit.to_static], ids=["eager", "to_static"])
@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_nothing_takes_memory_like_the_table(dtype, wrap):
    """But for the table's dense gradient, of which one pass has a few copies however many uses."""
    leaf = wherry.ones([200_000, WIDTH], dtype)
    table_bytes = leaf.size * 4
    for recorded in False, True:
        leaf.stop_gradient = not recorded
        x, terms = leaf.clone(), []

        def touch(x=x, terms=terms, recorded=recorded):
            assert x.item(3, 4) == x.item(22) == 1
            for key in [*READS.values()] * 3:
                terms.append(x[key].sum() + x[:, 1:][ids].sum() + x.gather(ids).sum())
            for name, (shape, write, _) in WRITES.items():
                if "multiplying" not in name:
                    write(x, tensor(np.ones(shape), dtype, recorded))
            terms.append(x[IDS].sum())

        assert bytes_taken(wrap(touch)) < table_bytes / 3
    assert bytes_taken(sum(terms).backward) < 4 * table_bytes


@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize(
    "view", [lambda x: x[1:, 1:], lambda x: x[::-2, ::-1], lambda x: x.reshape([WIDTH, -1]).T]
)
def test_elements_of_a_strided_table_cost_those_elements(view, dtype):
    start = whole_numbers(100_000, WIDTH)
    table, points = tensor(start, dtype), (IDS, IDS % 5)
    x = view(table)

    def touch():
        for key in points, (IDS, 2), (-3, IDS % 5), (IDS[:, None], COLUMNS[:2]):
            assert_equal(x[key], view(start)[key])
            x[key] = view(start)[key] = view(start)[key] + 1
        x.index_put_([*map(wherry.to_tensor, points)], wherry.ones([5], dtype), True)
        np.add.at(view(start), points, 1)

    assert bytes_taken(touch) < start.size / 2
    assert_equal(table, start)
    repeated = wherry.from_dlpack(np.broadcast_to(np.ones(WIDTH, dtype), start.shape))
    with pytest.raises(ValueError, match="repeats its elements"):
        repeated.index_put_([*map(wherry.to_tensor, points)], wherry.ones([5], dtype), True)


def test_item_takes_positions_as_numpy_does():
    values = np.arange(24).reshape(2, 3, 4)
    x = wherry.to_tensor(values).transpose([2, 0, 1])
    for position in (5,), (-1,), (3, 1, -2), ((1, 0, 2),):
        assert x.item(*position) == values.transpose(2, 0, 1).item(*position)
    with pytest.raises(IndexError, match="24"):
        x.item(24)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_many_sparse_lookups_sum_to_one_sparse_gradient(dtype):
    table, batches = (
        wherry.ones([5000, 2], dtype),
        np.random.default_rng(0).integers(0, 50, (37, 4)),
    )
    table.stop_gradient = False
    sum(
        F.embedding(wherry.to_tensor(batch), table, sparse=True).sum() for batch in batches
    ).backward()
    assert table.grad.is_sparse()
    assert_equal(table.grad.to_dense()[:, 0], np.bincount(batches.ravel(), minlength=5000))


def test_a_row_that_is_read_very_often_gets_all_its_gradient():
    table = tensor(np.ones((ROWS, 1), np.float32), grad=True)
    first = wherry.to_tensor([0])
    parts = [table.gather(first) for _ in range(20_000)]
    wherry.concat(parts).backward(wherry.full([len(parts), 1], 0.1))
    assert table.grad.item(0) == pytest.approx(2000, rel=1e-6)


def test_a_list_of_layers_looks_at_none_but_the_one_asked_for(monkeypatch):
    layers = nn.LayerList([nn.ReLU()])
    added = [nn.ReLU() for _ in range(5)]
    with monkeypatch.context() as patch:
        patch.setattr(type(layers._sub_layers), "items", None)
        for count, layer in enumerate(added, 2):
            assert layers.append(layer)[-1] is layer is layers[count - 1]
            assert len(layers) == count
    layers[1] = None
    layers.extra = added[0]
    delattr(layers, "0")
    assert [layers[i] for i in range(len(layers))] == [*added[1:], added[0]] == list(layers)
