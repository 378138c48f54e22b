"""Linear maps, dropout and embeddings."""

from __future__ import annotations

from ... import _C
from ..._core.conversion import as_dense, widened
from ..._core.errors import rename
from ..._core.tensor import Tensor
from ..._core.types import Ints
from ..._paddle.aliases import aliased
from ...autograd import no_grad


def linear(
    x: Tensor, weight: Tensor, bias: Tensor | None = None, name: str | None = None
) -> Tensor:
    """Return `x @ weight + bias`.

    Args:
        x: [..., in_features]. Any of the three may be sparse.
        weight: [in_features, out_features], the transpose of PyTorch's.
        bias: [out_features]. With one, the result is dense.

    Returns:
        [..., out_features].

    Examples:
        >>> from wherry.nn import functional as F
        >>> weight, bias = wherry.to_tensor([[1.0], [10.0]]), wherry.to_tensor([0.5])
        >>> F.linear(wherry.to_tensor([[2.0, 3.0]]), weight, bias).tolist()
        [[32.5]]
    """
    try:  # `composite` would cost every layer a call
        out = _C.matmul(x, weight)
        return out if bias is None else _C.add(as_dense(out), as_dense(bias))
    except ValueError as error:
        rename(error, "linear")
        raise


@aliased
def dropout(
    x: Tensor,
    p: float = 0.5,
    axis: Ints | None = None,
    training: bool = True,
    inplace: bool = False,
    mode: str = "upscale_in_train",
    name: str | None = None,
) -> Tensor:
    """Zero each element with probability `p`.

    Args:
        x: Of any shape. A sparse tensor draws for its entries alone.
        p: From 0 to 1. With 0 the result is `x` itself.
        axis: If given, there is one draw for each position along those axes, which the other axes
            share.
        training: If False, nothing is dropped.
        inplace: Whether to write the result to `x`.
        mode: "upscale_in_train" divides what stays by `1 - p`. "downscale_in_infer" leaves it as it
            is, and multiplies by `1 - p` when not training.

    Returns:
        A tensor like `x`.

    Examples:
        >>> from wherry.nn import functional as F
        >>> F.dropout(wherry.ones([1000]), 0.75).unique().tolist()
        [0.0, 4.0]
    """
    if mode not in ("upscale_in_train", "downscale_in_infer"):
        raise ValueError(
            f"dropout: mode must be 'upscale_in_train' or 'downscale_in_infer', not {mode!r}"
        )
    if not 0 <= p <= 1:
        raise ValueError(f"dropout: p must be from 0 to 1, not {p}")
    if p == 0:
        return x
    out = x
    if training:
        out = _C.dropout(x, p) if axis is None else _C.dropout_along(x, p, axis)
    if mode == "downscale_in_infer":
        out = _C.multiply(out, 1 - p)
    if inplace and out is not x:
        (_C.replace if x.is_sparse() else _C.assign)(x, out)
    return x if inplace else _C.clone(x) if out is x else out


def _channel_dropout(
    operation: str, formats: tuple[str, str], x: Tensor, p: float, training: bool, data_format: str
) -> Tensor:
    if data_format not in formats:
        raise ValueError(f"{operation}: data_format must be one of {formats}, not {data_format!r}")
    if _C.rank(x) != len(data_format):
        raise ValueError(f"{operation}: x must be {data_format}, but has shape {x.shape}")
    return dropout(x, p, [0, data_format.index("C")], training)


