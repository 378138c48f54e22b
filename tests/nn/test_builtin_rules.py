"""The optimizers that are written on the hooks, with L1 decay and clipping, against NumPy."""

import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from paths import FIXTURES
from test_optimizer_rules import (
    GRADS,
    IDS,
    RATE,
    START,
    check,
    descend,
    parameter,
    row_grads,
    train,
    train_dense,
    train_rows,
    way,  # noqa: F401
)

import wherry
from wherry import _C, nn, optimizer
from wherry.regularizer import L1Decay

# ruff: noqa: F811


def mean(state, key, x, share):
    state[key] = share * state.get(key, 0) + (1 - share) * x
    return state[key]


def nesterov(w, g, state, t):
    state["v"] = 0.9 * state.get("v", 0) + 0.5 * g
    return 0.5 * g + 0.9 * state["v"]


def adagrad(w, g, state, t):
    state["s"] = state.get("s", 0.5) + g**2
    return g / (np.sqrt(state["s"]) + 1e-6)


def rmsprop(w, g, state, t):
    variance = mean(state, "s", g**2, 0.95) - mean(state, "m", g, 0.95) ** 2
    state["v"] = 0.5 * state.get("v", 0) + g / np.sqrt(variance + 1e-6)
    return state["v"]


def adadelta(w, g, state, t):
    step = g * np.sqrt((state.get("d", 0) + 0.1) / (mean(state, "s", g**2, 0.95) + 0.1))
    mean(state, "d", step**2, 0.95)
    return step


def adamax(w, g, state, t):
    state["u"] = np.maximum(0.999 * state.get("u", 0) + 1e-8, abs(g))
    return mean(state, "m", g, 0.9) / (1 - 0.9**t) / state["u"]


def amsgrad(w, g, state, t):
    state["top"] = np.maximum(state.get("top", 0), mean(state, "s", g**2, 0.5))
    return mean(state, "m", g, 0.9) / (1 - 0.9**t) / (np.sqrt(state["top"] / (1 - 0.5**t)) + 1e-8)


def lamb(w, g, state, t):
    root = np.sqrt(mean(state, "s", g**2, 0.5) / (1 - 0.5**t))
    step = mean(state, "m", g, 0.9) / (1 - 0.9**t) / (root + 1e-6) + 0.01 * w
    return step * np.linalg.norm(w) / np.linalg.norm(step)


RULES = {
    nesterov: (optimizer.Momentum, {"use_nesterov": True, "rescale_grad": 0.5}),
    adagrad: (optimizer.Adagrad, {"initial_accumulator_value": 0.5}),
    rmsprop: (optimizer.RMSProp, {"centered": True, "momentum": 0.5}),
    adadelta: (optimizer.Adadelta, {"epsilon": 0.1}),
    adamax: (optimizer.Adamax, {}),
    amsgrad: (optimizer.Adam, {"amsgrad": True, "beta2": 0.5}),
    lamb: (optimizer.Lamb, {"beta2": 0.5}),
}
each_rule = pytest.mark.parametrize("formula", RULES)


def made(formula, parameters, **more):
    kind, options = RULES[formula]
    return kind(RATE, parameters=parameters, **options, **more)


def expected(formula, grads=GRADS):
    w, state = START, {}
    for t, g in enumerate(grads, 1):
        w = w - RATE * formula(w, g, state, t)
    return w


@each_rule
def test_a_rule_follows_its_formula(formula, way):
    w, table = parameter(), parameter()
    train_dense(way, made(formula, [w]), w)
    train_rows(way, made(formula, [table]), table)
    check(w, expected(formula))
    check(table, expected(formula, row_grads()))


@each_rule
def test_a_rule_runs_on_a_device(formula, device):
    w = nn.Parameter(wherry.to_tensor(START, "float32", device))
    descend(made(formula, [w]), [w])
    check(w, expected(formula))


@each_rule
def test_master_weights_take_the_steps(formula):
    w = parameter(dtype="bfloat16")
    descend(rule := made(formula, [w]), [w])
    check(rule.state_dict()["0.master"], expected(formula))


@each_rule
@pytest.mark.parametrize("through", ["pickle", "copy", "a.pdopt", "a.npz", "a.safetensors"])
def test_a_run_resumes(formula, through, tmp_path):
    w = parameter()
    descend(rule := made(formula, [w]), [w], GRADS[:2])
    if "." in through:
        wherry.save(rule.state_dict(), tmp_path / through)
        rule = made(formula, [w])
        rule.set_state_dict(wherry.load(tmp_path / through))
    else:
        pair = w, rule
        w, rule = copy.deepcopy(pair) if through == "copy" else pickle.loads(pickle.dumps(pair))
    descend(rule, [w], GRADS[2:])
    check(w, expected(formula))


