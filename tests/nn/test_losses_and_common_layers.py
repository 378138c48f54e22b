"""Losses and common layers at their edges, and where Paddle is no oracle."""

import copy
import pickle

import numpy as np
import pytest
from fault_injection import check_in_turn
from numpy.testing import assert_allclose, assert_array_equal
from support_table.cells import case_of
from support_table.rows_losses import ROWS

import wherry
from wherry import nn, ones, static, to_tensor
from wherry.nn import functional as F

INF = float("inf")


def leaf(values):
    return to_tensor(values, "float32", stop_gradient=False)


@pytest.mark.parametrize(
    ("loss", "inputs", "values", "slopes"),
    [
        (
            lambda x: F.binary_cross_entropy(x, to_tensor([0, 1, 1, 0]), None, "none"),
            [0, 1, 0, 1],
            [0, 0, 100, 100],
            [0, 0, -1e12, 1e12],
        ),
        (
            lambda x: F.binary_cross_entropy_with_logits(x, to_tensor([-100.0] * 2), None, "none"),
            [1, INF],
            [0, 0],
            [0, 0],
        ),
        (lambda x: F.soft_margin_loss(x, ones([2]), "none"), [-200, 200], [200, 0], [-1, 0]),
        (
            lambda x: F.sigmoid_focal_loss(x, ones([2]), None, 0.25, 0.5, "none"),
            [-200, 200],
            [50, 0],
            [-0.25, 0],
        ),
        (lambda x: F.kl_div(x, to_tensor([0.0, 1]), "none"), [-INF, -2], [0, 2], [0, -1]),
        (lambda x: F.smooth_l1_loss(x, wherry.zeros([2]), "none"), [1e30, 0], [1e30, 0], [1, 0]),
        (lambda x: F.smooth_l1_loss(x, ones([2]), "none", 0, False), [-1, 1], [2, 0], [-1, 0]),
        (
            lambda x: F.nll_loss(x, to_tensor([-100, 1])),
            [[-INF, 0], [-INF, -3]],
            3,
            [[0, 0], [0, -1]],
        ),
        (lambda x: F.cross_entropy(x, to_tensor([0])), [[0, 200]], 200, [[-1, 1]]),
        (lambda x: F.gaussian_nll_loss(ones([1]) * 3, ones([1]), x), [1], 2, [-1.5]),
        (lambda x: F.cosine_similarity(x, ones([1, 2]), eps=0.5), [[0, 0]], [0], [[2, 2]]),
        (lambda x: F.pad(ones([1]), [2, 1], value=x), 5, [5, 5, 1, 5], 3),
    ],
)
def test_values_and_slopes_at_the_edges(loss, inputs, values, slopes):
    x = leaf(inputs)
    out = loss(x)
    out.sum().backward()
    assert_allclose(out.numpy(), values, 1e-6, 1e-9)
    assert_allclose(x.grad.numpy(), slopes, 1e-6, 1e-9)


def test_an_impossible_probability_or_variance_gives_nan():
    assert F.binary_cross_entropy(to_tensor([1.5, -1]), ones([2]), None, "none").isnan().all()
    assert F.gaussian_nll_loss(ones([1]), ones([1]), -ones([1])).isnan()


def test_sixteen_bit_losses_are_summed_in_float32():
    x = wherry.full([4], 300, "float16")
    assert F.gaussian_nll_loss(x, x * 0, x).item() == pytest.approx((np.log(300) + 300) / 2, 1e-3)
    assert F.cosine_similarity(x, x, 0).item() == 1


def test_smoothed_cross_entropy_leaves_out_ignored_samples_on_any_axis():
    scores = np.random.default_rng(0).normal(size=(1, 3, 2))
    log_p = scores[0, :, 0] - np.log(np.exp(scores[0, :, 0]).sum())
    loss = F.cross_entropy(
        to_tensor(scores), to_tensor([[2, 1]]), None, 1, axis=1, label_smoothing=0.3
    )
    assert loss.item() == pytest.approx(-0.7 * log_p[2] - 0.3 * log_p.mean())


def test_the_triplet_layer_uses_its_distance_function():
    layer = nn.TripletMarginWithDistanceLoss(lambda x, y: (x - y).square().sum(1))
    assert layer(*(to_tensor([[x]]) for x in (0.0, 3.0, 2.0))).item() == 9 - 4 + 1


def test_softmax_with_cross_entropy_keeps_the_class_axis():
    loss, softmax = F.softmax_with_cross_entropy(
        ones([2, 4]), to_tensor([0, 3]), return_softmax=True
    )
    assert_allclose(loss.numpy(), np.full((2, 1), np.log(4), "float32"), 1e-6, strict=True)
    assert_allclose(softmax.numpy(), 0.25)


