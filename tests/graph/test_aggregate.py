"""Aggregation with a layer's dense part, and `scatter`, against NumPy and finite differences."""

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
from wherry.graph import Graph, aggregate, scatter
from wherry.static import InputSpec

REDUCTIONS = "sum", "mean", "max", "min"


def reduced(rows, index, count, reduce):
    parts = [rows[index == i] for i in range(count)]
    empty = np.zeros(rows.shape[1:])
    return np.array([getattr(np, reduce)(part, axis=0) if len(part) else empty for part in parts])


def oracle(index, count, reduce, x, edge_weight=None, loop=0, activation=None, **dense):
    (sources, targets), weights = index, np.ones(index.shape[1])
    weights = weights if edge_weight is None else edge_weight
    if loop:
        own, others = np.full(count, float(loop)), sources != targets
        own[targets[~others]] = weights[~others]
        sources, targets = (np.concatenate([end[others], np.arange(count)]) for end in index)
        weights = np.concatenate([weights[others], own])
    if reduce == "symmetric":
        degrees = [np.bincount(end, weights, count) for end in (sources, targets)]
        products = degrees[len(x) == count][sources] * degrees[1][targets]
        weights, reduce = weights / np.sqrt(np.where(products, products, np.inf)), "sum"
    out = reduced(x[sources] * weights[:, None], targets, count, reduce)
    out = out @ dense["weight"] if "weight" in dense else out
    if "root_weight" in dense:
        out = out + dense.get("root", x) @ dense["root_weight"]
    else:
        out = out + dense.get("root", 0)
    out = out + dense.get("bias", 0)
    return np.maximum(out, 0) if activation else out


def fused(graph, reduce, x, loop=0, **options):
    if "root_weight" in options:
        options.setdefault("root", x)
    return aggregate(x, graph, reduce, self_loops=loop, **options)


def case(names, features=24, width=20, size=(130, 130), edges=700, hub=0):
    index = awkward(*size, edges, hub)
    width = width if "weight" in names else features
    root = 9 if {"root", "root_weight"} <= set(names) else width
    shapes = {
        "x": (size[0], features),
        "weight": (features, width),
        "root": (size[1], root),
        "root_weight": (root if "root" in names else features, width),
        "bias": (width,),
    }
    arrays = {
        name: sample(shapes[name], seed=i) for i, name in enumerate(shapes) if name in ("x", *names)
    }
    if "edge_weight" in names:
        arrays["edge_weight"] = sample(index.shape[1], low=0.5)
    return index, Graph(index, size[0] if size[0] == size[1] else size), arrays


PARTS = [
    "",
    "bias",
    "root",
    "root_weight",
    "weight",
    "weight bias edge_weight",
    "weight root bias",
    "weight root_weight bias",
    "weight root root_weight edge_weight",
]


@pytest.mark.kernel
@pytest.mark.parametrize("names", PARTS)
@pytest.mark.parametrize(("features", "width"), [(24, 24), (17, 100), (90, 16), (33, 47), (5, 3)])
@pytest.mark.parametrize("activation", [None, "relu"])
def test_results_and_gradients(names, features, width, activation):
    index, graph, arrays = case(names.split(), features, width, hub=1100)
    expected = partial(oracle, index, 130, "mean", activation=activation)
    run = partial(with_gradients, partial(fused, graph, "mean", activation=activation), arrays)

    exact = run("float64")

    assert_allclose(exact["result"], expected(**arrays), 1e-11, 1e-11)
    check_slopes(expected, arrays, exact)
    assert_agree(run("float32"), exact, 2e-5)
    with composing():
        assert_agree(run("float64"), exact, 1e-12)
    if names:  # the weight's gradient then goes another way
        del exact["x"]
        assert_agree(run("float64", constant=["x"]), exact, 1e-12)


@pytest.mark.parametrize("reduce", [*REDUCTIONS, "symmetric"])
@pytest.mark.parametrize("weighted", ["", "edge_weight"])
@pytest.mark.parametrize(
    ("size", "loop"), [((130, 130), 0), ((130, 130), 1), ((130, 130), 2), ((400, 110), 0)]
)
def test_each_reduction(reduce, weighted, size, loop):
    index, graph, arrays = case(f"weight root root_weight {weighted}".split(), size=size)
    expected = partial(oracle, index, size[1], reduce, loop=loop)

    found = with_gradients(partial(fused, graph, reduce, loop=loop), arrays, "float64")

    assert_allclose(found["result"], expected(**arrays), 1e-11, 1e-11)
    if weighted or reduce not in ("max", "min"):  # tied parallel edges each take the gradient
        check_slopes(expected, arrays, found)


