"""Activations and losses as functions."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .. import _C, _mode
from .._dtype import DataType
from .._elementwise import tanh
from ..autograd import no_grad

if TYPE_CHECKING:
    from .._dtype import DTypeLike
    from .._tensor import Tensor
    from .._types import Ints

__all__ = [
    "batch_norm",
    "binary_cross_entropy_with_logits",
    "cross_entropy",
    "dropout",
    "elu",
    "embedding",
    "leaky_relu",
    "linear",
    "log_sigmoid",
    "log_softmax",
    "mse_loss",
    "normalize",
    "relu",
    "relu6",
    "sigmoid",
    "softmax",
    "tanh",
]

_REDUCTIONS = ("none", "mean", "sum")


def _is_sparse(x: object) -> bool:
    return isinstance(x, _C.Handle) and _C.sparse_rank(x) > 0  # type: ignore[arg-type]


def _dense(x: Tensor) -> Tensor:
    return _C.to_dense(x) if _is_sparse(x) else x


def linear(
    x: Tensor, weight: Tensor, bias: Tensor | None = None, name: str | None = None
) -> Tensor:
    """Return `x @ weight + bias`. Any may be sparse; with a bias the result is dense."""
    out = _C.matmul(x, weight)
    return out if bias is None else _C.add(_dense(out), _dense(bias))


def relu(x: Tensor, name: str | None = None) -> Tensor:
    """Return `max(x, 0)`."""
    return _C.relu(x)


def relu6(x: Tensor, name: str | None = None) -> Tensor:
    """Return `x` limited to [0, 6]."""
    return _C.relu6(x)


def leaky_relu(x: Tensor, negative_slope: float = 0.01, name: str | None = None) -> Tensor:
    """Return `x`, with its negative elements times `negative_slope`."""
    return _C.leaky_relu(x, negative_slope)


def sigmoid(x: Tensor, name: str | None = None) -> Tensor:
    """Return `1 / (1 + exp(-x))`."""
    return _C.sigmoid(x)


def elu(x: Tensor, alpha: float = 1.0, name: str | None = None) -> Tensor:
    """Return `x` where it is positive, and `alpha * (exp(x) - 1)` elsewhere."""
    return _C.elu(x, alpha)


def log_sigmoid(x: Tensor, name: str | None = None) -> Tensor:
    """Return the logarithm of the sigmoid."""
    return _C.log_sigmoid(x)


def normalize(
    x: Tensor, p: float = 2, axis: int = 1, epsilon: float = 1e-12, *, name: str | None = None
) -> Tensor:
    """Divide `x`, of any layout, by its p-norm along `axis`, or by `epsilon` if that is larger."""
    return _C.normalize(x, p, axis, epsilon)


def _padding_row(padding_idx: int | None, rows: int) -> int:
    if padding_idx is None:
        return -1
    if rows < 0 and padding_idx < 0:
        raise ValueError(f"embedding: padding_idx {padding_idx} needs a known number of rows")
    if rows >= 0 and not -rows <= padding_idx < rows:
        raise ValueError(f"embedding: padding_idx {padding_idx} is not one of {rows} rows")
    return padding_idx + rows if padding_idx < 0 else padding_idx


def embedding(
    x: Tensor,
    weight: Tensor,
    padding_idx: int | None = None,
    max_norm: float | None = None,
    norm_type: float = 2.0,
    sparse: bool = False,
    scale_grad_by_freq: bool = False,
    name: str | None = None,
) -> Tensor:
    """Return rows `x` of `weight`. With `sparse`, its gradient is a COO tensor of those rows.

    `max_norm` first shrinks those rows of `weight`, in place, to at most that norm.
    `scale_grad_by_freq` divides each row's gradient by the number of times that `x` names it.
    """
    padding = _padding_row(padding_idx, [*_C.shape(weight), 0][0])
    if max_norm is not None:
        if not max_norm > 0:
            raise ValueError(f"embedding: max_norm must be positive, not {max_norm}")
        with no_grad():
            read = x.unique()
            rows = _C.embedding(read, weight, -1, False)
            norms = rows.norm(norm_type, 1, keepdim=True)
            weight[read] = rows * (max_norm / norms.clip(max_norm))
    if not scale_grad_by_freq:
        return _C.embedding(x, weight, padding, sparse)
    # Each row's gradient is summed first, and then divided once.
    read, _, inverse, repeats = _C.unique(_C.flatten(x, 0, -1), 0)
    rows = _widened(_C.embedding(read, weight, padding, sparse))
    rows = rows.detach() + (rows - rows.detach()) / repeats.unsqueeze(-1).astype(rows.dtype)
    return _C.embedding(inverse.reshape(x.shape), rows, -1, False).astype(weight.dtype)


def _widened(x: Tensor) -> Tensor:
    return x.astype("float32") if x.dtype in (DataType.FLOAT16, DataType.BFLOAT16) else x


def _batch_mode(
    training: bool, data_format: str, use_global_stats: bool | None
) -> tuple[int, bool, bool]:
    """Return the channels' axis, whether to use the batch's statistics, and whether for test too.

    `jit.save` has put the layers in eval mode, so what it sees is what inference does.
    """
    if data_format not in ("NC", "NCL", "NCHW", "NCDHW", "NLC", "NHWC", "NDHWC"):
        raise ValueError(f"batch_norm: data_format cannot be {data_format!r}")
    batch = training if use_global_stats is None else not use_global_stats
    for_test = use_global_stats is False or _mode.state.watch_layer is not None
    return 1 if data_format[1] == "C" else -1, batch, for_test


def batch_norm(
    x: Tensor,
    running_mean: Tensor,
    running_var: Tensor,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float = 0.9,
    epsilon: float = 1e-05,
    data_format: str = "NCHW",
    use_global_stats: bool | None = None,
    name: str | None = None,
) -> Tensor:
    """Normalise each channel; training uses the batch's statistics and moves the running ones."""
    mode = _batch_mode(training, data_format, use_global_stats)
    return _C.batch_norm(x, running_mean, running_var, weight, bias, *mode, momentum, epsilon)


