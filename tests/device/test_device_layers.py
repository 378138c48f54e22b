"""A device's kernels for softmax, cross entropy, the norms and attention, on each of their paths.

The oracle is the CPU in float64, whose kernels share no code with these, and are tested against
NumPy and finite differences. The last test runs the kernels' CUDA text, whose teams differ.
"""

from functools import partial

import numpy as np
import pytest
import scipy.special
from doubles import cuda, isolated
from graphs import assert_agree, awkward, with_gradients
from numpy.testing import assert_allclose, assert_array_equal

import wherry
from wherry import sparse
from wherry.graph import Graph, attention
from wherry.nn import functional


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype("float32")


def check(function, arrays, place, dtype="float32", constant=()):
    found = with_gradients(function, arrays, dtype, constant, place)
    expected = with_gradients(function, arrays, "float64", constant, "cpu")
    assert_agree(found, expected, {"float32": 2e-5, "float64": 1e-11}[dtype])
    return found["result"]


def beside(x, values, dtype=None):
    return wherry.to_tensor(values, dtype, x.place)


LINES = [
    ((70, 1), 1),
    ((300, 7), -1),
    ((3, 130), 1),
    ((2, 5000), 1),
    ((4, 33, 5), 1),
    ((700, 3), 0),
]


def check_softmax(place, shape, axis, dtype="float32"):
    x = normal(*shape) * 5 + 50
    for name in ("softmax", "log_softmax"):
        function = partial(getattr(functional, name), axis=axis)
        expected = getattr(scipy.special, name)(x.astype(float), axis)
        assert_allclose(check(function, {"x": x}, place, dtype), expected, 1e-5, 1e-5)


@pytest.mark.parametrize(("shape", "axis"), [*LINES, ((1, 70_000), 1)])
def test_softmax(device, shape, axis):
    check_softmax(device, shape, axis)


def test_softmax_of_values_that_are_not_finite(device):
    x = np.array([[0, -np.inf, 0], [np.nan, 1, 2], [-np.inf] * 3, [np.inf, 1, 2]], "float32")
    found = functional.softmax(wherry.to_tensor(x, place=device)).numpy()
    assert_array_equal(found, [[0.5, 0, 0.5], *[[np.nan] * 3] * 3])


def check_cross_entropy(place, shape, axis, weighted=False, dtype="float32", **options):
    rng, classes = np.random.default_rng(1), shape[axis]
    labels = rng.integers(0, classes, np.delete(shape, axis))
    labels[rng.random(labels.shape) < 0.2] = options.get("ignore_index", -100)
    weights = rng.integers(0, 3, classes) / 2

    def loss(x):
        weight = beside(x, weights, x.dtype) if weighted else None
        return functional.cross_entropy(x, beside(x, labels), weight, axis=axis, **options)

    check(loss, {"x": normal(*shape) * 3}, place, dtype)


@pytest.mark.parametrize(("shape", "axis"), LINES)
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"reduction": "sum", "ignore_index": 0, "label_smoothing": 0.1},
        {"reduction": "none", "weighted": True},
        {"weighted": True, "label_smoothing": 0.2},
    ],
)
def test_cross_entropy(device, shape, axis, options):
    check_cross_entropy(device, shape, axis, **options)


@pytest.mark.parametrize(("shape", "axis"), LINES[1:])
def test_cross_entropy_with_soft_labels(device, shape, axis):
    label = np.abs(normal(*shape, seed=1)) * (normal(*shape, seed=2) > 0.5)
    loss = partial(functional.cross_entropy, soft_label=True, axis=axis)
    check(loss, {"input": normal(*shape), "label": label}, device)


def test_an_ignored_sample_is_never_read(device):
    x = wherry.to_tensor([[np.nan, np.inf], [0, 0], [-np.inf, 1]], "float32", device, False)
    loss = functional.cross_entropy(x, beside(x, [-100, 1, 1], "int32"))
    loss.backward()
    assert_allclose(float(loss), np.log(2) / 2, 1e-6)
    assert x.grad.tolist() == [[0, 0], [0.25, -0.25], [0, 0]]
    assert float(functional.cross_entropy(x, beside(x, [-100] * 3))) == 0


