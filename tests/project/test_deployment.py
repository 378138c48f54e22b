"""The example that trains a graph network in Python and runs it from C."""

import runpy
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from paths import ROOT

import wherry
from wherry.graph import Graph, nn
from wherry.nn import functional


def output_of(*command):
    return subprocess.run(command, capture_output=True, text=True, timeout=300)


def scores_of(result):
    assert result.returncode == 0, result.stderr
    return np.loadtxt(result.stdout.splitlines(), ndmin=2)


def written(folder, adjacency, features):
    paths = folder / "adjacency.mtx", folder / "features.mtx"
    for path, matrix in zip(paths, (adjacency, features), strict=True):
        wherry.io.write_matrix_market(path, matrix)
    return paths


def test_c_gives_the_scores_of_python_on_graphs_of_two_sizes(shared, built, tmp_path):
    score_gcn = built("examples/score_gcn")
    cora, model = shared / "data/graphs/cora", tmp_path / "gcn.wherry"
    adjacency, features = (next(cora.glob(f"{stem}.mtx*")) for stem in ("adjacency", "features"))
    expected = scores_of(output_of(sys.executable, ROOT / "examples/save_gcn.py", cora, model))

    scores = scores_of(output_of(score_gcn, model, adjacency, features))
    assert_allclose(scores, expected, 1e-5, 1e-5)
    labels, test = (np.loadtxt(cora / name, int) for name in ("labels.txt", "test.txt"))
    assert (scores.argmax(1) == labels)[test].mean() > 0.79

    # No edge joins the two copies, so each has the scores that it has alone.
    twice = wherry.graph.batch([Graph.from_folder(cora)] * 2)
    paths = written(tmp_path, twice.adjacency(), twice.x)
    assert_allclose(scores_of(output_of(score_gcn, model, *paths)), [*expected] * 2, 1e-5, 1e-5)

    swapped = output_of(score_gcn, model, features, adjacency)
    assert swapped.returncode == 1
    assert "'features'" in swapped.stderr and "[2708, 2708]" in swapped.stderr


@pytest.mark.parametrize("name", ["GATConv", "GATv2Conv", "TransformerConv"])
def test_c_runs_a_saved_attention_layer_on_any_graph(built, tmp_path, monkeypatch, name):
    score_gcn = built("examples/score_gcn")
    monkeypatch.syspath_prepend(ROOT / "examples")
    wherry.seed(0)
    layer = getattr(nn, name)(6, 4, heads=2, dropout=0.5).eval()
    runpy.run_path(str(ROOT / "examples/save_gcn.py"))["save"](layer, 6, tmp_path / "model")

    for nodes, edges in (9, 30), (300, 500), (1, 0):
        graph, x = Graph(wherry.randint(0, nodes, [2, edges]), nodes), wherry.randn([nodes, 6])
        graph = Graph.from_sparse(graph.adjacency().coalesce())  # as a file holds it
        paths = written(tmp_path, graph.adjacency(), x.to_sparse_coo(2))
        scores = scores_of(output_of(score_gcn, tmp_path / "model", *paths))
        assert_allclose(scores, layer(functional.normalize(x, 1), graph).numpy(), 1e-5, 1e-5)


def test_c_finds_a_model_by_the_name_that_it_was_saved_with(built, tmp_path):
    model, bare = tmp_path / "model.wherry", tmp_path / "model"
    specs = [wherry.static.InputSpec([None, None], layout="coo")] * 2
    one = wherry.ones([1, 1]).to_sparse_coo(2)
    score = built("examples/score_gcn"), bare, *written(tmp_path, one, one)
    assert f"'{bare}'" in output_of(*score).stderr

    wherry.jit.save(lambda a, x: (a + x).to_dense(), bare, specs)
    assert output_of(*score).stdout == "2\n"
    bare.mkdir()
    assert output_of(*score).stdout == "2\n"
    bare.rmdir()
    bare.write_bytes(b"\x7fELF, the program that serves it")
    assert output_of(*score).stdout == "2\n"

    model.replace(bare)  # a program of the very name comes first
    wherry.jit.save(lambda a, x: (a - x).to_dense(), bare, specs)
    assert output_of(*score).stdout == "2\n"
