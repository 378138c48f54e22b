"""The kernels that move elements: copies, joins, triangles, gathers, scatters and segments.

The large cases are just over the 8 MiB from which a result is streamed. Their numbers are small
integers, so that every sum is exact.
"""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from oracle import array, check_gradients, on_each_thread_count, tensor
from switches import threads

import wherry
from wherry import geometric

pytestmark = pytest.mark.kernel

LARGE = (1 << 21) + 5000  # elements of float32
SIZES = ["uint8", "float16", "float32", "float64", "complex128"]
POOL = np.random.default_rng(0).integers(1, 120, LARGE * 2, np.uint8)


def numbers(*shape, dtype="float32", skip=0):
    return POOL[skip : skip + int(np.prod(shape))].reshape(shape).astype(dtype)


def check(compute, expected):
    """On one thread and on several."""
    for count in 1, 3:
        with threads(count):
            found = compute().numpy()
        assert found.dtype == expected.dtype
        if not np.array_equal(found, expected):
            assert_array_equal(found, expected, strict=True)


def random_view(rng, rank, longest):
    """A shape, a subscript with steps, and an order of the axes."""
    shape = rng.integers(1, [*[6] * (rank - 2), longest, longest][-rank:])
    steps = rng.choice([1, 1, 1, -1, 2, -2, 3], rank).tolist()
    key = tuple(
        slice(1 if step == 1 and rng.random() < 0.3 else None, None, step) for step in steps
    )
    return rng.permutation(shape).tolist(), key, rng.permutation(rank).tolist()


@pytest.mark.parametrize("dtype", SIZES)
def test_any_view_is_read_and_written(dtype):
    rng = np.random.default_rng(1)
    for case in range(60):
        shape, key, order = random_view(rng, 1 + case % 4, 12 if case % 3 else 200)
        values = numbers(*shape, dtype=dtype)
        x = tensor(values)
        view, expected = x[key].transpose(order), values[key].transpose(order)
        check(view.clone, expected)

        source = numbers(*expected.shape[case % 2 :], dtype=dtype, skip=7)
        view[...], expected[...] = tensor(source), source
        assert_array_equal(x.numpy(), values)


VIEWS = {
    "whole": (128, lambda x: x),
    "aligned runs": (128, lambda x: x[::-1]),
    "long odd runs": (1031, lambda x: x[::-1]),
    "short odd runs": (37, lambda x: x[::-1]),
    "reversed": (37, lambda x: x[:, ::-1]),
    "transposed": (1031, lambda x: x.T),
    "three columns transposed": (3, lambda x: x.T),
}


