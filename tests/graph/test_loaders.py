"""NeighborLoader and LinkNeighborLoader: what a batch holds, and how its edges are drawn."""

import itertools
import pickle
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.stats
from fault_injection import ALL, check_in_turn
from graphs import awkward
from numpy.testing import assert_allclose, assert_array_equal
from switches import threads

import wherry
from wherry import _C
from wherry.graph import Graph, LinkNeighborLoader, NeighborLoader, aggregate, attention

NODES = 60
INDEX = awkward(NODES, NODES, 300, hub=90)


def featured(index=INDEX, nodes=NODES):
    rng, edges = np.random.default_rng(1), index.shape[1]
    return Graph(
        index,
        x=rng.normal(size=(nodes, 4)),
        y=rng.integers(0, 3, nodes),
        edge_weight=rng.uniform(0.5, 2, edges),
        edge_attr=rng.normal(size=(edges, 2)),
        edge_type=rng.integers(0, 3, edges),
    )


def first(loader):
    return next(iter(loader))


def check_hops(batch, index, seeds, fanouts, replace=False, allowed=None):
    """Follow the batch's edges hop by hop, beside the whole graph's."""
    nodes, ids, local = (t.numpy() for t in (batch.n_id, batch.e_id, batch.edge_index))
    allowed = np.ones(index.shape[1], bool) if allowed is None else allowed
    degrees = np.bincount(index[1, allowed], minlength=nodes.max(initial=0) + 1)
    assert_array_equal(nodes[local], index[:, ids])
    assert allowed[ids].all() and (np.diff(local[1]) >= 0).all()
    assert_array_equal(nodes[: len(seeds)], seeds)
    n, e = np.cumsum([0, *batch.num_sampled_nodes]), np.cumsum([0, *batch.num_sampled_edges])
    assert (n[1], n[-1], e[-1]) == (len(seeds), batch.num_nodes, batch.num_edges)
    for hop, fanout in enumerate(fanouts):
        edges, own = slice(e[hop], e[hop + 1]), degrees[nodes[n[hop] : n[hop + 1]]]
        counts = own if fanout < 0 else fanout * (own > 0) if replace else np.minimum(own, fanout)
        assert_array_equal(local[1, edges], np.repeat(np.arange(n[hop], n[hop + 1]), counts))
        reached = np.setdiff1d(index[0, ids[edges]], nodes[: n[hop + 1]])
        assert_array_equal(nodes[n[hop + 1] : n[hop + 2]], reached)
    if not replace:
        assert len(np.unique(local[1] * index.shape[1] + ids)) == len(ids)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("replace", [False, True])
@pytest.mark.parametrize("fanouts", [[3, 2], [-1, -1], [40, 0, 1], [80], [2, -1, 2], []])
def test_a_batch_holds_the_seeds_their_draws_and_their_data(fanouts, replace, weighted):
    graph, seeds = featured(), np.array([1, 59, 7, 1, 2, 30, 2])
    allowed = np.arange(graph.num_edges) % 5 > 0 if weighted else None
    graph.edge_chance = graph.edge_weight.numpy() * allowed if weighted else None
    options = {"replace": replace, "weight_attr": "edge_chance" if weighted else None}
    batches = list(NeighborLoader(graph, fanouts, seeds, 4, **options))
    assert [batch.batch_size for batch in batches] == [4, 3]
    for batch in batches:
        check_hops(batch, INDEX, seeds[batch.input_id.numpy()], fanouts, replace, allowed)
        for name, rows in graph.data().items():
            ids = batch.e_id if name.startswith("edge") else batch.n_id
            assert_array_equal(getattr(batch, name).numpy(), rows.numpy()[ids.numpy()])


