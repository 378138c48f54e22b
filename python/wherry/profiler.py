"""Where the time goes: each operation's calls, time and bytes, forward and backward."""

from __future__ import annotations

import enum
import json
import os
import socket
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import ContextDecorator
from typing import NamedTuple, Self

from . import _C
from ._core.arguments import option_code

__all__ = [
    "Event",
    "Profiler",
    "ProfilerState",
    "ProfilerTarget",
    "RecordEvent",
    "SortedKeys",
    "export_chrome_tracing",
    "make_scheduler",
]

_PHASES = "forward", "backward", "compiled"
_NANOSECONDS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}

_recording: Profiler | None = None


class ProfilerState(enum.Enum):
    """What a profiler does in a step. The last records, and then calls `on_trace_ready`."""

    CLOSED = 0
    READY = 1
    RECORD = 2
    RECORD_AND_RETURN = 3


class ProfilerTarget(enum.Enum):
    """Accepted for Paddle's sake. Times are the host's, whatever the device."""

    CPU = 0
    GPU = 1
    XPU = 2
    CUSTOM_DEVICE = 3


class SortedKeys(enum.Enum):
    """The column by which `summary` sorts. A GPU key means what its CPU twin does."""

    CPUTotal = 0
    CPUAvg = 1
    CPUMax = 2
    CPUMin = 3
    GPUTotal = 4
    GPUAvg = 5
    GPUMax = 6
    GPUMin = 7


class Event(NamedTuple):
    """One call. Times are in nanoseconds, and `own` leaves out the operations inside it.

    `phase` is "forward", "backward", "compiled" for a kernel of `to_static` or of a program, or
    "user" for a `RecordEvent`. `bytes` is the size of its kernels' operands and results.
    """

    name: str
    phase: str
    thread: int
    start: int
    duration: int
    own: int
    bytes: int


class RecordEvent(ContextDecorator):
    """Name a part of a program: a `with` block, a function, or `begin` to `end`."""

    def __init__(self, name: str, event_type: object = None) -> None:
        self.name = str(name)
        self._starts: dict[int, list[int]] = defaultdict(list)

    def begin(self) -> None:
        """Start the part."""
        self._starts[threading.get_native_id()].append(time.monotonic_ns())

    def end(self) -> None:
        """End the part."""
        thread = threading.get_native_id()
        if not self._starts[thread]:
            raise RuntimeError(f"RecordEvent: {self.name!r} ends, but has not begun")
        start = self._starts[thread].pop()
        if (profiler := _recording) is not None:
            duration = time.monotonic_ns() - start
            profiler.events.append(Event(self.name, "user", thread, start, duration, duration, 0))

    def __enter__(self) -> Self:
        self.begin()
        return self

    def __exit__(self, *exception: object) -> None:
        self.end()


def make_scheduler(
    *, closed: int, ready: int, record: int, repeat: int = 0, skip_first: int = 0
) -> Callable[[int], ProfilerState]:
    """Return a schedule: `skip_first` steps, then `repeat` cycles (0 for endless) of the others."""
    if min(closed, ready, record - 1, repeat, skip_first) < 0:
        raise ValueError(
            f"make_scheduler: record ({record}) must be positive, and closed ({closed}), ready "
            f"({ready}), repeat ({repeat}) and skip_first ({skip_first}) not negative"
        )
    length = closed + ready + record

    def state(step: int) -> ProfilerState:
        cycle, place = divmod(step - skip_first, length)
        if cycle < 0 or 0 < repeat <= cycle:
            return ProfilerState.CLOSED
        return ProfilerState(sum(place >= end for end in (closed, closed + ready, length - 1)))

    return state


def export_chrome_tracing(
    dir_name: str | os.PathLike[str], worker_name: str | None = None
) -> Callable[[Profiler], None]:
    """Return an `on_trace_ready` that writes each trace to a new file in that folder."""

    def export(profiler: Profiler) -> None:
        os.makedirs(dir_name, exist_ok=True)
        worker = worker_name or f"host_{socket.gethostname()}pid_{os.getpid()}"
        profiler.export(os.path.join(dir_name, f"{worker}_time_{time.time_ns()}.paddle_trace.json"))

    return export


