"""What the layers share: the options of message passing, and their dense parts."""

from __future__ import annotations

import math
from typing import Any, TypeAlias

import wherry

from ..._core import modes
from ..._core.errors import WrongType
from ..._core.parameter import Parameter
from ..._core.tensor import Tensor
from ..._core.transfer import device_guard
from ...nn import Layer, Linear
from ...nn.initializer import Constant, Uniform
from .._checks import differ, is_known, whole_number
from .._inputs import Features, GraphLike, ends
from ..graph import Graph

# The width of the features, or those of the sources and of the targets.
Channels: TypeAlias = int | tuple[int, int]


def fill(parameter: Tensor | None, value: float) -> None:
    if parameter is not None:
        with modes.starting_up():
            Constant(value)(parameter, None)


def uniform(parameter: Tensor | None, bound: float) -> None:
    if parameter is not None:
        with modes.starting_up():
            Uniform(-bound, bound)(parameter, None)


def glorot(parameter: Tensor | None) -> None:
    """The last two axes are the fans."""
    if parameter is not None:
        uniform(parameter, math.sqrt(6 / sum(parameter.shape[-2:])))


def is_lazy(linear: Linear) -> bool:
    return not linear.weight.shape[0]


def give_rows(linear: Linear, rows: int) -> None:
    """Give a lazy layer's weight its shape. It stays the parameter that an optimizer may hold."""
    weight = linear.weight
    with modes.eager(), device_guard(weight):
        weight._take_data(wherry.zeros([rows, weight.shape[1]], weight.dtype))


def reset_linear(linear: Linear, by_glorot: bool = False) -> None:
    if not is_lazy(linear):
        bound = linear.weight.shape[0] ** -0.5
        glorot(linear.weight) if by_glorot else uniform(linear.weight, bound)
        uniform(linear.bias, bound)


