"""What has the weight 0 plays no part: in a loss, in its gradient, or in a sample of edges."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracle import assert_close, assert_equal, check_gradients, sample, tensor
from programs import building, run
from scipy.special import expit, softmax

import wherry
from wherry import geometric, static
from wherry.nn import functional

SCORES = sample((4, 3))
LABELS = np.array([2, 0, 1, 2])
CLASS_WEIGHTS = np.array([0, 0.5, 2])


def loss_and_gradient(function, x, *others, **options):
    x = tensor(x, grad=True)
    loss = function(x, *map(tensor, others), **options)
    loss.sum().backward()
    return loss.numpy(), x.grad.numpy()


@pytest.mark.parametrize("bad", [-np.inf, np.inf, np.nan, 0])
@pytest.mark.parametrize("use_softmax", [True, False])
@pytest.mark.parametrize("mask", ["ignored", "weight", "soft weight", "soft zeros"])
def test_a_masked_row_of_cross_entropy_has_no_loss_and_no_gradient(mask, use_softmax, bad):
    p, kept = softmax(SCORES, 1), np.array([1, 0, 1, 1])[:, None]
    x = SCORES.copy() if use_softmax else p.copy()
    x[1] = bad
    one_hot = np.eye(3)[LABELS]
    label = {"ignored": [2, -100, 1, 2], "weight": LABELS, "soft weight": one_hot}
    weight = CLASS_WEIGHTS if "weight" in mask else None
    factors = kept * (1 if weight is None else weight[LABELS, None])

    loss, grad = loss_and_gradient(
        lambda x, label: functional.cross_entropy(
            x,
            label,
            None if weight is None else tensor(weight),
            reduction="none",
            soft_label="soft" in mask,
            use_softmax=use_softmax,
        ),
        x,
        np.array(label.get(mask, one_hot * kept)),
    )

    assert_allclose(loss.ravel(), -(factors * one_hot * np.log(p)).sum(1))
    assert_allclose(grad, factors * (p - one_hot if use_softmax else -one_hot / p))


@pytest.mark.parametrize("reduction", ["mean", "sum"])
def test_an_ignored_row_is_left_out_of_a_smoothed_loss(reduction):
    x = np.insert(SCORES, 1, -np.inf, 0)
    loss, grad = loss_and_gradient(
        functional.cross_entropy,
        x,
        np.insert(LABELS, 1, -100),
        reduction=reduction,
        label_smoothing=0.3,
    )
    target, rows = 0.7 * np.eye(3)[LABELS] + 0.1, 4 if reduction == "mean" else 1
    assert_allclose(loss, -(target * np.log(softmax(SCORES, 1))).sum() / rows)
    assert_allclose(grad, np.insert(softmax(SCORES, 1) - target, 1, 0, 0) / rows)


@pytest.mark.parametrize("label", [[1], [[0.0, 1.0, 0.0]]])
def test_an_impossible_class_that_is_not_the_label_is_harmless(label):
    options = {"soft_label": np.ndim(label) == 2}
    p, label = np.array([[0, 0.25, 0.75]]), np.array(label)
    loss, grad = loss_and_gradient(functional.cross_entropy, p, label, use_softmax=False, **options)
    assert_allclose([loss, *grad[0]], [np.log(4), 0, -4, 0])
    scores = np.array([[-np.inf, 0, np.log(3)]])
    loss, grad = loss_and_gradient(functional.cross_entropy, scores, label, **options)
    assert_allclose([loss, *grad[0]], [np.log(4), 0, -0.75, 0.75])


def test_a_row_that_counts_still_shows_its_nan():
    x, one = tensor(np.array([[np.nan, 0]])), tensor(np.ones(2))
    assert np.isnan(functional.cross_entropy(x, wherry.to_tensor([1]), one).item())
    assert np.isnan(functional.cross_entropy(x, one[None] / 2, soft_label=True).item())
    for label in (one * 0, one):
        assert np.isnan(functional.binary_cross_entropy_with_logits(x[0], label, one).item())


def test_a_factor_of_zero_keeps_its_own_gradient():
    labels, targets = tensor(LABELS), np.eye(3)[LABELS]
    check_gradients(lambda x, w: functional.cross_entropy(x, labels, w), SCORES, CLASS_WEIGHTS)
    check_gradients(
        lambda x, y, w: functional.cross_entropy(x, y, w, soft_label=True),
        SCORES,
        targets,
        CLASS_WEIGHTS,
    )
    check_gradients(functional.binary_cross_entropy_with_logits, SCORES, targets, CLASS_WEIGHTS)


def test_binary_cross_entropy_of_certain_logits_and_of_masked_elements():
    logit = np.array([np.inf, -np.inf, -np.inf, np.nan, 0.5, np.inf, 0.3])
    label = np.array([1, 0, 1, 1, np.nan, 0, 1])
    weight, pos_weight = np.array([1, 1, 1, 0, 0, 0, 2.0]), np.array([1, 1, 0, 1, 1, 1, 3.0])
    loss, grad = loss_and_gradient(
        lambda x, y, w, p: functional.binary_cross_entropy_with_logits(x, y, w, "none", p),
        logit,
        label,
        weight,
        pos_weight,
    )
    assert_allclose(loss, [0] * 6 + [-6 * np.log(expit(0.3))])
    assert_allclose(grad, [0] * 6 + [-6 * expit(-0.3)])


def test_a_program_masks_an_ignored_row_too():
    with building() as program:
        x = static.data("x", [-1, 2], "float64")
        x.stop_gradient = False
        loss = functional.cross_entropy(x, static.data("label", [-1], "int64"))
        fetched = [loss, *static.gradients(loss, x)]
    loss, grad = run(program, {"x": [[-np.inf] * 2, [0, 0]], "label": [-100, 1]}, fetched)
    assert_close(loss, np.log(2))
    assert_close(grad, [[0, 0], [0.5, -0.5]])


def draw(row, colptr, weights, nodes, size):
    edges = wherry.arange(len(weights), device=weights.place)
    return geometric.weighted_sample_neighbors(row, colptr, weights, nodes, size, edges, True)


def check_draws(place):
    rng = np.random.default_rng(0)
    colptr = np.cumsum([0, *rng.integers(0, 6, 30)])
    row = rng.integers(0, 30, colptr[-1])
    weights = (rng.random(len(row)) * (rng.random(len(row)) < 0.6)).astype("float32")
    for size, count in itertools.product((-1, 0, 1, 3, 9), (0, 40)):
        nodes = rng.integers(0, 30, count)
        operands = [wherry.to_tensor(x, place=place) for x in (row, colptr, weights, nodes)]
        neighbors, counts, edges = (x.numpy() for x in draw(*operands, size))
        assert neighbors.tolist() == row[edges].tolist()
        assert counts.sum() == len(edges)
        for node, drawn in zip(nodes, np.split(edges, np.cumsum(counts)), strict=False):
            allowed = {e for e in range(colptr[node], colptr[node + 1]) if weights[e] > 0}
            assert set(drawn) <= allowed
            wanted = len(allowed) if size < 0 else min(size, len(allowed))
            assert len(set(drawn)) == len(drawn) == wanted


def test_an_edge_of_weight_zero_is_never_drawn():
    check_draws(wherry.CPUPlace())


def test_nor_is_one_on_a_device(device):
    check_draws(device)


def test_nor_is_one_in_a_program():
    with building() as program:
        row, colptr, nodes = (static.data(name, [-1], "int64") for name in "rcn")
        drawn = geometric.weighted_sample_neighbors(row, colptr, static.data("w", [-1]), nodes, 3)
    feed = {"r": [10, 11, 12, 13], "c": [0, 4], "n": [0], "w": [0, 1, 0, 2]}
    neighbors, counts = run(program, feed, list(drawn))
    assert_equal(neighbors.sort(), [11, 13])
    assert_equal(counts, [2], "int32")


def test_reindexing_refuses_a_seed_that_comes_twice():
    seeds, neighbors, counts = map(wherry.to_tensor, ([5, 8, 5], [1, 2, 3], [1, 1, 1]))
    for reindex in (
        lambda: geometric.reindex_graph(seeds, neighbors, counts),
        lambda: geometric.reindex_heter_graph(seeds, [neighbors] * 2, [counts] * 2),
        lambda: wherry.incubate.graph_reindex(seeds, neighbors, counts),
    ):
        with pytest.raises(ValueError, match="x holds node 5 twice.*unique"):
            reindex()
