"""Graph: its edges keep their order, and its data follow them."""

import copy
import gc
import pickle
import weakref

import numpy as np
import pytest
import scipy.sparse
from graphs import awkward
from numpy.testing import assert_allclose, assert_array_equal

import wherry
from wherry import _C, sparse
from wherry.graph import (
    Graph,
    LinkNeighborLoader,
    NeighborLoader,
    aggregate,
    batch,
    infer_layerwise,
    negative_sampling,
    nn,
    random_link_split,
    scatter,
)

NODES = 12


def labelled(seed=0, nodes=NODES):
    """Each edge's features are its two ends and its number; each node's are its number."""
    index = awkward(nodes, nodes, 40, seed=seed)
    attr = np.stack([*index, np.arange(40)], 1).astype("float32")
    return index, Graph(index, x=np.arange(nodes, dtype="float32")[:, None], edge_attr=attr)


def ends_of_features(graph):
    return graph.x.flatten()[graph.edge_index].numpy().T


def test_a_graph_has_its_own_copy_of_the_edges():
    index = wherry.to_tensor(awkward(NODES, NODES, 400))
    expected, graph = index.numpy().copy(), Graph(index)
    index[0] = 0
    graph.edge_index[1] = 0
    graph.in_degree().zero_()
    assert_array_equal(graph.edge_index.numpy(), expected)
    assert_array_equal(graph.in_degree().numpy(), np.bincount(expected[1]))
    assert_array_equal(graph.out_degree().numpy(), np.bincount(expected[0]))


def test_the_adjacency_is_targets_by_sources_in_the_edges_order():
    index = awkward(9, 7, 30)
    graph = Graph(index, (9, 7), edge_weight=np.arange(30.0))
    matrix = graph.adjacency()
    assert matrix.shape == [7, 9]
    assert_array_equal(matrix.indices().numpy(), index[::-1])
    again = Graph.from_sparse(matrix)
    assert (again.size, again.edge_weight.tolist()) == ((9, 7), list(range(30)))
    assert_array_equal(again.edge_index.numpy(), index)
    x = wherry.rand([9, 3], "float64")
    assert_allclose(aggregate(x, matrix.to_sparse_csr()).numpy(), (matrix @ x).numpy())


def test_self_loops():
    index, graph = labelled()
    loops, own = index[0] == index[1], np.tile(np.arange(NODES), (2, 1))
    attr = graph.edge_attr.numpy()

    assert_array_equal(graph.remove_self_loops().edge_attr.numpy(), attr[~loops])
    added = graph.add_self_loops(-1.0)
    assert_array_equal(added.edge_index.numpy(), np.hstack([index, own]))
    assert_array_equal(added.edge_attr.numpy(), np.vstack([attr, np.full((NODES, 3), -1)]))
    means = [attr[index[1] == i].mean(0) if i in index[1] else [0] * 3 for i in range(NODES)]
    assert_allclose(graph.add_self_loops("mean").edge_attr.numpy()[40:], means, 1e-6)
    one_each, last = graph.add_remaining_self_loops(7), np.full((NODES, 3), 7.0)
    last[index[0, loops]] = attr[loops]
    assert_array_equal(one_each.edge_index.numpy(), np.hstack([index[:, ~loops], own]))
    assert_array_equal(one_each.edge_attr.numpy(), np.vstack([attr[~loops], last]))
    assert Graph([[0], [1]], edge_type=[2]).add_self_loops().edge_type.tolist() == [2, 3, 3]


@pytest.mark.parametrize("name", ["rating", "edge_label"])
@pytest.mark.parametrize(
    "derive",
    [
        lambda g: g.edge_subgraph(np.arange(40)[::-1].copy()),
        lambda g: g.subgraph([7, 2, 0, 11, 3, 1]),
        Graph.remove_self_loops,
        Graph.add_remaining_self_loops,
        Graph.to_undirected,
        lambda g: Graph(g.edge_index, (NODES, NODES + 1), **g.data()).reverse(),
        lambda g: random_link_split(g, key="label")[0],
        lambda g: next(iter(NeighborLoader(g, [2, 2], batch_size=NODES))),
    ],
)
def test_data_with_a_row_for_each_edge_follow_the_edges_under_any_name(name, derive):
    _, graph = labelled()
    setattr(graph, name, graph.edge_attr)
    derived = derive(graph)
    assert derived.num_edges > 0
    assert_array_equal(getattr(derived, name).numpy(), derived.edge_attr.numpy())


