"""Row-sparse gradients, sparse parameters and gradient clipping, against NumPy's updates."""

import copy

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from oracle import (
    LAYOUTS,
    array,
    assert_close,
    assert_equal,
    check_gradients,
    layout_of,
    positions,
    sample,
    sparse_tensor,
    tensor,
    thinned,
)
from programs import building, run

import wherry
from wherry import nn, optimizer, sparse, static
from wherry.nn import functional as F

TABLE = sample((6, 2))
BATCHES = [[[4, 0], [4, 1]], [[2, 1], [1, 1]], [[0, 2], [2, 2]]]
RULES = {
    "SGD": (optimizer.SGD, {}),
    "SGD with decay": (optimizer.SGD, {"weight_decay": 0.1}),
    "SGD, clipped": (optimizer.SGD, {"grad_clip": nn.ClipGradByGlobalNorm(0.5)}),
    "Adam": (optimizer.Adam, {}),
    "lazy Adam": (optimizer.Adam, {"lazy_mode": True}),
    "lazy Adam with decay": (optimizer.Adam, {"lazy_mode": True, "weight_decay": 0.1}),
    "lazy AdamW": (optimizer.AdamW, {"lazy_mode": True, "weight_decay": 0.1}),
}


def trained(rule, table, reads):
    """Return `table` after a step of rate 0.1 on the sum of |table|^2 / 2 times each of `reads`."""
    kind, options = RULES[rule]
    m = v = np.zeros_like(table)
    decay = options.get("weight_decay", 0)
    for step, counts in enumerate(reads, 1):
        g = counts * table
        if "grad_clip" in options:
            g = g * min(1, 0.5 / np.linalg.norm(g))
        g = g + decay * table * (kind is not optimizer.AdamW)
        if kind is optimizer.SGD:
            table = table - 0.1 * g
            continue
        moves = counts != 0 if options.get("lazy_mode") else True
        m, v = np.where(moves, 0.9 * m + 0.1 * g, m), np.where(moves, 0.999 * v + 0.001 * g * g, v)
        change = m / (1 - 0.9**step) / (np.sqrt(v / (1 - 0.999**step)) + 1e-8)
        table = table - 0.1 * moves * (change + decay * table * (kind is optimizer.AdamW))
    return table


def embedding(dtype="float64", **options):
    return nn.Embedding(6, 2, dtype=dtype, weight_attr=nn.initializer.Assign(TABLE), **options)


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("dtype", ["bfloat16", "float16", "float32", "float64"])
@pytest.mark.parametrize("mode", ["eager", "traced", "static"])
def test_training_a_sparse_embedding(rule, dtype, mode):
    kind, options = RULES[rule]
    if mode == "static":
        with building() as program:
            layer = embedding(dtype, sparse=True)
            loss = (layer(static.data("words", [-1, -1], "int64")) ** 2).sum() / 2
            kind(0.1, **options).minimize(loss)
            startup = static.default_startup_program()
        static.Executor().run(startup)
        for words in BATCHES:
            run(program, {"words": tensor(words)}, [loss])
    else:
        layer = embedding(dtype, sparse=True)
        model = wherry.jit.to_static(layer) if mode == "traced" else layer
        stepper = kind(0.1, parameters=layer.parameters(), **options)
        for words in BATCHES:
            ((model(tensor(words)) ** 2).sum() / 2).backward()
            assert_array_equal(positions(layer.weight.grad), [np.unique(words)])
            stepper.step()
            stepper.clear_grad()
    reads = [np.bincount(np.ravel(words), minlength=6)[:, None] for words in BATCHES]
    assert_close(layer.weight, trained(rule, TABLE, reads), dtype, slack=2)


@pytest.mark.parametrize("dtype", ["int32", "float16", "complex64"])
def test_row_gradients_add_up_and_stay_sparse_until_a_dense_one_joins(dtype):
    weight = tensor(np.ones((5, 2)), dtype, grad=True)

    def read(words):
        return F.embedding(tensor(words), weight, sparse=True).sum()

    (read([3, 1, 3]) + read(4)).backward()
    (read([1]) + read(np.zeros((0, 2), int))).backward()
    assert_array_equal(positions(weight.grad), [[1, 3, 4]])
    assert_equal(weight.grad, np.outer([0, 2, 0, 2, 1], [1, 1]), dtype)
    (read([0]) + weight.sum()).backward()
    assert layout_of(weight.grad) == "dense"
    assert_equal(weight.grad, np.outer([2, 3, 1, 3, 2], [1, 1]), dtype)


