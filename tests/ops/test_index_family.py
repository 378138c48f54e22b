"""The index family beyond the support table: in place, second derivatives, bad input and size."""

import numpy as np
import pytest
from oracle import (
    LAYOUTS,
    array,
    assert_close,
    assert_equal,
    check_gradients,
    layout_of,
    positions,
    sample,
    sparse_tensor,
    tensor,
    thinned,
)
from support_table import cells, rows_index, rows_order

import wherry
from wherry import sparse

pytestmark = pytest.mark.kernel

ALL_LAYOUTS = ["dense", *LAYOUTS]
X = thinned(sample((3, 4)), 0.6)
MASK = sample((3, 4), "bool")


def made(values, layout, grad=False):
    return (
        tensor(values, grad=grad) if layout == "dense" else sparse_tensor(values, layout, grad=grad)
    )


DIFFERENTIABLE = [
    pytest.param(row, layout, id=f"{row.name} {layout}")
    for row in rows_index.ROWS + rows_order.ROWS
    for layout in row.layouts
    if "backward" not in row.gaps and layout != "csr"
]


@pytest.mark.parametrize(("row", "layout"), DIFFERENTIABLE)
def test_second_derivatives(row, layout):
    pairs = zip(row.operands, cells.case_of(row, layout, "float64").arrays, strict=True)
    inputs = [made(values, cells.layout_in(operand, layout)) for operand, values in pairs]

    def slopes(*leaves):
        rest = iter(leaves)
        for leaf in leaves:
            leaf.stop_gradient = False
        arguments = [next(rest) if o.grad else x for o, x in zip(row.operands, inputs, strict=True)]
        found = wherry.grad(row.call(*arguments).to_dense().sin(), leaves, create_graph=True)
        return wherry.concat([slope.to_dense().flatten() for slope in found])

    check_gradients(slopes, *(x for o, x in zip(row.operands, inputs, strict=True) if o.grad))


# Each takes a method `f` of a 3 by 4 tensor, three indices `i` and 3 by 4 new values `v`.
INDEXED = {
    "scatter": lambda f, i, v: f(i, v),
    "scatter sum": lambda f, i, v: f(i, v, False),
    "scatter elements": lambda f, i, v: f(1, i[:, None], v),
    "scatter_nd_add": lambda f, i, v: f(i[:, None], v),
    "index_add": lambda f, i, v: f(i, 0, v, alpha=2),
    "index_fill": lambda f, i, v: f(i, 1, v[0, 0]),
    "index_put": lambda f, i, v: f([i, i], v[:, 0]),
    "index_put sum": lambda f, i, v: f([i], v[0], True),
    "put_along_axis": lambda f, i, v: f(i[:, None], v, 0),
    "put_along_axis mul": lambda f, i, v: f(i[None], v[:, :3], 1, "mul"),
    "put_along_axis amax": lambda f, i, v: f(i[None], v[:, :3], 1, "amax", False),
}
WRITERS = INDEXED | {
    "masked_fill": lambda f, i, v: f(tensor(MASK), v),
    "diagonal_scatter": lambda f, i, v: f(v[:, 0], 1),
    "fill_diagonal_tensor": lambda f, i, v: f(v[0, :2], -1),
    "select_scatter": lambda f, i, v: f(v[0], 0, -1),
    "slice_scatter": lambda f, i, v: f(v[:, :2], [1], [3], [0], [-2]),
}


@pytest.mark.parametrize("grad", [False, True])
@pytest.mark.parametrize("layout", ALL_LAYOUTS)
@pytest.mark.parametrize("name", WRITERS)
def test_in_place_equals_the_copy(name, layout, grad):
    results = []
    for suffix in ("", "_"):
        leaf, v = made(X, layout, grad), tensor(sample((3, 4), seed=1), grad=grad)
        x = leaf.clone()
        out = WRITERS[name](getattr(x, name.split()[0] + suffix), tensor([2, 0, -1]), v)
        assert (out is x) == (suffix == "_") and layout_of(out) == layout
        assert_equal(leaf, X)
        results.append([out, *(wherry.grad(out.to_dense().sin(), [leaf, v]) if grad else [])])
    for copied, changed in zip(*results, strict=True):
        assert_close(changed, array(copied))


@pytest.mark.parametrize("layout", ALL_LAYOUTS)
def test_where_in_place(layout):
    x = made(X, layout)
    assert wherry.where_(tensor(MASK), x, sparse_tensor(-X[::-1], "coo")) is x
    assert_equal(x, np.where(MASK, X, -X[::-1]))


