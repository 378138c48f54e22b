"""Batch normalisation of samples, or a sparse tensor's sites, that are spread over the ranks."""

from .. import _C
from .._core.conversion import as_tensor_on_device_of, widened
from .._core.tensor import Tensor
from ..autograd import no_grad
from ..nn.functional.norm import _channel_axis
from ..nn.layer.norm import SyncBatchNorm, _RunningNorm
from ._collectives import all_reduce
from ._exchange import collective


def _summed(x: Tensor) -> Tensor:
    total = x.detach().clone()
    all_reduce(total)
    return total


def _sum_over_ranks(x: Tensor) -> Tensor:
    """Every rank's loss depends on the sum, so the gradient is a sum over the ranks too."""
    return _C.with_linear_gradient(_summed(x), [x], lambda given: [_sum_over_ranks(given[0])])


def _normalised_rows(layer: _RunningNorm, values: Tensor) -> Tensor:
    rows = widened(values)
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
    return y.astype(values.dtype)


def _normalised(layer: _RunningNorm, x: Tensor) -> Tensor:
    channels, axis = layer._num_features, _channel_axis("SyncBatchNorm", layer._data_format)
    is_dense = isinstance(layer, SyncBatchNorm)
    if (
        x.is_sparse() == is_dense
        or x.shape[axis] != channels
        or not (is_dense or x.ndim == 2 or axis == -1)
    ):
        wanted = (
            f"dense, with {channels} channels"
            if is_dense
            else f"sparse, with its {channels} channels last"
        )
        raise ValueError(
            f"SyncBatchNorm: input must be {wanted}, but has shape {x.shape} and data_format "
            f"{layer._data_format!r}"
        )
    if not is_dense:
        x = x.to_sparse_coo(x.ndim - 1).coalesce()
        return x.with_values(_normalised_rows(layer, x.values()))
    swap = [*range(x.ndim)]
    swap[axis], swap[-1] = swap[-1], swap[axis]
    x = x.transpose(swap)
    return _normalised_rows(layer, x.flatten(0, -2)).reshape(x.shape).transpose(swap)


across_ranks = collective(_normalised, "SyncBatchNorm")
