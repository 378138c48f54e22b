"""The GCN reaches the accuracy that Kipf and Welling (2017) report, from Python and from C."""

import pickle
import re
import statistics
import subprocess

import pytest

import wherry
from wherry import nn
from wherry._cli.demo import gcn, graphs


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "published"), [("cora", 81.5), ("citeseer", 70.3), ("pubmed", 79.0)]
)
def test_mean_accuracy_over_five_seeds(shared, name, published):
    graph = graphs.load(shared / "data/graphs" / name)
    accuracies = []
    for seed in range(5):
        trainer = gcn.Trainer(graph, seed)
        for _ in range(200):
            trainer.step()
        accuracies.append(100 * trainer.accuracy(graph.test_mask))
    assert abs(statistics.mean(accuracies) - published) <= 1, accuracies


def test_the_c_example_learns_cora(shared, built):
    example = built("examples/gcn")
    output = subprocess.check_output([example, shared / "data/graphs/cora"], text=True, timeout=300)
    accuracy = re.fullmatch(r"test accuracy: (\d+\.\d)%", output.splitlines()[-1])
    assert 80 <= float(accuracy[1]) <= 83.5


def test_the_c_example_names_a_missing_file(built, tmp_path):
    example = built("examples/gcn")
    result = subprocess.run([example, tmp_path], capture_output=True, text=True, timeout=300)
    assert result.returncode == 1
    assert str(tmp_path / "adjacency.mtx") in result.stderr


def test_a_trainer_that_the_first_release_pickled_goes_on_training():
    def released(module, name, **state):
        """Build an object as `pickle` does, from its path and its attributes in 0.1.0."""
        item = object.__new__(pickle.loads(f"cwherry._demo.{module}\n{name}\n.".encode()))
        vars(item).update(state)
        return item

    wherry.seed(0)
    eye, nodes = wherry.sparse.eye(4).to_sparse_csr(), wherry.arange(4)
    splits = dict.fromkeys(["train", "val", "test"], nodes[:3])
    graph = released("graphs", "Graph", adjacency=eye, features=eye, labels=nodes % 2, **splits)
    layers = nn.Layer()
    layers.first, layers.second = nn.Linear(4, 16, None, False), nn.Linear(16, 2, None, False)
    layers.dropout = nn.Dropout(0.5)
    model = released("gcn", "GCN", **vars(layers))
    optimizer = wherry.optimizer.Adam(0.01, parameters=model.parameters())
    parts = {"graph": graph, "model": model, "optimizer": optimizer, "_train_labels": nodes[:3] % 2}

    trainer = pickle.loads(pickle.dumps(released("gcn", "Trainer", **parts)))

    for _ in range(100):
        trainer.step()
    trainer.model.eval()
    assert float(trainer.loss()) < 0.3  # a guess has 0.69
    assert (trainer.accuracy(trainer.graph.test), trainer.graph.classes) == (1, 2)
