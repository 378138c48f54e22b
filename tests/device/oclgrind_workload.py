"""Small calls that between them reach every kernel, for test_kernel_checks.py.

Oclgrind interprets a kernel, thousands of times more slowly than a device runs it. So a new kernel
gets a function here with the smallest shapes that take each of its paths, and more than one
work-group. Each function runs on the CPU and on the device, and what it yields must agree.
"""

import sys

import numpy as np
from numpy.testing import assert_allclose

import wherry
from wherry.nn import functional

STEPS = {}


def step(function):
    STEPS[function.__name__] = function
    return function


def normal(rng, *shape, dtype="float32"):
    return wherry.to_tensor(rng.standard_normal(shape).astype(dtype), stop_gradient=False)


def integers(rng, limit, *shape):
    return wherry.to_tensor(rng.integers(0, limit, shape))


def csr(rng, rows, columns):
    """A matrix with an empty row and a full one, and its values."""
    stored = rng.random((rows, columns)) < 0.02
    stored[1], stored[2] = False, True
    values = normal(rng, stored.sum())
    crows = np.r_[0, stored.sum(1).cumsum()]
    return wherry.sparse.sparse_csr_tensor(crows, stored.nonzero()[1], values, stored.shape), values


def with_gradients(out, *inputs):
    return out, *wherry.grad(out.square().sum(), inputs)


@step
def elementwise(rng):
    x, y = normal(rng, 30, 37), normal(rng, 37)
    yield wherry.tanh(x.T * y[:, None])
    yield x.astype("float16").astype("float32")
    yield wherry.complex(y, y).exp()
    yield integers(rng, 9, 5) // (integers(rng, 9, 5) + 1)
    yield wherry.concat([x.T, x.T[:, ::2]], 1)


@step
def random_numbers(rng):
    wherry.seed(0)
    yield from (wherry.rand([300]), wherry.randn([7]), wherry.randint(0, 9, [7]), wherry.arange(9))


@step
def reductions(rng):
    x = normal(rng, 2, 300, 3)
    yield from (x.sum(0), x.sum(1), x.sum(2), x.sum(), x.argmax(1), x.cumsum(1))
    yield normal(rng, 20000).argmax()


@step
def sorting(rng):
    yield normal(rng, 3, 200).argsort(1)


@step
def gathers_and_scatters(rng):
    index = wherry.to_tensor(rng.permutation(np.r_[rng.integers(0, 20, 40), np.full(300, 7)]))
    for width in (3, 8):
        x = normal(rng, 20, width)
        yield from with_gradients(wherry.gather(x, index), x)
    yield from with_gradients(wherry.take_along_axis(x, integers(rng, 8, 20, 6), 1), x)
    yield from with_gradients(wherry.gather_nd(x, integers(rng, 8, 5, 2)), x)
    yield wherry.geometric.send_u_recv(x, index[:30], index[30:60], "max")


@step
def windows(rng):
    x = normal(rng, 9, 11)
    yield from with_gradients(x.unfold(1, 3, 2), x)


@step
def dense_products(rng):
    yield normal(rng, 2, 17, 18) @ normal(rng, 2, 3, 18).transpose([0, 2, 1])


@step
def sparse_products(rng):
    a, values = csr(rng, 6, 600)
    for width in (3, 8):
        x = normal(rng, 600, width)
        yield from with_gradients(wherry.sparse.matmul(a, x), x, values)
    yield wherry.sparse.matmul(csr(rng, 5, 20)[0], csr(rng, 20, 9)[0]).to_dense()


@step
def new_patterns_and_indices(rng):
    values, x = normal(rng, 2100), normal(rng, 300, 1)
    a = wherry.sparse.sparse_coo_tensor(rng.integers(0, 300, (2, 2100)), values, [300, 300])
    yield from with_gradients(wherry.sparse.matmul(a, x), x)


@step
def softmaxes(rng):
    labels = integers(rng, 20, 40)
    for x in normal(rng, 40, 20), normal(rng, 2, 20, 3):
        yield from with_gradients(functional.softmax(x, 1), x)
    x = normal(rng, 40, 20)
    yield from with_gradients(functional.cross_entropy(x, labels, x[0].detach().abs()), x)
    a, values = csr(rng, 30, 1100)
    yield from with_gradients(wherry.sparse.nn.functional.softmax(a).values(), values)


@step
def norms(rng):
    x, weight, bias = normal(rng, 70, 4, 3), normal(rng, 4), normal(rng, 4)
    yield from with_gradients(functional.group_norm(x, 2, weight=weight, bias=bias), x, weight)
    x = normal(rng, 8200, 1)  # in parts
    running = wherry.zeros([1]), wherry.ones([1])
    yield from with_gradients(functional.batch_norm(x, *running, training=True) * x, x)
    x = normal(rng, 300, 4)
    yield from with_gradients(functional.layer_norm(x, 4, weight, bias), x, weight)


@step
def attention(rng):
    edges, x, attr = integers(rng, 5, 2, 150), normal(rng, 5, 2, 4), normal(rng, 150, 2)
    options = {"weight": normal(rng, 2, 4), "edge_attr": attr, "attr_weight": normal(rng, 2, 2, 4)}
    out = wherry.graph.attention(x, x, x, edges, "gatv2", **options)
    yield from with_gradients(out, x, *options.values())


@step
def adam(rng):
    weight = wherry.create_parameter([300], "float32")
    weight.set_value(normal(rng, 300))
    weight.square().sum().backward()
    wherry.optimizer.Adam(0.1, parameters=[weight]).step()
    yield weight


@step
def eigenproblems(rng):
    yield wherry.linalg.pca_lowrank(normal(rng, 6, 3), 3)[1]


def results(name, place):
    wherry.set_device(place)
    return [result.numpy() for result in STEPS[name](np.random.default_rng(0))]


if __name__ == "__main__":
    assert "Oclgrind" in wherry.device.get_device_name("xpu:0")
    for name in sys.argv[1:] or STEPS:
        print(f"in {name}:", file=sys.stderr, flush=True)
        for found, expected in zip(results(name, "xpu:0"), results(name, "cpu"), strict=True):
            assert_allclose(found, expected, rtol=1e-3, atol=1e-3, err_msg=name)