def test_labels_can_be_refilled_before_the_gradient_on_the_cpu_alone(device):
    for place in ("cpu", device):
        x = wherry.to_tensor([[0.0, 0.0]], "float32", place, False)
        labels, weight = beside(x, [1]), beside(x, [1, 2], "float32")
        loss = functional.cross_entropy(x, labels, weight, reduction="sum")
        labels[0] = weight[1] = 0
        if place == "cpu":
            loss.backward()
            assert x.grad.tolist() == [[1, -1]]
        else:
            with pytest.raises(RuntimeError, match="in place"):
                loss.backward()


@pytest.mark.parametrize("bad", [3, -1, -101])
def test_a_label_that_is_no_class_is_refused(device, bad):
    x = wherry.zeros([3, 3], device=device)
    labels = beside(x, [-100, 0, 2])
    functional.cross_entropy(x, labels)
    with pytest.raises(IndexError, match="index -100 is out of range"):
        functional.cross_entropy(x, labels, ignore_index=0)
    labels[1] = bad
    for _ in range(2):
        with pytest.raises(IndexError, match=f"cross_entropy: index {bad} is out of range"):
            functional.cross_entropy(x, labels)


def check_sparse_softmax(place, heads, dtype="float32"):
    """Rows 1 and 7 are long, and lie in one group of threads."""
    index = np.unique(np.c_[awkward(3000, 90, 600, hub=900), [range(400), [7] * 400]][::-1], axis=1)

    def softmax(values):
        a = sparse.sparse_coo_tensor(index, values, [90, 3000, *heads], place=values.place)
        return sparse.nn.functional.softmax(a, axis=1).values()

    check(softmax, {"values": normal(index.shape[1], *heads) * 4}, place, dtype)


@pytest.mark.parametrize("heads", [(), (3,), (40,)])
def test_sparse_softmax(device, heads):
    check_sparse_softmax(device, heads)


def affine(shape, channels):
    """The mean is far from 0, where a careless variance would cancel."""
    return {"x": normal(*shape) + 30, "weight": normal(channels, seed=1), "bias": normal(channels)}


def check_row_norms(place, shape, dtype="float32"):
    arrays = affine(shape, shape[-1])
    check(partial(functional.layer_norm, normalized_shape=shape[-1]), arrays, place, dtype)
    for part, constant in (0, ()), (1, ("weight",)):

        def rms(x, weight, part=part):
            results = functional.rms_norm(x, shape[-1], None if part else weight)
            return results[0] * results[1].sum() if part else results[0]

        check(rms, {"x": arrays["x"], "weight": arrays["weight"]}, place, dtype, constant)


@pytest.mark.parametrize("shape", [(5, 3), (3, 4, 37), (2, 3000), (4200, 128)])
def test_norms_of_rows(device, shape):
    check_row_norms(device, shape)


def check_batch_norm(place, shape, layout, training, dtype="float32"):
    channels, kept = shape[1 if layout[1] == "C" else -1], []

    def norm(x, weight, bias):
        running = [beside(x, np.linspace(low, 2 * low, channels), x.dtype) for low in (20, 1)]
        out = functional.batch_norm(x, *running, weight, bias, training, 0.7, data_format=layout)
        kept.append(wherry.stack(running).numpy())
        return out

    check(norm, affine(shape, channels), place, dtype)
    assert_allclose(*kept, 1e-5)


@pytest.mark.parametrize("training", [True, False])
@pytest.mark.parametrize(
    ("shape", "layout"),
    [((9, 5), "NC"), ((20_001, 3), "NC"), ((3, 2, 7001), "NCL"), ((4, 5, 6, 300), "NHWC")],
)
def test_batch_norm(device, shape, layout, training):
    check_batch_norm(device, shape, layout, training)


