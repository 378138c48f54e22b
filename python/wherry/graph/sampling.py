"""Random pairs, splits and walks of a graph."""

from __future__ import annotations

from numbers import Integral
from typing import Any

import wherry

from .. import _C
from .._core.arguments import check_option
from .._core.tensor import Tensor
from .._core.transfer import device_guard
from .._core.types import TensorLike
from . import _data
from ._checks import chosen, ratio, whole_number
from ._edges import NodeCount
from ._inputs import GraphLike, as_graph
from ._sampler import need_graph
from .graph import Graph


def _amount(operation: str, name: str, value: Any, total: int) -> int:
    """An integer counts, and any other number is a share of `total`."""
    if isinstance(value, Integral):
        return whole_number(operation, name, value, 0)
    return int(ratio(operation, name, value) * total)


def _of_size(operation: str, given: GraphLike, num_nodes: NodeCount | None) -> Graph:
    graph = as_graph(operation, given, num_nodes)
    size = tuple(num_nodes) if isinstance(num_nodes, tuple | list) else (num_nodes, num_nodes)
    if num_nodes is not None and size != graph.size:
        raise ValueError(
            f"{operation}: num_nodes is {num_nodes}, but the graph has size {graph.size}"
        )
    return graph


def negative_sampling(
    edge_index: GraphLike,
    num_nodes: NodeCount | None = None,
    num_neg_samples: float | None = None,
    method: str = "sparse",
    force_undirected: bool = False,
) -> Tensor:
    """Draw distinct pairs of nodes that are no edges and no loops, uniformly.

    There are fewer than were asked for only if the graph has no more.

    Args:
        edge_index: [2, edges], or a Graph.
        num_nodes: That of an `edge_index`, as for `Graph`. With a pair the graph is bipartite, and
            a source may have its target's number.
        num_neg_samples: A count, or a float that multiplies the number of edges; by default 1.0.
        method: "sparse" or "dense", which give the same.
        force_undirected: Whether to give each pair in both directions, neither of which is an
            edge. It has no effect on a bipartite graph.

    Returns:
        [2, pairs], as int64.

    Examples:
        >>> from wherry.graph import Graph, negative_sampling
        >>> negative_sampling(Graph([[0, 0, 1, 1, 2], [1, 2, 0, 2, 0]])).tolist()
        [[2], [1]]
    """
    name = "negative_sampling"
    check_option(name, "method", method, ("sparse", "dense"))
    graph = _of_size(name, edge_index, num_nodes)
    wanted = 1.0 if num_neg_samples is None else num_neg_samples
    count = _amount(name, "num_neg_samples", wanted, graph.num_edges)
    both = force_undirected and not graph.is_bipartite
    adjacency = graph._edges.structure()
    pairs = _C.negative_edges(adjacency, count // 2 if both else count, both, graph.is_bipartite, 0)
    return wherry.concat([pairs, pairs.flip(0)], 1) if both else pairs


def random_link_split(
    graph: Graph,
    num_val: float = 0.1,
    num_test: float = 0.2,
    is_undirected: bool = False,
    key: str = "edge_label",
    split_labels: bool = False,
    add_negative_train_samples: bool = True,
    neg_sampling_ratio: float = 1.0,
    disjoint_train_ratio: float = 0.0,
) -> tuple[Graph, Graph, Graph]:
    """Split a graph's links at random into those for training, validation and testing.

    A link is all the edges from one node to another, so parallel edges stay together. The graphs
    for training and validation have the training links' edges, and that for testing also has the
    validation links'. Each has `edge_label_index`, with its own links and then its negatives, and
    `edge_label`, which is 1 and 0 for those. No negative is an edge, or is in two of the graphs.

    Args:
        graph: Its data go to all three.
        num_val: A number of links, or a float for their share.
        num_test: Likewise.
        is_undirected: Whether a link also has the edges in the other direction. It is then listed
            once, with its smaller node first. This has no effect on a bipartite graph.
        key: The name of the labels. If the graph has it, with a row for each edge, a link's label
            is its first edge's, raised by 1 if negatives are asked for.
        split_labels: Whether to give `pos_edge_label`, `neg_edge_label` and an `_index` of each.
        add_negative_train_samples: Whether the training graph has negatives too.
        neg_sampling_ratio: The number of negatives for each link.
        disjoint_train_ratio: If not 0, only this share or number of the training links is
            labelled, and the training graph lacks their edges.

    Returns:
        The graphs for training, validation and testing, each with all the nodes.

    Examples:
        >>> from wherry.graph import Graph, random_link_split
        >>> ring = Graph([list(range(10)), [*range(1, 10), 0]]).to_undirected()
        >>> train, val, test = random_link_split(ring, is_undirected=True)
        >>> train.num_edges, test.num_edges, test.edge_label.tolist()
        (14, 16, [1.0, 1.0, 0.0, 0.0])
    """
    name = "random_link_split"
    need_graph(name, graph, one_set=False)
    per_link = ratio(name, "neg_sampling_ratio", neg_sampling_ratio)
    e, data = graph._edges, graph.data()
    own = data.pop(key, None)
    if _data.is_per_edge(key) or not (own is None or _data.has_rows(own, e.count)):
        raise ValueError(
            f"{name}: key must name no data, or labels with a row for each of {e.count} edges; "
            f"and if it begins with edge_, then with edge_label. It is {key!r}"
        )
    undirected = is_undirected and not graph.is_bipartite
    ends = graph.edge_index.sort(0) if undirected else graph.edge_index
    codes = ends[0] * e.size[1] + ends[1]
    _, first, link_of_edge = wherry.unique(codes, return_index=True, return_inverse=True)
    total = first.shape[0]
    vals, tests = (
        _amount(name, "num_val", num_val, total),
        _amount(name, "num_test", num_test, total),
    )
    trains = total - vals - tests
    apart = _amount(name, "disjoint_train_ratio", disjoint_train_ratio, max(trains, 0))
    if trains - apart <= 0:
        raise ValueError(
            f"{name}: num_val {num_val}, num_test {num_test} and disjoint_train_ratio "
            f"{disjoint_train_ratio} leave none of {total} links for training"
        )
    with device_guard(e.sources):
        order = wherry.randperm(total)
    place = order.scatter(order, e.numbers(total).astype("int64")).index_select(link_of_edge)

    labelled = (0, apart or trains), (trains, trains + vals), (trains + vals, total)
    passing = (apart, trains), (0, trains), (0, trains + vals)
    wanted = [int((stop - start) * per_link) for start, stop in labelled]
    wanted[0] *= bool(add_negative_train_samples)
    negatives = _C.negative_edges(e.structure(), sum(wanted), undirected, graph.is_bipartite, 0)
    cuts = [negatives.shape[1] * sum(wanted[:i]) // max(sum(wanted), 1) for i in range(4)]

    def part(i: int) -> Graph:
        kept = _C.nonzero((place >= passing[i][0]) & (place < passing[i][1])).flatten()
        held = first.index_select(order[slice(*labelled[i])])
        if own is None:
            labels = e.filled(1, held.shape[0], wherry.get_default_dtype())
        else:
            labels = _data.rows(own, held) + 1 if per_link else _data.rows(own, held)
        links, others = ends.index_select(held, 1), negatives[:, cuts[i] : cuts[i + 1]].clone()
        added = _labelled(key, links, labels, others, split_labels)
        return graph._with(e.picked(kept), {**_data.of_edges(data, e, kept), **added})

    return part(0), part(1), part(2)


def _labelled(key: str, links: Tensor, labels: Tensor, others: Tensor, split: bool) -> _data.Data:
    zeros = labels.new_zeros([others.shape[1], *labels.shape[1:]])
    if not split:
        pairs = wherry.concat([links, others], 1)
        return {key: wherry.concat([labels, zeros]), f"{key}_index": pairs}
    negatives = {f"neg_{key}": zeros, f"neg_{key}_index": others} if others.size else {}
    return {f"pos_{key}": labels, f"pos_{key}_index": links, **negatives}


def random_walk(
    graph: GraphLike,
    start: TensorLike,
    walk_length: int,
    p: float = 1,
    q: float = 1,
    num_nodes: int | None = None,
) -> Tensor:
    """Walk at random along the edges, from source to target, as in node2vec.

    Args:
        graph: Parallel edges count separately. A walk stays at a node that no edge leaves.
        start: The first node of each walk, as numbers or a mask.
        walk_length: The number of steps.
        p: An edge back to the previous node has weight 1 / p.
        q: An edge to a target of the previous node has weight 1, and any other 1 / q.
        num_nodes: That of an `edge_index`.

    Returns:
        [walks, walk_length + 1], as int64.

    Examples:
        >>> from wherry.graph import Graph, random_walk
        >>> random_walk(Graph([[0, 1], [1, 2]]), [0, 1], 3).tolist()
        [[0, 1, 2, 2], [1, 2, 2, 2]]
    """
    name = "random_walk"
    graph = _of_size(name, graph, num_nodes)
    need_graph(name, graph)
    edges = graph._edges
    starts = chosen(name, "start", start, graph.num_nodes, edges.sources)
    steps = whole_number(name, "walk_length", walk_length, 0)
    return _C.random_walk(edges.structure(), starts, steps, p, q)