def test_data_that_only_happen_to_have_the_edges_count_stay():
    whole = {"y": [1, 2], "edge_label": [1, 0], "pos": [3, 4], "pos_index": [[0, 1], [1, 2]]}
    graph = Graph([[0, 1], [1, 2]], edge_label_index=[[0, 2], [2, 0]], **whole).add_self_loops()
    assert {name: getattr(graph, name).tolist() for name in whole} == whole
    assert Graph([[0], [1]], state=[[5.0]]).to_undirected().state.tolist() == [[5.0]]
    assert Graph([[0, 1], [1, 0]], age=[3, 4]).edge_subgraph([1]).age.tolist() == [3, 4]


def test_a_batch_of_unlabelled_links_has_not_the_labels_of_its_edges():
    _, graph = labelled()
    graph.edge_label = np.arange(40)
    assert "edge_label" not in next(iter(LinkNeighborLoader(graph, [2], batch_size=4))).data()


@pytest.mark.parametrize(
    ("reduce", "weight", "attr"),
    [("sum", 7, [2, 5]), ("mean", 3.5, [2, 5]), ("max", 5, [5, 5]), ("min", 2, [2, 2])],
)
def test_the_undirected_form_of_integer_data(reduce, weight, attr):
    graph = Graph([[0, 1], [1, 0]], edge_weight=[2, 5], edge_attr=[2, 5]).to_undirected(reduce)
    assert (graph.edge_weight.tolist(), graph.edge_attr.tolist()) == ([weight] * 2, attr)


def test_the_undirected_form_merges_parallel_edges_of_one_type():
    index = awkward(NODES, NODES, 40)
    dense = np.zeros((NODES, NODES))
    np.add.at(dense, tuple(index), np.arange(1.0, 41))
    graph = Graph(index, NODES, edge_weight=np.arange(1.0, 41)).to_undirected()
    assert_array_equal(graph.edge_index.numpy(), np.nonzero(dense + dense.T))
    assert_array_equal(graph.adjacency().to_dense().numpy(), dense + dense.T)
    typed = Graph([[0, 1, 0], [1, 0, 1]], edge_type=[0, 0, 1]).to_undirected()
    assert (typed.edge_index.tolist(), typed.edge_type.tolist()) == (
        [[0, 0, 1, 1], [1, 1, 0, 0]],
        [0, 1, 0, 1],
    )


@pytest.mark.parametrize("nodes", [[7, 2, 0, 11, 3], np.arange(NODES) % 3 != 1, []])
def test_a_subgraph_keeps_features_with_their_edges(nodes):
    index, graph = labelled()
    part, ids = graph.subgraph(nodes), np.arange(NODES)[nodes]
    assert part.x.flatten().tolist() == ids.tolist()
    assert part.edge_attr[:, 2].tolist() == np.flatnonzero(np.isin(index, ids).all(0)).tolist()
    assert_array_equal(ends_of_features(part), part.edge_attr.numpy()[:, :2])


def test_some_edges_and_reversed_edges():
    index, graph = labelled()
    part = graph.edge_subgraph([5, 1, 1]).reverse()
    assert_array_equal(part.edge_index.numpy(), index[::-1, [5, 1, 1]])
    assert (part.num_nodes, part.edge_attr[:, 2].tolist()) == (NODES, [5, 1, 1])


def test_a_batch_keeps_features_with_their_edges():
    empty = Graph([[], []], x=np.zeros((0, 1), "float32"), edge_attr=np.zeros((0, 3), "float32"))
    parts = [labelled(0, 9)[1], empty, labelled(1, 7)[1], copy.copy(empty)]
    for number, part in enumerate(parts):
        part.y, part.root_index = number, [0] * (number == 2)
    whole = batch(parts)
    assert_array_equal(ends_of_features(whole), whole.edge_attr.numpy()[:, :2])
    assert (whole.ptr.tolist(), whole.num_graphs) == ([0, 9, 9, 16, 16], 4)
    assert (whole.batch.tolist(), whole.y.tolist()) == ([0] * 9 + [2] * 7, [0, 1, 2, 3])
    assert whole.root_index.tolist() == [9]


@pytest.mark.parametrize(
    "duplicate", [copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))]
)
def test_copies(duplicate):
    index, graph = labelled()
    other = duplicate(graph)
    other.y = [1]
    assert (repr(other), graph.y) == (repr(graph)[:-1] + ", y=[1])", None)
    assert_array_equal(other.edge_index.numpy(), index)


