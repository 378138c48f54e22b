"""Losses and their layers give Paddle's values and gradients."""

import itertools

from comparison import same_as_paddle

PROBABILITIES = "x(4, 3, low=0.05, high=0.95)"
SHARES = "data(4, 3, low=0, high=1)"
SIGNS = "(ints(2, 4) * 2 - 1).astype('float32')"
WEIGHT = "data(3, low=0.5)"
ROWS = "x(4, 3), x(4, 3), x(4, 3)"

# The function, its layer, the operands, and options that both take.
LOSSES = [
    ("mse_loss", "MSELoss", "x(4, 3), x(3)", []),
    ("l1_loss", "L1Loss", "x(4, 3), x(4, 1)", []),
    (
        "smooth_l1_loss",
        "SmoothL1Loss",
        "x(4, 3), x(4, 3)",
        ["delta=2.0", "delta=0.5, is_huber=False"],
    ),
    ("binary_cross_entropy", "BCELoss", f"{PROBABILITIES}, {SHARES}", ["weight=x(3)"]),
    (
        "binary_cross_entropy_with_logits",
        "BCEWithLogitsLoss",
        f"x(4, 3), {SHARES}",
        [f"weight={WEIGHT}"],
    ),
    ("nll_loss", "NLLLoss", "x(6, 3), ints(3, 6)", [f"weight={WEIGHT}, ignore_index=1"]),
    ("nll_loss", "NLLLoss", "x(2, 3, 4), ints(3, 2, 4)", [f"weight={WEIGHT}", "ignore_index=0"]),
    ("kl_div", "KLDivLoss", "x(4, 3), data(4, 3)", ["log_target=True"]),
    (
        "poisson_nll_loss",
        "PoissonNLLLoss",
        "x(4, 3, low=0.1), data(4, 3, low=0.1, high=4)",
        ["full=True", "log_input=False, epsilon=0.1"],
    ),
    (
        "gaussian_nll_loss",
        "GaussianNLLLoss",
        "x(4, 3), x(4, 3), data(4, low=0.1)",
        ["full=True, epsilon=1.0"],
    ),
    ("margin_ranking_loss", "MarginRankingLoss", f"x(4), x(4), {SIGNS}", ["margin=0.7"]),
    ("hinge_embedding_loss", "HingeEmbeddingLoss", f"x(3, 4), {SIGNS}", ["margin=0.2"]),
    ("cosine_embedding_loss", "CosineEmbeddingLoss", f"x(4, 3), x(4, 3), {SIGNS}", ["margin=-0.5"]),
    ("triplet_margin_loss", "TripletMarginLoss", ROWS, ["margin=2.0, p=1, epsilon=0.1, swap=True"]),
    (
        "triplet_margin_with_distance_loss",
        "TripletMarginWithDistanceLoss",
        ROWS,
        ["margin=3.0, swap=True"],
    ),
    ("soft_margin_loss", "SoftMarginLoss", f"x(4), {SIGNS}", []),
    (
        "multi_label_soft_margin_loss",
        "MultiLabelSoftMarginLoss",
        f"x(4, 3), {SHARES}",
        [f"weight={WEIGHT}"],
    ),
    (
        "multi_margin_loss",
        "MultiMarginLoss",
        "x(4, 3), ints(3, 4)",
        [f"p=2, margin=0.5, weight={WEIGHT}"],
    ),
]


def calls(function, layer, operands, options):
    yield f"F.{function}({operands})"
    yield f"nn.{layer}()({operands})"
    for option, reduction in itertools.product(options or [""], ["none", "mean", "sum"]):
        yield f"nn.{layer}(reduction={reduction!r}, {option})({operands})"


