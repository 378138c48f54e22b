"""Other losses, similarities, labels, padding and norms."""

import numpy as np

from wherry.distribution import Normal
from wherry.nn import functional as F

from . import NO_GRADIENT, Row, dense, fractional, given, varied
from .rows_layers import DENSE, FILLS, log_sigmoid, log_softmax

REAL = {"complex": "It is defined for real numbers."}
X = dense(2, 3)
SHARES = dense(2, 3, between=(0.1, 0.9), whole=(0, 1))
POSITIVE = dense(2, 3, between=(0.5, 3))
SIGNS = given([[1, -1, 1], [-1, -1, 1]])
CLASSES = given([2, 0])


def formula(name, operands, reference, *options, gaps=REAL, **keywords):
    """Return the row of a function of dense real operands."""

    def call(*tensors):
        return getattr(F, name)(*tensors, *options, **keywords)

    return Row(f"`{name}`", operands, call, reference, DENSE, gaps, dtype=fractional)


def normal(method, operands, call, reference):
    return Row(f"`Normal.{method}`", operands, call, reference, DENSE, REAL, dtype=fractional)


def normal_log_prob(x, loc, scale):
    return -(((1.0 * x - loc) / scale) ** 2) / 2 - np.log(scale * np.sqrt(2 * np.pi))


def normal_entropy(scale):
    return np.log(scale * np.sqrt(2 * np.pi * np.e))


def log_loss(p, y, epsilon=0.25):
    return -y * np.log(p + epsilon) - (1 - y) * np.log(1 - p + epsilon)


def logit_loss(x, y):
    return -y * log_sigmoid(x) - (1 - y) * log_sigmoid(-x)


def focal_loss(x, y):
    miss = y * np.exp(log_sigmoid(-x)) + (1 - y) * np.exp(log_sigmoid(x))
    return (logit_loss(x, y) * (0.75 - y / 2) * miss**2).sum()


def cosines(x, y, epsilon=0):
    return (x * y).sum(1) / np.sqrt(((x**2).sum(1) + epsilon) * ((y**2).sum(1) + epsilon))


def distances(x, y):
    return np.linalg.norm(x - y + 0.25, axis=1)


def multi_margin_loss(x, y):
    terms = np.maximum(0, 1.5 - x[[0, 1], y][:, None] + x)
    return ((terms.sum(1) - 1.5) / 3).mean()


def npair_loss(anchor, positive, labels):
    alike = labels[:, None] == labels
    losses = -(alike * log_softmax(anchor @ positive.T)).sum(1) / alike.sum(1)
    return (losses + (anchor**2 + positive**2).sum(1) / 8).mean()


def group_norm(x, weight, bias, groups):
    rows = x.reshape(len(x), groups, -1)
    rows = (rows - rows.mean(2, keepdims=True)) / np.sqrt(rows.var(2, keepdims=True) + 0.25)
    return rows.reshape(x.shape) * weight[:, None] + bias[:, None]