@pytest.mark.parametrize("name", VIEWS)
def test_a_large_view_is_copied(name):
    width, view = VIEWS[name]
    values = numbers(LARGE // width, width)
    check(view(tensor(values)).clone, view(values))


@pytest.mark.parametrize("width", [128, 1031, 37])
def test_a_large_window_is_written(width):
    values, rows = numbers(LARGE // width, width + 16), numbers(LARGE // width, width, skip=3)
    x = tensor(values)
    for source in rows, rows[:, :1]:
        x[:, 16:], values[:, 16:] = tensor(source), source
        assert np.array_equal(x.numpy(), values)


@pytest.mark.parametrize("dtype", SIZES)
def test_parts_with_any_strides_are_joined(dtype):
    rng = np.random.default_rng(2)
    for case in range(30):
        shape, axis = rng.integers(1, 6 if case % 2 else 40, 3), case % 3
        ours, theirs = [], []
        for i in range(rng.integers(1, 12)):
            shape[axis] = rng.integers(0, 9)
            key = [..., np.s_[..., ::-1], np.s_[::-1, ::-1, ::-1]][rng.integers(1 + case % 3)]
            theirs.append(numbers(*shape, dtype=dtype, skip=i)[key])
            ours.append(tensor(numbers(*shape, dtype=dtype, skip=i))[key])
        check(lambda ours=ours, axis=axis: wherry.concat(ours, axis), np.concatenate(theirs, axis))


@pytest.mark.parametrize(
    "widths",
    [[64, 0, 32], [5, 123], [1, 1, 1], [1] * 300, [LARGE // 2 + 1, 3, LARGE // 2]],
    ids=len,
)
def test_large_parts_are_joined(widths):
    rows = max(LARGE // sum(widths), 1)
    parts = [numbers(rows, width, skip=i) for i, width in enumerate(widths)]
    ours = [tensor(part) for part in parts]
    check(lambda: wherry.concat(ours, 1), np.concatenate(parts, 1))


@pytest.mark.parametrize("name", ["triu", "tril"])
def test_a_triangle_is_cut_at_any_diagonal(name):
    ours, theirs = getattr(wherry, name), getattr(np, name)
    for dtype in SIZES:
        for shape in (1, 1), (0, 3), (3, 5, 9), (70, 4), (2, 50, 61), (3, 9000):
            values = numbers(*shape, dtype=dtype)
            for diagonal in -100, -2, 0, 1, 8, 10_000:
                assert_array_equal(ours(tensor(values), diagonal).numpy(), theirs(values, diagonal))
    x = tensor(numbers(3, 4))
    for diagonal in -(2**63), 2**63 - 1:
        kept = (diagonal < 0) == (name == "triu")
        assert_array_equal(ours(x, diagonal).numpy(), x.numpy() * kept)
    for shape in (1450, 1451), (LARGE // 143, 11, 13):
        values = numbers(*shape)
        check(lambda x=tensor(values): ours(x, 1), theirs(values, 1))  # noqa: B008


@pytest.mark.parametrize("width", [1, 3, 16, 37, 1031])
def test_many_rows_are_gathered(width):
    values = numbers(300_000 // width, width)
    index = np.random.default_rng(3).integers(-len(values), len(values), LARGE // width)
    x, ours = tensor(values), tensor(index)
    check(lambda: wherry.gather(x, ours), values[index])
    ours[-2] = len(values)
    with pytest.raises(IndexError, match=str(len(values))):
        wherry.gather(x, ours)


@pytest.mark.parametrize(("width", "count"), [(64, 1), (9, 3), (64, 75), (2000, 1500)])
def test_elements_of_many_rows_are_gathered(width, count):
    values = numbers(min(LARGE // count, 30_000), width)
    index = np.random.default_rng(4).integers(0, width, (len(values), count), np.int32)
    x, ours = tensor(values), tensor(index)
    check(lambda: wherry.index_sample(x, ours), np.take_along_axis(values, index, 1))
    check(lambda: wherry.index_select(x, ours[0], 1), values[:, index[0]])


@pytest.mark.parametrize(
    ("width", "count"), [(1, 70_000), (3, 70_000), (32, 5), (37, 9000), (128, 3000), (9001, 40)]
)
def test_rows_are_scattered_into_a_large_result(width, count):
    rng = np.random.default_rng(5)
    base, rows = numbers(LARGE // width + 1, width), numbers(count, width, skip=1)
    index = rng.integers(-len(base), len(base), count)
    index[rng.random(count) < 0.6] = 77  # a hub, with more updates than a batch
    x, ours, updates = tensor(base), tensor(index), tensor(rows)
    added, replaced = base.copy(), base.copy()
    np.add.at(added, index, rows)
    for at, row in dict(zip((index % len(base)).tolist(), range(count), strict=True)).items():
        replaced[at] = rows[row]
    check(lambda: wherry.index_add(x, ours, 0, updates), added)
    check(lambda: wherry.scatter(x, ours, updates), replaced)

    x.stop_gradient = False
    check(lambda: wherry.grad(wherry.gather(x, ours), x, updates)[0], added - base)
    ours[-1] = -len(base) - 1
    with pytest.raises(IndexError, match=str(-len(base) - 1)):
        wherry.index_add(x, ours, 0, updates)


def test_sorting_updates_by_tile_changes_no_bit():
    rng = np.random.default_rng(6)
    x, rows = tensor(numbers(LARGE // 32, 32)), tensor(rng.random((20_000, 32), np.float32))
    index = tensor((rng.random(20_000) ** 8 * len(x)).astype("int32"))
    assert_array_equal(x.index_add(index, 0, rows).numpy(), x.index_add_(index, 0, rows).numpy())


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize(
    ("how", "combine"), [("add", np.add), ("amax", np.maximum), ("amin", np.minimum)]
)
def test_elements_are_combined_into_a_large_result(how, combine, axis):
    base = numbers(LARGE // 37, 37)
    shape = (2000, 37) if axis == 0 else (len(base), 6)
    index = np.random.default_rng(7).integers(-base.shape[axis], base.shape[axis], shape)
    values = numbers(*shape, skip=5)
    values[3, 3] = np.nan
    key = list(np.indices(shape))
    key[axis] = index
    expected = base.copy()
    with np.errstate(invalid="ignore"):
        combine.at(expected, tuple(key), values)
    x, ours, updates = tensor(base), tensor(index), tensor(values)
    check(lambda: wherry.put_along_axis(x, ours, updates, axis, how), expected)


@pytest.mark.parametrize("shape", [(3000, 9, 1), (40, 9, 7), (2, 9000, 5)])
def test_only_the_last_write_to_a_place_has_a_gradient(shape):
    index = np.random.default_rng(8).integers(0, shape[1], shape)
    order = np.arange(1.0, index.size + 1).reshape(shape)
    values = tensor(order, grad=True)
    out = wherry.put_along_axis(wherry.zeros(shape, "float64"), tensor(index), values, 1)
    out.sum().backward()
    assert_array_equal(values.grad.numpy(), np.take_along_axis(out.numpy(), index, 1) == order)


def reduced(how, values, ids):
    """The result, and the gradient of its sum."""
    present, starts, lengths = np.unique(ids, return_index=True, return_counts=True)
    combine = {"max": np.maximum, "min": np.minimum}.get(how, np.add)
    divisors = lengths[:, None].astype(values.dtype) ** (how == "mean")
    out = np.zeros((ids[-1] + 1, values.shape[1]), values.dtype)
    out[present] = combine.reduceat(values, starts) / divisors
    if how in ("max", "min"):
        return out, (values == out[ids]).astype(values.dtype)
    return out, np.ones_like(values) / divisors.repeat(lengths, 0)


@pytest.mark.parametrize("how", ["sum", "mean", "max", "min"])
@pytest.mark.parametrize(
    ("dtype", "width"),
    [*(("float32", w) for w in (1, 3, 8, 45, 515, 1024)), *(("float64", w) for w in (1, 3, 21))],
)
def test_segments_of_any_length_are_reduced(how, dtype, width):
    lengths = np.r_[0, 0, np.random.default_rng(9).integers(0, 9, 150), 128, 129, 1300, 0, 1]
    ids = np.repeat(np.arange(len(lengths)), lengths).astype("int32" if width % 2 else "int64")
    values = numbers(len(ids), width, dtype=dtype) - 60
    values[[5, -40], -1] = np.nan
    x, segments = tensor(values, grad=True), tensor(ids)
    reduce = getattr(geometric, f"segment_{how}")
    out, gradient = reduced(how, values, ids)
    check(lambda: reduce(x, segments), out)
    check(lambda: wherry.grad(reduce(x, segments).sum(), x)[0], gradient)


@pytest.mark.parametrize("how", ["mean", "max"])
def test_a_segments_gradient_can_be_differentiated(how):
    ids = tensor(np.array([0, 0, 2, 2, 2]))

    def slope(x):
        x = x if not x.stop_gradient else tensor(array(x), grad=True)
        out = getattr(geometric, f"segment_{how}")(x, ids)
        return wherry.grad((out**3).sum(), x, create_graph=True)[0]

    check_gradients(slope, tensor(np.random.default_rng(10).random((5, 3)), grad=True))


def test_a_segments_sum_has_the_same_bits_on_any_threads():
    rng = np.random.default_rng(11)
    x = tensor(rng.random((30_000, 9), np.float32))
    ids = tensor(np.sort((rng.random(30_000) ** 6 * 500).astype("int64")))
    on_each_thread_count(lambda: geometric.segment_sum(x, ids))


def test_a_diagonal_is_written_in_place_without_a_copy(resting_bytes):
    values = numbers(500, 600)
    x = wherry.to_tensor(values, stop_gradient=False)
    resting = resting_bytes()
    with wherry.no_grad():
        x.fill_diagonal_(0, offset=1)
        x.fill_diagonal_tensor_(x[:, 0])
    assert wherry._C.take_peak_bytes() - resting < values.nbytes / 10
    np.fill_diagonal(values[:, 1:], 0)
    np.fill_diagonal(values, values[:, 0].copy())
    assert_array_equal(x.numpy(), values)


def same_with_gradient(values, ours, theirs):
    """`theirs` moves elements, so on their numbers it tells where each gradient goes."""
    x = tensor(values, grad=True)
    out = ours(x)
    assert_array_equal(out.numpy(), theirs(values), strict=True)
    weights = numbers(*out.shape, skip=9)
    sources = theirs(np.arange(1, values.size + 1).reshape(values.shape)).ravel()
    expected = np.bincount(sources, weights.ravel(), values.size + 1)[1:]
    assert_array_equal(wherry.grad(out, x, tensor(weights))[0].numpy().ravel(), expected)


def test_large_subscripts_take_their_short_cuts():
    rng = np.random.default_rng(12)
    values = numbers(300, 40, 3)
    rows, columns = rng.integers(-300, 300, (200, 1)), rng.integers(-40, 40, 30)
    for key in [
        (rows, columns),
        (rows[:, 0], columns[:, None]),
        (rows[:, 0], slice(1, None)),
        (values > 60,),
    ]:
        ours = tuple(item if isinstance(item, slice) else tensor(item) for item in key)
        same_with_gradient(values, lambda x, at=ours: x[at], lambda x, at=key: x[at])
    backwards = tensor(rows[:, 0])
    same_with_gradient(
        values, lambda x: x[::-2][backwards // 2], lambda x: x[::-2][rows[:, 0] // 2]
    )
    with pytest.raises(IndexError, match="40"):
        tensor(values)[tensor(rows), tensor(np.r_[columns, 40])]


@pytest.mark.parametrize(
    "key", [np.s_[:, 5:-9], np.s_[-7:], np.s_[:, 4:2], np.s_[:, :, :1], numbers(500, 180, 3) > 60]
)
def test_a_large_part_is_cleared(key):
    def ours(x):
        if isinstance(key, np.ndarray):
            y = x.clone()
            y[tensor(key)] = 0
            return y
        *whole, cut = np.index_exp[key]
        return wherry.slice_scatter(x, 0, [len(whole)], [cut.start or 0], [cut.stop or 999], [1])

    def theirs(x):
        y = x.copy()
        y[key] = 0
        return y

    same_with_gradient(numbers(500, 180, 3, skip=1), ours, theirs)


@pytest.mark.parametrize("offset", [0, 2, -3, 9])
def test_the_diagonals_of_many_small_matrices_are_replaced(offset):
    values = numbers(8000, 5, 7)
    rows, columns = np.nonzero(np.eye(5, 7, offset))
    lines = numbers(len(values), len(rows), skip=4)
    found = wherry.diagonal_scatter(tensor(values), tensor(lines), offset, -2, 2)
    values[:, rows, columns] = lines
    assert_array_equal(found.numpy(), values)


@pytest.mark.parametrize("dtype", SIZES)
def test_one_index_for_each_row(dtype):
    x = numbers(40_000, 7, dtype=dtype)
    index = np.random.default_rng(0).integers(-7, 7, (len(x), 1))
    ours = wherry.to_tensor(x)
    check(lambda: ours.take_along_axis(tensor(index), 1), np.take_along_axis(x, index, 1))
    for outside in 7, -8, 2**63 - 1, -(2**63):
        index[-5] = outside
        with pytest.raises(IndexError, match=str(outside)):
            ours.take_along_axis(tensor(index), 1)


@pytest.mark.parametrize("dtype", ["float32", "float64", "int32", "complex128"])
@pytest.mark.parametrize("width", [2, 3, 15, 16, 17, 100, 513, 5000])
def test_columns_numbers_and_every_other_element_as_operands(width, dtype):
    x = numbers(70_000 // width, 2 * width, dtype=dtype)
    ours = wherry.to_tensor(x)
    check(lambda: ours[:, 1::2] * ours[:, 2:3] + 3, x[:, 1::2] * x[:, 2:3] + 3)


@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
def test_as_real_copies_the_parts_of_any_view(dtype):
    x = numbers(6, 5, dtype=dtype) + 1j * numbers(6, 5, dtype=dtype, skip=30)
    ours = wherry.to_tensor(x)
    for key in np.s_[2:], np.s_[:, ::-2], np.s_[1, 3], np.s_[:0]:
        check(lambda key=key: wherry.as_real(ours[key]), np.stack([x[key].real, x[key].imag], -1))
    wherry.as_real(ours).zero_()
    assert_array_equal(ours.numpy(), x)
    with pytest.raises(TypeError, match="as_real: x must be complex"):
        wherry.as_real(ours.real())
