"""The example that trains a GCN in Python and runs it from C."""

import subprocess
import sys

import numpy as np
from numpy.testing import assert_allclose
from paths import ROOT


def output_of(*command):
    return subprocess.run(command, capture_output=True, text=True, timeout=300)


def test_c_gives_the_scores_of_python(shared, built, tmp_path):
    score_gcn = built("examples/score_gcn")
    cora, model = shared / "data/graphs/cora", tmp_path / "gcn.wherry"
    adjacency, features = (next(cora.glob(f"{stem}.mtx*")) for stem in ("adjacency", "features"))
    trained = output_of(sys.executable, ROOT / "examples/save_gcn.py", cora, model)
    deployed = output_of(score_gcn, model, adjacency, features)
    assert (trained.returncode, deployed.returncode) == (0, 0), trained.stderr + deployed.stderr

    expected, scores = (np.loadtxt(result.stdout.splitlines()) for result in (trained, deployed))
    assert_allclose(scores, expected, 1e-5, 1e-5)
    labels, test = (np.loadtxt(cora / name, int) for name in ("labels.txt", "test.txt"))
    assert (scores.argmax(1) == labels)[test].mean() > 0.79

    swapped = output_of(score_gcn, model, features, adjacency)
    assert swapped.returncode == 1
    assert "'adjacency'" in swapped.stderr and "[2708, 1433]" in swapped.stderr
