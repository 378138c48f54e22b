"""With PyG's weights, each graph layer gives PyG's outputs and gradients."""

import inspect
import math

import numpy as np
import pytest
import torch
import torch_geometric.nn as pyg
from graphs import assert_agree, awkward
from numpy.testing import assert_allclose, assert_array_equal
from torch_geometric.utils import to_undirected

import wherry
from wherry.graph import Graph, load_pyg_state, nn

NODES, TARGETS, WIDTH, OUT = 90, 70, 12, 24
PAIR = (WIDTH, 7)
BACK = {"flow": "target_to_source"}


def mlp(library):
    return library.Sequential(library.Linear(WIDTH, 9), library.Tanh(), library.Linear(9, OUT))


def cases(name, arguments, *rows):
    """A row has the layer's options, and as "given" the inputs beside the features."""
    return [pytest.param(name, arguments, row, id=f"{name}-{row}") for row in rows]


GAT_OPTIONS = [
    {},
    {"heads": 3},
    {"heads": 3, "concat": False, "negative_slope": 0.05},
    {"concat": False, "dropout": 0.5},
    {"heads": 2, "add_self_loops": False, "bias": False},
    {"heads": 2, "residual": True},
    {"heads": 2, "concat": False, "residual": True, "in_channels": PAIR, "given": "pair"},
    {"in_channels": (WIDTH, WIDTH), "given": "return"},
    {"in_channels": -1, "edge_dim": -1, "residual": True, "given": "edge_attr"},
    {"heads": 2, "edge_dim": 5},
    {"heads": 2, "edge_dim": 5, "given": "edge_attr return"},
    {"heads": 2, "edge_dim": 1, "given": "flat_attr"},
    {"heads": 2, "edge_dim": 5, "add_self_loops": False, "given": "edge_attr"},
    {"heads": 2, "edge_dim": 5, "in_channels": PAIR, "fill_value": 0.5, "given": "pair edge_attr"},
    *({"edge_dim": 5, "fill_value": f, "given": "edge_attr"} for f in ("add", "max", "min", 2.0)),
    {"heads": 2, "edge_dim": 5, **BACK, "given": "edge_attr return"},
    {"heads": 2, "in_channels": (WIDTH, WIDTH), **BACK},
]
CASES = [
    *cases(
        "GCNConv",
        {"in_channels": WIDTH, "out_channels": OUT},
        {},
        {"out_channels": 3, "cached": True},
        {"in_channels": -1},
        {"improved": True},
        {"improved": True, "given": "edge_weight"},
        {"given": "edge_weight"},
        {"add_self_loops": False, "bias": False},
        {"normalize": False},
        {"normalize": False, "aggr": "mean", "given": "edge_weight"},
        *({"aggr": aggr} for aggr in ("sum", "mean", "max")),
        {"aggr": "min", "given": "edge_weight"},
        {**BACK, "given": "edge_weight"},
    ),
    *cases(
        "SAGEConv",
        {"in_channels": WIDTH, "out_channels": OUT},
        {},
        *({"aggr": aggr} for aggr in ("sum", "max", "min", ["mean", "max"])),
        {"normalize": True},
        {"root_weight": False, "bias": False},
        {"project": True},
        {"project": True, **BACK},
        {"in_channels": PAIR, "given": "pair"},
        {"in_channels": (-1, -1), "given": "pair"},
        {"given": "sources"},
        BACK,
    ),
    *cases(
        "GATConv",
        {"in_channels": WIDTH, "out_channels": 8},
        *GAT_OPTIONS,
        {"heads": 2, "given": "edge_attr"},
        {"heads": 2, "residual": True, "given": "sources"},
        {"heads": 2, "given": "alike"},
    ),
    *cases(
        "GATv2Conv",
        {"in_channels": WIDTH, "out_channels": 8},
        *GAT_OPTIONS,
        {"heads": 2, "share_weights": True},
        {"heads": 2, "share_weights": True, "given": "alike"},
    ),
    *cases(
        "TransformerConv",
        {"in_channels": WIDTH, "out_channels": 8},
        {},
        {"heads": 3, "beta": True},
        {"heads": 3, "concat": False, "beta": True, "dropout": 0.5},
        {"heads": 2, "root_weight": False, "beta": True, "bias": False},
        {"heads": 2, "edge_dim": 5, "given": "edge_attr return"},
        {"heads": 2, "in_channels": PAIR, "edge_dim": 5, "given": "pair edge_attr"},
        {"in_channels": -1},
        {**BACK, "given": "return"},
    ),
    *cases(
        "GINConv",
        {"nn": mlp},
        {},
        {"eps": 0.25},
        {"train_eps": True, "aggr": "mean"},
        {"aggr": "max", "given": "alike"},
        {"given": "sources"},
        BACK,
    ),
    *cases(
        "GINEConv",
        {"nn": mlp},
        {"given": "wide_attr"},
        {"edge_dim": 5, "train_eps": True, "given": "edge_attr"},
        {"edge_dim": 5, "eps": 0.5, "aggr": "mean", "given": "alike edge_attr"},
        {**BACK, "given": "wide_attr"},
        {"given": "sources wide_attr"},
    ),
    *cases(
        "RGCNConv",
        {"in_channels": WIDTH, "out_channels": OUT, "num_relations": 6},
        *({"aggr": aggr} for aggr in ("mean", "add", "max")),
        {"num_bases": 2},
        {"num_blocks": 3, "root_weight": False, "bias": False},
        {"in_channels": PAIR, "num_bases": 3, "given": "pair"},
        {"in_channels": NODES, "given": "none"},
        {"in_channels": NODES, "num_bases": 2, "given": "none"},
        {"aggr": "max", "given": "ids"},
        {"num_bases": 2, "aggr": "sum", "given": "ids"},
        BACK,
    ),
    *cases(
        "APPNP",
        {"K": 3, "alpha": 0.1},
        {},
        {"K": 0},
        {"dropout": 0.5, "cached": True, "given": "edge_weight"},
        {"add_self_loops": False},
        {"normalize": False},
        {"aggr": "mean"},
        {"aggr": "max", "normalize": False},
        BACK,
    ),
    *cases(
        "LGConv",
        {},
        {},
        {"given": "edge_weight"},
        {"normalize": False},
        {"aggr": "mean"},
        BACK,
    ),
]
NAMES = sorted({case.values[0] for case in CASES})