def softmax(
    x: Tensor, axis: int = -1, dtype: DTypeLike | None = None, name: str | None = None
) -> Tensor:
    """Return `exp(x)` scaled to sum to 1 along `axis`. Unstored places are masked."""
    return _C.softmax(x if dtype is None else x.astype(dtype), axis)


def log_softmax(
    x: Tensor, axis: int = -1, dtype: DTypeLike | None = None, name: str | None = None
) -> Tensor:
    """Return the logarithm of the softmax."""
    return _C.log_softmax(x if dtype is None else x.astype(dtype), axis)


def dropout(
    x: Tensor,
    p: float = 0.5,
    axis: Ints | None = None,
    training: bool = True,
    inplace: bool = False,
    mode: str = "upscale_in_train",
    name: str | None = None,
) -> Tensor:
    """Zero each element with probability `p`. A sparse tensor draws for its entries alone.

    With `axis` there is one draw for each position along those axes.
    """
    if mode not in ("upscale_in_train", "downscale_in_infer"):
        raise ValueError(
            f"dropout: mode must be 'upscale_in_train' or 'downscale_in_infer', not {mode!r}"
        )
    if not 0 <= p <= 1:
        raise ValueError(f"dropout: p must be from 0 to 1, not {p}")
    out = x
    if training and p > 0:
        out = _C.dropout(x, p) if axis is None else _C.dropout_along(x, p, axis)
    if mode == "downscale_in_infer":
        out = _C.multiply(out, 1 - p)
    if inplace and out is not x:
        (_C.replace if x.is_sparse() else _C.assign)(x, out)
    return x if inplace else out


def _reduction_code(operation: str, reduction: str) -> int:
    if reduction not in _REDUCTIONS:
        raise ValueError(f"{operation}: reduction must be one of {_REDUCTIONS}, not {reduction!r}")
    return _REDUCTIONS.index(reduction)


def _reduced(operation: str, loss: Tensor, reduction: str) -> Tensor:
    code = _reduction_code(operation, reduction)
    return (_C.mean, _C.sum)[code - 1](loss, None, False) if code else loss


def cross_entropy(
    input: Tensor,
    label: Tensor,
    weight: Tensor | None = None,
    ignore_index: int = -100,
    reduction: str = "mean",
    soft_label: bool = False,
    axis: int = -1,
    use_softmax: bool = True,
    label_smoothing: float = 0.0,
    name: str | None = None,
) -> Tensor:
    """Return the cross entropy of scores with class numbers, or with distributions."""
    code = _reduction_code("cross_entropy", reduction)
    return _C.cross_entropy(
        input, label, weight, ignore_index, code, soft_label, axis, use_softmax, label_smoothing
    )


def mse_loss(
    input: Tensor, label: Tensor, reduction: str = "mean", name: str | None = None
) -> Tensor:
    """Return the squared error. It is sparse until it is reduced, if both operands are."""
    if _is_sparse(input) != _is_sparse(label):
        input, label = _dense(input), _dense(label)
    errors = _C.subtract(input, label)
    loss = _reduced("mse_loss", _C.square(wide := _widened(errors)), reduction)
    return loss if wide is errors else loss.astype(errors.dtype)


def binary_cross_entropy_with_logits(
    logit: Tensor,
    label: Tensor,
    weight: Tensor | None = None,
    reduction: str = "mean",
    pos_weight: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """Return the cross entropy of `sigmoid(logit)` with labels from 0 to 1."""
    if weight is None:
        loss = _C.binary_cross_entropy_with_logits(logit, label, pos_weight)
    else:
        loss = _C.weighted_binary_cross_entropy_with_logits(logit, label, weight, pos_weight)
    return _reduced("binary_cross_entropy_with_logits", loss, reduction)
