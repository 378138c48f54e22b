"""The Python programs in examples/ do what they say."""

import ast
import runpy
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import scipy.io
import scipy.sparse
import scipy.sparse.linalg
from numpy.testing import assert_allclose, assert_array_equal
from oracle import array, positions, sparse_tensor, tensor
from paths import ROOT

import wherry
from wherry.graph import Graph

pytestmark = pytest.mark.process

EXAMPLES = ROOT / "examples"


def example(name):
    return SimpleNamespace(**runpy.run_path(str(EXAMPLES / f"{name}.py")))


def output_of(name, *arguments):
    command = [sys.executable, EXAMPLES / f"{name}.py", *arguments]
    return subprocess.check_output(command, text=True, timeout=580).splitlines()


def private_names(source):
    """Return the names with a leading underscore that it imports, or reads from another object."""
    names = []
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Attribute(value=ast.Name(id="self")):
                pass
            case ast.Attribute(attr=path) | ast.alias(name=path) | ast.ImportFrom(module=str(path)):
                names += path.split(".")
            case ast.Call(func=ast.Name(id="getattr"), args=[_, ast.Constant(str(name)), *_]):
                names.append(name)
    return {name for name in names if name.startswith("_") and not name.endswith("__")}


def test_no_example_uses_a_private_name():
    sample = "import a._b; from a._c import _d; self._e; a._f.__doc__; getattr(a, '_g')"
    assert private_names(sample) == {"_b", "_c", "_d", "_f", "_g"}
    found = {path.name: private_names(path.read_text()) for path in EXAMPLES.glob("*.py")}
    assert "gcn.py" in found and not any(found.values()), found


@pytest.mark.slow
def test_gat_is_within_a_point_of_its_paper_over_five_seeds(shared):
    *seeds, mean = output_of("gat", shared / "data/graphs/cora")
    assert len(seeds) == 5 and abs(float(mean.split()[-1].rstrip("%")) - 83.0) <= 1, seeds


def test_gat_starts_to_learn_in_a_few_epochs(shared):
    assert example("gat").train(Graph.from_folder(shared / "data/graphs/cora"), 0, epochs=50) > 60


def test_gcn_learns_cora(shared):
    [line] = output_of("gcn", shared / "data/graphs/cora")
    assert 80 <= float(line.split()[-1].rstrip("%")) <= 83.5


@pytest.mark.slow
def test_gin_is_within_its_papers_error_bar_on_mutag(shared):
    *folds, result = output_of("gin", shared / "data/graphs/mutag", "100")
    assert len(folds) == 10 and abs(float(result.split()[-3]) - 89.4) <= 5.6, result


def test_gin_reads_mutag_and_starts_to_learn(shared):
    gin = example("gin")
    graphs = gin.read(shared / "data/graphs/mutag")
    whole = wherry.graph.batch(graphs)
    assert (whole.num_graphs, whole.x.shape, whole.num_edges) == (188, [3371, 7], 7442)
    assert wherry.bincount(whole.y).tolist() == [63, 125]
    wherry.seed(0)
    np.random.seed(0)
    assert max(gin.curve(graphs[::2], graphs[1::2], epochs=30)) > 72  # the commoner class has 64


def test_lightgcn_beats_the_most_popular(shared):
    lines = output_of("lightgcn", shared / "data/matrices/movielens-small.mtx.gz")
    recalls = {line.split(":")[0]: float(line.split()[-1]) for line in lines}
    assert recalls["LightGCN"] > 1.25 * recalls["most popular"] > 0.1


