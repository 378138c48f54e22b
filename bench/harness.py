"""Runs one case: checks that the libraries agree, picks each one's best variant, and times them."""

import gc
from typing import Protocol

from . import answers
from .case import Case, Contender, Result, Setup
from .limits import Limits


class Machine(Protocol):
    """How to time things on the processor, or on a device."""

    absent: set[str]  # libraries

    def start(self, setup: Setup) -> str:
        """Loads the libraries, and describes them and the hardware."""

    def select(self, setup: Setup) -> Limits:
        """Sets the libraries up for a case."""

    def synchronize(self) -> None:
        """Waits for all work. It raises if the device can no longer be used."""

    def time(self, contenders: list[Contender], brief: bool = False) -> list[float]:
        """Seconds for a call of each, from interleaved turns."""


class Disagreement(Exception):
    pass


def describe(error: Exception) -> str:
    return f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0][:160]}"


def contenders(case: Case, operands: tuple, machine: Machine, result: Result) -> dict:
    """Each library's fastest right variant. One that gives only wrong answers fails the case."""

    def answer(contender: Contender) -> list:
        found = contender.call()
        return [] if case.tolerance is None else answers.arrays(contender.answer(found))

    (first, make), *peers = case.makers.items()
    best, trials, wrong = {first: make(*operands)}, {}, set()
    expected = answer(best[first])
    for name, make in peers:
        library, _, variant = name.partition(": ")
        if library in machine.absent:
            continue
        try:
            peer = make(*operands)
            found = answer(peer)
        except Exception as error:
            result.notes.append(f"{name} did not run: {describe(error)}")
            continue
        if difference := answers.difference(expected, found, case.tolerance):
            result.notes.append(f"{name} gives {difference}")
            wrong.add(library)
            continue
        (trial,) = machine.time([peer], brief=True) if variant else [0]
        if library not in best or trial < trials[library]:
            best[library], trials[library], result.variants[library] = peer, trial, variant
    if lost := sorted(wrong - best.keys()):
        raise Disagreement(f"{first} and {', '.join(lost)} differ")
    return best


def run(case: Case, machine: Machine) -> Result:
    result = case.result()
    gc.disable()
    try:
        limits = machine.select(case.setup)
        operands = case.operands()
        best = contenders(case, operands, machine, result)
        times = machine.time(list(best.values()))
        result.figures = {name: t * best[name].weight for name, t in zip(best, times, strict=True)}
        result.notes += [f"{name} {one.note}" for name, one in best.items() if one.note]
        if case.cost:
            result.share = limits.least_time(*case.cost(*operands)) / times[0]
    except Exception as error:
        result.error = describe(error)
    finally:
        gc.enable()
    return result
