"""The layers of wherry.graph.nn. tests/peers/test_pyg_layers.py compares every option with PyG."""

import copy
import pickle

import numpy as np
import pytest
from graphs import assert_agree, awkward
from numpy.testing import assert_allclose, assert_array_equal
from switches import composing

import wherry
from wherry.graph import Graph, NeighborLoader, batch, load_pyg_state, nn
from wherry.static import InputSpec

NODES, EDGES, WIDTH = 130, 600, 16

# Each layer keeps the width. The second item is the edges' data that it reads.
LAYERS = {
    "gcn": (lambda: nn.GCNConv(WIDTH, WIDTH), None),
    "weighted gcn": (lambda: nn.GCNConv(WIDTH, WIDTH, True, activation="relu"), "edge_weight"),
    "sage": (lambda: nn.SAGEConv(WIDTH, WIDTH), None),
    "max sage": (lambda: nn.SAGEConv(WIDTH, WIDTH, "max", True, project=True), None),
    "gat": (lambda: nn.GATConv(WIDTH, 4, 4, dropout=0.5), None),
    "edge gat": (
        lambda: nn.GATConv(WIDTH, WIDTH, 2, False, edge_dim=3, residual=True),
        "edge_attr",
    ),
    "gatv2": (lambda: nn.GATv2Conv(WIDTH, 8, 2, edge_dim=3, share_weights=True), "edge_attr"),
    "transformer": (lambda: nn.TransformerConv(WIDTH, 8, 2, beta=True, edge_dim=3), "edge_attr"),
    "gin": (lambda: nn.GINConv(wherry.nn.Linear(WIDTH, WIDTH)), None),
    "gine": (lambda: nn.GINEConv(wherry.nn.Linear(WIDTH, WIDTH), 0.5, True, 3), "edge_attr"),
    "rgcn": (lambda: nn.RGCNConv(WIDTH, WIDTH, 4, num_bases=2), "edge_type"),
    "block rgcn": (lambda: nn.RGCNConv(WIDTH, WIDTH, 4, num_blocks=2), "edge_type"),
    "appnp": (lambda: nn.APPNP(1, 0.2, 0.5), None),
    "lg": (nn.LGConv, "edge_weight"),
}
each_layer = pytest.mark.parametrize("name", LAYERS)


def made(name):
    wherry.seed(0)
    layer = LAYERS[name][0]().eval()
    for parameter in layer.parameters():
        parameter.set_value(parameter + wherry.rand(parameter.shape) * 0.1)
    return layer


def inputs(name, nodes=NODES, edges=EDGES):
    """Return the features, the edge_index, and a dict with the edges' data if there is any."""
    rng, kind = np.random.default_rng(0), LAYERS[name][1]
    data = {
        "edge_weight": rng.uniform(0.5, 2, edges).astype("float32"),
        "edge_attr": rng.normal(size=(edges, 3)).astype("float32"),
        "edge_type": rng.integers(0, 4, edges),
    }
    index = awkward(nodes, nodes, edges) if edges else np.zeros((2, 0), "int64")
    x = wherry.to_tensor(rng.normal(size=(nodes, WIDTH)), "float32")
    return x, wherry.to_tensor(index), {kind: wherry.to_tensor(data[kind])} if kind else {}


def trained(layer, x, *rest, call=None):
    """Return the result and the gradients, in float64."""
    x = x.detach().requires_grad_()
    out = (call or layer)(x, *rest)
    pull = wherry.to_tensor(np.random.default_rng(1).normal(size=out.shape), out.dtype, out.place)
    grads = wherry.grad((out * pull).sum(), [x, *layer.parameters()])
    return {str(i): t.astype("float64").numpy() for i, t in enumerate([out, *grads])}


def dense_adjacency(index, weights=1.0):
    a = np.zeros((NODES, NODES))
    np.add.at(a, (index.numpy()[1], index.numpy()[0]), weights)
    return a


def symmetric(a):
    scale = np.where(a.sum(1) > 0, 1 / np.sqrt(np.maximum(a.sum(1), 1e-9)), 0)
    return scale[:, None] * a * scale