@pytest.mark.parametrize("layout", ALL_LAYOUTS)
@pytest.mark.parametrize("name", INDEXED)
def test_a_bad_index_writes_nothing(name, layout):
    x, method = made(X, layout), name.split()[0]
    for index, error, text in [
        ([0, 1, 4], IndexError, "index 4"),
        ([0, -5, 1], IndexError, "index -5"),
        ([0.0, 1, 2], ValueError, "float32"),
    ]:
        with pytest.raises(error, match=text):
            INDEXED[name](getattr(x, method + "_"), tensor(index), wherry.ones([3, 4], "float64"))
        assert_equal(x, X)


@pytest.mark.parametrize("layout", ALL_LAYOUTS)
@pytest.mark.parametrize("name", WRITERS)
def test_a_leaf_that_needs_a_gradient_cannot_change(name, layout):
    x = made(X, layout, grad=True)
    with pytest.raises(ValueError, match="leaf"):
        WRITERS[name](getattr(x, name.split()[0] + "_"), tensor([2, 0, 1]), tensor(X + 1))
    assert_equal(x, X)


BAD = [
    (lambda x: x.gather(tensor([3])), IndexError, "gather.*index 3.*axis 0.*size 3"),
    (lambda x: x.gather(tensor([[0, 1]])), ValueError, r"gather.*\[1, 2\]"),
    (lambda x: x.gather_nd(tensor([[0, 4]])), IndexError, "index 4.*axis 1"),
    (lambda x: x.gather_nd(tensor([[0, 0, 0]])), ValueError, r"gather_nd.*\[1, 3\]"),
    (lambda x: x.scatter_(tensor([0]), x[:1, :3]), ValueError, r"\[1, 3\].*\[1, 4\]"),
    (lambda x: x.scatter_(tensor([0]), x[:1].astype("int32")), TypeError, "float64.*int32"),
    (lambda x: x.scatter_(tensor([0, 3]), x[:2] * 0), IndexError, "index 3"),
    (lambda x: x.index_add_(tensor([0]), 2, x), ValueError, "index_add_.*axis 2"),
    (lambda x: x.index_add_(tensor([0]), 0, x), ValueError, r"\[3, 4\].*\[1, 4\]"),
    (lambda x: x.index_put_([], 1), ValueError, "index_put_.*indices"),
    (lambda x: x.index_put_([None], 1), ValueError, "index_put_.*indices"),
    (lambda x: x.index_put_([tensor([0, 1]), tensor([0, 1, 2])], 1), ValueError, "broadcast"),
    (lambda x: x.take_along_axis(tensor([0]), 0), ValueError, "indices must be 2-D"),
    (lambda x: x.take_along_axis(tensor([[0]]), 2), AssertionError, "axis 2"),
    (lambda x: x.take_along_axis(tensor([[0] * 5]), 0, False), RuntimeError, r"\[1, 5\]"),
    (lambda x: x.put_along_axis_(tensor([[0]]), 1, 0, "sum"), ValueError, "reduce.*'sum'"),
    (
        lambda x: x.put_along_axis_(tensor([[0, 0]]), tensor([[1.0]]), 0, broadcast=False),
        RuntimeError,
        "cover",
    ),
    (lambda x: x.masked_select(x), TypeError, "mask must be bool"),
    (lambda x: x.masked_select(tensor(MASK.T)), ValueError, r"masked_select.*\[4, 3\]"),
    (lambda x: x.masked_fill_(tensor(MASK.T), 1), ValueError, r"\[4, 3\]"),
    (lambda x: x.masked_fill_(tensor([MASK, MASK]), 1), ValueError, r"\[2, 3, 4\]"),
    (lambda x: wherry.where(tensor(MASK), x), ValueError, "both"),
    (lambda x: wherry.where_(tensor(MASK), 1.0, x), ValueError, "where_"),
    (lambda x: x.select_scatter_(tensor(X[0]), 1, 0), RuntimeError, r"\[3\].*\[4\]"),
    (lambda x: x.select_scatter_(tensor(X[0]), 0, 3), IndexError, "index 3"),
    (lambda x: x.slice_scatter_(x, [0], [0], [2], [1]), ValueError, r"\[3, 4\]"),
    (lambda x: x.slice([0, 0], [0, 0], [1, 1]), ValueError, "distinct"),
    (lambda x: x.fill_diagonal_tensor_(tensor(X[0])), AssertionError, r"\[4\].*\[3\]"),
    (lambda x: x[tensor([True, False])], IndexError, r"mask of shape \[2\]"),
    (lambda x: x[[0], [0], [0]], IndexError, "too many"),
    (lambda x: x.index_select(tensor([0]), axis=0, dim=0), ValueError, "axis or dim"),
    (lambda x: x.scatter_(0, tensor([[0]])), TypeError, "src"),
]