def test_an_empty_batch_keeps_its_other_sizes():
    x, labels = ones([0, 4, 3]), ones([0], "int64")
    assert F.one_hot(labels, 3).shape == F.sequence_mask(labels, 3).shape == [0, 3]
    assert F.pad(x, [1, 1]).shape == F.pad(x, [1, 1], "circular").shape == [0, 4, 5]
    assert F.group_norm(x, 2).shape == F.rms_norm(x, [3])[0].shape == [0, 4, 3]
    assert F.cosine_similarity(x, x).shape == [0, 3]
    assert F.nll_loss(ones([0, 3]), labels).item() == 0


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row.name.replace("`", ""))
def test_each_refused_allocation_raises_and_leaks_nothing(row):
    operands = [to_tensor(values) for values in case_of(row, "dense", "float64").arrays]
    assert check_in_turn(lambda: row.call(*operands)) > 0


def test_padding_by_nothing_is_a_copy():
    x = ones([2])
    F.pad(x, [0, 0])[0] = 5
    assert x.tolist() == [1, 1]


def test_rms_norm_gives_each_samples_factor():
    out, factors = F.rms_norm(to_tensor([[[3.0, 4], [0, 0]], [[1, 1], [1, 1]]]), [2, 2], eps=0)
    assert_allclose(factors.numpy(), [0.4, 1], 1e-6)
    assert_allclose(out.numpy()[0, 0], [1.2, 1.6], 1e-6)


def test_instance_norm_takes_channels_last():
    x = wherry.randn([2, 3, 5])
    last = F.instance_norm(x.transpose([0, 2, 1]), data_format="NLC").transpose([0, 2, 1])
    assert_allclose(last.numpy(), F.instance_norm(x).numpy(), atol=1e-6)


@pytest.mark.parametrize(
    ("drop", "shape", "channels"),
    [
        (F.dropout1d, [20, 30, 4], 1),
        (nn.Dropout2D(), [20, 30, 2, 2], 1),
        (nn.Dropout2D(data_format="NHWC"), [20, 2, 2, 30], 3),
        (nn.Dropout3D(data_format="NDHWC"), [20, 2, 1, 2, 30], 4),
        (nn.FeatureAlphaDropout(), [20, 30, 4], 1),
    ],
)
def test_channel_dropout_draws_once_for_each_channel_of_each_sample(drop, shape, channels):
    wherry.seed(0)
    out = np.moveaxis(drop(ones(shape)).numpy(), channels, 1).reshape(20, 30, 4)
    assert (out == out[..., :1]).all()
    kept = out[..., 0] > 0
    assert 0.4 < kept.mean() < 0.6
    assert kept.std(0).min() > 0 < kept.std(1).min()


def test_alpha_dropout_keeps_the_mean_and_variance():
    wherry.seed(0)
    x = wherry.randn([40000]).requires_grad_()
    out = F.alpha_dropout(x, 0.3)
    out.sum().backward()
    assert_allclose([out.numpy().mean(), out.numpy().var()], [0, 1], atol=0.03)
    assert (x.grad.numpy() == 0).mean() == pytest.approx(0.3, abs=0.01)


def test_a_program_learns_the_sizes_when_it_runs_and_drops_nothing_for_test():
    program, fed = static.Program(), np.arange(12, dtype="float32").reshape(2, 6)
    wherry.enable_static()
    try:
        with static.program_guard(program):
            x = static.data("x", [-1, -1], "float32")
            results = [
                nn.Unflatten(1, [2, -1])(F.alpha_dropout(x)),
                F.sequence_mask(x[:, 1], x.shape[1]),
            ]
        test = program.clone(for_test=True)
        split, mask = static.Executor().run(test, {"x": fed}, results)
    finally:
        wherry.disable_static()
    assert_array_equal(split, fed.reshape(2, 2, 3))
    assert_array_equal(mask, np.arange(6) < fed[:, 1:2])


@pytest.mark.parametrize("dtype", ["float16", wherry.float16, np.float16])
def test_a_batch_norm_for_float16_keeps_float32_tensors(dtype):
    layer = nn.BatchNorm(1, dtype=dtype)
    assert [x.dtype for x in layer.state_dict().values()] == [wherry.float32] * 4
    out = layer(to_tensor([[10.0], [30.0]], "float16"))
    assert (out.dtype, out.tolist()) == (wherry.float16, [[-1], [1]])


def test_a_layer_without_a_weight_takes_that_of_another():
    table, linear = nn.Embedding(2, 3, weight_attr=False), nn.Linear(2, 3, weight_attr=False)
    table.weight = linear.weight = nn.Parameter(ones([2, 3]))
    assert (table(to_tensor([0])) + linear(ones([2]))).tolist() == [[3, 3, 3]]