def looped(a):
    return np.where(np.eye(NODES), 1, a)


def mean(a):
    return a / np.maximum(a.sum(1, keepdims=True), 1)


def attended(a, scores, values):
    """`scores` is [targets, sources, heads], and `a` counts the edges."""
    weights = a[:, :, None] * np.exp(scores)
    weights /= np.maximum(weights.sum(1, keepdims=True), 1e-300)
    return np.einsum("ijh,jhc->ihc", weights, values).reshape(NODES, -1)


def leaky(x):
    return np.maximum(x, 0.2 * x)


def gat(a, x, p):
    h = (x @ p["lin.weight"]).reshape(NODES, 2, -1)
    scores = leaky((h * p["att_dst"]).sum(2)[:, None] + (h * p["att_src"]).sum(2))
    return attended(looped(a), scores, h) + p["bias"]


def heads(x, p, name):
    return (x @ p[f"{name}.weight"] + p[f"{name}.bias"]).reshape(NODES, 2, -1)


def gatv2(a, x, p):
    left, right = heads(x, p, "lin_l"), heads(x, p, "lin_r")
    return attended(looped(a), (leaky(right[:, None] + left) * p["att"]).sum(3), left) + p["bias"]


def transformer(a, x, p):
    q, k, v, skip = (heads(x, p, f"lin_{name}") for name in ("query", "key", "value", "skip"))
    return attended(a, np.einsum("ihc,jhc->ijh", q, k) / 2, v) + skip.reshape(NODES, -1)


def sage(a, x, p):
    out = mean(a) @ x @ p["lin_l.weight"] + p["lin_l.bias"] + x @ p["lin_r.weight"]
    return np.maximum(out, 0)


def appnp(a, x, _):
    step = 0.75 * symmetric(looped(a))
    return step @ (step @ x + x / 4) + x / 4


FORMULAS = {
    "gcn": (
        lambda: nn.GCNConv(WIDTH, 20, activation="relu"),
        lambda a, x, p: np.maximum(symmetric(looped(a)) @ x @ p["lin.weight"] + p["bias"], 0),
    ),
    "sage": (lambda: nn.SAGEConv(WIDTH, 20, activation="relu"), sage),
    "narrow gat": (lambda: nn.GATConv(WIDTH, 2, 2), gat),
    "wide gat": (lambda: nn.GATConv(WIDTH, 12, 2), gat),
    "gatv2": (lambda: nn.GATv2Conv(WIDTH, 4, 2), gatv2),
    "transformer": (lambda: nn.TransformerConv(WIDTH, 4, 2), transformer),
    "gin": (lambda: nn.GINConv(wherry.tanh, 0.5), lambda a, x, _: np.tanh(a @ x + 1.5 * x)),
    "appnp": (lambda: nn.APPNP(2, 0.25), appnp),
    "lg": (nn.LGConv, lambda a, x, _: symmetric(a) @ x),
}


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("name", FORMULAS)
def test_a_layer_is_its_formula(name, sparse):
    wherry.seed(0)
    layer, (x, index, _) = FORMULAS[name][0](), inputs("gcn")
    for parameter in layer.parameters():
        parameter.set_value(parameter + 0.1)
    state = {key: value.numpy() for key, value in layer.state_dict().items()}

    out = layer(x.to_sparse_csr() if sparse else x, index)

    expected = FORMULAS[name][1](dense_adjacency(index), x.numpy().astype("float64"), state)
    assert_allclose(out.numpy(), expected, 1e-4, 1e-5)


@pytest.mark.parametrize("bases", [None, 2])
def test_rgcn_is_its_formula_and_ids_are_one_hot_rows(bases):
    _, index, data = inputs("rgcn")
    layer, graph = nn.RGCNConv(NODES, 5, 4, bases), Graph(index, NODES, **data)
    weight = layer.weight.numpy()
    weight = weight if bases is None else np.tensordot(layer.comp.numpy(), weight, 1)
    types, ids = data["edge_type"].numpy(), wherry.arange(NODES).flip(0)
    expected = sum(mean(dense_adjacency(index, types == r)) @ weight[r] for r in range(4))

    for x in (None, wherry.eye(NODES)):
        assert_allclose(layer(x, graph).numpy(), expected + layer.root.numpy(), 1e-4, 1e-6)
    assert_allclose(
        layer(ids, graph).numpy(), layer(wherry.eye(NODES)[ids], graph).numpy(), 0, 1e-6
    )


