"""Fused attention on a graph, against NumPy, finite differences and its composition."""

from functools import partial

import graphs
import numpy as np
import pytest
from fault_injection import check_in_turn
from graphs import assert_agree, awkward, check_slopes, with_gradients
from numpy.testing import assert_allclose, assert_array_equal
from oracle import sample
from switches import composing, threads

import wherry
from wherry import _C
from wherry.graph import Graph, attention, edge_softmax
from wherry.static import InputSpec

SCORES = "dot", "additive", "gatv2"


def softmax_by(scores, targets, count):
    largest = np.full((count, *scores.shape[1:]), -np.inf)
    np.maximum.at(largest, targets, scores)
    powers, sums = np.exp(scores - largest[targets]), np.zeros_like(largest)
    np.add.at(sums, targets, powers)
    return powers / sums[targets]


def oracle(
    index, score, query, key, value=None, weight=1, edge_attr=None, attr_weight=None, bias=0
):
    sources, targets = index
    shift = 0 if edge_attr is None else np.einsum("ed,dhc->ehc", edge_attr, attr_weight)
    keys, values = key[sources] + shift, (key if value is None else value)[sources]
    if score == "dot":
        scores, values = (query[targets] * keys).sum(-1) / key.shape[-1] ** 0.5, values + shift
    else:
        sums = query[targets] + keys
        scores = (np.where(sums > 0, sums, 0.2 * sums) * weight).sum(-1)
    out = np.zeros((len(query), *values.shape[1:]))
    np.add.at(out, targets, softmax_by(scores, targets, len(query))[..., None] * values)
    return out + bias


def fused(graph, score, query, key, value=None, **options):
    return attention(query, key, key if value is None else value, graph, score, **options)


def operands(score, size, edges, heads, width, features=0):
    inner = 1 if score == "additive" else width
    shapes = {"query": (size[1], heads, inner), "key": (size[0], heads, inner)}
    shapes |= {"weight": (heads, width)} if score == "gatv2" else {"value": (size[0], heads, width)}
    if features:
        shapes |= {"edge_attr": (edges, features), "attr_weight": (features, heads, inner)}
    shapes["bias"] = heads, width
    return {
        name: sample(shape, low=-1, high=1, seed=i)
        for i, (name, shape) in enumerate(shapes.items())
    }


def case(score, heads=2, width=5, features=0, size=(23, 17), edges=150, hub=0):
    index = awkward(*size, edges, hub)
    return index, Graph(index, size), operands(score, size, index.shape[1], heads, width, features)


@pytest.mark.kernel
@pytest.mark.parametrize("score", SCORES)
@pytest.mark.parametrize("features", [0, 3])
@pytest.mark.parametrize(
    ("heads", "width"),
    [(1, 1), (3, 2), (8, 8), (1, 7), (2, 16), (4, 32), (1, 40), (3, 64), (2, 75)],
)
def test_results_and_gradients(score, features, heads, width):
    index, graph, arrays = case(score, heads, width, features, hub=300)
    expected = partial(oracle, index, score)

    exact = with_gradients(partial(fused, graph, score), arrays, "float64")

    assert_allclose(exact["result"], expected(**arrays), 1e-11, 1e-12)
    check_slopes(expected, arrays, exact)
    assert_agree(with_gradients(partial(fused, graph, score), arrays, "float32"), exact, 2e-5)


@pytest.mark.kernel
@pytest.mark.parametrize("score", SCORES)
@pytest.mark.parametrize("features", [0, 20])
@pytest.mark.parametrize("dropout", [0, 0.4, 1])
def test_the_composition_agrees_and_drops_the_same_edges(score, features, dropout):
    _, graph, arrays = case(score, 3, 18, features, hub=200)
    run = partial(with_gradients, partial(fused, graph, score, dropout=dropout), arrays, "float64")
    with composing():
        expected = run()
    assert_agree(run(), expected, 1e-12)


@pytest.mark.parametrize("score", SCORES)
def test_the_weights_that_are_returned_give_the_result(score):
    index, graph, arrays = case(score)
    tensors = {name: wherry.to_tensor(array) for name, array in arrays.items()}
    wherry.seed(1)
    plain = fused(graph, score, dropout=0.25, **tensors)
    wherry.seed(1)

    out, weights = fused(graph, score, dropout=0.25, return_weights=True, **tensors)

    expected = np.zeros(out.shape)
    values = arrays.get("value", arrays["key"])[index[0]]
    np.add.at(expected, index[1], weights.numpy()[..., None] * values)
    assert_allclose(out.numpy(), expected + arrays["bias"], 1e-12)
    assert_allclose(plain.numpy(), out.numpy(), 1e-12)
    assert 0.15 < (weights.numpy() == 0).mean() < 0.35


