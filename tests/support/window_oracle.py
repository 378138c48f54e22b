"""Dense convolution and pooling by their definitions, a window at a time, in NumPy."""

import numpy as np


def _per_axis(x, value):
    return np.broadcast_to(value, x.ndim - 2)


def _pairs(x, padding):
    """`padding` is a number, or two for each spatial axis."""
    return np.broadcast_to(padding, 2 * (x.ndim - 2)).reshape(-1, 2)


def _tap(tap, grid, stride, dilation):
    axes = zip(tap, grid, stride, dilation, strict=True)
    return (..., *(slice(k * d, k * d + (n - 1) * s + 1, s) for k, n, s, d in axes))


def conv(x, weight, stride=1, padding=0, dilation=1, groups=1):
    stride, dilation = _per_axis(x, stride), _per_axis(x, dilation)
    x = np.pad(x, [(0, 0), (0, 0), *_pairs(x, padding)])
    grid = (x.shape[2:] - (np.array(weight.shape[2:]) - 1) * dilation - 1) // stride + 1
    x = x.reshape(len(x), groups, -1, *x.shape[2:])
    weight = weight.reshape(groups, -1, *weight.shape[1:])
    return sum(
        np.einsum("gfc,ngc...->ngf...", weight[..., *tap], x[_tap(tap, grid, stride, dilation)])
        for tap in np.ndindex(weight.shape[3:])
    ).reshape(len(x), -1, *grid)


def conv_transpose(x, weight, stride=1, padding=0, dilation=1, groups=1):
    stride, dilation, pairs = _per_axis(x, stride), _per_axis(x, dilation), _pairs(x, padding)
    grid, size = np.array(x.shape[2:]), np.array(weight.shape[2:])
    full = (grid - 1) * stride + (size - 1) * dilation + 1
    out = np.zeros((len(x), groups, weight.shape[1], *full))
    x = x.reshape(len(x), groups, -1, *grid)
    weight = weight.reshape(groups, -1, *weight.shape[1:])
    for tap in np.ndindex(*size):
        out[_tap(tap, grid, stride, dilation)] += np.einsum(
            "gcf,ngc...->ngf...", weight[..., *tap], x
        )
    kept = (slice(before, n - after) for n, (before, after) in zip(full, pairs, strict=True))
    return out.reshape(len(x), -1, *full)[..., *kept]


def _pooled(reduce, x, spans):
    out = np.empty((*x.shape[:2], *map(len, spans)))
    for place in np.ndindex(out.shape[2:]):
        window = x[..., *(axis[i] for axis, i in zip(spans, place, strict=True))]
        out[..., *place] = reduce(window.reshape(*x.shape[:2], -1), axis=-1)
    return out


def pool(reduce, x, kernel_size, stride, padding=0):
    """The padding is left out of each window."""
    axes = x.shape[2:], _per_axis(x, kernel_size), _per_axis(x, stride), _pairs(x, padding)
    spans = [
        [slice(max(at, 0), at + size) for at in range(-before, n + after - size + 1, step)]
        for n, size, step, (before, after) in zip(*axes, strict=True)
    ]
    return _pooled(reduce, x, spans)


def adaptive_pool(reduce, x, output_size):
    spans = [
        [slice(i * n // count, -(-(i + 1) * n // count)) for i in range(count)]
        for n, count in zip(x.shape[2:], _per_axis(x, output_size), strict=True)
    ]
    return _pooled(reduce, x, spans)