def test_rgcn_costs_nothing_for_absent_pairs_of_a_relation_and_a_node():
    """Relations times nodes is 2 * 10^10 here."""
    layer, x = nn.RGCNConv(1, 1, 100_000, root_weight=False), wherry.ones([200_000, 1])
    out = layer(x, Graph([[0, 1], [199_999, 5]], edge_type=[99_999, 3]))
    assert out[[199_999, 5], 0].tolist() == layer.weight[[99_999, 3], 0, 0].tolist()


@each_layer
def test_every_way_to_give_the_graph_and_every_mode_agree(name):
    layer, (x, index, data) = made(name), inputs(name)
    graph = Graph(index, NODES, **data)
    expected = trained(layer, x, index, *data.values())

    assert_agree(trained(layer, x, graph), expected, 0)
    assert_array_equal(layer(x, edge_index=index, **data).numpy(), expected["0"])
    static = wherry.jit.to_static(lambda x, graph: layer(x, graph))
    for fresh in (graph, Graph(index, NODES, **data)):
        assert_agree(trained(layer, x, fresh, call=static), expected, 1e-5)
    with composing():
        assert_agree(trained(layer, x, graph), expected, 1e-5)


@each_layer
@pytest.mark.parametrize(
    ("dtype", "tolerance"), [("float64", 1e-5), ("float16", 1e-2), ("bfloat16", 6e-2)]
)
def test_other_dtypes(name, dtype, tolerance):
    layer, (x, index, data) = made(name), inputs(name)
    expected = trained(layer, x, index, *data.values())
    data = [value.astype(dtype) if value.is_floating_point() else value for value in data.values()]

    found = trained(layer.astype(dtype), x.astype(dtype), index, *data)

    assert layer(x.astype(dtype), index, *data).dtype == getattr(wherry, dtype)
    for key, value in expected.items():  # in the norm, since rounding moves kinks and maxima
        assert np.linalg.norm(found[key] - value) < 4 * tolerance * max(np.linalg.norm(value), 1)


@each_layer
def test_on_a_device(name, device):
    layer, (x, index, data) = made(name), inputs(name)
    graph = Graph(index, NODES, **data)
    expected = trained(layer, x, graph)
    assert_agree(trained(layer.to(device), x.to(device), graph.to(device)), expected, 1e-4)


@each_layer
def test_blocks_give_the_seeds_their_rows_of_the_whole_batch(name):
    layer, (x, index, data) = made(name), inputs(name)
    graph, seeds = Graph(index, x=x, **data), [5, 129, 2, 40]
    part = next(iter(NeighborLoader(graph, [4, 3], input_nodes=seeds, batch_size=4)))

    out = part.x
    for block in part.blocks:
        out = layer(out, block)

    assert_allclose(out.numpy(), layer(layer(part.x, part), part).numpy()[:4], 1e-4, 1e-4)


@each_layer
@pytest.mark.parametrize("nodes", [0, 3])
def test_a_graph_without_edges(name, nodes):
    x, index, data = inputs(name, nodes, 0)
    found = trained(made(name), x, index, *data.values())
    assert found["0"].shape == (nodes, WIDTH)
    assert all(np.isfinite(value).all() for value in found.values())


@each_layer
def test_a_saved_layer_takes_a_graph_of_any_size(name, tmp_path):
    layer, (_, _, data) = made(name), inputs(name)
    specs = [InputSpec([None, WIDTH]), InputSpec([2, None], "int64")]
    specs += [InputSpec([None, *value.shape[1:]], value.dtype) for value in data.values()]
    wherry.jit.save(layer, tmp_path / "layer", specs)
    loaded = wherry.jit.load(tmp_path / "layer")

    for size in [(NODES, EDGES), (7, 20), (2, 0)]:
        x, index, data = inputs(name, *size)
        found, expected = (each(x, index, *data.values()) for each in (loaded, layer))
        assert_allclose(found.numpy(), expected.numpy(), 1e-4, 1e-5)


