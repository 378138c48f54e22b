"""The kernels of sparse convolution and pooling, their shared searches, and the inverse."""

import numpy as np
import pytest
from fault_injection import ALL, bits, check_in_turn
from numpy.testing import assert_array_equal
from oracle import array, assert_close, check_gradients, positions, sample, tensor
from programs import building, run
from support_table.rows_layers import convolved, inverted, pooled
from switches import composing, threads

import wherry
from wherry import _C, nn, sparse, static
from wherry.sparse.nn import functional as S


def grid(shape, density=0.3, seed=0):
    """Return an array whose last axis is all zero at most sites."""
    stored = np.random.default_rng(seed).random(shape[:-1]) < density
    return sample(shape, seed=seed) * stored[..., None]


def cloud(x, dtype="float64", spare=0):
    """Return it with its sites shuffled, and `spare` more positions on each spatial axis."""
    where = np.random.default_rng(0).permutation(np.argwhere(x.any(-1))).T
    shape = [len(x), *(n + spare for n in x.shape[1:-1]), x.shape[-1]]
    return sparse.sparse_coo_tensor(where, tensor(x[tuple(where)], dtype), shape)


def with_gradients(function, *operands):
    leaves = [x.detach() for x in operands]
    for x in leaves:
        x.stop_gradient = False
    out = function(*leaves)
    values = out.values()
    return [out, *wherry.grad(values, leaves, tensor(sample(values.shape)).astype(values.dtype))]


def composed(work):
    with composing():
        return work()


WINDOWS = [
    ((3, 3), {"stride": 2, "padding": 1}),
    ((2, 2), {"stride": 2}),
    ((2, 1), {"stride": [3, 2]}),
    ((3, 2), {"stride": [1, 3], "dilation": [2, 2], "padding": [[2, 0], [1, 3]]}),
    ((1, 5), {"stride": 2, "dilation": [1, 2], "padding": 4}),
    ((3, 2, 3), {"stride": [2, 1, 2], "padding": 1}),
]


@pytest.mark.kernel
@pytest.mark.parametrize(("size", "window"), WINDOWS)
def test_there_and_back_against_dense_convolutions(size, window):
    x = grid((2, 61, 70, 2) if len(size) == 2 else (2, 15, 16, 17, 2))
    down, up, bias = sample((*size, 2, 3), seed=1), sample((*size, 3, 2), seed=2), sample((2,))
    conv, inverse = (getattr(S, f"{name}{len(size)}d") for name in ("conv", "inverse_conv"))
    fine = cloud(x)
    coarse = conv(fine, tensor(down), **window)
    expected = convolved(x, down, 0, **window)
    assert_close(coarse, expected)
    assert_array_equal(positions(coarse), np.nonzero(expected.any(-1)))
    back = inverse(coarse, tensor(up), fine, tensor(bias), **window)
    assert_close(back, inverted(expected, up, x, bias, **window))
    assert_array_equal(positions(back), np.nonzero(x.any(-1)))


def test_the_inverse_takes_any_coarse_sites_and_has_gradients_of_two_orders():
    x, weight, like = grid((2, 3, 3, 2), 0.6), sample((3, 2, 2, 3)), grid((2, 6, 5, 1), 0.5, 1)
    fine = cloud(like, "int32") * 0

    def inverse(x, weight):
        return S.inverse_conv2d(x, weight, fine, stride=2, padding="SAME")

    def slopes(x, weight):
        x, weight = (y if not y.stop_gradient else y.detach().requires_grad_() for y in (x, weight))
        loss = inverse(x, weight).values().square().sum()
        dx, dw = wherry.grad(loss, [x, weight], create_graph=True)
        return wherry.concat([dx.values().flatten(), dw.flatten()])

    expected = inverted(x, weight, like, 0, stride=2, padding=[[0, 1], [0, 1]])
    assert_close(inverse(cloud(x), tensor(weight)), expected)
    for function in inverse, slopes:
        check_gradients(function, cloud(x).coalesce(), weight, tolerance=1e-5)


@pytest.mark.kernel
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(("depth", "columns"), [(1, 1), (3, 16), (7, 21), (16, 64), (19, 115)])
def test_the_kernels_agree_with_their_compositions(depth, columns, dtype):
    x = grid((1, 28, 29, depth), 0.7)
    fine, weight = cloud(x, dtype), tensor(sample((3, 3, depth, columns)) / depth, dtype)
    coarse = cloud(grid((1, 14, 15, depth), 0.7, 1), dtype)
    calls = [
        (S.subm_conv2d, fine, weight),
        (lambda x, w: S.conv2d(x, w, stride=2), fine, weight),
        (lambda x, w: S.inverse_conv2d(x, w, fine, stride=2, padding=1), coarse, weight),
        (lambda x: S.max_pool3d(x, [1, 3, 3], 2), cloud(x[None].round(), dtype)),
    ]
    assert_close(S.subm_conv2d(fine, weight), convolved(x, array(weight), 0, True), slack=8)
    for call in calls:
        expected = composed(lambda call=call: with_gradients(*call))
        for found, oracle in zip(with_gradients(*call), map(array, expected), strict=True):
            assert_close(found, oracle, dtype, slack=max(1, np.abs(oracle).max()))


