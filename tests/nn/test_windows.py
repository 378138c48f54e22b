"""Dense convolution and pooling, on shapes that reach each of their kernels' loops."""

import pickle
from functools import partial

import numpy as np
import pytest
import window_oracle
from oracle import (
    array,
    assert_close,
    assert_equal,
    check_gradients,
    on_each_thread_count,
    sample,
    tensor,
    whole,
)
from switches import composing

import wherry
from wherry import nn
from wherry.nn import functional as F


@pytest.fixture(params=["kernels", "compositions"])
def either_way(request):
    with composing(request.param == "compositions"):
        yield


def geometries(count):
    """Random spatial sizes, with a kernel that fits them, strides, padding and dilations."""
    rng = np.random.default_rng(0)
    for number in range(count):
        axes = number % 3 + 1
        size, dilation = rng.integers(1, 4, axes), rng.integers(1, 3, axes)
        stride = rng.integers(1, 4, axes) if number % 2 else np.ones(axes, int)
        room = rng.integers(0, [4, 4, 30][-axes:]) * (rng.random(axes) < 0.8)
        padding = rng.integers(0, size.repeat(2))
        options = {"stride": stride, "padding": padding, "dilation": dilation}
        sizes = (size - 1) * dilation + 1 + room
        yield sizes.tolist(), size.tolist(), {key: item.tolist() for key, item in options.items()}


def check_linear(function, reference, dtype, *arrays):
    """Small whole numbers make every sum exact. A gradient is right if it is the adjoint."""
    leaves = [tensor(values, dtype, grad=True) for values in arrays]
    out = function(*leaves)
    assert_equal(out, reference(*arrays))
    g = whole(out.shape, seed=5)
    for i, grad in enumerate(wherry.grad(out, leaves, tensor(g, dtype))):
        probe = sample(arrays[i].shape, seed=6)
        moved = reference(*arrays[:i], probe, *arrays[i + 1 :])
        assert np.vdot(array(grad), probe) == pytest.approx(np.vdot(g, moved), abs=1e-6)


@pytest.mark.kernel
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(("groups", "channels", "filters"), [(1, 3, 2), (2, 2, 3), (3, 1, 2)])
def test_convolutions_and_their_transposes(either_way, dtype, groups, channels, filters):
    for sizes, size, options in geometries(12):
        x = whole([2, groups * channels, *sizes])
        weight = whole([groups * filters, channels, *size], seed=1)
        options["groups"] = groups
        reference = partial(window_oracle.conv, **options)
        check_linear(
            partial(getattr(F, f"conv{len(size)}d"), **options), reference, dtype, x, weight
        )
        check_linear(
            partial(getattr(F, f"conv{len(size)}d_transpose"), **options),
            partial(window_oracle.conv_transpose, **options),
            dtype,
            whole([2, groups * filters, *(n + 2 for n in sizes)]),
            weight,
        )


@pytest.mark.kernel
@pytest.mark.parametrize(
    ("shape", "weight_shape", "groups"),
    [((23, 40, 300), (3, 40, 3), 1), ((70, 9, 40), (9, 1, 3), 9), ((1, 2, 2100), (2, 1, 1030), 2)],
    ids=["several chunks", "several depthwise tiles", "long sums"],
)
def test_large_convolutions(shape, weight_shape, groups):
    x, weight = whole(shape), whole(weight_shape, seed=1)
    convolve = partial(F.conv1d, groups=groups)
    check_linear(convolve, partial(window_oracle.conv, groups=groups), "float32", x, weight)

    def gradients():
        leaves = [tensor(sample(s), "float32", grad=True) for s in (shape, weight_shape)]
        grads = wherry.grad(convolve(*leaves).square().sum(), leaves)
        return wherry.concat([grad.flatten() for grad in grads])

    on_each_thread_count(gradients)


def check_pool(kind, pool, reference, x, dtype):
    leaf = tensor(x, dtype, grad=True)
    out = pool(leaf)
    assert_close(out, reference(x), slack=4)
    g, probe = sample(out.shape, seed=5), sample(x.shape, seed=6)
    (grad,) = wherry.grad(out, leaf, tensor(g, dtype))
    if kind == "max":
        offsets = array(pool(leaf, return_mask=True)[1]).reshape(*x.shape[:2], -1)
        picked, moved = (
            np.take_along_axis(a.reshape(*x.shape[:2], -1), offsets, 2) for a in (x, probe)
        )
        assert_equal(out, picked.reshape(out.shape), dtype)
    else:
        moved = reference(probe)
    assert np.vdot(array(grad), probe) == pytest.approx(np.vdot(g, moved), abs=1e-3)


