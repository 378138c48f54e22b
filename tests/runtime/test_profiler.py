"""The profiler's calls, bytes, nesting, schedules and traces. No test depends on a duration."""

import json
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from programs import building, run

import wherry
from wherry import jit, profiler, static
from wherry.nn import functional as F
from wherry.profiler import Profiler, RecordEvent

SHAPE, BYTES = [512, 128], 4 * 512 * 128


def leaf(*shape):
    x = wherry.ones(shape)
    x.stop_gradient = False
    return x


def calls(p):
    return Counter((event.name, event.phase) for event in p.events)


def bytes_of(p, *labels):
    return sum(event.bytes for event in p.events if (event.name, event.phase) == labels)


def test_each_operation_is_counted_forward_and_backward(capsys):
    x, w, ids = leaf(*SHAPE), leaf(128, 128), wherry.arange(4)
    with Profiler() as p:
        (F.gelu(F.gelu(x @ w)).sum() + x.gather(ids).sum()).backward()
    x.exp()
    for phase in "forward", "backward":
        assert [calls(p)[name, phase] for name in ("gelu", "matmul", "gather", "exp")] == [
            2,
            1,
            1,
            0,
        ]
    assert bytes_of(p, "matmul", "forward") == 2 * BYTES + 4 * 128 * 128
    assert bytes_of(p, "gather", "forward") == 2 * 4 * 4 * 128 + 4 * 8
    assert bytes_of(p, "gelu", "forward") == pytest.approx(4 * BYTES, abs=200)
    assert bytes_of(p, "gelu", "backward") >= 5 * BYTES

    (whole,) = (event for event in p.events if event.name == "backward")
    assert whole.own + sum(e.own for e in p.events if e.phase == "backward") == whole.duration
    table = p.summary(profiler.SortedKeys.CPUMax, time_unit="us")
    assert capsys.readouterr().out == table + "\n"
    assert ["gelu", "backward", "2"] in [line.split()[:3] for line in table.splitlines()]


def test_kernels_that_wait_or_are_in_a_program_have_events_of_their_own():
    x, w = wherry.ones(SHAPE), wherry.ones([128, 128])
    with building() as program:
        y = static.data("x", [-1, 128]).exp()
    with Profiler() as p:
        jit.to_static(lambda: (x @ w + 1).tanh())()
        run(program, {"x": x}, [y])
    assert [calls(p)[name, "compiled"] for name in ("matmul", "fused", "exp")] == [1, 1, 1]
    assert bytes_of(p, "matmul", "forward") == 0 < bytes_of(p, "matmul", "compiled")


def test_threads_hooks_and_failures():
    x = leaf(3)
    x.register_hook(lambda g: g.cos())
    with Profiler() as p, ThreadPoolExecutor(1) as thread:
        thread.submit(x.sin).result()
        with pytest.raises(ValueError, match="matmul"):
            x @ leaf(4)
        x.sin().backward()
    assert len({event.thread for event in p.events if event.name == "sin"}) == 2
    assert [calls(p)[name, "forward"] for name in ("sin", "matmul", "cos")] == [2, 1, 1]
    assert all(0 <= event.own <= event.duration for event in p.events)


def test_a_schedule_writes_a_trace_for_each_cycle(tmp_path):
    name = 'step "</script>" é'
    schedule = profiler.make_scheduler(closed=1, ready=1, record=2, repeat=2, skip_first=1)
    x, export = wherry.ones([2]), profiler.export_chrome_tracing(tmp_path / "traces")
    with Profiler(scheduler=schedule, on_trace_ready=export) as p:
        for step in range(12):
            with RecordEvent(name):
                for _ in range(step):
                    x.exp()
            p.step(5)
    traces = [json.loads(path.read_text()) for path in sorted((tmp_path / "traces").iterdir())]
    counts = [Counter(event["name"] for event in trace["traceEvents"]) for trace in traces]
    assert counts == [{name: 2, "exp": 3 + 4}, {name: 2, "exp": 7 + 8}]
    assert p.step_info("graphs").endswith("graphs/s")


def test_misuse_is_named(tmp_path):
    with Profiler() as p:
        with pytest.raises(RuntimeError, match="another one is recording"):
            Profiler().start()
        with pytest.raises(RuntimeError, match="summary: the profiler is still recording"):
            p.summary()
    with pytest.raises(ValueError, match="format"):
        p.export(tmp_path / "trace", "pb")
    with pytest.raises(ValueError, match=r"record \(0\)"):
        Profiler(scheduler=(3, 3))
    assert not list(tmp_path.iterdir())