def test_lightgcn_holds_entries_out_and_scores_only_unseen_items():
    lightgcn = example("lightgcn")
    wherry.seed(0)
    parts = lightgcn.split(sparse_tensor(np.full((20, 50), 3), "coo", "float32"))
    seen, held = (array(graph.adjacency()) for graph in parts)
    assert_array_equal(seen + held, np.ones((50, 20)))
    assert 150 < held.sum() < 250

    pairs = [[0, 1, 2], [0, 3, 0]], [[0, 0, 1], [2, 3, 0]]
    vectors = wherry.ones([3, 1]), tensor([[4], [3], [2], [1]], "float32")
    found = lightgcn.measure(*vectors, *(wherry.graph.Graph(x, (3, 4)) for x in pairs), k=2)
    second = 1 / np.log2(3)
    assert found == f"NDCG@2 {(second / (1 + second) + 1) / 2:.3f}, recall@2 {(1 / 2 + 1) / 2:.3f}"


@pytest.mark.parametrize(
    ("epochs", "least"), [(["1"], 84), pytest.param([], 87, marks=pytest.mark.slow)]
)
def test_sampled_graphsage_learns_pubmed(shared, epochs, least):
    last = output_of("sampled_sage", shared / "data/graphs/pubmed", *epochs)[-1]
    assert float(last.split()[-1].rstrip("%")) > least


def test_link_prediction_finds_coras_missing_links(shared):
    [line] = output_of("link_prediction", shared / "data/graphs/cora")
    assert 0.88 < float(line.split()[-1]) < 0.96  # more would be a leak


def test_sparse_attention_agrees_with_dense():
    attention = example("sparse_attention")
    mask = attention.window_mask(length=64, reach=3, global_tokens=2)
    i, j = np.indices(mask.shape)
    assert_array_equal(array(mask) != 0, (abs(i - j) <= 3) | (i < 2) | (j < 2))
    differences = attention.compare(mask)
    assert len(differences) == 4
    assert all(difference < 1e-5 for difference in differences.values()), differences


@pytest.mark.parametrize("weight", ["random", "squeezenet"])
def test_a_sparse_weight_trains_to_the_values_of_a_masked_one(weight, request):
    pruned_layer = example("pruned_layer")
    if weight == "random":
        wherry.seed(0)
        start = pruned_layer.prune(wherry.randn([50, 40], "float64") / 8, 0.25)
        assert start.nnz() == 500
    else:
        path = request.getfixturevalue("shared") / "data/matrices/squeezenet-pruned.mtx.gz"
        start = wherry.io.read_matrix_market(path, "float64").coalesce()
    pruned, masked = pruned_layer.Pruned(start), pruned_layer.Masked(start)
    losses = pruned_layer.train(pruned, steps=10)
    assert_allclose(losses, pruned_layer.train(masked, steps=10), rtol=1e-9)
    assert losses[-1] < 0.8 * losses[0]
    assert_array_equal(positions(pruned.weight), positions(start))
    assert_allclose(array(pruned.weight), array(masked.weight), atol=1e-9)


def test_pagerank_solves_the_linear_system_that_scipy_does(shared):
    path = shared / "data/matrices/wiki-vote.mtx.gz"
    links = scipy.sparse.csr_array(scipy.io.mmread(path), dtype=float)
    nodes = links.shape[0]
    steps = scipy.sparse.diags_array(1 / np.maximum(links.sum(1), 1)) @ links
    system = scipy.sparse.eye_array(nodes) - 0.85 * steps.T
    expected, failed = scipy.sparse.linalg.gmres(system, np.ones(nodes), rtol=1e-13)
    assert not failed
    expected /= expected.sum()

    ranks = example("pagerank").pagerank(wherry.io.read_matrix_market(path, "float64"))
    assert_allclose(ranks.numpy(), expected, rtol=1e-8)
    assert output_of("pagerank", path)[0] == f"node {expected.argmax()}: {expected.max():.6f}"


@pytest.mark.parametrize("name", ["sparse_attention", "pruned_layer"])
def test_the_examples_without_data_run_as_scripts(name):
    assert float(output_of(name)[-1].split("at most ")[1]) < 1e-4


def test_the_unet_learns_to_tell_balls_from_boxes():
    *_, commoner, found = (float(line.split()[-1].rstrip("%")) for line in output_of("unet"))
    assert commoner < 70 and found > 90