@pytest.mark.kernel
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(("kind", "reduce"), [("max", np.max), ("avg", np.mean)])
def test_pools(either_way, dtype, kind, reduce):
    for sizes, size, options in [*geometries(12), ([3, 1100], [2, 2], {"stride": 900})]:
        x = sample([5, 7, *sizes])
        options = {"kernel_size": size, **options}
        options.pop("dilation", None)
        pool = partial(getattr(F, f"{kind}_pool{len(size)}d"), **options)
        check_pool(kind, pool, partial(window_oracle.pool, reduce, **options), x, dtype)
        for wanted in size, 1:
            pool = partial(getattr(F, f"adaptive_{kind}_pool{len(size)}d"), output_size=wanted)
            reference = partial(window_oracle.adaptive_pool, reduce, output_size=wanted)
            check_pool(kind, pool, reference, x, dtype)


def test_a_maximum_is_the_first_of_ties_and_of_nans(either_way):
    x = tensor([[[-np.inf, -np.inf, 1, 1, np.nan, np.nan, 2, np.nan]]], grad=True)
    out, mask = F.max_pool1d(x, 2, return_mask=True)
    np.testing.assert_array_equal(array(out), [[[-np.inf, 1, np.nan, np.nan]]])
    assert_equal(mask, [[[0, 2, 4, 7]]], "int32")


def test_a_window_of_padding_passes_no_gradient(either_way):
    x = tensor([[[1.0, 2.0]]], "float32", grad=True)
    out, mask = F.max_pool1d(x, 1, 1, [0, 1], return_mask=True)
    assert_equal(out, [[[1, 2, np.finfo("float32").min]]])
    assert_equal(mask, [[[0, 1, -1]]])
    for pooled in out, F.avg_pool1d(x, 1, 1, [0, 1]):
        assert_equal(wherry.grad(pooled, x, wherry.ones([1, 1, 3]))[0], [[[1, 1]]])


def test_long_sums_keep_their_precision():
    x = wherry.full([1, 1, 3_000_000], 0.1)
    assert F.adaptive_avg_pool1d(x, 1).item() == pytest.approx(0.1, 1e-4)
    for shape in x.shape, [3000, 1, 1000]:
        weight = tensor([[[1.0]]], "float32", grad=True)
        F.conv1d(x.reshape(shape), weight).sum().backward()
        assert weight.grad.item() == pytest.approx(300_000, 1e-4)


