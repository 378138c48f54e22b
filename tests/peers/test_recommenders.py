"""Embedding bags against PyTorch's, and ranking metrics against PyG's and scikit-learn's."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose

import wherry
from wherry import metric

torch = pytest.importorskip("torch")


@pytest.mark.parametrize("mode", ["sum", "weighted", "mean", "max"])
def test_bags_give_pytorchs_results_and_gradients(mode):
    rng = np.random.default_rng(0)
    ids, table = rng.integers(0, 9, 24), rng.integers(-4, 4, (10, 5)) / 2
    scales, pull = rng.normal(size=24), rng.normal(size=(6, 5))
    forms = [(ids.reshape(6, 4), None, False), (ids, [0, 0, 7, 8, 20, 24], False)]
    forms.append((ids, [0, 3, 3, 9, 11, 24, 24], True))
    for (x, offsets, last), padding, norm in itertools.product(forms, [None, 3, -9], [None, 2.0]):
        results = []
        for library, make in (torch, torch.tensor), (wherry, wherry.to_tensor):
            weight, factors = (
                library.nn.Parameter(make(a)) for a in (table, scales.reshape(x.shape))
            )
            bag = library.nn.EmbeddingBag(
                10,
                5,
                norm,
                2.0,
                False,
                mode.replace("weighted", "sum"),
                False,
                weight,
                last,
                padding,
            )
            out = bag(make(x), offsets and make(offsets), factors if mode == "weighted" else None)
            out.backward(make(pull))
            found = [out, bag.weight, bag.weight.grad, *[factors.grad] * (mode == "weighted")]
            results.append([tensor.detach().numpy() for tensor in found])
        for theirs, ours in zip(*results, strict=True):
            assert_allclose(ours, theirs, 1e-6, 1e-6)


def ranking():
    rng = np.random.default_rng(0)
    scores, wanted = rng.normal(size=(60, 30)), rng.random((60, 30)) < rng.random((60, 1)) ** 3
    return scores, wanted, np.argsort(-scores), np.stack(wanted.nonzero())


@pytest.mark.parametrize("k", [1, 5, 20])
def test_measures_of_lists_are_pygs(k):
    pyg = pytest.importorskip("torch_geometric.metrics")
    _, _, lists, held = ranking()
    for ours, kind in [
        (metric.recall_at_k, pyg.LinkPredRecall),
        (metric.precision_at_k, pyg.LinkPredPrecision),
        (metric.hit_rate_at_k, pyg.LinkPredHitRatio),
        (metric.mrr_at_k, pyg.LinkPredMRR),
        (metric.ndcg_at_k, pyg.LinkPredNDCG),
    ]:
        theirs = kind(k)
        theirs.update(torch.tensor(lists[:, :k]), torch.tensor(held))
        assert ours(lists, held, k) == pytest.approx(float(theirs.compute()), 1e-5)


@pytest.mark.parametrize("k", [1, 5, 20])
def test_ndcg_is_scikit_learns_over_the_users_with_held_out_items(k):
    ndcg_score = pytest.importorskip("sklearn.metrics").ndcg_score
    scores, wanted, lists, held = ranking()
    some = wanted.any(1)
    assert metric.ndcg_at_k(lists, held, k) == pytest.approx(
        ndcg_score(wanted[some], scores[some], k=k)
    )
