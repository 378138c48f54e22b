"""The manual's page, made from the rows."""

from paths import ROOT

from . import LAYOUTS, families, kind_of

PATH = ROOT / "docs/support.md"

HEAD = """\
# What works where

Each row is one way to call an operation. `tests/ops/test_support_table.py` runs it in every layout
and dtype, forward and backward, eagerly and in a static program with unknown sizes. It compares the
results with NumPy, and the gradients with finite differences. The gradient of a sparse operand must
be sparse, with that operand's pattern.

| Mark | Meaning |
|---|---|
| yes | Works, except where another column of the row says no. |
| no (1) | Refused with an error; under Backward, the result has no gradient. The note says why. |
| - | The row has no such form. |

Floats are float16, bfloat16, float32 and float64. Complex is complex64 and complex128. Integers are
uint8, int8, int16, int32 and int64.

`make generate` writes this page from
`tests/support/support_table/`.
"""

COLUMNS = {
    "dense": "Dense",
    "coo": "COO",
    "csr": "CSR",
    "float": "Floats",
    "complex": "Complex",
    "integer": "Integers",
    "backward": "Backward",
    "static": "Static",
}


def _column_of(key):
    word = key.split()[-1]
    return word if word in COLUMNS else kind_of(word)


def _mark(row, column, notes):
    if column in LAYOUTS and column not in row.layouts:
        return "-"
    marks = []
    for key in (key for key in row.gaps if _column_of(key) == column):
        number = notes.setdefault(row.gaps[key], len(notes) + 1)
        marks.append(f"no ({number})" if key == column else f"not {key} ({number})")
    return ", ".join(marks) or "yes"


def text():
    lines, notes = [HEAD], {}
    for title, rows in families().items():
        lines += [f"## {title}\n", f"| Operation | {' | '.join(COLUMNS.values())} |"]
        lines.append("|---" * (1 + len(COLUMNS)) + "|")
        for row in rows:
            marks = " | ".join(_mark(row, column, notes) for column in COLUMNS)
            lines.append(f"| {row.name} | {marks} |")
        lines.append("")
    lines += ["## Why a cell is empty\n", *(f"{n}. {why}" for why, n in notes.items())]
    return "\n".join(lines) + "\n"
