"""The losses."""

from collections.abc import Iterator

import torch
from torch.nn import functional as G

from wherry.nn import functional as F

from .table import Operation, alike, operation, real, tensor, whole


def signs(*shape: int):
    return tensor(lambda random: torch.randint(2, shape, **random) * 2.0 - 1, grad=False)


def focal(x, y):
    miss = torch.lerp(x.sigmoid(), (-x).sigmoid(), y)
    terms = G.binary_cross_entropy_with_logits(x, y, reduction="none")
    return (terms * miss.square() * (0.75 - 0.5 * y)).sum()


def dice(x, y):
    return (1 - 2 * x.gather(1, y)[:, 0] / (x.sum(1) + (1 + 1e-5))).mean()


def npair(anchor, positive, labels):
    same = (labels[:, None] == labels).to(anchor.dtype)
    penalty = (anchor.square().sum() + positive.square().sum()) * (0.0005 / len(anchor))
    return G.cross_entropy(anchor @ positive.T, same / same.sum(1, keepdim=True)) + penalty


def of_classes(n: int, d: int) -> Iterator[Operation]:
    x, labels = real(n, d), whole(n, below=d)
    soft = tensor(lambda random: torch.rand(n, d, **random).softmax(1), grad=False)
    images = max(n // 784, 1)

    yield alike("cross_entropy", [x, labels])
    yield alike("cross_entropy, 7 classes", [real(4 * n, 7), whole(4 * n, below=7)])
    yield alike("cross_entropy, weighted", [x, labels, real(d, low=0.5, grad=False)])
    yield operation(
        "cross_entropy, smoothed",
        [x, labels],
        lambda x, y: F.cross_entropy(x, y, label_smoothing=0.1),
        lambda x, y: G.cross_entropy(x, y, label_smoothing=0.1),
    )
    yield operation(
        "cross_entropy, soft labels",
        [x, soft],
        lambda x, y: F.cross_entropy(x, y, soft_label=True),
        G.cross_entropy,
    )
    yield operation(
        "cross_entropy, of pixels",
        [real(images, d, 28, 28), whole(images, 28, 28, below=d)],
        lambda x, y: F.cross_entropy(x, y, axis=1),
        G.cross_entropy,
    )
    yield operation(
        "softmax_with_cross_entropy",
        [x, labels],
        F.softmax_with_cross_entropy,
        lambda x, y: G.cross_entropy(x, y, reduction="none")[:, None],
    )
    yield alike("nll_loss", [x, labels])
    # The two give different slopes exactly at the margin, which these scores never meet.
    scores = tensor(lambda random: torch.randint(256, (n, d), **random) / 64)
    yield alike("multi_margin_loss", [scores, labels], 1, 1.01)
    yield operation("dice_loss", [real(n, d, low=0), whole(n, 1, below=d)], F.dice_loss, dice)
    few = max(n // 50, 1)
    yield operation(
        "npair_loss", [real(few, d), real(few, d), whole(few, below=50)], F.npair_loss, npair
    )


def operations(n: int, d: int) -> Iterator[Operation]:
    x, target, sign = real(n, d), real(n, d, grad=False), signs(n, d)
    share, truth = real(n, d, low=0.05, high=0.95), real(n, d, low=0, high=1, grad=False)

    yield from of_classes(n, d)
    yield alike("binary_cross_entropy_with_logits", [x, truth])
    yield alike("binary_cross_entropy", [share, truth])
    yield operation(
        "multi_label_soft_margin_loss",
        [x, truth],
        F.multi_label_soft_margin_loss,
        G.multilabel_soft_margin_loss,
        lambda x, y: G.binary_cross_entropy_with_logits(x, y),
    )
    yield operation("sigmoid_focal_loss", [x, truth], F.sigmoid_focal_loss, focal)
    yield operation(
        "log_loss",
        [share, truth],
        F.log_loss,
        lambda p, y: -torch.lerp((1.0001 - p).log(), (p + 0.0001).log(), y),
    )
    yield from (alike(name, [x, target]) for name in ("mse_loss", "l1_loss", "smooth_l1_loss"))
    yield operation(
        "kl_div",
        [x, truth],
        lambda x, y: F.kl_div(x, y, "batchmean"),
        lambda x, y: G.kl_div(x, y, reduction="batchmean"),
    )
    yield alike("poisson_nll_loss", [x, truth])
    yield alike("gaussian_nll_loss", [x, target, share])
    yield alike("margin_ranking_loss", [x, x, sign])
    yield alike("hinge_embedding_loss", [x, sign])
    yield alike("soft_margin_loss", [x, sign])
    yield alike("cosine_embedding_loss", [x, x, signs(n)])
    yield alike("triplet_margin_loss", [x, x, x])