@pytest.mark.parametrize("options", [{}, {"replace": True}, {"weight_attr": "edge_weight"}])
@pytest.mark.parametrize("nodes", [30_000, 3_000_000])
def test_the_seed_governs_the_draws_and_the_threads_do_not(nodes, options):
    rng = np.random.default_rng(0)
    names = rng.choice(nodes, 20_000, replace=False)
    index = names[awkward(20_000, 20_000, 120_000, hub=3000)]
    graph = Graph(index, nodes, edge_weight=rng.uniform(size=index.shape[1]))
    loader = NeighborLoader(graph, [40, 4], names[:3000], 3000, shuffle=True, **options)

    def drawn(seed, count):
        wherry.seed(seed)
        with threads(count):
            batch = first(loader)
        return batch, [t.numpy().tobytes() for t in (batch.n_id, batch.e_id, batch.edge_index)]

    batch, expected = drawn(0, 2)
    check_hops(batch, index, names[batch.input_id.numpy()], [40, 4], "replace" in options)
    assert drawn(0, 1)[1] == drawn(0, 5)[1] == expected != drawn(1, 2)[1]


def test_threads_can_sample_one_graph_at_once():
    index = awkward(5000, 5000, 40_000)
    graph = Graph(index, 5000)

    def work(start):
        for batch in NeighborLoader(graph, [3, 3], np.arange(start, start + 1500), 300):
            check_hops(batch, index, start + batch.input_id.numpy(), [3, 3])

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(work, [0, 1000, 2000]))


def draws_from_a_star(degree, fanout, times, weights=None, **options):
    graph = Graph([np.arange(1, degree + 1), np.zeros(degree, int)], edge_weight=weights)
    wherry.seed(3)
    attr = None if weights is None else "edge_weight"
    loader = NeighborLoader(graph, [fanout], [0] * times, times, weight_attr=attr, **options)
    return first(loader).e_id.numpy().reshape(times, fanout)


def assert_follows(outcomes, chances):
    seen = Counter(outcomes)
    assert seen.keys() <= chances.keys()
    expected = np.array(list(chances.values())) * seen.total()
    assert scipy.stats.chisquare([seen[key] for key in chances], expected).pvalue > 1e-3


@pytest.mark.parametrize(
    "weights",
    [None, [1.0, 2.0, 3.0, 0.0, 5.0, 1.0], [1e30, 1.0, 2.0, 3.0, 1.0, 0.0], [1.0, 2.0, 3.0, 4.0]],
)
def test_each_set_of_edges_is_as_likely_as_in_draws_one_by_one(weights):
    w, chances = np.ones(6) if weights is None else np.array(weights), Counter()
    for order in itertools.permutations(np.flatnonzero(w), 3):
        left = [np.delete(w, order[:i]).sum() for i in range(3)]
        chances[frozenset(order)] += np.prod(w[list(order)] / left)
    chances = {edges: chance for edges, chance in chances.items() if chance > 1e-20}
    assert_follows(map(frozenset, draws_from_a_star(len(w), 3, 20_000, weights).tolist()), chances)


@pytest.mark.parametrize(("degree", "fanout"), [(64, 9), (200, 30), (200, 40), (50, 40)])
def test_a_hubs_edges_are_equally_likely(degree, fanout):
    drawn = draws_from_a_star(degree, fanout, 3000)
    assert (np.diff(np.sort(drawn)) > 0).all()
    counts, p = np.bincount(drawn.ravel(), minlength=degree), fanout / degree
    statistic = ((counts - 3000 * p) ** 2).sum() / (3000 * p * (1 - p)) * (degree - 1) / degree
    assert 1e-3 < scipy.stats.chi2.sf(statistic, degree - 1) < 1 - 1e-3


@pytest.mark.parametrize("weights", [None, [1.0, 0.0, 2.0, 5.0]])
def test_draws_with_replacement_are_independent(weights):
    w = np.ones(4) / 4 if weights is None else np.array(weights) / 8
    chances = {(i, j): w[i] * w[j] for i in np.flatnonzero(w) for j in np.flatnonzero(w)}
    drawn = draws_from_a_star(4, 2, 10_000, weights, replace=True)
    assert_follows(map(tuple, drawn.tolist()), chances)


