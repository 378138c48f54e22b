"""The GCN reaches the accuracy that Kipf and Welling (2017) report, from Python and from C."""

import os
import re
import statistics
import subprocess
from pathlib import Path

import pytest
from conftest import unavailable

from wherry._demo import gcn, graphs

ROOT = Path(__file__).resolve().parents[1]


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


@pytest.fixture
def example():
    """The program in the CMake build folder that WHERRY_BUILD names, or else in `make`'s."""
    path = Path(os.environ.get("WHERRY_BUILD", ROOT / "build/release")) / "examples/gcn"
    if not path.is_file():
        unavailable(f"{path} is not built")
    return path


def test_the_c_example_learns_cora(shared, example):
    output = subprocess.check_output([example, shared / "data/graphs/cora"], text=True, timeout=300)
    accuracy = re.fullmatch(r"test accuracy: (\d+\.\d)%", output.splitlines()[-1])
    assert 80 <= float(accuracy[1]) <= 83.5


def test_the_c_example_names_a_missing_file(example, tmp_path):
    result = subprocess.run([example, tmp_path], capture_output=True, text=True, timeout=300)
    assert result.returncode == 1
    assert str(tmp_path / "adjacency.mtx") in result.stderr
