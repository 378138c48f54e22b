"""Prints saved results as Markdown tables, and draws the manual's two charts."""

import argparse
import json
import math
import re
from collections import defaultdict
from html import escape
from pathlib import Path

from .report import Mean, thread_count

LEFT, RIGHT, TOP, ROW = 400, 820, 56, 20
MET, MISSED, INK, GRID = "#2a7ab0", "#d1603d", "#222", "#ddd"
COLOURS = {"PyG": "#7a5195", "DGL": "#2a7ab0", "PyTorch": "#d1603d", "tuned PyTorch": "#d1603d"}
# A row goes under the first title whose pattern begins its name.
SECTIONS = {
    "Layers and loaders of `wherry.graph`": r"\w+Conv |neighbour|sampled",
    "Networks written with sparse tensors": "GCN (epoch,|peak)|GAT|one sparse|sparse (conv|net)",
    "Sparse operations, gathers and scatters": "Sp|SDDMM|sparse|mask_as|dense to|coalesce|add|"
    "transpose|COO|send_|rows|time an|indexing",
    "Files, programs, threads and ranks": "read|threads|import|a formula|static|GCN|peak|bytes",
    "Dense operations and layers": "",
}
HEADLINES = {
    "GCNConv epoch": "GCN epoch",
    "SAGEConv epoch": "GraphSAGE epoch",
    "GATConv epoch": "GAT epoch",
    "GATv2Conv layer, with backward": "GATv2 layer, with backward",
    "sampled SAGEConv epoch": "Sampled GraphSAGE, 1,000,000 nodes",
    "GCN epoch, large graph": "GCN epoch, written with sparse tensors",
}


def cell(mean: Mean | None) -> str:
    if mean is None:
        return ""
    if mean.ratio is None:
        return "**failed**"
    text = f"{mean.ratio:.2f}" if mean.ratio < 10 else f"{mean.ratio:.1f}"
    text = f"**{text}**" if mean.met is False else text
    return text + (f" ({mean.missing} failed)" if mean.missing else "")


def table(means: list[Mean], passes: list[tuple[str, int]]) -> str:
    """Misses are bold. The spread and the share of the limit are those of the first pass."""
    rows = defaultdict(dict)
    for mean in means:
        rows[mean.work, mean.against][mean.dtype, mean.threads] = mean
    names = [", ".join(filter(None, [dtype, thread_count(threads)])) for dtype, threads in passes]
    header = ["Work", "Against", "Target", names[0], "Worst to best", "Of the limit", *names[1:]]
    lines = [header, ["---"] * len(header)]
    for (work, against), row in rows.items():
        mean, (first, *others) = next(iter(row.values())), [cell(row.get(key)) for key in passes]
        spread = f"{mean.worst:.2f} to {mean.best:.2f}" if mean.count > 1 else ""
        target = f"{mean.target:.3g}" if mean.target else ""
        share = f"{mean.share:.0%}" if mean.share else ""
        lines.append([work, against, target, first, spread, share, *others])
    filled = [column for column in zip(*lines, strict=True) if any(column[2:])]
    return "\n".join(f"| {' | '.join(line)} |" for line in zip(*filled, strict=True))


def tables(means: list[Mean]) -> str:
    passes = list(dict.fromkeys((mean.dtype, mean.threads) for mean in means))
    sections = {title: [] for title in SECTIONS}
    for mean in means:
        title = next(title for title, start in SECTIONS.items() if re.match(start, mean.work))
        sections[title].append(mean)
    parts = (f"## {title}\n\n{table(rows, passes)}" for title, rows in sections.items() if rows)
    return "\n\n".join(parts)


def text(at: float, y: float, words: str, anchor: str) -> str:
    return f'<text x="{at}" y="{y}" text-anchor="{anchor}" fill="{INK}">{escape(words)}</text>'


def rule(at: float, top: float, end: float, colour: str) -> str:
    return f'<path d="M{at} {top}V{end}" stroke="{colour}" stroke-width="1.5"/>'


def bar(start: float, y: float, length: float, colour: str) -> str:
    size = f'width="{max(length, 1):.1f}" height="{ROW - 8}"'
    return f'<rect x="{start}" y="{y + 4}" {size} fill="{colour}"/>'