def attend(x, graph):
    heads = x.unsqueeze(1)
    return attention(heads[: graph.size[1]], heads, heads, graph).squeeze(1)


LAYERS = {
    "mean": lambda x, graph: aggregate(x, graph, "mean"),
    "max": lambda x, graph: aggregate(x, graph, "max"),
    "gcn": lambda x, graph: aggregate(x, graph, "symmetric", self_loops=1),
    "attention": attend,
}


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("layer", LAYERS.values(), ids=LAYERS)
def test_blocks_give_the_seeds_the_rows_and_gradients_of_the_whole_batch(layer, weighted):
    graph = featured()
    graph.x.stop_gradient = False
    graph.edge_weight = graph.edge_weight if weighted else None
    results = []
    for form in ("whole", "blocks", "pickled"):
        wherry.seed(0)
        batch = first(NeighborLoader(graph, [4, 2, 3], [1, 2, 59, 2, 9], 5))
        x, batch.x = batch.x, None
        batch = pickle.loads(pickle.dumps(batch)) if form == "pickled" else batch
        for part in [batch] * 3 if form == "whole" else batch.blocks:
            x = layer(x, part)
        assert form == "whole" or x.shape[0] == 5
        results.append([x[:5].numpy(), wherry.grad(x[:5].square().sum(), graph.x)[0].numpy()])
    for found in results[1:]:
        assert_allclose(found[0], results[0][0], atol=1e-12)
        assert_allclose(found[1], results[0][1], atol=1e-12)


def test_full_fan_outs_give_the_whole_graphs_rows_for_repeated_seeds_too():
    graph, seeds = featured(), [2, 1, 2, 59, 1]
    graph.edge_weight = None
    batch = first(NeighborLoader(graph, [-1, -1], seeds, 5))

    def model(x, edges):
        return aggregate(aggregate(x, edges, "mean", self_loops=1), edges, "mean", self_loops=1)

    expected = model(graph.x, graph).numpy()[seeds]
    assert_allclose(model(batch.x, batch.edge_index)[: batch.batch_size].numpy(), expected)


def test_blocks_have_their_edges_data_and_follow_a_change_to_it():
    batch = first(NeighborLoader(featured(), [3, 3], [1, 5], 2)).to("cpu")
    assert batch.blocks[1].num_edges == batch.num_sampled_edges[0]
    batch.edge_weight = batch.edge_weight * 2
    for block, name in itertools.product(batch.blocks, ["e_id", "edge_weight", "edge_type"]):
        assert getattr(block, name).tolist() == getattr(batch, name).tolist()[: block.num_edges]
        assert_array_equal(block.edge_index.numpy(), batch.edge_index[:, : block.num_edges].numpy())
    assert not hasattr(batch.add_self_loops(), "blocks")


def test_blocks_run_on_a_device(device):
    graph = Graph(INDEX, x=featured().x.astype("float32"))
    results = []
    for source, place in (graph, "cpu"), (graph, device), (graph.to(device), device):
        wherry.seed(0)
        batch = first(NeighborLoader(source, [3, 3], [1, 5], 2)).to(place)
        x = batch.x
        for block in batch.blocks:
            x = LAYERS["gcn"](x, block)
        assert x.place == batch.e_id.place == batch.edge_index.place == graph.x.to(place).place
        results.append(x.numpy())
    assert_allclose(results[1:], results[:1] * 2, atol=1e-5)


def test_a_disjoint_batch_is_its_seeds_batches_side_by_side():
    graph, seeds = featured(), [1, 7, 59, 1]
    batch = first(NeighborLoader(graph, [-1, -1], seeds, 4, disjoint=True))
    owners, nodes, ids, local = (
        t.numpy() for t in (batch.batch, batch.n_id, batch.e_id, batch.edge_index)
    )
    assert_array_equal(nodes[local], INDEX[:, ids])
    assert_array_equal(owners[local[0]], owners[local[1]])
    assert owners[:4].tolist() == [0, 1, 2, 3]
    for i, alone in enumerate(NeighborLoader(graph, [-1, -1], seeds)):
        assert sorted(nodes[owners == i]) == sorted(alone.n_id.tolist())
        assert sorted(ids[owners[local[1]] == i]) == sorted(alone.e_id.tolist())


