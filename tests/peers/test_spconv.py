"""Sparse convolution and its inverse beside spconv's CPU build."""

import numpy as np
import pytest
import torch
from conftest import unavailable
from numpy.testing import assert_allclose, assert_array_equal

import wherry
from wherry import sparse


@pytest.fixture
def spconv():
    """On one thread, since its convolutions give wrong values on more."""
    try:
        import spconv.pytorch
    except ModuleNotFoundError:
        unavailable("spconv has no wheel for this platform")
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield spconv.pytorch
    torch.set_num_threads(threads)


@pytest.mark.parametrize(
    ("size", "window"),
    [
        ((3, 3), {"stride": 2, "padding": 1}),
        ((2, 3), {"stride": [3, 2]}),
        ((3, 3), {"dilation": 2, "padding": 1}),
        ((2, 2, 2), {"stride": 2}),
        ((3, 3, 3), {"stride": 2, "padding": 1}),
        ((3, 1, 3), {"stride": [2, 1, 2], "padding": [0, 0, 1]}),
    ],
)
def test_down_across_and_back(spconv, size, window):
    random, rank = np.random.default_rng(0), len(size)
    shape = [2, 13, 14, 15][: 1 + rank]
    indices = random.permutation(np.argwhere(random.random(shape) < 0.2)).astype("int32")
    values = random.normal(size=(len(indices), 3)).astype("float32")
    ours = fine = sparse.sparse_coo_tensor(indices.T, values, [*shape, 3])
    theirs = spconv.SparseConvTensor(torch.tensor(values), torch.tensor(indices), shape[1:], 2)
    layers = [
        ("conv", "SparseConv", (3, 5, size), "down", window),
        ("subm_conv", "SubMConv", (5, 4, 3), "across", {}),
        ("inverse_conv", "SparseInverseConv", (4, 2, size), "down", {}),
    ]
    for name, their_name, sizes, key, options in layers:
        layer = getattr(spconv, f"{their_name}{rank}d")(*sizes, indice_key=key, **options)
        weight, bias = (
            wherry.to_tensor(x.detach().numpy()) for x in (layer.weight.movedim(0, -1), layer.bias)
        )
        options = {"like": fine, **window} if name == "inverse_conv" else options
        ours = getattr(sparse.nn.functional, f"{name}{rank}d")(ours, weight, bias=bias, **options)
        theirs = layer(theirs)
        order = np.lexsort(theirs.indices.numpy().T[::-1])
        assert ours.shape[1:-1] == list(theirs.spatial_shape)
        assert_array_equal(ours.indices().numpy().T, theirs.indices[order])
        assert_allclose(ours.values().numpy(), theirs.features.detach()[order], atol=1e-5)
