"""Awkward graphs, and comparisons of a layer's results and gradients."""

import numpy as np

import wherry


def awkward(sources, targets, edges, hub=0, seed=0):
    """Return an edge_index in no order, with parallel edges, loops and nodes without edges.

    A `hub` is a number of further edges into node 1, and as many out of node 0.
    """
    rng = np.random.default_rng(seed)
    index = rng.integers(0, [[max(sources - 2, 1)], [max(targets - 2, 1)]], (2, edges + 2 * hub))
    index[1, :hub], index[0, hub : 2 * hub] = 1, 0
    index[:, -3:] = index[:, -6:-3]
    index[:, -9:-6] = [0, 2, 2]
    return index[:, rng.permutation(index.shape[1])]


def communities(nodes, seed=0):
    """Return edges for which a better order of the rows exists."""
    rng = np.random.default_rng(seed)
    sources = rng.integers(0, nodes, 8 * nodes)
    targets = np.minimum(sources // 40 * 40 + rng.integers(0, 40, len(sources)), nodes - 1)
    return rng.permutation(nodes)[np.stack([sources, targets])]


def with_gradients(function, arrays, dtype, constant=(), place=None, seed=5):
    """Return the result of a function of named operands, and the gradients of a weighted sum."""
    operands = {
        name: wherry.to_tensor(array, dtype, place, stop_gradient=name in constant)
        for name, array in arrays.items()
    }
    wherry.seed(seed)
    out = function(**operands)
    pull = np.random.default_rng(seed).uniform(-1, 1, out.shape)
    (out * wherry.to_tensor(pull, dtype, place)).sum().backward()
    gradients = {name: x.grad.numpy() for name, x in operands.items() if name not in constant}
    return {"result": out.numpy(), **gradients}


def check_slopes(oracle, arrays, found, seed=5):
    """Compare each gradient from `with_gradients` with the oracle's slope in a random direction."""
    pull = np.random.default_rng(seed).uniform(-1, 1, found["result"].shape)
    for name in found.keys() - {"result"}:
        way = np.random.default_rng(1).normal(size=arrays[name].shape)
        high, low = (oracle(**{**arrays, name: arrays[name] + h * way}) for h in (1e-7, -1e-7))
        slope = ((high - low) * pull).sum() / 2e-7
        np.testing.assert_allclose((found[name] * way).sum(), slope, 1e-4, 1e-5, err_msg=name)


def assert_agree(found, expected, tolerance):
    assert found.keys() == expected.keys()
    for name, value in expected.items():
        scale = max(np.abs(value).max(initial=0), 1)
        np.testing.assert_allclose(found[name], value, 0, tolerance * scale, err_msg=name)