@pytest.mark.parametrize("layout", ALL_LAYOUTS)
@pytest.mark.parametrize(("call", "error", "text"), BAD)
def test_bad_input(call, error, text, layout):
    x = made(X, layout)
    with pytest.raises(error, match=text):
        call(x)
    assert_equal(x, X)


@pytest.mark.parametrize("layout", ALL_LAYOUTS)
@pytest.mark.parametrize("include_self", [True, False])
@pytest.mark.parametrize(
    ("reduce", "combine"),
    [("add", np.sum), ("mul", np.prod), ("mean", np.mean), ("amax", np.max), ("amin", np.min)],
)
def test_combining_into_a_corner(reduce, combine, include_self, layout):
    index, values = np.array([[2, 0], [2, 1], [2, 0]]), sample((4, 3), seed=1)
    expected = X.copy()
    for row, column in np.ndindex(3, 2):
        if new := list(values[:3, column][index[:, column] == row]):
            expected[row, column] = combine(new + [X[row, column]] * include_self)

    def put(x, v):
        return x.put_along_axis(tensor(index), v, 0, reduce, include_self, broadcast=False)

    assert_close(put(made(X, layout), tensor(values)), expected)
    check_gradients(put, made(X, layout), values)


def test_equal_extremes_share_the_gradient_and_zero_factors_get_theirs():
    def slopes(values, *how):
        x, v = tensor([2.0, 2.0], grad=True), tensor(values, grad=True)
        return wherry.concat(wherry.grad(x.put_along_axis(tensor([1, 1]), v, 0, *how), [x, v]))

    assert_close(slopes([2.0, 2.0], "amax"), [1, 1 / 3, 1 / 3, 1 / 3])
    assert_close(slopes([2.0, 2.0], "amin", False), [1, 0, 0.5, 0.5])
    assert_equal(slopes([0.0, 3.0], "mul"), [1, 0, 6, 0])
    assert_equal(slopes([0.0, 0.0], "mul"), [1, 0, 0, 0])


def test_an_integer_mean_rounds_down():
    assert_equal(
        tensor([2, 5]).put_along_axis(tensor([0, 0]), tensor([-7, -9]), 0, "mean"), [-5, 5]
    )


@pytest.mark.parametrize("mask_layout", ALL_LAYOUTS)
@pytest.mark.parametrize("layout", ALL_LAYOUTS)
def test_masks_and_operands_broadcast(layout, mask_layout):
    for values, bits in [(X, MASK[:, :1]), (X[:1], MASK), (X, np.stack([MASK, ~MASK]))]:
        x, mask = made(values, layout), made(bits, mask_layout)
        full, picks = np.broadcast_arrays(values, bits)
        assert_equal(x.masked_select(mask), full[picks])
        for number in (0, 7):
            assert_equal(x.masked_fill(mask, number), np.where(bits, number, values))
            assert_equal(wherry.where(mask, x, number), np.where(bits, values, number))
    index = np.array([[1], [2]])
    assert_equal(made(X[:1], layout).take_along_axis(tensor(index), 1), X[0, index])


@pytest.mark.parametrize("layout", ALL_LAYOUTS)
def test_an_empty_index(layout):
    x, none = made(X, layout), wherry.zeros([0], "int64")
    assert_equal(x.gather(none, 1), X[:, :0])
    assert_equal(x.gather_nd(none.reshape([-1, 2])), np.zeros(0))
    assert_equal(x.gather_nd(wherry.zeros([2, 0], "int64")), [X, X])
    assert_equal(x.scatter(none, x), X)
    assert_equal(x.index_add(none, 0, x[:0]), X)
    assert_equal(x.put_along_axis(none[None], 1, 1, "mean"), X)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_stored_zero_is_not_nonzero(layout):
    x = sparse_tensor(np.array([[0, 1.0], [2, 3]]), layout).with_values(tensor([5, 0, np.nan]))
    assert [axis.tolist() for axis in wherry.where(x)] == [[0, 1], [1, 1]]


@pytest.mark.parametrize("layout", ALL_LAYOUTS)
@pytest.mark.parametrize(("shape", "wrap"), [((7, 3), True), ((7, 3), False), ((2, 2, 2), False)])
def test_fill_diagonal(shape, wrap, layout):
    values = thinned(sample(shape))
    x = made(values, layout)
    np.fill_diagonal(values, 9, wrap)
    assert_equal(x.fill_diagonal_(9, wrap=wrap), values)