class Profiler:
    """Record the operations of every thread, in a `with` block or from `start` to `stop`.

    `scheduler` chooses among the steps that `step` marks: a function from `make_scheduler`, or the
    first step and the one after the last. `events` then holds the last run of recorded steps. With
    `timer_only`, only `step_info` has anything to say. The other options change nothing.
    """

    def __init__(
        self,
        *,
        targets: Iterable[ProfilerTarget] | None = None,
        scheduler: Callable[[int], ProfilerState] | tuple[int, int] | None = None,
        on_trace_ready: Callable[[Profiler], None] | None = None,
        record_shapes: bool = False,
        profile_memory: bool = False,
        timer_only: bool = False,
        emit_nvtx: bool = False,
        custom_device_types: Iterable[str] = (),
        with_flops: bool = False,
    ) -> None:
        if isinstance(scheduler, tuple | list):
            first, end = scheduler
            scheduler = make_scheduler(closed=first, ready=0, record=end - first, repeat=1)
        self.events: list[Event] = []
        self._scheduler, self._on_trace_ready = scheduler, on_trace_ready
        self._timer_only, self._step = timer_only, 0
        self._marked, self._timed = time.monotonic(), list[tuple[float, int]]()

    def _state(self) -> ProfilerState:
        if self._timer_only:
            return ProfilerState.CLOSED
        return self._scheduler(self._step) if self._scheduler else ProfilerState.RECORD

    def _follow_schedule(self) -> None:
        global _recording
        if self._state() in (ProfilerState.CLOSED, ProfilerState.READY):
            self.stop()
        elif _recording is not self:
            if not _C.start_profiler():
                raise RuntimeError("Profiler: another one is recording")
            self.events, _recording = [], self

    def start(self) -> None:
        """Begin the first step."""
        self._marked = time.monotonic()
        self._follow_schedule()

    def step(self, num_samples: int | None = None) -> None:
        """End a step, in which `num_samples` were processed, and begin the next."""
        self._timed.append((time.monotonic() - self._marked, num_samples or 0))
        if self._state() is ProfilerState.RECORD_AND_RETURN:
            self.stop()
        self._step += 1
        self.start()

    def stop(self) -> None:
        """Stop recording."""
        global _recording
        if _recording is not self:
            return
        _recording = None
        self.events += [Event(name, _PHASES[i], *rest) for name, i, *rest in _C.stop_profiler()]
        self.events.sort(key=lambda event: event.start)
        if self._on_trace_ready:
            self._on_trace_ready(self)

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def step_info(self, unit: str | None = None) -> str:
        """Return the mean time and the throughput of the steps since the last call."""
        timed, self._timed = self._timed, []
        if not timed:
            return ""
        seconds, samples = map(sum, zip(*timed, strict=True))
        rate = (
            f"{(samples or len(timed)) / seconds:.3f} {unit or 'samples' if samples else 'steps'}/s"
        )
        return f"batch_cost: {seconds / len(timed):.5f} s ips: {rate}"

    def _recorded(self, operation: str) -> list[Event]:
        if _recording is self:
            raise RuntimeError(f"{operation}: the profiler is still recording; stop it first")
        return self.events

    def summary(
        self,
        sorted_by: SortedKeys = SortedKeys.CPUTotal,
        op_detail: bool = True,
        thread_sep: bool = False,
        time_unit: str = "ms",
        views: object = None,
    ) -> str:
        """Print and return a table, with a row for each operation and phase.

        Times leave out the operations inside, but for a `RecordEvent`. With `thread_sep`, each
        thread has rows of its own.
        """
        unit = option_code("summary", "time_unit", time_unit, _NANOSECONDS)
        groups = defaultdict(list)
        for event in self._recorded("summary"):
            groups[event.name, event.phase + f" in {event.thread}" * thread_sep].append(event)
        whole = sum(event.own for event in self.events if event.phase != "user") or 1

        def times(events: list[Event]) -> tuple[float, ...]:
            own = [event.own / unit for event in events]
            return sum(own), sum(own) / len(own), max(own), min(own)

        key = SortedKeys(sorted_by).value % 4
        columns = (f"{column} {time_unit}" for column in ("Total", "Mean", "Max", "Min"))
        rows = [["Operation", "Phase", "Calls", *columns, "Share", "MB"]]
        for labels, events in sorted(groups.items(), key=lambda pair: -times(pair[1])[key]):
            share, size = times(events)[0] * unit / whole, sum(event.bytes for event in events)
            figures = (f"{figure:.3f}" for figure in times(events))
            rows.append([*labels, str(len(events)), *figures, f"{share:.1%}", f"{size / 1e6:.1f}"])
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        table = "\n".join(
            "  ".join(f"{cell:{'<' if i < 2 else '>'}{widths[i]}}" for i, cell in enumerate(row))
            for row in rows
        )
        print(table)
        return table

    def export(self, path: str | os.PathLike[str], format: str = "json") -> None:
        """Write the events as a Chrome trace, which Perfetto and chrome://tracing show."""
        option_code("export", "format", format.lower(), {"json": 0})
        trace = [
            {
                "name": event.name,
                "cat": event.phase,
                "ph": "X",
                "ts": event.start / 1000,
                "dur": event.duration / 1000,
                "pid": os.getpid(),
                "tid": event.thread,
                "args": {"bytes": event.bytes},
            }
            for event in self._recorded("export")
        ]

        def fill(descriptor: int) -> None:
            with open(descriptor, "w", encoding="utf-8", closefd=False) as file:
                json.dump({"traceEvents": trace, "displayTimeUnit": "ms"}, file)

        _C.replace_file(path, fill)
