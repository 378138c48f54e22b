"""Top-k scoring against a full sort, and the ranking metrics against their definitions."""

from contextlib import nullcontext

import numpy as np
import pytest
import scipy.sparse
from fault_injection import check_in_turn
from numpy.testing import assert_allclose, assert_array_equal
from switches import composing, threads

import wherry
from wherry import _C, metric, to_tensor
from wherry.graph import Graph, top_k_items
from wherry.static import InputSpec


def case(users, items, width, pairs, seed=0):
    """Small integers: the products are exact, and many are equal. Pairs repeat, in no order."""
    rng = np.random.default_rng(seed)
    vectors = (rng.integers(-3, 4, (n, width)).astype("float64") for n in (users, items))
    return *vectors, rng.integers(0, [[max(users, 1)], [max(items, 1)]], (2, pairs))


def oracle(users, items, seen, k):
    scores, best = np.full((len(users), k), -np.inf), np.full((len(users), k), -1)
    for user, row in enumerate(users @ items.T):
        order = np.lexsort((-row, ~np.isnan(row)))
        order = order[~np.isin(order, seen[1, seen[0] == user])][:k]
        scores[user, : len(order)], best[user, : len(order)] = row[order], order
    return scores, best


def check(found, expected):
    assert_array_equal(found[1].numpy(), expected[1])
    assert_array_equal(found[0].cpu().astype("float64").numpy(), expected[0])


SHAPES = [  # users, items, width, pairs, k
    (37, 101, 5, 900, 10),
    (300, 13, 17, 2000, 9),
    (3, 9001, 4, 5000, 70),
    (17, 2500, 33, 0, 1),
    (5, 4, 3, 6, 7),
    (2, 9, 1100, 3, 3),
    (4, 6, 0, 5, 3),
    (4, 6, 2, 5, 0),
    (0, 6, 2, 0, 3),
    (4, 0, 2, 0, 3),
]


@pytest.mark.kernel
@pytest.mark.parametrize("dtype", ["float32", "float64", "float16"])
@pytest.mark.parametrize("shape", SHAPES)
def test_the_best_unseen_items_come_first_and_ties_go_to_the_lower(shape, dtype):
    users, items, seen = case(*shape[:4])
    expected = oracle(users, items, seen, shape[4])
    for way in threads(1), threads(3), composing():
        with way:
            found = top_k_items(to_tensor(users, dtype), to_tensor(items, dtype), shape[4], seen)
        check(found, expected)
        assert found.values.dtype == getattr(wherry, dtype)


@pytest.mark.kernel
def test_rounded_scores_have_the_same_bits_however_the_work_is_cut():
    wherry.seed(0)
    users, items = wherry.randn([70, 24]), wherry.randn([9000, 24])
    with threads(1):
        whole = top_k_items(users, items, 5)
    with threads(3):
        check(top_k_items(users, items, 5), [x.numpy() for x in whole])
        check(top_k_items(users[40:42], items, 5), [x[40:42].numpy() for x in whole])
    assert_allclose(whole.values.numpy(), (users @ items.T).topk(5)[0].numpy(), 1e-5)


@pytest.mark.kernel
@pytest.mark.parametrize("way", [nullcontext, composing])
def test_nan_is_best_and_an_item_that_scores_minus_infinity_is_listed(way):
    items = to_tensor([[2.0], [-np.inf], [np.nan], [np.inf], [np.nan], [-np.inf]])
    with way():
        found = top_k_items(wherry.ones([1, 1]), items, 6, [[0], [0]])
    check(found, ([[np.nan, np.nan, np.inf, *[-np.inf] * 3]], [[2, 4, 3, 1, 5, -1]]))


def forms(pairs, size):
    matrix = wherry.sparse.sparse_coo_tensor(pairs, np.zeros(pairs.shape[1]), size)
    foreign = scipy.sparse.csr_array((np.ones(pairs.shape[1]), tuple(pairs)), size)
    matrices = matrix, matrix.to_sparse_csr(), foreign
    return pairs, to_tensor(pairs, "int32"), Graph(pairs, size), *matrices


def test_every_form_of_seen_pairs_and_no_gradient():
    users, items, seen = case(9, 12, 3, 40)
    vectors = to_tensor(users, stop_gradient=False), to_tensor(items.T.copy()).T
    for exclude in forms(seen, (9, 12)):
        check(top_k_items(*vectors, 4, exclude), oracle(users, items, seen, 4))
    check(found := top_k_items(*vectors, 4), oracle(users, items, seen[:, :0], 4))
    assert found.values.stop_gradient


def test_scoring_on_a_device(device):
    users, items, seen = case(37, 20, 5, 500)
    vectors = (to_tensor(x, "float32", device) for x in (users, items))
    check(found := top_k_items(*vectors, 10, seen), oracle(users, items, seen, 10))
    assert found.values.place == found.indices.place == device
    assert metric.recall_at_k(found.indices, to_tensor(seen, place=device)) == 0


def test_a_saved_program_scores_any_users_and_items(tmp_path):
    def best(users, items, seen):
        return tuple(top_k_items(users, items, 4, seen))

    specs = [*[InputSpec([None, 3], "float64") for _ in "ui"], InputSpec([2, None], "int64")]
    wherry.jit.save(best, tmp_path / "f", specs)
    loaded = wherry.jit.load(tmp_path / "f")
    for arrays in case(9, 12, 3, 40), case(2, 3, 3, 1):
        check(loaded(*map(to_tensor, arrays)), oracle(*arrays, 4))


