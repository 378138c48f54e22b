"""A line for each result, and geometric means beside the targets."""

from collections import defaultdict
from dataclasses import dataclass
from statistics import geometric_mean

from .case import Result

LEGEND = (
    "Each line has Wherry's figure, its share of the machine's limit, and each peer's figure over "
    "Wherry's."
)


@dataclass(frozen=True)
class Target:
    """At least `ratio` against the best of `peers`, or of all; no single input below `floor`."""

    ratio: float | None = None
    peers: tuple[str, ...] = ()
    floor: float = 0

    @property
    def against(self) -> str:
        return " or ".join(self.peers) or "best peer"


Targets = dict[str, list[Target]]


@dataclass
class Mean:
    """One kind of work against one target, in one dtype at one thread count."""

    work: str
    dtype: str
    threads: int
    target: Target
    ratios: list[float]
    missing: int  # cases that failed, or in which none of the target's peers ran
    share: float | None

    @property
    def ratio(self) -> float:
        return geometric_mean(self.ratios) if self.ratios else float("nan")

    @property
    def met(self) -> bool:
        target = self.target
        return not self.missing and self.ratio >= target.ratio and min(self.ratios) >= target.floor


def means(results: list[Result], targets: Targets) -> list[Mean]:
    """The targets are for float32. Float64 has to be level with the same peers."""
    groups, found = defaultdict(list), []
    for result in results:
        groups[result.work, result.dtype, result.threads].append(result)
    for (work, dtype, threads), group in groups.items():
        shares = [result.share for result in group if result.share]
        share = geometric_mean(shares) if shares else None
        for target in targets.get(work, [Target()]):
            if dtype == "float64" and target.ratio:
                target = Target(min(target.ratio, 1), target.peers)
            ratios = [ratio for result in group if (ratio := result.ratio(target.peers))]
            found.append(
                Mean(work, dtype, threads, target, ratios, len(group) - len(ratios), share)
            )
    return found


def amount(figure: float, unit: str) -> str:
    if unit == "B":
        return f"{figure / 1e6:.1f} MB"
    return f"{figure * 1e6:.1f} us" if figure < 1e-3 else f"{figure * 1e3:.2f} ms"


def title(subject: Result | Mean) -> str:
    threads = f"{subject.threads} thread{'s' * (subject.threads > 1)}" if subject.threads else ""
    dtype = "" if subject.dtype == "float32" else subject.dtype
    return ", ".join(filter(None, [subject.work, dtype, threads]))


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
    text = f"{title(mean):<48}{mean.ratio:6.2f} x {mean.target.against}"
    if len(mean.ratios) > 1:
        text += f" ({min(mean.ratios):.2f} to {max(mean.ratios):.2f} over {len(mean.ratios)})"
    if mean.missing:
        text += f", {mean.missing} without a figure"
    if mean.target.ratio:
        text += f", target {mean.target.ratio:.3g} {'met' if mean.met else 'MISSED'}"
    return text
