"""The GCN reaches the accuracy that Kipf and Welling (2017) report, from Python and from C."""

import re
import statistics
import subprocess

import pytest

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
        accuracies.append(100 * trainer.accuracy(graph.test))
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
