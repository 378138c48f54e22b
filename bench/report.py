"""A line for each result, and geometric means beside the targets."""

from collections import defaultdict
from dataclasses import dataclass
from statistics import geometric_mean

from .case import Result
from .targets import Target, Targets

LEGEND = (
    "Each line has Wherry's figure, its share of the machine's limit, and each peer's figure over "
    "Wherry's."
)


@dataclass
class Mean:
    """One kind of work against one target, in one dtype at one thread count."""

    work: str
    dtype: str
    threads: int
    against: str
    target: float | None
    count: int
    missing: int  # cases that failed, or in which none of the target's peers ran
    ratio: float | None = None
    worst: float | None = None
    best: float | None = None
    share: float | None = None
    met: bool | None = None


def mean_of(group: list[Result], target: Target) -> Mean:
    first, ratios = group[0], [ratio for r in group if (ratio := r.ratio(target.peers))]
    peers = target.peers or {peer for result in group for peer in list(result.figures)[1:]}
    against = next(iter(peers)) if len(peers) == 1 else "best peer"
    counts = len(ratios), len(group) - len(ratios)
    mean = Mean(first.work, first.dtype, first.threads, against, target.ratio, *counts)
    if ratios:
        mean.ratio, mean.worst, mean.best = geometric_mean(ratios), min(ratios), max(ratios)
    if shares := [result.share for result in group if result.share]:
        mean.share = geometric_mean(shares)
    if target.ratio:
        mean.met = not mean.missing and mean.ratio >= target.ratio and mean.worst >= target.floor
    return mean


def means(results: list[Result], targets: Targets) -> list[Mean]:
    """The targets are for float32. Float64 has to be level, with whichever peers are shown."""
    groups, found = defaultdict(list), []
    for result in results:
        groups[result.work, result.dtype, result.threads].append(result)
    for (work, dtype, _), group in groups.items():
        for target in targets.get(work, [Target()]):
            level = dtype == "float64" and work in targets
            found.append(mean_of(group, Target(1, target.peers) if level else target))
    return found


def thread_count(threads: int) -> str:
    return f"{threads} thread{'s' * (threads > 1)}" if threads else ""


def amount(figure: float, unit: str) -> str:
    if unit == "B":
        return f"{figure / 1e6:.1f} MB"
    return f"{figure * 1e6:.1f} us" if figure < 1e-3 else f"{figure * 1e3:.2f} ms"


def title(subject: Result | Mean) -> str:
    dtype = "" if subject.dtype == "float32" else subject.dtype
    return ", ".join(filter(None, [subject.work, dtype, thread_count(subject.threads)]))


def line(result: Result, said: set[str]) -> str:
    """A note that has been `said` is not repeated."""
    name = f"  {result.input}" + (f" x{result.width}" if result.width else "")
    notes = "".join(f"\n    {note}" for note in result.notes if note not in said)
    said.update(result.notes)
    if result.error:
        return f"{name} FAILED, {result.error}{notes}"
    (_, ours), *peers = result.figures.items()
    cells = [f"{name:<32}{amount(ours, result.unit):>10}"]
    cells.append(f"{result.share:4.0%}" if result.share else "    ")
    for peer, figure in peers:
        variant = result.variants.get(peer)
        cells.append(f"{peer}{f'[{variant}]' if variant else ''} {figure / ours:.2f}")
    return " ".join(cells) + notes


def summary(mean: Mean) -> str:
    text = f"{title(mean):<56}{mean.ratio or float('nan'):6.2f} x {mean.against}"
    if mean.count > 1:
        text += f" ({mean.worst:.2f} to {mean.best:.2f} over {mean.count})"
    if mean.missing:
        text += f", {mean.missing} without a figure"
    if mean.target:
        text += f", target {mean.target:.3g} {'met' if mean.met else 'MISSED'}"
    return text