def test_disjoint_links_are_left_out_at_every_hop():
    triangle = Graph([[0, 1, 2], [1, 2, 0]]).to_undirected()
    batch = first(LinkNeighborLoader(triangle, [-1] * 3, [[0], [1]], disjoint=True))
    assert batch.batch.tolist() == [0] * 6 and batch.edge_label_index.tolist() == [[0], [1]]
    assert batch.num_edges == 8 and (batch.n_id.numpy()[batch.edge_index.numpy()] == 2).any(0).all()


@pytest.mark.parametrize("kind", ["bidirectional", "induced"])
def test_the_other_kinds_of_subgraph(kind):
    graph, batches = featured(), []
    for each in ("directional", kind):
        wherry.seed(0)
        batches.append(first(NeighborLoader(graph, [2, 2], [1, 7], 2, subgraph_type=each)))
    drawn, batch = batches
    nodes, ids, local = (t.numpy() for t in (batch.n_id, batch.e_id, batch.edge_index))
    assert_array_equal(nodes, drawn.n_id.numpy())
    assert_array_equal(batch.edge_attr.numpy(), graph.edge_attr.numpy()[ids])
    if kind == "induced":
        assert sorted(ids) == np.flatnonzero(np.isin(INDEX, nodes).all(0)).tolist()
        assert_array_equal(nodes[local], INDEX[:, ids])
    else:
        both = np.hstack([drawn.edge_index.numpy(), drawn.edge_index.numpy()[::-1]])
        assert_array_equal(local, np.unique(both, axis=1))
        assert_array_equal(np.sort(nodes[local], 0), np.sort(INDEX[:, ids], 0))
    with pytest.raises(ValueError, match="subgraph_type must be 'directional'"):
        _ = batch.blocks


def test_a_pass_meets_each_seed_once():
    graph, mask = featured(), np.arange(NODES) % 3 == 1
    loader = NeighborLoader(graph, [2], mask, 8, shuffle=True, num_workers=4)
    wherry.seed(0)
    passes = [[n for b in loader for n in b.n_id[: b.batch_size].tolist()] for _ in range(2)]
    assert len(loader) == 3 and passes[0] != passes[1]
    assert sorted(passes[0]) == sorted(passes[1]) == np.flatnonzero(mask).tolist()
    assert all(b.input_id.tolist() == b.n_id[: b.batch_size].tolist() for b in loader)
    dropping = NeighborLoader(
        graph, [2], None, 25, drop_last=True, transform=lambda b: b.batch_size
    )
    assert len(dropping) == 2 and list(dropping) == [25, 25]


def test_empty_graphs_and_empty_seeds_work():
    assert list(NeighborLoader(Graph([[], []]), [2], shuffle=True)) == []
    assert list(NeighborLoader(featured(), [2], [])) == []
    assert list(LinkNeighborLoader(Graph([[], []], 3), [2], neg_sampling_ratio=1)) == []
    batch = first(NeighborLoader(Graph([[], []], x=np.ones((3, 2))), [2, 2], batch_size=2))
    assert batch.edge_index.shape == [2, 0] and batch.num_sampled_nodes == [2, 0, 0]
    assert aggregate(batch.x, batch.blocks[0], "mean").tolist() == [[0, 0]] * 2


@pytest.mark.parametrize("layout", ["coo", "csr"])
def test_sparse_features_stay_sparse(layout):
    dense = featured().x.clip(0)
    x = dense.to_sparse_coo(2) if layout == "coo" else dense.to_sparse_csr()
    batch = first(NeighborLoader(Graph(INDEX, x=x), [3], [4, 1, 4], 3))
    assert batch.x.is_sparse()
    assert_array_equal(batch.x.to_dense().numpy(), dense.numpy()[batch.n_id.numpy()])