@pytest.mark.kernel
@pytest.mark.parametrize("width", [256, 240])
def test_neither_threads_nor_a_better_order_of_rows_change_a_bit(width):
    index = graphs.communities(9000)
    shapes = {
        "x": (9000, 256),
        "weight": (256, width),
        "root_weight": (256, width),
        "bias": (width,),
    }
    arrays = {name: sample(shape, seed=i) for i, (name, shape) in enumerate(shapes.items())}
    run = partial(with_gradients, partial(fused, Graph(index), "symmetric"), arrays, "float32")
    with threads(3):
        first = run()
    with threads(1):
        assert_agree(run(), first, 0)
        assert_agree(run(), first, 0)
    with composing():
        assert_agree(run(), first, 1e-5)


@pytest.mark.parametrize("constant", [(), ("edge_weight",)])
def test_second_derivatives(constant):
    _, graph, arrays = case(["weight", "root_weight", "bias", "edge_weight"], 9, 40)

    def slope(create_graph=True, **operands):
        out = fused(graph, "symmetric", activation="relu", **operands)
        return wherry.grad(out.square().sum(), operands["weight"], create_graph=create_graph)[0]

    def first_order(**arrays):
        tensors = {name: wherry.to_tensor(a, stop_gradient=False) for name, a in arrays.items()}
        return slope(False, **tensors).numpy()

    check_slopes(first_order, arrays, with_gradients(slope, arrays, "float64", constant))


def test_sparse_features():
    index, graph, arrays = case(["weight", "root_weight"])
    arrays["x"] *= arrays["x"] > 1
    tensors = {name: wherry.to_tensor(array) for name, array in arrays.items()}
    tensors["x"] = tensors["x"].to_sparse_csr()
    assert_allclose(
        fused(graph, "sum", **tensors).numpy(), oracle(index, 130, "sum", **arrays), 1e-11, 1e-11
    )


def test_sixteen_bit_features_are_normalised_in_single_precision():
    graph = Graph([[0] * 3000, [1] * 3000])
    out = aggregate(wherry.ones([2, 8], "bfloat16"), graph, "mean")
    assert out.dtype == wherry.bfloat16
    assert out.astype("float32").tolist() == [[0] * 8, [1] * 8]


def test_a_result_may_be_changed_in_place():
    _, graph, arrays = case(["weight", "bias"])
    expected = with_gradients(lambda **x: fused(graph, "sum", **x) * 2, arrays, "float64")
    assert_agree(
        with_gradients(lambda **x: fused(graph, "sum", **x).scale_(2), arrays, "float64"),
        expected,
        0,
    )


@pytest.mark.parametrize("reduce", [*REDUCTIONS, "symmetric"])
@pytest.mark.parametrize("size", [(0, 0), (4, 0), (0, 3), (300, 300)])
def test_a_graph_without_edges(reduce, size):
    arrays = {"x": np.ones((size[0], 8)), "weight": np.ones((8, 9)), "bias": np.arange(9.0)}
    found = with_gradients(partial(fused, Graph([[], []], size), reduce), arrays, "float32")
    assert_array_equal(found["result"], np.broadcast_to(arrays["bias"], (size[1], 9)))
    assert not found["x"].any()
    assert not found["weight"].any()


def test_on_a_device(device):
    _, graph, arrays = case(["weight", "root_weight", "bias", "edge_weight"])
    layer = partial(fused, reduce="symmetric", loop=1, activation="relu")
    expected = with_gradients(partial(layer, graph), arrays, "float32")
    assert_agree(
        with_gradients(partial(layer, graph.to(device)), arrays, "float32", place=device),
        expected,
        1e-5,
    )


