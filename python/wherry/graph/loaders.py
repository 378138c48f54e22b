"""Loaders of sampled neighbourhoods, for graphs that are too large to train on at once."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import accumulate
from typing import Any, cast

import wherry

from .. import _C
from .._core import modes
from .._core.conversion import as_tensor_on_device_of
from .._core.places import PlaceLike, as_place
from .._core.tensor import Tensor
from .._core.types import TensorLike
from . import _data
from ._checks import check_range, chosen, index_tensor, is_mask, ratio
from ._edges import Edges
from ._sampler import Later, LazyData, Sampler
from ._seeds import Dealer
from .graph import Graph


class SampledGraph(Graph):
    """A loader's batch, which is a Graph whose first nodes are the seeds.

    `NeighborLoader` and `LinkNeighborLoader` make it. It has its nodes' and edges' rows of the
    whole graph's data, and the attributes below.

    Args:
        edge_index, num_nodes: As for `Graph`.
        **data: Likewise. A batch that is made by hand has only the data that it is given.

    Attributes:
        n_id: Each node's number in the whole graph.
        e_id: Each edge's number there.
        input_id: The positions of the seeds among the loader's inputs, or in its mask.
        batch_size: The number of seeds of a `NeighborLoader`.
        num_sampled_nodes: The number of seeds, and then of each hop's new nodes.
        num_sampled_edges: The number of each hop's edges.

    Examples:
        >>> from wherry.graph import Graph, NeighborLoader
        >>> graph = Graph([[0, 1], [1, 2]], y=[7, 8, 9])
        >>> batch = next(iter(NeighborLoader(graph, [-1], input_nodes=[2])))
        >>> batch.n_id.tolist(), batch.e_id.tolist(), batch.y[: batch.batch_size].tolist()
        ([2, 1], [1], [9])
    """

    __slots__ = ("_blocks", "_hops")
    _blocks: list[Graph] | None
    _hops: list[Edges] | None

    @classmethod
    def _of(cls, *parts: Any) -> Graph:
        """A graph that is derived from a batch has other edges, and so no blocks."""
        return Graph._of(*parts)

    @staticmethod
    def _sampled(edges: Edges, data: _data.Data, hops: list[Edges] | None) -> SampledGraph:
        batch = object.__new__(SampledGraph)
        batch._start(edges, data)
        batch._hops = hops
        return batch

    def _start(self, *parts: Any) -> None:
        super()._start(*parts)
        self._blocks = self._hops = None

    def __setattr__(self, name: str, value: Any) -> None:
        if name in SampledGraph.__slots__:
            object.__setattr__(self, name, value)
            return
        super().__setattr__(name, value)
        if _data.is_per_edge(name):
            self._blocks = None

    def to(self, device: PlaceLike) -> SampledGraph:
        """Return the batch with its edges and its tensors on `device`."""
        edges, device = self._edges, as_place(device, "Graph.to")
        if (nodes := self.n_id) is not None and nodes.to(device) is nodes:
            return self._sampled(edges, _moved(self._data, device), self._hops)
        moved = super().to(device)
        return self._sampled(moved._edges, moved._data, None)

    @property
    def blocks(self) -> list[Graph]:
        """A graph for each layer, outermost first, with only the edges that the seeds need there.

        A block's targets are the first of its sources, and are the next block's sources. So
        `x = conv(x, block)` for each in turn ends with the seeds' rows of the whole batch's result.
        """
        if self._blocks is None:
            data, e = self._data, self._edges
            if self._hops is None and "num_sampled_edges" not in data:
                raise ValueError("blocks: the loader's subgraph_type must be 'directional'")
            if self._hops is None:
                nodes = list(accumulate(self.num_sampled_nodes))
                self._hops = [
                    Edges(e.sources[:count], e.targets[:count], (nodes[i + 1], nodes[i]), "block")
                    for i, count in enumerate(accumulate(self.num_sampled_edges))
                ]
            origin = Graph._of(e, _first_edges(data, e.count)), None
            self._blocks = [
                Graph._of(hop, _first_edges(data, hop.count), origin) for hop in self._hops[::-1]
            ]
        return list(self._blocks)


def _moved(data: _data.Data, device: PlaceLike) -> _data.Data:
    """Move what has been made; the rest will be at the edges' place."""
    made = getattr(data, "data", data).items()
    return cast(
        _data.Data, LazyData({n: v.to(device) if isinstance(v, Tensor) else v for n, v in made})
    )