@pytest.mark.numpy
@pytest.mark.parametrize("dtype", ["float16", "float32", "int64", "bool", ">f4"])
@pytest.mark.parametrize("order", "CF")
def test_mapped_files_give_their_rows(tmp_path, dtype, order):
    whole = np.random.default_rng(0).normal(size=(NODES, 3, 4)).clip(0).astype(dtype, order)
    np.save(tmp_path / "x.npy", whole)
    x = np.load(tmp_path / "x.npy", mmap_mode="r")
    views = {"x": np.s_[:], "y": np.s_[:, 0, 0], "z": np.s_[::-1, 1:, ::2], "none": np.s_[:, :0]}
    graph = Graph(INDEX, **{name: x[view] for name, view in views.items()})
    batch = first(NeighborLoader(graph, [3, 3], [4, 1], 2))
    for name, view in views.items():
        assert_array_equal(getattr(batch, name).numpy(), whole[view][batch.n_id.numpy()])


def test_a_file_larger_than_memory_is_never_read_whole(tmp_path):
    nodes, width = 2**20, 2**17  # 256 GiB, of which the disk holds three rows
    try:
        x = np.memmap(tmp_path / "x", "float16", "w+", offset=1, shape=(nodes, width))
    except OSError as error:
        pytest.skip(f"a sparse file of 256 GiB cannot be mapped: {error}")
    rows = [5, 70_000, nodes - 1]
    x[rows] = [[1], [2], [3]]
    batch = first(NeighborLoader(Graph([rows[1:], [5, 5]], x=x), [2], [5]))
    assert batch.x.astype("float32").mean(1).tolist() == [1, 2, 3]
    (tmp_path / "x").unlink()


def test_a_batchs_memory_does_not_follow_the_graphs():
    def bytes_for(nodes):
        graph = Graph(INDEX, nodes, edge_weight=featured().edge_weight)
        loader = NeighborLoader(graph, [-1, -1], [1, 2], 2, weight_attr="edge_weight")
        first(loader)
        _C.begin_fault_injection(ALL, 0)
        assert first(loader).blocks[0].e_id.size
        return _C.end_fault_injection()[1]

    bytes_for(NODES)
    assert bytes_for(2_000_000) < bytes_for(NODES) + 10_000


@pytest.mark.parametrize("replace", [False, True])
@pytest.mark.parametrize("fanouts", [[-1, -1], [2, 2]])
@pytest.mark.parametrize(("links", "reverse"), [(True, True), (True, False), (False, True)])
def test_a_batch_of_links_lacks_their_edges(links, reverse, fanouts, replace):
    index = np.hstack([INDEX, INDEX[::-1]])
    options = {"exclude_links": links, "exclude_reverse": reverse, "replace": replace}
    loader = LinkNeighborLoader(Graph(index, NODES), fanouts, None, None, 250, True, **options)
    met = []
    for batch in loader:
        targets = index[:, batch.input_id.numpy()]
        assert_array_equal(batch.n_id.numpy()[batch.edge_label_index.numpy()], targets)
        out = np.hstack([targets, targets[::-1]]) if reverse else targets
        allowed = ~np.isin([NODES, 1] @ index, [NODES, 1] @ out) if links else None
        check_hops(batch, index, np.unique(targets), fanouts, replace, allowed)
        met += batch.input_id.tolist()
    assert sorted(met) == list(range(index.shape[1]))


