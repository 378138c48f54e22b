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
    """Divide `x`, of any layout, by its p-norm along `axis`, or by `epsilon` if that is larger."""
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
    """
    return _C.layer_norm(x, normalized_shape, weight, bias, epsilon)


def rms_norm(
    input: Tensor,
    normalized_shape: Ints,
    weight: Tensor | None = None,
    eps: float = 1e-05,
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    """Return `input * factor * weight`, and a vector of each sample's factor.

    The factor is `1 / sqrt(mean(input ** 2) + eps)`, with the mean over the last axes, whose sizes
    are `normalized_shape`. The vector has no gradient.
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

    `weight` and `bias` then scale and shift each channel.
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
    """Return `group_norm` with a group for each channel.

    As in Paddle, there are no running statistics: those given are neither read nor moved.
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
    """Normalise each channel; training uses the batch's statistics and moves the running ones."""
    mode = _batch_mode(training, data_format, use_global_stats)
    return _C.batch_norm(x, running_mean, running_var, weight, bias, *mode, momentum, epsilon)