def picture(width: float, height: float, parts: list[str]) -> str:
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" '
        'font-family="sans-serif" font-size="12">'
    )
    return "\n".join([head, '<rect width="100%" height="100%" fill="#fff"/>', *parts, "</svg>\n"])


def first_pass(means: list[Mean]) -> tuple[list[Mean], str]:
    """Return its figures, and its dtype and threads in words."""
    dtype, threads = means[0].dtype, means[0].threads
    found = [m for m in means if (m.dtype, m.threads) == (dtype, threads) and m.ratio]
    return found, ", ".join(filter(None, [dtype, thread_count(threads)]))


def headline(means: list[Mean]) -> str:
    """A bar for each graph network beside each peer, from 0 on a linear axis."""
    means, setting = first_pass(means)
    shown = [m for work in HEADLINES for m in means if m.work == work and m.against in COLOURS]
    left, top, width = 260, 34, 760
    unit, bottom = (width - left - 160) / max(m.ratio for m in shown), top + ROW * len(shown)
    title = f"How many times as fast Wherry trains, on 170,000 nodes ({setting})"
    parts = [text(width / 2, 20, title, "middle")]
    for number, mean in enumerate(shown):
        y, length = top + ROW * number, round(unit * mean.ratio, 1)
        if number == 0 or shown[number - 1].work != mean.work:
            parts.append(text(left - 10, y + 14, HEADLINES[mean.work], "end"))
        parts += [
            bar(left, y, length, COLOURS[mean.against]),
            text(
                left + length + 6,
                y + 14,
                f"{mean.ratio:.1f} \N{MULTIPLICATION SIGN} {mean.against}",
                "start",
            ),
        ]
    level = round(left + unit, 1)
    parts += [rule(level, top, bottom + 2, INK), text(level, bottom + 15, "equal speed", "middle")]
    return picture(width, bottom + 24, parts)


def chart(means: list[Mean]) -> str:
    """A bar for each target of the first pass, from 1 on a logarithmic axis."""
    means, setting = first_pass(means)
    means = [mean for mean in means if mean.target]
    reach = [1, 2, *(value for mean in means for value in (mean.ratio, mean.target))]
    low, high = math.floor(math.log2(min(reach))), math.ceil(math.log2(max(reach)))
    bottom, width = TOP + ROW * len(means), RIGHT + 60

    def x(ratio: float) -> float:
        return round(LEFT + (RIGHT - LEFT) * (math.log2(ratio) - low) / (high - low), 1)

    title = f"Wherry's advantage ({setting}). A tick marks the target; orange misses it or a floor."
    parts = [text(width / 2, 20, title, "middle")]
    for ratio in (2.0**power for power in range(low, high + 1)):
        parts += [
            rule(x(ratio), TOP, bottom, GRID),
            text(x(ratio), TOP - 8, f"{ratio:g}", "middle"),
        ]
    for number, mean in enumerate(means):
        y, (start, end) = TOP + ROW * number, sorted([x(1), x(mean.ratio)])
        parts += [
            text(LEFT - 10, y + 14, f"{mean.work} / {mean.against}", "end"),
            bar(start, y, end - start, MET if mean.met else MISSED),
            rule(x(mean.target), y + 1, y + ROW - 1, INK),
            text(width - 10, y + 14, f"{mean.ratio:.2f}", "end"),
        ]
    return picture(width, bottom + 12, parts)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.publish", description=__doc__)
    parser.add_argument("results", type=Path, help="a file that a run saved")
    parser.add_argument("--svg", type=Path, metavar="FILE", help="write the targets' chart there")
    parser.add_argument("--headline", type=Path, metavar="FILE", help="and the README's there")
    options = parser.parse_args()
    saved = json.loads(options.results.read_text())
    means = [Mean(**fields) for fields in saved["means"]]
    print(saved["machine"], tables(means), sep="\n\n")
    if options.svg:
        options.svg.write_text(chart(means))
    if options.headline:
        options.headline.write_text(headline(means))


if __name__ == "__main__":
    main()
