"""The kernels of softmax, cross entropy, channel norms and padding, against NumPy."""

from functools import partial

import numpy as np
import pytest
from fault_injection import check_in_turn
from numpy.testing import assert_allclose, assert_array_equal
from oracle import array, check_gradients, on_each_thread_count, sample, tensor
from scipy import special

import wherry
from wherry import nn
from wherry.nn import functional as F

pytestmark = pytest.mark.kernel
TOLERANCE = {"float32": 2e-5, "float64": 1e-12}


def with_gradients(function, g, *operands):
    """The result and the operands' gradients, which must not depend on the thread count."""

    def flat():
        leaves = [tensor(x, grad=True) for x in operands]
        y = function(*leaves)
        return wherry.concat([x.flatten() for x in (y, *wherry.grad(y, leaves, tensor(g)))])

    found = array(on_each_thread_count(flat))
    parts = np.split(found, np.cumsum([x.size for x in (g, *operands)])[:-1])
    return [part.reshape(x.shape) for part, x in zip(parts, (g, *operands), strict=True)]


def assert_all_close(found, expected, dtype):
    for x, oracle in zip(found, expected, strict=True):
        assert_allclose(x, oracle, 0, TOLERANCE[dtype] * max(1, np.abs(oracle).max()))


LINES = [(40, 1), (700, 7), (300, 48), (3, 9001), (5, 300, 3), (2, 9, 531), (1, 600, 70)]


@pytest.mark.parametrize("dtype", TOLERANCE)
@pytest.mark.parametrize("shape", LINES, ids=str)
def test_softmax_and_cross_entropy_along_any_axis(shape, dtype):
    x, g = sample(shape, dtype, -9, 9), sample(shape, dtype, seed=1)
    log_p = special.log_softmax(x.astype(float), 1)
    p = np.exp(log_p)
    found = with_gradients(lambda x: F.softmax(x, 1), g, x)
    assert_all_close(found, [p, p * (g - (g * p).sum(1, keepdims=True))], dtype)
    found = with_gradients(lambda x: F.log_softmax(x, 1), g, x)
    assert_all_close(found, [log_p, g - p * g.sum(1, float, keepdims=True)], dtype)

    labels = np.random.default_rng(0).integers(-1, shape[1], x[:, :1].shape)
    hot = labels == np.arange(shape[1]).reshape(-1, *[1] * (x.ndim - 2))
    x = np.where(labels < 0, np.nan, x).astype(dtype)
    found = with_gradients(
        lambda x: F.cross_entropy(x, tensor(labels), None, -1, "none", axis=1), g[:, :1].copy(), x
    )
    expected = [-(log_p * hot).sum(1, keepdims=True), (p - hot) * g[:, :1] * (labels >= 0)]
    assert_all_close(found, expected, dtype)


@pytest.mark.parametrize("shape", [(700, 7), (3, 4500), (5, 30, 3)], ids=str)
def test_cross_entropy_with_smoothed_and_soft_labels(shape):
    x, g = sample(shape, "float32", -9, 9), sample(shape, "float32", seed=1)[:, :1].copy()
    labels = np.random.default_rng(0).integers(-1, shape[1], g.shape)
    hot = labels == np.arange(shape[1]).reshape(-1, *[1] * (x.ndim - 2))
    soft = (0.7 * hot + 0.3 / shape[1]) * (labels >= 0)
    log_p = special.log_softmax(x.astype(float), 1)
    expected = [-(soft * log_p).sum(1, keepdims=True), (np.exp(log_p) - soft) * g * (labels >= 0)]
    x = np.where(labels < 0, np.nan, x).astype("float32")
    for label, smoothing in (labels, 0.3), (soft.astype("float32"), 0):
        options = {"soft_label": not smoothing, "axis": 1, "label_smoothing": smoothing}
        loss = partial(F.cross_entropy, label=tensor(label), ignore_index=-1, reduction="none")
        assert_all_close(with_gradients(partial(loss, **options), g, x), expected, "float32")


@pytest.mark.parametrize(("dtype", "least"), [("float32", -110), ("float64", -750)])
def test_softmax_keeps_the_precision_of_small_shares(dtype, least):
    x = np.append(np.linspace(least, 0, 2001), -np.inf).astype(dtype)
    x = np.stack([x, np.zeros_like(x)], 1)
    info = np.finfo(dtype)
    expected = special.softmax(x.astype(np.longdouble), 1)
    assert_allclose(F.softmax(tensor(x)).numpy(), expected, 3 * info.eps, info.smallest_subnormal)


@pytest.mark.parametrize("axis", [0, 1])
def test_a_nan_or_an_infinite_maximum_spoils_only_its_line(axis):
    x = np.zeros((4, 37), "float32")
    x[0, 36], x[1, 2], x[2] = np.nan, np.inf, -np.inf
    y = np.moveaxis(F.softmax(tensor(np.moveaxis(x, 1, axis).copy()), axis).numpy(), axis, 1)
    assert np.isnan(y[:3]).all()
    assert_allclose(y[3], 1 / 37, 1e-6)


