"""What the two command lines share: choosing cases, printing results, and saving them."""

import argparse
import json
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path

from . import inputs, report, supervisor
from .case import WIDTHS, Case, Result, Setup
from .harness import Machine
from .targets import Targets

Family = Callable[[Setup], Iterable[Case]]


def parser(name: str, description: str, families: dict[str, Family]) -> argparse.ArgumentParser:
    result = argparse.ArgumentParser(prog=f"python -m {name}", description=description)
    add = result.add_argument
    add("families", nargs="*", help=f"any of {', '.join(families)}; by default all")
    add("--inputs", nargs="+", metavar="NAME", help="only inputs whose names contain one of these")
    add("--widths", nargs="+", type=int, metavar="N", help=f"instead of {WIDTHS}")
    add("--small", action="store_true", help="tiny inputs, only to check the benchmark itself")
    add("--patience", type=float, default=60, metavar="S", help="seconds allowed for one case")
    add("--save", type=Path, metavar="FILE", help="write the results there, as JSON")
    return result


def chosen(options: argparse.Namespace, families: dict[str, Family]) -> list[Family]:
    names = " ".join(options.families).replace(",", " ").split() or families
    if unknown := [name for name in names if name not in families]:
        sys.exit(f"There is no family {', '.join(unknown)}; there are {', '.join(families)}.")
    return [families[name] for name in names]


def run(options: argparse.Namespace, cases: list[Case], machine: Machine, targets: Targets) -> None:
    """Exits with status 1 if a case failed. A missed target is a finding, not a failure."""
    cases = [case for case in cases if any(name in case.input for name in options.inputs or [""])]
    if not cases:
        sys.exit("No case matches.")
    if not inputs.DATA.is_dir():
        print(f"Only generated inputs are used, since {inputs.DATA} is absent.", flush=True)
    started, heading, said = time.perf_counter(), "", set()
    stream = supervisor.run(cases, machine, options.patience)
    description, results = next(stream), []
    print(description, report.LEGEND, sep="\n", flush=True)
    for result in stream:
        if heading != (heading := report.title(result)):
            print(f"{heading} (at {time.perf_counter() - started:.0f} s)")
        print(report.line(result, said), flush=True)
        results.append(result)
        if options.save:
            save(options.save, description, results, targets)

    print(f"\nGeometric means, after {time.perf_counter() - started:.0f} s")
    print(*map(report.summary, report.means(results, targets)), sep="\n")
    if failed := sum(bool(result.error) for result in results):
        sys.exit(f"{failed} of {len(results)} cases failed.")


def save(path: Path, description: str, results: list[Result], targets: Targets) -> None:
    saved = {"machine": description, "means": report.means(results, targets), "results": results}
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(saved, default=vars))
