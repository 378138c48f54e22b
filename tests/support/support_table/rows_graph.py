"""Graph networks."""

import numpy as np

from wherry import graph

from . import NO_ORDER, Row, dense, fractional, given, varied
from .rows_geometric import STEPS, reduced

# There is a parallel edge and a loop, and no edge enters node 2.
SOURCES, TARGETS = [0, 1, 2, 0, 2, 2, 3], [1, 3, 1, 0, 0, 1, 0]
EDGES = given([SOURCES, TARGETS])
NODES, HEADS = 4, 2
REAL = {"complex": "Graph layers are for real numbers."}


def sent(x, how):
    return reduced(x[SOURCES], TARGETS, how, NODES)


def softmax(scores):
    return np.exp(scores) / reduced(np.exp(scores), TARGETS, "sum", NODES)[TARGETS]


def leaky(x):
    return np.maximum(x, 0.2 * x)


def row(name, operands, call, reference, layouts=("dense",)):
    return Row(name, [EDGES, *operands], call, reference, layouts, REAL, "dense", fractional)


def attention(name, width, score, *weight):
    def reference(_, query, key, value, *weight):
        weights = softmax(score(query[TARGETS], key[SOURCES], *weight).sum(-1))
        return reduced(weights[..., None] * value[SOURCES], TARGETS, "sum", NODES)

    return row(
        f"`graph.attention`, {name}",
        [*[dense(NODES, HEADS, width)] * 2, dense(NODES, HEADS, 2), *weight],
        lambda edges, q, k, v, weight=None: graph.attention(q, k, v, edges, name, weight=weight),
        reference,
    )


def scatter(how):
    return Row(
        f"`graph.scatter`, {how}",
        [dense(len(TARGETS), 2), given(TARGETS)],
        lambda x, index: graph.scatter(x, index, dim_size=NODES + 1, reduce=how),
        lambda x, index: reduced(x, index, how, NODES + 1),
        ["dense"],
        {"max": NO_ORDER, "mean": STEPS, "sum": {}}[how],
    )


ROWS = [
    row(
        "`graph.aggregate`, sum",
        [varied(NODES, 3)],
        lambda edges, x: graph.aggregate(x, edges),
        lambda _, x: sent(x, "sum"),
        ("dense", "coo", "csr"),
    ),
    row(
        "`graph.aggregate`, mean with weights, a root and a bias",
        [dense(NODES, 3), dense(3, 2), dense(3, 2), dense(2)],
        lambda edges, x, weight, root_weight, bias: graph.aggregate(
            x, edges, "mean", weight=weight, root=x, root_weight=root_weight, bias=bias
        ),
        lambda _, x, weight, root_weight, bias: (
            sent(1.0 * x, "mean") @ weight + x @ root_weight + bias
        ),
    ),
    attention("dot", 3, lambda q, k: q * k / 3**0.5),
    attention("additive", 1, lambda q, k: leaky(q + k)),
    attention("gatv2", 3, lambda q, k, weight: weight * leaky(q + k), dense(HEADS, 3)),
    row(
        "`graph.edge_softmax`",
        [dense(len(TARGETS), HEADS)],
        lambda edges, scores: graph.edge_softmax(scores, graph.Graph(edges, NODES)),
        lambda _, scores: softmax(scores),
    ),
    *map(scatter, ["sum", "mean", "max"]),
]