def test_a_folder(tmp_path):
    wherry.io.write_matrix_market(
        tmp_path / "adjacency.mtx", sparse.sparse_coo_tensor([[0, 2], [1, 1]], [1.0, 1.0], [3, 3])
    )
    wherry.io.write_matrix_market(tmp_path / "features.mtx", wherry.eye(3))
    for name, text in {"labels": "0 2 1", "train": "2", "val": "0 1", "test": "1"}.items():
        (tmp_path / f"{name}.txt").write_text(text)
    graph = Graph.from_folder(tmp_path)
    assert (graph.edge_index.tolist(), graph.edge_weight) == ([[1, 1], [0, 2]], None)
    assert (graph.y.tolist(), graph.val_mask.tolist()) == ([0, 2, 1], [True, True, False])
    assert graph.x.to_dense().tolist() == np.eye(3).tolist()


def allocations(work):
    _C.begin_fault_injection(2**62, 0)
    work()
    return _C.end_fault_injection()[0]


def test_an_edge_index_is_read_once_until_it_or_its_weights_are_written():
    index, x = wherry.to_tensor(awkward(50, 50, 900)), wherry.rand([50, 4])
    weights = wherry.rand([900])

    def run(graph=index):
        return aggregate(x, graph, "symmetric", weights, self_loops=1)

    first, second = allocations(run), allocations(run)
    assert second < first / 4
    for change in (lambda: weights.scale_(3, 1), lambda: index.__setitem__((0, slice(300)), 7)):
        change()
        assert_array_equal(run().numpy(), run(Graph(index, 50)).numpy())


def test_an_edge_index_is_read_once_for_each_count_of_nodes():
    index, x = wherry.to_tensor(awkward(50, 50, 900)), wherry.rand([60, 4])
    parts = x, x[:50]

    def run():
        return [aggregate(rows, index, "mean") for rows in parts]

    first, second = allocations(run), allocations(run)
    assert second < first / 4
    index[0, :300] = 7
    for found, rows in zip(run(), parts, strict=True):
        assert_array_equal(found.numpy(), aggregate(rows, Graph(index, x=rows), "mean").numpy())


def test_an_edge_index_that_shares_memory_with_numpy_is_read_each_time():
    shared, x = awkward(50, 50, 900), wherry.rand([50, 4])
    index = wherry.from_dlpack(shared)
    aggregate(x, index)
    shared[0] = 3
    assert_array_equal(aggregate(x, index).numpy(), aggregate(x, Graph(shared, 50)).numpy())


def test_what_was_derived_dies_with_its_graph():
    gc.disable()
    try:
        graph = Graph(awkward(50, 50, 900), 50)
        aggregate(wherry.rand([50, 4]), graph.add_self_loops().edge_index, "mean")
        aggregate(wherry.rand([50, 4]), graph.edge_index, "symmetric", self_loops=2)
        edges = weakref.ref(graph._edges)
        del graph
        assert edges() is None
    finally:
        gc.enable()


def test_a_saved_function_may_make_its_graph_undirected(tmp_path):
    def spread(x, index):
        return aggregate(x, Graph(index, x=x).to_undirected())

    specs = [wherry.static.InputSpec([None, 1]), wherry.static.InputSpec([2, None], "int64")]
    wherry.jit.save(spread, tmp_path / "f", specs)
    for graph in labelled()[1], labelled(1, 20)[1], Graph([], x=[[1.0]]):
        given = graph.x, graph.edge_index
        assert_array_equal(wherry.jit.load(tmp_path / "f")(*given).numpy(), spread(*given).numpy())