def _first_edges(data: _data.Data, count: int) -> _data.Data:
    def first(name: str) -> Tensor:
        with modes.eager(), wherry.enable_grad():  # the rows outlive the mode of their first reader
            rows: Tensor = data[name][:count]
        return rows

    names = filter(_data.is_per_edge, data)
    return cast(_data.Data, LazyData({name: Later(partial(first, name)) for name in names}))


class _Loader:
    """Iterates over the batches that a subclass makes from positions among its inputs."""

    _dealer: Dealer
    _sampler: Sampler
    _inputs: Tensor  # along the last axis
    transform: Callable[[SampledGraph], Any] | None

    @property
    def data(self) -> Graph:
        """The whole graph."""
        return self._sampler.graph

    @property
    def dataset(self) -> range:
        """The positions of the inputs, on all ranks together."""
        return range(self._inputs.shape[-1])

    @property
    def batch_size(self) -> int:
        """The number of inputs in a batch, on each rank."""
        return self._dealer.batch_size

    def __len__(self) -> int:
        return self._dealer.batches(self._inputs.shape[-1])

    def __iter__(self) -> Iterator[SampledGraph]:
        for positions in self._dealer.deal(self._inputs.shape[-1], self._inputs):
            batch = self._batch(positions)
            yield batch if self.transform is None else self.transform(batch)

    def _batch(self, positions: Tensor) -> SampledGraph:
        raise NotImplementedError


class NeighborLoader(_Loader):
    """Batches of seed nodes with samples of their neighbourhoods (Hamilton et al., 2017).

    Each batch is a `SampledGraph`. A node's incoming edges are drawn once, in the hop after that
    which first reached it. `wherry.seed` governs the draws, and the thread count does not.

    Args:
        data: The graph. Its data may be sparse, or mapped files; only a batch's rows are read.
        num_neighbors: For each hop, the most edges to draw for a node; -1 takes all.
        input_nodes: The seeds, as numbers or a mask; by default all nodes. A repeated seed has a
            row and a draw for each time.
        batch_size: The number of seeds in a batch, on each rank.
        shuffle: Whether each pass has a new order. All ranks must then begin the pass.
        drop_last: Whether to leave out a last batch that is short.
        replace: Whether an edge can be drawn more than once.
        subgraph_type: "directional" keeps the edges that were drawn. "bidirectional" has each of
            those once in each direction, and "induced" all edges between the batch's nodes; they
            have no blocks.
        disjoint: Whether each seed has its own copies of the nodes that it reaches. The batch's
            `batch` then gives each node's seed.
        weight_attr: The name of the graph's [edges] weights, in proportion to which edges are
            drawn. They are read now.
        transform: Is given each batch, and returns what takes its place.
        distributed: Whether each rank under `mpiexec` takes only its share of the seeds. The ranks
            have equally many batches.
        **kwargs: PyG's `num_workers` and the like, which have no effect.

    Examples:
        >>> from wherry.graph import Graph, NeighborLoader
        >>> graph = Graph([[1, 2, 3, 0], [0, 1, 2, 3]], x=[[0.0], [1.0], [2.0], [3.0]])
        >>> batch = next(iter(NeighborLoader(graph, [5, 5], input_nodes=[1])))
        >>> batch.n_id.tolist(), batch.edge_index.tolist()
        ([1, 2, 3], [[1, 2], [0, 1]])
        >>> [block.size for block in batch.blocks]
        [(3, 2), (2, 1)]
    """

    def __init__(
        self,
        data: Graph,
        num_neighbors: Sequence[int],
        input_nodes: TensorLike | None = None,
        batch_size: int = 1,
        shuffle: bool = False,
        drop_last: bool = False,
        replace: bool = False,
        *,
        subgraph_type: str = "directional",
        disjoint: bool = False,
        weight_attr: str | None = None,
        transform: Callable[[SampledGraph], Any] | None = None,
        distributed: bool = True,
        **kwargs: Any,
    ) -> None:
        name, graph = "NeighborLoader", data
        self._dealer = Dealer(name, batch_size, shuffle, drop_last, distributed, kwargs)
        options = replace, weight_attr, disjoint, subgraph_type, self._dealer.rank
        self._sampler = Sampler(name, graph, num_neighbors, *options)
        self.transform, edges = transform, graph._edges
        if input_nodes is None:
            self._inputs = edges.numbers(graph.num_nodes)
        else:
            count, like = graph.num_nodes, edges.sources
            self._inputs = chosen(name, "input_nodes", input_nodes, count, like).clone()
        self._masked = input_nodes is not None and is_mask(input_nodes)

    def _batch(self, positions: Tensor) -> SampledGraph:
        seeds = self._inputs.index_select(positions)
        edges, data, hops = self._sampler.sample(seeds)
        data["input_id"] = seeds if self._masked else positions
        data["batch_size"] = seeds.shape[0]
        return SampledGraph._sampled(edges, data, hops)


