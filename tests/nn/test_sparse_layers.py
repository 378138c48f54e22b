"""Sparse attention, convolution, pooling and batch normalisation, against NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from oracle import (
    LAYOUTS,
    array,
    assert_close,
    assert_equal,
    check_gradients,
    positions,
    sample,
    sparse_tensor,
    tensor,
    thinned,
)
from programs import building, run
from support_table.rows_layers import attended, convolved, pooled

import wherry
from wherry import nn, sparse, static
from wherry.sparse.nn import functional as S


def sites(*shape, density=0.3):
    """Return an array whose last axis is all zero at most sites."""
    return sample(shape) * (thinned(np.ones(shape[:-1]), density)[..., None])


def coo(x, dtype=None):
    return tensor(x, dtype).to_sparse_coo(x.ndim - 1)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("shared_mask", [False, True])
@pytest.mark.parametrize(("padded", "causal"), [(False, False), (True, False), (True, True)])
def test_attention_with_masks(layout, shared_mask, padded, causal):
    inputs = [sample((2, 2, *sizes), seed=sum(sizes)) for sizes in [(3, 3), (4, 3), (4, 1)]]
    stored = thinned(np.ones((3, 4) if shared_mask else (4, 3, 4)), 0.7)
    padding = np.array([[1.0, 1, 0, 1], [0, 1, 1, 0]]) if padded else None
    earlier = np.tril(np.ones((3, 4))) if causal else None
    allowed = stored if shared_mask else stored.reshape(2, 2, 3, 4)
    allowed = allowed * (padding[:, None, None] if padded else 1) * (earlier if causal else 1)

    def attend(*inputs):
        masks = (None if x is None else tensor(x) for x in (padding, earlier))
        return S.attention(*inputs, sparse_tensor(stored, layout), *masks)

    assert_close(attend(*map(tensor, inputs)), attended(*inputs, allowed))
    check_gradients(attend, *inputs)


def test_attention_counts_a_stored_zero_and_counts_a_repeated_entry_once():
    x = sample((1, 1, 2, 3))
    mask = sparse.sparse_coo_tensor([[1, 0, 0, 0], [1, 1, 0, 1]], [1.0, 1, 0, 1], [2, 2])
    assert_close(S.attention(*[tensor(x)] * 3, mask), attended(x, x, x, np.array([[1, 1], [0, 1]])))


@pytest.mark.parametrize(
    ("options", "padding"),
    [
        ({}, 0),
        ({"stride": 2, "padding": 1}, 1),
        ({"stride": [1, 3], "dilation": [2, 1], "padding": [2, 0]}, [[2, 2], [0, 0]]),
        ({"padding": [0, 1, 2, 0]}, [[0, 1], [2, 0]]),
        ({"padding": [[0, 0], [1, 0], [0, 2], [0, 0]]}, [[1, 0], [0, 2]]),
        ({"padding": "valid"}, 0),
        ({"padding": "SAME"}, [[1, 1], [0, 1]]),
        ({"padding": "SAME", "stride": 2}, [[0, 1], [0, 1]]),
    ],
)
def test_conv2d_windows(options, padding):
    x, weight, bias = sites(2, 6, 7, 2), sample((3, 2, 2, 3), seed=1), sample((3,), seed=2)
    expected = convolved(x, weight, bias, **{**options, "padding": padding})
    out = S.conv2d(coo(x), tensor(weight), tensor(bias), **options)
    assert_close(out, expected)
    assert_array_equal(positions(out), np.nonzero(expected.any(-1)))


@pytest.mark.parametrize("size", [(3, 3, 3), (1, 2, 3)])
@pytest.mark.parametrize("dilation", [1, 2])
def test_a_submanifold_convolution_keeps_its_sites(size, dilation):
    x, weight = sites(2, 3, 4, 5, 2), sample((*size, 2, 3), seed=1)
    out = S.subm_conv3d(coo(x), tensor(weight), stride=2, dilation=dilation, key="unused")
    assert_close(out, convolved(x, weight, 0, True, dilation=dilation))
    assert_array_equal(positions(out), positions(coo(x)))


def test_unsorted_repeated_and_wholly_sparse_inputs():
    x, weight = sites(1, 4, 4, 2), sample((2, 2, 2, 1), seed=1)
    where = np.tile(np.nonzero(x.any(-1)), 2)[:, ::-1]
    halves = sparse.sparse_coo_tensor(tensor(where, "int32"), x[tuple(where)] / 2, x.shape)
    for given in (halves, sparse_tensor(x, "coo")):
        out = S.conv2d(given, tensor(weight))
        assert_close(out, convolved(x, weight, 0))
        assert out.indices().dtype == given.indices().dtype


def test_paddles_inner_constructor_takes_one_channel_as_a_vector():
    indices, values = tensor([[0, 0], [0, 1], [1, 1]], "int32"), tensor([2, 3], "float32")
    x = wherry.base.core.eager.sparse_coo_tensor(indices, values, [1, 2, 2, 1], False)
    out = S.conv2d(x, wherry.ones([2, 2, 1, 1]), tensor([1.0], "float32"))
    out.backward(out)
    assert out.values().tolist() == [[6]]
    assert x.grad.values().tolist() == [[6], [6]]


def test_a_grid_too_large_to_count():
    far = 2**40
    x = sparse.sparse_coo_tensor([[0, 0], [5, 6], [far, far]], [[1.0], [2.0]], [1, 2**41, 2**41, 1])
    out = S.conv2d(x, wherry.to_tensor([10.0, 100.0]).reshape([2, 1, 1, 1]))
    assert out.indices().tolist() == [[0, 0, 0], [4, 5, 6], [far] * 3]
    assert out.values().tolist() == [[100], [210], [20]]


@pytest.mark.parametrize(
    ("options", "window"),
    [
        ({}, {"stride": 2}),
        ({"stride": [1, 2, 3], "padding": 1}, {"stride": [1, 2, 3], "padding": 1}),
        ({"ceil_mode": True}, {"stride": 2, "padding": [[0, 1], [0, 0], [0, 1]]}),
    ],
)
def test_max_pooling_ignores_the_sites_that_are_not_stored(options, window):
    x = -abs(sites(2, 3, 4, 5, 2))
    assert_equal(sparse.nn.MaxPool3D(2, **options)(coo(x)), pooled(x, [2] * 3, **window))


def network():
    wherry.seed(0)
    return nn.Sequential(
        sparse.nn.SubmConv3D(2, 4, 3),
        sparse.nn.BatchNorm(4),
        sparse.nn.ReLU(),
        sparse.nn.Conv3D(4, 3, 2, padding=1),
        sparse.nn.MaxPool3D(2),
    )


def test_a_network_trains_alike_eagerly_and_traced():
    x, losses = coo(sites(2, 3, 3, 3, 2), "float32"), []
    for model in (network(), wherry.jit.to_static(network())):
        optimizer = wherry.optimizer.Adam(0.02, parameters=model.parameters())
        for _ in range(8):
            loss = model(x).values().square().mean()
            loss.backward()
            optimizer.step()
            optimizer.clear_grad()
            losses.append(float(loss))
        losses.append(float(model.eval()(x).values().square().mean()))
    assert losses[7] < losses[0] / 2
    assert losses[:9] == pytest.approx(losses[9:], rel=1e-2)


def test_converting_to_sync_batch_norm_keeps_the_parameters_and_the_result():
    x, model = coo(sites(2, 3, 3, 3, 2), "float32"), network()
    expected, weight = array(model(x)), model[1].weight
    model = sparse.nn.SyncBatchNorm.convert_sync_batchnorm(model)
    assert type(model[1]) is sparse.nn.SyncBatchNorm
    assert model[1].weight is weight
    assert_equal(model(x), expected)


def test_no_site_at_all_changes_nothing():
    model = network()
    out = model(coo(np.zeros((1, 3, 3, 3, 2)), "float32"))
    out.values().sum().backward()
    assert (out.shape, out.nnz()) == ([1, 2, 2, 2, 3], 0)
    assert all(not array(p.grad).any() for p in model.parameters() if p.trainable)
    assert_equal(model[1]._variance, np.ones(4))


@pytest.mark.parametrize(
    ("layer", "data_format", "shape"),
    [
        (nn.BatchNorm1D, "NC", (5, 3)),
        (nn.BatchNorm1D, "NC", (2, 3, 4)),
        (nn.BatchNorm1D, "NCL", (2, 3, 4)),
        (nn.BatchNorm1D, "NLC", (2, 4, 3)),
        (nn.BatchNorm2D, "NCHW", (2, 3, 1, 2)),
        (nn.BatchNorm3D, "NDHWC", (2, 2, 1, 2, 3)),
        (sparse.nn.BatchNorm, "NDHWC", (2, 2, 3, 2, 3)),
        (sparse.nn.SyncBatchNorm, "NHWC", (2, 3, 3, 3)),
    ],
)
def test_batch_norm_learns_its_statistics_and_uses_them_in_eval_mode(layer, data_format, shape):
    is_sparse, axis = issubclass(layer, sparse.nn.BatchNorm), 1 if data_format[1] == "C" else -1
    x = sites(*shape) if is_sparse else sample(shape)
    last = np.moveaxis(x, axis, -1)
    stored = last.any(-1)
    mean, variance = last[stored].mean(0), last[stored].var(0)

    def expected(mean, variance):
        return np.moveaxis((last - mean) / np.sqrt(variance + 1e-3) * stored[..., None], -1, axis)

    norm = layer(3, momentum=0.75, epsilon=1e-3, data_format=data_format)
    given = coo(x, "float32") if is_sparse else tensor(x, "float32")
    assert_close(norm(given), expected(mean, variance))
    assert_close(norm.eval()(given), expected(mean / 4, 0.75 + variance / 4))
    assert_close(norm.state_dict()["_mean"], mean / 4)


def test_a_program_moves_the_statistics_and_its_clone_for_test_does_not():
    x = sample((6, 2), "float32")
    with building() as program:
        norm = nn.BatchNorm1D(2, momentum=0.5)
        out = norm(static.data("x", [-1, 2], "float32"))
        startup = static.default_startup_program()
    for _ in range(2):
        static.Executor().run(startup)
        run(program, {"x": x}, [out])
        (tested,) = run(program.clone(for_test=True), {"x": x}, [out])
        assert_close(norm._mean, x.mean(0) / 2)
        assert_close(tested, (x - x.mean(0) / 2) / np.sqrt((1 + x.var(0)) / 2 + 1e-5))


X, W = coo(sites(1, 3, 3, 2)), tensor(sample((2, 2, 2, 1)))
Q, MASK = tensor(sample((1, 2, 3, 2))), sparse_tensor(np.eye(3), "csr")
BAD = {
    "must be sparse": lambda: S.conv2d(X.to_dense(), W),
    "must be NDHWC": lambda: S.conv3d(X, W),
    "must be NHWC": lambda: S.conv2d(X, W, data_format="NCHW"),
    "groups must be 1": lambda: S.conv2d(X, W, groups=2),
    "input channels": lambda: S.conv2d(X, W[:, :, :1]),
    "cast one of them": lambda: S.conv2d(X, W.astype("float32")),
    "stride cannot be 0": lambda: S.conv2d(X, W, stride=0),
    "padding must be at least 0, not -1": lambda: S.conv2d(X, W, padding=-1),
    "padding cannot be -1": lambda: wherry._C.sparse_conv(X, W, [1, 1], [-1] * 4, [1, 1], False),
    "padding must be numbers, 'SAME' or 'VALID', not 'full'": lambda: S.conv2d(
        X, W, padding="full"
    ),
    "only the spatial axes": lambda: S.conv2d(X, W, padding=[[1, 1]] * 4),
    "dilation must be one number or 2": lambda: S.conv2d(X, W, dilation=[1, 1, 1]),
    "does not fit axis 1": lambda: S.conv2d(X, W, dilation=3),
    "each of the 1 output channels": lambda: S.conv2d(X, W, tensor([1.0, 2.0])),
    "kernel_size cannot be 0": lambda: S.max_pool3d(X.unsqueeze(0), 0, 1),
    "weight_attr": lambda: sparse.nn.Conv2D(1, 1, 1, weight_attr=False),
    "backend": lambda: sparse.nn.SubmConv2D(1, 1, 1, backend="other"),
    "channels last": lambda: sparse.nn.BatchNorm(2, data_format="NCHW")(X),
    "each of 2 channels": lambda: sparse.nn.BatchNorm(3)(X),
    "input cannot have shape": lambda: nn.BatchNorm1D(2)(Q),
    "query must have shape": lambda: S.attention(Q[0], Q, Q, MASK),
    "value must have shape": lambda: S.attention(Q, Q, Q[:, :1], MASK),
    "as long as value": lambda: S.attention(Q, Q, Q[:, :, :2], MASK),
    "sparse_mask must be sparse": lambda: S.attention(Q, Q, Q, MASK.to_dense()),
    r"sparse_mask of shape \[2, 3\]": lambda: S.attention(Q, Q, Q, MASK[:2]),
    r"sparse_mask of shape \[3, 3, 3\]": lambda: S.attention(Q, Q, Q, wherry.stack([MASK] * 3)),
    "key_padding_mask": lambda: S.attention(Q, Q, Q, MASK, wherry.ones([3])),
    "attn_mask of shape": lambda: S.attention(Q, Q, Q, MASK, None, wherry.ones([2, 2])),
}


@pytest.mark.parametrize("message", BAD)
def test_bad_input(message):
    with pytest.raises(ValueError, match=message):
        BAD[message]()