def test_nll_loss_of_a_large_matrix():
    x, labels = sample([1100, 500], "float32"), np.arange(1100) * 7 % 501 - 1
    g, hot = sample([1100], "float32", seed=1), labels[:, None] == np.arange(500)
    found = with_gradients(lambda x: F.nll_loss(x, tensor(labels), None, -1, "none"), g, x)
    assert_all_close(found, [-(x * hot).sum(1), -g[:, None] * hot], "float32")
    with pytest.raises(IndexError, match="500"):
        F.nll_loss(tensor(x), tensor(labels + 1))


def normalised(x, w, b, g, groups):
    """A norm of channels on axis 1 and its gradients, of the batch if there are no `groups`."""
    x, g = (a.astype(float).reshape(*x.shape[:2], -1) for a in (x, g))

    def mean(a):
        if not groups:
            return a.mean((0, 2), keepdims=True)
        means = a.reshape(len(a), groups, -1).mean(2, keepdims=True)
        return means.repeat(a.shape[1] // groups, 1)

    factor = (mean((x - mean(x)) ** 2) + 1e-5) ** -0.5
    unit, weighted = (x - mean(x)) * factor, g * w[:, None]
    dx = (weighted - mean(weighted) - unit * mean(weighted * unit)) * factor
    return unit * w[:, None] + b[:, None], dx, (g * unit).sum((0, 2)), g.sum((0, 2))


BATCHES = [(5003, 6, 1), (131, 530, 1), (70, 8, 9), (3, 4, 2), (5, 6, 1031), (34, 8, 130)]


@pytest.mark.parametrize(("dtype", "last"), [("float32", 0), ("float32", 1), ("float64", 0)])
@pytest.mark.parametrize("groups", [0, 2])
@pytest.mark.parametrize("shape", BATCHES, ids=str)
def test_a_channel_norm_is_right_far_from_zero(shape, groups, dtype, last):
    x, g = sample(shape, dtype) + 100, sample(shape, dtype, seed=1)
    w, b = (sample(shape[1:2], dtype, seed=seed) for seed in (2, 3))
    layout, order = ("NLC", (0, 2, 1)) if last else ("NCL", (0, 1, 2))

    def norm(x, w, b):
        x = x.transpose(order).clone()
        if groups:
            return F.group_norm(x, groups, 1e-5, w, b, layout).transpose(order)
        y = F.batch_norm(
            x, wherry.zeros_like(w), wherry.ones_like(w), w, b, True, 0.9, 1e-5, layout
        )
        return y.transpose(order)

    assert_all_close(with_gradients(norm, g, x, w, b), normalised(x, w, b, g, groups), dtype)


@pytest.mark.parametrize("shape", [(900, 5, 1), (3, 5, 200)], ids=str)
def test_a_batch_norm_moves_its_statistics_and_then_uses_them(shape):
    x, g = sample(shape, "float32", 1, 5), sample(shape, "float32", seed=1)
    layer = nn.BatchNorm1D(5, momentum=0)
    layer(tensor(x))
    mean, variance = x.mean((0, 2), float), x.var((0, 2), float)
    assert_all_close([array(layer._mean), array(layer._variance)], [mean, variance], "float32")
    layer.eval()
    x[0, 0, 0] = np.inf
    y, dx = with_gradients(layer, g, x)
    factor = (variance[:, None] + 1e-5) ** -0.5
    assert_allclose(y, (x - mean[:, None]) * factor, atol=1e-5)
    assert_allclose(dx, g * factor, 1e-6)


def batch_norm(x, w, training=True):
    return F.batch_norm(x, wherry.zeros_like(w), wherry.ones_like(w), w, w * 2, training)


SMOOTH = {
    "batch_norm": batch_norm,
    "evaluating": lambda x, w: batch_norm(x, w, False),
    "group_norm": lambda x, w: F.group_norm(x, 2, 0.1, w, w * 2),
    "cross_entropy": lambda x, w: F.cross_entropy(
        x, tensor([[0, 3], [-100, 1], [2, 2]]), w, axis=1
    ),
    "smoothed": lambda x, w: F.cross_entropy(
        x * w[0], tensor([[0, 1, -100, 1]] * 3), label_smoothing=0.2
    ),
    "soft": lambda x, w: F.cross_entropy(x, x * x * w[0], soft_label=True),
    "pad": lambda x, w: F.pad(x, [2, -1], value=w[0]),
    "interpolate": lambda x, w: F.interpolate(x * w[0], [5], mode="linear"),
    "reflecting": lambda x, w: F.pad(x, [1, 1], "reflect") * w[0],
}


@pytest.mark.parametrize("name", SMOOTH)
def test_second_derivatives_and_failed_allocations(name):
    operands = sample([3, 4, 2]), sample([4], low=1, high=2, seed=1)

    def slopes(x, w, create_graph=True):
        x.stop_gradient = w.stop_gradient = False
        grads = wherry.grad((SMOOTH[name](x, w) ** 3).sum(), [x, w], create_graph=create_graph)
        return grads[0] + grads[1].unsqueeze(1)

    check_gradients(slopes, *operands, tolerance=1e-5)
    check_gradients(SMOOTH[name], *operands)
    check_in_turn(lambda: slopes(*map(tensor, operands), False))


@pytest.mark.parametrize("name", ["batch_norm", "group_norm", "cross_entropy"])
def test_the_tape_keeps_only_the_input(name, resting_bytes):
    x, w = tensor(sample([4000, 64], "float32"), grad=True), tensor(np.ones(64, "f"), grad=True)
    labels = wherry.zeros([4000], "int64")
    resting = resting_bytes()
    y = F.cross_entropy(x, labels) if name == "cross_entropy" else SMOOTH[name](x, w)
    held = wherry._C.take_peak_bytes() - resting
    assert held < 4 * (y.numel() + 0.4 * x.numel())


@pytest.mark.parametrize("size", [1e19, 1e30])
def test_a_layer_norm_does_not_overflow(size):
    x, g = sample([3, 50, 1], "float32") * np.float32(size), sample([3, 50, 1], "float32", seed=1)
    y, dx = with_gradients(lambda x: F.layer_norm(x, [50, 1]), g, x)
    expected = normalised(x, np.ones(50), np.zeros(50), g, 1)
    assert_all_close([y, dx * size], [expected[0], expected[1] * size], "float32")


@pytest.mark.parametrize("dtype", ["bool", "float32", "complex128"])
@pytest.mark.parametrize("mode", ["constant", "reflect", "replicate", "circular"])
@pytest.mark.parametrize("layout", ["NCHW", "NHWC"])
def test_padding_in_each_mode(layout, mode, dtype):
    x = sample([9, 40, 5, 6], dtype)
    widths = [(0, 0), (0, 0), (1, 3), (4, 0)]
    widths = widths if layout == "NCHW" else widths[1:] + widths[:1]
    options = {"constant_values": 1} if mode == "constant" else {}
    expected = np.pad(
        x, widths, {"replicate": "edge", "circular": "wrap"}.get(mode, mode), **options
    )
    found = on_each_thread_count(lambda: F.pad(tensor(x), [4, 0, 1, 3], mode, 1, layout))
    assert_array_equal(found.numpy(), expected)


def test_cropping_past_the_other_border():
    y = F.pad(wherry.ones([2, 3]), [0, 0, -4, 3], value=7)
    assert y.tolist() == [[7, 7], [7, 7]]


@pytest.mark.parametrize("layout", ["NCW", "NWC"])
@pytest.mark.parametrize(("old", "new"), [(1, 5), (2, 3000), (40, 7), (40, 61)])
def test_interpolation_is_a_product_with_its_weights(old, new, layout):
    places = np.linspace(0, old - 1, new)
    weights = np.stack([np.interp(places, np.arange(old), unit) for unit in np.eye(old)])
    x, g = sample([3, 67, old]), sample([3, 67, new], seed=1)
    order = (0, 1, 2) if layout == "NCW" else (0, 2, 1)

    def resized(x):
        y = F.interpolate(x.transpose(order), [new], None, "linear", True, data_format=layout)
        return y.transpose(order)

    assert_all_close(with_gradients(resized, g, x), [x @ weights, g @ weights.T], "float64")


STREAMED = {
    "softmax": F.softmax,
    "layer_norm": lambda x: F.layer_norm(x, x.shape[1]),
    "group_norm": lambda x: F.group_norm(x.reshape([len(x), 3, -1]), 1).flatten(1),
    "pad": lambda x: F.pad(x, [0, 0, 2, 1]),
}


@pytest.mark.parametrize("name", STREAMED)
def test_a_streamed_result_equals_that_of_its_halves(name):
    x = wherry.arange(2800 * 777, dtype="float32").reshape([2800, 777]) % 13
    halves = wherry.concat([STREAMED[name](half) for half in x.split(2)])
    assert bool((STREAMED[name](x) == halves).all())


@pytest.mark.parametrize("function", [F.softmax, F.log_softmax])
def test_second_derivatives_of_softmax(function):
    def slopes(x, weights):
        x.stop_gradient = False
        return wherry.grad(function(x, 0), x, weights, create_graph=True)[0]

    check_gradients(slopes, *(tensor(sample((3, 2), seed=seed), grad=True) for seed in range(2)))