@pytest.mark.parametrize("name", [name for name in LAYERS if inputs(name)[2]])
@pytest.mark.parametrize("rows", [1, EDGES - 1, EDGES + NODES])
def test_a_saved_layer_refuses_edges_data_of_another_length(name, rows, tmp_path):
    (x, index, _), (value,) = inputs(name), inputs(name, NODES, 2 * EDGES)[2].values()
    specs = [InputSpec([None, WIDTH]), InputSpec([2, None], "int64")]
    specs.append(InputSpec([None, *value.shape[1:]], value.dtype))
    wherry.jit.save(made(name), tmp_path / "layer", specs)
    with pytest.raises(ValueError, match=rf"shape \[{rows}\b.*\[{EDGES}\b"):
        wherry.jit.load(tmp_path / "layer")(x, index, value[:rows])


@each_layer
def test_a_saved_layer_may_hold_its_graph(name, tmp_path):
    layer, (x, index, data) = made(name), inputs(name)
    graph = Graph(index, NODES, **data)
    wherry.jit.save(lambda x: layer(x, graph), tmp_path / "f", [InputSpec([None, WIDTH])])
    assert_allclose(wherry.jit.load(tmp_path / "f")(x).numpy(), layer(x, graph).numpy(), 1e-4, 1e-5)


def test_a_saved_layer_refuses_features_of_another_length(tmp_path):
    (x, index, _), rows = inputs("gcn"), InputSpec([None, WIDTH])
    graph, largest, sage = Graph(index, NODES), nn.LGConv(aggr="max"), made("sage")
    wherry.jit.save(lambda x: largest(x, graph), tmp_path / "held", [rows])
    with pytest.raises(ValueError, match=str(2 * NODES)):
        wherry.jit.load(tmp_path / "held")(x.tile([2, 1]))

    def sized(x, targets):
        return sage(x, index, (None, targets.shape[0]))

    wherry.jit.save(sized, tmp_path / "sized", [rows, rows])
    loaded = wherry.jit.load(tmp_path / "sized")
    assert_allclose(loaded(x, x).numpy(), sized(x, x).numpy(), 1e-4, 1e-5)
    with pytest.raises(ValueError, match=str(NODES - 1)):
        loaded(x, x[1:])


@pytest.mark.parametrize("bases", [None, 2])
def test_a_saved_rgcn_without_features_may_hold_its_edges(bases, tmp_path):
    layer, (_, index, data) = nn.RGCNConv(NODES, 3, 4, bases), inputs("rgcn")
    graph, types = Graph(index, NODES, **data), data["edge_type"]

    def both(given):
        return layer(None, graph) + layer(None, graph, given)

    wherry.jit.save(both, tmp_path / "f", [InputSpec([EDGES], "int64")])
    found = wherry.jit.load(tmp_path / "f")(3 - types)
    assert_allclose(found.numpy(), both(3 - types).numpy(), 1e-4, 1e-6)


