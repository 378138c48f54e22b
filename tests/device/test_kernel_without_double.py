"""An OpenCL device without double precision, which a shim before the loader makes of any."""

import numpy as np
import pytest
from doubles import isolated, opencl_without_double
from numpy.testing import assert_allclose

import wherry
from wherry.nn import functional

pytestmark = pytest.mark.driver


@isolated(opencl_without_double)
def test_float64_is_refused_and_float32_still_works():
    x = wherry.to_tensor([1.0, 2.0], place="xpu")
    attempts = [
        ("float64", lambda: wherry.to_tensor(np.ones(2), place="xpu") * 2),
        ("float64", lambda: wherry.ones([2], "float64").to("xpu").sum()),
        ("float64", lambda: wherry.zeros([2], "float64", device="xpu")),
        ("float64", lambda: wherry.rand([2], "float64", device="xpu")),
        ("float64", lambda: x.astype("float64")),
        ("float64", lambda: x.sum(dtype="float64")),
        ("complex128", lambda: x.astype("complex128")),
    ]
    for dtype, attempt in attempts:
        with pytest.raises(NotImplementedError, match=f"xpu:0 has no double.*{dtype}"):
            attempt()
        assert (x * 0.5 + 1).tolist() == [1.5, 2]
    assert wherry.full([2], 0.1, device="xpu").tolist() == [np.float32(0.1)] * 2


def train(place):
    """Return the losses and the last weights, from one seed."""
    wherry.set_device(place)
    wherry.seed(0)
    x, target = wherry.randn([32, 8]), wherry.rand([32, 4])
    layer = wherry.nn.Linear(8, 4)
    optimizer = wherry.optimizer.Adam(0.05, parameters=layer.parameters())
    losses = []
    for _ in range(5):
        loss = (layer(functional.dropout(x, 0.25)) - target).square().mean()
        loss.backward()
        optimizer.step()
        optimizer.clear_grad()
        losses.append(float(loss))
    assert loss.place.name == place
    return losses, layer.weight.numpy()


@isolated(opencl_without_double)
def test_training_with_dropout_follows_the_cpu():
    (losses, weights), (expected_losses, expected_weights) = train("xpu:0"), train("cpu")
    assert losses[-1] < losses[0]
    assert_allclose(losses, expected_losses, rtol=1e-4)
    assert_allclose(weights, expected_weights, atol=1e-4)