def test_a_saved_function_may_hold_a_graph(tmp_path):
    index, graph = labelled()
    wherry.jit.save(lambda x: aggregate(x, graph, "mean", self_loops=1), tmp_path / "f", [graph.x])
    expected = aggregate(graph.x, Graph(index, NODES), "mean", self_loops=1).numpy()
    assert_allclose(wherry.jit.load(tmp_path / "f")(graph.x).numpy(), expected, 1e-6)
    assert_array_equal(aggregate(graph.x, graph, "mean", self_loops=1).numpy(), expected)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (
            lambda: Graph([[0, 1], [1, 5]], 5),
            r"Graph: edge_index\[1, 1\] is 5, but there are 5 nodes",
        ),
        (lambda: Graph([[0, -1], [1, 2]]), r"edge_index\[0, 1\] is -1"),
        (lambda: Graph([[3], [3]], (4, 3)), "there are 3 targets"),
        (lambda: Graph([[0, 1], [1, 2], [2, 0]]), r"shape \[2, edges\], not \[3, 2\]"),
        (lambda: Graph([[0.0], [1.0]]), "edge_index must be a dense tensor of integers"),
        (lambda: Graph([[0], [1]], 2.5), "num_nodes must be .* not 2.5"),
        (lambda: Graph([[0], [1]], 2, x=[1, 2, 3]), "x must have a row for each of 2 nodes"),
        (
            lambda: Graph([[0], [1]], edge_attr=[[1], [2]]),
            "edge_attr must have a row for each of 1 edges",
        ),
        (lambda: Graph([[0], [1]]).subgraph([1, 1]), "lists node 1 twice"),
        (lambda: Graph([[0], [1]]).subgraph([2]), r"nodes\[0\] is 2, but there are 2 nodes"),
        (lambda: Graph([[0], [1]]).edge_subgraph([True, False]), r"mask of shape \[2\]"),
        (lambda: Graph([[0], [1]], (1, 2)).to_undirected(), "bipartite"),
        (lambda: Graph([[0], [1]]).to("float64"), "Graph.to: the device must be .* 'float64'"),
        (lambda: negative_sampling(Graph([[0], [1]]), 9), r"num_nodes is 9, .* size \(2, 2\)"),
        (lambda: scatter([1.0], [0]), "scatter: src must be a Tensor, not a list"),
        (
            lambda: aggregate(wherry.eye(2), Graph([[0], [1]]), "max", root_weight=wherry.eye(2)),
            "given without a root",
        ),
        (lambda: batch([Graph([[0], [1]], y=1), Graph([[0], [1]])]), r"graphs\[1\] has the data"),
    ],
)
def test_bad_input_is_named(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def test_data_can_be_deleted():
    graph = Graph([[0], [1]], x=[[1.0], [2.0]], y=[0, 1])
    del graph.x
    assert graph.x is None and list(graph.data()) == ["y"]
    with pytest.raises(AttributeError, match="no data 'x'"):
        del graph.x


def test_a_list_of_features_counts_the_nodes():
    graph = Graph([[0], [1]], x=[[1.0, 2.0]] * 3, edge_attr=[5.0])
    assert (graph.num_nodes, graph.num_features, graph.num_edge_features) == (3, 2, 1)
    assert Graph([[0], [1]]).num_node_features == 0


def test_other_libraries_arrays_follow_their_nodes():
    class Column:
        def __init__(self, values):
            self.values = values

        def __array__(self, dtype=None, copy=None):
            return np.array(self.values)

    x = scipy.sparse.csr_matrix(np.diag([1.0, 2.0, 3.0]))
    part = Graph([[0], [1]], x=x, y=Column([7, 8, 9]), order=range(3)).subgraph([2, 0])
    assert part.x.to_dense().tolist() == [[0, 0, 3], [1, 0, 0]]
    assert (part.y.tolist(), part.order.tolist()) == ([9, 7], [2, 0])
    assert Graph([[0], [1]], 3, y=[4, 5, 6]).subgraph(Column([True, False, True])).y.tolist() == [
        4,
        6,
    ]


@pytest.mark.parametrize("form", [int, np.int32, wherry.to_tensor, lambda node: [node]])
def test_a_batch_shifts_a_single_nodes_number(form):
    graphs = [Graph([[0], [1]], 3, root_index=form(node)) for node in (2, 1, 0)]
    assert batch(graphs).root_index.tolist() == [2, 4, 6]


def test_another_librarys_tensor_is_told_from_a_tensor():
    foreign = type("Tensor", (), {"__module__": "other"})()
    with pytest.raises(TypeError, match=r"x must be a Tensor .* not a other\.Tensor"):
        aggregate(foreign, Graph([[0], [1]]))


@pytest.mark.parametrize(
    "use",
    [
        lambda graph: graph.add_self_loops("mean").edge_attr,
        lambda graph: graph.add_remaining_self_loops().edge_attr,
        lambda graph: graph.to_undirected().edge_attr,
        lambda graph: batch([graph, graph]).edge_attr,
        lambda graph: nn.GINEConv(wherry.nn.Identity())(graph.x, graph),
        lambda graph: infer_layerwise([nn.LGConv()], graph.x, graph, batch_size=2),
    ],
)
def test_the_edges_data_may_be_a_mapped_file(use, tmp_path):
    index, rows = [[0, 1, 2], [1, 2, 0]], np.arange(1, 7, dtype="float32").reshape(3, 2)
    np.save(tmp_path / "rows.npy", rows)
    mapped, held = (
        Graph(index, x=rows, edge_attr=data, edge_weight=data[:, 0])
        for data in (np.load(tmp_path / "rows.npy", mmap_mode="r"), rows)
    )
    assert_array_equal(use(mapped).numpy(), use(held).numpy())