def dropout1d(
    input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Tensor:
    """Zero each channel of each sequence with probability `p`, and divide the others by `1 - p`.

    Args:
        input: [batch, channels, length] or [channels, length].
        p: From 0 to 1.
        training: If False, nothing is dropped.
        inplace: Whether to write the result to `input`.

    Returns:
        A tensor like `input`.

    Examples:
        >>> from wherry.nn import functional as F
        >>> F.dropout1d(wherry.ones([100, 3])).unique(axis=0).tolist()
        [[0.0, 0.0, 0.0], [2.0, 2.0, 2.0]]
    """
    if _C.rank(input) not in (2, 3):
        raise ValueError(f"dropout1d: input must have 2 or 3 axes, but has shape {input.shape}")
    return dropout(input, p, [*range(_C.rank(input) - 1)], training, inplace)


def dropout2d(
    x: Tensor,
    p: float = 0.5,
    training: bool = True,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """Zero each channel of each image with probability `p`, and divide the others by `1 - p`.

    Args:
        x: [batch, channels, height, width].
        p: From 0 to 1.
        training: If False, nothing is dropped.
        data_format: "NCHW", or "NHWC" for channels last.

    Returns:
        A tensor like `x`.

    Examples:
        >>> from wherry.nn import functional as F
        >>> F.dropout2d(wherry.ones([1, 100, 2, 2]))[0].unique(axis=0).tolist()
        [[[0.0, 0.0], [0.0, 0.0]], [[2.0, 2.0], [2.0, 2.0]]]
    """
    return _channel_dropout("dropout2d", ("NCHW", "NHWC"), x, p, training, data_format)


def dropout3d(
    x: Tensor,
    p: float = 0.5,
    training: bool = True,
    data_format: str = "NCDHW",
    name: str | None = None,
) -> Tensor:
    """Zero each channel of each volume with probability `p`, and divide the others by `1 - p`.

    Args:
        x: [batch, channels, depth, height, width].
        p: From 0 to 1.
        training: If False, nothing is dropped.
        data_format: "NCDHW", or "NDHWC" for channels last.

    Returns:
        A tensor like `x`.

    Examples:
        >>> from wherry.nn import functional as F
        >>> F.dropout3d(wherry.ones([1, 100, 2, 2, 2])).mean([2, 3, 4]).unique().tolist()
        [0.0, 2.0]
    """
    return _channel_dropout("dropout3d", ("NCDHW", "NDHWC"), x, p, training, data_format)


def _alpha_dropout(x: Tensor, p: float, training: bool, channels: bool) -> Tensor:
    if training and 0 < p <= 1:
        return _C.alpha_dropout(x, p, channels)
    return dropout(x, p, training=False)


def alpha_dropout(
    x: Tensor, p: float = 0.5, training: bool = True, name: str | None = None
) -> Tensor:
    """Drop each element to SELU's lower limit with probability `p`, and rescale them all.

    An input of mean 0 and variance 1 keeps both.

    Args:
        x: Dense, of any shape.
        p: From 0 to 1.
        training: If False, nothing is dropped.

    Returns:
        A tensor like `x`.

    Examples:
        >>> from wherry.nn import functional as F
        >>> y = F.alpha_dropout(wherry.randn([100_000]), 0.2)
        >>> abs(y.mean().item()) < 0.05, round(y.var().item(), 1)
        (True, 1.0)
    """
    return _alpha_dropout(x, p, training, False)


def feature_alpha_dropout(
    x: Tensor, p: float = 0.5, training: bool = True, name: str | None = None
) -> Tensor:
    """Return `alpha_dropout` with one draw for each channel of each sample.

    Args:
        x: Dense, [batch, channels, ...].
        p: From 0 to 1.
        training: If False, nothing is dropped.

    Returns:
        A tensor like `x`.

    Examples:
        >>> from wherry.nn import functional as F
        >>> channels = F.feature_alpha_dropout(wherry.zeros([1, 100, 2]))[0].unique(axis=0)
        >>> [[round(value, 2) for value in channel] for channel in channels.tolist()]
        [[-0.78, -0.78], [0.78, 0.78]]
    """
    return _alpha_dropout(x, p, training, True)


def _padding_row(padding_idx: int | None, rows: int, operation: str = "embedding") -> int:
    if padding_idx is None:
        return -1
    if rows < 0 and padding_idx < 0:
        raise ValueError(f"{operation}: padding_idx {padding_idx} needs a known number of rows")
    if rows >= 0 and not -rows <= padding_idx < rows:
        raise ValueError(f"{operation}: padding_idx {padding_idx} is not one of {rows} rows")
    return padding_idx + rows if padding_idx < 0 else padding_idx


def _limit_norms(operation: str, x: Tensor, weight: Tensor, most: float, norm_type: float) -> None:
    if not most > 0:
        raise ValueError(f"{operation}: max_norm must be positive, not {most}")
    with no_grad():
        read = x.unique()
        rows = _C.embedding(read, weight, -1, False)
        weight[read] = rows * (most / rows.norm(norm_type, 1, keepdim=True).clip(most))


def _rows_by_frequency(
    x: Tensor, weight: Tensor, padding: int, sparse: bool
) -> tuple[Tensor, Tensor]:
    """Return the rows that `x` names, and its ids among them.

    Each row's gradient is summed first, and then divided once by the times that it is named.
    """
    read, _, inverse, repeats = _C.unique(_C.flatten(x, 0, -1), 0)
    rows = widened(_C.embedding(read, weight, padding, sparse))
    rows = rows.detach() + (rows - rows.detach()) / repeats.unsqueeze(-1).astype(rows.dtype)
    return rows, inverse.reshape(x.shape)


@aliased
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
    """Return the rows of `weight` that the ids `x` name.

    Args:
        x: Integers from 0 to below the number of rows, in any shape.
        weight: [rows, width].
        padding_idx: An id that gives zeros and takes no gradient. A negative one counts from the
            end.
        max_norm: If given and not 0, the named rows of `weight` are first shrunk, in place, to at
            most this norm.
        norm_type: The p of that norm.
        sparse: Whether the gradient of `weight` is a COO tensor of the rows that were read.
        scale_grad_by_freq: Whether each row's gradient is divided by the number of times that `x`
            names it.

    Returns:
        The shape of `x`, with a last axis of `width` added.

    Examples:
        >>> from wherry.nn import functional as F
        >>> table = wherry.to_tensor([[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]])
        >>> F.embedding(wherry.to_tensor([2, 0, 1]), table, padding_idx=0).tolist()
        [[5.0, 6.0], [0.0, 0.0], [3.0, 4.0]]
    """
    padding = _padding_row(padding_idx, [*_C.shape(weight), 0][0])
    if max_norm:
        _limit_norms("embedding", x, weight, max_norm, norm_type)
    if not scale_grad_by_freq:
        return _C.embedding(x, weight, padding, sparse)
    rows, ids = _rows_by_frequency(x, weight, padding, sparse)
    return _C.embedding(ids, rows, -1, False).astype(weight.dtype)
