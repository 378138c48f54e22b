"""Negative pairs, splits of links, walks, and inference layer by layer."""

import itertools
from collections import Counter

import numpy as np
import pytest
from fault_injection import check_in_turn
from graphs import awkward
from numpy.testing import assert_allclose, assert_array_equal
from switches import threads
from test_loaders import INDEX, NODES, assert_follows, featured

import wherry
from wherry import _C
from wherry.graph import (
    Graph,
    infer_layerwise,
    negative_sampling,
    nn,
    random_link_split,
    random_walk,
)
from wherry.nn.functional import relu


def pairs_of(index):
    return list(map(tuple, np.asarray(index).T.tolist()))


def free_pairs(index, size, kind):
    taken = set(pairs_of(index)) | set(pairs_of(index[::-1]) if kind == "undirected" else [])
    everything = itertools.product(*map(range, size))
    return {
        (s, t) for s, t in everything if (s != t or kind == "bipartite") and (s, t) not in taken
    }


@pytest.mark.parametrize("kind", ["directed", "undirected", "bipartite"])
@pytest.mark.parametrize("edges", [0, 30, 200, 3000])
@pytest.mark.parametrize("count", [0, 12, 2**31 - 1])
def test_negatives_are_distinct_free_pairs_and_as_many_as_there_are(kind, edges, count):
    size = (9, 13) if kind == "bipartite" else (11, 11)
    index = np.random.default_rng(0).integers(0, np.array(size)[:, None], (2, edges))
    free, nodes = free_pairs(index, size, kind), size if kind == "bipartite" else 11
    found = negative_sampling(wherry.to_tensor(index), nodes, count, "sparse", kind == "undirected")
    pairs = pairs_of(found)
    assert len(set(pairs)) == len(pairs) == min(count, len(free)) and set(pairs) <= free
    assert kind != "undirected" or set(pairs) == set(pairs_of(found.flip(0)))


@pytest.mark.parametrize("kind", ["directed", "undirected"])
@pytest.mark.parametrize("edges", [4, 40])
def test_each_free_pair_is_equally_likely_at_each_place(kind, edges):
    index = np.random.default_rng(0).integers(0, 7, (2, edges))
    graph, free = Graph(index, 7), free_pairs(index, (7, 7), kind)
    free = {(s, t) for s, t in free if s < t or kind == "directed"}
    wherry.seed(0)
    drawn = [
        pairs_of(negative_sampling(graph, None, 6, force_undirected=kind == "undirected"))
        for _ in range(1500)
    ]
    for place in (0, 2):
        assert_follows([pairs[place] for pairs in drawn], dict.fromkeys(free, 1 / len(free)))


def test_the_number_of_negatives_follows_the_edges():
    graph = featured()
    assert negative_sampling(graph.edge_index).shape == [2, 480]
    assert negative_sampling(graph, num_neg_samples=0.5).shape == [2, 240]
    assert negative_sampling(Graph([[], []]), num_neg_samples=3).shape == [2, 0]


@pytest.mark.parametrize(
    "draw",
    [
        negative_sampling,
        lambda graph: random_walk(graph, np.arange(2000), 5),
        lambda graph: random_walk(graph, np.arange(2000), 5, 0.5, 3),
    ],
)
def test_the_seed_governs_pairs_and_walks_and_the_threads_do_not(draw):
    graph = Graph(awkward(2000, 2000, 20_000), 2000)

    def drawn(seed, count):
        wherry.seed(seed)
        with threads(count):
            return draw(graph).numpy().tobytes()

    assert drawn(0, 1) == drawn(0, 2) != drawn(1, 2)


