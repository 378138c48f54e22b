"""The dense and index kernels of a device, at sizes that take each of their paths.

Most operands are small whole numbers, whose sums are exact in any order.
"""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import array, assert_close, sample, tensor, whole

import wherry
from wherry.nn import functional


@pytest.fixture
def put(device):
    def put(values, dtype=None, grad=False):
        values = np.asarray(values)
        x = tensor(values, dtype or ("float32" if values.dtype == float else None)).to(device)
        x.stop_gradient = not grad
        return x

    return put


# Gather and scatter


def indices(kind, count, size):
    rng = np.random.default_rng(0)
    if kind == "unique":
        return rng.permutation(size)[:count]
    if kind == "repeated":  # half of them name one place
        return np.where(rng.random(count) < 0.5, size // 2, rng.zipf(1.5, count) % size)
    drawn = rng.integers(0, size, count)
    return np.sort(drawn) if kind == "sorted" else drawn - size * (rng.random(count) < 0.5)


KINDS = ["unique", "sorted", "repeated", "negative"]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("shape", "axis"),
    [
        ((6000,), 0),
        ((3000, 7), 0),
        ((1500, 16), 0),
        ((100, 260), 0),
        ((3, 900, 5), 1),
        ((9, 999), 1),
    ],
)
def test_slices_are_read_added_and_filled(put, shape, axis, kind):
    index = indices(kind, shape[axis] * 3 // 4, shape[axis])
    at = (slice(None),) * axis + (index,)
    base = np.arange(np.prod(shape), dtype=float).reshape(shape)
    updates = whole(base[at].shape)
    sums, filled = np.zeros(shape), base.copy()
    np.add.at(sums, at, updates)
    filled[at] = -1
    x, positions = put(base, grad=True), put(index, "int32" if axis else "int64")

    read = x.index_select(positions, axis)
    read.backward(put(updates))

    assert_array_equal(read.numpy(), base[at])
    assert_array_equal(x.grad.numpy(), sums)
    assert_array_equal(x.index_add(positions, axis, put(updates)).numpy(), base + sums)
    assert_array_equal(put(base).index_add_(positions, axis, put(updates)).numpy(), base + sums)
    assert_array_equal(x.index_fill(positions, axis, -1).numpy(), filled)
    assert_array_equal(put(base).index_fill_(positions, axis, -1).numpy(), filled)


@pytest.mark.parametrize("kind", KINDS[:3])
@pytest.mark.parametrize("width", [1, 7, 64])
def test_the_last_write_wins_and_gets_the_gradient(put, width, kind):
    index = indices(kind, 450, 500)
    base, rows = whole((500, width)), np.arange(450.0 * width).reshape(450, width)
    expected, last = base.copy(), {}
    for position, row in enumerate(index):
        expected[row], last[row] = rows[position], position
    updates = put(rows, grad=True)

    out = wherry.scatter(put(base), put(index), updates)
    out.backward()

    assert_array_equal(out.numpy(), expected)
    assert_array_equal(put(base).scatter_(put(index), put(rows)).numpy(), expected)
    assert_array_equal(np.flatnonzero(updates.grad.numpy().any(1)), sorted(last.values()))


def combined(base, index, values, axis, reduce, include_self):
    """By a loop along the axis, which keeps the order of the writes."""
    out, counts = np.moveaxis(base.copy(), axis, 0), np.full(base.shape, int(include_self))
    counts = np.moveaxis(counts, axis, 0)
    others = np.arange(out.shape[1])
    combine = {"mul": np.multiply, "amax": np.maximum, "amin": np.minimum}.get(reduce, np.add)
    for at, new in zip(np.moveaxis(index, axis, 0), np.moveaxis(values, axis, 0), strict=True):
        fresh = (counts[at, others] == 0) | (reduce == "assign")
        out[at, others] = np.where(fresh, new, combine(out[at, others], new))
        counts[at, others] += 1
    return np.moveaxis(out / counts.clip(1) if reduce == "mean" else out, 0, axis)


@pytest.mark.parametrize("reduce", ["assign", "add", "mul", "mean", "amax", "amin"])
@pytest.mark.parametrize(
    ("shape", "count", "axis"),
    [((2000, 5), 4, 1), ((3, 4000), 3000, 1), ((40, 300), 40, 0), ((2500, 2), 2500, 0)],
)
def test_each_combiner_along_an_axis(put, shape, count, axis, reduce):
    rng = np.random.default_rng(1)
    sizes = (shape[0], count) if axis else (count, shape[1])
    index = indices("repeated", np.prod(sizes), shape[axis]).reshape(sizes)
    base = whole(shape)
    values = (
        rng.choice([-1.0, 1.0], sizes) if reduce == "mul" else rng.integers(-99, 99, sizes) * 1.0
    )
    for include_self in (True, False):
        arguments = put(index), put(values), axis, reduce, include_self
        expected = combined(base, index, values, axis, reduce, include_self)
        assert_allclose(put(base).put_along_axis(*arguments).numpy(), expected, rtol=1e-6)
    assert_allclose(put(base).put_along_axis_(*arguments).numpy(), expected, rtol=1e-6)


@pytest.mark.parametrize(("rows", "size", "count"), [(3000, 6, 9), (4, 5000, 7000), (70, 300, 1)])
def test_index_sample_and_its_gradient(put, rows, size, count):
    index = indices("repeated", rows * count, size).reshape(rows, count)
    base, weights = sample((rows, size), "float32"), whole((rows, count))
    sums = np.zeros(base.shape)
    np.add.at(sums, (np.arange(rows)[:, None], index), weights)
    x = put(base, grad=True)

    out = wherry.index_sample(x, put(index))
    out.backward(put(weights))

    assert_array_equal(out.numpy(), np.take_along_axis(base, index, 1))
    assert_array_equal(x.grad.numpy(), sums)


@pytest.mark.quick
def test_an_index_that_changes_in_place_is_read_again(put):
    numbers, updates = indices("sorted", 3000, 400), whole((3000, 3))
    index, x, rows = put(numbers), put(np.zeros((400, 3))), put(updates)
    view = index[1000:]
    for change in range(4):
        expected = np.zeros((400, 3))
        np.add.at(expected, numbers, updates)
        assert_array_equal(x.index_add(index, 0, rows).numpy(), expected)
        assert_array_equal(rows.index_select(index).numpy(), updates[numbers])
        if change == 0:
            index[5] = numbers[5] = 399
        elif change == 1:
            view[::2] = numbers[1000::2] = 17
        else:
            numbers = numbers[::-1].copy()
            index.set_value(numbers)
    view[-1] = 400
    with pytest.raises(IndexError, match="400"):
        x.index_add(index, 0, rows)


def test_one_index_on_axes_of_two_sizes(put):
    index = put(np.arange(300) % 50)
    assert put(np.zeros(50)).index_add(index, 0, put(np.ones(300))).tolist() == [6] * 50
    assert put(np.zeros(60)).index_add(index, 0, put(np.ones(300))).tolist() == [6] * 50 + [0] * 10
    with pytest.raises(IndexError, match="49"):
        put(np.zeros(49)).index_add(index, 0, put(np.ones(300)))


def test_points_and_masks(put):
    base = whole((150, 130))
    points = np.stack([indices("repeated", 9000, 150), indices("negative", 9000, 130)], 1)
    updates, sums = whole((9000,)), base.copy()
    np.add.at(sums, tuple(points.T), updates)
    x = put(base)

    assert_array_equal(x.gather_nd(put(points)).numpy(), base[tuple(points.T)])
    assert_array_equal(x.scatter_nd_add(put(points), put(updates)).numpy(), sums)
    assert_array_equal(x.nonzero().numpy(), np.argwhere(base))
    assert_array_equal(x[x > 0].numpy(), base[base > 0])


# Reductions, scans and sorts

SHAPES = [(300_007,), (3, 50_001), (50_001, 3), (257, 129), (5, 700, 33), (2000, 2, 9)]


def each_axis(shapes):
    cases = [(shape, axis) for shape in shapes for axis in range(len(shape))]
    return pytest.mark.parametrize(("shape", "axis"), cases, ids=str)


@each_axis(SHAPES)
def test_reductions(put, shape, axis):
    values = np.random.default_rng(0).integers(-40, 41, shape).astype(float)  # with ties
    x = put(values)
    for name in ("sum", "max", "min", "argmax", "argmin"):
        found = getattr(x, name)(axis).numpy()
        assert_array_equal(found, getattr(values, name)(axis), err_msg=name)
    assert_allclose(x.mean(axis).numpy(), values.mean(axis), rtol=1e-6)


@pytest.mark.parametrize("dtype", ["float64", "int64", "complex64"])
def test_reductions_over_several_axes_of_a_view(put, dtype):
    values = whole((20, 31, 40), dtype)
    x = put(values, dtype).transpose([2, 0, 1])[::-1, :, 1:]
    for axes in (None, (0, 2), (1, 2)):
        assert_array_equal(x.sum(axes).numpy(), values.transpose(2, 0, 1)[::-1, :, 1:].sum(axes))


def test_one_element_decides_a_long_reduction(put):
    values = np.zeros(30_000)
    values[-2] = np.nan
    x = put(values)
    assert np.isnan([x.max().item(), x.min().item(), x.sum().item()]).all()
    assert x.isnan().any().item() and not (x == 0).all().item()


def test_a_long_sum_does_not_lose_its_small_terms(put):
    values = sample((2_000_000,), "float32", 0, 1)
    assert_allclose(put(values).sum().item(), values.sum(dtype=float), rtol=2e-6)


@each_axis([(100_003,), (3, 9001), (9001, 3), (5, 130, 33)])
def test_cumsum(put, shape, axis):
    values = whole(shape)
    assert_array_equal(put(values).cumsum(axis).numpy(), values.cumsum(axis))


@each_axis([(20_011,), (3, 2049), (500, 17)])
def test_argsort_is_stable(put, shape, axis):
    values = np.random.default_rng(0).integers(-300, 300, shape).astype(float)
    for descending in (False, True):
        expected = np.argsort(-values if descending else values, axis, kind="stable")
        assert_array_equal(put(values).argsort(axis, descending).numpy(), expected)


@each_axis([(4, 7000), (3000, 7)])
def test_softmax(put, shape, axis):
    values = sample(shape, "float32", 80, 100).astype(float)
    logarithms = values - np.log(np.exp(values).sum(axis, keepdims=True))
    assert_allclose(functional.softmax(put(values), axis).numpy(), np.exp(logarithms), rtol=3e-5)
    assert_allclose(functional.log_softmax(put(values), axis).numpy(), logarithms, atol=3e-5)


# Dense products


@pytest.mark.parametrize(
    ("m", "k", "n"),
    [(1, 300, 1), (129, 65, 67), (2708, 16, 7), (16, 9000, 7), (1, 70, 900), (5, 0, 3)],
)
def test_matmul_with_each_operand_transposed(put, m, k, n):
    a, b = whole((m, k)), whole((k, n), seed=1)
    for x in (put(a), put(a.T).T):
        for y in (put(b), put(b.T).T):
            assert_array_equal((x @ y).numpy(), a @ b)


@pytest.mark.parametrize("dtype", ["float32", "float64", "float16", "int32", "complex64"])
def test_matmul_of_windows_and_batches(put, dtype):
    a, b = whole((3, 2, 40, 70), dtype), whole((2, 70, 37), dtype, 1)
    x, y = put(a, dtype), put(b, dtype)
    for view in (
        lambda a, b: (a, b),
        lambda a, b: (a, b[0]),
        lambda a, b: (a[:, :1], b),
        lambda a, b: (a[0, :, 3:, 1:66], b[:, 5:, 2:]),
        lambda a, b: (a[::-1, 1, ::2, ::2], b[1, ::-2, ::3]),
        lambda a, b: (a[1, 1], b[0, :, 4]),
    ):
        assert_array_equal(array(wherry.matmul(*view(x, y))), np.matmul(*view(a, b)))


# Elementwise work

COMPLEX_FUNCTIONS = [
    "abs", "sqrt", "exp", "expm1", "log", "log1p", "sin", "cos", "tan", "sinh", "cosh", "tanh",
    "asin", "atan", "asinh", "atanh", "square", "reciprocal",
]  # fmt: skip


@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
@pytest.mark.parametrize("name", COMPLEX_FUNCTIONS)
def test_complex_functions_near_and_far_from_zero(put, name, dtype):
    values = np.concatenate([sample((300,), dtype, -r, r) for r in (1e-4, 1, 20)])
    function = getattr(np, name.replace("as", "arcs").replace("at", "arct"))
    if name == "log1p":  # NumPy's adds the 1 first
        values = values[300:]
    found = getattr(put(values), name)().numpy()
    assert_allclose(found, function(values.astype(complex)), 1e-5 if "64" in dtype else 1e-12)


@pytest.mark.parametrize("size", [1000, 70_001])
def test_a_fused_chain_and_its_gradient(put, size):
    def chain(x, y, module):
        return module.tanh(x * y + 0.5) * module.exp(-x) - abs(y) / (x * x + 1)

    a, b = sample((size,), "float32"), sample((size,), "float32", seed=1)
    with wherry.no_grad():
        fused = wherry.jit.to_static(lambda x, y: chain(x, y, wherry))(put(a), put(b))
    assert_close(fused, chain(a.astype(float), b, np))
    if size < 32_768:
        x = put(a, grad=True)
        chain(x, put(b), wherry).backward()
        sides = [chain(a.astype(float) + step, b, np) for step in (1e-6, -1e-6)]
        assert_close(x.grad, (sides[0] - sides[1]) / 2e-6, slack=3)


def test_large_broadcasts_views_and_casts(put):
    a, row = whole((301, 203)), whole((203,), seed=1)
    x = put(a)
    assert_array_equal((x + put(row)).numpy(), a + row)
    assert_array_equal((x.T[::-1] * put(a.T)).numpy(), a.T[::-1] * a.T)
    assert_array_equal(x.flatten()[1:].astype("int8").numpy(), a.ravel()[1:])
    x[:, 1:] = x[:, :-1]
    assert_array_equal(x.numpy(), np.concatenate([a[:, :1], a[:, :-1]], 1))


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_narrow_floats_round_to_nearest_even(put, dtype):
    ties = 1 + np.arange(64) * 2.0 ** np.array([[-11], [-8]])
    values = np.concatenate([*ties, [0, 6e-8, 1e-6, 65504, 65519, np.inf, np.nan], sample((999,))])
    values = np.concatenate([values, -values]).astype("float32")
    assert_array_equal(array(put(values).astype(dtype)), array(tensor(values, dtype)))


def test_random_numbers_are_those_of_the_cpu(device):
    def drawn(place):
        wherry.seed(5)
        makers = [
            wherry.rand,
            wherry.randn,
            lambda s, device: wherry.randint(-9, 9, s, device=device),
        ]
        made = [make([5001], device=place) for make in makers]
        made += [functional.dropout(made[0]), wherry.randperm(500, device=place)]
        assert {x.place for x in made} == {place}
        return [x.numpy() for x in made]

    for found, expected in zip(drawn(device), drawn(wherry.CPUPlace()), strict=True):
        assert_allclose(found, expected, rtol=1e-5, atol=1e-5)