def test_row_gradients_pass_through_a_computed_table_and_to_second_order():
    def slope(table):
        table.stop_gradient = False
        rows = F.embedding(tensor([4, 0, 4]), table, sparse=True)
        return wherry.grad(rows**3, table, create_graph=True)[0].to_dense()

    check_gradients(lambda table: slope(table * 2), TABLE)
    check_gradients(lambda table: F.embedding(tensor([4, 0, 4]), table.sin(), sparse=True), TABLE)


@pytest.mark.parametrize("is_sparse", [False, True])
def test_embedding_options(is_sparse):
    words = tensor([[5, 1], [1, 2]])
    layer = embedding(padding_idx=-1, scale_grad_by_freq=True, sparse=is_sparse)
    out = layer(words)
    out.backward()
    assert_equal(out, [[[0, 0], TABLE[1]], TABLE[1:3]])
    assert_equal(layer.weight[5], [0, 0])
    assert_equal(layer.weight.grad, np.outer([0, 1, 1, 0, 0, 0], [1, 1]))

    layer = embedding(max_norm=3.2, norm_type=1, sparse=is_sparse)
    expected = TABLE.copy()
    expected[[1, 2, 5]] *= np.minimum(1, 3.2 / abs(TABLE[[1, 2, 5]]).sum(1, keepdims=True))
    assert (expected != TABLE).any(1).sum() in (1, 2)
    assert_close(layer(words), expected[words.numpy()])
    assert_close(layer.weight, expected)


WEIGHT = thinned(sample((4, 5)))


class Pruned(nn.Layer):
    def __init__(self, layout):
        super().__init__()
        self.weight = nn.Parameter(sparse_tensor(WEIGHT, layout))

    def forward(self, x):
        return ((x @ self.weight) ** 2).sum() / 2


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("mode", ["eager", "traced", "static"])
def test_training_a_sparse_parameter(rule, layout, mode):
    kind, options = RULES[rule]
    x, layer = tensor(np.eye(4)), Pruned(layout)
    if mode == "static":
        with building() as program:
            loss = layer(static.data("x", [-1, 4], "float64"))
            kind(0.1, **options).minimize(loss)
            startup = static.default_startup_program()
        static.Executor().run(startup)
        for _ in range(3):
            run(program, {"x": x}, [loss])
    else:
        model = wherry.jit.to_static(layer) if mode == "traced" else layer
        stepper = kind(0.1, parameters=layer.parameters(), **options)
        for _ in range(3):
            model(x).backward()
            stepper.step()
            stepper.clear_grad()
    assert layout_of(layer.weight) == layout
    assert_array_equal(positions(layer.weight), np.nonzero(WEIGHT))
    assert_close(layer.weight, trained(rule, WEIGHT, [1] * 3))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_sparse_parameter_is_copied_and_restored(layout):
    layer = Pruned(layout)
    twin = copy.deepcopy(layer)
    twin(tensor(np.eye(4))).backward()
    optimizer.SGD(0.5, twin.parameters()).step()
    assert_equal(layer.weight, WEIGHT)
    assert layer.weight.grad is None
    assert layer.set_state_dict(twin.state_dict()) == ([], [])
    assert_close(layer.weight, WEIGHT / 2)
    assert not layer.weight.stop_gradient


def test_a_sparse_parameter_merges_duplicates_and_owns_its_values():
    values = tensor([1.0, 2.0, 4.0])
    for indices, expected in (([[2, 0, 2]], [2, 0, 5]), ([[0, 1, 2]], [1, 2, 4])):
        parameter = nn.Parameter(sparse.sparse_coo_tensor(indices, values, [3]))
        parameter.to_dense().sum().backward()
        optimizer.SGD(0.5, [parameter]).step()
        assert_equal(parameter, np.subtract(expected, np.not_equal(expected, 0) / 2))
    assert_equal(values, [1, 2, 4])


def test_a_variable_cannot_become_a_parameter():
    with building(), pytest.raises(ValueError, match="use create_parameter"):
        nn.Parameter(static.data("x", [2], "float32"))