def twins(name, options):
    """Return PyG's layer and ours, in float64 and not training."""

    def made(module, library):
        given = {key: v(library) if callable(v) else v for key, v in options.items()}
        return getattr(module, name)(**given).eval()

    return made(pyg, torch.nn).double(), made(nn, wherry.nn).astype("float64")


def arrays_of(model):
    return {name: x.numpy() for name, x in model.state_dict().items()}


def shake(model):
    """Zeros and ones would hide a bias or a scale that is not applied."""
    with torch.no_grad():
        for x in model.parameters():
            x.add_(torch.rand_like(x) * 0.2)


def inputs_for(given, edges):
    rng = np.random.default_rng(0)
    targets = TARGETS if {"pair", "alike", "sources"} & given else NODES
    index = awkward(NODES, targets, edges) if edges else np.zeros((2, 0), "int64")
    if "edge_weight" in given:  # PyG gives a gradient also to a loop that a later one replaces
        loops = np.flatnonzero(index[0] == index[1])
        again = np.delete(loops, np.unique(index[0, loops], return_index=True)[1])
        index[0, again] += 1
    choices = {
        "pair": ("targets", rng.normal(size=(targets, PAIR[1]))),
        "alike": ("targets", rng.normal(size=(targets, WIDTH))),
        "edge_weight": ("edge_weight", rng.uniform(0.5, 2, edges)),
        "edge_attr": ("edge_attr", rng.normal(size=(edges, 5))),
        "flat_attr": ("edge_attr", rng.normal(size=edges)),
        "wide_attr": ("edge_attr", rng.normal(size=(edges, WIDTH))),
        "edge_type": ("edge_type", rng.choice([0, 1, 3, 4], edges)),
        "ids": ("x", rng.integers(0, WIDTH, NODES)),
        "none": ("x", None),
    }
    arrays = {"x": rng.normal(size=(NODES, WIDTH)), "edge_index": index}
    return arrays | dict(choices[word] for word in given & choices.keys())


