"""Seeded random programs with views, writes, masks, sizes and Python state.

Each is called three times, on other sizes and in another state. Under `to_static` it must do just
what it does eagerly; saved, it must do so or be refused.
"""

import random
from collections import Counter

import numpy as np
from oracle import array, sample, tensor

import wherry
from wherry import jit, nn
from wherry.nn import functional as F
from wherry.static import InputSpec

WIDTH, STEPS_EACH, PROGRAMS = 3, 7, 400
REFUSALS = (ValueError, TypeError, RuntimeError)


def put(target, key, value):
    target[key] = value
    return target


def rebind(model, a):
    model.h += a.mean(0)
    return a + model.h


def count(model, a):
    model.calls += 1
    return a * model.calls


# A step takes the model and two earlier results of [rows, WIDTH], and gives another.
STEPS = {
    "arithmetic": [
        lambda s, a, b: (a * 0.5 + b.mean(0)).tanh(),
        lambda s, a, b: F.relu(a @ s.w) - a,
        lambda s, a, b: F.softmax(a) * s.h,
        lambda s, a, b: F.relu(a).to_sparse_csr() @ s.w,
    ],
    "view": [
        lambda s, a, b: a[::-1],
        lambda s, a, b: a[:1],
        lambda s, a, b: a.detach(),
        lambda s, a, b: a.T.T[:, :],
        lambda s, a, b: a.reshape([-1]).reshape([-1, WIDTH]),
        lambda s, a, b: a[wherry.to_tensor(0)][None],
        lambda s, a, b: s.h[None],
    ],
    "write": [
        lambda s, a, b: put(a * 1, 0, b[-1] * 2),
        lambda s, a, b: put(a, (0, 1), 3.0),
        lambda s, a, b: (put(a.detach()[0], 2, b.detach().sum()), a)[1],
        lambda s, a, b: (a.detach().scale_(0.5), b)[1],
        lambda s, a, b: (a + 1).add_(b[0]),
        lambda s, a, b: (s.w.detach().add_(b.detach().mean(0)), a @ s.w)[1],
    ],
    "mask": [
        lambda s, a, b: a[a[:, 0] >= a[:, 0].mean() - 1e-9],
        lambda s, a, b: put(a * 1, a > 0, 0.25),
        lambda s, a, b: a + b[b >= b[0, 0]].sum() / b[b >= b[0, 0]].shape[0],
    ],
    "size": [
        lambda s, a, b: a[: b.shape[0]],
        lambda s, a, b: a / (a.shape[0] + b.size),
        lambda s, a, b: a * wherry.arange(a.shape[0])[:, None].astype(a.dtype),
        lambda s, a, b: put(a * 1, slice(b.shape[0] // 2, None), 1.0),
        lambda s, a, b: wherry.ones([b.shape[0], a.shape[0]], a.dtype) @ a,
        lambda s, a, b: a[a.shape[0] - 1][None],
    ],
    "branch": [
        lambda s, a, b: a if a.shape[0] > 2 else -a,
        lambda s, a, b: a if b.sum() > 0 else -a,
    ],
    "state": [
        lambda s, a, b: a * s.factor,
        lambda s, a, b: a + s.w[0, 0].item(),
        lambda s, a, b: F.dropout(a, training=s.training),
        lambda s, a, b: rebind(s, a.detach()),
        lambda s, a, b: count(s, a),
    ],
}


class Model(nn.Layer):
    def __init__(self, steps):
        super().__init__()
        self.steps, self.factor, self.calls = steps, 2.0, 0
        self.w = nn.Parameter(sample((WIDTH, WIDTH)))
        self.register_buffer("h", tensor(sample((WIDTH,))))

    def forward(self, x, y):
        results = [x * 1, y * 1]
        for _, step, i, j in self.steps:
            results.append(step(self, results[i], results[j]))
        return [result * 1 for result in results[-3:]]


def call(way, model, turn):
    """Return all that a call computes and changes, and its gradients."""
    wherry.seed(turn)
    x, y = (tensor(sample((rows, WIDTH), seed=turn), grad=True) for rows in (2 + turn, 4 - turn))
    outputs = way(x, y)
    tracked = [out.square().sum() for out in outputs if not out.stop_gradient]
    try:
        grads = wherry.grad(tracked, [x, y], allow_unused=True) if tracked else []
    except RuntimeError:  # a write has spoilt what the gradient needs
        grads = None
    values = [array(out) for out in (*outputs, model.w, model.h)]
    return values, grads and [g if g is None else array(g) for g in grads]


def history(steps, wrap):
    """The calls' results, while the model's state changes between them; None from a refusal on."""
    model, found = Model(steps), []
    way = wrap(model)
    for turn in range(3):
        model.factor, model.training = turn + 2.0, turn != 1
        model.w.stop_gradient = turn == 2
        try:
            found.append(call(way, model, turn))
        except REFUSALS:
            return [*found, (None, None)]
    return found


def assert_same(found, expected, tolerance):
    assert (found is None) == (expected is None)
    for a, b in zip(found or (), expected or (), strict=True):
        assert (a is None) == (b is None)
        if a is not None:
            assert (a.shape, a.dtype) == (b.shape, b.dtype)
            np.testing.assert_allclose(a, b, tolerance, tolerance)


def draw_steps(seed):
    rng = random.Random(seed)
    kinds = rng.choices(list(STEPS), [4, 4, 2, 2, 4, 0.3, 1], k=STEPS_EACH)
    return [
        (kind, rng.choice(STEPS[kind]), rng.randrange(at + 2), rng.randrange(at + 2))
        for at, kind in enumerate(kinds)
    ]


def saved_agrees(steps, path):
    """Return whether the program could be saved and run. If so, it gave eager mode's results."""
    model = Model(steps).eval()
    try:
        jit.save(model, path, [InputSpec([None, WIDTH], "float64")] * 2)
    except REFUSALS:
        return False
    loaded, twin = jit.load(path), Model(steps).eval()
    for turn in range(3):
        try:
            found, expected = call(loaded, model, turn), call(twin, twin, turn)
        except REFUSALS:
            return False
        assert_same(found[0], expected[0], 1e-10)
        if found[1] and expected[1]:
            assert_same(found[1], expected[1], 1e-10)
    return True


def test_eager_traced_and_saved_agree(deferring_all, tmp_path):
    traced, saved = Counter(), Counter()
    for seed in range(PROGRAMS):
        steps = draw_steps(seed)
        try:
            expected = history(steps, lambda model: model)
            found = history(steps, lambda model: jit.to_static(model.forward))
            for ours, theirs in zip(found, expected, strict=True):
                assert_same(ours[0], theirs[0], 0)
                assert_same(ours[1], theirs[1], 0)
            if expected[-1][0] is not None:
                traced.update(step for _, step, _, _ in steps)
            if saved_agrees(steps, tmp_path / "model"):
                saved.update(kind for kind, _, _, _ in steps)
        except AssertionError as error:
            error.add_note(f"in program {seed}")
            raise
    assert min(traced[step] for steps in STEPS.values() for step in steps) >= 10
    assert min(saved[kind] for kind in STEPS if kind != "branch") >= 20