@pytest.mark.kernel
@pytest.mark.parametrize("score", SCORES)
@pytest.mark.parametrize("features", [0, 2])
def test_neither_threads_nor_a_better_order_of_rows_change_a_bit(score, features):
    index = graphs.communities(9000)
    arrays = operands(score, (9000, 9000), index.shape[1], 2, 128, features)
    run = partial(
        with_gradients, partial(fused, Graph(index), score, dropout=0.1), arrays, "float32"
    )
    with threads(3):
        first = run()
    with threads(1):
        assert_agree(run(), first, 0)


@pytest.mark.kernel
@pytest.mark.parametrize("score", SCORES)
def test_a_hub_of_many_edges_is_summed_accurately(score):
    edges = 300_000
    index = np.stack([np.arange(edges) % 7, np.zeros(edges, int)])
    arrays = operands(score, (7, 2), edges, 1, 4)
    run = partial(with_gradients, partial(fused, Graph(index, (7, 2)), score), arrays)
    assert_agree(run("float32"), run("float64"), 3e-6)


@pytest.mark.kernel
def test_huge_and_masked_scores():
    key = wherry.to_tensor([1e30, -np.inf, 5.0, 5.0, np.nan]).reshape([5, 1, 1])
    value = wherry.arange(1.0, 6.0).reshape([5, 1, 1])
    graph = Graph([[0, 1, 2, 1, 2, 3, 4, 0], [0, 0, 0, 1, 1, 1, 2, 2]], 5)
    out = attention(wherry.zeros([5, 1, 1]), key, value, graph, "additive")
    assert_array_equal(out.flatten().numpy(), [1, 3.5, np.nan, 0, 0])


@pytest.mark.parametrize("score", SCORES)
@pytest.mark.parametrize("size", [(0, 0), (4, 0), (0, 3), (4, 3)])
def test_a_graph_without_edges(score, size):
    arrays = operands(score, size, 0, 2, 3, features=2)
    found = with_gradients(partial(fused, Graph([[], []], size), score), arrays, "float32")
    assert_allclose(found.pop("result"), np.broadcast_to(arrays["bias"], (size[1], 2, 3)), 1e-6)
    assert not any(found[name].any() for name in found.keys() - {"bias"})


@pytest.mark.parametrize("score", SCORES)
def test_second_derivatives(score):
    _, graph, arrays = case(score, features=2)

    def slope(**operands):
        (first,) = wherry.grad(
            fused(graph, score, **operands).square().sum(), operands["key"], create_graph=True
        )
        return first

    def first_order(**arrays):
        tensors = {name: wherry.to_tensor(a, stop_gradient=False) for name, a in arrays.items()}
        return wherry.grad(fused(graph, score, **tensors).square().sum(), tensors["key"])[0].numpy()

    check_slopes(first_order, arrays, with_gradients(slope, arrays, "float64"))


@pytest.mark.parametrize("score", SCORES)
def test_on_a_device(score, device):
    _, graph, arrays = case(score, features=2)
    expected = with_gradients(partial(fused, graph, score, dropout=0.3), arrays, "float32")
    there = partial(fused, graph.to(device), score, dropout=0.3)
    assert_agree(with_gradients(there, arrays, "float32", place=device), expected, 1e-5)


@pytest.mark.parametrize("score", SCORES)
def test_a_saved_function_takes_any_graph_and_trains(score, tmp_path):
    index, _, arrays = case(score, features=2)

    def function(index, *tensors):
        return fused(index, score, dropout=0.5, **dict(zip(arrays, tensors, strict=True)))

    specs = [InputSpec([2, None], "int64")]
    for name, array in arrays.items():
        rows = array.shape[0] if name in ("weight", "attr_weight", "bias") else None
        specs.append(InputSpec([rows, *array.shape[1:]], "float64"))
    wherry.jit.save(function, tmp_path / "f", specs)
    loaded = wherry.jit.load(tmp_path / "f")

    found = with_gradients(
        lambda **x: loaded(wherry.to_tensor(index), *x.values()), arrays, "float64"
    )

    assert_allclose(found["result"], oracle(index, score, **arrays), 1e-11)
    check_slopes(partial(oracle, index, score), arrays, found)


