"""Batch normalisation of a sparse tensor whose sites are spread over the ranks."""

from .. import _C
from .._core.conversion import as_tensor_on_device_of, widened
from .._core.tensor import Tensor
from ..autograd import no_grad
from ..nn import BatchNorm1D
from ._collectives import all_reduce
from ._exchange import collective


def _summed(x: Tensor) -> Tensor:
    total = x.detach().clone()
    all_reduce(total)
    return total


def _sum_over_ranks(x: Tensor) -> Tensor:
    """Every rank's loss depends on the sum, so the gradient is a sum over the ranks too."""
    return _C.with_linear_gradient(_summed(x), [x], lambda given: [_sum_over_ranks(given[0])])


def _normalised(layer: BatchNorm1D, x: Tensor) -> Tensor:
    channels = layer._mean.shape[0]
    if not x.is_sparse() or x.ndim < 2 or x.shape[-1] != channels or layer._data_format[-1] != "C":
        raise ValueError(
            f"SyncBatchNorm: input must be sparse, with its {channels} channels last, but has "
            f"shape {x.shape} and data_format {layer._data_format!r}"
        )
    x = x.to_sparse_coo(x.ndim - 1).coalesce()
    rows = widened(x.values())
    count = int(_summed(as_tensor_on_device_of(rows, [len(rows)], "int64")))
    mean = _sum_over_ranks(rows.sum(0)) / max(count, 1)
    deviations = rows - mean
    variance = _sum_over_ranks(deviations.square().sum(0)) / max(count, 1)
    with no_grad():
        for running, batch in ((layer._mean, mean), (layer._variance, variance)) if count else ():
            running.set_value(
                running.astype(batch.dtype) * layer._momentum + batch * (1 - layer._momentum)
            )
    y = deviations * (variance + layer._epsilon).rsqrt()
    y = y if layer.weight is None else y * layer.weight.astype(y.dtype)
    y = y if layer.bias is None else y + layer.bias.astype(y.dtype)
    return x.with_values(y.astype(x.dtype))


across_ranks = collective(_normalised, "SyncBatchNorm")