@pytest.mark.parametrize("apart", [0, 0.25])
@pytest.mark.parametrize("kind", ["directed", "undirected", "bipartite"])
def test_no_link_leaks_through_a_parallel_or_reverse_edge(kind, apart):
    index = np.hstack([INDEX, INDEX[::-1]]) if kind == "undirected" else INDEX
    size = (NODES, NODES + 1) if kind == "bipartite" else NODES
    graph = Graph(index, size, x=np.ones((NODES, 2)), edge_attr=np.arange(index.shape[1]))
    parts = random_link_split(graph, 0.1, 40, kind != "directed", disjoint_train_ratio=apart)

    def links(ends):
        return pairs_of(np.sort(ends, 0) if kind == "undirected" else ends)

    everything, labelled, negatives = set(links(index)), [], []
    for part in parts:
        pairs, count = links(part.edge_label_index.numpy()), len(part.edge_label) // 2
        assert part.edge_label.tolist() == [1] * count + [0] * count and part.x is graph.x
        labelled.append(set(pairs[:count]))
        assert len(labelled[-1]) == count and labelled[-1] <= everything
        negatives += pairs[count:]
    assert len(set(negatives)) == len(negatives) and not everything & set(negatives)
    train, val, test = labelled
    rest = everything - val - test
    assert (len(val), len(test)) == (len(everything) // 10, 40) and not val & test
    assert train <= rest and len(train) == int((apart or 1) * len(rest))
    for part, passing in zip(
        parts, [rest - train if apart else rest, rest, rest | val], strict=True
    ):
        kept = [i for i, link in enumerate(links(index)) if link in passing]
        assert part.edge_attr.tolist() == kept
        assert_array_equal(part.edge_index.numpy(), index[:, kept])


def test_a_split_keeps_the_graphs_own_labels():
    ring = Graph([range(20), [*range(1, 20), 0]], edge_label=np.arange(20))
    options = {"split_labels": True, "add_negative_train_samples": False, "neg_sampling_ratio": 2}
    train, val, _ = random_link_split(ring, **options)
    assert train.pos_edge_label.tolist() == (train.pos_edge_label_index[0] + 1).tolist()
    assert not {"edge_label", "neg_edge_label"} & train.data().keys()
    assert val.neg_edge_label.tolist() == [0] * 4 and val.neg_edge_label_index.shape == [2, 4]
    val = random_link_split(ring, neg_sampling_ratio=0)[1]
    assert val.edge_label.tolist() == val.edge_label_index[0].tolist()


def test_a_dense_graphs_few_negatives_are_shared_out():
    index = np.array(list(itertools.permutations(range(11), 2))[10:]).T
    assert [int((p.edge_label == 0).sum()) for p in random_link_split(Graph(index))] == [7, 1, 2]


@pytest.mark.parametrize(("p", "q"), [(1, 1), (0.25, 4), (3, 0.5), (1e-9, 1), (2, 1)])
def test_walks_have_node2vecs_chances(p, q):
    edges = [(0, 1), (0, 1), (0, 2), (1, 0), (1, 2), (1, 3), (1, 3), (1, 1), (2, 3), (2, 4), (3, 1)]
    chances = Counter({(0,): 1.0})
    for _ in range(3):
        before, chances = chances, Counter()
        for walk, chance in before.items():
            onward = [t for s, t in edges if s == walk[-1]] or [walk[-1]]
            weights = [
                1
                if len(walk) < 2
                else 1 / p
                if t == walk[-2]
                else (1 / q, 1)[(walk[-2], t) in edges]
                for t in onward
            ]
            for t, weight in zip(onward, weights, strict=True):
                chances[*walk, t] += chance * weight / sum(weights)
    wherry.seed(0)
    walks = random_walk(wherry.to_tensor(edges).t(), [0] * 20_000, 3, p, q)
    assert_follows(map(tuple, walks.tolist()), chances)


def test_walks_may_be_empty():
    assert random_walk(featured(), [], 3).shape == [0, 4]
    assert random_walk(featured(), [4, 2], 0).tolist() == [[4], [2]]
    assert random_walk(Graph([[], []], 2), [1], 2, q=2).tolist() == [[1, 1, 1]]


MODELS = {
    "gcn": lambda a, b: nn.GCNConv(a, b),
    "improved gcn": lambda a, b: nn.GCNConv(a, b, improved=True),
    "cached gcn": lambda a, b: nn.GCNConv(a, b, cached=True),
    "sage": lambda a, b: nn.SAGEConv(a, b),
    "gat": lambda a, b: nn.GATConv(a, b, edge_dim=2),
    "gatv2": lambda a, b: nn.GATv2Conv(a, b),
    "transformer": lambda a, b: nn.TransformerConv(a, b, edge_dim=2),
    "gin": lambda a, b: nn.GINConv(wherry.nn.Linear(a, b)),
    "rgcn": lambda a, b: nn.RGCNConv(a, b, 3),
}


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("make", MODELS.values(), ids=MODELS)
def test_inference_by_layers_gives_the_whole_graphs_result(make, weighted):
    wherry.seed(0)
    graph, layers = featured(), [make(4, 5), make(5, 3)]
    x, graph.edge_attr = graph.x.astype("float32"), graph.edge_attr.astype("float32")
    graph.edge_weight = graph.edge_weight.astype("float32") if weighted else None
    expected = layers[1](relu(layers[0](x, graph)), graph).numpy()
    found = infer_layerwise(layers, x, graph, 16, relu)
    assert found.stop_gradient
    assert_allclose(found.numpy(), expected, atol=2e-5 * abs(expected).max())


def test_inference_takes_sparse_features_and_an_empty_graph():
    x, layer, graph = wherry.randn([NODES, 4]).clip(0), nn.SAGEConv(4, 2), featured()
    found = infer_layerwise([layer], x.to_sparse_csr(), graph, 25)
    assert_allclose(found.numpy(), layer(x, graph).numpy(), atol=1e-5)
    assert infer_layerwise([layer], x[:0], Graph([[], []])).shape == [0, 2]


def test_inference_from_file_to_file_holds_no_whole_layer(tmp_path):
    nodes, layers = 20_000, [nn.GCNConv(64, 64), nn.GCNConv(64, 64)]
    graph = Graph(awkward(nodes, nodes, nodes), nodes)
    np.save(tmp_path / "x.npy", np.random.default_rng(0).normal(size=(nodes, 64)).astype("float16"))
    x = np.load(tmp_path / "x.npy", mmap_mode="r")
    earlier = infer_layerwise(layers, x, graph, 5000, None, tmp_path / "out")
    kept = np.array(earlier)
    _C.take_peak_bytes()
    before = _C.take_peak_bytes()
    found = infer_layerwise(layers, x, graph, 500, relu, tmp_path / "out")
    assert _C.take_peak_bytes() - before < found.nbytes / 4
    expected = layers[1](relu(layers[0](wherry.to_tensor(x, "float32"), graph)), graph)
    assert isinstance(found, np.memmap)
    assert_allclose(found, expected.numpy(), atol=1e-5)
    assert_array_equal(earlier, kept)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda g: negative_sampling(g, None, -1), "negative_sampling: num_neg_samples.*not -1"),
        (
            lambda g: negative_sampling(g.edge_index, 5),
            r"negative_sampling: edge_index\[0, \d+\] is",
        ),
        (lambda g: negative_sampling(g, method="fast"), "negative_sampling: method.*'fast'"),
        (lambda g: random_link_split(g, 0.5, 0.6), "num_val 0.5, num_test 0.6.*leave none"),
        (lambda g: random_link_split(g, -0.1), "random_link_split: num_val.*not -0.1"),
        (lambda g: random_link_split(g, key="y"), "random_link_split: key must.*'y'"),
        (lambda g: random_walk(g, [60], 2), r"random_walk: start\[0\] is 60"),
        (lambda g: random_walk(g, [0], -1), "random_walk: walk_length.*not -1"),
        (lambda g: random_walk(g, [0], 2, p=0), "random_walk: p and q.*not 0 and 1"),
        (lambda g: infer_layerwise([], g.x[1:], g), "infer_layerwise: x must have a row for each"),
        (lambda g: infer_layerwise([lambda x, _: x], g.x, g, 2), "each of a block's 2 targets"),
    ],
)
def test_what_makes_no_sense_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call(featured())


@pytest.mark.parametrize("count", [20, 4000])
def test_any_allocation_may_fail(count):
    edges, starts = Graph(INDEX, NODES)._edges, wherry.to_tensor([0, 1])

    def work():
        adjacency = edges.pattern()
        pairs = _C.negative_edges(adjacency, count, False, False, 0)
        return pairs, _C.random_walk(adjacency, starts, 3, 2, 2)

    assert check_in_turn(work) > 10
