"""The kernel of each built-in rule against its `update`, and what a step costs."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracle import array, on_each_thread_count, sample, tensor

import wherry
from wherry import _C, jit, nn, optimizer
from wherry.nn import functional as F

LAZY = {"lazy_mode": True}
RULES = {
    "SGD": (optimizer.SGD, {}),
    "Momentum": (optimizer.Momentum, {"weight_decay": 0.1, **LAZY}),
    "Nesterov": (optimizer.Momentum, {"use_nesterov": True, "rescale_grad": 0.5, **LAZY}),
    "Adagrad": (optimizer.Adagrad, {}),
    "row-wise": (optimizer.RowWiseAdagrad, {"initial_accumulator_value": 0.1}),
    "row-wise, decayed": (optimizer.RowWiseAdagrad, {"weight_decay": 0.1, **LAZY}),
    "RMSProp": (optimizer.RMSProp, LAZY),
    "centered": (optimizer.RMSProp, {"centered": True, "momentum": 0.5, **LAZY}),
    "Adadelta": (optimizer.Adadelta, LAZY),
    "Adamax": (optimizer.Adamax, LAZY),
    "Adam": (optimizer.Adam, LAZY),
    "AMSGrad": (optimizer.AdamW, {"amsgrad": True, **LAZY}),
    "Lamb": (optimizer.Lamb, {}),
    "unscaled": (optimizer.Lamb, {"lamb_weight_decay": 0}),
}
BY_ROWS = [name for name in RULES if RULES[name][0] is not optimizer.Lamb]


def trained(kind, options, dtype, sparse):
    table = nn.Parameter(tensor(sample([460, 37], dtype), dtype))
    rule = kind(0.1, parameters=[table], **options)
    for step in range(3):
        ids = wherry.arange(step, 460, 2)
        rows = F.embedding(ids, table, sparse=sparse)
        rows.backward(tensor(sample(rows.shape, dtype, seed=step + 1), dtype))
        rule.step()
        rule.clear_grad(False)
    return wherry.concat(
        [x.astype("float64").flatten() for x in (table, *rule.state_dict().values())]
    )


@pytest.mark.kernel
@pytest.mark.parametrize(
    ("dtype", "sparse"), [("float32", False), ("float64", True), ("bfloat16", True)]
)
@pytest.mark.parametrize("name", RULES)
def test_a_kernel_agrees_with_its_update(name, dtype, sparse):
    kind, options = RULES[name]
    by_update = type("ByUpdate", (kind,), {"update": kind.update})
    found = array(on_each_thread_count(partial(trained, kind, options, dtype, sparse)))
    expected = array(trained(by_update, options, dtype, sparse))
    tolerance, stored = 1e-12 if dtype == "float64" else 2e-5, 460 * 37
    assert_allclose(found[stored:], expected[stored:], tolerance, tolerance)
    assert_allclose(found[:stored], expected[:stored], 0.01 * (dtype == "bfloat16"), tolerance)


@pytest.mark.parametrize("name", RULES)
def test_a_dense_step_copies_nothing(name, resting_bytes):
    kind, options = RULES[name]
    w = nn.Parameter(wherry.ones([1 << 16]))
    w.grad = wherry.ones([1 << 16])
    rule = kind(0.1, parameters=[w], **options)
    rule.step()
    resting = resting_bytes()
    rule.step()
    assert _C.take_peak_bytes() - resting < 1 << 16


@pytest.mark.parametrize("traced", [False, True])
@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize("name", BY_ROWS)
def test_a_step_of_a_few_rows_costs_those_rows(name, dtype, traced, resting_bytes):
    kind, options = RULES[name]
    table = nn.Parameter(wherry.ones([1 << 13, 16], dtype))
    rule = kind(1.0, parameters=[table], **options)

    def step(ids):
        F.embedding(ids, table, sparse=True).sum().backward()
        rule.step()
        rule.clear_grad()

    step = jit.to_static(step) if traced else step
    step(wherry.to_tensor([5, 9]))
    resting = resting_bytes()
    step(wherry.to_tensor([7, 5]))
    assert _C.take_peak_bytes() - resting < 1 << 16
    assert np.flatnonzero(table.numpy()[:, 0] != 1).tolist() == [5, 7, 9]


def test_the_steps_of_a_users_update_are_fused(resting_bytes):
    class Powers(optimizer.Optimizer):
        def update(self, value, grad, state, rate, options):
            terms = [grad * k for k in range(1, 7)]
            return value - rate * sum(terms)

    w = nn.Parameter(wherry.ones([1 << 16]))
    w.grad = wherry.ones([1 << 16])
    rule = Powers(1.0, [w])
    resting = resting_bytes()
    rule.step()
    assert _C.take_peak_bytes() - resting < 4 * (4 << 16)
    assert (w.numpy() == -20).all()