ROWS = [
    formula("log_loss", [SHARES, SHARES], log_loss, 0.25),
    Row(
        "`binary_cross_entropy`",
        [dense(2, 3, between=(0.5, 3.5), whole=(1, 3)), SHARES],
        lambda x, y: F.binary_cross_entropy(x / 4, y),
        lambda x, y: log_loss(x / 4, y, 0).mean(),
        DENSE,
        REAL,
        dtype=fractional,
    ),
    formula("sigmoid_focal_loss", [X, SHARES], focal_loss),
    formula(
        "smooth_l1_loss",
        [X, X],
        lambda x, y: np.where(abs(x - y) < 1.5, (x - y) ** 2 / 2, 1.5 * (abs(x - y) - 0.75)),
        "none",
        1.5,
    ),
    formula("kl_div", [X, POSITIVE], lambda x, y: (y * (np.log(y) - x)).sum() / 2, "batchmean"),
    formula("poisson_nll_loss", [X, POSITIVE], lambda x, y: (np.exp(x) - y * x).mean()),
    formula(
        "gaussian_nll_loss",
        [X, X, POSITIVE],
        lambda x, y, v: (np.log(v) + (x - y) ** 2 / v).mean() / 2,
    ),
    formula(
        "nll_loss",
        [X, CLASSES, dense(3, between=(0.5, 2))],
        lambda x, y, w: -np.average(x[[0, 1], y], weights=w[y]),
    ),
    formula(
        "dice_loss",
        [POSITIVE, given([[2], [0]])],
        lambda x, y: (1 - 2 * x[[0, 1], y[:, 0]] / (x.sum(1) + 1.25)).mean(),
        0.25,
    ),
    formula(
        "margin_ranking_loss",
        [X, X, SIGNS],
        lambda x, z, y: np.maximum(0, 0.3 - y * (x - z)).mean(),
        0.3,
    ),
    formula(
        "hinge_embedding_loss",
        [X, SIGNS],
        lambda x, y: np.where(y == 1, x, np.maximum(0, 1.5 - x)).mean(),
        1.5,
    ),
    formula(
        "cosine_embedding_loss",
        [X, X, given([1, -1])],
        lambda x, z, y: (1 - y * cosines(x, z, 1e-11)).mean(),
        -1,
    ),
    formula(
        "triplet_margin_loss",
        [dense(2, 3, grad=False), X, X],  # an integer anchor's two gradients are each truncated
        lambda x, p, n: np.maximum(0, distances(x, p) - distances(x, n) + 3).mean(),
        3,
        epsilon=0.25,
    ),
    formula("soft_margin_loss", [X, SIGNS], lambda x, y: -log_sigmoid(x * y).mean()),
    formula("multi_label_soft_margin_loss", [X, SHARES], lambda x, y: logit_loss(x, y).mean()),
    formula("multi_margin_loss", [X, CLASSES], multi_margin_loss, margin=1.5),
    formula("npair_loss", [dense(3, 2), dense(3, 2), given([4, 1, 4])], npair_loss, 0.5),
    formula("cosine_similarity", [X, dense(1, 3, known=[0])], cosines),
    normal("log_prob", [X, X, POSITIVE], lambda x, *p: Normal(*p).log_prob(x), normal_log_prob),
    normal("entropy", [POSITIVE], lambda s: Normal(s, s).entropy(), normal_entropy),
    normal(
        "kl_divergence",
        [X, POSITIVE, X, POSITIVE],
        lambda a, s, b, t: Normal(a, s).kl_divergence(Normal(b, t)),
        lambda a, s, b, t: (
            np.log(t) - np.log(s) + ((s / t) ** 2 + ((1.0 * a - b) / t) ** 2 - 1) / 2
        ),
    ),
    formula(
        "interpolate",
        [dense(2, 1, 2)],
        lambda x: x @ np.array([[1, 0.5, 0], [0, 0.5, 1]]),
        [3],
        mode="linear",
        align_corners=True,
    ),
    formula("pairwise_distance", [X, X], distances, epsilon=0.25),
    formula(
        "bilinear",
        [X, dense(2, 2), dense(2, 3, 2), dense(2)],
        lambda x, y, w, b: np.einsum("ni,kij,nj->nk", x, w, y) + b,
    ),
    # At this rate nothing is dropped. The draws have tests of their own.
    formula("alpha_dropout", [X], lambda x: x, 1e-30),
    formula("dropout2d", [dense(1, 2, 1, 2)], lambda x: x, 1e-30, gaps={}),
    formula("dropout3d", [dense(1, 2, 1, 1, 2)], lambda x: x, 1e-30, gaps={}),
    formula(
        "softmax_with_cross_entropy", [X, CLASSES], lambda x, y: -log_softmax(x)[[0, 1], y, None]
    ),
    Row(
        "`zeropad2d`",
        [dense(1, 1, 1, 2)],
        lambda x: F.zeropad2d(x, [1, 0, 0, 1]),
        lambda x: np.pad(x, [(0, 0), (0, 0), (0, 1), (1, 0)]),
        DENSE,
    ),
    formula("label_smooth", [X], lambda y: 0.75 * y + 0.25 / 3, epsilon=0.25),
    Row(
        "`one_hot`",
        [CLASSES],
        F.one_hot,
        lambda y: np.eye(3)[y],
        DENSE,
        NO_GRADIENT,
        dtype="float32",
    ),
    Row(
        "`sequence_mask`",
        [dense(3, between=(0, 3))],
        lambda x: F.sequence_mask(x, 3, "bool"),
        lambda x: np.arange(3) < x[:, None],
        DENSE,
        REAL | NO_GRADIENT,
        dtype="bool",
    ),
    Row(
        "`pad`",
        [varied(2, 3)],
        lambda x: F.pad(x, [1, 0, -1, 2], value=2),
        lambda x: np.pad(x[:, 1:], [(1, 0), (0, 2)], constant_values=2),
        gaps=FILLS,
    ),
    Row(
        "`pad`, reflecting",
        [dense(1, 2, 3)],
        lambda x: F.pad(x, [2, 1], "reflect"),
        lambda x: np.pad(x, [(0, 0), (0, 0), (2, 1)], "reflect"),
        DENSE,
    ),
    Row(
        "`group_norm`",
        [dense(2, 4, 2), dense(4), dense(4)],
        lambda x, w, b: F.group_norm(x, 2, 0.25, w, b),
        lambda x, w, b: group_norm(x, w, b, 2),
        DENSE,
        REAL,
        dtype=fractional,
    ),
    Row(
        "`instance_norm`",
        [dense(2, 2, 3), dense(2), dense(2)],
        lambda x, w, b: F.instance_norm(x, weight=w, bias=b, eps=0.25),
        lambda x, w, b: group_norm(x, w, b, 2),
        DENSE,
        REAL,
        dtype=fractional,
    ),
    Row(
        "`rms_norm`",
        [X, dense(3)],
        lambda x, w: F.rms_norm(x, [3], w, 0.25)[0],
        lambda x, w: x / np.sqrt((x**2).mean(1, keepdims=True) + 0.25) * w,
        DENSE,
        REAL,
        dtype=fractional,
    ),
]