def test_a_batch_norm_used_twice_has_gradients_of_two_orders(device):
    def twice(x, weight, bias):
        running = [beside(x, [value] * 3, x.dtype) for value in (0, 1)]
        norm = partial(functional.batch_norm, weight=weight, bias=bias, training=True)
        out = norm(norm(x, *running).tanh(), *running)
        return wherry.grad((out**3).sum(), x, create_graph=True)[0] + running[1]

    check(twice, affine((11, 3), 3) | {"x": normal(11, 3)}, device)


def check_group_norm(place, shape, groups, layout, dtype="float32"):
    channels = shape[1 if layout[1] == "C" else -1]
    norm = partial(functional.group_norm, num_groups=groups, data_format=layout)
    check(norm, affine(shape, channels), place, dtype)


@pytest.mark.parametrize(
    ("shape", "groups", "layout"),
    [
        ((3, 6, 10), 2, "NCL"),
        ((1, 6, 10), 3, "NCL"),
        ((3, 4, 10), 4, "NCL"),
        ((5, 7, 9, 8), 2, "NHWC"),
        ((2, 2, 40_000), 1, "NCL"),
        ((2, 1, 70_000), 1, "NCL"),
    ],
)
def test_group_norm(device, shape, groups, layout):
    check_group_norm(device, shape, groups, layout)


def check_attention(place, score, heads, width, features, shared=False, dtype="float32", edges=400):
    index = awkward(40, 30, edges, hub=edges // 2)
    inner = 1 if score == "additive" else width
    shapes = {"query": (30, heads, inner), "key": (40, heads, inner), "bias": (heads, width)}
    shapes |= {} if shared else {"value": (40, heads, width)}
    shapes |= {"weight": (heads, width)} if score == "gatv2" else {}
    if features:
        shapes |= {"edge_attr": (index.shape[1], features), "attr_weight": (features, heads, inner)}

    def attend(query, key, value=None, **options):
        graph = Graph(index, (40, 30)).to(key.place)
        return attention(query, key, key if shared else value, graph, score, dropout=0.3, **options)

    arrays = {name: normal(*shape, seed=i) / 2 for i, (name, shape) in enumerate(shapes.items())}
    check(attend, arrays, place, dtype)


@pytest.mark.parametrize("score", ["dot", "additive", "gatv2"])
@pytest.mark.parametrize("features", [0, 3])
@pytest.mark.parametrize(("heads", "width"), [(1, 1), (3, 7), (4, 40)])
def test_attention(device, score, features, heads, width):
    check_attention(device, score, heads, width, features)


@pytest.mark.parametrize("score", ["dot", "gatv2"])
def test_attention_whose_value_is_its_key(device, score):
    check_attention(device, score, 2, 8, 2, shared=True)


def test_attention_without_edges(device):
    x = wherry.to_tensor(normal(3, 2, 4), place=device, stop_gradient=False)
    out = attention(x, x, x, Graph(np.zeros((2, 0), "int64"), 3).to(device), bias=x[0].detach())
    out.sum().backward()
    assert_array_equal(out.numpy(), [x[0].numpy()] * 3)
    assert not x.grad.any()


def check_one_of_each(place, dtype):
    for shape, axis in LINES[2], LINES[4], ((2, 600), 1):
        check_softmax(place, shape, axis, dtype)
        check_cross_entropy(place, shape, axis, True, dtype, label_smoothing=0.1)
    check_sparse_softmax(place, (2,), dtype)
    check_row_norms(place, (9, 300), dtype)
    check_batch_norm(place, (9000, 2), "NC", True, dtype)
    check_group_norm(place, (3, 6, 200), 2, "NCL", dtype)
    check_attention(place, "gatv2", 2, 8, 2, True, dtype, edges=100)


@pytest.mark.slow
def test_in_float64(device):
    check_one_of_each(device, "float64")


@pytest.mark.driver
@isolated(cuda)
def test_the_cuda_text():
    check_one_of_each("gpu:0", "float32")
