"""Copies a build's compile commands for clang-tidy: `tidy_commands.py BUILD FOLDER`.

A kernel is compiled for up to four instruction sets, and analysing each takes minutes in all. So
one stands for the rest, except in the files that between them hold every conditional line.
"""

import json
import sys
from collections import defaultdict
from pathlib import Path

ON_EVERY_SET = {"sddmm.c", "table.c"}

build, folder = map(Path, sys.argv[1:])
by_file = defaultdict(list)
for entry in json.loads((build / "compile_commands.json").read_text()):
    by_file[Path(entry["file"])].append(entry)
kept = []
for file, entries in by_file.items():
    preferred = [entry for entry in entries if "-DWH_ISA=avx2" in entry["command"]]
    kept += entries if file.name in ON_EVERY_SET else preferred or entries[:1]
folder.mkdir(exist_ok=True)
(folder / "compile_commands.json").write_text(json.dumps(kept))