class LinkNeighborLoader(_Loader):
    """Batches of links to score, with samples of the neighbourhoods of their ends.

    Each batch is a `SampledGraph` whose seeds are the distinct ends. Its `edge_label_index` has the
    links in its own numbers, and then any negatives, and `edge_label` has their labels. The batch's
    links are left out of its edges, so that a model cannot read the answer there.

    Args:
        data: The graph, as for `NeighborLoader`.
        num_neighbors: For each hop, the most edges to draw for a node; -1 takes all.
        edge_label_index: [2, links], which need not be edges; by default the graph's edges.
        edge_label: A row for each link.
        batch_size: The number of links in a batch, on each rank, without the negatives.
        shuffle, drop_last, replace: As for `NeighborLoader`.
        disjoint: Whether each end of each link is a seed with nodes of its own. The batch's `batch`
            then gives each node's link.
        neg_sampling_ratio: How many negatives to add for each link. They are distinct in a batch,
            and are no edges, links or loops. Their label is 0, and the links' is 1, or else their
            own, which is raised by 1 if the smallest is 0.
        neg_sampling: The same in PyG's newer form: "binary", or a dict of that `mode` and an
            `amount`.
        exclude_links: Whether to leave out the edges that join a link's ends, parallel ones too.
        exclude_reverse: Whether that includes the edges in the other direction.
        subgraph_type, weight_attr, transform, distributed: As for `NeighborLoader`.
        **kwargs: PyG's `num_workers` and the like, which have no effect.

    Examples:
        >>> from wherry.graph import Graph, LinkNeighborLoader
        >>> graph = Graph([[0, 1, 1, 2], [1, 0, 2, 1]])
        >>> batch = next(iter(LinkNeighborLoader(graph, [-1], edge_label_index=[[0], [1]])))
        >>> batch.edge_label_index.tolist(), batch.edge_index.tolist()
        ([[0], [1]], [[2], [1]])
    """

    def __init__(
        self,
        data: Graph,
        num_neighbors: Sequence[int],
        edge_label_index: TensorLike | None = None,
        edge_label: TensorLike | None = None,
        batch_size: int = 1,
        shuffle: bool = False,
        drop_last: bool = False,
        replace: bool = False,
        *,
        neg_sampling_ratio: float | None = None,
        neg_sampling: str | dict[str, Any] | None = None,
        exclude_links: bool = True,
        exclude_reverse: bool = True,
        subgraph_type: str = "directional",
        disjoint: bool = False,
        weight_attr: str | None = None,
        transform: Callable[[SampledGraph], Any] | None = None,
        distributed: bool = True,
        **kwargs: Any,
    ) -> None:
        name, graph = "LinkNeighborLoader", data
        self._dealer = Dealer(name, batch_size, shuffle, drop_last, distributed, kwargs)
        options = replace, weight_attr, disjoint, subgraph_type, self._dealer.rank
        self._sampler = Sampler(name, graph, num_neighbors, *options)
        self.transform, self._exclude, self._reverse = transform, exclude_links, exclude_reverse
        self._ratio = _negatives_per_link(name, neg_sampling_ratio, neg_sampling)
        own = wherry.stack([graph._edges.sources, graph._edges.targets])
        self._inputs = own if edge_label_index is None else _links(name, graph, edge_label_index)
        self._known = self._sampler.adjacency  # what a negative must not be
        if self._ratio and edge_label_index is not None:
            ends = wherry.concat([own, self._inputs], 1)
            self._known = Edges(ends[0], ends[1], graph.size).structure()
        self._labels = self._checked_labels(name, edge_label)

    def _checked_labels(self, name: str, given: TensorLike | None) -> Tensor | None:
        count = self._inputs.shape[1]
        if given is None:
            ones = self.data._edges.filled
            return ones(1, count, wherry.get_default_dtype()) if self._ratio else None
        labels = as_tensor_on_device_of(self._inputs, given, None, f"{name}: edge_label")
        if not _data.has_rows(labels, count):
            raise ValueError(
                f"{name}: edge_label must have a row for each of {count} links, but has shape "
                f"{labels.shape}"
            )
        return labels + 1 if self._ratio and labels.size and labels.min() == 0 else labels

    def _batch(self, positions: Tensor) -> SampledGraph:
        pairs = links = self._inputs.index_select(positions, 1).astype("int64")
        labels = None if self._labels is None else self._labels.index_select(positions)
        if self._ratio and labels is not None:
            count = math.ceil(self._ratio * links.shape[1])
            others = _C.negative_edges(self._known, count, False, False, self._sampler.stream)
            pairs = wherry.concat([links, others], 1)
            labels = wherry.concat([labels, labels.new_zeros([others.shape[1], *labels.shape[1:]])])
        if self._sampler.disjoint:
            seeds, local = pairs.flatten(), self.data._edges.numbers(pairs.size).astype("int64")
        else:
            seeds, local = wherry.unique(pairs.flatten(), return_inverse=True)
        excluded = wherry.concat([links, links.flip(0)], 1) if self._reverse else links
        edges, data, hops = self._sampler.sample(seeds, excluded if self._exclude else None)
        data.update(input_id=positions, edge_label_index=local.reshape([2, -1]))
        if self._sampler.disjoint:
            data["batch"] = data["batch"] % pairs.shape[1]
        if labels is None:
            data.pop("edge_label", None)  # the graph's own would pass for the links'
        else:
            data["edge_label"] = labels
        return SampledGraph._sampled(edges, data, hops)


def _links(operation: str, graph: Graph, given: TensorLike) -> Tensor:
    links = index_tensor(operation, "edge_label_index", given, graph._edges.sources)
    if links.ndim != 2 or links.shape[0] != 2:
        raise ValueError(
            f"{operation}: edge_label_index must have shape [2, links], not {links.shape}"
        )
    for row in range(2):
        name = f"edge_label_index[{row}, {{}}]"
        check_range(operation, name, links[row], graph.num_nodes, "nodes")
    return _C.cast(links, graph._edges.sources.dtype)


def _negatives_per_link(operation: str, number: float | None, setting: Any) -> float:
    if number or setting is None:
        return ratio(operation, "neg_sampling_ratio", 0 if number is None else number)
    given = dict(setting) if isinstance(setting, dict) else {"mode": setting}
    amount = given.pop("amount", 1)
    if given != {"mode": "binary"}:
        raise ValueError(
            f"{operation}: neg_sampling must be 'binary', or a dict of that mode and an amount, "
            f"not {setting!r}"
        )
    return ratio(operation, "the amount of neg_sampling", amount)