@pytest.mark.kernel
def test_pooling_keeps_nan_and_infinity_and_gives_every_tie_the_gradient():
    values = np.array([[1, np.nan, -np.inf, 2], [3, 5, -np.inf, 2], [2, 1, -np.inf, 1]], "float32")
    x = sparse.sparse_coo_tensor(
        [[0] * 3] * 3 + [[0, 1, 2]], values, [1, 1, 1, 3, 4], None, None, False
    )
    out = S.max_pool3d(x, [1, 1, 3]).values()
    seed = wherry.ones_like(out).requires_grad_()
    (slope,) = wherry.grad(out, x, seed, create_graph=True)
    assert_array_equal(array(out), [[3, np.nan, -np.inf, 2]])
    assert slope.values().tolist() == [[0, 0, 1, 1], [1, 0, 1, 1], [0, 0, 1, 0]]
    assert wherry.grad(slope.values(), seed)[0].tolist() == [[1, 0, 3, 2]]


@pytest.mark.kernel
def test_pooling_many_sites():
    x = grid((2, 15, 16, 17, 5))
    assert_close(S.max_pool3d(cloud(x), 3, 2, 1), pooled(x, [3] * 3, stride=2, padding=1))


@pytest.mark.kernel
def test_an_infinite_weight_touches_only_the_sites_that_have_that_neighbour():
    x = sparse.sparse_coo_tensor([[0] * 3, [0] * 3, [0, 1, 5]], wherry.ones([3, 1]), [1, 1, 6, 1])
    out = S.subm_conv2d(x, tensor([np.inf, 1, 2], "float32").reshape([1, 3, 1, 1]))
    assert out.values().tolist() == [[3], [np.inf], [1]]


@pytest.mark.kernel
@pytest.mark.parametrize("size", [1024, 1025])
def test_the_largest_window_of_the_kernels_and_the_next(size):
    x, weight = grid((1, 1, 1100, 1), 0.1), sample((1, size, 1, 2))
    assert_close(S.conv2d(cloud(x), tensor(weight)), convolved(x, weight, 0))
    out = S.max_pool3d(cloud(x[None]), [1, 1, size], 1)
    assert_close(out, pooled(x[None], [1, 1, size]))


def test_a_grid_too_large_for_keys_gives_the_same_values():
    x, weight = grid((2, 9, 8, 2)), tensor(sample((3, 2, 2, 3)))
    small, huge = cloud(x, spare=9), cloud(x, spare=2**61)
    for layer in S.subm_conv2d, lambda x, w: S.conv2d(x, w, stride=2, dilation=[2, 1], padding=1):
        expected, found = layer(small, weight), layer(huge, weight)
        assert_array_equal(positions(found), positions(expected))
        assert_array_equal(array(found.values()), array(expected.values()))


@pytest.mark.kernel
@pytest.mark.parametrize(("side", "depth"), [(600, 1), (1, 30_000)])
def test_long_sums_stay_accurate(side, depth):
    x = wherry.full([1, side, side, depth], 0.1).to_sparse_coo(3)
    weight = wherry.ones([1, 1, depth, 1]).requires_grad_()
    total = S.subm_conv2d(x, weight).values().sum()
    total.backward()
    assert float(total) == pytest.approx(0.1 * side**2 * depth, 1e-4)
    assert array(weight.grad) == pytest.approx(0.1 * side**2, 1e-4)


class UNet(nn.Layer):
    def __init__(self, width):
        super().__init__()
        wherry.seed(0)
        self.first = sparse.nn.SubmConv3D(2, width, 3)
        self.down = sparse.nn.Conv3D(width, width, 3, stride=2, padding=1)
        self.pool = sparse.nn.MaxPool3D(3, 2, 1)
        self.up = sparse.nn.InverseConv3D(width, width, 3, stride=2, padding=1)

    def forward(self, x):
        x = S.relu(self.first(x))
        return x + self.up(self.down(x) + self.pool(x), x)


def step(model, x):
    out = model(cloud(x, "float32")).values()
    return [out, wherry.grad(out.square().sum(), model.parameters())]


@pytest.mark.kernel
def test_the_thread_count_changes_no_bit():
    model, x, results = UNet(17), grid((2, 16, 17, 18, 2), 0.5), []
    for count in 1, 2, 5:
        with threads(count):
            results.append(bits(step(model, x)))
    assert results[0] == results[1] == results[2]


