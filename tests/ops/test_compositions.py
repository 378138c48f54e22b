"""A primitive's composition, which WHERRY_COMPOSE forces, is the oracle of its kernel."""

import os
import subprocess
import sys

import numpy as np
import pytest
from fault_injection import ALL
from oracle import FLOATS, array, assert_close, sample, sparse_tensor, tensor, thinned
from support_table.checks import MODES, ROWS, check_cell
from switches import composing

import wherry
from wherry import _C, geometric
from wherry.nn import functional as F


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row.name.replace("`", ""))
def test_the_support_table_holds_for_the_compositions(row):
    with composing():
        for layout in row.layouts:
            for mode in MODES:
                check_cell(row, layout, "float32", mode, wherry.CPUPlace())


def dense(shape, dtype, seed):
    return tensor(sample(shape, dtype, seed=seed), dtype, grad=True)


def csr(shape, dtype, seed):
    return sparse_tensor(thinned(sample(shape, dtype, seed=seed), seed=seed), "csr", dtype, True)


# Each fused kernel: its operands for a shape [rows, columns], and a call that reaches it.
FUSED = {
    "softmax": (lambda s, d: [dense(s, d, 0)], F.softmax),
    "log_softmax": (lambda s, d: [dense(s, d, 0)], F.log_softmax),
    "sparse softmax": (lambda s, d: [csr(s, d, 0)], F.softmax),
    "sparse add": (lambda s, d: [csr(s, d, 0), csr(s, d, 1)], wherry.add),
    "layer_norm": (
        lambda s, d: [dense(s, d, 0), dense(s[1:], d, 1), dense(s[1:], d, 2)],
        lambda x, w, b: F.layer_norm(x, x.shape[1], w, b, 0.1),
    ),
    "segment_sum": (
        lambda s, d: [dense(s, d, 0)],
        lambda x: geometric.segment_sum(x, wherry.arange(x.shape[0]) // 3),
    ),
}


def run(name, shape, dtype):
    """Return the result and the gradients, and how many allocations they took."""
    make, call = FUSED[name]
    operands = make(shape, dtype)
    weights = tensor(sample(shape, dtype, seed=9), dtype)
    _C.begin_fault_injection(ALL, 0)
    try:
        out = call(*operands).to_dense()
        (out * weights[: out.shape[0]]).sum().backward()
    finally:
        requests, _, _ = _C.end_fault_injection()
    return [out, *(x.grad for x in operands)], requests


@pytest.mark.kernel
@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("name", FUSED)
def test_a_kernel_agrees_with_its_composition(name, dtype):
    sizes = np.random.default_rng(0).integers(1, 70, (12, 2)).tolist()
    for shape in [*sizes, (1, 1), (3, 2100), (1500, 17)]:
        found, _ = run(name, shape, dtype)
        with composing():
            expected, _ = run(name, shape, dtype)
        for x, oracle in zip(found, expected, strict=True):
            assert x.dtype == oracle.dtype
            scale = max(1, np.abs(array(oracle)).max())
            assert_close(x, array(oracle), dtype, slack=4 * scale)


@pytest.mark.parametrize("name", FUSED)
def test_the_switch_changes_what_runs(name):
    run(name, (40, 30), "float32")
    _, fused = run(name, (40, 30), "float32")
    with composing():
        _, composed = run(name, (40, 30), "float32")
    assert composed > fused


@pytest.mark.process
@pytest.mark.parametrize(("value", "forced"), [("1", True), ("0", False)])
def test_the_environment_sets_the_switch(value, forced):
    command = [sys.executable, "-c", "import wherry; print(wherry._C.force_composition(False))"]
    printed = subprocess.check_output(command, env={**os.environ, "WHERRY_COMPOSE": value})
    assert printed.decode() == f"{forced}\n"


@pytest.mark.parametrize("function", [F.sigmoid, F.elu, F.log_sigmoid, F.gelu, F.silu, F.hardswish])
def test_an_eager_chain_makes_only_its_result(function, resting_bytes):
    values = sample([1 << 20], "float32")
    x = tensor(values)
    resting = resting_bytes()
    y = function(x)
    assert _C.take_peak_bytes() - resting < 1.5 * values.nbytes
    pieces = [array(function(piece)) for piece in x.split(64)]  # too small to be fused
    assert array(y).tobytes() == np.concatenate(pieces).tobytes()


@pytest.mark.kernel
@pytest.mark.parametrize(("batch", "hidden"), [(1, 1), (3, 300), (150, 37)])
def test_an_lstms_gates_agree_with_their_composition(batch, hidden):
    cell = wherry.nn.LSTMCell(2, hidden)

    def step():
        x, c = dense([batch, 2], "float32", 0), dense([batch, hidden], "float32", 1)
        _, (h, new) = cell(x * 20, (c.tanh(), c))
        return [h, new, *wherry.grad((h * c + new * new).sum(), [x, c, cell.bias_hh])]

    found = step()
    with composing():
        expected = step()
    for x, oracle in zip(found, expected, strict=True):
        assert_close(x, array(oracle), slack=4 * max(1, np.abs(array(oracle)).max()))