def test_the_sparse_conversion_leaves_dense_batch_norms():
    model = nn.Sequential(nn.BatchNorm1D(2), nn.Sequential(wherry.sparse.nn.BatchNorm(2)))
    model = wherry.sparse.nn.SyncBatchNorm.convert_sync_batchnorm(model)
    assert (type(model[0]), type(model[1][0])) == (nn.BatchNorm1D, wherry.sparse.nn.SyncBatchNorm)


def test_converted_batch_norms_share_their_tensors():
    dense, sparse = nn.BatchNorm1D(2), wherry.sparse.nn.BatchNorm(2)
    model = nn.SyncBatchNorm.convert_sync_batchnorm(nn.Sequential(dense, sparse))
    assert [type(each) for each in model] == [nn.SyncBatchNorm, wherry.sparse.nn.SyncBatchNorm]
    assert_allclose(model[0](to_tensor([[0.0, 2], [4, 6]])).numpy(), [[-1, -1], [1, 1]], 1e-5)
    assert_allclose(dense._mean.numpy(), [0.2, 0.4], 1e-6)


@pytest.mark.parametrize("layers", [nn, wherry.sparse.nn])
def test_a_shared_batch_norm_is_converted_under_each_name(layers):
    shared = layers.BatchNorm(2) if layers is not nn else nn.BatchNorm1D(2)
    model = layers.SyncBatchNorm.convert_sync_batchnorm(nn.Sequential(shared, shared))
    assert [type(each) for each in model] == [layers.SyncBatchNorm] * 2
    assert model[0].weight is model[1].weight is shared.weight


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_the_layers_can_be_copied(duplicate):
    model = nn.Sequential(
        nn.BatchNorm(4, "relu"), nn.GroupNorm(2, 4), nn.ZeroPad1D(1), nn.InstanceNorm1D(4)
    )
    x = wherry.randn([2, 4, 3])
    assert_array_equal(duplicate(model)(x).numpy(), model(x).numpy())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: F.log_loss(ones([2, 1]), ones([2])), r"log_loss: input has shape \[2, 1\] but"),
        (lambda: F.kl_div(ones([2]), ones([2]), "max"), "kl_div: reduction .*'batchmean'.*'max'"),
        (lambda: F.nll_loss(ones([1, 3]), to_tensor([3])), "nll_loss: .*3"),
        (lambda: F.nll_loss(ones([3]), to_tensor(1)), "nll_loss: label of shape"),
        (lambda: F.nll_loss(ones([1, 3]), to_tensor([0]), ones([2])), r"weight of shape \[2\]"),
        (lambda: F.multi_margin_loss(ones([1, 3]), to_tensor([-1])), "multi_margin_loss: .*-1"),
        (lambda: F.gaussian_nll_loss(*[ones([2, 3])] * 2, ones([3])), "variance of shape"),
        (lambda: F.one_hot(to_tensor([-1]), 3), "one_hot: .*-1"),
        (lambda: F.one_hot(to_tensor([3]), 3), "one_hot: .*3"),
        (lambda: F.one_hot(to_tensor([0]), -2), "one_hot: num_classes cannot be -2"),
        (lambda: F.pad(ones([1, 1, 2]), [2, 0], "reflect"), r"pad \(2, 0\) must be shorter"),
        (lambda: F.pad(ones([1, 1, 0]), [1, 0], "circular"), "nothing to copy"),
        (lambda: F.pad(ones([2]), [-2, -1]), "removes more than all"),
        (lambda: F.pad(ones([2]), [2**63 - 1, 1]), "too large"),
        (lambda: F.pad(ones([2, 2]), [1, 1], "reflect"), "pad: in mode 'reflect'"),
        (lambda: F.pad(ones([1, 1, 2]), [1, 1], data_format="NCHW"), "pad: data_format"),
        (lambda: F.dropout2d(ones([2, 2])), "dropout2d: x must be NCHW"),
        (lambda: F.alpha_dropout(ones([2]), 1.5), "p must be from 0 to 1, not 1.5"),
        (lambda: F.group_norm(ones([2, 3]), 2), "num_groups 2 does not divide 3"),
        (lambda: F.instance_norm(ones([2, 3]), use_input_stats=False), "use_input_stats"),
        (lambda: F.rms_norm(ones([2, 3]), [2]), "rms_norm: normalized_shape"),
        (lambda: F.bilinear(ones([2, 3]), ones([2, 3]), ones([1, 3, 2])), "bilinear: x1, x2"),
        (lambda: nn.Linear(1, 1, weight_attr=False)(ones([1])), "Linear: weight_attr was False"),
        (lambda: nn.BatchNorm(2, "rleu"), "BatchNorm: act .*'rleu'"),
    ],
)
def test_a_bad_argument_is_named(call, message):
    with pytest.raises((ValueError, IndexError), match=message):
        call()