def test_pytorchs_spellings():
    x, i = tensor(X), tensor([2, 0])
    assert_equal(x.gather(1, i[:, None]), X[[0, 1], [2, 0]][:, None])
    assert_equal(wherry.gather(input=x, dim=0, index=i[None]), X[[2, 0], [0, 1]][None])
    assert_equal(wherry.zeros(2, 3).scatter(1, i[:, None], value=4), [[0, 0, 4], [4, 0, 0]])
    assert_equal(x.index_select(1, i), X[:, [2, 0]])
    assert_equal(wherry.index_select(input=x, dim=1, index=i), X[:, [2, 0]])
    assert_equal(wherry.zeros(3).index_add(0, i, source=wherry.ones(2), alpha=2), [2, 0, 2])
    assert_equal(wherry.where(x > 0, input=x, other=-x), abs(X))
    assert_equal(wherry.diagonal(input=x, offset=1, dim1=1, dim2=0), X.diagonal(-1))
    assert_equal(x.reshape(2, 6).transpose(0, -1), X.reshape(2, 6).T)
    assert_equal(wherry.concat(tensors=[x, x], dim=1), np.hstack([X, X]))
    assert not wherry.ones(size=[2], device="cpu", requires_grad=True).stop_gradient


def test_out_takes_the_result_and_its_history():
    x, out = tensor([3.0, 5.0], grad=True), wherry.empty([3], requires_grad=True)
    assert wherry.index_select(x, tensor([1, 1, 0]), out=out) is out
    out.backward()
    assert_equal(out, [5, 5, 3])
    assert_equal(x.grad, [1, 2])
    pair = wherry.empty([1]), wherry.empty([1], "int64")
    assert wherry.topk(x, 1, out=pair).indices is pair[1] and pair[0].item() == 5


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_matrix_too_large_to_be_dense(layout):
    """Even 2,000 of its rows would take 160 GB."""
    n, count = 10**7, 2000
    rng = np.random.default_rng(0)
    rows, columns = (
        np.sort(rng.choice(n, count, replace=False)),
        rng.choice(n, count, replace=False),
    )
    values = tensor(sample(count, low=1), grad=True)
    x = sparse.sparse_coo_tensor(np.stack([rows, columns]), values, [n, n])
    x = x.to_sparse_csr() if layout == "csr" else x
    i, j, numbers = tensor(rows), tensor(columns), values.numpy()

    def check(out, shape, where, stored, slope):
        assert (layout_of(out), out.shape) == (layout, shape)
        out, order = sparse.drop_zeros(out).to_sparse_coo(2), np.lexsort(where[::-1])
        assert_equal(tensor(positions(out)), np.stack(where)[:, order])
        assert_close(out.values(), stored[order])
        assert_equal(wherry.grad(out.values(), values, retain_graph=True)[0], slope + 0 * numbers)

    steps, odd = np.arange(count), np.arange(count) % 2
    check(x[i], [count, n], [steps, columns], numbers, 1)
    check(x.index_select(j, 1), [n, count], [rows, steps], numbers, 1)
    check(x[i][:, j][::-1], [count, count], [steps[::-1], steps], numbers, 1)
    check(x.index_add(j, 1, x[:, j]), [n, n], [rows, columns], 2 * numbers, 2)
    check(x.scatter(i, x.gather(i)[::-1]), [n, n], [rows[::-1], columns], numbers, 1)
    check(x.index_put([i, j], values, True), [n, n], [rows, columns], 2 * numbers, 2)
    kept = [n, n], [rows[1::2], columns[1::2]], numbers[1::2], odd
    check(x.index_fill(j[::2], 1, 0), *kept)
    check(x.masked_fill(x.index_fill(i[1::2], 0, 0).astype("bool"), 0), *kept)
    y = x.clone()
    y[i[::2]] = 0
    check(y, *kept)
    y[i] = x[i]
    y[: n // 2] = 0
    y[: n // 2] = x[: n // 2]
    check(y, [n, n], [rows, columns], numbers, 1)
    for read in (
        x[i, j],
        x.gather_nd(x.nonzero()),
        x[x.astype("bool")],
        x.masked_select(x.astype("bool")),
    ):
        assert_equal(read, numbers)


def test_a_shape_past_64_bits_is_selected_from_or_refused():
    n = 2**40
    x = sparse.sparse_coo_tensor([[5, n - 1], [n - 2, 7]], [1.0, 2.0], [n, n])
    assert x[[-1, 5]].indices().tolist() == [[0, 1], [7, n - 2]]
    assert x[:, [7]].indices().tolist() == [[n - 1], [0]]
    assert x[5, -2].item() == 1
    with pytest.raises(ValueError, match="too large"):
        x[[5], [7]] = 1