@pytest.mark.parametrize("limit", [6.5, 100])
def test_clipping_takes_one_norm_over_every_layout_and_dtype(limit):
    left_out = wherry.create_parameter([1], "float32", attr=wherry.ParamAttr(need_clip=False))
    grads = [
        tensor([3j], "complex64"),
        sparse.sparse_coo_tensor([[1, 1]], tensor([1, 3], "float16"), [2]),
        sparse_tensor([[0, 12.0]], "csr", "float32"),
    ]
    pairs = [(grad, grad) for grad in grads] + [(left_out, tensor([50.0]))]
    *clipped, (_, kept) = nn.ClipGradByGlobalNorm(limit)(pairs)
    for (_, found), grad in zip(clipped, grads, strict=True):
        assert (layout_of(found), found.dtype) == (layout_of(grad), grad.dtype)
        assert_close(found, array(grad) * min(1, limit / 13))
    assert_equal(kept, [50])


@pytest.mark.parametrize("is_sparse", [False, True])
def test_clipping_by_hand_scales_only_a_parameters_own_gradient_in_place(is_sparse):
    table, clip = nn.Embedding(2, 4, sparse=is_sparse), nn.ClipGradByGlobalNorm(1.0)
    table(tensor([1], "int64")).sum().backward()
    clip([(table.weight, table.weight.grad.clone())])
    wherry.optimizer.SGD(0.1, table.parameters(), grad_clip=clip).step()
    assert_equal(table.weight.grad, [[0] * 4, [1] * 4])
    clip([(table.weight, table.weight.grad)])
    assert_equal(table.weight.grad, [[0] * 4, [0.5] * 4])


def test_activations_and_losses_at_their_extremes():
    x = tensor([-1e4, 0, 1e4], "float32", grad=True)
    labels = tensor([1, 1, 0], "float32")
    for out, values, slopes in [
        (F.elu(x), [-1, 0, 1e4], [0, 1, 1]),
        (F.log_sigmoid(x), [-1e4, -np.log(2), 0], [1, 0.5, 0]),
        (
            F.binary_cross_entropy_with_logits(x, labels, tensor([1, 1, 2], "float32"), "none"),
            [1e4, np.log(2), 2e4],
            [-1, -0.5, 2],
        ),
    ]:
        assert_close(out, values)
        assert_close(wherry.grad(out, x)[0], slopes)


@pytest.mark.parametrize("layout", ["dense", *LAYOUTS])
@pytest.mark.parametrize("p", [1, 2, 3, np.inf])
@pytest.mark.parametrize("axis", [0, -1])
def test_normalize_leaves_a_row_of_zeros(layout, p, axis):
    x = WEIGHT * [[1], [0], [1], [1]]
    given = tensor(x) if layout == "dense" else sparse_tensor(x, layout)
    norms = np.linalg.norm(x, p, axis, keepdims=True)
    assert_close(F.normalize(given, p, axis), x / norms.clip(1e-12))


BAD = {
    "index 6 is out of range": lambda: embedding(sparse=True)(tensor([6])),
    "index -1 is out of range": lambda: embedding()(tensor([-1])),
    "int32 or int64": lambda: embedding()(tensor([1.0])),
    "padding_idx 6": lambda: embedding(padding_idx=6),
    "max_norm": lambda: embedding(max_norm=-1)(tensor([1])),
    "must be positive": lambda: nn.Embedding(0, 2),
    "must be 2-D": lambda: F.embedding(tensor([0]), tensor([1.0])),
    "clip_norm": lambda: nn.ClipGradByGlobalNorm(0),
    "label has shape": lambda: F.binary_cross_entropy_with_logits(tensor([1.0]), tensor([[1.0]])),
    "axis 1": lambda: F.normalize(tensor([1.0])),
}


@pytest.mark.parametrize("message", BAD)
def test_bad_input(message):
    with pytest.raises(ValueError, match=message):
        BAD[message]()


@pytest.mark.parametrize("unset", [False, 0])
def test_a_false_max_norm_leaves_the_table(unset):
    """Older Paddle programs pass `sparse` in that position."""
    weight = tensor(TABLE)
    assert_equal(F.embedding(tensor([1]), weight, None, unset), TABLE[[1]])
    assert_equal(weight, TABLE)


def test_a_step_takes_a_gradient_that_was_set_by_its_older_name():
    weight = nn.Parameter(tensor([1.0, 2.0]))
    weight._set_grad_ivar(tensor([2.0, 4.0]))
    wherry.optimizer.SGD(0.5, [weight]).step()
    assert_equal(weight, [0, 0])
