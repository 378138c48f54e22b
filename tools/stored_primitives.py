"""Records the primitives that saved programs can name.

It writes the manual's table of them, from the `Saved:` comments of the C source, and adds any new
one to the stored list. It never changes a line of that list: users' files depend on each.
"""

import re
from pathlib import Path

from generate import tables

ROOT = Path(__file__).resolve().parents[1]
PAGE = ROOT / "docs/program-format.md"
STORED = ROOT / "tests/fixtures/primitives.txt"
HEADING = "| Name | Operands | Attributes | Result |\n|---|---|---|---|\n"


def page() -> str:
    rows = []
    for count, operands in (1, "x"), (2, "x, y"):
        names = sorted(f"`{name}`" for name, _, n in tables()["elementwise"] if n == count)
        rows.append(f"{' '.join(names)} | {operands} | | the function of that name")
    for path in sorted((ROOT / "src").rglob("*.c")):
        comments = re.findall(r"/\* Saved: (.*?)\*/", path.read_text(), re.DOTALL)
        rows += [" ".join(comment.replace("\n *", " ").split()) for comment in comments]
    before, _, table = PAGE.read_text().partition(HEADING)
    lines = "".join(f"| {row} |\n" for row in rows)
    return before + HEADING + lines + table[table.index("\n\n") + 1 :]


def registered() -> dict[str, str]:
    """Return each primitive's line of the stored list, by its name."""
    return {row[0]: " ".join(map(str, row)) for row in sorted(tables()["primitives"])}


def stored() -> dict[str, str]:
    lines = STORED.read_text().splitlines()
    return {line.split()[0]: line for line in lines if not line.startswith("#")}


if __name__ == "__main__":
    PAGE.write_text(page())
    known = stored()
    with STORED.open("a") as file:
        file.writelines(f"{line}\n" for name, line in registered().items() if name not in known)
