"""Layers, activations and losses."""

import numpy as np

import wherry
from wherry import sparse
from wherry.nn import functional as F

from . import CSR_RANK, NO_ORDER, NO_PATTERN, SPARSE, Row, dense, fractional, given, summed, varied

X = varied(3, 4)
DENSE = ["dense"]
FILLS = dict.fromkeys(SPARSE, "It does not map 0 to 0, so the result would be dense.")
MASK = np.array([[[1, 0, 1], [0, 0, 0], [1, 1, 1]], [[0, 1, 1], [1, 1, 0], [0, 0, 1]]])
WORDS = [[2, 0], [2, 3]]


def log_sigmoid(x):
    return -np.logaddexp(0, -x)


def log_softmax(x):
    return x - np.log(np.exp(x).sum(-1, keepdims=True))


def attended(query, key, value, mask):
    weights = np.exp(query @ key.swapaxes(-1, -2) / np.sqrt(query.shape[-1])) * mask
    totals = weights.sum(-1, keepdims=True)
    return weights / np.where(totals == 0, 1, totals) @ value


def windows(x, size, stride=1, padding=0, dilation=1, fill=0):
    """Return [batch, outputs..., channels, size...]; `padding` has a pair an axis, or one."""
    axes = range(1, x.ndim - 1)
    stride, dilation = (np.broadcast_to(item, len(axes)) for item in (stride, dilation))
    x = np.pad(x, [(0, 0), *np.broadcast_to(padding, (len(axes), 2)), (0, 0)], constant_values=fill)
    spans = (np.array(size) - 1) * dilation + 1
    steps = (slice(None, None, step) for step in (1, *stride, 1, *dilation))
    return np.lib.stride_tricks.sliding_window_view(x, spans, axes)[tuple(steps)]


