"""Runs one case: checks that the libraries agree, picks each one's best variant, and times them."""

import gc
from typing import Protocol

from . import answers
from .case import Case, Contender, Result, Setup
from .limits import Limits


class Machine(Protocol):
    """How to time things on the processor, or on a device."""

    libraries: set[str]

    def start(self) -> str:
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


def answer_of(contender: Contender) -> list:
    return answers.arrays(contender.answer(contender.call()))


def contenders(case: Case, operands: tuple, machine: Machine, result: Result) -> dict:
    """Each library's fastest right variant. One that gives only wrong answers fails the case."""
    (first, make), *peers = case.makers.items()
    best = {first: make(*operands)}
    expected, wrong = answer_of(best[first]), {}
    for name, make in peers:
        library, _, variant = name.partition(": ")
        if library not in machine.libraries:
            continue
        try:
            peer = make(*operands)
            found = answer_of(peer)
        except Exception as error:
            result.notes.append(f"{name} did not run: {describe(error)}")
            continue
        if difference := answers.difference(expected, found, case.tolerance):
            wrong[library] = f"{name} gives {difference}"
            result.notes.append(wrong[library])
            continue
        if library in best:
            holder, challenger = machine.time([best[library], peer], brief=True)
            if holder <= challenger:
                continue
        best[library], result.variants[library] = peer, variant
    if lost := sorted(wrong.keys() - best.keys()):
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
        result.figures = dict(zip(best, times, strict=True))
        if case.cost:
            result.share = limits.least_time(*case.cost(*operands)) / times[0]
    except Exception as error:
        result.error = describe(error)
    finally:
        gc.enable()
    return result