@pytest.mark.parametrize(
    ("labels", "expected"), [(None, [1.0] * 3), ([0, 2, 1], [1, 3, 2]), ([1, 2, 1], [1, 2, 1])]
)
@pytest.mark.parametrize(
    "amount", [{"neg_sampling_ratio": 1.5}, {"neg_sampling": {"mode": "binary", "amount": 1.5}}]
)
def test_negatives_follow_the_links_and_are_neither_edges_nor_links(labels, expected, amount):
    graph, links = Graph([[0, 1, 2, 3, 3], [1, 2, 3, 0, 1]]), [[1, 1, 2], [0, 0, 0]]
    batch = first(LinkNeighborLoader(graph, [2], links, labels, 3, **amount))
    pairs = batch.n_id.numpy()[batch.edge_label_index.numpy()]
    assert pairs[:, :3].tolist() == links and batch.edge_label.tolist() == expected + [0] * 5
    assert batch.edge_label.is_floating_point() == (labels is None)
    assert sorted(pairs[:, 3:].T.tolist()) == [[0, 2], [0, 3], [1, 3], [2, 1], [3, 2]]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"num_neighbors": [3, -2]}, r"num_neighbors\[1\] must be a whole number from -1.*not -2"),
        ({"num_neighbors": [2.5]}, r"num_neighbors\[0\].*not 2.5"),
        ({"num_neighbors": 5}, "num_neighbors must list a fan-out for each hop, not 5"),
        ({"num_neighbors": [2**31 - 1], "replace": True}, "a fan-out of 2147483647 gives"),
        ({"input_nodes": [3, 60]}, r"input_nodes\[1\] is 60, but there are 60 nodes"),
        ({"input_nodes": [-1]}, r"input_nodes\[0\] is -1"),
        ({"input_nodes": [0.5]}, "input_nodes must be a dense tensor of integers"),
        ({"input_nodes": [True]}, r"input_nodes is a mask of shape \[1\], which must be \[60\]"),
        ({"batch_size": 0}, "batch_size must be a whole number from 1.*not 0"),
        ({"weight_attr": "w"}, "weight_attr must name.*nothing under 'w'"),
        ({"weight_attr": "edge_bad"}, r"edge_bad\[0\] is -1.0"),
        ({"subgraph_type": "all"}, "subgraph_type.*'all'"),
        ({"subgraph_type": "induced", "disjoint": True}, "with subgraph_type 'induced', disjoint"),
        ({"time_attr": "t"}, "there is no argument time_attr"),
        ({"data": Graph([[0], [0]], (1, 2))}, r"the graph is bipartite, of size \(1, 2\)"),
        ({"data": INDEX}, "the graph must be a Graph, not a ndarray"),
        ({"edge_label_index": [[0], [60]]}, r"edge_label_index\[1, 0\] is 60"),
        ({"edge_label_index": [0, 1]}, r"edge_label_index must have shape \[2, links\], not \[2\]"),
        ({"edge_label": [1]}, r"edge_label must have a row for each of 480 links.*\[1\]"),
        ({"neg_sampling_ratio": -1}, "neg_sampling_ratio must be a number from 0, not -1"),
        ({"neg_sampling": "triplet"}, "neg_sampling must be 'binary'.*not 'triplet'"),
    ],
)
def test_what_makes_no_sense_is_named(arguments, message):
    graph = Graph(INDEX, NODES, edge_bad=-np.ones(INDEX.shape[1]))
    of_links = next(iter(arguments)).startswith(("edge_label", "neg"))
    loader = LinkNeighborLoader if of_links else NeighborLoader
    with pytest.raises(ValueError, match=f"^{loader.__name__}: {message}"):
        first(loader(**{"data": graph, "num_neighbors": [2], "batch_size": 4, **arguments}))


@pytest.mark.parametrize("disjoint", [False, True])
def test_any_allocation_may_fail(disjoint):
    graph = Graph(INDEX, NODES)
    weights, seeds = featured().edge_weight, wherry.to_tensor([1, 2, 1])
    excluded = graph.edge_index[:, :9]

    def work():
        adjacency = graph._edges.pattern()
        options = False, disjoint, weights.clone(), excluded, 0
        nodes, codes, *hops = _C.sample_hops("sample", adjacency, seeds, [80, 2], *options)
        return nodes, _C.sampled_edges(adjacency, codes), hops

    assert check_in_turn(work) > 30


@pytest.mark.parametrize("loader", [NeighborLoader, LinkNeighborLoader])
def test_the_graphs_keyword_is_pygs(loader):
    graph = featured()
    assert loader(data=graph, num_neighbors=[2]).data is graph