@pytest.mark.parametrize("score", SCORES)
def test_nothing_of_edges_by_width_is_made(score):
    index, graph, arrays = case(score, 2, 64, features=4, size=(300, 300), edges=60_000)
    run = partial(with_gradients, partial(fused, graph, score, dropout=0.5), arrays, "float32")
    run()
    _C.take_peak_bytes()
    held = _C.take_peak_bytes()
    run()
    assert _C.take_peak_bytes() - held < index.shape[1] * 128 * 4 / 4


@pytest.mark.parametrize("sources", [30, 70_000])
@pytest.mark.parametrize("constant", [(), ("value",), ("value", "value_weight")])
def test_a_value_that_is_yet_to_be_projected(sources, constant):
    _, graph, arrays = case("additive", 2, 32, features=2, size=(sources, 17))
    arrays |= {"value": sample((sources, 3)), "value_weight": sample((3, 2, 32))}

    def by_hand(value, value_weight, **others):
        value = (value @ value_weight.flatten(1)).reshape([-1, 2, 32])
        return fused(graph, "additive", value=value, dropout=0.2, **others)

    expected = with_gradients(by_hand, arrays, "float32", constant)
    found = with_gradients(
        partial(fused, graph, "additive", dropout=0.2), arrays, "float32", constant
    )
    assert_agree(found, expected, 0)


def test_a_large_projected_value_is_not_kept():
    _, graph, arrays = case("additive", 2, 32, size=(70_000, 17))
    arrays |= {"value": sample((70_000, 3)), "value_weight": sample((3, 2, 32))}
    tensors = {name: wherry.to_tensor(a, stop_gradient=False) for name, a in arrays.items()}
    _C.take_peak_bytes()
    before = _C.take_peak_bytes()
    out = fused(graph, "additive", **tensors)
    _C.take_peak_bytes()
    assert _C.take_peak_bytes() - before < 70_000 * 64
    assert not out.stop_gradient


@pytest.mark.parametrize("score", SCORES)
def test_each_allocation_may_fail(score):
    _, graph, arrays = case(score, features=2)
    tensors = {name: wherry.to_tensor(a, stop_gradient=False) for name, a in arrays.items()}
    check_in_turn(
        lambda: wherry.grad(fused(graph, score, dropout=0.2, **tensors), [*tensors.values()])
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"query": (16, 2, 5)}, r"query must have shape \[targets, heads, width\].*\[17, 2, 5\]"),
        ({"key": (23, 3, 5)}, r"key must have shape .* not \[23, 3, 5\]"),
        ({"key": (23, 10)}, r"key must have shape \[nodes, heads, width\], not \[23, 10\]"),
        ({"weight": (2, 4)}, r"weight must have shape \[heads, width\]"),
        ({"edge_attr": (149, 2)}, r"edge_attr must have a row for each of 150 edges"),
        ({"edge_attr": (150, 3)}, r"features must have shape \[edges, features\]"),
        ({"bias": (10,)}, r"bias must have shape \[heads, width\]"),
    ],
)
def test_an_operand_of_the_wrong_shape_is_named(change, message):
    _, graph, arrays = case("gatv2", features=2)
    arrays |= {name: np.ones(shape) for name, shape in change.items()}
    with pytest.raises(ValueError, match=f"attention: .*{message}"):
        fused(graph, "gatv2", **{name: wherry.to_tensor(a) for name, a in arrays.items()})


@pytest.mark.kernel
@pytest.mark.parametrize("shape", [(), (4,), (2, 9)])
@pytest.mark.parametrize("ordered", [False, True])
def test_edge_softmax(shape, ordered):
    index = awkward(30, 30, 400, hub=50)
    index = index[:, np.argsort(index[1])] if ordered else index
    arrays = {"scores": sample((500, *shape), low=-30, high=30)}
    run = partial(with_gradients, partial(edge_softmax, graph=Graph(index, 30)), arrays, "float64")
    expected = partial(softmax_by, targets=index[1], count=30)

    found = run()

    assert_allclose(found["result"], expected(**arrays), 1e-12)
    check_slopes(expected, arrays, found)
    with composing():
        assert_agree(run(), found, 1e-12)
