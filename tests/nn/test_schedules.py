"""Schedules of the learning rate: their formulas, and how optimizers follow and save them."""

import copy
import gc
import math
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from programs import building

import wherry
from wherry import jit, nn, static
from wherry.optimizer import SGD, Adam, Momentum, lr

RATES = [
    (lambda: lr.NoamDecay(4, 1, 2.0), [0, 1, 2**-0.5, 3**-0.5, 0.5]),
    (lambda: lr.PiecewiseDecay([1, 3], [3, 2, 1]), [3, 2, 2, 1, 1]),
    (lambda: lr.NaturalExpDecay(8, math.log(2)), [8, 4, 2, 1, 0.5]),
    (lambda: lr.InverseTimeDecay(12, 1), [12, 6, 4, 3, 2.4]),
    (lambda: lr.ExponentialDecay(8, 0.5), [8, 4, 2, 1, 0.5]),
    (lambda: lr.StepDecay(8, 2, 0.5), [8, 8, 4, 4, 2]),
    (lambda: lr.MultiStepDecay(8, [1, 4], 0.5), [8, 4, 4, 4, 2]),
    (lambda: lr.PolynomialDecay(5, 2, 1, 2), [5, 2, 1, 1, 1]),
    (lambda: lr.PolynomialDecay(4, 2, 0, cycle=True), [4, 2, 0, 1, 0]),
    (lambda: lr.LinearLR(4, 3, 0.25), [1, 2, 3, 4, 4]),
    (lambda: lr.LinearWarmup(lr.ExponentialDecay(8, 0.5), 2, 0, 6), [0, 3, 8, 4, 2]),
    (lambda: lr.LambdaDecay(2, math.factorial), [2, 2, 4, 12, 48]),
    (lambda: lr.MultiplicativeDecay(2, float), [2, 2, 4, 12, 48]),
    (lambda: lr.CosineAnnealingDecay(5, 3, 1), [5, 4, 2, 1, 2]),
    (lambda: lr.CosineAnnealingWarmRestarts(4, 1, 3), [4, 4, 3, 1, 4]),
    (lambda: lr.OneCycleLR(4, 5, 2, 1, 0.4, "linear"), [2, 4, 3, 2, 1]),
    (lambda: lr.CyclicLR(1, 5, 1, mode="triangular2"), [1, 5, 1, 3, 1]),
]


def rates_of(rule, count):
    seen = []
    for _ in range(count):
        seen.append(rule.get_lr())
        rule._learning_rate.step()
    return seen


@pytest.mark.parametrize("through", ["pickle", "copy", "a.pdopt", "a.npz", "a.safetensors"])
def test_a_schedule_gives_its_rates_across_a_checkpoint(through, tmp_path):
    for make, wanted in RATES:
        rule = Momentum(make(), parameters=[nn.Parameter([0.0])])
        first = rates_of(rule, 3)
        if "." in through:
            wherry.save(rule.state_dict(), tmp_path / through)
            rule = Momentum(make(), parameters=[nn.Parameter([0.0])])
            rule.set_state_dict(wherry.load(tmp_path / through))
        else:
            rule = copy.deepcopy(rule) if through == "copy" else pickle.loads(pickle.dumps(rule))
        assert_allclose(first + rates_of(rule, 2), wanted, 1e-12, 1e-12, err_msg=repr(make()))


def test_last_epoch_and_step_jump_to_any_epoch():
    for make, wanted in RATES:
        schedule = make()
        for epoch in (4, 1, 3):
            schedule.step(epoch)
            assert schedule() == pytest.approx(wanted[epoch]), schedule
    assert lr.CosineAnnealingDecay(5, 3, 1, last_epoch=1)() == pytest.approx(2)


def test_a_plateau_cuts_the_rate_and_resumes():
    def make():
        return lr.ReduceOnPlateau(8, factor=0.5, patience=1, cooldown=1, min_lr=3)

    schedule, seen = make(), []
    for metric in [2, 1, 1, 1, 1, 1, 1, 1]:
        state, schedule = schedule.state_dict(), make()
        schedule.set_state_dict(state)
        schedule.step(wherry.to_tensor([metric], "float32"))
        seen.append(schedule())
    assert seen == [8, 8, 8, 4, 4, 4, 3, 3]


class ByHand(lr.LRScheduler):
    def step(self):
        self.last_epoch += 1
        self.last_lr = self.base_lr / 2**self.last_epoch


@pytest.mark.parametrize("make", [lambda: lr.ExponentialDecay(8, 0.5), lambda: ByHand(8)])
@pytest.mark.parametrize("way", ["eager", "to_static", "within to_static", "executor"])
def test_each_step_takes_the_present_rate(make, way, deferring_all):
    w, schedule = nn.Parameter([0.0]), make()
    if way == "executor":
        with building() as program:
            SGD(schedule, [w]).minimize(w.sum())
        gc.collect()  # the program outlives its optimizer
    else:
        rule = SGD(schedule, [w])

    def step():
        w.sum().backward()
        rule.step()
        rule.clear_grad()
        if way == "within to_static":
            schedule.step()

    step = jit.to_static(step) if "to_static" in way else step
    for _ in range(3):
        static.Executor().run(program) if way == "executor" else step()
        if way != "within to_static":
            schedule.step()
    assert w.item() == -(8 + 4 + 2)


def test_a_schedule_is_shared_and_replaced():
    old, new = lr.ExponentialDecay(8, 0.5), lr.ExponentialDecay(3, 0.5)
    a, b = (SGD(old, [nn.Parameter([0.0])]) for _ in range(2))
    b.set_lr_scheduler(new)
    old.step()
    assert (a.get_lr(), b.get_lr()) == (4, 3)
    with pytest.raises(RuntimeError, match="set_lr: the rate follows"):
        a.set_lr(1.0)
    a._learning_rate = 1.0
    old.step()
    assert (a.get_lr(), a.state_dict()) == (1, {})


def test_a_state_that_is_refused_changes_nothing():
    rule = Adam(lr.ExponentialDecay(8, 0.5), parameters=[nn.Parameter([0.0])])
    state = rule.state_dict() | {"LR_Scheduler": {"last_epoch": 2, "last_lr": 2.0}}
    with pytest.raises(ValueError, match=r"0\.moment1"):
        rule.set_state_dict(state | {"0.moment1": np.ones(2, "float32")})
    with pytest.raises(ValueError, match=r"lacks \['last_lr'\]"):
        rule.set_state_dict(state | {"0.steps": 5, "LR_Scheduler": {"last_epoch": 2}})
    assert (rule.get_lr(), rule.state_dict()["0.steps"].item()) == (8, 0)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: lr.StepDecay(0.1, 0), "StepDecay: step_size must be positive, not 0"),
        (lambda: lr.StepDecay(-1, 1), "learning_rate must be 0 or more, not -1"),
        (lambda: lr.MultiStepDecay(0.1, [3, 2]), r"milestones must be rising, not \[3, 2\]"),
        (lambda: lr.PiecewiseDecay([1], [0.1]), "values must be longer"),
        (lambda: lr.CyclicLR(0, 1, 1, mode="square"), "mode .* not 'square'"),
        (lambda: lr.OneCycleLR(1, 5).step(6), "the step must be at most 5, not 6"),
    ],
)
def test_a_bad_argument_is_named(make, cause):
    with pytest.raises(ValueError, match=cause):
        make()
