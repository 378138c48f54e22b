"""Normalisation."""

from __future__ import annotations

from ... import _C
from ..._core import modes
from ..._core.tensor import Tensor
from ..._core.types import Ints
from ..._paddle.aliases import aliased


@aliased
def normalize(
    x: Tensor, p: float = 2, axis: int = 1, epsilon: float = 1e-12, *, name: str | None = None
) -> Tensor:
    """Scale the vectors along `axis` to length 1, as `x / max(norm(x), epsilon)`.

    Args:
        x: Of any layout.
        p: The order of the norm.
        axis: The axis of the vectors.
        epsilon: The least divisor, so a vector of zeros stays one.

    Returns:
        A tensor like `x`.

    Examples:
        >>> from wherry.nn import functional as F
        >>> F.normalize(wherry.to_tensor([[1.0, 3.0], [0.0, 0.0]]), p=1).tolist()
        [[0.25, 0.75], [0.0, 0.0]]
    """
    return _C.normalize(x, p, axis, epsilon)


@aliased
def layer_norm(
    x: Tensor,
    normalized_shape: Ints,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    epsilon: float = 1e-05,
    name: str | None = None,
) -> Tensor:
    """Normalise each sample over the last axes of `x`.

    The result is `(x - mean) / sqrt(variance + epsilon) * weight + bias`, where the mean and the
    biased variance are taken over those axes. On an accelerator, and for higher derivatives, a
    float32 sample that deviates by about 1e18 or more can overflow, and then gives the bias.

    Args:
        x: A dense tensor whose shape ends with `normalized_shape`.
        normalized_shape: The sizes of the axes to normalise over.
        weight: A factor for each element of those axes, flat or in their shape.
        bias: A term for each, likewise.
        epsilon: Keeps the divisor above 0.

    Returns:
        A tensor like `x`; integers give float32.

    Examples:
        >>> from wherry.nn import functional as F
        >>> F.layer_norm(wherry.to_tensor([[1.0, 3.0], [50.0, 10.0]]), 2).round(4).tolist()
        [[-1.0, 1.0], [1.0, -1.0]]
    """
    return _C.layer_norm(x, normalized_shape, weight, bias, epsilon)


def rms_norm(
    input: Tensor,
    normalized_shape: Ints,
    weight: Tensor | None = None,
    eps: float = 1e-05,
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    """Divide each sample by its root mean square over the last axes.

    The result is `input * factor * weight`, where `factor = 1 / sqrt(mean(input**2) + eps)`.

    Args:
        input: A dense tensor whose shape ends with `normalized_shape`.
        normalized_shape: The sizes of the axes of the mean.
        weight: A factor for each element of those axes.
        eps: Keeps the divisor above 0.

    Returns:
        A tensor like `input`, and a vector of each sample's factor, which has no gradient.

    Examples:
        >>> from wherry.nn import functional as F
        >>> out, factors = F.rms_norm(wherry.to_tensor([[1.0, 7.0]]), [2])
        >>> [round(value, 4) for value in out[0].tolist()], round(factors.item(), 4)
        ([0.2, 1.4], 0.2)
    """
    out, factors = _C.rms_norm(input, normalized_shape, weight, eps)
    return out, factors


def _channel_axis(operation: str, data_format: str) -> int:
    if data_format not in ("NC", "NCL", "NCHW", "NCDHW", "NLC", "NHWC", "NDHWC"):
        raise ValueError(f"{operation}: data_format cannot be {data_format!r}")
    return 1 if data_format[1] == "C" else -1


def group_norm(
    x: Tensor,
    num_groups: int,
    epsilon: float = 1e-05,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """Give each group of channels, in each sample, mean 0 and variance 1.

    The result is `(x - mean) / sqrt(variance + epsilon) * weight + bias`, where the mean and the
    biased variance are taken over a group's channels and all their positions.

    Args:
        x: Dense, [batch, channels, ...].
        num_groups: Divides the channels. A group is a run of consecutive ones.
        epsilon: Keeps the divisor above 0.
        weight, bias: [channels], which then scale and shift each channel.
        data_format: "NC", "NCL", "NCHW" or "NCDHW" for channels on axis 1; "NLC", "NHWC" or "NDHWC"
            for channels last.

    Returns:
        A tensor like `x`.

    Examples:
        >>> from wherry.nn import functional as F
        >>> F.group_norm(wherry.to_tensor([[1.0, 3.0, 50.0, 10.0]]), 2).round(4).tolist()
        [[-1.0, 1.0, 1.0, -1.0]]
    """
    return _C.group_norm(
        x, num_groups, _channel_axis("group_norm", data_format), weight, bias, epsilon
    )


def instance_norm(
    x: Tensor,
    running_mean: Tensor | None = None,
    running_var: Tensor | None = None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    use_input_stats: bool = True,
    momentum: float = 0.9,
    eps: float = 1e-05,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """Give each channel of each sample mean 0 and variance 1, as `group_norm` does to a group.

    Args:
        x: Dense, [batch, channels, ...].
        running_mean, running_var, momentum: Ignored. As in Paddle there are no running statistics,
            and those given are neither read nor moved.
        weight, bias: [channels], which then scale and shift each channel.
        use_input_stats: Must be True.
        eps: Is added to the variance.
        data_format: As in `group_norm`.

    Returns:
        A tensor like `x`.

    Examples:
        >>> from wherry.nn import functional as F
        >>> F.instance_norm(wherry.to_tensor([[[1.0, 3.0], [50.0, 10.0]]])).round(4).tolist()
        [[[-1.0, 1.0], [1.0, -1.0]]]
    """
    if not use_input_stats:
        raise ValueError(
            "instance_norm: use_input_stats cannot be False; use batch_norm for fixed statistics"
        )
    return _C.instance_norm(x, _channel_axis("instance_norm", data_format), weight, bias, eps)


def _batch_mode(
    training: bool, data_format: str, use_global_stats: bool | None
) -> tuple[int, bool, bool]:
    """Return the channels' axis, whether to use the batch's statistics, and whether for test too.

    `jit.save` has put the layers in eval mode, so what it sees is what inference does.
    """
    batch = training if use_global_stats is None else not use_global_stats
    for_test = use_global_stats is False or modes.state.watch_layer is not None
    return _channel_axis("batch_norm", data_format), batch, for_test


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
    """Normalise each channel, as `(x - mean) / sqrt(variance + epsilon) * weight + bias`.

    Training takes the mean and the biased variance from the batch, over all axes but the channels',
    and moves the running statistics towards them. Otherwise the running ones are used.

    Args:
        x: Dense, [batch, channels, ...].
        running_mean, running_var: [channels]. Training writes to them.
        weight, bias: [channels].
        training: Whether to use the batch's statistics.
        momentum: The share of a running statistic that is kept, which is 1 minus PyTorch's.
        epsilon: Keeps the divisor above 0.
        data_format: As in `group_norm`.
        use_global_stats: If not None, it overrules `training`, and True uses the running
            statistics.

    Returns:
        A tensor like `x`.

    Examples:
        >>> from wherry.nn import functional as F
        >>> x, mean, var = wherry.to_tensor([[2.0], [6.0]]), wherry.zeros([1]), wherry.ones([1])
        >>> F.batch_norm(x, mean, var, training=True, momentum=0.75).round(4).tolist()
        [[-1.0], [1.0]]
        >>> mean.tolist(), var.tolist()
        ([1.0], [1.75])
    """
    mode = _batch_mode(training, data_format, use_global_stats)
    return _C.batch_norm(x, running_mean, running_var, weight, bias, *mode, momentum, epsilon)