@pytest.mark.parametrize("groups", [1, 2])
def test_second_derivatives(groups):
    def slopes(x, weight):
        x.stop_gradient = weight.stop_gradient = False
        y = F.conv1d(x, weight, stride=2, padding=1, groups=groups)
        loss = (F.max_pool1d(y, 2, 1) * F.avg_pool1d(y, 2, 1)).square().sum()
        return wherry.concat(
            [g.flatten() for g in wherry.grad(loss, [x, weight], create_graph=True)]
        )

    shapes = [2, 2, 5], [2, 2 // groups, 2]
    check_gradients(
        slopes, *(tensor(sample(s, seed=len(s) + s[2]), grad=True) for s in shapes), tolerance=1e-5
    )


@pytest.mark.parametrize("groups", [1, 2])
def test_an_empty_batch(either_way, groups):
    layer, x = (
        nn.Conv2D(2, 4, 2, groups=groups),
        tensor(np.ones([0, 2, 5, 5]), "float32", grad=True),
    )
    out = F.adaptive_avg_pool2d(F.max_pool2d(layer(x), 2), 1)
    out.sum().backward()
    assert (out.shape, x.grad.shape) == ([0, 4, 1, 1], x.shape)
    assert_equal(layer.weight.grad, np.zeros(layer.weight.shape))


def test_options_that_paddle_drops_are_honoured():
    x = tensor([[[1.0, 2.0, 3.0, 4.0, 5.0]]], "float32")
    assert_equal(
        F.conv1d(x, wherry.ones([1, 1, 3]), padding="SAME", dilation=2), [[[4, 6, 9, 6, 8]]]
    )
    assert_equal(F.max_pool1d(x, 2, padding="SAME", return_mask=True)[1], [[[1, 3, 4]]])
    assert_equal(F.avg_pool1d(x, 2, padding=[0, 1], exclusive=False), [[[1.5, 3.5, 2.5]]])
    assert_equal(F.avg_pool2d(x[None], 2, padding=1, divisor_override=2)[0, 0, 0], [0.5, 2.5, 4.5])


def test_padding_modes_and_channels_last():
    layer = nn.Conv2D(2, 3, 2, padding=[2, 1], padding_mode="reflect", data_format="NHWC")
    x = sample([2, 2, 4, 5], "float32")
    padded = np.pad(x, [(0, 0), (0, 0), (2, 2), (1, 1)], "reflect")
    expected = window_oracle.conv(padded, array(layer.weight)).transpose(0, 2, 3, 1)
    assert_close(layer(tensor(x.transpose(0, 2, 3, 1))), expected, slack=8)


def test_a_model_is_traced_pickled_and_saved_for_any_length(tmp_path):
    model = nn.Sequential(
        nn.Conv1D(4, 6, 3, stride=2, padding="SAME"),
        nn.Conv1D(6, 6, 2, groups=6),
        nn.MaxPool1D(2, ceil_mode=True),
        nn.Conv1DTranspose(6, 2, 3, padding="SAME"),
        nn.AdaptiveAvgPool1D(2),
    )
    wherry.jit.save(model, str(tmp_path / "m"), [wherry.static.InputSpec([None, 4, None])])
    copies = [pickle.loads(pickle.dumps(model)) for _ in range(2)]
    copies = [copies[0], wherry.jit.to_static(copies[1]), wherry.jit.load(str(tmp_path / "m"))]
    for shape in [2, 4, 9], [40, 4, 700]:
        x = tensor(sample(shape), "float32", grad=True)
        expected = model(x)
        for copy in copies:
            assert_close(copy(x), array(expected), slack=8)
        assert_close(wherry.grad(copies[1](x), x)[0], array(wherry.grad(expected, x)[0]), slack=8)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x, w: F.conv2d(x, w), r"conv2d: x must be NCHW, but has shape \[2, 4, 5\]"),
        (lambda x, w: F.conv1d(x, w, groups=2), "conv1d: x has 4 channels"),
        (lambda x, w: F.conv1d(x, w, groups=0), "conv1d: groups .* is 0"),
        (lambda x, w: F.conv1d(x, w[0]), "conv1d: weight of shape"),
        (lambda x, w: F.conv1d(x, w, x[0, 0]), r"conv1d: bias must have shape \[2\]"),
        (lambda x, w: F.conv1d(x, w, stride=0), "conv1d: stride cannot be 0"),
        (lambda x, w: F.conv1d(x, w, dilation=1 << 62), "conv1d: dilation cannot be"),
        (lambda x, w: F.conv1d(x, w, dilation=3), "conv1d: a kernel of size 3.* leaves nothing"),
        (lambda x, w: F.conv1d(x, w, padding=-1), "conv1d: padding must be at least 0"),
        (lambda x, w: F.conv1d(x, w, padding="full"), "conv1d: padding .* not 'full'"),
        (lambda x, w: F.conv1d(x, w, padding=[[1, 1]] * 3), "only the spatial axes"),
        (lambda x, w: F.conv1d(x, w, data_format="NCHW"), "conv1d: data_format"),
        (lambda x, w: F.conv1d(x, w.astype("float64")), "x is float32 but weight is float64"),
        (lambda x, w: F.conv1d(x.to_sparse_coo(3), w), "conv1d: x must be dense.*to_dense"),
        (lambda x, w: F.conv1d_transpose(x, w), "conv1d_transpose: x has 4 channels"),
        (
            lambda x, w: F.conv1d_transpose(w, x[:1, :1].expand([4, 1, 5]), output_size=9),
            "from 7 to 7, not 9",
        ),
        (lambda x, w: F.conv1d_transpose(x, w, output_padding=1), "output_padding must be less"),
        (lambda x, w: F.max_pool1d(x, 0, 1), "max_pool1d: kernel_size cannot be 0"),
        (lambda x, w: F.max_pool1d(x[..., :0], 1), "max_pool1d: the spatial axes"),
        (lambda x, w: F.avg_pool2d(x[None], 1, divisor_override=0), "divisor_override must be"),
        (lambda x, w: F.adaptive_avg_pool1d(x, 0), "adaptive_avg_pool1d: output_size must be"),
        (lambda x, w: nn.Conv1D(3, 4, 1, groups=2), "Conv1D: groups must divide"),
        (lambda x, w: nn.Conv1D(3, 4, 1, padding_mode="edge"), "Conv1D: padding_mode .* 'edge'"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call(wherry.ones([2, 4, 5]), wherry.ones([2, 4, 3]))
