"""Bags of embeddings against loops in NumPy, and row-wise Adagrad against its formula."""

from contextlib import nullcontext

import numpy as np
import pytest
from fault_injection import check_in_turn
from numpy.testing import assert_allclose, assert_array_equal
from switches import composing, threads

import wherry
from wherry import _C, nn, optimizer, to_tensor
from wherry.nn import functional as F
from wherry.static import InputSpec

MODES = ["sum", "weighted", "mean", "max"]


def case(rows=50, width=19, sizes=(0, 3, 1, 0, 40, 2, 0), seed=0):
    """Ids repeat, and the table has ties; its values are exact in 16 bits."""
    rng = np.random.default_rng(seed)
    ids = (rows * rng.random(sum(sizes)) ** 3).astype("int64")
    return {
        "ids": ids,
        "starts": np.cumsum([0, *sizes]),
        "table": rng.integers(-8, 8, (rows, width)) / 4,
        "scales": rng.integers(-8, 8, len(ids)) / 4,
        "pull": rng.integers(-8, 8, (len(sizes), width)) / 4,
    }


def oracle(mode, padding, ids, starts, table, scales, pull):
    out, table_grad, scales_grad = map(np.zeros_like, (pull, table, scales))
    for bag, columns in enumerate([np.arange(table.shape[1])] * len(out)):
        own = np.arange(starts[bag], starts[bag + 1])
        if len(own := own[ids[own] != padding]) == 0:
            continue
        rows = table[ids[own]]
        if mode == "max":
            out[bag] = rows.max(0)
            table_grad[ids[own][rows.argmax(0)], columns] += pull[bag]
            continue
        factors = {"sum": 1, "mean": 1 / len(own), "weighted": scales[own]}[mode] * np.ones(
            len(own)
        )
        out[bag] = factors @ rows
        np.add.at(table_grad, ids[own], np.outer(factors, pull[bag]))
        scales_grad[own] = rows @ pull[bag]
    return [out, table_grad, scales_grad][: 3 if mode == "weighted" else 2]


def bagger(mode, padding=None, sparse=False):
    def bag(ids, starts, table, scales):
        options = (
            {"mode": "sum", "per_sample_weights": scales} if mode == "weighted" else {"mode": mode}
        )
        return F.embedding_bag(
            ids,
            table,
            starts,
            sparse=sparse,
            include_last_offset=True,
            padding_idx=padding,
            **options,
        )

    return bag


def run(bag, dtype, place, ids, starts, table, scales, pull):
    table, scales = (to_tensor(x, dtype, place, stop_gradient=False) for x in (table, scales))
    out = bag(to_tensor(ids, place=place), to_tensor(starts, "int32", place), table, scales)
    out.backward(to_tensor(pull, dtype, place))
    return [x for x in (out, table.grad, scales.grad) if x is not None]


def check(found, expected, tolerance):
    for x, wanted in zip(found, expected, strict=False):
        scale = np.abs(np.nan_to_num(wanted, posinf=0, neginf=0)).max(initial=1)
        assert_allclose(x.to_dense().cpu().astype("float64").numpy(), wanted, 0, tolerance * scale)
    assert len(found) >= len(expected)


@pytest.mark.kernel
@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("padding", [None, 0])
@pytest.mark.parametrize("mode", MODES)
def test_bags_and_their_gradients(mode, padding, sparse):
    for arrays in case(), case(7, 1), case(sizes=(0, 0)), case(sizes=()), case(1, 70):
        expected = oracle(mode, padding, **arrays)
        for dtype, tolerance in ("float64", 1e-13), ("float32", 1e-6), ("bfloat16", 5e-3):
            for way in nullcontext, composing:
                with way():
                    found = run(bagger(mode, padding, sparse), dtype, None, **arrays)
                check(found, expected, tolerance)
                assert found[0].dtype == found[1].dtype == getattr(wherry, dtype)
                assert found[1].is_sparse() == sparse
                if sparse:
                    read = sorted(set(arrays["ids"].tolist()) - {padding})
                    assert found[1].indices().tolist() == [read]


@pytest.mark.parametrize("rows", [3, 70_001])
@pytest.mark.parametrize("mode", MODES)
def test_many_ids_give_the_same_bits_on_any_threads(mode, rows):
    arrays = case(rows, 8, [*range(250), 5000, 0])
    results = []
    for count in 1, 3:
        with threads(count):
            results.append(run(bagger(mode, 2, True), "float32", None, **arrays))
    check(results[0], oracle(mode, 2, **arrays), 1e-5)
    for a, b in zip(*results, strict=True):
        assert a.to_dense().numpy().tobytes() == b.to_dense().numpy().tobytes()


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("mode", MODES)
def test_bags_on_a_device(mode, sparse, device):
    arrays = case()
    found = run(bagger(mode, 0, sparse), "float32", device, **arrays)
    check(found, oracle(mode, 0, **arrays), 1e-5)
    assert found[0].place == found[1].place == device


