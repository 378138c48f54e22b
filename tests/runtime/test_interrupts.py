"""Ctrl-C stops a loop, and leaves the library as it was between two steps."""

import functools
import itertools
import os
import signal
import subprocess
import sys

import pytest
from paths import SUPPORT
from programs import building
from workloads import WAYS, Training

import wherry
from wherry import _C

pytestmark = pytest.mark.slow


def interrupt(work, moment):
    """Raise KeyboardInterrupt at one of the places where Python looks for signals.

    Those are the start of a function and the return of a C one. Return whether it was raised.
    """
    moments = itertools.count()

    def watch(frame, event, _):
        # Python drops an exception that is raised while it finalizes something.
        finalizing = "weakref" in frame.f_code.co_filename or frame.f_code.co_name == "<genexpr>"
        if event in ("call", "c_return") and not finalizing and next(moments) == moment:
            raise KeyboardInterrupt

    try:
        sys.setprofile(watch)
        work()
    except KeyboardInterrupt:
        return True
    finally:
        sys.setprofile(None)
    return False


@pytest.mark.parametrize("way", WAYS)
def test_wherever_it_strikes_a_step_is_whole_or_not_taken(way):
    def step():
        wherry.seed(2)
        training.step()

    training = Training(way)
    before = training.bits()
    step()
    after = training.bits()

    for moment in itertools.count():
        training = Training(way)
        if not interrupt(step, moment):
            break
        assert wherry.is_grad_enabled() and wherry.in_dynamic_mode()
        assert _C.use_place(-1, 0) == (-1, 0)
        if training.bits() == before:
            step()
        assert training.bits() == after
    assert moment > 50


LOOPS = """
import signal
from workloads import WAYS, Training

signal.signal(signal.SIGINT, signal.default_int_handler)
for way in WAYS:
    training = Training(way, nodes=20_000)
    training.step()
    try:
        print(way, flush=True)
        while True:
            training.step()
    except KeyboardInterrupt:
        before = training.bits()
        training.step()
        assert training.bits() != before
"""


def start(*arguments):
    path = [str(SUPPORT), *filter(None, [os.environ.get("PYTHONPATH")])]
    return subprocess.Popen(
        [sys.executable, *arguments],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        env={**os.environ, "PYTHONPATH": os.pathsep.join(path), "WHERRY_NUM_THREADS": "3"},
    )


def finish(child):
    try:
        return child.communicate(timeout=120)[1], child.returncode
    finally:
        child.kill()


def test_the_signal_stops_each_kind_of_loop():
    with start("-c", LOOPS) as child:
        for way in WAYS:
            assert child.stdout.readline() == f"{way}\n", finish(child)
            child.send_signal(signal.SIGINT)
        assert finish(child) == ("", 0)


def test_the_signal_stops_the_demo_quietly():
    demo = (
        "import signal; from wherry.__main__ import main; "
        "signal.signal(signal.SIGINT, signal.default_int_handler); main()"
    )
    with start("-u", "-c", demo, "demo", "--epochs", "100000000") as child:
        assert "nodes" in child.stdout.readline(), finish(child)
        child.send_signal(signal.SIGINT)
        assert finish(child) == ("", 130)


def stopping_at(turn, calls):
    """A handler that lets `turn` signals pass, each time sending the next, and then raises."""

    def handler(*_):
        calls.append(wherry.ones([2]).sum().item())
        if len(calls) > turn:
            raise KeyboardInterrupt
        signal.setitimer(signal.ITIMER_REAL, 1e-3)

    return handler


@pytest.mark.parametrize("way", ["backward", "program", "to_static"])
def test_a_long_pass_stops_between_two_operations(way):
    w, calls = wherry.nn.Parameter(wherry.eye(64)), []

    def chain(steps):
        x = wherry.ones([4096, 64]) + w[0]
        for _ in range(steps):
            x = (x @ w).sin()
        return x.sum()

    if way == "backward":
        work = chain(200).backward
    elif way == "program":
        with building() as program:
            wherry.optimizer.SGD(1.0, [w]).minimize(chain(200))
        work = functools.partial(wherry.static.Executor().run, program)
    else:
        large = wherry.eye(1024)
        work = wherry.jit.to_static(lambda: functools.reduce(wherry.matmul, [large] * 400))
    previous = signal.signal(signal.SIGALRM, stopping_at(5, calls))
    try:
        signal.setitimer(signal.ITIMER_REAL, 1e-3)
        with pytest.raises(KeyboardInterrupt):
            work()
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
    # Were signals seen only afterwards, the work would be done, and one handler would have run.
    assert calls == [2] * 6 and w.grad is None and wherry.is_grad_enabled()
    assert (w == wherry.eye(64)).all()