def convolved(x, weight, bias, submanifold=False, **window):
    size = weight.shape[:-2]
    stored = x.any(-1, keepdims=True)
    if submanifold:
        sides = [(k // 2, (k - 1) // 2) for k in size]
        window["padding"] = np.multiply(sides, window.get("dilation", 1))
    else:
        reached = windows(stored, size, **window)
        stored = reached.any(tuple(range(x.ndim, reached.ndim)))
    out = np.tensordot(windows(x, size, **window), np.moveaxis(weight, -2, 0), len(size) + 1)
    return (out + bias) * stored


def inverted(x, weight, like, bias, stride=1, padding=0, dilation=1):
    """The dense transposed convolution, cropped and masked to the sites of `like`."""
    size, spatial = weight.shape[:-2], np.array(like.shape[1:-1])
    stride, dilation = (np.broadcast_to(item, len(size)) for item in (stride, dilation))
    padding = np.broadcast_to(padding, (len(size), 2))
    out = np.zeros((len(x), *spatial + padding.sum(1), weight.shape[-1]), x.dtype)
    for tap in np.ndindex(size):
        starts = tap * dilation
        out[:, *map(slice, starts, starts + x.shape[1:-1] * stride, stride)] += x @ weight[tap]
    out = out[:, *map(slice, padding[:, 0], padding[:, 0] + spatial)]
    return (out + bias) * like.any(-1, keepdims=True)


def pooled(x, size, **window):
    stored = np.where(x.any(-1, keepdims=True), x, -np.inf)
    largest = windows(stored, size, fill=-np.inf, **window).max((-3, -2, -1))
    return np.where(np.isinf(largest), 0, largest)


def normalised(x, weight, bias):
    """Batch normalisation of the rows that are stored."""
    stored = x.any(-1)
    rows = x[stored]
    out = (x - rows.mean(0)) / np.sqrt(rows.var(0) + 0.25) * weight + bias
    return out * stored[..., None]


def batch_norm(x, weight, bias):
    mean = wherry.zeros_like(weight, x.dtype if "COMPLEX" in x.dtype.name else "float32")
    variance = wherry.ones_like(weight, "float32")
    return sparse.nn.functional.batch_norm(x, mean, variance, weight, bias, True, epsilon=0.25)


def convolution(name, shape, size, **options):
    weight = dense(*size, 2, 2, known=range(len(size)))
    return Row(
        f"`{name}`",
        [varied(*shape, 2, sparse_dim=len(shape)), weight, dense(2)],
        lambda *operands: getattr(sparse.nn.functional, name)(*operands, **options),
        lambda *operands: convolved(*operands, name.startswith("subm"), **options),
        gaps={**NO_PATTERN, **CSR_RANK},
        meaning="stored",
    )


def inverse_convolution(name, coarse, fine, size, **options):
    x, like = varied(*coarse, 2, sparse_dim=len(fine)), varied(*fine, 1, grad=False)
    return Row(
        f"`{name}`",
        [x, dense(*size, 2, 3, known=range(len(size))), like, dense(3)],
        lambda *operands: getattr(sparse.nn.functional, name)(*operands, **options),
        lambda *operands: inverted(*operands, **options),
        gaps={**NO_PATTERN, **CSR_RANK},
        meaning="stored",
    )


class Cube(wherry.autograd.PyLayer):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x * x * x

    @staticmethod
    def backward(ctx, grad):
        (x,) = ctx.saved_tensor()
        return grad * (x * x).conj() * 3


FLOATING_TABLE = dict.fromkeys(["integer", "complex"], "A bag's table is floating, as in PyTorch.")

ROWS = [
    Row("`relu6`", [varied(3, 4, between=(-4, 8))], F.relu6, lambda x: x.clip(0, 6), gaps=NO_ORDER),
    Row(
        "`leaky_relu`",
        [X],
        lambda x: F.leaky_relu(x, 0.25),
        lambda x: np.maximum(x, x / 4),
        gaps=NO_ORDER,
        dtype=fractional,
    ),
    Row(
        "`elu`",
        [X],
        lambda x: F.elu(x, 0.5),
        lambda x: np.where(x > 0, x, np.expm1(x) / 2),
        gaps=NO_ORDER,
        dtype=fractional,
    ),
    Row("`sigmoid`", [X], F.sigmoid, lambda x: 1 / (1 + np.exp(-x)), gaps=FILLS, dtype=fractional),
    Row("`log_sigmoid`", [X], F.log_sigmoid, log_sigmoid, gaps=FILLS | NO_ORDER, dtype=fractional),
    Row("`log_softmax`", [X], F.log_softmax, log_softmax, gaps=FILLS | NO_ORDER, dtype=fractional),
    Row(
        "`normalize`",
        [X],
        F.normalize,
        lambda x: x / np.linalg.norm(x, axis=1, keepdims=True).clip(1e-12),
        dtype=fractional,
    ),
    Row(
        "`layer_norm`",
        [varied(3, 2, 3, whole=(1, 6)), dense(6), dense(2, 3)],
        lambda x, w, b: F.layer_norm(x, [2, 3], w, b, 0.25),
        lambda x, w, b: (
            (x - x.mean((1, 2), keepdims=True))
            / np.sqrt(x.var((1, 2), keepdims=True) + 0.25)
            * w.reshape(2, 3)
            + b
        ),
        gaps=FILLS | {"complex": "It is defined for real numbers."},
        dtype=fractional,
    ),
    Row(
        "`linear`", [X, varied(4, 2), dense(2)], F.linear, lambda x, w, b: x @ w + b, result="dense"
    ),
    Row(
        "`mse_loss`",
        [varied(3, 4, whole=(3, 4)), varied(3, 4, whole=(1, 2))],
        lambda x, y: F.mse_loss(x, y, "sum"),
        lambda x, y: np.square(x - y).sum(),
        result="dense",
        dtype=summed,
    ),
    Row(
        "`embedding`",
        [given(WORDS), dense(4, 2)],
        lambda words, table: F.embedding(words, table, 0),
        lambda words, table: table[words] * (words != 0)[..., None],
        DENSE,
    ),
    Row(
        "`embedding_bag`",
        [given([3, 0, 1, 3, 2]), dense(4, 2), given([0, 4, 5]), dense(5)],
        lambda ids, table, starts, w: F.embedding_bag(
            ids, table, starts, mode="sum", per_sample_weights=w, padding_idx=0
        ),
        lambda ids, table, _, w: (
            np.array([[1, 0, 1, 1, 0], [0, 0, 0, 0, 1], [0] * 5]) @ (table[ids] * w[:, None])
        ),
        DENSE,
        FLOATING_TABLE,
    ),
    Row(
        "`embedding_bag`, mean",
        [given([[3, 0, 3], [1, 2, 0]]), dense(4, 2)],
        F.embedding_bag,
        lambda ids, table: table[ids].mean(1),
        DENSE,
        FLOATING_TABLE,
    ),
    Row(
        "`embedding_bag`, max",
        [given([[3, 0, 3], [1, 2, 0]]), dense(4, 2)],
        lambda ids, table: F.embedding_bag(ids, table, mode="max"),
        lambda ids, table: table[ids].max(1),
        DENSE,
        FLOATING_TABLE,
    ),
    Row(
        "`cross_entropy`",
        [dense(3, 4), given([2, 0, 3])],
        F.cross_entropy,
        lambda x, labels: -log_softmax(x)[range(3), labels].mean(),
        DENSE,
        NO_ORDER,
        dtype=fractional,
    ),
    Row(
        "`binary_cross_entropy_with_logits`",
        [dense(2, 3), dense(2, 3, between=(0, 1)), dense(3, between=(0.5, 2))],
        lambda x, y, w: F.binary_cross_entropy_with_logits(x, y, None, "none", w),
        lambda x, y, w: -w * y * log_sigmoid(x) - (1 - y) * log_sigmoid(-x),
        DENSE,
        NO_ORDER,
        dtype=fractional,
    ),
    Row(
        "`sparse.nn.functional.batch_norm`",
        [varied(2, 3, 2, sparse_dim=2, density=0.8), dense(2), dense(2)],
        batch_norm,
        normalised,
        ["dense", "coo"],
        meaning="stored",
        dtype=fractional,
    ),
    Row(
        "`attention`",
        [dense(1, 2, 3, 2), dense(1, 2, 3, 2), dense(1, 2, 3, 1), given(MASK, "cell")],
        sparse.nn.functional.attention,
        attended,
        gaps=NO_PATTERN | NO_ORDER,
        meaning="stored",
        result="dense",
        dtype=fractional,
    ),
    convolution("conv2d", (1, 3, 3), (2, 2), stride=2, padding=1),
    convolution("conv3d", (1, 2, 2, 3), (1, 2, 2)),
    convolution("subm_conv2d", (1, 3, 3), (3, 2)),
    convolution("subm_conv3d", (1, 2, 2, 3), (2, 1, 3)),
    inverse_convolution("inverse_conv2d", (1, 2, 2), (1, 3, 4), (3, 3), stride=2, padding=1),
    inverse_convolution("inverse_conv3d", (1, 1, 1, 2), (1, 2, 3, 4), (2, 2, 2), stride=2),
    Row(
        "`max_pool3d`",
        [varied(1, 2, 3, 3, 1, sparse_dim=4)],
        lambda x: sparse.nn.functional.max_pool3d(x, 2, 1),
        lambda x: pooled(x, [2] * 3),
        gaps=NO_PATTERN | CSR_RANK | NO_ORDER,
        meaning="stored",
    ),
    Row("`PyLayer`", [X], Cube.apply, lambda x: x**3),
]
