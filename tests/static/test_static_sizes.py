"""Unknown sizes as symbols, and what a saved program refuses. Eager mode is the oracle."""

import itertools
import math

import numpy as np
import pytest
from oracle import (
    LAYOUTS,
    array,
    assert_close,
    assert_equal,
    layout_of,
    sample,
    sparse_tensor,
    tensor,
    thinned,
)
from programs import building, run

import wherry
from wherry import geometric, jit, nn, sparse, static
from wherry.static import InputSpec


def written(x, key, value):
    x = x * 1
    x[key] = value
    return x


def ring(n):
    return wherry.stack([wherry.arange(n), (wherry.arange(n) + 1) % n])


# Of x, whose first size n is at least 2, and of m, another size that is at most n.
USES = {
    "mean": lambda x, n, m: x[x > 0].sum() / x[x > 0].shape[0],
    "arithmetic": lambda x, n, m: x * (2 * n - m) / n**0.5 + (n // m) % 2 - 1 / n + n**-1 + abs(-m),
    "weak": lambda x, n, m: (n * 0.5) * x.astype("float16").sum() + m,
    "compared": lambda x, n, m: wherry.where(m > wherry.arange(n)[:, None], x, n),
    "size": lambda x, n, m: x.sum() / x.size + wherry.numel(x),
    "head": lambda x, n, m: x[:m],
    "tail": lambda x, n, m: x[-m:, 1:],
    "backwards": lambda x, n, m: x[m::-1][..., None, : m - 1],
    "step": lambda x, n, m: x[::m] + x[::-m].sum(),
    "position": lambda x, n, m: x[m - 1] + x[-m, [0, 1, 1]] + x[wherry.shape(x)[0] - 1],
    "slice": lambda x, n, m: wherry.slice(x, [0], [1], [m]),
    "write": lambda x, n, m: written(written(x, slice(m), x[-m:]), (n - 1, slice(1, m)), n),
    "arange": lambda x, n, m: x[:, 0] * wherry.arange(m, m + n).astype(x.dtype),
    "full": lambda x, n, m: wherry.full([m, n], n, x.dtype) @ x + wherry.zeros(m, 3, dtype=x.dtype),
    "eye": lambda x, n, m: wherry.eye(m, n, x.dtype) @ x,
    "shape": lambda x, n, m: wherry.ones(wherry.shape(x), x.dtype) * x * wherry.shape(x)[0],
    "to_tensor": lambda x, n, m: x * wherry.to_tensor([2, n, m]).astype(x.dtype),
    "random": lambda x, n, m: x + (wherry.rand([n, 3], x.dtype) + wherry.randn([n, 1], x.dtype)),
    "randint": lambda x, n, m: x[wherry.randint(0, 2, [m])],
    "reshape": lambda x, n, m: x.reshape([-1, n]).reshape(n, -1, 1).reshape([0, x.size // n]),
    "expand": lambda x, n, m: x.expand([m, -1, 3]),
    "split": lambda x, n, m: wherry.split(x, [m, -1])[1].sum() - wherry.split(x, [n - m, m])[1],
    "out_size": lambda x, n, m: geometric.send_u_recv(x, *ring(m), out_size=m),
    "coo": lambda x, n, m: sparse.sparse_coo_tensor(ring(n), x[:, 0], [n, n]) @ x,
    "csr": lambda x, n, m: (
        sparse.sparse_csr_tensor(wherry.arange(n + 1), ring(n)[1], x[:, 0], [n, n]) @ x
    ),
    "sparse rows": lambda x, n, m: x.to_sparse_csr()[:m],
    "sparse eye": lambda x, n, m: sparse.eye(m, n, x.dtype, "csr") @ x,
    "nnz": lambda x, n, m: x / nn.functional.relu(x).to_sparse_coo().nnz(),
    "powers": lambda x, n, m: x * 2**-n + m ** (n - 4) + 2**m,
    "isinstance": lambda x, n, m: x / (n if isinstance(n, int) and isinstance(n / 2, float) else 1),
    "draws": lambda x, n, m: (
        x[wherry.randint(0, n, [m])] * wherry.normal(0, 1 / n, [3]).astype(x.dtype)
    ),
    "randperm": lambda x, n, m: x[wherry.randperm(n)],
    "topk": lambda x, n, m: x.topk(m, 0)[0],
    "bincount": lambda x, n, m: wherry.bincount(wherry.arange(m) // 2, x[:m, 0], n),
    "diags": lambda x, n, m: sparse.diags(x[:, 0]) @ sparse.diags([x[1:, 1], 2.0], [1, -1], (n, n)),
    "squeeze": lambda x, n, m: x[:, None].squeeze(),
}


@pytest.mark.parametrize("use", USES.values(), ids=USES)
def test_a_size_stands_for_each_runs_own(use, tmp_path):
    def function(x, seeds):
        return use(x, x.shape[0], seeds.shape[0])

    specs = [InputSpec([None, 3], "float64"), InputSpec([None, 1], "int64")]
    jit.save(function, tmp_path / "model", specs)
    for n, m in (5, 2), (4, 4), (2, 1):
        found = []
        for way in (function, jit.load(tmp_path / "model")):
            wherry.seed(0)
            x = tensor(sample((n, 3)), grad=True)
            y = way(x, wherry.zeros([m, 1], "int64"))
            y.to_dense().square().sum().backward()
            found.append((y.dtype, layout_of(y), array(y), array(x.grad)))
        assert found[0][:2] == found[1][:2]
        for saved, eager in zip(found[1][2:], found[0][2:], strict=True):
            assert saved.shape == eager.shape
            np.testing.assert_allclose(saved, eager, 1e-12)


def test_a_size_equals_minus_one_and_itself():
    with building():
        x = static.data("x", [None, 2, 3])
        n = x.shape[0]
        assert x.shape == [-1, 2, 3] and n == -1 and x.size == -1 and -1 in x.shape
        assert (x * 2).shape == x.shape == wherry.zeros([n, 2, 3]).shape
        assert x.reshape([n, -1]).shape == [n, 6]
        assert (x.size, n * 2, x.reshape([-1, 6]).shape[0]) == (x.size, n * 2, n)
        assert str(x.shape) == "[-1, 2, 3]"
        assert static.data("y", x.shape).shape == [-1, 2, 3]
        assert wherry.shape(x).shape == [3]
    assert wherry.shape(wherry.ones([4, 5]).to_sparse_csr()).tolist() == [4, 5]
    assert wherry.shape(wherry.ones([])).shape == [0]


@pytest.mark.parametrize(
    "read",
    [
        *(int, float, bool, range, round, hash, math.sqrt, np.zeros, np.float32),
        lambda n: n > 0,
        lambda n: n == 3,
        lambda n: n - 1 == -1,
        lambda n: n == static.data("y", [-1]).shape[0],
        lambda n: max(n, 1),
        lambda n: [0] * n,
        lambda n: [0, 1][:n],
        lambda n: nn.functional.dropout(wherry.ones([3]), 1 / n),
        lambda n: nn.Linear(n, 2),
    ],
)
def test_python_cannot_read_a_size(read):
    with (
        building(),
        pytest.raises((RuntimeError, TypeError, ValueError), match="size|variable|sequence"),
    ):
        read(static.data("x", [-1]).shape[0])


@pytest.mark.parametrize(
    ("use", "text"),
    [
        (lambda x: x[x.shape[0]], "index 1"),
        (lambda x: wherry.zeros([x.shape[0] - 2]), "size cannot be -1"),
        (lambda x: x.reshape([x.shape[0], 2]), "cannot take shape"),
        (lambda x: x.squeeze(), "name the axes"),
    ],
)
def test_a_size_that_turns_out_wrong_is_an_error(use, text):
    with building() as program:
        y = use(static.data("x", [-1], "float64"))
    with pytest.raises(ValueError, match=text):
        run(program, {"x": np.ones(1)}, y)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("way", ["spec", "example", "static"])
def test_a_sparse_input_may_have_any_size(layout, way, tmp_path):
    def function(a, x):
        return a @ x / a.shape[1]

    specs = [InputSpec([None, None], "float64", layout=layout), InputSpec([None, 2], "float64")]
    if way == "spec":
        jit.save(function, tmp_path / "model", specs)
    elif way == "example":
        traced = jit.to_static(function, [InputSpec([None, None], "float64"), specs[1]])
        traced(sparse_tensor(np.eye(2), layout), np.eye(2))
        jit.save(traced, tmp_path / "model")
    else:
        with building():
            a = static.data("a", [None, None], "float64", layout=layout)
            x = static.data("x", [None, 2], "float64")
            static.save_inference_model(tmp_path / "model", [a, x], function(a, x))
    for shape in (3, 4), (6, 5):
        a, x = thinned(sample(shape)), sample((shape[1], 2))
        assert_close(jit.load(tmp_path / "model")(sparse_tensor(a, layout), x), a @ x / shape[1])


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_fetched_result_is_read_in_static_mode(layout):
    with building() as program:
        x = static.data("x", [2, 2], "float64")
        y = x.to_sparse_csr() if layout == "csr" else x.to_sparse_coo()
        a, dense = run(program, {"x": np.diag([1.0, 2])}, [y, x])
        listing = repr(program)
        assert a.values().numpy().tolist() == [1, 2]
        assert (a.cols() if layout == "csr" else a.indices()[1]).tolist() == [0, 1]
        assert wherry.stack([a.to_dense(), dense]).sum().item() == 6
        assert repr(program) == listing
        (product,) = run(program, {"x": np.ones((2, 2))}, a @ x)
    assert_equal(product, [[1, 1], [2, 2]])


def test_a_program_writes_through_aliases_of_a_held_tensor():
    buffer, w = wherry.zeros([2, 2]), nn.Parameter([1.0, 1.0])
    with building() as program:
        x, i = static.data("x", [2]), static.data("i", [], "int64")
        row, before = buffer[0], buffer + w
        buffer[i][1] = x[0]
        w.detach().add_(x)
        after = row + w
    feed = {"x": [5, 6], "i": 0}
    for found, expected in zip(run(program, feed, [before, after]), (1, [6, 12]), strict=True):
        assert (array(found) == expected).all()
    assert_equal(buffer + w, [[6, 12], [6, 7]])


def test_a_write_through_a_variables_alias_is_refused():
    with building():
        x = static.data("x", [2]) * 1
        x.detach().add_(1)
        with pytest.raises(RuntimeError, match="another view"):
            x + 1


COUNT = itertools.count()


class Stateful(nn.Layer):
    def __init__(self, change):
        super().__init__()
        self.register_buffer("h", wherry.ones([1]))
        self.change, self.history = change, [wherry.ones([1])]

    def forward(self, x):
        self.change(self, x)
        return x + self.h + self.history[0]


@pytest.mark.parametrize(
    ("change", "text"),
    [
        (lambda layer, x: layer.h.add_(x), "changed in place"),
        (lambda layer, x: layer.h[:1].detach().zero_(), "changed in place"),
        (lambda layer, x: setattr(layer, "h", layer.h + x), "buffer 'h'"),
        (lambda layer, x: layer.history.append(layer.history.pop() + x), "keeps state"),
        (
            lambda layer, x: layer.history.insert(0, wherry.ones([1]) * len(layer.history)),
            "keeps state",
        ),
        (
            lambda layer, x: layer.history.insert(0, wherry.to_tensor([1.0 * next(COUNT)])),
            "keeps state",
        ),
        (lambda layer, x: x.zero_(), "input 'x'"),
    ],
)
def test_saving_refuses_state_and_leaves_the_layer_as_it_was(change, text, tmp_path):
    layer = Stateful(change)
    with pytest.raises(ValueError, match=f"save: .*{text}"):
        jit.save(layer, tmp_path / "model", [InputSpec([1], stop_gradient=True)])
    assert (layer.h.item(), [x.item() for x in layer.history]) == (1, [1])
    assert not list(tmp_path.iterdir())


def test_saving_leaves_no_variable_in_the_layer(tmp_path):
    layer = Stateful(lambda layer, x: setattr(layer, "last", (x * 2, x.shape[0])))
    jit.save(layer, tmp_path / "model", [InputSpec([None])])
    assert not hasattr(layer, "last")
    assert jit.load(tmp_path / "model")(wherry.ones([1])).item() == 3


def test_a_layer_may_build_and_cache_at_its_first_call(tmp_path):
    class Lazy(nn.Layer):
        inner = cache = None

        def forward(self, x):
            if self.inner is None:
                self.inner, self.gate = nn.Linear(x.shape[1], 2), nn.LeakyReLU(0.5)
            if self.cache is None:
                self.cache = self.inner.weight.tanh()
            return self.gate(self.inner(x)) + x @ self.cache

    layer, x = Lazy(), wherry.randn([4, 3])
    jit.save(layer, tmp_path / "model", [InputSpec([None, 3])])
    loaded = jit.load(tmp_path / "model")
    assert_close(loaded(x), layer(x).numpy(), "float32")
    assert {p.name for p in loaded.parameters()} == {p.name for p in layer.parameters()}


def test_a_saved_batch_norm_uses_the_statistics_that_eval_mode_does(tmp_path):
    x = tensor(sample((5, 2), "float32") + 3)
    ordinary, own = nn.BatchNorm1D(2), nn.BatchNorm1D(2, use_global_stats=False)
    jit.save(lambda x: (ordinary(x), own(x)), tmp_path / "model", [InputSpec([None, 2])])
    assert ordinary.training and own.training
    for found, layer in zip(jit.load(tmp_path / "model")(x), (ordinary, own), strict=True):
        assert_close(found, array(layer.eval()(x)), "float32")


def test_an_inference_model_needs_no_write_that_it_leaves_out(tmp_path):
    count = wherry.zeros([1])
    with building():
        x = static.data("x", [1])
        before = x + count
        count.add_(1)
        static.save_inference_model(tmp_path / "model", x, before)
        with pytest.raises(ValueError, match="save_inference_model: .*changed in place"):
            static.save_inference_model(tmp_path / "model", x, x + count)


def test_a_position_in_a_tensor_gives_a_view():
    m = wherry.zeros([2, 2])
    for i in wherry.arange(2):
        m[i][i] = 1
    m[wherry.to_tensor(-1, "int8")][0] = 5
    assert_equal(m, [[1, 0], [5, 1]])