class MessagePassing(Layer):
    """The base of the layers, which takes the keywords that they all have."""

    _AGGREGATIONS: tuple[str, ...] = ("sum", "add", "mean", "max", "min")
    _GLOROT = False  # the initializer of its Linear layers; or else PyTorch's own
    _SHOWN: tuple[str, ...] = ()  # the options in its repr

    def __init__(
        self,
        aggr: Any = "add",
        *,
        flow: str = "source_to_target",
        aggr_kwargs: dict[str, Any] | None = None,
        node_dim: int = -2,
        decomposed_layers: int = 1,
        **unknown: Any,
    ) -> None:
        super().__init__()
        if unknown:
            raise WrongType(f"{self._name}: there is no argument {next(iter(unknown))!r}")
        self._check_aggregation(aggr)
        self._check_option("flow", flow, ("source_to_target", "target_to_source"))
        self._check_option("node_dim", node_dim, (-2, 0))
        self._check_option("aggr_kwargs", aggr_kwargs or None, (None,))
        self.aggr, self.flow = aggr, flow

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if "edge_index" in kwargs and "graph" not in kwargs:
            kwargs["graph"] = kwargs.pop("edge_index")
        return super().__call__(*args, **kwargs)

    def reset_parameters(self) -> None:
        """Give the parameters new first values, drawn as PyG draws them."""
        for child in self.children():
            if isinstance(child, Linear):
                reset_linear(child, self._GLOROT)
        fill(getattr(self, "bias", None), 0)

    def extra_repr(self) -> str:
        return ", ".join(f"{name}={getattr(self, name)!r}" for name in self._SHOWN)

    @property
    def _name(self) -> str:
        return type(self).__name__

    @property
    def _reversed(self) -> bool:
        return self.flow == "target_to_source"

    @property
    def _reads_targets(self) -> bool:
        """Whether a node's own features count in its result."""
        return True

    # Options

    def _check_option(self, name: str, value: Any, allowed: tuple[Any, ...]) -> None:
        if value not in allowed:
            choices = " or ".join(map(repr, allowed))
            raise ValueError(f"{self._name}: {name} must be {choices}, not {value!r}")

    def _check_aggregation(self, aggr: Any) -> None:
        self._check_option("aggr", aggr, self._AGGREGATIONS)

    def _count(self, name: str, value: Any, least: int = 1) -> int:
        return whole_number(self._name, name, value, least, int32=False)

    def _probability(self, value: float) -> float:
        if not 0 <= value <= 1:
            raise ValueError(f"{self._name}: dropout must be from 0 to 1, not {value!r}")
        return value

    def _pair(self, in_channels: Channels, least: int = -1) -> tuple[int, int]:
        paired = isinstance(in_channels, tuple | list) and len(in_channels) == 2
        both: Any = in_channels if paired else (in_channels, in_channels)
        sources, targets = (self._count("in_channels", width, least) for width in both)
        return sources, targets

    # Parameters, which `reset_parameters` then fills

    def _parameter(self, *shape: int) -> Parameter:
        return self.create_parameter(shape, default_initializer=Constant(0))

    def _linear(self, rows: int, columns: int, bias: bool = False) -> Linear:
        return Linear(max(rows, 0), columns, Constant(0), None if bias else False)

    # Arguments of `forward`

    def _check_width(self, name: str, x: Tensor, width: int | None = None) -> None:
        if x.ndim != 2 or (width is not None and differ(x.shape[1], width)):
            rows = "edges" if name == "edge_attr" else "nodes"
            raise ValueError(
                f"{self._name}: {name} must have shape [{rows}, {width or 'features'}], not "
                f"{x.shape}"
            )

    def _weight(self, linear: Linear, x: Tensor, name: str = "x") -> Tensor:
        """Return the weight that `x` is to meet. A lazy one takes its shape now."""
        if is_lazy(linear) and x.ndim == 2 and is_known(x.shape[1]):
            give_rows(linear, x.shape[1])
            with modes.eager():
                reset_linear(linear, self._GLOROT)
        self._check_width(name, x, linear.weight.shape[0])
        if x.dtype != linear.weight.dtype:
            raise WrongType(
                f"{self._name}: {name} is {x.dtype}, but the parameters are {linear.weight.dtype}"
            )
        return linear.weight

    def _project(self, linear: Linear, x: Tensor, name: str = "x") -> Tensor:
        self._weight(linear, x, name)
        out: Tensor = linear(x)
        return out

    def _ends(
        self, x: Features, graph: GraphLike, size: tuple[int, int] | None = None
    ) -> tuple[Tensor, Tensor | None, Graph]:
        """Return the sources' features, the targets', and the graph as it was given."""
        if isinstance(x, tuple | list) and len(x) != 2:
            raise ValueError(f"{self._name}: x must be a Tensor or a pair, not {len(x)} of them")
        sources, targets, graph = ends(self._name, x, graph, size)
        if self._reversed and (graph.is_bipartite or sources is not targets):
            raise ValueError(
                f"{self._name}: flow='target_to_source' needs one set of nodes; for two, use "
                "Graph.reverse and the usual flow"
            )
        if targets is None and isinstance(x, Tensor) and self._reads_targets:
            raise ValueError(
                f"{self._name}: the graph is bipartite, of size {graph.size}, so x must be a pair: "
                "the features of the sources, and those of the targets or None"
            )
        return sources, targets, graph

    def _along_flow(self, graph: Graph) -> Graph:
        return graph.reverse() if self._reversed else graph

    def _inputs(
        self, x: Features, graph: GraphLike, size: tuple[int, int] | None = None
    ) -> tuple[Tensor, Tensor | None, Graph]:
        """`_ends` for matrices of features, with the graph that messages follow."""
        if isinstance(x, Tensor):
            self._check_width("x", x)
        sources, targets, graph = self._ends(x, graph, size)
        self._check_width("x", sources)
        return sources, targets, self._along_flow(graph)