@pytest.mark.parametrize("reduce", ["mean", "max", "symmetric"])
@pytest.mark.parametrize("weighted", ["", "edge_weight"])
def test_a_saved_function_takes_any_graph(reduce, weighted, tmp_path):
    index, _, arrays = case(f"weight root_weight {weighted}".split())

    def function(index, *tensors):
        return fused(index, reduce, loop=1, **dict(zip(arrays, tensors, strict=True)))

    specs = [InputSpec([2, None], "int64")]
    for name, array in arrays.items():
        rows = None if name in ("x", "edge_weight") else len(array)
        specs.append(InputSpec([rows, *array.shape[1:]], "float64"))
    wherry.jit.save(function, tmp_path / "f", specs)
    loaded, tensors = wherry.jit.load(tmp_path / "f"), [*map(wherry.to_tensor, arrays.values())]

    out = loaded(wherry.to_tensor(index), *tensors)

    assert_allclose(out.numpy(), oracle(index, 130, reduce, loop=1, **arrays), 1e-11, 1e-11)
    index[:, 0] = 130
    with pytest.raises(IndexError, match="130"):
        loaded(wherry.to_tensor(index), *tensors)


def test_each_allocation_may_fail():
    _, graph, arrays = case(["weight", "root_weight", "bias"], 40, 16, hub=1100)
    tensors = {
        name: wherry.to_tensor(a, "float32", stop_gradient=False) for name, a in arrays.items()
    }
    check_in_turn(lambda: wherry.grad(fused(graph, "mean", **tensors), [*tensors.values()]))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"x": (129, 24)}, r"x must have a row for each of 130 nodes, but has shape \[129, 24\]"),
        ({"x": (130, 2, 12)}, r"x must have shape \[sources, features\]"),
        ({"weight": (23, 20)}, r"weight must have shape \[features, width\], which is \[24, 20\]"),
        ({"root": (13, 9)}, "root must have a row for each of 130 targets"),
        ({"bias": (21,)}, r"bias must have shape \[width\]"),
        ({"edge_weight": (699,)}, "edge_weight must have a row for each of 700 edges"),
        ({"edge_weight": (700, 2)}, r"edge_weight must have shape \[edges\], not \[700, 2\]"),
    ],
)
def test_an_operand_of_the_wrong_shape_is_named(change, message):
    _, graph, arrays = case(["weight", "root", "root_weight", "bias"])
    arrays |= {name: np.ones(shape) for name, shape in change.items()}
    with pytest.raises(ValueError, match=f"aggregate: {message}"):
        fused(graph, "sum", **{name: wherry.to_tensor(a) for name, a in arrays.items()})


@pytest.mark.parametrize("reduce", REDUCTIONS)
@pytest.mark.parametrize(("shape", "dim"), [((40,), 0), ((40, 3, 2), 0), ((3, 40), -1)])
@pytest.mark.parametrize("size", [None, 12])
def test_scatter(reduce, shape, dim, size):
    index, arrays = np.arange(40) * 7 % 9 // 2 * 2, {"src": sample(shape)}

    def expected(src):
        return np.moveaxis(reduced(np.moveaxis(src, dim, 0), index, size or 9, reduce), 0, dim)

    run = partial(scatter, index=wherry.to_tensor(index), dim=dim, dim_size=size, reduce=reduce)
    found = with_gradients(run, arrays, "float64")
    assert_allclose(found["result"], expected(**arrays), 1e-12)
    check_slopes(expected, arrays, found)


def test_scatter_checks_its_index_and_its_size():
    src, index = wherry.ones([2, 3]), wherry.to_tensor([0, 4])
    assert scatter(src[:0], index[:0]).shape == [0, 3]
    with pytest.raises(IndexError, match="scatter: index 4"):
        scatter(src, index, dim_size=4)
    with pytest.raises(ValueError, match="scatter: dim_size .* not -1"):
        scatter(src, index, dim_size=-1)
    with pytest.raises(
        ValueError, match=r"scatter: src of shape \[2, 3\] must have a row for each"
    ):
        scatter(src, index[:1])


@pytest.mark.parametrize("reduce", ["max", "min"])
@pytest.mark.parametrize("weights", [None, [2.0, 2.0, 2.0, 1.0]])
def test_tied_messages_share_the_gradient(reduce, weights):
    x = wherry.to_tensor([[3.0], [3.0], [7.0]], stop_gradient=False)
    graph = Graph([[0, 0, 1, 2], [2, 2, 2, 0]], edge_weight=weights)
    scale = 2 if weights else 1

    (sent,) = wherry.grad(aggregate(x, graph, reduce), x)
    (scattered,) = wherry.grad(scatter(x, wherry.to_tensor([0, 0, 1]), reduce=reduce), x)

    assert_allclose(sent.numpy(), [[scale * 2 / 3], [scale / 3], [1]], 1e-6)
    assert_array_equal(scattered.numpy(), [[0.5], [0.5], [1]])