def call(layer, tensors, given):
    tensors = dict(tensors)
    x = tensors.pop("x")
    if "targets" in tensors or "sources" in given:
        x = x, tensors.pop("targets", None)
    if "sources" in given:
        tensors["size"] = (NODES, TARGETS)
    if "return" in given:
        out, (index, weights) = layer(x, **tensors, return_attention_weights=True)
        return {"result": out, "weights": weights}, index
    return {"result": layer(x, **tensors)}, None


def run(library, layer, arrays, given):
    """Return the outputs, and the gradients in the inputs and the parameters, by PyG's names."""
    convert = torch.tensor if library is torch else wherry.to_tensor
    tensors = {name: None if a is None else convert(a) for name, a in arrays.items()}
    real = {n: x for n, x in tensors.items() if x is not None and x.is_floating_point()}
    for x in real.values():
        x.requires_grad = True
    outputs, index = call(layer, tensors, given)
    rng = np.random.default_rng(1)
    sum((x * convert(rng.normal(size=tuple(x.shape)))).sum() for x in outputs.values()).backward()
    found = {name: x.detach().numpy() for name, x in outputs.items()}
    for name, x in [*real.items(), *layer.named_parameters()]:
        grad = np.zeros(tuple(x.shape)) if x.grad is None else x.grad.numpy()
        flipped = library is wherry and name.endswith(".weight")
        found[f"gradient in {name}"] = grad.T if flipped else grad
    return found if index is None else found | {"edges": index.numpy()}


@pytest.mark.parametrize("edges", [400, 0])
@pytest.mark.parametrize(("name", "arguments", "row"), CASES)
def test_outputs_and_gradients(name, arguments, row, edges):
    torch.manual_seed(0)
    options = arguments | row
    given = set(options.pop("given", "").split())
    given |= {"edge_type"} if name == "RGCNConv" else set()
    theirs, ours = twins(name, options)
    arrays = inputs_for(given, edges)
    run(torch, theirs, inputs_for(given, 400), given)  # which gives lazy layers their sizes
    if options.get("cached"):
        theirs.reset_parameters()
    theirs.zero_grad()
    shake(theirs)
    load_pyg_state(ours, arrays_of(theirs))

    found, expected = run(wherry, ours, arrays, given), run(torch, theirs, arrays, given)

    assert {key: x.shape for key, x in found.items()} == {k: x.shape for k, x in expected.items()}
    assert_agree(found, expected, 1e-10)


def parameters_of(function):
    """Return the names and defaults of the arguments that are not only keywords."""
    return [
        ("graph" if p.name == "edge_index" else p.name, p.default)
        for p in inspect.signature(function).parameters.values()
        if p.kind != p.KEYWORD_ONLY
    ]


@pytest.mark.parametrize("name", NAMES)
def test_signatures(name):
    for method in ("__init__", "forward"):
        ours, theirs = (getattr(getattr(module, name), method) for module in (nn, pyg))
        assert parameters_of(ours) == parameters_of(theirs)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("GCNConv", {}),
        ("SAGEConv", {"project": True}),
        ("RGCNConv", {"num_relations": 30, "num_bases": 10}),
        ("RGCNConv", {"num_relations": 3, "num_blocks": 4}),
        ("GATConv", {"heads": 8, "edge_dim": 20, "residual": True}),
        ("GATv2Conv", {"heads": 8, "edge_dim": 20, "residual": True}),
        ("TransformerConv", {"heads": 8, "edge_dim": 20, "beta": True}),
    ],
)
def test_first_values_have_the_same_range(name, options):
    torch.manual_seed(0)
    wherry.seed(0)
    theirs, ours = twins(name, {"in_channels": 200, "out_channels": 120, **options})
    expected = arrays_of(theirs)
    for key, found in arrays_of(ours).items():
        assert math.isclose(np.abs(found).max(), np.abs(expected[key]).max(), rel_tol=0.06), key