@pytest.mark.parametrize("formula", [rule for rule in RULES if rule is not lamb])
@pytest.mark.parametrize("way", ["eager", "executor"])
def test_a_step_on_rows_takes_no_memory_for_the_rest(formula, way, resting_bytes):
    table = nn.Embedding(20_000, 8, sparse=True, weight_attr=nn.initializer.Constant(1))
    lazy = {} if formula is adagrad else {"lazy_mode": True, "weight_decay": L1Decay(0.1)}
    rule = made(formula, table.parameters(), grad_clip=nn.ClipGradByValue(0.5), **lazy)
    rule.state_dict()
    resting = resting_bytes()
    train(way, rule, lambda ids: table(ids).sum(), [(ids,) for ids in IDS])
    assert _C.take_peak_bytes() - resting < 100_000
    assert (table.weight != 1).any(1).nonzero().flatten().tolist() == [0, 1, 3, 4]


def test_momentum_rescales_the_gradient_and_not_the_decay():
    w = parameter()
    descend(optimizer.Momentum(RATE, 0.9, [w], weight_decay=0.5, rescale_grad=0.25), [w], GRADS[:1])
    check(w, START - RATE * (0.25 * GRADS[0] + 0.5 * START))


def test_lr_ratio_scales_each_parameters_rate():
    a, b, alone = parameter(), parameter(), parameter()
    rule = optimizer.AdamW(RATE, parameters=[a, b], lr_ratio=lambda w: 0.5 if w is a else 0.0)
    descend(rule, [a, b])
    descend(optimizer.AdamW(RATE / 2, parameters=[alone]), [alone])
    check(a, alone.numpy())
    check(b, START)


@pytest.mark.parametrize("lazy", [False, True])
def test_l1_decay_joins_a_row_sparse_gradient(lazy, way):
    w, wanted = parameter(START - 2), START - 2
    train_rows(way, optimizer.Momentum(RATE, 0, [w], False, L1Decay(0.3), lazy_mode=lazy), w)
    for ids, grad in zip(IDS, row_grads(), strict=True):
        decays = np.isin(np.arange(5), ids)[:, None] | (not lazy)
        wanted = wanted - RATE * (grad + 0.3 * np.sign(wanted) * decays)
    check(w, wanted)


def test_l1_decay_shrinks_the_entries_of_a_sparse_parameter():
    w = nn.Parameter(wherry.to_tensor([[2.0, 0.0, -3.0]]).to_sparse_csr())
    w.sum().backward()
    optimizer.SGD(1.0, [w], L1Decay(0.5)).step()
    check(w, [[0.5, 0, -3.5]])


@pytest.mark.parametrize(
    ("clip", "formula"),
    [
        (nn.ClipGradByNorm(1.5), lambda g: g * min(1, 1.5 / np.linalg.norm(g))),
        (nn.ClipGradByValue(0.5), lambda g: g.clip(-0.5, 0.5)),
        (nn.ClipGradByValue(0.5, 0.25), lambda g: g.clip(0.25, 0.5)),
    ],
)
def test_a_row_sparse_gradient_is_clipped_as_its_dense_form(clip, formula, way):
    w = parameter()
    train_rows(way, optimizer.SGD(RATE, [w], grad_clip=clip), w)
    check(w, START - RATE * sum(map(formula, row_grads())))


def test_each_group_is_clipped_apart():
    a, b, c = (nn.Parameter([0.0]) for _ in range(3))
    groups = [{"params": [a, b]}, {"params": [c]}]
    (3 * a + 4 * b + 12 * c).backward()
    optimizer.SGD(1.0, groups, grad_clip=nn.ClipGradByGlobalNorm(1.0)).step()
    assert_allclose([a.item(), b.item(), c.item()], [-0.6, -0.8, -1], 1e-6)


@pytest.mark.parametrize(
    ("kind", "options", "error", "cause"),
    [
        (optimizer.RMSProp, {"rho": 1.0}, ValueError, r"RMSProp: rho must be in \[0, 1\), not 1.0"),
        (optimizer.Adagrad, {"epsilon": -1}, ValueError, "Adagrad: epsilon .* not -1"),
        (optimizer.Momentum, {"rescale_grad": 0}, ValueError, "rescale_grad .* not 0"),
        (optimizer.AdamW, {"weight_decay": L1Decay(1)}, TypeError, "AdamW: weight_decay"),
        (optimizer.AdamW, {"use_lowprecision_moment": True}, NotImplementedError, "lowprecision"),
    ],
)
def test_a_bad_option_is_refused(kind, options, error, cause):
    with pytest.raises(error, match=cause):
        kind(RATE, parameters=[parameter()], **options)


def test_a_checkpoint_from_before_statistics_were_parameters_resumes():
    """Commit e7c5b68 wrote it, where a batch norm had two parameters, as in release 0.1.0."""
    saved = wherry.load(FIXTURES / "batch-norm-between-layers.safetensors")
    net = nn.Sequential(nn.Linear(3, 3, bias_attr=False), nn.BatchNorm1D(3), nn.Linear(3, 3))
    rule = optimizer.Adam(0.1, parameters=net.parameters())
    net.set_state_dict(saved["model"])
    rule.set_state_dict(saved["optimizer"])
    assert len(net.parameters()) == 7
    for key, x in rule.state_dict().items():
        assert_array_equal(x.numpy(), saved["optimizer"][key].numpy())
    (net(saved["x"]) - saved["x"]).square().sum().backward()
    rule.step()
    for key, x in net.state_dict().items():
        check(x, saved["after one more step"][key].numpy())
