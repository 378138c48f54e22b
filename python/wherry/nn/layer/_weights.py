"""The weights that several layers make alike."""

from __future__ import annotations

from ..._core.errors import FailedCheck
from ..._core.initializers import Initializer
from ..._core.parameter import AttrLike, Parameter
from ..._core.tensor import Tensor
from .base import Layer


def filter_weight(
    layer: Layer, shape: list[int], attr: AttrLike, initializer: Initializer | None = None
) -> Parameter:
    if attr is False:
        raise FailedCheck(f"{type(layer).__name__}: weight_attr cannot be False")
    return layer.create_parameter(shape, attr, default_initializer=initializer)


def embedding_table(
    layer: Layer,
    rows: int,
    width: int,
    given: Tensor | None,
    attr: AttrLike,
    initializer: Initializer | None = None,
) -> Parameter:
    """Return the `given` table as a parameter, or else a new one."""
    name, shape = type(layer).__name__, [rows, width]
    if rows < 1 or width < 1:
        raise ValueError(
            f"{name}: num_embeddings ({rows}) and embedding_dim ({width}) must be positive"
        )
    if given is None:
        return layer.create_parameter(shape, attr, default_initializer=initializer)
    if given.shape != shape:
        raise ValueError(f"{name}: _weight must have shape {shape}, not {given.shape}")
    return given if isinstance(given, Parameter) else Parameter(given)
