"""Metrics, against counting by hand."""

import numpy as np
import pytest

import wherry
from wherry import metric

SCORES = [[0.1, 0.7, 0.2], [0.5, 0.3, 0.2], [0.2, 0.3, 0.5], [0.6, 0.3, 0.1]]
LABELS = [1, 1, 0, 0]


def test_accuracy_counts_the_labels_among_the_best_scores():
    scores, labels = wherry.to_tensor(SCORES), wherry.to_tensor(LABELS)
    correct, total = wherry.zeros([], "int32"), wherry.zeros([1], "int64")
    assert metric.accuracy(scores, labels[:, None]).item() == 0.5
    assert metric.accuracy(scores.to_sparse_csr(), labels, 2, correct, total).item() == 0.75
    assert (correct.item(), total.item()) == (3, 4)
    assert metric.accuracy(scores[:0], labels[:0]).item() == 0
    with pytest.raises(ValueError, match="label has the shape"):
        metric.accuracy(scores, labels[:1])


def test_accuracy_runs_in_a_program_of_unknown_size(tmp_path):
    specs = [wherry.static.InputSpec([None, 3]), wherry.static.InputSpec([None, 1], "int64")]
    wherry.jit.save(lambda x, y: metric.accuracy(x, y, 2), str(tmp_path / "m"), specs)
    loaded = wherry.jit.load(str(tmp_path / "m"))
    assert loaded(wherry.to_tensor(SCORES), wherry.to_tensor(LABELS)[:, None]).item() == 0.75


def test_accuracy_weighs_batches_by_their_sizes():
    scores, labels = wherry.to_tensor(SCORES), wherry.to_tensor(LABELS)
    measure = metric.Accuracy((1, 2))
    assert measure.update(measure.compute(scores[:1], labels[:1])) == [1, 1]
    measure.update(measure.compute(scores[1:], labels[1:]).numpy())
    assert measure.accumulate() == [0.5, 0.75]
    measure.reset()
    assert measure.accumulate() == [0, 0]


def test_precision_and_recall():
    precision, recall = metric.Precision(), metric.Recall()
    for measure in precision, recall:
        measure.update(np.array([[0.9], [0.8], [0.1]]), np.array([1, 0, 1]))
        measure.update(wherry.to_tensor([0.2, 0.3]), wherry.to_tensor([1, 0]))
    assert (precision.accumulate(), recall.accumulate()) == (1 / 2, 1 / 3)


def test_auc_is_the_share_of_pairs_in_the_right_order():
    random = np.random.default_rng(0)
    scores, labels = random.integers(0, 9, 200) / 8, random.integers(0, 2, 200)
    auc = metric.Auc()
    for part in slice(0, 0), slice(0, 70), slice(70, None):
        auc.update(np.stack([1 - scores, scores], 1)[part], labels[part])
    pairs = np.sign(scores[labels == 1, None] - scores[labels == 0])
    assert auc.accumulate() == pytest.approx((pairs.mean() + 1) / 2)


@pytest.mark.parametrize("score", [1.5, -0.5, np.nan])
def test_auc_refuses_what_is_no_probability(score):
    with pytest.raises(ValueError, match=f"holds {score}"):
        metric.Auc().update(np.array([[0, score]]), np.array([1]))


def test_metrics_take_tensors_of_a_device(device):
    scores, labels = (wherry.to_tensor(x, place=device) for x in (SCORES, LABELS))
    top, auc = metric.Accuracy(), metric.Auc()
    auc.update(scores, labels)
    assert metric.accuracy(scores, labels).item() == top.update(top.compute(scores, labels)) == 0.5
    assert auc.accumulate() == 0.75