@pytest.mark.kernel
@pytest.mark.parametrize("way", [nullcontext, composing])
def test_a_maximum_keeps_nan_and_infinities(way):
    arrays = case(4, 3, [4])
    arrays["ids"] = np.arange(4)
    arrays["table"] = np.array([[1, np.nan, 5, np.nan], [-np.inf] * 4, [0, 1, np.inf, 2]]).T
    with way():
        check(run(bagger("max"), "float32", None, **arrays), oracle("max", None, **arrays), 0)


@pytest.mark.parametrize(("padding", "sparse"), [(None, False), (0, True)])
@pytest.mark.parametrize("mode", MODES)
def test_a_saved_program_takes_bags_of_any_size(mode, padding, sparse, tmp_path):
    kinds = ([None], "int64"), ([None], "int32"), ([None, 19], "float64"), ([None], "float64")
    wherry.jit.save(bagger(mode, padding, sparse), tmp_path / "f", [InputSpec(*k) for k in kinds])
    loaded = wherry.jit.load(tmp_path / "f")
    for arrays in case(), case(9, sizes=(5, 0)):
        check(run(loaded, "float64", None, **arrays), oracle(mode, padding, **arrays), 1e-13)
    arrays["ids"][1] = 9
    with pytest.raises(IndexError, match=r"input\[1\] is 9"):
        run(loaded, "float64", None, **arrays)


@pytest.mark.parametrize("mode", ["mean", "max"])
def test_a_program_trains_as_eager_mode_does(mode):
    arrays, static = case(), wherry.static
    feed = {"ids": arrays["ids"], "starts": arrays["starts"][:-1]}

    def made():
        bag = nn.EmbeddingBag(50, 19, mode=mode, sparse=True, _weight=to_tensor(arrays["table"]))
        return bag, optimizer.RowWiseAdagrad(0.1, parameters=bag.parameters())

    (eager, eager_rule), (bag, rule) = made(), made()
    for _ in range(2):
        eager(*map(to_tensor, feed.values())).square().sum().backward()
        eager_rule.step()
        eager_rule.clear_grad()
    main, startup = static.Program(), static.Program()
    wherry.enable_static()
    try:
        with static.program_guard(main, startup):
            rule.minimize(
                bag(*(static.data(name, [None], "int64") for name in feed)).square().sum()
            )
        for _ in range(2):
            static.Executor().run(main, feed)
    finally:
        wherry.disable_static()
    assert np.abs(eager.weight.numpy() - arrays["table"]).max() > 0.1
    assert_allclose(bag.weight.numpy(), eager.weight.numpy(), 1e-12, 1e-12)


def test_the_three_ways_to_give_bags_agree():
    table, ids = to_tensor(case()["table"]), to_tensor([[1, 4, 4], [49, 0, 2]])
    expected = table.numpy()[ids.numpy()].mean(1)
    bag = nn.EmbeddingBag.from_pretrained(table)
    assert bag.weight.stop_gradient and wherry.graph.nn.EmbeddingBag is nn.EmbeddingBag
    assert_allclose(bag(ids).numpy(), expected, atol=1e-15)
    assert_allclose(bag(ids.T.clone().T).numpy(), expected, atol=1e-15)
    assert_allclose(bag(ids.flatten(), to_tensor([0, 3])).numpy(), expected, atol=1e-15)
    assert_array_equal(bag(ids[:, :0]).numpy(), np.zeros((2, 19)))
    assert_array_equal(nn.EmbeddingBag(5, 3, padding_idx=-2).weight[3].numpy(), 0)


def test_max_norm_and_scaling_by_frequency():
    table = to_tensor([[3.0, 4.0], [0.3, 0.4], [6.0, 8.0], [5.0, 0.0]], stop_gradient=False)
    ids = to_tensor([[0, 0, 3], [1, 0, 3]])
    out = F.embedding_bag(ids, table, max_norm=1, scale_grad_by_freq=True, padding_idx=3)
    out.sum().backward()
    assert_allclose(table.numpy(), [[0.6, 0.8], [0.3, 0.4], [6, 8], [1, 0]], 1e-6)
    assert_allclose(out.numpy(), [[0.6, 0.8], [0.45, 0.6]], 1e-6)
    assert_allclose(table.grad.numpy()[:, 0], [1.5 / 3, 0.5, 0, 0], 1e-6)


@pytest.mark.parametrize(
    ("mode", "dtype"), [("sum", "float32"), ("sum", "float16"), ("max", "float32")]
)
def test_a_sparse_step_costs_neither_the_table_nor_ids_by_width(mode, dtype):
    table = wherry.ones([200_000, 32], dtype)
    bag = nn.EmbeddingBag.from_pretrained(table, False, mode=mode, sparse=True)
    rule = optimizer.RowWiseAdagrad(0.1, parameters=bag.parameters())
    ids = (wherry.arange(20_000) % 100 * 1999).reshape([50, 400])
    for _ in range(2):
        _C.take_peak_bytes()
        held = _C.take_peak_bytes()
        bag(ids).sum().backward()
        rule.step()
        rule.clear_grad()
    assert _C.take_peak_bytes() - held < 20_000 * 32 * 4 / 2
    changed = (bag.weight != 1).any(1).nonzero().flatten()
    assert changed.tolist() == ids[0, : 100 if mode == "sum" else 2].tolist()