def test_any_allocation_may_fail():
    x, weight = grid((1, 3, 4, 3, 1), 0.5), tensor(sample((2, 2, 2, 1, 1)))

    def layers(x, weight):
        coarse = S.max_pool3d(S.conv3d(x, weight), 1)
        return S.inverse_conv3d(coarse, weight, x)

    assert check_in_turn(lambda: with_gradients(layers, cloud(x), weight)) > 50


def allocated(work):
    _C.begin_fault_injection(ALL, 0)
    try:
        result = work()
    finally:
        _, count, _ = _C.end_fault_injection()
    return result, count


@pytest.mark.parametrize("key", [None, "shared"])
def test_layers_that_share_sites_search_once(key):
    """A search takes 4 bytes for each site and tap, far more than one channel's values do."""
    x = cloud(grid((1, 20, 20, 20, 1)), "float32")
    search = 4 * 27 * x.nnz()
    first = sparse.nn.SubmConv3D(1, 1, 3, key=key)
    second = sparse.nn.SubmConv3D(1, 1, 3, padding=1, key=key, bias_attr=False)
    y, count = allocated(lambda: first(x))
    assert count > search
    y = S.relu(sparse.nn.BatchNorm(1)(y)) + x
    assert allocated(lambda: second(y))[1] < search / 4
    assert allocated(lambda: second(x))[1] < search / 4
    assert allocated(lambda: sparse.nn.SubmConv3D(1, 1, 3, dilation=2)(y))[1] > search

    coarse = sparse.nn.SubmConv3D(1, 1, 3)(sparse.nn.Conv3D(1, 1, 3, 2, 1)(y))
    up = sparse.nn.InverseConv3D(1, 1, 3, 2, 1, bias_attr=False)
    z, count = allocated(lambda: up(coarse, y))
    assert count < search / 4
    assert allocated(lambda: second(z + y))[1] < search / 4


@pytest.mark.usefixtures("deferring_all")
def test_a_unet_runs_traced_in_a_program_and_saved(tmp_path):
    model, shape = UNet(3), [2, 8, 6, 7, 2]
    with building() as program:
        out = model(static.data("x", [-1, -1, -1, -1, 2], "float32", layout="coo"))

    def of_arrays(indices, values):
        return model(sparse.sparse_coo_tensor(indices, values, shape))

    specs = [static.InputSpec([4, -1], "int64"), static.InputSpec([-1, 2], "float32")]
    wherry.jit.save(wherry.jit.to_static(of_arrays, specs), str(tmp_path / "unet"))
    loaded, traced = wherry.jit.load(str(tmp_path / "unet")), wherry.jit.to_static(UNet(3))
    for sizes in shape, (1, 5, 3, 4, 2):
        x = cloud(grid(sizes), "float32")
        (found,) = run(program, {"x": x.to_dense().to_sparse_coo(5)}, [out])
        assert_close(found, array(model(x)))
        assert_close(loaded(x.indices(), x.values()), array(of_arrays(x.indices(), x.values())))
        assert bits(step(traced, grid(sizes))) == bits(step(model, grid(sizes)))


def test_a_unet_on_a_device(device):
    x = grid((2, 5, 6, 7, 2))
    model = UNet(3)
    out, slopes = step(model, x)
    model.to(device)
    there = model(cloud(x, "float32").to(device)).values()
    assert there.place == device
    found = wherry.grad(there.square().sum(), model.parameters())
    for y, expected in zip([there, *found], map(array, [out, *slopes]), strict=True):
        assert_close(y, expected, slack=max(1, np.abs(expected).max()))


FINE, COARSE = cloud(grid((1, 4, 4, 1))), cloud(grid((1, 2, 2, 2), 0.9))
W = tensor(sample((2, 2, 2, 1)))
BAD = {
    r"to shape \[1, 3, 3\], not to \[1, 2, 2\]": lambda: S.inverse_conv2d(COARSE, W, FINE),
    "like must be sparse": lambda: S.inverse_conv2d(COARSE, W, FINE.to_dense(), stride=2),
    "like must be an NHWC tensor, not NoneType": lambda: S.inverse_conv2d(COARSE, W, None),
    "like must be an NHWC tensor, not of shape": lambda: S.inverse_conv2d(COARSE, W, FINE[0]),
    "input channels": lambda: S.inverse_conv2d(COARSE, W[:, :, :1], FINE, stride=2),
    "stride cannot be 0": lambda: S.inverse_conv2d(COARSE, W, FINE, stride=0),
}


@pytest.mark.parametrize("message", BAD)
def test_bad_input(message):
    with pytest.raises(ValueError, match=message):
        BAD[message]()
