"""Weighted draws from hubs, whose partial sums are kept with the weights."""

import numpy as np
import pytest
from fault_injection import ALL, check_in_turn
from numpy.testing import assert_allclose
from oracle import tensor

import wherry
from wherry import _C, geometric


def draw(weights, count, times=1, bounds=None):
    """`times` samples of each node, as the edges' numbers and the counts."""
    edges = weights.shape[0]
    bounds = bounds or [0, edges]
    nodes = tensor(np.tile(np.arange(len(bounds) - 1), times))
    graph = wherry.arange(edges), tensor(bounds), weights
    return [part.numpy() for part in geometric.weighted_sample_neighbors(*graph, nodes, count)]


@pytest.mark.parametrize("degree", [40, 1000, 4099])
@pytest.mark.parametrize("dtype", ["float32", "float64", "float16", "int32"])
def test_pairs_come_as_often_as_they_should(degree, dtype):
    wherry.seed(0)
    places, p = np.array([0, 15, 16, degree // 2, degree - 1]), np.array([1, 2, 3, 4, 10]) / 20
    weights = np.zeros(degree)
    weights[places] = p * 20
    pairs, _ = draw(tensor(weights, dtype), 2, 20_000)
    assert {*pairs} == {*places}
    found = np.zeros((5, 5))
    np.add.at(found, tuple(places.searchsorted(pairs).reshape(-1, 2).T), 1 / 20_000)
    assert_allclose(found, np.outer(p / (1 - p), p) * (1 - np.eye(5)), atol=0.01)


@pytest.mark.parametrize("large", [1e200, 1.7e308, np.inf])
def test_small_weights_follow_huge_ones_and_zeros_never(large):
    weights = np.zeros(700)
    weights[[3, 600]], weights[[20, 21, 699]] = large, 1e-200
    edges, counts = draw(tensor(weights), 9, 2)
    assert counts.tolist() == [5, 5]
    for own in edges.reshape(2, 5):
        assert ({*own[:2]}, {*own[2:]}) == ({3, 600}, {20, 21, 699})


def test_kept_sums_change_no_draw():
    weights, bounds = wherry.rand([2, 30_000]).T[:, 1], [*range(0, 30_001, 300)]
    samples = []
    for same in weights, weights, weights.clone():
        wherry.seed(1)
        samples.append(draw(same, 20, 2, bounds)[0].tolist())
    assert samples[0] == samples[1] == samples[2]
    assert all(len({*own}) == 20 for own in np.reshape(samples[0], (-1, 20)))


@pytest.mark.parametrize("write", ["in place", "by an optimizer", "by another library"])
def test_changed_weights_are_noticed(write):
    array = np.float32(np.arange(1000) < 500)
    weights = wherry.from_dlpack(array) if "library" in write else tensor(array, grad=True)
    assert draw(weights, 5, 20)[0].max() < 500
    if write == "in place":
        weights.detach().scale_(-1, 1)
    elif write == "by an optimizer":
        weights.grad = tensor(2 * array - 1)
        wherry.optimizer.SGD(1.0, parameters=[weights]).step()
    else:
        array[:] = 1 - array
    edges, counts = draw(weights, 5, 20)
    assert edges.min() >= 500
    assert counts.tolist() == [5] * 20


def test_a_bad_weight_of_a_hub_is_refused_every_time():
    weights = wherry.ones([1000])
    weights[700] = np.nan
    for _ in range(2):
        with pytest.raises(ValueError, match="must not be negative"):
            draw(weights, 3)


@pytest.mark.parametrize("weighted", [True, False])
def test_a_later_draw_costs_the_same_at_a_hundred_times_the_degree(weighted):
    """A draw that read every weight would build the sums anew, in memory of its own."""

    def bytes_of_two_draws(degree):
        weights = wherry.rand([degree]) if weighted else None
        graph = wherry.arange(degree), tensor([0, degree]), weights, tensor([0])
        for _ in range(2):
            _C.begin_fault_injection(ALL, 0)
            geometric.weighted_sample_neighbors(*graph, 5)
            yield _C.end_fault_injection()[1]

    (_, small), (first, large) = bytes_of_two_draws(2000), bytes_of_two_draws(200_000)
    assert large == small
    assert (first > large + 200_000) == weighted


def test_any_allocation_may_fail():
    weights, graph = wherry.rand([6000]), (wherry.arange(6000), wherry.arange(0, 6001, 300))

    def work():
        return geometric.weighted_sample_neighbors(*graph, weights.clone(), wherry.arange(20), 3)

    assert check_in_turn(work) > 20
