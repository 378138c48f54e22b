"""Seeded random programs give the same values and gradients however they are run."""

import random

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import array, dtype_of, layout_of, positions, sample, tensor, thinned
from programs import building, run

import wherry
from wherry import jit, sparse, static
from wherry.nn import functional as F

N = 4
SHAPES = [(N, N), (N, N), (N, 1), (N,), ()]
DTYPES = ["float64", "float64", "float32", "float32", "float16", "int32", "complex128"]
INDEX = [2, 0, 2, 3]


def assigned(a, b):
    a = a * 1
    a[1] = b
    return a


# A step takes any two earlier results. One that eager mode refuses is left out of the program.
STEPS = [
    lambda a, b: a + b,
    lambda a, b: a - b,
    lambda a, b: a * b,
    lambda a, b: a / (b * b + 2),
    lambda a, b: a * 0.5,
    lambda a, b: -a,
    lambda a, b: a.tanh(),
    lambda a, b: a.sin(),
    lambda a, b: (a.abs() + 1).sqrt(),
    lambda a, b: F.relu(a),
    lambda a, b: F.softmax(a),
    lambda a, b: wherry.maximum(a, b),
    lambda a, b: wherry.where(a > b, a, b * 2),
    lambda a, b: a * (b > 0),
    lambda a, b: a.astype(b.dtype),
    lambda a, b: a + wherry.arange(N).astype(a.dtype).square(),
    lambda a, b: a.detach() * b,
    lambda a, b: a.sum(-1, keepdim=True),
    lambda a, b: a.mean(0),
    lambda a, b: a.max(),
    lambda a, b: a @ b.astype(a.dtype),
    lambda a, b: a.T,
    lambda a, b: a[::-1],
    lambda a, b: a[1],
    lambda a, b: a.diagonal(),
    lambda a, b: a.reshape([N, -1]),
    lambda a, b: wherry.concat([a[:1], b[1:]]),
    lambda a, b: a.index_select(wherry.to_tensor(INDEX)),
    lambda a, b: a.index_fill(wherry.to_tensor([1]), 0, 0.5),
    lambda a, b: a.diagonal_scatter(b),
    assigned,
    lambda a, b: F.relu(a).to_sparse_coo(2),
    lambda a, b: a.to_sparse_coo(1),
    lambda a, b: a.to_sparse_csr(),
    lambda a, b: sparse.sparse_coo_tensor([INDEX, [1, 3, 1, 0]], a, [N, N]),
    lambda a, b: a.to_dense(),
    lambda a, b: sparse.tanh(a.coalesce()),
    lambda a, b: sparse.mask_as(a, b),
    lambda a, b: sparse.masked_matmul(a, a, b),
    lambda a, b: a.values().sum(),
]


def draw(seed):
    """Return the inputs, their declared shapes, and a function that replays random steps."""
    rng = random.Random(seed)
    inputs, declared = {}, {}
    for i, shape in enumerate(SHAPES):
        dtype = rng.choice(DTYPES) if i else "float64"
        inputs[f"x{i}"] = tensor(thinned(sample(shape, dtype, seed=seed + i), 0.8, seed), dtype)
        declared[f"x{i}"] = [rng.choice([size, -1]) for size in shape]
    values, steps = list(inputs.values()), []
    while len(steps) < 25:
        step = rng.choice(STEPS), -rng.randint(1, 4), rng.randrange(len(values))
        try:
            values.append(step[0](values[step[1]], values[step[2]]))
        except (TypeError, ValueError, IndexError, AssertionError, NotImplementedError):
            continue
        steps.append(step)
    chosen = [-1, *rng.sample(range(len(values)), 4)]

    def function(*arguments):
        values = list(arguments)
        for step, a, b in steps:
            values.append(step(values[a], values[b]))
        outputs = [values[i] for i in chosen]
        parts = [(y.to_dense() if y.is_sparse() else y).real() for y in [arguments[0], *outputs]]
        return [*outputs, sum(part.astype("float64").sin().sum() for part in parts)]

    return inputs, declared, function


def leaves(inputs):
    for x in inputs:
        x.stop_gradient = dtype_of(x) == "int32"
    return [x for x in inputs if not x.stop_gradient]


def assert_same(found, expected, tolerance=0):
    assert [x is None for x in found] == [x is None for x in expected]
    for x, y in zip(found, expected, strict=True):
        if x is not None:
            assert (layout_of(x), x.dtype, x.shape) == (layout_of(y), y.dtype, y.shape)
            assert_allclose(array(x), array(y), 0, tolerance * (1 + np.abs(array(y)).max()))
            if x.is_sparse():
                assert_array_equal(positions(x), positions(y))


@pytest.mark.parametrize("seed", range(200))
def test_eager_static_optimised_and_traced_agree(seed):
    inputs, declared, function = draw(seed)
    wanted = leaves(inputs.values())
    outputs = function(*inputs.values())
    grads = wherry.grad(outputs[-1], wanted, allow_unused=True)

    with building() as program:
        variables = [static.data(name, declared[name], x.dtype) for name, x in inputs.items()]
        wanted_variables = leaves(variables)
        fetched = function(*variables)
        fetched += static.gradients(fetched[-1], wanted_variables)
    for optimize in (False, True):
        results = iter(run(program, inputs, [y for y in fetched if y is not None], optimize))
        assert_same([y if y is None else next(results) for y in fetched], [*outputs, *grads])

    # Merging two equal steps adds their gradients in another order, perhaps in float16.
    traced = jit.to_static(function)(*inputs.values())
    assert_same(traced, outputs)
    assert_same(wherry.grad(traced[-1], wanted, allow_unused=True), grads, 1e-2)