@pytest.mark.parametrize(("way", "most"), [(nullcontext, 2 << 20), (composing, 80 << 20)])
def test_users_by_items_is_never_held(way, most):
    users, items, seen = case(2500, 12_000, 2, 1000)
    tensors = to_tensor(users, "float32"), to_tensor(items, "float32")
    _C.take_peak_bytes()
    held = _C.take_peak_bytes()
    with way():
        found = top_k_items(*tensors, 3, seen)
    assert _C.take_peak_bytes() - held < most
    check([x[-20:] for x in found], oracle(users[-20:], items, seen - [[2480], [0]], 3))


def test_each_allocation_may_fail():
    users, items, seen = map(to_tensor, case(2, 9000, 2, 10))
    check_in_turn(lambda: top_k_items(users, items, 3, seen.clone()))


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"k": -1}, ValueError, "k must be from 0 .* not -1"),
        ({"items": wherry.ones([3, 5])}, ValueError, r"one width, .* \[2, 4\] and \[3, 5\]"),
        ({"users": wherry.ones([4])}, ValueError, r"users must be .* not shape \[4\]"),
        ({"items": wherry.ones([3, 4], "float64")}, TypeError, "items is float64"),
        ({"exclude": [[0], [3]]}, IndexError, r"exclude: edge_index\[1, 0\]"),
        ({"exclude": [[0, 1, 1]]}, ValueError, r"exclude must be .* shape \[1, 3\]"),
        ({"exclude": Graph([[0], [1]], (3, 2))}, ValueError, r"size \(2, 3\), .* not \(3, 2\)"),
        ({"exclude": wherry.ones([3, 2]).to_sparse_csr()}, ValueError, r"\[2, 3\], not \[3, 2\]"),
    ],
)
def test_bad_input_is_named(change, error, message):
    arguments = {"users": wherry.ones([2, 4]), "items": wherry.ones([3, 4]), "k": 2}
    with pytest.raises(error, match=f"top_k_items: .*{message}"):
        top_k_items(**arguments | change)


def gain(places):
    return sum(1 / np.log2(place + 1) for place in places)


# Of one user: the places of the hits from 1, the number of held-out items, and k.
DEFINITIONS = {
    "recall_at_k": lambda places, wanted, k: len(places) / wanted,
    "precision_at_k": lambda places, wanted, k: len(places) / k,
    "hit_rate_at_k": lambda places, wanted, k: bool(places),
    "mrr_at_k": lambda places, wanted, k: 1 / min(places, default=np.inf),
    "ndcg_at_k": lambda places, wanted, k: gain(places) / gain(range(1, min(wanted, k) + 1)),
}


@pytest.mark.parametrize("name", DEFINITIONS)
def test_a_measure_of_lists_is_the_mean_over_users_with_held_out_items(name):
    rng, measure = np.random.default_rng(0), getattr(metric, name)
    lists = np.stack([rng.permutation(14)[:6] - 1 for _ in range(40)])
    held = rng.integers(0, [[35], [10]], (2, 130))
    for k in 1, 3, None:
        each = []
        for user in np.unique(held[0]):
            wanted = set(held[1, held[0] == user])
            places = [i + 1 for i, item in enumerate(lists[user, :k]) if item in wanted]
            each.append(DEFINITIONS[name](places, len(wanted), k or 6))
        for pairs in forms(held, (40, 13)):
            assert measure(to_tensor(lists), pairs, k) == pytest.approx(np.mean(each), 1e-12)
    assert measure(lists, [[], []]) == measure(lists[:0], []) == 0
    assert measure is getattr(wherry.graph, name)


def test_ties_count_against_shared_negatives_and_half_in_a_rank():
    rng = np.random.default_rng(0)
    own, others = rng.integers(0, 9, 50) / 8, rng.integers(0, 9, (50, 12)) / 8
    for negative in others, others[0]:
        ranks = 1 + (negative > own[:, None]).sum(1) + (negative == own[:, None]).sum(1) / 2
        found = metric.mean_reciprocal_rank(to_tensor(own, "float32"), to_tensor(negative))
        assert found == pytest.approx((1 / ranks).mean(), 1e-12)
        for k in range(1, 13):
            hits = ranks <= k if negative.ndim == 2 else own > np.sort(negative)[-k]
            assert metric.hits_at_k(own, negative, k) == pytest.approx(hits.mean(), 1e-12)
    assert metric.hits_at_k(own, others[0], 13) == metric.hits_at_k(own, [], 1) == 1
    assert metric.mean_reciprocal_rank([], others[0]) == 0


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("recall_at_k", ([[0, 1]], [[0], [1]], 3), r"k is 3, but ranked has shape \[1, 2\]"),
        ("recall_at_k", ([[0, 1]], [[0], [1]], 0), "k must be .* not 0"),
        ("recall_at_k", ([[2, -1, -1], [4, 0, 4]], [[1], [4]]), r"ranked\[1\] lists item 4 twice"),
        ("ndcg_at_k", ([0, 1], [[0], [1]]), r"ranked must have shape \[users, k\]"),
        ("ndcg_at_k", ([[0.5]], [[0], [1]]), "ranked must be .* integers"),
        ("mrr_at_k", ([[0]], [[1], [1]]), r"held_out\[0, 0\]"),
        ("mrr_at_k", ([[0]], [[0], [-2]]), "negative item -2"),
        ("mrr_at_k", ([[0]], Graph([[0], [1]], (2, 2))), "2 users, but there are 1 lists"),
        ("hits_at_k", ([1.0], [[1.0], [2.0]], 1), r"not \[1\] and \[2, 1\]"),
        ("mean_reciprocal_rank", ([np.nan], [1.0]), "positive holds NaN"),
    ],
)
def test_a_metric_names_bad_input(name, arguments, message):
    with pytest.raises(ValueError, match=f"{name}: .*{message}"):
        getattr(metric, name)(*arguments)
