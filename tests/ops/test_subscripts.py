"""x[...] and x[...] = value against NumPy, on random keys and in every layout.

Unlike NumPy's, integers act before the other subscripts.
"""

import numpy as np
import pytest
from oracle import array, assert_equal, layout_of, sparse_tensor, tensor, thinned, whole

import wherry
from wherry import sparse

LAYOUTS = ["dense", "strided", "coo", "csr", "hybrid", "repeated"]


def made(values, layout):
    if layout == "strided":
        return tensor(values.T).T
    if layout == "hybrid":
        return tensor(values).to_sparse_coo(1)
    if layout == "repeated":
        where = np.tile(np.argwhere(values)[::-1].T, 2)
        return sparse.sparse_coo_tensor(where, values[*where] / 2, values.shape)
    return tensor(values) if layout == "dense" else sparse_tensor(values, layout)


def random_key(rng, shape):
    """Return a key that NumPy mostly accepts."""
    key, sizes, length = [], list(shape), rng.integers(4)
    while sizes and rng.random() < 0.9:
        size, kind = sizes[0], rng.integers(10)
        if kind == 0:
            key.append([None, None, True, False][rng.integers(4)])
        elif kind == 1 and not any(item is ... for item in key):
            key.append(...)
            del sizes[: rng.integers(len(sizes) + 1)]
        elif kind == 2:
            key.append(rng.random(sizes[: rng.integers(1, 3)]) < 0.5)
            del sizes[: key[-1].ndim]
        else:
            del sizes[0]
            if kind < 6 or size == 0:
                ends = (None if rng.random() < 0.5 else int(rng.integers(-5, 6)) for _ in "ab")
                key.append(slice(*ends, [None, 2, -1, -2][rng.integers(4)]))
            else:
                index = rng.integers(-size, size, [(), (length,), (length,), (2, 1)][kind - 6])
                key.append([index, index.tolist(), index.astype("int32")][rng.integers(3)])
    return tuple(key)


def for_numpy(values, key):
    """Return the key of index arrays that selects what `key` does when its integers act first."""
    values[key]  # for its errors
    integers, others = [], []
    for item in key:
        array = np.asarray(item)
        if array.dtype.kind == "i" and array.ndim == 0:
            integers.append(int(item))
        elif item is ...:
            integers, others = [*integers, ...], [*others, ...]
        else:
            axes = 0 if item is None else array.ndim if array.dtype == bool else 1
            integers, others = [*integers, *[slice(None)] * axes], [*others, item]
    return tuple(np.asarray(at[*integers])[*others] for at in np.indices(values.shape))


def cases(layout, count):
    rng = np.random.default_rng(LAYOUTS.index(layout))
    for seed in range(count):
        rank = rng.integers(2, 4) if layout == "csr" else rng.integers(1, 5)
        shape = tuple(rng.choice(5, rank, p=[0.03, 0.17, 0.3, 0.3, 0.2]).tolist())
        yield thinned(whole(shape, seed=seed), 0.7, seed), random_key(rng, shape), rng


def stored_part(gradient, x):
    """Return the part of a dense gradient that a tensor like `x` takes."""
    return gradient if x.is_dense() else gradient * array(wherry.sparse.full_like(x.detach(), 1))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_reading_with_random_keys(layout):
    for values, key, _ in cases(layout, 250):
        x = made(values, layout).detach()
        x.stop_gradient = False
        try:
            plain = for_numpy(values, key)
        except IndexError:
            with pytest.raises(ValueError):
                x[key]
            continue
        out, expected = x[key], values[plain]
        assert_equal(out, expected)
        weights, gradient = whole(np.shape(expected), seed=1), np.zeros_like(values)
        np.add.at(gradient, plain, weights)
        out.to_dense().backward(tensor(weights))
        assert_equal(x.grad, stored_part(gradient, x))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_writing_with_random_keys(layout):
    for values, key, rng in cases(layout, 250):
        x = made(values, layout)
        before = layout_of(x)
        try:
            shape = np.shape(values[plain := for_numpy(values, key)])
        except IndexError:
            with pytest.raises(ValueError):
                x[key] = 1
            assert_equal(x, values)
            continue
        kind = rng.integers(6)
        if kind >= 4:
            shape = [1 if rng.random() < 0.3 else n for n in shape[rng.integers(len(shape) + 1) :]]
        new = [0, 7][kind] if kind < 2 else whole(shape, seed=2)
        x[key] = new if kind < 2 else made(new, "coo" if kind % 2 and shape else "dense")
        values[plain] = new
        assert_equal(x, values)
        assert layout_of(x) == before


@pytest.mark.parametrize("layout", ["dense", "coo", "csr"])
def test_only_what_survives_a_write_gets_a_gradient(layout):
    for values, key, rng in cases(layout, 150):
        try:
            shape = np.shape(values[plain := for_numpy(values, key)])
        except IndexError:
            continue
        x = made(values, layout)
        new = made(whole(shape, seed=2), "coo" if shape and rng.random() < 0.5 else "dense")
        x.stop_gradient = new.stop_gradient = False
        out, weights = x.clone(), whole(values.shape, seed=3)
        out[key] = new
        out.to_dense().backward(tensor(weights))
        source = np.full(values.shape, -1)
        source[plain] = np.arange(new.size).reshape(shape)
        taken = np.bincount(source[source >= 0], weights[source >= 0], new.size).reshape(shape)
        assert_equal(x.grad, stored_part(weights * (source < 0), x))
        assert_equal(new.grad, stored_part(taken, new))


def test_a_value_may_overlap_its_place():
    x = wherry.arange(4)
    x[[3, 2, 1, 0]] = x
    assert_equal(x, [3, 2, 1, 0])
    x[x] = x + 10
    assert_equal(x, [10, 11, 12, 13])
    x[1:] = x[:-1]
    assert_equal(x, [10, 10, 11, 12])
    x = tensor([1, 2, 0])
    assert_equal(x.index_add_(x, 0, x), [1, 3, 2])


def test_a_write_through_a_view_reaches_its_base():
    x = wherry.zeros([2, 3])
    x[1][[0, 2]] = 5
    x.T[tensor([False, True, False])] += 1
    assert_equal(x, [[0, 1, 0], [5, 1, 5]])