test_losses_with_layers = same_as_paddle(
    *(call for loss in LOSSES for call in calls(*loss)),
    "F.log_loss(x(4, 1, low=0, high=1), data(4, 1, low=0, high=1))",
    "F.log_loss(leaf([[0.0], [1.0]]), paddle.ones([2, 1]), 0.01)",
    "F.square_error_cost(x(4, 1), x(4))",
    "F.l1_loss(ints(5, 4), ints(5, 4), 'none')",
    "nn.HuberLoss(delta=0.3)(x(4), x(4))",
    "F.kl_div(x(4, 3), data(4, 3), 'batchmean')",
    "F.kl_div(x(4, 3), data(4, 3, dtype='float64'))",
    "F.nll_loss(x(4, 3), ints(3, 4, 1), reduction='none')",
    "F.nll_loss(x(2, 3), paddle.to_tensor([-100, -100]))",
    "F.binary_cross_entropy(leaf([0.0, 1, 0, 1]), paddle.to_tensor([0.0, 1, 1, 0]), None, 'none')",
    "F.binary_cross_entropy_with_logits(x(3), paddle.to_tensor([-100.0, 1, 0.5]))",
    f"nn.BCEWithLogitsLoss(pos_weight={WEIGHT})(x(3), paddle.to_tensor([-100.0, 1, 0.5]))",
    f"F.sigmoid_focal_loss(x(4, 3), {SHARES})",
    f"F.sigmoid_focal_loss(x(4, 3), {SHARES}, data(1, low=1), 0.6, 1.5, 'none')",
    "F.margin_ranking_loss(leaf([1.0]), leaf([1.0]), leaf([1.0]))",
    "F.multi_margin_loss(leaf([[2.0, 1.0]]), paddle.to_tensor([0]))",
    "F.cosine_embedding_loss(leaf([1.0, 0]), leaf([0.0, 1]), paddle.to_tensor([-1]))",
    f"F.triplet_margin_with_distance_loss({ROWS}, lambda a, b: (a - b).square().sum(1), 3, True)",
    "F.dice_loss(x(2, 4, 3, low=0), ints(3, 2, 4, 1), 0.1)",
    "F.npair_loss(x(5, 3), x(5, 3), ints(2, 5).astype('float32'), 0.3)",
    "F.softmax_with_cross_entropy(x(4, 3), ints(3, 4, 1), ignore_index=1)",
    "F.softmax_with_cross_entropy(x(2, 3, 4), ints(3, 2, 1, 4), axis=1)",
    "F.softmax_with_cross_entropy(x(4, 3), F.softmax(data(4, 3)), soft_label=True)",
    "F.softmax_with_cross_entropy(data(4, 3), ints(3, 4, 1), return_softmax=True)",
)

HARD = [
    "x(6, 3), ints(3, 6)",
    "x(6, 3), ints(3, 6, dtype='int32')",
    "x(2, 4, 3), ints(3, 2, 4)",
    "F.softmax(x(6, 3)), ints(3, 6), use_softmax=False",
]
# Paddle cannot smooth these labels, nor smooth or weigh soft ones on an inner axis.
OTHER_HARD = [
    "x(6, 3), ints(3, 6, 1)",
    "x(2, 3, 4), ints(3, 2, 4), axis=1",
    "x(2, 3, 4), ints(3, 2, 1, 4), axis=1",
]
SOFT = [
    "x(6, 3), F.softmax(data(6, 3)), soft_label=True",
    "x(2, 4, 3), F.softmax(data(2, 4, 3)), soft_label=True",
    "F.softmax(x(6, 3)), F.softmax(data(6, 3)), soft_label=True, use_softmax=False",
]


def cross_entropies(labels, option, reductions=("none", "mean", "sum")):
    for each, weight, reduction in itertools.product(labels, [None, WEIGHT], reductions):
        yield f"F.cross_entropy({each}, {option}, weight={weight}, reduction={reduction!r})"


test_cross_entropy = same_as_paddle(
    *cross_entropies(HARD + OTHER_HARD + SOFT, "label_smoothing=0"),
    *cross_entropies(HARD + OTHER_HARD, "ignore_index=1"),
    *cross_entropies(SOFT, "label_smoothing=0.2"),
    *cross_entropies(HARD, "label_smoothing=0.2", ["mean", "sum"]),
    # Paddle leaves a last axis of size 1 on these.
    *(f"{call}.flatten()" for call in cross_entropies(HARD, "label_smoothing=0.2", ["none"])),
    "F.cross_entropy(x(2, 3, 4), F.softmax(data(2, 3, 4), 1), None, -100, 'none', True, 1)",
    "F.cross_entropy(x(3), target=paddle.to_tensor(1))",
    "F.cross_entropy(x(3), paddle.to_tensor([1]), reduction='none')",
    "F.cross_entropy(x(6, 3), F.one_hot(ints(3, 6), 3), label_smoothing=0.1)",
    "F.cross_entropy(x(6, 3), ints(3, 6), soft_label=True, label_smoothing=0.1)",
)