@pytest.mark.parametrize("mode", MODES)
def test_each_allocation_may_fail(mode):
    arrays = case()
    check_in_turn(lambda: run(bagger(mode, 0, True), "float32", None, **arrays))


@pytest.mark.parametrize(
    ("ids", "options", "error", "message"),
    [
        ([0, 5], {"offsets": [0]}, IndexError, r"input\[1\] is 5, but weight has 5 rows"),
        ([[0, 1], [-1, 1]], {}, IndexError, r"input\[1, 0\] is -1"),
        ([[2**32]], {}, IndexError, "is 4294967296"),
        ([0, 1], {}, ValueError, "needs offsets"),
        ([[0, 1]], {"offsets": [0]}, ValueError, "takes no offsets"),
        ([[[0]]], {}, ValueError, "1-D or 2-D"),
        ([[0.0]], {}, TypeError, "input must be int32 or int64"),
        ([0, 1], {"offsets": [1]}, ValueError, r"offsets\[0\] must be 0, not 1"),
        ([0, 1], {"offsets": [0, 2, 1]}, ValueError, r"offsets\[2\] is 1 after 2"),
        ([0, 1], {"offsets": [0, 3]}, ValueError, r"offsets\[1\] is 3, past the 2 ids"),
        ([0, 1], {"offsets": [[0]]}, ValueError, "offsets must be 1-D"),
        ([0, 1], {"offsets": np.zeros(0, int)}, ValueError, "offsets is empty"),
        ([0, 1], {"offsets": [0, 1], "include_last_offset": True}, ValueError, "ids, 2, not 1"),
        ([[0]], {"mode": "min"}, ValueError, "mode must be .* not 'min'"),
        ([[0]], {"padding_idx": 5}, ValueError, "padding_idx 5 is not one of 5 rows"),
        ([[0]], {"per_sample_weights": [[1.0]]}, ValueError, "need the mode 'sum', not 'mean'"),
        ([[0]], {"per_sample_weights": [1.0], "mode": "sum"}, ValueError, r"\[1, 1\], not \[1\]"),
        ([[0]], {"per_sample_weights": [[1]], "mode": "sum"}, TypeError, "weights is int64"),
    ],
)
def test_bad_input_is_named(ids, options, error, message):
    options = {
        k: to_tensor(v) if isinstance(v, list | np.ndarray) else v for k, v in options.items()
    }
    with pytest.raises(error, match=f"embedding_bag: .*{message}"):
        F.embedding_bag(to_tensor(ids), wherry.ones([5, 2]), **options)


@pytest.mark.kernel
@pytest.mark.parametrize("shape", [(), (5,), (4, 3), (3, 2, 600)])
def test_row_wise_adagrad_is_its_formula(shape):
    rng = np.random.default_rng(0)
    value, moment = rng.normal(size=shape), 0.5
    parameter = nn.Parameter(to_tensor(value))
    rule = optimizer.RowWiseAdagrad(0.3, 0.01, [parameter], 0.2, initial_accumulator_value=0.5)
    for grad in rng.normal(size=(3, *shape)):
        parameter.grad = to_tensor(grad)
        rule.step()
        grad = grad + 0.2 * value
        moment = moment + (grad**2).mean(tuple(range(1, len(shape))), keepdims=True)
        value = value - 0.3 * grad / (np.sqrt(moment) + 0.01)
    assert_allclose(parameter.numpy(), value, 1e-12)
    assert_allclose(rule.state_dict()["0.moment"].numpy(), moment.reshape(shape[:1]), 1e-12)


def trained(place, wrap=lambda step: step):
    arrays = case()
    table = to_tensor(arrays["table"], "float32", place)
    bag = nn.EmbeddingBag.from_pretrained(table, False, sparse=True, include_last_offset=True)
    rule = optimizer.RowWiseAdagrad(0.1, parameters=bag.parameters())

    @wrap
    def step(ids, starts):
        bag(ids, starts).square().sum().backward()
        rule.step()
        rule.clear_grad()

    for _ in range(3):
        step(*(to_tensor(arrays[name], place=place) for name in ("ids", "starts")))
    assert np.abs(bag.weight.numpy() - arrays["table"]).max() > 0.1
    return bag.weight.numpy()


def test_to_static_trains_as_eager_mode_does():
    assert_allclose(trained(None, wherry.jit.to_static), trained(None), atol=1e-5)


def test_a_device_trains_as_the_cpu_does(device):
    assert_allclose(trained(device), trained(None), atol=1e-5)