def test_a_saved_model_reads_ids_and_pools(tmp_path):
    class Model(wherry.nn.Layer):
        def __init__(self):
            super().__init__()
            self.conv = nn.RGCNConv(NODES, 3, 4, num_bases=2, root_weight=False)

        def forward(self, ids, index, types, owners):
            out = self.conv(ids, index, types)
            return nn.global_mean_pool(out, owners) + nn.global_max_pool(out, None)

    model, (_, index, data) = Model(), inputs("rgcn", 9, 30)
    given = [wherry.arange(9) * 3, index, data["edge_type"], wherry.arange(9) // 4]
    specs = [InputSpec([*x.shape[:-1], None], "int64") for x in given]
    wherry.jit.save(model, tmp_path / "model", specs)
    loaded = wherry.jit.load(tmp_path / "model")

    assert_allclose(loaded(*given).numpy(), model(*given).numpy(), 1e-5, 1e-7)
    with pytest.raises(IndexError, match="130"):
        loaded(given[0] + 106, *given[1:])
    with pytest.raises(IndexError, match="4"):
        loaded(*given[:2], given[2] + 1, given[3])


@each_layer
def test_copies_pickles_and_state_dicts(name):
    layer, (x, index, data) = made(name), inputs(name)
    expected = layer(x, index, **data).numpy()
    fresh, stored = LAYERS[name][0]().eval(), pickle.dumps(layer)
    fresh.load_state_dict(layer.state_dict())

    assert b"wherry.graph.nn." not in stored
    for other in (fresh, copy.deepcopy(layer), pickle.loads(stored)):
        assert_array_equal(other(x, index, **data).numpy(), expected)


@pytest.mark.parametrize("name", ["gat", "appnp"])
def test_dropout_acts_in_training_and_keeps_the_mean(name):
    layer, (x, index, _) = made(name), inputs(name)
    expected = layer(x, index).numpy()
    draws = np.stack([layer.train()(x, index).numpy() for _ in range(200)])
    assert np.abs(draws[0] - expected).mean() > 0.1
    assert np.abs(draws.mean(0) - expected).mean() < 0.05


def test_returned_weights_go_with_the_returned_edges():
    x, index, _ = inputs("gat")
    for layer in (nn.GATConv(WIDTH, 4, 2), nn.TransformerConv(WIDTH, 4, 2, dropout=0.5)):
        _, (edges, weights) = layer(x, index, return_attention_weights=True)
        totals = wherry.graph.scatter(weights, edges[1]).numpy()
        assert_allclose(totals[edges[1].numpy()], 1, 1e-5)


def test_a_write_to_the_edges_data_is_seen():
    for name in ("weighted gcn", "edge gat", "rgcn"):
        layer, (x, index, data) = made(name), inputs(name)
        graph = Graph(index, NODES, **data)
        layer(x, graph)
        for value in data.values():
            value[:50] = 3
        assert_array_equal(layer(x, graph).numpy(), layer(x, index.clone(), **data).numpy())


def test_a_lazy_layer_keeps_the_parameters_that_its_optimizer_has():
    x, index, _ = inputs("sage")
    layer = nn.SAGEConv((-1, -1), 4)
    optimizer = wherry.optimizer.Adam(0.1, parameters=layer.parameters())
    layer(x, index).sum().backward()
    before = layer.lin_r.weight.numpy().copy()

    optimizer.step()

    assert before.shape == (WIDTH, 4) and 0.2 < np.abs(before).max() <= 0.25
    assert_allclose(np.abs(layer.lin_r.weight.numpy() - before), 0.1, 1e-3)


def test_reset_parameters_reaches_the_network_of_a_gin():
    inner = wherry.nn.Sequential(wherry.nn.Linear(WIDTH, 4), wherry.nn.BatchNorm1D(4))
    layer, (x, index, _) = nn.GINConv(inner, 0.5, train_eps=True), inputs("gin")
    layer(x, index)
    for parameter in layer.parameters():
        parameter.set_value(parameter + 3)

    layer.reset_parameters()

    assert layer.eps.tolist() == [0.5] and 0 < float(inner[0].weight.abs().max()) <= 0.25
    assert inner[1].weight.tolist() == [1] * 4 and inner[1]._mean.tolist() == [0] * 4


def test_pooling_a_batch_keeps_its_empty_last_graph():
    both = batch([Graph([[0], [1]], x=[[1.0], [-3.0]]), Graph([], x=wherry.zeros([0, 1]))])
    assert nn.global_add_pool(both.x, both).tolist() == [[-2], [0]]
    assert nn.global_mean_pool(both.x, both.batch).tolist() == [[-1]]
    assert nn.global_max_pool(both.x, both, 3).tolist() == [[1], [0], [0]]
    assert nn.global_add_pool(both.x, Graph([[0], [1]])).tolist() == [[-2]]


def test_load_pyg_state_names_every_fault_and_changes_nothing():
    layer = nn.SAGEConv((-1, 3), 2)
    before = layer.lin_r.weight.tolist()
    arrays = {"lin_l.weight": np.ones((2, 5)), "lin_r.weight": np.ones((3, 2)), "extra": 1}
    with pytest.raises(ValueError) as error:
        load_pyg_state(layer, arrays)

    assert str(error.value) == (
        "load_pyg_state: lin_l.bias is missing; extra is not in the layer; "
        "lin_r.weight must have shape [2, 3], not [3, 2]"
    )
    assert layer.lin_r.weight.tolist() == before and layer.lin_l.weight.shape == [0, 2]


X, INDEX = wherry.ones([3, 4]), wherry.to_tensor([[0, 1], [1, 2]])
TYPES, SAME = wherry.to_tensor([0, 2]), wherry.nn.Identity()
BAD = {
    "GCNConv: out_channels must be a whole number from 1, not 0": lambda: nn.GCNConv(4, 0),
    "GCNConv: there is no argument 'heads'": lambda: nn.GCNConv(4, 2, heads=2),
    "GCNConv: add_self_loops=True needs": lambda: nn.GCNConv(4, 2, False, False, True, False),
    "GCNConv: activation must be None or 'relu'": lambda: nn.GCNConv(4, 2, activation="elu"),
    "SAGEConv: aggr must be .* not 'lstm'": lambda: nn.SAGEConv(4, 2, "lstm"),
    "GATConv: aggr must be 'sum' or 'add', not 'max'": lambda: nn.GATConv(4, 2, aggr="max"),
    "GATConv: dropout must be from 0 to 1, not 2": lambda: nn.GATConv(4, 2, dropout=2),
    "GATConv: fill_value must be .* not 'mul'": lambda: nn.GATConv(4, 2, fill_value="mul"),
    "LGConv: flow must be .* not 'up'": lambda: nn.LGConv(flow="up"),
    "RGCNConv: in_channels .* not -1": lambda: nn.RGCNConv(-1, 2, 3),
    "RGCNConv: num_blocks is 3, which must divide": lambda: nn.RGCNConv(4, 6, 3, num_blocks=3),
    "GINEConv: with edge_dim, nn must begin with": lambda: nn.GINEConv(SAME, edge_dim=2),
    r"GCNConv: x must have shape \[nodes, 5\], not \[3, 4\]": lambda: nn.GCNConv(5, 2)(X, INDEX),
    r"LGConv: x must have shape \[nodes, features\]": lambda: nn.LGConv()(X[None], INDEX),
    r"SAGEConv: edge_index\[1, 1\] is 2, but there are 2": lambda: nn.SAGEConv(4, 2)(X[:2], INDEX),
    "GINConv: x must have a row for each of 5 nodes": lambda: nn.GINConv(SAME)(X, Graph(INDEX, 5)),
    "GATConv: x is .*float64, but": lambda: nn.GATConv(4, 2)(X.astype("float64"), INDEX),
    "APPNP: edge_weight must have a row for each of 2": lambda: nn.APPNP(1, 0)(X, INDEX, X[0]),
    "APPNP: .* K is 2": lambda: nn.APPNP(2, 0)((X, X), INDEX),
    "GATConv: edge_attr must have a row for each of 2": lambda: nn.GATConv(4, 2)(X, INDEX, X),
    "GATv2Conv: edge_attr is given, but edge_dim": lambda: nn.GATv2Conv(4, 2)(X, INDEX, X[:2]),
    "GATv2Conv: the targets have no features": lambda: nn.GATv2Conv(4, 2)((X, None), INDEX),
    "TransformerConv: edge_attr is not": lambda: nn.TransformerConv(4, 2, edge_dim=1)(X, INDEX),
    r"GINEConv: edge_attr must have shape \[edges, 4\]": lambda: nn.GINEConv(SAME)(
        X, INDEX, X[:2, :1]
    ),
    "RGCNConv: edge_type is not given": lambda: nn.RGCNConv(4, 2, 3)(X, INDEX),
    r"RGCNConv: edge_type\[1\] is 2, but there are 2": lambda: nn.RGCNConv(4, 2, 2)(
        X, INDEX, TYPES
    ),
    r"RGCNConv: x\[2\] is 2, but": lambda: nn.RGCNConv(2, 2, 3)(wherry.arange(3), INDEX, TYPES),
    "LGConv: flow='target_to_source' needs": lambda: nn.LGConv(flow="target_to_source")(
        (X, X), INDEX
    ),
    "global_add_pool: batch must have an element for each of 3": lambda: nn.global_add_pool(
        X, TYPES
    ),
    "global_max_pool: batch does not fit size 2": lambda: nn.global_max_pool(X[:2], TYPES, 2),
}


@pytest.mark.parametrize("message", BAD)
def test_bad_input_is_named(message):
    with pytest.raises((ValueError, TypeError, IndexError), match=message):
        BAD[message]()


@pytest.mark.parametrize("size", [(None, 2), (3, None), (None, None)])
def test_a_count_of_none_in_size_is_that_of_the_features(size):
    layer, index = nn.SAGEConv(4, 2), wherry.to_tensor([[0, 2], [1, 1]])
    x = wherry.rand([3, 4]), wherry.rand([2, 4])
    assert_array_equal(layer(x, index, size).numpy(), layer(x, Graph(index, (3, 2))).numpy())
    assert layer((x[0], None), index, (None, 5)).shape == [5, 2]


@pytest.mark.parametrize("name", ["sage", "gat", "gin", "rgcn"])
def test_one_tensor_does_not_silently_leave_the_targets_without_features(name):
    layer, (x, index, data) = made(name), inputs(name)
    graph = Graph(index % wherry.to_tensor([[NODES], [5]]), (NODES, 5), **data)
    with pytest.raises(ValueError, match=rf"size \({NODES}, 5\), so x must be a pair"):
        layer(x, graph)
    assert layer((x, None), graph).shape[0] == 5


def test_a_layer_that_reads_only_the_sources_needs_no_pair():
    x, graph = wherry.rand([3, 2]), Graph([[0, 2], [1, 1]], (3, 2))
    for layer in nn.GCNConv(2, 2), nn.LGConv(), nn.SAGEConv(2, 2, root_weight=False):
        assert_array_equal(layer(x, graph).numpy(), layer((x, None), graph).numpy())


def sampled_with_weights(weights):
    x, index, _ = inputs("gcn")
    graph = Graph(index, x=x.detach(), edge_weight=weights)
    return next(iter(NeighborLoader(graph, [-1], batch_size=NODES)))


def test_a_gcn_refuses_weights_that_were_given_to_a_block_alone():
    part = sampled_with_weights(None)
    (block,) = part.blocks
    block.edge_weight = wherry.rand([block.num_edges])
    with pytest.raises(ValueError, match="GCNConv: .* weights of the whole graph"):
        made("gcn")(part.x, block)
    unscaled = nn.LGConv(normalize=False)
    expected = unscaled(part.x, part, block.edge_weight).numpy()
    assert_allclose(unscaled(part.x, block).numpy(), expected, 1e-5, 1e-6)


def test_a_blocks_weights_keep_their_gradient_after_a_call_without_one():
    layer, found = made("gcn"), []
    for warm in False, True:
        weights = wherry.nn.Parameter(np.linspace(1, 2, EDGES, dtype="float32"))
        part = sampled_with_weights(weights)
        if warm:
            with wherry.no_grad():
                layer(part.x, part.blocks[0])
        layer(part.x, part.blocks[0]).square().sum().backward()
        found.append(weights.grad.numpy())
    assert_array_equal(*found)


def test_edge_weights_in_the_place_of_size_are_named():
    with pytest.raises(TypeError, match=r"SAGEConv: size must .* not a Tensor of shape \[3\]"):
        nn.SAGEConv(4, 2)(wherry.rand([2, 4]), Graph([[0, 1, 1], [1, 0, 1]]), wherry.ones([3]))