@pytest.mark.parametrize("name", ["global_add_pool", "global_mean_pool", "global_max_pool"])
@pytest.mark.parametrize("shape", [(30,), (30, 4), (2, 30, 4)])
@pytest.mark.parametrize(("batched", "size"), [(True, None), (True, 9), (False, None)])
def test_pooling(name, shape, batched, size):
    assert parameters_of(getattr(nn, name)) == parameters_of(getattr(pyg, name))
    rng = np.random.default_rng(0)
    arrays = {"x": rng.normal(size=shape), "batch": rng.choice([0, 2, 5], 30) if batched else None}

    class Pool:
        named_parameters = staticmethod(list)

        def __init__(self, module):
            self.function = getattr(module, name)

        def __call__(self, x, batch):
            return self.function(x, batch, size)

    found, expected = run(wherry, Pool(nn), arrays, ()), run(torch, Pool(pyg), arrays, ())
    assert found["result"].shape == expected["result"].shape
    assert_agree(found, expected, 1e-12)


def model_of(base, dense, graph, container, norms):
    class Model(base):
        def __init__(self):
            super().__init__()
            self.table = dense.Embedding(NODES, WIDTH)
            inner = dense.Sequential(dense.Linear(WIDTH, WIDTH), norms[0](WIDTH), dense.PReLU())
            self.convs = container([graph.GINConv(inner), graph.GATv2Conv(WIDTH, 4, 3)])
            self.norms = container([norms[1](WIDTH), dense.LayerNorm(WIDTH)])
            self.head = dense.Linear(WIDTH, WIDTH)

        def forward(self, ids, edges, batch):
            x = self.table(ids)
            for conv, norm in zip(self.convs, self.norms, strict=True):
                x = norm(conv(x, edges))
            return self.head(graph.global_mean_pool(x, batch))

    return Model()


@pytest.mark.parametrize("reduce", ["sum", "mean", "max", "min"])
def test_the_undirected_form_of_loops_and_parallel_edges(reduce):
    index, weights = awkward(NODES, NODES, 300), np.arange(1.0, 301)
    graph = Graph(index, NODES, edge_weight=weights).to_undirected(reduce)
    theirs = to_undirected(torch.tensor(index), torch.tensor(weights), NODES, reduce)
    assert_array_equal(graph.edge_index.numpy(), theirs[0])
    assert_allclose(graph.edge_weight.numpy(), theirs[1], 1e-12)


def test_a_whole_trained_model():
    torch.manual_seed(0)
    norms = torch.nn.BatchNorm1d, pyg.BatchNorm
    theirs = model_of(torch.nn.Module, torch.nn, pyg, torch.nn.ModuleList, norms)
    norms = wherry.nn.BatchNorm1D, wherry.nn.BatchNorm1D
    ours = model_of(wherry.nn.Layer, wherry.nn, nn, wherry.nn.LayerList, norms)
    ids, index, batch = np.arange(NODES), awkward(NODES, NODES, 400), np.arange(NODES) // 20
    shake(theirs)
    theirs(*map(torch.tensor, (ids, index, batch)))  # moves the running statistics

    load_pyg_state(ours, arrays_of(theirs))

    expected = theirs.eval()(*map(torch.tensor, (ids, index, batch))).detach().numpy()
    found = ours.eval()(wherry.to_tensor(ids), Graph(index, NODES), wherry.to_tensor(batch))
    assert_allclose(found.numpy(), expected, 1e-4, 1e-5)
    assert_array_equal(ours.head.weight.numpy().T, theirs.head.weight.detach().numpy())
